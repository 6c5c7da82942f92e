"""Finds the columns of a table that has a row for each box."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.csv_rows import SEPARATORS
from recordsmith.sources.formats.table.column_names import column_place
from recordsmith.sources.formats.table.rows import first_lines
from recordsmith.sources.source import SourceOptions
from recordsmith.textfile import decode_text

CORNERS, CENTRE, SIZE, LIST = "corners", "centre", "size", "list"
_PREFIX = "(?:bounding|bnd|b)?(?:box)?|roi"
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
    """Of the header; 0 if there is none."""
    names: list[str]
    path: int
    form: str
    corners: tuple[int, ...]

    def place(self, pattern: str) -> int | None:
        """Of a further column."""
        places = (n for n, name in enumerate(self.names) if re.fullmatch(pattern, plain(name)))
        return next((n for n in places if n not in (self.path, *self.corners)), None)


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def has_box_columns(head: bytes, options: SourceOptions) -> bool:
    return find_box_columns(decode_text(head, options.text_encoding), options) is not None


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


def _forms(names: Sequence[str]) -> Iterator[tuple[str, tuple[int, ...]]]:
    words = [*map(plain, names)]
    if not any(re.search("x|left", word) for word in words) or "x3" in words:  # Those are points.
        return
    for form, patterns in _FORMS:
        places = [_place(words, pattern) for pattern in patterns]
        if None not in places:
            yield form, tuple(place for place in places if place is not None)


def _place(words: Sequence[str], pattern: str) -> int | None:
    """Beside 'w' or 'bbox_width', a bare 'width' is the image's."""
    side = {"w": "width", "h": "height"}.get(pattern)
    tried = [f"(?:{_PREFIX})(?:{pattern})"]
    tried += [f"(?!{side})(?:{_PREFIX}){side}", side] if side else []
    return next((n for one in tried for n, w in enumerate(words) if re.fullmatch(one, w)), None)


def _path(names: list[str], rows: list[list[str]], options: SourceOptions) -> int | None:
    usual = column_place(names, "path", options.path_column)
    files = [n for row in rows[:5] for n, cell in enumerate(row) if has_picture_extension(cell)]
    return usual if options.path_column or usual in files or not files else files[0]


def _is_keras_retinanet(rows: list[list[str]]) -> bool:
    """It has no header: a path, the corners, and a class. A path alone has no boxes."""
    boxes = [row for row in rows if len(row) > 1]
    return bool(boxes) and all(
        len(row) == 6
        and has_picture_extension(row[0])
        and all(re.fullmatch(r"-?\d+(\.\d*)?", cell) for cell in row[1:5])
        and not re.fullmatch(r"[-\d.]+", row[5])
        for row in boxes
    )
