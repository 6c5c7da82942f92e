"""Finds a table's separator, its header and its columns. Without a header, they go by number."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise, takewhile
from typing import NamedTuple

from recordsmith.dataset.naming import usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.options import MULTI_LABEL, REGRESSION
from recordsmith.sources.context import Context
from recordsmith.sources.detect.roles import guess_label_columns
from recordsmith.sources.tables.cells import are_only_flags, is_number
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
    SEPARATORS,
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

_JUDGED_BY = 50_000
_Rows = list[list[str]]


class ColumnHints(NamedTuple):
    """What the user's options say about a table's columns, before its header is found."""

    path: str | None = None
    labels: str | None = None
    """Several names are joined by commas."""
    split: str | None = None
    further: tuple[str, ...] = ()
    """These columns are kept or grouped by, and so hold no labels."""
    task: str = "auto"
    has_labels_elsewhere: bool = False
    labels_optional: bool = False

    @classmethod
    def of(cls, context: Context, *, labels_optional: bool) -> "ColumnHints":
        """Collect the options, except those that name a column of --match or --join."""
        options, has_added = context.options, context.has_added_labels
        split = options.split_column
        return cls(
            options.path_column,
            None if has_added else options.label_columns,
            None if split and named_place(context.added_columns, split) is not None else split,
            options.further_columns,
            options.task,
            has_added or bool(options.label_pattern),
            labels_optional,
        )

    @property
    def given(self) -> list[str]:
        """Return the names that were given for the paths, the labels and the splits."""
        options = self.path, self.labels, self.split
        return [name for names in options if names is not None for name in names.split(",")]


def find_columns(text: str, hints: ColumnHints) -> TableColumns | None:
    """Find the columns by a header with labels, or as a list without one, or by their cells."""
    is_list = not is_json_lines(text)
    if is_list and hints.given and (columns := _without_header(text, hints, by_id=True)):
        return columns
    headers = []
    for header in _headers(text, hints):
        if header.labels:
            return _with_all_flags(text, header, hints)
        headers.append(header)
    if is_list and (columns := _without_header(text, hints, by_id=not headers)):
        return columns
    if not (headers := headers or [*_headers_above_paths(text, hints)]):
        return None
    if headers[0].labels:
        return _with_all_flags(text, headers[0], hints)
    widest = max(headers, key=lambda header: len(header.names))
    is_named = hints.labels or hints.has_labels_elsewhere
    if not is_named and (place := _ending_in_label(text, widest)) is not None:
        return widest._replace(labels=(place,))
    labels = () if is_named else _labels_by_cells(text, widest, hints)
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
    """Find the only column named like 'Finding Labels'. A 'no_label' of 0 and 1 is a class."""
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
    flags = _labels_by_cells(text, columns, hints)
    return columns._replace(labels=flags) if columns.labels[0] in flags else columns


def _labels_by_cells(text: str, columns: TableColumns, hints: ColumnHints) -> tuple[int, ...]:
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
    """Return the error for a table in which `find_columns` has found none."""
    if numbered := _without_header(text, ColumnHints(), by_id=False):
        first = _without_comments(first_rows(text, numbered))[0]
        return DataError(
            f"{where} has no header, so its columns go by number: "
            f"{listed((f'{n} ({cell})' for n, cell in enumerate(first, 1)), 12)}",
            advice="Give such a number to --path-column, --label-column or --split-column.",
        )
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


def _without_header(text: str, hints: ColumnHints, *, by_id: bool) -> TableColumns | None:
    """Find the columns of a list without a header. With `by_id`, the first may hold bare ids."""
    for separator in SEPARATORS + SPACES:
        lines = first_lines(text, separator)
        titles = [] if separator == SPACES else [*takewhile(_is_title, lines)]
        head = _without_comments([line.cells for line in lines[len(titles) :]])
        if not head or (separator != SPACES and _usual_width(head) < 2):
            continue
        if (path := _path_place(head, by_id and not titles)) is not None:
            many = first_lines(text, separator, _JUDGED_BY)[len(titles) :]
            rows = _without_comments([line.cells for line in many])
            columns = _numbered_columns(rows, separator, path, hints)
            return columns._replace(line=titles[-1].number) if columns and titles else columns
    return None


def _without_comments(rows: _Rows) -> _Rows:
    """Drop the comments. If all rows begin like comments, keep those that name images."""
    return [cells for cells in rows if not cells[0].startswith(COMMENT)] or [
        cells for cells in rows if has_picture_extension(cells[0])
    ]


def _is_title(line: Line) -> bool:
    """Return whether the line is a title or Excel's `sep=` line."""
    cells = line.cells
    names_image = any(map(has_picture_extension, re.split(rf"[\s{SEPARATORS}]", cells[0])))
    return len(cells) == 1 and not names_image and not cells[0].startswith(COMMENT)


def _usual_width(rows: _Rows) -> int:
    """Return the commonest number of cells, and the larger one in a tie."""
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _path_place(head: _Rows, by_id: bool) -> int | None:
    """Return the column of the paths, or None if the first row differs as a header would."""
    places = [[n for n, cell in enumerate(row) if has_picture_extension(cell)] for row in head]
    if any(places):
        is_usual = places[0] and sum(places[0][0] in row for row in places) * 2 > len(head)
        return places[0][0] if is_usual else None
    first, *others = (any(map(is_number, row[1:2])) for row in head)
    is_like_others = first or not others or not all(others)
    return 0 if by_id and is_like_others and re.search("[0-9/]", head[0][0]) else None


def _numbered_columns(
    rows: _Rows, separator: str, path: int, hints: ColumnHints
) -> TableColumns | None:
    width = _usual_width(rows)
    if separator == SPACES and _ends_in_words([row[path + 1 :] for row in rows]):
        width = path + 2
    names = [str(number) for number in range(1, width + 1)]
    if not set(hints.given) <= set(names):
        return None
    cells = [{row[place] for row in rows if len(row) > place} for place in range(width)]
    path = names.index(hints.path) if hints.path else path
    split = names.index(hints.split) if hints.split else _split_place(cells)
    columns = TableColumns(separator, 0, names, path, (), split, is_guessed=True, has_header=False)
    if hints.labels:
        return columns._replace(labels=tuple(map(names.index, hints.labels.split(","))))
    return _with_labels(columns, cells, len(rows), hints)


def _ends_in_words(ends: _Rows) -> bool:
    """Return whether what follows the path is one label with spaces in it."""
    lengths = {len(words) for words in ends if words}
    are_text = not any(is_number(w) or usual_split(w) for words in ends for w in words)
    are_numbers = all(is_number(word) for words in ends for word in words[1:])
    return bool(lengths) and (are_text or (len(lengths) > 1 and (1 in lengths or not are_numbers)))


def _split_place(cells: list[set[str]]) -> int | None:
    """Return the column that holds splits. A lone one that only says 'train' is a class."""
    places = (n for n, values in enumerate(cells) if all(map(usual_split, values)))
    return next((n for n in places if len(cells) > 2 or len(cells[n]) > 1), None)


def _with_labels(
    columns: TableColumns, cells: list[set[str]], count: int, hints: ColumnHints
) -> TableColumns:
    """Take the labels from after the path, or else from before it, but never a running number."""
    rest = columns.unused
    after = [place for place in rest if place > columns.path]
    before = [n for n in reversed(rest) if len(cells[n]) < count or not "".join(cells[n]).isdigit()]
    choices = after or before
    if not choices:
        names = ["" if place in rest else name for place, name in enumerate(columns.names)]
        return columns._replace(names=names)
    if hints.task == REGRESSION:
        numbers = [place for place in choices if any(map(is_number, cells[place]))]
        return columns._replace(labels=tuple(numbers or choices))
    if len(after) > 1 and set().union(*(cells[place] for place in after)) == {"0", "1"}:
        classes = {place: str(number) for number, place in enumerate(after)}
        names = [classes.get(place, "") for place in range(len(cells))]
        names[columns.path] = "path"
        return columns._replace(names=names, labels=tuple(after))
    if choices == [1] and len(cells) == 2:
        are_ids = not any(map(has_picture_extension, cells[0]))
        return columns._replace(names=["path", "label"], labels=(1,), is_guessed=are_ids)
    are_numbers = [all(map(is_number, cells[place])) for place in choices]
    is_plain = len(choices) < 2 or (not are_numbers[0] and all(are_numbers[1:]))
    if is_plain:
        return columns._replace(labels=(choices[0],))
    doubt = (
        f"has no header, so the labels are taken from column {choices[0] + 1} of {len(cells)}. "
        f"--label-column {choices[1] + 1} takes another"
    )
    return columns._replace(labels=(choices[0],), doubt=doubt)
