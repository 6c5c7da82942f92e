"""Reads CIFAR-10 and CIFAR-100 batches, binary or Python, and other images in their layout."""

import math
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.naming import TRAIN, split_within
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.images.types import Array
from recordsmith.options import Shape
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of
from recordsmith.sources.formats.cifar import pickles
from recordsmith.sources.formats.cifar.sizes import (
    CIFAR_SHAPE,
    LABEL_BYTES,
    TITLES,
    check_pickled_size,
    check_sizes,
    row_bytes,
    variants_of,
)
from recordsmith.sources.items import RowFile, RowItems
from recordsmith.sources.paths import common_folder
from recordsmith.sources.rows import ClassNames, RowOrigins, Rows, repeated
from recordsmith.sources.stages.class_files import parse_classes, told_apart
from recordsmith.sources.tree.files import Tree, local_bytes
from recordsmith.sources.tree.scratch import Blob, spool
from recordsmith.storage import Entry
from recordsmith.text import listed

_META = {"cifar10": "batches.meta.txt", "cifar100": "fine_label_names.txt"}
_PYTHON_META = ("batches.meta", "meta")
_PYTHON_NAMES = r"data_batch_\d+|test_batch|train|test"
_NOTE_EXTENSIONS = (".txt", ".md", ".csv", ".tsv", ".json", ".py")
_BYTES_AT_ONCE = 1 << 20


class _Batches(NamedTuple):
    variant: str
    files: list[RowFile]
    labels: list[Array]
    class_names: dict[int, str]


def claims(search: Search) -> Iterator[Claim]:
    if search.is_auto and search.inventory and search.inventory.root.picture_folders:
        return
    if batches := _find_batches(search.tree, search.files, search.options.source_format):
        # --shape is for TFRecords too, and those can have the name or the size of a batch.
        rank = Rank.DOUBTFUL_CONTAINER if search.options.shape else Rank.CONTAINER
        yield Claim(rank, partial(read, search.tree, batches), names_of(batches))


def _find_batches(tree: Tree, files: Sequence[Entry], asked: str) -> list[Entry]:
    """Return the files that are meant as batches, including damaged ones."""
    files = [file for file in files if posixpath.basename(file.name) not in _PYTHON_META]
    binary = [file for file in files if file.name.lower().endswith(".bin")]
    heads = tree.reader.read(files[:1000], HEAD_BYTES) if not binary else []
    python, sized = [], []
    for file, head in zip(files, heads, strict=False):
        if pickles.is_pickle(head) or re.fullmatch(_PYTHON_NAMES, posixpath.basename(file.name)):
            python.append(file)
        elif describe(head) is None or (describe(head) == "text" and _is_binary_batch(file)):
            sized.append(file)
    is_cifar = asked in LABEL_BYTES or any(variants_of([file]) for file in sized)
    return sorted(binary or python or (sized if is_cifar else []), key=_natural_order)


def _is_binary_batch(file: Entry) -> bool:
    """Tell a binary batch by its name or size, since its bytes can look like text."""
    name = file.name.lower()
    return name.endswith(".bin") or (
        bool(variants_of([file])) and not name.endswith(_NOTE_EXTENSIONS)
    )


def read(tree: Tree, files: list[Entry], context: Context) -> Rows:
    prefix = common_folder(file.name for file in files)
    splits = [split_within(file.name.removeprefix(prefix)) or TRAIN for file in files]
    _refuse_copies(tree, files, splits)
    is_python = pickles.is_pickle(tree.reader.read(files[:1], 3)[0])
    batches = (_read_python if is_python else _read_binary)(tree, files, prefix, context)
    rows = [file._replace(name=tree.source_name(file.name, prefix)) for file in batches.files]
    return Rows(
        format=batches.variant,
        images=RowItems.of(rows, _shape(context), is_planar=True),
        splits=repeated(splits, [file.rows for file in rows]),
        origins=RowOrigins(tree.location),
        columns={"label": np.concatenate(batches.labels, dtype=np.int64)},
        label_columns=("label",),
        classes=ClassNames(names=batches.class_names),
        input_bytes=sum(file.size for file in files),
        wrapper="" if tree.is_archive else prefix,
    )


def _refuse_copies(tree: Tree, files: list[Entry], splits: list[str]) -> None:
    first: dict[tuple[str, str], Entry] = {}
    for file, split in zip(files, splits, strict=True):
        other = first.setdefault((split, posixpath.basename(file.name)), file)
        if other is not file:
            raise DataError(
                f"{tree.location} holds two sets of batches: {other.name} and {file.name}",
                advice="Give the folder of one of them as SOURCE.",
            )


def _natural_order(file: Entry) -> list[str | int]:
    return [int(p) if n % 2 else p for n, p in enumerate(re.split("([0-9]+)", file.name))]


def _shape(context: Context) -> Shape:
    return context.options.given_shape or CIFAR_SHAPE


def _is_coarse(variant: str, context: Context) -> bool:
    return variant == "cifar100" and context.options.labels == "coarse"


def _read_binary(tree: Tree, files: list[Entry], prefix: str, context: Context) -> _Batches:
    places = [local_bytes(tree.reader, file, context.scratch) for file in files]
    variant, shape = _choose_variant(tree, files, places[0], prefix, context), _shape(context)
    check_sizes(tree, files, variant, shape)
    is_coarse, stride = _is_coarse(variant, context), row_bytes(variant, shape)
    row_files = [
        RowFile(name, stamp, blob, offset + LABEL_BYTES[variant], stride, size // stride)
        for (name, _, size, stamp, _), (blob, offset) in zip(files, places, strict=True)
    ]
    meta = tree.find(prefix + ("coarse_label_names.txt" if is_coarse else _META[variant]))
    labels = [
        _label_columns(*place, file.rows, variant, shape)[:, 0 if is_coarse else -1]
        for place, file in zip(places, row_files, strict=True)
    ]
    if not meta:
        return _Batches(variant, row_files, labels, {})
    stored = np.flatnonzero(np.bincount(np.concatenate(labels))).tolist()
    names = parse_classes(context.text(tree, meta), tree.shown(meta.name), stored=stored)
    return _Batches(variant, row_files, labels, names)


def _choose_variant(
    tree: Tree, files: list[Entry], first: tuple[Blob, int], prefix: str, context: Context
) -> str:
    asked, shape = context.options.source_format, _shape(context)
    if asked in LABEL_BYTES:
        return asked
    declared = [variant for variant, meta in _META.items() if tree.find(prefix + meta)]
    if len(declared) == 1:
        return declared[0]

    def first_labels(variant: str) -> Array:
        rows = min(files[0].size // row_bytes(variant, shape), 2048)
        return _label_columns(*first, rows, variant, shape)

    # One cut file must not hide what the others are.
    sound = next(([file] for file in files if variants_of([file], shape)), files)
    fitting = variants_of(files, shape) or variants_of(sound, shape)
    if not fitting:
        return "cifar10"  # `check_sizes` will say what is wrong.
    if fitting == ["cifar10"]:
        # Images without labels may have the same size, and begin with too many different bytes.
        is_doubtful = all(file.size % math.prod(shape) == 0 for file in files)
        if not is_doubtful or len(set(first_labels("cifar10")[:, 0])) <= 128:
            return "cifar10"
    elif not variants_of(files[:1], shape) or _is_two_level(first_labels("cifar100")):
        return "cifar100"
    elif "cifar10" in fitting:
        return "cifar10"
    raise DataError(
        f"{tree.shown(files[0].name)} has the size of {TITLES[fitting[-1]]} rows, but what stands "
        "first in them does not look like labels; it may be cut, or hold rows without labels",
        advice=f"If it is sound, give --source-format {fitting[-1]}.",
    )


def _is_two_level(columns: Array) -> bool:
    """Return whether each fine label belongs to one coarse label, as in CIFAR-100."""
    return len(set(map(tuple, columns.tolist()))) == len(set(columns[:, 1].tolist()))


def _label_columns(blob: Blob, offset: int, rows: int, variant: str, shape: Shape) -> Array:
    """Return the bytes before each image: its label, or its coarse and its fine one."""
    columns, stride = np.empty((rows, LABEL_BYTES[variant]), np.uint8), row_bytes(variant, shape)
    buffer = np.empty((_BYTES_AT_ONCE // stride + 1, stride), np.uint8)
    with open(blob.path(), "rb") as file:
        file.seek(offset)
        for start in range(0, rows, len(buffer)):
            part = buffer[: rows - start]
            file.readinto(part.data)
            columns[start : start + len(part)] = part[:, : columns.shape[1]]
    return columns


def _read_python(tree: Tree, files: list[Entry], prefix: str, context: Context) -> _Batches:
    row_files, labels, variants = [], [], {}
    for file in files:
        where = tree.shown(file.name)
        if file.size > context.options.byte_limit:
            raise DataError(f"{where} must be read whole, and is larger than --max-bytes allows")
        images, fine, coarse = pickles.read_batch(tree.reader, file, where)
        check_pickled_size(images.shape[1], _shape(context), where)
        variant = "cifar10" if coarse is None else "cifar100"
        variants[variant] = where
        blob = spool(context.scratch, partial(pickles.write_images, tree.reader, file))
        blob.write(images.tofile)
        row_files.append(RowFile(file.name, file.stamp, blob, 0, images.shape[1], len(images)))
        labels.append(coarse if coarse is not None and _is_coarse(variant, context) else fine)
    if len(variants) > 1 or context.options.source_format not in ("auto", variant):
        found = listed(f"{where} is {TITLES[name]}" for name, where in variants.items())
        raise DataError(
            f"wrong variant: {found}",
            advice="Keep one variant in a folder, and leave out --source-format.",
        )
    meta = next(filter(None, (tree.find(prefix + name) for name in _PYTHON_META)), None)
    if meta is None:
        return _Batches(variant, row_files, labels, {})
    level = "coarse_" if _is_coarse(variant, context) else "fine_"
    key = "label_names" if variant == "cifar10" else f"{level}label_names"
    names = pickles.read_names(tree.reader, meta, tree.shown(meta.name), key)
    return _Batches(variant, row_files, labels, told_apart(dict(enumerate(names)), context))
