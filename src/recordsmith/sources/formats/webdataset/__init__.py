"""WebDataset: tar files in which the members of one sample share a key, as 17.jpg and 17.cls do."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from recordsmith import storage
from recordsmith.dataset.naming import split_within
from recordsmith.errors import DataError
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of
from recordsmith.sources.detect.roles import marked_labels
from recordsmith.sources.detect.shards import (
    find_shards,
    missing_shards,
    open_shard,
    splits_of_shards,
    wrapper_of,
)
from recordsmith.sources.formats.webdataset.members import SampleIndex
from recordsmith.sources.items import FileItems
from recordsmith.sources.registry import TARS
from recordsmith.sources.rows import RowOrigins, Rows, column_of
from recordsmith.sources.tables.cells import as_text
from recordsmith.sources.tables.columns import label_places
from recordsmith.sources.tree.files import Files, Tree
from recordsmith.sources.tree.inventory import Inventory
from recordsmith.sources.tree.joined import JoinedReader, joined_facts
from recordsmith.sources.tree.tars import TarReader
from recordsmith.storage import Entry

_BOX = r"[0-9]+( [-0-9.e]+){4,}"


def claims(search: Search) -> Iterator[Claim]:
    """Claim a folder of shards, or one shard, which may have been unpacked."""
    inventory = search.inventory
    if shards := find_shards(search, TARS):
        yield Claim(Rank.CONTAINER, partial(_read_shards, search.tree, shards), names_of(shards))
    elif inventory is None or not inventory.root.has_pictures:
        return
    elif not search.is_auto or _has_side_files(inventory, ("cls", "class", "label")):
        yield Claim(Rank.LABEL_FILES, partial(_read_one, inventory))
    elif isinstance(search.tree.reader, TarReader) and _has_side_files(inventory, ("json", "txt")):
        read = _read_one if inventory.root.pictures else _read_if_several_classes
        yield Claim(Rank.CONTAINER, partial(read, inventory))


def _has_side_files(inventory: Inventory, fields: tuple[str, ...]) -> bool:
    """Return whether a file with one of these extensions lies beside an image of its name."""
    for node in inventory.root.all():
        names = (file.name for file in node.others)
        keys = {_key(name) for name in names if name.rpartition(".")[2].lower() in fields}
        if keys and not keys.isdisjoint(map(_key, node.pictures.names)):
            return True
    return False


def _key(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _read_if_several_classes(inventory: Inventory, context: Context) -> Rows | None:
    """A lone folder of images is one class, unless the files beside them tell several."""
    with suppress(DataError):
        rows = _read_one(inventory, context)
        labels = {as_text(cell) for name in rows.label_columns for cell in rows.columns[name]}
        return rows if len(labels - {""}) > 1 else None
    return None


def _read_one(inventory: Inventory, context: Context) -> Rows:
    tree, index = inventory.tree, SampleIndex(context.options)
    files = index.add(inventory)
    own = storage.split(tree.location)[1].partition("?")[0] if tree.is_archive else ""
    wrapper = wrapper_of(tree, files.names)
    (split,) = splits_of_shards([wrapper + own], tree.location, context)
    items = FileItems(tree.reader, files, hidden=wrapper)
    return _rows(index, items, _splits(files.names, split), tree.location)


def _read_shards(tree: Tree, shards: list[Entry], context: Context) -> Rows:
    index, wrapper = SampleIndex(context.options), wrapper_of(tree, [one.name for one in shards])
    names = [tree.source_name(shard.name, wrapper) for shard in shards]
    own_splits = splits_of_shards(names, tree.location, context)
    readers, members, facts, splits = [], [], [], []
    for shard, name, split in zip(shards, names, own_splits, strict=True):
        archive = open_shard(tree, shard, "a tar file", context)
        files = index.add(context.inventory(archive))
        splits += _splits(files.names, split)
        members += [f"{name}/{member}" for member in files.names]  # Keys may repeat.
        readers.append(archive.reader)
        facts.append(files.facts)
    context.warn(*missing_shards(names))
    items = FileItems(JoinedReader(tuple(readers)), Files(members, joined_facts(facts)))
    return _rows(index, items, splits, tree.location)


def _splits(members: Sequence[str], of_shard: str) -> list[str]:
    """A shard may have a folder for each split."""
    folders = [member.rpartition("/")[0] for member in members]
    own = {folder: split_within(folder) for folder in set(folders)}
    if len(set(own.values()) - {None}) < 2:
        return [of_shard] * len(members)
    return [own[folder] or of_shard for folder in folders]


def _rows(index: SampleIndex, items: FileItems, splits: list[str], where: str) -> Rows:
    options, names = index.options, [*index.names]
    if not len(items):
        raise DataError(f"{where}: its tar files hold no images")
    labels = marked_labels(names, _label_field(index), where, options)
    labels = labels or tuple(names[n] for n in label_places(names, options.label_columns))
    is_told = options.label_pattern or options.label_column or options.match or options.join
    if index.has_folders and not (labels or is_told):
        raise DataError(
            f"{where}: the images lie in folders, and no file beside them gives their labels",
            advice="If the folders are the classes, give each tar file as a SOURCE of its own, "
            "as in train=a.tar test=b.tar",
        )
    return Rows(
        format="webdataset",
        images=items,
        splits=column_of(splits),
        origins=RowOrigins(where),
        faults=index.faults,
        columns={n: column_of(index.cells(n)) for n, is_held in index.names.items() if is_held},
        column_names=names,
        label_columns=labels,
    )


def _label_field(index: SampleIndex) -> list[str]:
    """Return the field with the labels, or none if a usual name among the JSON's keys will do."""
    names = [*index.names]
    if "cls" in names:
        return ["cls"]
    if label_places(names, None):
        return []
    if dotted := [name for name in names if name.endswith(".cls")]:
        return dotted
    whole = [name for name in names if name in ("json", "txt")]
    return sorted(name for name in whole if _are_labels(index.cells(name)))[:1]


def _are_labels(cells: list[Any]) -> bool:
    """Most of the text files beside images are captions, or boxes."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    if any("\n" in text or re.fullmatch(_BOX, text) for text in texts):
        return False
    return 2 * len({text for text in texts if text.count(" ") > 1}) <= len(texts)
