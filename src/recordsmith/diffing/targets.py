"""A record's target in words that mean the same in both datasets."""

from typing import assert_never

import numpy as np
from xxhash import xxh3_64_intdigest as digest_of

from recordsmith.diffing.side import Side
from recordsmith.images.types import Array
from recordsmith.schema.labels import distinct_names
from recordsmith.schema.record import UNLABELLED
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
)
from recordsmith.schema.targets import Target, classes_in

Worded = str | int | list[str | int] | dict[str, float] | None
"""A class's name, or its number where there is no name to go by; several; or numbers by name."""


class Targets:
    """Those of one dataset. Classes go by name only if the other dataset has names too."""

    def __init__(self, side: Side, other: Side) -> None:
        self._side = side
        self._names = distinct_names(side.classes) if other.classes else {}
        self._labels = {name: label for label, name in side.classes.items()}
        keys, inverse = np.unique(side.rows["target"], return_inverse=True)
        digests = (_digest(self._worded(side.entries.targets[key])) for key in keys.tolist())
        self.digests: Array = np.fromiter(digests, np.uint64)[inverse]
        """For each record; equal where the words are."""

    def of(self, row: int) -> Worded:
        return self._worded(self._side.entries.targets[int(self._side.rows["target"][row])])

    def _worded(self, target: Target) -> Worded:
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


def _digest(target: Worded) -> int:
    """A list of one class is that class."""
    plain = target[0] if isinstance(target, list) and len(target) == 1 else target
    return digest_of(repr(plain).encode())
