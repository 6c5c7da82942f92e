"""Defines a tree of files, its readers, and a compact listing of many files."""

import shutil
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import BinaryIO, NamedTuple, Protocol

import numpy as np
import numpy.typing as npt

from recordsmith import storage
from recordsmith.sources.tree.scratch import Blob, spool
from recordsmith.storage import Entry
from recordsmith.text import from_os_name, to_os_name

Numbers = npt.NDArray[np.int64]
_PLACES = 1 << 43
"""A file's place is its shard's number times this, plus its place within the shard."""


class ContentReader(Protocol):
    """Reads the contents of files. It is sent to the workers, so it must be small."""

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]: ...


class Reader(ContentReader, Protocol):
    """Reads the files of a tree, which may be too large to read at once."""

    def open(self, file: Entry) -> BinaryIO: ...

    def in_place(self, file: Entry) -> tuple[Blob, int] | None:
        """Return the local file and offset at which a file's plain bytes lie, if there is one."""


class Tree(NamedTuple):
    location: str
    reader: Reader
    children: Callable[[str], list[Entry]]
    """The function lists a folder's entries by their own names. The top folder is ''."""
    is_archive: bool = False
    is_glob: bool = False
    repeated: Container[str] = ()
    """An archive has these paths several times. The last member stands for each."""
    guessed_name: str = ""
    """If the encoding of an archive's names had to be guessed, this is an example."""

    def shown(self, path: str) -> str:
        """Return a path within the tree as a message shows it."""
        return storage.join(self.location, path.rstrip("/")) if path else self.location

    def source_name(self, path: str, wrapper: str) -> str:
        """Return a file's name in the records, without an archive's wrapper or a URL's query."""
        if self.is_archive:
            return path.removeprefix(wrapper)
        return path.partition("?")[0] if self.location.startswith(("http:", "https:")) else path

    def find(self, path: str) -> Entry | None:
        folder, _, name = path.rpartition("/")
        files = (entry for entry in self.children(folder) if entry.kind == "file")
        return next((entry._replace(name=path) for entry in files if entry.name == name), None)


class FolderReader(NamedTuple):
    root: str

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]:
        return storage.store_for(self.root).read_many(self._paths(files), size)

    def open(self, file: Entry) -> BinaryIO:
        return storage.open_file(self._paths([file])[0])

    def in_place(self, file: Entry) -> tuple[Blob, int] | None:
        return None if storage.is_url(self.root) else (Blob(self._paths([file])[0]), 0)

    def _paths(self, files: Sequence[Entry]) -> list[str]:
        if storage.is_web(self.root):  # A query stays at the end.
            return [storage.join(self.root, file.name) for file in files]
        prefix = storage.join(self.root, "")
        return [prefix + _as_located(file.name, prefix) for file in files]


def folder_tree(location: str) -> Tree:
    """Return the tree of a folder, whose names are the same text in the C locale as under UTF-8."""

    def children(folder: str) -> list[Entry]:
        path = storage.join(location, _as_located(folder, location)) if folder else location
        return [
            entry if entry.name.isascii() else entry._replace(name=from_os_name(entry.name))
            for entry in storage.entries(path)
        ]

    return Tree(location, FolderReader(storage.absolute(location)), children)


def _as_located(name: str, location: str) -> str:
    return name if name.isascii() or storage.is_url(location) else to_os_name(name)


def local_bytes(reader: Reader, file: Entry, scratch: str) -> tuple[Blob, int]:
    """Return a local file that holds a file's bytes, and their offset there."""
    return reader.in_place(file) or (spool(scratch, partial(_copy_file, reader, file)), 0)


def local_file(tree: Tree, file: Entry, scratch: str) -> Blob:
    """Return a local file that holds a file's bytes and nothing else."""
    if not tree.is_archive:
        blob, _ = local_bytes(tree.reader, file, scratch)
        return blob
    return spool(scratch, partial(_copy_file, tree.reader, file))


def _copy_file(reader: Reader, file: Entry, target: BinaryIO) -> None:
    with reader.open(file) as source:
        shutil.copyfileobj(source, target, 1 << 20)


@dataclass(frozen=True)
class Files:
    """Holds many entries as columns, in a third of the memory."""

    names: list[str]
    facts: Numbers
    """Each file has a row with its size, stamp and place."""

    @classmethod
    def of(cls, entries: Sequence[Entry], prefix: str = "") -> "Files":
        rows = map(attrgetter("size", "stamp", "place"), entries)
        facts = np.fromiter(rows, (np.int64, 3), len(entries))
        return cls([prefix + entry.name for entry in entries], facts)

    @classmethod
    def joined(cls, parts: Iterable["Files"]) -> "Files":
        parts = [cls.of(()), *parts]
        names = [name for part in parts for name in part.names]
        return cls(names, np.concatenate([part.facts for part in parts]))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def sizes(self) -> Numbers:
        return self.facts[:, 0]

    def take(self, numbers: Numbers) -> "Files":
        return Files([self.names[number] for number in numbers.tolist()], self.facts[numbers])

    def entries(self) -> list[Entry]:
        rows = zip(self.names, self.facts.tolist(), strict=True)
        return [Entry(name, "file", *facts) for name, facts in rows]


class JoinedReader(NamedTuple):
    """Joins the readers of several shards. Each must find a file by its place alone."""

    readers: tuple[Reader, ...]

    def read(self, files: Sequence[Entry], size: int | None = None) -> list[bytes]:
        by_shard = defaultdict(list)
        for number, file in enumerate(files):
            by_shard[file.place // _PLACES].append(number)
        contents = [b""] * len(files)
        for shard, numbers in by_shard.items():
            read = self.readers[shard].read([_within(files[n]) for n in numbers], size)
            for number, content in zip(numbers, read, strict=True):
                contents[number] = content
        return contents


def _within(file: Entry) -> Entry:
    return file._replace(place=file.place % _PLACES)


def joined_facts(shards: Sequence[Numbers]) -> Numbers:
    """Join the facts of each shard's `Files`, with the places that a `JoinedReader` needs."""
    facts = np.concatenate(shards)
    facts[:, 2] += np.repeat(np.arange(len(shards)) * _PLACES, [*map(len, shards)])
    return facts
