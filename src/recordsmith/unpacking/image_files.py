"""Turns records into image files, without losing a bit of any pixel."""

import re
from typing import NamedTuple

from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.usable import UsableRecord, usable_records
from recordsmith.errors import DataError
from recordsmith.images import encode, masks
from recordsmith.images.convert import oriented
from recordsmith.images.decode import read_header
from recordsmith.images.geometry import Size
from recordsmith.images.identify import has_picture_extension, picture_format
from recordsmith.images.runs import Runs
from recordsmith.images.types import Array
from recordsmith.schema.decoding import decode_image, unknown_shape
from recordsmith.schema.faults import RecordFault, attempt
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.schema import ImageField, Schema
from recordsmith.schema.targets import Target, read_targets
from recordsmith.tfrecord.columns import Row, parse_block
from recordsmith.tfrecord.framing import Buffer
from recordsmith.tfrecord.scanner import Block
from recordsmith.unpacking.file_names import safe_name


class UnpackedMask(NamedTuple):
    extension: str
    content: Buffer
    values: tuple[int, ...] = ()
    fault: str | None = None


class ImageFile(NamedTuple):
    target: Target
    source: str | None
    stem: str
    extension: str
    content: Buffer
    pack_options: tuple[str, ...] | None
    """`pack` needs these options to make the same pixels, which is impossible if this is None."""
    size: Size | None = None
    """The size is that before any orientation is applied, or None if it is not known."""
    orientation: int = 1
    fault: str | None = None
    features: tuple[Row, ...] = ()
    """The manifest lists these further features beside the image and its target."""
    mask: UnpackedMask | None = None


def image_files(
    file: RecordFile, schema: Schema, table: ClassTable, max_pixels: int, block: Block
) -> list[ImageFile]:
    if schema.image is None:
        raise DataError(f"{file.path}: no feature looks like an image", advice="Give --image-key.")
    # A bad box or mask stops nothing: its image has a place without it.
    needed = schema._replace(target=None) if schema.is_annotated else schema
    records = zip(usable_records(file, block, needed, table), block.records, strict=True)
    images = [_image_file(*record, schema.image, max_pixels, file.path) for record in records]
    for columns in parse_block(block) if schema.stored.features or schema.is_annotated else ():
        rows = (columns.rows(key, kind) for key, kind in schema.stored.features.items())
        targets = read_targets(columns, schema.target)
        for index, target, *features in zip(columns.indexes, targets, *rows, strict=True):
            image = images[index]._replace(features=tuple(features))
            images[index] = _with_target(image, target, max_pixels)
    return images


def _image_file(
    record: UsableRecord, number: int, field: ImageField, max_pixels: int, where: str
) -> ImageFile:
    content = record.content
    names = record.target, record.source, _stem(record.source, number)
    pixels = attempt(decode_image, content, record.form, field, max_pixels)
    if pixels is None:
        raise unknown_shape(content, record.form, field, where)
    if isinstance(pixels, RecordFault):
        # A stored file comes out as it is, sound or not: that is how people get at a bad one.
        height, width, _ = record.form.shape
        stated = (height, width) if height and width else None
        return ImageFile(*names, _extension(content), content, None, stated, fault=str(pixels))
    options, size = _pack_options(pixels), (pixels.shape[0], pixels.shape[1])
    if field.holds_files:
        # TensorFlow ignores the orientation, so the records' pixels are the unturned ones.
        orientation = read_header(content).orientation
        if orientation != 1 and options is not None:
            options += ("--exif ignore",)
        return ImageFile(*names, _extension(content), content, options, size, orientation)
    if pixels.dtype.name in ("uint8", "uint16") and pixels.shape[2] <= 4:
        return ImageFile(*names, ".png", encode.to_png_in_place(pixels), options, size)
    return ImageFile(*names, ".tiff", encode.to_tiff(pixels), options, size)


def _with_target(image: ImageFile, target: Target | RecordFault, max_pixels: int) -> ImageFile:
    if isinstance(target, RecordFault):
        return image._replace(fault=image.fault or f"{target}, so only its image is written")
    if isinstance(target, StoredMask):
        return image._replace(mask=_mask_file(target, image, max_pixels))
    return image._replace(target=target)


def _mask_file(mask: StoredMask, image: ImageFile, max_pixels: int) -> UnpackedMask:
    """Return a mask as a grey PNG of class numbers, turned upright as `pack` expects."""
    numbers = attempt(decode_mask, mask, max_pixels, image.size)
    if isinstance(numbers, RecordFault):
        return UnpackedMask(_extension(mask.content), mask.content, fault=str(numbers))
    values, upright = tuple(Runs.of(numbers).pixels()), oriented(numbers, image.orientation)
    if picture_format(mask.content) == "PNG":
        read = masks.decode_mask_file(mask.content, max_pixels)
        if read.is_stored_as(upright):
            return UnpackedMask(".png", mask.content, values)
    return UnpackedMask(".png", encode.to_png(upright[..., None]), values)


def _stem(source: str | None, number: int) -> str:
    name = re.split(r"[/\\]", source or "")[-1]
    stem = name.rpartition(".")[0] if has_picture_extension(name) else name
    return safe_name(stem or f"{number:06}")


def _pack_options(pixels: Array) -> tuple[str, ...] | None:
    dtype = pixels.dtype.name if pixels.dtype.name in ("uint8", "uint16") else "float32"
    if pixels.shape[2] not in (1, 3, 4) or pixels.dtype.name not in (dtype, "float16"):
        return None
    options = (f"--dtype {dtype}",) if dtype != "uint8" else ()
    return (*options, "--channels 4") if pixels.shape[2] == 4 else options


def _extension(content: bytes) -> str:
    return "." + (picture_format(content) or "bin").lower().replace("jpeg", "jpg")
