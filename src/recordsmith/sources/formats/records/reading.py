"""TFRecords as a source: ours and anybody's."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from recordsmith import storage
from recordsmith.dataset.discovery import discover
from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.errors import UsageError
from recordsmith.options import CLASSIFICATION, REGRESSION, SEGMENTATION
from recordsmith.schema.lists import Lists
from recordsmith.schema.schema import BoxesField, Schema
from recordsmith.schema.stored import UNLABELLED, StoredSchema
from recordsmith.schema.targets import Target
from recordsmith.sources.formats.records import describing
from recordsmith.sources.formats.records.boxes import with_boxes
from recordsmith.sources.formats.records.index import FileIndex, as_cell, index_file
from recordsmith.sources.formats.records.items import RecordItems, Shard
from recordsmith.sources.formats.records.labels import classes_of, numbered
from recordsmith.sources.origin import SourceRecords
from recordsmith.sources.source import Source, SourceOptions, splits_of_runs
from recordsmith.sources.tree.files import Numbers
from recordsmith.sources.walk import Walk
from recordsmith.text import listed
from recordsmith.workers import Context, open_pool


def from_name(location: str, options: SourceOptions) -> Source | None:
    """The OUTPUT of a pack, or a glob."""
    try:
        datasets = discover(location)
    except UsageError:
        return None
    return _read_only_one(datasets, options)


def from_tree(walk: Walk) -> Source | None:
    has_classes = any(folder.has_pictures for folder in walk.root.folders)
    if walk.tree.is_archive or (has_classes and walk.options.format == "auto"):
        return None
    return _read_only_one(discover(walk.tree.location), walk.options)


def _read_only_one(datasets: Sequence[DatasetFiles], options: SourceOptions) -> Source | None:
    found = [dataset for dataset in datasets if dataset.files or dataset.gaps]
    found = [dataset for dataset in found if not _is_output(dataset, options)] or found
    if len(found) > 1:
        names = [dataset.manifest_path or dataset.files[0].path for dataset in found]
        raise UsageError(
            f"there are {len(found)} datasets here: {listed(names)}",
            advice="Name one as SOURCE, or several to merge them.",
        )
    return read_dataset(found[0], options) if found else None


def _is_output(dataset: DatasetFiles, options: SourceOptions) -> bool:
    folder, name = storage.split(storage.absolute(dataset.manifest_path or ""))
    is_there = folder.rstrip("/") == (options.output_folder or "").rstrip("/")
    return is_there and options.is_output(name)


def read_dataset(dataset: DatasetFiles, options: SourceOptions) -> Source:
    dataset.require_whole()
    files = [file for split in dataset.splits for file in dataset.files if file.split == split]
    schema, reading, first = describing.find_reading(dataset, options)
    indexes = _index_all(files, schema, options)
    counts = [len(index.targets) for index in indexes]
    targets: list[Any] = [*chain.from_iterable(index.targets for index in indexes)]
    labels = targets if schema.label else [None if target is None else 0 for target in targets]
    has_boxes = isinstance(schema.target, BoxesField)
    named = [one for target in targets for one in target or ()] if has_boxes else labels
    classes = classes_of(dataset, named, set().union(*(i.class_names for i in indexes)))
    stored = numbered(labels, classes)
    kinds = set().union(*(index.kinds for index in indexes))
    origin = describing.origin_of(dataset, schema, kinds)
    items = RecordItems(
        origin,
        tuple(map(Shard, _shard_names(files, indexes), (index.blob for index in indexes))),
        _places(counts),
        np.concatenate([np.empty((0, 4), np.int64), *(f for i in indexes for f in i.facts)]),
        stored,
        [*chain.from_iterable(index.names for index in indexes)],
    )
    paths = (storage.absolute(file.path) for file in files)
    spans = (range(*bounds) for bounds in pairwise(accumulate(counts, initial=0)))
    source = Source(
        format="records",
        items=items,
        labels=stored,
        splits=splits_of_runs([(file.split, n) for file, n in zip(files, counts, strict=True)]),
        classes=classes,
        input_bytes=sum(file.size for file in files),
        columns={key: _cells(indexes, key) for key in options.columns if key in dict(kinds)},
        records=(
            SourceRecords(
                origin,
                dict(zip(paths, spans, strict=True)),
                dataset.manifest_path,
                classes,
                describing.options_of(dataset, schema, first),
                reading,
                describing.obstacle(dataset, schema, first, kinds),
            ),
        ),
    )
    source = describing.with_given_classes(_with_target(source, dataset, targets), dataset, options)
    if not has_boxes:
        return source
    objects = [block for index in indexes for block in index.objects]
    return with_boxes(source, objects, describing.unread_lists(schema, kinds))


def _index_all(files: list[RecordFile], schema: Schema, options: SourceOptions) -> list[FileIndex]:
    def work(file: RecordFile, context: Context) -> FileIndex:
        keys, scratch = options.columns, options.scratch
        limits = options.max_bytes, options.max_pixels
        return index_file(file, schema, keys, scratch, *limits, context.advance)

    # Threads, since reading, inflating and hashing leave the interpreter free.
    with open_pool(None, processes=False) as pool:
        return pool.run(work, files, len(files))


def _places(counts: Sequence[int]) -> Numbers:
    """A row for each record: the number of its file, and its own number there."""
    files = np.repeat(np.arange(len(counts)), counts)
    return np.column_stack([files, np.concatenate([*map(np.arange, counts)])])


def _shard_names(files: Sequence[RecordFile], indexes: Sequence[FileIndex]) -> list[str]:
    """The files' own names; with their folders where that alone would not tell them apart."""
    names = [index.name for index in indexes]
    if max(Counter(names).values()) == 1:
        return names
    paths = [re.sub(r"\\", "/", storage.absolute(file.path)) for file in files]
    common = posixpath.commonpath(paths)
    return [posixpath.relpath(path, common) for path in paths]


def _cells(indexes: Sequence[FileIndex], key: str) -> Any:
    return np.array([as_cell(row) for index in indexes for row in index.rows[key]], object)


def _with_target(source: Source, dataset: DatasetFiles, targets: Sequence[Target]) -> Source:
    manifest, schema = dataset.manifest, source.records[0].origin.schema
    stored = manifest.schema if manifest else StoredSchema()
    stored = StoredSchema(str(schema.task)) if schema.is_annotated else stored
    if stored.task == CLASSIFICATION:
        return source
    labels = source.labels.copy()
    for split, numbers in source.splits.items():
        # Elsewhere an empty list of labels is a target.
        if manifest and manifest.settings and not manifest.splits[split].labelled:
            labels[numbers] = UNLABELLED
    rows = [target if isinstance(target, tuple) else () for target in targets]
    if isinstance(schema.target, BoxesField) and schema.target.is_text:
        label_of = {name: label for label, name in source.classes.items()}
        rows = [tuple(label_of[name] for name in row) for row in rows]
    target = Lists.of("float" if stored.task == REGRESSION else "int64", rows)
    return replace(
        source,
        task=stored.task,
        labels=labels,
        target=target,
        target_names=stored.target_names,
        mask_values=target if stored.task == SEGMENTATION else None,
    )
