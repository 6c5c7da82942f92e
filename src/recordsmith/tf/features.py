"""The option `features`, as graph operations."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from recordsmith.loading.features import MISSING, FeatureField
from recordsmith.tf.tensors import TYPES, Tensor, filled_up, list_spec


def parse_features(serialized: Tensor, fields: Mapping[str, FeatureField]) -> dict[str, Tensor]:
    """Of a batch of records. Lists that differ in their lengths are ragged."""
    specs = {field.key: _spec(field) for field in fields.values()}
    batch = tf.io.parse_example(serialized, specs) if specs else {}
    return {name: _column(batch[field.key], field) for name, field in fields.items()}


def _spec(field: FeatureField) -> Any:
    kind = TYPES[field.kind]
    if not field.shape:
        return list_spec(field.kind, MISSING[field.kind])
    if None in field.shape:
        return tf.io.RaggedFeature(kind, row_splits_dtype=tf.int64)
    return tf.io.FixedLenFeature(field.shape, kind)


def _column(values: Tensor, field: FeatureField) -> Tensor:
    return values if field.shape else filled_up(values, 1, MISSING[field.kind])[:, 0]
