"""Aligns columns of text for the terminal."""

import unicodedata
from collections.abc import Iterable, Sequence

from recordsmith.text import printable


def table(rows: Iterable[Sequence[str]], right: Sequence[int] = ()) -> list[str]:
    """Return the rows as aligned lines. The columns in `right` are aligned to the right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - width_of(cell))
        return padding + cell if column in right else cell + padding

    return [("  " + "  ".join(map(padded, range(len(row)), row))).rstrip() for row in cells]


def filled_rows(*rows: list[str]) -> list[list[str]]:
    """Return the (title, text) rows whose text is not empty."""
    return [[title, text] for title, text in rows if text]


def width_of(text: str) -> int:
    """Return a text's width in terminal cells: a Chinese letter takes two, and an accent none."""
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.combining(letter) > 0 for letter in text)
