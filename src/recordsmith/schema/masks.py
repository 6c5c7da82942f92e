"""Reads a record's mask, an image file whose values are class numbers."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from recordsmith.schema.faults import RecordFault
from recordsmith.text import counted, dimensions
from recordsmith.tfrecord.columns import Cell, row_of
from recordsmith.tfrecord.example import Kind

if TYPE_CHECKING:
    from recordsmith.images.types import Array


@dataclass(frozen=True)
class StoredMask:
    content: bytes
    """This is the stored file, which `decode_mask` opens."""


def read_mask(kind: Kind, cell: Cell) -> StoredMask | None:
    row = row_of(kind, cell)
    if row and (kind != "bytes" or len(row) > 1):
        found = counted(len(row), f"{kind} value")
        raise RecordFault("mask", f"the mask is {found}, not one image file")
    return StoredMask(row[0]) if row and row[0] else None


def decode_mask(mask: StoredMask, max_pixels: int, size: tuple[int, ...] | None = None) -> "Array":
    """Return H×W class numbers as uint8 or uint16. `size` is the height and width of the image."""
    # `inspect` needs none of these.
    from recordsmith.images.decode import decode
    from recordsmith.images.png import grey_step, with_grey_palette
    from recordsmith.images.types import BadImage, DecodeOptions

    try:
        content = with_grey_palette(mask.content)
        decoded = decode(content, DecodeOptions(max_pixels))
    except BadImage as error:
        raise RecordFault("mask", f"the mask does not decode: {error}") from error
    pixels = decoded.pixels
    if decoded.flaw:
        raise RecordFault("mask", f"in the mask, {decoded.flaw}, so TensorFlow may refuse it")
    if pixels.dtype.kind == "f":
        raise RecordFault("mask", "the mask holds fractions, not class numbers")
    if pixels.shape[2] >= 3 and (pixels[..., 1:3] != pixels[..., :1]).any():
        raise RecordFault("mask", "the mask holds colours, not class numbers")
    if size and pixels.shape[:2] != size:
        found = dimensions(pixels.shape[:2])
        raise RecordFault("mask", f"the mask is {found}, and its image {dimensions(size)}")
    return pixels[..., 0] // grey_step(content)
