"""Each channel's statistics, in a form that merges."""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from recordsmith.images.convert import full_scale
from recordsmith.images.types import Array

_ROWS, _VALUES_A_ROW = 256, 768
"""A block that stays in the cache. Sums of 256 squared bytes are exact in float32."""
_VALUES_AT_ONCE = 256 << 10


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

    def with_channels(self, channels: int) -> "PixelSums":
        """Grey fills every channel of colour. Otherwise the last channel fills any that lack."""
        own = len(self.total)
        picks = [0] * channels if own <= 2 < channels else np.arange(channels).clip(max=own - 1)
        columns = self.total, self.squares, self.least, self.most
        return PixelSums(self.pixels, *(column[picks] for column in columns))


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
        self._columns = np.full((4, width), [[0], [0], [np.inf], [-np.inf]])
        self._values = 0
        self._spans_all = False
        """Once every channel has had 0 and 255, no extreme can change."""
        self._waiting: list[Array] = []

    def add(self, images: Array) -> None:
        self._waiting.append(images.reshape(-1))
        if sum(map(len, self._waiting)) >= _VALUES_AT_ONCE:
            self._add_waiting()

    @np.errstate(all="ignore")
    def _add_waiting(self) -> None:
        if not self._waiting:
            return
        values = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting.clear()
        width = self._floats.shape[1]
        whole = len(values) - len(values) % width
        for rows in (values[:whole].reshape(-1, width), values[None, whole:]):
            if rows.size:
                self._add_rows(rows)
        self._values += len(values)

    def _add_rows(self, rows: Array) -> None:
        total, squares, least, most = self._columns[:, : rows.shape[1]]
        for part in (rows[start : start + _ROWS] for start in range(0, len(rows), _ROWS)):
            floats, ones = self._floats[: len(part), : len(total)], self._ones[: len(part)]
            floats[...] = part
            total += ones @ floats
            squares += ones @ np.square(floats, out=floats)
            if not self._spans_all:
                np.minimum(least, part.min(axis=0), out=least)
                np.maximum(most, part.max(axis=0), out=most)
                self._spans_all = part.dtype == np.uint8 and self._has_black_and_white()

    def _has_black_and_white(self) -> bool:
        least, most = self._columns[2:].reshape(2, -1, self._channels)
        return bool((least.min(axis=0) == 0).all() and (most.max(axis=0) == 255).all())

    @np.errstate(all="ignore")
    def sums(self) -> PixelSums:
        self._add_waiting()
        by_channel = self._columns.reshape(4, -1, self._channels).transpose(0, 2, 1).copy()
        total, squares, least, most = by_channel / self._white
        pixels = self._values // self._channels
        sums = total.sum(axis=1), squares.sum(axis=1) / self._white
        return PixelSums(pixels, *sums, least.min(axis=1), most.max(axis=1))


def constant_images(images: Array) -> list[int]:
    """Those of N×H×W×C images that are one colour all over."""
    pixels = images.reshape(len(images), -1, images.shape[-1])
    middle = pixels.shape[1] * 4 // 7
    if not middle or (len(images) == 1 and pixels.item(0) != pixels.item(0, middle, 0)):
        return []
    # One value clears most images, and a few pixels nearly all the others.
    suspects = np.flatnonzero(pixels[:, 0, 0] == pixels[:, middle, 0])
    probes = pixels[suspects, :: max(1, pixels.shape[1] // 11) | 1]
    suspects = suspects[(probes == probes[:, :1]).all(axis=(1, 2))]
    return [n for n in suspects.tolist() if np.array_equal(pixels[n, 1:], pixels[n, :-1])]


@np.errstate(all="ignore")
def statistics(sums: Iterable[PixelSums]) -> PixelStatistics | None:
    """Grey among colour counts as colour, as in the loaders. None without finite statistics."""
    sums = list(sums)
    if not sums:
        return None
    colour = [one for one in sums if len(one.total) >= 3]
    channels = len(max(colour or sums, key=lambda one: one.pixels).total)
    total = reduce(PixelSums.plus, (one.with_channels(channels) for one in sums))
    mean = total.total / total.pixels
    std = np.sqrt(np.maximum(total.squares / total.pixels - mean**2, 0))
    if not np.isfinite(std).all():
        return None
    return PixelStatistics(*(tuple(c.tolist()) for c in (mean, std, total.least, total.most)))
