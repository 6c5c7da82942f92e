"""One record as an image and a label, whoever wrote it."""

import base64
import binascii
import math
from typing import Any, NamedTuple

import numpy as np

from recordsmith.images.decode import decode
from recordsmith.images.identify import picture_format
from recordsmith.images.types import Array, BadImage, DecodeOptions
from recordsmith.options import MAX_PIXELS, Shape
from recordsmith.schema import guess_shape, record
from recordsmith.schema.schema import Schema, hot_place
from recordsmith.text import dimensions, from_bytes
from recordsmith.tfrecord.example import Example, parse
from recordsmith.tfrecord.tensor import parse_tensor


class RecordFault(Exception):
    """A record that is intact and yet unusable. `rule` is the one of `verify` that it breaks."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule


class Item(NamedTuple):
    content: bytes = b""
    """An image file, or the values as little-endian bytes."""
    format: str | None = None
    """'encoded', the type of the values, or None where that is not known."""
    sides: tuple[int | None, int | None, int | None] = (None, None, None)
    """What the record, or the user, says of its shape."""
    pixels: int | None = None
    label: int | str | None = None
    source: str | None = None

    @property
    def extent(self) -> guess_shape.KnownSizes:
        return guess_shape.KnownSizes(len(self.content), self.format, *self.sides[:2], self.pixels)

    def guesses(self) -> list[guess_shape.ShapeGuess]:
        return guess_shape.fitting(self.extent)


def read_item(payload: bytes, schema: Schema) -> Item:
    if schema.is_ours and (head := record.recognise(payload, 0, len(payload))):
        return own_item(head, payload, 0, len(payload))
    example = parse(payload)
    if example is None:
        raise RecordFault("schema", "is not a tf.train.Example")
    return image_item(example, schema)._replace(label=label_of(example, schema))


def own_item(head: record.Head, data: bytes, start: int, end: int) -> Item:
    return Item(
        data[end - head.image_bytes : end],
        "encoded" if head.format in record.ENCODED_FORMATS else head.format,
        head.shape,
        math.prod(head.shape),
        head.label,
        from_bytes(record.source_of(head, data, start)),
    )


def text_of(example: Example, key: str | None) -> str | None:
    feature = example.features.get(key) if key else None
    is_text = feature and feature.kind == "bytes" and feature.values
    return from_bytes(feature.values[0][:1024]) if feature and is_text else None


def label_of(example: Example, schema: Schema) -> int | str | None:
    """None where the record has no label feature."""
    feature = example.features.get(schema.label_key) if schema.label_key else None
    if feature is None or not feature.values:
        return None
    name = f"the label feature '{schema.label_key}'"
    if schema.one_hot_depth and feature.kind == schema.label_kind:
        place = hot_place(feature.values) if len(feature.values) == schema.one_hot_depth else None
        if place is None:
            raise RecordFault(
                "schema", f"{name} is not one-hot among {schema.one_hot_depth} classes"
            )
        return place
    if len(feature.values) > 1:
        raise RecordFault("schema", f"{name} has {len(feature.values)} values, not one")
    if feature.kind != schema.label_kind:
        raise RecordFault(
            "schema", f"{name} changes type from {schema.label_kind} to {feature.kind}"
        )
    value = feature.values[0]
    if feature.kind == "float" and not (value.is_integer() and abs(value) < 2**63):
        raise RecordFault("schema", f"{name} is {value}, which is no class")
    return from_bytes(value) if schema.label_is_text else int(value)


def image_item(example: Example, schema: Schema) -> Item:
    """The item without its label."""
    source = text_of(example, schema.source_key)
    if schema.image_key is None:
        return Item(source=source)
    content, is_encoded = _content(example, schema), schema.holds_files
    if schema.storage == "tensor":
        tensor = parse_tensor(content)
        if tensor is None or tensor.dtype != schema.dtype:
            raise RecordFault("image", f"the image is no serialized {schema.dtype} tensor")
        return Item(tensor.content, tensor.dtype, tensor.shape, source=source)
    pixels = _number(example, schema.pixels_key, is_needed=schema.is_ours)
    sides = _sides(example, schema, is_needed=schema.is_ours or not is_encoded)
    if schema.is_ours and text_of(example, "format") not in (schema.dtype, *record.ENCODED_FORMATS):
        raise RecordFault("schema", "the feature 'format' is missing, or not the manifest's")
    return Item(content, "encoded" if is_encoded else schema.dtype, sides, pixels, None, source)


def _content(example: Example, schema: Schema) -> bytes:
    name = f"the image feature '{schema.image_key}'"
    feature = example.features.get(schema.image_key or "")
    if feature is None or feature.kind == "unset":
        raise RecordFault("schema", f"{name} is missing")
    kind = {"float-list": "float", "int-list": "int64"}.get(schema.storage or "", "bytes")
    if feature.kind != kind:
        raise RecordFault("schema", f"{name} changes type from {kind} to {feature.kind}")
    if kind != "bytes":
        values = np.array(feature.values[:])
        with np.errstate(all="ignore"):
            stored = values.astype(np.dtype(schema.dtype).newbyteorder("<"))
        if stored.dtype.kind != "f" and not np.array_equal(stored, values):
            raise RecordFault(
                "image", f"the image has values beyond {schema.dtype}; give a wider --dtype"
            )
        return stored.tobytes()
    if len(feature.values) != 1:
        raise RecordFault("schema", f"{name} has {len(feature.values)} values, not one")
    content: bytes = feature.values[0]
    if schema.storage != "base64":
        return content
    try:
        return base64.urlsafe_b64decode(content + b"==")  # This reads both alphabets.
    except binascii.Error as error:
        raise RecordFault("image", "the image is not base64 like the others") from error


def _sides(example: Example, schema: Schema, *, is_needed: bool) -> Any:
    if schema.shape:
        return schema.shape
    feature = example.features.get(schema.shape_key) if schema.shape_key else None
    if feature and feature.kind == "int64" and len(feature.values) in (2, 3):
        return (*feature.values, 1 if is_needed else None)[:3]
    if schema.shape_key and not schema.height_key and is_needed:
        raise RecordFault("schema", f"the feature '{schema.shape_key}' is missing, or no shape")
    keys = schema.height_key, schema.width_key, schema.channels_key
    height, width, channels = (_number(example, key, is_needed=is_needed) for key in keys)
    return height, width, schema.channels if channels is None else channels


def _number(example: Example, key: str | None, *, is_needed: bool) -> int | None:
    feature = example.features.get(key) if key else None
    if feature and feature.kind == "int64" and len(feature.values) == 1:
        return int(feature.values[0])
    if key and is_needed:
        raise RecordFault("schema", f"the feature '{key}' is missing, or not one int64")
    return None


def decode_item(item: Item, schema: Schema, max_pixels: int = MAX_PIXELS) -> Array | None:
    """H×W×C, checked against all that the record says of it; None where the shape is not known."""
    if item.format == "encoded":
        pixels = _decode_file(item, schema, max_pixels)
    elif not item.content:
        raise RecordFault("image", "the image is empty")
    elif item.format is None or None in item.sides:
        _check_shapeless(item)
        return None
    else:
        pixels = _reshape(item, item.sides, item.format, schema)  # type: ignore[arg-type]
    area = pixels.shape[0] * pixels.shape[1]
    if item.pixels not in (None, pixels.size, *([] if schema.is_ours else [area])):
        message = f"'pixels' is {item.pixels:,}, but the image is {dimensions(pixels.shape)}"
        raise RecordFault("image", message)
    return pixels


def _decode_file(item: Item, schema: Schema, max_pixels: int) -> Array:
    if not item.content:
        raise RecordFault("image", "the image is empty")
    try:
        picture = decode(item.content, DecodeOptions(max_pixels))
    except BadImage as error:
        raise RecordFault("image", f"the image does not decode: {error}") from error
    if picture.flaw:
        raise RecordFault("image", f"{picture.flaw}, so TensorFlow may refuse it")
    # Other writers state the channels that they mean to decode to, whatever the file has.
    compared = 3 if schema.is_ours else 2
    actual = picture.pixels.shape
    if any(item.sides[axis] not in (None, actual[axis]) for axis in range(compared)):
        message = f"the image decodes to {dimensions(actual)}, not {dimensions(item.sides)}"
        raise RecordFault("image", message)
    return picture.pixels


def _reshape(item: Item, shape: Shape, dtype: str, schema: Schema) -> Array:
    item_size, wanted = guess_shape.ITEM_SIZES[dtype], dimensions(shape)
    if min(shape) < 1:
        raise RecordFault("image", f"the shape {wanted} has no pixels")
    if len(item.content) == math.prod(shape) * item_size:
        return np.frombuffer(item.content, np.dtype(dtype).newbyteorder("<")).reshape(shape)
    if name := picture_format(item.content):
        raise RecordFault("image", f"the image is a {name} file among raw pixels")
    if schema.storage in ("raw", "base64"):
        lengths = len(item.content), math.prod(shape) * item_size
        message = guess_shape.explain_mismatch(*lengths, "bytes", f"the shape {wanted} {dtype}")
    else:
        lengths = len(item.content) // item_size, math.prod(shape)
        message = guess_shape.explain_mismatch(*lengths, "values", f"the shape {wanted}")
    raise RecordFault("image", f"the image {message}")


def _check_shapeless(item: Item) -> None:
    """Hold the length against whatever part of the shape is known."""
    size, (height, width, _) = len(item.content), item.sides
    item_sizes = [guess_shape.ITEM_SIZES[item.format]] if item.format else [1, 2, 4, 8]
    if size % item_sizes[0]:
        raise RecordFault("image", f"the image's {size:,} bytes are no whole {item.format} values")
    if height is not None and width is not None and (height * width < 1 or size % (height * width)):
        raise RecordFault("image", f"the image's {size:,} bytes fit no {height}×{width} image")
    possible = [(item.pixels or 0) * n * channels for n in item_sizes for channels in (1, 3, 4)]
    if item.pixels is not None and size not in possible:
        raise RecordFault("image", f"'pixels' is {item.pixels:,}, but the image has {size:,} bytes")


def ask_for_shape(item: Item, options: str = "--shape and --dtype") -> str:
    """What to tell a user whose records do not say how to read them."""
    guesses = ", or ".join(map(str, item.guesses())) or "no usual shape"
    size = len(item.content)
    return f"the shape or type is not stored. What fits {size:,} bytes: {guesses}. Give {options}"
