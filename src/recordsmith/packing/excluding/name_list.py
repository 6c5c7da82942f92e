"""The names in a file for --exclude: findings as a spreadsheet saved them, or one name a line."""

import io
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from recordsmith import storage
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.csv_rows import SEPARATORS, csv_rows
from recordsmith.textfile import read_text

_HEADER_ADVICE = "Keep the header row and the column 'source', or give one source name a line."


class NameList(NamedTuple):
    where: str
    lines: dict[str, int]
    """The first line of each name, which is spelled as in the file."""
    is_findings: bool
    places: Mapping[str, set[str]] = {}
    """FILE#N for each name, where a findings file gives that too."""


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def load_names(path: str, encoding: str | None) -> NameList:
    entry = storage.info(path)
    if entry is None or entry.kind == "folder":
        raise UsageError(f"--exclude {path} {'is a folder' if entry else 'does not exist'}")
    return parse_names(storage.read(path), path, encoding)


def parse_names(content: bytes, where: str, encoding: str | None = None) -> NameList:
    text = _decoded(content, where, encoding)
    header = _find_header(text, where)
    is_findings = header is not None and len(header.cells) > 1
    names = _source_cells(text, header, where) if header and is_findings else _lines(text, header)
    lines: dict[str, int] = {}
    places: dict[str, set[str]] = {}
    for line, name, place in names:
        if name.strip().strip('",;'):  # A spreadsheet writes an empty row as "" or ;;
            lines.setdefault(name, line)
            if place:
                places.setdefault(name, set()).add(place)
    return NameList(where, lines, is_findings, places)


def _decoded(content: bytes, where: str, encoding: str | None) -> str:
    text, found = read_text(content, where)
    if re.search("[\x01-\x08]", text) and (what := describe(content[:HEAD_BYTES])) != "text":
        raise DataError(f"{where} is {what or 'no text'}", advice="Save it as CSV.")
    # --text-encoding may be meant for the label table alone, and `verify` writes UTF-8.
    return read_text(content, where, encoding).text if encoding and found == "cp1252" else text


def _find_header(text: str, where: str) -> _Header | None:
    """The widest reading of the first row that has a cell 'source'. None for a plain list."""
    headers, strays = [], []
    for separator in SEPARATORS:
        with suppress(DataError):  # It is raised again when the rows are read.
            for line, cells in csv_rows(text, separator, where):
                if "source" in _words(cells) and not _is_finding(cells):
                    headers.append(_Header(line, separator, cells))
                    break
                if "twin" in _words(cells) or _is_finding(cells):
                    strays.append(line)
    if strays and not headers:
        message = f"{where}, line {min(strays)}: these are findings, but no column is 'source'"
        raise DataError(message, advice=_HEADER_ADVICE)
    return max(headers, key=lambda header: len(header.cells), default=None)


def _source_cells(text: str, header: _Header, where: str) -> Iterator[tuple[int, str, str]]:
    titles = _words(header.cells)
    if titles.count("source") > 1:
        message = f"{where}, line {header.line}: two columns are called 'source'"
        raise DataError(message, advice="Rename the one that does not name what to leave out.")
    column = titles.index("source")
    is_padded = f"{header.separator} " in text.split("\n", header.line)[: header.line][-1]
    for line, row in csv_rows(text, header.separator, where, is_padded=is_padded):
        cells = _unwrapped(row, header, where)
        # Above the header lie titles; or findings, if it was sorted along with them.
        is_data = _words(cells) != titles if line > header.line else _is_finding(cells)
        if is_data and column < len(cells):
            named = dict(zip(titles, cells, strict=False))
            has_place = named.get("file") and named.get("record")
            yield line, cells[column], f"{named['file']}#{named['record']}" if has_place else ""


def _unwrapped(row: list[str], header: _Header, where: str) -> list[str]:
    """A spreadsheet that expects another separator takes a line for one cell, and quotes it."""
    if not row or header.separator not in row[0]:
        return row
    cells = next(csv_rows(row[0], header.separator, where, is_padded=False))[1]
    is_whole_line = len(row) == 1 and len(cells) >= len(header.cells)
    # It may also have cut the line in two, at a semicolon in the message.
    return cells if is_whole_line or (_is_finding(cells) and not _is_finding(row)) else row


def _lines(text: str, header: _Header | None) -> Iterator[tuple[int, str, str]]:
    for line, name in enumerate(io.StringIO(text, newline=None), 1):
        if header is None or line != header.line:
            yield line, name.removesuffix("\n"), ""


def _is_finding(cells: list[str]) -> bool:
    return len(cells) > 1 and not {"error", "warning"}.isdisjoint(_words(cells))


def _words(cells: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]
