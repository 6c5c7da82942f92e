"""Converts orientation, alpha, channels and depth. A step without work returns its input."""

import numpy as np

from recordsmith.images.types import Array, BadImage

_LUMA = (19595, 38470, 7471)
"""These are the weights of ITU-R BT.601 in 16-bit fixed point, as in JPEG and Pillow."""


def oriented(pixels: Array, orientation: int) -> Array:
    """Turn and mirror as the EXIF orientation, 1 to 8, asks."""
    if orientation >= 5:
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def full_scale(pixels: Array) -> int:
    """Return the value of white in the pixels' type."""
    return white_of(dtype_name(pixels))


def dtype_name(pixels: Array) -> str:
    """Return the name of the pixels' type, which `dtype.name` would work out anew each time."""
    return str(pixels.dtype.type.__name__)


def white_of(dtype: str) -> int:
    return {"uint8": 255, "uint16": 65535}.get(dtype, 1)


def flatten_alpha(pixels: Array, background: tuple[int, int, int]) -> Array:
    """Blend away the last channel, alpha."""
    white = full_scale(pixels)
    colour, alpha = pixels[..., :-1], pixels[..., -1:].astype(np.float32) / white
    is_grey = colour.shape[2] == 1 and len(set(background)) == 1
    behind = np.array(background[: 1 if is_grey else 3], np.float32) * (white / 255)
    blend: Array = colour * alpha + behind * (1 - alpha)
    return blend if pixels.dtype.kind == "f" else np.rint(blend).astype(pixels.dtype)


def to_grey(pixels: Array) -> Array:
    is_float = pixels.dtype.kind == "f"
    weights: Array = np.array(_LUMA, np.float32) / 65536 if is_float else np.array(_LUMA, np.uint32)
    grey: Array = (
        pixels[..., 0] * weights[0] + pixels[..., 1] * weights[1] + pixels[..., 2] * weights[2]
    )
    return (grey if is_float else (grey + 0x8000) >> 16).astype(pixels.dtype)[..., None]


def expand_channels(pixels: Array, channels: int) -> Array:
    """Repeat grey into colour, and add opaque alpha, until there are so many channels."""
    if pixels.shape[2] <= 2 < channels:
        pixels = pixels[..., [0, 0, 0, 1][: pixels.shape[2] + 2]]
    if pixels.shape[2] == 3 and channels == 4:
        pixels = np.dstack([pixels, np.full(pixels.shape[:2], full_scale(pixels), pixels.dtype)])
    return pixels


def to_dtype(pixels: Array, dtype: str) -> Array:
    if pixels.dtype == dtype:
        return pixels
    if pixels.dtype.kind == "f":
        raise BadImage("holds float, signed or 32-bit values; keep them with --dtype float32")
    if dtype == "float32":
        return pixels.astype(np.float32) / np.float32(full_scale(pixels))
    if dtype == "uint16":
        return pixels * np.uint16(257)
    return (pixels >> 8).astype(np.uint8)  # As TensorFlow does.


def as_bytes(pixels: Array) -> Array:
    """Return pixels of any type as uint8, stretched to be fit to look at."""
    if pixels.dtype == np.uint8:
        return pixels
    # Deep and float images rarely use their whole range, so it is stretched.
    values = np.nan_to_num(pixels.astype(np.float64), posinf=0, neginf=0)
    least, most = min(values.min(), 0), values.max()
    most = 1 if pixels.dtype.kind == "f" and least == 0 and most <= 1 else most
    stretched: Array = np.rint((values - least) * 255 / (most - least or 1))
    return stretched.astype(np.uint8)
