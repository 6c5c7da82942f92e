"""Defines the result of `diff`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from recordsmith.diffing.side import Side
from recordsmith.diffing.targets import DescribedTargets, Description
from recordsmith.display import Displayed, short_repr
from recordsmith.images.types import Array
from recordsmith.options import DIFF_KINDS
from recordsmith.schema.labels import Renumbered
from recordsmith.text import Json, redacted

ABSENT = -1
"""A record that one dataset lacks has this row there."""


class Version(NamedTuple):
    """A record as one of the datasets has it."""

    source: str
    """The source is FILE#N if the record stores no name."""
    split: str
    target: Description
    file: str
    record: int


class ChangedImage(NamedTuple):
    source: str
    """The source is the name in the new dataset, or else in the old."""
    old: Version | None
    new: Version | None

    def to_json(self) -> Json:
        old, new = (version and version._asdict() for version in (self.old, self.new))
        return {"source": self.source, "old": old, "new": new}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Difference(Displayed):
    """What `diff` found. Its cases are built on first use, since a screen of text needs few."""

    old: str
    new: str
    unchanged: int
    renumbered: tuple[Renumbered, ...]
    notes: tuple[str, ...]
    """A note says what could not be compared, or only in part."""
    _rows: dict[str, tuple[Array, Array]]
    """Each kind of difference has the old and the new rows of its cases."""
    _sides: tuple[Side, Side]
    _targets: tuple[DescribedTargets, DescribedTargets]
    _fail_on: tuple[str, ...]

    def __repr__(self) -> str:
        counts = (f"{count:,} {kind}" for kind, count in self.counts.items() if count)
        title = f"diff {self.old} to {self.new}"
        return short_repr(title, *counts, f"{self.unchanged:,} unchanged")

    @property
    def counts(self) -> dict[str, int]:
        counts = {kind: len(old) for kind, (old, _) in self._rows.items()}
        return counts | {"renumbered": len(self.renumbered)}

    @property
    def ok(self) -> bool:
        return not any(self.counts[kind] for kind in self._fail_on)

    @cached_property
    def added(self) -> tuple[ChangedImage, ...]:
        return self._sorted("added")

    @cached_property
    def removed(self) -> tuple[ChangedImage, ...]:
        return self._sorted("removed")

    @cached_property
    def relabelled(self) -> tuple[ChangedImage, ...]:
        return self._sorted("relabelled")

    @cached_property
    def moved(self) -> tuple[ChangedImage, ...]:
        return self._sorted("moved")

    @cached_property
    def changed(self) -> tuple[ChangedImage, ...]:
        return self._sorted("changed")

    def to_json(self) -> Json:
        return {
            "ok": self.ok,
            "old": redacted(self.old),
            "new": redacted(self.new),
            "unchanged": self.unchanged,
            "counts": self.counts,
            **{kind: [case.to_json() for case in getattr(self, kind)] for kind in DIFF_KINDS},
            "notes": list(self.notes),
        }

    def _sorted(self, kind: str) -> tuple[ChangedImage, ...]:
        return tuple(sorted(self._cases(*self._rows[kind]), key=lambda case: case.source))

    def _cases(self, old_rows: Array, new_rows: Array) -> Iterator[ChangedImage]:
        olds = _versions(self._sides[0], self._targets[0], old_rows)
        news = _versions(self._sides[1], self._targets[1], new_rows)
        for old, new in zip(olds, news, strict=True):
            yield ChangedImage(next(version.source for version in (new, old) if version), old, new)


def _versions(side: Side, targets: DescribedTargets, rows: Array) -> Iterator[Version | None]:
    paths = {file.path: redacted(file.path) for file in side.dataset.files}
    for row in rows.tolist():
        if row == ABSENT:
            yield None
            continue
        file, record, _ = place = side.place(row)
        source = side.name(row) or place.name
        yield Version(source, file.split, targets.of(row), paths[file.path], record)
