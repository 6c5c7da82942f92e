"""The boxes of records, which take the same way as boxes from annotation files."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, repeat
from typing import Any

import numpy as np

from recordsmith.schema.boxes import Boxes
from recordsmith.schema.stored import FLAG_KEYS, OBJECT_LABEL_KEY, OBJECT_TEXT_KEY
from recordsmith.sources.classes import from_one
from recordsmith.sources.objects import BOX, Objects, blank_images
from recordsmith.sources.source import Source
from recordsmith.text import from_bytes, listed
from recordsmith.tfrecord.columns import Columns


def objects_of(
    targets: Sequence[Boxes | None], ids: Sequence[str | None], where: Sequence[str]
) -> Objects:
    """As arrays, which take a fifth of the memory. None stands for boxes that cannot be read."""
    images = blank_images(len(targets))
    images["id"] = [int(one) if one and one.isdecimal() and len(one) < 19 else -1 for one in ids]
    images["is_as_stored"], images["where"] = True, where
    counts = [len(boxes.corners) if boxes else 0 for boxes in targets]
    rows = (row for boxes in targets if boxes for row in _rows(boxes))
    return Objects.of(images, np.fromiter(rows, BOX, sum(counts)), counts)


def _rows(boxes: Boxes) -> Iterator[tuple[Any, ...]]:
    flags = (map(bool, getattr(boxes, flag) or repeat(0)) for flag in FLAG_KEYS)
    return zip(boxes.corners, boxes.area or repeat(math.nan), *flags, count(), strict=False)


def classes_of_boxes(columns: Columns) -> set[tuple[int, str]]:
    """Each label with the name beside it, also where the boxes only pass through."""
    lists = columns.rows(OBJECT_LABEL_KEY, "int64"), columns.rows(OBJECT_TEXT_KEY, "bytes")
    pairs = {pair for row in zip(*lists, strict=True) for pair in zip(*row, strict=False)}
    return {(label, from_bytes(name)) for label, name in pairs}


def with_boxes(source: Source, objects: Sequence[Objects], unread: Sequence[str]) -> Source:
    source = replace(source, objects=Objects.joined([Objects.none(0), *objects]))
    if unread:
        warning = f"left out {listed(unread)}; of each object, only its box and flags are kept"
        source = source.with_warnings(warning)
    return _counted_from_one(source)


def _counted_from_one(source: Source) -> Source:
    """TFDS, for one, gives label 0 to a class."""
    table = source.class_table()
    classes = from_one(table, {table.get(n, str(n)) for n in source.present_labels().tolist()})
    if len(classes) < len(table) or classes == table:
        return replace(source, classes=classes if source.classes else {})
    warning = "every label is raised by 1, since detection code keeps 0 for the background"
    return source.with_label_offset(1).with_warnings(warning)
