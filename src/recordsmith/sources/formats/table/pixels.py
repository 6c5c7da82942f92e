"""Tables that hold the pixels themselves."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.errors import DataError, UsageError
from recordsmith.options import Shape
from recordsmith.sources.advice import pack_command
from recordsmith.sources.formats.flat_rows import are_planar, square_shape
from recordsmith.sources.formats.samples import ChosenColumns, Samples, choose_columns, source_of
from recordsmith.sources.formats.table.column_names import column_place
from recordsmith.sources.formats.table.pixel_columns import (
    LEAST_PIXELS,
    find_pixel_columns,
)
from recordsmith.sources.formats.table.pixel_rows import PixelTable, spooled
from recordsmith.sources.items import RowItems
from recordsmith.sources.paths import common_folder
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import dimensions, listed
from recordsmith.textfile import decode_text, read_text

_ASSUMED = "the pixels do not show whether the channels come first or last; last is assumed"
_HEAD_BYTES = 1 << 18
_FEW_LINES = 8
_ROWS_JUDGED = 64


def pixel_table(tree: Tree, file: Entry, options: SourceOptions) -> PixelTable | None:
    head, where = tree.reader.read([file], _HEAD_BYTES)[0], tree.shown(file.name)
    lines = re.split(rb"[\r\n]", head)
    if max(map(len, lines)) < 2 * LEAST_PIXELS - 1:  # Spares most label tables a second decoding.
        return None
    encoding = options.text_encoding or read_text(head, where).encoding
    if len(lines) < _FEW_LINES:
        head = tree.reader.read([file], 16 * _HEAD_BYTES)[0]
    columns = find_pixel_columns(decode_text(head, encoding), options)
    encoding = "utf-8" if encoding == "ascii" else encoding
    return PixelTable(file, where, encoding, columns) if columns else None


def read_pixel_tables(tree: Tree, tables: Sequence[PixelTable], options: SourceOptions) -> Source:
    if options.images or options.path_column or options.stack_channels:
        raise UsageError(
            f"--images, --path-column and --stack-channels are for image files; {tables[0].where} "
            "holds its pixels itself"
        )
    splits, shape = _splits(tree, tables), _shape(tables)
    folder = common_folder(table.file.name for table in tables)
    files, parts = zip(*(spooled(tree, table, folder, options) for table in tables), strict=True)
    items = RowItems.of([*files], shape, is_planar=False)
    is_planar = shape[2] > 1 and _are_planar(items)

    headers = [table.columns.beside_pixels(table.columns.header) for table in tables]
    names = [*dict.fromkeys(name for header in headers for name in header if name)]
    cells: dict[str, list[str]] = {name: [] for name in names}
    for header, rows in zip(headers, parts, strict=True):
        for name, column in cells.items():
            place = header.index(name) if name in header else None
            column += ["" if place is None or row.fault else row.cells[place] for row in rows]
    faults = (row.fault for rows in parts for row in rows)
    samples = Samples(
        format="csv",
        where=tables[0].where,
        items=replace(items, is_planar=bool(is_planar)),
        splits=np.array(splits, object).repeat([*map(len, parts)]).tolist(),
        names=names,
        columns=_chosen(cells, tables[0].where, options),
        cells=cells,
        faults={number: fault for number, fault in enumerate(faults) if fault},
        input_bytes=sum(table.file.size for table in tables),
        note=f"rows of pixels read as {dimensions(shape)}{', channels first' if is_planar else ''}",
        warnings=(_ASSUMED,) if is_planar is None else (),
    )
    source = source_of(samples, options)
    return source.with_warnings(*_doubts(tables[0], source))


def _splits(tree: Tree, tables: Sequence[PixelTable]) -> list[str]:
    names = [table.file.name for table in tables]
    splits = [split_within(posixpath.basename(name)) or TRAIN for name in names]
    if len(set(splits)) < len(splits):
        raise DataError(
            f"{tree.location} holds several tables of pixels for one split",
            [pack_command(tree, [(None, name)]) for name in names],
            advice="Pack one of them, or name the split of each as SPLIT=SOURCE.",
        )
    return splits


def _shape(tables: Sequence[PixelTable]) -> Shape:
    counts = [table.columns.length for table in tables]
    if len(set(counts)) > 1:
        sizes = listed(f"{t.where} has {t.columns.length:,} values" for t in tables)
        raise DataError(f"the tables' images differ: {sizes}", advice="Give one as SOURCE.")
    if shape := square_shape(counts[0]):
        return shape
    raise DataError(
        f"{tables[0].where} has {counts[0]:,} values for each image, which make no square in grey "
        "or colour, so nothing tells their shape",
        advice="Reshape them to N×H×W or N×H×W×C, and pack what "
        "numpy.savez('data.npz', x_train=images, y_train=labels) writes.",
    )


def _are_planar(items: RowItems) -> bool | None:
    some = items.take(np.arange(min(len(items), _ROWS_JUDGED)))
    return are_planar(some.images(some.contents()).reshape(len(some), -1), items.shape)


def _chosen(cells: dict[str, list[str]], where: str, options: SourceOptions) -> ChosenColumns:
    """The one column that has no other use holds the labels, whatever it is called."""
    names = [*cells]
    chosen = choose_columns(names, (), where, options)
    place = column_place(names, "split")
    usual = None if place is None else names[place]
    usual = usual if usual and any(map(split_within, {*cells[usual]})) else None
    chosen = chosen._replace(split=chosen.split or (None if options.split else usual))
    unused = [name for name in names if name != usual and name not in chosen.all]
    unused = [name for name in unused if column_place([name], "path") is None]
    unused = [name for name in unused if not re.match("unnamed|index$", name.lower())]
    if not chosen.labels and len(unused) == 1:
        return chosen._replace(labels=(unused[0],))
    return chosen._replace(candidates=tuple(unused))


def _doubts(table: PixelTable, source: Source) -> Iterator[str]:
    columns = table.columns
    if not columns.has_header and columns.start and len(source.classes) == 1:
        yield (
            f"{table.file.name} has no header, and its first column holds only one class. If the "
            f"labels stand last, give --label-column {columns.header[-1]}"
        )
