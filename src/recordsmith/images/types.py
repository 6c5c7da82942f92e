"""Defines what a decoder is asked for, and what it gives."""

from typing import Any, NamedTuple

import numpy.typing as npt

from recordsmith.options import MAX_PIXELS

Array = npt.NDArray[Any]


class BadImage(Exception):
    """The file's content is at fault. The message is the reason, without the file's name."""


def cut_short(format: str, data: bytes) -> BadImage:
    return BadImage(f"{format} ends early (cut at {len(data):,} bytes)")


class Header(NamedTuple):
    height: int
    width: int
    is_grey: bool
    orientation: int = 1

    def upright_size(self, exif: str) -> tuple[int, int]:
        is_turned = self.orientation >= 5 and exif == "apply"
        return (self.width, self.height) if is_turned else (self.height, self.width)


class DecodeOptions(NamedTuple):
    max_pixels: int = MAX_PIXELS
    least_side: int | None = None
    """The decoder may shrink the picture, as long as no side falls under this."""

    def check(self, height: int, width: int) -> None:
        if height * width > self.max_pixels:
            raise BadImage(
                f"too large: {width}×{height} is {height * width / 1e6:,.1f} megapixels, "
                f"and --max-pixels allows {self.max_pixels:,} pixels"
            )
        if height < 1 or width < 1:
            raise BadImage(f"has no pixels ({width}×{height})")


class FullSize(NamedTuple):
    """The original size of a picture that its decoder shrank by `factor`."""

    height: int
    width: int
    factor: int

    @property
    def extent(self) -> tuple[float, float]:
        """Return the picture's size in shrunken pixels, of which the last are partial."""
        return self.height / self.factor, self.width / self.factor


class DecodedImage(NamedTuple):
    """A file's first frame as it is stored: not turned, blended or scaled."""

    pixels: Array
    """The pixels are H×W×C of uint8, uint16 or float32: grey or RGB, with or without alpha."""
    orientation: int = 1
    conversions: tuple[str, ...] = ()
    tensorflow_agrees: bool = False
    """TensorFlow decodes the file to this very picture."""
    flaw: str | None = None
    """This says why TensorFlow refuses the file, although all its pixels are there."""
    depth_lost: str | None = None
    """This names the kind of file if the decoder could give only 8 of its bits."""
    has_alpha: bool = True
    """This is False if a second or fourth channel is data and not alpha."""
    shrunk_from: FullSize | None = None
