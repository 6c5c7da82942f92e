"""Which picture a list or an annotation means by a name, or by a path from another machine."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import lru_cache

from recordsmith.dataset.naming import split_within, usual_split
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.folders.names import means_annotations
from recordsmith.sources.paths import common_folder, folder_of, without_extension


class PictureNames:
    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = {path: bare_name(path) for path in paths}
        self._by_name = defaultdict(list)
        for path, name in self.paths.items():
            self._by_name[name].append(path)

    def called(self, path: str) -> list[str]:
        """Those that have its name, in any folder and with any extension."""
        return self._by_name.get(bare_name(path), [])

    def named(self, line: str, folder: str) -> str | None:
        """The one that a list in `folder` means by an id or a path."""
        line = line.replace("\\", "/")
        if path := known_end(line, folder, self.paths):
            return path
        best = likeliest([p for p in self.called(line) if may_share_split(p, line)], folder, line)
        return best[0] if len(best) == 1 else None


def bare_name(path: str) -> str:
    return nfc(without_extension(path.rpartition("/")[2]))


def known_end(path: str, folder: str, known: Container[str]) -> str | None:
    """The longest end of a path that is known, from the folder or from the top."""
    parts = path.split("/")
    for start, part in enumerate(parts):
        for base in (folder, ""):
            if (tried := posixpath.normpath(base + "/".join(parts[start:]))) in known:
                return tried
        if usual_split(part):  # Without it, the path would lead into another split.
            break
    return None


def may_share_split(one: str, other: str) -> bool:
    return _have_one_split(folder_of(one), folder_of(other))


@lru_cache(maxsize=1024)
def _have_one_split(*folders: str) -> bool:
    shared = len(common_folder(folders))
    return len({innermost_split(folder[shared:]) for folder in folders} - {None}) < 2


@lru_cache(maxsize=1024)
def innermost_split(folder: str) -> str | None:
    return next(filter(None, map(split_within, reversed(folder.split("/")))), None)


def likeliest(paths: list[str], folder: str, stated: str) -> list[str]:
    """Of pictures with one bare name, those that a file in `folder` may mean by `stated`."""
    if len(paths) < 2:
        return paths
    own, name = {*folder.split("/")[:-1]}, posixpath.basename(stated)
    folders = {path: {*path.split("/")[:-1]} for path in paths}
    # Masks are named like their images, and often lie nearer to the file.
    paths = [p for p in paths if not any(map(means_annotations, folders[p] - own))] or paths
    paths = [p for p in paths if posixpath.basename(p) == name] or paths
    most = max(len(folders[path] & own) for path in paths)
    paths = [p for p in paths if len(folders[p] & own) == most]
    return [p for p in paths if folder_of(p) == folder] or paths
