"""Reads each record's image bytes, and checks them against the form that it states."""

import base64
import binascii
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

from recordsmith.images.identify import HEAD_BYTES, picture_format
from recordsmith.options import PACKED_DTYPES, OpenShape, Shape
from recordsmith.schema.array_formats import HEADER_READERS
from recordsmith.schema.faults import RecordFault, attempt, attempt_each
from recordsmith.schema.guess_shape import ITEM_SIZES, KnownSizes, explain_mismatch
from recordsmith.schema.schema import ImageField, Promise
from recordsmith.schema.stored import ENCODED_FORMATS
from recordsmith.text import dimensions, from_bytes
from recordsmith.tfrecord.columns import Columns, Row, row_of


class ImageForm(NamedTuple):
    """What a record, or the user, says of an image. Raw values are known to fit it."""

    dtype: str | None
    shape: OpenShape
    """The shape is height, width and channels, whatever the order of the values."""
    pixels: int | None = None

    @property
    def is_complete(self) -> bool:
        return self.dtype is not None and None not in self.shape

    def known_sizes(self, size: int) -> KnownSizes:
        return KnownSizes(size, self.dtype, *self.shape[:2], self.pixels)


class Images(NamedTuple):
    contents: Sequence[bytes]
    """Each is an image file, or little-endian values that may be a view of the block."""
    forms: list[ImageForm | RecordFault]


class _Unwrapped(NamedTuple):
    content: bytes
    form: ImageForm | None = None
    """This is set if a header gives the form, so that no other feature is needed."""


class _Stated(NamedTuple):
    size: int
    """The size is in bytes. It is 0 for a file, so that all files of one shape are checked once."""
    height: Row
    width: Row
    channels: Row
    shape: Row
    pixels: Row
    format: Row


def read_images(columns: Columns, field: ImageField) -> Images:
    kind = columns.kinds.get(field.key, "unset")
    if kind != field.kind:
        change = f"changes type from {field.kind} to {kind}"
        fault = _feature_fault(field, "is missing" if kind == "unset" else change)
        return Images([b""] * len(columns.indexes), [fault] * len(columns.indexes))
    cells: Any = columns.features[field.key]
    if field.storage in ("raw", "encoded") and not isinstance(cells[0], tuple):
        contents = [*map(bytes, cells)] if field.holds_files else cells
        return Images(contents, _forms(columns, field, contents))
    unwrapped = [attempt(_unwrapped, field, row_of(kind, cell)) for cell in cells]
    contents = [b"" if isinstance(one, RecordFault) else one.content for one in unwrapped]
    pairs = zip(unwrapped, _forms(columns, field, contents), strict=True)
    forms = [one if isinstance(one, RecordFault) else one.form or form for one, form in pairs]
    return Images(contents, forms)


def _feature_fault(field: ImageField, complaint: str) -> RecordFault:
    return RecordFault("schema", f"the image feature '{field.key}' {complaint}")


def _unwrapped(field: ImageField, row: Row) -> _Unwrapped:
    if field.kind != "bytes":
        return _Unwrapped(_list_as_bytes(row, str(field.dtype)))
    if len(row) != 1:
        raise _feature_fault(field, f"has {len(row)} values, not one")
    if field.storage == "base64":
        try:
            return _Unwrapped(base64.urlsafe_b64decode(row[0] + b"=="))  # Of either alphabet.
        except binascii.Error as error:
            raise RecordFault("image", "the image is not base64 like the others") from error
    if field.storage not in HEADER_READERS:
        return _Unwrapped(row[0])
    header = HEADER_READERS[field.storage](row[0])
    if header is None or header.dtype != field.dtype:
        what = "tensor" if field.storage == "tensor" else ".npy array"
        raise RecordFault("image", f"the image is no serialized {field.dtype} {what}")
    form = ImageForm(header.dtype, _height_first(header.shape, field))
    _check_raw(form, len(row[0]) - header.length, field)
    return _Unwrapped(row[0][header.length :], form)


def _list_as_bytes(row: Row, dtype: str) -> bytes:
    import numpy as np  # `inspect` needs none for other images.

    values = np.array(row)
    with np.errstate(all="ignore"):
        stored = values.astype(np.dtype(dtype).newbyteorder("<"))
    if stored.dtype.kind != "f" and not np.array_equal(stored, values):
        raise RecordFault("image", f"the image has values beyond {dtype}; give a wider --dtype")
    return stored.tobytes()


def _forms(
    columns: Columns, field: ImageField, contents: Sequence[bytes]
) -> list[ImageForm | RecordFault]:
    cells = columns.cells
    stated: list[Sequence[Any]] = [
        [0] * len(contents) if field.holds_files else [*map(len, contents)],
        cells(field.height_key, "int64"),
        cells(field.width_key, "int64"),
        cells(field.channels_key, "int64"),
        cells(field.shape_key, "int64"),
        cells(field.pixels_key, "int64"),
        cells(field.format_key, "bytes"),
    ]
    if all(column.count(column[0]) == len(column) for column in stated):
        form = attempt(_form, field, tuple(column[0] for column in stated))
        if not isinstance(form, RecordFault):
            return [form] * len(contents)
    forms = attempt_each(partial(_form, field), [*zip(*stated, strict=True)])
    if field.holds_files or RecordFault not in map(type, forms):
        return forms
    return [*map(_with_plainer_fault, forms, contents)]


def _with_plainer_fault(form: ImageForm | RecordFault, content: bytes) -> ImageForm | RecordFault:
    is_misfit = isinstance(form, RecordFault) and form.rule == "image"
    if is_misfit and (name := picture_format(bytes(content[:HEAD_BYTES]))):
        return RecordFault("image", f"the image is a {name} file among raw pixels")
    return form


def _form(field: ImageField, values: tuple[Any, ...]) -> ImageForm:
    size, *numbers, format = values
    stated = _Stated(size, *(row_of("int64", cell) for cell in numbers), row_of("bytes", format))  # type: ignore[call-arg]
    pixels = _number(stated.pixels, field.pixels_key, is_needed=bool(field.promise))
    form = ImageForm(field.dtype, field.shape or _shape(stated, field), pixels)
    if field.promise:
        _check_promise(form, stated.format, field.promise)
    if not field.holds_files:
        _check_raw(form, stated.size, field)
    return form


def _shape(stated: _Stated, field: ImageField) -> OpenShape:
    is_needed = bool(field.promise) or not field.holds_files
    if len(stated.shape) in (2, 3):
        return _height_first((*stated.shape, 1 if is_needed else None)[:3], field)
    if field.shape_key and not field.height_key and is_needed:
        raise RecordFault("schema", f"the feature '{field.shape_key}' is missing, or no shape")
    height = _number(stated.height, field.height_key, is_needed=is_needed)
    width = _number(stated.width, field.width_key, is_needed=is_needed)
    channels = _number(stated.channels, field.channels_key, is_needed=is_needed)
    return height, width, field.channels if channels is None else channels


def _height_first(sides: tuple[Any, ...], field: ImageField) -> Shape:
    first, second, third = sides
    return (second, third, first) if field.states_channels_first else (first, second, third)


def _number(row: Row, key: str | None, *, is_needed: bool) -> int | None:
    if len(row) == 1:
        return int(row[0])
    if key and is_needed:
        raise RecordFault("schema", f"the feature '{key}' is missing, or not one int64")
    return None


def _check_promise(form: ImageForm, format: Row, promise: Promise) -> None:
    name = from_bytes(format[0][:20]) if len(format) == 1 else "missing"
    if name not in promise.formats:
        promised = " or ".join(promise.formats)
        rule = "image" if name in (*PACKED_DTYPES, *ENCODED_FORMATS) else "schema"
        raise RecordFault(rule, f"the feature 'format' is {name}; the manifest says {promised}")
    if any(side not in (None, own) for side, own in zip(promise.shape, form.shape, strict=True)):
        shapes = f"{dimensions(form.shape)}; the manifest says {dimensions(promise.shape)}"
        raise RecordFault("image", f"the image is {shapes}")


def _check_raw(form: ImageForm, size: int, field: ImageField) -> None:
    if not size:
        raise RecordFault("image", "the image is empty")
    if not form.is_complete:
        _check_shapeless(form, size)
        return
    shape: Any = form.shape
    item_size, wanted = ITEM_SIZES[str(form.dtype)], f"the shape {dimensions(shape)}"
    if min(shape) < 1:
        raise RecordFault("image", f"{wanted} has no pixels")
    if size != (needed := math.prod(shape) * item_size):
        if field.kind == "bytes":
            message = explain_mismatch(size, needed, "bytes", f"{wanted} {form.dtype}")
        else:
            message = explain_mismatch(size // item_size, math.prod(shape), "values", wanted)
        raise RecordFault("image", f"the image {message}")
    check_pixel_count(form, shape, field)


def check_pixel_count(form: ImageForm, shape: Sequence[int], field: ImageField) -> None:
    """Raise if the feature 'pixels' misfits the shape. Other writers may leave out the channels."""
    area = shape[0] * shape[1]
    if form.pixels not in (None, area * shape[2], None if field.promise else area):
        message = f"'pixels' is {form.pixels:,}, but the image is {dimensions(shape)}"
        raise RecordFault("image", message)


def _check_shapeless(form: ImageForm, size: int) -> None:
    """Raise if the length does not fit whatever part of the shape is known."""
    height, width, _ = form.shape
    item_sizes = [ITEM_SIZES[form.dtype]] if form.dtype else [1, 2, 4, 8]
    if size % item_sizes[0]:
        raise RecordFault("image", f"the image's {size:,} bytes are no whole {form.dtype} values")
    if height is not None and width is not None and (height * width < 1 or size % (height * width)):
        raise RecordFault("image", f"the image's {size:,} bytes fit no {height}×{width} image")
    possible = [(form.pixels or 0) * n * channels for n in item_sizes for channels in (1, 3, 4)]
    if form.pixels is not None and size not in possible:
        raise RecordFault("image", f"'pixels' is {form.pixels:,}, but the image has {size:,} bytes")
