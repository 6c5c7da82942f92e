"""Computes the cosine transform, in which mirroring and turning only move and negate numbers."""

import numpy as np

from recordsmith.images.types import Array

WAVES = 12
"""A spectrum has this many waves along each side."""

_ODD_NEGATED = np.resize(np.array([1, -1], np.int8), WAVES)
MIRRORS = np.array([np.outer(_ODD_NEGATED**a, _ODD_NEGATED**b) for a in (0, 1) for b in (0, 1)])
"""These signs mirror a spectrum neither way, either way, and both ways."""


def centres(count: int) -> Array:
    """Return the centres of so many pixels along a side that runs from 0 to 1."""
    return (np.arange(count) + 0.5) / count


def waves_at(places: Array) -> Array:
    """Return a row for each wave, with its heights at these places."""
    heights: Array = np.cos(np.pi * np.outer(np.arange(WAVES), places))
    heights[0] = np.sqrt(0.5)
    return heights


def turned_like(ones: Array, others: Array) -> Array:
    """Turn each of `ones` to that of its eight orientations which is most like the other."""
    signs = MIRRORS.reshape(len(MIRRORS), -1).astype(np.float32)
    both = np.stack([ones, ones.mT]).reshape(2, len(ones), -1)
    scores = np.hstack(list((both * others.reshape(len(ones), -1)) @ signs.T))
    transposed, mirror = np.divmod(scores.argmax(axis=1), len(MIRRORS))
    turned: Array = both[transposed, np.arange(len(ones))] * signs[mirror]
    return turned.reshape(ones.shape)
