"""Augments whole batches, in which every image draws its own random values.

A part is any callable `(images, seed) -> images`. The images are float32, N×H×W×C, on the scale 0
to 255; the seed is for TensorFlow's stateless random operations. A part that moves pixels has a
`_follow`, which takes boxes and masks the same way by drawing from the same seed.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import tensorflow as tf

from recordsmith.errors import UsageError
from recordsmith.tf.cropping import RandomResizedCrop
from recordsmith.tf.moving import Annotation, moved, window_at
from recordsmith.tf.tensors import Tensor, flat, shaped_like, sides

Part = Callable[[Tensor, Tensor], Tensor]

_WHITE = 255


@dataclass(frozen=True)
class RandomCrop:
    """Pad with zeros on every side, and crop back to the same size at a random place."""

    padding: int = 4

    def __post_init__(self) -> None:
        if not (_is_range(0, self.padding) and isinstance(self.padding, Integral)):
            raise UsageError(f"padding is a whole number of at least 0, not {self.padding!r}")

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        # Width and channels are one axis throughout, so that TensorFlow copies rows, not values.
        count, height, width, channels = sides(images)
        margin, (tops, lefts) = int(self.padding), self._starts(count, seed)
        length = width * channels
        margins = [[0, 0], [margin] * 2, [margin * channels] * 2]
        padded = tf.pad(tf.reshape(images, [count, height, length]), margins)
        rows = tf.gather(padded, tops[:, None] + tf.range(height), batch_dims=1)

        def window(left: int, group: Tensor) -> Tensor:
            return tf.slice(group, [0, 0, left * channels], [-1, -1, length])

        return shaped_like(_by_choice(rows, lefts, 2 * margin + 1, window), images)

    def _starts(self, count: Any, seed: Tensor) -> Tensor:
        """Return the top and left edges of the crops within the padded images."""
        places = 2 * int(self.padding) + 1
        return tf.unstack(tf.random.stateless_uniform([2, count], seed, 0, places, tf.int32))

    def _follow(self, annotations: Annotation, images: Tensor, seed: Tensor) -> Annotation:
        size = tf.shape(images)[1:3]
        starts = tf.stack(self._starts(sides(images)[0], seed), 1) - int(self.padding)
        return moved(
            annotations, lambda masks: self(masks, seed), lambda: window_at(starts, size, size)
        )


@dataclass(frozen=True)
class Flip:
    """Mirror left and right, for half of the images."""

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        def mirrored(choice: int, group: Tensor) -> Tensor:
            return tf.reverse(group, [2]) if choice else group

        return shaped_like(_by_choice(images, self._choices(images, seed), 2, mirrored), images)

    def _choices(self, images: Tensor, seed: Tensor) -> Tensor:
        return tf.random.stateless_uniform(tf.shape(images)[:1], seed, 0, 2, tf.int32)

    def _follow(self, annotations: Annotation, images: Tensor, seed: Tensor) -> Annotation:
        plain_and_mirrored = tf.constant([[0, 0, 1, 1], [0, 1, 1, 0]], tf.float32)
        return moved(
            annotations,
            lambda masks: self(masks, seed),
            lambda: tf.gather(plain_and_mirrored, self._choices(images, seed)),
        )


@dataclass(frozen=True)
class Brightness:
    """Add up to ±`max_delta`. Nothing is clipped, as in `tf.image.random_brightness`."""

    max_delta: float = 63.0

    def __post_init__(self) -> None:
        if not _is_range(0, self.max_delta):
            raise UsageError(f"max_delta is a number of at least 0, not {self.max_delta!r}")

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        deltas = _draws(images, seed, -self.max_delta, self.max_delta)
        return shaped_like(flat(images) + deltas, images)


@dataclass(frozen=True)
class Contrast:
    """Scale around each channel's mean. Nothing is clipped, as in `tf.image.random_contrast`."""

    lower: float = 0.2
    upper: float = 1.8

    def __post_init__(self) -> None:
        if not _is_range(self.lower, self.upper):
            given = f"{self.lower!r}, {self.upper!r}"
            raise UsageError(f"contrast needs 0 <= lower <= upper, not {given}")

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        count, height, width, channels = sides(images)
        factors = _draws(images, seed, self.lower, self.upper)
        # A matrix product adds up the rows several times faster than reduce_sum does.
        sums = tf.matmul(tf.ones([count, 1, height]), tf.reshape(images, [count, height, -1]))
        means = tf.reduce_mean(tf.reshape(sums, [count, width, channels]), 1)
        offsets = means / tf.cast(height, tf.float32) * (1 - factors)
        scaled = tf.reshape(flat(images) * factors, [count, height, -1])
        return shaped_like(scaled + tf.tile(offsets, [1, width])[:, None], images)


_MOVING = (RandomCrop, Flip)
"""These parts only move pixels, so they work on any type and scale; uint8 is the quickest."""
_BUILT_IN = (*_MOVING, Brightness, Contrast, RandomResizedCrop)


def parse_augment(augment: Any) -> Sequence[Part]:
    match augment:
        case str("cifar"):
            return RandomCrop(4), Flip(), Brightness(63), Contrast(0.2, 1.8)
        case str("imagenet"):
            return RandomResizedCrop(), Flip()
        case None | False:
            return ()
    parts: Any = [augment] if callable(augment) else augment
    if not isinstance(parts, Sequence) or not all(map(_is_part, parts)):
        raise UsageError(
            'augment is "cifar", "imagenet", or a list of parts: Flip() and the like, or functions '
            f"of (images, seed); not {augment!r}"
        )
    return [part if type(part) in _BUILT_IN else _with_autograph(part) for part in parts]


def has_crop(parts: Sequence[Part]) -> bool:
    return any(isinstance(part, RandomCrop | RandomResizedCrop) for part in parts)


def augmented(
    images: Tensor, annotations: Annotation, parts: Sequence[Part], seed: Tensor, white: float
) -> tuple[Tensor, Annotation]:
    """Apply each part with a seed of its own. The images become float32, on their own scale.

    `annotations` is None where there are neither boxes nor masks.
    """
    is_scaled = False
    for part, own_seed in zip(parts, tf.unstack(tf.random.split(seed, len(parts))), strict=True):
        if annotations is not None and isinstance(part, (*_MOVING, RandomResizedCrop)):
            annotations = part._follow(annotations, images, own_seed)
        if not is_scaled and type(part) not in _MOVING:
            images, is_scaled = _scaled(tf.cast(images, tf.float32), _WHITE / white), True
        images = part(images, own_seed)
        images = tf.cast(images, tf.float32) if is_scaled else images
    return _scaled(tf.cast(images, tf.float32), white / _WHITE if is_scaled else 1), annotations


def _scaled(images: Tensor, factor: float) -> Tensor:
    return images if factor == 1 else images * factor


def _is_part(value: object) -> bool:
    if not callable(value) or isinstance(value, type):
        return False
    try:
        inspect.signature(value).bind("images", "seed")
    except TypeError:
        return False
    return True


def _with_autograph(part: Part) -> Part:
    """Compile a user's part with AutoGraph, which our map functions have turned off."""

    def call(images: Tensor, seed: Tensor) -> Tensor:
        return part(images, seed)

    converted: Part = tf.function(call)
    return converted


def _is_range(least: Any, most: Any) -> bool:
    are_numbers = all(isinstance(value, Real) for value in (least, most))
    return are_numbers and bool(0 <= least <= most < float("inf"))


def _draws(images: Tensor, seed: Tensor, least: float, most: float) -> Tensor:
    return tf.random.stateless_uniform([tf.shape(images)[0], 1], seed, least, most)


def _by_choice(
    images: Tensor, choices: Tensor, options: int, change: Callable[[int, Tensor], Tensor]
) -> Tensor:
    """Apply `change(choice, images)` to the images of each choice, and keep their order."""
    places = tf.dynamic_partition(tf.range(tf.size(choices)), choices, options)
    groups = tf.dynamic_partition(images, choices, options)
    return tf.dynamic_stitch(places, [change(*pair) for pair in enumerate(groups)])
