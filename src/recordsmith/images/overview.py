"""Reduces a picture to a small grey square, which is enough to judge it as a whole."""

import functools

import numpy as np

from recordsmith.images import convert
from recordsmith.images.resize import convolved, resized
from recordsmith.images.types import Array

SIDE = 64
_SMALL_SIDE = 96
"""Smaller pictures are scaled together, since a call costs more than their pixels."""
_BATCH = 32
"""This many pictures stay in the processor's cache."""
_ONE = 256
"""Weights are whole multiples of 1/256, so that float32 sums are exact in any order."""
_LUMA = np.array([77, 150, 29], np.float32) / _ONE


def overviews(images: Array) -> Array:
    """Stretch N×H×W×C pictures of any type to N×SIDE×SIDE of uint8."""
    result = np.empty((len(images), SIDE, SIDE), np.uint8)
    scaled = _small_ones if max(images.shape[1:3]) <= _SMALL_SIDE else _large_ones
    for start in range(0, len(images), _BATCH):
        batch = images[start : start + _BATCH, ..., : 3 if images.shape[3] >= 3 else 1]
        if batch.dtype != np.uint8:
            batch = np.array([convert.as_bytes(image) for image in batch])
        result[start : start + _BATCH] = scaled(batch)
    return result


def _large_ones(images: Array) -> Array:
    rows = images[:, :: 2 if images.shape[1] >= 3 * SIDE else 1]  # Half the work, and as good.
    return _grey(np.array([resized(image, (SIDE, SIDE), "bilinear") for image in rows]))


def _small_ones(images: Array) -> Array:
    down, across = _weights(images.shape[1]), _weights(images.shape[2])
    sums: Array = down @ (_grey(images) @ across.T.copy())
    return np.rint(sums * np.float32(_ONE**-2), out=sums)


def _grey(images: Array) -> Array:
    values = images.reshape(-1, images.shape[3]).astype(np.float32)
    grey: Array = np.rint(values @ _LUMA) if images.shape[3] == 3 else values
    return grey.reshape(images.shape[:3])


@functools.cache
def _weights(length: int) -> Array:
    """Return SIDE×length weights for bilinear scaling. Each row sums to `_ONE`."""
    shares = convolved(np.eye(length, dtype=np.float32)[..., None], (SIDE, length), "bilinear")
    sums: Array = np.rint(shares[..., 0].cumsum(axis=1) * _ONE)
    return np.diff(sums, prepend=0).astype(np.float32)
