import errno
import itertools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from recordsmith import DataError, UsageError
from recordsmith.packing import job
from tests.sources.samples.helpers import packed, pairs, plain
from tests.support import noise, snapshot


@pytest.mark.parametrize("error", [OSError(errno.EIO, "mine"), MemoryError(), KeyError("mine")])
def test_the_callers_exception_arrives_as_it_is_and_leaves_nothing(error):
    def failing():
        yield from pairs(3, first=50)
        raise error

    packed(pairs())
    before = snapshot(".")
    with pytest.raises(type(error)) as caught:
        packed(failing(), overwrite=True)
    assert (caught.value, vars(error), error.__context__) == (error, {}, None)
    assert (snapshot("."), [*Path("out").glob(".*")]) == (before, [])


@pytest.mark.parametrize(
    "source",
    [7, b"secret" * 99, pairs, {"train": {"secret": 1}}, [np.full((9, 9), 77)], ["secret", 1]],
)
def test_a_wrong_kind_of_argument_gets_a_short_message(source):
    with pytest.raises(UsageError) as caught:
        packed(source)
    message = str(caught.value)
    assert len(message) < 220
    assert "of type" in message and "secret" not in message and "77" not in message


def test_a_spent_generator_is_named_as_the_cause():
    packed(samples := pairs())
    with pytest.raises(DataError, match="only once"):
        packed(samples, "b/")


def test_the_same_samples_are_unchanged_and_others_are_refused():
    statuses = [recordsmith.pack(pairs(), "out/").status for _ in range(2)]
    assert statuses == ["written", "unchanged"]
    with pytest.raises(DataError, match="other images") as caught:
        recordsmith.pack(pairs(first=1), "out/")
    assert "recordsmith pack" not in str(caught.value)
    assert recordsmith.pack(pairs(first=1), "out/", overwrite=True).status == "written"


@pytest.mark.parametrize(("first", "resumed"), [(0, 2), (1, 0)])
def test_only_shards_of_the_same_samples_are_resumed(first, resumed):
    with pytest.raises(DataError, match="finished work is kept"):
        packed([*pairs(), (None, 0)], shards=2)
    samples = [*pairs(first=first), (None, 0)]
    result = recordsmith.pack(samples, "out/", shards=2, shuffle=False, on_error="skip")
    assert result.resumed_shards == resumed
    assert np.array_equal(recordsmith.Dataset("out/")[5][0], noise(first + 5))


def test_a_dry_run_writes_nothing():
    assert recordsmith.pack(pairs(), "out/", dry_run=True, split={"val": 2}).records == 6
    assert not [*Path().iterdir()]


@pytest.mark.parametrize(
    "earlier", [{"like": "v1/"}, {"lock": "data.lock", "split": {"val": "25%"}}]
)
def test_an_update_moves_no_image_though_all_are_renumbered(earlier):
    recordsmith.pack(pairs(12), "v1/", split={"val": "25%"}, lock="data.lock")
    recordsmith.pack([(noise(99), "ant"), *pairs(12)], "v2/", **earlier)
    for split in ("train", "val"):
        old, new = (recordsmith.Dataset(name, split=split) for name in ("v1/", "v2/"))
        assert all(item in plain(new) for item in plain(old))
        assert new.classes == ["cat", "dog", "ant"]


def test_splits_may_be_samples_beside_folders(tree):
    unlabelled = ({"image": noise(n)} for n in range(2))
    result = recordsmith.pack({"train": "images", "val": pairs(4), "test": unlabelled}, "out/")
    assert [split.records for split in result.splits.values()] == [12, 4, 2]
    assert sorted(label for _, label in recordsmith.Dataset("out/", split="val")) == [0, 0, 1, 1]


def test_worker_processes_read_the_spool_and_no_peer_is_imported():
    script = """
import sys, numpy, recordsmith
samples = ((numpy.full((4, 4 + n % 2), n % 256, "uint8"), n % 256) for n in range(300))
recordsmith.pack(samples, "out/", workers=2)
print(sorted({"pandas", "torch", "datasets"} & {*sys.modules}))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
    assert [image.max() == label for image, label in recordsmith.Dataset("out/")] == [True] * 300


def test_a_store_relays_the_spool_to_workers_that_lack_it(monkeypatch):
    fsspec = pytest.importorskip("fsspec")
    real = job.open_pool

    def elsewhere(workers, *, scratch, **options):
        for file in Path(scratch).iterdir():
            file.unlink()
        return real(1, processes=False)

    monkeypatch.setattr(job, "open_pool", elsewhere)
    data = packed(pairs(), "memory://relayed/", scheduler="tcp://127.0.0.1:1")
    assert plain(data) == plain((noise(n), n % 2) for n in range(6))
    assert len(fsspec.filesystem("memory").find("/relayed")) == 2


def test_an_endless_run_of_bad_samples_stops_early():
    with pytest.raises(DataError, match="begins with 1,000 samples"):
        packed(itertools.repeat((np.zeros((2, 2)), 0)))


@pytest.mark.parametrize(
    "option", [{"source_format": "coco"}, {"bgr": True}, {"channels_first": True}]
)
def test_an_option_that_does_not_apply_is_refused(option, tree):
    with pytest.raises(UsageError, match=f"{next(iter(option))} is for"):
        packed([("images/cat/0.png", 0)], **option)


def test_a_dict_of_columns_is_not_taken_for_splits(tree):
    columns = {"image": ["images/cat/0.png", "images/dog/0.png"], "label": ["b", "a"]}
    with pytest.raises(UsageError, match="keys of a sample"):
        packed(columns)
    rows = zip(*columns.values(), strict=True)
    data = packed(dict(zip(columns, row, strict=True)) for row in rows)
    assert [label for _, label in data] == [1, 0]


def test_a_dry_run_says_where_labels_and_splits_come_from():
    samples = [{"image": noise(n), "class": "a", "split": "test"} for n in range(2)]
    assert dict(recordsmith.pack(samples, "out/", dry_run=True)._preview.provenance) == {
        "images from": "the samples",
        "labels from": "column class of the samples",
        "splits from": "column split of the samples",
    }
