"""The pairs of image and mask in a tree, their splits, and what is left over."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

import numpy as np

from recordsmith import storage
from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.sources.formats.declared_splits import declared_splits
from recordsmith.sources.formats.folders.names import is_named_as_mask, means_annotations, words_of
from recordsmith.sources.formats.image_lists import (
    IN_NO_SPLIT,
    NO_ANNOTATION,
    ListReader,
    split_of_each,
)
from recordsmith.sources.formats.masks.finding import (
    Pile,
    by_suffix,
    mask_folders,
    pictures_in,
)
from recordsmith.sources.formats.masks.pairing import paired, split_in
from recordsmith.sources.formats.picture_names import PictureNames
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Files
from recordsmith.sources.tree.opening import open_tree
from recordsmith.sources.tree.patterns import matching_tree
from recordsmith.sources.walk import Node, Walk
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

_INSTANCES = {"object", "objects", "instance", "instances"}
_DRAWINGS = {"visualization", "visualisation", "vis", "viz", "overlay", "overlays", "preview"}


@dataclass
class Pairs:
    mask_walk: Walk
    """Another than the source's, where --annotations lies outside that."""
    images: list[Entry] = field(default_factory=list)
    masks: list[Entry] = field(default_factory=list)
    splits: list[str] = field(default_factory=list)
    rejected: list[Skipped] = field(default_factory=list)
    left_out: list[Skipped] = field(default_factory=list)


def top_of(node: Node) -> str:
    """The folders that only wrap the dataset."""
    folders = [folder for folder in node.folders if folder.has_pictures]
    is_wrapper = len(folders) == 1 and not node.pictures and not usual_split(folders[0].name)
    return top_of(folders[0]) if is_wrapper else node.path


def find_pairs(walk: Walk, *, is_asked: bool) -> Pairs | None:
    """None where nothing is a mask."""
    if walk.options.annotations:
        mask_walk, piles = _given(walk, walk.options.annotations)
    else:
        mask_walk, piles = walk, [*_in_folders(walk, is_asked=is_asked)]
        piles = piles or [by_suffix(node) for node in walk.root.all() if node.pictures]
    if not any(pile.masks for pile in piles):
        return None
    pairs, top = Pairs(mask_walk), top_of(walk.root)
    lists = _listed_splits(walk, mask_walk, piles)
    declared = declared_splits(walk.tree, walk.others())
    for pile in piles:
        start = len(pairs.splits)
        _add(pairs, pile, walk, top, lists)
        if split := declared.get(pile.folder):
            pairs.splits[start:] = [split] * (len(pairs.splits) - start)
    used = {name for pile in piles for name in pile.images.names}
    used |= {name for pile in piles for name in pile.masks.names if mask_walk is walk}
    for name in (name for name in pictures_in([walk.root]).names if name not in used):
        if _is_annotation(name.removeprefix(top)):
            walk.passed_over["other masks"] += 1
        else:
            pairs.left_out.append(Skipped(name, NO_ANNOTATION))
    return pairs


def _listed_splits(walk: Walk, mask_walk: Walk, piles: list[Pile]) -> dict[str, str]:
    """Of each image that a list names, unless the user or the folders give the splits."""
    names, top = [name for pile in piles for name in pile.images.names], top_of(walk.root)
    if walk.options.split or any(split_in(name.removeprefix(top)) for name in names):
        return {}
    reader = ListReader(PictureNames(names), walk.options, walk.warnings)
    found = (reader.find(one.tree, one.others(), "segmentation") for one in (walk, mask_walk))
    return split_of_each(next(filter(None, found), {}), walk.warnings)


def _in_folders(walk: Walk, *, is_asked: bool) -> Iterator[Pile]:
    for parent, images, masks in mask_folders(walk.root, is_asked=is_asked):
        kept = [node for node in masks if not _is_called(node, _INSTANCES | _DRAWINGS)] or masks
        if instances := [n.name for n in masks if n not in kept and _is_called(n, _INSTANCES)]:
            walk.warnings.append(f"the masks of instances in {listed(instances)} are not packed")
        yield Pile(parent.path, pictures_in(images), pictures_in(kept))


def _is_called(node: Node, words: set[str]) -> bool:
    return not words.isdisjoint(words_of(node.name))


def _given(walk: Walk, location: str) -> tuple[Walk, list[Pile]]:
    """--annotations: a folder or a glob, within the source or anywhere else."""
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
    is_other = [_is_annotation(name.removeprefix(top)) for name in pictures.names]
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


def _is_annotation(path: str) -> bool:
    return is_named_as_mask(path) or any(map(means_annotations, path.split("/")[:-1]))


def _add(pairs: Pairs, pile: Pile, walk: Walk, top: str, lists: dict[str, str]) -> None:
    images, masks = pile.images.entries(), pile.masks.entries()
    found = paired(*([f.name.removeprefix(pile.folder) for f in side] for side in (images, masks)))
    _refuse_several_sets(walk, pairs.mask_walk, images, masks, found)
    has_train_list = TRAIN in lists.values()
    for number, image in enumerate(images):
        own = [masks[place] for place in found.get(number, ())]
        split = lists.get(image.name)
        if not own:
            pairs.left_out.append(Skipped(image.name, NO_ANNOTATION))
        elif len(own) > 1:
            reason = f"has several masks: {listed(mask.name for mask in own)}"
            pairs.rejected.append(Skipped(image.name, reason))
        elif has_train_list and not split:
            pairs.left_out.append(Skipped(image.name, IN_NO_SPLIT))
        else:
            by_folder = (split_in(file.name.removeprefix(top)) for file in (image, own[0]))
            pairs.splits.append(split or next(filter(None, by_folder), TRAIN))
            pairs.images.append(image)
            pairs.masks.append(own[0])
    taken = {place for places in found.values() for place in places}
    spare = [mask.name for place, mask in enumerate(masks) if place not in taken]
    if spare and walk.options.split and pairs.mask_walk is not walk:  # Another SOURCE's, perhaps.
        count, examples = counted(len(spare), "mask"), listed(spare, 3)
        walk.warnings.append(f"{walk.tree.location} has no image for {count}: {examples}")
    else:
        pairs.rejected += [
            Skipped(name, "is a mask that no one image fits by name") for name in spare
        ]


def _refuse_several_sets(
    walk: Walk,
    mask_walk: Walk,
    images: list[Entry],
    masks: list[Entry],
    found: dict[int, list[int]],
) -> None:
    several = [number for number, places in found.items() if len(places) > 1]
    if len(several) * 2 > len(found):
        names = [masks[place].name for place in found[several[0]]]
        glob = mask_walk.tree.shown(_set_of(names))
        raise DataError(
            f"{walk.tree.shown(images[several[0]].name)} has several masks, as most images do:",
            names,
            advice=f"Choose one set, as in --annotations '{glob}'.",
        )


def _set_of(names: list[str]) -> str:
    """A glob that tells the last of one image's masks from the others."""
    shared = posixpath.commonprefix(names)
    own, slash, _ = names[-1].removeprefix(shared).partition("/")
    return f"{shared}{own}/*" if slash else f"*{names[-1][len(shared) - 1 :]}"
