"""Tests whether raw values make a far smoother picture in another order than they were read in."""

import functools
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array


class Layout(NamedTuple):
    channels_first: bool
    is_swapped: bool = False
    """This is set if height and width are swapped."""

    def strides(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """Return how many values away a pixel's right and lower neighbours lie."""
        across = 1 if self.channels_first else shape[2]
        return across, across * shape[0 if self.is_swapped else 1]


LAYOUTS = (Layout(False), Layout(True), Layout(False, True), Layout(True, True))
_SIDES = range(8, 1 << 16)
_GLANCE, _CLOSE_LOOK = 48, 2048
"""This many pixels are compared with their neighbours. A glance clears nearly every picture."""


@np.errstate(all="ignore")
def smoothest_layouts(images: Array, *, read_as: Layout) -> Array:
    """Return each image's best layout as an index into LAYOUTS; `read_as` if none is far better."""
    shape, own = images.shape[1:], LAYOUTS.index(read_as)
    result = np.full(len(images), own)
    if shape[0] not in _SIDES or shape[1] not in _SIDES or not (others := _others(shape, read_as)):
        return result
    values = images.reshape(len(images), -1)
    down = _steps(values, _places(shape, read_as, _GLANCE)[: 2 + len(others)])
    for n in np.flatnonzero(down[:, 1:].min(axis=1) < 1.25 * down[:, 0]).tolist():
        steps = _steps(values[n, None], _places(shape, read_as, _CLOSE_LOOK))[0].tolist()
        result[n] = LAYOUTS.index(_smoothest(steps, read_as, others))
    return result


@functools.lru_cache(512)
def _others(shape: tuple[int, ...], read_as: Layout) -> tuple[Layout, ...]:
    """Return the layouts that would give another picture of this shape than `read_as` does."""
    return tuple(
        layout
        for layout in LAYOUTS
        if layout != read_as
        and (shape[2] > 1 or layout.channels_first == read_as.channels_first)
        and (shape[0] != shape[1] or not layout.is_swapped)
    )


@functools.lru_cache(512)
def _places(shape: tuple[int, ...], read_as: Layout, count: int) -> Array:
    """Return rows of indexes into an image as it was read, at which to compare its values.

    First some values; then what lies below them in each layout, that of `read_as` first; then what
    lies to their right in each; and last, values that have nothing to do with them.
    """
    area, channels = shape[0] * shape[1], shape[2]
    across, down = zip(
        *(x.strides(shape) for x in (read_as, *_others(shape, read_as))), strict=True
    )
    # The golden ratio spreads them evenly, and falls in with no pattern of the picture.
    pixels = (np.arange(count) * 0.6180339887 % 1 * area).astype(np.intp)
    # From the last channel, since in grey RGB a step to the next channel would seem smooth.
    first = pixels * channels + channels - 1
    stored = np.array([first, *(first + n for n in (*down, *across)), np.roll(first, 1)])
    stored %= area * channels
    places: Array = stored % area * channels + stored // area if read_as.channels_first else stored
    return places.astype(np.min_scalar_type(area * channels))


def _steps(values: Array, places: Array) -> Array:
    """Return for each image the summed distance from the first row of places to each other row."""
    picked = values.take(places, axis=1).astype(np.float32)
    steps: Array = np.abs(picked[:, 1:] - picked[:, :1]).sum(axis=2)
    return steps


def _smoothest(steps: list[float], read_as: Layout, others: tuple[Layout, ...]) -> Layout:
    count, unrelated = 1 + len(others), steps[-1]
    (own_down, *downs), (own_across, *acrosses) = steps[:count], steps[count:-1]
    better = []
    for layout, down, across in zip(others, downs, acrosses, strict=True):
        if layout.channels_first == read_as.channels_first:
            # A wrong width tears the rows apart; a chequered pattern may fit it by chance.
            is_torn = own_down > 1.3 * own_across
        else:
            is_torn = across < 0.95 * own_across
        # Noise is no picture in any order, and stripes are smooth in many.
        is_picture = down + across < 1.3 * unrelated and down < 4 * across
        if is_torn and is_picture and down < 0.85 * own_down:
            better.append((down + across, layout))
    return min(better)[1] if better else read_as
