"""Reads TFRecords as a source, whoever wrote them."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from recordsmith import storage, workers
from recordsmith.dataset.discovery import discover
from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.errors import UsageError
from recordsmith.options import CLASSIFICATION, REGRESSION, SEGMENTATION
from recordsmith.schema.lists import Lists
from recordsmith.schema.schema import BoxesField, Schema
from recordsmith.schema.stored import UNLABELLED, StoredSchema
from recordsmith.schema.targets import Target
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search
from recordsmith.sources.formats.records import describing
from recordsmith.sources.formats.records.index import FileIndex, index_file
from recordsmith.sources.formats.records.labels import agreeing_runs, classes_of, numbered
from recordsmith.sources.items.origin import SourceRecords
from recordsmith.sources.items.records import RecordItems, SourceShard
from recordsmith.sources.objects import Objects
from recordsmith.sources.rows import ClassNames, Numbering, column_of, repeated
from recordsmith.sources.source import Draft, Source
from recordsmith.sources.stages.finishing import split_members
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import listed


def claims(search: Search) -> Iterator[Claim]:
    if search.inventory is None or search.tree.is_archive:
        return
    if search.is_auto and search.inventory.root.picture_folders:
        return
    if datasets := [d for d in discover(search.tree.location) if d.files or d.gaps]:
        yield Claim(Rank.CONTAINER, partial(_read_only_one, datasets))


def read_named(location: str, context: Context) -> list[Draft]:
    """Read the dataset that a shard, a glob or the OUTPUT of a pack names, if there is one."""
    try:
        datasets = [dataset for dataset in discover(location) if dataset.files or dataset.gaps]
    except UsageError:
        return []
    return _read_only_one(datasets, context) if datasets else []


def _read_only_one(datasets: Sequence[DatasetFiles], context: Context) -> list[Draft]:
    found = [dataset for dataset in datasets if not _is_output(dataset, context)] or datasets
    if len(found) > 1:
        names = [dataset.manifest_path or dataset.files[0].path for dataset in found]
        raise UsageError(
            f"there are {len(found)} datasets here: {listed(names)}",
            advice="Name one as SOURCE, or several to merge them.",
        )
    return read(found[0], context)


def _is_output(dataset: DatasetFiles, context: Context) -> bool:
    folder, name = storage.split(storage.absolute(dataset.manifest_path or ""))
    output = context.output
    return bool(output and folder.rstrip("/") == output.folder.rstrip("/") and output.holds(name))


def read(dataset: DatasetFiles, context: Context) -> list[Draft]:
    """Return one draft, or several if the files number their classes differently."""
    dataset.require_whole()
    files = [file for split in dataset.splits for file in dataset.files if file.split == split]
    found = describing.find_reading(dataset, context.options)
    indexes = _index_all(files, found.schema, context)
    drafts = []
    for run in agreeing_runs([index.class_names for index in indexes]):
        source = _source(dataset, found, files[run], indexes[run], context)
        location = dataset.name if len(files[run]) == len(files) else files[run][0].path
        drafts.append(_draft(location, source, dataset))
    return drafts


def _draft(location: str, source: Source, dataset: DatasetFiles) -> Draft:
    if dataset.manifest and dataset.manifest.label_offset:
        source = source.with_label_offset(-dataset.manifest.label_offset)
    is_text = source.records[0].origin.schema.has_text_labels
    numbering = Numbering.BY_NAME if is_text else Numbering.STORED
    used = source.present_labels().tolist()
    return Draft(location, source, ClassNames(numbering, source.classes, used))


def _source(
    dataset: DatasetFiles,
    found: describing.RecordReading,
    files: list[RecordFile],
    indexes: list[FileIndex],
    context: Context,
) -> Source:
    schema, reading, first = found
    counts = [len(index.targets) for index in indexes]
    targets: list[Any] = [*chain.from_iterable(index.targets for index in indexes)]
    labels = targets if schema.label else [None if target is None else 0 for target in targets]
    has_boxes = isinstance(schema.target, BoxesField)
    named = [one for target in targets for one in target or ()] if has_boxes else labels
    classes = classes_of(dataset, named, set().union(*(i.class_names for i in indexes)))
    stored = numbered(labels, classes)
    kinds = set().union(*(index.kinds for index in indexes))
    origin = describing.origin_of(dataset, schema, kinds, context.options)
    items = RecordItems(
        origin,
        tuple(map(SourceShard, _shard_names(files, indexes), (index.blob for index in indexes))),
        _places(counts),
        np.concatenate([np.empty((0, 4), np.int64), *(f for i in indexes for f in i.facts)]),
        stored,
        [*chain.from_iterable(index.names for index in indexes)],
    )
    key, groups = context.options.group_column, [cell for i in indexes for cell in i.groups]
    paths = (storage.absolute(file.path) for file in files)
    spans = (range(*bounds) for bounds in pairwise(accumulate(counts, initial=0)))
    source = Source(
        format="records",
        items=items,
        labels=stored,
        splits=split_members(repeated([file.split for file in files], counts)),
        classes=classes,
        input_bytes=sum(file.size for file in files),
        columns={key: column_of(groups)} if key and key in dict(kinds) else {},
        records=(
            SourceRecords(
                origin,
                dict(zip(paths, spans, strict=True)),
                dataset.manifest_path,
                classes,
                describing.options_of(dataset, schema, first),
                reading,
                describing.obstacle(origin, first, kinds),
            ),
        ),
    )
    source = _with_target(source, dataset, targets)
    if not has_boxes:
        return source
    if unread := describing.unread_lists(schema, kinds):
        context.warn(f"left out {listed(unread)}; of each object, only its box and flags are kept")
    objects = [block for index in indexes for block in index.objects]
    return replace(source, objects=Objects.joined([Objects.none(0), *objects]))


def _index_all(files: list[RecordFile], schema: Schema, context: Context) -> list[FileIndex]:
    def work(file: RecordFile, task: workers.TaskContext) -> FileIndex:
        return index_file(file, schema, context, task.advance)

    # Threads, since reading, inflating and hashing leave the interpreter free.
    with workers.open_pool(None, processes=False) as pool:
        return pool.run(work, files, len(files))


def _places(counts: Sequence[int]) -> Numbers:
    """Return a row for each record with the number of its file, and its own number there."""
    files = np.repeat(np.arange(len(counts)), counts)
    return np.column_stack([files, np.concatenate([*map(np.arange, counts)])])


def _shard_names(files: Sequence[RecordFile], indexes: Sequence[FileIndex]) -> list[str]:
    """Return the files' names, with their folders if the names alone do not tell them apart."""
    names = [index.name for index in indexes]
    if max(Counter(names).values()) == 1:
        return names
    paths = [re.sub(r"\\", "/", storage.absolute(file.path)) for file in files]
    common = posixpath.commonpath(paths)
    return [posixpath.relpath(path, common) for path in paths]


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
