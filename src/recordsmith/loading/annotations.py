"""Boxes and masks as arrays that follow their image to its size. `tf.moving` is the twin."""

from collections.abc import Mapping

import numpy as np

from recordsmith.images.geometry import Size, Transform, scaled_size
from recordsmith.images.resize import fitted
from recordsmith.images.runs import Runs
from recordsmith.images.types import Array
from recordsmith.options import MAX_PIXELS
from recordsmith.schema.boxes import Boxes, box_arrays
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.masks import Mask, decode_mask
from recordsmith.schema.stored import IGNORED

SLIVER = 1e-5
"""A share of the side. A box that only touches a crop can reach this far into it by rounding."""


def fitted_boxes(
    boxes: Boxes, numbers: Mapping[str, int], sides: Size, size: Size | None, fit: str
) -> dict[str, Array]:
    """`sides` are those of the stored image."""
    corners, labels = box_arrays(boxes, numbers)
    if size:
        transform = Transform(sides, 1, False, scaled_size(*sides, size, fit), size)
        moved = [transform.moved(box, is_upright=False) for box in corners.tolist()]
        corners = np.array(moved, np.float32).reshape(-1, 4)
        low, high = corners[:, :2], corners[:, 2:]
        is_before = (high < SLIVER) & (low < -SLIVER)
        is_after = (low > 1 - SLIVER) & (high > 1 + SLIVER)
        is_kept = ~(is_before | is_after).any(1)
        corners, labels = corners[is_kept].clip(0, 1), labels[is_kept]
    return {"boxes": corners, "labels": labels}


def mask_values(mask: Mask | None, allowed: set[int] | None, sides: Size | None = None) -> Array:
    """Without a mask, every pixel is ignored."""
    if mask is None:
        return np.full(sides or (0, 0), IGNORED, np.uint8)
    values = decode_mask(mask, MAX_PIXELS, sides)
    if allowed and (strays := Runs.of(values).pixels().keys() - allowed):
        raise RecordFault("mask", f"the mask holds {min(strays)}, which is no class")
    return values


def fitted_mask(values: Array, size: Size | None, fit: str) -> Array:
    if size:
        # Swapped this way and back, the zeros of the padding become ignored pixels.
        values = fitted(values[..., None] ^ IGNORED, size, fit, "nearest")[..., 0] ^ IGNORED
    return values.astype(np.int64)
