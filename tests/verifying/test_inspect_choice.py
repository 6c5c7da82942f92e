import unicodedata

import numpy as np
import pytest
from PIL import Image

import recordsmith
from tests.support import example, frame, image_bytes, make_tree, noise, put, records, run


@pytest.fixture
def packed():
    make_tree("images", {f"{s}/{c}": 4 for s in ("train", "val") for c in ("cat", "dog", "émeu")})
    recordsmith.pack("images", "out.tfrecords", shards=2)


def sources(*arguments):
    found = run("inspect", *arguments, "--json").json
    return [sample["features"]["source"] for sample in found["samples"]]


@pytest.mark.parametrize(
    ("choice", "starts"),
    [
        (["--split", "val"], "val/"),
        (["--split", "validation", "--only-classes", "dog"], "val/dog"),
        (["--only-classes", "1"], ("train/dog", "val/dog")),
        (["--split", "train", "--only-classes", "cat, dog"], ("train/cat", "train/dog")),
        (["--split", "val", "--only-classes", unicodedata.normalize("NFD", "émeu")], "val/émeu"),
    ],
)
def test_only_the_chosen_records_show_in_their_order(packed, choice, starts):
    expected = [r["source"] for r in records() if r["source"].startswith(starts)]
    assert sources(*choice, "--limit", 99) == expected
    assert sources(*choice) == expected[:3]
    assert sources(*choice, "--record", 3) == [expected[3]]


def test_python_chooses_too_and_the_counts_stay_whole(packed):
    found = recordsmith.inspect("out.tfrecords", split=["val"], only_classes=[0], preview="a.png")
    assert [sample["features"]["label"] for sample in found.samples] == [0] * 3
    assert (found.records, found.splits) == (24, {"train": 12, "val": 12})
    recordsmith.inspect("out.tfrecords", limit=4, preview="four.png")
    assert Image.open("a.png").size == Image.open("four.png").size


@pytest.mark.parametrize(
    ("choice", "words"),
    [
        (["--split", "test"], "no split 'test', only train, val"),
        (["--only-classes", "cat,cow"], "no class cow\nout.tfrecords has cat, dog, émeu."),
        (["--only-classes", "7"], "no record of the class 7"),
        (["--split", "val", "--only-classes", "cat", "--record", 4], "val has 4 records"),
        (["--split", "val", "--code"], "leave out --split"),
    ],
)
def test_a_choice_of_nothing_is_an_error(packed, choice, words):
    outcome = run("inspect", "out.tfrecords", *choice)
    assert (outcome.code, words in outcome.err) == (2, True), outcome.err


def named(number):
    return {"image/class/label": number, "image/class/text": [b"ant", b"bee"][number]}


def boxed(number):
    corners = {"xmin": 0.1, "ymin": 0.1, "xmax": 0.9, "ymax": 0.9}
    box = {f"image/object/bbox/{side}": [at] * 2 for side, at in corners.items()}
    return box | {
        "image/object/class/label": [1, number + 1],
        "image/object/class/text": [b"ant", [b"ant", b"bee"][number]],
    }


def masked(number):
    mask = np.eye(8, 6, dtype=np.uint8) * 5 * number
    return {"image/segmentation/class/encoded": image_bytes(mask)}


@pytest.mark.parametrize(("target", "name"), [(named, "bee"), (boxed, "bee"), (masked, "5")])
def test_other_peoples_records_are_chosen_by_any_class_in_them(target, name):
    rows = ({"image/encoded": image_bytes(noise(n))} | target(n % 2) for n in range(5))
    put("theirs.tfrecord", frame(*map(example, rows)))
    found = recordsmith.inspect("theirs.tfrecord", only_classes=name)
    assert [sample["record"] for sample in found.samples] == [1, 3]


def test_records_without_classes_say_so():
    put("theirs.tfrecord", frame(example({"image/encoded": image_bytes(noise(0))})))
    assert "has no classes" in run("inspect", "--only-classes", "cat").err
