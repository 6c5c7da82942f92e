"""Reads a file's records: all of them in one loop, or particular ones by their offsets."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

from recordsmith import storage
from recordsmith.dataset.files import RecordFile
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.options import MAX_BYTES
from recordsmith.text import redacted
from recordsmith.tfrecord import framing
from recordsmith.tfrecord.compression import guess_compression
from recordsmith.tfrecord.scanner import BLOCK_BYTES, NO_TFRECORD, Block, Damage, Scanner

_FEW_LOCAL, _FEW_REMOTE = 2000, 100
"""More records of one file than this are quicker to find by reading all of it."""


class Place(NamedTuple):
    file: RecordFile
    record: int
    offset: int

    @property
    def name(self) -> str:
        """Return FILE#N, which is the name of a record that stores none."""
        return f"{redacted(self.file.path)}#{self.record}"


def place_in(file: RecordFile, block: Block, index: int) -> Place:
    return Place(file, block.records[index], block.offset(index))


class FileReader:
    """A reader that is iterated once, for the blocks of sound records and the damage between."""

    def __init__(
        self,
        file: RecordFile,
        max_bytes: int = MAX_BYTES,
        *,
        block_bytes: int = BLOCK_BYTES,
        is_hashed: bool = False,
        advance: Callable[[int], None] = lambda size: None,
        done_bytes: int = 0,
    ) -> None:
        """The records in the first `done_bytes` of a plain file are counted, but not given."""
        import hashlib

        self.file, self._limits, self._advance = file, (max_bytes, block_bytes), advance
        self._digest = hashlib.sha256() if is_hashed else None
        self._position, self._furthest, self._done_bytes = 0, done_bytes, done_bytes
        self.compression = "none"
        self.records, self.end = 0, done_bytes
        """These count the sound records so far, and give the offset behind the last one."""
        self.damage: list[Damage] = []

    @property
    def sha256(self) -> str | None:
        """Return the digest of the whole file, which must have been read to its end."""
        return self._digest.hexdigest() if self._digest else None

    def __iter__(self) -> Iterator[Block | Damage]:
        with storage.open_file(self.file.path) as stream:
            is_local = not storage.is_url(self.file.path) and stream.seekable()
            rewind = partial(self._rewind, stream) if is_local else None
            scanner = Scanner(partial(self._read, stream), self.file.size, *self._limits, rewind)
            self.compression = scanner.compression
            for item in scanner:
                if isinstance(item, Block):
                    self.records += len(item.starts)
                    self.end = item.base + item.ends[-1] + framing.FOOTER_BYTES
                    if self.end > self._done_bytes:
                        yield item.starting_at(self._done_bytes)
                else:
                    self.damage.append(self._explained(item))
                    yield self.damage[-1]
            while self._digest and self._read(stream, BLOCK_BYTES):
                pass

    def blocks(self) -> Iterator[Block]:
        """Yield the sound blocks. Any damage is skipped, and is in `damage` afterwards."""
        return (item for item in self if isinstance(item, Block))

    def sound_blocks(self) -> Iterator[Block]:
        """Yield the blocks, and raise if the file is damaged or differs from its manifest."""
        file = self.file
        for item in self:
            if isinstance(item, Block):
                yield item
            elif item.kind != "risky":
                raise damaged(Place(file, item.record, item.offset), item.message)
        if file.listed and self.records != file.listed.records:
            counts = f"{self.records} records, not the manifest's {file.listed.records}"
            raise DataError(f"{file.path} has {counts}")
        if file.listed and self.sha256 not in (None, file.listed.sha256):
            raise DataError(
                f"{file.path} is not the shard that the manifest lists, so its labels may "
                "mean other classes",
                advice="Restore it, or read it away from the manifest.",
            )

    def _read(self, stream: BinaryIO, size: int) -> bytes:
        data = stream.read(size)
        unseen = memoryview(data)[self._furthest - self._position :]
        self._position += len(data)
        self._furthest += len(unseen)
        if self._digest:
            self._digest.update(unseen)
        self._advance(len(unseen))
        return data

    def _rewind(self, stream: BinaryIO, size: int) -> None:
        self._position = stream.seek(self._position - size)

    def _explained(self, damage: Damage) -> Damage:
        """Return the damage with a message that says what a file is, if it is not a shard."""
        is_other = damage.message == NO_TFRECORD
        if is_other and (what := describe(storage.read(self.file.path, 0, HEAD_BYTES))):
            return damage._replace(message=f"is {what}, not a TFRecord file")
        return damage


def damaged(place: Place, message: str, advice: str = "") -> DataError:
    return DataError(
        f"{place.file.path}, record {place.record} at offset {place.offset}: {message}",
        advice=advice
        or "`recordsmith verify` lists all faults; `recordsmith repair` saves intact records.",
    )


def changed(path: str) -> DataError:
    return DataError(f"{path} changed while it was read", advice="Run the command again.")


def blocks_at(
    places: Iterable[Place], max_bytes: int = MAX_BYTES
) -> Iterator[tuple[RecordFile, Block]]:
    """Yield the sound records at these places, file by file."""
    by_file: dict[RecordFile, dict[int, int]] = defaultdict(dict)
    for file, record, offset in places:
        by_file[file][offset] = record
    for file, records in by_file.items():
        are_few = len(records) <= (_FEW_REMOTE if storage.is_url(file.path) else _FEW_LOCAL)
        find = _by_seeking if are_few and not is_compressed(file) else _by_scanning
        for block in find(file, records, max_bytes):
            yield file, block


def is_compressed(file: RecordFile) -> bool:
    return file.size > 0 and guess_compression(storage.read(file.path, 0, 16)) != "none"


def _by_seeking(file: RecordFile, records: dict[int, int], max_bytes: int) -> Iterator[Block]:
    for offset in sorted(offset for offset in records if offset < file.size):
        length = framing.declared_length(storage.read(file.path, offset, framing.HEADER_BYTES))
        if length is not None and length <= min(max_bytes, file.size - offset):
            framed = storage.read(file.path, offset, length + framing.OVERHEAD)
            if framing.is_sound(framed):
                yield Block.of_one(framed, records[offset], offset)


def _by_scanning(file: RecordFile, records: dict[int, int], max_bytes: int) -> Iterator[Block]:
    last = max(records)
    for block in FileReader(file, max_bytes).blocks():
        if wanted := [n for n in range(len(block.starts)) if block.offset(n) in records]:
            yield block.take(wanted)
        if block.offset(-1) >= last:
            return
