"""Parses payloads as tf.train.Example or SequenceExample, as strictly as TensorFlow does."""

import functools
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from recordsmith.tfrecord import wire

Kind = Literal["bytes", "int64", "float", "unset"]


class Feature(NamedTuple):
    kind: Kind
    values: Sequence[Any]


class Example(NamedTuple):
    features: dict[str, Feature]
    feature_lists: dict[str, list[Feature]] | None = None
    """This is None unless the record is a SequenceExample."""
    quirk: str | None = None
    """This says why TensorFlow would refuse or misread a record that protobuf accepts."""


def parse(payload: bytes) -> Example | None:
    """Return the parsed payload, or None if it is neither kind of Example."""
    from google.protobuf.message import DecodeError

    from recordsmith.tfrecord.messages import message_class

    message = message_class("SequenceExample")()
    try:
        message.ParseFromString(payload)
        features = {name: _feature(value) for name, value in message.context.feature.items()}
        lists = {
            name: [_feature(step) for step in steps.feature]
            for name, steps in message.feature_lists.feature_list.items()
        }
    except (DecodeError, UnicodeDecodeError):
        return None
    if _is_plain(payload):
        return Example(features, lists if message.HasField("feature_lists") else None)
    # Protobuf passes over unknown fields, so it takes most other messages, and some text.
    if not features and not lists and not _has_only_keyed_entries(payload):
        return None
    return Example(features, lists or None, _find_quirk(payload))


def parse_integers(packed: bytes) -> tuple[int, ...]:
    from recordsmith.tfrecord.messages import message_class

    message = message_class("Int64List").FromString(wire.opening(1, len(packed)) + packed)
    return tuple(message.value[:])


def _feature(message: Any) -> Feature:
    field = message.WhichOneof("kind")
    if field is None:
        return Feature("unset", ())
    return Feature(field.removesuffix("_list"), getattr(message, field).value)


def _is_plain(payload: bytes) -> bool:
    """Return whether the payload is laid out as every usual writer does it.

    The outline keeps one of each field and drops what it does not know, so anything unusual changes
    the bytes. That is ten times quicker than the walk below.
    """
    from google.protobuf.message import DecodeError, EncodeError

    try:
        outline = _outline_class().FromString(payload)
        outline.DiscardUnknownFields()
        return bool(outline.SerializeToString() == payload)
    except (DecodeError, EncodeError):
        return False


@functools.cache
def _outline_class() -> Any:
    from recordsmith.tfrecord.messages import message_class

    return message_class("Outline")


_FIRST, _SECOND, _THIRD = 0x0A, 0x12, 0x1A
_LIST_TAGS = {_FIRST: (_FIRST,), _SECOND: (_FIRST, 0x0D), _THIRD: (_FIRST, 0x08)}
"""Lists of bytes, floats and int64 each have a tag for a packed and for an unpacked value."""


def _has_only_keyed_entries(payload: bytes) -> bool:
    outer = list(wire.fields(memoryview(payload)))
    entries = [entry for tag, body in outer if tag == _FIRST for entry in wire.fields(body)]
    return (
        bool(entries)
        and all(tag == _FIRST for tag, _ in outer + entries)
        and all(entry[:1] == bytes([_FIRST]) for _, entry in entries)
    )


def _find_quirk(payload: bytes) -> str | None:
    for outer_tag, body in wire.fields(memoryview(payload)):
        if outer_tag != _FIRST:
            continue
        for tag, entry in wire.fields(body):
            quirk = _entry_quirk(entry) if tag == _FIRST else "Features holds an unknown field"
            if quirk:
                return quirk
    return None


def _entry_quirk(entry: memoryview) -> str | None:
    parts = list(wire.fields(entry))
    if sorted(tag for tag, _ in parts) != [_FIRST, _SECOND]:
        return "a feature does not have exactly one name and one value"
    name = bytes(dict(parts)[_FIRST]).decode(errors="replace")
    lists = list(wire.fields(dict(parts)[_SECOND]))
    if not lists:
        return None
    kind, values = lists[0]
    if len(lists) > 1 or kind not in _LIST_TAGS:
        return f"feature '{name}' holds something other than one list"
    tags = [tag for tag, _ in wire.fields(values)]
    if not set(tags) <= set(_LIST_TAGS[kind]):
        return f"the list of feature '{name}' holds an unknown field"
    if kind != _FIRST and _FIRST in tags and len(tags) > 1:
        return f"the list of feature '{name}' is in several chunks, and only the first is read"
    return None
