"""The options that `Dataset` and `tf.load` share, and wrong arguments to any loader."""

import inspect

import numpy as np
import pytest

import recordsmith
from recordsmith import Dataset, UsageError
from tests.support import frame, noise, put, raw_example, records
from tests.tf.helpers import OUT, assert_same, columns, load, make_mixed_tree, packed


def test_several_splits_are_one_in_the_order_given(loader, tree):
    recordsmith.pack("images", OUT, folds=3)
    data = loader(OUT, split=["fold2", "fold0"])
    assert len(data) == 8
    assert_same(columns(data)[0], [r["image"] for r in records("*fold2*") + records("*fold0*")])
    with pytest.raises(UsageError, match="twice"):
        loader(OUT, split=["fold1", "fold1"])
    with pytest.raises(UsageError, match="no split 'fold3'"):
        loader(OUT, split=["fold1", "fold3"])


def test_a_number_names_a_split(tree):
    recordsmith.pack("images", OUT, split={"0": 2, "1": 4})
    assert [len(Dataset(OUT, split=split)) for split in (0, np.int64(1), range(2))] == [2, 4, 6]


def test_text_labels_keep_their_numbers_in_any_choice_of_splits():
    for split, name in {"train": b"eel", "val": b"cat", "test": b"dog"}.items():
        put(f"{split}.tfrecord", frame(raw_example(noise(0), name)))
    assert columns(Dataset(".", split=("train", "test")))[1] == [2, 1]


@pytest.mark.parametrize(
    ("fit", "filter"),
    [
        ("stretch", "bilinear"),
        ("stretch", "nearest"),
        ("stretch", "area"),
        ("cover", "bicubic"),
        ("contain", "lanczos"),
        ("crop-or-pad", "bilinear"),
    ],
)
def test_dataset_resizes_as_load_does_and_rounds(tf, fit, filter):
    make_mixed_tree()
    packed()
    options = {"size": (9, 8), "fit": fit, "filter": filter}
    expected = [image.clip(0, 255).round().astype("uint8") for image in columns(load(**options))[0]]
    assert_same(columns(Dataset(OUT, **options))[0], expected, 1)


def test_resizing_keeps_negative_values():
    put(OUT, frame(raw_example(np.full((4, 4, 1), -7, np.int16), 0)))
    assert Dataset(OUT, dtype="int16", size=2)[0][0].ravel().tolist() == [-7] * 4


def test_transform_comes_last_and_may_return_anything(tree):
    packed()
    options = {"size": (4, 5), "layout": "CHW", "normalize": "unit"}
    data = Dataset(OUT, transform=lambda image: (image.shape, image.dtype), **options)
    assert data[0][0] == next(iter(data))[0] == ((3, 4, 5), np.float32)


WRONG = [object(), 2.5, b"x", {"a": 1}, [[1], [2, 3]], np.ones((2, 2), bool), [None, None]]


def refused(function, **right):
    """Each argument in turn takes each wrong value."""
    for name in inspect.signature(function).parameters:
        for value in WRONG:
            try:
                function(**right | {name: value})
            except UsageError:
                continue
            except recordsmith.DataError:
                assert (name, value) == ("image", b"x")
            else:
                pytest.fail(f"{name}={value!r} passed")


def test_any_wrong_argument_of_dataset_is_a_usage_error(tree):
    packed()
    refused(Dataset, dataset=OUT)
    for name, value in ("split", []), ("split", True), ("bgr", "false"):
        with pytest.raises(UsageError, match=name):
            Dataset(OUT, **{name: value})


def test_any_wrong_argument_of_the_tensorflow_loaders_is_a_usage_error(tf, tree):
    import recordsmith.tf

    packed()
    refused(recordsmith.tf.load, dataset=OUT)
    refused(recordsmith.tf.load_image, image=noise(0), dataset=OUT)
