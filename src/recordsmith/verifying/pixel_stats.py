"""Each channel's statistics, in a form that merges."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from recordsmith.images.convert import full_scale
from recordsmith.images.types import Array

_ROWS, _VALUES_A_ROW = 256, 768
"""A block that stays in the cache. Sums of 256 squared bytes are exact in float32."""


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


class PixelAdder:
    """Adds up images of one type and one number of channels.

    It keeps a sum for each column of long rows, since NumPy reduces over those many times faster
    than over rows of three.
    """

    def __init__(self, like: Array) -> None:
        self._channels, self._white = like.shape[-1], full_scale(like)
        width = self._channels * max(1, _VALUES_A_ROW // self._channels)
        self._floats = np.empty((_ROWS, width), np.float32 if like.dtype == np.uint8 else float)
        self._ones = np.ones(_ROWS, self._floats.dtype)
        self._sums = np.zeros((2, width))
        self._least, self._most = np.full((2, width), [[np.inf], [-np.inf]])
        self._values = 0
        self._has_full_range = False

    @np.errstate(all="ignore")
    def add(self, images: Array) -> None:
        values, width = images.reshape(-1), self._floats.shape[1]
        whole = len(values) - len(values) % width
        rows = values[:whole].reshape(-1, width)
        for start in range(0, len(rows), _ROWS):
            self._add_rows(rows[start : start + _ROWS])
        if whole < len(values):
            self._add_rows(values[None, whole:])
        self._values += len(values)

    def _add_rows(self, rows: Array) -> None:
        count, width = rows.shape
        floats, ones = self._floats[:count, :width], self._ones[:count]
        floats[...] = rows
        self._sums[0, :width] += ones @ floats
        self._sums[1, :width] += ones @ np.square(floats, out=floats)
        if not self._has_full_range:
            np.minimum(self._least[:width], rows.min(axis=0), out=self._least[:width])
            np.maximum(self._most[:width], rows.max(axis=0), out=self._most[:width])
            if rows.dtype == np.uint8:  # Photographs soon reach both ends, and then stay there.
                self._has_full_range = bool((np.subtract(*self._extremes()) == -255).all())

    def _extremes(self) -> tuple[Array, Array]:
        least, most = (
            one.reshape(-1, self._channels).T.copy() for one in (self._least, self._most)
        )
        return least.min(axis=1), most.max(axis=1)

    @np.errstate(all="ignore")
    def sums(self) -> PixelSums:
        total, squares = self._sums.reshape(2, -1, self._channels).sum(axis=1)
        least, most = self._extremes()
        white, pixels = self._white, self._values // self._channels
        return PixelSums(pixels, total / white, squares / white**2, least / white, most / white)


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
