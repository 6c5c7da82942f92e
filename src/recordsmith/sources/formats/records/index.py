"""Reads a file of records once, and notes where each lies and what a plan needs of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, repeat
from typing import Any, BinaryIO

import numpy as np

from recordsmith import storage
from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import FileReader
from recordsmith.images.runs import Runs
from recordsmith.progress import Advance
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.labels import Label
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.records import Fields, read_fields
from recordsmith.schema.schema import BoxesField, MaskField, Schema
from recordsmith.schema.stored import (
    FLAG_KEYS,
    IGNORED,
    OBJECT_LABEL_KEY,
    OBJECT_TEXT_KEY,
    SOURCE_ID_KEY,
)
from recordsmith.schema.targets import Target
from recordsmith.sources.context import Context
from recordsmith.sources.items.records import record_hash
from recordsmith.sources.objects import BOX, Objects, blank_images
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.tree.files import Numbers
from recordsmith.sources.tree.scratch import Blob, spool
from recordsmith.text import from_bytes
from recordsmith.tfrecord.columns import Columns
from recordsmith.tfrecord.compression import guess_compression
from recordsmith.tfrecord.example import Kind
from recordsmith.tfrecord.framing import FOOTER_BYTES, HEADER_BYTES
from recordsmith.tfrecord.scanner import Block


@dataclass
class FileIndex:
    name: str
    blob: Blob
    """This local file has the records uncompressed."""
    facts: list[Numbers] = field(default_factory=list)
    """Each block adds an array with its rows of `RecordItems.facts`."""
    targets: list[Target] = field(default_factory=list)
    """The target of a mask or of boxes is the classes that they hold."""
    objects: list[Objects] = field(default_factory=list)
    names: list[bytes] = field(default_factory=list)
    """A record without a name has an empty one."""
    groups: list[str] = field(default_factory=list)
    """With --group-column, each record has that feature's text here."""
    class_names: set[tuple[Label, str | None]] = field(default_factory=set)
    kinds: set[tuple[str, Kind]] = field(default_factory=set)


def index_file(file: RecordFile, schema: Schema, context: Context, advance: Advance) -> FileIndex:
    """Index a file's records, or raise if it is damaged. A compressed or remote file is copied."""
    file, options = file.absolute(), context.options
    head = storage.read(file.path, 0, 16) if file.size else b""
    is_seekable = not storage.is_url(file.path) and guess_compression(head) == "none"
    copy = partial(_copy, file, options.byte_limit)
    blob = Blob(file.path) if is_seekable else spool(context.scratch, copy)
    index = FileIndex(storage.split(file.path)[1].partition("?")[0], blob)

    def add_blocks(target: BinaryIO | None) -> None:
        for block in _sound_blocks(file, options.byte_limit):
            advance(0)
            _add_block(index, block, schema, options)
            if target:
                target.write(_framed(block))

    if is_seekable:
        add_blocks(None)
    else:
        blob.write(add_blocks)
    return index


def _sound_blocks(file: RecordFile, max_bytes: int) -> Iterator[Block]:
    return FileReader(file, max_bytes, is_hashed=file.listed is not None).sound_blocks()


def _copy(file: RecordFile, max_bytes: int, target: BinaryIO) -> None:
    for block in _sound_blocks(file, max_bytes):
        target.write(_framed(block))


def _framed(block: Block) -> memoryview:
    return memoryview(block.data)[block.starts[0] - HEADER_BYTES : block.ends[-1] + FOOTER_BYTES]


def _add_block(index: FileIndex, block: Block, schema: Schema, options: SourceOptions) -> None:
    parts = read_fields(block, schema)
    in_order = partial(_in_order, parts)
    starts, ends = np.array(block.starts) - HEADER_BYTES, np.array(block.ends) + FOOTER_BYTES
    records = map(memoryview(block.data).__getitem__, map(slice, starts.tolist(), ends.tolist()))
    image_bytes = np.array(in_order(lambda fields: [*map(len, fields.images.contents)]))
    content_bytes = np.where(image_bytes, image_bytes, ends - starts)
    facts = [starts + block.base, ends - starts, [*map(record_hash, records)], content_bytes]
    index.facts.append(np.column_stack(facts))

    labels = in_order(lambda fields: fields.targets)
    if RecordFault in map(type, labels):
        labels = [None if isinstance(label, RecordFault) else label for label in labels]
    if isinstance(schema.target, MaskField):
        labels = [mask and _labels_in(mask, options.max_pixels) for mask in labels]
    if isinstance(schema.target, BoxesField):
        ids = in_order(lambda fields: fields.texts(SOURCE_ID_KEY))
        where = [f"{index.name}, record {record}, box" for record in block.records]
        index.objects.append(_objects_of(labels, ids, where))
        labels = [boxes and boxes.classes for boxes in labels]
    index.targets += labels
    if schema.source_key:
        rows = in_order(lambda fields: fields.columns.rows(schema.source_key, "bytes"))
        index.names += [row[0] if row else b"" for row in rows]
    if schema.label and (name_key := schema.label.name_key):
        index.class_names.update(zip(labels, in_order(lambda f: f.texts(name_key)), strict=True))
    if options.group_column:
        index.groups += in_order(partial(_cells, options.group_column))
    for fields in parts:
        index.kinds.update(fields.columns.kinds.items())
        if not schema.label and OBJECT_TEXT_KEY in fields.columns.kinds:
            index.class_names.update(_classes_of_boxes(fields.columns))


def _labels_in(mask: StoredMask, max_pixels: int) -> tuple[int, ...]:
    """Return the labels in a mask; none for a bad one, which is reported when it is encoded."""
    try:
        values = np.unique(Runs.of(decode_mask(mask, max_pixels)).values)
    except RecordFault:
        return ()
    return tuple(values[values != IGNORED].tolist())


def _cells(key: str, fields: Fields) -> list[str]:
    """Return a feature's values as a table would have them."""
    rows = fields.columns.rows(key, fields.columns.kinds.get(key, "unset"))
    return [" ".join(from_bytes(v) if isinstance(v, bytes) else str(v) for v in r) for r in rows]


def _in_order(parts: list[Fields], values_of: Callable[[Fields], list[Any]]) -> list[Any]:
    """Return a value for each record of a block, which was parsed in parts with equal features."""
    if len(parts) == 1:
        return values_of(parts[0])
    by_index: dict[int, Any] = {}
    for fields in parts:
        by_index.update(zip(fields.columns.indexes, values_of(fields), strict=True))
    return [by_index[index] for index in range(len(by_index))]


def _objects_of(
    targets: Sequence[Boxes | None], ids: Sequence[str | None], where: Sequence[str]
) -> Objects:
    """Return the boxes as arrays, in a fifth of the memory. An unreadable target is None."""
    images = blank_images(len(targets))
    images["id"] = [int(one) if one and one.isdecimal() and len(one) < 19 else -1 for one in ids]
    images["is_as_stored"], images["where"] = True, where
    counts = [len(boxes.corners) if boxes else 0 for boxes in targets]
    rows = (row for boxes in targets if boxes for row in _box_rows(boxes))
    return Objects.of(images, np.fromiter(rows, BOX, sum(counts)), counts)


def _box_rows(boxes: Boxes) -> Iterator[tuple[Any, ...]]:
    flags = (map(bool, getattr(boxes, flag) or repeat(0)) for flag in FLAG_KEYS)
    return zip(boxes.corners, boxes.area or repeat(math.nan), *flags, count(), strict=False)


def _classes_of_boxes(columns: Columns) -> set[tuple[int, str]]:
    """Return each label with the name beside it, also where the boxes only pass through."""
    lists = columns.rows(OBJECT_LABEL_KEY, "int64"), columns.rows(OBJECT_TEXT_KEY, "bytes")
    pairs = {pair for row in zip(*lists, strict=True) for pair in zip(*row, strict=False)}
    return {(label, from_bytes(name)) for label, name in pairs}
