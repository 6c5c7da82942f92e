"""Holds a source's images as batches that can be cut up and sent to workers."""

import io
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple, Protocol

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.decode import read_header
from recordsmith.images.identify import HEAD_BYTES, picture_format
from recordsmith.images.pipeline import EncodedImage, store_files, store_picture
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array, BadImage, DecodedImage, Header
from recordsmith.options import Shape
from recordsmith.sources.tree.files import ContentReader, Files, Numbers
from recordsmith.sources.tree.scratch import Blob
from recordsmith.text import to_bytes

_LOOK_FIRST_BYTES = 32 << 20
"""A file larger than this is read whole only if it begins like a picture."""
_HEADER_BYTES = 1 << 16

Outcomes = Iterator[EncodedImage | BadImage]
"""Outcomes are made one by one, so that the caller can stop when it holds enough."""


class Items(Protocol):
    """Images in a fixed order. They go to the workers, so they pickle, and hold no pixels."""

    @property
    def shape(self) -> Shape | None:
        """Return the shape that all have if they are bare pixels, and None for image files."""

    def __len__(self) -> int: ...

    def take(self, numbers: Numbers) -> "Items": ...

    def sources(self) -> list[bytes]:
        """Return the name that each one's record will have."""

    def sizes(self) -> Numbers:
        """Return the length of each one's content."""

    def listing(self) -> Iterator[bytes]:
        """Yield bytes that tell which items these are, without any absolute path or time."""

    def stamps(self) -> bytes:
        """Return bytes that differ whenever the contents could."""

    def is_jpeg_or_png(self) -> bool:
        """Return whether all are such files, going by their names."""

    def headers(self) -> Iterator[Header | None]:
        """Yield each item's header, or None if it cannot be read. Encoding reports the cause."""

    def contents(self) -> list[bytes]:
        """Return each one's bytes as the source has them."""

    def images(self, contents: list[bytes]) -> Array:
        """Return the contents as N×H×W×C, if the items have a `shape`."""

    def encoded(self, settings: ImageSettings, max_pixels: int) -> tuple[list[bytes], Outcomes]:
        """Return the contents and what each becomes. An I/O error is no bad image, and raises."""


@dataclass(frozen=True)
class FileItems:
    """Image files; `depth` of them in a row make one item."""

    reader: ContentReader
    files: Files
    depth: int = 1
    names: list[str] | None = None
    """The items have these paths where those of their files will not do, as for stacks."""
    hidden: str = ""
    """This folder wraps an archive's content, and is left out of the names."""

    @property
    def shape(self) -> None:
        return None

    @property
    def paths(self) -> list[str]:
        return self.names or self.files.names

    def __len__(self) -> int:
        return len(self.files) // self.depth

    def take(self, numbers: Numbers) -> "FileItems":
        files = self.files.take((numbers[:, None] * self.depth + np.arange(self.depth)).ravel())
        names = self.names and [self.names[number] for number in numbers.tolist()]
        return replace(self, files=files, names=names)

    def sources(self) -> list[bytes]:
        return [to_bytes(path.removeprefix(self.hidden)) for path in self.paths]

    def sizes(self) -> Numbers:
        sizes: Numbers = self.files.sizes.reshape(-1, self.depth).sum(axis=1)
        return sizes

    def listing(self) -> Iterator[bytes]:
        for name in self.files.names:
            yield to_bytes(name.removeprefix(self.hidden)) + b"\0"

    def stamps(self) -> bytes:
        return to_bytes("\0".join(self.files.names)) + self.files.facts.tobytes()

    def is_jpeg_or_png(self) -> bool:
        return all(name.lower().endswith((".jpg", ".jpeg", ".png")) for name in self.files.names)

    def headers(self) -> Iterator[Header | None]:
        for number, (head, *_) in enumerate(self._read(_HEADER_BYTES)):
            header = header_of(head)
            if header is None and len(head) == _HEADER_BYTES:
                header = header_of(self.take(np.array([number]))._read()[0][0])
            yield header

    def contents(self) -> list[bytes]:
        return [b"".join(files) for files in self._read()]

    def images(self, contents: list[bytes]) -> Array:
        raise TypeError("image files must be decoded")

    def encoded(self, settings: ImageSettings, max_pixels: int) -> tuple[list[bytes], Outcomes]:
        groups = self._read()
        outcomes = (file_outcome(files, settings, max_pixels) for files in groups)
        return [b"".join(files) for files in groups], outcomes

    def _read(self, size: int | None = None) -> list[list[bytes]]:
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


def header_of(file: bytes) -> Header | None:
    """Return the header of an image file, or None if it cannot be read."""
    try:
        return read_header(file)
    except BadImage:
        return None


def file_outcome(
    files: list[bytes], settings: ImageSettings, max_pixels: int
) -> EncodedImage | BadImage:
    try:
        return store_files(files, settings, max_pixels)
    except BadImage as error:
        return BadImage(str(error))  # Its traceback would keep the pixels alive.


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
    """Bare pixels, a row of a file for each image."""

    files: tuple[RowFile, ...]
    numbers: Numbers
    """This gives the row of each item, counted through all the files."""
    shape: Shape
    is_planar: bool
    is_transposed: bool = False
    """The files hold each image column by column. `shape` is that of the result."""
    dtype: str = "uint8"
    """The files hold values of this type, which is uint8 unless the records get a wider one."""

    @classmethod
    def of(cls, files: list[RowFile], shape: Shape, *, is_planar: bool) -> "RowItems":
        return cls(tuple(files), np.arange(sum(file.rows for file in files)), shape, is_planar)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, numbers: Numbers) -> "RowItems":
        return replace(self, numbers=self.numbers[numbers])

    def transposed(self) -> "RowItems":
        height, width, channels = self.shape
        return replace(self, shape=(width, height, channels), is_transposed=not self.is_transposed)

    def sources(self) -> list[bytes]:
        names = [to_bytes(file.name) for file in self.files]
        files, rows = self._places()
        pairs = zip(files.tolist(), rows.tolist(), strict=True)
        return [b"%b#%d" % (names[file], row) for file, row in pairs]

    def sizes(self) -> Numbers:
        return np.full(len(self), self._row_bytes)

    def listing(self) -> Iterator[bytes]:
        yield ascii(([(file.name, file.rows) for file in self.files], self.shape)).encode()
        if self.is_transposed:
            yield b"transposed"
        if not np.array_equal(self.numbers, np.arange(sum(file.rows for file in self.files))):
            yield self.numbers.astype("<i8").tobytes()

    def stamps(self) -> bytes:
        files = [(file.name, file.stamp, file.stride, file.rows) for file in self.files]
        return ascii((files, self.shape, self.is_transposed)).encode() + self.numbers.tobytes()

    def is_jpeg_or_png(self) -> bool:
        return False

    def headers(self) -> Iterator[Header]:
        return repeat(Header(*self.shape[:2], is_grey=self.shape[2] == 1), len(self))

    def contents(self) -> list[bytes]:
        """Return each row's values in the file's own order."""
        files, rows = self._places()
        contents, size = [b""] * len(self), self._row_bytes
        for number in np.flatnonzero(np.bincount(files)).tolist():
            file, places = self.files[number], np.flatnonzero(files == number)
            offsets = (file.offset + rows[places] * file.stride).tolist()
            read = read_at(file.blob.path(), offsets, [size] * len(offsets))
            for place, content in zip(places.tolist(), read, strict=True):
                contents[place] = content
            if sum(map(len, read)) != len(read) * size:
                raise DataError(f"{file.name} shrank while it was read", advice="Pack again.")
        return contents

    def encoded(self, settings: ImageSettings, max_pixels: int) -> tuple[list[bytes], Outcomes]:
        contents = self.contents()
        pictures = (DecodedImage(image, has_alpha=False) for image in self.images(contents))
        return contents, (store_picture(picture, settings) for picture in pictures)

    def images(self, contents: list[bytes]) -> Array:
        if self.is_transposed:
            return np.ascontiguousarray(self.transposed().images(contents).swapaxes(1, 2))
        values = np.frombuffer(b"".join(contents), self.dtype)
        if not self.is_planar:
            return values.reshape(-1, *self.shape)
        height, width, channels = self.shape
        planes = values.reshape(-1, channels, height * width)
        images = np.empty((len(planes), height * width, channels), self.dtype)
        for channel in range(channels):  # Seven times as fast as one transposed copy.
            images[:, :, channel] = planes[:, channel]
        return images.reshape(-1, *self.shape)

    @property
    def _row_bytes(self) -> int:
        return self.shape[0] * self.shape[1] * self.shape[2] * np.dtype(self.dtype).itemsize

    def _places(self) -> tuple[Numbers, Numbers]:
        """Return each item's file, and its row there."""
        starts = np.cumsum([0, *(file.rows for file in self.files)])
        files = np.searchsorted(starts, self.numbers, side="right") - 1
        return files, self.numbers - starts[files]


def read_at(path: str, offsets: list[int], sizes: list[int]) -> list[bytes]:
    # Not mmap: its pages would count as our memory, and a shrinking file would crash us.
    with io.FileIO(path) as file:
        if hasattr(os, "pread"):
            return list(map(os.pread, repeat(file.fileno()), sizes, offsets))
        contents = []
        for offset, size in zip(offsets, sizes, strict=True):
            file.seek(offset)
            contents.append(file.read(size))
        return contents
