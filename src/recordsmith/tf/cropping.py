"""Takes random crops and scales them to one size. Of a JPEG file, only the crop is decoded."""

import functools
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import tensorflow as tf

from recordsmith.errors import UsageError
from recordsmith.tf.moving import Annotation, moved, window_at
from recordsmith.tf.steps import resized
from recordsmith.tf.tensors import (
    JPEG_TRANSFORM,
    Tensor,
    decode_file,
    may_be_jpeg,
    no_autograph,
    sides,
)

_JPEG_RATIOS = (1, 2, 4, 8)
"""A decoder can shrink by these ratios, which is quicker than decoding in full."""


@dataclass(frozen=True)
class RandomResizedCrop:
    """Crop a random share of the area, with a random width over height, and scale it.

    As the first part, it crops the stored image and scales to the `size` of `load`. Anywhere else
    it scales back to the size that the images have by then.
    """

    area: tuple[float, float] = (0.08, 1.0)
    aspect: tuple[float, float] = (3 / 4, 4 / 3)

    def __post_init__(self) -> None:
        if not (_is_span(self.area) and self.area[1] <= 1):
            raise UsageError(
                f"area is (least, most), above 0 and at most 1; not {self.area!r}",
                advice="The size of the crops is the `size` of `load`.",
            )
        if not _is_span(self.aspect):
            raise UsageError(f"aspect is (least, most), above 0; not {self.aspect!r}")

    def __call__(self, images: Tensor, seed: Tensor) -> Tensor:
        _, height, width, _ = sides(images)
        return tf.ensure_shape(Cropper(self, (height, width)).of_batch(images, seed), images.shape)

    def _follow(self, annotations: Annotation, images: Tensor, seed: Tensor) -> Annotation:
        count, height, width, _ = sides(images)
        cropper = Cropper(self, (height, width), "nearest")
        each = no_autograph(lambda own_seed: cropper.corners(tf.shape(images)[1:], own_seed))
        return moved(
            annotations,
            lambda masks: tf.ensure_shape(cropper.of_batch(masks, seed), masks.shape),
            lambda: tf.map_fn(each, tf.random.split(seed, count), fn_output_signature=tf.float32),
        )


@dataclass(frozen=True)
class Cropper:
    """A `RandomResizedCrop` with its size and filter. All its results are float32."""

    crop: RandomResizedCrop
    size: tuple[Any, Any]
    filter: str = "bilinear"
    flips: bool = False
    """The cropper does the work of `Flip`, which costs far less before the crop is scaled."""

    def of_batch(self, images: Tensor, seed: Tensor) -> Tensor:
        seeds = tf.random.split(seed, tf.shape(images)[0])
        each = no_autograph(lambda pair: self.of_image(*pair))
        return tf.map_fn(each, (images, seeds), fn_output_signature=tf.float32)

    def of_image(self, image: Tensor, seed: Tensor) -> Tensor:
        start, extent = self._window(tf.shape(image), seed)
        scaled = self._scaled(tf.slice(image, start, extent), seed)
        return tf.ensure_shape(scaled, [*scaled.shape[:2], image.shape[2]])

    def of_annotated(
        self, image: Tensor, annotation: Annotation, seed: Tensor
    ) -> tuple[Tensor, Annotation]:
        assert not self.flips
        return self.of_image(image, seed), moved(
            annotation,
            lambda mask: replace(self, filter="nearest").of_image(mask, seed),
            lambda: self.corners(tf.shape(image), seed),
        )

    def corners(self, shape: Tensor, seed: Tensor) -> Tensor:
        """Return the corners of the crop of an image of this shape, as shares of its sides."""
        start, extent = self._window(shape, seed)
        return window_at(start[:2], extent[:2], shape[:2])

    def of_file(self, content: Tensor, channels: int, dtype: str, seed: Tensor) -> Tensor:
        def whole() -> Tensor:
            image = decode_file(content, channels, dtype)
            return self.of_image(tf.ensure_shape(image, [None, None, channels]), seed)

        if not may_be_jpeg(channels, dtype):
            return whole()
        return tf.cond(
            tf.io.is_jpeg(content), lambda: self._of_jpeg(content, channels, seed), whole
        )

    def _of_jpeg(self, content: Tensor, channels: int, seed: Tensor) -> Tensor:
        start, extent = self._window(tf.io.extract_jpeg_shape(content), seed)
        window = tf.concat([start[:2], extent[:2]], 0)

        def decoded(ratio: int) -> Tensor:
            return tf.io.decode_and_crop_jpeg(
                content, window // ratio, channels, ratio, dct_method=JPEG_TRANSFORM
            )

        if self.filter != "bilinear":
            return self._scaled(decoded(1), seed)
        # TensorFlow's antialiasing would cost as much as the decoding. So the decoder shrinks the
        # crop as far as it stays larger than the result, and plain interpolation does the rest.
        times = tf.reduce_min(extent[:2] // self.size)
        choice = tf.reduce_sum(tf.cast(times >= _JPEG_RATIOS[1:], tf.int32))
        pixels = tf.switch_case(choice, [functools.partial(decoded, n) for n in _JPEG_RATIOS])
        # Only floats are resized with vector instructions.
        return tf.image.resize(tf.cast(self._flipped(pixels, seed), tf.float32), self.size)

    def _window(self, shape: Tensor, seed: Tensor) -> tuple[Tensor, Tensor]:
        """Return the crop's start and extent for `tf.slice`; all of the image if no crop fits."""
        start, extent, _ = tf.image.stateless_sample_distorted_bounding_box(
            shape,
            tf.zeros([0, 0, 4]),
            seed,
            min_object_covered=0,
            aspect_ratio_range=[*map(float, self.crop.aspect)],
            area_range=[*map(float, self.crop.area)],
            use_image_if_no_bounding_boxes=True,
        )
        return start, extent

    def _scaled(self, pixels: Tensor, seed: Tensor) -> Tensor:
        return tf.cast(resized(self._flipped(pixels, seed), self.size, self.filter), tf.float32)

    def _flipped(self, pixels: Tensor, seed: Tensor) -> Tensor:
        if not self.flips:
            return pixels
        # With the window's own seed, the flip would go along with its aspect.
        is_flipped = tf.random.stateless_uniform([], seed + 1) < 0.5
        return tf.cond(is_flipped, lambda: tf.reverse(pixels, [1]), lambda: pixels)


def _is_span(span: Any) -> bool:
    is_pair = isinstance(span, tuple | list) and len(span) == 2
    are_numbers = is_pair and all(isinstance(value, Real) for value in span)
    return are_numbers and bool(0 < span[0] <= span[1] < float("inf"))
