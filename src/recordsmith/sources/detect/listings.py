"""Finds the text files that name a source's images, judging by their first lines."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN, in_split_order, split_within, split_word, usual_split
from recordsmith.options import MULTI_LABEL, REGRESSION
from recordsmith.sources.detect.box_columns import find_box_columns
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.columns import ColumnHints, find_columns
from recordsmith.sources.paths import image_id, stem_of
from recordsmith.sources.registry import LISTS, TABLES, is_parquet
from recordsmith.sources.stages.finder import Finder, finder_for
from recordsmith.sources.tables.cells import is_number
from recordsmith.sources.tables.columns import is_group_name
from recordsmith.sources.tables.lines import COMMENT, first_lines, separators
from recordsmith.sources.tables.table import TableColumns
from recordsmith.sources.tree.inventory import Inventory, Node
from recordsmith.sources.vocabulary import (
    is_submission,
    is_train_and_val,
    may_give_splits,
    means_splits,
    split_named,
    words_of,
)
from recordsmith.storage import Entry
from recordsmith.textfile import decode_text

_HEAD_BYTES = 1 << 16
_HEAD_ROWS = 500
_TABLES_TRIED, _TEXTS_TRIED = 20, 100
_FINDINGS = {"rule", "source", "twin"}
"""A findings file has the columns 'file' and 'label' too, and may be saved beside the images."""
_BOX_COLUMN = r"(.*\W)?(x_?min|bbox.*|boxes|objects)"

_Rows = list[list[str]]


class ImageList(NamedTuple):
    """A text file that names images of the source."""

    file: Entry
    split: str | None
    """Its own name, or that of its folder, stands for this split."""
    columns: TableColumns
    images: str | None
    """Its paths start from this folder. It is None if they lead nowhere."""
    has_boxes: bool
    options: dict[str, str]
    """It needs these flags and values, since its columns have no usual names."""

    @property
    def is_usable(self) -> bool:
        return self.images is not None and not self.has_boxes

    @property
    def is_split_table(self) -> bool:
        """Return whether it only gives each image's split."""
        return self.is_plain and self.columns.split is not None and not self.columns.labels

    @property
    def is_plain(self) -> bool:
        """Return whether it can be read without any option or doubt."""
        return self.is_usable and not (self.options or self.columns.doubt)


def _is_list(file: Entry) -> bool:
    """Return whether a file could list images, by its name."""
    is_text = file.kind == "file" and file.size > 0 and file.name.lower().endswith(LISTS)
    return is_text and not is_submission(file.name)


def top_tables(inventory: Inventory) -> list[Entry]:
    """Return the CSV and TSV files that lie nearest to the top."""
    files = [f for f in inventory.others() if f.name.lower().endswith(TABLES)]
    files = [f for f in files if not is_submission(f.name)]
    depth = min((file.name.count("/") for file in files), default=0)
    return [file for file in files if file.name.count("/") == depth][:_TABLES_TRIED]


def _possible_lists(inventory: Inventory) -> Iterator[Entry]:
    """Yield the files that may list images. A crowded folder has a text file for each image."""
    for node in inventory.root.all():
        files = [*filter(_is_list, node.others)]
        is_crowded = len(files) > _TEXTS_TRIED
        yield from (file for file in files if not is_crowded or usual_split(stem_of(file.name)))


def find_listings(search: Search) -> list[ImageList]:
    """Return the lists that are named for a split, or name most images of the tree or a split."""
    inventory = search.inventory
    if inventory is None or not (files := _not_joined(search, _possible_lists(inventory))):
        return []
    ids = set(map(image_id, inventory.root.picture_names()))
    files = [file for file in files if image_id(stem_of(file.name)) not in ids]  # Not of one image.
    files = sorted(files, key=lambda file: file.name.count("/"))[:_TEXTS_TRIED]
    found = (
        _listing(search, file, text, ids, folder.name)
        for file, text in zip(files, read_heads(search, files), strict=True)
        if (folder := _split_folder(inventory.root, file))
        and (split_named(file.name) or _is_long(file, text, folder))
    )
    return list(filter(None, found))


def listings_beside(search: Search, images: Iterable[str]) -> list[ImageList]:
    """Return the lists that lie beside a single file, are named for splits, and name its images."""
    files = sorted(e for e in search.tree.children("") if _is_list(e) and may_give_splits(e.name))
    files = _not_joined(search, [f for f in files if search.file and f.name != search.file.name])
    ids, files = {*map(image_id, images)} if files else set(), files[:_TEXTS_TRIED]
    pairs = zip(files, read_heads(search, files), strict=True)
    return list(filter(None, (_listing(search, file, text, ids, "") for file, text in pairs)))


def _not_joined(search: Search, files: Iterable[Entry]) -> list[Entry]:
    joined = {storage.absolute(table.where) for table in search.context.joined}
    shown = search.tree.shown
    return [f for f in files if not (joined and storage.absolute(shown(f.name)) in joined)]


def read_heads(search: Search, files: Sequence[Entry]) -> list[str]:
    """Return the beginning of each file as text."""
    heads = search.tree.reader.read(files, _HEAD_BYTES)
    return [
        "".join(islice(search.context.parquet_lines(search.tree, file), _HEAD_ROWS))
        if is_parquet(file.name)
        else decode_text(head, search.options.text_encoding)
        for file, head in zip(files, heads, strict=True)
    ]


def label_tables(search: Search) -> dict[Entry, TableColumns]:
    """Return the tables at the top of the tree that have a path and a label column."""
    files = _not_joined(search, top_tables(search.inventory) if search.inventory else [])
    is_held_out = search.context.split not in (None, TRAIN)
    hints = ColumnHints.of(search.context, labels_optional=is_held_out)
    found = zip(files, (find_columns(t, hints) for t in read_heads(search, files)), strict=True)
    tables = {file: columns for file, columns in found if columns and _is_label_table(columns)}
    # Beside a table that names its labels, columns of 0 and 1 are further facts.
    return {file: columns for file, columns in tables.items() if not columns.is_guessed} or tables


def _is_label_table(columns: TableColumns) -> bool:
    """Return whether the columns alone show a label table. Bare numbers without a header do not."""
    is_sure = columns.line > 0 or not columns.is_guessed
    return bool(columns.labels) and is_sure and not {*columns.names} >= _FINDINGS


def by_split(listings: Sequence[ImageList]) -> dict[str, list[ImageList]]:
    """Group the lists by split. 'trainval' stands for train unless each of the two has a list."""
    found = defaultdict(list)
    for listing in listings:
        if listing.split and listing.is_usable:
            found[listing.split].append(listing)
    if len(found.get(TRAIN, ())) > 1:
        wants_both = "val" not in found
        fitting = [one for one in found[TRAIN] if is_train_and_val(one.file.name) == wants_both]
        found[TRAIN] = fitting or found[TRAIN]
    return {split: found[split] for split in in_split_order(found)}


def one_for_each_split(listings: Sequence[ImageList]) -> list[ImageList]:
    """Return each split's list, or none if a split has several, such as one for each fold."""
    groups = by_split(listings).values()
    return [group[0] for group in groups] if all(len(group) == 1 for group in groups) else []


def _listing(
    search: Search, file: Entry, text: str, ids: Collection[str], folder: str
) -> ImageList | None:
    """Return a file's listing if it names images. `folder` is its split folder's name, if any."""
    options = search.options
    columns, needed = _columns(text, ColumnHints.of(search.context, labels_optional=True), ids)
    if columns is None or {*columns.names} >= _FINDINGS:
        return None
    rows = _data(text, columns.separator)
    if _are_numbered_splits(file.name, columns, rows):
        columns = columns._replace(labels=(), split=1)
    split = split_named(file.name) or split_within(folder)
    if columns.split is not None and means_splits(stem_of(file.name)):
        split = None  # list_eval_partition.txt is for all of them.
    elif not columns.labels and split != "test":
        needed |= _options_for_labels(columns, rows, options.task)
    elif options.task == "auto" and _has_label_lists(columns, rows):
        needed["--task"] = MULTI_LABEL
    paths, own = _naming(rows, columns.path, ids), search.context.split or split
    finder = finder_for(Finder(search.tree, options), paths, file.name, own)
    if finder is None and columns.is_bare and split and all("/" in path for path in paths):
        # The lists of the splits may lie deep down, while their paths start from the top.
        finder = finder_for(Finder(search.tree, options), paths, "", own)
    if finder is None and all(map(str.isdigit, paths)):
        return None  # Any table has small numbers, which may be the ids of images by chance.
    names_boxes = any(re.fullmatch(_BOX_COLUMN, name.lower()) for name in columns.names)
    has_boxes = names_boxes or find_box_columns(text, options) is not None
    return ImageList(file, split, columns, finder.folder if finder else None, has_boxes, needed)


def _columns(
    text: str, hints: ColumnHints, ids: Collection[str]
) -> tuple[TableColumns | None, dict[str, str]]:
    """Return the columns, if the paths among them name images, and any option that they need."""

    def names_images(columns: TableColumns | None) -> bool:
        return bool(columns and _naming(_data(text, columns.separator), columns.path, ids))

    columns = find_columns(text, hints)
    if columns is None and hints.given:  # They may be those of another table.
        columns = find_columns(text, hints._replace(path=None, labels=None, split=None))
    if names_images(columns):
        return columns, {}
    if (name := _path_name(text, ids)) is not None:
        columns = find_columns(text, hints._replace(path=name))
        return columns if names_images(columns) else None, {"--path-column": name}
    ids_alone = TableColumns("\t", 0, ["1"], 0, is_guessed=True, has_header=False)
    return ids_alone if names_images(ids_alone) else None, {}


def _are_numbered_splits(path: str, columns: TableColumns, rows: _Rows) -> bool:
    """Return whether a list's 0, 1 and 2 are splits. In 'train_split.txt' they are classes."""
    name = stem_of(path)
    is_for_all = split_word(name) in (None, "eval") or split_named(path) is None
    are_numbers = all(row[1:] in (["0"], ["1"], ["2"]) for row in rows)
    is_named = means_splits(name) and is_for_all and "label" not in name.lower()
    return is_named and are_numbers and columns.path == 0 and len(columns.names) == 2


def _path_name(text: str, ids: Collection[str]) -> str | None:
    """Return the header of a column that names images under an unusual one."""
    for rows in (_data(text, separator) for separator in separators(text)):
        for place, name in enumerate(rows[0] if rows else ()):
            paths = _naming(rows, place, ids)
            if paths and name and name not in paths and len(rows[0]) > 1:
                return name
    return None


def _naming(rows: _Rows, place: int, ids: Collection[str]) -> list[str]:
    """Return the column's cells that name images, if most do."""
    hits = [row[place] for row in rows if len(row) > place and image_id(row[place]) in ids]
    return [hit.replace("\\", "/") for hit in hits] if len(set(hits)) * 2 >= len(rows) else []


def _has_label_lists(columns: TableColumns, rows: _Rows) -> bool:
    return any("|" in row[n] for row in rows for n in columns.labels if n < len(row))


def _options_for_labels(columns: TableColumns, rows: _Rows, task: str) -> dict[str, str]:
    """Suggest a column with few values as the labels, or else a regression of the numbers."""
    free = {
        name: {row[place] for row in rows if len(row) > place} - {name}
        for place in columns.unused
        if (name := columns.names[place]) and not (is_group_name(name) or "id" in words_of(name))
    }
    few = [name for name, values in free.items() if len(values) <= max(3, len(rows) // 2)]
    words = {name for name in few if not any(map(is_number, free[name]))}
    numbers = {value for values in free.values() for value in values if is_number(value)}
    if not words and not all(map(str.isdigit, numbers)) and task == "auto":
        amounts = [name for name, values in free.items() if any(map(is_number, values))]
        return {"--task": REGRESSION, "--label-column": ",".join(amounts)}
    counts = [name for name in few if all(v.isdigit() or not is_number(v) for v in free[name])]
    label = min(counts, key=lambda name: (len(free[name]) < 2, name not in words), default=None)
    if label is None:
        return {}
    has_lists = task == "auto" and any("|" in value for value in free[label])
    return {"--label-column": label} | ({"--task": MULTI_LABEL} if has_lists else {})


def _is_long(file: Entry, head: str, folder: Node) -> bool:
    """Return whether the file has lines enough to name most images of the folder."""
    lines = len(head.splitlines()) * max(1, file.size / _HEAD_BYTES)
    # The size of a compressed file says little about its rows.
    return lines * 2 > folder.picture_count or (is_parquet(file.name) and lines >= _HEAD_ROWS)


def _split_folder(root: Node, file: Entry) -> Node:
    """Return the innermost split folder above the file, except one around all, or else the root."""
    found = node = root
    for name in posixpath.dirname(file.name).split("/"):
        node = next((inner for inner in node.folders if inner.name == name), node)
        is_part = usual_split(name) or node.picture_count < root.picture_count
        found = node if is_part and split_within(name) else found
    return found


def _data(text: str, separator: str) -> _Rows:
    return [cells for _, cells in first_lines(text, separator) if not cells[0].startswith(COMMENT)]
