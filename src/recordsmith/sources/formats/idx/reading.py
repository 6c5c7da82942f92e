"""MNIST-style pairs of IDX files, gzipped or not."""

import math
import os
from functools import partial
from typing import BinaryIO

import numpy as np
from isal import igzip

from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.errors import DataError
from recordsmith.options import Shape
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.advice import AGAIN
from recordsmith.sources.classes import LabelTable, refuse_coarse, relabelled
from recordsmith.sources.formats.idx.files import (
    IdxFile,
    commands_for_variants,
    find_files,
    find_pairs,
    other_splits,
    with_partner,
)
from recordsmith.sources.items import RowFile, RowItems
from recordsmith.sources.paths import common_folder
from recordsmith.sources.source import Source, SourceOptions, splits_of_runs
from recordsmith.sources.tree.files import Numbers, Reader, Tree, local_bytes
from recordsmith.sources.tree.scratch import INFLATE_ERROR, Blob, copy, spool
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import byte_size, dimensions, listed

_ON_THEIR_SIDE = "EMNIST stores its images transposed; give --transpose to have them upright"


def from_tree(walk: Walk) -> Source | None:
    found = find_files(walk.tree, walk.others())
    return _read_pairs(walk.tree, found, walk.options) if found else None


def from_file(tree: Tree, file: Entry, options: SourceOptions) -> Source | None:
    found = find_files(tree, [file])
    if not found:
        return None
    found = with_partner(tree, found[0])
    source = _read_pairs(tree, found, options)
    if options.split or not (others := other_splits(tree, found[0])):
        return source
    command = next(commands_for_variants(tree, [*others, *(i for i in found if not i.is_labels)]))
    warning = f"{others[0].file.name} holds another split. To pack them together: {command}"
    return source.with_warnings(warning)


def _read_pairs(tree: Tree, found: list[IdxFile], options: SourceOptions) -> Source:
    refuse_coarse(options)
    pairs = find_pairs(tree, found, needs_labels=not options.split)
    prefix = common_folder(pair.images.file.name for pair in pairs)
    shapes = {_shape(tree, images) for images, _ in pairs}
    if len(shapes) > 1:
        raise DataError(f"{tree.location}: the images differ: {listed(map(dimensions, shapes))}")
    shape = shapes.pop()

    rows, stored = [], []
    splits: dict[str, str] = {}
    for images, labels in pairs:
        name = images.file.name
        split = split_within(name.removeprefix(prefix)) or TRAIN
        if splits.setdefault(split, name) != name:
            raise DataError(
                f"{tree.shown(splits[split])} and {name} are both images for the split {split}",
                list(commands_for_variants(tree, [pair.images for pair in pairs])),
                advice="Pack one dataset at a time, with one of these commands.",
            )
        if labels:
            stored.append(_read_labels(tree, labels, images, options))
        blob, offset = _local(tree, images, options)
        name, start = tree.source_name(name, prefix), offset + images.header_bytes
        rows.append(RowFile(name, images.file.stamp, blob, start, math.prod(shape), images.rows))
    numbers, table = np.full(sum(file.rows for file in rows), UNLABELLED), LabelTable({})
    if stored:
        numbers, table = relabelled(np.concatenate(stored), None, options, tree.location)
    is_emnist = any("emnist" in images.file.name.lower() for images, _ in pairs)
    notes = (_ON_THEIR_SIDE,) if is_emnist and not options.transpose else ()
    return Source(
        format="idx",
        items=RowItems.of(rows, shape, is_planar=False),
        labels=numbers,
        splits=splits_of_runs([(s, file.rows) for s, file in zip(splits, rows, strict=True)]),
        classes=table.classes,
        input_bytes=sum(idx.file.size for pair in pairs for idx in pair if idx),
        warnings=table.warnings + notes,
        wrapper="" if tree.is_archive else prefix,
    )


def _shape(tree: Tree, images: IdxFile) -> Shape:
    sides = (*images.sides[1:], 1)[:3]
    if images.dtype != ">u1" or len(sides) < 3 or sides[2] not in (1, 3, 4) or 0 in sides:
        raise DataError(
            f"{tree.shown(images.file.name)} holds {dimensions(images.sides)} values of type "
            f"{np.dtype(images.dtype).name}; images must be N×H×W or N×H×W×C, and uint8"
        )
    return sides[0], sides[1], sides[2]


def _read_labels(tree: Tree, labels: IdxFile, images: IdxFile, options: SourceOptions) -> Numbers:
    where, count = tree.shown(labels.file.name), labels.rows
    if len(labels.sides) > 1:
        raise DataError(
            f"{where} holds {dimensions(labels.sides)} values: {labels.sides[1]} for each image, "
            "where one label is expected",
            advice="Write the labels alone to an IDX file of one dimension.",
        )
    if count != images.rows:
        raise DataError(
            f"{where} holds {count:,} labels, but {images.file.name} holds {images.rows:,} images",
            advice="They are not a pair; check both files.",
        )
    blob, offset = _local(tree, labels, options)
    values = np.fromfile(blob.path(), labels.dtype, count, offset=offset + labels.header_bytes)
    if values.dtype.kind == "f" or values.min(initial=0) < 0:
        raise DataError(f"{where}: its labels are not all whole numbers from 0")
    return values.astype(np.int64)


def _local(tree: Tree, idx: IdxFile, options: SourceOptions) -> tuple[Blob, int]:
    """The unpacked file, checked against its header."""
    where = tree.shown(idx.file.name)
    if not idx.is_gzip:
        blob, offset = local_bytes(tree.reader, idx.file, options.scratch)
        size = idx.file.size
    elif idx.size > options.max_bytes:
        raise DataError(f"{where} unpacks to {byte_size(idx.size)}, more than --max-bytes allows")
    else:
        blob, offset = spool(options.scratch, partial(_gunzip, tree.reader, idx, where)), 0
        size = os.path.getsize(blob.path())
    if size != idx.size:
        raise DataError(
            f"{where} {'is cut' if size < idx.size else 'is longer than it says'}: its header "
            f"promises {dimensions(idx.sides)} values, which take {idx.size:,} bytes",
            advice=AGAIN,
        )
    return blob, offset


def _gunzip(reader: Reader, idx: IdxFile, where: str, target: BinaryIO) -> None:
    try:
        with reader.open(idx.file) as packed, igzip.open(packed) as stream:  # type: ignore[no-untyped-call]
            copy(stream, target, idx.size + 1)
    except (EOFError, igzip.BadGzipFile, INFLATE_ERROR) as error:
        raise DataError(f"{where} is cut or damaged ({error})", advice=AGAIN) from error
