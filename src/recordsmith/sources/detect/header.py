"""Finds a table's separator, its header and its columns."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from recordsmith.dataset.naming import usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.options import MULTI_LABEL
from recordsmith.sources.detect.column_hints import ColumnHints
from recordsmith.sources.detect.headerless import no_header, without_header
from recordsmith.sources.detect.roles import guess_label_columns
from recordsmith.sources.tables.cells import are_only_flags
from recordsmith.sources.tables.columns import (
    PLAIN_SPLIT_NAMES,
    column_place,
    is_group_name,
    label_places,
    named_place,
    no_column,
    plain_name,
)
from recordsmith.sources.tables.lines import (
    COMMENT,
    JSON_LINES,
    SPACES,
    Line,
    first_lines,
    is_json_lines,
    separators,
    split_lines,
)
from recordsmith.sources.tables.table import TableColumns, first_rows
from recordsmith.sources.vocabulary import means_annotations
from recordsmith.text import listed


def find_columns(text: str, hints: ColumnHints) -> TableColumns | None:
    """Find a table's columns: by named labels, or else as a list without a header, or by
    guessing.
    """
    given = hints.given
    is_list = not is_json_lines(text)
    if is_list and given and (columns := without_header(text, hints, by_id=True)):
        return columns
    headers = []
    for header in _headers(text, hints):
        if header.labels:
            return _with_all_flags(text, header, hints)
        headers.append(header)
    if is_list and (columns := without_header(text, hints, by_id=not headers)):
        return columns
    if not (headers := headers or [*_headers_above_paths(text, hints)]):
        return None
    if headers[0].labels:
        return _with_all_flags(text, headers[0], hints)
    widest = max(headers, key=lambda header: len(header.names))
    is_named = hints.labels or hints.has_labels_elsewhere
    if not is_named and (place := _ending_in_label(text, widest)) is not None:
        return widest._replace(labels=(place,))
    labels = () if is_named else _guessed(text, widest, hints)
    is_bare = widest.is_bare and not hints.labels
    may_lack_labels = is_bare or hints.has_labels_elsewhere or hints.labels_optional
    return widest._replace(labels=labels, is_guessed=True) if labels or may_lack_labels else None


def _headers(text: str, hints: ColumnHints) -> Iterator[TableColumns]:
    """Yield each of the first rows that names a path column."""
    for separator in separators(text):
        for line, cells in _possible_headers(text, separator):
            if (path := column_place(cells, "path", hints.path)) is not None:
                if not hints.path and plain_name(cells[path]) == "id":
                    path = _beside_row_numbers(text, separator, line, cells, path)
                yield from _header(text, separator, line, cells, path, hints)


def _beside_row_numbers(text: str, separator: str, line: int, names: list[str], path: int) -> int:
    """Return the path column, preferring the one with file names to an 'id' that is a number."""
    row = next((cells for number, cells in first_lines(text, separator) if number > line), [])
    files = [n for n, cell in enumerate(row[: len(names)]) if has_picture_extension(cell)]
    is_number = "".join(row[path : path + 1]).isdigit()
    is_images = len(files) == 1 and not (
        means_annotations(names[files[0]]) or "://" in row[files[0]]
    )
    return files[0] if is_number and is_images else path


def _headers_above_paths(text: str, hints: ColumnHints) -> Iterator[TableColumns]:
    """Yield a header that gives the paths an unusual name, or none, as R and pandas do."""
    if hints.path:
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
                yield from _header(text, separator, line, names, paths[0], hints)
            break


def _header(
    text: str, separator: str, line: int, names: list[str], path: int, hints: ColumnHints
) -> Iterator[TableColumns]:
    """Yield the header, unless it lacks the split column that was asked for."""
    split = column_place(names, "split", hints.split)
    if split is not None and not hints.split:
        split = split if _holds_splits(text, separator, names[split], split) else None
    if split is not None or not hints.split:
        yield TableColumns(
            separator, line, names, path, label_places(names, hints.labels, path), split
        )


def _possible_headers(text: str, separator: str) -> list[Line]:
    """Return the first rows that could be a header. With spaces, one must fit the row below it."""
    rows = first_lines(text, separator)
    if separator == SPACES:
        pairs = pairwise(row for row in rows if not row.cells[0].startswith(COMMENT))
        rows = [row for row, below in pairs if 1 < len(row.cells) <= len(below.cells)]
    rows = rows[:1] if separator == JSON_LINES else rows
    return [row for row in rows if not any(map(has_picture_extension, row.cells))]


def _ending_in_label(text: str, columns: TableColumns) -> int | None:
    """Find the one column such as 'Finding Labels'. A 'no_label' of 0 and 1 is a class."""
    places = [
        n for n, name in enumerate(columns.names) if plain_name(name).endswith(("label", "labels"))
    ]
    if len(places) != 1 or places[0] in columns.used:
        return None
    (place,) = places
    cells = [row[place] for row in first_rows(text, columns) if place < len(row)]
    return None if are_only_flags(cells) else place


def _with_all_flags(text: str, columns: TableColumns, hints: ColumnHints) -> TableColumns:
    """Return the columns with all those of 0 and 1 as labels, even if one is called 'target'."""
    if hints.task != MULTI_LABEL or hints.labels:
        return columns
    flags = _guessed(text, columns, hints)
    return columns._replace(labels=flags) if columns.labels[0] in flags else columns


def _guessed(text: str, columns: TableColumns, hints: ColumnHints) -> tuple[int, ...]:
    names = columns.names
    asked = (named_place(names, name) for name in hints.further)
    groups = (place for place in columns.unused if is_group_name(names[place]))
    taken = {place for place in (columns.path, columns.split, *asked, *groups) if place is not None}
    rows = []
    with suppress(DataError):  # It is raised again when the rows are read.
        for line, cells in split_lines(text, columns.separator, ""):
            if line > columns.line and cells != names:
                rows.append(cells)
    return guess_label_columns(names, rows, taken, hints.task)


def _holds_splits(text: str, separator: str, name: str, column: int) -> bool:
    """Return whether a column holds splits. One such as 'dataset' must show it by its values."""
    if plain_name(name) in PLAIN_SPLIT_NAMES:
        return True
    rows = (cells for _, cells in split_lines(text, separator, "the table") if len(cells) > column)
    return any(usual_split(cells[column]) for cells in rows)


def no_columns(text: str, where: str, hints: ColumnHints) -> DataError:
    if error := no_header(text, where):
        return error
    if text.lstrip().startswith(("{", "[")) and not is_json_lines(text):
        return DataError(
            f"{where} is JSON, and not JSON Lines", advice="Write one object on each line."
        )
    usual = separators(text).rstrip(SPACES)
    rows = [cells for separator in usual for _, cells in first_lines(text, separator)]
    unasked = find_columns(text, ColumnHints(labels_optional=True))
    header = unasked.names if unasked and unasked.has_header else max(rows, key=len, default=[])
    rows.append(header)
    labels = "" if any(label_places(row, hints.labels) for row in rows) else hints.labels or ""
    for given in (hints.path, *labels.split(","), hints.split):
        if given and not any(plain_name(given) in map(plain_name, row) for row in rows):
            return no_column(where, given, header)
    tasks = (
        "For numbers to predict give --task regression, and for several labels an image --task "
        "multi-label."
    )
    if unlabelled := find_columns(text, hints._replace(labels_optional=True)):
        return DataError(
            f"{where}: no column has a usual name for labels: {listed(unlabelled.names, 12)}",
            advice=f"Name it with --label-column. {tasks}",
        )
    return DataError(
        f"{where}: the path and label columns were not found among: {listed(header, 12)}",
        advice=f"Name them with --path-column and --label-column (and --split-column). {tasks}",
    )
