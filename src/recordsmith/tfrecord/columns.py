"""Parses a block of records into a column for each feature. Every reader does it here."""

import functools
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from recordsmith.tfrecord import wire
from recordsmith.tfrecord.example import Example, Feature, Kind, parse, parse_integers
from recordsmith.tfrecord.scanner import Block
from recordsmith.tfrecord.templates import Signature, cut_records

Payload = Literal["Example", "SequenceExample", "other"]
Row = tuple[Any, ...]
"""A row holds the values that one record has for one feature."""
Cell = Row | bytes | memoryview
"""A cell is a row, or its bytes as they are stored: one bytes value, or packed numbers.

Most cells repeat, such as a label or a height, so only the distinct ones need be unpacked.
"""

_BROKEN_INTEGER = re.compile(rb"[\x80-\xff](?:\Z|[\x80-\xff]{8}[^\x01])")
_LONGEST_INTEGER = 10


class Columns(NamedTuple):
    """Records that have the same features, of the same kinds."""

    indexes: Sequence[int]
    """These are the indexes of the records in their block."""
    kinds: Mapping[str, Kind]
    features: Mapping[str, Sequence[Cell]]
    payload: Payload = "Example"
    feature_lists: Mapping[str, Sequence[Feature]] = {}
    """The steps of all the records follow one another."""
    quirk: str | None = None
    """This says why TensorFlow would refuse or misread these records."""

    def cells(self, key: Any, kind: Kind) -> Sequence[Cell]:
        """Return each record's cell, or empty cells if there is no such feature of this kind."""
        return self.features[key] if self.kinds.get(key) == kind else [()] * len(self.indexes)

    def rows(self, key: str | None, kind: Kind) -> list[Row]:
        cells: Any = self.cells(key, kind)
        if isinstance(cells[0], tuple):
            return [*cells]
        if kind == "bytes":
            return [*zip(map(bytes, cells), strict=True)]
        distinct = {cell: row_of(kind, cell) for cell in set(cells)}
        return [*map(distinct.__getitem__, cells)]


def row_of(kind: Kind, cell: Cell) -> Row:
    if isinstance(cell, tuple):
        return cell
    if kind == "bytes":
        return (bytes(cell),)
    if kind == "float":
        return struct.unpack(f"<{len(cell) // 4}f", cell)
    return (_few_integers if len(cell) <= _LONGEST_INTEGER else parse_integers)(bytes(cell))


@functools.lru_cache(1 << 12)
def _few_integers(packed: bytes) -> Row:
    """Unpack a few integers by hand, so that our own records never wait for protobuf's import."""
    values, position = [], 0
    while position < len(packed):
        value, position = wire.read_varint(packed, position)
        values.append(value - (value >> 63 << 64))
    return tuple(values)


def parse_block(block: Block) -> list[Columns]:
    """Group a block's records by their features, in the order of each group's first record."""
    alike: dict[object, list[Columns]] = defaultdict(list)
    declined = []
    for signature, (indexes, records) in cut_records(block).items():
        if signature and (features := _features(signature, records)):
            group = Columns(indexes, signature.kinds, features)
            alike[frozenset(signature.kinds.items())].append(group)
        else:
            declined += indexes
    groups = [*map(_merged, alike.values()), *parse_plainly(block, sorted(declined))]
    return sorted(groups, key=lambda group: group.indexes[0])


def _merged(groups: list[Columns]) -> Columns:
    """Merge groups that differ only in the order of their features, as some writers' do."""
    if len(groups) == 1:
        return groups[0]
    places = sorted((index, g, row) for g in groups for row, index in enumerate(g.indexes))
    kinds = groups[0].kinds
    features = {key: [group.features[key][row] for _, group, row in places] for key in kinds}
    return Columns([index for index, _, _ in places], kinds, features)


def _features(signature: Signature, records: Sequence[Row]) -> dict[str, Sequence[Cell]] | None:
    """Return the cells of each feature, or None if an integer is broken and protobuf must look."""
    features: dict[str, Any] = dict(zip(signature.varying, zip(*records, strict=True), strict=True))
    kinds, constants = signature.kinds, signature.constants
    integers = set().union(*(cells for key, cells in features.items() if kinds[key] == "int64"))
    integers.update(cell for key, cell in constants.items() if kinds[key] == "int64")
    if any(map(_BROKEN_INTEGER.search, integers)):
        return None
    return features | {key: [cell] * len(records) for key, cell in constants.items()}


def parse_plainly(block: Block, indexes: Iterable[int]) -> Iterator[Columns]:
    """Parse some records of a block with protobuf, one at a time."""
    alike: dict[object, dict[int, Any]] = defaultdict(dict)
    for index in indexes:
        example = parse(block.payload(index))
        alike[example and _likeness(example)][index] = example
    for likeness, examples in alike.items():
        yield _columns(examples) if likeness else Columns([*examples], {}, {}, "other")


def _likeness(example: Example) -> object:
    kinds = frozenset((key, feature.kind) for key, feature in example.features.items())
    return kinds, example.feature_lists is None, example.quirk


def _columns(examples: dict[int, Example]) -> Columns:
    first = next(iter(examples.values()))
    kinds = {key: feature.kind for key, feature in first.features.items()}
    features = {k: [tuple(one.features[k].values[:]) for one in examples.values()] for k in kinds}
    lists: dict[str, list[Feature]] = {}
    for example in examples.values():
        for key, steps in (example.feature_lists or {}).items():
            lists.setdefault(key, []).extend(steps)
    payload: Payload = "Example" if first.feature_lists is None else "SequenceExample"
    return Columns([*examples], kinds, features, payload, lists, first.quirk)
