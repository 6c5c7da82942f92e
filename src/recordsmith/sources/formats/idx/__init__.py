"""MNIST-style pairs of IDX files, gzipped or not."""

import math
import os
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import numpy as np
from isal import igzip

from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.errors import DataError
from recordsmith.options import Shape
from recordsmith.sources.advice import AGAIN
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of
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
from recordsmith.sources.rows import ClassNames, RowOrigins, Rows, repeated
from recordsmith.sources.tree.files import Numbers, Reader, Tree, local_bytes
from recordsmith.sources.tree.scratch import INFLATE_ERROR, Blob, copy, spool
from recordsmith.text import byte_size, dimensions, listed


def claims(search: Search) -> Iterator[Claim]:
    if found := find_files(search.tree, search.files):
        names = names_of(idx.file for idx in found)
        one = partial(_read_with_partner, search.tree, found[0])
        yield Claim(
            Rank.CONTAINER, one if search.file else partial(read, search.tree, found), names
        )


def _read_with_partner(tree: Tree, one: IdxFile, context: Context) -> Rows:
    found = with_partner(tree, one)
    if not context.split and (others := other_splits(tree, one)):
        images = [*others, *(idx for idx in found if not idx.is_labels)]
        command = next(commands_for_variants(tree, images))
        context.warn(f"{others[0].file.name} holds another split. To pack them together: {command}")
    return read(tree, found, context)


def read(tree: Tree, found: list[IdxFile], context: Context) -> Rows:
    pairs = find_pairs(tree, found, needs_labels=not (context.labels_optional or context.joined))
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
            stored.append(_read_labels(tree, labels, images, context))
        blob, offset = _local(tree, images, context)
        name, start = tree.source_name(name, prefix), offset + images.header_bytes
        rows.append(RowFile(name, images.file.stamp, blob, start, math.prod(shape), images.rows))
    if not context.options.transpose and any("emnist" in name.lower() for name in splits.values()):
        context.warn("EMNIST stores its images transposed; give --transpose to have them upright")
    columns = {"label": np.concatenate(stored)} if stored else {}
    return Rows(
        format="idx",
        images=RowItems.of(rows, shape, is_planar=False),
        splits=repeated(splits, [file.rows for file in rows]),
        origins=RowOrigins(tree.location),
        columns=columns,
        label_columns=tuple(columns),
        classes=ClassNames(),
        input_bytes=sum(idx.file.size for pair in pairs for idx in pair if idx),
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


def _read_labels(tree: Tree, labels: IdxFile, images: IdxFile, context: Context) -> Numbers:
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
    blob, offset = _local(tree, labels, context)
    values = np.fromfile(blob.path(), labels.dtype, count, offset=offset + labels.header_bytes)
    if values.dtype.kind == "f" or values.min(initial=0) < 0:
        raise DataError(f"{where}: its labels are not all whole numbers from 0")
    return values.astype(np.int64)


def _local(tree: Tree, idx: IdxFile, context: Context) -> tuple[Blob, int]:
    """Return the unpacked file and its offset, once its size is checked against its header."""
    where = tree.shown(idx.file.name)
    if not idx.is_gzip:
        blob, offset = local_bytes(tree.reader, idx.file, context.scratch)
        size = idx.file.size
    elif idx.size > context.options.byte_limit:
        raise DataError(f"{where} unpacks to {byte_size(idx.size)}, more than --max-bytes allows")
    else:
        blob, offset = spool(context.scratch, partial(_gunzip, tree.reader, idx, where)), 0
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
