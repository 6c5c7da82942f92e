"""Reads a table that has a row for each box."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import NamedTuple

from recordsmith.errors import DataError
from recordsmith.images.geometry import Box
from recordsmith.options import DETECTION
from recordsmith.sources.annotations import (
    NO_BOX,
    UNKNOWN_ANGLE,
    Annotation,
    StatedBox,
    are_fractions,
    box_rows,
    is_angle,
    is_set,
    numbers,
    stated_size,
)
from recordsmith.sources.context import Context
from recordsmith.sources.detect.annotations import AnnotationFiles, annotation_files, note_unread
from recordsmith.sources.detect.box_columns import (
    CENTRE,
    CORNERS,
    LIST,
    SIZE,
    BoxColumns,
    find_box_columns,
    has_unnamed_boxes,
)
from recordsmith.sources.detect.claims import Claim, Rank, Search, refusal
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.registry import TABLES
from recordsmith.sources.rows import NamedImages, Rows
from recordsmith.sources.tables.cells import is_missing, tidy_labels
from recordsmith.sources.tables.columns import (
    column_place,
    find_column,
    is_wanted,
    named_place,
    plain_name,
)
from recordsmith.sources.tables.lines import COMMENT, split_lines
from recordsmith.storage import Entry
from recordsmith.text import listed
from recordsmith.textfile import decode_text

_ONLY_CLASS = "object"
_FLAGS = ("(is)?(crowd|groupof)", "(is)?difficult", "(is)?truncated")
_MEANINGS = {CORNERS: "", CENTRE: "", SIZE: " (left, top, width, height)"}
_MEANINGS[LIST] = _MEANINGS[SIZE]


class _Further(NamedTuple):
    """Holds the places of the columns beside the path and the box."""

    label: int | None
    split: int | None
    size: tuple[int | None, int | None]
    flags: tuple[int | None, ...]
    others: dict[str, int]
    """A later step may want these, which say something of the whole image."""
    binding: list[str]
    """All the rows of an image must agree in these columns."""


def claims(search: Search) -> Iterator[Claim]:
    def has_box_columns(head: bytes) -> bool:
        text = decode_text(head, search.options.text_encoding)
        return find_box_columns(text, search.options) is not None

    def lacks_header(head: bytes) -> bool:
        return has_unnamed_boxes(decode_text(head, search.options.text_encoding), search.options)

    if (found := search.once(annotation_files)) is None:
        return
    if files := found.all_like(TABLES, has_box_columns):
        yield found.claim(files, partial(read, found, files))
    elif file := found.first_like(TABLES, lacks_header):
        error = DataError(
            f"{found.tree.shown(file.name)} seems to have a box in each row, but no header that "
            "says which number is which",
            advice="Add a first line that names the columns in their order, such as "
            "filename,class,xmin,ymin,xmax,ymax. For a size, write w,h in place of xmax,ymax.",
        )
        yield refusal(Rank.DOUBTFUL_FOLDERS, error)._replace(files=(file.name,), task=DETECTION)


def read(found: AnnotationFiles, files: list[Entry], context: Context) -> Rows:
    chosen = found.to_read(files)
    headers, parts = zip(*(_read_table(found, file, context) for file in chosen), strict=True)
    note_unread(files, chosen, context)
    naming = [found.naming(file, len(part)) for file, part in zip(chosen, parts, strict=True)]
    annotations, where = [one for part in parts for one in part], found.tree.shown(chosen[0].name)
    rows = box_rows("csv", annotations, NamedImages(found.place, naming), where)
    return replace(rows, column_names=[*dict.fromkeys(name for one in headers for name in one)])


def _read_table(
    found: AnnotationFiles, file: Entry, context: Context
) -> tuple[list[str], list[Annotation]]:
    """Return the names of the columns, and an annotation for each image."""
    where, text = found.tree.shown(file.name), context.text(found.tree, file)
    if (columns := find_box_columns(text, context.options)) is None:
        raise DataError(f"{where}: the columns of its boxes were not found")
    rows = [
        (line, cells + [""] * (len(columns.names) - len(cells)))
        for line, cells in split_lines(text, columns.separator, where)
        if line > columns.line and cells != columns.names
        if len(cells) > 1 or not cells[0].startswith(COMMENT)
    ]
    further, split = _further(columns, context.options, where), found.split_of(file.name)
    _refuse_angles(rows, columns, where)
    boxes = [_box(cells, columns) for _, cells in rows]
    in_pixels = not _are_fractions(boxes, columns, where)
    classes = tidy_labels({_cell(cells, further.label) for _, cells in rows})
    images: dict[tuple[str, str], Annotation] = {}
    seen = set[object]()  # Most rows repeat all that they say of their image.
    binding = [further.others[name] for name in further.binding]
    about_image = itemgetter(*{columns.path, further.split, *further.size, *binding} - {None})
    for (line, cells), box in zip(rows, boxes, strict=True):
        path, part = cells[columns.path], _cell(cells, further.split)
        if (key := about_image(cells)) not in seen:
            seen.add(key)
            own = Annotation(path, file.name, split, in_pixels=in_pixels)
            own.size = stated_size(*(_cell(cells, n) for n in further.size))
            own.cells = {name: cells[place] for name, place in further.others.items()} or None
            first = images.setdefault((path, part), own)
            first.reject(_disagreement(own, first, further.binding, line))
        image = images[path, part]
        name = _ONLY_CLASS if further.label is None else classes[cells[further.label]]
        if fault := _fault(cells, columns) or ("" if name or not box else "has no class"):
            image.reject(f"{file.name}, line {line}: {fault}")
        elif box:
            flags = [n is not None and is_set(cells[n]) for n in further.flags]
            image.boxes.append(StatedBox(name, box, math.nan, flags[0], flags[1], flags[2], line))
    _reject_divided(images)
    _describe(columns, further, in_pixels, context)
    return columns.names, [*images.values()]


def _reject_divided(images: dict[tuple[str, str], Annotation]) -> None:
    """Reject an image whose boxes a table divides among splits, as splitting by rows does."""
    firsts: dict[str, tuple[str, Annotation]] = {}
    for (path, part), image in images.items():
        first_part, first = firsts.setdefault(path, (part, image))
        if first is not image and {b[:2] for b in first.boxes} != {b[:2] for b in image.boxes}:
            for one in first, image:
                one.reject(f"{one.origin} gives it other boxes in {part} than in {first_part}")


def _cell(cells: Sequence[str], place: int | None) -> str:
    return "" if place is None else cells[place]


def _disagreement(own: Annotation, first: Annotation, binding: Iterable[str], line: int) -> str:
    """Say how a row contradicts the first row of its image, if it does."""
    cells, earlier = own.cells or {}, first.cells or {}
    if not own.path:
        fault = "has no path"
    elif own.size != first.size and all((*own.size, *first.size)):
        fault = "gives it another size than an earlier row"
    elif name := next((name for name in binding if cells[name] != earlier[name]), None):
        fault = (
            f"its '{name}' is '{cells[name]}', and '{earlier[name]}' in an earlier row, but an "
            "image can have only one"
        )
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
    """Return a row's box, or None for a row that only names an image."""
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
    in_fractions = are_fractions(filter(None, boxes))
    name = columns.names[columns.corners[0]]
    if in_fractions and columns.form in (SIZE, LIST) and plain_name(name).endswith("x"):
        raise DataError(
            f"{where}: the boxes are fractions, and '{name}' could begin at their centre or corner",
            advice="Name the columns x_center, y_center, w and h; or xmin, ymin, w and h.",
        )
    return in_fractions


def _refuse_angles(rows: Sequence[tuple[int, list[str]]], columns: BoxColumns, where: str) -> None:
    place = columns.place("(b?box)?(angle|rotation|theta)(deg(rees)?|rad(ians)?)?")
    if place is not None and (line := next((n for n, row in rows if is_angle(row[place])), 0)):
        raise DataError(
            f"{where}, line {line}: the box has an angle in '{columns.names[place]}'",
            advice=UNKNOWN_ANGLE,
        )


def _further(columns: BoxColumns, options: SourceOptions, where: str) -> _Further:
    names, label = columns.names, options.label_columns
    others = {name: place for place, name in enumerate(names) if is_wanted(name, options)}
    places = [named_place(names, name) for name in options.further_columns]
    return _Further(
        names.index(find_column(names, label, where)) if label else _label(columns),
        column_place(names, "split", options.split_column),
        (
            columns.place("(image|img)?height|(image|img)h"),
            columns.place("(image|img)?width|(image|img)w"),
        ),
        tuple(map(columns.place, _FLAGS)),
        others,
        [names[place] for place in places if place is not None],
    )


def _label(columns: BoxColumns) -> int | None:
    taken = (columns.path, *columns.corners)
    free = ["" if place in taken else name for place, name in enumerate(columns.names)]
    named = columns.place("(category|object)name")
    usual = column_place(free, "label") if named is None else named
    return (
        columns.place("name|object|cls|.*(type|class|label|category)") if usual is None else usual
    )


def _describe(columns: BoxColumns, further: _Further, in_pixels: bool, context: Context) -> None:
    corners = listed(columns.names[place] for place in columns.corners) + _MEANINGS[columns.form]
    context.describe(f"boxes in {'pixels' if in_pixels else 'fractions'} from {corners}")
    if further.label is None:
        context.warn(
            f"no column is named like a class, so all boxes are '{_ONLY_CLASS}'. If one holds "
            "their classes, give --label-column"
        )
    else:
        context.describe(f"classes from {listed([columns.names[further.label]])}")
