"""Filters pictures with weights so short that float32 holds every sum exactly.

So no result depends on the order of a sum, which differs with the machine and the size of a batch.
"""

import numpy as np

from recordsmith.images.types import Array

_ONE = 256


def filtered(pictures: Array, down: Array, across: Array) -> Array:
    """Filter pictures of whole numbers under 65,536, and round the result to whole numbers."""
    rows = pictures @ across.mT.copy()
    result: Array = down @ np.rint(rows, out=rows)
    return np.rint(result, out=result)


def rounded_weights(weights: Array) -> Array:
    """Round to multiples of 1/256. Each row sums to exactly 1, so a plain picture stays plain."""
    sums = weights.cumsum(axis=-1)
    steps: Array = np.diff(np.rint(sums / sums[..., -1:] * _ONE) / _ONE, prepend=0)
    return steps.astype(np.float32)
