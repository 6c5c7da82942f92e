"""Prepares decoded images. Training and serving share these steps, so they cannot drift."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import tensorflow as tf

from recordsmith.errors import UsageError
from recordsmith.images.convert import white_of
from recordsmith.images.geometry import scaled_size
from recordsmith.loading.normalize import parse_normalize
from recordsmith.loading.options import ImageOptions
from recordsmith.tf.moving import Annotation, moved_boxes, moved_mask, window_at
from recordsmith.tf.tensors import Tensor, flat, shaped_like

_MOST_CROPS = 32
"""A picture that is longer than this many of its crops is a strip."""
_Cut = tuple[Tensor, Tensor]
"""A cut is an image before and after it was cropped or padded around its centre."""


@dataclass(frozen=True, kw_only=True)
class StepOptions(ImageOptions):
    central_crop: float | None = None

    @property
    def crops(self) -> bool:
        return super().crops or self.central_crop is not None


class Steps:
    def __init__(self, options: StepOptions, channels: int, dtype: str) -> None:
        self.fit, self.filter, self.layout = options.fit, options.filter, options.layout
        self.size = options.sides
        crop = options.central_crop
        self.central_crop = None if crop is None else _parse_fraction(crop)
        self.normalize = parse_normalize(options.normalize, channels)
        self.white = float(white_of(dtype))

    def fitted(self, images: Tensor) -> Tensor:
        """Crop and then resize one image or a batch."""
        return self._fitted(images, self.filter)[0]

    def fitted_with(self, image: Tensor, annotation: Annotation) -> tuple[Tensor, Annotation]:
        """Crop and resize one image together with its boxes or mask."""
        image, cuts = self._fitted(image, self.filter)
        if not isinstance(annotation, dict):
            return image, moved_mask(annotation, lambda mask: self._fitted(mask, "nearest")[0])
        for before, after in cuts:
            old, new = tf.shape(before)[:2], tf.shape(after)[:2]
            annotation = moved_boxes(annotation, window_at(tf.truncatediv(old - new, 2), new, old))
        return image, annotation

    def _fitted(self, images: Tensor, filter: str) -> tuple[Tensor, list[_Cut]]:
        cuts: list[_Cut] = []

        def cut(before: Tensor, after: Tensor) -> Tensor:
            cuts.append((before, after))
            return after

        if self.central_crop is not None:
            images = cut(images, tf.image.central_crop(images, self.central_crop))
        if self.size is None:
            return images, cuts
        wanted = [*images.shape[:-3], *self.size, images.shape[-1]]
        if self.fit == "cover":
            images = cut(images, _middle_of_strip(images, self.size))
        if self.fit != "crop-or-pad":
            height, width = tf.unstack(tf.shape(images)[-3:-1])
            scaled = scaled_size(height, width, self.size, self.fit, tf.maximum, tf.minimum)
            images = resized(images, scaled, filter)
        if self.fit != "stretch":
            images = cut(images, tf.image.resize_with_crop_or_pad(images, *self.size))
        return tf.ensure_shape(images, wanted), cuts

    def finished(self, images: Tensor) -> Tensor:
        """Normalize a batch, and lay it out."""
        if self.normalize == "per-image":
            images = _standardized(tf.cast(images, tf.float32))
        elif self.normalize is not None:
            images = tf.cast(images, tf.float32) / self.white
        if isinstance(self.normalize, tuple):
            images = (images - self.normalize[0]) / self.normalize[1]
        return tf.transpose(images, [0, 3, 1, 2]) if self.layout == "CHW" else images


def resized(images: Tensor, size: Any, filter: str) -> Tensor:
    method = "lanczos3" if filter == "lanczos" else filter
    return tf.image.resize(images, size, method, antialias=True)


def _middle_of_strip(images: Tensor, size: tuple[int, int]) -> Tensor:
    """Cut a thin strip to its middle, since enlarging all of it would fill the memory."""
    height, width = tf.unstack(tf.shape(images, tf.int64)[-3:-1])
    top = tf.maximum(height - _MOST_CROPS * (width * size[0] // size[1] + 1), 0) // 2
    left = tf.maximum(width - _MOST_CROPS * (height * size[1] // size[0] + 1), 0) // 2
    return images[..., top : height - top, left : width - left, :]


def _parse_fraction(value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise UsageError(f"central_crop is a fraction above 0 and at most 1, not {value!r}")
    return float(value)


def _standardized(images: Tensor) -> Tensor:
    """Do what `tf.image.per_image_standardization` does, in fewer passes."""
    rows = flat(images)
    # The sum of a large, flat image is rounded, and that error would be scaled up like a signal.
    rows = rows - rows[:, :1]
    centred = rows - tf.reduce_mean(rows, 1, keepdims=True)
    # The deviation is norm / √count, and is held to at least 1 / √count.
    norm = tf.math.reduce_euclidean_norm(centred, 1, keepdims=True)
    count = tf.cast(tf.shape(rows)[1], tf.float32)
    return shaped_like(centred * (tf.sqrt(count) / tf.maximum(norm, 1)), images)
