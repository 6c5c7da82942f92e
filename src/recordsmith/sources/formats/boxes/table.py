"""A table with a row for each box."""

import math
import re
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from recordsmith.dataset.naming import is_split_name, usual_split
from recordsmith.errors import DataError
from recordsmith.images.geometry import Box
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.boxes.model import (
    NO_BOX,
    Annotation,
    AnnotationSet,
    StatedBox,
    is_set,
    numbers,
    stated_size,
)
from recordsmith.sources.formats.boxes.places import Places
from recordsmith.sources.formats.boxes.splits import read_files
from recordsmith.sources.formats.boxes.table_columns import (
    CENTRE,
    CORNERS,
    LIST,
    SIZE,
    BoxColumns,
    find_box_columns,
    plain,
)
from recordsmith.sources.formats.samples import find_column
from recordsmith.sources.formats.table.column_names import column_place, is_group_name
from recordsmith.sources.formats.table.rows import COMMENT, split_lines
from recordsmith.sources.formats.table.split_columns import splits_of_cells
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets.class_names import tidy_labels
from recordsmith.sources.targets.model import is_missing
from recordsmith.storage import Entry
from recordsmith.text import listed

_ONLY_CLASS = "object"
_FLAGS = ("(is)?(crowd|groupof)", "(is)?difficult", "(is)?truncated")
_MEANINGS = {CORNERS: "", CENTRE: "", SIZE: " (left, top, width, height)"}
_MEANINGS[LIST] = _MEANINGS[SIZE]

_Rows = list[tuple[int, list[str]]]


class _Further(NamedTuple):
    """The places of the columns beside the path and the box."""

    label: int | None
    split: int | None
    size: tuple[int | None, int | None]
    flags: tuple[int | None, ...]
    others: dict[str, int]


def read(places: Places, files: list[Entry]) -> AnnotationSet | None:
    found = AnnotationSet("csv", [], places.tree, [])
    read_files(places, files, found, lambda file: _read_table(places, file, found))
    return found


def _read_table(places: Places, file: Entry, found: AnnotationSet) -> list[Annotation]:
    options, where = places.options, places.tree.shown(file.name)
    text = options.texts.decode(places.tree.reader.read([file])[0], where)
    if (columns := find_box_columns(text, options)) is None:
        raise DataError(f"{where}: the columns of its boxes were not found")
    rows = [
        (line, cells + [""] * (len(columns.names) - len(cells)))
        for line, cells in split_lines(text, columns.separator, where)
        if line > columns.line and cells != columns.names
        if len(cells) > 1 or not cells[0].startswith(COMMENT)
    ]
    further = _further(columns, rows, options, where)
    boxes = [_box(cells, columns) for _, cells in rows]
    in_pixels = not _are_fractions(boxes, columns, where)
    written = {_cell(cells, further.label) for _, cells in rows}
    classes = {cell: nfc(name) for cell, name in tidy_labels(written).items()}
    images: dict[str, Annotation] = {}
    stated: dict[object, Annotation] = {}  # Most rows repeat all that they say of their image.
    asked = {name: further.others[name] for name in (*options.columns, *options.keep_columns)}
    about_image = itemgetter(
        *{columns.path, further.split, *further.size, *asked.values()} - {None}
    )
    splits, split = _splits(rows, columns, further.split), places.split_of(file.name)
    for (line, cells), box in zip(rows, boxes, strict=True):
        path = cells[columns.path]
        if (own := stated.get(key := about_image(cells))) is None:
            own = Annotation(path, file.name, splits.get(_cell(cells, further.split), split))
            stated[key] = own
            own.in_pixels = in_pixels
            own.size = stated_size(*(_cell(cells, n) for n in further.size))
            own.cells = {name: cells[place] for name, place in further.others.items()} or None
            images.setdefault(path, own).reject(_disagreement(own, images[path], asked, line))
        image = images[path]
        name = _ONLY_CLASS if further.label is None else classes[cells[further.label]]
        if fault := _fault(cells, columns) or ("" if name or not box else "has no class"):
            image.reject(f"{file.name}, line {line}: {fault}")
        elif box:
            flags = [n is not None and is_set(cells[n]) for n in further.flags]
            image.boxes.append(StatedBox(name, box, math.nan, flags[0], flags[1], flags[2], line))
    _describe(columns, further, in_pixels, found)
    return [*images.values()]


def _cell(cells: Sequence[str], place: int | None) -> str:
    return "" if place is None else cells[place]


def _splits(rows: _Rows, columns: BoxColumns, place: int | None) -> dict[str, str]:
    """By the cell of the split column. An empty one is reported as a bad name."""
    if place is None:
        return {}
    meanings = splits_of_cells(columns.names[place], {cells[place] for _, cells in rows})
    return {cell: split or "?" for cell, split in meanings.items()}


def _disagreement(own: Annotation, first: Annotation, asked: Iterable[str], line: int) -> str:
    """Of what a row says of its image, and what the first row did."""
    if not own.path:
        fault = "has no path"
    elif not is_split_name(own.split):
        fault = f"'{own.split}' is no name for a split"
    elif own.split != first.split:
        fault = f"puts it in {own.split}, and an earlier row in {first.split}"
    elif own.size != first.size and all((*own.size, *first.size)):
        fault = "gives it another size than an earlier row"
    elif other := [n for n in asked if (own.cells or {})[n] != (first.cells or {})[n]]:
        fault = f"its '{other[0]}' differs from an earlier row's, but an image can have only one"
    else:
        return ""
    return f"{own.origin}, line {line}: {fault}"


def _fault(cells: list[str], columns: BoxColumns) -> str:
    if len(cells) > len(columns.names):
        return f"has {len(cells)} cells, not {len(columns.names)}; quote those with a separator"
    for place in columns.corners if columns.separator == "," else ():
        if "," in cells[place] and re.fullmatch(r"[1-9]\d?,\d{3}", cells[place]):
            return "a comma in a number could mark thousands or decimals; write it without"
    return ""


def _box(cells: Sequence[str], columns: BoxColumns) -> Box | None:
    """None for a row that only names an image."""
    values = [cells[place] for place in columns.corners]
    if columns.form == LIST:
        values = re.split(r"[,;\s]+", values[0].strip("[]() "))
    if is_missing(values[0]) and all(map(is_missing, values)):
        return None
    if len(values) != 4:
        return NO_BOX
    x, y, across, down = numbers(values)
    if columns.form == CORNERS:
        return y, x, down, across
    if columns.form == CENTRE:
        return y - down / 2, x - across / 2, y + down / 2, x + across / 2
    return y, x, y + down, x + across


def _are_fractions(boxes: Sequence[Box | None], columns: BoxColumns, where: str) -> bool:
    """By most rows, so that one bad box does not decide it."""
    stated = [box for box in boxes if box]
    are_fractions = sum(max(box) < 2 and min(box) < 1 for box in stated) * 2 > len(stated)
    name = columns.names[columns.corners[0]]
    if are_fractions and columns.form in (SIZE, LIST) and plain(name).endswith("x"):
        raise DataError(
            f"{where}: the boxes are fractions, and '{name}' could begin at their centre or corner",
            advice="Name the columns x_center, y_center, w and h; or xmin, ymin, w and h.",
        )
    return are_fractions


def _further(columns: BoxColumns, rows: _Rows, options: SourceOptions, where: str) -> _Further:
    names = columns.names

    def given(name: str) -> int:
        return names.index(find_column(names, name, where))

    split = columns.place("split|subset|partition|set|dataset|usage")
    if split is not None and not any(usual_split(cells[split]) for _, cells in rows):
        split = None
    others = {name: place for place, name in enumerate(names) if is_group_name(name)}
    return _Further(
        given(options.label_column) if options.label_column else _label(columns),
        given(options.split_column) if options.split_column else split,
        (
            columns.place("(image|img)?height|(image|img)h"),
            columns.place("(image|img)?width|(image|img)w"),
        ),
        tuple(map(columns.place, _FLAGS)),
        others | {name: given(name) for name in (*options.columns, *options.keep_columns)},
    )


def _label(columns: BoxColumns) -> int | None:
    taken = (columns.path, *columns.corners)
    free = ["" if place in taken else name for place, name in enumerate(columns.names)]
    named = columns.place("(category|object)name")
    usual = column_place(free, "label", None) if named is None else named
    return (
        columns.place("name|object|cls|.*(type|class|label|category)") if usual is None else usual
    )


def _describe(
    columns: BoxColumns, further: _Further, in_pixels: bool, found: AnnotationSet
) -> None:
    corners = listed(columns.names[place] for place in columns.corners) + _MEANINGS[columns.form]
    found.notes.append(f"boxes in {'pixels' if in_pixels else 'fractions'} from {corners}")
    if further.label is None:
        found.warnings.append(
            f"no column is named like a class, so all boxes are '{_ONLY_CLASS}'. If one holds "
            "their classes, give --label-column"
        )
    else:
        found.notes.append(f"classes from {listed([columns.names[further.label]])}")
    if columns.place("angle|rotation|theta") is not None:
        found.notes.append("the angles of rotated boxes are left out")
