"""Reduces boxes and masks to a form that is small enough to keep for every record."""

import math
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest as digest_of

from recordsmith.images.runs import Runs
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.stored import FLAG_KEYS, IGNORED
from recordsmith.text import Json

Naming = Callable[[int | str], int | str]
_BOX = struct.Struct(f"<4f{len(FLAG_KEYS)}?")
_ROUNDING = 1e-5
"""Corners that went through pixels and back may differ by this share of the side."""


@dataclass(frozen=True, slots=True)
class CompactBoxes:
    classes: tuple[int | str, ...]
    values: bytes
    """The values are one packed `_BOX` for each box."""

    @classmethod
    def of(cls, boxes: Boxes) -> "CompactBoxes":
        flags = (getattr(boxes, flag) or [0] * len(boxes.classes) for flag in FLAG_KEYS)
        rows = zip(boxes.corners, *flags, strict=True)
        return cls(boxes.classes, b"".join(_BOX.pack(*box, *own) for box, *own in rows))

    def described(self, name_of: Naming) -> list[Json]:
        """Return the boxes as JSON with the flags that are set, in a fixed order."""
        rows = zip(map(name_of, self.classes), _BOX.iter_unpack(self.values), strict=True)
        return [
            {"class": name, "box": [round(side, 7) for side in row[:4]]}
            | {flag: True for flag, is_set in zip(FLAG_KEYS, row[4:], strict=True) if is_set}
            for name, row in sorted(rows, key=lambda pair: (str(pair[0]), pair[1]))
        ]


@dataclass(frozen=True, slots=True)
class CompactMask:
    """A mask, digested class by class so that it stays equal when its classes are renumbered."""

    shape: tuple[int, ...]
    regions: tuple[tuple[int, int, int], ...]
    """A region holds a value, the number of its pixels, and a digest of where they lie."""

    @classmethod
    def of(cls, mask: StoredMask, max_pixels: int) -> "CompactMask":
        values = decode_mask(mask, max_pixels)
        runs = Runs.of(values)
        spans = np.column_stack([runs.starts, runs.lengths])
        counts = runs.pixels().items()
        regions = ((n, count, digest_of(spans[runs.values == n].tobytes())) for n, count in counts)
        return cls(values.shape, tuple(regions))

    def described(self, name_of: Naming) -> dict[str, float]:
        """Return the number of pixels of each class, by its name."""
        pixels = ((name_of(value), count) for value, count, _ in self.regions)
        return dict(sorted((str(name), count) for name, count in pixels if name != IGNORED))

    def outline(self, name_of: Naming) -> object:
        return self.shape, sorted((str(name_of(value)), where) for value, _, where in self.regions)


Annotation = CompactBoxes | CompactMask


def are_same_boxes(old: list[Json], new: list[Json]) -> bool:
    """Return whether two lists have the same boxes in any order, allowing for rounding."""
    free = list(new)
    for box in old:
        twin = next((other for other in free if _is_same_box(box, other)), None)
        if twin is None:
            return False
        free.remove(twin)
    return not free


def _is_same_box(one: Json, other: Json) -> bool:
    return one | {"box": None} == other | {"box": None} and all(
        math.isclose(*pair, abs_tol=_ROUNDING)
        for pair in zip(one["box"], other["box"], strict=True)
    )


def change(old: Annotation, new: Annotation, before: Any, now: Any) -> str:
    """Say in a few words how two annotations differ. `before` and `now` are their JSON forms."""
    if isinstance(old, CompactMask) and isinstance(new, CompactMask):
        if old.shape != new.shape:
            return "a mask of another size"
        return "mask redrawn" if before.keys() == now.keys() else "other classes in the mask"
    if isinstance(old, CompactMask) or isinstance(new, CompactMask):
        return "boxes → mask" if isinstance(new, CompactMask) else "mask → boxes"
    if len(before) != len(now):
        return "more boxes" if len(now) > len(before) else "fewer boxes"
    if [box["class"] for box in before] != [box["class"] for box in now]:
        return "boxes of other classes"
    plain = ([{"class": b["class"], "box": b["box"]} for b in boxes] for boxes in (before, now))
    return "boxes with other flags" if are_same_boxes(*plain) else "boxes moved or resized"
