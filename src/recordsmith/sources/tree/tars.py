"""Reads tar files. A compressed one is inflated once into scratch space for random access."""

import functools
import io
import tarfile
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple, cast

from recordsmith.errors import DataError
from recordsmith.sources.tree.archive_index import ArchiveIndex
from recordsmith.sources.tree.files import Reader
from recordsmith.sources.tree.inflating import GrowingFile, inflated, is_compressed
from recordsmith.sources.tree.scratch import Blob, spool
from recordsmith.storage import Entry
from recordsmith.text import byte_size

_MOST_HEADER_BYTES = 1 << 20
_MOST_PADDING = 16 << 20
"""A compressed tar may end in this many zeros. They cost nothing to send, and fill the disk."""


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


def holds_tar(reader: Reader, file: Entry) -> bool:
    if not is_compressed(reader.read([file], 8)[0]):
        return False
    with reader.open(file) as packed:
        return is_tar(GrowingFile(inflated(packed), io.BytesIO()).read(tarfile.BLOCKSIZE))


def _unpack_to(reader: Reader, file: Entry, target: BinaryIO) -> None:
    with reader.open(file) as packed:
        target.writelines(inflated(packed))


def list_tar(blob: Blob, index: ArchiveIndex) -> TarReader:
    with open(blob.path(), "rb") as file:
        _index_parts(file, index, most_padding=None)
    return TarReader(blob)


def list_compressed_tar(
    reader: Reader, file: Entry, scratch: str, index: ArchiveIndex
) -> TarReader:
    """List a tar while inflating it, so that an oversized member is refused at its header."""

    def fill(target: BinaryIO) -> None:
        with reader.open(file) as packed:
            plain = cast(BinaryIO, GrowingFile(inflated(packed), target))
            _index_parts(plain, index, _MOST_PADDING)

    blob = spool(scratch, functools.partial(_unpack_to, reader, file))
    blob.write(fill)
    return TarReader(blob)


class _Member(tarfile.TarInfo):
    def _proc_member(self, archive: tarfile.TarFile) -> tarfile.TarInfo:
        # tarfile reads a long name or an extended header whole, whatever size it declares.
        if self.type in (b"L", b"K", b"x", b"g", b"X") and self.size > _MOST_HEADER_BYTES:
            raise tarfile.ReadError(f"a member's header declares {byte_size(self.size)}")
        return super()._proc_member(archive)  # type: ignore[misc, no-any-return]


def _index_parts(file: BinaryIO, index: ArchiveIndex, most_padding: int | None) -> None:
    """Index a tar, or several that were joined with `cat` and each have their end marker."""
    start: int | None = 0
    while start is not None:
        file.seek(start)
        with tarfile.open(fileobj=file, mode="r:", tarinfo=_Member, encoding="utf-8") as archive:
            for member in _members(archive):
                earlier = index.find(member.name) if start else None
                _add(member, index)
                if earlier and earlier.kind == "file" and earlier.place < start:
                    _check_same(file, earlier, member, index.location)
            start = _next_part(file, archive.offset, most_padding, index.location)


def _members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    while member := archive.next():
        yield member
        archive.members.clear()  # type: ignore[attr-defined]


def _add(member: tarfile.TarInfo, index: ArchiveIndex) -> None:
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


def _check_same(file: BinaryIO, earlier: Entry, member: tarfile.TarInfo, location: str) -> None:
    """Refuse a name that two joined tars give to different contents."""
    if earlier.name.startswith("."):
        return
    content = _read_at(file, earlier.place, earlier.size)
    if content != _read_at(file, member.offset_data, member.size):
        raise DataError(
            f"{location} is several tar files joined, and two hold a different {member.name}",
            advice="Unpack it with GNU tar's --ignore-zeros --backup=numbered, keep or rename "
            "what was there twice, and give the folder.",
        )


def _next_part(file: BinaryIO, end: int, most_padding: int | None, location: str) -> int | None:
    """Return where the next tar begins after the members that stop at `end`, or None."""
    marker = _read_at(file, end, tarfile.BLOCKSIZE)
    if marker != bytes(tarfile.BLOCKSIZE):  # tarfile takes a cut or damaged header for the end.
        raise tarfile.ReadError(f"no member and no end marker at offset {end:,}")
    while (block := file.read(tarfile.BLOCKSIZE)) and not block.strip(b"\0"):
        if most_padding and file.tell() - end > most_padding:
            raise tarfile.ReadError("data goes on after its last member")
    start = file.tell() - len(block)
    if is_tar(block):
        return start
    if len(block) < tarfile.BLOCKSIZE:  # Too short to be a member; a stray line break, say.
        return None
    raise DataError(
        f"{location}: a tar file ends, and what follows at offset {start:,} is no sound tar file",
        advice="Download or copy it again; or unpack it, and give its folder.",
    )


def _read_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)
