"""Pixels of any type and any number of channels, made fit to look at."""

import numpy as np

from recordsmith.images import convert
from recordsmith.images.geometry import scaled_size
from recordsmith.images.resize import resized
from recordsmith.images.types import Array


def thumbnail(pixels: Array, side: int) -> Array:
    """8-bit RGB that fits a square. Small images are enlarged without blur."""
    size = scaled_size(pixels.shape[0], pixels.shape[1], (side, side), "contain")
    shown = _as_bytes(pixels[..., : 3 if pixels.shape[2] >= 3 else 1])
    filter = "nearest" if size[0] >= pixels.shape[0] else "bilinear"
    return convert.expand_channels(resized(shown, size, filter), 3)


def _as_bytes(pixels: Array) -> Array:
    if pixels.dtype == np.uint8:
        return pixels
    # Deep and float images rarely use their whole range, so it is stretched.
    values = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0)
    least, most = min(values.min(), 0), values.max()
    most = 1 if pixels.dtype.kind == "f" and least == 0 and most <= 1 else most
    stretched: Array = np.rint((values - least) * 255 / (most - least or 1))
    return stretched.astype(np.uint8)
