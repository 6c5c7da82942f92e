"""Reads labels, and checks them against the table of classes."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from recordsmith.schema.faults import RecordFault
from recordsmith.schema.schema import LabelField
from recordsmith.text import Json, counted, from_bytes
from recordsmith.tfrecord.columns import Cell, Row, row_of
from recordsmith.tfrecord.example import Kind

Label = int | str | None
"""A label is None if the record has no label feature."""


def read_label(field: LabelField, kind: Kind, cell: Cell) -> Label:
    row = row_of(kind, cell)
    if not row:
        return None
    if field.one_hot_depth and kind == field.kind:
        place = hot_place(row) if len(row) == field.one_hot_depth else None
        if place is None:
            raise _fault(field, f"is not one-hot among {field.one_hot_depth} classes")
        return place
    if len(row) > 1:
        raise _fault(field, f"has {len(row)} values, not one")
    if kind != field.kind:
        raise _fault(field, f"changes type from {field.kind} to {kind}")
    if kind == "float" and not (row[0].is_integer() and abs(row[0]) < 2**63):
        raise _fault(field, f"is {row[0]}, which is no class")
    return from_bytes(row[0]) if kind == "bytes" else int(row[0])


def _fault(field: LabelField, complaint: str) -> RecordFault:
    return RecordFault("schema", f"the label feature '{field.key}' {complaint}")


def hot_place(row: Row) -> int | None:
    """Return the index of the 1 in a one-hot row, or None if the row is not one-hot."""
    return row.index(1) if row.count(1) == 1 and row.count(0) == len(row) - 1 else None


class ClassTable:
    """The classes that a dataset declares, in a manifest or a label file. It may be empty."""

    def __init__(self, names: Mapping[int, str]) -> None:
        self.names = dict(names)
        self._labels = {name: label for label, name in names.items()}

    def complaint(self, label: Label, stated_name: str | None = None) -> str | None:
        """Return why a record's label and class name do not fit the table, or None if they do."""
        if not self.names or label is None or (isinstance(label, int) and label < 0):
            return None
        if label not in (self._labels if isinstance(label, str) else self.names):
            shown = f"'{label}'" if isinstance(label, str) else label
            return f"label {shown} is outside the table of {counted(len(self.names), 'class')}"
        # A name that the table lacks may be another word for the same class.
        is_listed = isinstance(label, int) and stated_name in self._labels
        if is_listed and (name := self.names[int(label)]) != stated_name:
            return f"label {label} is '{name}' in the table of classes, and '{stated_name}' here"
        return None

    def numbers(self, names: Iterable[str], first: int = 0) -> dict[str, int]:
        """Map names to labels.

        Names that the table lacks are numbered after it, in sorted order.
        """
        unknown = sorted(set(names) - set(self._labels))
        first = max(self.names, default=first - 1) + 1
        return self._labels | {name: label for label, name in enumerate(unknown, first)}


class Renumbered(NamedTuple):
    name: str
    old: int
    new: int

    def __str__(self) -> str:
        return f"{self.name} from {self.old} to {self.new}"

    def to_json(self) -> Json:
        return self._asdict()


def distinct_names(classes: Mapping[int, str]) -> dict[int, str]:
    """Return the classes with repeated names numbered, so that a second crane is 'crane (2)'."""
    names, uses = {}, Counter[str]()
    for label, name in sorted(classes.items()):
        uses[name] += 1
        names[label] = name if uses[name] == 1 else f"{name} ({uses[name]})"
    return names


def renumbered(old: Mapping[int, str], new: Mapping[int, str]) -> list[Renumbered]:
    """Return the classes that both tables name, but under different labels."""
    now = {name: label for label, name in distinct_names(new).items()}
    before = distinct_names(old).items()
    return [Renumbered(name, n, now[name]) for n, name in before if now.get(name, n) != n]
