"""Decodes a mask's file to the numbers or colours of its pixels."""

import io
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recordsmith.images import png
from recordsmith.images.convert import oriented
from recordsmith.images.decode import decode
from recordsmith.images.identify import picture_format
from recordsmith.images.runs import Runs, are_new, without_repeats
from recordsmith.images.types import Array, BadImage, DecodeOptions

TRANSPARENT = 1 << 24
"""This value lies beyond all colours, which are 0xRRGGBB."""
LEAST_RUN = 3
"""The runs of a class are longer than this on average, and those of a photograph shorter."""


class Mask(NamedTuple):
    """Holds a mask as runs of equal pixels, row after row."""

    size: tuple[int, ...]
    values: list[int]
    """These are the distinct grey levels, indices into the palette, or colours, in rising order."""
    places: Array
    """This gives each run's place among the `values`."""
    lengths: Array
    has_colours: bool = False
    palette: tuple[int, ...] = ()
    is_plain: bool = False
    """The file is a PNG that TensorFlow decodes to these very values."""
    is_one_bit: bool = False
    """The file has one bit for each pixel, which is given as 0 or 255."""

    @classmethod
    def of(cls, size: tuple[int, ...], values: Array, lengths: Array) -> "Mask":
        """Make a mask from the value and the length of each run."""
        values = values.astype(np.int64)
        distinct = without_repeats(np.sort(values))
        return cls(size, distinct.tolist(), distinct.searchsorted(values), lengths)

    def painted(self, values: Array) -> Array:
        """Return H×W pixels, with these values in place of the mask's own."""
        return values.take(self.places).repeat(self.lengths).reshape(self.size)

    def is_stored_as(self, labels: Array) -> bool:
        """Return whether the mask's own file can stand for these H×W labels."""
        return self.is_plain and np.array_equal(self.painted(np.array(self.values, "u1")), labels)

    def pixel_counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.places, self.lengths).astype(np.int64).tolist()
        return counts

    def run_counts(self) -> list[int]:
        # Neighbours that differ only in alpha, or in a colour that is transparent, are one run.
        counts: list[int] = np.bincount(self.places[are_new(self.places)]).tolist()
        return counts

    def to_bytes(self) -> bytes:
        """Keep what is needed to write a mask of at most 256 values."""
        head = np.array([*self.size, self.is_plain, len(self.values), *self.values], np.int64)
        return np.concatenate([head, self.lengths << 8 | self.places]).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Mask":
        numbers = np.frombuffer(data, np.int64)
        height, width, is_plain, count = numbers[:4].tolist()
        values, runs = numbers[4 : 4 + count].tolist(), numbers[4 + count :]
        return cls((height, width), values, runs & 255, runs >> 8, is_plain=bool(is_plain))


def decode_mask_file(data: bytes, max_pixels: int) -> Mask:
    """Decode a mask as a source has it, or raise BadImage."""
    format = picture_format(data)
    if format == "JPEG":
        raise BadImage("is a JPEG, whose compression blurs the classes into other values")
    palette = png.palette(data) if format == "PNG" else b""
    file = png.with_grey_palette(data) if palette else data
    picture = decode(file, DecodeOptions(max_pixels))
    pixels, step = picture.pixels, png.grey_step(file) if palette else 1
    if format in ("GIF", "BMP", "TIFF"):
        from recordsmith.images.pillow_formats import indexed

        if found := indexed(format, data):
            indices, palette = found
            pixels = indices[..., None]
    pixels = oriented(pixels, picture.orientation)
    size, channels = pixels.shape[:2], pixels.shape[2]
    if palette:
        indices, _, lengths = Runs.of(pixels[..., 0])
        return Mask.of(size, indices // step, lengths)._replace(palette=_palette_colours(palette))
    if channels == 1:
        values, _, lengths = Runs.of(pixels[..., 0])
        is_bytes = format == "PNG" and data[24] == 8 and picture.tensorflow_agrees
        return Mask.of(size, _whole(values), lengths)._replace(
            is_plain=is_bytes and picture.orientation == 1, is_one_bit=_is_one_bit(format, data)
        )
    if pixels.dtype != np.uint8 or channels > 4:
        raise BadImage("has several channels, and they are no 8-bit colours")
    values, _, lengths = Runs.of(pixels)
    colours = _colours(values[:, [0, 0, 0]] if channels == 2 else values)
    if channels != 3:
        colours[values[:, -1] == 0] = TRANSPARENT
    return Mask.of(size, colours, lengths)._replace(has_colours=True)


@lru_cache(maxsize=16)
def _palette_colours(palette: bytes) -> tuple[int, ...]:
    return tuple(int.from_bytes(palette[n : n + 3]) for n in range(0, len(palette) - 2, 3))


def _is_one_bit(format: str | None, data: bytes) -> bool:
    if format == "PNG":
        return data[24] == 1
    from PIL import Image

    with suppress(OSError, Image.DecompressionBombError), Image.open(io.BytesIO(data)) as image:
        return image.mode == "1"
    return False


def _colours(pixels: Array) -> Array:
    colours = pixels[..., 0].astype(np.uint32)
    for channel in 1, 2:
        colours <<= 8
        colours |= pixels[..., channel]
    return colours


def _whole(values: Array) -> Array:
    if values.dtype.kind != "f":
        return values
    if not ((values >= 0) & (values < 65536) & (values == np.floor(values))).all():
        raise BadImage("holds values that are no whole numbers from 0 to 65,535")
    return values.astype(np.uint16)
