"""Reads a record's boxes, and finds what makes them unusable."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from recordsmith.schema.faults import RecordFault, attempt
from recordsmith.schema.schema import BoxesField
from recordsmith.text import counted, from_bytes
from recordsmith.tfrecord.columns import Columns, Row
from recordsmith.tfrecord.example import Kind

if TYPE_CHECKING:
    from recordsmith.images.types import Array

OVERSHOOT = 0.01
"""A box may reach outside its image by this share of the side."""
_LEAST, _MOST = -OVERSHOOT - 1e-6, 1 + OVERSHOOT + 1e-6
_SIDES = ("ymin", "xmin", "ymax", "xmax")


@dataclass(frozen=True)
class Boxes:
    """Holds the objects of one image. A list after `classes` is empty if it is not stored."""

    corners: tuple[tuple[float, float, float, float], ...] = ()
    """Each box is ymin, xmin, ymax and xmax, as shares of the height and the width."""
    classes: tuple[int | str, ...] = ()
    """These are labels, or names if the records store no labels."""
    names: tuple[str, ...] = ()
    area: Row = ()
    is_crowd: Row = ()
    difficult: Row = ()
    truncated: Row = ()

    @property
    def class_names(self) -> dict[int, str]:
        """Return the first name that the record gives each label."""
        pairs = reversed([*zip(self.classes, self.names, strict=False)])
        return {label: name for label, name in pairs if name and isinstance(label, int)}


def box_arrays(boxes: Boxes, numbers: Mapping[str, int]) -> "tuple[Array, Array]":
    """Return N×4 float32 corners in 0..1, and N int64 labels. `numbers` maps names to labels."""
    import numpy as np  # `inspect` needs none.

    labels = [numbers[one] if isinstance(one, str) else one for one in boxes.classes]
    corners = np.array(boxes.corners, np.float32).reshape(-1, 4)
    return corners.clip(0, 1), np.array(labels, np.int64)


def read_boxes(columns: Columns, field: BoxesField) -> list[Boxes | RecordFault]:
    """Return each record's boxes or fault. Absent features mean an image without objects."""
    kinds = {key: columns.kinds.get(key, "unset") for key in field.keys}
    records = zip(*(columns.rows(key, kind) for key, kind in kinds.items()), strict=True)
    return [attempt(_boxes, field, kinds, dict(zip(kinds, r, strict=True))) for r in records]


def _boxes(field: BoxesField, kinds: Mapping[str, Kind], rows: Mapping[str, Row]) -> Boxes:
    for key, wanted in field.kinds.items():
        if rows[key] and kinds[key] != wanted:
            raise RecordFault("box", f"the list '{key}' is {kinds[key]}, not {wanted}")
    if len(field.corner_keys) == 1 and len(rows[field.key]) % 4:
        found = counted(len(rows[field.key]), "value")
        raise RecordFault("box", f"'{field.key}' has {found}, which is not four for each box")
    sides = _sides(field, rows)
    count = len(sides[0])
    _check_lengths(field, rows, count)
    corners = tuple(zip(*sides, strict=True))
    for number, box in enumerate(corners):
        if not is_sound(box):
            raise RecordFault("box", f"box {number} {next(_complaints(box))}")
    labels = rows[field.label_key] if field.label_key else ()
    if min(labels, default=0) < 0:
        number = labels.index(min(labels))
        raise RecordFault("box", f"box {number} has the negative label {labels[number]}")
    names = tuple(map(from_bytes, rows[field.name_key])) if field.name_key else ()
    details = {name: rows[key] for name, key in field.detail_keys}
    return Boxes(corners, labels or names or (1,) * count, names, **details)


def _sides(field: BoxesField, rows: Mapping[str, Row]) -> list[Row]:
    """Return a list of values for each of the four sides of the boxes."""
    if len(field.corner_keys) == 1:
        return [rows[field.key][place::4] for place in range(4)]
    return [rows[key] for key in field.corner_keys]


def is_sound(box: tuple[float, ...]) -> bool:
    top, left, bottom, right = box
    return _LEAST <= top <= bottom <= _MOST and _LEAST <= left <= right <= _MOST


def unchecked_boxes(columns: Columns, field: BoxesField) -> Boxes:
    """Return whatever can be drawn of the first record's boxes. A missing class is '?'."""
    rows = {key: columns.rows(key, kind)[0] for key, kind in field.kinds.items()}
    corners = tuple(zip(*_sides(field, rows), strict=False))
    names = tuple(map(from_bytes, rows.get(field.name_key or "", ())))
    classes = (*(rows.get(field.label_key or "") or names), *("?",) * len(corners))
    return Boxes(corners, classes[: len(corners)], names)


def _check_lengths(field: BoxesField, rows: Mapping[str, Row], count: int) -> None:
    needed = (*field.corner_keys, field.label_key or field.name_key)
    for key, row in rows.items():
        if key != field.key and len(row) != count and (row or key in needed):
            raise RecordFault(
                "box",
                f"the lists differ in length: '{field.key}' has {counted(count, 'box')}, "
                f"and '{key}' has {counted(len(row), 'value')}",
            )


def _complaints(box: tuple[float, ...]) -> Iterator[str]:
    sides = [*zip(_SIDES, box, strict=True)]
    yield from (f"has {side} {value}" for side, value in sides if not math.isfinite(value))
    hint = "; are these pixels?" if max(box) >= 2 else ""
    for side, value in sides:
        if not _LEAST <= value <= _MOST:
            yield f"has {side} {value:.6g}, outside 0 to 1{hint}"
    for (low, least), (high, most) in zip(sides[:2], sides[2:], strict=True):
        if least > most:
            yield f"has {low} {least:.6g} above {high} {most:.6g}"
