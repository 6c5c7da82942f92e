"""Lays out plain text in aligned columns and titled sections."""

from collections.abc import Iterable, Sequence

from recordsmith.text import printable, width_of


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


def section(title: str, lines: Sequence[str], total: int = 0, where_else: str = "") -> list[str]:
    """Return some lines under a title, and count those of the `total` that are not among them."""
    more = [f"  … and {total - len(lines):,} more{where_else}"] if total > len(lines) else []
    return ["", title, *lines, *more] if lines else []


def as_text(lines: Iterable[str]) -> str:
    """Join lines, so that no name in them can begin a line or steer the terminal."""
    return "\n".join(map(printable, lines))
