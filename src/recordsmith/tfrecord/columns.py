"""A block of records, feature by feature. Every reader's payloads are parsed here."""

import functools
import re
import struct
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from recordsmith.tfrecord import wire
from recordsmith.tfrecord.example import Example, Feature, Kind, parse, parse_integers
from recordsmith.tfrecord.scanner import Block
from recordsmith.tfrecord.templates import Parts, Signature, cut_records

Payload = Literal["Example", "SequenceExample", "other"]
Row = tuple[Any, ...]
"""The values that one record has for one feature."""

_ONE_INTEGER = re.compile(rb"[\x80-\xff]{0,8}[\x00-\x7f]|[\x80-\xff]{9}\x01")
_LONGEST_INTEGER = 10


class Column(NamedTuple):
    kind: Kind
    rows: Sequence[Row]


class Columns(NamedTuple):
    """Records that have the same features, of the same kinds."""

    indexes: Sequence[int]
    """Of the records in their block."""
    features: Mapping[str, Column]
    payload: Payload = "Example"
    feature_lists: Mapping[str, Sequence[Feature]] = {}
    """The steps of all the records, one after another."""
    quirk: str | None = None
    """Why TensorFlow would refuse or misread these records."""

    def rows(self, key: str | None, kind: Kind) -> Sequence[Row]:
        """Empty ones, if there is no such feature of this kind."""
        column = self.features.get(key)  # type: ignore[arg-type]
        return column.rows if column and column.kind == kind else [()] * len(self.indexes)


def parse_block(block: Block) -> list[Columns]:
    """Every record is in one of the groups, which come in the order of their first records."""
    groups, declined = [], []
    for signature, (indexes, records) in cut_records(block).items():
        if features := _features(signature, records):
            groups.append(Columns(indexes, features))
        else:
            declined += indexes
    if declined:
        groups += parse_plainly(block, sorted(declined))
        groups.sort(key=lambda group: group.indexes[0])
    return groups


def _features(signature: Signature, records: list[Parts]) -> dict[str, Column] | None:
    values = zip(signature, [*zip(*records, strict=True)][1::2], strict=True)
    try:
        return {key: Column(kind, _ROWS[kind](packed)) for (key, kind), packed in values}
    except ValueError:  # Some integers are damaged; protobuf will tell in which record.
        return None


def _bytes_rows(packed: Sequence[bytes]) -> list[Row]:
    return [*zip(packed)]


def _float_rows(packed: Sequence[bytes]) -> list[Row]:
    return [struct.unpack(f"<{len(values) // 4}f", values) for values in packed]


def _integer_rows(packed: Sequence[bytes]) -> list[Row]:
    return [
        _few_integers(values) if len(values) <= _LONGEST_INTEGER else parse_integers(values)
        for values in packed
    ]


@functools.lru_cache(1 << 12)
def _few_integers(packed: bytes) -> Row:
    if not _ONE_INTEGER.fullmatch(packed):
        return parse_integers(packed)
    value = wire.read_varint(packed, 0)[0]  # So our own records never wait for protobuf's import.
    return (value - (value >> 63 << 64),)


_ROWS = {"bytes": _bytes_rows, "float": _float_rows, "int64": _integer_rows}


def parse_plainly(block: Block, indexes: Iterable[int]) -> Iterator[Columns]:
    """By protobuf, one record at a time."""
    alike: dict[object, dict[int, Any]] = defaultdict(dict)
    for index in indexes:
        example = parse(block.payload(index))
        alike[example and _likeness(example)][index] = example
    for likeness, examples in alike.items():
        yield _columns(examples) if likeness else Columns([*examples], {}, "other")


def _likeness(example: Example) -> object:
    kinds = frozenset((key, feature.kind) for key, feature in example.features.items())
    return kinds, example.feature_lists is None, example.quirk


def _columns(examples: dict[int, Example]) -> Columns:
    first = next(iter(examples.values()))
    features = {
        key: Column(kind, [tuple(one.features[key].values[:]) for one in examples.values()])
        for key, (kind, _) in first.features.items()
    }
    lists: dict[str, list[Feature]] = {}
    for example in examples.values():
        for key, steps in (example.feature_lists or {}).items():
            lists.setdefault(key, []).extend(steps)
    payload: Payload = "Example" if first.feature_lists is None else "SequenceExample"
    return Columns([*examples], features, payload, lists, first.quirk)
