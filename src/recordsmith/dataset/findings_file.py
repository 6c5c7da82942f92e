"""The findings file: CSV that `verify` writes, people edit, and `pack --exclude` reads."""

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
    """Of the record to remove. Empty where removing one would not help."""
    label: str = ""
    twin: str = ""
    message: str = ""


HEADER = ",".join(FindingRow._fields) + "\r\n"


def refuse_to_replace_other(path: PathLike) -> None:
    """A label table is CSV too, and lies in the same folder."""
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
    """A cell that stays this very text in a spreadsheet, and on one line."""
    return as_text(printable(text))


def as_text(text: str) -> str:
    return _GUARD + text if re.match(_NOT_PLAIN_TEXT, text) else text


def unguarded(cell: str) -> str:
    """The way back from `as_text`. Any other apostrophe stays."""
    return cell[1:] if cell[:1] == _GUARD and as_text(cell[1:]) == cell else cell


def csv_line(row: FindingRow) -> str:
    # A label such as 7 is never read back, and is more use as a number.
    cells = [
        cell if name in ("record", "label") and cell.isdecimal() else guarded(cell)
        for name, cell in zip(row._fields, row, strict=True)
    ]
    line = io.StringIO()
    # Where a spreadsheet parts cells at semicolons too, only quotes keep them whole.
    has_semicolon = any(";" in cell for cell in cells)
    csv.writer(line, quoting=csv.QUOTE_ALL if has_semicolon else csv.QUOTE_MINIMAL).writerow(cells)
    return line.getvalue()


def findings_file(rows: Sequence[FindingRow]) -> bytes:
    """With a byte-order mark where Excel would otherwise garble a name."""
    is_ascii = all(row.source.isascii() for row in rows)
    return "".join([HEADER, *map(csv_line, rows)]).encode("utf-8" if is_ascii else "utf-8-sig")
