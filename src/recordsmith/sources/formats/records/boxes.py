"""Reads the boxes of records into the same form as boxes from annotation files."""

import math
from collections.abc import Iterator, Sequence
from itertools import count, repeat
from typing import Any

import numpy as np

from recordsmith.schema.boxes import Boxes
from recordsmith.schema.stored import FLAG_KEYS, OBJECT_LABEL_KEY, OBJECT_TEXT_KEY
from recordsmith.sources.objects import BOX, Objects, blank_images
from recordsmith.text import from_bytes
from recordsmith.tfrecord.columns import Columns


def objects_of(
    targets: Sequence[Boxes | None], ids: Sequence[str | None], where: Sequence[str]
) -> Objects:
    """Return the boxes as arrays, in a fifth of the memory. Those that cannot be read are None."""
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
    """Return each label with the name beside it, also where the boxes only pass through."""
    lists = columns.rows(OBJECT_LABEL_KEY, "int64"), columns.rows(OBJECT_TEXT_KEY, "bytes")
    pairs = {pair for row in zip(*lists, strict=True) for pair in zip(*row, strict=False)}
    return {(label, from_bytes(name)) for label, name in pairs}
