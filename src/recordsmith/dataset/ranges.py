"""Cuts a plain local file into ranges of bytes, each of which a worker can read and check alone.

A cut is made at whatever looks like a record's header, which may lie inside a record. So nothing
is known until the ranges are read: if each of the first N holds nothing but whole, sound records,
then these are the records that a `FileReader` gives first.
"""

from collections.abc import Iterator
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.files import RecordFile
from recordsmith.tfrecord.framing import FOOTER_BYTES, HEADER_BYTES
from recordsmith.tfrecord.resync import find_header
from recordsmith.tfrecord.scanner import Block, sound_payloads

_FIRST_WINDOW, _REACH = 16 << 10, 8 << 20
"""The ranges end where no header is within reach, so that no worker holds a huge record."""


class ByteRange(NamedTuple):
    path: str
    start: int
    stop: int

    def block(self, max_bytes: int) -> Block | None:
        """Return the records, numbered from 0, or None if the range holds anything else."""
        data = storage.read(self.path, self.start, self.stop - self.start)
        starts, ends = sound_payloads(data, 0, max_bytes)
        if not ends or self.start + ends[-1] + FOOTER_BYTES != self.stop:
            return None
        return Block(data, starts, ends, range(len(starts)), self.start)


def byte_ranges(file: RecordFile, size: int) -> Iterator[ByteRange]:
    """Yield ranges of about this size from the file's start. They may end before the file does."""
    start = 0
    while start < file.size and (stop := _next_cut(file, start + size)):
        yield ByteRange(file.path, start, stop)
        start = stop


def _next_cut(file: RecordFile, start: int) -> int | None:
    position, window = start, _FIRST_WINDOW
    while position < file.size:
        if position > start + _REACH:
            return None
        data = storage.read(file.path, position, window + HEADER_BYTES - 1)
        if (found := find_header(data, 0, len(data))) is not None:
            return position + found
        position, window = position + window, 2 * window
    return file.size
