"""Holds one feature of many records that are yet to be written, as a list of values for each."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np

from recordsmith.images.types import Array
from recordsmith.tfrecord import wire
from recordsmith.tfrecord.example import Kind

_DTYPES: dict[Kind, Any] = {
    "int64": np.int64,
    "float": np.float32,
    "bytes": object,
}


@dataclass(frozen=True)
class Lists:
    kind: Kind
    """The kind is "unset" for values that are not yet a feature; they keep their own type."""
    values: Array
    """The values of all the records follow one another."""
    bounds: Array
    """These mark where each record's values begin, and where the last one's end."""

    @classmethod
    def of(cls, kind: Kind, rows: Sequence[Sequence[Any]]) -> "Lists":
        """Build lists from a row for each record. An empty row means that it has no value."""
        return cls.of_lengths(kind, [*chain.from_iterable(rows)], [*map(len, rows)])

    @classmethod
    def of_lengths(cls, kind: Kind, values: Any, lengths: Any) -> "Lists":
        bounds = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return cls(kind, np.asarray(values, _DTYPES.get(kind)), bounds)

    @classmethod
    def empty(cls, kind: Kind, count: int) -> "Lists":
        return cls(kind, np.empty(0, _DTYPES.get(kind)), np.broadcast_to(np.int64(0), count + 1))

    @classmethod
    def joined(cls, parts: Sequence["Lists"]) -> "Lists":
        values = np.concatenate([part.values for part in parts])
        return cls.of_lengths(parts[0].kind, values, np.concatenate([p.lengths for p in parts]))

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def lengths(self) -> Array:
        return np.diff(self.bounds)

    @property
    def owners(self) -> Array:
        """Return for each value the number of its record."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def is_empty_at(self, number: int) -> bool:
        return bool(self.bounds[number] == self.bounds[number + 1])

    def take(self, numbers: Array) -> "Lists":
        starts = self.bounds[numbers]
        lengths = self.bounds[numbers + 1] - starts
        places = np.arange(lengths.sum()) + np.repeat(starts + lengths - lengths.cumsum(), lengths)
        return self.of_lengths(self.kind, self.values[places], lengths)

    def where(self, is_kept: Array) -> "Lists":
        """Return the lists with only the values for which `is_kept` is true."""
        lengths = np.bincount(self.owners[is_kept], minlength=len(self))
        return self.of_lengths(self.kind, self.values[is_kept], lengths)

    def as_sets(self) -> "Lists":
        """Sort each record's values, and drop those that repeat."""
        owners = self.owners
        values = self.values[np.lexsort((self.values, owners))]
        is_new = np.ones(len(values), bool)
        is_new[1:] = (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])
        return self.with_values(values).where(is_new)

    def with_values(self, values: Array) -> "Lists":
        return replace(self, values=values)

    def rows(self) -> Iterator[list[Any]]:
        values = self.values.tolist()
        return (values[start:end] for start, end in pairwise(self.bounds.tolist()))

    def ranks(self) -> Array:
        """Return each record's rank among the distinct rows of numbers, in sorted order."""
        lengths, ranks = self.lengths, np.zeros(len(self), np.int64)
        for place in range(lengths.max(initial=0)):
            has_value = lengths > place
            _, values = np.unique(
                self.values[self.bounds[:-1][has_value] + place], return_inverse=True
            )
            ranks *= len(self) + 1
            ranks[has_value] += values + 1
            ranks = np.unique(ranks, return_inverse=True)[1]
        return ranks

    def encoded(self, key: str) -> list[bytes]:
        """Return each record's feature, encoded as it lies within an Example."""
        return [wire.feature(key, self.kind, row) for row in self.rows()]

    def contents(self) -> Iterable[bytes]:
        """Yield bytes that identify the lists, for a digest."""
        yield self.kind.encode() + self.bounds.astype("<i8").tobytes()
        if self.kind == "bytes":
            yield from (b"%d:%b" % (len(value), value) for value in self.values)
        else:
            yield self.values.astype(self.values.dtype.newbyteorder("<")).tobytes()
