"""Finds the pixels in a table: a column for each, or all in one cell."""

import re
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.detect.flat_rows import square_shape
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.tables.cells import is_number
from recordsmith.sources.tables.columns import column_place
from recordsmith.sources.tables.lines import COMMENT, SEPARATORS, SPACES, first_lines

LEAST_PIXELS = 64
_PIXEL_NAME = r"(pixels?|pix|px|p)?\W?_?[0-9]+([x_][0-9]+)*"


class PixelColumns(NamedTuple):
    separator: str
    line: int
    """The rows begin after this line."""
    header: list[str]
    start: int
    stop: int
    length: int
    """An image has this many values."""
    has_header: bool = True

    def pixel_places(self) -> list[int]:
        """Return the pixel columns by number, since a tool may put 'pixel10' before 'pixel2'."""
        numbers = [[*map(int, re.findall("[0-9]{1,9}", name))] for name in self.header]
        return sorted(range(self.start, self.stop), key=numbers.__getitem__)

    def beside_pixels(self, cells: list[str]) -> list[str]:
        return [*cells[: self.start], *cells[self.stop :]]


def numbers_in(cell: str) -> list[str]:
    """Split a cell such as '1 2 3', or a list as Python prints it."""
    return cell.strip("[]").replace(",", " ").split()


def find_pixel_columns(head: str, options: SourceOptions) -> PixelColumns | None:
    for separator in SEPARATORS:
        for (line, header), (_, cells) in pairwise([*first_lines(head, separator), (0, [])]):
            if _are_bare_numbers(header):
                return _without_header(separator, line, len(header), options)
            if span := _in_one_cell(header, cells) or _in_columns(header, cells):
                columns = PixelColumns(separator, line, header, *span)
                return columns if _holds_pixels(columns, cells) else None
    for line, cells in first_lines(head, SPACES):
        if _are_bare_numbers(cells):
            return _without_header(SPACES, line, len(cells), options)
    return None


def _are_bare_numbers(cells: Sequence[str]) -> bool:
    """Return whether a row is pixels, perhaps with a label, and not pandas' header 0, 1, 2 ..."""
    counts = [str(n) for n in range(1, LEAST_PIXELS - 2)]
    is_header = any(cells[n : n + len(counts)] == counts for n in range(4))
    if len(cells) < LEAST_PIXELS or is_header or cells[0].startswith(COMMENT):
        return False
    return sum(map(is_number, cells)) >= len(cells) - 1 and not has_picture_extension(cells[0])


def _without_header(separator: str, line: int, width: int, options: SourceOptions) -> PixelColumns:
    """Return the columns without a header. The label is first, unless --label-column says last."""
    names = [str(number) for number in range(1, width + 1)]
    has_labels = bool(options.label_column or not square_shape(width))
    length = width - 1 if has_labels else width
    start = 1 if has_labels and options.label_columns != names[-1] else 0
    return PixelColumns(separator, line - 1, names, start, start + length, length, has_header=False)


def _in_one_cell(header: Sequence[str], cells: Sequence[str]) -> tuple[int, int, int] | None:
    for place, (name, cell) in enumerate(zip(header, cells, strict=False)):
        numbers = numbers_in(cell)
        is_long = len(numbers) >= LEAST_PIXELS and all(map(is_number, numbers))
        if is_long and len(cells) <= len(header) and len(name.split()) < LEAST_PIXELS:
            return place, place + 1, len(numbers)
    return None


def _in_columns(header: Sequence[str], cells: Sequence[str]) -> tuple[int, int, int] | None:
    """Return the start, stop and length of a run of columns whose names differ only in numbers."""
    start = 0
    for _, run in groupby(re.sub("[0-9]+", "#", name) for name in header):
        stop = start + len([*run])
        if stop - start >= LEAST_PIXELS and (
            header[start].lower().startswith("pixel") or any(map(is_number, cells[start:stop]))
        ):
            return start, stop, stop - start
        start = stop
    return None


def _holds_pixels(columns: PixelColumns, cells: list[str]) -> bool:
    """Return whether the numbers are pixels, and not the classes or features of a named image."""
    name = columns.header[columns.start].lower()
    if name.startswith("pixel"):
        return True
    others = columns.beside_pixels(cells)
    path = column_place(columns.beside_pixels(columns.header), "path")
    if any(map(has_picture_extension, others)):
        return False
    if path is None:
        return True
    is_numbered = path < len(others) and others[path].isdigit()
    are_flags = {*cells[columns.start : columns.stop]} <= {"0", "1"}
    return is_numbered and not are_flags and re.fullmatch(_PIXEL_NAME, name) is not None
