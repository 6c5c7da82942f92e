"""Works out how to read a dataset's records, and what packing them again keeps or prevents."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.find_schema import find_schema
from recordsmith.dataset.reading import FileReader
from recordsmith.errors import DataError, RecordsmithError, UsageError
from recordsmith.options import PACKED_DTYPES
from recordsmith.options.shared import ReadOptions
from recordsmith.schema.decoding import unknown_shape
from recordsmith.schema.images import ImageForm
from recordsmith.schema.records import Record, read_records
from recordsmith.schema.schema import BoxesField, MaskField, Schema
from recordsmith.schema.stored import MASK_FORMAT_KEY, SOURCE_ID_KEY
from recordsmith.sources.items.origin import Origin
from recordsmith.sources.options import SourceOptions
from recordsmith.tfrecord.example import Kind

_DESCRIBES_THE_FILE = re.compile(r"(image[/_])?(format|dtype|colorspace)", re.IGNORECASE)
_SIDE = re.compile(r"(image[/_])?(height|width|channels|depth|shape)", re.IGNORECASE)
_COPY_ADVICE = "Alone and without options that change images, these records are copied whole."
_Kinds = Collection[tuple[str, Kind]]


class RecordReading(NamedTuple):
    schema: Schema
    options: dict[str, Any]
    """These `ReadOptions` were needed to find the schema."""
    first: Record | None
    """This is the first record whose image can be read."""


def find_reading(dataset: DatasetFiles, options: SourceOptions) -> RecordReading:
    is_ours = dataset.manifest and dataset.manifest.settings
    given = replace(options.reading, dtype=None) if not is_ours else ReadOptions()
    schema = find_schema(dataset, given, options.byte_limit)
    first = _first_readable(dataset, schema, options.byte_limit)
    # --dtype is the type to store. It is also the type to read, where raw values do not tell.
    is_raw = schema.image and not schema.image.holds_files
    if options.reading.dtype and is_raw and not is_ours and not (first and _has_known_shape(first)):
        given = options.reading
        schema = find_schema(dataset, given, options.byte_limit)
        first = _first_readable(dataset, schema, options.byte_limit)
    # Other people's boxes and masks pass through, as other features do.
    if schema.is_annotated and not (schema.is_ours or options.task == schema.task):
        schema = schema._replace(target=None)
    reading = dict(dataset.manifest.schema.reading) if dataset.manifest else {}
    for key, shape, dtype in dataset.declared:
        if schema.image and key == schema.image.key and not schema.image.holds_files:
            reading |= {"shape": list(shape), "dtype": dtype}
    told = {
        "image_key": given.image_key,
        "label_key": given.label_key,
        "dtype": given.dtype,
        "shape": [*(given.given_shape or ())],
    }
    return RecordReading(
        schema, reading | {key: value for key, value in told.items() if value}, first
    )


def _has_known_shape(record: Record) -> bool:
    return isinstance(record.form, ImageForm) and record.form.is_complete


def _first_readable(dataset: DatasetFiles, schema: Schema, max_bytes: int) -> Record | None:
    readers = (FileReader(file, max_bytes, block_bytes=1 << 16) for file in dataset.files)
    blocks = (block for reader in readers for block in reader.blocks())
    records = read_records(block, schema) if schema.image and (block := next(blocks, None)) else []
    return next((record for record in records if isinstance(record.form, ImageForm)), None)


def origin_of(
    dataset: DatasetFiles, schema: Schema, kinds: _Kinds, options: SourceOptions
) -> Origin:
    settings = dataset.manifest.settings if dataset.manifest else None
    own = {*schema.describing_keys, schema.image and schema.image.key, "source"}
    if schema.image and schema.image.has_own_shape:  # The schema then lists no keys of sides.
        own |= {key for key, kind in kinds if kind == "int64" and _SIDE.fullmatch(key)}
    if (
        not options.rename_class
    ):  # A class's name passes through, unless --rename-class would make it wrong.
        own -= {schema.label and schema.label.name_key}
    if settings:
        own.update(schema.stored.own_kinds)
    if isinstance(schema.target, MaskField):
        own.add(MASK_FORMAT_KEY)
    if isinstance(schema.target, BoxesField):
        own |= {SOURCE_ID_KEY, *unread_lists(schema, kinds)}
    carried = {
        key: kind
        for key, kind in sorted(kinds, key=lambda pair: (pair[0], pair[1] != "unset"))
        if (key not in own and not (_DESCRIBES_THE_FILE.fullmatch(key) and kind == "bytes"))
        or (key == "source" and schema.source_key != "source")
    }
    order = [*schema.stored.features, *carried]
    return Origin(
        dataset.name, schema, settings, {key: carried[key] for key in order if key in carried}
    )


def unread_lists(schema: Schema, kinds: _Kinds) -> list[str]:
    """Return the keys, such as those of instance masks, whose values could not follow a box."""
    if not isinstance(field := schema.target, BoxesField):
        return []
    prefix = field.key.partition("bbox")[0]
    return sorted({key for key, _ in kinds if key.startswith(prefix)} - {*field.keys})


def options_of(dataset: DatasetFiles, schema: Schema, first: Record | None) -> dict[str, Any]:
    manifest = dataset.manifest
    offset = {"label_offset": manifest.label_offset} if manifest and manifest.label_offset else {}
    if manifest and manifest.settings:
        return manifest.image_options | offset
    if not (schema.image and first and isinstance(first.form, ImageForm)):
        return offset
    if schema.image.holds_files:
        return {"encoding": "original", **offset}
    dtype = first.form.dtype if first.form.dtype in PACKED_DTYPES else "float32"
    return {"dtype": dtype, "channels": first.form.shape[2], **offset}


def obstacle(origin: Origin, first: Record | None, kinds: _Kinds) -> RecordsmithError | None:
    """Return the reason why the records cannot be taken apart, if there is one."""
    name, schema, _, carried = origin
    if schema.image is None:
        advice = f"Name it with --image-key. {_COPY_ADVICE}"
        return UsageError(f"{name}: no feature looks like an image", advice=advice)
    if schema.payload != "Example":
        return UsageError(f"{name} holds {schema.payload}s", advice=_COPY_ADVICE)
    is_shapeless = first and not schema.image.holds_files and not _has_known_shape(first)
    if first and isinstance(first.form, ImageForm) and (is_shapeless or schema.image.is_opaque):
        return unknown_shape(first.content, first.form, schema.image, name)
    uses = Counter(key for key, kind in kinds if kind != "unset" and key in carried)
    if changing := [key for key, count in uses.items() if count > 1]:
        message = f"{name}: the feature '{min(changing)}' changes its type between records"
        return DataError(message, advice=_COPY_ADVICE)
    return None
