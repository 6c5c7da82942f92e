"""Sorts all the files of a tree into pictures, clutter and the rest."""

import os
import posixpath
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from recordsmith import storage
from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.images.identify import (
    HEAD_BYTES,
    has_picture_extension,
    is_lfs_pointer,
    is_picture,
)
from recordsmith.sources.classes import nfc
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Files, Tree
from recordsmith.storage import Entry
from recordsmith.text import byte_size, from_os_name, to_os_name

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
"""In one folder. More than this are annotations, and not CIFAR batches or label tables."""
_AT_ONCE = 512
_DEEPEST = 200
TABLE_EXTENSIONS = (".csv", ".tsv")
LIST_EXTENSIONS = (*TABLE_EXTENSIONS, ".txt", ".lst", ".list", ".jsonl", ".ndjson")
_TABLES_TRIED = 20
TEXTS_TRIED = 100


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def is_submission(path: str) -> bool:
    """Kaggle's sample_submission.csv has a table's columns, and made-up labels."""
    return "submission" in posixpath.basename(path).lower()


def is_list(file: Entry) -> bool:
    """Whether it could list images, by its name."""
    is_text = file.kind == "file" and file.size > 0 and file.name.lower().endswith(LIST_EXTENSIONS)
    return is_text and not is_submission(file.name)


def _drained(entries: list[Entry]) -> Iterator[list[Entry]]:
    """Empties the list as it goes, so that a folder of a million files is not held twice."""
    entries.reverse()
    while entries:
        yield [entries.pop() for _ in range(min(_AT_ONCE, len(entries)))]


@dataclass(frozen=True, eq=False)
class Node:
    """A folder."""

    path: str
    """Within the tree: '' or 'train/cat/'."""
    pictures: Files
    rejected: list[Skipped]
    others: list[Entry]
    folders: list["Node"]

    @property
    def name(self) -> str:
        return self.path.rstrip("/").rpartition("/")[2]

    def all(self) -> Iterator["Node"]:
        yield self
        for folder in self.folders:
            yield from folder.all()

    def picture_names(self) -> Iterator[str]:
        """Here and further down."""
        return (name for node in self.all() for name in node.pictures.names)

    @property
    def picture_count(self) -> int:
        return sum(len(node.pictures) for node in self.all())

    @property
    def has_pictures(self) -> bool:
        """Here or further down."""
        return any(len(node.pictures) for node in self.all())

    @property
    def is_notes(self) -> bool:
        """Whether it holds files, and none of them is meant as a picture."""
        nodes = list(self.all())
        return any(n.others for n in nodes) and not any(n.pictures or n.rejected for n in nodes)


@dataclass
class Walk:
    tree: Tree
    options: SourceOptions
    passed_over: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._output = self._output_within_tree()
        self.root = self._visit("", self._identities_above())

    def others(self) -> list[Entry]:
        """The files that are no pictures."""
        return [file for node in self.root.all() for file in node.others]

    def all_others(self) -> list[Entry]:
        """The same, and none is missing where a folder has more than the walk keeps."""
        files = []
        for node in self.root.all():
            if len(node.others) < _OTHERS_KEPT:
                files += node.others
                continue
            pictures = {*node.pictures.names, *(name for name, _ in node.rejected)}
            files += [e for e in self.entries(node) if e.kind == "file" and e.name not in pictures]
        return files

    def entries(self, node: Node) -> list[Entry]:
        """The folder listed again, by paths, since a node keeps only so many of its other files."""
        entries = sorted(self.tree.children(node.path.rstrip("/")))
        return [e._replace(name=node.path + e.name) for e in entries if not is_clutter(e.name)]

    def tables(self) -> list[Entry]:
        """The CSV and TSV files that lie nearest to the top."""
        files = [f for f in self.others() if f.name.lower().endswith(TABLE_EXTENSIONS)]
        files = [f for f in files if not is_submission(f.name)]
        depth = min((file.name.count("/") for file in files), default=0)
        return [file for file in files if file.name.count("/") == depth][:_TABLES_TRIED]

    def texts(self) -> list[Entry]:
        """Those that could list the images. A folder full of them describes images one by one."""
        files = []
        for node in self.root.all():
            some = [*filter(is_list, node.others)]
            files += some if len(some) <= TEXTS_TRIED else []
        return sorted(files, key=lambda file: file.name.count("/"))[:TEXTS_TRIED]

    def _visit(self, path: str, ancestors: frozenset[int]) -> Node:
        if path.count("/") > _DEEPEST:
            raise DataError(f"{self.tree.shown(path[:80])}... nests folders {_DEEPEST} deep")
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
            parts.append(Files.of([e for e in pictures if e.size <= self.options.max_bytes], path))
            rejected += [
                Skipped(
                    path + entry.name, f"{byte_size(entry.size)} is more than --max-bytes allows"
                )
                for entry in pictures
                if entry.size > self.options.max_bytes
            ]
            self.passed_over["other files"] += len(rest)
            others += [e._replace(name=path + e.name) for e in rest[: _OTHERS_KEPT - len(others)]]
        return Node(path, Files.joined(parts), rejected, others, folders)

    def _wanted(self, path: str) -> list[Entry]:
        entries = self.tree.children(path.rstrip("/"))
        if path == self._output:
            entries = [e for e in entries if not self.options.is_output(to_os_name(e.name))]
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
        node = self._visit(path, ancestors | {entry.stamp})
        is_for_output = self._output is not None and self._output.startswith(path)
        return None if is_for_output and not node.has_pictures else node

    def _sorted_out(self, path: str, files: list[Entry]) -> tuple[list[Entry], list[Entry]]:
        """Those that are pictures by name or by content, and the rest."""
        rest = {entry.name: entry for entry in files if not has_picture_extension(entry.name)}
        # A bucket may refuse to read a range of an empty file.
        unsure = [entry for entry in rest.values() if entry.size]
        named = [entry._replace(name=path + entry.name) for entry in unsure]
        heads = self.tree.reader.read(named, HEAD_BYTES) if named else []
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

    def _identities_above(self) -> frozenset[int]:
        """Of the top and the folders above it, to which a link must not lead back."""
        if self.tree.is_archive or storage.is_url(self.tree.location):
            return frozenset({1})  # The stamp of an archive's top.
        paths = [os.path.realpath(self.tree.location)]
        while os.path.dirname(paths[-1]) != paths[-1]:
            paths.append(os.path.dirname(paths[-1]))
        return frozenset(entry.stamp for path in paths if (entry := storage.info(path)))

    def _output_within_tree(self) -> str | None:
        if self.options.output_folder is None:
            return None
        root, output = (
            (place if storage.is_url(place) else os.path.realpath(place).replace(os.sep, "/"))
            for place in (self.tree.location, self.options.output_folder)
        )
        root, output = root.rstrip("/") + "/", output.rstrip("/") + "/"
        return from_os_name(output.removeprefix(root)) if output.startswith(root) else None
