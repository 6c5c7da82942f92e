"""Holds what the readers of boxes share: an annotation for each image, and rows made of them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from recordsmith.images.geometry import Box
from recordsmith.schema.lists import Lists
from recordsmith.sources.context import Context
from recordsmith.sources.objects import BOX, IMAGE, Objects
from recordsmith.sources.rows import NamedImages, PairedImages, RowOrigins, Rows, column_of
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import byte_size

NO_BOX = (math.nan,) * 4
"""This stands for corners that cannot be read, which are reported as any bad box is."""
_AT_ONCE = 64
_LARGEST = 8 << 20
TURNED = "rotated boxes are packed as the boxes around them"
UNKNOWN_ANGLE = (
    "Tools differ in its unit and its pivot, so write the upright box around each instead. If it "
    "does not turn the box, rename it."
)
TOO_LARGE = f"is larger than {byte_size(_LARGEST)}, which no annotation of one image is"


class StatedBox(NamedTuple):
    """A box as a file states it: the name of its class, and then the fields of `objects.BOX`."""

    name: str
    corners: Box
    area: float = math.nan
    is_crowd: bool = False
    difficult: bool = False
    truncated: bool = False
    place: int = 0


@dataclass(slots=True)
class Annotation:
    """What the files say of one image. A reader fills it in as it goes."""

    path: str
    """This is the image's path as the file spells it."""
    origin: str
    """This file states it. It is '' for an image that is background for lack of one."""
    split: str
    boxes: list[StatedBox] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    id: int = -1
    in_pixels: bool = True
    may_overshoot: bool = False
    """Its boxes were given by their centres, and may reach over the edge."""
    counted_by: str = "line"
    """Messages point to a box by this: its line, or its id."""
    cells: dict[str, str] | None = None
    """These are further facts about the image, such as its group."""
    complaint: str = ""
    """This says why it is a bad image."""

    def reject(self, reason: str) -> None:
        self.complaint = self.complaint or reason


def box_rows(
    format: str, annotations: Sequence[Annotation], images: NamedImages | PairedImages, where: str
) -> Rows:
    counts = [len(one.boxes) for one in annotations]
    facts = [
        (a.id, a.size, a.in_pixels, False, a.may_overshoot, f"{a.origin}, {a.counted_by}")
        for a in annotations
    ]
    boxes = np.fromiter((box[1:] for one in annotations for box in one.boxes), BOX, sum(counts))
    names = np.fromiter((box.name for one in annotations for box in one.boxes), object, sum(counts))
    keys = dict.fromkeys(key for one in annotations for key in one.cells or ())
    files, stated = ([one.origin for one in annotations], [one.path for one in annotations])
    return Rows(
        format=format,
        images=images,
        splits=column_of([one.split for one in annotations]),
        origins=RowOrigins(where, files=column_of(files), stated=column_of(stated)),
        faults={row: one.complaint for row, one in enumerate(annotations) if one.complaint},
        columns={k: column_of([(one.cells or {}).get(k) for one in annotations]) for k in keys},
        objects=Objects.of(np.array(facts, IMAGE), boxes, counts),
        box_classes=Lists.of_lengths("unset", names, counts),
    )


def contents_of(tree: Tree, files: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | None]]:
    """Read files that annotate one image each. One that is `TOO_LARGE` gives None."""
    for start in range(0, len(files), _AT_ONCE):
        some = files[start : start + _AT_ONCE]
        small = [file for file in some if 0 < file.size <= _LARGEST]
        read = dict(zip(small, tree.reader.read(small), strict=True))
        yield from ((file, read.get(file) if file.size else b"") for file in some)


def number(value: Any) -> float:
    """Return NaN for what is no number. Spreadsheets in many countries write a decimal comma."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return (
            number(value.replace(",", ".")) if isinstance(value, str) and "," in value else math.nan
        )


def numbers(values: Sequence[Any]) -> list[float]:
    try:
        return [*map(float, values)]
    except (TypeError, ValueError, OverflowError):
        return [*map(number, values)]


def stated_size(height: Any, width: Any) -> tuple[int, int]:
    """Return the stated height and width, or (0, 0) if the tool did not know them."""
    sides = number(height), number(width)
    return (round(sides[0]), round(sides[1])) if all(1 <= n < 2**31 for n in sides) else (0, 0)


def is_set(flag: Any) -> bool:
    return (
        bool(flag)
        and flag != "0"
        and (number(flag) > 0 or str(flag).strip().lower() in ("true", "yes"))
    )


def box_around(points: list[float]) -> Box:
    """Return the box around points that are given as x, y, x, y and so on."""
    if len(points) < 2 or len(points) % 2 or math.isnan(sum(points)):
        return NO_BOX
    xs, ys = points[::2], points[1::2]
    return min(ys), min(xs), max(ys), max(xs)


def box_around_turned(box: Box, degrees: float) -> Box:
    """Return the upright box around one that is turned about its centre."""
    if not math.isfinite(degrees):
        return NO_BOX
    top, left, bottom, right = box
    cos, sin = (abs(part(math.radians(degrees))) for part in (math.cos, math.sin))
    y, x, down, across = (top + bottom) / 2, (left + right) / 2, bottom - top, right - left
    down, across = down * cos + across * sin, across * cos + down * sin
    return y - down / 2, x - across / 2, y + down / 2, x + across / 2


def is_angle(value: Any) -> bool:
    return bool(value) and abs(number(value)) > 0


def are_fractions(boxes: Iterable[Box]) -> bool:
    """Return whether most of the boxes are in fractions, so that a bad one does not decide it."""
    votes = [max(box) < 2 and min(box) < 1 for box in boxes]
    return 2 * sum(votes) > len(votes)


def settle_units(annotations: Sequence[Annotation], context: Context) -> None:
    """Take the boxes for fractions if they are, although their format asks for pixels."""
    corners = [box.corners for one in annotations for box in one.boxes]
    if are_fractions(corners) and any(0 < value < 1 for box in corners for value in box):
        context.describe("boxes in fractions of the image")
        for one in annotations:
            one.in_pixels, one.boxes = False, [box._replace(area=math.nan) for box in one.boxes]
