"""What happens to images after decoding. Training and serving share it, so they cannot drift."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from recordsmith.dataset.normalizing import Parsed, parse_normalize
from recordsmith.errors import UsageError
from recordsmith.images.geometry import scaled_size
from recordsmith.options import FILTERS, FITS, check_choice, parse_size
from recordsmith.tf.augment import Part, Tensor, flat, shaped_like

_FULL_SCALE = {"uint8": 255.0, "uint16": 65535.0}


@dataclass(frozen=True, kw_only=True)
class Steps:
    size: tuple[int, int] | None
    fit: str
    filter: str
    central_crop: float | None
    normalize: Parsed
    layout: str
    white: float

    @classmethod
    def parse(
        cls, channels: int, dtype: str, *, size: Any, normalize: Any, **given: Any
    ) -> "Steps":
        steps = cls(
            size=None if size is None else parse_size("size", size),
            normalize=parse_normalize(normalize, channels),
            white=_FULL_SCALE.get(dtype, 1.0),
            **given,
        )
        check_choice("fit", steps.fit, FITS)
        check_choice("filter", steps.filter, FILTERS)
        check_choice("layout", steps.layout, ("HWC", "CHW"))
        if steps.fit != "stretch" and size is None:
            raise UsageError("fit needs size")
        if steps.central_crop is not None and not 0 < steps.central_crop <= 1:
            raise UsageError(f"central_crop is above 0 and at most 1, not {steps.central_crop}")
        return steps

    def fitted(self, images: Tensor) -> Tensor:
        """Crop, then resize; one image or a batch."""
        if self.central_crop is not None:
            images = tf.image.central_crop(images, self.central_crop)
        if self.size is None:
            return images
        wanted = [*images.shape[:-3], *self.size, images.shape[-1]]
        if self.fit != "crop-or-pad":
            height, width = tf.unstack(tf.shape(images)[-3:-1])
            scaled = scaled_size(height, width, self.size, self.fit, tf.maximum, tf.minimum)
            method = "lanczos3" if self.filter == "lanczos" else self.filter
            images = tf.image.resize(images, scaled, method, antialias=True)
        if self.fit != "stretch":
            images = tf.image.resize_with_crop_or_pad(images, *self.size)
        return tf.ensure_shape(images, wanted)

    def augmented(self, images: Tensor, parts: Sequence[Part], seed: Tensor) -> Tensor:
        images = tf.cast(images, tf.float32)
        images = images if self.white == 255 else images * (255 / self.white)
        for part, own_seed in zip(
            parts, tf.unstack(tf.random.split(seed, len(parts))), strict=True
        ):
            images = part(images, own_seed)
        return images if self.white == 255 else images * (self.white / 255)

    def finished(self, images: Tensor) -> Tensor:
        """Normalize a batch, and lay it out."""
        if self.normalize == "per-image":
            images = _standardized(tf.cast(images, tf.float32))
        elif self.normalize is not None:
            images = tf.cast(images, tf.float32) / self.white
        if isinstance(self.normalize, tuple):
            images = (images - self.normalize[0]) / self.normalize[1]
        return tf.transpose(images, [0, 3, 1, 2]) if self.layout == "CHW" else images


def _standardized(images: Tensor) -> Tensor:
    """`tf.image.per_image_standardization`, in fewer passes."""
    rows = flat(images)
    centred = rows - tf.reduce_mean(rows, 1, keepdims=True)
    deviation = tf.sqrt(tf.reduce_mean(tf.square(centred), 1, keepdims=True))
    least = tf.math.rsqrt(tf.cast(tf.shape(rows)[1], tf.float32))
    return shaped_like(centred * (1 / tf.maximum(deviation, least)), images)
