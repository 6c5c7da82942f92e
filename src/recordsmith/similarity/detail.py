"""Measures a picture's colour, size and fine detail, which decide the look-alike that stays."""

import functools

import numpy as np

from recordsmith.images.types import Array

_RUNS, _RUN_LENGTH = 24, 24
"""Fine detail is measured along this many short runs of pixels."""
_GRID = 10
"""Colour is measured at this many rows and columns."""
_COLOUR_START = 1 + _RUNS * _RUN_LENGTH
_LEAST_TINT = 0.04
"""A grey picture's channels differ by less than this share of its range, even after compression."""


def sample_pixels(images: Array) -> Array:
    """Turn N×H×W×C pictures into N rows: the number of pixels, the runs and the grid's colours."""
    count, height, width, channels = images.shape
    places = _places(height, width, channels)
    result = np.empty((count, 1 + len(places)), np.float32)
    result[:, 0] = height * width
    with np.errstate(over="ignore"):
        result[:, 1:] = images.reshape(count, -1).take(places, axis=1)
    return result


@np.errstate(all="ignore")  # Floats can be of any size, and a picture can be plain.
def colour_size_and_detail(samples: Array) -> Array:
    """Return N×3 values: 1 for a picture in colour, its number of pixels, and its fine detail.

    Fine detail is the share of the contrast that lies between neighbours. Of two copies that were
    scaled to one size, the one from the larger file has more.
    """
    runs = samples[:, 1:_COLOUR_START].reshape(-1, _RUN_LENGTH, _RUNS)
    fine = abs(np.diff(runs, 2, axis=1)).sum(axis=(1, 2))
    coarse = abs(runs[:, 4:] - runs[:, :-4]).sum(axis=(1, 2))
    colours = samples[:, _COLOUR_START:]
    tints = np.ptp(colours.reshape(len(samples), 3, -1), axis=1).max(axis=1)
    is_in_colour = tints > _LEAST_TINT * np.ptp(colours, axis=1)
    return np.column_stack([is_in_colour, samples[:, 0], np.nan_to_num(fine / coarse)])


@functools.lru_cache(maxsize=256)
def _places(height: int, width: int, channels: int) -> Array:
    """Return the positions of the sampled values in a flattened picture."""
    red, green, blue = (0, 1, 2) if channels >= 3 else (0, 0, 0)
    runs = np.arange(_RUNS)[:, None]
    lefts = runs * 7 % _RUNS * max(0, width - _RUN_LENGTH) // _RUNS
    pixels = runs * height // _RUNS * width + np.minimum(lefts + np.arange(_RUN_LENGTH), width - 1)
    rows, columns = (np.arange(1, _GRID + 1) * side // (_GRID + 1) for side in (height, width))
    grid = (rows[:, None] * width + columns).ravel() * channels
    # The runs are green, which is most of the brightness. NumPy is quickest with them as columns.
    along_runs = pixels.T.ravel() * channels + green
    return np.concatenate([along_runs, grid + red, grid + green, grid + blue])
