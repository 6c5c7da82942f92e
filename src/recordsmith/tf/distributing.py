"""Keeps a `tf.data.Dataset` right when TensorFlow divides it among workers."""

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
