"""Joins pairs into groups."""

import numpy as np

from recordsmith.images.types import Array


def connected_groups(count: int, pairs: Array) -> Array:
    """Return each row's group. Groups count from 0, in the order of each group's first row."""
    roots = np.arange(count)
    ends = np.asarray(pairs, np.intp).reshape(-1, 2)
    while len(ends := ends[ends[:, 0] != ends[:, 1]]):
        np.minimum.at(roots, ends.max(axis=1), ends.min(axis=1))
        while not np.array_equal(higher := roots[roots], roots):
            roots = higher
        ends = roots[ends]
    return np.unique(roots, return_inverse=True)[1]
