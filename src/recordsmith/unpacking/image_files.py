"""Records as image files, without losing a bit of any pixel."""

import re
from typing import NamedTuple

from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.usable import UsableRecord, usable_records
from recordsmith.errors import DataError
from recordsmith.images import encode
from recordsmith.images.decode import read_header
from recordsmith.images.identify import has_picture_extension, picture_format
from recordsmith.images.types import Array
from recordsmith.schema.decoding import decode_image, unknown_shape
from recordsmith.schema.faults import RecordFault, attempt
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import ImageField, Schema
from recordsmith.schema.targets import Target
from recordsmith.tfrecord.columns import Row, parse_block
from recordsmith.tfrecord.framing import Buffer
from recordsmith.tfrecord.scanner import Block
from recordsmith.unpacking.file_names import safe_name

NO_WAY_BACK = ""
"""Stands among the options for `pack` where none would give the same records."""


class ImageFile(NamedTuple):
    target: Target
    stem: str
    extension: str
    content: Buffer
    pack_options: tuple[str, ...]
    """What `pack` needs to make the same pixels of it."""
    fault: str | None = None
    features: tuple[Row, ...] = ()
    """Those that the manifest lists beside the image and its target."""


def image_files(
    file: RecordFile, schema: Schema, table: ClassTable, max_pixels: int, block: Block
) -> list[ImageFile]:
    if schema.image is None:
        raise DataError(f"{file.path}: no feature looks like an image", advice="Give --image-key.")
    records = zip(usable_records(file, block, schema, table), block.records, strict=True)
    images = [_image_file(*record, schema.image, max_pixels, file.path) for record in records]
    for columns in parse_block(block) if schema.stored.features else ():
        rows = (columns.rows(key, kind) for key, kind in schema.stored.features.items())
        for index, *features in zip(columns.indexes, *rows, strict=True):
            images[index] = images[index]._replace(features=tuple(features))
    return images


def _image_file(
    record: UsableRecord, number: int, field: ImageField, max_pixels: int, where: str
) -> ImageFile:
    content = record.content
    names = record.target, _stem(record.source, number)
    pixels = attempt(decode_image, content, record.form, field, max_pixels)
    if pixels is None:
        raise unknown_shape(content, record.form, field, where)
    if isinstance(pixels, RecordFault):
        # A stored file comes out as it is, sound or not: that is how people get at a bad one.
        return ImageFile(*names, _extension(content), content, (NO_WAY_BACK,), str(pixels))
    options = _pack_options(pixels)
    if field.holds_files:
        # TensorFlow ignores the orientation, so the records' pixels are the unturned ones.
        options += ("--exif ignore",) * (read_header(content).orientation != 1)
        return ImageFile(*names, _extension(content), content, options)
    if pixels.dtype.name in ("uint8", "uint16") and pixels.shape[2] <= 4:
        return ImageFile(*names, ".png", encode.to_png_in_place(pixels), options)
    return ImageFile(*names, ".tiff", encode.to_tiff(pixels), options)


def _stem(source: str | None, number: int) -> str:
    name = re.split(r"[/\\]", source or "")[-1]
    stem = name.rpartition(".")[0] if has_picture_extension(name) else name
    return safe_name(stem or f"{number:06}")


def _pack_options(pixels: Array) -> tuple[str, ...]:
    dtype = pixels.dtype.name if pixels.dtype.name in ("uint8", "uint16") else "float32"
    if pixels.shape[2] not in (1, 3, 4) or pixels.dtype.name not in (dtype, "float16"):
        return (NO_WAY_BACK,)
    options = (f"--dtype {dtype}",) if dtype != "uint8" else ()
    return (*options, "--channels 4") if pixels.shape[2] == 4 else options


def _extension(content: bytes) -> str:
    return "." + (picture_format(content) or "bin").lower().replace("jpeg", "jpg")
