"""Describes a picture by one or two short rows of numbers, its views, which edits hardly change.

The first view shows what lies inside the picture's borders. On a plain ground, a stamp or a paler
shadow moves those borders. So a sharp picture on a plain ground gets a second view, of its centre,
whose place does not depend on what the picture shows.
"""

import functools

import numpy as np

from recordsmith.images.overview import batches, filtered, rounded_weights
from recordsmith.images.types import Array
from recordsmith.similarity.borders import grounds_of, silhouettes, without_bars
from recordsmith.similarity.dct import WAVES, centres, waves_at

KIND, SILHOUETTE, SPECTRUM = 0, slice(1, 4), slice(4, 4 + WAVES**2)
"""These are the columns of a view. A picture of one colour has a spectrum of zeros."""
SCENE, CUT_OUT, CENTRE = range(3)
"""These are the kinds of view. A picture's first view is of a scene or of a cut-out."""

_CENTRE = slice(12, 52)
"""These rows and columns of an overview are its centre, which captions and logos seldom reach."""
_LEAST_SHARPNESS = 0.85
"""An enlarged thumbnail, such as a digit of MNIST, is softer. Its centre has no further detail."""
_LEAST_CROSSINGS = 2.1
"""A disc, a triangle or a lone edge stays below this, and its centre is like many others."""
_LEAST_CROSSINGS_OF_ONE_TONE = 2.5
"""A plain star stays below this, and is left to the first view, which compares tone and size."""
_BATCH = 256
_FILTERED_AT_ONCE = 32
"""This many pictures stay in the processor's cache as floats."""
_STEPS = 16
"""Each grey level has this many steps while a picture is filtered."""


class Fingerprints:
    """The views of some pictures, which are numbered from 0."""

    def __init__(self, views: Array) -> None:
        is_first = views[:, KIND] != CENTRE
        self.views = views
        self.owners = is_first.cumsum(dtype=np.int32) - 1
        """Each view has the number of the picture that it shows."""
        self.starts = np.flatnonzero(np.append(is_first, True)).astype(np.int32)
        """Each picture's views begin at this row. The last value is the number of views."""

    def __len__(self) -> int:
        return len(self.starts) - 1


def views_of(overviews: Array) -> Array:
    """Return the views of the pictures, one picture after the other, as rows of int8.

    They have the same bytes on any machine and in any batch, so results can be concatenated.
    """
    views = (_views(overviews[part]) for part in batches(len(overviews), _BATCH))
    return np.concatenate([np.empty((0, SPECTRUM.stop), np.int8), *views])


def spectra_of(views: Array) -> Array:
    return views[:, SPECTRUM].astype(np.float32).reshape(-1, WAVES, WAVES)


def _views(pictures: Array) -> Array:
    inside = without_bars(pictures)
    greys, is_cut_out, is_blank = grounds_of(pictures, inside)
    views = _described(_halved(inside), SCENE)
    if len(rows := np.flatnonzero(is_cut_out)):
        views[rows, KIND] = CUT_OUT
        views[rows, SILHOUETTE] = silhouettes(pictures[rows, ::2, ::2], greys[rows])
    rows, middles = np.flatnonzero(is_blank), pictures[:, _CENTRE, _CENTRE]
    if len(rows):
        rows = rows[_is_telling(middles[rows], greys[rows], views[rows, SILHOUETTE])]
    if len(rows):
        seconds = _described(middles[rows] * np.uint16(_STEPS), CENTRE)
        views = np.insert(views, rows + 1, seconds, axis=0)
    return views


def _is_telling(middles: Array, grounds: Array, tones: Array) -> Array:
    """Return whether each centre shows enough to know its picture by."""
    sharpness, crossings = _sharpness_and_crossings(middles, grounds)
    # A silhouette holds half of each grey. An outline or a highlight goes far beyond the two.
    beyond = np.ptp(middles, axis=(1, 2)) - abs(2.0 * tones[:, 1] - grounds[:, 0])
    has_one_tone = tones.any(axis=1) & (beyond < 24)
    least_crossings = np.where(has_one_tone, _LEAST_CROSSINGS_OF_ONE_TONE, _LEAST_CROSSINGS)
    is_telling: Array = (sharpness > _LEAST_SHARPNESS) & (crossings > least_crossings)
    return is_telling


def _sharpness_and_crossings(pictures: Array, grounds: Array) -> tuple[Array, Array]:
    """Measure along all rows and columns how abrupt the edges are, and how many each line crosses.

    Sharpness is the sum of the bends over that of the slopes. Edges are counted by their height,
    on a way from the ground back to the ground, so a line through a disc crosses two.
    """
    count, side = pictures.shape[:2]
    lines = np.zeros((side + 2, count, 2 * side), np.int16)
    lines[1:-1] = np.concatenate([pictures, pictures.mT], axis=2).swapaxes(0, 1) - grounds
    steps = np.diff(lines, axis=0)
    slopes, inner_slopes, bends = (
        abs(values).sum(axis=0, dtype=np.int16).sum(axis=1)
        for values in (steps, steps[1:-1], np.diff(steps[1:-1], axis=0))
    )
    heights = abs(lines).max(axis=0).sum(axis=1)
    return bends / inner_slopes.clip(1), slopes / heights.clip(1)


def _halved(pictures: Array) -> Array:
    rows = np.add(pictures[:, ::2], pictures[:, 1::2], dtype=np.uint16)
    halved: Array = (rows[:, :, ::2] + rows[:, :, 1::2]) * (_STEPS // 4)
    return halved


def _described(pictures: Array, kind: int) -> Array:
    """Return a view for each square picture: the longest waves of its edges, scaled to 127."""
    basis, rows = _basis(pictures.shape[1]), np.empty((*pictures.shape[:2], WAVES), np.float32)
    across = basis.T.astype(np.float32, "C")
    for part in batches(len(pictures), _FILTERED_AT_ONCE):
        # Edges stay under 1,200, so float32 holds the sum along a row, though not that of a square.
        rows[part] = _edges(pictures[part].astype(np.float32)) @ across
    spectra = (basis @ rows).reshape(-1, WAVES**2)
    spectra[:, 0] = 0
    views = np.zeros((len(pictures), SPECTRUM.stop), np.int8)
    views[:, KIND] = kind
    views[:, SPECTRUM] = np.rint(127 * spectra / abs(spectra).max(axis=1, keepdims=True, initial=1))
    return views


def _edges(pictures: Array) -> Array:
    """Give edges the same contrast everywhere, so that neither light nor a caption counts much."""
    wide, narrow = _blur(pictures.shape[1], 2.5), _blur(pictures.shape[1], 1.7)
    edges = pictures - filtered(pictures, wide, wide)
    squares = np.square(edges)
    squares *= 1 / _STEPS**2
    variance = filtered(np.rint(squares, out=squares), narrow, narrow)
    # The floor keeps the noise of a plain area from counting as much as an edge.
    floor = 1 + 0.07 * variance.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
    variance += floor.astype(np.float32)
    edges *= _STEPS
    edges /= np.sqrt(variance, out=variance)
    result: Array = np.rint(edges, out=edges)
    return result


@functools.cache
def _basis(side: int) -> Array:
    basis: Array = np.rint(256 * waves_at(centres(side)))  # Whole numbers keep the sums exact.
    return basis


@functools.cache
def _blur(side: int, sigma: float) -> Array:
    places = np.arange(side)
    return rounded_weights(np.exp(-0.5 * ((places - places[:, None]) / sigma) ** 2))
