"""Implements the option `features` in graph operations."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from recordsmith.loading.features import FeatureField
from recordsmith.tf.tensors import TYPES, Tensor, filled_up, list_spec


def parse_features(serialized: Tensor, fields: Mapping[str, FeatureField]) -> dict[str, Tensor]:
    """Return the features of a batch of records. Lists that differ in length are ragged."""
    specs = {field.key: _spec(field) for field in fields.values()}
    batch = tf.io.parse_example(serialized, specs) if specs else {}
    return {name: _column(batch[field.key], field) for name, field in fields.items()}


def _spec(field: FeatureField) -> Any:
    kind = TYPES[field.kind]
    if _has_stand_in(field):
        return list_spec(field.kind, field.stand_in)
    if None in field.shape:
        return tf.io.RaggedFeature(kind, row_splits_dtype=tf.int64)
    return tf.io.FixedLenFeature(field.shape, kind)


def _column(values: Tensor, field: FeatureField) -> Tensor:
    return filled_up(values, 1, field.stand_in)[:, 0] if _has_stand_in(field) else values


def _has_stand_in(field: FeatureField) -> bool:
    return not field.shape and field.stand_in is not None
