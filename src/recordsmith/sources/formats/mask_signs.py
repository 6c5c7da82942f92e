"""Tells cheaply whether a tree may have masks. Only then is their reader imported."""

from dataclasses import replace
from itertools import islice

from recordsmith.images.identify import has_picture_extension
from recordsmith.options import SEGMENTATION
from recordsmith.sources.formats.folders.names import is_named_as_mask, means_annotations
from recordsmith.sources.source import Source
from recordsmith.sources.walk import Node, Walk

MASKS_LEFT_OUT = "the masks are left out (--task segmentation packs them)"
_FOLDERS_TRIED, _FILES_TRIED = 200, 8


def if_asked(walk: Walk) -> Source | None:
    """Masks go before boxes, tables and class folders only where an option says so."""
    options = walk.options
    is_asked = options.format == "masks" or options.task == SEGMENTATION
    if not (is_asked or (options.annotations and options.task == "auto")):
        return None
    from recordsmith.sources.formats.masks.reading import read

    return read(walk, is_sure=is_asked)


def if_found(walk: Walk) -> Source | None:
    if walk.options.task != "auto" or walk.options.label_pattern or not has_masks(walk):
        return None
    from recordsmith.sources.formats.masks.reading import read

    return read(walk, is_sure=True)


def beside_masks(walk: Walk, table: Source) -> Source | None:
    """What a table gave; or None where its 'labels' are the paths of masks."""
    if (walk.options.format, walk.options.task) != ("auto", "auto") or not has_masks(walk):
        return table
    if table.classes and all(map(has_picture_extension, table.classes.values())):
        return None
    return replace(table, detail=", ".join(filter(None, [table.detail, MASKS_LEFT_OUT])))


def has_masks(walk: Walk) -> bool:
    has_folder = any(means_annotations(n.name) and n.has_pictures for n in walk.root.all())
    with_pictures = (node for node in walk.root.all() if node.pictures)
    if not (has_folder or any(map(_has_mask_names, islice(with_pictures, _FOLDERS_TRIED)))):
        return False
    from recordsmith.sources.formats.masks.finding import are_there_masks

    return are_there_masks(walk)


def _has_mask_names(node: Node) -> bool:
    names = node.pictures.names
    step = len(names) // _FILES_TRIED | 1  # Odd, since images and masks may alternate.
    return any(map(is_named_as_mask, names[::step]))
