"""Holds a mask as runs of one class, which are quicker to count than pixels."""

import math
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array


class Runs(NamedTuple):
    """The runs of a mask, row after row. A run may go on in the next row."""

    values: Array
    starts: Array
    lengths: Array

    @classmethod
    def of(cls, mask: Array) -> "Runs":
        """Take H×W values, or H×W×C, of which each run then has a row."""
        flat, channels = mask.ravel(), math.prod(mask.shape[2:])
        changes = np.flatnonzero(flat[channels:] != flat[:-channels]) // channels + 1
        bounds = np.concatenate([[0], changes, [len(flat) // channels]])
        lengths = bounds[1:] - bounds[:-1]
        is_run = lengths > 0  # Several channels can change at one pixel.
        starts = bounds[:-1][is_run]
        return cls(flat.reshape(-1, *mask.shape[2:]).take(starts, axis=0), starts, lengths[is_run])

    def pixels(self) -> dict[int, int]:
        """Return the number of pixels of each value that occurs, in rising order of the values."""
        counts = np.bincount(self.values, self.lengths)
        return {value: int(counts[value]) for value in np.flatnonzero(counts).tolist()}
