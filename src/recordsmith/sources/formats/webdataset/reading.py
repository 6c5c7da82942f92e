"""WebDataset: tar files in which the members of one sample share a key, as 17.jpg and 17.cls do."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from recordsmith import storage
from recordsmith.dataset.naming import split_within
from recordsmith.errors import DataError
from recordsmith.sources.formats.annotated import has_side_files
from recordsmith.sources.formats.samples import Samples, choose_columns, source_of
from recordsmith.sources.formats.shards import (
    TARS,
    find_shards,
    missing_shards,
    open_shard,
    splits_of_shards,
    wrapper_of,
)
from recordsmith.sources.formats.table.column_names import label_places
from recordsmith.sources.formats.webdataset.members import SampleIndex
from recordsmith.sources.items import FileItems
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Files
from recordsmith.sources.tree.joined import JoinedReader, joined_facts
from recordsmith.sources.tree.tars import TarReader
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry

_BOX = r"[0-9]+( [-0-9.e]+){4,}"


def from_tree(walk: Walk) -> Source | None:
    """A folder of shards; or one shard, which may have been unpacked."""
    if shards := find_shards(walk, TARS):
        return _read_shards(walk, shards)
    if not walk.root.has_pictures:
        return None
    if walk.options.format == "webdataset" or has_side_files(walk):
        return _read_one(walk)
    if not (isinstance(walk.tree.reader, TarReader) and has_side_files(walk, ("json", "txt"))):
        return None
    if walk.root.pictures:
        return _read_one(walk)
    # A lone folder of images is one class, unless the files beside them tell several.
    with suppress(DataError):
        source = _read_one(walk)
        return source if len(source.classes) > 1 or source.target else None
    return None


def _read_one(walk: Walk) -> Source:
    tree, index = walk.tree, SampleIndex(walk.options)
    files = index.add(walk)
    own = storage.split(tree.location)[1].partition("?")[0] if tree.is_archive else ""
    wrapper = wrapper_of(tree, files.names)
    (split,) = splits_of_shards([wrapper + own], tree.location, walk.options)
    items = FileItems(tree.reader, files, hidden=wrapper)
    return _source(index, items, _splits(files.names, split, walk.options), tree.location)


def _read_shards(walk: Walk, shards: list[Entry]) -> Source:
    tree, options, index = walk.tree, walk.options, SampleIndex(walk.options)
    wrapper = wrapper_of(tree, [shard.name for shard in shards])
    names = [tree.source_name(shard.name, wrapper) for shard in shards]
    own_splits = splits_of_shards(names, tree.location, options)
    readers, members, facts, splits = [], [], [], []
    for shard, name, split in zip(shards, names, own_splits, strict=True):
        archive = open_shard(tree, shard, "a tar file", options)
        files = index.add(Walk(archive, options))
        splits += _splits(files.names, split, options)
        members += [f"{name}/{member}" for member in files.names]  # Keys may repeat.
        readers.append(archive.reader)
        facts.append(files.facts)
    items = FileItems(JoinedReader(tuple(readers)), Files(members, joined_facts(facts)))
    return _source(index, items, splits, tree.location, missing_shards(names))


def _splits(members: Sequence[str], of_shard: str, options: SourceOptions) -> list[str]:
    """A shard may have a folder for each split."""
    folders = [member.rpartition("/")[0] for member in members]
    own = {folder: split_within(folder) for folder in set(folders)}
    if options.split or len(set(own.values()) - {None}) < 2:
        return [of_shard] * len(members)
    return [own[folder] or of_shard for folder in folders]


def _source(
    index: SampleIndex,
    items: FileItems,
    splits: list[str],
    where: str,
    warnings: Iterable[str] = (),
) -> Source:
    options, names = index.options, [*index.names]
    if not len(items):
        raise DataError(f"{where}: its tar files hold no images")
    columns = choose_columns(names, _label_field(index), where, options)
    if index.has_folders and not (columns.labels or options.label_pattern):
        raise DataError(
            f"{where}: the images lie in folders, and no file beside them gives their labels",
            advice="If the folders are the classes, give each tar file as a SOURCE of its own, "
            "as in train=a.tar test=b.tar",
        )
    samples = Samples(
        format="webdataset",
        where=where,
        items=items,
        splits=splits,
        names=names,
        columns=columns,
        cells={name: index.cells(name) for name in columns.all},
        faults=index.faults,
        input_bytes=int(items.sizes().sum()),
        warnings=tuple(warnings),
    )
    return source_of(samples, options)


def _label_field(index: SampleIndex) -> list[str]:
    """Empty where a usual name among the JSON's keys will do."""
    names = [*index.names]
    if "cls" in names:
        return ["cls"]
    if label_places(names, index.options):
        return []
    whole = [name for name in names if name in ("json", "txt")]
    return sorted(name for name in whole if _are_labels(index.cells(name)))[:1]


def _are_labels(cells: list[Any]) -> bool:
    """Most of the text files beside images are captions, or boxes."""
    texts = [cell for cell in cells if isinstance(cell, str) and cell]
    if any("\n" in text or re.fullmatch(_BOX, text) for text in texts):
        return False
    return 2 * len({text for text in texts if text.count(" ") > 1}) <= len(texts)
