"""Reads and checks one record's boxes or mask in graph operations."""

import zlib
from collections.abc import Collection
from typing import Any

import tensorflow as tf

from recordsmith.schema.boxes import OVERSHOOT
from recordsmith.schema.stored import IGNORED
from recordsmith.tf.files import decode_file
from recordsmith.tf.tensors import Tensor, no_autograph

_SEE_VERIFY = "`recordsmith verify` names the record"
_PNG_HEADER_BYTES = 33
_CHUNK_OVERHEAD = 12
_GREY, _INDEXED = 0, 3
"""These are two of PNG's colour types."""
_GREYS = b"PLTE" + bytes(index for index in range(256) for _ in "rgb")
_GREY_PALETTE = (len(_GREYS) - 4).to_bytes(4) + _GREYS + zlib.crc32(_GREYS).to_bytes(4)


def checked_boxes(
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
            _require(tf.reduce_any(labels[:, None] == known, 1), "a box's label is no class")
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
        checks += [_require(found, "a mask holds a value that is no class")]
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
    has_palette = is_png & (colour_type == _INDEXED)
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
    has_few_bits = is_png & (colour_type == _GREY) & (bits < 8)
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
