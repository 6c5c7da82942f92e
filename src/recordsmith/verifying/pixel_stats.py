"""Each channel's statistics, in a form that merges."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from recordsmith.images.convert import full_scale
from recordsmith.images.types import Array

_ROWS, _PIXELS_A_ROW = 128, 256
"""A block that stays in the cache. Sums of 128 squared bytes are exact in float32."""


class PixelSums(NamedTuple):
    """Integers are scaled to 0..1; each array has a value for each channel."""

    pixels: int
    total: Array
    squares: Array
    least: Array
    most: Array

    def plus(self, other: "PixelSums") -> "PixelSums":
        return PixelSums(
            self.pixels + other.pixels,
            self.total + other.total,
            self.squares + other.squares,
            np.minimum(self.least, other.least),
            np.maximum(self.most, other.most),
        )


class PixelStatistics(NamedTuple):
    mean: tuple[float, ...]
    std: tuple[float, ...]
    min: tuple[float, ...]
    max: tuple[float, ...]


@np.errstate(all="ignore")
def sum_pixels(images: Array) -> PixelSums:
    """Of any array whose last axis is the channel."""
    channels = images.shape[-1]
    values, width = images.reshape(-1), _PIXELS_A_ROW * channels
    whole = len(values) - len(values) % width
    # Reducing over long rows is many times faster than over rows of three.
    parts = [values[:whole].reshape(-1, width), values[whole:].reshape(1, -1)]
    columns = np.hstack([_column_sums(part) for part in parts if part.size])
    total, squares, least, most = columns.reshape(4, -1, channels)
    scale = full_scale(images)
    return PixelSums(
        len(values) // channels,
        total.sum(axis=0) / scale,
        squares.sum(axis=0) / scale**2,
        least.min(axis=0) / scale,
        most.max(axis=0) / scale,
    )


def _column_sums(rows: Array) -> Array:
    precision = np.float32 if rows.dtype == np.uint8 else np.float64
    result = np.zeros((4, rows.shape[1]))
    buffer, ones = np.empty((_ROWS, rows.shape[1]), precision), np.ones(_ROWS, precision)
    for start in range(0, len(rows), _ROWS):
        block = buffer[: len(rows) - start]
        block[...] = rows[start : start + _ROWS]
        result[0] += ones[: len(block)] @ block
        result[1] += ones[: len(block)] @ np.square(block, out=block)
    result[2], result[3] = rows.min(axis=0), rows.max(axis=0)
    return result


def constant_images(images: Array) -> list[int]:
    """Those of N×H×W×C images that are one colour all over."""
    pixels = images.reshape(len(images), -1, images.shape[-1])
    if pixels.shape[1] < 2:
        return []
    probes = pixels[:, :: max(1, pixels.shape[1] // 11) | 1]  # These clear nearly every image.
    suspects = np.flatnonzero((probes == pixels[:, :1]).reshape(len(images), -1).all(axis=1))
    return [n for n in suspects.tolist() if np.array_equal(pixels[n, 1:], pixels[n, :-1])]


@np.errstate(all="ignore")
def statistics(sums: Iterable[PixelSums]) -> PixelStatistics | None:
    """Grey among colour counts as colour, as in the loaders. None without finite statistics."""
    sums = list(sums)
    if not sums:
        return None
    counts = [len(one.total) for one in sums]
    colour = [one for one, count in zip(sums, counts, strict=True) if count >= 3]
    channels = len(max(colour or sums, key=lambda one: one.pixels).total)
    total = None
    for one, count in zip(sums, counts, strict=True):
        picks = (
            [0] * channels
            if count <= 2 < channels
            else [min(n, count - 1) for n in range(channels)]
        )
        alike = PixelSums(one.pixels, *(column[picks] for column in one[1:]))
        total = alike if total is None else total.plus(alike)
    assert total is not None
    mean = total.total / total.pixels
    std = np.sqrt(np.maximum(total.squares / total.pixels - mean**2, 0))
    if not np.isfinite(std).all():
        return None
    return PixelStatistics(*(tuple(c.tolist()) for c in (mean, std, total.least, total.most)))
