"""The targets of a table's rows."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.errors import DataError
from recordsmith.options import CLASSIFICATION, MULTI_LABEL
from recordsmith.sources.formats.table.rows import BadRow, Row
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets import RowOrigins, Targets, from_cells, unusable_rows
from recordsmith.sources.targets.class_names import several_labels
from recordsmith.text import listed


class RowTargets(NamedTuple):
    rows: Sequence[Row]
    targets: Targets
    origin: RowOrigins
    reasons: dict[int, str]
    """Why each of these rows has no target that can be used."""

    def check(self, number: int) -> None:
        if number in self.reasons:
            raise BadRow(self.reasons[number])

    def earlier(self, first: int, number: int) -> str:
        """Where the first of two rows is, as seen from the other."""
        is_near = self.rows[first].table == self.rows[number].table
        return self.origin.place(first) if is_near else self.origin.at(first)

    def check_same(self, first: int, number: int) -> None:
        """Of two rows for one image."""
        if self.targets.value(first) == self.targets.value(number):
            return
        earlier, later = (", ".join(self.rows[n].labels) for n in (first, number))
        why = f"{self.earlier(first, number)} gives it '{earlier}' too"
        if self.targets.task == CLASSIFICATION:
            raise several_labels(self.origin, number, later, why)
        raise DataError(
            f"{self.origin.at(number)}: {self.origin.image(number)} has '{later}', and {why}",
            advice="Keep one row for each image.",
        )


def read_targets(
    rows: Sequence[Row], names: Sequence[str], options: SourceOptions, where: str
) -> RowTargets:
    """`names` are those of the label columns. With several labels, an image may have several rows.

    Rows whose file is missing still name a class, so that skipping them shifts no label.
    """
    if twice := {name for name in names if names.count(name) > 1}:
        raise DataError(f"{where} has two columns called {listed(twice)}", advice="Rename one.")
    if options.task == MULTI_LABEL and len(names) == 1:
        rows = _one_for_each_image(rows)
    lines, paths = [row.line for row in rows], [row.path for row in rows]
    origin = RowOrigins(where, lines, paths, [row.table for row in rows])
    columns = {
        name: ["" if row.complaint else row.labels[place] for row in rows]
        for place, name in enumerate(names)
    }
    if not (columns and rows):
        return RowTargets(rows, Targets.none(len(rows)), origin, {})
    splits = np.array([row.split for row in rows], object)
    targets, reasons = unusable_rows(from_cells(columns, options, origin), splits)
    return RowTargets(rows, targets, origin, reasons)


def _one_for_each_image(rows: Sequence[Row]) -> Sequence[Row]:
    """A table with a row for each image and label, as one with a list for each image."""
    by_image: dict[object, list[Row]] = defaultdict(list)
    for row in rows:
        by_image[row.line if row.complaint else (row.path, row.split)].append(row)
    lists = [sorted({row.labels[0] for row in alike}) for alike in by_image.values()]
    has_lists = any(set(row.labels[0]) & set("|;[") for row in rows)
    if has_lists or all(len(labels) == 1 for labels in lists):
        return rows
    pairs = zip(by_image.values(), lists, strict=True)
    return [alike[0]._replace(labels=(json.dumps(labels),)) for alike, labels in pairs]
