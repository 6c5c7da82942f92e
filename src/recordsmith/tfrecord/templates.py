"""The quick way through an Example that is laid out as the usual writers do it.

Such a payload is a row of openings, which hold a key and lengths, each followed by its values. A
template cuts a payload at the same places in one call. If the openings are then equal, so is the
whole structure. Any other payload is declined, and left to protobuf.
"""

import functools
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from recordsmith.tfrecord import wire
from recordsmith.tfrecord.example import Kind
from recordsmith.tfrecord.scanner import Block

Parts = tuple[bytes, ...]
"""An opening, its values, the next opening, and so on."""

_KINDS: dict[int, Kind] = {1: "bytes", 2: "float", 3: "int64"}
_VARINT = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_START = re.compile(rb"\n(%b)" % _VARINT)
_OPENING = re.compile(
    rb"\n%b\n[\x01-\x7f]([^\x12]{1,127})\x12%b([\n\x12\x1a])%b\n(%b)" % ((_VARINT,) * 4)
)
_MOST_FEATURES = 64
_MOST_LENGTHS = 2048
_MOST_OF_A_LENGTH = 4


@dataclass(frozen=True, eq=False)
class Signature:
    """Which features a record has, in their order. Equal ones are one object."""

    kinds: dict[str, Kind]
    integers: tuple[str, ...]
    """The keys of the int64 features."""


class _Template(NamedTuple):
    signature: Signature
    cut: Callable[[bytes, int], Parts]
    openings: Parts


_templates: dict[int, tuple[_Template, ...]] = {}
"""By the payload's length."""


def cut_records(block: Block) -> dict[Signature | None, tuple[list[int], list[Parts]]]:
    """The indexes and the values of the records with each signature; None for those declined."""
    data, known = block.data, _templates.get
    groups: dict[Signature | None, tuple[list[int], list[Parts]]] = {}
    signature: Signature | None
    last: object = groups
    for index, (start, end) in enumerate(zip(block.starts, block.ends, strict=True)):
        for signature, cut, openings in known(end - start, ()):  # noqa: B007
            parts = cut(data, start)
            if parts[::2] == openings:
                break
        else:
            template = _learn(data, start, end)
            signature, parts = (template[0], template.cut(data, start)) if template else (None, ())
        if signature is not last:
            last, (indexes, records) = signature, groups.setdefault(signature, ([], []))
        indexes.append(index)
        records.append(parts[1::2])
    return groups


def _learn(data: bytes, start: int, end: int) -> _Template | None:
    outer = _START.match(data, start, end)
    if not outer or outer[0] != wire.opening(1, end - outer.end()):
        return None
    position, features = outer.end(), list[_Feature]()
    while position < end and len(features) < _MOST_FEATURES:
        match = _OPENING.match(data, position, end)
        feature = match and _feature(match[0])
        if not feature:
            return None
        features.append(feature)
        position += feature.span
    if position != end or not features:
        return None
    keys, openings, layouts, _ = zip(*features, strict=True)
    if (signature := _signature(keys)) is None:
        return None
    first = outer[0] + openings[0]
    cut = struct.Struct(f"{len(first)}s{''.join(layouts).partition('s')[2]}").unpack_from
    return _remembered(end - start, _Template(signature, cut, (first, *openings[1:])))


def _remembered(length: int, template: _Template) -> _Template:
    if len(_templates) >= _MOST_LENGTHS:
        _templates.clear()
    _templates[length] = (template, *_templates.get(length, ()))[:_MOST_OF_A_LENGTH]
    return template


class _Feature(NamedTuple):
    key: tuple[str, Kind]
    opening: bytes
    layout: str
    """Of the opening and the values, for `struct`."""
    span: int


@functools.lru_cache(_MOST_LENGTHS)
def _feature(opening: bytes) -> _Feature | None:
    """None unless all the lengths in the opening agree."""
    key, tag, digits = _OPENING.findall(opening)[0]
    number, length = tag[0] >> 3, wire.read_varint(digits, 0)[0]
    name = key.decode(errors="ignore")
    is_cut = _KINDS[number] == "float" and length % 4
    if is_cut or opening != wire.feature_opening(name.encode(), number, length):
        return None
    span = len(opening) + length
    return _Feature((name, _KINDS[number]), opening, f"{len(opening)}s{length}s", span)


@functools.lru_cache(256)
def _signature(keys: tuple[tuple[str, Kind], ...]) -> Signature | None:
    """None if a key is there twice."""
    integers = tuple(key for key, kind in keys if kind == "int64")
    return Signature(dict(keys), integers) if len(dict(keys)) == len(keys) else None
