"""How much a picture holds, which decides among look-alikes."""

import functools

import numpy as np

from recordsmith.images.types import Array

_RUNS, _RUN_LENGTH = 24, 24


def runs_of_pixels(images: Array) -> Array:
    """From N×H×W×C to N rows: the number of pixels, then short runs of them from all over."""
    count, height, width, channels = images.shape
    result = np.empty((count, 1 + _RUNS * _RUN_LENGTH), np.float32)
    result[:, 0] = height * width
    with np.errstate(over="ignore"):
        result[:, 1:] = images.reshape(count, -1).take(_places(height, width, channels), axis=1)
    return result


def sizes_and_detail(runs: Array) -> Array:
    """N×2: the number of pixels, and how much of the contrast lies between neighbours.

    Of two copies that were scaled to one size, the one from the larger file has more detail.
    """
    lines = runs[:, 1:].reshape(-1, _RUNS, _RUN_LENGTH)
    with np.errstate(all="ignore"):  # Floats can be of any size, and a picture can be plain.
        fine = abs(np.diff(lines, 2)).sum(axis=(1, 2))
        coarse = abs(lines[..., 4:] - lines[..., :-4]).sum(axis=(1, 2))
        return np.column_stack([runs[:, 0], np.nan_to_num(fine / coarse)])


@functools.lru_cache(maxsize=256)
def _places(height: int, width: int, channels: int) -> Array:
    runs = np.arange(_RUNS)[:, None]
    lefts = runs * 7 % _RUNS * max(0, width - _RUN_LENGTH) // _RUNS
    pixels = runs * height // _RUNS * width + np.minimum(lefts + np.arange(_RUN_LENGTH), width - 1)
    places: Array = pixels.ravel() * channels + (channels >= 3)  # Green is most of the brightness.
    return places
