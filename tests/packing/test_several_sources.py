"""Several sources, SPLIT=SOURCE, and an OUTPUT that was forgotten."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from recordsmith import DataError, UsageError
from tests.support import (
    by_source,
    cifar_bytes,
    frame,
    image_bytes,
    make_tree,
    noise,
    put,
    raw_example,
    run,
    snapshot,
)


def draw(folder, classes, first):
    """The same names in every folder, and other pixels."""
    for n, name in enumerate(classes, first):
        for k in range(3):
            put(f"{folder}/{name}/{k}.png", image_bytes(noise(10 * n + k)))


def test_each_source_goes_to_its_split_with_one_table_of_classes():
    draw("a", ["dog", "eel"], 0)
    draw("b", ["cat", "dog"], 5)
    assert run("pack", "train=a", "test=b", "out/").code == 0
    result = recordsmith.pack({"train": "a", "test": [Path("b")]}, "out/")
    assert (result.status, dict(result.classes)) == ("unchanged", {0: "cat", 1: "dog", 2: "eel"})
    train, test = by_source("*-train.*", "out"), by_source("*-test.*", "out")
    assert (train["dog/1.png"]["label"], test["b/dog/1.png"]["label"]) == (1, 1)
    np.testing.assert_array_equal(test["b/dog/1.png"]["image"], noise(61))
    put("list.txt", b"b/dog/1.png\n")
    recordsmith.pack({"train": "a", "test": "b"}, "less/", exclude="list.txt")
    assert by_source("*.tfrec*", "less").keys() == {*train, *test} - {"b/dog/1.png"}


def test_a_path_that_exists_is_a_path():
    make_tree("test=x", {"cat": 1, "dog": 1})
    assert list(recordsmith.pack("test=x", "out/").splits) == ["train"]


def test_bare_pixels_and_files_join():
    images = noise(0, (4, 32, 32, 3))
    put("cifar/data_batch_1.bin", cifar_bytes(images, np.array([3, 5, 3, 5])))
    put(
        "cifar/batches.meta.txt",
        "\n".join(["a", "b", "c", "cat", "e", "f", "g", "h", "i", "j"]).encode(),
    )
    make_tree("more", {"cat": 1, "yak": 1}, shape=(32, 32, 3))
    result = recordsmith.pack(["cifar", "more"], "out/")
    found = by_source("*.tfrec*", "out")
    assert [found[name]["label"] for name in ("cat/0.png", "yak/0.png")] == [3, 10]
    np.testing.assert_array_equal(found["data_batch_1.bin#2"]["image"], images[2])
    assert result.records == 6


def test_spellings_of_a_split_join_and_spellings_of_a_class_are_refused():
    make_tree("a", {"train/cat": 1, "val/cat": 1, "train/dog": 1})
    draw("b", ["dog"], 50)
    draw("c", ["Dog"], 60)
    result = recordsmith.pack(["a", "validation=b"], "out/")
    assert {name: split.records for name, split in result.splits.items()} == {"train": 2, "val": 4}
    with pytest.raises(DataError, match="differ only in case"):
        recordsmith.pack(["a", "c"], "other/")


@pytest.mark.parametrize("source", [[], 3, {"a/b": "images"}, ["images", "./images/"]])
def test_wrong_sources_are_usage_errors(tree, source):
    with pytest.raises(UsageError):
        recordsmith.pack(source, "out/")


@pytest.mark.parametrize(
    "arguments",
    [
        ("a/", "b/"),
        ("first", "second", "c/"),
        ("a/", "first", "b/dataset.tfrecords"),
        ("train=first", "b/"),
        ("train=first", "test=second"),
        ("tiny/", "a/"),
        ("x.tfrecord", "y.tfrecord"),
    ],
)
def test_a_forgotten_output_never_costs_the_last_source(arguments):
    for n, (images, packed) in enumerate([("first", "a/"), ("second", "b/"), ("third", "c/")]):
        draw(images, ["cat", "dog"], 2 * n)
        recordsmith.pack(images, packed)
    recordsmith.pack("a", "tiny/", take=2)
    for n, name in enumerate("xy"):
        put(f"{name}.tfrecord", frame(raw_example(noise(n), 0)))
    before = snapshot(".")
    outcome = run("pack", *arguments, "--overwrite")
    assert outcome.code == 2 and "OUTPUT" in outcome.err
    assert snapshot(".") == before


@pytest.mark.parametrize("sources", [("a/",), ("first", "second"), ("x.tfrecord",)])
@pytest.mark.parametrize("options", [(), ("--size", 4, "--encoding", "jpeg")])
def test_overwrite_replaces_what_was_made_of_the_same_sources(sources, options):
    draw("first", ["cat", "dog"], 0)
    draw("second", ["cat", "dog"], 2)
    recordsmith.pack("first", "a/")
    put("x.tfrecord", frame(*(raw_example(noise(n), 0) for n in range(4))))
    assert run("pack", sources[0], "out/", *options).code == 0
    assert run("pack", *sources, "out/", "--shards", 2, "--overwrite").code == 0
    assert run("pack", *sources, "out/", "--size", 3, "--overwrite").code == 0


def test_the_first_listed_class_need_be_in_only_one_source():
    draw("first", ["cat"], 0)
    draw("second", ["dog"], 2)
    put("classes.txt", b"cat\ndog\n")
    assert recordsmith.pack(["first", "second"], "out/", classes="classes.txt").warnings == ()


def test_the_summary_names_a_shared_kind_of_source_once():
    draw("first", ["cat"], 0)
    draw("second", ["dog"], 2)
    assert (
        "3 from first (class folders); 3 from second (class folders)\n"
        in run("pack", "first", "second", "o/").out
    )


@pytest.fixture
def merged():
    """v1/ has six records of `first`, and the only copy of three more."""
    for n, name in enumerate(["first", "extra", "new"]):
        draw(name, ["cat", "dog"] if name == "first" else ["cat"], 2 * n)
    recordsmith.pack(["first", "extra"], "v1/", size=4)
    shutil.rmtree("extra")
    return snapshot("v1")


@pytest.mark.parametrize("more", [[], ["--like", "v1"], ["--lock", "data.lock"]])
def test_several_sources_replace_a_positional_output_only_if_no_record_is_lost(merged, more):
    outcome = run("pack", "first", "new", "v1/", "--overwrite", *more)
    assert (outcome.code, "3 of its 9 records" in outcome.err) == (2, True)
    assert snapshot("v1") == merged
    assert run("pack", "first", "new", "--output", "v1/", "--overwrite", *more).code == 0
    assert snapshot("v1") != merged


def test_the_keyword_output_says_that_it_is_meant(merged):
    with pytest.raises(UsageError, match="OUTPUT forgotten"):
        recordsmith.pack(["first", "new"], "v1/", overwrite=True)
    assert recordsmith.pack(["first", "new"], output="v1/", overwrite=True).records == 9


def test_a_dataset_that_cannot_be_read_is_replaced_only_as_a_named_output(merged):
    put("v1/dataset.tfrecords", merged["dataset.tfrecords"][:-9])
    assert run("pack", "first", "new", "v1/", "--overwrite").code == 2
    assert run("pack", "first", "new", "-o", "v1/", "--overwrite").code == 0


@pytest.mark.parametrize("way", [["--like", "v1"], ["--lock", "data.lock"]])
def test_an_update_in_place_counts_the_records_that_go(way):
    draw("first", ["cat", "dog"], 0)
    run("pack", "first", "v1/", "--lock", "data.lock")
    Path("first/cat/0.png").unlink()
    command = "pack", "first", "v1/", *way, "--overwrite", "--exclude", put("x", b"dog/1.png")
    for dry_run in ["--dry-run"], []:
        assert "removes 2 of the 6 records" in run(*command, *dry_run).err
    assert run(*command).err == ""


@pytest.mark.parametrize("output", ["v1/", "their's/x.tfrecord"])
def test_the_refusal_says_what_would_go_and_its_command_merges(merged, output):
    put("their's/x.tfrecord", frame(*(raw_example(noise(n), b"cat") for n in range(9))))
    refusal = run("pack", "test=new", output).err
    assert re.search("would delete (its 9 records|1 file)", refusal)
    assert (
        run(*shlex.split(refusal.partition("run: recordsmith ")[2]), "--json").json["records"] == 12
    )


def test_the_refusal_says_how_to_update_from_a_source_that_has_grown():
    draw("first", ["cat", "dog"], 0)
    command = "pack", "first", "v1/", "--split", "val=2"
    run(*command)
    shutil.copytree("v1", "before")
    put("first/cat/new.png", image_bytes(noise(99)))
    options = re.search("update it with (.*? --overwrite)", run(*command).err)[1]
    assert run(*command, *shlex.split(options)).code == 0
    counts = recordsmith.diff("before", "v1").counts
    assert (counts["added"], counts["moved"], counts["removed"]) == (1, 0, 0)


def test_a_lone_argument_lacks_its_output():
    draw("first", ["cat"], 0)
    outcome = run("pack", "first")
    assert (outcome.code, "OUTPUT is missing" in outcome.err) == (2, True)
