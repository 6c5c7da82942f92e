"""Decodes HEIC through the extra `heif`."""

import io

import numpy as np

from recordsmith.errors import missing_extra
from recordsmith.images.types import DecodedImage, DecodeOptions, Header

try:
    import pillow_heif
except ImportError as error:
    raise missing_extra("heif", "reading HEIC") from error


def read_header(data: bytes) -> Header:
    file = pillow_heif.open_heif(io.BytesIO(data))
    return Header(file.size[1], file.size[0], not file.mode.startswith("RGB"))


def decode(data: bytes, options: DecodeOptions) -> DecodedImage:
    """Decode to an upright picture, since HEIC keeps its rotation in the container, not in EXIF."""
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    options.check(file.size[1], file.size[0])
    pixels = np.atleast_3d(np.array(file))
    return DecodedImage(pixels, conversions=("first-frame",) * (len(file) > 1))
