"""Defines what all the inputs of a pack become: images with their targets and splits."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import CLASSIFICATION, DETECTION, MULTI_LABEL, REGRESSION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.advice import MISREAD
from recordsmith.sources.items import Items
from recordsmith.sources.items.origin import SourceRecords
from recordsmith.sources.objects import Objects
from recordsmith.sources.rows import ClassNames
from recordsmith.sources.tables.table import JoinedTable
from recordsmith.sources.tree.files import Numbers, Tree
from recordsmith.storage import Entry
from recordsmith.text import from_bytes

NO_ANNOTATION, IN_NO_SPLIT = "no-annotation", "in-no-split"
UNLISTED = "images that the table does not list"
_NAMES_AT_ONCE = 65536
_EXAMPLES = 3


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Source:
    format: str
    items: Items
    labels: Numbers
    """An item without a target has −1. For other tasks than classification, the rest have 0."""
    splits: dict[str, Numbers]
    """The items of each split are in the source's own order."""
    classes: dict[int, str]
    input_bytes: int
    given_classes: dict[int, str] | None = None
    """The table of --classes need not have the classes that are left out."""
    task: str = CLASSIFICATION
    target: Lists | None = None
    """Each item has a list of labels or numbers, except in classification."""
    objects: Objects | None = None
    """For detection, this holds the box of each label."""
    mask_values: Lists | None = None
    """For segmentation, this holds the value that stands for each label in the item's mask."""
    target_names: tuple[str, ...] = ()
    """For regression, this names each of an item's numbers."""
    features: dict[str, Lists] = field(default_factory=dict)
    columns: dict[str, Array] = field(default_factory=dict)
    """The columns that were asked for, or are named like groups, are held as text."""
    dropped_columns: tuple[str, ...] = ()
    rejected: tuple[Skipped, ...] = ()
    """These images are already known to be bad, and are not among the items."""
    left_out: tuple[Skipped, ...] = ()
    """These images are sound but not wanted, and are not among the items."""
    left_out_counts: dict[str, int] = field(default_factory=dict)
    """Images that are left out without being named are counted by reason."""
    records: tuple[SourceRecords, ...] = ()
    """There is one for each dataset of TFRecords among the sources."""
    passed_over: dict[str, int] = field(default_factory=dict)
    """Files that are not part of the dataset are counted by kind."""
    warnings: tuple[str, ...] = ()
    detail: str = ""
    """The summary says this of how the source was read."""
    provenance: tuple[tuple[str, str], ...] = ()
    """A dry run shows these lines on where the images, labels and splits came from."""
    bands: int | None = None
    """The images have this many channels, which are data and not colours."""
    wrapper: str = ""
    """All names begin with these folders, which are left out when splits are drawn."""

    def names(self, numbers: Numbers | None = None) -> Iterator[str]:
        """Yield the names that the records of these items, or of all, will have."""
        numbers = np.arange(len(self.items)) if numbers is None else numbers
        for start in range(0, len(numbers), _NAMES_AT_ONCE):
            some = self.items.take(numbers[start : start + _NAMES_AT_ONCE])
            yield from map(from_bytes, some.sources())

    def with_warnings(self, *warnings: str) -> "Source":
        return replace(self, warnings=(*self.warnings, *warnings))

    def dropping(self, numbers: Numbers) -> "Source":
        """Remove these items without noting them as left out. The classes keep their labels."""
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
        """Remove these items, and note them as left out: each by its name, or only counted."""
        rest = self.dropping(numbers)
        emptied = [f"all of {name} is left out" for name in self.splits if name not in rest.splits]
        named = [Skipped(name, reason) for name in self.names(numbers)] if are_named else []
        counts = Counter(self.left_out_counts) + Counter({reason: len(numbers) - len(named)})
        return replace(
            rest.with_warnings(*emptied),
            left_out=(*self.left_out, *named),
            left_out_counts=dict(counts),
        )

    def without_labels(self, labels: Sequence[int], reason: str) -> "Source":
        """Remove these labels from the targets; in classification, leave their images out."""
        if self.target is None:
            return self.without(
                np.flatnonzero(np.isin(self.labels, labels)), reason, are_named=False
            )
        is_kept = ~np.isin(self.target.values, labels)
        return replace(
            self,
            target=self.target.where(is_kept),
            objects=self.objects and self.objects.where(is_kept),
            mask_values=self.mask_values and self.mask_values.where(is_kept),
        )

    def present_labels(self, numbers: Numbers | slice = slice(None)) -> Numbers:
        """Return the distinct labels of these items, in order. A negative one is no class."""
        if self.task == CLASSIFICATION:
            labels = self.labels[numbers]
            # Without counts, `unique` imports masked arrays, which takes longer than the work.
            return np.unique(labels[labels >= 0], return_counts=True)[0]
        if self.target is None or self.task == REGRESSION:
            return np.empty(0, np.int64)
        return np.unique(self.target.take(np.arange(len(self.target))[numbers]).values)

    def relabelled(self, new_labels: Mapping[int, int], classes: dict[int, str]) -> "Source":
        """Replace each label by its new one, and the classes by this table."""
        source = replace(self, classes=classes)
        if all(old == new for old, new in new_labels.items()):
            return source
        present = self.present_labels()
        if not len(present):
            return source
        new = np.array([new_labels[old] for old in present.tolist()], np.int64)
        if self.target is not None:
            values = new[np.searchsorted(present, self.target.values)]
            target = self.target.with_values(values)
            return replace(source, target=target.as_sets() if self.task == MULTI_LABEL else target)
        labels = new[np.searchsorted(present, self.labels)]
        return replace(source, labels=np.where(self.labels < 0, self.labels, labels))

    def with_task(self, task: str) -> "Source":
        """Change the task of a source without labels, or make each single class a list of one."""
        if self.task == task:
            return self
        if task == CLASSIFICATION:
            return replace(self, task=task, target=None)
        has_label = self.labels >= 0
        values = self.labels[has_label]
        target = Lists.of_lengths("float" if task == REGRESSION else "int64", values, has_label)
        return replace(self, task=task, target=target, labels=np.where(has_label, 0, UNLABELLED))

    def with_label_offset(self, offset: int) -> "Source":
        return self.relabelled(
            {label: label + offset for label in self.present_labels().tolist()},
            {label + offset: name for label, name in self.classes.items()},
        )

    @property
    def has_labels(self) -> bool:
        return bool((self.labels != UNLABELLED).any())

    @property
    def first_label(self) -> int:
        """Return the lowest label: 1 for detection, which keeps 0 for the background, or else 0."""
        return int(self.task == DETECTION)

    def class_table(self) -> dict[int, str]:
        """Return the classes, in which bare numbers are their own names."""
        return self.classes or {label: str(label) for label in self.present_labels().tolist()}

    def renumbered(self, classes: dict[int, str]) -> "Source":
        """Give each item the label that its class's name has in this table."""
        if not classes:
            return self
        own, present = self.class_table(), self.present_labels().tolist()
        if unnamed := set(present) - own.keys():
            raise DataError(
                f"label {min(unnamed)} has no name, so it cannot be joined with other classes",
                advice="Add its name to the label file beside the records.",
            )
        if all(classes.get(label) == own[label] for label in present):
            return replace(self, classes=classes)
        labels = {name: label for label, name in classes.items()}
        if twice := [name for name, count in Counter(map(own.get, present)).items() if count > 1]:
            raise DataError(
                f"two labels have the name '{twice[0]}', so classes cannot be joined by name",
                advice="Give them different names in a file labels.txt beside the records.",
            )
        return self.relabelled({label: labels[own[label]] for label in present}, classes)


class Draft(NamedTuple):
    """A source that still lacks what is settled for all the sources at once."""

    location: str
    source: Source
    """Its targets still hold the numbers of `classes`, and not the dataset's labels."""
    classes: ClassNames
    tree: Tree | None = None
    """Its images are files of this tree."""
    may_repeat: bool = False
    """A table or a list names its images, and so could name one twice."""
    legends: Sequence[tuple[Tree, Entry]] = ()
    joined: Sequence[tuple[JoinedTable, Collection[int]]] = ()
    """Each table of --join is paired with its rows that name an image of this source."""
    renames: Mapping[str, str] = {}
    shared_folders: Mapping[str, int] = {}


def nothing_to_pack(where: str, skipped: Sequence[Skipped], noun: str = "image") -> DataError:
    message = f"no records: {where} has no {noun} that can be read"
    return DataError(message, examples_of(skipped), MISREAD if len(skipped) > 1 else "")


def by_reason(skipped: Sequence[Skipped]) -> list[list[Skipped]]:
    """Group reasons that differ only in their names and numbers. The largest group is first."""
    groups = defaultdict(list)
    for row in skipped:
        groups[re.sub(r"'[^']*'|\S*(\d|[./]\w)\S*", "", row.reason)].append(row)
    return sorted(groups.values(), key=len, reverse=True)


def examples_of(skipped: Sequence[Skipped]) -> list[str]:
    """Return lines for a few images of each of the commonest reasons, and count the rest."""
    shown = [row for group in by_reason(skipped)[:_EXAMPLES] for row in group[:_EXAMPLES]]
    rest = len(skipped) - len(shown)
    return [*skipped_lines(shown), *([f"and {rest:,} more"] if rest else [])]


def skipped_lines(skipped: Sequence[Skipped]) -> list[str]:
    width = min(48, max((len(source) for source, _ in skipped), default=0))
    return [f"{source:{width}}  {reason}" for source, reason in skipped]
