"""Arranges the facts of a whole dataset for the rules and the reports."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import TypeVar

import numpy as np

from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.reading import Place
from recordsmith.images.types import Array
from recordsmith.options import Shape
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.feature_stats import FeatureTable
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.lists import Lists
from recordsmith.schema.schema import BoxesField, NumbersField, Schema
from recordsmith.schema.stored import UNLABELLED
from recordsmith.schema.targets import Target, in_words
from recordsmith.text import Json
from recordsmith.verifying.facts import (
    DIGEST,
    IS_MEASURED,
    LABEL,
    NO_DIGEST,
    NO_LABEL,
    OFFSET,
    RECORD,
    Facts,
    FileFacts,
    Table,
)
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.measures import Measure
from recordsmith.verifying.pixel_stats import PixelStatistics, statistics

Key = TypeVar("Key")


class Evidence:
    """The facts of a dataset, in columns with a value for each sound record, file after file."""

    def __init__(
        self,
        dataset: DatasetFiles,
        schema: Schema,
        files: Sequence[FileFacts],
        baseline: Json | None = None,
    ) -> None:
        self.dataset, self.schema, self.files, self.baseline = dataset, schema, files, baseline
        self.split_names = dataset.splits
        self._measures: dict[str, Array | None] = {}
        counts = [len(file.facts.rows) for file in files]
        self._starts = list(accumulate(counts, initial=0))
        self.records = self._starts[-1]
        self.labels, self.digests = self._column(LABEL), self._column(DIGEST)
        ranks = [self.split_names.index(file.file.split) for file in files]
        self.splits = np.repeat(np.array(ranks, np.int32), counts)
        self.table = ClassTable(dataset.classes)
        self._names = {k: v for file in reversed(files) for k, v in file.facts.class_names.items()}
        if schema.has_text_labels:
            self.labels = self._numbered(self.labels)
        parts = [part for file in files for part in file.facts.targets]
        self.targets = Lists.joined(parts) if parts else None
        """Each record's labels or numbers, where a target is more than a class."""
        if self.targets is not None:
            if isinstance(schema.target, BoxesField) and schema.target.is_text:
                self.targets = self.targets.with_values(self._numbered(self.targets.values))
            self._number_targets(self.targets)
        boxes = [part for file in files for part in file.facts.boxes]
        self.boxes = Lists.joined(boxes) if boxes else None

    def _column(self, column: int) -> Table:
        parts = (file.facts.rows[:, column] for file in self.files)
        return np.concatenate([np.empty(0, np.int64), *parts])

    def _number_targets(self, targets: Lists) -> None:
        """Give equal targets equal `labels`, for the rules that compare records."""
        for split in filter(self.is_unlabelled, self.split_names):
            rows = self.rows_of(split)
            self.labels[rows[(self.labels[rows] == 0) & (targets.lengths[rows] == 0)]] = UNLABELLED
        rows = np.flatnonzero(self.labels == 0)
        self.labels[rows] = targets.take(rows).ranks()

    def _numbered(self, labels: Table) -> Table:
        """Replace the stand-ins of classes that are text by their labels, in `_names` too."""
        numbers = self.table.numbers(self._names.values(), self.schema.first_label)
        stand_ins, inverse = np.unique(labels, return_inverse=True)
        real = [
            numbers[self._names[s]] if s in self._names else NO_LABEL for s in stand_ins.tolist()
        ]
        self._names = {label: name for name, label in numbers.items()}
        return np.array(real, np.int64)[inverse]

    def place(self, row: int) -> Place:
        number = bisect_right(self._starts, row) - 1
        scanned = self.files[number]
        values = scanned.facts.rows[row - self._starts[number]].tolist()
        return Place(scanned.file, values[RECORD], values[OFFSET])

    def places(self, *rows: int) -> tuple[Place, ...]:
        return tuple(map(self.place, rows))

    @cached_property
    def repeated(self) -> Table:
        """Return the rows whose pixels another row has too."""
        ordered = np.sort(self.digests)
        twice: Table = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != NO_DIGEST)]
        if len(twice) == 0:
            return twice
        # Not np.isin, which takes longer to import numpy.ma than this takes to run.
        nearest = twice.take(np.searchsorted(twice, self.digests), mode="clip")
        return np.flatnonzero(nearest == self.digests)

    @cached_property
    def measured(self) -> Table:
        """Return the rows whose pictures decoded, and so have every measure that was taken."""
        return np.flatnonzero(self._column(IS_MEASURED))

    def measure(self, measure: Measure) -> Array | None:
        """Return a measure's value for each of the `measured` rows, or None if it was not taken."""
        if measure.name not in self._measures:
            parts = [p for file in self.files for p in file.facts.measures.pop(measure.name, ())]
            self._measures[measure.name] = np.concatenate(parts) if parts else None
        return self._measures[measure.name]

    def rows_of(self, split: str) -> Table:
        return np.flatnonzero(self.splits == self.split_names.index(split))

    def facts_of(self, split: str | None) -> list[Facts]:
        """Return the facts of each file of a split, or of all files for None."""
        return [file.facts for file in self.files if split in (None, file.file.split)]

    @property
    def noted(self) -> list[Violation]:
        """Return the violations that were noted while the files were read."""
        return [violation for file in self.files for violation in file.facts.violations]

    @property
    def train(self) -> str | None:
        """Return the name of train, or of the only split, or else None."""
        names = self.split_names
        return "train" if "train" in names else names[0] if len(names) == 1 else None

    @cached_property
    def class_counts(self) -> dict[str, Counter[int]]:
        """Count each split's records by label, leaving out missing and negative labels."""
        counts = {}
        for split in self.split_names:
            labels = self._labels_in(self.rows_of(split))
            found, sizes = np.unique(labels[labels >= 0], return_counts=True)
            counts[split] = Counter(dict(zip(found.tolist(), sizes.tolist(), strict=True)))
        return counts

    def _labels_in(self, rows: Table) -> Table:
        if self.targets is None:
            return self.labels[rows]
        if isinstance(self.schema.target, NumbersField):
            return np.empty(0, np.int64)
        lists = self.targets.take(rows)
        labels = lists.values.astype(np.int64)
        # A record's boxes of one class lie together, and count as one record.
        is_first = (np.diff(labels, prepend=-1) != 0) | (np.diff(lists.owners, prepend=-1) != 0)
        return labels[np.flatnonzero(is_first)]

    def numbers_of(self, split: str) -> Array:
        """Return a split's regression targets as N×K, which is empty for any other task."""
        if self.targets is None or not isinstance(field := self.schema.target, NumbersField):
            return np.empty((0, 0))
        values = self.targets.take(self.rows_of(split)).values
        return values.astype(np.float64).reshape(-1, len(field.names))

    @cached_property
    def classes(self) -> dict[int, str | None]:
        """Return the declared classes, and any others that the records have."""
        found = {label for counts in self.class_counts.values() for label in counts}
        declared = self.table.names
        return {n: declared.get(n, self._names.get(n)) for n in sorted({*found, *declared})}

    def class_name(self, label: int) -> str:
        name = self.classes.get(label)
        return "no label" if label in (NO_LABEL, UNLABELLED) else name or str(label)

    def in_words(self, target: Target) -> str:
        return in_words(target, self.schema.target, self.class_name)

    def target_name(self, row: int) -> str:
        if self.targets is None:
            return self.class_name(int(self.labels[row]))
        (values,) = self.targets.take(np.array([row])).rows()
        if isinstance(self.schema.target, BoxesField):
            return self.in_words(Boxes(classes=tuple(values)))
        return self.in_words(tuple(values))

    def is_unlabelled(self, split: str) -> bool:
        manifest = self.dataset.manifest
        if manifest and manifest.settings and split in manifest.splits:
            return not manifest.splits[split].labelled
        none = [UNLABELLED, NO_LABEL]
        if self.schema.is_annotated:
            none.append(0)  # It has no box, or its mask has no class.
        return bool(np.isin(self.labels[self.rows_of(split)], none).all())

    def without_target(self) -> Iterator[tuple[str, Place]]:
        """Yield the split and place of each record without a target in a split that has targets."""
        for split in self.split_names:
            if not self.is_unlabelled(split):
                rows = self.rows_of(split)
                for row in rows[self.labels[rows] == UNLABELLED].tolist():
                    yield split, self.place(row)

    @cached_property
    def test_lacks_labels(self) -> bool:
        """Return whether no record of test has the label feature, as in a competition."""
        has_test = self.schema.label and "test" in self.split_names and self.train != "test"
        labels = self.labels[self.rows_of("test")] if has_test else ()
        return len(labels) > 0 and bool(np.all(labels == NO_LABEL))

    def statistics(self, split: str | None = None) -> PixelStatistics | None:
        return statistics(sums for facts in self.facts_of(split) for sums in facts.sums.values())

    @cached_property
    def shapes(self) -> Counter[Shape]:
        return _added(file.facts.shapes for file in self.files)

    @cached_property
    def lengths(self) -> Counter[int]:
        return _added(file.facts.lengths for file in self.files)

    @cached_property
    def dtypes(self) -> Counter[str]:
        return _added(file.facts.dtypes for file in self.files)

    @cached_property
    def features(self) -> FeatureTable:
        return self.features_of(None)

    def features_of(self, split: str | None) -> FeatureTable:
        table = FeatureTable()
        for facts in self.facts_of(split):
            table.merge(facts.features)
        return table


def _added(counters: Iterable[Counter[Key]]) -> Counter[Key]:
    total = Counter[Key]()
    for counter in counters:
        total.update(counter)
    return total
