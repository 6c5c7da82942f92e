"""A table that gives each image's path, label and perhaps split."""

import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN, in_split_order, is_split_name, usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.formats.table.finder import Finder
from recordsmith.sources.formats.table.labels import RowTargets, read_targets
from recordsmith.sources.formats.table.text import (
    BadRow,
    Row,
    TableColumns,
    find_columns,
    kept_columns,
    no_columns,
    other_columns,
    read_rows,
)
from recordsmith.sources.items import FileItems
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.targets.kept import kept_feature
from recordsmith.sources.tree.files import Files, Tree
from recordsmith.storage import Entry
from recordsmith.text import listed

UNLISTED = "images that the table does not list"


class _Matched(NamedTuple):
    numbers: list[int]
    files: dict[str, list[Entry]]
    """Of each of the rows, by the item's name."""
    rejected: list[Skipped]


def read_table(content: bytes, where: str, tree: Tree, base: str, options: SourceOptions) -> Source:
    """`base` is the folder in `tree` that the paths start from: '' or 'data/'."""
    text, columns = _header(content, where, options)
    kept = kept_columns(columns, options)
    others = other_columns(columns, (*options.columns, *kept), where)
    written = list(read_rows(text, columns, others.values(), where))
    tidied = [_tidied(row, options.split) for row in written]
    found = read_targets(tidied, [columns.names[n] for n in columns.labels], options, where)
    finder = Finder(tree, options)
    matched = _match(found, finder, finder.images_folder(found.rows, base, where), where)

    rows = [found.rows[number] for number in matched.numbers]
    targets = found.targets.take(np.array(matched.numbers, np.int64))
    files = Files.of([file for entries in matched.files.values() for file in entries])
    depth = len(options.stack_channels)
    splits = np.array([row.split for row in rows], object)
    unlisted = finder.pictures_beside(files.names) - len(files)
    cells = {name: [row.others[n] for row in rows] for n, name in enumerate(others)}
    return Source(
        format="csv",
        items=FileItems(
            tree.reader, files, depth or 1, list(matched.files) if depth else None, base
        ),
        **targets.source_fields(),
        splits={s: np.flatnonzero(splits == s) for s in in_split_order(set(splits))},
        input_bytes=int(files.facts[:, 0].sum()),
        features={name: kept_feature(cells[name]) for name in kept},
        columns={name: np.array(column, object) for name, column in cells.items()},
        rejected=tuple(matched.rejected),
        passed_over={UNLISTED: unlisted} if unlisted > 0 else {},
        warnings=(*targets.table.warnings, *_merged_splits(written)),
        detail=f"columns {listed(columns.names[place] for place in _used(columns))}",
        dropped_columns=_dropped(columns, (others[name] for name in kept)),
    )


def _used(columns: TableColumns) -> list[int]:
    return [place for place in (columns.path, *columns.labels, columns.split) if place is not None]


def _dropped(columns: TableColumns, kept: Iterable[int]) -> tuple[str, ...]:
    stored = {*_used(columns), *kept}
    return tuple(name for place, name in enumerate(columns.names) if name and place not in stored)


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


def _match(found: RowTargets, finder: Finder, folder: str, where: str) -> _Matched:
    matched = _Matched([], {}, [])
    first_rows: dict[str, int] = {}
    for number, row in enumerate(found.rows):
        try:
            _check_row(row)
            found.check(number)
            name, files = finder.find(folder, row.path)
            if (first := first_rows.setdefault(name, number)) != number:
                found.check_same(first, number)
                raise BadRow(f"is already on line {found.rows[first].line}")
        except BadRow as complaint:
            source = without_root(row.path) or posixpath.basename(where)
            matched.rejected.append(Skipped(source, f"line {row.line}: {complaint}"))
        else:
            matched.numbers.append(number)
            matched.files[name] = files
    return matched


def _merged_splits(rows: Sequence[Row]) -> Iterator[str]:
    """'dev' beside 'eval' may well be meant as two splits."""
    spellings = sorted({row.split.lower() for row in rows if row.split})
    for split in in_split_order({usual_split(name) or name for name in spellings}):
        if len(alike := [name for name in spellings if usual_split(name) == split]) > 1:
            yield f"the table's {listed(alike)} are taken as one split, {split}"


def _tidied(row: Row, given_split: str | None) -> Row:
    split = TRAIN if row.split is None else unicodedata.normalize("NFKC", row.split).lower()
    split = given_split or usual_split(split.rstrip(".")) or split
    return row._replace(path=row.path.replace("\\", "/"), split=split)


def without_root(path: str) -> str:
    """A manifest holds no absolute path."""
    return posixpath.basename(path) if re.match("/|[A-Za-z]:/|.*://", path) else path


def _check_row(row: Row) -> None:
    if row.complaint:
        raise BadRow(row.complaint)
    if not row.path:
        raise BadRow("has no path")
    if not is_split_name(row.split or ""):
        raise BadRow(f"'{row.split}' is no name for a split" if row.split else "has no split")
