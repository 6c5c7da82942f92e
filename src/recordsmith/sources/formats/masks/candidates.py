"""Divides a tree's pictures into images and masks: by their folders, or as --annotations says."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import usual_split
from recordsmith.images.types import Array
from recordsmith.sources.context import Context
from recordsmith.sources.detect.masks import MaskCandidates, by_suffix, mask_folders, top_of
from recordsmith.sources.tree.files import Files
from recordsmith.sources.tree.inventory import Inventory, Node, take_inventory
from recordsmith.sources.tree.patterns import matching_tree
from recordsmith.sources.vocabulary import is_annotation, split_of_folder, words_of
from recordsmith.text import listed

_INSTANCES = {"object", "objects", "instance", "instances"}
_DRAWINGS = {"visualization", "visualisation", "vis", "viz", "overlay", "overlays", "preview"}


def find_candidates(
    inventory: Inventory, is_asked: bool, context: Context
) -> tuple[Inventory, list[MaskCandidates]]:
    """Return the inventory that has the masks, which --annotations may move, and the candidates."""
    if location := context.options.annotations_path:
        return _given(inventory, location, context)
    in_folders = [*_in_folders(inventory.root, is_asked, context)]
    return inventory, in_folders or [by_suffix(n) for n in inventory.root.all() if n.pictures]


def _in_folders(root: Node, is_asked: bool, context: Context) -> Iterator[MaskCandidates]:
    for parent, images, masks in mask_folders(root, is_asked=is_asked):
        kept = [node for node in masks if not _is_called(node, _INSTANCES | _DRAWINGS)] or masks
        if instances := [n.name for n in masks if n not in kept and _is_called(n, _INSTANCES)]:
            context.warn(f"the masks of instances in {listed(instances)} are not packed")
        sides = (Files.joined(node.all_pictures() for node in side) for side in (images, kept))
        yield MaskCandidates(parent.path, *sides)


def _is_called(node: Node, words: set[str]) -> bool:
    return not words.isdisjoint(words_of(node.name))


def _given(
    inventory: Inventory, location: str, context: Context
) -> tuple[Inventory, list[MaskCandidates]]:
    """Find the masks at `location`, a folder or a glob within the source or anywhere else."""
    pictures, home, top = inventory.root.all_pictures(), inventory, top_of(inventory.root)
    source = storage.absolute(inventory.tree.location)
    is_mask = _are_named(inventory, storage.absolute(location).removeprefix(source + "/"))
    if not (is_mask.any() or storage.info(location)):
        is_mask = _are_named(inventory, location)
    masks = pictures.take(np.flatnonzero(is_mask))
    if not masks:
        if (elsewhere := _masks_elsewhere(location, context)) is None:
            return inventory, []
        home, masks = elsewhere[0], _of_split(elsewhere[1], context.split)
    is_other = [is_annotation(name.removeprefix(top)) for name in pictures.names]
    images = pictures.take(np.flatnonzero(~(is_mask | np.array(is_other, bool))))
    return home, [MaskCandidates(top if home is inventory else "", images, masks)]


def _masks_elsewhere(location: str, context: Context) -> tuple[Inventory, Files] | None:
    """Return the masks outside the source, or None for a single file, which may hold boxes."""

    def opened(where: str) -> Inventory | None:
        tree, file = matching_tree(where), None
        if tree is None:
            tree, file = context.open(where, "--annotations")
        return None if file else take_inventory(tree, context.options.byte_limit)

    # The shell's rules find nothing in an archive, nor deeper than a pattern's own folders.
    parts = re.fullmatch(r"([^*]+)/([^/]*\*.*)", location)
    if parts and not matching_tree(location) and (home := opened(parts[1])):
        masks = home.root.all_pictures().take(np.flatnonzero(_are_named(home, parts[2])))
        if masks:
            return home, masks
    home = opened(location)
    return (home, home.root.all_pictures()) if home else None


def _of_split(masks: Files, split: str | None) -> Files:
    """Return the masks in this split's folder, if one folder of masks serves several splits."""
    meant = usual_split(split or "")
    own = np.flatnonzero([split_of_folder(name) == meant for name in masks.names])
    return masks.take(own) if meant and len(own) else masks


def _are_named(inventory: Inventory, pattern: str) -> Array:
    """Mark each picture that the pattern names, or whose folder it does. `*` spans folders."""
    patterns = [top + pattern.rstrip("/") for top in ("", top_of(inventory.root))]

    def is_named(path: str) -> bool:
        return any(
            path.startswith(f"{one}/") or fnmatchcase(path, one) or fnmatchcase(path, f"{one}/*")
            for one in patterns
        )

    return np.array([*map(is_named, inventory.root.picture_names())], bool)
