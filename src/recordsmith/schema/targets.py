"""Reads a record's target, whatever the kind of its field."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import assert_never

from recordsmith.schema.boxes import Boxes, read_boxes
from recordsmith.schema.faults import RecordFault, attempt, attempt_each
from recordsmith.schema.labels import Label, read_label
from recordsmith.schema.masks import StoredMask, read_mask
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
    TargetField,
)
from recordsmith.text import counted
from recordsmith.tfrecord.columns import Cell, Columns, Row, row_of
from recordsmith.tfrecord.example import Kind

Target = Label | Row | Boxes | StoredMask
"""A row holds numbers, or labels, of which there may be none. A missing target is None."""


def read_targets(columns: Columns, field: TargetField | None) -> list[Target | RecordFault]:
    if isinstance(field, BoxesField):
        return [*read_boxes(columns, field)]
    if field is None or field.key not in columns.kinds:
        return [None] * len(columns.indexes)
    kind, cells = columns.kinds[field.key], columns.features[field.key]
    match field:
        case LabelField():
            return attempt_each(partial(read_label, field, kind), cells)
        case LabelListField():
            return attempt_each(partial(_label_list, field, kind), cells)
        case NumbersField():
            return attempt_each(partial(_numbers, field, kind), cells)
        case MaskField():
            return [attempt(read_mask, kind, cell) for cell in cells]
        case _:
            assert_never(field)


def label_of(target: Target | RecordFault) -> Label:
    """Return the target if it is one class, or else None."""
    return target if isinstance(target, int | str) else None


def classes_in(target: Target, field: TargetField | None) -> Sequence[int | str]:
    """Return the classes that a target names, with one for each box and none for a mask."""
    match field:
        case LabelField():
            return (target,) if isinstance(target, int | str) else ()
        case LabelListField():
            return target if isinstance(target, tuple) else ()
        case BoxesField():
            return target.classes if isinstance(target, Boxes) else ()
        case NumbersField() | MaskField() | None:
            return ()
        case _:
            assert_never(field)


def in_words(target: Target, field: TargetField | None, name_of: Callable[[int], str]) -> str:
    """Describe a target, as in 'cat + dog', 'x 0.5, y 2' or '2 cat + 1 dog', or return ''."""
    if isinstance(target, StoredMask):
        return "mask"
    if isinstance(target, Boxes):
        classes = zip(target.classes, target.names or target.classes, strict=True)
        counts = Counter(_box_name(*pair, name_of) for pair in classes)
        return " + ".join(f"{n} {name}" for name, n in sorted(counts.items())) or "no boxes"
    if not isinstance(target, tuple):
        return name_of(target) if isinstance(target, int) else target or ""
    if not isinstance(field, NumbersField):
        return " + ".join(map(name_of, target)) or "no label"
    pairs = zip(field.names, target, strict=True)
    return ", ".join(f"{name} {value:.7g}" for name, value in pairs)


def _box_name(label: int | str, stated: int | str, name_of: Callable[[int], str]) -> str:
    """Return the table's name for a box's class, or else the record's own."""
    name = name_of(label) if isinstance(label, int) else label
    return str(stated) if name == str(label) else name


def _label_list(field: LabelListField, kind: Kind, cell: Cell) -> Target:
    row = _row(field.key, "int64", kind, cell)
    if row and min(row) < 0:
        raise RecordFault("label", f"the list '{field.key}' holds the negative label {min(row)}")
    return row


def _numbers(field: NumbersField, kind: Kind, cell: Cell) -> Target:
    row = _row(field.key, "float", kind, cell)
    if row and len(row) != len(field.names):
        found = counted(len(row), "value")
        raise RecordFault(
            "schema", f"the feature '{field.key}' has {found}, not {len(field.names)}"
        )
    for name, value in zip(field.names, row, strict=False):
        if not math.isfinite(value):
            raise RecordFault("label", f"the target '{name}' is {value}")
    return row or None


def _row(key: str, wanted: Kind, kind: Kind, cell: Cell) -> Row:
    row = row_of(kind, cell)
    if row and kind != wanted:
        raise RecordFault("schema", f"the feature '{key}' changes type from {wanted} to {kind}")
    return row
