"""Sums each channel's pixels in a form that merges, and derives statistics from the sums."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from recordsmith.images.convert import full_scale
from recordsmith.images.types import Array
from recordsmith.workers import keeping_cores

with keeping_cores():
    import numkong

_FEWEST_VALUES, _MOST_VALUES = 32 << 10, 384 << 10
"""A part of this size is worth a call to a library, and still stays in the cache."""
_VALUES_A_ROW = 1536


class PixelSums(NamedTuple):
    """The sums of some pixels, with a value for each channel. Integers are scaled to 0..1."""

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

    @property
    def spans_all(self) -> bool:
        """Return whether every channel has had both black and white."""
        return bool(max(self.least) <= 0 and min(self.most) >= 1)

    def with_channels(self, channels: int) -> "PixelSums":
        """Widen the sums to more channels.

        Grey fills all of colour; otherwise the last one repeats.
        """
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
    """Adds up images of one type and one number of channels."""

    def __init__(self, like: Array, *, spans_all: bool = False) -> None:
        """`spans_all` says that the result will be added to sums of which that is true."""
        self._channels, self._white = like.shape[-1], full_scale(like)
        self._is_bytes = like.dtype == np.uint8
        self._spans_all = spans_all and self._is_bytes
        least, most = (0, 255) if self._spans_all else (np.inf, -np.inf)
        self._least = np.full(self._channels, least, float)
        self._most = np.full(self._channels, most, float)
        self._moments: list[Any] = []
        self._pixels = 0
        self._waiting: list[Array] = []
        self._waiting_values = 0

    def add(self, images: Array) -> None:
        self._waiting.append(images.reshape(-1, self._channels))
        self._waiting_values += images.size
        if self._waiting_values >= _FEWEST_VALUES:
            self._add_waiting()

    def _add_waiting(self) -> None:
        pixels = np.concatenate(self._waiting) if len(self._waiting) > 1 else self._waiting[0]
        self._waiting, self._waiting_values = [], 0
        self._pixels += len(pixels)
        step = max(1, _MOST_VALUES // self._channels)
        for start in range(0, len(pixels), step):
            part = pixels[start : start + step]
            self._moments.append(_byte_moments(part) if self._is_bytes else _float_moments(part))
            if not self._spans_all:
                self._add_extremes(part)

    def _add_extremes(self, pixels: Array) -> None:
        for rows in _long_rows(pixels):
            least, most = (_by_channel(x, pixels) for x in (rows.min(axis=0), rows.max(axis=0)))
            np.minimum(self._least, least.min(axis=1), out=self._least)
            np.maximum(self._most, most.max(axis=1), out=self._most)
        self._spans_all = self._is_bytes and max(self._least) == 0 and min(self._most) == 255

    @np.errstate(all="ignore")
    def sums(self) -> PixelSums:
        if self._waiting:
            self._add_waiting()
        white = self._white
        total, squares = np.array(self._moments, float).sum(axis=0).T
        scaled = total / white, squares / white**2, self._least / white, self._most / white
        return PixelSums(self._pixels, *scaled)


def _byte_moments(pixels: Array) -> list[Any]:
    """Return each channel's sum and sum of squares, as exact integers."""
    return [numkong.moments(channel) for channel in pixels.T]


@np.errstate(all="ignore")
def _float_moments(pixels: Array) -> Array:
    moments = np.zeros((pixels.shape[1], 2))
    for rows in _long_rows(pixels):
        floats, ones = rows.astype(float), np.ones(len(rows))
        moments[:, 0] += _by_channel(ones @ floats, pixels).sum(axis=1)
        moments[:, 1] += _by_channel(ones @ np.square(floats, out=floats), pixels).sum(axis=1)
    return moments


def _long_rows(pixels: Array) -> Iterator[Array]:
    """Regroup N×C pixels, since NumPy reduces long rows many times faster than rows of three."""
    in_a_row = max(1, _VALUES_A_ROW // pixels.shape[1])
    whole = len(pixels) - len(pixels) % in_a_row
    if whole:
        yield pixels[:whole].reshape(whole // in_a_row, -1)
    if whole < len(pixels):
        yield pixels[whole:].reshape(1, -1)


def _by_channel(row: Array, pixels: Array) -> Array:
    return row.reshape(-1, pixels.shape[1]).T.copy()


def constant_images(images: Array) -> list[int]:
    """Return the indexes of the N×H×W×C images that are one colour all over."""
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
    """Return the statistics of all the sums, or None if they are not finite.

    Grey images among coloured ones count as coloured, as in the loaders.
    """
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
