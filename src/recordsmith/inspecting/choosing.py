"""Chooses the records that `inspect` shows when it is given splits or classes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from recordsmith.dataset.files import DatasetFiles, RecordFile
from recordsmith.dataset.reading import FileReader, Place, place_in
from recordsmith.errors import UsageError
from recordsmith.inspecting.options import InspectOptions
from recordsmith.progress import Advance, step
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.masks import StoredMask, decode_mask
from recordsmith.schema.records import Record, read_records
from recordsmith.schema.schema import NumbersField, Schema
from recordsmith.schema.targets import classes_in
from recordsmith.text import counted, listed, nfc
from recordsmith.tfrecord.scanner import Block

Classes = set[int | str]
"""Classes go by their labels, and also by their names, which some records store instead."""


def chosen_records(
    dataset: DatasetFiles, schema: Schema, options: InspectOptions, wanted: range
) -> Iterator[tuple[Place, Block]]:
    """Yield the matching records whose numbers among the matches are `wanted`, one in a block."""
    of_splits = {file: None for name in options.splits for file in dataset.files_of(name)}
    files, classes = list(of_splits or dataset.files), _classes(dataset, schema, options)
    count = 0
    with step(options.progress, "Choosing records", sum(file.size for file in files)) as advance:
        for file, block, index in _matches(files, classes, schema, options, advance):
            if count in wanted:
                yield place_in(file, block, index), block.take([index])
            count += 1
            if count >= wanted.stop:
                return
    names = [f"the class {' or '.join(options.classes)}"] if classes else []
    names += [f"the split {' or '.join(options.splits)}"] if of_splits else []
    choice = " in ".join(names)
    if not count:
        raise UsageError(f"{dataset.name} has no record of {choice}")
    if count <= wanted.start:
        there = f"{choice} has {counted(count, 'record')}, counted from 0"
        raise UsageError(f"--record {options.record}: {there}")


def _classes(dataset: DatasetFiles, schema: Schema, options: InspectOptions) -> Classes:
    """Return the classes of --only-classes, each given by its name or else by its label."""
    if options.classes and (schema.target is None or isinstance(schema.target, NumbersField)):
        advice = "" if schema.is_ours else "If a feature holds them, name it with --label-key."
        raise UsageError(f"--only-classes: {dataset.name} has no classes", advice=advice)
    classes, table = Classes(), dataset.classes
    for name in map(nfc, options.classes):
        labels = [label for label, known in table.items() if nfc(known) == name]
        if not labels and name.removeprefix("-").isdecimal():
            labels = [int(name)]
        if table and not labels:
            raise UsageError(
                f"--only-classes: there is no class {name}",
                advice=f"{dataset.name} has {listed(table.values(), 20)}.",
            )
        classes |= {name, *labels}
    return classes


def _matches(
    files: Sequence[RecordFile],
    classes: Classes,
    schema: Schema,
    options: InspectOptions,
    advance: Advance,
) -> Iterator[tuple[RecordFile, Block, int]]:
    for file in files:
        for block in FileReader(file, options.byte_limit, advance=advance).blocks():
            records = read_records(block, schema) if classes else ()
            for index in range(len(block.starts)):
                if not classes or classes & _classes_of(records[index], schema, options.max_pixels):
                    yield file, block, index


def _classes_of(record: Record, schema: Schema, max_pixels: int) -> Classes:
    target = record.target
    if isinstance(target, RecordFault):
        return set()
    found = [*classes_in(target, schema.target), record.class_name or ""]
    if isinstance(target, Boxes):
        found += target.names
    if isinstance(target, StoredMask):
        import numpy as np  # Nothing else in `inspect` needs it.

        with suppress(RecordFault):  # `verify` is the judge.
            found += np.unique(decode_mask(target, max_pixels)).tolist()
    return {nfc(one) if isinstance(one, str) else one for one in found}
