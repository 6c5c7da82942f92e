"""Finds a dataset's schema, in its manifest or from a sample of its records."""

from collections.abc import Iterator
from dataclasses import replace

from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.reading import FileReader
from recordsmith.errors import UsageError
from recordsmith.options import MAX_BYTES
from recordsmith.options.shared import ReadOptions
from recordsmith.schema.guess_shape import looks_channels_first
from recordsmith.schema.schema import Schema, own_schema
from recordsmith.schema.stored import StoredSchema
from recordsmith.tfrecord.columns import Columns, parse_block
from recordsmith.tfrecord.scanner import Block

_SAMPLE_FILES = 8
_SAMPLE_RECORDS = 200
_SAMPLE_BYTES = 16 << 20
_LEAST_RECORDS = 5
"""This many records are sampled even beyond `_SAMPLE_BYTES`, but not beyond `_MOST_BYTES`."""
_MOST_BYTES = 64 << 20


def find_schema(dataset: DatasetFiles, options: ReadOptions, max_bytes: int = MAX_BYTES) -> Schema:
    manifest = dataset.manifest
    if manifest and manifest.settings and _names_no_other_keys(options, manifest.schema):
        schema = own_schema(manifest.settings, manifest.shape, manifest.schema)
    else:
        schema = _inferred(dataset, options, max_bytes)
    image = schema.image
    if (options.channels_first or options.bgr) and image and (image.holds_files or image.promise):
        what = "image files" if image.holds_files else "as its manifest says"
        raise UsageError(
            f"{dataset.name}: --channels-first and --bgr describe "
            f"raw pixels, and these images are {what}",
            advice="Leave them out.",
        )
    return schema


def options_beside(dataset: DatasetFiles, other: DatasetFiles, given: ReadOptions) -> ReadOptions:
    """Return the options for one of two datasets: none if only the other one needs describing."""
    is_ours, is_other_ours = (bool(d.manifest and d.manifest.settings) for d in (dataset, other))
    return ReadOptions() if is_ours and not is_other_ours else given


def _names_no_other_keys(options: ReadOptions, stored: StoredSchema) -> bool:
    is_own_image = options.image_key in (None, stored.keys.image)
    return is_own_image and options.label_key in (None, stored.target_key)


def _inferred(dataset: DatasetFiles, options: ReadOptions, max_bytes: int) -> Schema:
    from recordsmith.schema.inference import infer_schema  # Our own datasets start sooner.

    sample = list(_sample(dataset, max_bytes))
    if dataset.manifest and (reading := dataset.manifest.schema.reading):
        options = replace(options, **{k: v for k, v in reading.items() if not getattr(options, k)})
    schema = infer_schema(sample, options)
    for key, shape, dtype in dataset.declared:
        if schema.image and key == schema.image.key and schema.image.storage != "encoded":
            known = replace(options, shape=options.shape or shape, dtype=options.dtype or dtype)
            if not options.shape and looks_channels_first(shape):
                known = replace(known, channels_first=True)
            return infer_schema(sample, known)
    return schema


def _sample(dataset: DatasetFiles, max_bytes: int) -> Iterator[Columns]:
    """Yield the first records of the first and the last few files."""
    files = [file for split in dataset.splits for file in dataset.files_of(split) if file.size]
    files = files[:_SAMPLE_FILES] + files[_SAMPLE_FILES:][-_SAMPLE_FILES:]
    size = 0
    for file in files:
        for block in _first_records(file, 1 / len(files), max_bytes):
            yield from parse_block(block)
            size += block.ends[-1] - block.starts[0]
            if size >= _MOST_BYTES:
                return


def _first_records(file: RecordFile, share: float, max_bytes: int) -> Iterator[Block]:
    records = size = 0
    for block in FileReader(file, max_bytes, block_bytes=1 << 18).blocks():
        for index, (start, end) in enumerate(zip(block.starts, block.ends, strict=True)):
            records, size = records + 1, size + end - start
            is_heavy = size >= _SAMPLE_BYTES * share and records >= _LEAST_RECORDS * share
            if is_heavy or records >= _SAMPLE_RECORDS * share:
                yield block.take(range(index + 1))
                return
        yield block
