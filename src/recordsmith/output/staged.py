"""Writes one file into the staging folder."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from recordsmith import storage
from recordsmith.tfrecord.compression import Compression, compressor

RECEIPT_SUFFIX = ".receipt"
"""A file with this suffix tells a rerun that some staged files are finished."""


class Staged(NamedTuple):
    """A finished file in the staging folder."""

    name: str
    size: int
    sha256: str


def stage(folder: str | None, chunks: Iterable[bytes], compression: str = "none") -> Staged:
    """Write chunks to a staged file. Without a folder, only work out its size and digest."""
    # Each attempt has a name of its own, so a task that runs twice cannot disturb itself.
    name = f"{os.urandom(8).hex()}.staged"
    digest, size = hashlib.sha256(), 0
    with storage.create(storage.join(folder, name)) if folder else open(os.devnull, "wb") as file:
        for data in _compressed(chunks, cast(Compression, compression)):
            file.write(data)
            digest.update(data)
            size += len(data)
    return Staged(name, size, digest.hexdigest())


def _compressed(chunks: Iterable[bytes], compression: Compression) -> Iterator[bytes]:
    stream = compressor(compression)
    yield from map(stream.compress, chunks)
    yield stream.flush()
