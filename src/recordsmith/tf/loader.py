"""Implements `recordsmith.tf.load`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from recordsmith.dataset.discovery import discover_one
from recordsmith.errors import UsageError, machine_errors
from recordsmith.loading.features import check_boxes_stay, check_none_missing
from recordsmith.loading.options import RecordOptions
from recordsmith.loading.split_info import SplitInfo, read_split_info
from recordsmith.options import Datasets, check_flag, check_whole
from recordsmith.options.keywords import with_dataset_keywords
from recordsmith.schema.schema import BoxesField, LabelListField
from recordsmith.tf.augment import Part, augmented, has_crop, parse_augment
from recordsmith.tf.decoding import Decoder
from recordsmith.tf.distributing import (
    ShuffledDataset,
    check_has_global_seed,
    choose_shuffle,
    shard_policy,
    with_length,
)
from recordsmith.tf.moving import finished, without_padding
from recordsmith.tf.parsing import parse_features
from recordsmith.tf.records import (
    Share,
    every_nth,
    serialized_records,
    shard_opener,
    share_of,
    size_of,
)
from recordsmith.tf.steps import StepOptions, Steps
from recordsmith.tf.tensors import Tensor, no_autograph, with_seeds

_GROUP_IMAGES = 32
_GROUP_VALUES = 1 << 20


@dataclass(frozen=True, kw_only=True)
class LoadOptions(RecordOptions, StepOptions):
    batch_size: int | None = None
    shuffle: bool = False
    shuffle_buffer: int | None = None
    seed: int | None = None
    epochs: int | None = 1
    drop_remainder: bool = False
    shard: tuple[int, int] | None = None
    one_hot: bool = False
    augment: str | Part | Sequence[Part] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_whole("batch_size", self.batch_size)
        check_whole("shuffle_buffer", self.shuffle_buffer)
        check_whole("epochs", self.epochs)
        check_whole("seed", self.seed, 0)
        for flag in "shuffle", "drop_remainder", "one_hot":
            check_flag(flag, getattr(self, flag))


@no_autograph
@with_dataset_keywords(LoadOptions)
def load(dataset: Datasets, options: LoadOptions) -> Any:
    """Return a `tf.data.Dataset` of (images, targets), with static shapes and cardinality.

    Each image is decoded, cropped by `central_crop`, resized to `size`, augmented, normalized and
    laid out, in that order. `shard=(index, count)` gives one worker its share, and `epochs=None`
    repeats for ever. With `features`, each element has a third part, a dict of these.
    docs/training.md describes every option.
    """
    with machine_errors():
        found = discover_one(dataset)
        info = read_split_info(
            found, options.splits, options, options.feature_names, options.missing
        )
        open_shard = shard_opener(info, found.manifest_path)
    share, is_whole = share_of(info, *_parse_shard(options.shard)), options.shard is None
    shuffle = choose_shuffle(info, options.seed, is_whole=is_whole) if options.shuffle else None

    def pipeline(share: Share) -> Any:
        records = serialized_records(info, share, open_shard, shuffle, options.shuffle_buffer)
        epoch = with_length(_prepared(records, info, options), _length(size_of(share), options))
        result = epoch if options.epochs == 1 else epoch.repeat(options.epochs)
        settings = tf.data.Options()
        settings.experimental_distribute.auto_shard_policy = shard_policy(
            shuffle, is_whole=is_whole
        )
        settings.threading.max_intra_op_parallelism = 1  # The parallel maps already fill the cores.
        return result.prefetch(2).with_options(settings)

    def shuffled(share: Share) -> ShuffledDataset:
        source = pipeline(share)
        twin = pipeline(share) if shuffle and shuffle.is_in_cluster else source
        return ShuffledDataset(source, twin, lambda *part: shuffled(every_nth(share, *part)))

    result = shuffled(share) if shuffle else pipeline(share)
    with machine_errors():
        # An epoch could raise only TensorFlow's own error, late and without naming the record.
        check_none_missing([info.files[number] for number in share], info.features)
    return result


def _prepared(records: Any, info: SplitInfo, options: LoadOptions) -> Any:
    steps, parts = Steps(options, info.channels, info.dtype), parse_augment(options.augment)
    batch_size, seed = options.batch_size, options.seed
    if parts and seed is None:
        check_has_global_seed("augment")
    is_multi_hot = isinstance(info.schema.target, LabelListField)
    one_hot = options.one_hot and not is_multi_hot
    _check_possible(info, batch_size, steps, one_hot)
    check_boxes_stay(info.schema, info.features, crops=options.crops or has_crop(parts))
    decoder = Decoder(info, steps, parts, keeps_records=options.features is not None)
    parts = decoder.remaining_parts

    @no_autograph
    def finish(batch: tuple[Tensor, ...], batch_seed: Tensor = None) -> tuple[Tensor, ...]:
        images, targets, *serialized = batch
        annotations = targets if info.schema.is_annotated else None
        if parts:
            images, annotations = augmented(images, annotations, parts, batch_seed, steps.white)
        targets = targets if annotations is None else finished(annotations)
        targets = tf.one_hot(targets, info.depth) if one_hot else targets
        features = [parse_features(records, info.features) for records in serialized]
        return steps.finished(images), targets, *features

    group = batch_size or _group_size(info, steps)
    is_dropped = bool(batch_size and options.drop_remainder)
    batches = decoder.batches(records, group, is_dropped, seed)
    if parts:
        result = with_seeds(batches, seed).map(finish, tf.data.AUTOTUNE)
    else:
        result = batches.map(no_autograph(lambda *batch: finish(batch)), tf.data.AUTOTUNE)
    return result if batch_size else _unbatched(result, info)


def _unbatched(batches: Any, info: SplitInfo) -> Any:
    @no_autograph
    def unpadded(image: Tensor, objects: Tensor, *features: Tensor) -> tuple[Tensor, ...]:
        return image, without_padding(objects), *features

    # The padding goes afterwards: in TensorFlow 2.18 to 2.21, `unbatch` crashes on an empty tensor.
    singles = batches.unbatch()
    return singles.map(unpadded) if isinstance(info.schema.target, BoxesField) else singles


def _check_possible(info: SplitInfo, batch_size: int | None, steps: Steps, one_hot: bool) -> None:
    if (batch_size or 1) > 1 and not (info.values_per_image or steps.size):
        raise UsageError(
            f"{info.name} holds images of mixed shapes, which cannot be batched",
            advice="Give size, such as size=(224, 224), or pack with --size.",
        )
    if one_hot and info.schema.is_annotated:
        raise UsageError(
            f"one_hot is for one class an image, and {info.name} holds boxes or masks",
            advice="Leave it out, and use a loss that takes class numbers.",
        )
    if one_hot and not info.depth:
        raise UsageError(f"one_hot needs classes, and {info.name} has no labels")


def _group_size(info: SplitInfo, steps: Steps) -> int:
    """Return how many small images of one shape to process together without `batch_size`."""
    resized = math.prod(steps.size) * info.channels if steps.size else 0
    values = max(info.values_per_image or 0, resized)
    return max(1, min(_GROUP_IMAGES, _GROUP_VALUES // values)) if values else 1


def _length(records: int, options: LoadOptions) -> int:
    size = options.batch_size or 1
    return records // size if options.drop_remainder else math.ceil(records / size)


def _parse_shard(shard: tuple[int, int] | None) -> tuple[int, int]:
    if shard is None:
        return 0, 1
    if not isinstance(shard, Sequence) or len(shard) != 2 or any(one is None for one in shard):
        raise UsageError(f"shard is (index, count), with the index counted from 0; not {shard!r}")
    index, count = shard
    check_whole("the count in shard=(index, count)", count)
    check_whole("the index in shard=(index, count)", index, 0, count - 1)
    return int(index), int(count)
