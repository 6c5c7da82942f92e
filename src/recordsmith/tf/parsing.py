"""Parses serialized records into images, targets and further features in graph operations."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from recordsmith.loading.features import FeatureField
from recordsmith.loading.split_info import SplitInfo
from recordsmith.schema.schema import MaskField
from recordsmith.schema.stored import UNLABELLED
from recordsmith.tf.targets import checked_mask, target_parser
from recordsmith.tf.tensors import TYPES, Tensor, decode_file, filled_up, list_spec


class Parser:
    """A parser of single records into (image, target), and of batches if `is_uniform`."""

    def __init__(self, info: SplitInfo) -> None:
        self._info, self._image = info, info.image
        self.is_uniform = None not in info.shape and not self._image.has_own_shape
        self._target = target_parser(info)
        self._specs = self._image_specs() | (self._target.specs if self._target else {})

    def _image_specs(self) -> dict[Any, Any]:
        field, kind = self._image, TYPES[self._image.kind]
        specs: dict[Any, Any] = {field.key: tf.io.FixedLenFeature([], kind)}
        if field.kind != "bytes" and self.is_uniform:
            specs[field.key] = tf.io.FixedLenFeature([self._info.values_per_image], kind)
        elif field.kind != "bytes":
            specs[field.key] = tf.io.FixedLenSequenceFeature([], kind, allow_missing=True)
        needs_shape = not (field.has_own_shape or self.is_uniform)
        side = tf.io.FixedLenFeature([], tf.int64)
        if field.promise:
            specs |= dict.fromkeys((field.height_key, field.width_key, field.channels_key), side)
        elif needs_shape and field.shape_key:
            specs[field.shape_key] = tf.io.FixedLenSequenceFeature([], tf.int64, allow_missing=True)
        elif needs_shape:
            specs |= dict.fromkeys((field.height_key, field.width_key), side)
        return specs

    def batch(self, serialized: Tensor) -> tuple[Tensor, Tensor]:
        record = tf.io.parse_example(serialized, self._specs)
        with tf.control_dependencies(self._checks(record)):
            values = self._values(self._content(record))
        images = self._arranged(values, [tf.shape(serialized)[0], *self._info.shape])
        images = tf.ensure_shape(images, [serialized.shape[0], *self._info.shape])
        return images, self._targets(record, serialized)

    def single(self, serialized: Tensor) -> tuple[Tensor, Tensor]:
        info, record = self._info, tf.io.parse_single_example(serialized, self._specs)
        if self._image.holds_files:
            image = decode_file(self._content(record), info.channels, info.dtype)
        elif self.is_uniform:
            with tf.control_dependencies(self._checks(record)):
                image = self._arranged(self._values(self._content(record)), info.shape)
        else:
            values, sides = self._values_and_sides(record)
            first = int(self._image.states_channels_first)
            image = self._arranged(values, [sides[first], sides[first + 1], info.channels])
        image, target = tf.ensure_shape(image, info.shape), self._targets(record, serialized)
        if isinstance(info.schema.target, MaskField):
            mask = checked_mask(target, tf.shape(image)[:2], info.allowed_in_masks)
            return image, tf.ensure_shape(mask, info.shape[:2])
        return image, target

    def undecoded(self, serialized: Tensor) -> tuple[Tensor, Tensor]:
        """Return one record's image file and its target."""
        record = tf.io.parse_single_example(serialized, self._specs)
        return self._content(record), self._targets(record, serialized)

    def _checks(self, record: dict[Any, Tensor]) -> list[Any]:
        """Return assertions of the manifest's shape, since another can have the same length."""
        if not self._image.promise:
            return []
        keys = self._image.height_key, self._image.width_key, self._image.channels_key
        stated = tf.stack([record[key] for key in keys], -1)
        is_promised = tf.reduce_all(stated == tf.constant(self._info.shape, tf.int64))
        return [tf.Assert(is_promised, ["a record's shape is not the manifest's"])]

    def _content(self, record: dict[Any, Tensor]) -> Tensor:
        value = record[self._image.key]
        if self._image.storage != "base64":
            return value
        # TensorFlow knows only the URL-safe alphabet.
        value = tf.strings.regex_replace(tf.strings.regex_replace(value, "[+]", "-"), "/", "_")
        return tf.io.decode_base64(value)

    def _values(self, content: Tensor) -> Tensor:
        convert = tf.io.decode_raw if content.dtype == tf.string else tf.cast
        return convert(content, tf.as_dtype(self._info.dtype))

    def _values_and_sides(self, record: dict[Any, Tensor]) -> tuple[Tensor, Tensor]:
        field, content = self._image, self._content(record)
        if field.storage == "tensor":
            values = tf.io.parse_tensor(content, tf.as_dtype(self._info.dtype))
            return values, tf.shape(values)
        if field.storage == "npy":
            header, content = tf.unstack(tf.strings.split(content, "\n", 1), 2)
            in_brackets = tf.strings.split(tf.strings.split(header, "(")[-1], ")")[0]
            sides = tf.strings.split(in_brackets, ",")
            return self._values(content), tf.strings.to_number(sides, tf.int64)
        if field.shape_key and not field.promise:
            return self._values(content), record[field.shape_key]
        return self._values(content), [record[field.height_key], record[field.width_key]]

    def _arranged(self, values: Tensor, shape: Sequence[Any]) -> Tensor:
        """Reshape stored values to `shape`, which ends in H×W×C, with the channels in RGB order."""
        if self._image.channels_first:
            planes = tf.reshape(values, [*shape[:-3], shape[-1], *shape[-3:-1]])
            images = tf.transpose(planes, [0, 2, 3, 1] if len(shape) == 4 else [1, 2, 0])
        else:
            images = tf.reshape(values, shape)
        if self._image.bgr and self._info.channels >= 3:
            return tf.gather(images, [2, 1, 0, *range(3, self._info.channels)], axis=-1)
        return images

    def _targets(self, record: dict[Any, Tensor], serialized: Tensor) -> Tensor:
        if self._target is None:
            return tf.zeros_like(serialized, tf.int64) + UNLABELLED
        return self._target.convert(*(record[key] for key in self._target.specs))


def parse_features(serialized: Tensor, fields: Mapping[str, FeatureField]) -> dict[str, Tensor]:
    """Return the features of a batch of records. Lists that differ in length are ragged."""
    specs = {field.key: _feature_spec(field) for field in fields.values()}
    batch = tf.io.parse_example(serialized, specs) if specs else {}
    return {name: _feature_values(batch[field.key], field) for name, field in fields.items()}


def _feature_spec(field: FeatureField) -> Any:
    kind = TYPES[field.kind]
    if _has_stand_in(field):
        return list_spec(field.kind, field.stand_in)
    if None in field.shape:
        return tf.io.RaggedFeature(kind, row_splits_dtype=tf.int64)
    return tf.io.FixedLenFeature(field.shape, kind)


def _feature_values(values: Tensor, field: FeatureField) -> Tensor:
    return filled_up(values, 1, field.stand_in)[:, 0] if _has_stand_in(field) else values


def _has_stand_in(field: FeatureField) -> bool:
    return not field.shape and field.stand_in is not None
