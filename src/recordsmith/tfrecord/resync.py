"""Finds the next record after damage."""

import functools

import google_crc32c
import numpy as np
import numpy.typing as npt

from recordsmith.tfrecord.framing import HEADER_BYTES, MASK_DELTA


def find_header(data: bytes, start: int, end: int) -> int | None:
    """Return the first position in data[start:end] with a valid header for less than 4 GiB."""
    window = np.frombuffer(data, np.uint8)[start:end]
    places = len(window) - HEADER_BYTES + 1
    if places < 1 or not window.any():
        return None
    words = np.ndarray((len(window) - 3,), "<u4", window, strides=(1,))
    # Such a length ends in four zero bytes, which rules out nearly every place in real data.
    found = np.flatnonzero(words[4 : 4 + places] == 0)
    base, tables = _length_tables()
    crc = np.full(len(found), base, np.uint32)
    for byte, table in enumerate(tables):
        crc ^= table[window[found + byte]]
    valid = found[((crc >> 15) | (crc << 17)) + np.uint32(MASK_DELTA) == words[found + 8]]
    return start + int(valid[0]) if len(valid) else None


@functools.cache
def _length_tables() -> tuple[int, npt.NDArray[np.uint32]]:
    """Return the CRC of a zero length, and the term that each byte of a length XORs into it."""

    def crc(length: int) -> int:
        return int(google_crc32c.value(length.to_bytes(8, "little")))

    terms = [[crc(value << shift) ^ crc(0) for value in range(256)] for shift in (0, 8, 16, 24)]
    return crc(0), np.array(terms, np.uint32)
