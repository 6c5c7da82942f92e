"""Finds the columns of a table that has a row for each box."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recordsmith.images.identify import has_picture_extension
from recordsmith.options import DETECTION
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.tables.columns import column_place, label_places, plain_name
from recordsmith.sources.tables.lines import SEPARATORS, first_lines, split_lines

CORNERS, CENTRE, SIZE, LIST = "corners", "centre", "size", "list"
_PREFIX = "(?:bounding|bnd|b)?(?:box)?|roi"
_NUMBER = r"-?\d+(\.\d*)?"
_LEFT, _TOP = "xmin|minx|left|xtl|x", "ymin|miny|top|ytl|y"
# Each in the order x, y, x, y; in lower case and without separators.
_FORMS = (
    (CORNERS, ("xmin|minx", "ymin|miny", "xmax|maxx", "ymax|maxy")),
    (CORNERS, ("left|xtl", "top|ytl", "right|xbr", "bottom|ybr")),
    (CORNERS, ("x1", "y1", "x2", "y2")),
    (CORNERS, ("x0", "y0", "x1", "y1")),
    (CENTRE, ("xcent(er|re)|cent(er|re)x|cx|xc", "ycent(er|re)|cent(er|re)y|cy|yc", "w", "h")),
    (SIZE, (_LEFT, _TOP, "w", "h")),
    (LIST, ("bbox",)),
)


class BoxColumns(NamedTuple):
    separator: str
    line: int
    """The header is on this line. It is 0 if there is none."""
    names: list[str]
    path: int
    form: str
    corners: tuple[int, ...]

    def place(self, pattern: str) -> int | None:
        """Return the place of a column that holds neither the path nor the box."""
        places = (n for n, name in enumerate(self.names) if re.fullmatch(pattern, plain_name(name)))
        return next((n for n in places if n not in (self.path, *self.corners)), None)


def find_box_columns(text: str, options: SourceOptions) -> BoxColumns | None:
    for separator in SEPARATORS:
        rows = first_lines(text, separator)
        for number, (line, names) in enumerate(rows):
            if form := next(_forms(names), None):
                path = _path(names, [cells for _, cells in rows[number + 1 :]], options)
                return None if path is None else BoxColumns(separator, line, names, path, *form)
        if rows and _is_keras_retinanet([cells for _, cells in rows[:-1] or rows]):
            names = ["path", "xmin", "ymin", "xmax", "ymax", "class"]
            return BoxColumns(separator, 0, names, 0, CORNERS, (1, 2, 3, 4))
    return None


def has_unnamed_boxes(text: str, options: SourceOptions) -> bool:
    """Recognise rows without a header that hold a picture, a class and four numbers.

    Unless boxes were asked for, some picture must have several rows, which labels would not.
    """
    for separator in SEPARATORS:
        rows = [cells for _, cells in first_lines(text, separator)]
        rows = rows[:-1] or rows  # The last may be cut off.
        if rows and all(len(row) == 6 and has_picture_extension(row[0]) for row in rows):
            counts = (sum(bool(re.fullmatch(_NUMBER, cell)) for cell in row) for row in rows)
            repeats = len({row[0] for row in rows}) < len({*map(tuple, rows)})
            is_wanted = options.task == DETECTION or (repeats and not options.label_column)
            return is_wanted and min(counts) >= 4
    return False


def has_one_class_each(text: str, where: str, options: SourceOptions) -> bool:
    """Return whether each image has one row, of several classes. Its box is only a crop."""
    columns = find_box_columns(text, options)
    if columns is None or not columns.line:
        return False
    labels = label_places(columns.names, options.label_columns, columns.path)
    if not labels or (labels[0] in columns.corners and not options.label_column):
        return False
    paths, classes = set(), set()
    for line, row in split_lines(text, columns.separator, where):
        if line > columns.line and row != columns.names:
            path, name = ("".join(row[n : n + 1]) for n in (columns.path, labels[0]))
            if path in paths:
                return False
            paths.add(path)
            classes.add(name)
    return len(classes) > 1


def _forms(names: Sequence[str]) -> Iterator[tuple[str, tuple[int, ...]]]:
    words = [*map(plain_name, names)]
    if (
        not any(re.search("x|left", word) for word in words) or "x3" in words
    ):  # With x3, they are points.
        return
    for form, patterns in _FORMS:
        places = [_place(words, pattern) for pattern in patterns]
        if None not in places:
            yield form, tuple(place for place in places if place is not None)


def _place(words: Sequence[str], pattern: str) -> int | None:
    """Return the column that fits a pattern. Beside 'w' or 'bbox_width', 'width' is the image's."""
    side = {"w": "width", "h": "height"}.get(pattern)
    tried = [f"(?:{_PREFIX})(?:{pattern})"]
    tried += [f"(?!{side})(?:{_PREFIX}){side}", side] if side else []
    return next((n for one in tried for n, w in enumerate(words) if re.fullmatch(one, w)), None)


def _path(names: list[str], rows: list[list[str]], options: SourceOptions) -> int | None:
    usual = column_place(names, "path", options.path_column)
    files = [n for row in rows[:5] for n, cell in enumerate(row) if has_picture_extension(cell)]
    return usual if options.path_column or usual in files or not files else files[0]


def _is_keras_retinanet(rows: list[list[str]]) -> bool:
    """Recognise rows of a path, four corners and a class. A path alone has no boxes."""
    boxes = [row for row in rows if len(row) > 1]
    return bool(boxes) and all(
        len(row) == 6
        and has_picture_extension(row[0])
        and all(re.fullmatch(_NUMBER, cell) for cell in row[1:5])
        and not re.fullmatch(r"[-\d.]+", row[5])
        for row in boxes
    )
