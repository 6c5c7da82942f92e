"""The rows of a text with separators."""

import csv
import io
import re
from collections.abc import Iterator

from recordsmith.errors import DataError

SEPARATORS = ",;\t|"


def csv_rows(
    text: str, separator: str, where: str, *, is_padded: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Each with its line. `is_padded`: spaces before a cell are no part of it."""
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
        raise DataError(f"{where}, line {line}: a quote is opened and not closed") from error


def _check_quotes(lines: io.StringIO, start: int, separator: str) -> None:
    """Reads a row of several lines again, strictly: a stray quote swallows the rows after it."""
    end = lines.tell()
    lines.seek(start)
    row = re.sub(rf'" +(?=[{re.escape(separator)}\n])', '"', lines.read(end - start))
    next(csv.reader(io.StringIO(row), delimiter=separator, skipinitialspace=True, strict=True))
