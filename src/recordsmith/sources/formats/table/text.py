"""A label table's text to rows: finding the separator, the header and the columns."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.options import MULTI_LABEL
from recordsmith.sources.csv_rows import SEPARATORS, csv_rows
from recordsmith.sources.formats.table.label_columns import guess_label_columns
from recordsmith.sources.source import SourceOptions
from recordsmith.text import listed

# In order of preference, in lower case and without separators.
_USUAL_NAMES = {
    "path": "path filepath imagepath imgpath filepaths relativepath filename file imagefile "
    "imagefilename fname filenames imagename imgname image img images imageid imgid id idcode name",
    "label": "label class classname labelname category labels target classid labelid categoryid "
    "breed species diagnosis tags y",
    "split": "split subset partition set dataset usage",
}
_VAGUE_SPLIT_NAMES = ("set", "dataset", "usage")
"""Such a column as often tells where an image came from."""
_GROUP_NAME = (
    r"(patient|subject|person|participant|individual|user|driver|writer|case|study|series|exam"
    r"|lesion|slide|video|clip|scene|sequence|session|group)(id|uid|instanceuid|no|number|name)?|pid"
)
"""Of a column whose equal values likely mean images that belong in one split."""
_HEADER_WITHIN = 50
_TOO_MANY = "has {} cells, not {}; put quotes around a cell that holds the separator"


class Row(NamedTuple):
    line: int
    path: str
    labels: tuple[str, ...]
    """A cell for each label column."""
    split: str | None
    complaint: str | None = None
    others: tuple[str, ...] = ()
    """The cells of the further columns that were asked for."""


class BadRow(Exception):
    """The message is the reason, without the line."""


class TableColumns(NamedTuple):
    separator: str
    line: int
    """Of the header; 0 if there is none."""
    names: list[str]
    path: int
    labels: tuple[int, ...]
    split: int | None
    is_guessed: bool = False
    """The label columns were told by their cells, or there are none."""


def find_columns(text: str, options: SourceOptions) -> TableColumns | None:
    headers = []
    for header in _headers(text, options):
        if header.labels:
            return _with_all_flags(text, header, options)
        headers.append(header)
    is_any_named = options.path_column or options.label_column or options.split_column
    if not is_any_named and (columns := _without_header(text)):
        return columns
    if not headers:
        return None
    widest = max(headers, key=lambda header: len(header.names))
    labels = () if options.label_column else _guessed(text, widest, options)
    is_bare = len(widest.names) == 1 and not options.label_column
    may_lack_labels = options.split and (options.split != TRAIN or is_bare)
    return widest._replace(labels=labels, is_guessed=True) if labels or may_lack_labels else None


def _headers(text: str, options: SourceOptions) -> Iterator[TableColumns]:
    """Each of the first rows that names a path column, with the label columns that it names."""
    for separator in SEPARATORS:
        for line, cells in _first_rows(text, separator):
            path = column_place(cells, "path", options.path_column)
            split = column_place(cells, "split", options.split_column)
            if path is None or (options.split_column and split is None):
                continue
            if split is not None and not options.split_column:
                split = split if _holds_splits(text, separator, cells[split], split) else None
            yield TableColumns(
                separator, line, cells, path, label_places(cells, options, path), split
            )


def label_places(
    cells: list[str], options: SourceOptions, path: int | None = None
) -> tuple[int, ...]:
    """The places of the label columns; none unless all are there. A name may hold commas."""
    if not options.label_column:
        place = column_place(cells, "label", None, taken=path)
        return () if place is None else (place,)
    parts, places = options.label_column.split(","), list[int]()
    while parts:
        names = (",".join(parts[:end]) for end in range(len(parts), 0, -1))
        found = ((name, column_place(cells, "label", name, taken=path)) for name in names)
        name, place = next((pair for pair in found if pair[1] is not None), ("", None))
        if place is None:
            return ()
        places.append(place)
        del parts[: name.count(",") + 1]
    return tuple(dict.fromkeys(places))


def _with_all_flags(text: str, columns: TableColumns, options: SourceOptions) -> TableColumns:
    """One class among the columns of 0 and 1 may be called 'target' or 'species'."""
    if options.task != MULTI_LABEL or options.label_column:
        return columns
    flags = _guessed(text, columns, options)
    return columns._replace(labels=flags) if columns.labels[0] in flags else columns


def _guessed(text: str, columns: TableColumns, options: SourceOptions) -> tuple[int, ...]:
    names = columns.names
    asked = (column_place(names, "", name) for name in (*options.columns, *options.keep_columns))
    groups = other_columns(columns, (), "").values()
    taken = {place for place in (columns.path, columns.split, *asked, *groups) if place is not None}
    rows = []
    with suppress(DataError):  # It is raised again when the rows are read.
        for line, cells in _rows(text, columns.separator, ""):
            rows += [cells] if line > columns.line and cells != names else []
    return guess_label_columns(names, rows, taken, options.task)


def _holds_splits(text: str, separator: str, name: str, column: int) -> bool:
    if _plain(name) not in _VAGUE_SPLIT_NAMES:
        return True
    rows = (cells for _, cells in _rows(text, separator, "the table") if len(cells) > column)
    return any(usual_split(cells[column]) for cells in rows)


def _without_header(text: str) -> TableColumns | None:
    """Lines such as 'cat/1.jpg 0', as in Caffe's lists."""
    for separator in SEPARATORS + " ":
        rows = [cells for _, cells in _first_rows(text, separator)]
        if rows and all(len(cells) == 2 and has_picture_extension(cells[0]) for cells in rows):
            return TableColumns(separator, 0, ["path", "label"], 0, (1,), None)
    return None


def no_columns(text: str, where: str, options: SourceOptions) -> DataError:
    rows = [cells for separator in SEPARATORS for _, cells in _first_rows(text, separator)]
    header = max(rows, key=len, default=[])
    labels = "" if any(label_places(row, options) for row in rows) else options.label_column or ""
    for given in (options.path_column, *labels.split(","), options.split_column):
        if given and not any(_plain(given) in map(_plain, row) for row in rows):
            return _no_column(where, given, header)
    return DataError(
        f"{where}: the path and label columns were not found among: {listed(header, 12)}",
        advice="Name them with --path-column and --label-column (and --split-column). For numbers "
        "to predict give --task regression, and for several labels an image --task multi-label.",
    )


def other_columns(columns: TableColumns, wanted: Sequence[str], where: str) -> dict[str, int]:
    """The places of those that are `wanted`, and of those that are named like groups."""
    places = {
        name: place
        for place, name in enumerate(columns.names)
        if is_group_name(name) and place not in (columns.path, *columns.labels, columns.split)
    }
    for name in wanted:
        if (place := column_place(columns.names, "", name)) is None:
            raise _no_column(where, name, columns.names)
        places[name] = place
    return places


def kept_columns(columns: TableColumns, options: SourceOptions) -> list[str]:
    """The table of one split may lack some, which its records then leave empty."""
    names = options.keep_columns
    return [n for n in names if not options.split or column_place(columns.names, "", n) is not None]


def _no_column(where: str, name: str, header: list[str]) -> DataError:
    return DataError(f"{where} has no column '{name}', only: {listed(header, 12)}")


def read_rows(
    text: str, columns: TableColumns, others: Collection[int], where: str
) -> Iterator[Row]:
    width = len(columns.names)
    for line, cells in _rows(text, columns.separator, where):
        if line > columns.line and cells != columns.names:
            complaint = _TOO_MANY.format(len(cells), width) if len(cells) > width else None
            cells += [""] * (width - len(cells))
            labels = tuple(cells[place] for place in columns.labels)
            if any("\n" in cell for cell in (cells[columns.path], *labels)):
                raise DataError(f"{where}, line {line}: its path or label holds a line break")
            split = None if columns.split is None else cells[columns.split]
            more = tuple(cells[place] for place in others)
            yield Row(line, cells[columns.path], labels, split, complaint, more)


def _rows(text: str, separator: str, where: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not blank, without padding or trailing empty cells."""
    for line, row in csv_rows(text, separator, where):
        cells = [cell.strip().strip("\u200b") for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells


def _first_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    rows = []
    with suppress(DataError):  # It is raised again when the rows are read.
        for row in islice(_rows(text[: 1 << 17], separator, ""), _HEADER_WITHIN):
            rows.append(row)
    return rows


def column_place(
    cells: list[str], role: str, given: str | None, taken: int | None = None
) -> int | None:
    if given in cells:
        return cells.index(given or "")
    plain = [_plain(cell) if number != taken else "" for number, cell in enumerate(cells)]
    wanted = [_plain(given)] if given else _USUAL_NAMES[role].split()
    return next((plain.index(name) for name in wanted if name and name in plain), None)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def is_group_name(name: str) -> bool:
    return re.fullmatch(_GROUP_NAME, _plain(name)) is not None
