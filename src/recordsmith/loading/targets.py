"""A record's target as a model takes it, and the weights of the classes."""

from collections import Counter
from collections.abc import Iterable
from typing import assert_never

import numpy as np

from recordsmith.errors import UsageError
from recordsmith.images.types import Array
from recordsmith.loading.split_info import SplitInfo
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.record import UNLABELLED
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
)
from recordsmith.schema.targets import Target, classes_in, label_of


class Targets:
    """`tf.targets` does the same in a graph."""

    def __init__(self, info: SplitInfo) -> None:
        self._info, self._field, self._depth = info, info.schema.target, info.depth
        self._numbers = ClassTable(info.classes).numbers(())

    def value(self, target: Target) -> int | Array:
        match self._field:
            case LabelField() | None:
                label = label_of(target)
                return UNLABELLED if label is None else self._number(label)
            case LabelListField():
                hot = np.full(self._depth, 0 if self._info.is_labelled else np.nan, np.float32)
                hot[np.array(target or (), np.intp)] = 1
                return hot
            case NumbersField(names=names):
                return np.full(len(names), target or np.nan, np.float32)
            case BoxesField() | MaskField():
                raise UsageError(f"{self._info.name}: boxes and masks cannot be loaded")
            case _:
                assert_never(self._field)

    def names(self) -> list[str]:
        """One for each output of a model."""
        field = self._field
        return [*field.names] if isinstance(field, NumbersField) else self._info.class_list()

    def class_weights(self, targets: Iterable[Target]) -> dict[int, float]:
        """As scikit-learn's "balanced". Keras wants every label, so an absent one weighs 1."""
        if isinstance(self._field, NumbersField):
            raise UsageError(f"class_weights needs classes, and {self._info.name} holds numbers")
        labels = (
            self._number(one) for target in targets for one in classes_in(target, self._field)
        )
        counts = Counter(label for label in labels if label >= 0)
        if not counts:
            raise UsageError("class_weights needs labels, and these records have none")
        even = counts.total() / len(counts)
        return {n: even / counts[n] if counts[n] else 1.0 for n in range(len(self.names()))}

    def _number(self, label: int | str) -> int:
        return self._numbers[label] if isinstance(label, str) else label
