"""The text files in a tree that name its images, judged by their first lines."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from recordsmith.dataset.naming import TRAIN, in_split_order, split_within, split_word, usual_split
from recordsmith.options import MULTI_LABEL, REGRESSION
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.folders.names import (
    may_give_splits,
    means_held_out,
    means_splits,
    words_of,
)
from recordsmith.sources.formats.table.column_names import given_columns, is_group_name
from recordsmith.sources.formats.table.finder import Finder
from recordsmith.sources.formats.table.header import find_columns, separators
from recordsmith.sources.formats.table.places import locate
from recordsmith.sources.formats.table.rows import COMMENT, TableColumns, first_lines
from recordsmith.sources.paths import stem_of, without_extension
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets.numbers import is_number
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.walk import TEXTS_TRIED, Node, Walk, is_list
from recordsmith.storage import Entry
from recordsmith.textfile import decode_text

HEAD_BYTES = 1 << 16
_FINDINGS = {"rule", "source", "twin"}
"""A findings file has the columns 'file' and 'label' too, and may be saved beside the images."""
_BOX_COLUMN = r"(.*\W)?(x_?min|bbox.*|boxes|objects)"

_Rows = list[list[str]]


class Listing(NamedTuple):
    file: Entry
    split: str | None
    """By its own name, or by that of its folder."""
    columns: TableColumns
    finder: Finder | None
    """None if its paths lead nowhere."""
    options: tuple[str, ...]
    """Those that it needs, since its columns have no usual names."""

    @property
    def has_boxes(self) -> bool:
        return has_box_columns(self.columns)

    @property
    def is_usable(self) -> bool:
        return self.finder is not None and not self.has_boxes

    @property
    def is_split_table(self) -> bool:
        """Whether it only gives each image's split."""
        return self.is_plain and self.columns.split is not None and not self.columns.labels

    @property
    def is_plain(self) -> bool:
        return self.is_usable and not (self.options or self.columns.doubt)


def find_listings(walk: Walk) -> list[Listing]:
    """Those that are named for a split, or name most of the images of the tree or their split."""
    files = walk.texts()
    texts = read_heads(walk.tree, files, walk.options)
    rows = (row for text in texts for one in separators(text) for row in _data(text, one))
    stems = [stem_of(file.name) for file in files]
    wanted = {*stems, *(_id(cell) for row in rows for cell in row)}
    present = wanted.intersection(map(_id, walk.root.picture_names()))
    found = (
        _listing(walk.tree, walk.options, file, text, present, _split_folder(walk, file).name)
        for file, stem, text in zip(files, stems, texts, strict=True)
        if stem not in present  # Or else it describes one image.
        and (split_named(file.name) or _is_long(walk, file, text))
    )
    return list(filter(None, found)) if present else []


def listings_beside(
    finder: Finder, table: str, images: Iterable[str], options: SourceOptions
) -> list[Listing]:
    """The files in a table's folder that are named for splits, and name these images."""
    tree, folder = finder.tree, posixpath.dirname(table)
    lists = sorted(e for e in finder.children(folder) if is_list(e) and may_give_splits(e.name))
    files = [entry._replace(name=posixpath.join(folder, entry.name)) for entry in lists]
    files = [file for file in files if file.name != table][:TEXTS_TRIED]
    if not files:
        return []
    texts = read_heads(tree, files, options)
    present = {*map(_id, images)}
    pairs = zip(files, texts, strict=True)
    found = (_listing(tree, options, file, text, present, "") for file, text in pairs)
    return list(filter(None, found))


def read_heads(tree: Tree, files: Sequence[Entry], options: SourceOptions) -> list[str]:
    heads = tree.reader.read(files, HEAD_BYTES)
    return [decode_text(head, options.text_encoding) for head in heads]


def has_box_columns(columns: TableColumns) -> bool:
    return any(re.fullmatch(_BOX_COLUMN, name.lower()) for name in columns.names)


def is_findings(columns: TableColumns) -> bool:
    return {*columns.names} >= _FINDINGS


def by_split(listings: Sequence[Listing]) -> dict[str, list[Listing]]:
    """'trainval' stands for train unless there is a list for each of the two."""
    found = defaultdict(list)
    for listing in listings:
        if listing.split and listing.is_usable:
            found[listing.split].append(listing)
    if len(found.get(TRAIN, ())) > 1:
        wants_trainval = "val" not in found
        fitting = [one for one in found[TRAIN] if is_for_two(one.file.name) == wants_trainval]
        found[TRAIN] = fitting or found[TRAIN]
    return {split: found[split] for split in in_split_order(found)}


def one_for_each_split(listings: Sequence[Listing]) -> list[Listing]:
    """Empty where a split has several, as the folds train1.txt to train10.txt are."""
    groups = by_split(listings).values()
    return [group[0] for group in groups] if all(len(group) == 1 for group in groups) else []


def split_named(path: str) -> str | None:
    stem = stem_of(path)
    if is_for_two(path):
        return TRAIN
    if means_held_out(stem):
        return "test"
    return split_within(stem) if len({*map(usual_split, words_of(stem))} - {None}) < 2 else None


def is_for_two(path: str) -> bool:
    """As 'trainval.txt' is."""
    return re.search(r"train[\W_]?val", posixpath.basename(path).lower()) is not None


def _listing(
    tree: Tree, asked: SourceOptions, file: Entry, text: str, present: Collection[str], folder: str
) -> Listing | None:
    """`folder` is the name of the split folder that it lies in, if any."""
    options = replace(asked, split="test")  # So that it may lack labels.
    columns, needed = find_columns(text, options), []
    if columns is None and given_columns(options):  # They may be those of another table.
        unnamed = replace(options, path_column=None, label_column=None, split_column=None)
        columns = find_columns(text, unnamed)
    if not (columns and _paths(text, columns, present)) and (name := _path_name(text, present)):
        columns = find_columns(text, replace(options, path_column=name))
        needed += ["--path-column", name]
    if columns is None or is_findings(columns) or not (paths := _paths(text, columns, present)):
        return None
    rows = _data(text, columns.separator)
    if _are_numbered_splits(file.name, columns, rows):
        columns = columns._replace(labels=(), split=1)
    split = split_named(file.name) or split_within(folder)
    if columns.split is not None and means_splits(stem_of(file.name)):
        split = None  # list_eval_partition.txt is for all of them.
    elif not columns.labels and split != "test":
        needed += _for_labels(columns, rows, asked)
    elif asked.task == "auto" and _has_label_lists(columns, rows):
        needed += ["--task", MULTI_LABEL]
    finder = locate(Finder(tree, options), paths, file.name, asked.split or split)
    if finder is None and all(map(str.isdigit, paths)):
        return None  # Any table has small numbers.
    return Listing(file, split, columns, finder, tuple(needed))


def _are_numbered_splits(path: str, columns: TableColumns, rows: _Rows) -> bool:
    """In 'train_split.txt' and 'split_labels.txt', such numbers are classes."""
    name = stem_of(path)
    is_for_all = split_word(name) in (None, "eval") or split_named(path) is None
    are_numbers = all(row[1:] in (["0"], ["1"], ["2"]) for row in rows)
    is_named = means_splits(name) and is_for_all and "label" not in name.lower()
    return is_named and are_numbers and columns.path == 0 and len(columns.names) == 2


def _paths(text: str, columns: TableColumns, present: Collection[str]) -> list[str]:
    return _naming(_data(text, columns.separator), columns.path, present)


def _path_name(text: str, present: Collection[str]) -> str | None:
    """Of a column that names images under a header that is not usual."""
    for rows in (_data(text, separator) for separator in separators(text)):
        for place, name in enumerate(rows[0] if rows else ()):
            paths = _naming(rows, place, present)
            if paths and name and name not in paths and len(rows[0]) > 1:
                return name
    return None


def _naming(rows: _Rows, place: int, present: Collection[str]) -> list[str]:
    """The column's cells that name images, if most do."""
    hits = [row[place] for row in rows if len(row) > place and _id(row[place]) in present]
    return [hit.replace("\\", "/") for hit in hits] if len(set(hits)) * 2 >= len(rows) else []


def _has_label_lists(columns: TableColumns, rows: _Rows) -> bool:
    return any("|" in row[n] for row in rows for n in columns.labels if n < len(row))


def _for_labels(columns: TableColumns, rows: _Rows, asked: SourceOptions) -> list[str]:
    """The options for the first column of a few words; or else for the numbers."""
    free = {
        name: {row[place] for row in rows if len(row) > place} - {name}
        for place, name in enumerate(columns.names)
        if name
        and place not in columns.used
        and not (is_group_name(name) or "id" in words_of(name))
    }
    few = [name for name, values in free.items() if len(values) <= max(3, len(rows) // 2)]
    words = [name for name in few if not any(map(is_number, free[name]))]
    numbers = {value for values in free.values() for value in values if is_number(value)}
    if not words and not all(map(str.isdigit, numbers)) and asked.task == "auto":
        return ["--task", REGRESSION]
    counts = [name for name in few if all(v.isdigit() or not is_number(v) for v in free[name])]
    label = min(counts, key=lambda name: (len(free[name]) < 2, name not in words), default=None)
    if label is None:
        return []
    has_lists = asked.task == "auto" and any("|" in value for value in free[label])
    return ["--label-column", label, *(["--task", MULTI_LABEL] if has_lists else [])]


def _is_long(walk: Walk, file: Entry, head: str) -> bool:
    """Whether it has lines enough to name most images of its split, judging by its head."""
    lines = len(head.splitlines()) * max(1, file.size / HEAD_BYTES)
    return lines * 2 > _split_folder(walk, file).picture_count


def _split_folder(walk: Walk, file: Entry) -> Node:
    """The innermost above the file; or the root. 'my_test' around all the images is none."""
    above = [node for node in walk.root.all() if file.name.startswith(node.path)]
    total = walk.root.picture_count
    parts = [node for node in above if usual_split(node.name) or node.picture_count < total]
    return [walk.root, *(node for node in parts if split_within(node.name))][-1]


def _data(text: str, separator: str) -> _Rows:
    return [cells for _, cells in first_lines(text, separator) if not cells[0].startswith(COMMENT)]


def _id(path: str) -> str:
    """The same for all the ways in which a list may name an image."""
    return nfc(without_extension(path[max(path.rfind("/"), path.rfind("\\")) + 1 :]))
