"""Defines records as the items of a pack, to be copied whole or taken apart for their images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import xxhash

from recordsmith.errors import DataError
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array, Header
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.records import Record, read_records
from recordsmith.sources.items import Outcomes, header_of, read_at, rewriting
from recordsmith.sources.items.origin import Origin
from recordsmith.sources.tree.files import Numbers
from recordsmith.sources.tree.scratch import Blob
from recordsmith.text import to_bytes
from recordsmith.tfrecord.framing import FOOTER_BYTES, HEADER_BYTES
from recordsmith.tfrecord.scanner import Block

OFFSET, LENGTH, HASH, CONTENT_BYTES = range(4)
"""`RecordItems.facts` has these columns. The first three describe the record with its frame."""


def record_hash(framed: bytes | memoryview) -> int:
    return xxhash.xxh3_64_intdigest(framed) >> 1


class SourceShard(NamedTuple):
    name: str
    blob: Blob


@dataclass(frozen=True)
class RecordItems:
    origin: Origin
    shards: tuple[SourceShard, ...]
    places: Numbers
    """Each record has a row with the number of its shard, and its own number there."""
    facts: Numbers
    stored_labels: Numbers
    names: list[bytes]
    """The list is empty if no record has a name."""

    @property
    def shape(self) -> None:
        return None

    @property
    def lengths(self) -> Numbers:
        """Return the lengths of the records with their frames."""
        return self.facts[:, LENGTH]

    def __len__(self) -> int:
        return len(self.places)

    def take(self, numbers: Numbers) -> "RecordItems":
        places = self.places[numbers]
        # A batch goes to a worker, and must not bring a thousand shards with it.
        used, places[:, 0] = np.unique(places[:, 0], return_inverse=True)
        return RecordItems(
            self.origin,
            tuple(self.shards[number] for number in used.tolist()),
            places,
            self.facts[numbers],
            self.stored_labels[numbers],
            self.names and [self.names[number] for number in numbers.tolist()],
        )

    def within(self, folder: str) -> "RecordItems":
        """Put a folder before the names of the shards, by which records without a name go."""
        shards = (shard._replace(name=f"{folder}/{shard.name}") for shard in self.shards)
        return replace(self, shards=tuple(shards))

    def sources(self) -> list[bytes]:
        if self.names and all(self.names):
            return self.names
        files = [to_bytes(shard.name) for shard in self.shards]
        places = [b"%b#%d" % (files[shard], record) for shard, record in self.places.tolist()]
        return [a or b for a, b in zip(self.names, places, strict=True)] if self.names else places

    def sizes(self) -> Numbers:
        return self.facts[:, CONTENT_BYTES]

    def listing(self) -> Iterator[bytes]:
        yield self.facts[:, HASH].astype("<i8").tobytes()

    def stamps(self) -> bytes:
        names = ascii((self.origin, [shard.name for shard in self.shards])).encode()
        return names + self.places.tobytes() + self.facts[:, HASH].tobytes()

    def is_jpeg_or_png(self) -> bool:
        return bool(self.origin.schema.image and self.origin.schema.image.holds_files)

    def headers(self) -> Iterator[Header | None]:
        return map(self._header, self._records(self._read()))

    def _header(self, record: Record) -> Header | None:
        if isinstance(record.form, RecordFault):
            return None
        if self.is_jpeg_or_png():
            header = header_of(record.content)
            return header and header._replace(orientation=1)
        height, width, channels = record.form.shape
        return Header(height, width, is_grey=channels == 1) if height and width else None

    def contents(self) -> list[bytes]:
        """Return the images as they are stored. A record without one stands for itself."""
        framed = self._read()
        return _contents(framed, self._records(framed))

    def images(self, contents: list[bytes]) -> Array:
        raise TypeError("records must be parsed")

    def encoded(self, settings: ImageSettings, max_pixels: int) -> tuple[list[bytes], Outcomes]:
        framed = self._read()
        records = self._records(framed)
        outcomes = (
            rewriting.converted(_payload(one), record, self.origin, settings, max_pixels)
            for one, record in zip(framed, records, strict=True)
        )
        return _contents(framed, records), outcomes

    def copied(self, labels: Numbers, one_hot_depth: int | None) -> list[bytes]:
        """Return the framed records, byte for byte unless a label has changed."""
        framed, field = self._read(), self.origin.schema.label
        if field and not field.is_text:
            is_stale = labels != self.stored_labels
            if one_hot_depth and one_hot_depth != field.one_hot_depth:
                is_stale, field = labels >= 0, field._replace(one_hot_depth=one_hot_depth)
            for n in np.flatnonzero(is_stale).tolist():
                framed[n] = rewriting.relabelled(_payload(framed[n]), field, int(labels[n]))
        return framed

    def _read(self) -> list[bytes]:
        framed = [b""] * len(self)
        for number, shard in enumerate(self.shards):
            members = np.flatnonzero(self.places[:, 0] == number)
            facts = self.facts[members].T.tolist()
            read = read_at(shard.blob.path(), facts[OFFSET], facts[LENGTH])
            if [*map(record_hash, read)] != facts[HASH]:
                raise DataError(f"{shard.name} changed while it was read", advice="Pack again.")
            for member, one in zip(members.tolist(), read, strict=True):
                framed[member] = one
        return framed

    def _records(self, framed: Sequence[bytes]) -> list[Record]:
        if not framed:
            return []
        bounds = [*accumulate(map(len, framed), initial=0)]
        starts = [bound + HEADER_BYTES for bound in bounds[:-1]]
        ends = [bound - FOOTER_BYTES for bound in bounds[1:]]
        block = Block(b"".join(framed), starts, ends, range(len(framed)), 0)
        return read_records(block, self.origin.schema)


def _payload(framed: bytes) -> memoryview:
    return memoryview(framed)[HEADER_BYTES:-FOOTER_BYTES]


def _contents(framed: Sequence[bytes], records: Sequence[Record]) -> list[bytes]:
    return [bytes(record.content) or one for one, record in zip(framed, records, strict=True)]
