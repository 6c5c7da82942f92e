"""Cuts a table's text into lines of cells, be it CSV, words between spaces, or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension

SEPARATORS = ",;\t|"
SPACES = " "
JSON_LINES = "{"
"""JSON Lines has this in place of a separator."""
COMMENT = "#"
_HEAD_LENGTH = 1 << 22

Lines = Iterator[tuple[int, list[str]]]


class Line(NamedTuple):
    number: int
    cells: list[str]


class BadRow(Exception):
    """A row cannot be used. The message says why, and leaves out its line."""


def csv_rows(text: str, separator: str, where: str, *, is_padded: bool = True) -> Lines:
    """Yield each row with its line. With `is_padded`, spaces before a cell are no part of it."""
    lines = io.StringIO(text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=is_padded)
    line, start = 1, 0
    try:
        for row in reader:
            if reader.line_num > line:
                _check_quotes(lines, start, separator)
            yield line, row
            line, start = reader.line_num + 1, lines.tell()
    except csv.Error as error:
        is_one_long_line = reader.line_num == line and "field limit" in str(error)
        too_long = f"a cell is too long, with over {csv.field_size_limit():,} characters"
        why = too_long if is_one_long_line else "a quote is opened and not closed"
        raise DataError(f"{where}, line {line}: {why}") from error


def _check_quotes(lines: io.StringIO, start: int, separator: str) -> None:
    """Read a row of several lines again, strictly: a stray quote swallows the rows after it."""
    end = lines.tell()
    lines.seek(start)
    row = re.sub(rf'" +(?=[{re.escape(separator)}\n])', '"', lines.read(end - start))
    next(csv.reader(io.StringIO(row), delimiter=separator, skipinitialspace=True, strict=True))


def split_lines(text: str, separator: str, where: str) -> Lines:
    """Yield the lines that are not blank, without padding or trailing empty cells."""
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


def separators(text: str) -> str:
    """Return the separators that the text may have."""
    return JSON_LINES if is_json_lines(text) else SEPARATORS + SPACES


def _with_whole_path(words: list[str]) -> list[str]:
    """Join the words of a path, so that 'my cat/1.jpg 0' and '7 cat/1.jpg' have two cells."""
    ends = [n for n, word in enumerate(words) if has_picture_extension(word)]
    is_two_words = len(words) > 1 and "/" in words[1] and words[0].isalpha()  # 'my cat/1 0'
    end = ends[0] if ends else 1 if is_two_words else 0
    start = next((n for n in range(end) if not words[n].isdigit()), end)
    return [*words[:start], " ".join(words[start : end + 1]), *words[end + 1 :]]


def is_json_lines(text: str) -> bool:
    first = islice(_json_objects(text), 2) if re.search(r'^\s*{\s*"', text[:4096], re.M) else ()
    return any(row is not None for _, row in first) and not text.lstrip().startswith("[")


def _json_rows(text: str, where: str) -> Lines:
    """Yield all the keys as a header on line 0, and then the values."""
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
