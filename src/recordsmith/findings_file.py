"""Writes the CSV of `verify --findings`, and reads it as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from recordsmith import storage
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.tables.lines import SEPARATORS, csv_rows
from recordsmith.text import guarded, unguarded
from recordsmith.textfile import decode_text, read_text

DROP, KEEP = "drop", "keep"


class FindingRow(NamedTuple):
    rule: str
    severity: str
    split: str = ""
    file: str = ""
    record: str = ""
    source: str = ""
    """The source names the record to remove. It is empty where removing one would not help."""
    label: str = ""
    twin: str = ""
    message: str = ""
    decision: str = ""
    notes: tuple[tuple[str, str], ...] = ()
    """A note is the title and the cell of a column that a user has added."""

    @property
    def is_kept(self) -> bool:
        return self.decision == KEEP

    def cells(self) -> dict[str, str]:
        """Return the cells by their titles, as the file spells them."""
        # A label such as 7 is never read back, and is more use as a number.
        return {
            guarded(title): cell if title in _NUMBERS and cell.isdecimal() else guarded(cell)
            for title, cell in (*((name, getattr(self, name)) for name in COLUMNS), *self.notes)
        }


COLUMNS = FindingRow._fields[:-1]
_NUMBERS = ("record", "label")


class FindingsHeader(NamedTuple):
    line: int
    separator: str
    cells: list[str]


def findings_file(rows: Sequence[FindingRow]) -> bytes:
    """Return the file, with a byte-order mark where Excel would otherwise garble a name."""
    added = dict.fromkeys(guarded(title) for row in rows for title, _ in row.notes)
    titles = [*COLUMNS, *added]
    lines = (_csv_line([cells.get(t, "") for t in titles]) for cells in map(FindingRow.cells, rows))
    is_ascii = all(f"{row.source}{row.twin}{row.notes}".isascii() for row in rows)
    return "".join([_csv_line(titles), *lines]).encode("utf-8" if is_ascii else "utf-8-sig")


def _csv_line(cells: list[str]) -> str:
    line = io.StringIO()
    # Where a spreadsheet parts cells at semicolons too, only quotes keep them whole.
    has_semicolon = any(";" in cell for cell in cells)
    csv.writer(line, quoting=csv.QUOTE_ALL if has_semicolon else csv.QUOTE_MINIMAL).writerow(cells)
    return line.getvalue()


def read_findings(path: str) -> list[FindingRow]:
    """Return the rows of a file for --accept that name a record or say keep."""
    text = decoded(file_content("--accept", path), path)
    if not text.strip():
        return []
    header = find_header(text, path)
    if header is None or len(header.cells) < 2:
        raise DataError(
            f"{path} is no findings file, since it has no header with 'source' and 'decision'",
            advice="Give --accept a file that --findings wrote, or that the HTML report saved.",
        )
    rows = (_row(cells) for _, cells in saved_rows(text, header, path))
    return [row for row in rows if row.source.strip('",; ') or row.is_kept]


def _row(cells: dict[str, str]) -> FindingRow:
    texts = {unguarded(title): unguarded(cell) for title, cell in cells.items()}
    notes = tuple((title, text) for title, text in texts.items() if title not in COLUMNS)
    row = FindingRow._make([*(texts.get(title, "") for title in COLUMNS), notes])
    return row._replace(rule=row.rule.strip().lower())


def begins_like_findings(path: str) -> bool:
    words = re.findall("[a-z]+", decode_text(storage.read(path, 0, 4096)).lower())
    return {"rule", "source"} <= set(words)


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
