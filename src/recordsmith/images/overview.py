"""Reduces a picture to a small grey square, which is enough to judge it as a whole.

All weights are multiples of 1/256, so that float32 holds every sum exactly. No result then depends
on the order of a sum, which differs with the machine and the size of a batch.
"""

import functools
from collections.abc import Iterator

import numpy as np

from recordsmith.images import convert
from recordsmith.images.resize import convolved, resized
from recordsmith.images.types import Array

SIDE = 64
_SMALL_SIDE = 96
"""Smaller pictures are scaled together, since a call costs more than their pixels."""
_BATCH = 32
"""This many pictures stay in the processor's cache."""
_BAND = 16
"""This many rows of an overview are made together, from the few rows that they draw on."""
_ONE = 256
_LUMA = np.array([77, 150, 29], np.float32) / _ONE


def overviews(images: Array) -> Array:
    """Stretch N×H×W×C pictures of any type to N×SIDE×SIDE of uint8."""
    result = np.empty((len(images), SIDE, SIDE), np.uint8)
    scaled = _small_ones if max(images.shape[1:3]) <= _SMALL_SIDE else _large_ones
    for part in batches(len(images), _BATCH):
        batch = images[part, ..., : 3 if images.shape[3] >= 3 else 1]
        if batch.dtype != np.uint8:
            batch = np.array([convert.as_bytes(image) for image in batch])
        result[part] = scaled(batch)
    return result


def batches(count: int, size: int) -> Iterator[slice]:
    return (slice(start, start + size) for start in range(0, count, size))


def rounded_weights(weights: Array) -> Array:
    """Round to multiples of 1/256. Each row sums to exactly 1, so a plain picture stays plain."""
    sums = weights.cumsum(axis=-1)
    steps: Array = np.diff(np.rint(sums / sums[..., -1:] * _ONE) / _ONE, prepend=0)
    return steps.astype(np.float32)


def filtered(pictures: Array, down: Array, across: Array) -> Array:
    """Filter pictures of whole numbers under 65,536, and round the result to whole numbers."""
    rows = pictures @ across.mT.copy()
    result: Array = down @ np.rint(rows, out=rows)
    return np.rint(result, out=result)


def _large_ones(images: Array) -> Array:
    rows = images[:, :: 2 if images.shape[1] >= 3 * SIDE else 1]  # Half the work, and as good.
    return _grey(np.array([resized(image, (SIDE, SIDE), "bilinear") for image in rows]))


def _small_ones(images: Array) -> Array:
    rows = _grey(images) @ _weights(images.shape[2]).T.copy()
    squares = np.empty((len(images), SIDE, SIDE), np.float32)
    for band, drawn_on, weights in _bands(images.shape[1]):
        np.matmul(weights, rows[:, drawn_on], out=squares[:, band])
    return np.rint(squares, out=squares)


@functools.cache
def _bands(height: int) -> list[tuple[slice, slice, Array]]:
    """Return each band of an overview, the picture's rows that it draws on, and their weights."""
    bands, weights = [], _weights(height)
    for band in batches(SIDE, _BAND):
        used = np.flatnonzero(weights[band].any(axis=0))
        drawn_on = slice(used[0], used[-1] + 1)
        bands.append((band, drawn_on, weights[band, drawn_on].copy()))
    return bands


def _grey(images: Array) -> Array:
    values = images.reshape(-1, images.shape[3]).astype(np.float32)
    grey: Array = np.rint(values @ _LUMA) if images.shape[3] == 3 else values
    return grey.reshape(images.shape[:3])


@functools.cache
def _weights(length: int) -> Array:
    """Return SIDE×length weights for bilinear scaling."""
    shares = convolved(np.eye(length, dtype=np.float32)[..., None], (SIDE, length), "bilinear")
    return rounded_weights(shares[..., 0])
