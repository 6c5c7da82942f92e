"""Zip files, whose members can be read in any order."""

import functools
import os
import stat
import zipfile
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple, cast

from recordsmith.errors import DataError
from recordsmith.sources.tree.archive_index import Index, reading
from recordsmith.sources.tree.scratch import Blob
from recordsmith.storage import Entry
from recordsmith.text import from_bytes


class ZipReader(NamedTuple):
    blob: Blob
    location: str
    stamp: int

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]:
        contents = []
        for file in files:
            with reading(f"{self.location}: {file.name}"), self.open(file) as member:
                # Never a bare read(): that inflates far past the size that the member declares.
                contents.append(member.read(file.size + 1 if size is None else size))
        return contents

    def open(self, file: Entry) -> BinaryIO:
        archive = _zip_file(self.blob.path(), self.stamp, os.getpid())
        try:
            return cast(BinaryIO, archive.open(archive.filelist[file.place]))
        except (RuntimeError, NotImplementedError) as error:
            raise DataError(
                f"{self.location}: {file.name} is encrypted, or packed by an unusual method",
                advice="Unpack the archive, and give its folder.",
            ) from error

    def in_place(self, file: Entry) -> tuple[Blob, int] | None:
        return None


@functools.lru_cache(maxsize=1)
def _zip_file(path: str, stamp: int, process: int) -> zipfile.ZipFile:
    """Opened once in each process: parsing the directory for every batch would be quadratic."""
    return zipfile.ZipFile(path)


def list_zip(blob: Blob, index: Index) -> ZipReader:
    reader = ZipReader(blob, index.location, int.from_bytes(os.urandom(8)))
    archive = _zip_file(blob.path(), reader.stamp, os.getpid())
    for place, member in enumerate(archive.filelist):
        name = _zip_name(member)
        if name.endswith("/"):
            index.add_folder(name)
        elif stat.S_ISLNK(member.external_attr >> 16):
            target = reader.read([Entry(name, "file", place=place)], 4096)[0]
            index.add_link(name, from_bytes(target))
        else:
            index.add_file(name, member.file_size, place)
    return reader


def _zip_name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & 0x800 and name == member.orig_filename:
        # macOS and Linux write UTF-8 without saying so; Python then reads it as code page 437.
        raw = name.encode("cp437")
        is_utf8 = raw.decode(errors="ignore").encode() == raw
        name = from_bytes(raw) if is_utf8 or member.create_system == 3 else name
    return name.replace("\\", "/")
