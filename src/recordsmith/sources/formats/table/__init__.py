"""A table that gives each image's path, label and perhaps split."""

import posixpath
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN, in_split_order, is_split_name, usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.schema.record import UNLABELLED
from recordsmith.sources.classes import label_table
from recordsmith.sources.formats.table.finder import Finder
from recordsmith.sources.formats.table.labels import check_labels, several_labels, tidy_labels
from recordsmith.sources.formats.table.text import (
    BadRow,
    Row,
    TableColumns,
    find_columns,
    no_columns,
    other_columns,
    read_rows,
)
from recordsmith.sources.items import FileItems
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Files, Tree
from recordsmith.storage import Entry
from recordsmith.text import listed

UNLISTED = "images that the table does not list"


class _Matched(NamedTuple):
    rows: list[Row]
    files: dict[str, list[Entry]]
    """Of each of the rows, by the item's name."""
    rejected: list[Skipped]


def read_table(content: bytes, where: str, tree: Tree, base: str, options: SourceOptions) -> Source:
    """`base` is the folder in `tree` that the paths start from: '' or 'data/'."""
    text, columns = _header(content, where, options)
    others = other_columns(columns, options.columns, where)
    written = list(read_rows(text, columns, others.values(), where))
    names = tidy_labels({row.label for row in written})
    rows = [_tidied(row, names[row.label]) for row in written]
    if not options.classes:  # Or else the user has said what the classes are.
        check_labels(rows, columns.names[columns.label], where)
    finder = Finder(tree, options)
    matched = _match(rows, finder, finder.images_folder(rows, base, where), where)

    # Rows whose file is missing still name a class, so that skipping them shifts no label.
    table = label_table({"": {r.label for r in rows if r.label and not r.complaint}}, options)
    labels = {**table.labels, "": UNLABELLED}
    files = Files.of([file for found in matched.files.values() for file in found])
    depth = len(options.stack_channels)
    splits = np.array([row.split for row in matched.rows], object)
    unlisted = finder.pictures_beside(files.names) - len(files)
    used = [columns.names[n] for n in (columns.path, columns.label, columns.split) if n is not None]
    return Source(
        format="csv",
        items=FileItems(
            tree.reader, files, depth or 1, list(matched.files) if depth else None, base
        ),
        labels=np.array([labels[row.label] for row in matched.rows], np.int64),
        splits={s: np.flatnonzero(splits == s) for s in in_split_order(set(splits))},
        classes=table.classes,
        input_bytes=int(files.facts[:, 0].sum()),
        columns={
            name: np.array([row.others[n] for row in matched.rows], object)
            for n, name in enumerate(others)
        },
        rejected=tuple(matched.rejected),
        passed_over={UNLISTED: unlisted} if unlisted > 0 else {},
        warnings=(*table.warnings, *_merged_splits(written)),
        detail=f"columns {listed(used)}",
    )


def _header(content: bytes, where: str, options: SourceOptions) -> tuple[str, TableColumns]:
    """The table as text, and its columns."""
    text = options.texts.decode(content, where)
    if columns := find_columns(text, options):
        return text, columns
    what = describe(content[:HEAD_BYTES])
    if what not in (None, "text"):
        options.texts.doubts.clear()  # No encoding would help.
        raise DataError(f"{where} is {what}, not a label table")
    raise no_columns(text, where, options)


def _match(rows: Sequence[Row], finder: Finder, folder: str, where: str) -> _Matched:
    labelled = {row.split for row in rows if row.label} | {TRAIN}
    matched = _Matched([], {}, [])
    first_rows: dict[str, Row] = {}
    for row in rows:
        try:
            _check_row(row, is_labelled=row.split in labelled)
            name, files = finder.find(folder, row.path)
            _check_once(first_rows.setdefault(name, row), row, where)
        except BadRow as complaint:
            source = _without_root(row.path) or posixpath.basename(where)
            matched.rejected.append(Skipped(source, f"line {row.line}: {complaint}"))
        else:
            matched.rows.append(row)
            matched.files[name] = files
    return matched


def _merged_splits(rows: Sequence[Row]) -> Iterator[str]:
    """'dev' beside 'eval' may well be meant as two splits."""
    spellings = sorted({row.split.lower() for row in rows if row.split})
    for split in in_split_order({usual_split(name) or name for name in spellings}):
        if len(alike := [name for name in spellings if usual_split(name) == split]) > 1:
            yield f"the table's {listed(alike)} are taken as one split, {split}"


def _tidied(row: Row, label: str) -> Row:
    split = TRAIN if row.split is None else unicodedata.normalize("NFKC", row.split).lower()
    split = usual_split(split.rstrip(".")) or split
    return row._replace(path=row.path.replace("\\", "/"), label=label, split=split)


def _without_root(path: str) -> str:
    """A manifest holds no absolute path."""
    return posixpath.basename(path) if re.match("/|[A-Za-z]:/|.*://", path) else path


def _check_row(row: Row, *, is_labelled: bool) -> None:
    if row.complaint:
        raise BadRow(f"{row.complaint}; put quotes around a cell that holds the separator")
    if not row.path:
        raise BadRow("has no path")
    if not is_split_name(row.split or ""):
        raise BadRow(f"'{row.split}' is no name for a split" if row.split else "has no split")
    if is_labelled and not row.label:
        raise BadRow("has no label")


def _check_once(first: Row, row: Row, where: str) -> None:
    if first.label != row.label:
        raise several_labels(where, row, f"line {first.line} gives it '{first.label}' too")
    if first is not row:
        raise BadRow(f"is already on line {first.line}")
