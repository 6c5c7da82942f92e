"""The option `features`, as graph operations."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from recordsmith.loading.features import MISSING, FeatureField
from recordsmith.tf.parsing import TYPES
from recordsmith.tf.tensors import Tensor


def parse_features(serialized: Tensor, fields: Mapping[str, FeatureField]) -> dict[str, Tensor]:
    """Of a batch of records. Lists that differ in their lengths are ragged."""
    specs = {field.key: _spec(field) for field in fields.values()}
    batch = tf.io.parse_example(serialized, specs) if specs else {}
    return {
        name: batch[field.key] if field.shape else _one_each(batch[field.key], field)
        for name, field in fields.items()
    }


def _spec(field: FeatureField) -> Any:
    kind = TYPES[field.kind]
    if not field.shape:
        # A default of `FixedLenFeature` would cover an absent feature, but not an empty one.
        return tf.io.FixedLenSequenceFeature([], kind, True, MISSING[field.kind])
    if None in field.shape:
        return tf.io.RaggedFeature(kind, row_splits_dtype=tf.int64)
    return tf.io.FixedLenFeature(field.shape, kind)


def _one_each(rows: Tensor, field: FeatureField) -> Tensor:
    """There is no column where no record has a value. A second column makes the padding fail."""
    margins = [[0, 0], [0, 1 - tf.shape(rows)[1]]]
    return tf.pad(rows, margins, constant_values=tf.constant(MISSING[field.kind], rows.dtype))[:, 0]
