"""Puts the files of several shards behind one reader."""

from collections import defaultdict
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from recordsmith.sources.tree.files import Numbers, Reader
from recordsmith.sources.tree.scratch import Blob
from recordsmith.storage import Entry

_PLACES = 1 << 43
"""A file's place is its shard's number times this, plus its place within the shard."""


class JoinedReader(NamedTuple):
    """Several readers as one. Each must find a file by its place, as those of archives do."""

    readers: tuple[Reader, ...]

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]:
        by_shard = defaultdict(list)
        for number, file in enumerate(files):
            by_shard[file.place // _PLACES].append(number)
        contents = [b""] * len(files)
        for shard, numbers in by_shard.items():
            read = self.readers[shard].read([_within(files[n]) for n in numbers], size)
            for number, content in zip(numbers, read, strict=True):
                contents[number] = content
        return contents

    def open(self, file: Entry) -> BinaryIO:
        return self.readers[file.place // _PLACES].open(_within(file))

    def in_place(self, file: Entry) -> tuple[Blob, int] | None:
        return self.readers[file.place // _PLACES].in_place(_within(file))


def _within(file: Entry) -> Entry:
    return file._replace(place=file.place % _PLACES)


def joined_facts(shards: Sequence[Numbers]) -> Numbers:
    """Join the facts of each shard's `Files`, with the places that a `JoinedReader` needs."""
    facts = np.concatenate(shards)
    facts[:, 2] += np.repeat(np.arange(len(shards)) * _PLACES, [*map(len, shards)])
    return facts
