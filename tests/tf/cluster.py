"""Reads OUT through TensorFlow's own servers, and prints the labels as JSON.

Those servers listen on every interface, so this runs in a network namespace with only loopback.
"""

import json
import multiprocessing
import os
import socket
import subprocess
import sys

import tensorflow as tf

from recordsmith import UsageError
from recordsmith.tf import Flip
from tests.tf.helpers import load

PORTS = (2222, 2223)


def labels(batches):
    return [int(label) for _, batch in batches for label in batch.numpy().ravel()]


def outcome(read):
    """The labels, or the name of the error that refused the set-up."""
    try:
        return read()
    except (UsageError, tf.errors.OpError) as error:
        return type(error).__name__


def through_the_service():
    service = tf.data.experimental.service
    address = "localhost:%port%"
    dispatcher = service.DispatchServer(service.DispatcherConfig(worker_addresses=[address] * 2))
    config = service.WorkerConfig(
        dispatcher.target.partition("://")[2], address, heartbeat_interval_ms=100
    )
    workers = [service.WorkerServer(config) for _ in range(2)]

    def divided(data, policy):
        divide = service.distribute(service.ShardingPolicy[policy], dispatcher.target)
        return outcome(lambda: labels(data.apply(divide)))

    shuffled = load(shuffle=True, batch_size=3, augment=Flip())
    hinted = shuffled.shard(tf.data.experimental.SHARD_HINT, tf.data.experimental.SHARD_HINT)
    found = {name: divided(shuffled, name) for name in ("DYNAMIC", "DATA", "FILE_OR_DATA", "FILE")}
    found["HINT"] = divided(hinted, "HINT")
    found["plain"] = divided(load(), "DYNAMIC")
    found["twice"] = divided(load(batch_size=4, epochs=2), "DYNAMIC")
    for worker in workers:
        worker.stop()
    return found


def as_a_mirrored_worker(index):
    cluster = {"worker": [f"127.0.0.1:{port}" for port in PORTS]}
    task = {"type": "worker", "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    tf.random.set_seed(100 + index)

    def epoch(batches):
        return labels(strategy.experimental_local_results(batch)[0] for batch in batches)

    def shuffled(**options):
        return load(shuffle=True, batch_size=4, **options)

    def from_function(make):
        return epoch(strategy.distribute_datasets_from_function(make))

    batches = strategy.experimental_distribute_dataset(shuffled())
    found = {
        "first epoch": epoch(batches),
        "second epoch": epoch(batches),
        "one seed": epoch(strategy.experimental_distribute_dataset(shuffled(seed=5))),
        "own shards": from_function(lambda _: shuffled(seed=index, shard=(index, 2))),
        "divided afterwards": from_function(lambda _: shuffled().shard(2, index)),
        "own seeds": outcome(lambda: len(shuffled(seed=index))),
    }
    shown = shuffled(seed=6)
    if index == 0:  # A chief may show a batch.
        for look in shown, shown.take(1), shuffled(shard=(0, 1)):
            next(iter(look))
    found["after a look"] = epoch(strategy.experimental_distribute_dataset(shown))
    strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), None)  # Neither leaves early.
    return found


def play(role):
    if role == "service":
        return through_the_service()
    return as_a_mirrored_worker(int(role))


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "needs a namespace of its own"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    roles = sys.argv[1:]
    # Forked once TensorFlow is imported and before it starts, so that it is imported only once.
    with multiprocessing.get_context("fork").Pool(len(roles), maxtasksperchild=1) as players:
        print(json.dumps(players.map_async(play, roles, chunksize=1).get(timeout=300)))
