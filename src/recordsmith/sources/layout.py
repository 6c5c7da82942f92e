"""Which folders of a tree are wrappers, splits and classes."""

import json
from typing import NamedTuple

from recordsmith.dataset.naming import (
    LAYOUT_NAME,
    TRAIN,
    is_split_name,
    split_within,
    usual_split,
)
from recordsmith.errors import DataError
from recordsmith.sources.classes import composed
from recordsmith.sources.walk import Node, Walk
from recordsmith.text import counted, listed

LAYOUTS = (
    "CLASS/image.jpg, or train/CLASS/image.jpg beside val and test",
    "a table of paths and labels: recordsmith pack labels.csv out.tfrecords",
    "CIFAR batches, or MNIST-style IDX pairs",
    "a zip or tar archive of any of these",
)
_NO_CLASS = ("images", "img", "imgs", "unknown", "unlabeled", "unlabelled")


class Group(NamedTuple):
    """A folder whose pictures, at any depth, share a split and a class."""

    node: Node
    split: str
    name: str | None
    """None for pictures without a label."""


class Layout(NamedTuple):
    top: Node
    groups: list[Group]
    classes: dict[int, str] | None = None
    """Where the tree itself fixes the labels."""


def find_layout(walk: Walk) -> Layout:
    """No groups at all for a flat folder."""
    top = walk.root
    while True:
        if declared := _declared_layout(walk, top):
            return declared
        folders = _candidates(top)
        is_lone = len(folders) == 1 and not folders[0].pictures and folders[0].has_pictures
        if not is_lone or (usual_split(folders[0].name) and not _holds_splits(folders[0])):
            break
        top = folders[0]
    splits = _split_folders(walk, top)
    if not splits:
        return Layout(top, _class_groups(walk, top, TRAIN))
    known = (
        {composed(node.name) for node in _candidates(splits[TRAIN])} if TRAIN in splits else set()
    )
    groups = [g for split, node in splits.items() for g in _split_groups(walk, node, split, known)]
    return Layout(top, groups)


def _candidates(node: Node) -> list[Node]:
    return [folder for folder in node.folders if not folder.is_notes]


def _holds_splits(node: Node) -> bool:
    return all(usual_split(folder.name) and not folder.pictures for folder in _candidates(node))


def _has_classes(node: Node) -> bool:
    return any(folder.has_pictures for folder in node.folders)


def _split_folders(walk: Walk, top: Node) -> dict[str, Node]:
    """Empty where the folders are classes; 'train' is also a vehicle."""
    folders = [folder for folder in top.folders if folder.has_pictures]
    named = [folder for folder in folders if split_within(folder.name)]
    exact = [folder for folder in named if usual_split(folder.name)]
    nested = [folder for folder in named if _has_classes(folder) and not folder.pictures]
    if (named == folders and nested) or (exact == folders and len(folders) > 1):
        return _by_split(walk, top, folders)
    # Beside one nested 'train', other nested folders with names of their own are classes too.
    others = [folder for folder in folders if not usual_split(folder.name)]
    suspects = [folder for folder in nested if usual_split(folder.name)]
    if suspects and (len(exact) > 1 or any(_is_odd_beside(suspects[0], f) for f in others)):
        raise DataError(
            f"{walk.tree.shown(top.path)} has split folders ({listed(f.name for f in exact)}) "
            f"beside other folders of images ({listed(f.name for f in others)})",
            advice="Move the others away or into a split, or use a table with a split column.",
        )
    _warn_if_split_like(walk, folders)
    return {}


def _is_odd_beside(split: Node, other: Node) -> bool:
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


def _warn_if_split_like(walk: Walk, folders: list[Node]) -> None:
    inner = [{f.name for f in folder.folders if f.has_pictures} for folder in folders]
    if len(inner) > 1 and len(set.intersection(*inner)) > 1:
        walk.warnings.append(
            f"{listed(f.name for f in folders)} are taken as the classes, though each holds "
            f"{listed(sorted(set.intersection(*inner)), 3)}. If they are splits, name them train, "
            "val and test"
        )


def _split_groups(walk: Walk, node: Node, split: str, train_classes: set[str]) -> list[Group]:
    folders = _candidates(node)
    if len(folders) == 1 and not node.pictures and folders[0].has_pictures:
        inner = folders[0]
        is_nameless = inner.name.lower() in _NO_CLASS or split_within(inner.name) == split
        if is_nameless and not inner.pictures:  # train/train/cat, as unzipping often leaves it.
            return _split_groups(walk, inner, split, train_classes)
        if is_nameless and split != TRAIN and composed(inner.name) not in train_classes:
            return [Group(node, split, None)]
    if not _has_classes(node):
        return [Group(node, split, None)]
    return _class_groups(walk, node, split)


def _class_groups(walk: Walk, node: Node, split: str) -> list[Group]:
    for folder in node.folders:
        if folder.is_notes and _has_classes(node):
            files = counted(sum(len(inner.others) for inner in folder.all()), "file")
            walk.warnings.append(
                f"{folder.path[:-1]} holds {files} but no image, so it is no class"
            )
    return [Group(folder, split, composed(folder.name)) for folder in _candidates(node)]


def _declared_layout(walk: Walk, top: Node) -> Layout | None:
    """What `unpack` wrote down where folder names alone would give other labels or splits."""
    file = next((entry for entry in top.others if entry.name == top.path + LAYOUT_NAME), None)
    if file is None:
        return None
    try:
        document = json.loads(walk.tree.reader.read([file])[0])
        classes = {int(row["label"]): str(row["name"]) for row in document["classes"]}
        names = {composed(row["folder"]): str(row["name"]) for row in document["classes"]}
        has_splits = bool(document["split_folders"])
    except (ValueError, KeyError, TypeError) as error:
        raise DataError(f"{walk.tree.shown(file.name)} is damaged", advice="Delete it.") from error
    groups = []
    for split, node in [(f.name, f) for f in _candidates(top)] if has_splits else [(TRAIN, top)]:
        folders = _candidates(node)
        unknown = [folder.path for folder in folders if composed(folder.name) not in names]
        if unknown or not is_split_name(split):
            raise DataError(
                f"{walk.tree.shown(file.name)} does not know {listed(unknown or [node.path])}",
                advice="Add it there, or delete that file to number the classes anew.",
            )
        groups += [Group(folder, split, names[composed(folder.name)]) for folder in folders]
        groups += [] if folders else [Group(node, split, None)]
    return Layout(top, groups, classes)
