"""Reads the records again with TensorFlow's own code, for `verify --tensorflow`."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import tensorflow as tf

from recordsmith import storage
from recordsmith.schema.schema import MaskField, Schema
from recordsmith.text import shortened, to_bytes
from recordsmith.tf.records import compression_type
from recordsmith.tf.tensors import TYPES

Objection = tuple[str, str, int]
"""An objection holds the rule, the message and the record's number."""
_BATCH_BYTES = 4 << 20


def objections(
    path: str,
    compression: str,
    records: int,
    schema: Schema,
    kinds: Mapping[str, str],
    list_kinds: Mapping[str, str],
) -> Iterator[Objection]:
    """Yield each fault that TensorFlow finds in a file, in which we found `records` records."""
    specs, list_specs = (
        {name: tf.io.VarLenFeature(TYPES[kind]) for name, kind in table.items() if kind in TYPES}
        for table in (kinds, list_kinds)
    )
    count = 0
    with _local(path) as local:
        try:
            for batch in _batches(local, compression):
                if schema.payload != "other" and (specs or list_specs):
                    yield from _check(batch, count, schema, specs, list_specs)
                count += len(batch)
        except tf.errors.OpError as error:
            yield "corrupt", f"TensorFlow cannot read it: {_words(error)}", count
            return
    if count != records:
        yield "corrupt", f"TensorFlow reads {count:,} of its {records:,} records", count


@contextmanager
def _local(path: str) -> Iterator[str]:
    if not storage.is_url(path):
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        with storage.open_file(path) as source, open(f"{folder}/shard", "wb") as target:
            shutil.copyfileobj(source, target)
        yield f"{folder}/shard"


def _batches(path: str, compression: str) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    records = tf.data.TFRecordDataset(tf.constant(to_bytes(path)), compression_type(compression))
    for few in records.batch(16).as_numpy_iterator():
        batch.extend(few)
        size += sum(map(len, few))
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _check(
    batch: list[bytes],
    first: int,
    schema: Schema,
    specs: dict[str, Any],
    list_specs: dict[str, Any],
) -> Iterator[Objection]:
    try:
        if list_specs:
            parsed = tf.io.parse_sequence_example(batch, specs, list_specs)[0]
        else:
            parsed = tf.io.parse_example(batch, specs)
    except tf.errors.OpError as error:
        if len(batch) == 1:
            yield "schema", f"TensorFlow cannot parse it: {_words(error)}", first
            return
        half = len(batch) // 2
        yield from _check(batch[:half], first, schema, specs, list_specs)
        yield from _check(batch[half:], first + half, schema, specs, list_specs)
        return
    for rule, key, decode in _decoders(schema):
        for row, content in _files(parsed.get(key)):
            try:
                if content or rule == "image":  # An unlabelled image has an empty mask.
                    decode(content)
            except tf.errors.OpError as error:
                yield rule, f"TensorFlow cannot decode the {rule}: {_words(error)}", first + row


def _decoders(schema: Schema) -> Iterator[tuple[str, str, Callable[[bytes], object]]]:
    """Yield the rule, the key and the decoder of each feature that TensorFlow must decode."""
    image, decode_file = schema.image, partial(tf.io.decode_image, expand_animations=False)
    if image and image.storage == "encoded":
        yield "image", image.key, decode_file
    elif image and image.storage == "raw":
        yield "image", image.key, partial(tf.io.decode_raw, out_type=image.dtype or "uint8")
    if isinstance(schema.target, MaskField):
        yield "mask", schema.target.key, decode_file


def _files(feature: Any) -> Iterator[tuple[int, bytes]]:
    """Yield each value of a sparse bytes feature, with its record's place in the batch."""
    if feature is not None and feature.dtype == tf.string:
        yield from zip(feature.indices.numpy()[:, 0].tolist(), feature.values.numpy(), strict=True)


def _words(error: Any) -> str:
    return shortened(" ".join(str(error.message).rpartition("}} ")[2].split()), 200)
