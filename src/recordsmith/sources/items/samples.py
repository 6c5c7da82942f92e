"""Defines the items of samples from Python: pixels, files' bytes and paths, all in a spool."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.images.pipeline import EncodedImage, store_picture
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array, BadImage, DecodedImage, Header
from recordsmith.options import PACKED_DTYPES, Shape
from recordsmith.sources.items import FileItems, Outcomes, file_outcome, read_at
from recordsmith.sources.tree.files import Numbers
from recordsmith.sources.tree.scratch import Blob
from recordsmith.storage import Entry
from recordsmith.text import from_bytes


class PixelForm(NamedTuple):
    """Says how to read bare pixels. An image file has the default, with no height."""

    height: int = 0
    width: int = 0
    channels: int = 0
    dtype: int = 0
    """The type is given by its index in `PACKED_DTYPES`."""
    has_alpha: bool = False
    orientation: int = 1


class SpoolReader(NamedTuple):
    """Reads files from the spool. At a negative place, the spool has a path that ends in a NUL."""

    blob: Blob

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]:
        with open(self.blob.path(), "rb") as spool:
            return [self._read(spool, file, size) for file in files]

    def _read(self, spool: io.BufferedReader, file: Entry, size: int | None) -> bytes:
        if file.place >= 0:
            spool.seek(file.place)
            return spool.read(file.size if size is None else min(size, file.size))
        spool.seek(~file.place)
        path = b""
        while b"\0" not in path and (more := spool.read(256)):
            path += more
        return storage.read(from_bytes(path.partition(b"\0")[0]), 0, size)


@dataclass(frozen=True, kw_only=True)
class SampleItems(FileItems):
    """Holds spooled samples. Their stamps are hashes, so no shard of other samples is resumed."""

    reader: SpoolReader
    forms: Numbers
    """Each item has a row with its `PixelForm`."""

    @cached_property
    def shape(self) -> Shape | None:  # type: ignore[override]
        if not len(self) or (self.forms != self.forms[0]).any():
            return None
        form = PixelForm(*self.forms[0].tolist())
        return form[:3] if form.height and form == PixelForm(*form[:3]) else None

    def take(self, numbers: Numbers) -> "SampleItems":
        return replace(self, files=self.files.take(numbers), forms=self.forms[numbers])

    def listing(self) -> Iterator[bytes]:
        yield from super().listing()
        yield self.forms.astype("<i8").tobytes()

    def stamps(self) -> bytes:
        return super().stamps() + self.forms.tobytes()

    def is_jpeg_or_png(self) -> bool:
        return not self.forms[:, 0].any() and super().is_jpeg_or_png()

    def headers(self) -> Iterator[Header | None]:
        files = self.files.take(np.flatnonzero(self.forms[:, 0] == 0))
        of_files = FileItems(self.reader, files).headers()
        for form in map(PixelForm._make, self.forms.tolist()):
            stated = Header(form.height, form.width, form.channels <= 2, form.orientation)
            yield stated if form.height else next(of_files)

    def contents(self) -> list[bytes]:
        if not self.shape:
            return super().contents()
        sizes, _, places = self.files.facts.T.tolist()
        return read_at(self.reader.blob.path(), places, sizes)

    def images(self, contents: list[bytes]) -> Array:
        assert self.shape
        return np.frombuffer(b"".join(contents), np.uint8).reshape(-1, *self.shape)

    def encoded(self, settings: ImageSettings, max_pixels: int) -> tuple[list[bytes], Outcomes]:
        contents = self.contents()
        pairs = zip(contents, map(PixelForm._make, self.forms.tolist()), strict=True)
        return contents, (_outcome(*pair, settings, max_pixels) for pair in pairs)


def _outcome(
    content: bytes, form: PixelForm, settings: ImageSettings, max_pixels: int
) -> EncodedImage | BadImage:
    if not form.height:
        return file_outcome([content], settings, max_pixels)
    pixels = np.frombuffer(content, PACKED_DTYPES[form.dtype]).reshape(form[:3])
    picture = DecodedImage(pixels, form.orientation, has_alpha=bool(form.has_alpha))
    return store_picture(picture, settings)
