"""Sorts all the files of a tree into pictures, clutter and the rest."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.images.identify import (
    HEAD_BYTES,
    has_picture_extension,
    is_lfs_pointer,
    is_picture,
)
from recordsmith.sources.tree.files import Files, Tree
from recordsmith.storage import Entry
from recordsmith.text import byte_size, from_os_name, nfc, to_os_name

_CLUTTER = frozenset(
    {
        *("__macosx", "__pycache__", "@eadir", "#recycle", "$recycle.bin", "lost+found"),
        *("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "system volume information"),
    }
)
_UNREADABLE = {
    "dead link": "a link that leads nowhere",
    "special file": "a device or pipe, not a file",
}
_OTHERS_KEPT = 10_000
"""No more other files of one folder are kept: so many are annotations, not batches or tables."""
_AT_ONCE = 512
_DEEPEST = 200


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


class OwnOutput(NamedTuple):
    """Recognises the files that this pack writes, so that they are not taken for its input."""

    folder: str
    """The path is absolute."""
    holds: Callable[[str], bool]


@dataclass(frozen=True, eq=False)
class Node:
    """A folder with all that lies below it."""

    path: str
    """The path is within the tree, as in '' or 'train/cat/'."""
    pictures: Files
    rejected: list[Skipped]
    others: list[Entry]
    folders: list["Node"]
    picture_count: int
    """The count includes the folders below."""

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]

    @property
    def has_pictures(self) -> bool:
        return self.picture_count > 0

    @property
    def picture_folders(self) -> list["Node"]:
        """Return the folders directly in it that lead to pictures."""
        return [folder for folder in self.folders if folder.has_pictures]

    @property
    def is_notes(self) -> bool:
        """Return whether the folder holds files, none of which is meant as a picture."""
        nodes = list(self.all())
        return any(n.others for n in nodes) and not any(n.pictures or n.rejected for n in nodes)

    def all(self) -> Iterator["Node"]:
        yield self
        for folder in self.folders:
            yield from folder.all()

    def all_pictures(self) -> Files:
        return Files.joined(node.pictures for node in self.all())

    def picture_names(self) -> Iterator[str]:
        return (name for node in self.all() for name in node.pictures.names)

    def all_rejected(self) -> list[Skipped]:
        return [row for node in self.all() for row in node.rejected]

    def every_picture(self) -> list[str]:
        """Return the paths of its pictures, also of those that are already known to be bad."""
        return [*self.picture_names(), *(name for name, _ in self.all_rejected())]


@dataclass(frozen=True, eq=False)
class Inventory:
    tree: Tree
    root: Node
    passed_over: Mapping[str, int]
    """Files that are not pictures are counted by kind."""
    warnings: tuple[str, ...]

    def others(self) -> list[Entry]:
        """Return the files that are not pictures, up to a limit for each folder."""
        return [file for node in self.root.all() for file in node.others]

    def all_others(self) -> list[Entry]:
        """Return every file that is not a picture. Crowded folders are listed again for that."""
        files = []
        for node in self.root.all():
            if len(node.others) < _OTHERS_KEPT:
                files += node.others
                continue
            pictures = {*node.pictures.names, *(name for name, _ in node.rejected)}
            files += [e for e in self.entries(node) if e.kind == "file" and e.name not in pictures]
        return files

    def entries(self, node: Node) -> list[Entry]:
        """List a folder again, with paths for names."""
        entries = sorted(self.tree.children(node.path.rstrip("/")))
        return [e._replace(name=node.path + e.name) for e in entries if not is_clutter(e.name)]


def take_inventory(tree: Tree, max_bytes: int, output: OwnOutput | None = None) -> Inventory:
    walker = _Walker(tree, max_bytes, output)
    root = walker.visit("", _identities_above(tree))
    return Inventory(tree, root, dict(+walker.passed_over), tuple(walker.warnings))


class _Walker:
    def __init__(self, tree: Tree, max_bytes: int, output: OwnOutput | None) -> None:
        self._tree, self._max_bytes, self._output = tree, max_bytes, output
        self._output_path = output and _path_within(tree, output.folder)
        self.passed_over = Counter[str]()
        self.warnings: list[str] = []

    def visit(self, path: str, ancestors: frozenset[int]) -> Node:
        if path.count("/") > _DEEPEST:
            raise DataError(f"{self._tree.shown(path[:80])}... nests folders {_DEEPEST} deep")
        entries = self._wanted(path)
        folders = [
            node
            for entry in entries
            if entry.kind == "folder" and (node := self._enter(path, entry, ancestors))
        ]
        rejected = list(self._unreadable(path, entries))
        parts, others = [], list[Entry]()
        for chunk in _drained(entries):
            pictures, rest = self._sorted_out(path, [e for e in chunk if e.kind == "file"])
            parts.append(Files.of([e for e in pictures if e.size <= self._max_bytes], path))
            rejected += [
                Skipped(path + e.name, f"{byte_size(e.size)} is more than --max-bytes allows")
                for e in pictures
                if e.size > self._max_bytes
            ]
            self.passed_over["other files"] += len(rest)
            others += [e._replace(name=path + e.name) for e in rest[: _OTHERS_KEPT - len(others)]]
        files = Files.joined(parts)
        count = len(files) + sum(folder.picture_count for folder in folders)
        return Node(path, files, rejected, others, folders, count)

    def _wanted(self, path: str) -> list[Entry]:
        entries = self._tree.children(path.rstrip("/"))
        if self._output and path == self._output_path:
            entries = [e for e in entries if not self._output.holds(to_os_name(e.name))]
        wanted = [e for e in entries if not is_clutter(e.name)]
        self.passed_over["hidden or system files"] += len(entries) - len(wanted)
        wanted.sort(key=lambda entry: entry.name)
        wanted.sort(key=lambda entry: nfc(entry.name))
        return wanted

    def _enter(self, path: str, entry: Entry, ancestors: frozenset[int]) -> Node | None:
        path = f"{path}{entry.name}/"
        if entry.stamp and entry.stamp in ancestors:
            self.warnings.append(f"{path[:-1]} is a link that loops back; it was not followed")
            return None
        node = self.visit(path, ancestors | {entry.stamp})
        is_for_output = self._output_path is not None and self._output_path.startswith(path)
        return None if is_for_output and not node.has_pictures else node

    def _sorted_out(self, path: str, files: list[Entry]) -> tuple[list[Entry], list[Entry]]:
        """Return the files that are pictures by name or by content, and the rest."""
        rest = {entry.name: entry for entry in files if not has_picture_extension(entry.name)}
        # A bucket may refuse to read a range of an empty file.
        unsure = [entry for entry in rest.values() if entry.size]
        named = [entry._replace(name=path + entry.name) for entry in unsure]
        heads = self._tree.reader.read(named, HEAD_BYTES) if named else []
        for entry, head in zip(unsure, heads, strict=True):
            if is_picture(head) or (is_lfs_pointer(head) and "." not in entry.name):
                del rest[entry.name]
        return [entry for entry in files if entry.name not in rest], list(rest.values())

    def _unreadable(self, path: str, entries: list[Entry]) -> Iterator[Skipped]:
        for entry in entries:
            if entry.kind in _UNREADABLE:
                # Without an extension it could stand for a picture, or for a whole class.
                if has_picture_extension(entry.name) or "." not in entry.name:
                    yield Skipped(path + entry.name, _UNREADABLE[entry.kind])
                else:
                    self.warnings.append(f"{path}{entry.name} is a {entry.kind}; passed over")


def _drained(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Empty the list in chunks, so that a folder of a million files is not held twice."""
    entries.reverse()
    while entries:
        yield [entries.pop() for _ in range(min(_AT_ONCE, len(entries)))]


def _identities_above(tree: Tree) -> frozenset[int]:
    """Return the stamps of the top and of the folders above it, to which no link may lead."""
    if tree.is_archive or storage.is_url(tree.location):
        return frozenset({1})  # The stamp of an archive's top.
    paths = [os.path.realpath(tree.location)]
    while os.path.dirname(paths[-1]) != paths[-1]:
        paths.append(os.path.dirname(paths[-1]))
    return frozenset(entry.stamp for path in paths if (entry := storage.info(path)))


def _path_within(tree: Tree, folder: str) -> str | None:
    root, inner = (real_folder(place) for place in (tree.location, folder))
    return from_os_name(inner.removeprefix(root)) if inner.startswith(root) else None


def real_folder(place: str) -> str:
    """Return one spelling for all the ways to name a folder or an archive. It ends in a slash."""
    real = place if storage.is_url(place) else os.path.realpath(place).replace(os.sep, "/")
    return real.rstrip("/") + "/"
