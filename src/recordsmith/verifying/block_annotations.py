"""Measures the boxes or masks of a block's records, once their images' sizes are known."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from recordsmith.images.runs import Runs
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.lists import Lists
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.records import Fields
from recordsmith.schema.schema import BoxesField, Schema
from recordsmith.schema.stored import IGNORED, UNLABELLED
from recordsmith.schema.targets import Target
from recordsmith.text import counted, listed
from recordsmith.verifying.block_targets import Note
from recordsmith.verifying.facts import BOX, LABEL, Facts, stand_in

_Box = tuple[float, float, int]
"""This is one value of the dtype `BOX`."""


class BlockAnnotations:
    def __init__(
        self, schema: Schema, table: ClassTable, max_pixels: int, facts: Facts, note: Note
    ) -> None:
        self._schema, self._table, self._max_pixels = schema, table, max_pixels
        self._facts, self._note = facts, note
        self._targets: dict[int, Target | RecordFault] = {}
        self._sizes: dict[int, tuple[int, int]] = {}

    def add(self, fields: Fields) -> None:
        self._targets.update(zip(fields.columns.indexes, fields.targets, strict=True))

    def add_size(self, indexes: Iterable[int], height: int, width: int) -> None:
        self._sizes.update(dict.fromkeys(indexes, (height, width)))

    def finish(self) -> None:
        indexes = range(len(self._facts.rows))
        self._facts.targets.append(Lists.of("int64", [*map(self._classes, indexes)]))
        if isinstance(self._schema.target, BoxesField):
            boxes = [[*self._boxes(index)] for index in indexes]
            values = np.array([box for some in boxes for box in some], BOX)
            self._facts.boxes.append(Lists.of_lengths("unset", values, [*map(len, boxes)]))

    def _classes(self, index: int) -> Sequence[int]:
        """Return a record's sorted classes, one for each box. Equal lists get the same `LABEL`."""
        if index not in self._targets:
            return ()
        target, labels = self._targets[index], self._facts.rows[:, LABEL]
        if isinstance(target, RecordFault):
            self._note([index], target.rule, str(target))
            return ()
        if not isinstance(target, Boxes | StoredMask):
            labels[index] = UNLABELLED
            return ()
        try:
            if isinstance(target, Boxes):
                classes = self._box_classes(index, target)
            else:
                classes = self._mask_classes(index, target)
        except RecordFault as fault:
            self._note([index], fault.rule, str(fault))
            return ()
        labels[index] = stand_in(str(classes)) if classes else 0
        return classes

    def _box_classes(self, index: int, boxes: Boxes) -> list[int]:
        pairs = [*zip(boxes.classes, boxes.names or [None] * len(boxes.classes), strict=True)]
        labels, complaints = {}, []
        for label, name in dict.fromkeys(pairs):
            labels[label] = stand_in(label) if isinstance(label, str) else label
            if name:
                self._facts.class_names.setdefault(labels[label], name)
            if complaint := self._table.complaint(label, name):
                hint = "; a label map counts from 1" * (label == 0 and 0 not in self._table.names)
                complaints.append(f"in box {pairs.index((label, name))}, {complaint}{hint}")
        if complaints:
            self._note([index], "box", complaints[0])
        return sorted(map(labels.__getitem__, boxes.classes))

    def _boxes(self, index: int) -> Iterator[_Box]:
        if not isinstance(boxes := self._targets.get(index), Boxes):
            return
        height, width = self._sizes.get(index, (math.nan, math.nan))
        firsts: dict[object, int] = {}
        for number, box in enumerate(zip(boxes.corners, boxes.classes, strict=True)):
            (top, left, bottom, right), _ = box
            yield (bottom - top) * height, (right - left) * width, firsts.setdefault(box, number)

    def _mask_classes(self, index: int, mask: StoredMask) -> list[int]:
        pixels = Runs.of(decode_mask(mask, self._max_pixels, self._sizes.get(index))).pixels()
        self._facts.mask_pixels.update(pixels)
        known = self._table.names
        classes = [value for value in pixels if value != IGNORED or value in known]
        # Other people's tables often leave the background out.
        outside = [n for n in classes if n not in known and (n or self._schema.is_ours)]
        if known and outside:
            table = f"the table of {counted(len(known), 'class')}"
            self._note(
                [index], "mask", f"the mask holds {listed(map(str, outside))}, outside {table}"
            )
        return classes
