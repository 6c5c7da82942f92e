"""A source that can be read in two ways stops the pack, and each command that is offered works."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest

from tests.released.layouts.writing import lines
from tests.sources import every_format as formats
from tests.sources.helpers import forecast, refusal
from tests.sources.test_telling import drive, mask, mvtec, pictures
from tests.support import put, run

ANIMALS = ["cat", "dog", "fox"] * 2
VOC = (
    "<annotation><object><name>{}</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax>"
    "<ymax>9</ymax></bndbox></object></annotation>"
)
BATCHES = "classification; b1 b2; train 6"


def batches():
    paths = [f"in/b{1 + n // 3}/pic{n}.jpg" for n in range(6)]
    pictures(*paths)
    return paths


def table(header="file,label", classes=ANIMALS):
    batches(), lines("in/meta.csv", [header, *(f"pic{n}.jpg,{c}" for n, c in enumerate(classes))])


def boxes(classes=ANIMALS):
    for path, name in zip(batches(), classes, strict=True):
        put(path.replace(".jpg", ".xml"), VOC.format(name).encode())


def corners(line="2 3 9 9 1"):
    for path in batches():
        lines(path.replace(".jpg", ".txt"), [line.format(path.split("/")[1])])


def one_list_of_corners():
    lines("in/gt.txt", [line for path in batches() for line in (path[3:], 1, "1 2 5 5 0 0")])


def masks_beside_corners():
    for n in range(2):
        pictures(f"in/images/{n}.jpg"), mask(f"in/masks/{n}.png", 0, 1)
        lines(f"in/Annotation/{n}.txt", ["Bounding box for object 1 : (1, 2) - (9, 9)"])


def document():
    regions = {path.rpartition("/")[2]: {"regions": []} for path in batches()}
    put("in/via.json", json.dumps(regions).encode())


def namesakes():
    for path in batches():
        mask(path.replace(".jpg", ".png"), 0, 255)


def folds():
    paths = [path.removeprefix("in/") for path in batches()]
    for fold in 1, 2:
        lines(f"in/train{fold}.txt", paths[fold:] + paths[: fold - 1])
        lines(f"in/test{fold}.txt", [paths[fold - 1]])


def inner(*folders, above=""):
    pictures(*(f"in/{above}b{n}/{name}/{n}{name}.jpg" for n in (1, 2) for name in folders))


def unmasked_test():
    pictures("in/train/images/1.jpg", "in/test/images/2.jpg"), mask("in/train/masks/1.png", 0, 255)


def classes_with_masks(above=""):
    for name in "COVID", "Normal":
        pictures(f"in/{above}{name}/images/{name}-1.png")
        mask(f"in/{above}{name}/masks/{name}-1.png", 0, 255)


CASES = {
    "classes with masks": (
        classes_with_masks,
        ["classification; COVID Normal; train 2", "segmentation; 0 1; train 2"],
    ),
    "classes with masks in splits": (
        lambda: (classes_with_masks("Train/"), classes_with_masks("Test/")),
        ["classification; COVID Normal; train 2 test 2", "segmentation; 0 1; train 2 test 2"],
    ),
    "table": (table, ["classification; cat dog fox; train 6", BATCHES]),
    "unusual column": (
        lambda: table("image,dx"),
        ["classification; cat dog fox; train 6", BATCHES],
    ),
    "boxes": (boxes, ["detection; cat dog fox; train 6", BATCHES]),
    "corners": (corners, [BATCHES]),
    "one list of corners": (one_list_of_corners, [BATCHES]),
    "masks beside corners": (masks_beside_corners, ["segmentation; 0 1; train 2"]),
    "document": (document, [BATCHES]),
    "splits.yaml": (lambda: (batches(), lines("in/splits.yaml", ["val: [1, 4]"])), [BATCHES]),
    "folds": (folds, ["classification; b1 b2; train 5 test 1", BATCHES]),
    "namesakes": (namesakes, ["segmentation; 0 1; train 6", "classification; b1 b2; train 12"]),
    "inner classes": (
        lambda: inner("cat", "dog", above="train/"),
        [
            "classification; cat dog; train 4",
            "classification; b1/cat b1/dog b2/cat b2/dog; train 4",
            "classification; b1 b2; train 4",
        ],
    ),
    "other inner classes in each": (
        lambda: pictures("in/a/abbey/1.jpg", "in/a/alley/2.jpg", "in/b/bar/3.jpg"),
        [
            "classification; abbey alley bar; train 3",
            "classification; a/abbey a/alley b/bar; train 3",
            "classification; a b; train 3",
        ],
    ),
    "inner classes in splits of two depths": (
        lambda: (inner("cat", "dog", above="train/train/"), inner("cat", above="test/")),
        [
            "classification; cat dog; train 4 test 2",
            "classification; b1/cat b1/dog b2/cat b2/dog; train 4 test 2",
            "classification; b1 b2; train 4 test 2",
        ],
    ),
    "inner splits that a class lacks": (
        lambda: pictures("in/a/train/1.jpg", "in/a/test/2.jpg", "in/b/train/3.jpg"),
        ["classification; a b; train 2 test 1", "classification; a b; train 3"],
    ),
    "thumbnails": (
        lambda: (batches(), pictures("in/thumbnails/1.jpg")),
        [BATCHES, "classification; b1 b2 thumbnails; train 7"],
    ),
    "inner splits": (
        lambda: inner("train", "test"),
        ["classification; b1 b2; train 2 test 2", "classification; b1 b2; train 4"],
    ),
    "unmasked test": (
        unmasked_test,
        ["segmentation; 0 1; train 1 test 1", "segmentation; 0 1; train 1"],
    ),
    "anomalies": (
        lambda: (mvtec(), shutil.move("mvtec/bottle", "in")),
        ["classification; dent good; train 1 test 2", "segmentation; 0 1; test 1"],
    ),
    "two sets of masks": (
        lambda: (drive(), shutil.move("drive", "in")),
        ["segmentation; 0 1; train 2 test 1", "segmentation; 0 1; train 2 test 1"],
    ),
}


def readings(message):
    """Run each command in a message, and say what it would pack."""
    for command in re.findall("recordsmith (pack .*)", message):
        outcome = run(*shlex.split(command), "--dry-run", "--json")
        assert outcome.code == 0, (command, outcome.err)
        classes = " ".join(row["name"] for row in outcome.json["classes"])
        splits = " ".join(f"{k} {v['records']}" for k, v in outcome.json["splits"].items())
        yield f"{outcome.json['task']}; {classes}; {splits}"


@pytest.mark.parametrize("name", CASES)
def test_it_stops_with_a_command_for_each_reading(name):
    write, expected = CASES[name]
    write()
    assert [*readings(refusal("in"))] == expected


@pytest.mark.parametrize("name", ["boxes", "inner splits", "namesakes", "classes with masks"])
def test_the_commands_name_an_archive_as_it_is(name):
    write, expected = CASES[name]
    write(), shutil.make_archive("all", "zip", ".", "in"), shutil.rmtree("in")
    assert [*readings(refusal("all.zip"))] == expected


@pytest.mark.parametrize(
    "writer",
    [
        formats.npz,
        formats.parquet,
        formats.cifar,
        formats.records,
        formats.pixel_table,
        formats.webdataset_cls,
    ],
)
def test_samples_do_not_stand_for_the_container_beside_them(writer):
    formats.write(writer, "in/data")
    mask("in/samples/a/1.png", 0), mask("in/samples/b/2.png", 255)
    container, samples = readings(refusal("in"))
    assert (container.endswith("train 6"), samples) == (True, "classification; a b; train 2")


@pytest.mark.parametrize(
    "options", [{"source_format": "folders"}, {"task": "classification"}, {"match": "{label}/*"}]
)
@pytest.mark.parametrize("name", ["table", "boxes"])
def test_an_explicit_choice_settles_it(name, options):
    CASES[name][0]()
    assert dict(forecast("in", **options).classes) == {0: "b1", 1: "b2"}


AGREEING = {
    "features": lambda: (batches(), np.save("in/features.npy", np.ones((6, 1024)))),
    "its own archive": lambda: (
        batches(),
        shutil.move(shutil.make_archive("a", "tar", "in"), "in"),
    ),
    "table": lambda: table(classes="xxxyyy"),
    "boxes": lambda: boxes("xxxyyy"),
    "corners": lambda: corners("{} 2 3 9 9"),
    "captions": lambda: corners("a photo of 2 {}"),
    "sizes": lambda: table("file,width", range(300, 306)),
    "script": lambda: (batches(), lines("in/train.py", ["pass"]), lines("in/test.py", ["pass"])),
    "logs": lambda: (batches(), lines("in/train_log.txt", [1]), lines("in/test_results.json", [1])),
}


@pytest.mark.parametrize("name", AGREEING)
def test_what_agrees_or_says_nothing_does_not_stop(name):
    AGREEING[name]()
    assert dict(forecast("in").classes) == {0: "b1", 1: "b2"}


@pytest.mark.parametrize(
    ("image", "masked", "template"),
    [("images/{}/1.png", "masks/{}/1.png", "images/{label}/*"), ("{}/1.png", "{}/1_mask.png", "")],
)
def test_the_summary_names_folders_that_masks_do_not_use(image, masked, template):
    for name in "benign", "malignant":
        pictures(f"in/{image.format(name)}"), mask(f"in/{masked.format(name)}", 0, 255)
    summary = " ".join(run("pack", "in", "out/").out.split())
    assert "the folders benign, malignant are not taken as classes" in summary
    assert template in summary


@pytest.mark.parametrize(
    "folders",
    [
        ("cat/day1", "cat/day2", "dog/day3"),
        ("cat/indoor", "cat/outdoor", "cat", "dog"),
        ("ill/Patient A", "ill/Patient B", "well/Patient C"),
        ("cat/cat", "cat/more", "dog/dog"),
    ],
)
def test_the_summary_names_ordinary_subfolders(folders):
    pictures(*(f"in/{folder}/1.jpg" for folder in folders))
    outcome = run("pack", "in", "out/")
    assert (outcome.code, outcome.err) == (0, "")
    assert "(--match '*/{label}/**' takes them as the classes)" in " ".join(outcome.out.split())


def test_masks_with_classes_of_their_own_leave_no_doubt_about_the_folders():
    for name in "Rural", "Urban":
        pictures(f"in/{name}/images/{name}.png"), mask(f"in/{name}/masks/{name}.png", 0, 1, 2, 3)
    assert forecast("in").task == "segmentation"


@pytest.mark.parametrize("name", ["classes with masks", "boxes", "thumbnails", "table"])
def test_the_commands_keep_the_split_that_was_given(name):
    write, expected = CASES[name]
    write()
    assert [*readings(refusal("test=in"))] == [one.replace("train", "test") for one in expected]
