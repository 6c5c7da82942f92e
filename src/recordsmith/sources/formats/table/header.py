"""Finds a table's separator, its header and its columns."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.options import MULTI_LABEL
from recordsmith.sources.csv_rows import SEPARATORS
from recordsmith.sources.formats.table.column_names import (
    column_place,
    given_columns,
    is_group_name,
    label_places,
    named_place,
    plain_name,
)
from recordsmith.sources.formats.table.headerless import no_header, without_header
from recordsmith.sources.formats.table.label_columns import guess_label_columns
from recordsmith.sources.formats.table.rows import (
    COMMENT,
    JSON_LINES,
    SPACES,
    Line,
    TableColumns,
    first_lines,
    first_rows,
    is_json_lines,
    split_lines,
)
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets.flags import are_only_flags
from recordsmith.text import listed

_VAGUE_SPLIT_NAMES = ("set", "dataset", "usage")
"""Such a column as often tells where an image came from."""


def find_columns(text: str, options: SourceOptions) -> TableColumns | None:
    """The surest reading goes first: named labels, a list without a header, and then guesses."""
    given = given_columns(options)
    is_list = not is_json_lines(text)
    if is_list and given and (columns := without_header(text, options, by_id=True)):
        return columns
    headers = []
    for header in _headers(text, options):
        if header.labels:
            return _with_all_flags(text, header, options)
        headers.append(header)
    if is_list and (columns := without_header(text, options, by_id=not headers)):
        return columns
    if not (headers := headers or [*_headers_above_paths(text, options)]):
        return None
    if headers[0].labels:
        return _with_all_flags(text, headers[0], options)
    widest = max(headers, key=lambda header: len(header.names))
    is_named = options.label_column or options.label_pattern
    if not is_named and (place := _ending_in_label(text, widest)) is not None:
        return widest._replace(labels=(place,))
    labels = () if is_named else _guessed(text, widest, options)
    is_bare = widest.is_bare and not options.label_column
    may_lack_labels = is_bare or options.label_pattern or options.split not in (None, TRAIN)
    return widest._replace(labels=labels, is_guessed=True) if labels or may_lack_labels else None


def _headers(text: str, options: SourceOptions) -> Iterator[TableColumns]:
    """Each of the first rows that names a path column, with the label columns that it names."""
    for separator in separators(text):
        for line, cells in _possible_headers(text, separator):
            if (path := column_place(cells, "path", options.path_column)) is not None:
                yield from _header(text, separator, line, cells, path, options)


def _headers_above_paths(text: str, options: SourceOptions) -> Iterator[TableColumns]:
    """Where the paths' column has no usual name; or none at all, as R and pandas write it."""
    if options.path_column:
        return
    for separator in separators(text):
        for (line, names), (_, below) in pairwise(first_lines(text, separator)):
            paths = [place for place, cell in enumerate(below) if has_picture_extension(cell)]
            if not paths:
                continue
            names = ["", *names] if paths == [0] and len(below) == len(names) + 1 else names
            is_header = len(names) >= len(below) > 1 and not any(map(has_picture_extension, names))
            if is_header and len(paths) == 1 and (separator != SPACES or len(names) == len(below)):
                names[paths[0]] = names[paths[0]] or "path"
                yield from _header(text, separator, line, names, paths[0], options)
            break


def _header(
    text: str, separator: str, line: int, names: list[str], path: int, options: SourceOptions
) -> Iterator[TableColumns]:
    """Nothing, if it lacks the split column that was asked for."""
    split = column_place(names, "split", options.split_column)
    if split is not None and not options.split_column:
        split = split if _holds_splits(text, separator, names[split], split) else None
    if split is not None or not options.split_column:
        yield TableColumns(separator, line, names, path, label_places(names, options, path), split)


def separators(text: str) -> str:
    return JSON_LINES if is_json_lines(text) else SEPARATORS + SPACES


def _possible_headers(text: str, separator: str) -> list[Line]:
    """Between spaces, a title has words enough to pass for a header; so it must fit its rows."""
    rows = first_lines(text, separator)
    if separator == SPACES:
        pairs = pairwise(row for row in rows if not row.cells[0].startswith(COMMENT))
        rows = [row for row, below in pairs if 1 < len(row.cells) <= len(below.cells)]
    rows = rows[:1] if separator == JSON_LINES else rows
    return [row for row in rows if not any(map(has_picture_extension, row.cells))]


def _ending_in_label(text: str, columns: TableColumns) -> int | None:
    """The one column such as 'Finding Labels'. One of 0 and 1, as 'no_label' is, is a class."""
    places = [
        n for n, name in enumerate(columns.names) if plain_name(name).endswith(("label", "labels"))
    ]
    if len(places) != 1 or places[0] in columns.used:
        return None
    (place,) = places
    cells = [row[place] for row in first_rows(text, columns) if place < len(row)]
    return None if are_only_flags(cells) else place


def _with_all_flags(text: str, columns: TableColumns, options: SourceOptions) -> TableColumns:
    """One class among the columns of 0 and 1 may be called 'target' or 'species'."""
    if options.task != MULTI_LABEL or options.label_column:
        return columns
    flags = _guessed(text, columns, options)
    return columns._replace(labels=flags) if columns.labels[0] in flags else columns


def _guessed(text: str, columns: TableColumns, options: SourceOptions) -> tuple[int, ...]:
    names = columns.names
    asked = (named_place(names, name) for name in (*options.columns, *options.keep_columns))
    groups = other_columns(columns, (), "").values()
    taken = {place for place in (columns.path, columns.split, *asked, *groups) if place is not None}
    rows = []
    with suppress(DataError):  # It is raised again when the rows are read.
        for line, cells in split_lines(text, columns.separator, ""):
            if line > columns.line and cells != names:
                rows.append(cells)
    return guess_label_columns(names, rows, taken, options.task)


def _holds_splits(text: str, separator: str, name: str, column: int) -> bool:
    if plain_name(name) not in _VAGUE_SPLIT_NAMES:
        return True
    rows = (cells for _, cells in split_lines(text, separator, "the table") if len(cells) > column)
    return any(usual_split(cells[column]) for cells in rows)


def no_columns(text: str, where: str, options: SourceOptions) -> DataError:
    if error := no_header(text, where):
        return error
    if text.lstrip().startswith(("{", "[")) and not is_json_lines(text):
        return DataError(
            f"{where} is JSON, and not JSON Lines", advice="Write one object on each line."
        )
    usual = separators(text).rstrip(SPACES)
    rows = [cells for separator in usual for _, cells in first_lines(text, separator)]
    unasked = find_columns(text, SourceOptions(scratch="", split="test"))
    header = unasked.names if unasked and unasked.has_header else max(rows, key=len, default=[])
    rows.append(header)
    labels = "" if any(label_places(row, options) for row in rows) else options.label_column or ""
    for given in (options.path_column, *labels.split(","), options.split_column):
        if given and not any(plain_name(given) in map(plain_name, row) for row in rows):
            return _no_column(where, given, header)
    tasks = (
        "For numbers to predict give --task regression, and for several labels an image --task "
        "multi-label."
    )
    if unlabelled := find_columns(text, replace(options, split="test")):
        return DataError(
            f"{where}: no column has a usual name for labels: {listed(unlabelled.names, 12)}",
            advice=f"Name it with --label-column. {tasks}",
        )
    return DataError(
        f"{where}: the path and label columns were not found among: {listed(header, 12)}",
        advice=f"Name them with --path-column and --label-column (and --split-column). {tasks}",
    )


def other_columns(columns: TableColumns, wanted: Sequence[str], where: str) -> dict[str, int]:
    """The places of those that are `wanted`, and of those that are named like groups."""
    places = {
        name: place
        for place, name in enumerate(columns.names)
        if is_group_name(name) and place not in columns.used
    }
    for name in wanted:
        if (place := named_place(columns.names, name)) is None:
            raise _no_column(where, name, columns.names)
        places[name] = place
    return places


def _no_column(where: str, name: str, header: list[str]) -> DataError:
    return DataError(f"{where} has no column '{name}', only: {listed(header, 12)}")
