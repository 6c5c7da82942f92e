"""Reads a shard from end to end, giving its sound records and describing the rest."""

import functools
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Literal, NamedTuple

import google_crc32c

from recordsmith.options import MAX_BYTES
from recordsmith.tfrecord.compression import Inflater, guess_compression, other_wrapping
from recordsmith.tfrecord.framing import (
    FOOTER,
    FOOTER_BYTES,
    HEADER_BYTES,
    MASK_DELTA,
    OVERHEAD,
    checksum,
    declared_length,
)

DamageKind = Literal["corrupt", "truncated", "risky", "not-tfrecord"]

NO_TFRECORD = "is not a TFRecord file"
BLOCK_BYTES = 2 << 20
_FIRST_WINDOW = 1 << 10
_HEADERS_REMEMBERED = 4096
_SHORT_REACH = 64 << 20
"""A file that may not be a shard, or may inflate without end, is searched only this far."""
_FREE_RECORDS = 1_000_000


class Block(NamedTuple):
    """Sound records of one file. Those of a `Scanner` follow each other without a gap."""

    data: bytes
    starts: Sequence[int]
    """These mark where each payload begins in `data`."""
    ends: Sequence[int]
    records: Sequence[int]
    """These are the numbers of the records in their file."""
    base: int
    """This is the offset of `data` in the decompressed file."""

    def offset(self, index: int) -> int:
        return self.base + self.starts[index] - HEADER_BYTES

    def payload(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]]

    def take(self, indexes: Sequence[int]) -> "Block":
        columns = self.starts, self.ends, self.records
        starts, ends, records = ([column[n] for n in indexes] for column in columns)
        return Block(self.data, starts, ends, records, self.base)

    def starting_at(self, offset: int) -> "Block":
        """Return the block without the records before this offset in the file."""
        first = bisect_left(self.starts, offset - self.base)
        return self.take(range(first, len(self.starts))) if first else self

    @classmethod
    def joined(cls, parts: Sequence["Block"]) -> "Block":
        """Join blocks that share their `data`."""
        if len(parts) == 1:
            return parts[0]
        columns = zip(*((part.starts, part.ends, part.records) for part in parts), strict=True)
        starts, ends, records = ([*chain(*column)] for column in columns)
        return cls(parts[0].data, starts, ends, records, parts[0].base)

    @classmethod
    def of_one(cls, framed: bytes, record: int, offset: int) -> "Block":
        return cls(framed, (HEADER_BYTES,), (len(framed) - FOOTER_BYTES,), (record,), offset)


class Damage(NamedTuple):
    kind: DamageKind
    message: str
    record: int
    """A damaged stretch takes one number, since nobody can tell how many records it held."""
    offset: int
    lost_bytes: int = 0
    is_one_record: bool = False
    """This says whether the lost bytes are known to be exactly one record."""


def sound_payloads(data: bytes, position: int, longest: int) -> tuple[list[int], list[int]]:
    """Return where the payloads start and end, up to the first record that is cut or damaged.

    This loop sets the speed of every read.
    """
    view, limit = memoryview(data), len(data) - FOOTER_BYTES
    crc32c, footer_at = google_crc32c.value, FOOTER.unpack_from
    starts: list[int] = []
    ends: list[int] = []
    while True:
        start = position + HEADER_BYTES
        length = _length_in(data[position:start])
        if length is None or length > longest or (end := start + length) > limit:
            return starts, ends
        crc = crc32c(view[start:end])
        if ((crc >> 15 | crc << 17) + MASK_DELTA) & 0xFFFFFFFF != footer_at(data, end)[0]:
            return starts, ends
        starts.append(start)
        ends.append(end)
        position = end + FOOTER_BYTES


_length_in = functools.lru_cache(_HEADERS_REMEMBERED)(declared_length)


class Scanner:
    """A scanner that is iterated once. Both checksums hold for every record in its blocks."""

    def __init__(
        self,
        read: Callable[[int], bytes],
        size: int,
        max_bytes: int = MAX_BYTES,
        block_bytes: int = BLOCK_BYTES,
        rewind: Callable[[int], object] | None = None,
    ) -> None:
        """`rewind` moves the file back by some bytes. Give it where reading them again is cheap."""
        self._max_bytes, self._block_bytes = max_bytes, block_bytes
        unread = [read(16)]
        self.compression = guess_compression(unread[0])
        # No method: the inflater would hold it, and that cycle would keep the buffer alive.
        self._read_raw: Callable[[int], bytes] = lambda size: (
            unread.pop() + read(size) if unread else read(size)
        )
        is_plain = self.compression == "none"
        self._inflater = None if is_plain else Inflater(self._read_raw, self.compression)
        self._rewind = rewind if is_plain else None
        self._size = size
        # How far to look for the next record. A stream has no end that we could rely on.
        self._reach = size if is_plain else max(max_bytes, _SHORT_REACH)
        self._data = b""
        self._base = self._position = self._record = self._wasted = 0
        self._is_exhausted = False
        self._was_cut = False

    def __iter__(self) -> Iterator[Block | Damage]:
        while self._have(HEADER_BYTES):
            length = self._length_here()
            if length is not None and self._is_readable(length) and self._have(length + OVERHEAD):
                block = self._sound_run()
                if block.starts:
                    yield block
                    # Real records cannot shrink to under two bits each.
                    if self._record > _FREE_RECORDS + 4 * self._size:
                        yield self._give_up("the stream inflates to records without end")
                    continue
            yield self._recover(length)
        yield from self._ending()

    def _ending(self) -> Iterator[Damage]:
        if left := self._data[self._position :]:
            # A header has zeros in it, so a few bytes without any are no cut record.
            if self._offset == 0 and len(left) > 4 and all(left):
                yield Damage("not-tfrecord", NO_TFRECORD, 0, 0, len(left))
                return
            self._was_cut = True
            message = f"{len(left)} stray bytes at the end, or a record cut inside its header"
            yield Damage("truncated", message, self._record, self._offset, len(left))
        for kind, message, offset in self._inflater.faults if self._inflater else ():
            if self.compression == "zlib" and offset == 0 and kind == "corrupt":
                # Two bytes of text can pass for zlib's header.
                yield Damage("not-tfrecord", NO_TFRECORD, 0, 0, self._size)
            elif not (kind == "truncated" and self._was_cut):
                yield Damage(kind, message, self._record, offset)

    @property
    def _offset(self) -> int:
        return self._base + self._position

    def _have(self, count: int) -> bool:
        """Bring `count` bytes from the current position into the buffer, if there are so many."""
        missing = count - (len(self._data) - self._position)
        if missing > 0 and not self._is_exhausted:
            self._data = self._rest_and(max(missing, self._block_bytes))
            self._is_exhausted = len(self._data) < count
            self._base, self._position = self._offset, 0
        return len(self._data) - self._position >= count

    def _rest_and(self, more: int) -> bytes:
        """Return what is left in the buffer, followed by `more` bytes of the file."""
        rest = self._data[self._position :]
        if self._rewind and rest:  # Joining the two would copy the whole block.
            self._rewind(len(rest))
            return self._read_raw(len(rest) + more)
        return rest + (self._inflater.read if self._inflater else self._read_raw)(more)

    def _length_here(self) -> int | None:
        return declared_length(self._data, self._position)

    def _overruns_file(self, length: int) -> bool:
        return not self._inflater and self._offset + length + OVERHEAD > self._size

    def _is_readable(self, length: int) -> bool:
        return length <= self._max_bytes and not self._overruns_file(length)

    def _sound_run(self) -> Block:
        starts, ends = sound_payloads(self._data, self._position, self._max_bytes)
        records = range(self._record, self._record + len(starts))
        if ends:
            self._position, self._record = ends[-1] + FOOTER_BYTES, records.stop
        return Block(self._data, starts, ends, records, self._base)

    def _recover(self, length: int | None) -> Damage:
        """Describe the damage at the current position, and move to the next record."""
        offset, record = self._offset, self._record
        kind: DamageKind = "corrupt"
        if length is None and offset == 0 and (wrapping := other_wrapping(self._data, self._size)):
            return self._give_up(wrapping, "not-tfrecord")  # Its records would pass for damaged.
        if length is None:
            message = "the record's header fails its checksum"
            found = self._search(1, self._reach if offset else _SHORT_REACH)
            if not found and offset == 0 and not self._resembles_shard():
                kind, message = "not-tfrecord", NO_TFRECORD
        elif length > self._max_bytes:
            message = f"the record declares {length:,} bytes, more than --max-bytes allows"
            kind = "truncated" if self._overruns_file(length) else "corrupt"
            self._search(HEADER_BYTES, _SHORT_REACH if self._inflater else self._size)
        elif self._overruns_file(length) or not self._have(length + OVERHEAD):
            message = f"the record is cut short: it should hold {length:,} bytes"
            if not self._search(HEADER_BYTES, self._reach):
                kind, self._was_cut = "truncated", True
        else:
            message = "the record's data fails its checksum"
            self._pass_bad_payload(length + OVERHEAD)
        self._record += 1
        lost = self._offset - offset
        return Damage(kind, message, record, offset, lost, lost - OVERHEAD == length)

    def _resembles_shard(self) -> bool:
        """Return whether a file without any valid header still looks like a damaged shard."""
        if self._inflater:
            return bool(self._inflater.faults)
        whole = self._data if self._base == 0 else b""
        payload, footer = whole[HEADER_BYTES:-FOOTER_BYTES], whole[-FOOTER_BYTES:]
        return footer == FOOTER.pack(checksum(payload))

    def _pass_bad_payload(self, span: int) -> None:
        is_last = not self._have(span + 1)
        self._have(span + HEADER_BYTES)
        next_is_valid = declared_length(self._data, self._position + span) is not None
        self._wasted += span
        # Without a header right behind it, bytes were lost or added, and the next record may begin
        # inside this one. Looking there again and again would take quadratic time, so it has a
        # budget.
        is_in_budget = self._wasted <= 4 * (self._offset + span)
        if next_is_valid or is_last or not is_in_budget:
            self._position += span
        else:
            self._search(HEADER_BYTES, self._reach + span)

    def _search(self, skip: int, reach: int) -> bool:
        """Move to the next valid header. Without one within `reach`, the scan ends."""
        from recordsmith.tfrecord.resync import find_header  # Sound files need no NumPy.

        self._position += skip
        give_up_at, window = self._offset + reach, _FIRST_WINDOW
        while self._offset < give_up_at:
            is_full = self._have(window)
            found = find_header(self._data, self._position, self._position + window)
            if found is not None:
                self._position = found
                return True
            if not is_full:
                break
            self._position += window - HEADER_BYTES + 1
            window = min(2 * window, BLOCK_BYTES)
        self._position, self._is_exhausted = len(self._data), True
        return False

    def _give_up(self, message: str, kind: DamageKind = "corrupt") -> Damage:
        damage = Damage(kind, message, self._record, self._offset)
        self._position, self._is_exhausted = len(self._data), True
        return damage
