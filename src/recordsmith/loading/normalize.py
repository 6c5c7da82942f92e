"""Checks the options `normalize` and `layout`, and applies them in NumPy."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from recordsmith.errors import UsageError
from recordsmith.images.convert import full_scale
from recordsmith.images.types import Array

Channelwise = float | Sequence[float]
Normalize = Literal["unit", "per-image"] | tuple[Channelwise, Channelwise] | None
Parsed = Literal["unit", "per-image"] | tuple[tuple[float, ...], tuple[float, ...]] | None


def parse_normalize(normalize: Any, channels: int) -> Parsed:
    if normalize is None or (isinstance(normalize, str) and normalize in ("unit", "per-image")):
        return normalize  # type: ignore[return-value]
    try:
        mean, std = (np.broadcast_to(np.asarray(v, np.float64), channels) for v in normalize)
        if not isinstance(normalize, str) and (std > 0).all() and np.isfinite([mean, std]).all():
            return tuple(mean.tolist()), tuple(std.tolist())
    except (TypeError, ValueError):
        pass
    raise UsageError(
        f'normalize is None, "unit", "per-image", or (mean, std) for {channels} channels with '
        f"std above 0; not {normalize!r}"
    )


def normalized(pixels: Array, normalize: Parsed) -> Array:
    if normalize is None:
        return pixels
    if normalize == "per-image":
        return standardized(pixels)
    unit = pixels.astype(np.float32) / np.float32(full_scale(pixels))
    if normalize == "unit":
        return unit
    mean, std = np.array(normalize, np.float32)
    result: Array = (unit - mean) / std
    return result


def laid_out(pixels: Array, layout: str) -> Array:
    """Return a contiguous copy in this layout, since PyTorch warns of read-only arrays."""
    return np.array(pixels.transpose(2, 0, 1) if layout == "CHW" else pixels, order="C")


def standardized(pixels: Array) -> Array:
    """Standardize an image as `tf.image.per_image_standardization` does."""
    values = pixels.astype(np.float32)
    mean, std = float(values.mean(dtype=np.float64)), float(values.std(dtype=np.float64))
    return (values - mean) / max(std, 1 / math.sqrt(values.size))
