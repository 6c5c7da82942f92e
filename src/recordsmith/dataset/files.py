"""A found dataset: its files, and what is already known to be wrong with them as a set."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.manifest import Manifest, Shard
from recordsmith.dataset.naming import in_split_order, usual_split
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.options import MAX_BYTES, Shape
from recordsmith.text import listed
from recordsmith.tfrecord.scanner import BLOCK_BYTES, Block, Damage, Scanner


class RecordFile(NamedTuple):
    path: str
    split: str
    size: int
    listed: Shard | None = None
    """Its line in the manifest."""
    index_path: str | None = None
    """Of its DALI index."""


class Gap(NamedTuple):
    """A file that should be there and is not, or the other way round."""

    rule: str
    message: str
    path: str
    listed: Shard | None = None


class Declared(NamedTuple):
    """A raw feature's shape and type, from a file beside the shards."""

    key: str
    shape: Shape
    dtype: str


@dataclass(frozen=True)
class DatasetFiles:
    name: str
    files: tuple[RecordFile, ...]
    classes: dict[int, str]
    manifest: Manifest | None = None
    manifest_path: str | None = None
    gaps: tuple[Gap, ...] = ()
    is_part: bool = False
    """Only some shards of a split were asked for."""
    declared: tuple[Declared, ...] = ()

    @property
    def is_ours(self) -> bool:
        return self.manifest is not None and self.manifest.settings is not None

    @property
    def splits(self) -> list[str]:
        return in_split_order({file.split for file in self.files})

    def require_whole(self) -> None:
        if self.gaps:
            lines = [f"{gap.path}: {gap.message}" for gap in self.gaps]
            advice = "`recordsmith verify` tells more, and `recordsmith repair` saves the rest."
            raise DataError(f"{self.name} is not a whole dataset", lines[:20], advice)
        if not self.files:
            raise DataError(f"{self.name} holds no TFRecord files")
        for file in self.files:
            if file.listed and file.listed.size != file.size:
                raise DataError(
                    f"{file.path} has {file.size:,} bytes; its manifest says {file.listed.size:,}",
                    advice="Copy it again, or save what is intact with `recordsmith repair`.",
                )

    def files_of(self, split: str | None) -> list[RecordFile]:
        """With None, those of train or of the only split."""
        splits = self.splits
        wanted = split or (splits[0] if len(splits) == 1 else "train")
        if wanted not in splits:
            alike = (name for name in splits if (usual_split(name) or name) == usual_split(wanted))
            wanted = next(alike, wanted)
        if wanted not in splits:
            raise UsageError(f"{self.name} has no split '{wanted}', only {listed(splits)}")
        return [file for file in self.files if file.split == wanted]


@contextmanager
def scanning(
    file: RecordFile, max_bytes: int = MAX_BYTES, block_bytes: int = BLOCK_BYTES
) -> Iterator[Scanner]:
    with storage.open_file(file.path) as stream:
        yield Scanner(stream.read, file.size, max_bytes, block_bytes)


def explain(file: RecordFile, damage: Damage) -> str:
    """The damage in words; a file that is no shard is called what it is."""
    if damage.kind != "not-tfrecord" or "archive" in damage.message:
        return damage.message
    description = describe(storage.read(file.path, 0, HEAD_BYTES))
    return f"is {description}, not a TFRecord file" if description else damage.message


def sound_blocks(file: RecordFile, max_bytes: int = MAX_BYTES) -> Iterator[Block]:
    """All the records of a file that must be whole."""
    records = 0
    with scanning(file, max_bytes) as scanner:
        for item in scanner:
            if isinstance(item, Block):
                records += len(item.starts)
                yield item
            elif item.kind != "risky":
                raise damaged(file, explain(file, item), item.record, item.offset)
    if file.listed and records != file.listed.records:
        raise DataError(
            f"{file.path} has {records} records, not the manifest's {file.listed.records}"
        )


def damaged(file: RecordFile, message: str, record: int, offset: int) -> DataError:
    return DataError(
        f"{file.path}, record {record} at offset {offset}: {message}",
        advice="`recordsmith verify` lists all faults; `recordsmith repair` saves intact records.",
    )
