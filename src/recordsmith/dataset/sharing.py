"""Hands a file's blocks to the workers of a pool."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, TypeVar

import xxhash

from recordsmith import storage
from recordsmith.dataset.reading import FileReader, changed
from recordsmith.tfrecord.scanner import Block

T = TypeVar("T")

_LARGE_BYTES = 16 << 20


def map_blocks(
    work: Callable[[Block], T],
    blocks: Iterable[Block],
    share_out: Callable[..., Iterator[T]],
    reader: FileReader | None = None,
) -> Iterator[T]:
    """Apply `work` to each block through `share_out`, a pool's map. Very large ones run here.

    `reader` is the one that gives the blocks, if they are still as it cut them.
    """
    for are_large, alike in groupby(_joined(blocks), _is_large):
        if are_large:
            yield from map(work, alike)
        elif reader and reader.compression == "none" and not storage.is_url(reader.file.path):
            parcels = (_Parcel(block, reader.file.path) for block in alike)
            yield from share_out(partial(_work_on, work), parcels)
        else:
            yield from share_out(work, alike)


@dataclass(frozen=True)
class _Parcel:
    """A block of a local file, which goes to another process without its bytes.

    Reading them again from the page cache costs less than sending them through a pipe.
    """

    block: Block
    path: str
    size: int = 0
    """This is the number of bytes that were not sent."""
    digest: int = 0

    def __reduce__(self) -> tuple[Any, ...]:
        data, bare = self.block.data, self.block._replace(data=b"")
        return _Parcel, (bare, self.path, len(data), xxhash.xxh3_64_intdigest(data))


def _work_on(work: Callable[[Block], T], parcel: _Parcel) -> T:
    if parcel.block.data:
        return work(parcel.block)
    data = storage.read(parcel.path, parcel.block.base, parcel.size)
    if xxhash.xxh3_64_intdigest(data) != parcel.digest:
        raise changed(parcel.path)
    return work(parcel.block._replace(data=data))


def _is_large(block: Block) -> bool:
    return len(block.data) > _LARGE_BYTES


def _joined(blocks: Iterable[Block]) -> Iterator[Block]:
    """Join the short blocks into which damage cuts one read, so that its data is sent only once."""
    parts: list[Block] = []
    for block in blocks:
        if parts and block.data is not parts[0].data:
            yield Block.joined(parts)
            parts.clear()
        if _is_large(block):
            yield block  # Holding it back would keep it alive beside the next.
        else:
            parts.append(block)
    if parts:
        yield Block.joined(parts)
