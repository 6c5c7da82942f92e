"""Tells which folders of a tree are wrappers, splits and classes."""

import posixpath
from collections import Counter, defaultdict
from typing import NamedTuple

from recordsmith.dataset.naming import TRAIN, is_split_name, split_within, usual_split
from recordsmith.errors import DataError
from recordsmith.sources.advice import pack_command
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.declared import declared_classes
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.inventory import Inventory, Node
from recordsmith.sources.vocabulary import (
    are_like_classes,
    is_no_class,
    means_images,
    means_unlabelled,
)
from recordsmith.text import counted, listed, nfc

_AS_SPLITS = {"the inner ones as the splits": "{label}/{split}"}
_AS_CLASSES = {
    "the inner ones as the classes": "*/{label}",
    "both levels as the classes": "{label}/{label}",
}


class ClassFolder(NamedTuple):
    """A folder whose pictures, at any depth, share a split and a class."""

    node: Node
    split: str
    name: str | None
    """It is None for pictures without a label."""


class FolderLayout(NamedTuple):
    top: Node
    groups: list[ClassFolder]
    """A flat folder has none, unless its labels are optional."""
    warnings: list[str]
    classes: dict[int, str] | None = None
    """The layout file of `unpack` fixes these labels."""

    @property
    def filled_classes(self) -> dict[str, Node]:
        return {g.name: g.node for g in self.groups if g.name is not None and g.node.has_pictures}


def find_layout(search: Search) -> FolderLayout:
    """Pass through the wrapping folders, and find the splits and classes below them."""
    assert search.inventory
    top, warnings = search.inventory.root, list[str]()
    while not (declared := _declared_layout(search.tree, top)):
        inner = _wrapped(top)
        if inner is None or (usual_split(inner.name) and not _holds_splits(inner)):
            return FolderLayout(top, _groups(search, top, warnings), warnings)
        top = inner
    return declared


def layout_of_splits(inventory: Inventory) -> FolderLayout:
    """Return a group for each split, for images whose classes do not come from their folders."""
    top, warnings = inventory.root, list[str]()
    while (inner := _wrapped(top)) and not top.pictures and not usual_split(inner.name):
        top = inner
    splits = _split_folders(inventory.tree, top, warnings) or {TRAIN: top}
    return FolderLayout(
        top, [ClassFolder(node, split, None) for split, node in splits.items()], warnings
    )


def _groups(search: Search, top: Node, warnings: list[str]) -> list[ClassFolder]:
    name = top.name or posixpath.basename(search.tree.location.rstrip("/"))
    if search.context.labels_optional and _has_no_classes(top, name):
        return [ClassFolder(top, TRAIN, None)]
    splits = _split_folders(search.tree, top, warnings)
    if not splits:
        return _class_groups(top, TRAIN, warnings)
    several = [node for node in splits.values() if len(node.picture_folders) > 1]
    known = {nfc(folder.name) for node in several for folder in node.folders}
    train = _split_groups(splits[TRAIN], TRAIN, known, warnings) if TRAIN in splits else []
    known |= {group.name for group in train if group.name}
    groups = []
    for split, node in splits.items():
        if split == TRAIN:
            groups += train
        elif usual_split(split):
            groups += _split_groups(node, split, known, warnings)
        else:
            groups.append(ClassFolder(node, split, None))
    return groups


def _has_no_classes(node: Node, name: str) -> bool:
    """Return whether its pictures lie flat, perhaps in a folder that only repeats its `name`."""
    folders = node.picture_folders
    if len(folders) != 1 or node.pictures:
        return not folders and bool(node.pictures)
    inner = folders[0]
    return (inner.name == name or is_no_class(inner.name)) and _has_no_classes(inner, inner.name)


def _wrapped(node: Node) -> Node | None:
    """Return the one folder in it that leads to pictures, if that holds none itself."""
    folders = node.picture_folders
    return folders[0] if len(folders) == 1 and not folders[0].pictures else None


def _candidates(node: Node) -> list[Node]:
    return [folder for folder in node.folders if not folder.is_notes]


def _holds_splits(node: Node) -> bool:
    return all(usual_split(folder.name) and not folder.pictures for folder in _candidates(node))


def _split_folders(tree: Tree, top: Node, warnings: list[str]) -> dict[str, Node]:
    """Return the folder of each split, or none if they are classes: 'train' is also a vehicle."""
    folders = top.picture_folders
    named = [folder for folder in folders if split_within(folder.name)]
    unlabelled = [f for f in folders if f not in named and _is_for_predicting(f)]
    nested = [folder for folder in named if folder.picture_folders and not folder.pictures]
    if len(named + unlabelled) == len(folders) and (nested or _splits_among(named) > 1):
        return _by_split(tree, top, named, warnings) | {
            folder.name: folder for folder in unlabelled
        }
    # Beside one nested 'train', other nested folders with names of their own are classes too.
    others = [folder for folder in folders if folder not in named]
    exact = [folder for folder in named if usual_split(folder.name)]
    suspects = [folder for folder in nested if folder in exact]
    is_odd = suspects and any(_is_odd_beside(suspects[0], folder) for folder in others)
    is_mostly_splits = _splits_among(named) > 1 and len(others) < len(named)
    if is_odd or is_mostly_splits or (suspects and _splits_among(exact) > 1):
        raise DataError(
            f"{tree.shown(top.path)} has split folders ({listed(f.name for f in named)}) "
            f"beside other folders of images ({listed(f.name for f in others)})",
            advice="Move the others away or into a split. To leave them out: "
            + pack_command(tree, [(split_within(f.name), f.path) for f in named]),
        )
    return {}


def _is_for_predicting(folder: Node) -> bool:
    name = folder.name
    return means_unlabelled(name) and is_split_name(name) and _has_no_classes(folder, name)


def _splits_among(folders: list[Node]) -> int:
    return len({split_within(folder.name) for folder in folders})


def _is_odd_beside(split: Node, other: Node) -> bool:
    """Return whether the other is flat or shares a class with the split, and so is not a class."""
    inner = {folder.name for folder in other.folders}
    return not inner or not inner.isdisjoint(folder.name for folder in split.folders)


def _by_split(tree: Tree, top: Node, folders: list[Node], warnings: list[str]) -> dict[str, Node]:
    splits: dict[str, Node] = {}
    for folder in folders:
        split = split_within(folder.name) or TRAIN
        if splits.setdefault(split, folder) is not folder:
            raise DataError(
                f"{tree.shown(top.path)}: '{splits[split].name}' and '{folder.name}' are both "
                f"the split {split}",
                advice="Merge them, or rename one.",
            )
    for folder in top.folders:
        if not folder.has_pictures and usual_split(folder.name):
            warnings.append(f"{folder.path[:-1]} holds no images, so it is not a split")
    return splits


def weigh_subfolders(tree: Tree, layout: FolderLayout, context: Context) -> None:
    """Report that subfolders are merged, as a doubt if they could be classes or splits."""
    groups = [group for group in layout.groups if group.name and group.node.has_pictures]
    inner = defaultdict[str | None, set[str]](set)
    for group in groups:  # A small split may lack some of them.
        inner[group.name].update(folder.name for folder in group.node.picture_folders)
    if layout.classes or all(len(names) < 2 for names in inner.values()):
        return
    counts = Counter(name for names in inner.values() for name in names)
    shared = [name for name, count in counts.items() if count >= 0.8 * len(inner)]
    are_alike = len(shared) > 1
    are_splits = all(map(split_within, shared) if are_alike else map(usual_split, counts))
    hold_all = not any(group.node.pictures for group in groups)
    hidden = layout.top.path if tree.is_archive else ""
    depth, *others = {group.node.path.removeprefix(hidden).count("/") - 1 for group in groups}
    # Where unzipping has doubled one split's folder, the levels must be counted from the images.
    form = "**/{}/*" if others else "*/" * depth + "{}/**"
    evidence = f"the folders {listed(sorted(counts), 3)} are merged into the classes above them"
    own_names = counts.keys() - inner.keys()  # Unzipping makes cat/cat.
    if not (are_alike or are_splits or (hold_all and are_like_classes(own_names))):
        template = form.format("*/{label}")
        context.describe(f"{evidence} (--match '{template}' takes them as the classes)")
        return
    context.doubt(f"{evidence}: {listed(inner)}")
    for what, levels in (_AS_SPLITS if are_splits else _AS_CLASSES).items():
        split = None if are_splits else context.given_split
        command = pack_command(tree, [(split, "")], "--match", form.format(levels))
        context.doubt(f"To take {what}: {command}")


def _split_groups(
    node: Node, split: str, known: set[str], warnings: list[str]
) -> list[ClassFolder]:
    """Return the groups of one split's folder. `known` are the classes of the other splits."""
    folders = node.picture_folders
    if not folders:
        return [ClassFolder(node, split, None)]
    if len(folders) == 1 and not node.pictures and nfc(folders[0].name) not in known:
        inner = folders[0]
        is_nameless = _is_nameless(inner.name, split)
        below = {nfc(folder.name) for folder in inner.picture_folders}
        if not inner.pictures and (is_nameless or len(below) > 1 or below <= known):
            return _split_groups(inner, split, known, warnings)  # train/train/cat, after unzipping.
        if is_nameless and split != TRAIN:
            return [ClassFolder(node, split, None)]
    return _class_groups(node, split, warnings)


def _is_nameless(folder: str, split: str) -> bool:
    """Return whether a split's only folder is named like 'images', 'unknown' or the split."""
    return means_images(folder) or means_unlabelled(folder) or split_within(folder) == split


def _class_groups(node: Node, split: str, warnings: list[str]) -> list[ClassFolder]:
    for folder in node.folders:
        if folder.is_notes and node.picture_folders:
            files = counted(sum(len(inner.others) for inner in folder.all()), "file")
            warnings.append(f"{folder.path[:-1]} holds {files} but no image, so it is not a class")
    return [ClassFolder(folder, split, nfc(folder.name)) for folder in _candidates(node)]


def _declared_layout(tree: Tree, top: Node) -> FolderLayout | None:
    """Return the layout that `unpack` recorded, if there is one."""
    if (declared := declared_classes(tree, top)) is None:
        return None
    splits = [(f.name, f) for f in _candidates(top)] if declared.has_splits else [(TRAIN, top)]
    groups = []
    for split, node in splits:
        folders = _candidates(node)
        unknown = [folder.path for folder in folders if nfc(folder.name) not in declared.names]
        if unknown or not is_split_name(split):
            raise DataError(
                f"{declared.where} does not know {listed(unknown or [node.path])}",
                advice="Add it there, or delete that file to number the classes anew.",
            )
        groups += [
            ClassFolder(folder, split, declared.names[nfc(folder.name)]) for folder in folders
        ]
        if not folders:
            groups.append(ClassFolder(node, split, None))
    return FolderLayout(top, groups, [], declared.classes)
