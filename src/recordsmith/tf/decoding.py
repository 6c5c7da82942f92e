"""Turns serialized records into batches of images at their final size, with their targets."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from recordsmith.errors import UsageError
from recordsmith.loading.split_info import SplitInfo
from recordsmith.schema.schema import BoxesField
from recordsmith.schema.stored import UNLABELLED
from recordsmith.tf.augment import Flip, Part
from recordsmith.tf.cropping import Cropper, RandomResizedCrop
from recordsmith.tf.parsing import Parser
from recordsmith.tf.steps import Steps
from recordsmith.tf.tensors import Tensor, no_autograph, with_seeds


class Decoder:
    """A decoder of records, which also applies a leading `RandomResizedCrop` and its `Flip`."""

    def __init__(
        self, info: SplitInfo, steps: Steps, parts: Sequence[Part], *, keeps_records: bool
    ) -> None:
        """With `keeps_records`, a batch has its serialized records as a third part."""
        self._info, self._steps, self._keeps_records = info, steps, keeps_records
        self._parser, self._cropper = Parser(info), _cropper(info, steps, parts)
        self.remaining_parts = parts
        if self._cropper:
            self.remaining_parts = parts[2:] if self._cropper.flips else parts[1:]

    def batches(self, records: Any, size: int, drop_remainder: bool, seed: int | None) -> Any:
        @no_autograph
        def decode(serialized: Tensor, own_seed: Tensor = None) -> tuple[Tensor, ...]:
            pair = self._decoded(serialized, own_seed)
            return (*pair, serialized) if self._keeps_records else pair

        def decoded(source: Any) -> Any:
            source = with_seeds(source, seed) if self._cropper else source
            return source.map(decode, tf.data.AUTOTUNE)

        if isinstance(self._info.schema.target, BoxesField):
            no_box = {"boxes": 0.0, "labels": tf.constant(UNLABELLED, tf.int64)}
            padding = (None, no_box, None) if self._keeps_records else (None, no_box)
            return decoded(records).padded_batch(
                size, padding_values=padding, drop_remainder=drop_remainder
            )
        if self._parser.is_uniform and not self._info.schema.is_annotated:
            return decoded(records.batch(size, drop_remainder))
        return decoded(records).batch(size, drop_remainder)

    def _decoded(self, serialized: Tensor, seed: Tensor) -> tuple[Tensor, Tensor]:
        info, parser, cropper = self._info, self._parser, self._cropper
        if info.schema.is_annotated:
            pair = parser.single(serialized)
            return cropper.of_annotated(*pair, seed) if cropper else self._steps.fitted_with(*pair)
        if cropper and info.image.holds_files:
            content, target = parser.undecoded(serialized)
            return cropper.of_file(content, info.channels, info.dtype, seed), target
        images, targets = (parser.batch if parser.is_uniform else parser.single)(serialized)
        if cropper:
            crop = cropper.of_batch if parser.is_uniform else cropper.of_image
            return crop(images, seed), targets
        return self._steps.fitted(images), targets


def _cropper(info: SplitInfo, steps: Steps, parts: Sequence[Part]) -> Cropper | None:
    if not parts or type(parts[0]) is not RandomResizedCrop:
        return None
    if steps.central_crop is not None or steps.fit != "stretch":
        raise UsageError(
            "augment begins with a random crop, which takes the place of central_crop and fit",
            advice="Give those two only where you do not augment, as for validation.",
        )
    if not (steps.size or info.values_per_image):
        raise UsageError(
            f"{info.name} holds images of mixed shapes, so their random crops need a size",
            advice="Give size, such as size=224.",
        )
    flips = len(parts) > 1 and type(parts[1]) is Flip and not info.schema.is_annotated
    return Cropper(parts[0], steps.size or info.shape[:2], steps.filter, flips)
