"""Holds one of the two datasets, with an entry for each record in the order of the files."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.reading import Place
from recordsmith.diffing.annotations import CompactBoxes
from recordsmith.diffing.entries import NOT_YET_DECODED, Entries, EntrySettings
from recordsmith.images.types import Array
from recordsmith.schema.labels import ClassTable
from recordsmith.text import from_bytes


class Side:
    def __init__(
        self, dataset: DatasetFiles, settings: EntrySettings, files: Sequence[Entries]
    ) -> None:
        self.dataset, self.settings, self.schema = dataset, settings, settings.schema
        self.entries = Entries()
        counts = (sum(map(len, file.tables)) for file in files)
        self._starts = list(accumulate(counts, initial=0))
        for file in files:
            self.entries.merge(file)
        self.rows = self.entries.rows
        no_cells = np.empty((0, len(settings.columns)), np.uint64)
        self.cells = np.concatenate([no_cells, *self.entries.cells])

    @cached_property
    def classes(self) -> dict[int, str]:
        """Return the classes that have a name. Texts are numbered as the loaders do it."""
        texts = set[str]()
        for target in self.entries.targets.values():
            classes = target.classes if isinstance(target, CompactBoxes) else [target]
            texts.update(one for one in classes if isinstance(one, str))
        numbered = ClassTable(self.dataset.classes).numbers(texts, self.schema.first_label)
        of_texts = {label: name for name, label in numbered.items()}
        return dict(sorted((self.entries.class_names | of_texts | self.dataset.classes).items()))

    @cached_property
    def _name_ends(self) -> Array:
        return np.cumsum(self.rows["name_bytes"], dtype=np.int64)

    def place(self, row: int) -> Place:
        number, offset = bisect_right(self._starts, row) - 1, int(self.rows["offset"][row])
        return Place(self.dataset.files[number], row - self._starts[number], offset)

    def name(self, row: int) -> str | None:
        end = int(self._name_ends[row])
        start = end - int(self.rows["name_bytes"][row])
        return from_bytes(bytes(self.entries.names[start:end])) or None

    def split_numbers(self, numbers: Mapping[str, int]) -> Array:
        """Return for each record the number of its split."""
        of_files = np.array([numbers[file.split] for file in self.dataset.files], np.uint16)
        return np.repeat(of_files, np.diff(self._starts))

    def undecoded(self, rows: Array) -> Iterator[tuple[RecordFile, Array]]:
        """Yield each file with those of its `rows` whose pixels are still to be decoded."""
        rows = np.sort(rows[self.rows["form"][rows] == NOT_YET_DECODED])
        bounds = pairwise(np.searchsorted(rows, self._starts))
        for file, (start, end) in zip(self.dataset.files, bounds, strict=True):
            if start < end:
                yield file, rows[start:end]

    def set_decoded(self, rows: Array, decoded: Entries) -> None:
        for column in ("content", "form"):
            self.rows[column][rows] = decoded.rows[column]
        self.entries.forms |= decoded.forms
