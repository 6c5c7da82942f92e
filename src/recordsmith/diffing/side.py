"""Holds one of the two datasets, with an entry for each record in the order of the files."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.diffing.annotations import KeptBoxes
from recordsmith.diffing.entries import NOT_YET_DECODED, Entries, EntrySettings
from recordsmith.images.types import Array
from recordsmith.schema.labels import ClassTable
from recordsmith.text import from_bytes


class ListedFile(NamedTuple):
    file: RecordFile
    record: int
    source: str | None


class Side:
    def __init__(
        self, dataset: DatasetFiles, settings: EntrySettings, files: Sequence[Entries]
    ) -> None:
        self.dataset, self.settings, self.schema = dataset, settings, settings.schema
        self.entries = Entries()
        self.counts = [sum(map(len, file.tables)) for file in files]
        self._starts = list(accumulate(self.counts, initial=0))
        for file in files:
            self.entries.merge(file)
        self.rows = self.entries.rows
        self.cells = np.concatenate(
            [np.empty((0, len(settings.columns)), np.uint64), *self.entries.cells]
        )

    @cached_property
    def classes(self) -> dict[int, str]:
        """Return the classes that have a name.

        Labels that are text are numbered as by the loaders.
        """
        kept = self.entries.targets.values()
        found = (n for one in kept for n in (one.classes if isinstance(one, KeptBoxes) else [one]))
        texts = (label for label in found if isinstance(label, str))
        numbered = ClassTable(self.dataset.classes).numbers(texts, self.schema.first_label)
        of_texts = {label: name for name, label in numbered.items()}
        return dict(sorted((self.entries.class_names | of_texts | self.dataset.classes).items()))

    @cached_property
    def _name_ends(self) -> Array:
        return np.cumsum(self.rows["name_bytes"], dtype=np.int64)

    def listed(self, row: int) -> ListedFile:
        number, end = bisect_right(self._starts, row) - 1, int(self._name_ends[row])
        name = bytes(self.entries.names[end - int(self.rows["name_bytes"][row]) : end])
        file = self.dataset.files[number]
        return ListedFile(file, row - self._starts[number], from_bytes(name) or None)

    def undecoded(self, rows: Array) -> Iterator[tuple[RecordFile, Array]]:
        """Yield each file with those of its `rows` whose pixels are still to be decoded,
        in order.
        """
        rows = np.sort(rows[self.rows["form"][rows] == NOT_YET_DECODED])
        bounds = pairwise(np.searchsorted(rows, self._starts))
        for file, (start, end) in zip(self.dataset.files, bounds, strict=True):
            if start < end:
                yield file, rows[start:end]

    def set_decoded(self, rows: Array, decoded: Entries) -> None:
        for column in ("content", "form"):
            self.rows[column][rows] = decoded.rows[column]
        self.entries.forms |= decoded.forms
