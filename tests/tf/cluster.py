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

from tests.tf.helpers import load

PORTS = (2222, 2223)


def labels(batches):
    return [int(label) for _, batch in batches for label in batch.numpy().ravel()]


def through_the_service():
    service = tf.data.experimental.service
    dispatcher = service.DispatchServer()
    config = service.WorkerConfig(dispatcher.target.partition("://")[2], heartbeat_interval_ms=100)
    workers = [service.WorkerServer(config) for _ in range(2)]
    divide = service.distribute(service.ShardingPolicy.DYNAMIC, dispatcher.target)
    cases = {
        "plain": {},
        "shuffled": {"shuffle": True, "batch_size": 3, "augment": "cifar"},
        "twice": {"batch_size": 4, "epochs": 2},
    }
    found = {name: labels(load(**options).apply(divide)) for name, options in cases.items()}
    for worker in workers:
        worker.stop()
    return found


def as_a_mirrored_worker(index):
    cluster = {"worker": [f"127.0.0.1:{port}" for port in PORTS]}
    task = {"type": "worker", "index": index}
    os.environ["TF_CONFIG"] = json.dumps({"cluster": cluster, "task": task})
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    batches = strategy.experimental_distribute_dataset(load(shuffle=True, batch_size=4))
    epochs = [labels(strategy.experimental_local_results(b)[0] for b in batches) for _ in range(2)]
    strategy.reduce("SUM", strategy.run(lambda: tf.constant(1.0)), None)  # Neither leaves early.
    return epochs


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
