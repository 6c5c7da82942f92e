"""Decodes a mask's file to the numbers or colours of its pixels."""

import io
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from recordsmith.images import png
from recordsmith.images.convert import oriented
from recordsmith.images.decode import decode
from recordsmith.images.identify import picture_format
from recordsmith.images.runs import Runs
from recordsmith.images.types import Array, BadImage, DecodeOptions

TRANSPARENT = 1 << 24
"""This value lies beyond all colours, which are 0xRRGGBB."""


class Mask(NamedTuple):
    size: tuple[int, ...]
    runs: Runs
    """The values of the runs are grey levels, indexes into the palette, or colours."""
    has_colours: bool = False
    palette: tuple[int, ...] = ()
    is_plain: bool = False
    """The file is a PNG that TensorFlow decodes to these very values."""
    is_one_bit: bool = False
    """The file has one bit for each pixel, which is given as 0 or 255."""

    def painted(self, values: Array) -> Array:
        """Return H×W pixels, in which each run has one of the values."""
        return np.repeat(values, self.runs.lengths).reshape(self.size)

    def is_stored_as(self, labels: Array) -> bool:
        """Return whether the mask's own file can stand for these H×W labels."""
        return self.is_plain and np.array_equal(self.painted(self.runs.values.astype("u1")), labels)

    def to_bytes(self) -> bytes:
        """Keep what writing the mask needs, which is neither its palette nor its kind."""
        numbers = [np.array([*self.size, self.is_plain]), self.runs.values, self.runs.lengths]
        return np.concatenate(numbers, dtype=np.int64).tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Mask":
        numbers = np.frombuffer(data, np.int64)
        height, width, is_plain = numbers[:3].tolist()
        values, lengths = numbers[3:].reshape(2, -1)
        runs = Runs(values, lengths.cumsum() - lengths, lengths)
        return cls((height, width), runs, is_plain=bool(is_plain))


class Counts(NamedTuple):
    values: Array
    """These are the distinct values, in rising order."""
    pixels: Array
    runs: Array
    """This counts, for each value, the stretches of a row in which its pixels lie."""


def decode_mask(data: bytes, max_pixels: int) -> Mask:
    """Decode a mask's file, or raise BadImage."""
    format = picture_format(data)
    if format == "JPEG":
        raise BadImage("is a JPEG, whose compression blurs the classes into other values")
    palette = png.palette(data) if format == "PNG" else b""
    file = png.with_grey_palette(data) if palette else data
    picture = decode(file, DecodeOptions(max_pixels))
    pixels = picture.pixels // png.grey_step(file) if palette else picture.pixels
    if format in ("GIF", "BMP", "TIFF"):
        from recordsmith.images.pillow_formats import indexed

        if found := indexed(format, data):
            indices, palette = found
            pixels = indices[..., None]
    pixels = oriented(pixels, picture.orientation)
    size = pixels.shape[:2]
    if palette:
        shown = np.frombuffer(palette, np.uint8, len(palette) // 3 * 3).reshape(-1, 3)
        return Mask(size, Runs.of(pixels[..., 0]), palette=tuple(_colours(shown).tolist()))
    if pixels.shape[2] == 1:
        is_bytes = format == "PNG" and data[24] == 8 and picture.tensorflow_agrees
        runs, is_plain = Runs.of(_whole(pixels[..., 0])), is_bytes and picture.orientation == 1
        return Mask(size, runs, is_plain=is_plain, is_one_bit=_is_one_bit(format, data))
    if pixels.dtype != np.uint8 or pixels.shape[2] > 4:
        raise BadImage("has several channels, and they are no 8-bit colours")
    runs = Runs.of(pixels)
    colours = _colours(runs.values[:, [0, 0, 0]] if pixels.shape[2] == 2 else runs.values)
    if pixels.shape[2] != 3:
        colours[runs.values[:, -1] == 0] = TRANSPARENT
    return Mask(size, runs._replace(values=colours), has_colours=True)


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


def count_values(mask: Mask) -> Counts:
    values, _, lengths = mask.runs
    distinct = np.unique(values)
    places = np.searchsorted(distinct, values)
    # Neighbours that differ only in alpha, or in a colour that is transparent, are one run.
    is_new = np.append(True, values[1:] != values[:-1])
    pixels, runs = np.bincount(places, lengths), np.bincount(places[is_new])
    return Counts(distinct.astype(np.int64), pixels.astype(np.int64), runs)
