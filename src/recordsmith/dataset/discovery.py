"""Finds the files of whatever a user names as a dataset."""

import fnmatch
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from recordsmith import storage
from recordsmith.dataset import loose_files
from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.folder import Folder
from recordsmith.dataset.naming import MANIFEST_SUFFIX, Output, is_sidecar
from recordsmith.errors import UsageError
from recordsmith.options import Datasets
from recordsmith.text import listed


def discover(datasets: Datasets) -> list[DatasetFiles]:
    """Return one dataset for each manifest, and one for any other files or for nothing found."""
    is_one = isinstance(datasets, str | os.PathLike) or not isinstance(datasets, Iterable)
    paths: Any = [datasets] if is_one else datasets
    locations = [storage.locate(path) for path in list(paths) or ["."]]
    search, on_web = _Search(), {}
    if urls := list(filter(storage.is_web, locations)):
        from recordsmith.dataset.web_folder import web_folders  # urllib is slow to import.

        on_web = web_folders(urls)
    for location in locations:
        if location in on_web:
            search.add_from_web(location, *on_web[location])
        else:
            search.add(location)
    return search.datasets(listed(locations, 2), is_one_file=_is_one_file(locations))


def discover_one(datasets: Datasets) -> DatasetFiles:
    found = discover(datasets)
    if len(found) > 1:
        raise UsageError(
            f"there are {len(found)} datasets here: {listed(dataset.name for dataset in found)}",
            advice="Name one of them.",
        )
    return found[0]


def _is_one_file(locations: Sequence[str]) -> bool:
    if len(locations) > 1:
        return False
    if storage.is_web(locations[0]):
        return True
    entry = storage.info(locations[0])
    return entry is not None and entry.kind == "file"


def _is_glob(text: str) -> bool:
    return re.search(r"[*?[]", text) is not None


class _Search:
    def __init__(self) -> None:
        self._folders: dict[str, Folder] = {}
        self._whole: dict[tuple[Folder, str], None] = {}
        """The datasets with these stems were named as a whole, in this order."""
        self._picked: dict[tuple[Folder, str], set[str]] = defaultdict(set)
        """These shards were named one by one. Each set is filed under its dataset's stem."""
        self._loose: dict[tuple[Folder, str], None] = {}
        """The files with these names belong to no manifest."""

    def add(self, location: str) -> None:
        entry = storage.info(location)
        if entry and entry.kind == "folder":
            self._add_folder(location)
            return
        path, name = storage.split(location)
        folder = self._folder(path)
        if entry and entry.kind == "file":
            folder.files.setdefault(name, entry.size)  # A listing may lag, or spell it otherwise.
        if not self._add_name(folder, name) and not (_is_glob(location) and self._glob(location)):
            reason = f"is a {entry.kind}" if entry else "does not exist"
            raise UsageError(
                f"{location} {'matches no file' if _is_glob(location) else reason}",
                advice="Give the OUTPUT of `pack`, a manifest, a shard, a glob or a folder.",
            )

    def add_from_web(self, url: str, folder: Folder, name: str) -> None:
        if self._add_name(folder, name):
            return
        if "*" in url.partition("?")[0]:
            raise storage.cannot_list(url)
        raise UsageError(
            f"{url} does not exist", advice="Give the OUTPUT of `pack`, a manifest or a shard."
        )

    def datasets(self, name: str, *, is_one_file: bool) -> list[DatasetFiles]:
        datasets = [folder.dataset(stem) for folder, stem in self._whole]
        datasets += [
            folder.dataset(stem, names)
            for (folder, stem), names in self._picked.items()
            if (folder, stem) not in self._whole
        ]
        loose = [one for one in self._loose if not loose_files.is_other_container(*one)]
        if self._loose and not (loose or datasets):
            folder, file = next(iter(self._loose))
            raise loose_files.no_records(folder.path_of(file))
        if loose or not datasets:
            datasets.append(loose_files.dataset(name, loose, check_series=not is_one_file))
        return datasets

    def _folder(self, path: str) -> Folder:
        key = storage.absolute(path).rstrip("/")
        if key not in self._folders:
            self._folders[key] = Folder("" if path == "." else path)
        return self._folders[key]

    def _add_folder(self, path: str) -> None:
        folder = self._folder(path)
        if not self._take_all(folder):
            for name in folder.subfolders:
                self._take_all(self._folder(folder.path_of(name)))

    def _take_all(self, folder: Folder) -> bool:
        loose = loose_files.record_files(folder, [n for n in folder.files if not folder.owner(n)])
        self._whole.update({(folder, stem): None for stem in folder.stems})
        self._loose.update({(folder, name): None for name in loose})
        return bool(folder.stems or loose)

    def _add_name(self, folder: Folder, name: str) -> bool:
        is_file = name in folder.files
        output = Output.from_name(folder.path, name)
        if is_file and name.endswith(MANIFEST_SUFFIX):
            self._whole[folder, name.removesuffix(MANIFEST_SUFFIX)] = None
        elif output.stem in folder.stems and (not is_file or folder.owner(name) == output.stem):
            if is_file and output.extension != folder.extension_of(output.stem):
                self._add_file(folder, name)  # A numbered shard, whose stem is the dataset's too.
            elif not is_file and not folder.could_be_output(output):
                return False
            else:
                self._whole[folder, output.stem] = None
        elif is_file:
            self._add_file(folder, name)
        else:
            series = folder.series_named(output)
            for member in series:
                self._add_file(folder, member)
            return bool(series)
        return True

    def _add_file(self, folder: Folder, name: str) -> None:
        if stem := folder.owner(name):
            self._picked[folder, stem].add(name)
        else:
            self._loose[folder, name] = None

    def _glob(self, pattern: str) -> bool:
        path, name_pattern = storage.split(pattern.rstrip("/"))
        is_found = False
        for folder in self._matching_folders(path):
            names = fnmatch.filter({*folder.files, *folder.listed_shards}, name_pattern)
            for name in sorted(name for name in names if not name.startswith(".")):
                if name.endswith(MANIFEST_SUFFIX):
                    self._add_name(folder, name)
                elif folder.owner(name) or not is_sidecar(name):
                    self._add_file(folder, name)
                is_found = True
            for name in fnmatch.filter(folder.subfolders, name_pattern):
                is_found |= self._take_all(self._folder(folder.path_of(name)))
        return is_found

    def _matching_folders(self, pattern: str) -> Iterator[Folder]:
        if not _is_glob(pattern) or storage.info(pattern):
            yield self._folder(pattern)
            return
        path, name_pattern = storage.split(pattern)
        for parent in self._matching_folders(path):
            if name_pattern == "**":
                yield from self._with_descendants(parent)
                continue
            for name in fnmatch.filter(parent.subfolders, name_pattern):
                yield self._folder(parent.path_of(name))

    def _with_descendants(self, folder: Folder) -> Iterator[Folder]:
        yield folder
        for name in folder.subfolders:
            if not os.path.islink(folder.path_of(name)):
                yield from self._with_descendants(self._folder(folder.path_of(name)))
