"""Finds what lies around a picture's subject: bars, a frame or a plain ground."""

import functools
from typing import NamedTuple

import numpy as np

from recordsmith.images.overview import batches, filtered, rounded_weights
from recordsmith.images.types import Array
from recordsmith.similarity.dct import centres

_FLAT = 8
"""JPEG's noise leaves this range of grey levels in a plain area."""
_LEAST_INSIDE = 8
_BATCH = 8
"""This many pictures stay in the processor's cache together with their weights."""
_BLEND = 2
"""This many pixels can still be tinged by a bar that was cut off."""


def without_bars(pictures: Array) -> Array:
    """Cut off plain bars on opposite sides, and stretch the rest over the whole square."""
    pictures = pictures.copy()
    if len(padded := _trim(pictures, np.arange(len(pictures)), 0)):
        _trim(pictures, padded, _BLEND)  # What was padded can have a frame of its own.
    return pictures


class Grounds(NamedTuple):
    """What the rim of each picture says about the ground that its subject lies on."""

    greys: Array
    """The median grey of each picture's rim stands for its ground. The shape is N×1."""
    is_cut_out: Array
    """The picture shows a thing on a fairly plain ground, as a catalogue does."""
    is_blank: Array
    """The ground is as even as only a drawn or retouched one is, and lies nearly all round."""


def grounds_of(whole: Array, inside: Array) -> Grounds:
    """Judge the grounds of some pictures, which are given with their bars and without."""
    rim = np.hstack([whole[:, 0], whole[:, -1], whole[:, :, 0], whole[:, :, -1]])
    greys = np.sort(rim, kind="stable")[:, rim.shape[1] // 2, None].astype(np.int16)
    corners = inside[:, [0, 0, -1, -1], [0, -1, 0, -1]]  # A padded photograph fills them.
    distances = abs(rim - greys)
    has_plain_corners = (abs(corners - greys) <= _FLAT).sum(axis=1) >= 2
    is_cut_out = has_plain_corners & ((distances <= _FLAT).mean(axis=1) >= 0.6)
    return Grounds(greys, is_cut_out, is_blank=(distances <= 2).mean(axis=1) >= 0.8)


def silhouettes(pictures: Array, grounds: Array) -> Array:
    """Describe each thing of one tone by the ground's grey, its own and its size, up to 127.

    Any other thing gets zeros.
    """
    pixels = pictures.reshape(len(pictures), -1)
    is_thing = abs(pixels - grounds) > _FLAT
    sizes = is_thing.sum(axis=1, keepdims=True)
    ordered = np.sort(np.where(is_thing, pixels, 255), kind="stable")
    tones = np.take_along_axis(ordered, sizes // 2, axis=1).astype(np.int16)
    plain = (is_thing & (abs(pixels - tones) <= _FLAT)).sum(axis=1, keepdims=True)
    values = np.hstack([grounds // 2, tones // 2, np.ceil(127 * np.sqrt(sizes / pixels.shape[1]))])
    return np.where(2 * plain > sizes, values, 0)


def _trim(pictures: Array, rows: Array, ignored: int) -> Array:
    """Remove the bars of the pictures in `rows`, in place, and return the rows that had any."""
    chosen = pictures[rows]
    inner = chosen[:, ignored : -ignored or None, ignored : -ignored or None]
    widths = np.array([_border_widths(inner), _border_widths(inner.mT)])
    widths[widths > 0] += ignored
    has_bars = widths.any(axis=0)
    trimmed: Array = rows[has_bars]
    widths = widths[:, has_bars]
    for part in batches(len(trimmed), _BATCH):
        batch, (down, across) = trimmed[part], _stretches(pictures.shape[1])[widths[:, part]]
        pictures[batch] = filtered(pictures[batch].astype(np.float32), down, across)
    return trimmed


def _border_widths(pictures: Array) -> Array:
    """Measure the narrower of the top and bottom bars, with the row that blends into it."""
    half, widths = pictures.shape[1] // 2, np.zeros(len(pictures), np.intp)
    rows = np.flatnonzero(np.ptp(pictures[:, [0, -1]], axis=(1, 2)) <= _FLAT)
    if not len(rows):
        return widths
    barred = np.ascontiguousarray(pictures[rows].transpose(2, 0, 1))  # NumPy is quickest on axis 0.
    highs, lows = barred.max(axis=0), barred.min(axis=0)
    most = np.maximum.accumulate(np.maximum(highs, highs[:, ::-1])[:, :half], axis=1)
    least = np.minimum.accumulate(np.minimum(lows, lows[:, ::-1])[:, :half], axis=1)
    widths[rows] = (most - least <= _FLAT).sum(axis=1) + 1
    return np.where(2 * (half - widths) >= _LEAST_INSIDE, widths, 0)


@functools.cache
def _stretches(side: int) -> Array:
    """Return, for each width of border, the weights that stretch what is inside it."""
    borders = np.arange(side // 2)[:, None, None]
    places = borders + centres(side)[:, None] * (side - 2 * borders) - 0.5
    distances = abs(np.arange(side) - places.clip(borders, side - 1 - borders))
    return rounded_weights((1 - distances).clip(0))
