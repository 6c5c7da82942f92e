import gzip
import json
import shutil
from pathlib import Path

import pytest

import recordsmith
from tests.support import frame, make_tree, noise, put, raw_example, rules, run


def theirs(count, first=0):
    return frame(*(raw_example(noise(n), n % 2) for n in range(first, first + count)))


@pytest.fixture
def packed():
    make_tree("images", {"train/a": 4, "train/b": 4, "test/a": 1, "test/b": 1})
    recordsmith.pack("images", "data/out.tfrecords", shards=4, dali_index=True)


@pytest.mark.parametrize(
    ("dataset", "records"),
    [
        (["data/out.tfrecords"], 10),
        (["data/out"], 10),
        (["data/out.manifest.json"], 10),
        (["data"], 10),
        (["data/"], 10),
        ([], 10),
        (["data/*"], 10),
        (["*/out-train.tfrecords*"], 8),
        (["**/out-test*"], 2),
        (["data/out-test.tfrecords"], 2),
        (["data/out-train.tfrecords"], 8),
        (["data/out-train.tfrecords-00001-of-00004"], 2),
        (["data/out.tfrecords", "data/out-test.tfrecords", "data"], 10),
    ],
)
def test_ways_to_name_a_dataset(packed, dataset, records):
    report = run("verify", *dataset, "--json", "--strict").json
    assert (report["ok"], report["records"]) == (True, records)
    assert [row["name"] for row in report["classes"]] == ["a", "b"]


@pytest.mark.parametrize(
    "dataset", ["nothing.tfrecords", "data/x*", "data/out.tfrecords-00009-of-00010", "data/out.zip"]
)
def test_a_dataset_that_is_not_there_is_wrong_usage(packed, dataset):
    outcome = run("verify", dataset)
    assert (outcome.code, dataset in outcome.err) == (2, True)


def test_a_missing_shard_is_found_however_the_rest_are_named(packed):
    Path("data/out-train.tfrecords-00002-of-00004").unlink()
    for dataset in ("data", "data/out-train.tfrecords*", sorted(Path("data").glob("out-train.*"))):
        assert rules(recordsmith.verify(dataset), "error") == {"missing-shard"}


def test_each_manifest_is_a_dataset_and_the_other_files_are_one_more(packed):
    recordsmith.pack("images/test", "data/out-extra.tfrecords")
    put("data/a.rec", theirs(3))
    put("data/b.bin", gzip.compress(theirs(2, first=3)))
    put("data/site.manifest.json", b'{"name": "a web page"}')
    put("data/notes", b"not a shard")
    outcome = run("verify", "data", "--json")
    assert [json.loads(line)["records"] for line in outcome.out.splitlines()] == [10, 2, 5]
    assert outcome.code == 0
    with pytest.raises(recordsmith.UsageError, match="3 datasets"):
        recordsmith.verify("data")


def test_a_dataset_moves_as_plain_files_to_any_folder_name(packed):
    shutil.move("data", "a [b]*ü")
    assert recordsmith.verify("a [b]*ü/out.tfrecords").records == 10
    assert recordsmith.verify("a [b]*ü/out-train*").records == 8


def test_splits_come_from_file_and_folder_names():
    for number, name in enumerate(
        ["x_Train-0.tfrec", "validation.tfrec", "testset.tfrec", "latest.tfrec"]
    ):
        put(f"flat/{name}", theirs(number + 1, 10 * number))
        put(f"nested/{name[:-6]}/part.tfrec", theirs(number + 1, 10 * number))
    for folder in ("flat", "nested"):
        splits = {name: s.records for name, s in recordsmith.verify(folder).splits.items()}
        assert splits == {"train": 1, "val": 2, "test": 3, "other": 4}


@pytest.mark.parametrize(
    "splits",
    [
        {"data": "train", "holdout": "test"},
        {"data/part": "train", "held_out/part": "test"},
        {"train": "train", "trainHoldout": "holdout", "test": "test"},
        {"holdout": "test"},
        {"holdout_study-train": "train", "holdout_study-val": "val"},
        {"household_outdoors": "train"},
    ],
    ids=str,
)
def test_files_that_are_named_as_held_out_are_not_train(splits):
    for number, name in enumerate(splits):
        put(f"d/{name}.tfrecord", theirs(number + 1, 10 * number))
    counts = {name: split.records for name, split in recordsmith.verify("d").splits.items()}
    assert counts == {split: number + 1 for number, split in enumerate(splits.values())}


@pytest.mark.parametrize(
    ("numbers", "missing"),
    [((0, 1, 2), []), ((1, 2, 3), []), ((0, 2), [1]), ((0,), [1, 2]), ((1, 3), [2])],
)
def test_a_gap_in_the_numbering_needs_no_manifest(numbers, missing):
    for number in numbers:
        put(f"d/train-{number:05}-of-00003", theirs(2, 2 * number))
    found = [f.file for f in recordsmith.verify("d").findings if f.rule == "missing-shard"]
    assert found == [f"d/train-{number:05}-of-00003" for number in missing]


@pytest.mark.parametrize("text", ["cat\r\ndog\r\n\r\n", "\ufeffcat\ndog", "1:dog\n0:cat\n"])
def test_class_names_from_a_labels_file(text):
    put("d/a.tfrecord", theirs(2))
    put("d/labels.txt", text.encode())
    assert recordsmith.inspect("d").classes == {0: "cat", 1: "dog"}


@pytest.mark.parametrize("pattern", ["flowers_train_{:05}-of-00012.tfrecord", "train-{}-of-12"])
def test_other_ways_of_numbering(pattern):
    for number in range(12):
        put(pattern.format(number), theirs(2, 2 * number))
    assert recordsmith.verify(".").ok
    Path(pattern.format(3)).unlink()
    assert [finding.file for finding in recordsmith.verify(".").findings] == [pattern.format(3)]


def test_a_shard_with_no_telling_name_does_not_vanish_when_its_start_is_damaged():
    put("part-r-0", theirs(3))
    put("part-r-1", b"?" + theirs(3, 3)[1:])
    assert rules(recordsmith.verify("."), "error") == {"corrupt"}


def test_split_folders_overrule_file_names():
    for folder in ("train", "test"):
        put(f"{folder}/dev0.tfrecord", theirs(4))
    assert rules(recordsmith.verify("."), "error") == {"leakage"}


def test_a_stray_copy_that_the_glob_would_read(packed):
    shutil.copy("data/out-test.tfrecords", "data/out-test.tfrecords copy")
    assert rules(recordsmith.verify("data/out.tfrecords"), "error") == {"manifest"}


def test_all_files_of_several_splits_mean_the_whole_dataset(packed):
    recordsmith.pack("images", "three/out.tfrecords", split={"val": 2})
    Path("three/out-val.tfrecords").unlink()
    assert rules(recordsmith.verify(sorted(Path("three").glob("out-*")))) == {"missing-shard"}


def test_versions_in_a_name_are_no_extension(tree):
    for name in ("v1.2", "v1.3"):
        assert recordsmith.pack("images", name).splits["train"].shards == (f"{name}.tfrecords",)
    assert recordsmith.verify("v1.2").records == 12
