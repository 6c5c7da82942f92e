"""Holds what the readers of boxes share: an annotation for each image, and rows made of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from recordsmith.images.geometry import Box
from recordsmith.images.types import Array
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import FLAG_KEYS
from recordsmith.sources.context import Context
from recordsmith.sources.objects import BOX, IMAGE, Objects
from recordsmith.sources.rows import NamedImages, PairedImages, RowOrigins, Rows, column_of
from recordsmith.sources.tree.files import Reader
from recordsmith.storage import Entry
from recordsmith.text import byte_size

NO_BOX = (math.nan,) * 4
"""This stands for corners that cannot be read, which are reported as any bad box is."""
NO_FLAGS = (False,) * len(FLAG_KEYS)
_AT_ONCE = 64
_LARGEST = 8 << 20
TURNED = "rotated boxes are packed as the boxes around them"
UNKNOWN_ANGLE = (
    "Tools differ in its unit and its pivot, so write the upright box around each instead. If it "
    "does not turn the box, rename it."
)
TOO_LARGE = f"is larger than {byte_size(_LARGEST)}, which no annotation of one image is"


StatedBox = tuple[int, str, Box, int, tuple[bool, ...]]
"""This is the number of a box's image, its class, its corners, its line or id, and its flags."""


@dataclass(slots=True)
class Annotation:
    """Holds what the files say of one image, apart from its boxes."""

    path: str
    """This is the image's path as the file spells it."""
    origin: str
    """This file states it. It is '' for an image that is background for lack of one."""
    split: str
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

    def facts(self) -> tuple[Any, ...]:
        """Return the fields of `objects.IMAGE`."""
        where = f"{self.origin}, {self.counted_by}"
        return self.id, self.size, self.in_pixels, False, self.may_overshoot, where


class Annotations(NamedTuple):
    """Holds the annotations of some images, and all their boxes as columns."""

    images: list[Annotation]
    owners: Array
    """This gives each box's place among the `images`."""
    classes: Array
    boxes: Array

    @classmethod
    def of(cls, images: list[Annotation], stated: Sequence[StatedBox]) -> "Annotations":
        owners, classes, corners, places, flags = ([*map(itemgetter(n), stated)] for n in range(5))
        boxes = box_array(_flat(corners, float), places, _flat(flags, bool).reshape(-1, 3).T)
        return cls(images, np.array(owners, np.int64), column_of(classes), boxes)

    @classmethod
    def joined(cls, parts: Sequence["Annotations"]) -> "Annotations":
        starts = accumulate((len(part.images) for part in parts), initial=0)
        return cls(
            [image for part in parts for image in part.images],
            np.concatenate(
                [part.owners + start for part, start in zip(parts, starts, strict=False)]
            ),
            np.concatenate([part.classes for part in parts]),
            np.concatenate([part.boxes for part in parts]),
        )

    def where(self, is_kept: Array) -> "Annotations":
        return Annotations(self.images, *(column[is_kept] for column in self[1:]))


def _flat(rows: Iterable[Iterable[Any]], dtype: type) -> Array:
    return np.fromiter(chain.from_iterable(rows), dtype)


def box_array(corners: Array, places: Any, flags: Iterable[Any], areas: Any = math.nan) -> Array:
    """Return an array of `BOX`. `flags` has a column for each flag."""
    boxes = np.empty(len(places), BOX)
    boxes["corners"], boxes["area"], boxes["place"] = corners.reshape(-1, 4), areas, places
    for name, column in zip(FLAG_KEYS, flags, strict=True):
        boxes[name] = column
    return boxes


def box_rows(
    format: str, annotations: Annotations, images: NamedImages | PairedImages, where: str
) -> Rows:
    stated, owners, classes, boxes = annotations
    order, counts = np.argsort(owners, kind="stable"), np.bincount(owners, minlength=len(stated))
    keys = dict.fromkeys(key for one in stated for key in one.cells or ())
    files, paths = [one.origin for one in stated], [one.path for one in stated]
    return Rows(
        format=format,
        images=images,
        splits=column_of([one.split for one in stated]),
        origins=RowOrigins(where, files=column_of(files), stated=column_of(paths)),
        faults={row: one.complaint for row, one in enumerate(stated) if one.complaint},
        columns={key: column_of([(one.cells or {}).get(key) for one in stated]) for key in keys},
        objects=Objects.of(np.array([one.facts() for one in stated], IMAGE), boxes[order], counts),
        box_classes=Lists.of_lengths("unset", classes[order], counts),
    )


def contents_of(reader: Reader, files: Sequence[Entry]) -> Iterator[tuple[Entry, bytes | None]]:
    """Read files that annotate one image each. One that is `TOO_LARGE` gives None."""
    for start in range(0, len(files), _AT_ONCE):
        some = files[start : start + _AT_ONCE]
        small = [file for file in some if 0 < file.size <= _LARGEST]
        read = dict(zip(small, reader.read(small), strict=True))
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
    height, width = number(height), number(width)
    return (round(height), round(width)) if 1 <= height < 2**31 and 1 <= width < 2**31 else (0, 0)


def is_set(flag: Any) -> bool:
    if not flag or flag == "0":
        return False
    return number(flag) > 0 or str(flag).strip().lower() in ("true", "yes")


def box_of_corners(left: float, top: float, right: float, bottom: float) -> Box:
    return top, left, bottom, right


def box_of_size(left: float, top: float, width: float, height: float) -> Box:
    return top, left, top + height, left + width


def box_of_centre(x: float, y: float, width: float, height: float) -> Box:
    return y - height / 2, x - width / 2, y + height / 2, x + width / 2


def corners_of(box_of: Callable[..., Any], columns: Any) -> Array:
    """Apply one of the three functions above to four columns of numbers, for N×4 corners."""
    with np.errstate(all="ignore"):  # What is not finite is reported as a bad box.
        return np.stack(box_of(*np.asarray(columns, np.float64)), axis=1)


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
    height, width = bottom - top, right - left
    size = width * cos + height * sin, height * cos + width * sin
    return box_of_centre((left + right) / 2, (top + bottom) / 2, *size)


def is_angle(value: Any) -> bool:
    return bool(value) and abs(number(value)) > 0


def are_fractions(corners: Array) -> bool:
    """Return whether most of N×4 boxes are in fractions, so that a bad one does not decide it."""
    corners = corners[~np.isnan(corners).any(axis=1)]
    votes = (corners < 2).all(axis=1) & (corners < 1).any(axis=1)
    return bool(2 * votes.sum() > len(corners))


def settle_units(annotations: Annotations, context: Context) -> None:
    """Take the boxes for fractions if they are, although their format asks for pixels."""
    corners = annotations.boxes["corners"]
    if are_fractions(corners) and ((corners > 0) & (corners < 1)).any():
        context.describe("boxes in fractions of the image")
        annotations.boxes["area"] = np.nan
        for one in annotations.images:
            one.in_pixels = False
