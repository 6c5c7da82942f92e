"""Holds what zip and tar share: members arranged as folders, and the errors for damage."""

import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from recordsmith.errors import DataError
from recordsmith.sources.tree.inflating import INFLATE_ERROR
from recordsmith.storage import Entry
from recordsmith.text import byte_size

_DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    INFLATE_ERROR,
    lzma.LZMAError,
    EOFError,
)
_MOST_LINK_STEPS = 40
_TOP = Entry("", "folder", stamp=1)
"""A folder's stamp is its number, in the order in which they are made."""


@contextmanager
def reporting_damage(location: str, *others: type[Exception]) -> Iterator[None]:
    """Turn the errors of decompressors and archive readers into a DataError about the file."""
    kinds: tuple[type[Exception], ...] = (*_DAMAGE, *others, OSError, ValueError)
    try:
        yield
    except kinds as error:
        if getattr(error, "errno", None):
            raise  # Decompressors raise OSError too, but without a number.
        raise DataError(
            f"{location} is damaged or cut ({error})", advice="Download or copy it again."
        ) from error


class ArchiveIndex:
    """An archive's members, arranged as folders."""

    def __init__(self, location: str, stamp: int, max_bytes: int) -> None:
        self.location, self._stamp, self._max_bytes = location, stamp, max_bytes
        self._folders: dict[str, dict[str, Entry]] = {"": {}}
        self._links: dict[str, str] = {}
        self.repeated: set[str] = set()
        self.guessed_name = ""

    def add_file(self, name: str, size: int, place: int, *, is_bounded: bool = True) -> None:
        if size > self._max_bytes and is_bounded:
            raise DataError(
                f"{self.location}: {name} unpacks to {byte_size(size)}, "
                f"and --max-bytes allows {byte_size(self._max_bytes)}"
            )
        self._put(self._path(name), Entry("", "file", size, self._stamp, place))

    def find(self, name: str) -> Entry | None:
        folder, _, name = self._path(name).rpartition("/")
        return self._folders.get(folder, {}).get(name)

    def add_folder(self, name: str) -> None:
        self._make_folder(self._path(name))

    def add_special_file(self, name: str) -> None:
        self._put(self._path(name), Entry("", "special file"))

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
            entry = self._folders.get(folder, {}).get(name) if target else _TOP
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
            self._put(path, Entry("", "folder", stamp=len(self._folders)))

    def _put(self, path: str, entry: Entry) -> None:
        folder, _, name = path.rpartition("/")
        self._make_folder(folder)
        if name in self._folders[folder] and path not in self._links:
            self.repeated.add(path)
        self._folders[folder][name] = entry._replace(name=name)
