"""What every kind of input is turned into, and the options that steer that."""

from collections import Counter
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import in_split_order
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import (
    CLASSIFICATION,
    DETECTION,
    MAX_BYTES,
    MAX_PIXELS,
    REGRESSION,
    Progress,
)
from recordsmith.options.shared import ReadOptions
from recordsmith.schema.lists import Lists
from recordsmith.sources.items import Items
from recordsmith.sources.objects import Objects
from recordsmith.sources.origin import SourceRecords
from recordsmith.sources.texts import Texts
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import from_bytes

UNLISTED = "images that the table does not list"
_NAMES_AT_ONCE = 65536


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    scratch: str
    format: str = "auto"
    split: str | None = None
    """The split that the user has put all of the source in. It may then lack labels."""
    task: str = "auto"
    classes: str | None = None
    labels: str = "auto"
    stack_channels: tuple[str, ...] = ()
    path_column: str | None = None
    label_column: str | None = None
    label_pattern: str | None = None
    split_column: str | None = None
    columns: tuple[str, ...] = ()
    """Further columns of a table that the `Source` must have."""
    keep_columns: tuple[str, ...] = ()
    images: str | None = None
    annotations: str | None = None
    transpose: bool = False
    text_encoding: str | None = None
    dtype: str = "uint8"
    """The type that the records' pixels will have."""
    max_pixels: int = MAX_PIXELS
    workers: int | None = None
    progress: Progress = False
    reading: ReadOptions = field(default_factory=ReadOptions)
    max_bytes: int = MAX_BYTES
    output_folder: str | None = None
    """Absolute, so that an output inside the source is not taken for input."""
    is_output: Callable[[str], bool] = lambda name: False

    @cached_property
    def texts(self) -> Texts:
        """Every text file that gives paths, labels or names is decoded here."""
        return Texts(self.text_encoding)

    @cached_property
    def offers(self) -> list[str]:
        """What a reader saw and left to the others, with the option that would use it."""
        return []


@dataclass(frozen=True, kw_only=True)
class Source:
    format: str
    items: Items
    labels: Numbers
    """−1 for none. Where the task is not classification, 0 for an item that has its target."""
    splits: dict[str, Numbers]
    """The items of each split, in the source's own order."""
    classes: dict[int, str]
    input_bytes: int
    task: str = CLASSIFICATION
    target: Lists | None = None
    """Each item's labels, or its numbers; None for classification."""
    objects: Objects | None = None
    """The box of each label, for detection."""
    mask_values: Lists | None = None
    """For segmentation: the value that stands for each label in the item's mask."""
    target_names: tuple[str, ...] = ()
    """For regression: the name of each of an item's numbers."""
    features: dict[str, Lists] = field(default_factory=dict)
    """To be stored beside the image, under these keys."""
    columns: dict[str, Array] = field(default_factory=dict)
    """Each item's text in the columns of a table that were asked for, or are named like groups."""
    dropped_columns: tuple[str, ...] = ()
    """Those of a table that no record holds."""
    rejected: tuple[Skipped, ...] = ()
    """Images that are already known to be bad; they are not among the items."""
    left_out: tuple[Skipped, ...] = ()
    """Images that an option keeps out; they are neither among the items nor rejected."""
    left_out_counts: dict[str, int] = field(default_factory=dict)
    """Of those that are too many to name, by the reason."""
    records: tuple[SourceRecords, ...] = ()
    """One for each dataset of TFRecords among the sources."""
    passed_over: dict[str, int] = field(default_factory=dict)
    """How many files are no part of the dataset, by their kind."""
    shared_folders: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Of a table: how many images each folder holds, and how many of them it lists. Another
    table may list the rest."""
    warnings: tuple[str, ...] = ()
    detail: str = ""
    """What else the summary should say of how the source was read."""
    wrapper: str = ""
    """The folders above the dataset proper, which must not sway a split."""

    def names(self, numbers: Numbers | None = None) -> Iterator[str]:
        """What the records of these items, or of all, will call them."""
        numbers = np.arange(len(self.items)) if numbers is None else numbers
        for start in range(0, len(numbers), _NAMES_AT_ONCE):
            some = self.items.take(numbers[start : start + _NAMES_AT_ONCE])
            yield from map(from_bytes, some.sources())

    def with_warnings(self, *warnings: str) -> "Source":
        return replace(self, warnings=(*self.warnings, *warnings))

    def with_detail(self, *details: str) -> "Source":
        return replace(self, detail=", ".join(filter(None, [self.detail, *details])))

    def dropping(self, numbers: Numbers) -> "Source":
        """Without these items, of which the caller gives account. No label shifts."""
        kept = np.delete(np.arange(len(self.items)), numbers)
        renumbered = np.full(len(self.items), -1)
        renumbered[kept] = np.arange(len(kept))
        splits = {name: renumbered[old][renumbered[old] >= 0] for name, old in self.splits.items()}
        sizes = self.items.sizes()
        return replace(
            self,
            items=self.items.take(kept),
            labels=self.labels[kept],
            target=None if self.target is None else self.target.take(kept),
            objects=self.objects and self.objects.take(kept),
            mask_values=self.mask_values and self.mask_values.take(kept),
            features={key: lists.take(kept) for key, lists in self.features.items()},
            columns={name: cells[kept] for name, cells in self.columns.items()},
            splits={name: new for name, new in splits.items() if len(new)},
            input_bytes=self.input_bytes * int(sizes[kept].sum()) // max(1, int(sizes.sum())),
        )

    def without(self, numbers: Numbers, reason: str, *, are_named: bool = True) -> "Source":
        """These items are dropped, and noted as left out: each by its name, or only counted."""
        rest = self.dropping(numbers)
        emptied = [f"all of {name} is left out" for name in self.splits if name not in rest.splits]
        named = [Skipped(name, reason) for name in self.names(numbers)] if are_named else []
        counts = {reason: len(numbers)} if len(numbers) and not are_named else {}
        return replace(
            rest.with_warnings(*emptied),
            left_out=(*self.left_out, *named),
            left_out_counts=self.left_out_counts | counts,
        )

    def without_names(self, names: Container[str], reason: str) -> "Source":
        """The same by name, so that it reaches rejected images too."""
        rest = self.without(np.flatnonzero([name in names for name in self.names()]), reason)
        bad = [Skipped(name, reason) for name, _ in self.rejected if name in names]
        rejected = tuple(row for row in self.rejected if row.source not in names)
        return replace(rest, rejected=rejected, left_out=(*rest.left_out, *bad))

    def present_labels(self, numbers: Numbers | slice = slice(None)) -> Numbers:
        """The distinct ones of these items, in order. A negative one is no class."""
        if self.task == CLASSIFICATION:
            labels = self.labels[numbers]
            # Without counts, `unique` imports masked arrays, which takes longer than the work.
            return np.unique(labels[labels >= 0], return_counts=True)[0]
        if self.target is None or self.task == REGRESSION:
            return np.empty(0, np.int64)
        return np.unique(self.target.take(np.arange(len(self.target))[numbers]).values)

    def mapped(self, present: Numbers, new: Numbers) -> "Source":
        """Each of the `present_labels` becomes the label at its place in `new`."""
        if not len(present):
            return self
        if self.target is not None:
            values = new[np.searchsorted(present, self.target.values)]
            return replace(self, target=self.target.with_values(values))
        labels = new[np.searchsorted(present, self.labels)]
        return replace(self, labels=np.where(self.labels < 0, self.labels, labels))

    def with_label_offset(self, offset: int) -> "Source":
        present = self.present_labels()
        classes = {label + offset: name for label, name in self.classes.items()}
        return replace(self.mapped(present, present + offset), classes=classes)

    @property
    def first_label(self) -> int:
        """Detection code keeps 0 for the background."""
        return int(self.task == DETECTION)

    def class_table(self) -> dict[int, str]:
        """Bare numbers are their own names."""
        return self.classes or {label: str(label) for label in self.present_labels().tolist()}

    def renumbered(self, classes: dict[int, str]) -> "Source":
        """Each item gets the label that its class's name has in this table."""
        if not classes:
            return self
        own, present = self.class_table(), self.present_labels()
        if unnamed := set(present.tolist()) - own.keys():
            raise DataError(
                f"label {min(unnamed)} has no name, so it cannot be joined with other classes",
                advice="Add its name to the label file beside the records.",
            )
        if all(classes.get(label) == own[label] for label in present.tolist()):
            return replace(self, classes=classes)
        labels = {name: label for label, name in classes.items()}
        names = [own[label] for label in present.tolist()]
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise DataError(
                f"two labels have the name '{twice[0]}', so classes cannot be joined by name",
                advice="Give them different names in a file labels.txt beside the records.",
            )
        return replace(self.mapped(present, np.array([labels[n] for n in names])), classes=classes)


def splits_of_runs(runs: list[tuple[str, int]]) -> dict[str, Numbers]:
    """From the split and the length of each run of items."""
    names = in_split_order({name for name, count in runs if count})
    ranks = [names.index(name) if count else 0 for name, count in runs]
    column = np.repeat(np.array(ranks, np.int32), [count for _, count in runs])
    return {name: np.flatnonzero(column == rank) for rank, name in enumerate(names)}


def splits_of_column(splits: Array) -> dict[str, Numbers]:
    """From the split of each item."""
    return {name: np.flatnonzero(splits == name) for name in in_split_order(set(splits))}
