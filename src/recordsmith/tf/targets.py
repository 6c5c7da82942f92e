"""Parses and checks a record's target in graph operations, as `loading.targets` does in NumPy."""

import math
import zlib
from collections.abc import Callable, Collection
from typing import Any, NamedTuple, assert_never

import tensorflow as tf

from recordsmith.loading.split_info import SplitInfo
from recordsmith.schema.boxes import OVERSHOOT
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
)
from recordsmith.schema.stored import IGNORED, UNLABELLED
from recordsmith.text import to_bytes
from recordsmith.tf.tensors import TYPES, Tensor, decode_file, filled_up, list_spec, no_autograph

_SEE_VERIFY = "`recordsmith verify` names the record"
_PNG_HEADER_BYTES = 33
_CHUNK_OVERHEAD = 12
_PNG_GREY, _PNG_INDEXED = 0, 3
_GREYS = b"PLTE" + bytes(index for index in range(256) for _ in "rgb")
_GREY_PALETTE = (len(_GREYS) - 4).to_bytes(4) + _GREYS + zlib.crc32(_GREYS).to_bytes(4)


class TargetParser(NamedTuple):
    specs: dict[str, Any]
    convert: Callable[..., Tensor]
    """It takes the features of `specs` in order, of a record or a batch (not boxes or masks)."""


def target_parser(info: SplitInfo) -> TargetParser | None:
    field = info.schema.target
    match field:
        case None:
            return None
        case LabelField():
            return _one_class(field, info)
        case LabelListField():
            specs = {field.key: list_spec("int64", UNLABELLED)}
            return TargetParser(specs, lambda labels: _multi_hot(labels, info))
        case NumbersField(names=names):
            specs = {field.key: list_spec("float", math.nan)}
            return TargetParser(specs, lambda numbers: filled_up(numbers, len(names), math.nan))
        case BoxesField():
            return _boxes(field, info)
        case MaskField():
            # The file is opened once the size of its image is known.
            return TargetParser({field.key: list_spec("bytes", "")}, tf.identity)
        case _:
            assert_never(field)


def _one_class(field: LabelField, info: SplitInfo) -> TargetParser:
    kind = TYPES[field.kind]
    if field.one_hot_depth:
        zeros = [0] * field.one_hot_depth
        spec = tf.io.FixedLenFeature([len(zeros)], kind, zeros)
        return TargetParser({field.key: spec}, _hot_place)
    specs = {field.key: tf.io.FixedLenFeature([], kind, "" if field.is_text else UNLABELLED)}
    if not field.is_text:
        return TargetParser(specs, lambda labels: tf.cast(labels, tf.int64))
    return TargetParser(specs, _numbering(info))


def _boxes(field: BoxesField, info: SplitInfo) -> TargetParser:
    specs = dict.fromkeys(field.corner_keys, list_spec("float", 0))
    if class_key := field.label_key or field.name_key:
        specs[class_key] = list_spec("bytes", "") if field.is_text else list_spec("int64", 0)
    numbering = _numbering(info) if field.is_text else tf.identity

    def convert(*lists: Tensor) -> dict[str, Tensor]:
        labels = numbering(lists[-1]) if class_key else None
        return _checked_boxes([*lists[: len(field.corner_keys)]], labels, info.classes)

    return TargetParser(specs, convert)


def _numbering(info: SplitInfo) -> Any:
    """Return a graph function that maps the names of classes to their labels."""
    numbers = ClassTable(info.classes).numbers(())
    names, labels = [*map(to_bytes, numbers)], [*numbers.values()]
    pairs = tf.lookup.KeyValueTensorInitializer(names, labels, tf.string, tf.int64)
    return tf.lookup.StaticHashTable(pairs, UNLABELLED).lookup


def _hot_place(rows: Tensor) -> Tensor:
    return tf.where(tf.reduce_max(rows, -1) > 0, tf.argmax(rows, -1), UNLABELLED)


def _multi_hot(labels: Tensor, info: SplitInfo) -> Tensor:
    # The padding, −1, is counted in a first column that is then dropped.
    size = tf.constant(info.depth + 1, tf.int64)
    counts = tf.raw_ops.DenseBincount(
        input=labels + 1, size=size, weights=tf.zeros(0), binary_output=True
    )
    hot = tf.ensure_shape(counts[..., 1:], [*labels.shape[:-1], info.depth])
    return hot if info.is_labelled else hot * math.nan


def _checked_boxes(
    sides: list[Tensor], labels: Tensor | None, classes: Collection[int]
) -> dict[str, Tensor]:
    """Return one record's checked boxes and labels. `sides` has a list for each corner key."""
    corners = tf.reshape(sides[0], [-1, 4]) if len(sides) == 1 else tf.stack(sides, 1)
    count = tf.shape(corners)[0]
    labels = tf.ones([count], tf.int64) if labels is None else labels
    low, high, margin = corners[:, :2], corners[:, 2:], OVERSHOOT + 1e-6
    is_sound = (-margin <= low) & (low <= high) & (high <= 1 + margin)  # And so not NaN.
    checks = [
        _require(is_sound, "a box is reversed, or outside its image"),
        _require(tf.size(labels) == count, "the boxes and their labels differ in number"),
        _require(labels >= 0, "a box has a negative or unknown label"),
    ]
    if classes:
        known = tf.constant([*classes], tf.int64)
        checks += [
            _require(tf.reduce_any(labels[:, None] == known, 1), "a box's label is not a class")
        ]
    with tf.control_dependencies(checks):
        return {"boxes": tf.clip_by_value(corners, 0.0, 1.0), "labels": tf.identity(labels)}


def checked_mask(contents: Tensor, sides: Tensor, allowed: set[int] | None) -> Tensor:
    """Decode and check a list of one mask file as H×W int32. Without a file, all is ignored."""
    content = tf.strings.reduce_join(contents)
    values = tf.cond(content == "", lambda: tf.fill(sides, IGNORED), lambda: _decoded(content))
    checks = [
        _require(tf.size(contents) <= 1, "a record has several masks"),
        _require(tf.shape(values) == sides, "a mask differs from its image in size"),
    ]
    if allowed:
        beyond = min(max(allowed) + 1, 2**16)
        is_allowed = tf.constant([value in allowed for value in range(beyond + 1)])
        found = tf.gather(is_allowed, tf.minimum(values, beyond))
        checks += [_require(found, "a mask holds a value that is not a class")]
    with tf.control_dependencies(checks):
        return tf.identity(values)


def _require(condition: Tensor, complaint: str) -> Any:
    return tf.Assert(tf.reduce_all(condition), [f"{complaint}; {_SEE_VERIFY}"])


def _decoded(content: Tensor) -> Tensor:
    """Decode a mask to its stored values, which TensorFlow alone would scale or turn to colours."""

    def as_type(file: Tensor, dtype: str) -> Tensor:
        return tf.cast(tf.ensure_shape(decode_file(file, 0, dtype), [None] * 3), tf.int32)

    head = tf.io.decode_raw(content, tf.uint8, fixed_length=26)
    bits, colour_type = head[24], head[25]
    is_png = tf.strings.substr(content, 0, 4) == b"\x89PNG"
    has_palette = is_png & (colour_type == _PNG_INDEXED)
    file = tf.cond(has_palette, lambda: _with_grey_palette(content), lambda: content)
    pixels = tf.cond(
        is_png & (bits == 16), lambda: as_type(file, "uint16"), lambda: as_type(file, "uint8")
    )
    is_grey = tf.cond(
        tf.shape(pixels)[2] < 3,
        lambda: tf.constant(True),
        lambda: tf.reduce_all(pixels[..., 1:3] == pixels[..., :1]),
    )
    with tf.control_dependencies([_require(is_grey, "a mask holds colours, not class numbers")]):
        values = tf.identity(pixels[..., 0])
    has_few_bits = is_png & (colour_type == _PNG_GREY) & (bits < 8)
    return tf.cond(
        has_few_bits,
        lambda: values // (255 // (2 ** tf.cast(bits, tf.int32) - 1)),
        lambda: values,
    )


def _with_grey_palette(png: Tensor) -> Tensor:
    """Return the PNG with a grey palette in place of all chunks between header and pixels."""
    size = tf.strings.length(png)

    @no_autograph
    def is_before_pixels(start: Tensor) -> Tensor:
        name = tf.strings.substr(png, tf.minimum(start + 4, size), 4)
        return (start + _CHUNK_OVERHEAD <= size) & (name != "IDAT")

    @no_autograph
    def after_chunk(start: Tensor) -> list[Tensor]:
        length = tf.io.decode_raw(tf.strings.substr(png, start, 4), tf.int32, little_endian=False)
        return [start + tf.clip_by_value(length[0], 0, size) + _CHUNK_OVERHEAD]

    (start,) = tf.while_loop(is_before_pixels, after_chunk, [tf.constant(_PNG_HEADER_BYTES)])
    header = tf.strings.substr(png, 0, _PNG_HEADER_BYTES)
    return tf.strings.join(
        [header, _GREY_PALETTE, tf.strings.substr(png, tf.minimum(start, size), -1)]
    )
