"""A picture as a short row of numbers, which edits hardly change."""

import functools

import numpy as np

from recordsmith.images.types import Array
from recordsmith.similarity.borders import cut_outs, silhouettes, without_bars
from recordsmith.similarity.dct import WAVES, centres, waves_at
from recordsmith.similarity.filters import filtered, rounded_weights

IS_CUT_OUT, SILHOUETTE, SPECTRUM = 0, slice(1, 4), slice(4, 4 + WAVES**2)
"""The columns of a fingerprint. A picture of one colour has a spectrum of zeros."""
_SIDE = 32
"""Half of an overview's."""
_BATCH = 64
"""Few enough to stay in the processor's cache."""
_STEPS = 16
"""Of each grey level, while the picture is filtered."""


def fingerprints(overviews: Array) -> Array:
    """A row of int8 for each, with the same bytes on any machine and in any batch."""
    result = np.zeros((len(overviews), SPECTRUM.stop), np.int8)
    for start in range(0, len(result), _BATCH):
        whole, batch = overviews[start : start + _BATCH], result[start : start + _BATCH]
        inside = without_bars(whole)
        batch[:, SPECTRUM] = _spectra(_edges(inside))
        rows, grounds = cut_outs(whole, inside)
        if len(rows):
            batch[rows, IS_CUT_OUT], batch[rows, SILHOUETTE] = 1, silhouettes(whole[rows], grounds)
    return result


def spectra_of(fingerprints: Array) -> Array:
    return fingerprints[:, SPECTRUM].astype(np.float32).reshape(-1, WAVES, WAVES)


def _edges(pictures: Array) -> Array:
    """With the same contrast everywhere, so that neither the light nor a caption counts much."""
    wide, narrow = _blur(2.5), _blur(1.7)
    halved = np.add(pictures[:, ::2], pictures[:, 1::2], dtype=np.uint16)
    small = (halved[:, :, ::2] + halved[:, :, 1::2]) * np.float32(_STEPS / 4)
    edges = small - filtered(small, wide, wide)
    variance = filtered(np.rint(np.square(edges / _STEPS)), narrow, narrow)
    # The floor keeps the noise of a plain area from counting as much as an edge.
    floor = 1 + 0.07 * variance.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
    result: Array = np.rint(edges * _STEPS / np.sqrt(variance + floor.astype(np.float32)))
    return result


def _spectra(pictures: Array) -> Array:
    basis = np.rint(256 * waves_at(centres(_SIDE)))  # Whole numbers keep the sums exact.
    spectra = (basis @ (pictures.astype(np.float64) @ basis.T.copy())).reshape(-1, WAVES**2)
    spectra[:, 0] = 0
    result: Array = np.rint(127 * spectra / abs(spectra).max(axis=1, keepdims=True, initial=1))
    return result


@functools.cache
def _blur(sigma: float) -> Array:
    places = np.arange(_SIDE)
    return rounded_weights(np.exp(-0.5 * ((places - places[:, None]) / sigma) ** 2))
