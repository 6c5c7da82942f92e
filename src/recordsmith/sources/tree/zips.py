"""Reads zip files, whose members can be read in any order."""

import functools
import os
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple, cast

from isal import isal_zlib

from recordsmith.errors import DataError
from recordsmith.sources.tree.archive_index import ArchiveIndex, reporting_damage
from recordsmith.sources.tree.scratch import Blob
from recordsmith.storage import Entry
from recordsmith.text import from_bytes

_IS_ENCRYPTED = 0x1
_IS_UTF8 = 0x800
_LENGTHS_IN_HEADER = 26
_STEP = 1 << 18
_UNIX = 3
_UNICODE_PATH = 0x7075


class ZipReader(NamedTuple):
    blob: Blob
    location: str
    stamp: int

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]:
        contents = []
        for file in files:
            with reporting_damage(f"{self.location}: {file.name}"), self.open(file) as member:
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
        """Return where an uncompressed member lies, once its checksum has been seen to be right."""
        member = _zip_file(self.blob.path(), self.stamp, os.getpid()).filelist[file.place]
        if member.compress_type != zipfile.ZIP_STORED or member.flag_bits & _IS_ENCRYPTED:
            return None
        with (
            reporting_damage(f"{self.location}: {file.name}"),
            open(self.blob.path(), "rb") as archive,
        ):
            archive.seek(member.header_offset + _LENGTHS_IN_HEADER)
            name, extra = (int.from_bytes(archive.read(2), "little") for _ in range(2))
            start, checksum = archive.seek(name + extra, os.SEEK_CUR), 0
            for left in range(file.size, 0, -_STEP):
                checksum = isal_zlib.crc32(archive.read(min(left, _STEP)), checksum)
            if checksum != member.CRC or archive.tell() != start + file.size:
                raise zipfile.BadZipFile("its checksum is wrong")
        return self.blob, start


@functools.lru_cache(maxsize=1)
def _zip_file(path: str, stamp: int, process: int) -> zipfile.ZipFile:
    """Open a zip once in each process, since parsing its directory for every batch is quadratic."""
    return zipfile.ZipFile(path)


def list_zip(blob: Blob, index: ArchiveIndex, encoding: str | None = None) -> ZipReader:
    reader = ZipReader(blob, index.location, int.from_bytes(os.urandom(8)))
    with reporting_damage(index.location, NotImplementedError):
        members = _zip_file(blob.path(), reader.stamp, os.getpid()).filelist
        if any(member.header_offset < 0 for member in members):
            raise zipfile.BadZipFile("bytes are missing before its directory")
    for place, (member, stored) in enumerate(
        zip(members, _names(members, index, encoding), strict=True)
    ):
        name = stored.partition("\0")[0].replace("\\", "/")
        if name.endswith("/"):
            index.add_folder(name)
        elif stat.S_ISLNK(member.external_attr >> 16):
            target = reader.read([Entry(name, "file", place=place)], 4096)[0]
            index.add_link(name, from_bytes(target))
        else:
            # An array that need not be inflated is read row by row, where it lies.
            is_plain = name.endswith(".npy") and member.compress_type == zipfile.ZIP_STORED
            index.add_file(name, member.file_size, place, is_bounded=not is_plain)
    return reader


def _names(
    members: list[zipfile.ZipInfo], index: ArchiveIndex, encoding: str | None
) -> Iterator[str]:
    """Decode the stored bytes, since each version of zipfile reads them in its own way."""
    # Python 3.14 writes a folder's name in code page 437, even on Unix, and its files' in UTF-8.
    has_byte_names = any(_utf8_name(m) is None for m in members if not m.filename.endswith("/"))
    # No name is in UTF-16, so such an encoding is meant for the tables alone.
    given = encoding if has_byte_names and encoding and len("/".encode(encoding)) == 1 else None
    for member in members:
        if given and not _stated_name(member):
            yield _decoded(member, given, index.location)
        elif (name := _utf8_name(member)) is not None:
            yield name
        else:
            # On Unix, a name keeps the bytes that it had in the folder that was zipped.
            keeps_bytes = has_byte_names and member.create_system == _UNIX
            name = from_bytes(_stored_name(member)) if keeps_bytes else member.orig_filename
            index.guessed_name = index.guessed_name or (name if has_byte_names else "")
            yield name


def _decoded(member: zipfile.ZipInfo, encoding: str, where: str) -> str:
    try:
        return _stored_name(member).decode(encoding)
    except UnicodeDecodeError as error:
        raise DataError(
            f"{where}: the name {member.orig_filename} does not fit --text-encoding {encoding}",
            advice="Give the encoding of the names, or unpack the archive and give its folder.",
        ) from error


def _stored_name(member: zipfile.ZipInfo) -> bytes:
    return member.orig_filename.encode("utf-8" if member.flag_bits & _IS_UTF8 else "cp437")


def _stated_name(member: zipfile.ZipInfo) -> bytes | None:
    """Return the name that the archive declares to be UTF-8, if there is one."""
    stored = _stored_name(member)
    return _unicode_path(member.extra, stored) or (stored if member.flag_bits & _IS_UTF8 else None)


def _utf8_name(member: zipfile.ZipInfo) -> str | None:
    """Return a member's name in UTF-8, or None if the archive has it only in some code page."""
    try:
        # macOS and Linux write UTF-8 without saying so.
        return (_stated_name(member) or _stored_name(member)).decode()
    except UnicodeDecodeError:
        return None


def _unicode_path(extra: bytes, stored: bytes) -> bytes | None:
    """Return the UTF-8 name that WinRAR and Info-ZIP add, unless its checksum shows it is stale."""
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        field, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNICODE_PATH and field[:5] == struct.pack("<BL", 1, zlib.crc32(stored)):
            return field[5:]
    return None
