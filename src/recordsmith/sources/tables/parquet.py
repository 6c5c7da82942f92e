"""Reads the columns and the rows of one Parquet file. Nothing else uses pyarrow."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from recordsmith import storage
from recordsmith.errors import DataError, missing_extra
from recordsmith.sources.tables.cells import as_text
from recordsmith.sources.tree.archive_index import reporting_damage
from recordsmith.sources.tree.files import Numbers, Tree, local_file
from recordsmith.sources.tree.scratch import Blob
from recordsmith.storage import Entry
from recordsmith.text import byte_size

_BINARY = ("binary", "large_binary", "binary_view")
_ROWS_AT_ONCE = 128


class ParquetFile(NamedTuple):
    """One Parquet file. It is sent to the workers, which may have to copy its images out again."""

    place: Blob | str
    """A member of an archive is copied out, since it must be read at random."""
    stamp: int
    where: str
    max_bytes: int

    @classmethod
    def of(cls, tree: Tree, file: Entry, scratch: str, max_bytes: int) -> "ParquetFile":
        where = tree.shown(file.name)
        place = local_file(tree, file, scratch) if tree.is_archive else storage.absolute(where)
        return cls(place, file.stamp, where, max_bytes)

    @contextmanager
    def opened(self) -> Iterator[Any]:
        if not find_spec("pyarrow"):
            raise missing_extra("parquet", "Reading Parquet")
        import pyarrow
        from pyarrow.parquet import ParquetFile

        with reporting_damage(self.where, pyarrow.ArrowException):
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
    ) -> tuple[Numbers, list[str], dict[str, list[Any]]]:
        """Write the images one after another, and return their sizes, paths and other cells."""
        sizes, paths, cells = [], [], {name: list[Any]() for name in others}
        for batch in self.batches([*dict.fromkeys([image, *others])]):
            for cell in batch[image]:
                cell = cell if isinstance(cell, dict) else {"bytes": cell}
                sizes.append(target.write(cell["bytes"] or b""))
                paths.append(str(cell.get("path") or ""))
            for name, column in cells.items():
                column += batch[name]
        return np.array(sizes, np.int64), paths, cells


class ShardSchema(NamedTuple):
    columns: list[str]
    images: list[str]
    numbers: list[str]
    class_names: dict[str, list[str]]
    """Each column that holds Hugging Face's ClassLabel, or a list of them, has its names here."""


def read_schema(shard: ParquetFile) -> ShardSchema:
    with shard.opened() as parquet:
        schema = parquet.schema_arrow
    try:
        class_names = dict(_class_labels((schema.metadata or {}).get(b"huggingface", "{}")))
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise DataError(f"{shard.where}: its description of the columns is damaged") from error
    images = [field.name for field in schema if _holds_files(field.type)]
    numbers = [f.name for f in schema if re.match("u?int|bool|float|double", str(f.type))]
    return ShardSchema(schema.names, images, numbers, class_names)


def as_json_lines(shard: ParquetFile) -> Iterator[str]:
    """Yield the rows of a table that names images. A file that holds them yields nothing."""
    schema = read_schema(shard)
    for batch in () if schema.images else shard.batches(schema.columns):
        for row in zip(*batch.values(), strict=True):
            yield json.dumps(dict(zip(batch, row, strict=True)), default=as_text) + "\n"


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
