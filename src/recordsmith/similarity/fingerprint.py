"""A picture as a short row of numbers, which edits hardly change."""

import numpy as np

from recordsmith.images.types import Array

_WAVES = 10


def fingerprints(overviews: Array) -> Array:
    """From N square grey pictures to N rows, whose bytes do not depend on the other pictures."""
    side, waves = overviews.shape[1], np.arange(_WAVES)
    # Whole numbers, so that the order of a sum cannot matter.
    basis = np.rint(1024 * np.cos(np.pi * np.outer(waves, np.arange(side) + 0.5) / side))
    centred = overviews - np.rint(overviews.mean(axis=(1, 2), keepdims=True))
    spectra = (basis @ centred @ basis.T * np.hypot(waves, waves[:, None])).reshape(-1, _WAVES**2)
    peaks = np.abs(spectra).max(axis=1, keepdims=True, initial=1)
    rows: Array = np.rint(127 * spectra / peaks).astype(np.int8)
    return rows
