"""From serialized records to batches of images at their final size, with their targets."""

from typing import Any

import tensorflow as tf

from recordsmith.loading.split_info import SplitInfo
from recordsmith.tf.parsing import Parser
from recordsmith.tf.steps import Steps
from recordsmith.tf.tensors import Tensor, no_autograph


class Decoder:
    def __init__(self, info: SplitInfo, steps: Steps, *, keeps_records: bool) -> None:
        """With `keeps_records`, a batch has its serialized records as a third part."""
        self._parser, self._steps, self._keeps_records = Parser(info), steps, keeps_records

    def batches(self, records: Any, size: int, drop_remainder: bool) -> Any:
        decode = no_autograph(lambda serialized: self._decode(serialized))
        if self._parser.is_uniform:
            return records.batch(size, drop_remainder).map(decode, tf.data.AUTOTUNE)
        return records.map(decode, tf.data.AUTOTUNE).batch(size, drop_remainder)

    def _decode(self, serialized: Tensor) -> tuple[Tensor, ...]:
        parser = self._parser
        images, targets = (parser.batch if parser.is_uniform else parser.single)(serialized)
        return self._steps.fitted(images), targets, *[serialized] * self._keeps_records
