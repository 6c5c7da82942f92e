"""Tells which pictures of a tree are masks, and which are their images."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.naming import split_within, usual_split
from recordsmith.images.types import BadImage
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.items import FileItems
from recordsmith.sources.paths import stem_of
from recordsmith.sources.tree.files import Files
from recordsmith.sources.tree.inventory import Node
from recordsmith.sources.vocabulary import (
    is_named_as_mask,
    is_no_class,
    may_mean_images,
    means_annotations,
    means_images,
    without_annotation_words,
    words_of,
)

_TRIED, _TRIED_IN_A_FOLDER = 200, 8


class MaskCandidates(NamedTuple):
    """Holds the images and masks below one folder, among which the pairs are sought."""

    folder: str
    images: Files
    masks: Files


class MaskFolders(NamedTuple):
    parent: Node
    images: list[Node]
    masks: list[Node]


def has_masks(search: Search) -> bool:
    if search.inventory is None:
        return False
    root = search.inventory.root
    nodes = [*islice((node for node in root.all() if node.pictures), _TRIED)]
    if any(mask_folders(root, is_asked=False)):
        return True
    return any(map(_has_mask_names, nodes)) and _has_suffixed_masks(search, nodes)


def _has_mask_names(node: Node) -> bool:
    names = node.pictures.names
    step = len(names) // _TRIED_IN_A_FOLDER | 1  # Odd, since images and masks may alternate.
    return any(map(is_named_as_mask, names[::step]))


def masks_of_images(images: Sequence[str], masks: Sequence[str]) -> dict[int, list[int]]:
    """Return the masks of each image that has any. The paths leave out the common folder."""
    from recordsmith.sources.stages.matching import SIMILAR_NAME, ImageIndex

    found: dict[int, list[int]] = {}
    for mask, owners in enumerate(ImageIndex(images).paired(masks, SIMILAR_NAME)):
        if len(owners) == 1:
            found.setdefault(owners[0], []).append(mask)
    return found


def mask_folders(node: Node, *, is_asked: bool) -> Iterator[MaskFolders]:
    """Yield the folders that pair masks with images. With `is_asked`, no folder is a class."""
    named = [f for f in node.folders if means_annotations(f.name) and f.has_pictures]
    named = [f for f in named if not _is_dataset(f)]
    others = [f for f in node.folders if f not in named and f.has_pictures] if named else []
    links = [
        (masks, images)
        for masks in named
        for images in others
        if _are_masks(masks, images) or (is_asked and _share_names(masks, images))
    ]
    if not links:
        for folder in node.folders:
            yield from mask_folders(folder, is_asked=is_asked)
        return
    masks, images = ([*dict.fromkeys(side)] for side in zip(*links, strict=True))
    images += [f for f in others if f not in images and split_within(f.name)]
    yield MaskFolders(node, images, masks)
    for folder in others:
        yield from () if folder in images else mask_folders(folder, is_asked=is_asked)


def _is_dataset(node: Node) -> bool:
    """Return whether a folder such as 'brain-segmentation' holds both images and their masks."""
    inner = (one for one in node.all() if one.pictures)
    _, images, masks = by_suffix(next(inner, node))
    pairs = masks_of_images(images.names, masks.names) if images else {}
    has_pairs = len(pairs) * 3 > len(images) + len(masks)
    return has_pairs or any(mask_folders(node, is_asked=False))


def _are_masks(masks: Node, images: Node) -> bool:
    """Return whether one folder holds the other's masks. 'mask' beside 'no_mask' is a class."""
    if "mask" in images.name.lower():
        return False
    if means_images(images.name):
        return True
    if may_mean_images(images.name):
        return _share_names(masks, images)
    if {"mask", "label"} & {*words_of(masks.name)}:
        return False
    return _share_names(masks, images, with_counts=False)


def _share_names(masks: Node, images: Node, *, with_counts: bool = True) -> bool:
    tried = [name.rpartition("/")[2] for name in islice(masks.picture_names(), _TRIED)]
    tried = [*dict.fromkeys(tried)]
    telling = [name for name in tried if with_counts or not _is_count(name)]
    names = [*dict.fromkeys(name.rpartition("/")[2] for name in images.picture_names())]
    return sum(map(len, masks_of_images(names, telling).values())) * 2 > len(tried)


def _is_count(name: str) -> bool:
    """Return whether a name is only a running number, which two folders may share by chance."""
    stem = without_annotation_words(stem_of(name)).lower()
    return re.fullmatch(r"(images?|img|download)?[\W_0-9]*", stem) is not None


def top_of(node: Node) -> str:
    """Return the path of the folders that only wrap the dataset."""
    folders = node.picture_folders
    is_wrapper = len(folders) == 1 and not node.pictures and not usual_split(folders[0].name)
    return top_of(folders[0]) if is_wrapper else node.path


def by_suffix(node: Node) -> MaskCandidates:
    """Divide the pictures of one folder by whether they are named like masks."""
    is_mask = np.array([*map(is_named_as_mask, node.pictures.names)], bool)
    images, masks = (node.pictures.take(np.flatnonzero(side)) for side in (~is_mask, is_mask))
    return MaskCandidates(node.path, images, masks)


def _has_suffixed_masks(search: Search, nodes: list[Node]) -> bool:
    for node in nodes:
        _, images, masks = by_suffix(node)
        pairs = masks_of_images(images.names, masks.names)
        if len(pairs) * 2 > len(masks):
            could_be_classes = len(nodes) > 1 and not all(is_no_class(n.name) for n in nodes)
            first = masks.take(np.array(next(iter(pairs.values()))))
            return not could_be_classes or looks_like_mask(search, first)
    return False


def looks_like_mask(search: Search, files: Files) -> bool:
    """Return whether the first of the files has the long runs of equal pixels that a mask has."""
    from recordsmith.images.masks import LEAST_RUN, decode_mask_file

    with suppress(BadImage):
        content = search.tree.reader.read(files.entries()[:1])[0]
        mask = decode_mask_file(content, search.options.max_pixels)
        return sum(mask.pixel_counts()) >= LEAST_RUN * sum(mask.run_counts())
    return False


def have_several_classes(masks: FileItems, max_pixels: int) -> bool:
    """Return whether one of a few masks has areas of more values than a shape and its ground."""
    from recordsmith.images.masks import LEAST_RUN, decode_mask_file

    some = masks.take(np.arange(0, len(masks), len(masks) // _TRIED_IN_A_FOLDER + 1))
    for content in some.contents():
        with suppress(BadImage):
            mask = decode_mask_file(content, max_pixels)
            are_areas = np.array(mask.pixel_counts()) >= LEAST_RUN * np.array(mask.run_counts())
            if are_areas.sum() > 2:
                return True
    return False
