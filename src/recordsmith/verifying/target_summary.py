"""Summarises the readable label lists, numbers, boxes and masks for a report."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from recordsmith.images.types import Array
from recordsmith.schema.lists import Lists
from recordsmith.schema.schema import LabelListField, MaskField, NumbersField
from recordsmith.schema.stored import IGNORED
from recordsmith.text import Json
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import NO_LABEL

_BINS = 20
_SIZES = ("small", "medium", "large")
_AREAS = (32**2, 96**2)
"""COCO divides small, medium and large boxes at these areas in pixels."""


def targets_json(evidence: Evidence) -> Json:
    field, splits = evidence.schema.target, evidence.split_names
    labels, boxes = evidence.targets, evidence.boxes
    return {
        "labels_per_record": dict(_lengths(evidence)) if isinstance(field, LabelListField) else {},
        "targets": [*_numbers(evidence, field)] if isinstance(field, NumbersField) else [],
        "boxes": {s: _boxes(evidence, s, labels, boxes) for s in splits if labels and boxes},
        "masks": {s: _masks(evidence, s) for s in splits if isinstance(field, MaskField)},
    }


def _lengths(evidence: Evidence) -> Iterator[tuple[str, list[int]]]:
    """Yield each labelled split, with how many of its records have 0, 1, 2 and more labels."""
    for split in evidence.split_names:
        rows = evidence.rows_of(split)
        rows = rows[evidence.labels[rows] >= 0]
        if len(rows) and evidence.targets is not None:
            yield split, np.bincount(evidence.targets.lengths[rows]).tolist()


def _numbers(evidence: Evidence, field: NumbersField) -> Iterator[Json]:
    by_split = {split: evidence.numbers_of(split) for split in evidence.split_names}
    by_split = {split: numbers for split, numbers in by_split.items() if len(numbers)}
    for column, name in enumerate(field.names if by_split else ()):
        parts = {split: numbers[:, column] for split, numbers in by_split.items()}
        values = np.concatenate([*parts.values()])
        splits = {split: _statistics(part, values) for split, part in parts.items()}
        yield {"name": name, **_statistics(values, values), "splits": splits}


def _statistics(values: Array, whole: Array) -> Json:
    """Return statistics and a histogram of `values`, with equal bins over the range of `whole`."""
    steps = (values - whole.min()) / (np.ptp(whole) or 1) * _BINS
    bins = steps.astype(np.intp).clip(max=_BINS - 1)
    return {
        "records": len(values),
        "min": float(values.min()),
        "max": float(values.max()),
        "mean": float(values.mean()),
        "std": float(values.std()),
        "histogram": np.bincount(bins, minlength=_BINS).tolist(),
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
    """Summarise a split's masks.

    Those of an unlabelled split ignore everything, and do not count.
    """
    pixels = Counter[int]()
    if not evidence.is_unlabelled(split):
        for facts in evidence.facts_of(split):
            pixels.update(facts.mask_pixels)
    return {
        "masks": int(np.count_nonzero(evidence.labels[evidence.rows_of(split)] >= 0)),
        "pixels": pixels.total(),
        "ignored": 0 if IGNORED in evidence.classes else pixels[IGNORED],
        "classes": _by_class(evidence, "pixels", pixels),
    }


def _by_class(evidence: Evidence, unit: str, counts: Mapping[int, int]) -> list[Json]:
    return [{"label": n, "name": name, unit: counts[n]} for n, name in evidence.classes.items()]
