"""Decodes BMP through Pillow, except for bit fields, of which Pillow knows only a few."""

import struct

import numpy as np

from recordsmith.images import pillow_formats
from recordsmith.images.types import Array, BadImage, DecodedImage, DecodeOptions, Header, cut_short

_BIT_FIELDS, _ALPHA_BIT_FIELDS = 3, 6
_HEADER = struct.Struct("<10xIIii2xHI20x")
"""The fields are the pixels' offset, the header's size, width, height, bits and compression."""
_LEAST_HEADER_WITH_ALPHA = 56


def read_header(data: bytes) -> Header:
    if not _has_bit_fields(data):
        return pillow_formats.read_header("BMP", data)
    _, _, width, height, _, _ = _HEADER.unpack_from(data)
    return Header(abs(height), width, is_grey=False)


def decode(data: bytes, options: DecodeOptions) -> DecodedImage:
    if not _has_bit_fields(data):
        return pillow_formats.decode("BMP", data, options)
    offset, header_size, width, height, bits, compression = _HEADER.unpack_from(data)
    rows, stride = abs(height), (width * bits + 31) // 32 * 4
    options.check(rows, width)
    if len(data) < offset + rows * stride:
        raise cut_short("BMP", data)
    words = np.ndarray((rows, width), f"<u{bits // 8}", data, offset, (stride, bits // 8))
    words = words[::-1] if height > 0 else words
    has_alpha = header_size >= _LEAST_HEADER_WITH_ALPHA or compression == _ALPHA_BIT_FIELDS
    masks = struct.unpack_from("<4I" if has_alpha else "<3I", data, _HEADER.size)
    planes = [_field(words.astype(np.uint32), mask) for mask in masks]
    if has_alpha and not planes[3].any():  # Writers leave it unset, and viewers show the picture.
        planes.pop()
    pixels = np.dstack(planes)
    if max(mask.bit_count() for mask in masks) > 8:
        return DecodedImage(pixels)
    return DecodedImage(((pixels.astype(np.uint32) + 128) // 257).astype(np.uint8))


def _has_bit_fields(data: bytes) -> bool:
    if len(data) < _HEADER.size:
        return False
    _, header_size, _, _, bits, compression = _HEADER.unpack_from(data)
    return (
        header_size >= 40 and bits in (16, 32) and compression in (_BIT_FIELDS, _ALPHA_BIT_FIELDS)
    )


def _field(words: Array, mask: int) -> Array:
    """Extract one bit field from the pixels, and scale it to 16 bits."""
    if not mask:
        return np.zeros(words.shape, np.uint16)
    lowest_bit = mask & -mask
    largest = mask // lowest_bit
    if largest & (largest + 1) or largest > 0xFFFF:
        raise BadImage(f"BMP with the bit field {mask:#x} is not supported")
    return pillow_formats.to_sixteen_bits((words & mask) // lowest_bit, largest)
