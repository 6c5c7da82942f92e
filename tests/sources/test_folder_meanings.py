"""Folders that are no classes, and classes that are no folders."""

from pathlib import Path

import pytest

from tests.sources.helpers import advised, classes_of, meanings, pack, refusal, targets
from tests.support import image_bytes, make_tree, noise, open_source, put


def files(*names):
    for number, name in enumerate(names):
        is_image = name.endswith((".png", ".jpg"))
        put(f"in/{name}", image_bytes(noise(number)) if is_image else b'{"annotations": []}')


@pytest.mark.parametrize(
    "names",
    [
        ("JPEGImages/a.jpg", "Annotations/a.xml"),
        ("train/images/a.jpg", "train/labels/a.txt", "val/images/b.jpg", "val/labels/b.txt"),
        ("images/train/a.jpg", "labels/train/a.txt", "images/val/b.jpg", "labels/val/b.txt"),
        ("images/a.jpg", "instances.json"),
    ],
)
def test_annotations_of_another_form_make_no_classes(names):
    files(*names)
    assert "no boxes were read" in refusal("in")


@pytest.mark.parametrize(
    "classes",
    [("mask", "no_mask"), ("with_mask", "without_mask"), ("face", "mask"), ("gloves", "masks")],
)
def test_classes_may_be_called_mask(classes):
    make_tree("in", dict.fromkeys(classes, 2))
    assert tuple(classes_of("in")) == classes


@pytest.mark.parametrize(
    "form", ["{}.{}.jpg", "{}_{}.jpg", "{} ({}).jpg", "{1}_{0}.jpg", "{}{}.jpg"]
)
def test_the_offered_pattern_gives_the_classes(form):
    names = {f"train/{form.format(name, n)}": name for name in ("cat", "dog") for n in (1, 2)}
    files(*names, "test1/1.jpg")
    found = meanings(*advised(refusal("in")))
    assert found.pop("test1/1.jpg") == ("test", None)
    assert {source: name for source, (_, name) in found.items()} == names


def test_a_name_that_the_pattern_misses_is_a_bad_image():
    files("cat.1.jpg", "dog.1.jpg", "7.jpg")
    pattern = ("--label-pattern", r"([a-z]+)\.\d")
    assert "7.jpg  --label-pattern does not fit" in refusal("in", *pattern)
    assert pack("in", *pattern, "--on-error", "skip")[1].keys() == {"cat.1.jpg", "dog.1.jpg"}
    assert "fits none of the files' names" in refusal("in", "--label-pattern", "(fox)")


@pytest.mark.parametrize(
    ("folder", "classes"), [(".", {}), ("images", {}), ("in", {}), ("cat", {0: "cat"})]
)
def test_a_named_split_may_be_a_flat_folder(folder, classes):
    files(f"{folder}/1.jpg")
    source = open_source("in", split="test")
    assert (source.classes, source.labels.tolist()) == (classes, [0 if classes else -1])


def test_numbers_in_the_names_of_files():
    make_tree("in", {".": 3})
    for old, new in enumerate(["24_a", "3.5_b", "unknown"]):
        Path(f"in/{old}.png").rename(f"in/{new}.png")
    options = {"task": "regression", "label_pattern": "^(.+)_"}
    assert targets("in", on_error="skip", **options) == [[24], [3.5]]
    message = refusal("in", "--task", "regression", "--label-pattern", "^(.+)_")
    assert "unknown.png  --label-pattern does not fit its name" in message


@pytest.mark.parametrize("folder", ["image", "JPEGImages", "unknown", "predict"])
def test_the_only_folder_of_test_is_no_class_if_its_name_says_so(folder):
    files("train/cat/1.jpg", "train/dog/1.jpg", f"test/{folder}/1.jpg")
    assert meanings("in")[f"test/{folder}/1.jpg"] == ("test", None)
