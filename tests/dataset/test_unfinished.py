"""What `verify` says of a pack that was killed, and what comes of following its advice."""

import os
import shutil

import pytest

import recordsmith
from recordsmith.storage.local import LocalStore
from tests.support import make_tree, put, records, run, snapshot


def remains_of(monkeypatch, pack):
    """What death would leave of the folder `data`, before each file is made, moved or deleted."""
    remains = []

    def watched(operation):
        return lambda *arguments: remains.append(snapshot("data")) or operation(*arguments)

    with monkeypatch.context() as patch:
        for name in ("create", "move", "delete"):
            patch.setattr(LocalStore, name, watched(getattr(LocalStore, name)))
        pack()
    return remains


def restore(files):
    shutil.rmtree("data", ignore_errors=True)
    for name, content in files.items():
        put(f"data/{name}", content)


@pytest.mark.parametrize("name", ["out.tfrecords", "out.bin"])
@pytest.mark.parametrize("is_first", [True, False])
def test_no_advice_loses_records(monkeypatch, name, is_first):
    make_tree("images", {"cat": 5, "dog": 5})
    options = {"split": {"val": 2}, "overwrite": True, "workers": 1}

    def pack(seed=1):
        recordsmith.pack("images", f"data/{name}", seed=seed, **options)

    if not is_first:
        pack(seed=2)
    followed = set()
    for files in remains_of(monkeypatch, pack):
        restore(files)
        said = run("verify", "data", "--workers", 1).out
        shards = [f"data/{file}" for file in files if file.startswith("out-")]
        if "delete the folder .out.packing" in said:
            followed.add("delete")
            assert not shards, "a part of the dataset would pass for the whole"
        if "run the same command again" in said:
            followed.add("rerun")
            assert all(run("verify", shard, "--workers", 1).code == 1 for shard in shards)
            pack()
        if "out.manifest.json" in snapshot("data"):
            assert len(records("out-*", "data")) == 10
        else:
            assert not shards
    assert followed == ({"delete", "rerun"} if is_first else {"rerun"})


def test_a_lock_that_was_left_is_no_unfinished_pack(tree):
    recordsmith.pack("images", "data/out.tfrecords")
    os.remove("data/out.manifest.json")
    put("data/.out.packing/lock", b"")
    put("data/.failed.packing/lock", b"")
    report = recordsmith.verify("data")
    assert (report.ok, report.records) == (True, 12)
