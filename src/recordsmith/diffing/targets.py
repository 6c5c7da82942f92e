"""Describes a record's target in terms that mean the same in both datasets."""

from typing import Any, assert_never

import numpy as np
from xxhash import xxh3_64_intdigest as digest_of

from recordsmith.diffing.annotations import (
    Annotation,
    CompactBoxes,
    CompactMask,
    are_same_boxes,
    change,
)
from recordsmith.diffing.entries import CompactTarget
from recordsmith.diffing.side import Side
from recordsmith.images.types import Array
from recordsmith.schema.labels import distinct_names
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
)
from recordsmith.schema.stored import UNLABELLED
from recordsmith.schema.targets import classes_in

Description = str | int | list[str | int] | dict[str, float] | list[dict[str, Any]] | None
"""A described target is a class's name or number, a list of those, numbers by name, boxes, or the
pixels of each class of a mask.
"""

_KINDS = {CompactBoxes: "boxes", CompactMask: "mask", type(None): "none, or unreadable"}


class DescribedTargets:
    """The targets of one dataset. Classes go by name only if the other dataset has names too."""

    def __init__(self, side: Side, other: Side) -> None:
        self._side = side
        self._names = distinct_names(side.classes) if other.classes else {}
        self._labels = {name: label for label, name in side.classes.items()}
        keys, inverse = np.unique(side.rows["target"], return_inverse=True)
        digests = (self._digest(side.entries.targets[key]) for key in keys.tolist())
        self.digests: Array = np.fromiter(digests, np.uint64)[inverse]
        """Two records have the same digest if their targets have the same description."""

    def of(self, row: int) -> Description:
        return self._described(self._compact(row))

    def differ(self, rows: Array, new: "DescribedTargets", new_rows: Array) -> Array:
        """Return for each pair of an old and a new row whether their targets differ."""
        differs: Array = self.digests[rows] != new.digests[new_rows]
        if all(isinstance(one._side.schema.target, BoxesField) for one in (self, new)):
            for pair in np.flatnonzero(differs).tolist():
                boxes: Any = self.of(rows[pair]), new.of(new_rows[pair])
                differs[pair] = None in boxes or not are_same_boxes(*boxes)
        return differs

    def change(self, row: int, new: "DescribedTargets", new_row: int) -> str:
        """Say how a record's boxes or mask differ from those in the new dataset."""
        one, other = self._compact(row), new._compact(new_row)
        if isinstance(one, Annotation) and isinstance(other, Annotation):
            return change(one, other, self.of(row), new.of(new_row))
        return " → ".join(_KINDS.get(type(target), "a label") for target in (one, other))

    def _compact(self, row: int) -> CompactTarget:
        return self._side.entries.targets[int(self._side.rows["target"][row])]

    def _digest(self, target: CompactTarget) -> int:
        """Return a target's digest, in which a list of one class equals that class."""
        if isinstance(target, CompactMask):
            return digest_of(repr(target.outline(self._class)).encode())
        words = self._described(target)
        plain = words[0] if isinstance(words, list) and len(words) == 1 else words
        return digest_of(repr(plain).encode())

    def _described(self, target: CompactTarget) -> Description:
        if isinstance(target, Annotation):
            return target.described(self._class)
        field = self._side.schema.target
        if field is None or target is None or target == UNLABELLED:
            return None
        classes = sorted(set(map(self._class, classes_in(target, field))), key=str)
        match field:
            case LabelField():
                return classes[0]
            case LabelListField():
                return classes
            case NumbersField():
                # As text, a float32 has no more digits than it needs: 0.1, not 0.100000001.
                values = map(float, map(str, np.array(target, np.float32)))
                return dict(sorted(zip(field.names, values, strict=True)))
            case BoxesField() | MaskField():
                return None
            case _:
                assert_never(field)

    def _class(self, stored: int | str) -> int | str:
        label = self._labels[stored] if isinstance(stored, str) else stored
        return self._names.get(label, label)
