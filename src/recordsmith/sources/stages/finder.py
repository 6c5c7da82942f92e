"""Finds the files that a table's paths name, and the folder from which those paths start."""

import errno
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cache
from itertools import islice

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.paths import common_folder, folder_of, own_name, stem_of, without_extension
from recordsmith.sources.tables.lines import BadRow
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.inventory import is_clutter
from recordsmith.sources.tree.stacks import group_stacks
from recordsmith.sources.vocabulary import may_mean_images, means_annotations, words_of
from recordsmith.storage import Entry
from recordsmith.text import from_os_name, nfc, to_os_name

_Listing = dict[str, list[Entry] | str]
"""This maps each name or id in a folder to its files, or to the reason why it cannot be used."""
_TRIED = 20
_DEEPEST = 3
_MOST_FOLDERS = 2000


class Finder:
    """Finds files by the paths in a table. It lists each folder only once."""

    def __init__(self, tree: Tree, options: SourceOptions) -> None:
        self.tree, self._channels, self._max_bytes = tree, options.stacked, options.byte_limit
        self.folder = ""
        """The paths start from this folder."""
        self._dropped = ""
        """This is cut from the start of each path, which then starts from `folder`."""
        self._spread: dict[str, list[str]] = {}
        """This gives the folders that hold each name, if the table leaves the folders out."""
        self.children = cache(tree.children)
        self._listing_of = cache(self._listing)
        self._folders_in = cache(self._folders)
        self._pictures: dict[str, int] = {}

    def starting_at(self, folder: str, dropped: str = "") -> "Finder":
        finder = copy(self)
        finder.folder, finder._dropped = folder, dropped
        return finder

    def spread_over(self, folders: Sequence[str]) -> "Finder":
        spread = defaultdict(list)
        for folder in folders:
            for name in self._listing_of(folder[:-1]):
                spread[name].append(folder)
        holding = {folder for holders in spread.values() for folder in holders}
        finder = self.starting_at(common_folder(holding or [""]))
        finder._spread = spread
        return finder

    @property
    def is_spread(self) -> bool:
        return bool(self._spread)

    def _path_of(self, cell: str) -> str:
        cell = cell.removeprefix(self._dropped)
        if os.path.isabs(cell):
            below = posixpath.normpath(self.folder + cell.lstrip("/"))  # A slash may mean the top.
            is_below = self._look_up(below) is not None
            return below if is_below else posixpath.normpath(self._relative(cell))
        folder, *others = self._spread.get(self._key(cell)) or [self.folder]
        if others:
            raise BadRow(f"could be in {folder} or in {others[0]}; say which with --images")
        return posixpath.normpath(folder + cell)

    def find(self, cell: str) -> tuple[str, list[Entry]]:
        """Return the image's path within the tree and its files, or raise BadRow."""
        path = self._path_of(cell)
        found = self._look_up(path)
        if found is None:
            has_other = self._look_up(without_extension(path)) is not None
            raise BadRow("no such file (check its extension)" if has_other else "no such file")
        if isinstance(found, str):
            raise BadRow(found)
        if max(file.size for file in found) > self._max_bytes:
            raise BadRow("is larger than --max-bytes allows")
        return without_extension(path) if self._channels else found[0].name, found

    def has(self, cell: str) -> bool:
        return self.complaint(cell) is None

    def complaint(self, cell: str) -> str | None:
        try:
            self.find(cell)
        except BadRow as complaint:
            return str(complaint)
        return None

    def pictures_beside(self, paths: Iterable[str]) -> dict[str, int]:
        """Count the pictures in each folder that holds one of these files."""
        folders = set(map(folder_of, paths))
        return {
            storage.absolute(self.tree.shown(folder)): count
            for folder, count in self._pictures.items()
            if folder in folders
        }

    def _key(self, name: str) -> str:
        return nfc(without_extension(name) if self._channels else name)

    def _look_up(self, path: str) -> list[Entry] | str | None:
        parent, _, name = path.rpartition("/")
        try:
            return self._listing_of(parent).get(self._key(name))
        except OSError as error:
            if error.errno != errno.ENAMETOOLONG:  # The cell may be a long text, and no path.
                raise
            return None

    def _relative(self, path: str) -> str:
        location = self.tree.location or "."
        if self.tree.is_archive or storage.is_url(location):
            raise BadRow("is an absolute path, which cannot lead into an archive or a bucket")
        relative = os.path.relpath(to_os_name(path), location)
        if relative.startswith(".."):  # From a linked folder, '..' is the target's parent.
            relative = os.path.relpath(to_os_name(path), os.path.realpath(location))
        return from_os_name(relative).replace(os.sep, "/")

    def _listing(self, folder: str) -> _Listing:
        prefix = self._as_stored(folder) + "/" if folder else ""
        entries = sorted(e for e in self.children(prefix[:-1]) if e.kind == "file")
        files = {entry.name: Entry(prefix + entry.name, *entry[1:]) for entry in entries}
        pictures = [f for n, f in files.items() if has_picture_extension(n) and not is_clutter(n)]
        self._pictures[prefix] = len(pictures)
        if self._channels:
            stacks = group_stacks(pictures, self._channels)
            by_path: _Listing = {**dict(stacks.rejected), **stacks.files}
        else:
            by_path = _by_id(pictures) | {file.name: [file] for file in files.values()}
        return {nfc(path.removeprefix(prefix)): found for path, found in by_path.items()}

    def _as_stored(self, folder: str) -> str:
        """Return the folder's path in the Unicode form that the tree has."""
        if folder.isascii():
            return folder
        parent, _, name = folder.rpartition("/")
        parent = self._as_stored(parent)
        stored = self._folders_in(parent)
        return posixpath.join(parent, stored.get(name) or stored.get(nfc(name), name))

    def _folders(self, parent: str) -> dict[str, str]:
        """Return the stored names of its folders, by their composed form and by themselves."""
        names = [entry.name for entry in self.children(parent) if entry.kind == "folder"]
        return {nfc(name): name for name in names} | {name: name for name in names}


def _by_id(pictures: list[Entry]) -> _Listing:
    by_id = defaultdict(list)
    for file in pictures:
        by_id[without_extension(file.name)].append(file)
    return {name: files if len(files) == 1 else _ambiguous(files) for name, files in by_id.items()}


def _ambiguous(files: list[Entry]) -> str:
    return f"could be {' and '.join(file.name for file in files)}; add the extension"


def finder_for(
    finder: Finder, paths: Sequence[str], table: str, split: str | None
) -> Finder | None:
    """Return a finder that starts where the paths do. `table` is the path of their file."""
    sample = paths[:: max(1, len(paths) // _TRIED)]
    stem = stem_of(table)
    split = split_within(stem) or split
    # Ids often start anew in each split, but validation images are often drawn from train's.
    for own in dict.fromkeys([split or TRAIN, "test" if split == "test" else TRAIN]):
        for found in _finders(finder, folder_of(table), stem, own, sample):
            if any(map(found.has, sample)):
                return found
    return None


def _finders(
    finder: Finder, base: str, stem: str, split: str, sample: Sequence[str]
) -> Iterator[Finder]:
    tree, above = finder.tree, folder_of(base[:-1])
    yield from map(finder.starting_at, _usual_folders(tree, base, stem, split))
    if base:
        yield from (finder.starting_at(f"{above}{name}/") for name in _usual_names(stem, split))
    tops = _folders_in(tree, base, split)
    has_folders = all("/" in path.lstrip("/") for path in sample)  # So no match is by chance.
    beside = _folders_in(tree, above, split) if base else []
    beside = [folder for folder in beside if has_folders or may_mean_images(_name(folder))]
    for roots in (tops, [folder for folder in beside if folder != base]):
        below = (inner for root in roots for inner in _all_below(tree, root, split, _DEEPEST))
        folders = list(islice(below, _MOST_FOLDERS))
        if not any("/" in path for path in sample):
            yield finder.spread_over(folders)
            continue
        near = (finder.starting_at(f) for f in folders if f.count("/") <= base.count("/") + 2)
        if len(fitting := [found for found in near if any(map(found.has, sample))]) == 1:
            yield fitting[0]
    if base and all("/" in path for path in sample):
        yield finder.starting_at(above)
    # The paths may be those of another machine, or start above the table's own folder.
    own = _name(base) or own_name(tree.location)
    start, found, _ = f"/{sample[0] if sample else ''}".partition(f"/{own}/")
    if found:
        yield finder.starting_at(base, (start + found)[1:])


def _usual_names(stem: str, split: str) -> tuple[str, ...]:
    return stem, f"{stem}_images", split, f"{split}_images", "images"


def _usual_folders(tree: Tree, base: str, stem: str, split: str) -> Iterator[str]:
    yield base
    inner = [e.name for e in tree.children(base[:-1]) if e.kind == "folder"]
    inner = [name for name in inner if not is_clutter(name)]
    lone = inner if len(inner) == 1 and _may_hold(inner[0], split) else []
    for name in (*_usual_names(stem, split), *lone):
        yield f"{base}{name}/"
        yield f"{base}{name}/{name}/"  # As unzipping often leaves it.


def _all_below(tree: Tree, folder: str, split: str, depth: int) -> Iterator[str]:
    yield folder
    for inner in _folders_in(tree, folder, split) if depth > 1 else ():
        yield from _all_below(tree, inner, split, depth - 1)


def _folders_in(tree: Tree, folder: str, split: str) -> list[str]:
    names = sorted(entry.name for entry in tree.children(folder[:-1]) if entry.kind == "folder")
    return [f"{folder}{name}/" for name in names if not is_clutter(name) and _may_hold(name, split)]


def _may_hold(name: str, split: str) -> bool:
    """Rule out other splits and masks, whose files have the same names. 'no_mask' is a class."""
    is_for_masks = means_annotations(name) and words_of(name)[-1] not in ("mask", "images")
    return split_within(name) in (None, split) and not is_for_masks


def _name(folder: str) -> str:
    return posixpath.basename(folder[:-1])
