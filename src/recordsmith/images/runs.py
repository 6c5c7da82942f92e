"""Holds a mask as runs of one class, which are quicker to count than pixels."""

import math
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array


class Runs(NamedTuple):
    """Holds the runs of a mask, row after row. A run may go on in the next row."""

    values: Array
    starts: Array
    lengths: Array

    @classmethod
    def of(cls, mask: Array) -> "Runs":
        """Find the runs of H×W or H×W×C pixels. With channels, each run has C values."""
        flat, channels = mask.ravel(), math.prod(mask.shape[2:])
        changes = (flat[channels:] != flat[:-channels]).nonzero()[0]
        if channels > 1:  # Several channels can change at one pixel.
            changes = without_repeats(changes // channels)
        bounds = np.concatenate([[0], changes + 1, [len(flat) // channels]])
        starts = bounds[:-1]
        return cls(flat.reshape(-1, *mask.shape[2:]).take(starts, 0), starts, bounds[1:] - starts)

    def pixels(self) -> dict[int, int]:
        """Return the number of pixels of each value that occurs, in rising order of the values."""
        counts = np.bincount(self.values, self.lengths)
        return {value: int(counts[value]) for value in np.flatnonzero(counts).tolist()}


def are_new(values: Array) -> Array:
    """Mark each value that differs from the one before it."""
    is_new = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_new[1:])
    return is_new


def without_repeats(values: Array) -> Array:
    """Return the first of each stretch of equal values. Sorted values so become distinct."""
    firsts: Array = values[are_new(values)]
    return firsts
