"""Finds the columns of a list without a header, such as 'cat/1.jpg 0'. They go by number."""

import re
from collections import Counter
from itertools import takewhile

from recordsmith.dataset.naming import usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.options import REGRESSION
from recordsmith.sources.detect.column_hints import ColumnHints
from recordsmith.sources.tables.cells import is_number
from recordsmith.sources.tables.lines import COMMENT, SEPARATORS, SPACES, Line, first_lines
from recordsmith.sources.tables.table import TableColumns, first_rows
from recordsmith.text import listed

_JUDGED_BY = 50_000
_Rows = list[list[str]]


def without_header(text: str, hints: ColumnHints, *, by_id: bool) -> TableColumns | None:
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
            columns = _columns(rows, separator, path, hints)
            return columns._replace(line=titles[-1].number) if columns and titles else columns
    return None


def no_header(text: str, where: str) -> DataError | None:
    """Return the refusal for a list whose columns were asked for by name, if the text is one."""
    columns = without_header(text, ColumnHints(), by_id=False)
    if columns is None:
        return None
    first = _without_comments(first_rows(text, columns))[0]
    return DataError(
        f"{where} has no header, so its columns go by number: "
        f"{listed((f'{n} ({cell})' for n, cell in enumerate(first, 1)), 12)}",
        advice="Give such a number to --path-column, --label-column or --split-column.",
    )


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
    """Return the commonest width. Of two that are as common, the smaller lacks a cell."""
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


def _columns(rows: _Rows, separator: str, path: int, hints: ColumnHints) -> TableColumns | None:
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
    """Choose the label columns: after the path, or else before it unless that is a
    running number.
    """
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
