"""Which way raw values make a picture: neighbouring pixels of a real one are alike."""

import numpy as np

from recordsmith.images.types import Array

_SIDE = 64
_FAR_SMOOTHER = 0.6
"""Noise is as rough one way as the other; a photograph is several times smoother the right way."""


@np.errstate(all="ignore")
def roughness(images: Array) -> Array:
    """For each of N×H×W×C images, the mean step from a pixel to its neighbours, in its middle."""
    top, left = (max(0, (side - _SIDE) // 2) for side in images.shape[1:3])
    middle = images[:, top : top + _SIDE, left : left + _SIDE].astype(np.float32)
    steps = (np.abs(np.diff(middle, axis=axis)).reshape(len(images), -1) for axis in (1, 2))
    return np.array(sum(step.sum(axis=1) / max(1, step.shape[1]) for step in steps))


def is_smoother(one: Array, other: Array) -> Array:
    result: Array = one < _FAR_SMOOTHER * other
    return result
