"""Encodes our records as bytes.

The features come in a fixed order with `source` and `image_raw` last. So all that precedes the
source's name is shared by many records, and is built and checksummed only once.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import google_crc32c

from recordsmith.options import Shape
from recordsmith.schema.stored import KEYS
from recordsmith.tfrecord import framing, wire
from recordsmith.tfrecord.framing import Buffer

_HEADS_REMEMBERED = 1 << 15
_BYTES = 1


class Head(NamedTuple):
    """All of a record except its source's name, any further features, and its image."""

    shape: Shape
    before_source: bytes
    before_image: bytes
    frame_header: bytes
    crc: int
    """This is the checksum of `before_source`."""
    length: int


@functools.lru_cache(_HEADS_REMEMBERED)
def _feature(key: str | None, value: int | str | None) -> bytes:
    if key is None or value is None:
        return b""
    if isinstance(value, str):
        return wire.feature(key, "bytes", [value.encode()])
    return wire.feature(key, "int64", [value])


@functools.lru_cache(_HEADS_REMEMBERED)
def head_of(
    label: int | None,
    shape: Shape,
    format: str,
    source_bytes: int,
    image_bytes: int,
    further_bytes: int = 0,
    preset: str = "recordsmith",
) -> Head:
    """Build a record's head. `label` is None if the target is among the further features."""
    keys = KEYS[preset]
    values = label, shape[0] * shape[1] * shape[2], *shape, format
    features = b"".join(map(_feature, keys, values))
    features += wire.feature_opening(keys.source.encode(), _BYTES, source_bytes)
    before_image = wire.feature_opening(keys.image.encode(), _BYTES, image_bytes)
    rest = source_bytes + further_bytes + len(before_image) + image_bytes
    before = wire.opening(1, len(features) + rest) + features
    length, crc = len(before) + rest, google_crc32c.value(before)
    return Head(shape, before, before_image, framing.header(length), crc, length)


def framed(records: Iterable[tuple[Head, bytes, Buffer]]) -> bytes:
    """Return framed records, each from its head, its source and further features, and its image."""
    parts: list[Buffer] = []
    extend, masked, footer = google_crc32c.extend, framing.masked, framing.FOOTER.pack
    for head, source, image in records:
        middle = source + head.before_image
        crc = extend(extend(head.crc, middle), image)
        parts += (head.frame_header, head.before_source, middle, image, footer(masked(crc)))
    return b"".join(parts)
