"""Compares the images of a pack with those of the last one."""

from dataclasses import dataclass

import numpy as np

from recordsmith.errors import DataError
from recordsmith.identity import NO_MATCH
from recordsmith.packing.excluding.exclusions import Exclusions
from recordsmith.packing.updating.labels import Labels
from recordsmith.packing.updating.ledger import class_of_each
from recordsmith.packing.updating.recognising import Recognition
from recordsmith.schema.labels import renumbered
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted


@dataclass(frozen=True, kw_only=True)
class Changes:
    staying: int
    edited: int
    """This many of the images that stay were recognised only by their names."""
    new: int
    gone: list[str]
    """This pack leaves out these old images."""
    lost: list[str]
    """None of the sources has the pictures of these old images."""
    old_count: int

    @property
    def remark(self) -> str:
        edited = f" ({self.edited:,} edited)" if self.edited else ""
        return (
            f"{self.staying:,} in their old splits{edited}, {self.new:,} new, "
            f"{len(self.gone):,} gone or left out"
        )


def changes_since(past: Recognition, packed: Numbers, exclusions: Exclusions) -> Changes:
    images, rows = past.ledger.images, past.rows
    staying = int((rows[packed] != NO_MATCH).sum())
    # A lock also holds the images that --take and --only-classes left out of the last dataset.
    remaining = np.delete(rows, [*exclusions.items]) if past.ledger.is_lock else rows[packed]
    old = np.flatnonzero(images.is_kept)
    return Changes(
        staying=staying,
        edited=int((past.namesake[packed] != NO_MATCH).sum()),
        new=len(packed) - staying,
        gone=[images.names[row] for row in np.setdiff1d(old, remaining).tolist()],
        lost=[images.names[row] for row in past.lost_rows().tolist()],
        old_count=len(old),
    )


def refuse_other_labels(past: Recognition, found: Source) -> None:
    """Stop if most old images get a new class, since the source is then read in another way."""
    old, known = past.ledger.images.labels, {*past.ledger.labels.table.values()}
    pairs = zip(past.same.tolist(), class_of_each(found), strict=True)
    pairs_now = [(old[row], name) for row, name in pairs if row != NO_MATCH and old[row]]
    moved = [(was, name) for was, name in pairs_now if name not in known]
    if 2 * len(moved) > len(pairs_now):
        raise DataError(
            f"{len(moved):,} of {len(pairs_now):,} images of {past.ledger.where} would get a new "
            f"class, such as '{moved[0][1]}' for '{moved[0][0]}'",
            advice="Give the --join, --label-column or --rename-class that it was packed with. If "
            f"the new classes are meant, add --source-format {found.format}.",
        )


def refuse_disagreement(
    like: Recognition, lock: str, source: Source, splits: dict[str, Numbers], labels: Labels
) -> None:
    """Stop if the pack that follows the lock would break a promise of --like."""
    images, where = like.ledger.images, like.ledger.where
    faults = [f"the class {one}" for one in renumbered(like.ledger.labels.table, labels.table)]
    for split, numbers in splits.items():
        for name, row in zip(source.names(numbers), like.same[numbers].tolist(), strict=True):
            if row != NO_MATCH and (images.splits[row] != split or row in images.excluded_by):
                was = "excluded" if row in images.excluded_by else f"in {images.splits[row]}"
                faults.append(f"{name} was {was}, and would be in {split}")
    if faults:
        raise DataError(
            f"--lock {lock} disagrees with --like {where} in {counted(len(faults), 'case')}",
            faults[:5],
            "Leave out --like to follow the lock, or delete the lock to fill it from the dataset.",
        )
