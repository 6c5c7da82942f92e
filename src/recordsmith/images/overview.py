"""A picture as a small grey square, which is all that judging it as a whole needs."""

import numpy as np

from recordsmith.images import convert
from recordsmith.images.resize import resized
from recordsmith.images.types import Array

SIDE = 64


def overviews(images: Array) -> Array:
    """From N×H×W×C pictures of any type to N×SIDE×SIDE of uint8, stretched to fit."""
    return np.array([_overview(image) for image in images])


def _overview(image: Array) -> Array:
    colour = convert.as_bytes(image[..., : 3 if image.shape[2] >= 3 else 1])
    small = resized(colour, (SIDE, SIDE), "bilinear")
    return (convert.to_grey(small) if small.shape[2] == 3 else small)[..., 0]
