"""Our record as bytes: writing it, and recognising it again without a general parser.

The features come in a fixed order with `source` and `image_raw` last. So all that precedes the
source's name is shared by many records, and is built, checksummed and parsed only once.
"""

import functools
import math
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import google_crc32c

from recordsmith.options import Shape
from recordsmith.tfrecord import framing
from recordsmith.tfrecord.example import Feature, Kind
from recordsmith.tfrecord.framing import Buffer
from recordsmith.tfrecord.wire import opening, read_varint, varint

IMAGE_KEY = "image_raw"
ENCODED_FORMATS = ("jpeg", "png")
UNLABELLED = -1
FEATURE_KINDS = {
    **dict.fromkeys(("label", "pixels", "height", "width", "channels"), "int64"),
    **dict.fromkeys(("format", "source", IMAGE_KEY), "bytes"),
}

_HEADS_REMEMBERED = 1 << 15
_SOURCE_KEY = b"\x0a\x06source"
_SHORT_OPENING = len(_SOURCE_KEY) + 6
"""From the source's key to its name, where every length on the way takes one byte."""


class Head(NamedTuple):
    """All of a record except its source's name and its image."""

    label: int
    shape: Shape
    format: str
    source_bytes: int
    image_bytes: int
    before_source: bytes
    before_image: bytes
    frame_header: bytes
    crc: int
    """Of `before_source`."""
    length: int


def _bytes_opening(key: bytes, length: int) -> bytes:
    """A feature of one bytes value, up to that value."""
    value = opening(1, length)
    value = opening(1, len(value) + length) + value
    entry = opening(1, len(key)) + key + opening(2, len(value) + length) + value
    return opening(1, len(entry) + length) + entry


@functools.lru_cache(_HEADS_REMEMBERED)
def _number(key: bytes, number: int) -> bytes:
    value = varint(number)
    for field in (1, 3, 2):  # Packed values, in an Int64List, in a Feature.
        value = opening(field, len(value)) + value
    entry = opening(1, len(key)) + key + value
    return opening(1, len(entry)) + entry


@functools.lru_cache(_HEADS_REMEMBERED)
def _description(shape: Shape, format: str) -> bytes:
    height, width, channels = shape
    return b"".join(
        (
            _number(b"pixels", height * width * channels),
            _number(b"height", height),
            _number(b"width", width),
            _number(b"channels", channels),
            _bytes_opening(b"format", len(format)) + format.encode(),
        )
    )


@functools.lru_cache(_HEADS_REMEMBERED)
def head_of(label: int, shape: Shape, format: str, source_bytes: int, image_bytes: int) -> Head:
    features = (
        _number(b"label", label)
        + _description(shape, format)
        + _bytes_opening(b"source", source_bytes)
    )
    before_image = _bytes_opening(IMAGE_KEY.encode(), image_bytes)
    rest = source_bytes + len(before_image) + image_bytes
    before = opening(1, len(features) + rest) + features
    length = len(before) + rest
    described = label, shape, format, source_bytes, image_bytes
    crc = google_crc32c.value(before)
    return Head(*described, before, before_image, framing.header(length), crc, length)


def framed(records: Iterable[tuple[Head, bytes, Buffer]]) -> bytes:
    """Records from their heads, sources and images, ready to be appended to a shard."""
    parts: list[Buffer] = []
    extend, masked, footer = google_crc32c.extend, framing.masked, framing.FOOTER.pack
    for head, source, image in records:
        middle = source + head.before_image
        crc = extend(extend(head.crc, middle), image)
        parts += (head.frame_header, head.before_source, middle, image, footer(masked(crc)))
    return b"".join(parts)


_VARINT = rb"([\x80-\xff]{0,9}[\x00-\x7f])"
_FIELDS = re.compile(
    rb"\n[\x80-\xff]{0,4}[\x00-\x7f]"
    + b"".join(
        rb"\n.\n.%b\x12.\x1a.\n.%b" % (key, _VARINT)
        for key in (b"label", b"pixels", b"height", b"width", b"channels")
    )
    + rb"\n.\n\x06format\x12.\n.\n.(uint8|uint16|float32|jpeg|png)"
    + rb"\n%b\n\x06source\x12%b\n%b\n%b" % ((_VARINT,) * 4),
    re.DOTALL,
)
_known_heads: dict[bytes, Head] = {}


def recognise(data: bytes, start: int, end: int) -> Head | None:
    """The head of data[start:end] if that is, byte for byte, a record as we write it."""
    cut = data.find(_SOURCE_KEY, start, start + 256) + _SHORT_OPENING
    head = _known_heads.get(data[start:cut]) or _read_head(data, start, end)
    if head and head.length == end - start:
        image_start = end - head.image_bytes
        if data.endswith(head.before_image, start, image_start):
            return head
    return None


def recognise_all(data: bytes, starts: Sequence[int], ends: Sequence[int]) -> list[Head | None]:
    """`recognise` for many, in half the time where their heads are as long as the first one's."""
    first = recognise(data, starts[0], ends[0])
    cut, known, ends_with = (
        len(first.before_source) if first else 0,
        _known_heads.get,
        data.endswith,
    )
    return [
        head
        if (head := known(data[start : start + cut]))
        and head.length == end - start
        and ends_with(head.before_image, start, end - head.image_bytes)
        else recognise(data, start, end)
        for start, end in zip(starts, ends, strict=True)
    ]


def features_of(head: Head, payload: bytes) -> dict[str, Feature]:
    """What a general parser would give."""
    image = payload[len(payload) - head.image_bytes :]
    numbers = head.label, math.prod(head.shape), *head.shape
    values = *numbers, head.format.encode(), source_of(head, payload, 0), image
    pairs = zip(FEATURE_KINDS.items(), values, strict=True)
    return {name: Feature(cast(Kind, kind), [value]) for (name, kind), value in pairs}


def source_of(head: Head, data: bytes, start: int) -> bytes:
    start += len(head.before_source)
    return data[start : start + head.source_bytes]


def _read_head(data: bytes, start: int, end: int) -> Head | None:
    match = _FIELDS.match(data, start, end)
    if not match:
        return None
    label, height, width, channels, source_bytes = (
        read_varint(match[group], 0)[0] for group in (1, 3, 4, 5, 10)
    )
    position = match.end() + source_bytes
    try:
        for skipped in (1, len(IMAGE_KEY) + 3, 1, 1):  # The tags and the key between the lengths.
            image_bytes, position = read_varint(data, position + skipped)
    except IndexError:
        return None
    is_int64 = max(height * width * channels, height, width, channels, label >> 1) < 2**63
    if not is_int64 or source_bytes + image_bytes > end - start:
        return None
    label -= (label >> 63) << 64
    head = head_of(label, (height, width, channels), match[6].decode(), source_bytes, image_bytes)
    if head.before_source != match[0]:
        return None
    if len(_known_heads) < _HEADS_REMEMBERED and head.format not in ENCODED_FORMATS:
        _known_heads[head.before_source] = head
    return head
