"""Keeps a dataset whole when it is divided among workers.

TensorFlow divides a dataset by running a copy on each worker, which keeps every nth element. If the
copies differ in their order, some records come twice and others never.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf
import xxhash
from tensorflow.python.eager.context import context  # No public API shares a value among workers.

from recordsmith.errors import UsageError
from recordsmith.loading.split_info import SplitInfo
from recordsmith.tf.tensors import Tensor, no_autograph

_FIRST_SEED = 87654321
"""This is what TensorFlow pairs a seed with where no global seed is set."""
_CLUSTER_SEED = 0
_shuffles_so_far = Counter[str]()
_CHOICES_AT_ONCE = 1024


class Shuffle(NamedTuple):
    apply: Callable[[Any, int], Any]
    """This function takes a dataset and the size of the buffer."""
    is_shared: bool
    """This says whether other processes that make the same call get the same order."""


def choose_shuffle(info: SplitInfo, seed: int | None, *, is_whole: bool) -> Shuffle:
    """Choose how to shuffle. With `is_whole` the user took no share, so TensorFlow may divide."""
    jobs = {tf.DeviceSpec.from_string(one.name).job for one in tf.config.list_logical_devices()}
    has_servers = "ps" in jobs
    if is_whole and not has_servers and jobs - {None, "localhost"}:
        seed = _CLUSTER_SEED if seed is None else seed
        _check_workers_agree(info, seed)
    if seed is not None:
        return Shuffle(partial(_Shuffled, seed=seed), is_shared=True)
    check_has_global_seed("shuffle")
    if has_servers:  # Nothing is divided, so each worker's copy should draw an order of its own.
        return Shuffle(tf.data.Dataset.shuffle, is_shared=False)
    drawn = tf.random.uniform([], maxval=tf.int64.max, dtype=tf.int64)
    return Shuffle(partial(_Shuffled, seed=drawn), is_shared=False)


def check_has_global_seed(option: str) -> None:
    """Refuse a random option without any seed, where TensorFlow was told to be deterministic."""
    try:
        tf.compat.v1.random.get_seed(None)
    except RuntimeError as error:
        raise UsageError(
            f"{option} needs a seed under enable_op_determinism()",
            advice="Give seed, such as seed=1, or call tf.random.set_seed first.",
        ) from error


def _check_workers_agree(info: SplitInfo, seed: int) -> None:
    """Refuse a seed other than that of the first worker to come here. No worker waits."""
    if not context().coordination_service:
        return  # One process drives the whole cluster, and sends each worker its copy.
    shards = xxhash.xxh3_64_hexdigest(repr([file.listed for file in info.files]).encode())
    _shuffles_so_far[shards] += 1
    key = f"recordsmith/{shards}/{_shuffles_so_far[shards]}"
    try:
        context().set_config_key_value(key, str(seed))
    except tf.errors.AlreadyExistsError:
        if (other := context().get_config_key_value(key)) != str(seed):
            raise UsageError(
                f"this worker shuffles {info.name} with the seed {seed} and another with {other}, "
                "so together they would miss records",
                advice="Give all workers the same seed, or give each its own shard=(index, count).",
            ) from None


class _Shuffled(tf.data.Dataset):  # type: ignore[misc]
    """This is `Dataset.shuffle` without the global seed, which workers often set apart."""

    def __init__(self, source: Any, buffer: int, *, seed: int | Tensor) -> None:
        self._source = source
        variant = tf.raw_ops.ShuffleDatasetV3(
            input_dataset=tf.data.experimental.to_variant(source),
            buffer_size=buffer,
            seed=_FIRST_SEED,
            seed2=seed,
            seed_generator=tf.raw_ops.DummySeedGenerator(),
            output_types=[source.element_spec.dtype],
            output_shapes=[source.element_spec.shape],
        )
        super().__init__(variant)

    @property
    def element_spec(self) -> Any:
        return self._source.element_spec

    def _inputs(self) -> list[Any]:
        return [self._source]


def with_length(dataset: Any, length: int) -> Any:
    """Gives the dataset a `len`, and still lets it end early.

    `assert_cardinality` would fail on each worker of the tf.data service, which sees only a part.
    TensorFlow takes a choice that has an endless candidate for endless, and `take` of that for
    exact. The endless candidate here is never chosen.
    """
    endless = tf.data.Dataset.range(0).flat_map(no_autograph(lambda _: dataset)).repeat()
    zeros = no_autograph(lambda _: tf.zeros(_CHOICES_AT_ONCE, tf.int64))
    # Of the endless sources, only `random` is not dealt out by the service's dispatcher.
    choices = tf.data.Dataset.random(0).map(zeros).unbatch()
    return tf.data.Dataset.choose_from_datasets([dataset, endless], choices).take(length)


def with_division(dataset: Any, *, is_whole: bool, is_order_shared: bool) -> Any:
    """Say how tf.distribute may divide the dataset among several workers."""
    policies, options = tf.data.experimental.AutoShardPolicy, tf.data.Options()
    if not is_whole:
        policy = policies.OFF  # It would divide a share again.
    elif is_order_shared:
        policy = policies.DATA
    else:
        policy = policies.FILE  # This raises for several workers, and does nothing for one.
    options.experimental_distribute.auto_shard_policy = policy
    return dataset.with_options(options)
