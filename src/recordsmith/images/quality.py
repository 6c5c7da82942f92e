"""Measures the size, tones and sharpness of pictures, from a sample of their pixels."""

import functools
from collections import defaultdict
from itertools import repeat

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
_CLIPPED = 0.986
"""This is 252 of 255, since JPEG leaves a burnt patch a little uneven."""
_SAME = 0.006
"""Values this close differ by at most one level of 255."""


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
    found["edge"] = bends / np.ptp(_middle(planes[len(planes) // 2]), axis=(1, 2))
    planes /= full_scale(grids)
    if min(grids.shape[2:]) >= _LEAST_SIDE:
        found["burnt"] = _burnt_shares(planes if grids.dtype == np.uint8 else _stretched(planes))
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
    step, inner = max(1, round(max(planes.shape[1:]) / _VIEWED_SIDE)), _middle(planes)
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


def _middle(planes: Array) -> Array:
    """Return the middle three fifths of each side, where the subject is and no frame or padding."""
    top, left = planes.shape[-2] // 5, planes.shape[-1] // 5
    return planes[..., top : planes.shape[-2] - top, left : planes.shape[-1] - left]


def _burnt_shares(planes: Array) -> Array:
    """Return the share of each picture that is burnt out, or 0 where its white is meant.

    The planes are C×N×H×W sampled pixels, in which white is 1.
    """
    # A vivid petal clips red alone, so green, which carries the light, must be clipped too.
    clipped = planes >= _CLIPPED
    green = (_share(_green(clipped)) + _share(_middle(_green(clipped)))) / 2
    burnt: Array = np.sqrt(_share(_middle(clipped).max(axis=0)) * green)
    if len(suspects := np.flatnonzero(burnt > 0.1)):
        planes = planes[:, suspects]
        burnt[suspects[_is_on_backdrop(planes) | _is_drawn(planes) | _is_sunset(planes)]] = 0
    return burnt


def _is_on_backdrop(planes: Array) -> Array:
    """Find subjects that keep their shadows, on one exact colour or on a white studio backdrop."""
    rim = np.dstack([planes[:, :, 0], planes[:, :, -1], planes[..., 0], planes[..., -1]])
    ground = np.median(rim, axis=2, keepdims=True)
    is_on_one_colour = (abs(rim - ground) <= _SAME).all(axis=0).mean(axis=1) > 0.8

    # Light that burnt a background white would have clipped the subject's colours too.
    least, most = planes.min(axis=0), planes.max(axis=0)
    is_unharmed = _share((most >= _CLIPPED) & (least < 0.9)) < 0.03 * _share(least < _CLIPPED)
    has_white_rim = (rim >= _CLIPPED).all(axis=0).mean(axis=1) > 0.3
    is_on_white = has_white_rim & _is_coloured(planes) & is_unharmed

    has_shadows = _share(_green(planes) < 0.75) > 0.005
    result: Array = has_shadows & (is_on_one_colour | is_on_white)
    return result


def _is_drawn(planes: Array) -> Array:
    """Find pictures with flat fills between black and white, where a photograph has grain."""
    planes = _middle(planes)
    is_tone = (planes.min(axis=0) < 0.9) & (planes.max(axis=0) > 0.1)
    neighbours = is_tone[:, 1:] & is_tone[:, :-1]
    are_same = (np.diff(planes, axis=2) == 0).all(axis=0)
    least = np.where(_is_coloured(planes), 0.15, 0.5)  # A single grey repeats by chance.
    result: Array = _share(neighbours & are_same) > least * _share(neighbours).clip(0.02)
    return result


def _is_sunset(planes: Array) -> Array:
    """Find one smooth glow with an orange halo, above a foreground that is not burnt.

    Too much light instead clips patches of every texture, all over the picture.
    """
    glow = _green(planes) >= _CLIPPED
    halo = (planes[0] >= _CLIPPED) & ~glow & (planes[-1] < _green(planes))
    outline = (_share(np.diff(glow, axis=1)) + _share(np.diff(glow, axis=2))) / 2
    foreground = glow[:, -(glow.shape[1] // 5) :]
    has_halo = _share(halo) > (0.2 * _share(glow)).clip(0.08)
    result: Array = has_halo & (outline < 0.1) & (_share(foreground) < 0.1)
    return result


def _is_coloured(planes: Array) -> Array:
    is_coloured: Array = np.ptp(planes, axis=0).max(axis=(1, 2)) > 0.1
    return is_coloured


def _green(planes: Array) -> Array:
    green: Array = planes[len(planes) // 2]
    return green


def _share(flags: Array) -> Array:
    shares: Array = flags.mean(axis=(1, 2))
    return shares
