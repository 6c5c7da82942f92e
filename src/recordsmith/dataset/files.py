"""Describes a found dataset: its files, and what is known to be wrong with them as a set."""

from dataclasses import dataclass
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.manifest import Manifest, Shard
from recordsmith.dataset.naming import in_split_order, usual_split
from recordsmith.errors import DataError, UsageError
from recordsmith.options import Shape
from recordsmith.text import listed


class RecordFile(NamedTuple):
    path: str
    split: str
    size: int
    listed: Shard | None = None
    """The manifest has this entry for the file."""
    index_path: str | None = None
    """The file's DALI index lies here."""

    def absolute(self) -> "RecordFile":
        """Return the file with paths that stay right if the working folder changes."""
        index_path = self.index_path and storage.absolute(self.index_path)
        return self._replace(path=storage.absolute(self.path), index_path=index_path)


class Gap(NamedTuple):
    """A file that is missing from a dataset, or that lies in it and does not belong there."""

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
    label_maps: tuple[str, ...] = ()
    """The classes come from the label maps at these paths."""

    @property
    def splits(self) -> list[str]:
        return in_split_order({file.split for file in self.files})

    @property
    def is_lone_manifest(self) -> bool:
        """Return whether a manifest has none of its shards, as when it is deployed for serving."""
        absent = {gap.listed for gap in self.gaps}
        return self.manifest is not None and absent == set(self.manifest.shards)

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
        """Return the files of a split. None means train, or the only split."""
        splits = self.splits
        wanted = split or (splits[0] if len(splits) == 1 else "train")
        if wanted not in splits:
            alike = (name for name in splits if (usual_split(name) or name) == usual_split(wanted))
            wanted = next(alike, wanted)
        if wanted not in splits:
            raise UsageError(f"{self.name} has no split '{wanted}', only {listed(splits)}")
        return [file for file in self.files if file.split == wanted]
