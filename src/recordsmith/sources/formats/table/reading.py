"""Reads label tables whose columns are known. Several are read as one, and share their labels."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.options import MULTI_LABEL
from recordsmith.sources.context import Context
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.rows import (
    ImagePlace,
    NamedImages,
    NamingFile,
    RowOrigins,
    Rows,
    column_of,
    repeated,
)
from recordsmith.sources.tables.columns import is_wanted
from recordsmith.sources.tables.table import TableColumns, first_rows, table_rows
from recordsmith.storage import Entry
from recordsmith.text import listed


class LabelTable(NamedTuple):
    file: Entry
    where: str
    split: str | None
    text: str
    columns: TableColumns
    may_label_by_folder: bool

    @property
    def label_names(self) -> list[str]:
        return [self.columns.names[place] for place in self.columns.labels]

    def name(self, place: int) -> str:
        """Return what the user calls a column. Without a header, that is its number."""
        return self.columns.names[place] if self.columns.has_header else str(place + 1)


class _Row(NamedTuple):
    line: int
    path: str
    labels: tuple[str, ...]
    others: tuple[str, ...]
    complaint: str
    may_be_comment: bool


def read(tables: Sequence[LabelTable], place: ImagePlace, context: Context) -> Rows:
    label_names, first = _label_names(tables), tables[0]
    parts, cells = zip(*(_read_one(table, label_names, context) for table in tables), strict=True)
    rows, counts = [row for part in parts for row in part], [*map(len, parts)]
    paths = column_of([row.path for row in rows])
    path_name = first.name(first.columns.path)
    columns = {path_name: paths}
    for name in dict.fromkeys(chain(*cells)):
        each = (own.get(name) or [None] * count for own, count in zip(cells, counts, strict=True))
        if name != path_name or name in label_names:
            columns[name] = column_of([*chain(*each)])
    files = [
        NamingFile(table.file, context.split or table.split, count, table.may_label_by_folder)
        for table, count in zip(tables, counts, strict=True)
    ]
    unused = [t.name(n) for t in tables for n in t.columns.unused if t.columns.names[n]]
    splits = (t.name(t.columns.split) for t in tables if t.columns.split is not None)
    return Rows(
        format="csv",
        images=NamedImages(place, files, [n for n, row in enumerate(rows) if row.may_be_comment]),
        splits=repeated([table.split or TRAIN for table in tables], counts),
        origins=RowOrigins(
            first.where,
            files=repeated([table.where for table in tables], counts),
            lines=np.array([row.line for row in rows], np.int64),
            stated=paths,
        ),
        faults={number: row.complaint for number, row in enumerate(rows) if row.complaint},
        columns=columns,
        column_names=[*dict.fromkeys([*columns, *unused])],
        path_column=path_name,
        label_columns=tuple(label_names),
        split_column=next(splits, None),
    )


def _read_one(
    table: LabelTable, label_names: list[str], context: Context
) -> tuple[list[_Row], dict[str, list[str]]]:
    """Return a table's rows, and their cells by column. It has 0 for a class that it lacks."""
    others = _other_columns(table, context)
    rows = _rows(table, [*others.values()], context.options)
    cells = {name: [row.others[n] for row in rows] for n, name in enumerate(others)}
    own = label_names if len(label_names) == len(table.columns.labels) == 1 else table.label_names
    cells |= dict.fromkeys(label_names, ["0" if own else ""] * len(rows))
    cells |= {name: [row.labels[n] for row in rows] for n, name in enumerate(own)}
    return rows, cells


def _other_columns(table: LabelTable, context: Context) -> dict[str, int]:
    """Return the places of the columns that a later step may want, beside paths and labels."""
    columns, head = table.columns, first_rows(table.text, table.columns)
    with_splits = {n for cells in head for n, cell in enumerate(cells) if usual_split(cell)}
    added = set(context.added_columns)  # The table's own columns of these names must agree.
    places = [
        n
        for n in columns.unused
        if n in with_splits or table.name(n) in added or is_wanted(table.name(n), context.options)
    ]
    places += [] if columns.split is None else [columns.split]
    return {table.name(place): place for place in reversed(places)}


def _rows(table: LabelTable, others: Sequence[int], options: SourceOptions) -> list[_Row]:
    columns = table.columns
    if twice := [name for name, count in Counter(table.label_names).items() if count > 1]:
        message = f"{table.where} has two columns called {listed(twice)}"
        raise DataError(message, advice="Rename one.")
    rows = [
        _Row(
            line,
            cells[columns.path].replace("\\", "/"),
            tuple("" if complaint else cells[place] for place in columns.labels),
            tuple(cells[place] for place in others),
            complaint,
            may_be_comment,
        )
        for line, cells, complaint, may_be_comment in table_rows(table.text, columns, table.where)
    ]
    if options.task == MULTI_LABEL and len(columns.labels) == 1:
        return _one_for_each_image(rows, [n for n, p in enumerate(others) if p == columns.split])
    return rows


def _one_for_each_image(rows: list[_Row], split: Sequence[int]) -> list[_Row]:
    """Turn a row for each image and label into a row with a list for each image."""
    by_image: dict[object, list[_Row]] = defaultdict(list)
    for row in rows:
        key = row.line if row.complaint else (row.path, *(row.others[n] for n in split))
        by_image[key].append(row)
    lists = [sorted({row.labels[0] for row in alike}) for alike in by_image.values()]
    has_lists = any(set(row.labels[0]) & set("|;[") for row in rows)
    if has_lists or all(len(labels) == 1 for labels in lists):
        return rows
    pairs = zip(by_image.values(), lists, strict=True)
    return [alike[0]._replace(labels=(json.dumps(labels),)) for alike, labels in pairs]


def _label_names(tables: Sequence[LabelTable]) -> list[str]:
    """Return the label columns of all tables. A split may lack that of a class it does not have."""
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
    return [*dict.fromkeys([*widest, *(name for names in named for name in names)])]
