"""Parquet files with the images' files in a column, as Hugging Face writes them."""

import json
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError, missing_extra
from recordsmith.sources.formats.table import without_root
from recordsmith.sources.items import FileItems
from recordsmith.sources.samples import Samples, choose_columns, find_column, source_of
from recordsmith.sources.shards import (
    PARQUET,
    common_folder,
    find_shards,
    missing_shards,
    other_content,
    splits_of_shards,
)
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.tree.archive_index import reading
from recordsmith.sources.tree.files import Files, Tree, local_file
from recordsmith.sources.tree.joined import joined
from recordsmith.sources.tree.scratch import Blob, spool
from recordsmith.sources.tree.tars import TarReader
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import byte_size, listed

_MAGIC = b"PAR1"
_BINARY = ("binary", "large_binary", "binary_view")
_ROWS_AT_ONCE = 128


class _Shard(NamedTuple):
    """Goes to the workers, which may have to spool it again."""

    place: Blob | str
    """A member of an archive is copied out, since it must be read at random."""
    stamp: int
    where: str
    max_bytes: int

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if not find_spec("pyarrow"):
            raise missing_extra("parquet", "Reading Parquet")
        import pyarrow
        from pyarrow.parquet import ParquetFile

        with reading(self.where, pyarrow.ArrowException):
            path = self.place.path() if isinstance(self.place, Blob) else self.place
            with storage.open_file(path) as file:
                # With a buffer, a row group is read page by page.
                yield ParquetFile(
                    file, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
                )

    def batches(self, columns: list[str]) -> Iterator[dict[str, list[Any]]]:
        with self.opened() as parquet:
            for number in range(parquet.num_row_groups):
                group, inflated = parquet.metadata.row_group(number), 0
                chunks = map(group.column, range(group.num_columns))
                declared = max(sum(c.total_uncompressed_size for c in chunks), group.num_rows, 1)
                self._check_size(number, declared)
                # A dictionary can repeat its largest value in every row, and declares it once.
                rows = min(_ROWS_AT_ONCE, self.max_bytes // declared)
                for batch in parquet.iter_batches(rows, [number], columns, use_threads=False):
                    self._check_size(number, inflated := inflated + batch.nbytes)
                    yield batch.to_pydict()

    def _check_size(self, group: int, size: int) -> None:
        if size > self.max_bytes:
            raise DataError(
                f"{self.where}: row group {group} unpacks to {byte_size(size)} or more, "
                f"and --max-bytes allows {byte_size(self.max_bytes)}"
            )

    def spool(
        self, image: str, target: BinaryIO, others: Sequence[str] = ()
    ) -> tuple[list[int], list[str], dict[str, list[Any]]]:
        """Writes the images one after another. Gives their sizes and paths, and other cells."""
        sizes, paths, cells = [], [], {name: list[Any]() for name in others}
        for batch in self.batches([*dict.fromkeys([image, *others])]):
            for cell in batch[image]:
                cell = cell if isinstance(cell, dict) else {"bytes": cell}
                sizes.append(target.write(cell["bytes"] or b""))
                paths.append(str(cell.get("path") or ""))
            for name, column in cells.items():
                column += batch[name]
        return sizes, paths, cells


class _Schema(NamedTuple):
    columns: list[str]
    images: list[str]
    numbers: list[str]
    class_names: dict[str, list[str]]
    """Of the columns that Hugging Face calls a ClassLabel, or a list of them."""


def from_tree(walk: Walk) -> Source | None:
    files = find_shards(walk, PARQUET)
    return _read(walk.tree, files, walk.tree.location, walk.options) if files else None


def from_file(tree: Tree, file: Entry, options: SourceOptions) -> Source | None:
    is_parquet = tree.reader.read([file], len(_MAGIC))[0] == _MAGIC
    return _read(tree, [file], tree.shown(file.name), options) if is_parquet else None


def _read(tree: Tree, files: list[Entry], where: str, options: SourceOptions) -> Source:
    wrapper = common_folder(tree, [file.name for file in files])
    names = [tree.source_name(file.name, wrapper) for file in files]
    splits = splits_of_shards(names, where, options)
    shards = [_shard(tree, file, options) for file in files]
    schemas = [*map(_schema, shards)]
    image = _image_column(shards, schemas, options)
    present = [*dict.fromkeys(c for schema in schemas for c in schema.columns if c != image)]
    labelled = [c for c in present if any(c in schema.class_names for schema in schemas)]
    columns = choose_columns(present, [] if "label" in present else labelled, where, options)
    if not columns.labels and (options.split or TRAIN) == TRAIN:
        numbers = (name for schema in schemas for name in schema.numbers if name not in columns.all)
        columns = columns._replace(candidates=tuple(dict.fromkeys(numbers)))

    parts, paths, cells = [], [], {name: list[Any]() for name in columns.all}
    for shard, schema, name in zip(shards, schemas, names, strict=True):
        blob = spool(options.scratch, partial(shard.spool, image))
        others = [column for column in cells if column in schema.columns]
        sizes, own_paths, own = blob.write(partial(shard.spool, image, others=others))
        if words := schema.class_names.get(split := columns.split or ""):
            own[split] = [dict(enumerate(words)).get(number) for number in own[split]]
        parts.append((TarReader(blob), _rows(name, sizes, shard.stamp, image)))
        paths += own_paths
        for column, values in cells.items():
            values += own.get(column, [None] * len(sizes))
    reader, rows = joined(parts)
    if any(paths) and not rows.facts[:, 0].any():
        raise DataError(
            f"{where} holds the images' paths, but not the images",
            advice="Pack the folder that has them; or write it again with the images in it: "
            "dataset.with_format('arrow').map(datasets.table.embed_table_storage, batched=True)"
            ".to_parquet(...)",
        )
    faults = {
        n: f"holds no image{', only its path' if paths[n] else ''}"
        for n in np.flatnonzero(rows.facts[:, 0] == 0).tolist()
    }
    samples = Samples(
        format="parquet",
        where=where,
        items=FileItems(reader, Files(_own_names(paths) or rows.names, rows.facts)),
        splits=np.array(splits, object).repeat([len(part) for _, part in parts]).tolist(),
        names=present,
        columns=columns,
        cells=cells,
        class_names=_class_names(shards, schemas, columns.labels),
        faults=faults,
        input_bytes=sum(file.size for file in files),
        warnings=() if where != tree.location else tuple(missing_shards(names)),
    )
    return source_of(samples, options)


def _shard(tree: Tree, file: Entry, options: SourceOptions) -> _Shard:
    if tree.reader.read([file], len(_MAGIC))[0] != _MAGIC:
        raise other_content(tree, file, "a Parquet file")
    where = tree.shown(file.name)
    place = local_file(tree, file, options.scratch) if tree.is_archive else storage.absolute(where)
    return _Shard(place, file.stamp, where, options.max_bytes)


def _schema(shard: _Shard) -> _Schema:
    with shard.opened() as parquet:
        schema = parquet.schema_arrow
    try:
        class_names = dict(_class_labels((schema.metadata or {}).get(b"huggingface", "{}")))
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise DataError(f"{shard.where}: its description of the columns is damaged") from error
    images = [field.name for field in schema if _holds_files(field.type)]
    numbers = [f.name for f in schema if re.match("u?int|bool|float|double", str(f.type))]
    return _Schema(schema.names, images, numbers, class_names)


def _class_labels(metadata: bytes | str) -> Iterator[tuple[str, list[str]]]:
    for column, feature in (json.loads(metadata).get("info", {}).get("features") or {}).items():
        outer = feature[0] if isinstance(feature, list) else feature
        inner = outer["feature"] if isinstance(outer.get("feature"), dict) else outer
        if inner.get("_type") == "ClassLabel" and inner.get("names"):
            yield column, [*map(str, inner["names"])]


def _holds_files(type: Any) -> bool:
    if str(type).startswith("struct<"):
        return any(field.name == "bytes" and str(field.type) in _BINARY for field in type)
    return str(type) in _BINARY


def _image_column(shards: list[_Shard], schemas: list[_Schema], options: SourceOptions) -> str:
    where, (columns, images, *_) = shards[0].where, schemas[0]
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


def _rows(shard: str, sizes: list[int], stamp: int, column: str) -> Files:
    facts = np.zeros((len(sizes), 3), np.int64)
    facts[:, 0], facts[:, 1] = sizes, stamp ^ zlib.crc32(column.encode())
    facts[:, 2] = facts[:, 0].cumsum() - facts[:, 0]
    return Files([f"{shard}#{row}" for row in range(len(sizes))], facts)


def _own_names(paths: list[str]) -> list[str] | None:
    """What the images' files were called, if that tells each from all the others."""
    names = [*map(without_root, paths)]
    return names if all(names) and len(set(names)) == len(names) else None


def _class_names(
    shards: list[_Shard], schemas: list[_Schema], labels: tuple[str, ...]
) -> list[str] | None:
    pairs = zip(shards, schemas, strict=True)
    found = [(s.where, names) for s, c in pairs for n in labels if (names := c.class_names.get(n))]
    if len(labels) != 1 or not found:
        return None
    for where, names in found:
        if names != found[0][1]:
            raise DataError(
                f"{found[0][0]} and {where} name their classes differently",
                advice="Give each as a SOURCE of its own, which joins the classes by name.",
            )
    return found[0][1]
