"""What has become of the items that were encoded."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from recordsmith.dataset.manifest import Skipped
from recordsmith.options import Shape
from recordsmith.packing.writing.boxes import FittedBoxes


@dataclass
class EncodeStats:
    """What has become of some items. Adding two gives that of all of them."""

    records: int = 0
    content_sum: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    conversions: Counter[str] = field(default_factory=Counter)
    extremes: list[Shape] = field(default_factory=list)
    """The least and the greatest of each side; empty without records."""
    boxes: int = 0
    bad_boxes: list[Skipped] = field(default_factory=list)
    """They are in no record. Whether that may be is judged when all is written."""

    def add(self, other: "EncodeStats") -> None:
        self.records += other.records
        self.content_sum += other.content_sum
        self.skipped += other.skipped
        self.boxes += other.boxes
        self.bad_boxes += other.bad_boxes
        self.conversions.update(other.conversions)
        self.extremes = extremes_of(self.extremes + other.extremes)

    def add_boxes(self, source: str, fitted: FittedBoxes) -> None:
        self.boxes += fitted.kept
        self.conversions.update(fitted.conversions)
        self.bad_boxes += [Skipped(source, fault) for fault in fitted.bad]


def extremes_of(shapes: Collection[Shape]) -> list[Shape]:
    sides = list(zip(*shapes, strict=True))
    return [(f(sides[0]), f(sides[1]), f(sides[2])) for f in (min, max)] if shapes else []
