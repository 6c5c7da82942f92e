"""Resampling that follows `tf.image.resize(antialias=True)`. No channel is treated as alpha."""

import functools
import threading
from typing import Any

import numpy as np

from recordsmith.images.types import Array

Size = tuple[int, int]
Extent = tuple[float, float]

_per_thread = threading.local()


def resized(pixels: Array, size: Size, filter: str, extent: Extent | None = None) -> Array:
    """`extent` is the part that holds the picture, where a scaled decode left a partial pixel."""
    if pixels.shape[:2] == size:
        return pixels
    if filter == "nearest":
        return _nearest(pixels, size)
    if filter == "area":
        return _like(pixels, _area(_area(pixels, size[0]).swapaxes(0, 1), size[1]).swapaxes(0, 1))
    if filter == "bilinear" and pixels.dtype == np.uint8 and pixels.shape[2] <= 4 and _simd():
        return _bilinear_simd(pixels, size, extent)
    return convolved(pixels, size, filter, extent)


def convolved(pixels: Array, size: Size, filter: str, extent: Extent | None = None) -> Array:
    """The plain path. In floats, since 8-bit steps clip overshoot and end up to 9 levels off."""
    from PIL import Image

    method = Image.Resampling[filter.upper()]
    box = (0, 0, extent[1], extent[0]) if extent else None
    planes = [
        np.asarray(Image.fromarray(plane.astype(np.float32)).resize(size[::-1], method, box))
        for plane in np.moveaxis(pixels, 2, 0)
    ]
    return _like(pixels, np.dstack(planes))


def cropped_or_padded(pixels: Array, size: Size) -> Array:
    """As `tf.image.resize_with_crop_or_pad`: around the centre, with zeros."""
    if pixels.shape[:2] == size:
        return pixels
    top, left = (max(0, pixels.shape[axis] - size[axis]) // 2 for axis in (0, 1))
    kept = pixels[top : top + size[0], left : left + size[1]]
    top, left = ((size[axis] - kept.shape[axis]) // 2 for axis in (0, 1))
    result = np.zeros((*size, pixels.shape[2]), pixels.dtype)
    result[top : top + kept.shape[0], left : left + kept.shape[1]] = kept
    return result


def _like(original: Array, values: Array) -> Array:
    if original.dtype.kind != "f":
        values = np.rint(values).clip(0, np.iinfo(original.dtype).max)
    return values.astype(original.dtype)


def _nearest(pixels: Array, size: Size) -> Array:
    def picks(old: int, new: int) -> Array:
        # In float32, to pick the very pixels that TensorFlow picks.
        centres = (np.arange(new, dtype=np.float32) + 0.5) * (np.float32(old) / np.float32(new))
        return np.minimum(centres.astype(np.intp), old - 1)

    return pixels[picks(pixels.shape[0], size[0])][:, picks(pixels.shape[1], size[1])]


def _area(pixels: Array, rows: int) -> Array:
    """Each new row is the mean of the old rows under it, weighted by how much of each it covers."""
    old = len(pixels)
    edges = np.arange(rows + 1) * old  # In units of 1/rows, which keeps them exact.
    first = edges[:-1] // rows
    result = np.zeros((rows, *pixels.shape[1:]), np.float64)
    for step in range(-(-old // rows) + 1):
        row = first + step
        cover = np.minimum(edges[1:], (row + 1) * rows) - np.maximum(edges[:-1], row * rows)
        used = cover > 0
        result[used] += pixels[row[used]] * (cover[used] / old)[:, None, None]
    return result


@functools.cache
def _simd() -> Any:
    try:
        import cykooz_resizer
    except ImportError:  # It has no wheel for Arm Linux.
        return None
    return cykooz_resizer


@functools.lru_cache(maxsize=16)
def _simd_settings(channels: int, extent: Extent | None) -> tuple[Any, Any]:
    simd = _simd()
    options = simd.ResizeOptions(
        simd.ResizeAlg.convolution(simd.FilterType.bilinear),
        use_alpha=False,
        crop_box=simd.CropBox(0, 0, extent[1], extent[0]) if extent else None,
    )
    return simd.PixelType[("U8", "U8x2", "U8x3", "U8x4")[channels - 1]], options


def _bilinear_simd(pixels: Array, size: Size, extent: Extent | None) -> Array:
    simd = _simd()
    if not hasattr(_per_thread, "resizer"):
        _per_thread.resizer = simd.Resizer()  # It keeps its buffers from one image to the next.
    height, width, channels = pixels.shape
    layout, options = _simd_settings(channels, extent)
    result = simd.ImageData(size[1], size[0], layout)
    source = simd.ImageData(width, height, layout, pixels.tobytes())
    _per_thread.resizer.resize(source, result, options)
    count = size[0] * size[1] * channels
    return np.frombuffer(result.get_buffer(), np.uint8, count).reshape(*size, channels)
