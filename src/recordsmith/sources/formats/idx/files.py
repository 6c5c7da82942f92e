"""Finds the IDX files, and tells which of them belong together."""

import io
import math
import re
import struct
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.naming import TRAIN, in_split_order, split_within, split_word
from recordsmith.errors import DataError
from recordsmith.images.identify import describe
from recordsmith.sources.advice import AGAIN, pack_command
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import dimensions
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


def with_partner(tree: Tree, one: IdxFile) -> list[IdxFile]:
    files = [entry for entry in sorted(tree.children("")) if entry.kind == "file"]
    alike = [file for file in files if one._replace(file=file).pair_name == one.pair_name]
    others = find_files(tree, alike)
    return [one, *(other for other in others if other.is_labels != one.is_labels)]


def find_files(tree: Tree, files: Sequence[Entry]) -> list[IdxFile]:
    """Go by content. Some downloads have copies at several depths, and the topmost is taken."""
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
    """A dark CIFAR image of class 0 can begin like an IDX header."""
    return file.name.endswith(".bin") and (file.size % 3073 == 0 or file.size % 3074 == 0)


def find_pairs(tree: Tree, found: list[IdxFile], *, needs_labels: bool) -> list[Pair]:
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


def commands_for_variants(tree: Tree, images: Sequence[IdxFile]) -> Iterator[str]:
    """Yield a command for each set of files whose names differ only in the split."""
    variants: dict[str, dict[str, str]] = defaultdict(dict)
    for idx in sorted(images):
        variants[idx.variant][split_within(idx.file.name) or TRAIN] = idx.file.name
    for files in variants.values():
        yield pack_command(tree, [(split, files[split]) for split in in_split_order(files)])


def other_splits(tree: Tree, one: IdxFile) -> list[IdxFile]:
    """Return the files of images that lie beside this one, and belong to the same dataset."""
    beside = (one._replace(file=entry) for entry in tree.children("") if entry.kind == "file")
    alike = [i.file for i in beside if i.variant == one.variant and i.pair_name != one.pair_name]
    with suppress(DataError):  # They were not asked for, so they may be damaged.
        return [idx for idx in find_files(tree, alike) if not idx.is_labels]
    return []
