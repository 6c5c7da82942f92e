"""Defines the protobuf messages in a private pool, so that they can live beside TensorFlow's."""

import functools
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

# Each field is "name:type", numbered from 1. A type may end in * (repeated), ! (required) or
# | (one of a kind). An Example is a SequenceExample without lists, so one message reads both.
_MESSAGES = {
    "BytesList": "value:bytes*",
    "FloatList": "value:float*",
    "Int64List": "value:int64*",
    "Feature": "bytes_list:BytesList| float_list:FloatList| int64_list:Int64List|",
    "Features": "feature:Features.FeatureEntry*",
    "Features.FeatureEntry": "key:string value:Feature",
    "FeatureList": "feature:Feature*",
    "FeatureLists": "feature_list:FeatureLists.FeatureListEntry*",
    "FeatureLists.FeatureListEntry": "key:string value:FeatureList",
    "SequenceExample": "context:Features feature_lists:FeatureLists",
    "LabelMapItem": "name:bytes id:int64 display_name:bytes",
    "LabelMap": "item:LabelMapItem*",
}
# The same bytes without maps or numbers: see `example._is_plain`.
_OUTLINES = {
    "Chunks": "value:bytes*",
    "Chunk": "value:bytes",
    "OutlineFeature": "bytes_list:Chunks| float_list:Chunk| int64_list:Chunk|",
    "OutlineEntry": "key:bytes! value:OutlineFeature!",
    "OutlineFeatures": "feature:OutlineEntry*",
    "Outline": "context:OutlineFeatures feature_lists:bytes",
}

_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS = {
    "bytes": _Field.TYPE_BYTES,
    "float": _Field.TYPE_FLOAT,
    "int64": _Field.TYPE_INT64,
    "string": _Field.TYPE_STRING,
}
_LABELS = {"*": _Field.LABEL_REPEATED, "!": _Field.LABEL_REQUIRED}


@functools.cache
def message_class(name: str) -> Any:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"recordsmith.{name}"))


@functools.cache
def _pool() -> Any:
    pool = descriptor_pool.DescriptorPool()
    pool.Add(_file("proto3", _MESSAGES))
    pool.Add(_file("proto2", _OUTLINES))
    return pool


def _file(syntax: str, messages: dict[str, str]) -> descriptor_pb2.FileDescriptorProto:
    file = descriptor_pb2.FileDescriptorProto(name=syntax, package="recordsmith", syntax=syntax)
    for name, fields in messages.items():
        if "." in name:  # A map's entry nests in the message before it.
            message = file.message_type[-1].nested_type.add(name=name.partition(".")[2])
            message.options.map_entry = True
        else:
            message = file.message_type.add(name=name)
        if "|" in fields:
            message.oneof_decl.add(name="kind")
        for field in fields.split():
            _add_field(message, *field.split(":"))
    return file


def _add_field(message: descriptor_pb2.DescriptorProto, name: str, declared: str) -> None:
    kind = declared.rstrip("*!|")
    field = message.field.add(
        name=name,
        number=len(message.field) + 1,
        label=_LABELS.get(declared[-1], _Field.LABEL_OPTIONAL),
        type=_SCALARS.get(kind, _Field.TYPE_MESSAGE),
    )
    if kind not in _SCALARS:
        field.type_name = f".recordsmith.{kind}"
    if declared.endswith("|"):
        field.oneof_index = 0
