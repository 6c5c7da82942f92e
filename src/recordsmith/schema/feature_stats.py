"""What is known of each feature: its type, its sizes and its values."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from recordsmith.tfrecord.example import Example, Feature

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
class FeatureFacts:
    kinds: Counter[str] = field(default_factory=Counter)
    counts: Range = field(default_factory=Range)
    """How many values a record has."""
    lengths: Range = field(default_factory=Range)
    """Of bytes values."""
    values: Range = field(default_factory=Range)
    total: float = 0
    numbers: int = 0
    nans: int = 0

    @property
    def kind(self) -> str:
        """An empty feature often has no type, which is no change of type."""
        return next((kind for kind, _ in self.kinds.most_common() if kind != "unset"), "unset")

    def observe(self, feature: Feature) -> None:
        kind, values = feature
        self.kinds[kind] += 1
        self.counts.cover(len(values), len(values))
        if not values:
            return
        if kind == "bytes":
            lengths = [len(value) for value in values]
            self.lengths.cover(min(lengths), max(lengths))
            return
        numbers = values[:]
        total = sum(numbers)
        if math.isnan(total):
            numbers = [number for number in numbers if not math.isnan(number)]
            self.nans += len(values) - len(numbers)
            total = sum(numbers)
        if numbers:
            self.values.cover(min(numbers), max(numbers))
            self.total += total
            self.numbers += len(numbers)

    def merge(self, other: "FeatureFacts") -> None:
        self.kinds.update(other.kinds)
        for name in ("counts", "lengths", "values"):
            getattr(self, name).cover(getattr(other, name).least, getattr(other, name).most)
        self.total += other.total
        self.numbers += other.numbers
        self.nans += other.nans

    def to_json(self) -> dict[str, Any]:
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
    features: dict[str, FeatureFacts] = field(default_factory=dict)
    feature_lists: dict[str, FeatureFacts] = field(default_factory=dict)
    """Here each step counts as a record."""
    payloads: Counter[str] = field(default_factory=Counter)

    def observe(self, example: Example | None) -> None:
        if example is None:
            self.payloads["other"] += 1
            return
        self.payloads["Example" if example.feature_lists is None else "SequenceExample"] += 1
        for name, feature in example.features.items():
            _entry(self.features, name).observe(feature)
        for name, steps in (example.feature_lists or {}).items():
            facts = _entry(self.feature_lists, name)
            for step in steps:
                facts.observe(step)

    def merge(self, other: "FeatureTable") -> None:
        self.payloads.update(other.payloads)
        for name, facts in other.features.items():
            _entry(self.features, name).merge(facts)
        for name, facts in other.feature_lists.items():
            _entry(self.feature_lists, name).merge(facts)


def _entry(table: dict[str, FeatureFacts], name: str) -> FeatureFacts:
    if name not in table and len(table) >= _MOST_FEATURES:  # Some writers use ids as keys.
        return FeatureFacts()
    return table.get(name) or table.setdefault(name, FeatureFacts())


def to_json(table: dict[str, FeatureFacts]) -> dict[str, dict[str, Any]]:
    return {name: facts.to_json() for name, facts in sorted(table.items())}
