"""Turns a record's target into what a model takes, and weighs the classes."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, assert_never, cast

import numpy as np

from recordsmith.errors import UsageError
from recordsmith.images.geometry import Size, Transform
from recordsmith.images.resize import transformed
from recordsmith.images.runs import Runs
from recordsmith.images.types import Array
from recordsmith.loading.split_info import SplitInfo
from recordsmith.options import MAX_PIXELS
from recordsmith.schema.boxes import Boxes, box_arrays
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
)
from recordsmith.schema.stored import IGNORED, UNLABELLED
from recordsmith.schema.targets import Target, classes_in, label_of

_SLIVER = 1e-5
"""By rounding, a box that only touches a crop can reach this share of the side into it."""


class TargetConverter:
    """Converts targets to NumPy values, as `tf.targets` does in a graph."""

    def __init__(self, info: SplitInfo, size: Size | None, fit: str) -> None:
        self._info, self._field, self._depth = info, info.schema.target, info.depth
        self._numbers = ClassTable(info.classes).numbers(())
        self._size, self._fit = size, fit

    def value(self, target: Target, sides: Size) -> int | Array | dict[str, Array]:
        """Return a target as a model takes it. `sides` are those of the stored image."""
        match self._field:
            case LabelField() | None:
                label = label_of(target)
                return UNLABELLED if label is None else self._number(label)
            case LabelListField():
                hot = np.full(self._depth, 0 if self._info.is_labelled else np.nan, np.float32)
                hot[np.array(target or (), np.intp)] = 1
                return hot
            case NumbersField(names=names):
                return np.full(len(names), target or np.nan, np.float32)
            case BoxesField():
                return fitted_boxes(cast(Boxes, target), self._numbers, self._transform(sides))
            case MaskField():
                values = checked_mask(
                    cast(StoredMask | None, target), self._info.allowed_in_masks, sides
                )
                return fitted_mask(values, self._transform(sides))
            case _:
                assert_never(self._field)

    def counts(self, target: Target) -> Mapping[int, int]:
        """Return how often a record has each class. In a mask, each pixel counts."""
        if isinstance(target, StoredMask):
            pixels = Runs.of(checked_mask(target, self._info.allowed_in_masks)).pixels()
            return {n: pixels[n] for n in pixels if n != IGNORED or n in self._info.classes}
        return Counter(n for n in map(self._number, classes_in(target, self._field)) if n >= 0)

    def _transform(self, sides: Size) -> Transform | None:
        return self._size and Transform.fitting(sides, self._size, self._fit)

    def _number(self, label: int | str) -> int:
        return self._numbers[label] if isinstance(label, str) else label


def balanced_weights(counts: Counter[int], depth: int) -> dict[int, float]:
    """Return scikit-learn's "balanced" weights. Keras wants them all, so absent labels weigh 1."""
    if not counts:
        raise UsageError("class_weights needs labels, and these records have none")
    even = counts.total() / len(counts)
    return {n: even / counts[n] if counts[n] else 1.0 for n in range(depth)}


def is_out_of_sight(low: Any, high: Any) -> Any:
    """Return for each axis of moved boxes whether they are outside. It takes arrays or tensors."""
    is_before = (high < _SLIVER) & (low < -_SLIVER)
    is_after = (low > 1 - _SLIVER) & (high > 1 + _SLIVER)
    return is_before | is_after


def fitted_boxes(
    boxes: Boxes, numbers: Mapping[str, int], transform: Transform | None
) -> dict[str, Array]:
    corners, labels = box_arrays(boxes, numbers)
    if transform:
        moved = [transform.moved(box, is_upright=False) for box in corners.tolist()]
        corners = np.array(moved, np.float32).reshape(-1, 4)
        is_kept = ~is_out_of_sight(corners[:, :2], corners[:, 2:]).any(1)
        corners, labels = corners[is_kept].clip(0, 1), labels[is_kept]
    return {"boxes": corners, "labels": labels}


def checked_mask(
    mask: StoredMask | None, allowed: set[int] | None, sides: Size | None = None
) -> Array:
    """Decode a mask and check its classes. Without a mask, every pixel is ignored."""
    if mask is None:
        return np.full(sides or (0, 0), IGNORED, np.uint8)
    values = decode_mask(mask, MAX_PIXELS, sides)
    if allowed and (strays := Runs.of(values).pixels().keys() - allowed):
        raise RecordFault("mask", f"the mask holds {min(strays)}, which is not a class")
    return values


def fitted_mask(values: Array, transform: Transform | None) -> Array:
    if transform:
        values = transformed(values[..., None], transform, "nearest", fill=IGNORED)[..., 0]
    return values.astype(np.int64)
