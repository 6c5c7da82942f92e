"""Measures the size, tones and sharpness of pictures, from a sample of their pixels."""

import functools
from collections import defaultdict
from itertools import repeat

import numpy as np

from recordsmith.images.convert import full_scale
from recordsmith.images.exposure import burnt_shares, middle
from recordsmith.images.types import Array

TRAITS = np.dtype(
    [
        ("area", np.float32),
        ("aspect", np.float32),  # The long side over the short one.
        ("low", np.float32),  # The 1st percentile. White is 1 in uint8 and uint16.
        ("high", np.float32),  # The 99th, in the brightest channel.
        ("spread", np.float32),  # The mean distance from the median, in the liveliest channel.
        ("reach", np.float32),  # The distance from it that more than a small mark reaches.
        ("burnt", np.float32),  # The share that too much light has clipped.
        ("edge", np.float32),  # The sharpest bend in the middle, over the range of values there.
        ("is_on_black", bool),  # Nearly half of it, or more, has its very darkest colour.
    ]
)

_SMALL_AREA = 64 * 64
_SMALL_GRID, _GRID = 16, 32
"""Tones are read at so many rows and columns."""
_LINES = 16
"""Edges are sought along about so many rows, and as many columns."""
_VIEWED_SIDE = 256
"""Larger pictures are judged at about this size, since that is how a model sees them."""
_LEAST_SIDE = 8
"""In a smaller picture, neither edges nor burnt patches can be told."""


def samples(images: Array) -> Array:
    """Turn N×H×W×C pictures into N tuples for `traits`: height, width, sharpest bend and grid.

    Photographs come one by one, so as little as possible is done here.
    """
    count, height, width, channels = images.shape
    is_tiny = min(height, width) < _LEAST_SIDE
    bends = [np.nan] * count if is_tiny else _bends(images[..., int(channels >= 3)]).tolist()
    grids = images.reshape(count, -1).take(_grid_places(height, width, channels), axis=1)
    found = zip(repeat(height), repeat(width), bends, grids)
    return np.fromiter(found, object, count)


@np.errstate(all="ignore")
def traits(sampled: Array) -> Array:
    """Return a row of TRAITS for each sample."""
    kinds, result = defaultdict(list), np.zeros(len(sampled), TRAITS)
    for n, (_, _, _, grid) in enumerate(sampled):
        kinds[grid.shape, grid.dtype].append(n)
    for indexes in kinds.values():
        result[indexes] = _traits_of(*map(np.array, zip(*sampled[indexes], strict=True)))
    return result


def _traits_of(heights: Array, widths: Array, bends: Array, grids: Array) -> Array:
    found = np.zeros(len(grids), TRAITS)
    found["area"] = heights * widths
    found["aspect"] = np.maximum(heights / widths, widths / heights)
    planes = grids.swapaxes(0, 1).astype(np.float32, order="C")
    found["edge"] = bends / np.ptp(middle(planes[len(planes) // 2]), axis=(1, 2))
    planes /= full_scale(grids)
    if min(grids.shape[2:]) >= _LEAST_SIDE:
        found["burnt"] = burnt_shares(planes if grids.dtype == np.uint8 else _stretched(planes))
    ordered = np.sort(planes.reshape(*planes.shape[:2], -1))
    size = ordered.shape[2]
    found["low"] = ordered[..., size // 100].min(axis=0)
    found["high"] = ordered[..., -1 - size // 100].max(axis=0)
    found["is_on_black"] = (ordered[..., 0] == ordered[..., size * 9 // 20]).all(axis=0)
    planes -= ordered[..., size // 2, None, None]
    distances = np.abs(planes, out=planes)
    found["spread"] = distances.mean(axis=(2, 3)).max(axis=0)
    found["reach"] = _reach(distances.max(axis=0))
    return found


def _reach(distances: Array) -> Array:
    """Return the value that each of N×H×W reaches in over a sixth of both rows and columns."""
    rows, columns = (np.sort(np.moveaxis(distances, n, 0).copy().max(axis=0)) for n in (2, 1))
    reach: Array = np.minimum(*(lines[:, -1 - lines.shape[1] // 6] for lines in (rows, columns)))
    return reach


@functools.lru_cache(64)
def _grid_places(height: int, width: int, channels: int) -> Array:
    """Return C×H×W places in a flattened picture. Alpha and further bands are left out."""
    points = _SMALL_GRID if height * width <= _SMALL_AREA else _GRID
    pixels = _spaced(height, points)[:, None] * width + _spaced(width, points)
    places: Array = pixels * channels + np.arange(3 if channels >= 3 else 1)[:, None, None]
    return places


def _spaced(side: int, points: int) -> Array:
    points = min(side, points)
    return (2 * np.arange(points) + 1) * side // (2 * points)


@np.errstate(all="ignore")
def _bends(planes: Array) -> Array:
    """Return the sharpest bend in each of N×H×W planes, so that a soft background is no blur."""
    step, inner = max(1, round(max(planes.shape[1:]) / _VIEWED_SIDE)), middle(planes)
    bends = []
    for view in (inner, inner.swapaxes(1, 2)):
        lines = view[:, :: max(2, view.shape[1] // _LINES), ::step]
        # NumPy is quickest with the lines as columns.
        changes = abs(np.diff(lines.mT.astype(np.float32, order="C"), 2, axis=1))
        bends.append(changes.reshape(len(planes), -1).max(axis=1, initial=0))
    sharpest: Array = np.maximum(*bends)
    return sharpest


def _stretched(planes: Array) -> Array:
    """Scale the brightest value to 1, for types whose white is not known."""
    black = np.minimum(planes.min(axis=(0, 2, 3), keepdims=True), 0)
    peaks = planes.max(axis=(2, 3), keepdims=True) - black
    # Standardizing gives each channel a slightly different white.
    stretched: Array = (planes - black) / np.maximum(peaks, 0.85 * peaks.max(axis=0))
    return stretched
