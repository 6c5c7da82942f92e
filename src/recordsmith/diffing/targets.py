"""A record's target in words that mean the same in both datasets."""

from typing import Any

import numpy as np

from recordsmith.diffing.side import Side
from recordsmith.images.types import Array
from recordsmith.schema.labels import distinct_names
from recordsmith.schema.record import UNLABELLED

Target = str | int | None
"""A class's name; its number where there is no name to go by."""


class Targets:
    """Classes go by name only if both datasets name them."""

    def __init__(self, old: Side, new: Side) -> None:
        self.are_named = bool(old.classes and new.classes)
        self._numbers: dict[Target, int] = {}
        self.old, self.new = self._column(old), self._column(new)
        """A place in `values` for each record."""
        self.values = list(self._numbers)

    def _column(self, side: Side) -> Array:
        names = distinct_names(side.classes) if self.are_named else {}
        labels = {name: label for label, name in side.classes.items()}
        keys, inverse = np.unique(side.rows["target"], return_inverse=True)
        targets = (_worded(side.entries.targets[key], names, labels) for key in keys.tolist())
        numbers = [self._numbers.setdefault(target, len(self._numbers)) for target in targets]
        return np.array(numbers, np.uint32)[inverse]


def _worded(stored: Any, names: dict[int, str], labels: dict[str, int]) -> Target:
    if stored in (None, UNLABELLED):
        return None
    label: int = labels.get(stored, stored)
    return names.get(label, label)
