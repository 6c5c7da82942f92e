"""A source's images, as batches that can be cut up and sent to workers."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, picture_format
from recordsmith.images.types import Array
from recordsmith.options import Shape
from recordsmith.sources.tree.files import Files, Numbers, Reader
from recordsmith.sources.tree.scratch import Blob
from recordsmith.text import to_bytes

_LOOK_FIRST_BYTES = 32 << 20
"""A file larger than this is read whole only if it begins like a picture."""


@dataclass(frozen=True)
class FileItems:
    """Image files; `depth` of them in a row make one item."""

    reader: Reader
    files: Files
    depth: int = 1
    stack_names: list[str] | None = None
    hidden: str = ""
    """The folder that wraps an archive's content, and is left out of the names."""

    def __len__(self) -> int:
        return len(self.files) // self.depth

    def take(self, numbers: Numbers) -> "FileItems":
        files = self.files.take((numbers[:, None] * self.depth + np.arange(self.depth)).ravel())
        names = self.stack_names and [self.stack_names[number] for number in numbers.tolist()]
        return replace(self, files=files, stack_names=names)

    def sources(self) -> list[bytes]:
        return [to_bytes(n.removeprefix(self.hidden)) for n in self.stack_names or self.files.names]

    def sizes(self) -> Numbers:
        sizes: Numbers = self.files.facts[:, 0].reshape(-1, self.depth).sum(axis=1)
        return sizes

    def listing(self) -> Iterator[bytes]:
        """Tells what the items are called, and nothing of where or when."""
        for name in self.files.names:
            yield to_bytes(name.removeprefix(self.hidden)) + b"\0"

    def stamps(self) -> bytes:
        return to_bytes("\0".join(self.files.names)) + self.files.facts.tobytes()

    def read(self, size: int | None = None) -> list[list[bytes]]:
        entries = self.files.entries()
        if size is None and any(entry.size > _LOOK_FIRST_BYTES for entry in entries):
            heads = self.reader.read(entries, HEAD_BYTES)
            contents = [
                self.reader.read([entry])[0] if picture_format(head) else head
                for entry, head in zip(entries, heads, strict=True)
            ]
        else:
            contents = self.reader.read(entries, size)
        return [contents[n : n + self.depth] for n in range(0, len(contents), self.depth)]

    def contents(self) -> list[bytes]:
        return [b"".join(files) for files in self.read()]


class RowFile(NamedTuple):
    """Images of one shape at even steps through a local file."""

    name: str
    stamp: int
    blob: Blob
    offset: int
    stride: int
    rows: int


@dataclass(frozen=True)
class RowItems:
    files: tuple[RowFile, ...]
    numbers: Numbers
    """Counted through all the files."""
    shape: Shape
    is_planar: bool

    @classmethod
    def of(cls, files: list[RowFile], shape: Shape, *, is_planar: bool) -> "RowItems":
        return cls(tuple(files), np.arange(sum(file.rows for file in files)), shape, is_planar)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, numbers: Numbers) -> "RowItems":
        return replace(self, numbers=self.numbers[numbers])

    def sources(self) -> list[bytes]:
        names = [to_bytes(file.name) for file in self.files]
        files, rows = self._places()
        pairs = zip(files.tolist(), rows.tolist(), strict=True)
        return [b"%b#%d" % (names[file], row) for file, row in pairs]

    def sizes(self) -> Numbers:
        return np.full(len(self), self._row_bytes)

    def listing(self) -> Iterator[bytes]:
        yield ascii(([(file.name, file.rows) for file in self.files], self.shape)).encode()

    def stamps(self) -> bytes:
        files = [(file.name, file.stamp, file.stride, file.rows) for file in self.files]
        return ascii((files, self.shape)).encode() + self.numbers.tobytes()

    def contents(self) -> list[bytes]:
        """Each row's values in the file's own order."""
        files, rows = self._places()
        contents = [b""] * len(self)
        for number in np.flatnonzero(np.bincount(files)).tolist():
            file, places = self.files[number], np.flatnonzero(files == number)
            offsets = (file.offset + rows[places] * file.stride).tolist()
            read = _read_at(file.blob.path(), offsets, self._row_bytes)
            for place, content in zip(places.tolist(), read, strict=True):
                contents[place] = content
            if sum(map(len, read)) != len(read) * self._row_bytes:
                raise DataError(f"{file.name} shrank while it was read", advice="Pack again.")
        return contents

    def images(self, contents: list[bytes]) -> Array:
        """N×H×W×C."""
        values = np.frombuffer(b"".join(contents), np.uint8)
        if not self.is_planar:
            return values.reshape(-1, *self.shape)
        height, width, channels = self.shape
        planes = values.reshape(-1, channels, height * width)
        images = np.empty((len(planes), height * width, channels), np.uint8)
        for channel in range(channels):  # Seven times as fast as one transposed copy.
            images[:, :, channel] = planes[:, channel]
        return images.reshape(-1, *self.shape)

    @property
    def _row_bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2]

    def _places(self) -> tuple[Numbers, Numbers]:
        starts = np.cumsum([0, *(file.rows for file in self.files)])
        files = np.searchsorted(starts, self.numbers, side="right") - 1
        return files, self.numbers - starts[files]


def _read_at(path: str, offsets: list[int], size: int) -> list[bytes]:
    # Not mmap: its pages would count as our memory, and a shrinking file would crash us.
    with io.FileIO(path) as file:
        if hasattr(os, "pread"):
            descriptor = file.fileno()
            return [os.pread(descriptor, size, offset) for offset in offsets]
        return [(file.seek(offset), file.read(size))[1] for offset in offsets]


Items = FileItems | RowItems
