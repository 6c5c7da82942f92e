"""`load` under TensorFlow's own ways to divide a dataset and to save its iterator."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fsspec
import pytest

from tests.support import PROJECT
from tests.tf.helpers import OUT, columns, load, make_numbered

ALL = list(range(40))
LOOPBACK_ONLY = ["unshare", "--map-root-user", "--net"]


def labels_of(data):
    return columns(data)[1]


def test_the_service_and_mirrored_workers_see_each_record_once(tf):
    programs = shutil.which("unshare") and shutil.which("ip")
    if not programs or subprocess.run([*LOOPBACK_ONLY, "true"]).returncode:
        pytest.skip("TensorFlow's servers need a network namespace to keep them on loopback")
    make_numbered(40, shards=4)
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(PROJECT)]))
    command = [*LOOPBACK_ONLY, sys.executable, "-m", "tests.tf.cluster", "service", "0", "1"]
    output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path})
    service, first, second = json.loads(output)
    assert sorted(service["plain"]) == sorted(service["shuffled"]) == ALL
    assert sorted(service["twice"]) == sorted(ALL * 2)
    assert [sorted(one + other) for one, other in zip(first, second, strict=True)] == [ALL, ALL]
    assert first[0] != first[1]


@pytest.mark.parametrize(
    ("options", "copies"),
    [({}, 1), ({"shuffle": True, "seed": 3}, 1), ({"shuffle": True}, 2)],
)
def test_workers_that_know_nothing_of_each_other_lose_no_record(tf, options, copies):
    from tensorflow.python.distribute.input_ops import auto_shard_dataset

    make_numbered(40, shards=4)
    shares = [labels_of(auto_shard_dataset(load(**options), 2, index)) for index in range(2)]
    assert sorted(shares[0] + shares[1]) == sorted(ALL * copies)


@pytest.mark.parametrize("options", [{}, {"shuffle": True, "seed": 3, "augment": "cifar"}])
def test_a_saved_iterator_goes_on_where_it_was(tf, options):
    make_numbered(40, shards=4)
    iterator = iter(load(**options))
    seen = labels_of(next(iterator) for _ in range(15))
    saved = tf.train.Checkpoint(iterator=iterator).save("saved")
    restored = iter(load(**options))
    tf.train.Checkpoint(iterator=restored).restore(saved)
    rest = labels_of(restored)
    assert rest == labels_of(iterator)
    assert sorted(seen + rest) == ALL


def test_an_iterator_over_a_url_cannot_be_saved(tf):
    make_numbered(200)
    system = fsspec.filesystem("memory")
    system.pipe_file(f"/saved/{OUT}", Path(OUT).read_bytes())
    try:
        iterator = iter(load(f"memory://saved/{OUT}", batch_size=1))
        next(iterator)
        with pytest.raises(tf.errors.FailedPreconditionError):
            tf.train.Checkpoint(iterator=iterator).save("saved")
    finally:
        system.rm("/saved", recursive=True)
