"""Zip and tar files as trees. Members are read where they lie, and never unpacked by name."""

import bz2
import functools
import gzip
import io
import lzma
import os
import posixpath
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, BinaryIO, NamedTuple, cast

from recordsmith.errors import DataError
from recordsmith.sources.scratch import Blob, copy, spool
from recordsmith.sources.tree import Reader, Tree, local_bytes
from recordsmith.storage import Entry
from recordsmith.text import byte_size, from_bytes

_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError)
_MOST_LINK_STEPS = 40
_MOST_HEADER_BYTES = 1 << 20
_MOST_PADDING = 16 << 20


def open_archive(tree: Tree, file: Entry, scratch: str, max_bytes: int) -> Tree | None:
    """None if the file is no archive."""
    location = tree.shown(file.name)
    head = tree.reader.read([file], 512)[0]
    index = _Index(location, file.stamp, max_bytes)
    with _reading(location):
        if head.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            reader: Reader = _list_zip(local_bytes(tree.reader, file, scratch)[0], index)
        elif _is_tar(head):
            reader = _list_tar(local_bytes(tree.reader, file, scratch)[0], index)
        elif head.startswith(tuple(_UNPACKERS)) and _holds_tar(tree.reader, file):
            reader = _list_compressed_tar(tree.reader, file, scratch, index)
        else:
            return None
    index.follow_links()
    return Tree(location, reader, index.children, is_archive=True)


@contextmanager
def _reading(location: str) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, OSError, ValueError) as error:
        if isinstance(error, DataError) or getattr(error, "errno", None):
            raise  # Decompressors raise OSError too, but without a number.
        raise DataError(
            f"{location} is damaged or cut ({error})", advice="Download or copy it again."
        ) from error


class _Index:
    """An archive's members, arranged as folders."""

    def __init__(self, location: str, stamp: int, max_bytes: int) -> None:
        self.location, self._stamp, self._max_bytes = location, stamp, max_bytes
        self._folders: dict[str, dict[str, Entry]] = {"": {}}
        self._links: dict[str, str] = {}

    def add_file(self, name: str, size: int, place: int) -> None:
        if size > self._max_bytes:
            raise DataError(
                f"{self.location}: {name} unpacks to {byte_size(size)}, "
                f"and --max-bytes allows {byte_size(self._max_bytes)}"
            )
        self._put(self._path(name), Entry("", "file", size, self._stamp, place))

    def add_folder(self, name: str) -> None:
        self._make_folder(self._path(name))

    def add_link(self, name: str, target: str, *, is_hard: bool = False) -> None:
        path = self._path(name)
        beside = "" if is_hard else posixpath.dirname(path)
        self._links[path] = posixpath.normpath(posixpath.join(beside, target))
        self._put(path, Entry("", "dead link"))

    def follow_links(self) -> None:
        for path in self._links:
            target = self._real(path)
            if target is None:
                continue
            folder, _, name = target.rpartition("/")
            entry = self._folders.get(folder, {}).get(name) if target else Entry("", "folder", 0, 1)
            if entry:
                self._put(path, entry)

    def children(self, folder: str) -> list[Entry]:
        real = self._real(folder)
        return [] if real is None else list(self._folders.get(real, {}).values())

    def _real(self, path: str) -> str | None:
        for _ in range(_MOST_LINK_STEPS):
            parts = path.split("/")
            leads = ("/".join(parts[: n + 1]) for n in range(len(parts)))
            link = next((lead for lead in leads if lead in self._links), None)
            if link is None:
                return "" if path == "." else path
            path = posixpath.normpath(self._links[link] + path[len(link) :])
        return None

    def _path(self, name: str) -> str:
        parts = [part for part in name.split("/") if part not in ("", ".")]
        if ".." in parts:
            raise DataError(
                f"{self.location}: the member {name} points outside the archive",
                advice="Make the archive again from within the dataset's folder.",
            )
        return "/".join(parts)

    def _make_folder(self, path: str) -> None:
        missing = []
        while path not in self._folders:
            missing.append(path)
            path = posixpath.dirname(path)
        for path in reversed(missing):
            self._folders[path] = {}
            self._put(path, Entry("", "folder", 0, len(self._folders)))

    def _put(self, path: str, entry: Entry) -> None:
        folder, _, name = path.rpartition("/")
        self._make_folder(folder)
        self._folders[folder][name] = entry._replace(name=name)


class ZipReader(NamedTuple):
    blob: Blob
    location: str
    stamp: int

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]:
        contents = []
        for file in files:
            with _reading(f"{self.location}: {file.name}"), self.open(file) as member:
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


def _list_zip(blob: Blob, index: _Index) -> ZipReader:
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


class TarReader(NamedTuple):
    blob: Blob

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]:
        contents = []
        with open(self.blob.path(), "rb") as archive:
            for file in files:
                archive.seek(file.place)
                contents.append(archive.read(file.size if size is None else min(size, file.size)))
        return contents

    def open(self, file: Entry) -> BinaryIO:
        return io.BytesIO(self.read([file])[0])

    def in_place(self, file: Entry) -> tuple[Blob, int] | None:
        return self.blob, file.place


def _is_tar(head: bytes) -> bool:
    return head[257:262] == b"ustar"


@contextmanager
def _unpacked(reader: Reader, file: Entry) -> Iterator[BinaryIO]:
    head = reader.read([file], 8)[0]
    unpack = next(opener for magic, opener in _UNPACKERS.items() if head.startswith(magic))
    with reader.open(file) as packed, unpack(packed) as stream:
        yield stream


def _holds_tar(reader: Reader, file: Entry) -> bool:
    with _unpacked(reader, file) as stream:
        return _is_tar(stream.read(512))


def _unpack_to(reader: Reader, file: Entry, target: BinaryIO) -> None:
    with _unpacked(reader, file) as stream:
        copy(stream, target)


def _list_tar(blob: Blob, index: _Index) -> TarReader:
    with open(blob.path(), "rb") as file:
        _check_end(file, _index_members(file, "r:", index))
    return TarReader(blob)


def _list_compressed_tar(reader: Reader, file: Entry, scratch: str, index: _Index) -> TarReader:
    """One pass both lists and decompresses, so an oversized member is refused at its header."""
    blob = spool(scratch, functools.partial(_unpack_to, reader, file))
    ends = []

    def fill(target: BinaryIO) -> None:
        with _unpacked(reader, file) as stream:
            ends.append(_index_members(cast(BinaryIO, _Tee(stream, target)), "r|", index))
            copy(stream, target, _MOST_PADDING)  # The checksum comes last.
            if stream.read(1):
                raise tarfile.ReadError("data goes on after its last member")

    blob.write(fill)
    with open(blob.path(), "rb") as plain:
        _check_end(plain, ends[0])
    return TarReader(blob)


class _Tee(NamedTuple):
    source: BinaryIO
    target: BinaryIO

    def read(self, size: int) -> bytes:
        data = self.source.read(size)
        self.target.write(data)
        return data


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile reads a long name or an extended header whole, whatever size it declares.
        if self.type in (b"L", b"K", b"x", b"g", b"X") and self.size > _MOST_HEADER_BYTES:
            raise tarfile.ReadError(f"a member's header declares {byte_size(self.size)}")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def _index_members(file: IO[bytes], mode: Any, index: _Index) -> int:
    """Returns the offset at which the members end."""
    with tarfile.open(fileobj=file, mode=mode, tarinfo=_Member, encoding="utf-8") as archive:
        while member := archive.next():
            if member.isdir():
                index.add_folder(member.name)
            elif member.issym() or member.islnk():
                index.add_link(member.name, member.linkname, is_hard=member.islnk())
            elif member.isreg() and not member.issparse():
                index.add_file(member.name, member.size, member.offset_data)
            else:
                raise DataError(
                    f"{index.location}: the member {member.name} is sparse, or no ordinary file",
                    advice="Unpack the archive, and give its folder.",
                )
            archive.members.clear()  # type: ignore[attr-defined]
        return int(archive.offset)


def _check_end(file: BinaryIO, offset: int) -> None:
    """tarfile takes a cut or damaged header for the end of the archive."""
    file.seek(offset)
    end = file.read(2 * tarfile.BLOCKSIZE)
    if len(end) < tarfile.BLOCKSIZE or any(end):
        raise tarfile.ReadError(f"no member and no end marker at offset {offset:,}")
