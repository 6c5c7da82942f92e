"""A table that gives each image's path, label and perhaps split."""

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.sources.formats.table.labels import RowTargets, read_targets
from recordsmith.sources.formats.table.loading import Table
from recordsmith.sources.formats.table.rows import BadRow, Row
from recordsmith.sources.formats.table.split_columns import split_fault
from recordsmith.sources.items import FileItems
from recordsmith.sources.paths import common_folder, without_root
from recordsmith.sources.source import UNLISTED, Source, SourceOptions, splits_of_column
from recordsmith.sources.targets.kept import kept_feature
from recordsmith.sources.tree.files import Files
from recordsmith.storage import Entry
from recordsmith.text import listed


class _Matched(NamedTuple):
    numbers: list[int]
    files: dict[str, list[Entry]]
    """Of each of the rows, by the item's name."""
    rejected: list[Skipped]


def read_tables(tables: Sequence[Table], options: SourceOptions) -> Source:
    """Several tables lead into one tree. They are read as one, so that they share their labels."""
    names = _label_names(tables)
    others = list(dict.fromkeys(name for table in tables for name in table.other_names))
    written = [row for table in tables for row in _aligned(table, names, others)]
    found = read_targets(written, names, options, tables[0].where)
    root = common_folder(table.root for table in tables)
    matched = _match(found, tables, root)

    rows = [found.rows[number] for number in matched.numbers]
    targets = found.targets.take(np.array(matched.numbers, np.int64))
    files = Files.of([file for entries in matched.files.values() for file in entries])
    depth, reader = len(options.stack_channels), tables[0].finder.tree.reader
    splits = np.array([row.split for row in rows], object)
    folders: dict[str, tuple[int, int]] = {}
    for table in tables:
        folders |= table.finder.folders_of(files.names)
    unlisted = sum(held - named for held, named in folders.values())
    cells = {name: [row.others[n] for row in rows] for n, name in enumerate(others)}
    return Source(
        format="csv",
        items=FileItems(reader, files, depth or 1, list(matched.files) if depth else None, root),
        **targets.source_fields(),
        splits=splits_of_column(splits),
        input_bytes=int(files.sizes.sum()),
        features={n: kept_feature(cells[n]) for n in options.keep_columns if n in cells},
        columns={name: np.array(column, object) for name, column in cells.items()},
        rejected=tuple(matched.rejected),
        passed_over={UNLISTED: unlisted} if unlisted > 0 else {},
        shared_folders=folders,
        warnings=(*targets.table.warnings, *(w for table in tables for w in table.warnings)),
        detail=tables[0].detail,
        dropped_columns=tuple(dict.fromkeys(name for table in tables for name in table.dropped)),
    )


def _label_names(tables: Sequence[Table]) -> list[str]:
    """A split may lack the column of 0 and 1 for a class that it does not have."""
    named = [table.label_names for table in tables if table.label_names]
    widest = max(named, key=len, default=[])
    if len(widest) == 1:
        return widest
    for table in tables:
        if table.label_names and not set(table.label_names) & set(widest):
            raise DataError(
                f"{table.where} has its labels in {listed(table.label_names)}, and another table "
                f"in {listed(widest)}",
                advice="Give the tables of all splits the same label columns.",
            )
    return [*widest, *dict.fromkeys(n for names in named for n in names if n not in widest)]


def _aligned(table: Table, names: list[str], others: list[str]) -> list[Row]:
    """Its rows, with a cell for each of these label columns and further columns."""
    own = names if len(names) == len(table.label_names) == 1 else table.label_names
    if (own, table.other_names) == (names, others):
        return table.rows
    rows = []
    for row in table.rows:
        labels = dict(zip(own, row.labels, strict=True))
        more = dict(zip(table.other_names, row.others, strict=True))
        cells = tuple(labels.get(name, "0" if own else "") for name in names)
        rows.append(row._replace(labels=cells, others=tuple(more.get(n, "") for n in others)))
    return rows


def _match(found: RowTargets, tables: Sequence[Table], root: str) -> _Matched:
    matched = _Matched([], {}, [])
    finders = {table.where: table.finder for table in tables}
    first_rows: dict[str, int] = {}
    for number, row in enumerate(found.rows):
        try:
            _check_row(row)
            found.check(number)
            name, files = finders[row.table].find(row.path)
            if (first := first_rows.setdefault(name, number)) != number:
                found.check_same(first, number)
                raise BadRow(f"is already on {found.earlier(first, number)}")
        except BadRow as complaint:
            source = without_root(row.path) or posixpath.basename(row.table)
            if len(tables) > 1:  # The splits may count their files anew.
                source = (finders[row.table].folder + source).removeprefix(root)
            matched.rejected.append(Skipped(source, f"line {row.line}: {complaint}"))
        else:
            matched.numbers.append(number)
            matched.files[name] = files
    return matched


def _check_row(row: Row) -> None:
    if row.complaint:
        raise BadRow(row.complaint)
    if not row.path:
        raise BadRow("has no path")
    if fault := split_fault(row.split or ""):
        raise BadRow(fault)
