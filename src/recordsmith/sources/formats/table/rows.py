"""A table's text to rows, be it CSV, words between spaces, or JSON Lines."""

import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.csv_rows import csv_rows

SPACES = " "
JSON_LINES = "{"
"""Stands where other tables have their separator."""
COMMENT = "#"
_HEAD_LENGTH = 1 << 22
_TOO_MANY = "has {} cells, not {}; put quotes around a cell that holds the separator"

Lines = Iterator[tuple[int, list[str]]]


class Line(NamedTuple):
    number: int
    cells: list[str]


class Row(NamedTuple):
    line: int
    path: str
    labels: tuple[str, ...]
    """A cell for each label column."""
    split: str | None
    complaint: str | None = None
    others: tuple[str, ...] = ()
    """The cells of the further columns that were asked for."""
    may_be_comment: bool = False
    """It is one unless it names an image, since a file's name may begin with '#' too."""
    table: str = ""


class BadRow(Exception):
    """The message is the reason, without the line."""


class TableColumns(NamedTuple):
    separator: str
    line: int
    """The last before the rows: that of the header, or of a title. 0 if there is none."""
    names: list[str]
    path: int
    labels: tuple[int, ...]
    split: int | None
    is_guessed: bool = False
    """The label columns were told by their cells, or there are none."""
    doubt: str = ""
    """Where another column could be the label just as well."""
    has_header: bool = True

    @property
    def used(self) -> list[int]:
        places = dict.fromkeys((self.path, *self.labels, self.split))
        return [place for place in places if place is not None]

    @property
    def is_bare(self) -> bool:
        """Whether it only names images, and perhaps numbers them or gives their splits."""
        return not self.labels and all(n in self.used for n, name in enumerate(self.names) if name)


def read_rows(
    text: str, columns: TableColumns, others: Collection[int], where: str
) -> Iterator[Row]:
    width = len(columns.names)
    takes_the_rest = columns.separator == SPACES and columns.labels == (width - 1,)
    for line, cells in split_lines(text, columns.separator, where):
        if line <= columns.line or cells == columns.names:
            continue
        if takes_the_rest and len(cells) > width:
            cells[width - 1 :] = [" ".join(cells[width - 1 :])]
        complaint = _TOO_MANY.format(len(cells), width) if len(cells) > width else None
        cells += [""] * (width - len(cells))
        path, labels = cells[columns.path], tuple(cells[place] for place in columns.labels)
        if any("\n" in cell for cell in (path, *labels)):
            raise DataError(f"{where}, line {line}: its path or label holds a line break")
        split = None if columns.split is None else cells[columns.split]
        more = tuple(cells[place] for place in others)
        may_be_comment = cells[0].startswith(COMMENT) and columns.separator != JSON_LINES
        yield Row(line, path, labels, split, complaint, more, may_be_comment, where)


def split_lines(text: str, separator: str, where: str) -> Lines:
    """Those that are not blank, without padding or trailing empty cells."""
    if separator == JSON_LINES:
        rows = _json_rows(text, where)
    else:
        rows = csv_rows(text.replace("\t", " ") if separator == SPACES else text, separator, where)
    for line, row in rows:
        cells = [cell.strip().strip("\u200b") for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, _with_whole_path(cells) if separator == SPACES else cells


def first_lines(text: str, separator: str, count: int = 50) -> list[Line]:
    rows = []
    head = text if separator == JSON_LINES else text[:_HEAD_LENGTH]  # A key may come late.
    with suppress(DataError):  # It is raised again when the rows are read.
        for number, cells in islice(split_lines(head, separator, ""), count):
            rows.append(Line(number, cells))
    return rows


def first_rows(text: str, columns: TableColumns) -> list[list[str]]:
    """Those below the header."""
    return [cells for line, cells in first_lines(text, columns.separator) if line > columns.line]


def _with_whole_path(words: list[str]) -> list[str]:
    """'my cat/1.jpg 0' has two cells, and '7 cat/1.jpg' too."""
    ends = [n for n, word in enumerate(words) if has_picture_extension(word)]
    is_two_words = len(words) > 1 and "/" in words[1] and words[0].isalpha()  # 'my cat/1 0'
    end = ends[0] if ends else 1 if is_two_words else 0
    start = next((n for n in range(end) if not words[n].isdigit()), end)
    return [*words[:start], " ".join(words[start : end + 1]), *words[end + 1 :]]


def is_json_lines(text: str) -> bool:
    first = islice(_json_objects(text), 2) if re.search(r'^\s*{\s*"', text[:4096], re.M) else ()
    return any(row is not None for _, row in first) and not text.lstrip().startswith("[")


def _json_rows(text: str, where: str) -> Lines:
    """All the keys as a header on line 0, and then the values."""
    keys = list({key: None for _, row in _json_objects(text) for key in row or ()})
    yield 0, keys
    for line, row in _json_objects(text):
        if row is None:
            raise DataError(f"{where}, line {line} is no JSON object")
        yield line, [_as_cell(row.get(key)) for key in keys]


def _json_objects(text: str) -> Iterator[tuple[int, dict[str, Any] | None]]:
    for line, content in enumerate(io.StringIO(text, newline=None), 1):
        if content.strip() and not content.lstrip().startswith((COMMENT, "//")):
            try:
                value = json.loads(content)
            except (ValueError, RecursionError):
                value = None
            yield line, value if isinstance(value, dict) else None


def _as_cell(value: object) -> str:
    if value is None or isinstance(value, str):
        return (value or "").replace("\0", "").encode(errors="replace").decode()  # Lone surrogates.
    return json.dumps(value, ensure_ascii=False)
