"""The splits that a table's rows give, and those that would be lost without a word."""

import re
import shlex
from collections.abc import Iterator, Sequence

from recordsmith.dataset.naming import in_split_order, split_within, usual_split
from recordsmith.sources.formats.table.rows import (
    Row,
    TableColumns,
    first_rows,
    split_in_cell,
    split_lines,
)
from recordsmith.text import listed

_FLAG_NAME = r"(is|in|for)?[\W_]?(train(ing)?|val|valid(ation)?|test(ing)?)([\W_]?(set|image|img))?"


def is_named_for_splits(name: str) -> bool:
    """Of a column whose values have not been read."""
    return re.fullmatch(f"{_FLAG_NAME}|(sub)?set|partition|phase", name.lower()) is not None


def unused_column(name: str, what: str = "") -> str:
    option = shlex.join(["--split-column", name])
    what = what or f"the column {name} seems"
    return f"{what} to give splits, but all is packed as train. {option} keeps them apart"


def split_of(row: Row, columns: TableColumns) -> str:
    """For a table with a split column, which may be that of the paths."""
    if columns.split == columns.path:
        return _split_in_path(row.path) or ""
    return split_in_cell(row.split or "")


def _split_in_path(path: str) -> str | None:
    """Of 'data/val/cat/1.jpg', or else of 'val_1.jpg'."""
    *folders, name = re.split(r"[/\\]", path)
    named = (split for test in (usual_split, split_within) for split in map(test, folders))
    return next(filter(None, named), None) or split_within(name)


def merged_splits(rows: Sequence[Row]) -> Iterator[str]:
    """'dev' beside 'eval' may well be meant as two splits."""
    spellings = sorted({row.split.lower() for row in rows if row.split})
    for split in in_split_order({usual_split(name) or name for name in spellings}):
        if len(alike := [name for name in spellings if usual_split(name) == split]) > 1:
            yield f"the table's {listed(alike)} are taken as one split, {split}"


def unused_splits(text: str, columns: TableColumns, rows: Sequence[Row]) -> Iterator[str]:
    """For a table that all goes to train, although a column or its paths part it."""
    for place in (*_parting_places(text, columns), *[columns.path] * _paths_part(rows)):
        name = columns.names[place] if columns.has_header else str(place + 1)
        yield unused_column(name, "the paths seem" if place == columns.path else "")
        return


def _paths_part(rows: Sequence[Row]) -> bool:
    splits = set()
    for row in (row for row in rows if not row.may_be_comment):
        splits.add(_split_in_path(row.path))
        if None in splits:
            return False
    return len(splits) > 1


def _parting_places(text: str, columns: TableColumns) -> list[int]:
    """Columns such as 'mode' with train and test, or 'is_valid' with yes and no."""
    head = first_rows(text, columns)
    values = {
        place: set[str]()
        for place, name in enumerate(columns.names)
        if place not in columns.used
        and (
            re.fullmatch(_FLAG_NAME, name.lower())
            or any(usual_split(cell) for cells in head for cell in cells[place : place + 1])
        )
    }
    for line, cells in split_lines(text, columns.separator, "") if values else ():
        for place, seen in values.items():
            seen.update(cells[place : place + 1] if line > columns.line else ())
    return [
        place
        for place, seen in values.items()
        if len({*map(usual_split, seen)} - {None}) > 1
        or (len(seen) == 2 and re.fullmatch(_FLAG_NAME, columns.names[place].lower()))
    ]
