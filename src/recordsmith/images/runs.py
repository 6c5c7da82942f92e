"""A mask as runs of one class. They are few, so counting them is quicker than counting pixels."""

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
        flat = mask.ravel()
        starts = np.concatenate([[0], np.flatnonzero(flat[1:] != flat[:-1]) + 1])
        return cls(flat[starts], starts, np.diff(starts, append=len(flat)))

    def pixels(self) -> dict[int, int]:
        """For each value that occurs, in rising order."""
        counts = np.bincount(self.values, self.lengths)
        return {value: int(counts[value]) for value in np.flatnonzero(counts).tolist()}
