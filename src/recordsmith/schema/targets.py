"""Reading a record's target, of whichever kind its field is."""

import math
from collections.abc import Callable, Sequence
from typing import assert_never

from recordsmith.schema.faults import RecordFault, attempt_each
from recordsmith.schema.labels import Label, read_labels
from recordsmith.schema.schema import LabelField, LabelListField, NumbersField, TargetField
from recordsmith.text import counted
from recordsmith.tfrecord.columns import Cell, Columns, Row, row_of
from recordsmith.tfrecord.example import Kind

Target = Label | Row
"""A class; the labels of a list, which may be none; or numbers. None where the record has none."""


def read_targets(columns: Columns, field: TargetField | None) -> list[Target | RecordFault]:
    if field is None or field.key not in columns.kinds:
        return [None] * len(columns.indexes)
    kind, cells = columns.kinds[field.key], columns.features[field.key]
    match field:
        case LabelField():
            return [*read_labels(columns, field)]
        case LabelListField():
            return attempt_each(_label_list, (field, kind), cells)
        case NumbersField():
            return attempt_each(_numbers, (field, kind), cells)
        case _:
            assert_never(field)


def label_of(target: Target | RecordFault) -> Label:
    """The target where it is one class, and else None."""
    return target if isinstance(target, int | str) else None


def classes_in(target: Target, field: TargetField | None) -> Sequence[int | str]:
    """Every class that a target names."""
    match field:
        case LabelField():
            return (target,) if isinstance(target, int | str) else ()
        case LabelListField():
            return target if isinstance(target, tuple) else ()
        case NumbersField() | None:
            return ()
        case _:
            assert_never(field)


def in_words(target: Target, field: TargetField | None, name_of: Callable[[int], str]) -> str:
    """'cat', 'cat + dog' or 'x 0.5, y 2'. Empty where the record has no target."""
    if not isinstance(target, tuple):
        return name_of(target) if isinstance(target, int) else target or ""
    if not isinstance(field, NumbersField):
        return " + ".join(map(name_of, target)) or "no label"
    pairs = zip(field.names, target, strict=True)
    return ", ".join(f"{name} {value:.7g}" for name, value in pairs)


def _label_list(reading: tuple[LabelListField, Kind], cell: Cell) -> Target:
    field, kind = reading
    row = _row(field.key, "int64", kind, cell)
    if row and min(row) < 0:
        raise RecordFault("label", f"the list '{field.key}' holds the negative label {min(row)}")
    return row


def _numbers(reading: tuple[NumbersField, Kind], cell: Cell) -> Target:
    field, kind = reading
    row = _row(field.key, "float", kind, cell)
    if row and len(row) != len(field.names):
        found = counted(len(row), "value")
        raise RecordFault(
            "schema", f"the feature '{field.key}' has {found}, not {len(field.names)}"
        )
    if not math.isfinite(sum(row)):
        name, value = next(p for p in zip(field.names, row, strict=True) if not math.isfinite(p[1]))
        raise RecordFault("label", f"the target '{name}' is {value}")
    return row or None


def _row(key: str, wanted: Kind, kind: Kind, cell: Cell) -> Row:
    row = row_of(kind, cell)
    if row and kind != wanted:
        raise RecordFault("schema", f"the feature '{key}' changes type from {wanted} to {kind}")
    return row
