"""Parquet files with the images' files in a column, as Hugging Face writes them."""

import zlib
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.sources.formats.parquet.shard import Shard, ShardSchema, read_schema
from recordsmith.sources.formats.samples import Samples, choose_columns, find_column, source_of
from recordsmith.sources.formats.shards import (
    PARQUET,
    find_shards,
    missing_shards,
    other_content,
    splits_of_shards,
    wrapper_of,
)
from recordsmith.sources.items import FileItems
from recordsmith.sources.paths import without_root
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.files import Files, Numbers, Tree, local_file
from recordsmith.sources.tree.joined import JoinedReader, joined_facts
from recordsmith.sources.tree.scratch import spool
from recordsmith.sources.tree.tars import TarReader
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import listed

_MAGIC = b"PAR1"
_EMBED = (
    "Pack the folder that has them; or write it again with the images in it: dataset"
    ".with_format('arrow').map(datasets.table.embed_table_storage, batched=True).to_parquet(...)"
)


class _Spooled(NamedTuple):
    """What the files so far have given."""

    readers: list[TarReader]
    facts: list[Numbers]
    paths: list[str]
    cells: dict[str, list[Any]]

    def add(
        self, shard: Shard, schema: ShardSchema, image: str, split: str | None, scratch: str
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
        """Named as their files were, if that tells each from all the others."""
        names = self.paths
        if not all(names) or any(one == other for one, other in pairwise(sorted(names))):
            pairs = zip(shards, self.facts, strict=True)
            names = [f"{shard}#{row}" for shard, facts in pairs for row in range(len(facts))]
        return FileItems(JoinedReader(tuple(self.readers)), Files(names, joined_facts(self.facts)))


def from_tree(walk: Walk) -> Source | None:
    files = find_shards(walk, PARQUET)
    if not files:
        return None
    source = _read(walk.tree, files, walk.tree.location, walk.options)
    return replace(source, warnings=(*missing_shards([f.name for f in files]), *source.warnings))


def from_file(tree: Tree, file: Entry, options: SourceOptions) -> Source | None:
    is_parquet = tree.reader.read([file], len(_MAGIC))[0] == _MAGIC
    return _read(tree, [file], tree.shown(file.name), options) if is_parquet else None


def _read(tree: Tree, files: list[Entry], where: str, options: SourceOptions) -> Source:
    wrapper = wrapper_of(tree, [file.name for file in files])
    names = [tree.source_name(file.name, wrapper) for file in files]
    splits = splits_of_shards(names, where, options)
    shards = [_shard(tree, file, options) for file in files]
    schemas = [*map(read_schema, shards)]
    image = _image_column(shards, schemas, options)
    present = [*dict.fromkeys(c for schema in schemas for c in schema.columns if c != image)]
    labelled = [c for c in present if any(c in schema.class_names for schema in schemas)]
    columns = choose_columns(present, [] if "label" in present else labelled, where, options)
    if not columns.labels and (options.split or TRAIN) == TRAIN:
        numbers = (name for schema in schemas for name in schema.numbers if name not in columns.all)
        columns = columns._replace(candidates=tuple(dict.fromkeys(numbers)))

    spooled = _Spooled([], [], [], {name: [] for name in columns.all})
    for shard, schema in zip(shards, schemas, strict=True):
        spooled.add(shard, schema, image, columns.split, options.scratch)
    items, counts = spooled.items(names), [*map(len, spooled.facts)]
    is_empty = items.sizes() == 0
    if any(spooled.paths) and is_empty.all():
        raise DataError(f"{where} holds the images' paths, but not the images", advice=_EMBED)
    samples = Samples(
        format="parquet",
        where=where,
        items=items,
        splits=np.array(splits, object).repeat(counts).tolist(),
        names=present,
        columns=columns,
        cells=spooled.cells,
        class_names=_class_names(shards, schemas, columns.labels),
        faults=dict.fromkeys(np.flatnonzero(is_empty).tolist(), "holds no image"),
        input_bytes=sum(file.size for file in files),
    )
    return source_of(samples, options)


def _shard(tree: Tree, file: Entry, options: SourceOptions) -> Shard:
    if tree.reader.read([file], len(_MAGIC))[0] != _MAGIC:
        raise other_content(tree, file, "a Parquet file")
    where = tree.shown(file.name)
    place = local_file(tree, file, options.scratch) if tree.is_archive else storage.absolute(where)
    return Shard(place, file.stamp, where, options.max_bytes)


def _image_column(shards: list[Shard], schemas: list[ShardSchema], options: SourceOptions) -> str:
    where, columns, images = shards[0].where, schemas[0].columns, schemas[0].images
    usual = [name for name in images if name.lower() in ("image", "img")]
    if options.path_column:
        chosen = [find_column(columns, options.path_column, where)]
    else:
        chosen = usual or images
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


def _class_names(
    shards: list[Shard], schemas: list[ShardSchema], labels: tuple[str, ...]
) -> list[str] | None:
    if len(labels) != 1:
        return None
    pairs = zip(shards, schemas, strict=True)
    found = [
        (shard, names) for shard, schema in pairs if (names := schema.class_names.get(labels[0]))
    ]
    if not found:
        return None
    first, first_names = found[0]
    for shard, names in found:
        if names != first_names:
            raise DataError(
                f"{first.where} and {shard.where} name their classes differently",
                advice="Give each as a SOURCE of its own, which joins the classes by name.",
            )
    return first_names
