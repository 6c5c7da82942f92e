"""Finding a dataset's schema: from its manifest, or from a sample of its records."""

import base64
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recordsmith.dataset.files import DatasetFiles, RecordFile, scanning
from recordsmith.errors import UsageError
from recordsmith.images.identify import picture_format
from recordsmith.options import MAX_BYTES, STORED_DTYPES, parse_shape
from recordsmith.schema import guess_shape
from recordsmith.schema.record import IMAGE_KEY
from recordsmith.schema.sample import FeatureSample
from recordsmith.schema.schema import ReadOptions, Schema, Storage
from recordsmith.tfrecord.example import Example, parse
from recordsmith.tfrecord.scanner import Block
from recordsmith.tfrecord.tensor import parse_tensor

_SAMPLE_FILES = 8
_SAMPLE_RECORDS = 200
_SAMPLE_BYTES = 16 << 20


def find_schema(dataset: DatasetFiles, options: ReadOptions, max_bytes: int = MAX_BYTES) -> Schema:
    settings = dataset.manifest and dataset.manifest.settings
    if settings and options.image_key in (None, IMAGE_KEY) and options.label_key in (None, "label"):
        return Schema(
            image_key=IMAGE_KEY,
            storage="raw" if settings.encoding == "raw" else "encoded",
            dtype=settings.dtype,
            height_key="height",
            width_key="width",
            channels_key="channels",
            pixels_key="pixels",
            label_key="label",
            source_key="source",
            is_ours=True,
        )
    sample = [parse(payload) for payload in _sample(dataset, max_bytes)]
    schema = infer_schema(sample, options)
    for key, shape, dtype in dataset.declared:
        if key == schema.image_key and schema.storage != "encoded":
            known = replace(options, shape=options.shape or shape, dtype=options.dtype or dtype)
            return infer_schema(sample, known)
    return schema


def _sample(dataset: DatasetFiles, max_bytes: int) -> Iterator[bytes]:
    """The first records of the first and the last few files."""
    files = [file for split in dataset.splits for file in dataset.files_of(split) if file.size]
    files = files[:_SAMPLE_FILES] + files[_SAMPLE_FILES:][-_SAMPLE_FILES:]
    for file in files:
        size = 0
        for records, payload in enumerate(_payloads(file, max_bytes), 1):
            yield payload
            size += len(payload)
            is_heavy = size * len(files) >= _SAMPLE_BYTES and records * len(files) >= 5
            if is_heavy or records * len(files) >= _SAMPLE_RECORDS:
                break


def _payloads(file: RecordFile, max_bytes: int) -> Iterator[bytes]:
    with scanning(file, max_bytes) as scanner:
        for block in (item for item in scanner if isinstance(item, Block)):
            yield from map(block.payload, range(len(block.starts)))


def infer_schema(sample: Sequence[Example | None], options: ReadOptions) -> Schema:
    """What most of the sample has in common; so one odd record is the fault, not all others."""
    examples = [example for example in sample if example]
    is_telling = any(example.features or example.feature_lists for example in examples)
    if 2 * len(examples) < len(sample) or (len(examples) < len(sample) and not is_telling):
        return Schema(payload="other")
    columns = FeatureSample(examples)
    is_sequence = any(example.feature_lists is not None for example in examples)
    image_key = columns.given("--image-key", options.image_key) or columns.image_key(options)
    if options.shape and examples and not image_key:
        raise UsageError(f"no feature fits --shape {options.shape}", advice="Give --image-key.")
    label_key = columns.given("--label-key", options.label_key) or columns.label_key()
    if not (image_key or options.label_key or re.search("label|class", label_key or "", re.I)):
        label_key = None  # In a table, 'y' or 'target' is as often a quantity.
    schema = Schema(
        payload="SequenceExample" if is_sequence else "Example",
        label_key=label_key,
        label_kind=columns.kind(label_key) if label_key else "int64",
        one_hot_depth=columns.one_hot_depth(label_key) if label_key else None,
        unread_label=next(iter(columns.named("label")), None)
        if image_key and not label_key
        else None,
        source_key=columns.single("source", "bytes"),
        name_key=columns.single("name", "bytes"),
    )
    return _with_image(schema, image_key, columns, options) if image_key else schema


def _with_image(schema: Schema, key: str, columns: FeatureSample, options: ReadOptions) -> Schema:
    storage = columns.storage(key)
    height, width = columns.single("height"), columns.single("width")
    shape_keys = [k for k in columns.named("shape") if columns.kind(k) == "int64"]
    has_pixels = columns.kind("pixels") == "int64" and columns.count("pixels") == 1
    schema = replace(
        schema,
        image_key=key,
        storage=storage,
        shape=parse_shape("--shape", options.shape) if options.shape else None,
        height_key=width and height,
        width_key=height and width,
        channels_key=columns.single("channels"),
        shape_key=next((k for k in shape_keys if columns.count(k) in (2, 3)), None),
        pixels_key="pixels" if has_pixels else None,
        dtype=options.dtype or _stored_dtype(columns, key, storage),
    )
    if storage == "base64" and picture_format(base64.urlsafe_b64decode(columns.blobs(key)[0][:64])):
        return replace(schema, base64_holds_files=True)
    if storage in ("encoded", "tensor"):
        return schema
    if schema.shape or schema.shape_key or (schema.height_key and schema.channels_key):
        return replace(schema, dtype=schema.dtype or "uint8")
    return _with_channels(schema, columns.ratios(key, is_base64=storage == "base64"))


def _stored_dtype(columns: FeatureSample, key: str, storage: Storage) -> str | None:
    if storage == "float-list":
        return "float32"
    if storage == "tensor":
        return next(filter(None, map(parse_tensor, columns.blobs(key)))).dtype
    if storage == "int-list":
        extremes = [f(values, default=0) for values in columns.values(key) for f in (min, max)]
        return "uint8" if all(value in range(256) for value in extremes) else "int64"
    named = [v for key in ("format", "dtype") for values in columns.values(key) for v in values]
    return next((name for name in STORED_DTYPES if name.encode() in named), None)


def _with_channels(schema: Schema, ratios: Sequence[float]) -> Schema:
    """With only height and width stored, settle the channels if the length leaves no doubt."""
    if not ratios:
        return schema
    ratio = Counter(ratios).most_common(1)[0][0]
    if schema.dtype is None:
        # 4 bytes a pixel could be RGBA or one float32; 1 and 3 can only be uint8.
        return replace(schema, channels=int(ratio), dtype="uint8") if ratio in (1, 3) else schema
    is_bytes = schema.storage in ("raw", "base64")
    channels = ratio / guess_shape.ITEM_SIZES[schema.dtype] if is_bytes else ratio
    return replace(schema, channels=max(1, round(channels)))
