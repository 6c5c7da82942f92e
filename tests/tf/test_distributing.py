"""`load` under TensorFlow's own ways to divide a dataset and to save its iterator."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fsspec
import pytest

from recordsmith import UsageError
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
    assert service.pop("FILE") == "NotFoundError"
    assert sorted(service.pop("twice")) == sorted(ALL * 2)
    assert {name: sorted(labels) for name, labels in service.items()} == dict.fromkeys(service, ALL)
    assert {first.pop("own seeds"), second.pop("own seeds")} == {10, "UsageError"}
    assert {name: sorted(first[name] + second[name]) for name in first} == dict.fromkeys(first, ALL)
    assert first["first epoch"] != first["second epoch"]


@pytest.fixture
def set_global_seed(tf):
    yield tf.random.set_seed
    tf.random.set_seed(None)


def share(tf, data, index, workers=2, policy=None):
    """What tf.distribute leaves to one worker."""
    from tensorflow.python.distribute.input_ops import auto_shard_dataset

    if policy:
        options = tf.data.Options()
        options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy[
            policy
        ]
        data = data.with_options(options)
    return labels_of(auto_shard_dataset(data, workers, index))


@pytest.mark.parametrize(
    ("options", "policy"),
    [({}, None), ({"shuffle": True, "seed": 3}, None), ({"shuffle": True, "seed": 0}, "AUTO")],
)
def test_workers_with_their_own_global_seeds_see_each_record_once(
    tf, set_global_seed, options, policy
):
    make_numbered(40, shards=4)
    seen = []
    for index in range(2):
        set_global_seed(index)
        seen += share(tf, load(**options), index, policy=policy)
    assert sorted(seen) == ALL


def test_a_shuffle_whose_order_other_workers_cannot_know_is_not_divided(tf):
    make_numbered(40, shards=4)
    data = load(shuffle=True)
    assert sorted(share(tf, data, 0, workers=1)) == ALL
    with pytest.raises(tf.errors.NotFoundError, match="Did not find a shardable source"):
        share(tf, data, 0)


@pytest.mark.parametrize(("shard", "workers"), [(None, 3), ((1, 3), 4), ((0, 20), 3)])
def test_processes_that_shard_their_own_shuffles_see_each_record_once(tf, shard, workers):
    make_numbered(40, shards=4)
    shares = [load(shuffle=True, shard=shard).shard(workers, n) for n in range(workers)]
    seen = [*map(labels_of, shares)]
    assert sorted(label for one in seen for label in one) == sorted(labels_of(load(shard=shard)))
    assert [*map(len, seen)] == [*map(len, shares)]
    assert max(map(len, seen)) - min(map(len, seen)) <= 1


def test_a_shuffle_is_sharded_by_tensors_as_by_numbers(tf):
    make_numbered(40, shards=4)
    shares = [load(shuffle=True).shard(tf.constant(2), tf.constant(n)) for n in range(2)]
    assert sorted(label for one in shares for label in labels_of(one)) == ALL


def test_autograph_leaves_load_and_shard_alone(tf, monkeypatch):
    from recordsmith.tf import load

    monkeypatch.setenv("AUTOGRAPH_STRICT_CONVERSION", "1")
    make_numbered(40, shards=4)

    @tf.function
    def length(index):
        return load(OUT, shuffle=True).shard(2, index).cardinality()

    assert [length(0), length(tf.constant(1, tf.int64))] == [20, 20]


def test_a_share_is_not_divided_again(tf):
    make_numbered(40, shards=4)
    shares = [share(tf, load(shuffle=True, shard=(index, 2)), index) for index in range(2)]
    assert sorted(shares[0] + shares[1]) == ALL


def test_the_global_seed_decides_a_shuffle_without_a_seed(tf, set_global_seed):
    make_numbered(40)

    def order(global_seed):
        set_global_seed(global_seed)
        return labels_of(load(shuffle=True))

    assert order(1) == order(1) != order(2)


@pytest.fixture
def determinism(tf):
    from tensorflow.python.framework.config import disable_op_determinism

    tf.config.experimental.enable_op_determinism()
    yield
    disable_op_determinism()


def test_under_op_determinism_a_plain_load_needs_no_seed(determinism):
    stored = make_numbered(40, shards=4)
    assert labels_of(load()) == stored
    os.remove("out.manifest.json")
    assert labels_of(load(f"{OUT}*", batch_size=40, size=4)) == [stored]


@pytest.mark.parametrize("options", [{"shuffle": True}, {"augment": "imagenet"}], ids=str)
def test_under_op_determinism_chance_needs_a_seed(determinism, set_global_seed, options):
    make_numbered(40, shards=4)
    with pytest.raises(UsageError, match=f"{next(iter(options))} needs a seed"):
        load(**options)
    assert sorted(labels_of(load(seed=1, **options))) == ALL
    set_global_seed(1)
    assert sorted(labels_of(load(**options))) == ALL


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
