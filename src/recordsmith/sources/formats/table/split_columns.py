"""The splits that a table's rows give, and those that would be lost without a word."""

import re
import shlex
import unicodedata
from collections.abc import Collection, Iterator, Sequence

from recordsmith.dataset.naming import (
    TRAIN,
    in_split_order,
    is_split_name,
    split_within,
    usual_split,
)
from recordsmith.sources.formats.table.rows import (
    Row,
    TableColumns,
    first_rows,
    split_lines,
)
from recordsmith.sources.targets.flags import as_boolean
from recordsmith.sources.targets.model import is_missing
from recordsmith.text import listed

_FLAG_NAME = (
    r"(is|in|for)?[\W_]?(?P<split>train(ing)?|val|valid(ation)?|test(ing)?)([\W_]?(set|image|img))?"
)
"""Of a column that says yes or no to one split."""


def is_named_for_splits(name: str) -> bool:
    """Of a column whose values have not been read."""
    return re.fullmatch(f"{_FLAG_NAME}|(sub)?set|partition|phase", name.lower()) is not None


def unused_column(name: str, what: str = "") -> str:
    option = shlex.join(["--split-column", name])
    what = what or f"the column {name} seems"
    return f"{what} to give splits, but all is packed as train. {option} keeps them apart"


def splits_of_rows(rows: Sequence[Row], columns: TableColumns) -> list[str]:
    """Train for all, unless the table has a split column. That may be the one of the paths."""
    if columns.split is None:
        return [TRAIN] * len(rows)
    if columns.split == columns.path:
        return [_split_in_path(row.path) or "" for row in rows]
    column, cells = columns.names[columns.split], [row.split or "" for row in rows]
    splits = {cell: _split_in_cell(cell) for cell in set(cells)}
    # The words of a comment or of a torn row must not hide that the others are yes and no.
    sound = {row.split or "" for row in rows if not (row.may_be_comment or row.complaint)}
    splits |= splits_of_cells(column, sound)
    return [splits[cell] for cell in cells]


def splits_of_cells(column: str, cells: Collection[str]) -> dict[str, str]:
    """The split that each cell means. In 'is_valid', no is train; in 'is_train', no is test."""
    flag = re.fullmatch(_FLAG_NAME, column.lower())
    answers = {cell: as_boolean(cell) for cell in cells if not is_missing(cell)}
    if not flag or None in answers.values():
        return {cell: _split_in_cell(cell) for cell in cells}
    named = usual_split(flag["split"]) or TRAIN
    other = "test" if named == TRAIN else TRAIN
    splits = {cell: named if is_yes else other for cell, is_yes in answers.items()}
    return dict.fromkeys(cells, "") | splits


def split_fault(split: str) -> str | None:
    """Why a row cannot go there."""
    if is_split_name(split):
        return None
    return f"'{split}' is no name for a split" if split else "has no split"


def _split_in_cell(cell: str) -> str:
    word = unicodedata.normalize("NFKC", cell).lower()
    return usual_split(word.rstrip(".")) or word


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
    places = _parting_places(text, columns)
    if places or _paths_part(rows):
        place = places[0] if places else columns.path
        name = columns.names[place] if columns.has_header else str(place + 1)
        yield unused_column(name, "" if places else "the paths seem")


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
