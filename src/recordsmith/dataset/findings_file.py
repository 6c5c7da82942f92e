"""Defines the CSV that `verify` writes, people edit, and --exclude and --accept read."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

from recordsmith import storage
from recordsmith.errors import UsageError
from recordsmith.options import PathLike
from recordsmith.text import printable
from recordsmith.textfile import decode_text

DROP, KEEP = "drop", "keep"

_GUARD = "'"
# A spreadsheet runs what begins like a formula, and rewrites what looks like a number or a date.
_NOT_PLAIN_TEXT = r"\s*['=+\-@＝＋－＠]|\s|[\d.,:/eE%+\- ]+\Z|(?i:true|false)\Z"  # noqa: RUF001


class FindingRow(NamedTuple):
    rule: str
    severity: str
    split: str = ""
    file: str = ""
    record: str = ""
    source: str = ""
    """This is the name of the record to remove. It is empty where removing one would not help."""
    label: str = ""
    twin: str = ""
    message: str = ""
    decision: str = ""
    notes: tuple[tuple[str, str], ...] = ()
    """These are the title and the cell of each column that a user has added."""

    def cells(self) -> dict[str, str]:
        """Return the cells by their titles, as the file spells them."""
        # A label such as 7 is never read back, and is more use as a number.
        return {
            guarded(title): cell if title in _NUMBERS and cell.isdecimal() else guarded(cell)
            for title, cell in (*((name, getattr(self, name)) for name in COLUMNS), *self.notes)
        }


COLUMNS = FindingRow._fields[:-1]
_NUMBERS = ("record", "label")


def refuse_to_replace_other(path: PathLike) -> None:
    """Raise unless the file is new or holds findings. A label table is CSV too, and lies near."""
    location = storage.locate(path)
    entry = storage.info(location)
    if entry and entry.kind == "file" and entry.size:
        words = re.findall("[a-z]+", decode_text(storage.read(location, 0, 4096)).lower())
        if not {"rule", "source"} <= set(words):
            raise UsageError(
                f"--findings would replace {location}, which is no findings file",
                advice="Choose another name, or delete that file.",
            )


def guarded(text: str) -> str:
    """Return a cell that stays this very text in a spreadsheet, and on one line."""
    return without_formula(printable(text))


def without_formula(text: str) -> str:
    return _GUARD + text if re.match(_NOT_PLAIN_TEXT, text) else text


def unguarded(cell: str) -> str:
    """Remove the apostrophe that `without_formula` adds, and no other."""
    return cell[1:] if cell[:1] == _GUARD and without_formula(cell[1:]) == cell else cell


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
