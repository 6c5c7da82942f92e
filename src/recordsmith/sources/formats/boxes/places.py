"""Where the annotations and their images lie, and the images that a file names."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property

from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.sources.formats.boxes.model import Annotation
from recordsmith.sources.formats.declared_splits import declared_splits
from recordsmith.sources.formats.picture_names import innermost_split
from recordsmith.sources.formats.table.finder import Finder
from recordsmith.sources.formats.table.listings import split_named
from recordsmith.sources.formats.table.loading import trees_around
from recordsmith.sources.formats.table.places import locate
from recordsmith.sources.formats.table.rows import BadRow
from recordsmith.sources.paths import common_folder, folder_of, without_root
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import byte_size

_AT_ONCE = 64
_LARGEST = 8 << 20
TOO_LARGE = f"is larger than {byte_size(_LARGEST)}, which no annotation of one image is"


@dataclass(frozen=True)
class Places:
    options: SourceOptions
    tree: Tree
    """Holds the annotations."""
    files: list[Entry]
    """All in it that may be annotations."""
    walk: Walk | None
    """Of the images. None where one file is the SOURCE, and they are somewhere near it."""
    is_one_file: bool = False
    """The user has named it, so its own name makes no split."""

    @property
    def is_one_tree(self) -> bool:
        return self.walk is None or self.walk.tree is self.tree

    @property
    def is_shared(self) -> bool:
        """Whether --annotations may serve the sources of other splits too."""
        return bool(self.options.annotations and self.options.split)

    @property
    def picture_count(self) -> int:
        return self.walk.root.picture_count if self.walk else 0

    def named(self, *extensions: str) -> list[Entry]:
        return [file for file in self.files if file.name.lower().endswith(extensions)]

    def contents(self, files: list[Entry]) -> Iterator[tuple[Entry, bytes | None]]:
        """Of files that annotate one image each. None for one that is `TOO_LARGE`."""
        for start in range(0, len(files), _AT_ONCE):
            some = files[start : start + _AT_ONCE]
            small = [file for file in some if 0 < file.size <= _LARGEST]
            read = dict(zip(small, self.tree.reader.read(small), strict=True))
            yield from ((file, read.get(file) if file.size else b"") for file in some)

    def split_of(self, path: str) -> str:
        """The split of the images that this file of annotations lists."""
        if self.is_one_file:
            return TRAIN
        return self.declared.get(path) or split_named(path) or self.folder_split(path) or TRAIN

    @cached_property
    def declared(self) -> dict[str, str]:
        return declared_splits(self.tree, self.files)

    def folder_split(self, path: str) -> str | None:
        """By the innermost folder that is named for one. 'my_test' around everything is none."""
        return self._split_in(folder_of(path))

    @cached_property
    def _split_in(self) -> Callable[[str], str | None]:
        nodes = self.walk.root.all() if self.walk else ()
        wrapper = common_folder(node.path for node in nodes if node.pictures or node.others)

        @cache
        def split_in(folder: str) -> str | None:
            exact = filter(None, map(usual_split, reversed(folder.split("/"))))
            return innermost_split(folder.removeprefix(wrapper)) or next(exact, None)

        return split_in


def find_images(places: Places, file: Entry, annotations: Sequence[Annotation]) -> tuple[Tree, str]:
    """Gives each its image, or a complaint. Returns their tree, and the file's folder in it."""
    stated = [annotation.path.replace("\\", "/") for annotation in annotations]
    finder, paths, own_path = _finder(places, file, stated)
    for annotation, path in zip(annotations, paths, strict=True):
        if not path:
            annotation.path = annotation.origin
            continue
        try:
            annotation.path, (annotation.file,) = finder.find(path)
        except BadRow as complaint:
            annotation.path = finder.folder + without_root(path)
            annotation.reject(f"{file.name} names it: {complaint}")
    return finder.tree, folder_of(own_path)


def _finder(places: Places, file: Entry, stated: list[str]) -> tuple[Finder, list[str], str]:
    split = places.options.split or places.folder_split(file.name)
    # Labelling tools write the paths of their own machines.
    for paths in (stated, [*map(posixpath.basename, stated)]):
        with suppress(PermissionError):  # The folder above was not asked for.
            for tree, own_path in _trees(places, file):
                finder = Finder(tree, places.options).starting_at(folder_of(own_path))
                found = locate(finder, [*filter(None, paths)], own_path, split)
                if found or not any(paths) or any(map(finder.has, paths)):
                    return found or finder, paths, own_path
    raise DataError(
        f"{places.tree.shown(file.name)}: none of its images can be found, such as "
        f"{next(filter(None, stated))}",
        advice="Give it as SOURCE, and their folder with --images. If you have only the images of "
        "another file, give that file as SOURCE.",
    )


def _trees(places: Places, file: Entry) -> Iterator[tuple[Tree, str]]:
    if places.walk is None:
        yield from trees_around(places.tree, file)
    else:
        yield places.walk.tree, file.name if places.is_one_tree else posixpath.basename(file.name)
