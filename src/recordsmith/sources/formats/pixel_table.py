"""Reads tables that hold the pixels themselves, one row at a time and never all as text."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.options import Shape
from recordsmith.sources.advice import pack_command
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of
from recordsmith.sources.detect.flat_rows import are_planar, square_shape
from recordsmith.sources.detect.listings import top_tables
from recordsmith.sources.detect.pixel_columns import (
    LEAST_PIXELS,
    PixelColumns,
    find_pixel_columns,
    numbers_in,
)
from recordsmith.sources.detect.roles import columns_to_load
from recordsmith.sources.items import RowFile, RowItems
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.paths import common_folder
from recordsmith.sources.registry import LISTS
from recordsmith.sources.rows import RowOrigins, Rows, column_of, repeated
from recordsmith.sources.tables.columns import column_place, label_places
from recordsmith.sources.tables.lines import COMMENT, BadRow
from recordsmith.sources.tree.files import Reader, Tree
from recordsmith.sources.tree.scratch import spool
from recordsmith.sources.vocabulary import split_named
from recordsmith.storage import Entry
from recordsmith.text import dimensions, listed, shortened
from recordsmith.textfile import decode_text, read_text

_HEAD_BYTES = 1 << 18
_FEW_LINES = 8
_ROWS_JUDGED = 64
_RESHAPE = (
    "Reshape them to N×H×W or N×H×W×C, and pack what "
    "numpy.savez('data.npz', x_train=images, y_train=labels) writes."
)


class _PixelTable(NamedTuple):
    file: Entry
    where: str
    encoding: str
    columns: PixelColumns


class _PixelRow(NamedTuple):
    cells: list[str]
    """The cells of the pixels are left out."""
    fault: str | None


def claims(search: Search) -> Iterator[Claim]:
    files = top_tables(search.inventory) if search.inventory else search.files
    files = [file for file in files if file.name.lower().endswith(LISTS) or not search.is_auto]
    if tables := [table for file in files if (table := _pixel_table(search, file))]:
        # A download may have the same images as IDX files too.
        rank = Rank.LAST_RESORT if search.inventory and search.is_auto else Rank.BEYOND_DOUBT
        yield Claim(rank, partial(read, search.tree, tables), names_of(t.file for t in tables))


def _pixel_table(search: Search, file: Entry) -> _PixelTable | None:
    tree, options = search.tree, search.options
    head, where = tree.reader.read([file], _HEAD_BYTES)[0], tree.shown(file.name)
    lines = re.split(rb"[\r\n]", head)
    if max(map(len, lines)) < 2 * LEAST_PIXELS - 1:  # Spares most label tables a second decoding.
        return None
    encoding = options.text_encoding or read_text(head, where).encoding
    if len(lines) < _FEW_LINES:
        head = tree.reader.read([file], 16 * _HEAD_BYTES)[0]
    columns = find_pixel_columns(decode_text(head, encoding), options)
    encoding = "utf-8" if encoding == "ascii" else encoding
    return _PixelTable(file, where, encoding, columns) if columns else None


def read(tree: Tree, tables: Sequence[_PixelTable], context: Context) -> Rows:
    splits, shape = _splits(tree, tables), _shape(tables)
    folder = common_folder(table.file.name for table in tables)
    files, parts = zip(*(_spooled(tree, t, folder, context.scratch) for t in tables), strict=True)
    items = RowItems.of([*files], shape, is_planar=False)
    is_planar = shape[2] > 1 and _are_planar(items, tables[0].where)
    order = ", channels first" if is_planar else ""
    context.describe(f"rows of pixels read as {dimensions(shape)}{order}")

    headers = [table.columns.beside_pixels(table.columns.header) for table in tables]
    cells: dict[str, list[str | None]] = {name: [] for header in headers for name in header if name}
    for header, rows in zip(headers, parts, strict=True):
        for name, column in cells.items():
            place = header.index(name) if name in header else None
            column += [None if place is None or row.fault else row.cells[place] for row in rows]
    free, faults = _free_columns([*cells], context.options), (r.fault for p in parts for r in p)
    is_named = context.options.label_column or label_places([*cells], None)
    labels = tuple(free) if len(free) == 1 and not is_named else ()
    if labels:
        _refuse_constant_labels(tables[0], cells[labels[0]])
    return Rows(
        format="csv",
        images=replace(items, is_planar=is_planar),
        splits=repeated(splits, [*map(len, parts)]),
        origins=RowOrigins(tables[0].where),
        faults={number: fault for number, fault in enumerate(faults) if fault},
        columns={name: column_of(column) for name, column in cells.items()},
        column_names=[*cells],
        label_columns=labels,
        label_candidates=tuple(free),
        input_bytes=sum(table.file.size for table in tables),
    )


def _free_columns(names: list[str], options: SourceOptions) -> list[str]:
    """Return the columns without another use. If there is only one, it holds the labels."""
    taken = columns_to_load(names, options)
    free = [name for name in names if name not in taken and column_place([name], "path") is None]
    return [name for name in free if not re.match("unnamed|index$", name.lower())]


def _splits(tree: Tree, tables: Sequence[_PixelTable]) -> list[str]:
    names = [table.file.name for table in tables]
    splits = [split_named(name) or TRAIN for name in names]
    if len(set(splits)) < len(splits):
        raise DataError(
            f"{tree.location} holds several tables of pixels for one split",
            [pack_command(tree, [(None, name)]) for name in names],
            advice="Pack one of them, or name the split of each as SPLIT=SOURCE.",
        )
    return splits


def _shape(tables: Sequence[_PixelTable]) -> Shape:
    counts = [table.columns.length for table in tables]
    if len(set(counts)) > 1:
        sizes = listed(f"{t.where} has {t.columns.length:,} values" for t in tables)
        raise DataError(f"the tables' images differ: {sizes}", advice="Give one as SOURCE.")
    if shape := square_shape(counts[0]):
        return shape
    raise DataError(
        f"{tables[0].where} has {counts[0]:,} values for each image, which make no square in grey "
        "or colour, so nothing tells their shape",
        advice=_RESHAPE,
    )


def _are_planar(items: RowItems, where: str) -> bool:
    some = items.take(np.arange(min(len(items), _ROWS_JUDGED)))
    rows = some.images(some.contents()).reshape(len(some), -1)
    return are_planar(rows, items.shape, where, _RESHAPE)


def _refuse_constant_labels(table: _PixelTable, cells: Collection[str | None]) -> None:
    """Stop if the first column of a table without a header looks like a corner of the images."""
    labels = [cell for cell in cells if cell is not None]
    if not table.columns.has_header and len(labels) > 1 and len({*labels}) == 1:
        raise DataError(
            f"{table.where} has no header, and its first column is {labels[0]} in every row",
            advice=f"If the labels stand last, give --label-column {table.columns.header[-1]}. If "
            "all the images are of this one class, give --label-column 1.",
        )


def _spooled(
    tree: Tree, table: _PixelTable, folder: str, scratch: str
) -> tuple[RowFile, list[_PixelRow]]:
    blob, rows = spool(scratch, partial(_write_again, tree.reader, table)), list[_PixelRow]()
    blob.write(lambda target: rows.extend(_write(tree.reader, table, target)))
    name = tree.source_name(table.file.name, folder)
    return RowFile(name, table.file.stamp, blob, 0, table.columns.length, len(rows)), rows


def _write_again(reader: Reader, table: _PixelTable, target: BinaryIO) -> None:
    """Spool the pixels anew, for a worker on another machine."""
    deque(_write(reader, table, target), maxlen=0)


def _write(reader: Reader, table: _PixelTable, target: BinaryIO) -> Iterator[_PixelRow]:
    """Spool each row's pixels. A bad row keeps its place, so that the others keep their names."""
    pick = itemgetter(*table.columns.pixel_places())
    for line, cells in _lines(reader, table):
        try:
            pixels, fault = _pixels(cells, pick, table.columns), None
        except BadRow as complaint:
            pixels, fault = bytes(table.columns.length), f"line {line}: {complaint}"
        target.write(pixels)
        yield _PixelRow([*map(_tidied, table.columns.beside_pixels(cells))], fault)


def _tidied(cell: str) -> str:
    """Strip a cell, and turn numpy.savetxt's 3.000000000000000000e+00 back into 3."""
    cell = cell.strip()
    is_whole = re.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+0[0-9]", cell) and float(cell).is_integer()
    return str(int(float(cell))) if is_whole else cell


def _lines(reader: Reader, table: _PixelTable) -> Iterator[tuple[int, list[str]]]:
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
        raise BadRow(f"the pixel '{shortened(word, 20)}' is not a whole number from 0 to 255")
    return int(value)
