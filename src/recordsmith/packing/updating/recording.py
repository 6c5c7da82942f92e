"""Records what the next pack needs: all images in the lock, and the excluded in the manifest."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from recordsmith.dataset.known_images import NO_DIGEST, KnownImage
from recordsmith.identity import NO_MATCH
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array
from recordsmith.packing.excluding.exclusions import Exclusions
from recordsmith.packing.options import PackOptions
from recordsmith.packing.prescan import content_hashes
from recordsmith.packing.splitting.groups import (
    cell_keys,
    group_digest,
    has_records_without,
    is_same_column,
)
from recordsmith.packing.updating.labels import Labels
from recordsmith.packing.updating.ledger import KnownImages, Ledger, class_of_each
from recordsmith.packing.updating.recognising import UNREADABLE, Recognition, stored_digests
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import nfc
from recordsmith.workers import Pool


@dataclass(frozen=True, kw_only=True)
class Recorder:
    found: Source
    splits: Array
    """Each item that was found has the name of its split, or '' if none has taken it."""
    exclusions: Exclusions
    unreadable: list[int]
    past: Recognition | None
    settings: ImageSettings | None
    """The new dataset stores its images so. Copied records have None."""
    options: PackOptions
    pool: Pool

    def excluded_images(self) -> tuple[KnownImage, ...]:
        numbers = np.array(sorted(self.exclusions.items), np.int64)
        present = self._present(numbers, *self._digests(numbers, self.settings))
        absent = (image for image in self._absent() if image.excluded_by)
        return tuple(sorted(chain(present, absent)))

    def group_splits(self) -> dict[int, str]:
        """Return the split of each value of --group-column, now or earlier, by its digest."""
        column, old = self.options.group_column, self.past and self.past.ledger
        if old and old.group_column and (not column or is_same_column(column, old.group_column)):
            return self._new_group_splits() | old.groups
        # Old records without the column have groups that nobody knows, so no table is complete.
        if old and column and has_records_without(self.found, column):
            return {}
        return self._new_group_splits()

    def ledger(self, path: str, labels: Labels, groups: dict[int, str]) -> Ledger:
        options, old = self.options, self.past and self.past.ledger
        numbers, settings = np.arange(len(self.splits)), old.settings if old else self.settings
        present = self._present(numbers, *self._digests(numbers, settings))
        column = old.group_column if old else None
        if options.group_column and not is_same_column(options.group_column, column):
            column = options.group_column
        return Ledger(
            where=path,
            labels=labels,
            images=KnownImages(chain(present, self._absent())),
            settings=settings,
            label_offset=int(options.label_offset),
            shares=options.shares or (old.shares if old else {}),
            group_column=column if groups else None,
            groups=groups,
        )

    def _new_group_splits(self) -> dict[int, str]:
        """Return the split of each group in the source, which is where most of its images are."""
        column = self.options.group_column
        if column is None or column not in self.found.columns:
            return {}
        counts = Counter(zip(cell_keys(self.found.columns[column]), self.splits, strict=True))
        rising = sorted(counts, key=counts.__getitem__)
        return {group_digest(column, key): split for key, split in rising if key and split}

    def _digests(self, numbers: Numbers, settings: ImageSettings | None) -> tuple[Numbers, Numbers]:
        if self.past and self.past.ledger.settings == settings:
            return self.past.file_digests[numbers], self.past.stored_digests[numbers]
        files, stored = np.full((2, len(numbers)), UNREADABLE)
        is_readable = ~np.isin(numbers, self.unreadable)
        readable = numbers[is_readable]
        files[is_readable] = content_hashes(self.pool, self.found.items, readable)
        stored[is_readable] = stored_digests(
            self.found, readable, settings, self.options, self.pool
        )
        return files, stored

    def _present(self, numbers: Numbers, files: Numbers, stored: Numbers) -> Iterator[KnownImage]:
        labels = [*class_of_each(self.found)]
        columns = map(int, numbers), self.found.names(numbers), map(int, files), map(int, stored)
        for number, name, file_digest, stored_digest in zip(*columns, strict=True):
            split, old = self.splits[number], self._old_image(number)
            # Where a record stands in for its file, the file must still be known when it is back.
            if old and file_digest in (UNREADABLE, old.stored_digest):
                file_digest = old.file_digest
                stored_digest = old.stored_digest if stored_digest == UNREADABLE else stored_digest
            elif file_digest == UNREADABLE:
                file_digest = stored_digest = NO_DIGEST
            split = split or (old.split if old else "")
            mentions = tuple(sorted(self.exclusions.items.get(number, ())))
            if split or mentions:
                digests = file_digest, stored_digest
                yield KnownImage(nfc(name), *digests, split, labels[number], mentions)

    def _old_image(self, number: int) -> KnownImage | None:
        if self.past is None:
            return None
        row = max(self.past.same[number], self.past.namesake[number])
        return None if row == NO_MATCH else self.past.ledger.images[int(row)]

    def _absent(self) -> Iterator[KnownImage]:
        """Yield the images that are gone, so that each returns to its split if it comes back."""
        if self.past:
            images = self.past.ledger.images
            rows = np.setdiff1d(np.arange(len(images)), self.past.same)
            for row in rows[np.argsort(images.repeats[rows], kind="stable")].tolist():
                mentions = tuple(sorted(self.exclusions.rows.get(row, ())))
                yield images[row]._replace(excluded_by=mentions, is_gone=True, repeat=0)
        for name, named in self.exclusions.rejected.items():
            yield KnownImage(nfc(name), excluded_by=tuple(sorted(named)), is_gone=True)
