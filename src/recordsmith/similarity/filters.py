"""Linear filters whose weights are so short that float32 holds every sum exactly.

So no result depends on the order of a sum, which differs with the machine and the size of a batch.
"""

import numpy as np

from recordsmith.images.types import Array

_ONE = 256


def filtered(pictures: Array, down: Array, across: Array) -> Array:
    """The pictures hold whole numbers under 65,536, and so does the result."""
    result: Array = np.rint(down @ np.rint(pictures @ across.mT.copy()))
    return result


def rounded_weights(weights: Array) -> Array:
    """To multiples of 1/256. Each row sums to exactly 1, so that a plain picture stays plain."""
    sums = weights.cumsum(axis=-1)
    steps: Array = np.diff(np.rint(sums / sums[..., -1:] * _ONE) / _ONE, prepend=0)
    return steps.astype(np.float32)
