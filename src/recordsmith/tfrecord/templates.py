"""Parses quickly an Example that is laid out as the usual writers do it.

In such a payload, fixed stretches take turns with values. The fixed ones hold keys, lengths, and
the values that no record has yet differed in. A template cuts a payload at the same places in one
call, and if the fixed stretches are equal, so is the whole structure. Any other payload is
declined, and left to protobuf.
"""

import functools
import re
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from recordsmith.tfrecord import wire
from recordsmith.tfrecord.example import Kind
from recordsmith.tfrecord.scanner import Block

_KINDS: dict[int, Kind] = {1: "bytes", 2: "float", 3: "int64"}
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_START = re.compile(rb"\n(%b)" % _VARINT)
_OPENING = re.compile(
    rb"\n%b\n[\x01-\x7f]([^\x12]{1,127})\x12%b([\n\x12\x1a])%b\n(%b)" % ((_VARINT,) * 4)
)
_MOST_FEATURES = 64
_LONGEST_CONSTANT = 16
_LONGEST_COPIED = 32 << 10
_REMEMBERED = 2048
_MOST_OF_A_LENGTH = 4


@dataclass(frozen=True, eq=False, repr=False)
class Signature:
    """The features that some records share. Equal signatures are mostly one object."""

    kinds: dict[str, Kind]
    constants: dict[str, bytes]
    varying: tuple[str, ...]
    """These are the keys of all other features, in the order of their values."""


class _Template(NamedTuple):
    signature: Signature
    cut: Callable[[bytes, int], tuple[Any, ...]]
    fixed: tuple[bytes, ...]


class _Feature(NamedTuple):
    key: tuple[str, Kind]
    opening: bytes
    length: int


_templates: dict[int, tuple[_Template, ...]] = {}
"""The templates are indexed by the payload's length."""
_signatures: dict[tuple[tuple[str, Kind], ...], Signature] = {}


def cut_records(block: Block) -> dict[Signature | None, tuple[list[int], list[tuple[bytes, ...]]]]:
    """Group the records' indexes and varying values by signature, under None if declined."""
    data, known = block.data, _templates.get
    groups: dict[Signature | None, tuple[list[int], list[tuple[bytes, ...]]]] = {}
    signature: Signature | None
    last: object = groups
    for index, (start, end) in enumerate(zip(block.starts, block.ends, strict=True)):
        for signature, cut, fixed in known(end - start, ()):  # noqa: B007
            parts = cut(data, start)
            if parts[::2] == fixed:
                break
        else:
            template = _learn(data, start, end)
            signature = template and template.signature
            parts = template.cut(data, start) if template else ()
        if signature is not last:
            last, (indexes, records) = signature, groups.setdefault(signature, ([], []))
        indexes.append(index)
        records.append(parts[1::2])
    return groups


def _learn(data: bytes, start: int, end: int) -> _Template | None:
    outer = _START.match(data, start, end)
    if not outer or outer[0] != wire.opening(1, end - outer.end()):
        return None
    position, features, short = outer.end(), list[_Feature](), {}
    while position < end and len(features) < _MOST_FEATURES:
        match = _OPENING.match(data, position, end)
        if not (match and (feature := _feature(match[0]))):
            return None
        features.append(feature)
        position = match.end() + feature.length
        if feature.length <= _LONGEST_CONSTANT:
            short[feature.key[0]] = data[match.end() : position]
    keys = tuple(feature.key for feature in features)
    if position != end or not 0 < len(keys) == len(dict(keys)):
        return None
    template = _template(_signature(keys, short), outer[0], features)
    if len(_templates) >= _REMEMBERED:
        _templates.clear()
    _templates[end - start] = (template, *_templates.get(end - start, ()))[:_MOST_OF_A_LENGTH]
    return template


@functools.lru_cache(_REMEMBERED)
def _feature(opening: bytes) -> _Feature | None:
    """Parse a feature's opening, or return None unless all the lengths in it agree."""
    key, tag, digits = _OPENING.findall(opening)[0]
    number, length = tag[0] >> 3, wire.read_varint(digits, 0)[0]
    name = key.decode(errors="ignore")
    is_cut = _KINDS[number] == "float" and length % 4
    if is_cut or opening != wire.feature_opening(name.encode(), number, length):
        return None
    return _Feature((name, _KINDS[number]), opening, length)


def _signature(keys: tuple[tuple[str, Kind], ...], short: dict[str, bytes]) -> Signature:
    """Return the signature of these keys, less any constant in which this record differs."""
    known = _signatures.get(keys)
    constants = dict(known.constants.items() & short.items()) if known else short
    if known and len(constants) == len(known.constants):
        return known
    if known:
        _templates.clear()  # They would part this signature's records from the new one's.
    if len(_signatures) >= _REMEMBERED:
        _signatures.clear()
    varying = tuple(key for key, _ in keys if key not in constants)
    _signatures[keys] = signature = Signature(dict(keys), constants, varying)
    return signature


def _template(signature: Signature, stretch: bytes, features: Sequence[_Feature]) -> _Template:
    fixed, sizes = [], list[int]()
    for (key, _), opening, length in features:
        stretch += opening + signature.constants.get(key, b"")
        if key not in signature.constants:
            fixed.append(stretch)
            sizes += len(stretch), length
            stretch = b""
    if stretch:
        fixed.append(stretch)
        sizes.append(len(stretch))
    if max(sizes) > _LONGEST_COPIED:
        cut: Any = functools.partial(_cut_in_place, [*pairwise(accumulate(sizes, initial=0))])
    else:
        cut = struct.Struct("s".join(map(str, sizes)) + "s").unpack_from
    return _Template(signature, cut, tuple(fixed))


def _cut_in_place(bounds: Sequence[tuple[int, int]], data: bytes, start: int) -> tuple[Any, ...]:
    """Cut a payload at the bounds, and give long values as views instead of copies."""
    view = memoryview(data)
    return tuple(
        (view if end - begin > _LONGEST_COPIED else data)[start + begin : start + end]
        for begin, end in bounds
    )
