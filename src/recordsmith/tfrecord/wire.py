"""Implements the parts of protobuf's wire format that the protobuf runtime does not expose."""

import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

LENGTH_DELIMITED = 2
_LIST_NUMBERS = {"bytes": 1, "float": 2, "int64": 3}
_ONE_BYTE = [bytes([value]) for value in range(0x80)]


def varint(value: int) -> bytes:
    if 0 <= value <= 0x7F:
        return _ONE_BYTE[value]
    value &= (1 << 64) - 1
    digits = bytearray()
    while value > 0x7F:
        digits.append(value & 0x7F | 0x80)
        value >>= 7
    digits.append(value)
    return bytes(digits)


def read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """Return a varint's value and the position after it, or raise IndexError if it is cut off."""
    value = shift = 0
    while data[position] & 0x80:
        value |= (data[position] & 0x7F) << shift
        position, shift = position + 1, shift + 7
    return value | data[position] << shift, position + 1


def opening(number: int, length: int) -> bytes:
    """Return the tag and length that precede `length` bytes of field `number`."""
    return _ONE_BYTE[number << 3 | LENGTH_DELIMITED] + varint(length)


def feature_opening(key: bytes, kind: int, length: int) -> bytes:
    """Return a feature's bytes up to its one bytes value or packed numbers of `length` bytes.

    `kind` is the number of its list: 1 for bytes, 2 for floats and 3 for integers.
    """
    inner = b""
    for number in (1, kind, 2):
        inner = opening(number, len(inner) + length) + inner
    entry = opening(1, len(key)) + key + inner
    return opening(1, len(entry) + length) + entry


def feature(key: str, kind: str, values: Sequence[Any]) -> bytes:
    """Return a whole feature, encoded as it lies within an Example."""
    if values and (kind != "bytes" or len(values) == 1):
        if kind == "float":
            content = struct.pack(f"<{len(values)}f", *values)
        else:
            content = values[0] if kind == "bytes" else _varints(values)
        return _known_opening(key, kind, len(content)) + content
    body = b"".join([_field(1, value) for value in values])
    one_list = _field(_LIST_NUMBERS[kind], body) if kind in _LIST_NUMBERS else b""
    return _field(1, _field(1, key.encode()) + _field(2, one_list))


def _varints(values: Sequence[int]) -> bytes:
    """Pack integers as varints, with a shortcut for those that all take one byte."""
    is_small = min(values) >= 0 and max(values) <= 0x7F
    return bytes(values) if is_small else b"".join(map(varint, values))


@lru_cache(maxsize=4096)
def _known_opening(key: str, kind: str, length: int) -> bytes:
    """Return a feature's opening from a cache, since records repeat a few lengths."""
    return feature_opening(key.encode(), _LIST_NUMBERS[kind], length)


def _field(number: int, content: bytes) -> bytes:
    return opening(number, len(content)) + content


def features(body: memoryview) -> Iterator[tuple[str, bytes]]:
    """Yield the key and the whole encoding of each feature in an Example's Features."""
    for _, entry in fields(body):
        key = next((content for tag, content in fields(entry) if tag >> 3 == 1), b"")
        yield bytes(key).decode(errors="replace"), _field(1, bytes(entry))


def fields(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Yield the tag and content of each field of a message that protobuf has accepted.

    A tag that is not in one byte, and a group, come as tag 0 and end the walk.
    """
    position = 0
    while position < len(message):
        tag, start = message[position], position + 1
        wire_type = tag & 7
        if tag & 0x80 or wire_type not in (0, 1, LENGTH_DELIMITED, 5):
            yield 0, message[position:]
            return
        if wire_type == LENGTH_DELIMITED:
            length, start = read_varint(message, start)
            position = start + length
        elif wire_type == 0:
            position = read_varint(message, start)[1]
        else:
            position = start + (8 if wire_type == 1 else 4)
        yield tag, message[start:position]
