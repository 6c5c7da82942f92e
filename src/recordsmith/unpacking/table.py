"""Writes a table beside the image files, for targets and features that no folder can express."""

import csv
import io
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from typing import NamedTuple, assert_never

import numpy as np

from recordsmith.dataset.naming import usual_split
from recordsmith.errors import DataError
from recordsmith.options import CLASSIFICATION
from recordsmith.schema.lists import Lists
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
    Schema,
)
from recordsmith.schema.targets import Target, classes_in
from recordsmith.sources.stages.class_files import parse_classes
from recordsmith.sources.stages.kept_columns import kept_feature
from recordsmith.text import from_bytes, without_formula
from recordsmith.tfrecord.columns import Row
from recordsmith.tfrecord.example import Kind

TABLE_NAME, CLASSES_NAME = "labels.csv", "classes.txt"


class LabelRow(NamedTuple):
    path: str
    split: str
    target: Target
    features: tuple[Row, ...]


class LabelTableWriter:
    def __init__(self, schema: Schema, classes: dict[int, str], rows: Sequence[LabelRow]) -> None:
        self._field, self._stored = schema.target, schema.stored
        self._classes, self._rows = classes, rows
        self._kept = {
            key: [_cell(kind, row.features[place]) for row in rows]
            for place, (key, kind) in enumerate(self._stored.features.items())
        }
        self._path, self._split = self._free("path"), self._free("split")
        label = "label" if self._stored.task == CLASSIFICATION else "labels"
        self._labels = self._stored.target_names or (self._free(label),)
        labels = (n for row in rows for n in classes_in(row.target, self._field) if n in classes)
        self._used = {classes[int(label)] for label in labels}

    def _free(self, name: str) -> str:
        is_taken = name in self._kept or name in self._stored.target_names
        return self._free(f"{name}_") if is_taken else name

    def files(self) -> dict[str, bytes]:
        text = io.StringIO()
        # Where a spreadsheet parts cells at semicolons too, only quotes keep them whole.
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        writer.writerow(map(without_formula, [self._path, self._split, *self._kept, *self._labels]))
        for row, *kept in zip(self._rows, *self._kept.values(), strict=True):
            path = row.path if without_formula(row.path) == row.path else f"./{row.path}"
            target = self._target_cells(row.target)
            writer.writerow([path, without_formula(row.split), *kept, *target])
        texts = {TABLE_NAME: text.getvalue(), CLASSES_NAME: self._class_file()}
        return {name: _encoded(text) for name, text in texts.items() if text}

    def _target_cells(self, target: Target) -> list[str]:
        names = [self._classes.get(int(n), "") for n in classes_in(target, self._field)]
        match self._field:
            case LabelField() | BoxesField() | MaskField() | None:
                name = "".join(names)
                return [name if name.isdecimal() else without_formula(name)]
            case LabelListField():
                return [json.dumps(names, ensure_ascii=False)]
            case NumbersField():
                numbers = target if isinstance(target, tuple) else ()
                return [_cell("float", (n,)) for n in numbers] or [""] * len(self._labels)
            case _:
                assert_never(self._field)

    def _class_file(self) -> str:
        is_counted = [*self._classes] == [*range(len(self._classes))]
        rows = self._classes.items()
        return "".join(f"{name}\n" if is_counted else f"{label}:{name}\n" for label, name in rows)

    def pack_options(self) -> Iterator[str]:
        """Yield the options with which `pack` reads the same targets and features."""
        if self._stored.task != CLASSIFICATION:
            yield f"--task {self._stored.task}"
        if self._labels != ("label",):
            yield f"--label-column {shlex.quote(','.join(self._labels))}"
        for role, name in (("path", self._path), ("split", self._split)):
            if name != role:
                yield f"--{role}-column {name}"
        if self._kept:
            yield f"--keep-columns {shlex.quote(','.join(self._kept))}"
        if self._needs_class_file():
            yield f"--classes FOLDER/{CLASSES_NAME}"

    def is_repackable(self) -> bool:
        splits = {row.split for row in self._rows}
        return (
            all(s == (usual_split(s) or s.lower()) == without_formula(s) for s in splits)
            and (not self._needs_class_file() or self._classes_survive_repacking())
            and self._features_survive_repacking()
        )

    def _needs_class_file(self) -> bool:
        """Return whether `pack` would number the classes otherwise, going by their names alone."""
        return any(name != str(n) or name not in self._used for n, name in self._classes.items())

    def _classes_survive_repacking(self) -> bool:
        try:
            return parse_classes(self._class_file(), "", self._used) == self._classes
        except DataError:
            return False

    def _features_survive_repacking(self) -> bool:
        for place, (key, kind) in enumerate(self._stored.features.items()):
            rows = [row.features[place] for row in self._rows]
            if not survives_repacking(key, kind, rows, self._kept[key]):
                return False
        return True


def survives_repacking(key: str, kind: Kind, rows: Sequence[Row], cells: Sequence[str]) -> bool:
    """Return whether --keep-columns would make the same feature from these cells."""
    again = kept_feature([cell.strip() for cell in cells])
    is_same = [*again.contents()] == [*Lists.of(kind, rows).contents()]
    has_odd_text = any(re.search("[\0\r\ud800-\udfff]", cell) for cell in cells)
    return is_same and "," not in key and not has_odd_text


def _cell(kind: Kind, row: Row) -> str:
    """Return a feature as a cell, with no more digits than float32 has."""
    if kind == "bytes":
        return without_formula(" ".join(map(from_bytes, row)))
    text = " ".join(str(np.float32(value) if kind == "float" else value) for value in row)
    return text if len(row) == 1 else without_formula(text)


def _encoded(text: str) -> bytes:
    """Encode as UTF-8, with a byte-order mark where Excel would otherwise garble the text."""
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", "backslashreplace")
