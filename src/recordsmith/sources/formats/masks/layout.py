"""The pairs of image and mask in a tree, their splits, and what is left over."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.sources.formats.declared_splits import declared_splits
from recordsmith.sources.formats.folders.names import words_of
from recordsmith.sources.formats.image_lists import (
    IN_NO_SPLIT,
    NO_ANNOTATION,
    ListReader,
    split_of_each,
)
from recordsmith.sources.formats.masks.finding import (
    Pile,
    by_suffix,
    is_annotation,
    mask_folders,
    pictures_in,
    top_of,
)
from recordsmith.sources.formats.masks.given import given_masks
from recordsmith.sources.formats.masks.pairing import paired, split_in
from recordsmith.sources.formats.picture_names import PictureNames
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


def find_pairs(walk: Walk, *, is_asked: bool) -> Pairs | None:
    """None where nothing is a mask."""
    if walk.options.annotations:
        mask_walk, piles = given_masks(walk, walk.options.annotations)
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
        if is_annotation(name.removeprefix(top)):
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
