"""Holds what earlier packs decided, in one form whether it comes from a dataset or a lock."""

import sys
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recordsmith.dataset.known_images import KnownImage, Mention
from recordsmith.dataset.manifest import EXCLUDED, Manifest
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array
from recordsmith.options import CLASSIFICATION
from recordsmith.packing.prescan import content_hashes
from recordsmith.packing.splitting.splits import owners_of
from recordsmith.packing.updating.labels import Labels
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import nfc
from recordsmith.workers import Pool


class _Texts:
    """A list of texts in one buffer, since each `str` takes 57 bytes more than its letters."""

    def __init__(self) -> None:
        self._content, self._bounds = bytearray(), array("q", [0])

    def append(self, text: str) -> None:
        self._content += text.encode(errors="surrogatepass")
        self._bounds.append(len(self._content))

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, row: int) -> str:
        content = self._content[self._bounds[row] : self._bounds[row + 1]]
        return content.decode(errors="surrogatepass")

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))


class KnownImages:
    """A table of `KnownImage`, kept in columns since a million tuples take 250 MB."""

    def __init__(self, images: Iterable[KnownImage]) -> None:
        self.names, self.splits, self.labels = _Texts(), list[str](), list[str]()
        self.excluded_by: dict[int, tuple[Mention, ...]] = {}
        digests, notes = array("q"), array("I")
        for row, image in enumerate(images):
            self.names.append(image.name)
            self.splits.append(sys.intern(image.split))
            self.labels.append(sys.intern(image.label))
            digests.extend((image.file_digest, image.stored_digest))
            notes.extend((image.repeat, image.is_gone))
            if image.excluded_by:
                self.excluded_by[row] = image.excluded_by
        self.file_digests, self.stored_digests = np.asarray(digests).reshape(-1, 2).T
        self.repeats = np.array(notes[::2])
        self.is_gone = np.array(notes[1::2], bool)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, row: int) -> KnownImage:
        return KnownImage(
            self.names[row],
            int(self.file_digests[row]),
            int(self.stored_digests[row]),
            self.splits[row],
            self.labels[row],
            self.excluded_by.get(row, ()),
            bool(self.is_gone[row]),
            int(self.repeats[row]),
        )

    @cached_property
    def is_excluded(self) -> Array:
        return np.isin(np.arange(len(self)), [*self.excluded_by])

    @property
    def is_kept(self) -> Array:
        """Return for each image whether the last pack found it and did not exclude it."""
        is_kept: Array = ~(self.is_gone | self.is_excluded)
        return is_kept

    def split_numbers(self, numbers: Mapping[str, int], default: int) -> Numbers:
        return np.fromiter((numbers.get(split, default) for split in self.splits), np.int64)


@dataclass(frozen=True, kw_only=True)
class Ledger:
    where: str
    labels: Labels
    images: KnownImages
    settings: ImageSettings | None
    """The stored digests were taken under these settings. Copied records have None."""
    label_offset: int = 0
    shares: dict[str, str] = field(default_factory=dict)
    """--split was given these amounts."""
    group_column: str | None = None
    groups: dict[int, str] = field(default_factory=dict)
    """This has the split of each value of `group_column`, by the value's digest."""
    record_files: frozenset[str] | None = None
    """A dataset has the paths of its files, and a lock has None."""

    @property
    def is_lock(self) -> bool:
        return self.record_files is None

    @property
    def option(self) -> str:
        return "--lock" if self.is_lock else "--like"

    @cached_property
    def splits(self) -> list[str]:
        return [name for name in dict.fromkeys(self.images.splits) if name]


def class_of_each(source: Source) -> Iterator[str]:
    """Yield the class of each item, or an empty name where it has no single class."""
    table = source.class_table() if source.task == CLASSIFICATION else {}
    return (table.get(label, "") for label in source.labels.tolist())


def ledger_of(dataset: Source, manifest: Manifest | None, pool: Pool) -> Ledger:
    records, arrangement = dataset.records[0], manifest.arrangement if manifest else {}
    groups = manifest.group_splits() if manifest else {}
    return Ledger(
        where=records.origin.name,
        labels=Labels.of(dataset),
        images=KnownImages(_images_of(dataset, manifest, pool)),
        settings=records.origin.settings,
        shares=dict(arrangement.get("split") or ()),
        group_column=arrangement.get("group_column") if groups else None,
        groups=groups,
        record_files=frozenset(records.paths),
    )


def _images_of(dataset: Source, manifest: Manifest | None, pool: Pool) -> Iterator[KnownImage]:
    splits, digests = [*dataset.splits], content_hashes(pool, dataset.items)
    owners = owners_of(dataset.splits, splits, len(digests)).tolist()
    rows = zip(dataset.names(), map(int, digests), owners, class_of_each(dataset), strict=True)
    for name, digest, owner, label in rows:
        yield KnownImage(nfc(name), digest, digest, splits[owner], label)
    if manifest and manifest.exclusions:
        yield from manifest.exclusions
    elif manifest:  # Before 0.3.0, a manifest kept only their names.
        names = (nfc(name) for name, reason in manifest.left_out if reason == EXCLUDED)
        yield from (KnownImage(name, excluded_by=(Mention("", name),)) for name in names)
