"""Checks the targets of a block's records, and the further features that a manifest promises."""

from collections.abc import Callable, Iterable
from typing import assert_never

import numpy as np

from recordsmith.schema.faults import RecordFault
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.lists import Lists
from recordsmith.schema.records import Fields
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
    Schema,
)
from recordsmith.schema.stored import UNLABELLED
from recordsmith.schema.targets import classes_in
from recordsmith.tfrecord.columns import Columns, Row
from recordsmith.tfrecord.example import Kind
from recordsmith.verifying.facts import LABEL, NO_LABEL, Facts, grouped, stand_in

Note = Callable[[Iterable[int], str, str], None]
"""A note takes the indexes of records in the block, the rule that they break, and the message."""


class BlockTargets:
    def __init__(self, schema: Schema, table: ClassTable, facts: Facts, note: Note) -> None:
        self._schema, self._table, self._facts, self._note = schema, table, facts, note
        self._lists: dict[int, Row] = {}

    def add(self, fields: Fields) -> None:
        match field := self._schema.target:
            case LabelField():
                self._add_labels(fields, field)
            case LabelListField() | NumbersField():
                if field.key in fields.columns.kinds:
                    self._add_lists(fields)
            case BoxesField() | MaskField() | None:
                pass  # `BlockAnnotations` has these.
            case _:
                assert_never(field)
        for key, kind in self._schema.stored.features.items():
            self._check_feature(fields.columns, key, kind)

    def finish(self) -> None:
        if isinstance(self._schema.target, LabelListField | NumbersField):
            stored = self._schema.stored
            rows = [self._lists.get(index, ()) for index in range(len(self._facts.rows))]
            self._facts.targets.append(Lists.of(stored.kinds[stored.target_key], rows))

    def _add_labels(self, fields: Fields, field: LabelField) -> None:
        indexes, numbers = fields.columns.indexes, dict[object, int]()
        for label in set(fields.targets):
            numbers[label] = label if isinstance(label, int) else NO_LABEL
            if isinstance(label, str):  # Until all the names are known.
                numbers[label] = stand_in(label)
                self._facts.class_names[numbers[label]] = label
        table = self._facts.rows
        rows = slice(None) if len(indexes) == len(table) else indexes
        table[rows, LABEL] = np.fromiter(map(numbers.__getitem__, fields.targets), np.int64)
        if RecordFault in map(type, numbers):
            for index, label in zip(indexes, fields.targets, strict=True):
                if isinstance(label, RecordFault):
                    self._note([index], label.rule, str(label))
        if field.name_key:
            self._add_class_names(fields, field.name_key)

    def _add_class_names(self, fields: Fields, key: str) -> None:
        pairs = [*zip(fields.targets, fields.texts(key), strict=True)]
        for (label, name), indexes in grouped(pairs, fields.columns.indexes).items():
            if isinstance(label, int) and name:
                self._facts.class_names.setdefault(label, name)
                if label in self._table.names and (complaint := self._table.complaint(label, name)):
                    self._note(indexes, "label", complaint)

    def _add_lists(self, fields: Fields) -> None:
        field, labels = self._schema.target, self._facts.rows[:, LABEL]
        labels[fields.columns.indexes] = 0
        for target, indexes in grouped(fields.targets, fields.columns.indexes).items():
            if isinstance(target, RecordFault):
                labels[indexes] = NO_LABEL
                self._note(indexes, target.rule, str(target))
            elif not isinstance(target, tuple):
                labels[indexes] = UNLABELLED
            else:
                classes = tuple(sorted({*classes_in(target, field)}))
                self._lists.update(dict.fromkeys(indexes, classes or target))
                for complaint in filter(None, map(self._table.complaint, classes)):
                    self._note(indexes, "label", complaint)

    def _check_feature(self, columns: Columns, key: str, kind: Kind) -> None:
        if (found := columns.kinds.get(key)) not in (kind, "unset"):
            what = f"is {found}, and the manifest says {kind}" if found else "is missing"
            self._note(columns.indexes, "schema", f"the feature '{key}' {what}")
        elif key in self._schema.stored.scalars:
            rows = columns.rows(key, kind)
            several = (n for n, row in zip(columns.indexes, rows, strict=True) if len(row) > 1)
            message = f"the feature '{key}' has several values, and the manifest allows one"
            self._note(several, "schema", message)
