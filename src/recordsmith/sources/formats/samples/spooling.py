"""Writes the samples' pictures into scratch space, from which the workers read them."""

import errno
import os
import shutil
from array import array
from functools import partial
from typing import BinaryIO

import numpy as np
import xxhash

from recordsmith import storage
from recordsmith.images.types import BadImage
from recordsmith.sources.context import Context
from recordsmith.sources.formats.samples.pictures import Picture
from recordsmith.sources.items.samples import SpoolReader
from recordsmith.sources.tree.files import Files
from recordsmith.sources.tree.scratch import Blob
from recordsmith.text import shortened, to_bytes

Facts = tuple[int, int, int]
"""The facts of a file are its size, stamp and place, as in `Files`."""
NO_FILE: Facts = 0, 0, 0


class Spool:
    def __init__(self, context: Context) -> None:
        self._context, self._name, self._end = context, os.urandom(8).hex(), 0
        self._most_bytes = context.options.byte_limit
        self._path = os.path.join(context.scratch, self._name)
        os.makedirs(context.scratch, exist_ok=True)
        self._file = open(self._path, "wb", buffering=1 << 20)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def add(self, picture: Picture) -> Facts:
        """Spool a picture and return its facts, or raise BadImage."""
        content = picture.content if picture.pixels is None else picture.pixels.tobytes()
        if content is None:
            return self._add_path(picture.path)
        self._check_size(len(content))
        return self.add_bytes(content)

    def add_bytes(self, content: bytes) -> Facts:
        return len(content), xxhash.xxh3_64_intdigest(content) >> 1, self._write(content)

    def _add_path(self, path: str) -> Facts:
        """Spool only a file's path, so that the file is read where it lies."""
        folder = self._context.options.images_path
        is_relative = folder and not (storage.is_url(path) or os.path.isabs(path))
        location = storage.absolute(storage.join(folder, path) if folder and is_relative else path)
        if (entry := _file_at(location) if path else None) is None:
            raise BadImage(f"is the path '{shortened(path, 200)}', and no such file exists")
        self._check_size(entry.size)
        if storage.is_private(location):  # Worker processes could not read it.
            return self.add(Picture(content=storage.read(location)))
        stamp = xxhash.xxh3_64_intdigest(to_bytes(f"{location}\0{entry.stamp}")) >> 1
        return entry.size, stamp, ~self._write(to_bytes(location) + b"\0")

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise BadImage(f"takes {size:,} bytes, more than max_bytes allows")

    def _write(self, content: bytes) -> int:
        place, self._end = self._end, self._end + len(content)
        self._file.write(content)
        return place

    def reader(self) -> SpoolReader:
        """Return a reader of the spool, and upload a copy if a cluster's workers need one."""
        if self._context.relay is None:
            return SpoolReader(Blob(self._path))
        relayed = f"{self._context.relay}-{self._name}.partial"
        with storage.create(relayed) as target:
            _copy_from(self._path, target)
        return SpoolReader(Blob(self._path, partial(_copy_from, relayed)))


def files_of(names: list[str], facts: "array[int]") -> Files:
    return Files(names, np.array(facts, np.int64).reshape(-1, 3))


def _file_at(location: str) -> storage.Entry | None:
    """Return the file at a location, or None, also for text that is not a path, such as Base64."""
    try:
        entry = None if "\0" in location else storage.info(location)
    except OSError as error:
        if error.errno != errno.ENAMETOOLONG:
            raise
        return None
    return entry if entry and entry.kind == "file" else None


def _copy_from(location: str, target: BinaryIO) -> None:
    with storage.open_file(location) as source:
        shutil.copyfileobj(source, target, 1 << 20)
