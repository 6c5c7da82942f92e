"""Small augmentations for whole batches, in which every image draws its own values.

A part is any callable `(images, seed) -> images`. The images are float32, N×H×W×C, on the scale 0
to 255; the seed is for TensorFlow's stateless random operations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import tensorflow as tf

from recordsmith.errors import UsageError
from recordsmith.options import check_whole

Tensor = Any
Part = Callable[[Tensor, Tensor], Tensor]
F = TypeVar("F", bound=Callable[..., Any])


def as_written(function: F) -> F:
    """Keep AutoGraph away: our code never branches on a tensor, and converting it is slow."""
    return cast(F, tf.autograph.experimental.do_not_convert(function))


@dataclass(frozen=True)
class RandomCrop:
    """Pad with zeros on every side, and crop back to the same size at a random place."""

    padding: int = 4

    def __post_init__(self) -> None:
        check_whole("padding", self.padding, 0)

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        count, height, width = tf.unstack(tf.shape(images)[:3])
        margin = [self.padding, self.padding]
        corners = tf.random.stateless_uniform([2, count, 1], seed, 0, sum(margin) + 1, tf.int32)
        padded = tf.pad(images, [[0, 0], margin, margin, [0, 0]])
        # One gather of whole pixels from the flattened batch is quicker than one for each axis.
        rows = tf.range(count)[:, None] * (height + sum(margin)) + corners[0] + tf.range(height)
        places = (rows * (width + sum(margin)) + corners[1])[:, :, None] + tf.range(width)
        cropped = tf.gather(tf.reshape(padded, [-1, images.shape[3]]), places)
        return tf.ensure_shape(cropped, images.shape)


@dataclass(frozen=True)
class Flip:
    """Mirror left and right, for half of the images."""

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        return tf.raw_ops.Select(
            condition=_draws(images, seed, 0, 1)[:, 0] < 0.5, x=tf.reverse(images, [2]), y=images
        )


@dataclass(frozen=True)
class Brightness:
    """Add up to ±`max_delta`. Nothing is clipped, as in `tf.image.random_brightness`."""

    max_delta: float = 63.0

    def __post_init__(self) -> None:
        if not self.max_delta >= 0:
            raise UsageError(f"max_delta must not be negative, and is {self.max_delta}")

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        return shaped_like(
            flat(images) + _draws(images, seed, -self.max_delta, self.max_delta), images
        )


@dataclass(frozen=True)
class Contrast:
    """Scale around each channel's mean. Nothing is clipped, as in `tf.image.random_contrast`."""

    lower: float = 0.2
    upper: float = 1.8

    def __post_init__(self) -> None:
        if not 0 <= self.lower <= self.upper:
            raise UsageError(f"contrast needs 0 <= lower <= upper, not {self.lower}, {self.upper}")

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        # A factor of 0 gives each channel's mean, in a kernel far quicker than reduce_mean.
        means = flat(tf.image.adjust_contrast(images, 0.0))
        factors = _draws(images, seed, self.lower, self.upper)
        return shaped_like((flat(images) - means) * factors + means, images)


def flat(images: Tensor) -> Tensor:
    """A row for each image: broadcasting over two axes is several times faster than over four."""
    return tf.reshape(images, [tf.shape(images)[0], -1])


def shaped_like(rows: Tensor, images: Tensor) -> Tensor:
    return tf.ensure_shape(tf.reshape(rows, tf.shape(images)), images.shape)


def _draws(images: Tensor, seed: Tensor, least: float, most: float) -> Tensor:
    return tf.random.stateless_uniform([tf.shape(images)[0], 1], seed, least, most)


def parse_augment(augment: str | Part | Sequence[Part] | None) -> Sequence[Part]:
    if augment == "cifar":
        return RandomCrop(4), Flip(), Brightness(63), Contrast(0.2, 1.8)
    parts = [augment] if callable(augment) else augment or ()
    if not isinstance(parts, Sequence) or not all(
        callable(p) and not isinstance(p, type) for p in parts
    ):
        raise UsageError(
            f'augment is "cifar", or a list of parts such as [Flip()]; not {augment!r}'
        )
    return parts  # type: ignore[return-value]
