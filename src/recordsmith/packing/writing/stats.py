"""Counts what has become of the items that were encoded."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from recordsmith.dataset.manifest import Skipped
from recordsmith.options import Shape
from recordsmith.packing.writing.batch import EncodedAnnotation


@dataclass
class EncodeStats:
    records: int = 0
    content_sum: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    conversions: Counter[str] = field(default_factory=Counter)
    extremes: list[Shape] = field(default_factory=list)
    """These are the least and the greatest of each side. Without records there are none."""
    boxes: int = 0
    bad_boxes: list[Skipped] = field(default_factory=list)
    """No record has these boxes. Whether that is allowed is judged once all is written."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> "EncodeStats":
        return cls(
            records=int(fields["records"]),
            content_sum=int(fields["content_sum"]),
            skipped=[Skipped(*row) for row in fields["skipped"]],
            conversions=Counter(fields["conversions"]),
            extremes=[(height, width, channels) for height, width, channels in fields["extremes"]],
            boxes=int(fields["boxes"]),
            bad_boxes=[Skipped(*row) for row in fields["bad_boxes"]],
        )

    def add(self, other: "EncodeStats") -> None:
        self.records += other.records
        self.content_sum += other.content_sum
        self.skipped += other.skipped
        self.boxes += other.boxes
        self.bad_boxes += other.bad_boxes
        self.conversions.update(other.conversions)
        self.extremes = extremes_of(self.extremes + other.extremes)

    def add_annotation(self, source: str, annotation: EncodedAnnotation) -> None:
        self.boxes += annotation.boxes
        for conversion in annotation.conversions:
            self.conversions[conversion] += 1
        self.bad_boxes += [Skipped(source, fault) for fault in annotation.bad_boxes]


def extremes_of(shapes: Collection[Shape]) -> list[Shape]:
    if not shapes:
        return []
    heights, widths, channels = zip(*shapes, strict=True)
    return [(pick(heights), pick(widths), pick(channels)) for pick in (min, max)]
