"""The frame around a record: length, checksum of the length, payload, checksum of the payload."""

import struct
from collections.abc import Iterable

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


def declared_length(data: Buffer, position: int = 0) -> int | None:
    """The payload length in the header at `position`; None if no valid header is there."""
    if len(data) - position < HEADER_BYTES:
        return None
    length, crc = HEADER.unpack_from(data, position)
    return length if crc == checksum(data[position : position + 8]) else None


def is_sound(framed: bytes) -> bool:
    """Whether this is exactly one record, with both checksums right."""
    return (
        declared_length(framed) == len(framed) - OVERHEAD
        and FOOTER.pack(checksum(memoryview(framed)[HEADER_BYTES:-FOOTER_BYTES]))
        == framed[-FOOTER_BYTES:]
    )


def dali_index(framed_lengths: Iterable[int]) -> bytes:
    """A line for each record: its offset, and its length with the frame."""
    lines, offset = [], 0
    for length in framed_lengths:
        lines.append(b"%d %d\n" % (offset, length))
        offset += length
    return b"".join(lines)
