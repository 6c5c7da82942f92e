"""A label table's text to rows: finding the separator, the header and the columns."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.source import SourceOptions
from recordsmith.text import listed

# In order of preference, in lower case and without separators.
_USUAL_NAMES = {
    "path": "path filepath imagepath imgpath filepaths relativepath filename file imagefile "
    "imagefilename fname filenames imagename imgname image img images imageid imgid id idcode name",
    "label": "label class classname labelname category labels target classid labelid categoryid "
    "breed species diagnosis tags y",
    "split": "split subset partition set dataset usage",
}
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50


class Row(NamedTuple):
    line: int
    path: str
    label: str
    split: str | None
    complaint: str | None = None


class Columns(NamedTuple):
    separator: str
    line: int
    """Of the header; 0 if there is none."""
    names: list[str]
    path: int
    label: int
    split: int | None


def find_columns(text: str, options: SourceOptions) -> Columns | None:
    for separator in _SEPARATORS:
        for line, cells in _first_rows(text, separator):
            path = _column(cells, "path", options.path_column)
            label = _column(cells, "label", options.label_column, taken=path)
            split = _column(cells, "split", options.split_column)
            if (
                path is not None
                and label is not None
                and (split is not None or not options.split_column)
            ):
                return Columns(separator, line, cells, path, label, split)
    if options.path_column or options.label_column or options.split_column:
        return None
    for separator in _SEPARATORS + " ":
        rows = [cells for _, cells in _first_rows(text, separator)]
        if rows and all(len(cells) == 2 and has_picture_extension(cells[0]) for cells in rows):
            return Columns(separator, 0, ["path", "label"], 0, 1, None)
    return None


def no_columns(text: str, where: str) -> DataError:
    rows = [cells for separator in _SEPARATORS for _, cells in _first_rows(text, separator)]
    header = max(rows, key=len, default=[])
    return DataError(
        f"{where}: the path and label columns were not found among: {listed(header, 12)}",
        advice="Name them with --path-column and --label-column (and --split-column). A column for "
        "each class means several labels an image, which is not supported.",
    )


def read_rows(text: str, columns: Columns, where: str) -> Iterator[Row]:
    width = len(columns.names)
    for line, cells in _rows(text, columns.separator, where):
        if line > columns.line and cells != columns.names:
            complaint = f"has {len(cells)} cells, not {width}" if len(cells) > width else None
            cells += [""] * (width - len(cells))
            if any("\n" in cell for cell in (cells[columns.path], cells[columns.label])):
                raise DataError(f"{where}, line {line}: a quote is opened and not closed")
            split = None if columns.split is None else cells[columns.split]
            yield Row(line, cells[columns.path], cells[columns.label], split, complaint)


def _rows(text: str, separator: str, where: str) -> Iterator[tuple[int, list[str]]]:
    """Those that are not blank, without padding or trailing empty cells."""
    lines = io.StringIO(text.replace("\x1a", ""), newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip().strip("\ufeff\u200b") for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{where}, line {line}: {error}") from error


def _first_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    try:
        return list(islice(_rows(text[: 1 << 17], separator, ""), _HEADER_WITHIN))
    except DataError:
        return []


def _column(cells: list[str], role: str, given: str | None, taken: int | None = None) -> int | None:
    if given in cells:
        return cells.index(given or "")
    plain = [_plain(cell) if number != taken else "" for number, cell in enumerate(cells)]
    wanted = [_plain(given)] if given else _USUAL_NAMES[role].split()
    return next((plain.index(name) for name in wanted if name and name in plain), None)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
