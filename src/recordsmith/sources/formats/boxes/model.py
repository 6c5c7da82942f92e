"""What the readers of boxes have in common."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from recordsmith.images.geometry import Box
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry

NO_BOX = (math.nan,) * 4
"""Stands for corners that cannot be read. It is reported as any bad box is."""


class StatedBox(NamedTuple):
    """Its class, and then the fields of `objects.BOX`."""

    name: str
    corners: Box
    area: float = math.nan
    is_crowd: bool = False
    difficult: bool = False
    truncated: bool = False
    place: int = 0


@dataclass(slots=True)
class Annotation:
    """What the files say of one image."""

    path: str
    """Of the image within its tree; or as it is stated, if there is no `file`."""
    origin: str
    """The file that states it; '' for an image that is background for lack of one."""
    split: str
    file: Entry | None = None
    boxes: list[StatedBox] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    id: int = -1
    in_pixels: bool = True
    counted_by: str = "line"
    """How messages point to a box: by its line, or by its id."""
    cells: dict[str, str] | None = None
    """Further facts about the image, such as its group."""
    complaint: str = ""
    """Why it is a bad image."""

    def reject(self, reason: str) -> None:
        self.complaint = self.complaint or reason


@dataclass
class AnnotationSet:
    """All that the files of one format say."""

    format: str
    files: list[str]
    tree: Tree
    """Holds the images."""
    annotations: list[Annotation]
    classes: dict[int, str] = field(default_factory=dict)
    """Where the format numbers them, the labels that they are to have."""
    counts_from_0: bool = False
    """Whether classes that have no names are numbered so, even if none is 0."""
    root: str = ""
    """The folder in `tree` that holds the annotations, if they lie there."""
    unlisted: list[str] = field(default_factory=list)
    """Images that the lists of the splits leave out."""
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def number(value: Any) -> float:
    """NaN for what is none. Spreadsheets in many countries write a decimal comma."""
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
    """Tools write 0, or nothing, where they do not know it."""
    sides = number(height), number(width)
    return (round(sides[0]), round(sides[1])) if all(1 <= n < 2**31 for n in sides) else (0, 0)


def is_set(flag: Any) -> bool:
    return (
        bool(flag)
        and flag != "0"
        and (number(flag) > 0 or str(flag).strip().lower() in ("true", "yes"))
    )


def box_around(points: list[float]) -> Box:
    """`points` are x, y, x, y and so on."""
    if len(points) < 2 or len(points) % 2 or math.isnan(sum(points)):
        return NO_BOX
    xs, ys = points[::2], points[1::2]
    return min(ys), min(xs), max(ys), max(xs)
