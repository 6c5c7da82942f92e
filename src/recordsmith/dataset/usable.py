"""Reads records for the loaders and `unpack`, which cannot go on past a fault."""

from typing import NamedTuple, cast

from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import damaged, place_in
from recordsmith.errors import UsageError
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.images import ImageForm
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.records import read_records
from recordsmith.schema.schema import ImageField, Schema
from recordsmith.schema.targets import Target, classes_in
from recordsmith.tfrecord.scanner import Block

MISREAD = "If it is misread, see --shape, --dtype, --image-key and --label-key, or their keywords."
_WRONG_TABLE = (
    "Check the label file beside the shards. If the labels count from 1, number its lines as in "
    "'1:cat'."
)


class UsableRecord(NamedTuple):
    """A `Record` that is known to have no fault."""

    target: Target
    class_name: str | None
    source: str | None
    content: bytes
    form: ImageForm


def usable_records(
    file: RecordFile, block: Block, schema: Schema, table: ClassTable
) -> list[UsableRecord]:
    """Return a block's records, or raise the first fault with its place."""
    records, fitting = read_records(block, schema), set[object]()
    for index, (target, name, _, _, form) in enumerate(records):
        if isinstance(target, RecordFault) or isinstance(form, RecordFault):
            fault = form if isinstance(form, RecordFault) else target
            advice = "" if schema.is_ours else MISREAD
            raise damaged(place_in(file, block, index), str(fault), advice)
        if (target, name) not in fitting:
            for label in classes_in(target, schema.target):
                if complaint := table.complaint(label, name):
                    advice = "" if schema.is_ours or schema.is_annotated else _WRONG_TABLE
                    raise damaged(place_in(file, block, index), complaint, advice)
            fitting.add((target, name))
    return cast("list[UsableRecord]", records)


def require_image(schema: Schema, name: str, option: str = "--image-key") -> ImageField:
    if schema.image is None:
        raise UsageError(f"{name}: no feature looks like an image", advice=f"Give {option}.")
    return schema.image
