"""Reads NumPy arrays of images and labels, in .npz files or as .npy files side by side."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from recordsmith.dataset.naming import split_word
from recordsmith.errors import DataError
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of
from recordsmith.sources.detect.roles import columns_to_load, marked_labels
from recordsmith.sources.detect.shards import find_shards, open_shard, splits_of_shards, wrapper_of
from recordsmith.sources.formats.arrays.npy import MAGIC, StoredArray, open_array
from recordsmith.sources.formats.arrays.pixels import read_pixels
from recordsmith.sources.registry import ARRAYS
from recordsmith.sources.rows import RowOrigins, Rows, column_of, repeated
from recordsmith.sources.stages.class_files import stated_classes
from recordsmith.sources.tables.cells import as_text
from recordsmith.sources.tables.columns import find_column
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import listed

_IMAGE_WORDS = {"x", "image", "images", "img", "imgs", "data", "pixels", "input", "inputs"}
_LABEL_WORDS = {"y", "label", "labels", "lbl", "lbls", "target", "targets"}
_FACT_WORDS = {"shape", "size", "sizes", "count", "counts", "mean", "std"}
_NAMELESS = "arr_[0-9]+"
"""`np.savez` gives such a name to an array that has none."""


class _NamedArray(NamedTuple):
    """An array, and what its name says."""

    array: StoredArray
    path: str
    """The path is spelled so that the split is a word of its own."""
    column: str
    """The column of 'train_coarse_labels.npy' is 'coarse_labels'."""

    @property
    def split(self) -> str | None:
        return split_word(self.path)

    @property
    def part(self) -> list[str]:
        """Return the numbers in its path, which tell the parts of a split apart."""
        return re.findall("[0-9]+", self.path)

    @property
    def is_labels(self) -> bool:
        return not _LABEL_WORDS.isdisjoint(self.column.split("_"))

    @property
    def may_choose_rows(self) -> bool:
        """Return whether it could hold the numbers of some images, or a flag for each."""
        is_other = self.is_labels or not _FACT_WORDS.isdisjoint(self.column.split("_"))
        return len(self.array.sides) == 1 and self.array.dtype.kind in "biu" and not is_other

    @property
    def is_class_names(self) -> bool:
        is_text = self.array.dtype.kind in "SU" and len(self.array.sides) == 1
        return is_text and self.column in ("classes", "class_names", "label_names")


def claims(search: Search) -> Iterator[Claim]:
    tree, file = search.tree, search.file
    if file and tree.reader.read([file], len(MAGIC))[0].startswith(MAGIC):
        yield Claim(Rank.CONTAINER, partial(_read_with_partners, tree, file))
    elif files := find_shards(search, ARRAYS):  # An .npz file is a zip archive, and so a tree.
        yield Claim(Rank.CONTAINER, partial(_read_files, tree, files), names_of(files))


def _read_files(tree: Tree, files: list[Entry], context: Context) -> Rows:
    wrapper = wrapper_of(tree, [file.name for file in files])
    arrays = [array for file in files for array in _arrays_in(tree, file, wrapper, context)]
    return read(arrays, tree.location, context)


def _read_with_partners(tree: Tree, file: Entry, context: Context) -> Rows:
    """Read one array of images, with the labels that lie beside it."""
    one = open_array(tree, file, tree.source_name(file.name, ""))
    if _named(one).is_labels:  # Or `pack *.npy` would take each image twice.
        raise DataError(
            f"{one.where} holds labels, and no images",
            advice="Give only the file of their images as SOURCE, or the folder of both.",
        )
    beside = [] if "?" in file.name else sorted(tree.children(""))
    partners = [f for f in beside if _is_partner(f.name, file.name) and f.kind == "file"]
    arrays = [one, *(open_array(tree, partner, partner.name) for partner in partners)]
    return read(arrays, tree.shown(file.name), context)


def _is_partner(name: str, of: str) -> bool:
    roles = _IMAGE_WORDS | _LABEL_WORDS
    rest, other = ([word for word in _words(n) if word not in roles] for n in (name, of))
    return name != of and rest == other


def _arrays_in(tree: Tree, file: Entry, wrapper: str, context: Context) -> list[StoredArray]:
    name = tree.source_name(file.name, wrapper)
    if name.lower().endswith(".npy"):
        return [open_array(tree, file, name)]
    archive = open_shard(tree, file, "an .npz file", context)
    members = sorted(entry for entry in archive.children("") if entry.name.endswith(".npy"))
    return [open_array(archive, member, f"{name}/{member.name}") for member in members]


def _words(name: str) -> list[str]:
    """Return 'x', 'train' and '1' for 'XTrain1', 'xtrain_1' and 'x-train-1'."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    name = re.sub(r"(?<![a-z])([xy]?)(train|test|valid|val)([xy]?)(?![a-z])", r"\1 \2 \3", name)
    return re.findall(r"t10k|[^\W\d_]+|[0-9]+", name)


def _named(array: StoredArray) -> _NamedArray:
    folder, key = posixpath.split(array.name.removesuffix(".npy"))
    if re.fullmatch(_NAMELESS, key):  # As in 'train-labels.npz'.
        words = _words(posixpath.basename(folder or array.where))
        column = next((w for w in words if w in _LABEL_WORDS and folder), key)
        return _NamedArray(array, re.sub("/?" + _NAMELESS + ".npy$", "", array.name), column)
    words = [word for word in _words(key) if not (split_word(word) or word.isdigit())]
    path = posixpath.join(folder.replace(".npz", " "), " ".join(_words(key)))
    return _NamedArray(array, path.replace(" /", " "), "_".join(words) or key)


def read(arrays: Sequence[StoredArray], where: str, context: Context) -> Rows:
    named, options = [*map(_named, arrays)], context.options
    class_names = {
        one.array.where: [*map(as_text, one.array.values(context).tolist())]
        for one in named
        if one.is_class_names
    }
    named = [one for one in named if not one.is_class_names]
    images = _images(named, where, options.path_column)
    paths = [one.path for one in images]
    if where.endswith(".npz") and not any(one.split for one in images):
        paths = [posixpath.basename(where)] * len(paths)  # 'test.npz' with 'images' and 'labels'.
    splits = splits_of_shards(paths, where, context)
    tables = [_columns_of(one, images, named, where) for one in images]

    names = [*dict.fromkeys(name for table in tables for name in table)]
    usual = [name for name in names if any(t[name].is_labels for t in tables if name in t)]
    labels = marked_labels(names, usual or _nameless(names), where, options)
    if not names and images[0].array.sides[2:] == (3,):
        raise DataError(f"{images[0].array.where} is one picture, not an array of them")
    items = read_pixels([one.array for one in images], context)
    cells: dict[str, list[Any]] = {n: [] for n in (*labels, *columns_to_load(names, options))}
    for one, table in zip(images, tables, strict=True):
        for name, column in cells.items():
            column += _cells(table.get(name), one.array, context)
    _note_unused(named, [*images, *(one for t in tables for one in t.values())], context)
    return Rows(
        format="npz",
        images=items,
        splits=repeated(splits, [one.array.sides[0] for one in images]),
        origins=RowOrigins(where),
        columns={name: column_of(column) for name, column in cells.items()},
        column_names=names,
        label_columns=labels,
        classes=stated_classes(class_names, context),
        input_bytes=sum(one.array.file.size for one in images),
    )


def _note_unused(
    named: Sequence[_NamedArray], used: Sequence[_NamedArray], context: Context
) -> None:
    """Note unused arrays that are named for a split. 'test_idx' may well hold images out."""
    taken = {one.array.name for one in used}
    unused = [one for one in named if one.array.name not in taken and one.split]
    if not unused:
        return
    may_hold_out = any(one.may_choose_rows for one in unused)
    note = context.doubt_splits if may_hold_out and not context.split else context.warn
    note(
        f"{listed(one.array.name for one in unused)}: named for a split that has no array of "
        "images, and not used. To keep the splits, save the arrays as x_train, y_train, x_test "
        "and y_test"
    )


def _nameless(names: list[str]) -> list[str]:
    return names if len(names) == 1 and re.fullmatch(_NAMELESS, names[0]) else []


def _images(named: Sequence[_NamedArray], where: str, given: str | None) -> list[_NamedArray]:
    if given:
        column = find_column([one.column for one in named], given, where)
        images = [one for one in named if one.column == column]
    else:
        images = _likeliest_images(named)
    if len({one.column for one in images}) != 1:
        for one in named:
            one.array.refuse_pickle()
        raise DataError(
            f"{where}: nothing tells which of these arrays hold the images and the labels",
            [f"{one.array.name}: {one.array.summary}" for one in named[:12]],
            "Save them as x_train, y_train, x_test and y_test, or name one of each with "
            "--path-column and --label-column.",
        )
    for one in images:
        one.array.refuse_pickle()
    if filled := [one for one in images if one.array.sides and one.array.sides[0]]:
        return filled
    raise DataError(f"{images[0].array.where} holds {images[0].array.summary}, and no images")


def _likeliest_images(named: Sequence[_NamedArray]) -> list[_NamedArray]:
    """Return the arrays most likely to be images, by their names and then by their shapes."""
    others = [one for one in named if not one.is_labels]
    called = [one for one in others if not _IMAGE_WORDS.isdisjoint(one.column.split("_"))]
    shaped = [one for one in others if len(one.array.sides) > 2]
    columns = {one.column for one in called} & {one.column for one in shaped}
    both = [one for one in called if one.column in columns]
    return both or called or shaped or [one for one in others if one.column == "arr_0"]


def _columns_of(
    one: _NamedArray, images: Sequence[_NamedArray], named: Sequence[_NamedArray], where: str
) -> dict[str, _NamedArray]:
    """Return the other arrays of its split, and of its part if the split has several."""
    rivals = [other for other in images if other.split == one.split]
    if len(twins := [other.array.name for other in rivals if other.part == one.part]) > 1:
        raise DataError(
            f"{where}: {listed(twins)} are images of the same split",
            advice="Give each dataset as a SOURCE of its own, or number the parts of one.",
        )
    columns: dict[str, _NamedArray] = {}
    for other in named:
        is_beside = other.split == one.split and (len(rivals) == 1 or other.part == one.part)
        if is_beside and other.column != one.column:
            first = columns.setdefault(other.column, other)
            if first is not other:
                raise DataError(
                    f"{where}: {first.array.name} and {other.array.name} both go with "
                    f"{one.array.name}",
                    advice="Keep one of them, or give the other a name of its own.",
                )
    return columns


def _cells(column: _NamedArray | None, images: StoredArray, context: Context) -> list[Any]:
    """Return a value for each image, or a row of them."""
    count = images.sides[0]
    if column is None:
        return [None] * count
    array, values = column.array, column.array.values(context)
    if array.sides == (1, count):  # As MATLAB has it.
        values = values.T
    if values.shape[:1] != (count,) or values.ndim > 2:
        raise DataError(
            f"{array.where} holds {array.summary}, and {images.name} holds {count:,} images",
            advice="Each image needs one value, or one row of values.",
        )
    return [*values] if values.ndim == 2 and values.shape[1] != 1 else values.ravel().tolist()
