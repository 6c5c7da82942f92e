"""Reads MNIST-style pairs of IDX files, gzipped or not."""

import io
import math
import os
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import BinaryIO, NamedTuple

import numpy as np

from recordsmith.dataset.naming import TRAIN, in_split_order, split_within, split_word
from recordsmith.errors import DataError
from recordsmith.images.identify import describe
from recordsmith.options import Shape
from recordsmith.sources.advice import AGAIN, pack_command
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of
from recordsmith.sources.items import RowFile, RowItems
from recordsmith.sources.paths import common_folder
from recordsmith.sources.rows import ClassNames, RowOrigins, Rows, repeated
from recordsmith.sources.tree.files import Numbers, Reader, Tree, local_bytes
from recordsmith.sources.tree.inflating import INFLATE_ERROR, inflated
from recordsmith.sources.tree.scratch import Blob, spool
from recordsmith.storage import Entry
from recordsmith.text import byte_size, dimensions, listed
from recordsmith.tfrecord.compression import GZIP_MAGIC, Inflater

_HEAD_BYTES = 2048
_TYPES = {0x08: ">u1", 0x09: ">i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_ROLE_WORDS = r"images?|imgs?|labels?|lbls?|idx\d|u?byte|int|\.gz$|[-_. ]"


class IdxFile(NamedTuple):
    file: Entry
    is_gzip: bool
    dtype: str
    sides: tuple[int, ...]

    @property
    def rows(self) -> int:
        return self.sides[0]

    @property
    def header_bytes(self) -> int:
        return 4 + 4 * len(self.sides)

    @property
    def size(self) -> int:
        """Return the unpacked size that the header promises."""
        return self.header_bytes + math.prod(self.sides) * np.dtype(self.dtype).itemsize

    @property
    def pair_name(self) -> str:
        return re.sub(_ROLE_WORDS, "", self.file.name.lower())

    @property
    def variant(self) -> str:
        """Return a name that is the same for all the splits of a dataset."""
        return self.pair_name.replace(split_word(self.file.name) or "", "")

    @property
    def is_labels(self) -> bool:
        return len(self.sides) == 1 or (len(self.sides) == 2 and "label" in self.file.name.lower())


class Pair(NamedTuple):
    images: IdxFile
    labels: IdxFile | None


def _with_partner(tree: Tree, one: IdxFile) -> list[IdxFile]:
    files = [entry for entry in sorted(tree.children("")) if entry.kind == "file"]
    alike = [file for file in files if one._replace(file=file).pair_name == one.pair_name]
    others = _find_files(tree, alike)
    return [one, *(other for other in others if other.is_labels != one.is_labels)]


def _find_files(tree: Tree, files: Sequence[Entry]) -> list[IdxFile]:
    """Find IDX files by their content. Of copies at several depths, the topmost is taken."""
    files = files[:1000]
    found = []
    for file, head in zip(files, tree.reader.read(files, _HEAD_BYTES), strict=True):
        is_gzip = head.startswith(GZIP_MAGIC)
        plain = Inflater(io.BytesIO(head).read, "gzip").read(20) if is_gzip else head
        # The header: two zeros, the type's code, the number of sides, and the sides.
        rank = plain[3] if len(plain) >= 8 and plain[:2] == b"\0\0" and plain[2] in _TYPES else 0
        is_named = re.search(r"idx\d.?ubyte(\.gz)?$", file.name)
        if 1 <= rank <= 4 and len(plain) >= 4 + 4 * rank and (is_named or not _is_cifar(file)):
            sides = struct.unpack_from(f">{rank}I", plain, 4)
            found.append(IdxFile(file, is_gzip, _TYPES[plain[2]], sides))
        elif is_named:
            what = describe(head) if not is_gzip else None
            message = f"is {what}, not an IDX file" if what else "has no sound IDX header"
            raise DataError(f"{tree.shown(file.name)} {message}", advice=AGAIN)
    depth = min((idx.file.name.count("/") for idx in found), default=0)
    return [idx for idx in found if idx.file.name.count("/") == depth]


def _is_cifar(file: Entry) -> bool:
    """Return whether a file has CIFAR's name and size, since such a file can begin like IDX."""
    return file.name.endswith(".bin") and (file.size % 3073 == 0 or file.size % 3074 == 0)


def _find_pairs(tree: Tree, found: list[IdxFile], *, needs_labels: bool) -> list[Pair]:
    # torchvision keeps each file both gzipped and unpacked.
    ordered = sorted(found, key=lambda idx: (not idx.is_gzip, idx.file.name))
    images = {idx.pair_name: idx for idx in ordered if not idx.is_labels}
    labels = {idx.pair_name: idx for idx in ordered if idx.is_labels}
    if len(images) == len(labels) == 1 and split_within(*images) == split_within(*labels):
        return list(map(Pair, images.values(), labels.values()))
    for name in sorted(images.keys() ^ labels.keys()):
        lone, missing = (images[name], "labels") if name in images else (labels[name], "images")
        if needs_labels or labels:
            raise DataError(
                f"{tree.shown(lone.file.name)} holds {dimensions(lone.sides)} values, and has no "
                f"IDX file of {missing} beside it",
                advice="Name a pair alike: train-images-idx3-ubyte and train-labels-idx1-ubyte.",
            )
    return [Pair(images[name], labels.get(name)) for name in sorted(images, reverse=True)]


def _commands_for_variants(tree: Tree, images: Sequence[IdxFile]) -> Iterator[str]:
    """Yield a command for each set of files whose names differ only in the split."""
    variants: dict[str, dict[str, str]] = defaultdict(dict)
    for idx in sorted(images):
        variants[idx.variant][split_within(idx.file.name) or TRAIN] = idx.file.name
    for files in variants.values():
        yield pack_command(tree, [(split, files[split]) for split in in_split_order(files)])


def _other_splits(tree: Tree, one: IdxFile) -> list[IdxFile]:
    """Return the files of images that lie beside this one, and belong to the same dataset."""
    beside = (one._replace(file=entry) for entry in tree.children("") if entry.kind == "file")
    alike = [i.file for i in beside if i.variant == one.variant and i.pair_name != one.pair_name]
    with suppress(DataError):  # They were not asked for, so they may be damaged.
        return [idx for idx in _find_files(tree, alike) if not idx.is_labels]
    return []


def claims(search: Search) -> Iterator[Claim]:
    if found := _find_files(search.tree, search.files):
        names = names_of(idx.file for idx in found)
        one = partial(_read_with_partner, search.tree, found[0])
        yield Claim(
            Rank.CONTAINER, one if search.file else partial(read, search.tree, found), names
        )


def _read_with_partner(tree: Tree, one: IdxFile, context: Context) -> Rows:
    found = _with_partner(tree, one)
    if not context.split and (others := _other_splits(tree, one)):
        images = [*others, *(idx for idx in found if not idx.is_labels)]
        command = next(_commands_for_variants(tree, images))
        context.warn(f"{others[0].file.name} holds another split. To pack them together: {command}")
    return read(tree, found, context)


def read(tree: Tree, found: list[IdxFile], context: Context) -> Rows:
    pairs = _find_pairs(tree, found, needs_labels=not (context.labels_optional or context.joined))
    prefix = common_folder(pair.images.file.name for pair in pairs)
    shapes = {_shape(tree, images) for images, _ in pairs}
    if len(shapes) > 1:
        raise DataError(
            f"{tree.location}: the images differ: {listed(map(dimensions, shapes))}",
            advice="Give each file of images as a SOURCE of its own.",
        )
    shape = shapes.pop()

    rows, stored = [], []
    splits: dict[str, str] = {}
    for images, labels in pairs:
        name = images.file.name
        split = split_within(name.removeprefix(prefix)) or TRAIN
        if splits.setdefault(split, name) != name:
            raise DataError(
                f"{tree.shown(splits[split])} and {name} are both images for the split {split}",
                list(_commands_for_variants(tree, [pair.images for pair in pairs])),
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
    """Inflate a file, and stop as soon as it proves longer than its header says."""
    try:
        with reader.open(idx.file) as packed:
            for block in inflated(packed):
                target.write(block)
                if target.tell() > idx.size:
                    break
    except (EOFError, INFLATE_ERROR) as error:
        raise DataError(f"{where} is cut or damaged ({error})", advice=AGAIN) from error
