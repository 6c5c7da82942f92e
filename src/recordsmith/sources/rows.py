"""Defines what every reader returns: a row for each image, with the values that it is given."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.images.types import Array
from recordsmith.options import DETECTION, SEGMENTATION
from recordsmith.schema.lists import Lists
from recordsmith.sources.items import FileItems, Items
from recordsmith.sources.objects import Objects
from recordsmith.sources.tree.files import Numbers, Tree
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.storage import Entry
from recordsmith.text import from_bytes


def column_of(values: Collection[Any]) -> Array:
    """Return an array with one object for each value, even if the values are lists."""
    return np.fromiter(values, object, len(values))


def repeated(values: Collection[Any], counts: Sequence[int]) -> Array:
    return column_of(values).repeat(counts)


class Numbering(Enum):
    """Says how far a source decides the labels of its classes."""

    BY_NAME = auto()
    """The source has only names, which are sorted."""
    IN_ORDER = auto()
    """The names come in an order, as columns do. It holds unless other sources bring more."""
    FIXED = auto()
    """The source gives each name a label, as COCO does."""
    STORED = auto()
    """The source stores numbers, as CIFAR does. Their names may be absent or be replaced."""


class ClassNames(NamedTuple):
    """The classes of one source, before the labels of the dataset are settled."""

    numbering: Numbering = Numbering.STORED
    names: Mapping[int, str] = {}
    """The keys are the numbers that stand for the classes in the source's targets."""
    used: Collection[int] = ()
    """Only the classes of these numbers are sure to need a label in the dataset."""
    places: Sequence[tuple[str, Collection[str]]] = ()
    """Each pair is a folder or a row with its class names, for finding 'Cat' beside 'cat'."""


class ImagePlace(NamedTuple):
    """Says where to seek the images that files of labels or boxes name."""

    home: Tree
    """The files of labels or boxes lie in this tree."""
    tree: Tree | None = None
    """The images lie in this tree. It is None for a single file, whose images lie near it."""
    inventory: Inventory | None = None


class NamingFile(NamedTuple):
    """A file that names the images of the next `count_of_rows` rows."""

    file: Entry
    split: str | None
    """The folder of this split is searched, since each split may number its images anew."""
    count_of_rows: int
    may_label_by_folder: bool = False
    """The file has nothing but paths, so their folders may be the classes."""


class NamedImages(NamedTuple):
    """Images that are yet to be found by the paths in `RowOrigins.stated`."""

    place: ImagePlace
    files: Sequence[NamingFile]
    comments: Collection[int] = ()
    """These rows begin like comments, and are dropped unless they name an image."""


class PairedImages(NamedTuple):
    """Images that are yet to be found by the names of the files in `RowOrigins.files`."""

    place: ImagePlace
    root: str
    """The files lie below this folder."""
    split_of: Callable[[str], str | None]
    """The function returns the split that the folders in a path name."""
    found: Sequence[Sequence[str]] | None = None
    """Detection may have found the candidate images of each row already."""
    is_shared: bool = False
    """The files serve other sources too, so one without an image here is no fault."""


class SplitLists(NamedTuple):
    """The files that share out a source's images, and the paths that they give to each split."""

    files: tuple[str, ...]
    members: Mapping[str, Sequence[str]]
    warnings: tuple[str, ...] = ()


class RowOrigins(NamedTuple):
    """Says where each row is written, for messages. A row without a line goes by its image."""

    where: str
    files: Array | None = None
    lines: Array | None = None
    stated: Array | None = None
    """Each image's path is spelled as in the file that names it."""

    def take(self, numbers: Numbers) -> "RowOrigins":
        return RowOrigins(self.where, *(c if c is None else c[numbers] for c in self[1:]))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Rows:
    format: str
    images: Items | NamedImages | PairedImages
    splits: Array
    """Each row is in this split by its file or folder. A column or a list may say otherwise."""
    origins: RowOrigins
    faults: Mapping[int, str] = field(default_factory=dict)
    """Each of these rows is a bad image, for the reason given."""

    columns: Mapping[str, Array] = field(default_factory=dict)
    """Only the columns that a later step may want are loaded. A cell is text, a value or None."""
    column_names: Sequence[str] | None = None
    """The user can choose among these columns. It is None for a format without columns."""
    path_column: str | None = None
    label_columns: tuple[str, ...] = ()
    label_candidates: tuple[str, ...] = ()
    """If no column has a usual name for labels, the values in these columns are examined."""
    split_column: str | None = None
    classes: ClassNames | None = None
    """The table names the numbers in the label column, or numbers the classes of the boxes."""
    why_unlabelled: str = ""
    """A row without a label gets this fault in place of 'has no label'."""
    may_lack_labels: bool = False
    """Any whole split may be unlabelled, even train."""

    objects: Objects | None = None
    box_classes: Lists | None = None
    masks: FileItems | None = None
    legends: Sequence[tuple[Tree, Entry]] = ()
    """These files lie with the masks, and may name their values."""
    lists: SplitLists | None = None
    """The format itself points to these lists, as YOLO's data.yaml does."""

    joined_rows: Mapping[str, Collection[int]] = field(default_factory=dict)
    """For each table of --join, this gives its rows that name an image here."""

    tree: Tree | None = None
    """The images are files of this tree, so that two rows can be told to name the same one."""
    wrapper: str = ""
    """All names begin with these folders, which are left out when splits are drawn."""
    bands: int | None = None
    """The images have this many channels, which are data and not colours."""
    input_bytes: int | None = None
    """None stands for the sum of the images' sizes."""
    rejected: tuple[Skipped, ...] = ()
    """These bad images have no row."""
    left_out: tuple[Skipped, ...] = ()
    left_out_counts: Mapping[str, int] = field(default_factory=dict)
    passed_over: Mapping[str, int] = field(default_factory=dict)
    shared_folders: Mapping[str, int] = field(default_factory=dict)
    """The pictures in each folder of a table are counted, as another table may list the rest."""

    def __len__(self) -> int:
        return len(self.splits)

    @property
    def items(self) -> Items:
        assert not isinstance(self.images, NamedImages | PairedImages)
        return self.images

    @property
    def annotated_task(self) -> str | None:
        return DETECTION if self.objects else SEGMENTATION if self.masks is not None else None

    @property
    def hidden(self) -> str:
        """Return the folder with which the paths begin, and the records' names do not."""
        return self.images.hidden if isinstance(self.images, FileItems) else ""

    @property
    def paths(self) -> list[str]:
        """Return the path of each row's image within `tree`."""
        assert isinstance(self.images, FileItems)
        return self.images.paths

    def take(self, numbers: Numbers) -> "Rows":
        places = np.flatnonzero(np.isin(numbers, [*self.faults])).tolist()
        return replace(
            self,
            images=self.items.take(numbers),
            splits=self.splits[numbers],
            origins=self.origins.take(numbers),
            faults={place: self.faults[numbers[place]] for place in places},
            columns={name: cells[numbers] for name, cells in self.columns.items()},
            objects=self.objects and self.objects.take(numbers),
            box_classes=None if self.box_classes is None else self.box_classes.take(numbers),
            masks=None if self.masks is None else self.masks.take(numbers),
        )

    def with_faults(self, faults: Mapping[int, str]) -> "Rows":
        """Add these faults. A row that has one already keeps it."""
        return replace(self, faults={**faults, **self.faults})

    def with_labels(self, name: str, cells: Collection[Any]) -> "Rows":
        """Add a column that no file has, and take the labels from it alone."""
        columns = {**self.columns, name: column_of(cells)}
        return replace(self, columns=columns, label_columns=(name,), classes=None)

    def name(self, row: int) -> str:
        """Return what messages call a row's image."""
        if self.origins.stated is not None:
            return str(self.origins.stated[row])
        return from_bytes(self.items.take(np.array([row])).sources()[0])

    def place(self, row: int) -> str:
        lines = self.origins.lines
        return self.name(row) if lines is None else f"line {lines[row]}"

    def at(self, row: int) -> str:
        files = self.origins.files
        return f"{self.origins.where if files is None else files[row]}, {self.place(row)}"
