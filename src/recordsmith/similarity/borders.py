"""What lies around a picture's subject: bars, a frame or a plain ground."""

import functools

import numpy as np

from recordsmith.images.types import Array
from recordsmith.similarity.dct import centres
from recordsmith.similarity.filters import filtered, rounded_weights

_FLAT = 8
"""The range of grey levels that JPEG's noise leaves in a plain area."""
_LEAST_INSIDE = 8
_BLEND = 2
"""So many pixels can still be tinged by a bar that was cut off."""


def without_bars(pictures: Array) -> Array:
    """What lies between plain bars on opposite sides, stretched over the whole square."""
    pictures = pictures.copy()
    if len(padded := _trim(pictures, np.arange(len(pictures)), 0)):
        _trim(pictures, padded, _BLEND)  # What was padded can have a frame of its own.
    return pictures


def cut_outs(whole: Array, inside: Array) -> tuple[Array, Array]:
    """The rows that show a thing on a plain ground, as a catalogue does; and the ground's grey."""
    rim = np.hstack([whole[:, 0], whole[:, -1], whole[:, :, 0], whole[:, :, -1]])
    grounds = np.sort(rim, kind="stable")[:, rim.shape[1] // 2, None].astype(np.int16)
    corners = inside[:, [0, 0, -1, -1], [0, -1, 0, -1]]  # A padded photograph fills them.
    rim_share, corner_share = ((abs(p - grounds) <= _FLAT).mean(axis=1) for p in (rim, corners))
    rows = np.flatnonzero((rim_share >= 0.6) & (corner_share >= 0.5))
    return rows, grounds[rows]


def silhouettes(pictures: Array, grounds: Array) -> Array:
    """For cut-outs of one tone: the ground's grey, their own and their size, up to 127. Else 0."""
    pixels = pictures[:, ::2, ::2].reshape(len(pictures), -1)
    is_thing = abs(pixels - grounds) > _FLAT
    sizes = is_thing.sum(axis=1, keepdims=True)
    ordered = np.sort(np.where(is_thing, pixels, 255), kind="stable")
    tones = np.take_along_axis(ordered, sizes // 2, axis=1).astype(np.int16)
    plain = (is_thing & (abs(pixels - tones) <= _FLAT)).sum(axis=1, keepdims=True)
    values = np.hstack([grounds // 2, tones // 2, np.ceil(127 * np.sqrt(sizes / pixels.shape[1]))])
    return np.where(2 * plain > sizes, values, 0)


def _trim(pictures: Array, rows: Array, ignored: int) -> Array:
    """In place. Gives those of `rows` that had bars."""
    chosen = pictures[rows]
    inner = chosen[:, ignored : -ignored or None, ignored : -ignored or None]
    widths = np.array([_border_widths(inner), _border_widths(inner.mT)])
    widths[widths > 0] += ignored
    has_bars = widths.any(axis=0)
    down, across = _stretches(pictures.shape[1])[widths[:, has_bars]]
    pictures[rows[has_bars]] = filtered(chosen[has_bars].astype(np.float32), down, across)
    trimmed: Array = rows[has_bars]
    return trimmed


def _border_widths(pictures: Array) -> Array:
    """Of the bars at the top and the bottom: the narrower one, with the row that blends into it."""
    half, widths = pictures.shape[1] // 2, np.zeros(len(pictures), np.intp)
    rows = np.flatnonzero(np.ptp(pictures[:, [0, -1]], axis=(1, 2)) <= _FLAT)
    barred = pictures[rows]
    tops, bottoms = barred[:, :half], barred[:, : -half - 1 : -1]
    most = np.maximum.accumulate(np.maximum(tops, bottoms).max(axis=2), axis=1)
    least = np.minimum.accumulate(np.minimum(tops, bottoms).min(axis=2), axis=1)
    widths[rows] = (most - least <= _FLAT).sum(axis=1) + 1
    return np.where(2 * (half - widths) >= _LEAST_INSIDE, widths, 0)


@functools.cache
def _stretches(side: int) -> Array:
    """For each width of border, the weights that stretch what is inside it."""
    borders = np.arange(side // 2)[:, None, None]
    places = borders + centres(side)[:, None] * (side - 2 * borders) - 0.5
    distances = abs(np.arange(side) - places.clip(borders, side - 1 - borders))
    return rounded_weights((1 - distances).clip(0))
