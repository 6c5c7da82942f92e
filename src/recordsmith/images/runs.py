"""A mask as runs of one class. They are few, so counting them is quicker than counting pixels."""

import math
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array


class Runs(NamedTuple):
    """Row after row; a run may go on in the next."""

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
        """For each value that occurs, in rising order."""
        counts = np.bincount(self.values, self.lengths)
        return {value: int(counts[value]) for value in np.flatnonzero(counts).tolist()}
