"""The masks that --annotations names."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import usual_split
from recordsmith.images.types import Array
from recordsmith.sources.formats.masks.finding import (
    Pile,
    is_annotation,
    pictures_in,
    top_of,
)
from recordsmith.sources.formats.masks.pairing import split_in
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Files
from recordsmith.sources.tree.opening import open_tree
from recordsmith.sources.tree.patterns import matching_tree
from recordsmith.sources.walk import Walk


def given_masks(walk: Walk, location: str) -> tuple[Walk, list[Pile]]:
    """`location` is a folder or a glob, within the source or anywhere else."""
    pictures, mask_walk = pictures_in([walk.root]), walk
    inside = storage.absolute(location).removeprefix(storage.absolute(walk.tree.location) + "/")
    is_mask = _are_named(walk, inside)
    if not (is_mask.any() or storage.info(location)):
        is_mask = _are_named(walk, location)
    masks = pictures.take(np.flatnonzero(is_mask))
    if not masks:
        if (elsewhere := _masks_elsewhere(location, walk.options)) is None:
            return walk, []
        mask_walk, masks = elsewhere[0], _of_split(elsewhere[1], walk.options.split)
    top = top_of(walk.root)
    is_other = [is_annotation(name.removeprefix(top)) for name in pictures.names]
    images = pictures.take(np.flatnonzero(~(is_mask | np.array(is_other, bool))))
    return mask_walk, [Pile(top if mask_walk is walk else "", images, masks)]


def _masks_elsewhere(location: str, options: SourceOptions) -> tuple[Walk, Files] | None:
    """None for a single file, which may hold boxes."""

    def opened(where: str) -> Walk | None:
        tree, file = matching_tree(where), None
        if tree is None:
            tree, file = open_tree(where, options.scratch, options.max_bytes, "--annotations")
        return None if file else Walk(tree, replace(options, output_folder=None))

    # The shell's rules find nothing in an archive, nor deeper than a pattern's own folders.
    parts = re.fullmatch(r"([^*]+)/([^/]*\*.*)", location)
    if parts and not matching_tree(location) and (walk := opened(parts[1])):
        masks = pictures_in([walk.root]).take(np.flatnonzero(_are_named(walk, parts[2])))
        if masks:
            return walk, masks
    walk = opened(location)
    return (walk, pictures_in([walk.root])) if walk else None


def _of_split(masks: Files, split: str | None) -> Files:
    """One folder may serve each SPLIT=SOURCE, with the same names in a folder for each."""
    meant = usual_split(split or "")
    own = np.flatnonzero([split_in(name) == meant for name in masks.names])
    return masks.take(own) if meant and len(own) else masks


def _are_named(walk: Walk, pattern: str) -> Array:
    """For each picture: whether the pattern names it or a folder above it. `*` spans folders."""
    patterns = [top + pattern.rstrip("/") for top in ("", top_of(walk.root))]

    def is_named(path: str) -> bool:
        return any(
            path.startswith(f"{one}/") or fnmatchcase(path, one) or fnmatchcase(path, f"{one}/*")
            for one in patterns
        )

    return np.array([*map(is_named, pictures_in([walk.root]).names)], bool)
