"""Moves boxes and masks with their image, as `loading.targets` does in NumPy."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from recordsmith.loading.targets import is_out_of_sight
from recordsmith.schema.stored import IGNORED, UNLABELLED
from recordsmith.tf.tensors import Tensor

Annotation = Any
"""An annotation is a mask, or a dict of boxes and labels, of one image or of a batch."""


def moved(
    annotation: Annotation, move: Callable[[Tensor], Tensor], window: Callable[[], Tensor]
) -> Annotation:
    if isinstance(annotation, dict):
        return moved_boxes(annotation, window())
    return moved_mask(annotation, move)


def moved_mask(mask: Tensor, move: Callable[[Tensor], Tensor]) -> Tensor:
    """Apply `move` to a mask as to an image of one channel. Any padding becomes ignored pixels."""
    # Swapped this way and back, the zeros of the padding become ignored pixels.
    swapped = move(tf.bitwise.bitwise_xor(mask, IGNORED)[..., None])
    return tf.bitwise.bitwise_xor(tf.cast(swapped[..., 0], tf.int32), IGNORED)


def moved_boxes(objects: dict[str, Tensor], window: Tensor) -> dict[str, Tensor]:
    """Return the boxes as seen through `window`. A box that is out of sight becomes padding.

    `window` has the corners of the new image in shares of the old one, ordered as those of a box.
    They lie outside 0 to 1 where there is padding, and are reversed where the image is mirrored.
    """
    boxes, labels = objects["boxes"], objects["labels"]
    start, end = window[..., None, :2], window[..., None, 2:]
    one, other = ((corner - start) / (end - start) for corner in tf.split(boxes, 2, -1))
    low, high = tf.minimum(one, other), tf.maximum(one, other)
    is_gone = tf.reduce_any(is_out_of_sight(low, high), -1) | (labels == UNLABELLED)
    corners = tf.clip_by_value(tf.concat([low, high], -1), 0.0, 1.0)
    return {
        "boxes": tf.ensure_shape(tf.where(is_gone[..., None], 0.0, corners), boxes.shape),
        "labels": tf.where(is_gone, tf.constant(UNLABELLED, tf.int64), labels),
    }


def window_at(start: Tensor, extent: Tensor, sides: Tensor) -> Tensor:
    """Return a window's corners as shares of `sides`. All arguments are (height, width) pixels."""
    start, extent, sides = (tf.cast(one, tf.float32) for one in (start, extent, sides))
    return tf.concat([start / sides, (start + extent) / sides], -1)


def finished(annotations: Annotation) -> Annotation:
    """Return a batch as a model takes it: each image's boxes first, and then its padding."""
    if not isinstance(annotations, dict):
        return tf.cast(annotations, tf.int64)
    is_padding = tf.cast(annotations["labels"] == UNLABELLED, tf.int32)
    most = tf.reduce_max(tf.reduce_sum(1 - is_padding, 1))
    order = tf.argsort(is_padding, stable=True)[:, :most]
    boxes, labels = (tf.gather(annotations[n], order, batch_dims=1) for n in ("boxes", "labels"))
    margins = [[0, 0], [0, tf.maximum(1 - most, 0)]]  # KerasHub's label encoder needs one box.
    return {
        "boxes": tf.ensure_shape(tf.pad(boxes, [*margins, [0, 0]]), boxes.shape),
        "labels": tf.ensure_shape(
            tf.pad(labels, margins, constant_values=UNLABELLED), labels.shape
        ),
    }


def without_padding(objects: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return one image's boxes and labels without the padding that its batch gave them."""
    count = tf.math.count_nonzero(objects["labels"] != UNLABELLED)
    return {name: rows[:count] for name, rows in objects.items()}
