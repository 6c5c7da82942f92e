"""Pixels of any type and any number of channels, made fit to look at."""

from recordsmith.images import convert
from recordsmith.images.geometry import scaled_size
from recordsmith.images.resize import resized
from recordsmith.images.types import Array


def thumbnail(pixels: Array, side: int) -> Array:
    """8-bit RGB that fits a square. Small images are enlarged without blur."""
    size = scaled_size(pixels.shape[0], pixels.shape[1], (side, side), "contain")
    shown = convert.as_bytes(pixels[..., : 3 if pixels.shape[2] >= 3 else 1])
    filter = "nearest" if size[0] >= pixels.shape[0] else "bilinear"
    return convert.expand_channels(resized(shown, size, filter), 3)
