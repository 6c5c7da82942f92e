"""Reading particular records again, by their offsets."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.files import RecordFile, scanning
from recordsmith.options import MAX_BYTES
from recordsmith.tfrecord.compression import guess_compression
from recordsmith.tfrecord.framing import FOOTER_BYTES, HEADER_BYTES, declared_length, is_sound
from recordsmith.tfrecord.scanner import Block


class Place(NamedTuple):
    file: RecordFile
    record: int
    offset: int


def compression_of(file: RecordFile) -> str:
    return guess_compression(storage.read(file.path, 0, 16)) if file.size else "none"


def fetch(places: Iterable[Place], max_bytes: int = MAX_BYTES) -> Iterator[tuple[Place, bytes]]:
    """The payload at each place that holds a sound record, file by file."""
    by_file: dict[RecordFile, dict[int, Place]] = defaultdict(dict)
    for place in places:
        by_file[place.file][place.offset] = place
    for file, wanted in by_file.items():
        if compression_of(file) != "none":
            yield from _fetch_by_scanning(file, wanted, max_bytes)
            continue
        for offset in sorted(wanted):
            header = storage.read(file.path, offset, HEADER_BYTES) if offset < file.size else b""
            length = declared_length(header)
            if length is not None and length <= min(max_bytes, file.size - offset):
                framed = storage.read(file.path, offset, HEADER_BYTES + length + FOOTER_BYTES)
                if is_sound(framed):
                    yield wanted[offset], framed[HEADER_BYTES:-FOOTER_BYTES]


def _fetch_by_scanning(
    file: RecordFile, wanted: dict[int, Place], max_bytes: int
) -> Iterator[tuple[Place, bytes]]:
    last = max(wanted)
    with scanning(file, max_bytes) as scanner:
        for block in (item for item in scanner if isinstance(item, Block)):
            for index in range(len(block.starts)):
                if place := wanted.get(block.offset(index)):
                    yield place, block.payload(index)
            if block.offset(-1) >= last:
                return
