"""Inflates gzip, bzip2 and xz files as far as they are read."""

import bz2
import lzma
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, BinaryIO, cast

from isal import igzip_lib, isal_zlib

_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"\x1f\x8b\x08": partial(igzip_lib.IgzipDecompressor, flag=igzip_lib.DECOMP_GZIP),
    b"BZh": bz2.BZ2Decompressor,
    b"\xfd7zXZ": lzma.LZMADecompressor,
}
_STEP = 1 << 18
INFLATE_ERROR = cast(type[Exception], isal_zlib.error)  # Its stub calls it an instance.


def is_compressed(head: bytes) -> bool:
    return head.startswith(tuple(_DECOMPRESSORS))


def inflated(file: BinaryIO) -> Iterator[bytes]:
    """Yield the inflated bytes of all the streams in a file."""
    # Not bz2.open or lzma.open: they take a damaged later stream for the end of the file.
    data = file.read(_STEP)
    start = next(start for magic, start in _DECOMPRESSORS.items() if data.startswith(magic))
    while data or (data := file.read(_STEP)):
        if data := data.lstrip(b"\0"):
            stream = start()
            while not stream.eof:
                if stream.needs_input and not (data or (data := file.read(_STEP))):
                    raise EOFError("it ends within its compressed data")
                yield stream.decompress(data, _STEP)
                data = b""
            data = stream.unused_data


class GrowingFile:
    """Reads `file` at random, after appending as many of the `blocks` as that needs."""

    def __init__(self, blocks: Iterator[bytes], file: BinaryIO) -> None:
        self._blocks, self._file = blocks, file
        self._size = self._place = 0

    def tell(self) -> int:
        return self._place

    def seek(self, place: int) -> None:
        self._place = place

    def read(self, size: int) -> bytes:
        while self._size < self._place + size and (block := next(self._blocks, None)) is not None:
            self._file.seek(0, os.SEEK_END)
            self._size += self._file.write(block)
        self._file.seek(self._place)
        data = self._file.read(size)
        self._place += len(data)
        return data
