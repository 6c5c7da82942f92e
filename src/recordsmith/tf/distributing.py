"""Keeps a dataset whole when it is divided among workers.

TensorFlow divides a dataset by running a copy on each worker, which keeps every nth element. If the
copies differ in their order, some records come twice and others never.
"""

import operator
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf
import xxhash
from tensorflow.python.eager.context import context  # No public API shares a value among workers.

from recordsmith.errors import UsageError
from recordsmith.loading.split_info import SplitInfo
from recordsmith.tf.tensors import Tensor, no_autograph

_FIRST_SEED = 87654321
"""TensorFlow pairs a seed with this number where no global seed is set."""
_CLUSTER_SEED = 0
_CHOICES_AT_ONCE = 1024
_shuffles_so_far = Counter[str]()


class Shuffle(NamedTuple):
    seed: int | Tensor | None
    """Without a seed, each copy of the dataset draws an order of its own."""
    is_shared: bool = False
    """Other processes that make the same call get the same order."""
    is_in_cluster: bool = False
    """Each worker of a cluster makes its own copy, which tf.distribute may then divide."""

    def apply(self, dataset: Any, buffer: int) -> Any:
        if self.seed is None:
            return dataset.shuffle(buffer)
        # `Dataset.shuffle` would mix in the global seed, which workers often set apart.
        variant = tf.raw_ops.ShuffleDatasetV3(
            input_dataset=tf.data.experimental.to_variant(dataset),
            buffer_size=buffer,
            seed=_FIRST_SEED,
            seed2=self.seed,
            seed_generator=tf.raw_ops.DummySeedGenerator(),
            output_types=[dataset.element_spec.dtype],
            output_shapes=[dataset.element_spec.shape],
        )
        return _Derived(dataset, variant)


def choose_shuffle(info: SplitInfo, seed: int | None, *, is_whole: bool) -> Shuffle:
    """Choose how to shuffle. With `is_whole` the user took no share, so TensorFlow may divide."""
    jobs = {tf.DeviceSpec.from_string(one.name).job for one in tf.config.list_logical_devices()}
    has_servers = "ps" in jobs
    if is_whole and not has_servers and jobs - {None, "localhost"}:
        seed = _CLUSTER_SEED if seed is None else seed
        # Without that service, one process drives the cluster and sends each worker its copy.
        if context().coordination_service:
            _check_workers_agree(info, seed)
            return Shuffle(seed, is_shared=True, is_in_cluster=True)
    if seed is not None:
        return Shuffle(seed, is_shared=True)
    check_has_global_seed("shuffle")
    if has_servers:  # They divide nothing, so the workers should differ in their order.
        return Shuffle(None)
    return Shuffle(tf.random.uniform([], maxval=tf.int64.max, dtype=tf.int64))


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


class _Derived(tf.data.Dataset):  # type: ignore[misc]
    """A dataset with the options and the type of elements of its source."""

    def __init__(self, source: Any, variant: Tensor) -> None:
        self._source = source
        super().__init__(variant)

    @property
    def element_spec(self) -> Any:
        return self._source.element_spec

    def _inputs(self) -> list[Any]:
        return [self._source]


class ShuffledDataset(_Derived):
    """The result of a shuffled `load`, which can be divided even if its copies differ in order."""

    def __init__(self, source: Any, twin: Any, divide: Callable[[int, int], Any]) -> None:
        """`divide(index, count)` loads every `count`th record, chosen before the shuffle.

        `twin` is iterated in place of `source`. Each iteration moves a shuffle on to its next
        order, so one worker's look at `source` would put it out of step with the others.
        """
        self._twin, self._divide = twin, divide
        super().__init__(source, tf.data.experimental.to_variant(source))

    def __iter__(self) -> Any:
        return iter(self._twin)

    def take(self, count: Any, name: str | None = None) -> Any:
        return self._twin.take(count, name=name)

    @no_autograph
    def shard(self, num_shards: Any, index: Any, name: str | None = None) -> Any:
        try:
            number, count = operator.index(index), operator.index(num_shards)
        except TypeError:  # A tensor in a graph has no value yet.
            return super().shard(num_shards, index, name=name)
        if 0 <= number < count:  # SHARD_HINT is -1.
            return self._divide(number, count)
        return super().shard(num_shards, index, name=name)


def with_length(dataset: Any, length: int) -> Any:
    """Give the dataset a `len`, and still let it end early.

    `assert_cardinality` would fail on each worker of the tf.data service, which sees only a part.
    TensorFlow takes a choice that has an endless candidate for endless, and `take` of that for
    exact. The endless candidate here is never chosen.
    """
    endless = tf.data.Dataset.range(0).flat_map(no_autograph(lambda _: dataset)).repeat()
    zeros = no_autograph(lambda _: tf.zeros(_CHOICES_AT_ONCE, tf.int64))
    # Of the endless sources, only `random` is not dealt out by the service's dispatcher.
    choices = tf.data.Dataset.random(0).map(zeros).unbatch()
    return tf.data.Dataset.choose_from_datasets([dataset, endless], choices).take(length)


def shard_policy(shuffle: Shuffle | None, *, is_whole: bool) -> Any:
    """Return how tf.distribute may divide the dataset among several workers."""
    policies = tf.data.experimental.AutoShardPolicy
    if not is_whole:
        return policies.OFF  # It would divide a share again.
    if shuffle and not shuffle.is_shared:
        return policies.FILE  # This raises for several workers, and does nothing for one.
    return policies.DATA
