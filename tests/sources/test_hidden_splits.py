"""However a download marks its test set, that never lands in train without a word."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from tests.sources import every_format as formats
from tests.sources.helpers import (
    advised,
    doubts,
    follow,
    forecast,
    meanings,
    refusal,
    warnings,
    write,
)
from tests.support import image_bytes, make_tree, noise, put


def splits(*arguments):
    return [split for _, (split, _) in sorted(meanings(*arguments).items())]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["file,label,mode", "test/0.png,a,Test", "train/0.png,b,Train"], ["test", "train"]),
        (["file,label,is_valid", "train/0.png,a,True", "train/1.png,b,False"], ["val", "train"]),
        (["file,label", "test/0.png,a", "train/0.png,b"], ["test", "train"]),
        (["test_0.png a", "train_0.png b"], ["test", "train"]),
    ],
)
def test_a_table_whose_splits_are_in_a_column(lines, expected):
    make_tree("in", {"train": 2, "test": 1})
    for split in ("train", "test"):
        shutil.copy(f"in/{split}/0.png", f"in/{split}_0.png")
    option = re.search(r"--split-column \w+", refusal(write("all.csv", *lines)))[0]
    assert splits("in/all.csv", *option.split()) == expected
    assert splits("train=in/all.csv") == ["train", "train"]


@pytest.mark.parametrize(
    ("column", "cells", "filling"),
    [("is_valid", ["True", "", ""], "False"), ("mode", ["val", "train", ""], "train")],
)
def test_a_column_of_splits_with_empty_cells_is_to_be_filled_in(column, cells, filling):
    def table(cells):
        rows = (f"a/{n}.png,cat,{cell}" for n, cell in enumerate(cells))
        return write("all.csv", f"file,label,{column}", *rows)

    make_tree("in", {"a": 3})
    advice = f"fill in its {cells.count('')} empty cells? and give (--split-column {column})"
    option = re.search(advice, refusal(table(cells)))[1]
    filled = table(cell or filling for cell in cells)
    assert splits(filled, *option.split()) == ["val", "train", "train"]


def test_samples_whose_splits_are_in_a_column():
    modes = ["train", "test"]
    samples = [{"image": noise(n), "label": n, "mode": mode} for n, mode in enumerate(modes)]
    with pytest.raises(recordsmith.DataError, match="column mode seems to give splits"):
        forecast(samples)
    assert [*forecast(samples, split_column="mode").splits] == modes
    assert [*forecast({"train": samples}).splits] == ["train"]


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("is_training_image", ["1", "0", "1.0"], ["train", "test", "train"]),
        ("Test", ["yes", "NO", "no"], ["test", "train", "train"]),
        ("val", ["0", "1", "2"], ["0", "1", "2"]),
        ("fold", ["0", "1", "0"], ["0", "1", "0"]),
    ],
)
def test_a_column_of_yes_and_no_gives_the_split_in_its_name(column, cells, expected):
    make_tree("in", {"a": 3})
    rows = (f"a/{n}.png,cat,{cell}" for n, cell in enumerate(cells))
    table = write("all.csv", f"file,label,{column}", "# made by,hand,today", *rows)
    assert splits(table, "--split-column", column) == expected


def test_a_train_among_vehicles_is_no_split():
    make_tree("in", {"train": 1, "bus": 1})
    assert (
        warnings(write("a.csv", "file,label,kind", "train/0.png,a,train", "bus/0.png,b,bus")) == ""
    )


NAMES = [f"{name}/{name}{n}.png" for name in ("cat", "dog") for n in range(3)]
PARTS = ["train", "train", "test", "train", "train", "val"]
LISTS = {
    "bare lists": {
        "train_list.txt": [NAMES[n] for n in (0, 1, 3, 4)],
        "val_list.txt": [NAMES[5]],
        "test_list.txt": [NAMES[2]],
    },
    "no list for train": {"validation.txt": [NAMES[5]], "holdout.txt": [NAMES[2]]},
    "a table of splits": {
        "a_split.csv": ["file,split", *map(",".join, zip(NAMES, PARTS, strict=True))]
    },
    "numbers": {"list_eval_partition.txt": [*map(" ".join, zip(NAMES, "002001", strict=True))]},
}


@pytest.fixture
def pets():
    for name, pixels in zip(NAMES, noise(0, (6, 4, 4, 3)), strict=True):
        put(f"in/{name}", image_bytes(pixels))


def write_labels():
    return write("labels.csv", "file,kind", *(f"{name},{name[-5]}x" for name in NAMES))


@pytest.mark.parametrize("lists", LISTS)
@pytest.mark.parametrize(
    "source",
    ["in --task classification", "in --label-column kind", "in/labels.csv --label-column kind"],
)
def test_splits_that_are_kept_apart_from_the_labels(pets, lists, source):
    for name, lines in LISTS[lists].items():
        write(name, *lines)
    write_labels()
    classes = ["0x", "1x", "2x"] * 2 if "kind" in source else [name[:3] for name in NAMES]
    assert meanings(*source.split()) == dict(
        zip(NAMES, zip(PARTS, classes, strict=True), strict=True)
    )


@pytest.mark.parametrize("numbers", ["012012", "000011"])
def test_numbers_that_could_be_folds_are_not_taken_unasked(pets, numbers):
    write("split.txt", *map(" ".join, zip(NAMES, numbers, strict=True)))
    assert splits(*advised(doubts())) == [*numbers]


def test_a_table_of_all_beside_those_of_its_splits(pets):
    write("test.csv", "file,kind", f"{NAMES[0]},0x")
    message = refusal(write_labels(), "--label-column", "kind")
    assert "as train, with the images of test.csv" in message
    assert splits(*advised(message), "--label-column", "kind") == ["test"] + ["train"] * 5
    assert splits("train=in/labels.csv", "--label-column", "kind") == ["train"] * 6


def test_a_test_list_that_counts_its_own_images_anew():
    make_tree("in", {"train": 2, "test": 1})
    write("test.txt", "0.png")
    path = write("labels.csv", "file,label", "0.png,a", "1.png,b")
    assert (splits(path), warnings(path)) == (["train"] * 2, "")


@pytest.mark.parametrize("name", ["lists/test_list.mat", "setid.mat", "split_2.json"])
def test_splits_in_a_file_that_is_not_read(pets, name):
    write(name, "unread")
    assert f"{name} may give splits" in doubts()
    for list_name, lines in zip(("train.txt", "test.txt"), (NAMES[:4], NAMES[4:]), strict=True):
        write(Path(name).with_name(list_name), *lines)
    assert splits("in") == ["train"] * 4 + ["test"] * 2
    assert name not in warnings()


@pytest.mark.parametrize(
    "folders", [("boxes_train", "boxes_test", "query", "gallery"), ("background", "holdout")]
)
def test_classes_that_are_named_like_splits(folders):
    make_tree("in", dict.fromkeys(folders, 1))
    assert f"the classes include {folders[1]}." in (doubts() if "query" in folders else warnings())


def test_a_test_tube_among_many_classes():
    make_tree("in", dict.fromkeys(["test tube", *"abcde"], 1))
    assert warnings() == ""


def test_a_container_whose_splits_are_in_a_column():
    np.savez("a.npz", x=noise(0, (2, 4, 4, 3)), y=[0, 1], subset=["test", "train"])
    assert splits("a.npz") == ["test", "train"]


def test_numbered_splits_in_a_container_are_not_ignored():
    np.savez("a.npz", x=noise(0, (3, 4, 4, 3)), y=[0, 1, 0], split=[0, 0, 1])
    assert "--split-column split" in refusal("a.npz")
    assert [*forecast("a.npz", split_column="split").splits] == ["0", "1"]


@pytest.mark.parametrize(
    "names", [("data", "holdout"), ("train", "holdout"), ("train", "train_holdout")]
)
def test_a_container_called_holdout_is_test(names):
    for name in names:
        formats.write(formats.parquet, f"in/{name}")
    assert {name: one.records for name, one in forecast("in").splits.items()} == {
        "train": 6,
        "test": 6,
    }


def test_arrays_of_the_rows_of_each_split():
    np.savez("a.npz", x=noise(0, (2, 4, 4, 3)), y=[0, 1], train_idx=[0], test_idx=[1])
    message = doubts("a.npz")
    assert "test_idx.npy, train_idx.npy: named for a split" in message
    assert follow(message)["splits"]["train"]["records"] == 2
    np.savez("a.npz", x=noise(0, (2, 4, 4, 3)), y=[0, 1], train_mean=[0.5], train_shape=[2, 4])
    assert "train_mean.npy, train_shape.npy: named for a split" in warnings("a.npz")


def test_only_a_table_of_labels_is_offered_beside_class_folders_and_with_its_splits(pets):
    write("a_boxes.csv", "file,label,xmin,ymin,xmax,ymax", f"{NAMES[0]},x,0,0,2,2")
    write(
        "b.csv",
        "file,label,split",
        *(f"{n},{n[:3]},{p}" for n, p in zip(NAMES, PARTS, strict=True)),
    )
    offer = re.search("b.csv names images.*", refusal("in", "--task", "classification"))[0]
    assert splits(*advised(offer)) == PARTS


@pytest.mark.parametrize(
    ("column", "cells", "stops"),
    [
        ("test", ["PCR", "antigen", "PCR"], False),
        ("val", ["0.5", "2.5", "0.5"], False),
        ("is_train", ["1", "1.0", "1"], False),
        ("is_test", ["1", "0", "0.0"], True),
    ],
)
def test_only_yes_and_no_make_a_column_a_flag_for_a_split(column, cells, stops):
    make_tree("in", {"a": 3})
    rows = (f"a/{n}.png,cat,{cell}" for n, cell in enumerate(cells))
    table = write("all.csv", f"file,label,{column}", *rows)
    if stops:
        assert f"--split-column {column}" in refusal(table)
    else:
        assert splits(table) == ["train"] * 3


@pytest.mark.parametrize(
    "options", ["", "--task classification", "--label-pattern ^([a-z]+)", "--match {label}/*"]
)
def test_only_naming_the_split_packs_held_out_images_as_train(pets, options):
    write("test_list.mat", "unread")
    assert advised(refusal("in", *options.split())) == ["train=in"]
    assert splits("train=in", *options.split()) == ["train"] * 6
