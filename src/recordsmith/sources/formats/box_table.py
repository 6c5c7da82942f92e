"""Reads a table that has a row for each box."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import NamedTuple

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import DETECTION
from recordsmith.sources.annotations import (
    UNKNOWN_ANGLE,
    Annotation,
    Annotations,
    are_fractions,
    box_array,
    box_of_centre,
    box_of_corners,
    box_of_size,
    box_rows,
    corners_of,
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
from recordsmith.sources.rows import NamedImages, Rows, column_of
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
_UNCLEAR_COMMA = "a comma in a number could mark thousands or decimals; write it without"
_BOX_OF_FORM = {CORNERS: box_of_corners, CENTRE: box_of_centre}


class _OtherColumns(NamedTuple):
    """Holds the places of the columns beside the path and the box."""

    label: int | None
    split: int | None
    size: tuple[int | None, int | None]
    flags: tuple[int | None, ...]
    others: dict[str, int]
    """These columns describe the whole image, and a later step may want them."""
    binding: list[str]
    """All the rows of an image must agree in these columns."""


class _Cells(NamedTuple):
    """Holds the cells of a table below its header, column by column."""

    lines: list[int]
    columns: list[list[str]]

    def column(self, place: int | None) -> list[str]:
        """Return a column, or empty cells for one that the table lacks."""
        return [""] * len(self.lines) if place is None else self.columns[place]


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
    naming = [
        found.naming(file, len(part.images)) for file, part in zip(chosen, parts, strict=True)
    ]
    annotations, where = Annotations.joined(parts), found.tree.shown(chosen[0].name)
    rows = box_rows("csv", annotations, NamedImages(found.place, naming), where)
    return replace(rows, column_names=[*dict.fromkeys(name for one in headers for name in one)])


def _read_table(
    found: AnnotationFiles, file: Entry, context: Context
) -> tuple[list[str], Annotations]:
    """Return the names of the columns, and the annotations."""
    where, text = found.tree.shown(file.name), context.text(found.tree, file)
    if (columns := find_box_columns(text, context.options)) is None:
        raise DataError(f"{where}: the columns of its boxes were not found")
    cells, faults = _cells(text, columns, where)
    further = _further(columns, context.options, where)
    _refuse_angles(cells, columns, where)
    corners, has_box = _corners(cells, columns)
    in_pixels = not _are_fractions(corners[has_box], columns, where)
    classes = _classes(cells, further)
    for row in np.flatnonzero(has_box & (classes == "")).tolist():
        faults.setdefault(row, "has no class")
    blank = partial(
        Annotation, origin=file.name, split=found.split_of(file.name), in_pixels=in_pixels
    )
    images, owners, disagreements = _images(cells, columns, further, blank)
    for row, fault in sorted((faults | disagreements).items()):
        images[owners[row]].reject(f"{file.name}, line {cells.lines[row]}: {fault}")
    flags = (
        False if place is None else [*map(is_set, cells.columns[place])] for place in further.flags
    )
    annotations = Annotations(images, owners, classes, box_array(corners, cells.lines, flags))
    has_box[[*faults]] = False
    annotations = annotations.where(has_box)
    if len({image.path for image in images}) < len(images):
        splits = zip(owners.tolist(), cells.column(further.split), strict=True)
        _reject_divided(annotations, dict(splits))
    _describe(columns, further, in_pixels, context)
    return columns.names, annotations


def _cells(text: str, columns: BoxColumns, where: str) -> tuple[_Cells, dict[int, str]]:
    """Return the cells, and the fault of each row that cannot be used."""
    lines, rows, faults = list[int](), list[list[str]](), dict[int, str]()
    width = len(columns.names)
    for line, row in split_lines(text, columns.separator, where):
        is_comment = len(row) == 1 and row[0].startswith(COMMENT)
        if line > columns.line and row != columns.names and not is_comment:
            if len(row) > width:
                faults[len(rows)] = (
                    f"has {len(row)} cells, not {width}; quote those with a separator"
                )
            lines.append(line)
            rows.append(row if len(row) == width else (row + [""] * width)[:width])
    cells = _Cells(lines, [[row[place] for row in rows] for place in range(width)])
    for place in columns.corners if columns.separator == "," and '"' in text else ():
        for number, cell in enumerate(cells.columns[place]):
            if "," in cell and re.fullmatch(r"[1-9]\d?,\d{3}", cell):
                faults.setdefault(number, _UNCLEAR_COMMA)
    return cells, faults


def _classes(cells: _Cells, further: _OtherColumns) -> Array:
    if further.label is None:
        return column_of([_ONLY_CLASS] * len(cells.lines))
    names = tidy_labels({*cells.columns[further.label]})
    return column_of([names[cell] for cell in cells.columns[further.label]])


def _images(
    cells: _Cells, columns: BoxColumns, further: _OtherColumns, blank: Callable[..., Annotation]
) -> tuple[list[Annotation], Array, dict[int, str]]:
    """Return the images, the number of each row's image, and how rows contradict earlier ones."""
    binding = [further.others[name] for name in further.binding]
    places = columns.path, further.split, *further.size, *binding
    facts = [*zip(*map(cells.column, places), strict=True)]
    images, known, faults = list[Annotation](), dict[tuple[str, str], int](), dict[int, str]()
    owners: dict[tuple[str, ...], int] = {}
    for row, fact in enumerate(facts):
        if fact in owners:  # Most rows repeat all that they say of their image.
            continue
        path, split, height, width, *_ = fact
        own = blank(path, size=stated_size(height or 0, width or 0))
        own.cells = {name: cells.columns[place][row] for name, place in further.others.items()}
        owners[fact] = known.setdefault((path, split), len(images))
        if owners[fact] == len(images):
            images.append(own)
        if fault := _disagreement(own, images[owners[fact]], further.binding):
            faults[row] = fault
    return images, np.array([owners[fact] for fact in facts], np.int64), faults


def _reject_divided(annotations: Annotations, splits: dict[int, str]) -> None:
    """Reject an image whose boxes a table divides among splits, as splitting by rows does."""
    images, owners, classes, boxes = annotations
    distinct = defaultdict(set)
    for owner, name, corners in zip(owners.tolist(), classes, boxes["corners"], strict=True):
        distinct[owner].add((name, corners.tobytes()))
    firsts: dict[str, int] = {}
    for number, image in enumerate(images):
        first = firsts.setdefault(image.path, number)
        if distinct[first] != distinct[number]:
            why = f"gives it other boxes in {splits[number]} than in {splits[first]}"
            for one in images[first], image:
                one.reject(f"{one.origin} {why}")


def _disagreement(own: Annotation, first: Annotation, binding: Iterable[str]) -> str:
    """Say how a row contradicts the first row of its image, if it does."""
    if not own.path:
        return "has no path"
    if own.size != first.size and all((*own.size, *first.size)):
        return "gives it another size than an earlier row"
    cells, earlier = own.cells or {}, first.cells or {}
    for name in binding:
        if cells[name] != earlier[name]:
            return (
                f"its '{name}' is '{cells[name]}', and '{earlier[name]}' in an earlier row, but an "
                "image can have only one"
            )
    return ""


def _corners(cells: _Cells, columns: BoxColumns) -> tuple[Array, Array]:
    """Return each row's corners, and whether it has a box. A row may only name an image."""
    stated = [cells.columns[place] for place in columns.corners]
    if columns.form == LIST:
        lists = [*map(_four_values, stated[0])]
        stated = [[values[place] for values in lists] for place in range(4)]
    corners = corners_of(_BOX_OF_FORM.get(columns.form, box_of_size), [*map(numbers, stated)])
    has_box = np.ones(len(corners), bool)
    for row in np.flatnonzero(np.isnan(corners[:, 0])).tolist():
        has_box[row] = not all(is_missing(column[row]) for column in stated)
    return corners, has_box


def _four_values(cell: str) -> list[str]:
    """Split a cell such as '[x, y, w, h]'. A list of another length gives no numbers."""
    values = re.split(r"[,;\s]+", cell.strip("[]() "))
    if len(values) == 4:
        return values
    return ["" if all(map(is_missing, values)) else "?"] * 4


def _are_fractions(corners: Array, columns: BoxColumns, where: str) -> bool:
    in_fractions = are_fractions(corners)
    name = columns.names[columns.corners[0]]
    if in_fractions and columns.form in (SIZE, LIST) and plain_name(name).endswith("x"):
        raise DataError(
            f"{where}: the boxes are fractions, and '{name}' could begin at their centre or corner",
            advice="Name the columns x_center, y_center, w and h; or xmin, ymin, w and h.",
        )
    return in_fractions


def _refuse_angles(cells: _Cells, columns: BoxColumns, where: str) -> None:
    place = columns.place("(b?box)?(angle|rotation|theta)(deg(rees)?|rad(ians)?)?")
    turned = compress(cells.lines, map(is_angle, cells.column(place)))
    if place is not None and (line := next(turned, 0)):
        raise DataError(
            f"{where}, line {line}: the box has an angle in '{columns.names[place]}'",
            advice=UNKNOWN_ANGLE,
        )


def _further(columns: BoxColumns, options: SourceOptions, where: str) -> _OtherColumns:
    names, label = columns.names, options.label_columns
    others = {name: place for place, name in enumerate(names) if is_wanted(name, options)}
    places = [named_place(names, name) for name in options.further_columns]
    return _OtherColumns(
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


def _describe(
    columns: BoxColumns, further: _OtherColumns, in_pixels: bool, context: Context
) -> None:
    corners = listed(columns.names[place] for place in columns.corners)
    if columns.form in (SIZE, LIST):
        corners += " (left, top, width, height)"
    context.describe(f"boxes in {'pixels' if in_pixels else 'fractions'} from {corners}")
    if further.label is None:
        context.warn(
            f"no column is named like a class, so all boxes are '{_ONLY_CLASS}'. If one holds "
            "their classes, give --label-column"
        )
    else:
        context.describe(f"classes from {listed([columns.names[further.label]])}")
