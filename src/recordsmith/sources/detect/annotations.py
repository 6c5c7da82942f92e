"""Finds the files that may hold a source's boxes, the place of their images, and their splits."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN, in_split_order, usual_split
from recordsmith.errors import DataError, UsageError
from recordsmith.options import DETECTION
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Reading, Search, names_of, refusal
from recordsmith.sources.detect.declared import declared_splits
from recordsmith.sources.detect.paired_files import paired_files
from recordsmith.sources.paths import common_folder, folder_of
from recordsmith.sources.rows import ImagePlace, NamingFile, SplitLists
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.sources.vocabulary import (
    folder_splits,
    is_submission,
    is_train_and_val,
    split_named,
)
from recordsmith.storage import Entry
from recordsmith.text import listed

_HEAD_BYTES = 1 << 16
_TRIED, _TRIED_IN_A_FOLDER = 200, 20
_HeadTest = Callable[[bytes], object]
_FileTest = Callable[[Entry, bytes], bool]


@dataclass(frozen=True)
class AnnotationFiles:
    """The files in which boxes are sought: a single `file` in `tree`, or all of `inventory`."""

    search: Search
    tree: Tree
    file: Entry | None
    inventory: Inventory | None
    images: Inventory | None = None
    """The files themselves have said that the images lie here."""
    images_of: Mapping[Entry, list[str]] | None = None
    """A template has paired each file with these images."""

    @cached_property
    def all(self) -> list[Entry]:
        return self.inventory.all_others() if self.inventory else [*filter(None, [self.file])]

    @cached_property
    def place(self) -> ImagePlace:
        """Return where their images are to be sought."""
        context = self.search.context
        given = None if self.images or context.options.annotations else context.given_images()
        images = self.images or (context.inventory(given) if given else self.search.inventory)
        return ImagePlace(self.tree, images.tree if images else None, images)

    @property
    def is_shared(self) -> bool:
        """Return whether --annotations may serve the sources of other splits too."""
        return bool(self.search.options.annotations and self.search.context.split)

    def given_images(self, files: Sequence[str]) -> list[list[str]] | None:
        """Return the images of each file, if a template has paired them."""
        by_name = {file.name: images for file, images in (self.images_of or {}).items()}
        return [by_name[name] for name in files] if by_name else None

    def named(self, *suffixes: str) -> list[Entry]:
        """Return the files with these suffixes, or those of them that a template has paired."""
        paired = {
            f: paths
            for f, paths in (self.images_of or {}).items()
            if f.name.lower().endswith(suffixes)
        }
        if paired:
            return [file for file, paths in paired.items() if paths]
        return [file for file in self.all if file.name.lower().endswith(suffixes)]

    def first_like(
        self, suffixes: tuple[str, ...], fits: _HeadTest, fits_later: _FileTest | None = None
    ) -> Entry | None:
        """Return the first of a sample of the files whose beginning `fits` a format.

        A longer file that does not fit gets a second chance from `fits_later`.
        """
        files = self.inventory.others() if self.inventory else self.all
        files = files if self.images_of is None else [*self.images_of]
        return next(self._fitting(_sample(_possible(files, suffixes)), fits, fits_later), None)

    def all_like(
        self, suffixes: tuple[str, ...], fits: _HeadTest, fits_later: _FileTest | None = None
    ) -> list[Entry]:
        if self.first_like(suffixes, fits, fits_later) is None:
            return []
        return [*self._fitting(_possible(self.all, suffixes), fits, fits_later)]

    def _fitting(
        self, files: list[Entry], fits: _HeadTest, fits_later: _FileTest | None
    ) -> Iterator[Entry]:
        for start in range(0, len(files), _TRIED_IN_A_FOLDER):
            tried = files[start : start + _TRIED_IN_A_FOLDER]
            for file, head in zip(tried, self.tree.reader.read(tried, _HEAD_BYTES), strict=True):
                if fits(head) or (fits_later and file.size > len(head) and fits_later(file, head)):
                    yield file

    def claim(self, files: Sequence[Entry], read: Reading) -> Claim:
        """Return the claim that these files hold boxes, or a refusal if there are no images."""
        search = self.search
        if search.file or search.has_pictures or search.options.images:
            return Claim(Rank.BOXES, read, names_of(files), DETECTION)
        error = DataError(
            f"{search.tree.location} holds annotations such as {files[0].name}, but no images",
            advice="Give the folder that holds the images too, or give theirs as --images.",
        )
        return refusal(Rank.LAST_RESORT, error)

    def split_of(self, path: str) -> str:
        """Return the split of the images that this file of annotations lists."""
        if self.file:
            return TRAIN
        return self._declared.get(path) or split_named(path) or self.folder_split(path) or TRAIN

    def folder_split(self, path: str) -> str | None:
        """Return the split of the innermost folder that names one, apart from a wrapper."""
        return self._split_in(folder_of(path))

    def naming(self, file: Entry, count: int) -> NamingFile:
        return NamingFile(file, self.search.context.split or self.folder_split(file.name), count)

    def to_read(self, files: list[Entry]) -> list[Entry]:
        """Return the files of the splits, train's first, without those that only combine others."""
        if self.is_shared:
            own = usual_split(self.search.context.split or "")
            files = [file for file in files if self.split_of(file.name) == own] or files
        folders = defaultdict(list)
        for file in (file for file in files if file.name not in self._declared):
            folders[folder_of(file.name)].append(file)
        kept = [file for file in files if file.name in self._declared]
        for beside in folders.values():
            named = [file for file in beside if split_named(file.name)]
            single = [file for file in named if not is_train_and_val(file.name)]
            splits = {split_named(file.name) for file in single}
            if TRAIN in splits:
                kept += single if "val" in splits or single != named else named
            else:
                kept += named if single != named else beside
        order = in_split_order({self.split_of(file.name) for file in kept})
        return sorted(kept, key=lambda file: order.index(self.split_of(file.name)))

    def standard_lists(self, index: ImageIndex, context: Context) -> SplitLists | None:
        """Seek train.txt and its like among the images, or else among the annotations."""
        from recordsmith.sources.detect.lists import standard_lists

        images = self.place.inventory
        if images and images.tree is not self.tree:
            lists = standard_lists(images.tree, images.others(), "main", index, context)
            if lists or self.is_shared:
                return lists
        return standard_lists(self.tree, self.all, "main", index, context)

    @cached_property
    def _declared(self) -> dict[str, str]:
        return declared_splits(self.tree, self.all)

    @cached_property
    def _split_in(self) -> Callable[[str], str | None]:
        nodes = self.place.inventory.root.all() if self.place.inventory else ()
        return folder_splits(common_folder(n.path for n in nodes if n.pictures or n.others))


def annotation_files(search: Search) -> AnnotationFiles | None:
    """Return the files that may hold boxes, or None if the options rule boxes out."""
    location = search.options.annotations_path
    if search.options.task not in ("auto", DETECTION):
        return None
    if location is None:
        return AnnotationFiles(search, search.tree, search.file, search.inventory)
    if search.file:
        raise UsageError(
            f"--annotations goes with a folder or archive of images, and {search.file.name} is "
            "neither",
            advice="Give the images as SOURCE; or the annotations as SOURCE, and --images.",
        )
    if paired := search.once(paired_files):
        home = paired.home
        found = AnnotationFiles(search, home.tree, None, home, images_of=paired.images_of)
        return None if paired.are_pictures else found
    if storage.info(location) is None and search.options.task == "auto":
        return None
    tree, file = search.context.open(location, "--annotations")
    return AnnotationFiles(search, tree, file, None if file else search.context.inventory(tree))


def note_unread(files: Sequence[Entry], read: Sequence[Entry], context: Context) -> None:
    if unread := [file.name for file in files if file not in read]:
        context.describe(f"not read: {listed(unread)} (--annotations names one)")


def _possible(files: list[Entry], suffixes: tuple[str, ...]) -> list[Entry]:
    files = [file for file in files if file.size and file.name.lower().endswith(suffixes)]
    return [file for file in files if not is_submission(file.name)]


def _sample(files: list[Entry]) -> list[Entry]:
    """Take the largest files of each folder, since one for all images may lie among small ones."""

    def largest() -> Iterator[Entry]:
        for _, beside in groupby(files, lambda file: folder_of(file.name)):
            yield from sorted(sorted(beside, key=lambda file: -file.size)[:_TRIED_IN_A_FOLDER])

    return [*islice(largest(), _TRIED)]
