"""How much a picture holds, which decides among look-alikes."""

import numpy as np

from recordsmith.images.types import Array

_LINES = 16
"""So many rows are enough to tell."""


def sizes_and_detail(images: Array) -> Array:
    """From N×H×W×C to N×2: the pixels, and the share of the contrast that is between neighbours.

    Of two copies that were scaled to one size, the one from the larger file has more detail.
    """
    count, height, width, channels = images.shape
    channel = 1 if channels >= 3 else 0  # Green is most of the brightness.
    lines = images[:, :: max(1, height // _LINES), :, channel].astype(np.float64)
    fine = abs(np.diff(lines, 2)).sum(axis=(1, 2))
    coarse = abs(lines[..., 4:] - lines[..., :-4]).sum(axis=(1, 2))
    result = np.empty((count, 2), np.float32)
    result[:, 0], result[:, 1] = height * width, fine / np.where(coarse, coarse, 1)
    return result
