"""Tar files. A compressed one is inflated once into scratch space, to be read in any order."""

import bz2
import functools
import io
import lzma
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any, BinaryIO, NamedTuple, cast

from isal import igzip

from recordsmith.errors import DataError
from recordsmith.sources.tree.archive_index import Index
from recordsmith.sources.tree.files import Reader
from recordsmith.sources.tree.scratch import Blob, copy, spool
from recordsmith.storage import Entry
from recordsmith.text import byte_size

_UNPACKERS: dict[bytes, Any] = {
    b"\x1f\x8b\x08": igzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_MOST_HEADER_BYTES = 1 << 20
_MOST_PADDING = 16 << 20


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


def is_tar(head: bytes) -> bool:
    try:
        tarfile.TarInfo.frombuf(head, "utf-8", "replace")
    except tarfile.HeaderError:
        return head[257:262] == b"ustar"  # A damaged one.
    return True  # The oldest kind has a checksum, but no signature.


@contextmanager
def _unpacked(reader: Reader, file: Entry) -> Iterator[BinaryIO]:
    head = reader.read([file], 8)[0]
    unpack = next(opener for magic, opener in _UNPACKERS.items() if head.startswith(magic))
    with reader.open(file) as packed, unpack(packed) as stream:
        yield stream


def holds_tar(reader: Reader, file: Entry) -> bool:
    if not reader.read([file], 8)[0].startswith(tuple(_UNPACKERS)):
        return False
    with _unpacked(reader, file) as stream:
        return is_tar(stream.read(512))


def _unpack_to(reader: Reader, file: Entry, target: BinaryIO) -> None:
    with _unpacked(reader, file) as stream:
        copy(stream, target)


def list_tar(blob: Blob, index: Index) -> TarReader:
    with open(blob.path(), "rb") as file:
        _check_end(file, _index_members(file, "r:", index))
    return TarReader(blob)


def list_compressed_tar(reader: Reader, file: Entry, scratch: str, index: Index) -> TarReader:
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


def _index_members(file: IO[bytes], mode: Any, index: Index) -> int:
    """Returns the offset at which the members end."""
    with tarfile.open(fileobj=file, mode=mode, tarinfo=_Member, encoding="utf-8") as archive:
        while member := archive.next():
            if member.isdir():
                index.add_folder(member.name)
            elif member.issym() or member.islnk():
                index.add_link(member.name, member.linkname, is_hard=member.islnk())
            elif member.isdev():
                index.add_special_file(member.name)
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
