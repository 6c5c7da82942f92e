"""Resamples as `tf.image.resize(antialias=True)` does. No channel is treated as alpha."""

import functools
import threading
from typing import Any

import numpy as np

from recordsmith.images.convert import oriented
from recordsmith.images.geometry import Size, Transform
from recordsmith.images.types import Array

Extent = tuple[float, float]
Region = tuple[float, float, float, float]
"""A region is left, top, right and bottom in pixels, as in Pillow."""

_MOST_BYTES = 256 << 20
_FILTER_REACH = 4
"""No filter reaches further than this many pixels of a picture that it enlarges."""

_per_thread = threading.local()


def transformed(
    pixels: Array, transform: Transform, filter: str, extent: Extent | None = None, fill: int = 0
) -> Array:
    """Turn and scale a file's pixels, and then crop them or pad them with `fill`."""
    orientation = transform.orientation if transform.is_turned else 1
    scaled, size = transform.scaled, transform.size
    if filter == "nearest":
        pixels = _resized_for_crop(oriented(pixels, orientation), scaled, size, filter, None)
    else:
        # The other filters are symmetric, so turning the small result equals turning first.
        lying, crop = (scaled[::-1], size[::-1]) if orientation >= 5 else (scaled, size)
        pixels = oriented(_resized_for_crop(pixels, lying, crop, filter, extent), orientation)
    return _cropped_or_padded(pixels, size, fill)


def resized(pixels: Array, size: Size, filter: str, extent: Extent | None = None) -> Array:
    """Resize pixels.

    `extent` is the picture's part of them, if a scaled decode left partial ones.
    """
    if pixels.shape[:2] == size:
        return pixels
    height, width = pixels.shape[:2]
    if not extent and _is_wasteful(pixels, max(size[0] * width, height * size[1]), size, filter):
        # A thin strip: shrink its long side before the short one grows.
        pixels = _resampled(pixels, (min(height, size[0]), min(width, size[1])), filter)
    return _resampled(pixels, size, filter, region=(0, 0, extent[1], extent[0]) if extent else None)


def _resized_for_crop(
    pixels: Array, size: Size, crop: Size, filter: str, extent: Extent | None
) -> Array:
    """Resize as `resized` does, but of a huge result make only the middle that holds `crop`."""
    if extent or not _is_wasteful(pixels, size[0] * size[1], crop, filter):
        return resized(pixels, size, filter, extent)
    # Equal margins, so that the middle is the same however the picture is turned afterwards.
    margins = max(0, size[0] - crop[0]) // 2, max(0, size[1] - crop[1]) // 2
    if filter in ("nearest", "area"):
        return _resampled(pixels, size, filter, margins=margins)
    # Pillow takes its box as float32, which is too coarse far along a strip.
    starts = [margins[axis] * pixels.shape[axis] / size[axis] for axis in (0, 1)]
    top, left = (max(0, int(start) - _FILTER_REACH) for start in starts)
    near = pixels[top : pixels.shape[0] - top, left : pixels.shape[1] - left]
    y, x = starts[0] - top, starts[1] - left
    middle = size[0] - 2 * margins[0], size[1] - 2 * margins[1]
    return _resampled(near, middle, filter, region=(x, y, near.shape[1] - x, near.shape[0] - y))


def _is_wasteful(pixels: Array, area: int, result: Size, filter: str) -> bool:
    """Return whether a step of this many pixels dwarfs picture and result, and fills the memory.

    The ways around it can round differently, so ordinary pictures never take them.
    """
    if area <= 8 * max(pixels.shape[0] * pixels.shape[1], result[0] * result[1]):
        return False  # Before the resizer is asked, whose import a plain pack does without.
    value_bytes = 2 if filter == "nearest" or _is_simd(pixels, filter) else 20  # With the copies.
    return bool(area * pixels.shape[2] * value_bytes > _MOST_BYTES)


def _is_simd(pixels: Array, filter: str) -> bool:
    is_suited = filter == "bilinear" and pixels.dtype == np.uint8 and pixels.shape[2] <= 4
    return is_suited and _simd() is not None


def _resampled(
    pixels: Array, size: Size, filter: str, *, region: Region | None = None, margins: Size = (0, 0)
) -> Array:
    """Resample to `size`. Convolutions take a `region`; nearest and area leave off `margins`."""
    if filter == "nearest":
        return _nearest(pixels, size, margins)
    if filter == "area" and margins[1] > margins[0]:
        turned = _resampled(pixels.swapaxes(0, 1), size[::-1], filter, margins=margins[::-1])
        return turned.swapaxes(0, 1)
    if filter == "area":
        turned = _area(pixels, size[0], margins[0]).swapaxes(0, 1)
        return _like(pixels, _area(turned, size[1], margins[1]).swapaxes(0, 1))
    if _is_simd(pixels, filter):
        return _bilinear_simd(pixels, size, region)
    return convolved(pixels, size, filter, region)


def convolved(pixels: Array, size: Size, filter: str, region: Region | None = None) -> Array:
    """Resample with Pillow in floats, since its 8-bit steps can be 9 levels off."""
    from PIL import Image

    method = Image.Resampling[filter.upper()]
    planes = [
        np.asarray(Image.fromarray(plane.astype(np.float32)).resize(size[::-1], method, region))
        for plane in np.moveaxis(pixels, 2, 0)
    ]
    return _like(pixels, np.dstack(planes))


def _cropped_or_padded(pixels: Array, size: Size, fill: int) -> Array:
    """Crop or pad around the centre, as `tf.image.resize_with_crop_or_pad` does."""
    if pixels.shape[:2] == size:
        return pixels
    top, left = (max(0, pixels.shape[axis] - size[axis]) // 2 for axis in (0, 1))
    kept = pixels[top : top + size[0], left : left + size[1]]
    top, left = ((size[axis] - kept.shape[axis]) // 2 for axis in (0, 1))
    result = np.full((*size, pixels.shape[2]), fill, pixels.dtype)
    result[top : top + kept.shape[0], left : left + kept.shape[1]] = kept
    return result


def _like(original: Array, values: Array) -> Array:
    if original.dtype.kind != "f":
        limits = np.iinfo(original.dtype)
        values = np.rint(values).clip(limits.min, limits.max)
    return values.astype(original.dtype)


def _nearest(pixels: Array, size: Size, margins: Size) -> Array:
    def picks(axis: int) -> Array:
        old, new, margin = pixels.shape[axis], size[axis], margins[axis]
        # In float32, to pick the very pixels that TensorFlow picks.
        places = np.arange(margin, new - margin).astype(np.float32)
        centres = (places + 0.5) * (np.float32(old) / np.float32(new))
        picked: Array = np.minimum(centres.astype(np.intp), old - 1)
        return picked

    rows, columns = picks(0), picks(1)
    # Rows that grow come last, or a strip would fill the memory.
    if size[0] > len(pixels):
        return pixels.take(columns, axis=1).take(rows, axis=0)
    return pixels.take(rows, axis=0).take(columns, axis=1)


def _area(pixels: Array, rows: int, margin: int) -> Array:
    """Resample to `rows` rows, each the mean of the old ones weighted by how much it covers."""
    old = len(pixels)
    # In units of 1/rows, which keeps them exact.
    edges = np.arange(margin, rows - margin + 1) * old
    first = edges[:-1] // rows
    result = np.zeros((len(first), *pixels.shape[1:]), np.float64)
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
def _simd_settings(channels: int, region: Region | None) -> tuple[Any, Any]:
    simd = _simd()
    options = simd.ResizeOptions(
        simd.ResizeAlg.convolution(simd.FilterType.bilinear),
        use_alpha=False,
        crop_box=simd.CropBox(region[0], region[1], region[2] - region[0], region[3] - region[1])
        if region
        else None,
    )
    return simd.PixelType[("U8", "U8x2", "U8x3", "U8x4")[channels - 1]], options


def _bilinear_simd(pixels: Array, size: Size, region: Region | None) -> Array:
    simd = _simd()
    if not hasattr(_per_thread, "resizer"):
        _per_thread.resizer = simd.Resizer()  # It keeps its buffers from one image to the next.
    height, width, channels = pixels.shape
    layout, options = _simd_settings(channels, region)
    result = simd.ImageData(size[1], size[0], layout)
    source = simd.ImageData(width, height, layout, pixels.tobytes())
    _per_thread.resizer.resize(source, result, options)
    count = size[0] * size[1] * channels
    return np.frombuffer(result.get_buffer(), np.uint8, count).reshape(*size, channels)
