"""Collects each feature's type, sizes and range of values."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, field
from itertools import chain, filterfalse, groupby
from operator import mul

from recordsmith.text import Json
from recordsmith.tfrecord.columns import Cell, Columns, Row, row_of

_MOST_FEATURES = 10_000


@dataclass
class Range:
    least: float = math.inf
    most: float = -math.inf

    def cover(self, least: float, most: float) -> None:
        if least < self.least:
            self.least = least
        if most > self.most:
            self.most = most

    def to_json(self) -> list[float | None] | None:
        if self.least > self.most:
            return None
        return [value if math.isfinite(value) else None for value in (self.least, self.most)]


@dataclass
class FeatureStats:
    kinds: Counter[str] = field(default_factory=Counter)
    counts: Range = field(default_factory=Range)
    """This is the range of the number of values in a record."""
    lengths: Range = field(default_factory=Range)
    """This is the range of the lengths of bytes values."""
    values: Range = field(default_factory=Range)
    total: float = 0
    numbers: int = 0
    nans: int = 0

    @property
    def kind(self) -> str:
        """Return the commonest type, ignoring empty features that have none."""
        return next((kind for kind, _ in self.kinds.most_common() if kind != "unset"), "unset")

    def observe_blobs(self, blobs: Sequence[Cell]) -> None:
        """Count records that have one bytes value each."""
        self.kinds["bytes"] += len(blobs)
        self.counts.cover(1, 1)
        self.lengths.cover(*_length_range(blobs))

    def observe_integers(self, cells: Sequence[Cell]) -> None:
        """Count a feature's integer cells, unpacking each distinct one only once."""
        repeats = Counter(cells)
        rows = [row_of("int64", cell) for cell in repeats]
        self.kinds["int64"] += len(cells)
        self.counts.cover(*_length_range(rows))
        if values := [*chain.from_iterable(rows)]:
            self.values.cover(min(values), max(values))
        self.total += sum(map(mul, map(sum, rows), repeats.values()))
        self.numbers += sum(map(mul, map(len, rows), repeats.values()))

    def observe(self, kind: str, rows: Sequence[Row]) -> None:
        self.kinds[kind] += len(rows)
        self.counts.cover(*_length_range(rows))
        values = [*chain.from_iterable(rows)]
        if kind == "float" and math.isnan(sum(values)):
            self.nans += sum(map(math.isnan, values))
            values = [*filterfalse(math.isnan, values)]
        if values and kind == "bytes":
            self.lengths.cover(*_length_range(values))
        elif values:
            self.values.cover(min(values), max(values))
            self.total += sum(values)
            self.numbers += len(values)

    def merge(self, other: "FeatureStats") -> None:
        self.kinds.update(other.kinds)
        self.counts.cover(other.counts.least, other.counts.most)
        self.lengths.cover(other.lengths.least, other.lengths.most)
        self.values.cover(other.values.least, other.values.most)
        self.total += other.total
        self.numbers += other.numbers
        self.nans += other.nans

    def to_json(self) -> Json:
        mean = self.total / self.numbers if self.numbers else math.nan
        return {
            "kind": None if self.kind == "unset" else self.kind,
            "present": self.kinds.total(),
            "values": self.counts.to_json(),
            "bytes": self.lengths.to_json(),
            "range": self.values.to_json(),
            "mean": mean if math.isfinite(mean) else None,
            "nan": self.nans,
        }


@dataclass
class FeatureTable:
    features: dict[str, FeatureStats] = field(default_factory=dict)
    feature_lists: dict[str, FeatureStats] = field(default_factory=dict)
    """In these statistics each step counts as a record."""
    payloads: Counter[str] = field(default_factory=Counter)

    @property
    def examples(self) -> int:
        return self.payloads.total() - self.payloads["other"]

    def observe(self, columns: Columns) -> None:
        self.payloads[columns.payload] += len(columns.indexes)
        for name, kind in columns.kinds.items():
            stats, cells = _entry(self.features, name), columns.cells(name, kind)
            if kind == "bytes" and not isinstance(cells[0], tuple):
                stats.observe_blobs(cells)
            elif kind == "int64":
                stats.observe_integers(cells)
            else:
                stats.observe(kind, columns.rows(name, kind))
        for name, steps in columns.feature_lists.items():
            facts = _entry(self.feature_lists, name)
            for kind, alike in groupby(steps, lambda step: step.kind):
                facts.observe(kind, [tuple(step.values[:]) for step in alike])

    def merge(self, other: "FeatureTable") -> None:
        self.payloads.update(other.payloads)
        for name, facts in other.features.items():
            _entry(self.features, name).merge(facts)
        for name, facts in other.feature_lists.items():
            _entry(self.feature_lists, name).merge(facts)


def _length_range(values: Iterable[Sized]) -> tuple[int, int]:
    lengths = set(map(len, values))
    return min(lengths), max(lengths)


def _entry(table: dict[str, FeatureStats], name: str) -> FeatureStats:
    if name not in table and len(table) >= _MOST_FEATURES:  # Some writers use ids as keys.
        return FeatureStats()
    return table.get(name) or table.setdefault(name, FeatureStats())


def to_json(table: dict[str, FeatureStats]) -> dict[str, Json]:
    return {name: facts.to_json() for name, facts in sorted(table.items())}
