"""The pictures of a tree, and which of them a file or a line means by its name."""

import posixpath
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import cache, lru_cache

from recordsmith.dataset.naming import split_within, usual_split
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.boxes.model import Annotation
from recordsmith.sources.formats.boxes.places import common_folder
from recordsmith.sources.formats.folders.names import means_annotations, means_images
from recordsmith.sources.paths import without_extension
from recordsmith.sources.walk import Walk


class Pictures:
    def __init__(self, walk: Walk) -> None:
        nodes = [*walk.root.all()]
        self._files = {file.name: file for node in nodes for file in node.pictures.entries()}
        self._faults = {name: why for node in nodes for name, why in node.rejected}
        self.paths = dict.fromkeys([*self._files, *self._faults])
        self._plain = cache(_plain_folder)
        self._by_stem, self._by_place = defaultdict(list), defaultdict(list)
        for path in self.paths:
            folder, stem = _parts(path)
            self._by_stem[stem].append(path)
            self._by_place[self._plain(folder), stem].append(path)

    def attach(self, annotation: Annotation, candidates: Sequence[str]) -> None:
        """Gives it its image, or a complaint."""
        if len(candidates) == 1:
            annotation.path, annotation.file = candidates[0], self._files.get(candidates[0])
            annotation.reject(self._faults.get(candidates[0], ""))
            return
        annotation.path = annotation.origin
        both = " or ".join(candidates[:2])
        annotation.reject(f"its image could be {both}" if both else "no image has its name")

    def paired(self, files: Mapping[str, str]) -> dict[str, list[str]]:
        """The images that each file may be for. It maps to the name that it states, or ''."""
        pairs = {}
        for file, stated in files.items():
            folder, stem = _parts(posixpath.splitext(file)[0])
            pairs[file] = _best(self._by_place.get((self._plain(folder), stem), []), folder, stated)
        # Elsewhere than in the usual place, a file takes no image that has its own.
        taken = {path for paths in pairs.values() for path in paths}
        for file in [file for file, paths in pairs.items() if not paths]:
            folder, stem = _parts(posixpath.splitext(file)[0])
            alike = self._by_stem.get(stem) or self._by_stem.get(_parts(files[file])[1], [])
            free = [p for p in alike if p not in taken and _may_share_split(p, file)]
            pairs[file] = _best(_nearest(free, file), folder, files[file])
        return pairs

    def named(self, line: str, folder: str) -> str | None:
        """By an id, or by a path that may begin on another machine. `folder` is the list's."""
        line = line.replace("\\", "/")
        if path := within(line, folder, self.paths):
            return path
        alike = [p for p in self._by_stem.get(_parts(line)[1], ()) if _may_share_split(p, line)]
        best = _best(_nearest(alike, folder), folder, line)
        return best[0] if len(best) == 1 else None


def within(path: str, folder: str, known: Container[str]) -> str | None:
    """The longest end of a path that is known, from the folder or from the top."""
    parts = path.split("/")
    for start, part in enumerate(parts):
        for base in (folder, ""):
            if (tried := posixpath.normpath(base + "/".join(parts[start:]))) in known:
                return tried
        if usual_split(part):  # Without it, the path would lead into another split.
            break
    return None


def _parts(path: str) -> tuple[str, str]:
    folder, _, name = path.rpartition("/")
    return folder, nfc(without_extension(name))


def _plain_folder(folder: str) -> tuple[str, ...]:
    """The same for 'train/images' and 'train/labels'."""
    names = (
        split_within(name) or "" if means_images(name) or means_annotations(name) else name
        for name in folder.split("/")
    )
    return tuple(usual_split(name) or name for name in names if name)


def _may_share_split(one: str, other: str) -> bool:
    return _have_one_split(one[: one.rfind("/") + 1], other[: other.rfind("/") + 1])


@lru_cache(maxsize=1024)
def _have_one_split(*folders: str) -> bool:
    shared = len(common_folder(folders))
    splits = (filter(None, map(split_within, f[shared:].split("/")[::-1])) for f in folders)
    return len({next(own, None) for own in splits} - {None}) < 2


def _nearest(paths: list[str], to: str) -> list[str]:
    """Those that have the most folders in common with it."""
    if len(paths) < 2:
        return paths
    folders = {*to.split("/")[:-1]}
    shared = [len(folders.intersection(path.split("/"))) for path in paths]
    most = max(shared)
    return [path for path, count in zip(paths, shared, strict=True) if count == most]


def _best(paths: list[str], folder: str, stated: str) -> list[str]:
    """Masks are named like their images."""
    if len(paths) < 2:
        return paths
    own = {*folder.split("/")}
    paths = [
        p for p in paths if not any(map(means_annotations, {*p.split("/")[:-1]} - own))
    ] or paths
    paths = [p for p in paths if posixpath.dirname(p) == folder] or paths
    return [p for p in paths if posixpath.basename(p) == posixpath.basename(stated)] or paths
