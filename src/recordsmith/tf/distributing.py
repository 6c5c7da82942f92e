"""What a `tf.data.Dataset` needs to stay right when TensorFlow divides it among workers."""

from typing import Any

import tensorflow as tf

from recordsmith.tf.tensors import no_autograph

_CHOICES_AT_ONCE = 1024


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


def cluster_seed() -> int | None:
    """A seed on which the workers of a `MultiWorkerMirroredStrategy` agree; elsewhere None.

    Each of them keeps every nth batch of its own copy, so all copies must have one order.
    """
    jobs = [tf.DeviceSpec.from_string(one.name).job for one in tf.config.list_logical_devices()]
    # This process's devices come first. With parameter servers, nothing is divided.
    return None if jobs[0] in (None, "localhost") or "ps" in jobs else 0
