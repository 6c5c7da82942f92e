"""The pictures of a tree, and which of them a file that is named like one annotates."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

from recordsmith.dataset.naming import split_within, usual_split
from recordsmith.sources.formats.boxes.model import Annotation
from recordsmith.sources.formats.folders.names import means_annotations, means_images
from recordsmith.sources.formats.picture_names import (
    PictureNames,
    bare_name,
    likeliest,
    may_share_split,
)
from recordsmith.sources.paths import folder_of
from recordsmith.sources.walk import Node, Walk


class Pictures(PictureNames):
    def __init__(self, walk: Walk) -> None:
        nodes = [*walk.root.all()]
        self._files = {file.name: file for node in nodes for file in node.pictures.entries()}
        self._faults = {name: why for node in nodes for name, why in node.rejected}
        super().__init__([*self._files, *self._faults])
        self._by_place = defaultdict(list)
        for path, name in self.paths.items():
            self._by_place[_plain_folder(folder_of(path)), name].append(path)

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
        """The images that each file may be for. `files` has the name that each states, or ''."""
        pairs = {}
        for file, stated in files.items():
            folder, name = folder_of(file), bare_name(file.rpartition(".")[0])
            beside = self._by_place.get((_plain_folder(folder), name), [])
            pairs[file] = likeliest(beside, folder, stated)
        # Elsewhere than in the usual place, a file takes no image that has its own.
        taken = {path for paths in pairs.values() for path in paths}
        for file in [file for file, paths in pairs.items() if not paths]:
            alike = self.called(file.rpartition(".")[0]) or self.called(files[file])
            free = [path for path in alike if path not in taken and may_share_split(path, file)]
            pairs[file] = likeliest(free, folder_of(file), files[file])
        return pairs


def every_picture(folder: Node) -> list[str]:
    """Also those that are known to be bad, since each must be accounted for."""
    return [*folder.picture_names(), *(name for node in folder.all() for name, _ in node.rejected)]


@lru_cache(maxsize=1024)
def _plain_folder(folder: str) -> tuple[str, ...]:
    """The same for 'train/images' and 'train/labels'."""
    names = (
        split_within(name) or "" if means_images(name) or means_annotations(name) else name
        for name in folder.split("/")
    )
    return tuple(usual_split(name) or name for name in names if name)
