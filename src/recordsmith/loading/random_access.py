"""Reads a shard's records by their numbers, and fails if the shard has changed."""

from array import array
from collections.abc import Iterator, Sequence

from recordsmith import storage
from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import FileReader, Place, damaged
from recordsmith.errors import DataError, UsageError
from recordsmith.loading.options import ANY_SIZE
from recordsmith.loading.split_info import SplitInfo
from recordsmith.tfrecord import framing
from recordsmith.tfrecord.scanner import BLOCK_BYTES, Block

_REMOTE_BLOCK_BYTES = 8 << 20
"""Each block costs a request that asks whether the shard has changed."""
CHANGED = "has changed since the dataset was opened, so its splits and labels may be other ones"
OPEN_AGAIN = "Open the dataset again."


class OpenShard:
    """A shard for random access. No file stays open, and threads may share the object."""

    def __init__(self, file: RecordFile, compression: str, entry: storage.Entry | None) -> None:
        """`entry` is how the file was listed when the dataset was opened."""
        assert file.listed
        self.file, self._listed, self._compression = file, file.listed, compression
        self._stamp = entry and entry.stamp
        self._bounds: Sequence[int] = ()
        self._are_bounds_certain = False

    def blocks(self) -> Iterator[Block]:
        size = _REMOTE_BLOCK_BYTES if storage.is_url(self.file.path) else BLOCK_BYTES
        self._require_unchanged()
        for block in FileReader(self.file, ANY_SIZE, block_bytes=size).sound_blocks():
            self._require_unchanged()
            yield block

    def record(self, number: int) -> Block:
        if not self._bounds:
            self._find_bounds(may_guess=storage.is_url(self.file.path))
        start, end = self._bounds[number], self._bounds[number + 1]
        framed = storage.read(self.file.path, start, end - start)
        self._require_unchanged()  # After the read, so that no change can fall between the two.
        if framing.is_sound(framed):
            return Block.of_one(framed, number, start)
        if self._are_bounds_certain:
            raise damaged(Place(self.file, number, start), "the record fails its checksum")
        self._find_bounds(may_guess=False)
        return self.record(number)

    def _require_unchanged(self) -> None:
        """Raise if the shard has changed. If only its stamp differs, its content decides."""
        entry = storage.info(self.file.path)
        if entry is None or (entry.stamp == self._stamp and entry.size == self.file.size):
            return  # Reading a file that is gone fails by itself.
        has_stamps = entry == storage.info(self.file.path)  # Some servers give none.
        if entry.size != self.file.size or (
            has_stamps and storage.sha256(self.file.path) != self._listed.sha256
        ):
            raise DataError(f"{self.file.path} {CHANGED}", advice=OPEN_AGAIN)
        self._stamp = entry.stamp

    def _find_bounds(self, *, may_guess: bool) -> None:
        if self._compression != "none":
            raise UsageError(
                f"{self.file.path} is one compressed {self._compression} stream, "
                "which allows no seeking",
                advice="Iterate over the dataset, or pack it without compression.",
            )
        self._require_unchanged()
        guessed = may_guess and (self._bounds_by_index() or self._bounds_by_size())
        self._bounds = guessed or self._bounds_by_walking()
        self._are_bounds_certain = not guessed

    def _bounds_by_index(self) -> Sequence[int]:
        if not self.file.index_path:
            return ()
        index = storage.read(self.file.index_path)
        bounds = [*(int(word) for word in index.split()[::2] if word.isdigit()), self.file.size]
        is_right = len(bounds) == self._listed.records + 1 and bounds == sorted(bounds)
        return (
            array("q", bounds) if is_right and not framing.dali_index_fault(index, bounds) else ()
        )

    def _bounds_by_size(self) -> Sequence[int]:
        """Return the records' bounds if all can be as long as the first, or else nothing."""
        length = framing.declared_length(storage.read(self.file.path, 0, framing.HEADER_BYTES))
        step = (length or 0) + framing.OVERHEAD
        is_even = step * self._listed.records == self.file.size
        return range(0, self.file.size + 1, step) if is_even else ()

    def _bounds_by_walking(self) -> Sequence[int]:
        """Return the records' bounds, found by going from one header to the next."""
        file, bounds = self.file, array("q", [0])
        with storage.open_file(file.path) as stream:
            while bounds[-1] < file.size:
                stream.seek(bounds[-1])
                length = framing.declared_length(stream.read(framing.HEADER_BYTES))
                if length is None or bounds[-1] + length + framing.OVERHEAD > file.size:
                    place = Place(file, len(bounds) - 1, bounds[-1])
                    raise damaged(place, "the record's header is damaged")
                bounds.append(bounds[-1] + length + framing.OVERHEAD)
        if len(bounds) - 1 != self._listed.records:
            counts = f"{len(bounds) - 1:,} records, and should have {self._listed.records:,}"
            raise DataError(f"{file.path} has {counts}")
        return bounds


def open_shards(info: SplitInfo) -> list[OpenShard]:
    paths = [file.path for file in info.files]
    entries = storage.store_for(paths[0]).each(storage.info, paths)
    return [*map(OpenShard, info.files, info.compressions, entries)]
