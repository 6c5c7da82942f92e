"""Holds the small graph operations that the loader's steps share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import tensorflow as tf

from recordsmith.tfrecord.example import Kind

TYPES = {"bytes": tf.string, "float": tf.float32, "int64": tf.int64}

Tensor = Any
F = TypeVar("F", bound=Callable[..., Any])
JPEG_TRANSFORM = "INTEGER_ACCURATE"
"""This DCT method gives the pixels that `verify` and `Dataset` see."""


def no_autograph(function: F) -> F:
    """Keep AutoGraph away: our code never branches on a tensor, and converting it is slow."""
    return cast(F, tf.autograph.experimental.do_not_convert(function))


def sides(images: Tensor) -> list[Any]:
    """Return N, H, W and C, as plain numbers where they are known, which keeps the graph small."""
    known = tf.TensorShape(images.shape).with_rank(4).as_list()
    actual = tf.unstack(tf.shape(images), 4)
    return [actual[axis] if known[axis] is None else known[axis] for axis in range(4)]


def flat(images: Tensor) -> Tensor:
    """Flatten each image to a row, since broadcasting over two axes is faster than over four."""
    return tf.reshape(images, [tf.shape(images)[0], -1])


def shaped_like(values: Tensor, images: Tensor) -> Tensor:
    return tf.ensure_shape(tf.reshape(values, tf.shape(images)), images.shape)


def filled_up(rows: Tensor, length: int, value: Any) -> Tensor:
    """Pad the last axis with `value` up to `length`. Longer rows are an error."""
    margins = [[0, 0]] * (rows.shape.rank - 1) + [[0, length - tf.shape(rows)[-1]]]
    filled = tf.pad(rows, margins, constant_values=tf.constant(value, rows.dtype))
    return tf.ensure_shape(filled, [*rows.shape[:-1], length])


def list_spec(kind: Kind, padding: Any) -> Any:
    """Return a spec for a list, which treats an empty feature like an absent one."""
    return tf.io.FixedLenSequenceFeature([], TYPES[kind], allow_missing=True, default_value=padding)


def with_seeds(dataset: Any, seed: int | None) -> Any:
    """Pair each element with a seed for stateless operations, which differs in each epoch."""
    seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).batch(
        2, drop_remainder=True
    )
    return tf.data.Dataset.zip(dataset, seeds)


def may_be_jpeg(channels: int, dtype: str) -> bool:
    return dtype == "uint8" and channels != 4


def decode_file(content: Tensor, channels: int, dtype: str) -> Tensor:
    def other() -> Tensor:
        return tf.io.decode_image(content, channels, tf.as_dtype(dtype), expand_animations=False)

    if not may_be_jpeg(channels, dtype):
        return other()
    return tf.cond(
        tf.io.is_jpeg(content),
        lambda: tf.io.decode_jpeg(content, channels, dct_method=JPEG_TRANSFORM),
        other,
    )
