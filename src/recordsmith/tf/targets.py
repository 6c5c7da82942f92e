"""Parses a record's target in graph operations, as `loading.targets` does in NumPy."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, assert_never

import tensorflow as tf

from recordsmith.loading.split_info import SplitInfo
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import (
    BoxesField,
    LabelField,
    LabelListField,
    MaskField,
    NumbersField,
)
from recordsmith.schema.stored import UNLABELLED
from recordsmith.text import to_bytes
from recordsmith.tf.annotations import checked_boxes
from recordsmith.tf.tensors import TYPES, Tensor, filled_up, list_spec


class TargetParser(NamedTuple):
    specs: dict[str, Any]
    convert: Callable[..., Tensor]
    """This takes the features of `specs` in their order, of one record or of a batch.

    Boxes and masks are taken of one record only.
    """


def target_parser(info: SplitInfo) -> TargetParser | None:
    field = info.schema.target
    match field:
        case None:
            return None
        case LabelField():
            return _one_class(field, info)
        case LabelListField():
            specs = {field.key: list_spec("int64", UNLABELLED)}
            return TargetParser(specs, lambda labels: _multi_hot(labels, info))
        case NumbersField(names=names):
            specs = {field.key: list_spec("float", math.nan)}
            return TargetParser(specs, lambda numbers: filled_up(numbers, len(names), math.nan))
        case BoxesField():
            return _boxes(field, info)
        case MaskField():
            # The file is opened once the size of its image is known.
            return TargetParser({field.key: list_spec("bytes", "")}, tf.identity)
        case _:
            assert_never(field)


def _one_class(field: LabelField, info: SplitInfo) -> TargetParser:
    kind = TYPES[field.kind]
    if field.one_hot_depth:
        zeros = [0] * field.one_hot_depth
        spec = tf.io.FixedLenFeature([len(zeros)], kind, zeros)
        return TargetParser({field.key: spec}, _hot_place)
    specs = {field.key: tf.io.FixedLenFeature([], kind, "" if field.is_text else UNLABELLED)}
    if not field.is_text:
        return TargetParser(specs, lambda labels: tf.cast(labels, tf.int64))
    return TargetParser(specs, _numbering(info))


def _boxes(field: BoxesField, info: SplitInfo) -> TargetParser:
    specs = dict.fromkeys(field.corner_keys, list_spec("float", 0))
    if class_key := field.label_key or field.name_key:
        specs[class_key] = list_spec("bytes", "") if field.is_text else list_spec("int64", 0)
    numbering = _numbering(info) if field.is_text else tf.identity

    def convert(*lists: Tensor) -> dict[str, Tensor]:
        labels = numbering(lists[-1]) if class_key else None
        return checked_boxes([*lists[: len(field.corner_keys)]], labels, info.classes)

    return TargetParser(specs, convert)


def _numbering(info: SplitInfo) -> Any:
    """Return a graph function that maps the names of classes to their labels."""
    numbers = ClassTable(info.classes).numbers(())
    names, labels = [*map(to_bytes, numbers)], [*numbers.values()]
    pairs = tf.lookup.KeyValueTensorInitializer(names, labels, tf.string, tf.int64)
    return tf.lookup.StaticHashTable(pairs, UNLABELLED).lookup


def _hot_place(rows: Tensor) -> Tensor:
    return tf.where(tf.reduce_max(rows, -1) > 0, tf.argmax(rows, -1), UNLABELLED)


def _multi_hot(labels: Tensor, info: SplitInfo) -> Tensor:
    # The padding, −1, is counted in a first column that is then dropped.
    size = tf.constant(info.depth + 1, tf.int64)
    counts = tf.raw_ops.DenseBincount(
        input=labels + 1, size=size, weights=tf.zeros(0), binary_output=True
    )
    hot = tf.ensure_shape(counts[..., 1:], [*labels.shape[:-1], info.depth])
    return hot if info.is_labelled else hot * math.nan
