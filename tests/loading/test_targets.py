"""What goes with each kind of target. tests/test_readers_agree.py has the targets themselves."""

import numpy as np
import pytest

import recordsmith
from recordsmith import Dataset, UsageError
from tests.support import PROJECT, frame, make_tree, noise, put, raw_example
from tests.tf.helpers import OUT, assert_same, columns, load

LABEL_LISTS, NUMBERS = (
    PROJECT / "tests/formats/v2" / f"{name}.manifest.json" for name in ("labels", "numbers")
)


def test_class_weights_balance_the_split_and_name_every_label():
    make_tree("images", {"train/0": 6, "train/3": 2, "test/1": 1})
    recordsmith.pack("images", OUT, compression="gzip")
    assert Dataset(OUT).class_weights == {0: 8 / (2 * 6), 1: 1, 2: 1, 3: 8 / (2 * 2)}
    assert Dataset(OUT, split=["train", "test"]).class_weights == {0: 0.5, 1: 3, 2: 1, 3: 1.5}


def test_class_weights_of_text_labels():
    put(OUT, frame(*(raw_example(noise(0), name) for name in (b"dog", b"cat", b"dog"))))
    assert Dataset(OUT).class_weights == {0: 1.5, 1: 0.75}


def test_labels_without_names_are_still_classes_once_packed_anew():
    put("old.tfrecord", frame(*(raw_example(noise(n), label) for n, label in enumerate([0, 2, 2]))))
    recordsmith.pack("old.tfrecord", OUT, size=4)
    data = Dataset(OUT)
    assert (data.classes, data.class_weights) == (["0", "1", "2"], {0: 1.5, 1: 1, 2: 0.75})


def test_class_weights_count_each_label_of_a_list():
    make_tree(".", {"p": 4})
    put("table.csv", b"file,a,b\np/0.png,1,1\np/1.png,1,0\np/2.png,1,0\np/3.png,0,0")
    recordsmith.pack("table.csv", OUT, label_column="a,b")
    assert (Dataset(OUT).classes, Dataset(OUT).class_weights) == (["a", "b"], {0: 2 / 3, 1: 2})


@pytest.mark.parametrize(("dataset", "split"), [(NUMBERS, "train"), (LABEL_LISTS, "test")])
def test_class_weights_need_labels(dataset, split):
    with pytest.raises(UsageError, match="class_weights needs"):
        _ = Dataset(dataset, split=split).class_weights


def test_the_classes_of_a_regression_are_its_columns():
    make_tree(".", {"p": 2})
    put("table.csv", b"file,y,x\np/0.png,1,2\np/1.png,3,4")
    recordsmith.pack("table.csv", OUT, label_column="y,x", task="regression")
    assert Dataset(OUT).classes == ["y", "x"]


def test_an_unlabelled_split_is_not_mixed_with_label_lists():
    with pytest.raises(UsageError, match="test has no labels"):
        Dataset(LABEL_LISTS, split=["train", "test"])
    targets = columns(Dataset(NUMBERS, split=["train", "test"]))[1]
    assert np.isnan(targets).all(1).tolist() == [False] * 4 + [True]


def test_one_hot_leaves_label_lists_as_they_are_and_refuses_numbers(tf):
    assert columns(load(LABEL_LISTS, one_hot=True))[1] == [[1, 0], [1, 1], [0, 0], [0, 1]]
    with pytest.raises(UsageError, match="one_hot needs classes"):
        load(NUMBERS, one_hot=True)


@pytest.mark.parametrize("dataset", [LABEL_LISTS, NUMBERS], ids=["labels", "numbers"])
def test_load_image_does_not_mind_the_target(tf, dataset):
    from recordsmith.tf import load_image

    assert_same(load_image(noise(0), dataset), [noise(0)])
