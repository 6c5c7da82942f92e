"""Reads a block of payloads by a schema, for every command and for `Dataset`."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from recordsmith.schema.faults import RecordFault
from recordsmith.schema.images import ImageForm, Images, read_images
from recordsmith.schema.labels import Label
from recordsmith.schema.schema import Schema
from recordsmith.schema.targets import Target, classes_in, read_targets
from recordsmith.text import from_bytes
from recordsmith.tfrecord.columns import Columns, parse_block
from recordsmith.tfrecord.scanner import Block

_LONGEST_NAME = 1024


class Record(NamedTuple):
    target: Target | RecordFault
    class_name: str | None
    source: str | None
    content: bytes
    form: ImageForm | RecordFault


class Fields(NamedTuple):
    """The fields of some records of a block. A value that cannot be read stands as its fault."""

    columns: Columns
    targets: list[Target | RecordFault]
    images: Images

    def texts(self, key: str | None) -> list[str | None]:
        if key is None:
            return [None] * len(self.targets)
        rows = self.columns.rows(key, "bytes")
        return [from_bytes(row[0][:_LONGEST_NAME]) if row else None for row in rows]

    def records(self, schema: Schema) -> Iterator[Record]:
        names = self.texts(schema.label.name_key if schema.label else None)
        return map(Record, self.targets, names, self.texts(schema.source_key), *self.images)


def read_fields(block: Block, schema: Schema) -> list[Fields]:
    return [_fields(columns, schema) for columns in parse_block(block)]


def _fields(columns: Columns, schema: Schema) -> Fields:
    count = len(columns.indexes)
    if columns.payload == "other" and schema.payload != "other":
        fault = RecordFault("schema", f"is no {schema.payload}, as the other records are")
        return Fields(columns, [fault] * count, Images([b""] * count, [fault] * count))
    targets = read_targets(columns, schema.target)
    if schema.image:
        return Fields(columns, targets, read_images(columns, schema.image))
    fault = RecordFault("schema", "no feature looks like an image")
    return Fields(columns, targets, Images([b""] * count, [fault] * count))


def read_records(block: Block, schema: Schema) -> list[Record]:
    """Return a block's records in their order."""
    groups = read_fields(block, schema)
    if len(groups) == 1:
        return [*groups[0].records(schema)]
    by_index: dict[int, Record] = {}
    for fields in groups:
        by_index.update(zip(fields.columns.indexes, fields.records(schema), strict=True))
    return [by_index[index] for index in range(len(by_index))]


def labels_in(blocks: Iterable[Block], schema: Schema) -> set[Label]:
    """Return the labels that can be read in the blocks, whatever the images are like."""
    groups = (columns for block in blocks for columns in parse_block(block))
    found = (target for columns in groups for target in {*read_targets(columns, schema.target)})
    sound = (target for target in found if not isinstance(target, RecordFault))
    return {label for target in sound for label in classes_in(target, schema.target)}
