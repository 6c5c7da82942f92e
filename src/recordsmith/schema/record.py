"""Our record as bytes.

The features come in a fixed order with `source` and `image_raw` last. So all that precedes the
source's name is shared by many records, and is built and checksummed only once.
"""

import functools
from collections.abc import Iterable
from typing import NamedTuple

import google_crc32c

from recordsmith.options import Shape
from recordsmith.tfrecord import framing
from recordsmith.tfrecord.framing import Buffer
from recordsmith.tfrecord.wire import feature_opening, opening, varint

IMAGE_KEY = "image_raw"
ENCODED_FORMATS = ("jpeg", "png")
UNLABELLED = -1
FEATURE_KINDS = {
    **dict.fromkeys(("label", "pixels", "height", "width", "channels"), "int64"),
    **dict.fromkeys(("format", "source", IMAGE_KEY), "bytes"),
}

_HEADS_REMEMBERED = 1 << 15
_BYTES, _INTEGERS = 1, 3


class Head(NamedTuple):
    """All of a record except its source's name and its image."""

    shape: Shape
    before_source: bytes
    before_image: bytes
    frame_header: bytes
    crc: int
    """Of `before_source`."""
    length: int


@functools.lru_cache(_HEADS_REMEMBERED)
def _feature(key: bytes, value: int | str) -> bytes:
    kind, data = (_BYTES, value.encode()) if isinstance(value, str) else (_INTEGERS, varint(value))
    return feature_opening(key, kind, len(data)) + data


@functools.lru_cache(_HEADS_REMEMBERED)
def head_of(label: int, shape: Shape, format: str, source_bytes: int, image_bytes: int) -> Head:
    keys = b"label", b"pixels", b"height", b"width", b"channels", b"format"
    values: tuple[int | str, ...] = label, shape[0] * shape[1] * shape[2], *shape, format
    features = b"".join(map(_feature, keys, values))
    features += feature_opening(b"source", _BYTES, source_bytes)
    before_image = feature_opening(IMAGE_KEY.encode(), _BYTES, image_bytes)
    rest = source_bytes + len(before_image) + image_bytes
    before = opening(1, len(features) + rest) + features
    length, crc = len(before) + rest, google_crc32c.value(before)
    return Head(shape, before, before_image, framing.header(length), crc, length)


def framed(records: Iterable[tuple[Head, bytes, Buffer]]) -> bytes:
    """Records from their heads, sources and images, ready to be appended to a shard."""
    parts: list[Buffer] = []
    extend, masked, footer = google_crc32c.extend, framing.masked, framing.FOOTER.pack
    for head, source, image in records:
        middle = source + head.before_image
        crc = extend(extend(head.crc, middle), image)
        parts += (head.frame_header, head.before_source, middle, image, footer(masked(crc)))
    return b"".join(parts)
