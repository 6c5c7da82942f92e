"""Which folders of a tree are wrappers, splits and classes."""

import json
import posixpath
from typing import NamedTuple

from recordsmith.dataset.naming import (
    LAYOUT_NAME,
    TRAIN,
    is_split_name,
    split_within,
    usual_split,
)
from recordsmith.errors import DataError
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.folders.names import is_no_class, means_unlabelled
from recordsmith.sources.walk import Node, Walk
from recordsmith.text import counted, listed

_NO_CLASS = ("images", "img", "imgs", "unknown", "unlabeled", "unlabelled")


class Group(NamedTuple):
    """A folder whose pictures, at any depth, share a split and a class."""

    node: Node
    split: str
    name: str | None
    """None for pictures without a label."""


class FolderLayout(NamedTuple):
    top: Node
    groups: list[Group]
    classes: dict[int, str] | None = None
    """Where the tree itself fixes the labels."""


def find_layout(walk: Walk) -> FolderLayout:
    """No groups at all for a flat folder."""
    top = walk.root
    while not (declared := _declared_layout(walk, top)):
        inner = _wrapped(top)
        if inner is None or (usual_split(inner.name) and not _holds_splits(inner)):
            return FolderLayout(top, _groups(walk, top))
        top = inner
    return declared


def layout_of_splits(walk: Walk) -> FolderLayout:
    """For images whose classes do not come from their folders: a group for each split."""
    top = walk.root
    while (inner := _wrapped(top)) and not top.pictures and not usual_split(inner.name):
        top = inner
    splits = _split_folders(walk, top) or {TRAIN: top}
    return FolderLayout(top, [Group(node, split, None) for split, node in splits.items()])


def _groups(walk: Walk, top: Node) -> list[Group]:
    name = top.name or posixpath.basename(walk.tree.location.rstrip("/"))
    if walk.options.split and _has_no_classes(top, name):
        return [Group(top, TRAIN, None)]
    splits = _split_folders(walk, top)
    if not splits:
        _warn_of_other_readings(walk, _with_pictures(top))
        return _class_groups(walk, top, TRAIN)
    several = [node for node in splits.values() if len(_with_pictures(node)) > 1]
    known = {nfc(folder.name) for node in several for folder in node.folders}
    train = _split_groups(walk, splits[TRAIN], TRAIN, known) if TRAIN in splits else []
    known |= {group.name for group in train if group.name}
    groups = []
    for split, node in splits.items():
        if split == TRAIN:
            groups += train
        elif usual_split(split):
            groups += _split_groups(walk, node, split, known)
        else:
            groups.append(Group(node, split, None))
    return groups


def _has_no_classes(node: Node, name: str) -> bool:
    """Whether its pictures lie flat, perhaps in a folder that only repeats its `name`."""
    folders = _with_pictures(node)
    if len(folders) != 1 or node.pictures:
        return not folders and bool(node.pictures)
    inner = folders[0]
    return (inner.name == name or is_no_class(inner.name)) and _has_no_classes(inner, inner.name)


def _wrapped(node: Node) -> Node | None:
    """The one folder that leads to pictures, if it holds none itself."""
    folders = _with_pictures(node)
    return folders[0] if len(folders) == 1 and not folders[0].pictures else None


def _with_pictures(node: Node) -> list[Node]:
    return [folder for folder in node.folders if folder.has_pictures]


def _candidates(node: Node) -> list[Node]:
    return [folder for folder in node.folders if not folder.is_notes]


def _holds_splits(node: Node) -> bool:
    return all(usual_split(folder.name) and not folder.pictures for folder in _candidates(node))


def _split_folders(walk: Walk, top: Node) -> dict[str, Node]:
    """Empty where the folders are classes; 'train' is also a vehicle."""
    folders = _with_pictures(top)
    named = [folder for folder in folders if split_within(folder.name)]
    unlabelled = [f for f in folders if f not in named and _is_for_predicting(f)]
    nested = [folder for folder in named if _with_pictures(folder) and not folder.pictures]
    if len(named + unlabelled) == len(folders) and (nested or _splits_among(named) > 1):
        return _by_split(walk, top, named) | {folder.name: folder for folder in unlabelled}
    # Beside one nested 'train', other nested folders with names of their own are classes too.
    others = [folder for folder in folders if folder not in named]
    exact = [folder for folder in named if usual_split(folder.name)]
    suspects = [folder for folder in nested if folder in exact]
    is_odd = suspects and any(_is_odd_beside(suspects[0], folder) for folder in others)
    is_mostly_splits = _splits_among(named) > 1 and len(others) < len(named)
    if is_odd or is_mostly_splits or (suspects and _splits_among(exact) > 1):
        raise DataError(
            f"{walk.tree.shown(top.path)} has split folders ({listed(f.name for f in named)}) "
            f"beside other folders of images ({listed(f.name for f in others)})",
            advice="Move the others away or into a split, or use a table with a split column.",
        )
    return {}


def _is_for_predicting(folder: Node) -> bool:
    name = folder.name
    return means_unlabelled(name) and is_split_name(name) and _has_no_classes(folder, name)


def _splits_among(folders: list[Node]) -> int:
    return len({split_within(folder.name) for folder in folders})


def _is_odd_beside(split: Node, other: Node) -> bool:
    """Whether the other is flat or shares a class with the split, so that both are no classes."""
    inner = {folder.name for folder in other.folders}
    return not inner or not inner.isdisjoint(folder.name for folder in split.folders)


def _by_split(walk: Walk, top: Node, folders: list[Node]) -> dict[str, Node]:
    splits: dict[str, Node] = {}
    for folder in folders:
        split = split_within(folder.name) or TRAIN
        if splits.setdefault(split, folder) is not folder:
            raise DataError(
                f"{walk.tree.shown(top.path)}: '{splits[split].name}' and '{folder.name}' are both "
                f"the split {split}",
                advice="Merge them, or rename one.",
            )
    for folder in top.folders:
        if not folder.has_pictures and usual_split(folder.name):
            walk.warnings.append(f"{folder.path[:-1]} holds no images, so it is no split")
    return splits


def _warn_of_other_readings(walk: Walk, classes: list[Node]) -> None:
    """Where the folders below the classes look as if they meant something."""
    inner = [{folder.name for folder in _with_pictures(node)} for node in classes]
    common = sorted(set.intersection(*inner)) if inner else []
    if len(common) < 2:
        return
    if len(classes) == 1:
        advice = "If those are the classes, move out the images that lie beside them"
    elif all(map(usual_split, common)):
        advice = "To keep those apart as splits, put them above the classes"
    else:
        advice = "If the outer folders are splits, name them train, val and test"
    walk.warnings.append(
        f"the classes are {listed(node.name for node in classes)}; the folders below them "
        f"({listed(common, 3)}) are merged. {advice}"
    )


def _split_groups(walk: Walk, node: Node, split: str, known: set[str]) -> list[Group]:
    """`known` are names that other splits have as classes."""
    folders = _with_pictures(node)
    if not folders:
        return [Group(node, split, None)]
    if len(folders) == 1 and not node.pictures and nfc(folders[0].name) not in known:
        inner = folders[0]
        is_nameless = inner.name.lower() in _NO_CLASS or split_within(inner.name) == split
        below = {nfc(folder.name) for folder in _with_pictures(inner)}
        if not inner.pictures and (is_nameless or len(below) > 1 or below <= known):
            return _split_groups(walk, inner, split, known)  # train/train/cat, after unzipping.
        if is_nameless and split != TRAIN:
            return [Group(node, split, None)]
    return _class_groups(walk, node, split)


def _class_groups(walk: Walk, node: Node, split: str) -> list[Group]:
    for folder in node.folders:
        if folder.is_notes and _with_pictures(node):
            files = counted(sum(len(inner.others) for inner in folder.all()), "file")
            walk.warnings.append(
                f"{folder.path[:-1]} holds {files} but no image, so it is no class"
            )
    return [Group(folder, split, nfc(folder.name)) for folder in _candidates(node)]


def _declared_layout(walk: Walk, top: Node) -> FolderLayout | None:
    """What `unpack` wrote down where folder names alone would give other labels or splits."""
    file = next((entry for entry in top.others if entry.name == top.path + LAYOUT_NAME), None)
    if file is None:
        return None
    try:
        document = json.loads(walk.tree.reader.read([file])[0])
        classes = {int(row["label"]): str(row["name"]) for row in document["classes"]}
        names = {nfc(row["folder"]): str(row["name"]) for row in document["classes"]}
        has_splits = bool(document["split_folders"])
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{walk.tree.shown(file.name)} is damaged", advice="Delete it.") from error
    groups = []
    for split, node in [(f.name, f) for f in _candidates(top)] if has_splits else [(TRAIN, top)]:
        folders = _candidates(node)
        unknown = [folder.path for folder in folders if nfc(folder.name) not in names]
        if unknown or not is_split_name(split):
            raise DataError(
                f"{walk.tree.shown(file.name)} does not know {listed(unknown or [node.path])}",
                advice="Add it there, or delete that file to number the classes anew.",
            )
        groups += [Group(folder, split, names[nfc(folder.name)]) for folder in folders]
        if not folders:
            groups.append(Group(node, split, None))
    return FolderLayout(top, groups, classes)
