"""Reads a text table whose separator and columns are known."""

from collections.abc import Iterator
from typing import NamedTuple

from recordsmith.errors import DataError
from recordsmith.sources.tables.lines import COMMENT, JSON_LINES, SPACES, first_lines, split_lines

_TOO_MANY = "has {} cells, not {}; put quotes around a cell that holds the separator"


class TableColumns(NamedTuple):
    separator: str
    line: int
    """The rows begin after this line, which is that of the header or of a title, or else 0."""
    names: list[str]
    path: int
    labels: tuple[int, ...] = ()
    split: int | None = None
    is_guessed: bool = False
    """The label columns were told by their cells, or there are none."""
    doubt: str = ""
    """If another column could be the label just as well, the user gets this warning."""
    has_header: bool = True

    @property
    def used(self) -> list[int]:
        places = dict.fromkeys((self.path, *self.labels, self.split))
        return [place for place in places if place is not None]

    @property
    def unused(self) -> list[int]:
        used = set(self.used)
        return [place for place in range(len(self.names)) if place not in used]

    @property
    def is_bare(self) -> bool:
        """Return whether the table only names images, perhaps with running numbers or splits."""
        return not self.labels and not any(self.names[place] for place in self.unused)


class JoinedTable(NamedTuple):
    """A table of --join."""

    where: str
    paths: list[str]
    lines: list[int]
    columns: dict[str, list[str]]
    split: str | None
    """Its images are in this split, since it is named for it and has no column of splits."""


class TableRow(NamedTuple):
    line: int
    cells: list[str]
    """The row is padded to the width of the table."""
    complaint: str
    may_be_comment: bool
    """Such a row is a comment unless it names an image, since a file's name may begin with '#'."""


def table_rows(text: str, columns: TableColumns, where: str) -> Iterator[TableRow]:
    width = len(columns.names)
    takes_the_rest = columns.separator == SPACES and columns.labels == (width - 1,)
    for line, cells in split_lines(text, columns.separator, where):
        if line <= columns.line or cells == columns.names:
            continue
        if takes_the_rest and len(cells) > width:
            cells[width - 1 :] = [" ".join(cells[width - 1 :])]
        complaint = _TOO_MANY.format(len(cells), width) if len(cells) > width else ""
        cells += [""] * (width - len(cells))
        if any("\n" in cells[place] for place in (columns.path, *columns.labels)):
            raise DataError(f"{where}, line {line}: its path or label holds a line break")
        may_be_comment = cells[0].startswith(COMMENT) and columns.separator != JSON_LINES
        yield TableRow(line, cells, complaint, may_be_comment)


def first_rows(text: str, columns: TableColumns) -> list[list[str]]:
    """Return the first few rows below the header."""
    return [cells for line, cells in first_lines(text, columns.separator) if line > columns.line]
