"""MNIST-style pairs of IDX files, gzipped or not."""

import io
import math
import os
import posixpath
import re
import struct
from collections.abc import Sequence
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np
from isal import igzip

from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import describe
from recordsmith.options import Shape
from recordsmith.sources.classes import relabelled
from recordsmith.sources.items import RowFile, RowItems
from recordsmith.sources.source import Source, SourceOptions, splits_of_runs
from recordsmith.sources.tree.files import Numbers, Reader, Tree, local_bytes
from recordsmith.sources.tree.scratch import INFLATE_ERROR, Blob, copy, spool
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import byte_size, dimensions, listed
from recordsmith.tfrecord.compression import GZIP_MAGIC, Inflater

_HEAD_BYTES = 2048
_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_ROLE_WORDS = r"images?|imgs?|labels?|lbls?|idx\d|u?byte|int|\.gz$|[-_. ]"
_ON_THEIR_SIDE = "EMNIST stores its images transposed; give --transpose to have them upright"
_AGAIN = "Download or write it again."


class IdxFile(NamedTuple):
    file: Entry
    is_gzip: bool
    dtype: str
    sides: tuple[int, ...]

    @property
    def header_bytes(self) -> int:
        return 4 + 4 * len(self.sides)

    @property
    def size(self) -> int:
        """Unpacked, as the header has it."""
        return self.header_bytes + math.prod(self.sides) * np.dtype(self.dtype).itemsize

    @property
    def pair_name(self) -> str:
        return re.sub(_ROLE_WORDS, "", self.file.name.lower())


def from_tree(walk: Walk) -> Source | None:
    found = _find_files(walk.tree, walk.others())
    return _read_pairs(walk.tree, found, walk.options) if found else None


def from_file(tree: Tree, file: Entry, options: SourceOptions) -> Source | None:
    found = _find_files(tree, [file])
    return _read_pairs(tree, _with_partner(tree, found[0]), options) if found else None


def _with_partner(tree: Tree, one: IdxFile) -> list[IdxFile]:
    files = [entry for entry in sorted(tree.children("")) if entry.kind == "file"]
    alike = [file for file in files if one._replace(file=file).pair_name == one.pair_name]
    others = _find_files(tree, alike)
    return [one, *(other for other in others if (len(other.sides) > 1) != (len(one.sides) > 1))]


def _find_files(tree: Tree, files: Sequence[Entry]) -> list[IdxFile]:
    """By content. Of copies at several depths, as some downloads have, the topmost."""
    files = files[:1000]
    found = []
    for file, head in zip(files, tree.reader.read(files, _HEAD_BYTES), strict=True):
        is_gzip = head.startswith(GZIP_MAGIC)
        plain = Inflater(io.BytesIO(head).read, "gzip").read(20) if is_gzip else head
        rank = plain[3] if len(plain) >= 8 and plain[:2] == b"\0\0" and plain[2] in _TYPES else 0
        is_named = re.search(r"idx\d.?ubyte(\.gz)?$", file.name)
        if 1 <= rank <= 4 and len(plain) >= 4 + 4 * rank and (is_named or not _is_cifar(file)):
            sides = struct.unpack_from(f">{rank}I", plain, 4)
            found.append(IdxFile(file, is_gzip, _TYPES[plain[2]], sides))
        elif is_named:
            what = describe(head) if not is_gzip else None
            message = f"is {what}, not an IDX file" if what else "has no sound IDX header"
            raise DataError(f"{tree.shown(file.name)} {message}", advice=_AGAIN)
    depth = min((idx.file.name.count("/") for idx in found), default=0)
    return [idx for idx in found if idx.file.name.count("/") == depth]


def _is_cifar(file: Entry) -> bool:
    """A dark CIFAR image of class 0 can begin like an IDX header."""
    return file.name.endswith(".bin") and (file.size % 3073 == 0 or file.size % 3074 == 0)


def _read_pairs(tree: Tree, found: list[IdxFile], options: SourceOptions) -> Source:
    if options.labels == "coarse":
        raise UsageError("--labels coarse applies to CIFAR-100 only")
    pairs = _pairs(tree, found)
    folder = posixpath.commonpath([posixpath.dirname(images.file.name) for images, _ in pairs])
    prefix = f"{folder}/" if folder else ""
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
                advice="Give one of them as SOURCE, or keep one dataset in a folder.",
            )
        stored.append(_read_labels(tree, labels, images, options))
        blob, offset = _local(tree, images, options)
        first, stamp = offset + images.header_bytes, images.file.stamp
        rows.append(
            RowFile(
                tree.source_name(name, prefix),
                stamp,
                blob,
                first,
                math.prod(shape),
                images.sides[0],
            )
        )
    numbers, table = relabelled(np.concatenate(stored), None, options, tree.location)
    is_emnist = any("emnist" in images.file.name.lower() for images, _ in pairs)
    notes = (_ON_THEIR_SIDE,) if is_emnist and not options.transpose else ()
    return Source(
        format="idx",
        items=RowItems.of(rows, shape, is_planar=False),
        labels=numbers,
        splits=splits_of_runs([(s, file.rows) for s, file in zip(splits, rows, strict=True)]),
        classes=table.classes,
        input_bytes=sum(idx.file.size for pair in pairs for idx in pair),
        warnings=table.warnings + notes,
        wrapper="" if tree.is_archive else prefix,
    )


def _pairs(tree: Tree, found: list[IdxFile]) -> list[tuple[IdxFile, IdxFile]]:
    # torchvision keeps each file both gzipped and unpacked.
    ordered = sorted(found, key=lambda idx: (not idx.is_gzip, idx.file.name))
    images = {idx.pair_name: idx for idx in ordered if len(idx.sides) > 1}
    labels = {idx.pair_name: idx for idx in ordered if len(idx.sides) == 1}
    if len(images) == len(labels) == 1 and split_within(*images) == split_within(*labels):
        return list(zip(images.values(), labels.values(), strict=True))
    for name in sorted(images.keys() ^ labels.keys()):
        lone, missing = (images[name], "labels") if name in images else (labels[name], "images")
        raise DataError(
            f"{tree.shown(lone.file.name)} has no IDX file of {missing} beside it",
            advice="Name a pair alike: train-images-idx3-ubyte and train-labels-idx1-ubyte.",
        )
    return [(images[name], labels[name]) for name in sorted(images, reverse=True)]


def _shape(tree: Tree, images: IdxFile) -> Shape:
    sides = (*images.sides[1:], 1)[:3]
    if images.dtype != ">u1" or len(sides) < 3 or sides[2] not in (1, 3, 4) or 0 in sides:
        raise DataError(
            f"{tree.shown(images.file.name)} holds {dimensions(images.sides)} values of type "
            f"{np.dtype(images.dtype).name}; images must be N×H×W or N×H×W×C, and uint8"
        )
    return sides[0], sides[1], sides[2]


def _read_labels(tree: Tree, labels: IdxFile, images: IdxFile, options: SourceOptions) -> Numbers:
    where, count = tree.shown(labels.file.name), labels.sides[0]
    if count != images.sides[0]:
        raise DataError(
            f"{where} holds {count:,} labels, but {images.file.name} holds "
            f"{images.sides[0]:,} images",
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
        place, size = local_bytes(tree.reader, idx.file, options.scratch), idx.file.size
    elif idx.size > options.max_bytes:
        raise DataError(f"{where} unpacks to {byte_size(idx.size)}, more than --max-bytes allows")
    else:
        place = spool(options.scratch, partial(_gunzip, tree.reader, idx, where)), 0
        size = os.path.getsize(place[0].path())
    if size != idx.size:
        raise DataError(
            f"{where} {'is cut' if size < idx.size else 'is longer than it says'}: its header "
            f"promises {dimensions(idx.sides)} values, which take {idx.size:,} bytes",
            advice=_AGAIN,
        )
    return place


def _gunzip(reader: Reader, idx: IdxFile, where: str, target: BinaryIO) -> None:
    try:
        with reader.open(idx.file) as packed, igzip.open(packed) as stream:  # type: ignore[no-untyped-call]
            copy(stream, target, idx.size + 1)
    except (EOFError, igzip.BadGzipFile, INFLATE_ERROR) as error:
        raise DataError(f"{where} is cut or damaged ({error})", advice=_AGAIN) from error
