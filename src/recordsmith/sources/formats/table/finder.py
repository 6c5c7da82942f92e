"""From a table's path or id to the files that it means."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.table.text import BadRow, Row
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.stacks import group_stacks, without_extension
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.walk import is_clutter
from recordsmith.storage import Entry
from recordsmith.text import from_os_name, to_os_name

_ROWS_TRIED = 20

_Meanings = dict[str, list[Entry] | str]
"""The files that each name or id in a folder stands for; or why it stands for nothing usable."""


class Finder:
    """Lists each folder once, however many rows lead into it."""

    def __init__(self, tree: Tree, options: SourceOptions) -> None:
        self._tree, self._options = tree, options
        self._meanings_in = cache(self._meanings)
        self._folders_in = cache(self._folders)
        self._pictures: dict[str, int] = {}

    def find(self, folder: str, cell: str) -> tuple[str, list[Entry]]:
        """The item's name within the tree, and its files."""
        path = posixpath.normpath(self._relative(cell) if os.path.isabs(cell) else folder + cell)
        parent, _, name = path.rpartition("/")
        meanings, stem = self._meanings_in(parent), nfc(without_extension(name))
        is_stack = bool(self._options.stack_channels)
        found = meanings.get(stem if is_stack else nfc(name))
        if found is None:
            raise BadRow("no such file" + " (check its extension)" * (stem in meanings))
        if isinstance(found, str):
            raise BadRow(found)
        if max(file.size for file in found) > self._options.max_bytes:
            raise BadRow("is larger than --max-bytes allows")
        return without_extension(path) if is_stack else found[0].name, found

    def images_folder(self, rows: Sequence[Row], base: str, where: str) -> str:
        """The folder that the paths start from: `base`, or a usual place below it."""
        sample = rows[:: max(1, len(rows) // _ROWS_TRIED)]
        for folder in self._usual_folders(base, where):
            if any(self._complaint(folder, row) is None for row in sample):
                return folder
        if rows and all(self._complaint(base, row) for row in rows):
            raise DataError(
                f"{where}: none of its images can be found. Line {rows[0].line}, {rows[0].path}: "
                f"{self._complaint(base, rows[0])}",
                advice="Give their folder with --images, or check --path-column.",
            )
        return base

    def pictures_beside(self, names: Sequence[str]) -> int:
        """How many pictures the folders of these files hold, themselves included."""
        return sum(self._pictures[folder] for folder in {n[: n.rfind("/") + 1] for n in names})

    def _usual_folders(self, base: str, where: str) -> Iterator[str]:
        yield base
        stem = posixpath.splitext(storage.split(where)[1])[0]
        split = split_within(stem) or TRAIN
        inner = [e.name for e in self._tree.children(base[:-1]) if e.kind == "folder"]
        inner = [name for name in inner if not is_clutter(name)]
        # Ids often start anew in each split, so another split's folder would give other images.
        lone = inner if len(inner) == 1 and split_within(inner[0]) in (None, split) else []
        for name in (stem, f"{stem}_images", split, f"{split}_images", "images", *lone):
            yield f"{base}{name}/"
            yield f"{base}{name}/{name}/"  # As unzipping often leaves it.

    def _complaint(self, folder: str, row: Row) -> str | None:
        try:
            self.find(folder, row.path)
        except BadRow as complaint:
            return str(complaint)
        return None

    def _relative(self, path: str) -> str:
        location = self._tree.location or "."
        if self._tree.is_archive or storage.is_url(location):
            raise BadRow("is an absolute path, which cannot lead into an archive or a bucket")
        relative = os.path.relpath(to_os_name(path), location)
        if relative.startswith(".."):  # From a linked folder, '..' is the target's parent.
            relative = os.path.relpath(to_os_name(path), os.path.realpath(location))
        return from_os_name(relative).replace(os.sep, "/")

    def _meanings(self, folder: str) -> _Meanings:
        prefix = self._as_stored(folder) + "/" if folder else ""
        entries = sorted(e for e in self._tree.children(prefix[:-1]) if e.kind == "file")
        files = {entry.name: entry._replace(name=prefix + entry.name) for entry in entries}
        pictures = [f for n, f in files.items() if has_picture_extension(n) and not is_clutter(n)]
        self._pictures[prefix] = len(pictures)
        if channels := self._options.stack_channels:
            stacks = group_stacks(pictures, channels)
            by_path: _Meanings = {**dict(stacks.rejected), **stacks.files}
        else:
            by_path = _by_id(pictures) | {file.name: [file] for file in files.values()}
        return {nfc(path.removeprefix(prefix)): found for path, found in by_path.items()}

    def _as_stored(self, folder: str) -> str:
        """The folder's path in the Unicode form that the tree has."""
        if folder.isascii():
            return folder
        parent, _, name = folder.rpartition("/")
        parent = self._as_stored(parent)
        stored = self._folders_in(parent)
        return posixpath.join(parent, stored.get(name) or stored.get(nfc(name), name))

    def _folders(self, parent: str) -> dict[str, str]:
        """Their names, by the composed form and by their own."""
        names = [entry.name for entry in self._tree.children(parent) if entry.kind == "folder"]
        return {nfc(name): name for name in names} | {name: name for name in names}


def _by_id(pictures: list[Entry]) -> _Meanings:
    by_id = defaultdict(list)
    for file in pictures:
        by_id[without_extension(file.name)].append(file)
    return {name: files if len(files) == 1 else _ambiguous(files) for name, files in by_id.items()}


def _ambiguous(files: list[Entry]) -> str:
    return f"could be {' and '.join(file.name for file in files)}; add the extension"
