"""Reads WebDataset: tar files in which a sample's members share a key, as in 17.jpg and 17.cls."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from recordsmith import storage
from recordsmith.dataset.naming import split_within
from recordsmith.errors import DataError
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of
from recordsmith.sources.detect.roles import marked_labels
from recordsmith.sources.detect.shards import find_shards, open_shard, splits_of_shards, wrapper_of
from recordsmith.sources.items import FileItems
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.registry import TARS
from recordsmith.sources.rows import RowOrigins, Rows, column_of
from recordsmith.sources.tables.cells import as_text
from recordsmith.sources.tables.columns import find_column, is_wanted, label_places, may_hold_labels
from recordsmith.sources.tree.files import Files, JoinedReader, Reader, Tree, joined_facts
from recordsmith.sources.tree.inventory import Inventory, Node
from recordsmith.sources.tree.tars import TarReader
from recordsmith.storage import Entry
from recordsmith.text import listed

_MOST_FIELD_BYTES = 1 << 20
_NOTES = r"(?i)(.*/)?(_.*|readme|licen[sc]e|class(es|names)|labels|info|metadata)"
"""Such a key is about the whole shard, and is not a sample that has lost its image."""
_BOX = r"[0-9]+( [-0-9.e]+){4,}"


class _Sample(NamedTuple):
    """Holds the files of one key by their fields, such as 'jpg' and 'cls'."""

    pictures: dict[str, Entry]
    others: dict[str, Entry]


class _SampleIndex:
    """Collects the samples of shards. It holds only the values that a later step could want."""

    def __init__(self, options: SourceOptions) -> None:
        self.options = options
        self.names: dict[str, bool] = {}
        """Each field, and each key of its JSON, maps to whether its values are held."""
        self.faults: dict[int, str] = {}
        self.has_folders = False
        self._cells: dict[str, list[Any]] = defaultdict(list)
        self._count = 0

    def cells(self, name: str) -> list[Any]:
        cells = self._cells[name]
        cells += [None] * (self._count - len(cells))
        return cells

    def add(self, inventory: Inventory) -> Files:
        """Add a shard, and return its images, in its own order."""
        nodes = [*inventory.root.all()]
        self.has_folders |= sum(bool(node.pictures) for node in nodes) > 1
        samples = [sample for node in nodes for sample in _samples(inventory, node)]
        samples.sort(key=lambda s: min(f.place for f in (s.pictures or s.others).values()))
        images = []
        for sample, contents in _with_contents(inventory.tree.reader, samples):
            image = self._image(sample, inventory.tree.location)
            images.append(image or next(iter(sample.others.values())))
            if image is None:
                self.faults[self._count] = "its sample has no image"
            elif image.name in inventory.tree.repeated:
                self.faults[self._count] = "its tar file holds several samples under this key"
            for field, content in contents.items():
                self._add_field(field, content)
            self._count += 1
        return Files.of(images)

    def _image(self, sample: _Sample, where: str) -> Entry | None:
        pictures, given = sample.pictures, self.options.path_column
        if given and not self._count:
            find_column([*pictures], given, where)
        if given:
            return pictures.get(given.lower())
        if len(pictures) > 1:
            names = listed(file.name for file in pictures.values())
            raise DataError(
                f"{where}: a sample has several images: {names}",
                advice=f"Choose one, as in --path-column {next(iter(pictures))}",
            )
        return next(iter(pictures.values()), None)

    def _add_field(self, field: str, content: bytes | None) -> None:
        is_json = field.rpartition(".")[2] == "json"
        if content is None or not (is_json or self._is_held(field)):
            self.names.setdefault(field, self._is_held(field))
            return
        try:
            value = json.loads(content) if is_json else _text(content)
        except (ValueError, RecursionError):
            self.faults[self._count] = f"its .{field} is not {'JSON' if is_json else 'UTF-8 text'}"
            return
        for name, cell in value.items() if isinstance(value, dict) else [(field, value)]:
            if self._is_held(name) and len(self._cells[name]) <= self._count:
                self.cells(name).append(cell)

    def _is_held(self, name: str) -> bool:
        if name not in self.names:
            is_marked = name in ("json", "txt") or name.rpartition(".")[2] == "cls"
            is_label = is_marked or may_hold_labels(name, self.options)
            self.names[name] = is_label or is_wanted(name, self.options)
        return self.names[name]


def _text(content: bytes) -> int | str:
    text = content.decode("utf-8-sig").strip()
    return int(text) if re.fullmatch("0|-?[1-9][0-9]{0,17}", text) else text


def _samples(inventory: Inventory, node: Node) -> list[_Sample]:
    pictures, names = node.pictures.entries(), set(node.pictures.names)
    entries = inventory.entries(node) if node.others else []
    others = [entry for entry in entries if entry.kind == "file" and entry.name not in names]
    has_dotted_keys = _has_dotted_keys(
        *([file.name.removeprefix(node.path) for file in files] for files in (pictures, others))
    )
    samples: dict[str, _Sample] = defaultdict(lambda: _Sample({}, {}))
    for file in (*pictures, *others):
        name = file.name.removeprefix(node.path)
        key, _, field = name.rpartition(".") if has_dotted_keys else name.partition(".")
        sample = samples[key or name]
        (sample.pictures if file.name in names else sample.others)[field.lower()] = file
    fields = {field for sample in samples.values() if sample.pictures for field in sample.others}
    return [
        sample
        for key, sample in samples.items()
        if sample.pictures or (fields & sample.others.keys() and not re.fullmatch(_NOTES, key))
    ]


def _has_dotted_keys(pictures: list[str], others: list[str]) -> bool:
    """Return whether keys hold dots, as in 'cat.1.jpg', and so must not end at the first dot."""
    if not others:
        return any(re.match(r"[^.]*\.[0-9].*\.", name) for name in pictures)
    own, beside = ({name.rpartition(".")[0] for name in names} for names in (pictures, others))
    return own <= beside and (beside - own).isdisjoint(name.partition(".")[0] for name in own)


def _with_contents(
    reader: Reader, samples: Sequence[_Sample]
) -> Iterator[tuple[_Sample, dict[str, bytes | None]]]:
    """Yield the content of each field, or None for one that is too large to be a label."""
    for start in range(0, len(samples), 64):
        some = samples[start : start + 64]
        small = [f for s in some for f in s.others.values() if f.size <= _MOST_FIELD_BYTES]
        contents = dict(zip(small, reader.read(small), strict=True))
        for sample in some:
            yield sample, {field: contents.get(file) for field, file in sample.others.items()}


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
    """Read a lone folder only if the files beside its images give several classes."""
    with suppress(DataError):
        rows = _read_one(inventory, context)
        labels = {as_text(cell) for name in rows.label_columns for cell in rows.columns[name]}
        return rows if len(labels - {""}) > 1 else None
    return None


def _read_one(inventory: Inventory, context: Context) -> Rows:
    tree, index = inventory.tree, _SampleIndex(context.options)
    files = index.add(inventory)
    own = storage.split(tree.location)[1].partition("?")[0] if tree.is_archive else ""
    wrapper = wrapper_of(tree, files.names)
    (split,) = splits_of_shards([wrapper + own], tree.location, context)
    items = FileItems(tree.reader, files, hidden=wrapper)
    return _rows(index, items, _splits(files.names, split), tree.location)


def _read_shards(tree: Tree, shards: list[Entry], context: Context) -> Rows:
    index, wrapper = _SampleIndex(context.options), wrapper_of(tree, [one.name for one in shards])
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
    items = FileItems(JoinedReader(tuple(readers)), Files(members, joined_facts(facts)))
    return _rows(index, items, splits, tree.location)


def _splits(members: Sequence[str], of_shard: str) -> list[str]:
    """Return each member's split: its folder's if the shard has several splits, or the shard's."""
    folders = [member.rpartition("/")[0] for member in members]
    own = {folder: split_within(folder) for folder in set(folders)}
    if len(set(own.values()) - {None}) < 2:
        return [of_shard] * len(members)
    return [own[folder] or of_shard for folder in folders]


def _rows(index: _SampleIndex, items: FileItems, splits: list[str], where: str) -> Rows:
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


def _label_field(index: _SampleIndex) -> list[str]:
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
    """Return whether text files hold labels, and not captions or boxes as most do."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    if any("\n" in text or re.fullmatch(_BOX, text) for text in texts):
        return False
    return 2 * len({text for text in texts if text.count(" ") > 1}) <= len(texts)
