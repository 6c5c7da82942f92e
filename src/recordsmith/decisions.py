"""Reads a findings file as people and spreadsheets save it, for --exclude and --accept."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.findings_file import COLUMNS, DROP, KEEP
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.tables.lines import SEPARATORS, csv_rows
from recordsmith.textfile import read_text


class FindingsHeader(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def file_content(option: str, path: str) -> bytes:
    entry = storage.info(path)
    if entry is None or entry.kind == "folder":
        raise UsageError(f"{option} {path} {'is a folder' if entry else 'does not exist'}")
    return storage.read(path)


def decoded(content: bytes, where: str, encoding: str | None = None) -> str:
    text, found = read_text(content, where)
    if re.search("[\x01-\x08]", text) and (what := describe(content[:HEAD_BYTES])) != "text":
        raise DataError(f"{where} is {what or 'no text'}", advice="Save it as CSV.")
    # --text-encoding may be meant for the label table alone, and `verify` writes UTF-8.
    return read_text(content, where, encoding).text if encoding and found == "cp1252" else text


def find_header(text: str, where: str) -> FindingsHeader | None:
    """Return the widest reading of the first row with a cell 'source', or None for a plain list."""
    headers, strays = [], []
    for separator in SEPARATORS:
        with suppress(DataError):  # It is raised again when the rows are read.
            for line, cells in csv_rows(text, separator, where):
                if "source" in _words(cells) and not _is_finding(cells):
                    headers.append(FindingsHeader(line, separator, cells))
                    break
                if "twin" in _words(cells) or _is_finding(cells):
                    strays.append(line)
    if strays and not headers:
        raise DataError(
            f"{where}, line {min(strays)}: these are findings, but no column is 'source'",
            advice="Keep the header row and the column 'source', or give one source name a line.",
        )
    return max(headers, key=lambda header: len(header.cells), default=None)


def saved_rows(
    text: str, header: FindingsHeader, where: str
) -> Iterator[tuple[int, dict[str, str]]]:
    """Yield each row's line, and its cells by their titles. Its decision is drop, keep or empty."""
    words = _words(header.cells)
    for title in ("source", "decision"):
        if words.count(title) > 1:
            message = f"{where}, line {header.line}: two columns are called '{title}'"
            raise DataError(message, advice="Rename the one that verify did not write.")
    pairs = zip(words, header.cells, strict=True)
    titles = [word if word in COLUMNS else cell.strip() for word, cell in pairs]
    is_padded = f"{header.separator} " in text.split("\n", header.line)[: header.line][-1]
    text = "\n".join(_unwrapped(line, header) for line in re.split("\r\n?|\n", text))
    for line, cells in csv_rows(text, header.separator, where, is_padded=is_padded):
        # Above the header lie titles; or findings, if it was sorted along with them.
        is_data = _words(cells) != words if line > header.line else _is_finding(cells)
        if is_data:
            named = _named(titles, cells)
            yield line, named | {"decision": _decision(named, f"{where}, line {line}")}


def _named(titles: list[str], cells: list[str]) -> dict[str, str]:
    """Give each cell its column's title, or the column's number if that title is of no use."""
    named: dict[str, str] = {}
    for number, cell in enumerate(cells):
        title = titles[number] if number < len(titles) else ""
        if title and title not in named:
            named[title] = cell
        elif cell.strip():
            named[f"column {number + 1}"] = cell
    return named


def _decision(cells: dict[str, str], where: str) -> str:
    """Refuse whatever may have been meant as keep, since such a picture would be dropped."""
    decision = _word(cells.get("decision", ""))
    if decision not in (DROP, KEEP, ""):
        raise DataError(
            f"{where}: the decision is {cells['decision']!r:.60}",
            advice="Write drop or keep there, or leave the cell empty.",
        )
    if not decision and KEEP in (_word(cell) for t, cell in cells.items() if t not in COLUMNS):
        raise DataError(
            f"{where}: keep is outside the column 'decision'",
            advice="Move it to that column, or give its own column that title.",
        )
    return decision


def _unwrapped(line: str, header: FindingsHeader) -> str:
    """Undo a spreadsheet that expected another separator, took a line for a cell, and quoted it."""
    quoted = re.match(r'"((?:[^"]|"")*)"', line)
    cells = quoted[1].replace('"', "").split(header.separator) if quoted else []
    is_whole_line = quoted and quoted.end() == len(line) and len(cells) >= len(header.cells)
    if not (is_whole_line or _is_finding(cells)):
        return line
    # It may also have cut the line in two, at a separator of its own in the message.
    expected = "," if header.separator == ";" else ";"
    return expected.join(next(csv.reader([line], delimiter=expected))).rstrip(expected)


def _is_finding(cells: list[str]) -> bool:
    return len(cells) > 1 and not {"error", "warning"}.isdisjoint(_words(cells))


def _words(cells: list[str]) -> list[str]:
    return [*map(_word, cells)]


def _word(cell: str) -> str:
    return cell.strip().strip('";').casefold()
