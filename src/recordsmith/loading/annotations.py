"""Moves boxes and masks with their image to its size, as `tf.moving` does in a graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from recordsmith.images.geometry import Size, Transform
from recordsmith.images.resize import transformed
from recordsmith.images.runs import Runs
from recordsmith.images.types import Array
from recordsmith.options import MAX_PIXELS
from recordsmith.schema.boxes import Boxes, box_arrays
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.stored import IGNORED

_SLIVER = 1e-5
"""By rounding, a box that only touches a crop can reach this share of the side into it."""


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
        raise RecordFault("mask", f"the mask holds {min(strays)}, which is no class")
    return values


def fitted_mask(values: Array, transform: Transform | None) -> Array:
    if transform:
        values = transformed(values[..., None], transform, "nearest", fill=IGNORED)[..., 0]
    return values.astype(np.int64)
