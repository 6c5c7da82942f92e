"""Decodes image files in graph operations."""

import tensorflow as tf

from recordsmith.tf.tensors import Tensor

JPEG_TRANSFORM = "INTEGER_ACCURATE"
"""This DCT method gives the pixels that `verify` and `Dataset` see."""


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
