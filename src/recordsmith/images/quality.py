"""A few numbers for each picture, from a sample of its pixels: size, tones and sharpness."""

import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from recordsmith.images.convert import full_scale
from recordsmith.images.types import Array

TRAITS = np.dtype(
    [
        ("area", np.float32),
        ("aspect", np.float32),  # The long side over the short one.
        ("low", np.float32),  # The 1st percentile. White is 1 in uint8 and uint16.
        ("high", np.float32),  # The 99th, in the brightest channel.
        ("spread", np.float32),  # The mean distance from the median, in the liveliest channel.
        ("burnt", np.float32),  # The share of the middle that is cut off at white.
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
_NEARLY_WHITE = 0.986
"""252 of 255: JPEG leaves a burnt patch a little uneven."""


class _Sample(NamedTuple):
    height: int
    width: int
    bend: float
    grid: Array


def samples(images: Array) -> Array:
    """From N×H×W×C pictures to N objects for `traits`. Alpha and further bands are passed over.

    Photographs come one by one, so as little as possible is done here.
    """
    count, height, width, channels = images.shape
    is_tiny = min(height, width) < _LEAST_SIDE
    bends = [np.nan] * count if is_tiny else _bends(images[..., int(channels >= 3)]).tolist()
    points = _SMALL_GRID if height * width <= _SMALL_AREA else _GRID
    grids = images.take(_spaced(height, points), axis=1).take(_spaced(width, points), axis=2)
    pairs = zip(bends, grids[..., : 3 if channels >= 3 else 1], strict=True)
    return np.fromiter((_Sample(height, width, *pair) for pair in pairs), object, count)


@np.errstate(all="ignore")
def traits(sampled: Array) -> Array:
    """A row of TRAITS for each."""
    kinds, result = defaultdict(list), np.zeros(len(sampled), TRAITS)
    for n, sample in enumerate(sampled):
        kinds[sample.grid.shape, sample.grid.dtype].append(n)
    for indexes in kinds.values():
        result[indexes] = _traits_of(*map(np.array, zip(*sampled[indexes], strict=True)))
    return result


def _traits_of(heights: Array, widths: Array, bends: Array, grids: Array) -> Array:
    found = np.zeros(len(grids), TRAITS)
    found["area"] = heights * widths
    found["aspect"] = np.maximum(heights / widths, widths / heights)
    planes = grids.transpose(3, 0, 1, 2).astype(np.float32, order="C")
    found["edge"] = bends / np.ptp(_middle(planes[len(planes) // 2]), axis=(1, 2))
    planes /= full_scale(grids)
    if min(grids.shape[1:3]) >= _LEAST_SIDE:
        found["burnt"] = _burnt(planes if grids.dtype == np.uint8 else _stretched(planes))
    ordered = np.sort(planes.reshape(*planes.shape[:2], -1))
    size = ordered.shape[2]
    found["low"] = ordered[..., size // 100].min(axis=0)
    found["high"] = ordered[..., -1 - size // 100].max(axis=0)
    found["is_on_black"] = (ordered[..., 0] == ordered[..., size * 9 // 20]).all(axis=0)
    ordered -= ordered[..., size // 2, None].copy()
    found["spread"] = np.abs(ordered, out=ordered).mean(axis=2).max(axis=0)
    return found


@functools.lru_cache(4096)
def _spaced(side: int, points: int) -> Array:
    points = min(side, points)
    return (2 * np.arange(points) + 1) * side // (2 * points)


def _middle(planes: Array) -> Array:
    """Where the subject is, and no frame or padding."""
    top, left = planes.shape[-2] // 5, planes.shape[-1] // 5
    return planes[..., top : planes.shape[-2] - top, left : planes.shape[-1] - left]


@np.errstate(all="ignore")
def _bends(planes: Array) -> Array:
    """Of N×H×W. The sharpest place decides, so a soft background does not count as blur."""
    step, middle = max(1, round(max(planes.shape[1:]) / _VIEWED_SIDE)), _middle(planes)
    bends = []
    for view in (middle, middle.swapaxes(1, 2)):
        lines = view[:, :: max(2, view.shape[1] // _LINES), ::step].astype(np.float32, order="C")
        slopes = lines[..., 1:] - lines[..., :-1]
        changes = np.abs(slopes[..., 1:] - slopes[..., :-1])
        bends.append(changes.reshape(len(planes), -1).max(axis=1, initial=0))
    sharpest: Array = np.maximum(*bends)
    return sharpest


def _stretched(planes: Array) -> Array:
    """With the brightest value at 1, for types whose white is not known."""
    black = np.minimum(planes.min(axis=(0, 2, 3), keepdims=True), 0)
    peaks = planes.max(axis=(2, 3), keepdims=True) - black
    # Standardizing gives each channel a slightly different white.
    stretched: Array = (planes - black) / np.maximum(peaks, 0.85 * peaks.max(axis=0))
    return stretched


def _burnt(planes: Array) -> Array:
    """Of C×N×H×W. A vivid petal cuts off red alone, so green, which carries the light, counts."""
    middle = _middle(planes) >= _NEARLY_WHITE
    some, green = (cut.sum(axis=(1, 2)) for cut in (middle.any(axis=0), middle[len(middle) // 2]))
    burnt: Array = np.sqrt(some * green) / middle[0, 0].size
    if len(suspects := np.flatnonzero(burnt > 0.1)):
        burnt[suspects[_is_cut_out(planes[:, suspects])]] = 0
    return burnt


def _is_cut_out(planes: Array) -> Array:
    """A coloured thing on a white backdrop. Too much light would cut off its colours too."""
    least, most = planes.min(axis=0), planes.max(axis=0)
    is_white = least >= _NEARLY_WHITE
    rim = np.hstack([is_white[:, 0], is_white[:, -1], is_white[..., 0], is_white[..., -1]])
    tinted = ((most >= _NEARLY_WHITE) & (least < 0.9)).sum(axis=(1, 2))
    is_coloured = (most - least).max(axis=(1, 2)) > 0.1
    has_backdrop = (rim.mean(axis=1) > 0.3) & (tinted < 0.05 * is_white.sum(axis=(1, 2)))
    result: Array = is_coloured & has_backdrop
    return result
