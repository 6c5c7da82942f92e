"""Builds and checks a record's frame: length, its checksum, payload, and its checksum."""

import struct
from collections.abc import Iterable, Sequence

import google_crc32c

HEADER_BYTES = 12
FOOTER_BYTES = 4
OVERHEAD = HEADER_BYTES + FOOTER_BYTES
MASK_DELTA = 0xA282EAD8

HEADER = struct.Struct("<QI")
FOOTER = struct.Struct("<I")

Buffer = bytes | bytearray | memoryview


def masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + MASK_DELTA) & 0xFFFFFFFF


def checksum(data: Buffer) -> int:
    return masked(google_crc32c.value(data))


def header(length: int) -> bytes:
    return HEADER.pack(length, checksum(length.to_bytes(8, "little")))


def framed(payload: bytes) -> bytes:
    return header(len(payload)) + payload + FOOTER.pack(checksum(payload))


def declared_length(data: Buffer, position: int = 0) -> int | None:
    """Return the payload's length from the header at `position`, or None if that is not valid."""
    if len(data) - position < HEADER_BYTES:
        return None
    length, crc = HEADER.unpack_from(data, position)
    return length if crc == checksum(data[position : position + 8]) else None


def is_sound(framed: bytes) -> bool:
    """Return whether the bytes are exactly one record, with both checksums right."""
    return (
        declared_length(framed) == len(framed) - OVERHEAD
        and FOOTER.pack(checksum(memoryview(framed)[HEADER_BYTES:-FOOTER_BYTES]))
        == framed[-FOOTER_BYTES:]
    )


def dali_index(framed_lengths: Iterable[int]) -> bytes:
    """Return a DALI index, with each record's offset and framed length on a line."""
    lines, offset = [], 0
    for length in framed_lengths:
        lines.append(b"%d %d\n" % (offset, length))
        offset += length
    return b"".join(lines)


def dali_index_fault(index: bytes, bounds: Sequence[int]) -> str | None:
    """Return what is wrong with a DALI index, given the records' offsets and the last one's end."""
    lines = [line.split() for line in index.splitlines() if line.strip()]
    if len(lines) != len(bounds) - 1:
        return f"it has {len(lines):,} lines for {len(bounds) - 1:,} records"
    for number, line in enumerate(lines):
        offset, length = bounds[number], bounds[number + 1] - bounds[number]
        if line != [b"%d" % offset, b"%d" % length]:
            return f"line {number + 1} should be '{offset} {length}'"
    return None
