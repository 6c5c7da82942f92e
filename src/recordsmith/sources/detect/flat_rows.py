"""Works out the shape of images that were flattened to one row each."""

import math

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import Shape
from recordsmith.text import dimensions

_CLEARLY = 1.2


def square_shape(length: int) -> Shape | None:
    for channels in (1, 3):
        side = math.isqrt(length // channels)
        if side * side * channels == length:
            return side, side, channels
    return None


def are_planar(rows: Array, shape: Shape, where: str, advice: str) -> bool:
    """Return whether rows hold one colour after another. The right order gives smoother images."""
    rows = rows.astype(np.float32)
    planes = rows.reshape(-1, shape[2], *shape[:2]).transpose(0, 2, 3, 1)
    planar, interleaved = (
        sum(np.abs(np.diff(images, axis=axis)).sum() for axis in (1, 2))
        for images in (planes, rows.reshape(-1, *shape))
    )
    if max(planar, interleaved) < _CLEARLY * min(planar, interleaved):
        raise DataError(
            f"{where} holds flat rows of {dimensions(shape)} values, and nothing tells whether "
            "their channels come first or last",
            advice=advice,
        )
    return bool(planar < interleaved)
