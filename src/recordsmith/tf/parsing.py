"""Serialized records to images and labels, as graph operations."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from recordsmith.loading.split_info import SplitInfo
from recordsmith.schema.record import UNLABELLED
from recordsmith.text import to_bytes
from recordsmith.tf.tensors import Tensor

TYPES = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}


def decode_file(content: Tensor, channels: int, dtype: str) -> Tensor:
    """JPEG with the accurate transform, which gives the pixels that `verify` and `Dataset` see."""

    def other() -> Tensor:
        return tf.io.decode_image(content, channels, tf.as_dtype(dtype), expand_animations=False)

    if dtype != "uint8" or channels == 4:
        return other()
    return tf.cond(
        tf.io.is_jpeg(content),
        lambda: tf.io.decode_jpeg(content, channels, dct_method="INTEGER_ACCURATE"),
        other,
    )


class Parser:
    """Gives (images, labels): by `batch` where `is_uniform`, and otherwise by `single`."""

    def __init__(self, info: SplitInfo) -> None:
        self._info, self._schema = info, info.schema
        self._has_own_shape = info.schema.holds_files or info.schema.storage == "tensor"
        self.is_uniform = None not in info.shape and not self._has_own_shape
        self._specs = self._feature_specs()
        if self._schema.label_is_text:
            names, labels = map(to_bytes, info.classes.values()), list(info.classes)
            pairs = tf.lookup.KeyValueTensorInitializer(list(names), labels, tf.string, tf.int64)
            self._labels_by_name = tf.lookup.StaticHashTable(pairs, UNLABELLED)

    def _feature_specs(self) -> dict[Any, Any]:
        schema = self._schema
        kind = {"float-list": tf.float32, "int-list": tf.int64}.get(schema.storage or "")
        specs: dict[Any, Any] = {schema.image_key: tf.io.FixedLenFeature([], tf.string)}
        if kind and self.is_uniform:
            specs[schema.image_key] = tf.io.FixedLenFeature(self._info.shape, kind)
        elif kind:
            specs[schema.image_key] = tf.io.FixedLenSequenceFeature([], kind, allow_missing=True)
        if schema.one_hot_depth:
            zeros = [0] * schema.one_hot_depth
            specs[schema.label_key] = tf.io.FixedLenFeature(
                [len(zeros)], TYPES[schema.label_kind], zeros
            )
        elif schema.label_key:
            absent = "" if schema.label_is_text else UNLABELLED
            specs[schema.label_key] = tf.io.FixedLenFeature([], TYPES[schema.label_kind], absent)
        if not (self._has_own_shape or self.is_uniform):
            if schema.shape_key:
                specs[schema.shape_key] = tf.io.FixedLenSequenceFeature([], tf.int64, True)
            else:
                sides = schema.height_key, schema.width_key
                specs |= dict.fromkeys(sides, tf.io.FixedLenFeature([], tf.int64))
        return specs

    def batch(self, serialized: Tensor) -> tuple[Tensor, Tensor]:
        record = tf.io.parse_example(serialized, self._specs)
        images = self._values(record, [tf.shape(serialized)[0], *self._info.shape])
        images = tf.ensure_shape(images, [serialized.shape[0], *self._info.shape])
        return images, self._labels(record, serialized)

    def single(self, serialized: Tensor) -> tuple[Tensor, Tensor]:
        info, schema = self._info, self._schema
        record = tf.io.parse_single_example(serialized, self._specs)
        if info.schema.holds_files:
            image = decode_file(self._content(record), info.channels, info.dtype)
        elif schema.storage == "tensor":
            image = tf.io.parse_tensor(self._content(record), tf.as_dtype(info.dtype))
            image = tf.reshape(image, [*tf.unstack(tf.shape(image)[:2], 2), info.channels])
        elif schema.shape_key:
            image = self._values(record, [*tf.unstack(record[schema.shape_key][:2], 2), -1])
        else:
            image = self._values(record, [record[schema.height_key], record[schema.width_key], -1])
        return tf.ensure_shape(image, info.shape), self._labels(record, serialized)

    def _content(self, record: dict[Any, Tensor]) -> Tensor:
        value = record[self._schema.image_key]
        if self._schema.storage != "base64":
            return value
        # TensorFlow knows only the URL-safe alphabet.
        value = tf.strings.regex_replace(tf.strings.regex_replace(value, "[+]", "-"), "/", "_")
        return tf.io.decode_base64(value)

    def _values(self, record: dict[Any, Tensor], shape: Sequence[Any]) -> Tensor:
        value, dtype = self._content(record), tf.as_dtype(self._info.dtype)
        convert = tf.io.decode_raw if value.dtype == tf.string else tf.cast
        return tf.reshape(convert(value, dtype), shape)

    def _labels(self, record: dict[Any, Tensor], serialized: Tensor) -> Tensor:
        if self._schema.label_key is None:
            return tf.zeros_like(serialized, tf.int64) + UNLABELLED
        labels = record[self._schema.label_key]
        if self._schema.one_hot_depth:
            return tf.where(tf.reduce_max(labels, -1) > 0, tf.argmax(labels, -1), UNLABELLED)
        is_text = self._schema.label_is_text
        return self._labels_by_name.lookup(labels) if is_text else tf.cast(labels, tf.int64)
