"""Reads Parquet files that have image files in a column, as Hugging Face writes them."""

import zlib
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of
from recordsmith.sources.detect.roles import columns_to_load, marked_labels
from recordsmith.sources.detect.shards import (
    find_shards,
    other_content,
    splits_of_shards,
    wrapper_of,
)
from recordsmith.sources.items import FileItems
from recordsmith.sources.paths import without_root
from recordsmith.sources.registry import PARQUET
from recordsmith.sources.rows import RowOrigins, Rows, column_of, repeated
from recordsmith.sources.stages.class_files import stated_classes
from recordsmith.sources.tables.columns import column_place, find_column, label_places
from recordsmith.sources.tables.parquet import ParquetFile, ShardSchema, read_schema
from recordsmith.sources.tree.files import Files, JoinedReader, Numbers, Tree, joined_facts
from recordsmith.sources.tree.scratch import spool
from recordsmith.sources.tree.tars import TarReader
from recordsmith.storage import Entry
from recordsmith.text import listed

_MAGIC = b"PAR1"
_EMBED = (
    "Pack the folder that has them; or write it again with the images in it: dataset"
    ".with_format('arrow').map(datasets.table.embed_table_storage, batched=True).to_parquet(...)"
)


class _Spooled(NamedTuple):
    """Collects the images and the cells of the files that have been read."""

    readers: list[TarReader]
    facts: list[Numbers]
    paths: list[str]
    cells: dict[str, list[Any]]

    def add(
        self, shard: ParquetFile, schema: ShardSchema, image: str, split: str | None, scratch: str
    ) -> None:
        blob = spool(scratch, partial(shard.spool, image))
        others = [column for column in self.cells if column in schema.columns]
        sizes, paths, own = blob.write(partial(shard.spool, image, others=others))
        if split and (words := dict(enumerate(schema.class_names.get(split, ())))):
            own[split] = [*map(words.get, own[split])]
        stamps = np.full(len(sizes), shard.stamp ^ zlib.crc32(image.encode()))
        self.facts.append(np.column_stack([sizes, stamps, sizes.cumsum() - sizes]))
        self.readers.append(TarReader(blob))
        self.paths.extend(map(without_root, paths))
        for column, values in self.cells.items():
            values += own.get(column, [None] * len(sizes))

    def items(self, shards: list[str]) -> FileItems:
        """Name the images as their files were named, if that tells each from all the others."""
        names = self.paths
        if not all(names) or any(one == other for one, other in pairwise(sorted(names))):
            pairs = zip(shards, self.facts, strict=True)
            names = [f"{shard}#{row}" for shard, facts in pairs for row in range(len(facts))]
        return FileItems(JoinedReader(tuple(self.readers)), Files(names, joined_facts(self.facts)))


def claims(search: Search) -> Iterator[Claim]:
    tree, file = search.tree, search.file
    if file and tree.reader.read([file], len(_MAGIC))[0] == _MAGIC:
        yield Claim(Rank.CONTAINER, partial(read, tree, [file], tree.shown(file.name)))
    elif files := find_shards(search, PARQUET):
        yield Claim(Rank.CONTAINER, partial(read, tree, files, tree.location), names_of(files))


def read(tree: Tree, files: list[Entry], where: str, context: Context) -> Rows:
    wrapper, options = wrapper_of(tree, [file.name for file in files]), context.options
    names = [tree.source_name(file.name, wrapper) for file in files]
    splits = splits_of_shards(names, where, context)
    shards = [_shard(tree, file, context) for file in files]
    schemas = [*map(read_schema, shards)]
    image = _image_column(shards, schemas, options.path_column)
    present = [*dict.fromkeys(c for schema in schemas for c in schema.columns if c != image)]
    marked = [c for c in present if any(c in schema.class_names for schema in schemas)]
    labels = marked_labels(present, [] if "label" in present else marked, where, options)
    labels = labels or tuple(present[n] for n in label_places(present, options.label_columns))
    may_guess = not labels and context.split in (None, TRAIN)
    numbers = [*dict.fromkeys(name for schema in schemas for name in schema.numbers if may_guess)]

    loaded = (*labels, *columns_to_load(present, options), *numbers)
    spooled = _Spooled([], [], [], {name: [] for name in loaded})
    place = column_place(present, "split", options.split_column)
    split = None if place is None or present[place] in labels else present[place]
    for shard, schema in zip(shards, schemas, strict=True):
        spooled.add(shard, schema, image, split, context.scratch)
    items = spooled.items(names)
    is_empty = items.sizes() == 0
    if any(spooled.paths) and is_empty.all():
        raise DataError(f"{where} holds the images' paths, but not the images", advice=_EMBED)
    class_names = {
        shard.where: schema.class_names[labels[0]]
        for shard, schema in zip(shards, schemas, strict=True)
        if len(labels) == 1 and labels[0] in schema.class_names
    }
    return Rows(
        format="parquet",
        images=items,
        splits=repeated(splits, [*map(len, spooled.facts)]),
        origins=RowOrigins(where),
        faults=dict.fromkeys(np.flatnonzero(is_empty).tolist(), "holds no image"),
        columns={name: column_of(cells) for name, cells in spooled.cells.items()},
        column_names=present,
        label_columns=labels,
        label_candidates=tuple(numbers),
        classes=stated_classes(class_names, context),
        input_bytes=sum(file.size for file in files),
    )


def _shard(tree: Tree, file: Entry, context: Context) -> ParquetFile:
    if tree.reader.read([file], len(_MAGIC))[0] != _MAGIC:
        raise other_content(tree, file, "a Parquet file")
    return ParquetFile.of(tree, file, context.scratch, context.options.byte_limit)


def _image_column(shards: list[ParquetFile], schemas: list[ShardSchema], given: str | None) -> str:
    where, columns, images = shards[0].where, schemas[0].columns, schemas[0].images
    usual = [name for name in images if name.lower() in ("image", "img")]
    chosen = [find_column(columns, given, where)] if given else usual or images
    if len(chosen) > 1:
        raise DataError(
            f"{where} has several columns of files: {listed(chosen)}",
            advice="Name that of the images with --path-column.",
        )
    for shard, schema in zip(shards, schemas, strict=True):
        if not chosen or chosen[0] not in schema.images:
            named = f" '{chosen[0]}'" if chosen else ""
            raise DataError(
                f"{shard.where} has no column{named} of image files among: "
                f"{listed(schema.columns, 12)}",
                advice="If it lists the images' paths, save it as CSV and give that as SOURCE.",
            )
    return chosen[0]
