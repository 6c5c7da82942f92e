"""Works out the shape of images that were flattened to one row each."""

import math

import numpy as np

from recordsmith.images.types import Array
from recordsmith.options import Shape

_CLEARLY = 1.2


def square_shape(length: int) -> Shape | None:
    for channels in (1, 3):
        side = math.isqrt(length // channels)
        if side * side * channels == length:
            return side, side, channels
    return None


def are_planar(rows: Array, shape: Shape) -> bool | None:
    """Return whether rows hold colour plane by plane, judged by smoothness; None if it is
    unclear.
    """
    rows = rows.astype(np.float32)
    planes = rows.reshape(-1, shape[2], *shape[:2]).transpose(0, 2, 3, 1)
    planar, interleaved = (
        sum(np.abs(np.diff(images, axis=axis)).sum() for axis in (1, 2))
        for images in (planes, rows.reshape(-1, *shape))
    )
    is_clear = max(planar, interleaved) > _CLEARLY * min(planar, interleaved)
    return bool(planar < interleaved) if is_clear else None
