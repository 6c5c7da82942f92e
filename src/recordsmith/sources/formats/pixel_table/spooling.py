"""Spools a table of pixels to bytes one row at a time, so that it is never held as text."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, BinaryIO, NamedTuple

from recordsmith.errors import DataError
from recordsmith.sources.formats.pixel_table.columns import (
    PixelColumns,
    numbers_in,
)
from recordsmith.sources.items import RowFile
from recordsmith.sources.tables.lines import COMMENT, BadRow
from recordsmith.sources.tree.files import Reader, Tree
from recordsmith.sources.tree.scratch import spool
from recordsmith.storage import Entry
from recordsmith.text import shortened


class PixelTable(NamedTuple):
    file: Entry
    where: str
    encoding: str
    columns: PixelColumns


class PixelRow(NamedTuple):
    cells: list[str]
    """These are the cells beside the pixels."""
    fault: str | None


def spooled(
    tree: Tree, table: PixelTable, folder: str, scratch: str
) -> tuple[RowFile, list[PixelRow]]:
    blob, rows = spool(scratch, partial(_write_again, tree.reader, table)), list[PixelRow]()
    blob.write(lambda target: rows.extend(_write(tree.reader, table, target)))
    name = tree.source_name(table.file.name, folder)
    return RowFile(name, table.file.stamp, blob, 0, table.columns.length, len(rows)), rows


def _write_again(reader: Reader, table: PixelTable, target: BinaryIO) -> None:
    deque(_write(reader, table, target), maxlen=0)


def _write(reader: Reader, table: PixelTable, target: BinaryIO) -> Iterator[PixelRow]:
    """Spool each row's pixels. A bad row keeps its place, so that the others keep their names."""
    pick = itemgetter(*table.columns.pixel_places())
    for line, cells in _lines(reader, table):
        try:
            pixels, fault = _pixels(cells, pick, table.columns), None
        except BadRow as complaint:
            pixels, fault = bytes(table.columns.length), f"line {line}: {complaint}"
        target.write(pixels)
        yield PixelRow([*map(_tidied, table.columns.beside_pixels(cells))], fault)


def _tidied(cell: str) -> str:
    """Strip a cell, and turn numpy.savetxt's 3.000000000000000000e+00 back into 3."""
    cell = cell.strip()
    is_whole = re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+0[0-9]", cell) and float(cell).is_integer()
    return str(int(float(cell))) if is_whole else cell


def _lines(reader: Reader, table: PixelTable) -> Iterator[tuple[int, list[str]]]:
    columns, width = table.columns, len(table.columns.header)
    with reader.open(table.file) as file, io.TextIOWrapper(file, table.encoding) as text:
        lines = (line.strip("\ufeff\0\x1a \n") for line in text)
        rows = csv.reader(lines, delimiter=columns.separator, skipinitialspace=True)
        try:
            for cells in rows:
                while len(cells) > width and not cells[-1].strip():
                    cells.pop()
                is_blank = not any(map(str.strip, cells)) or _is_comment(cells, width)
                is_header = columns.has_header and cells == columns.header
                if rows.line_num > columns.line and not (is_blank or is_header):
                    yield rows.line_num, cells
        except (csv.Error, UnicodeError) as error:
            raise DataError(
                f"{table.where} cannot be read after line {rows.line_num}: {error}",
                advice="Check its quotes, and name its encoding with --text-encoding.",
            ) from error


def _is_comment(cells: list[str], width: int) -> bool:
    """Return whether a row is a comment. A whole row that begins with '#N/A' or '#REF!' is not."""
    is_error = re.fullmatch(r"#[A-Z/0]+[!?]?", cells[0].strip()) and len(cells) == width
    return cells[0].startswith(COMMENT) and not is_error


def _pixels(cells: list[str], pick: Callable[[list[str]], Any], columns: PixelColumns) -> bytes:
    if len(cells) != len(columns.header):
        raise BadRow(f"has {len(cells):,} cells, not {len(columns.header):,}")
    words = pick(cells) if columns.stop - columns.start > 1 else numbers_in(cells[columns.start])
    if len(words) != columns.length:
        raise BadRow(f"has {len(words):,} values for its pixels, not {columns.length:,}")
    return bytes(map(_level, words))


@lru_cache(4096)  # A look-up is several times as fast as parsing.
def _level(word: str) -> int:
    """Parse a pixel from 0 to 255, which may be written as 25, 25.0 or 2.5e+01."""
    value = -1.0
    with suppress(ValueError):
        value = float(word.replace(",", "."))
    if not (0 <= value <= 255 and value.is_integer()):
        raise BadRow(f"the pixel '{shortened(word, 20)}' is no whole number from 0 to 255")
    return int(value)
