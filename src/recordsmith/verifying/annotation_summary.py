"""What a report says of boxes and of masks, as JSON. Records that cannot be read are not in it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from recordsmith.images.types import Array
from recordsmith.schema.lists import Lists
from recordsmith.schema.schema import MaskField
from recordsmith.schema.stored import IGNORED
from recordsmith.text import Json
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import NO_LABEL

_SIZES = ("small", "medium", "large")
_AREAS = (32**2, 96**2)
"""Where COCO parts those sizes, in pixels."""


def annotations_json(evidence: Evidence) -> Json:
    splits, targets, boxes = evidence.split_names, evidence.targets, evidence.boxes
    has_masks = isinstance(evidence.schema.target, MaskField)
    return {
        "boxes": {s: _boxes(evidence, s, targets, boxes) for s in splits if targets and boxes},
        "masks": {split: _masks(evidence, split) for split in splits if has_masks},
    }


def _boxes(evidence: Evidence, split: str, labels: Lists, boxes: Lists) -> Json:
    rows = evidence.rows_of(split)
    rows = rows[evidence.labels[rows] != NO_LABEL]
    labels, sizes = labels.take(rows), boxes.take(rows).values
    sizes = sizes[np.isfinite(sizes["height"])]
    areas = (sizes["height"].astype(np.float64) * sizes["width"]).round(1)
    by_size = np.bincount(np.searchsorted(_AREAS, areas, "right"), minlength=len(_SIZES))
    return {
        "boxes": len(labels.values),
        "images_without_boxes": int(np.count_nonzero(labels.lengths == 0)),
        "most_in_an_image": int(labels.lengths.max(initial=0)),
        "classes": _by_class(evidence, "boxes", Counter(labels.values.tolist())),
        "width": _spread(sizes["width"]),
        "height": _spread(sizes["height"]),
        **dict(zip(_SIZES, by_size.tolist(), strict=True)),
    }


def _spread(sides: Array) -> Json | None:
    if not len(sides):
        return None
    figures = {"min": sides.min(), "median": np.median(sides), "max": sides.max()}
    return {name: round(float(value), 2) for name, value in figures.items()}


def _masks(evidence: Evidence, split: str) -> Json:
    """A split without labels may have masks that ignore everything, which are not counted."""
    pixels, files = Counter[int](), () if evidence.is_unlabelled(split) else evidence.files
    for file in (file for file in files if file.file.split == split):
        pixels.update(file.facts.mask_pixels)
    return {
        "masks": int(np.count_nonzero(evidence.labels[evidence.rows_of(split)] >= 0)),
        "pixels": pixels.total(),
        "ignored": 0 if IGNORED in evidence.classes else pixels[IGNORED],
        "classes": _by_class(evidence, "pixels", pixels),
    }


def _by_class(evidence: Evidence, unit: str, counts: Mapping[int, int]) -> list[Json]:
    return [{"label": n, "name": name, unit: counts[n]} for n, name in evidence.classes.items()]
