"""`verify` and `inspect` on boxes and masks."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import recordsmith
from tests.support import image_bytes, noise, put, rules, run
from tests.verifying.annotated import (
    CAT,
    DOG,
    LABEL,
    MAP,
    MASK,
    TEXT,
    boxed,
    masked,
    picture,
    stripes,
    without,
    write,
)


def found(report):
    return [(finding.rule, finding.record) for finding in report.findings]


def words(text):
    return " ".join(text.split())


@pytest.fixture
def pets():
    put("data/label_map.pbtxt", MAP)
    train = [
        boxed(0, CAT, DOG, (*CAT[:3], 0.75, 0.25)),
        boxed(1),
        boxed(2, DOG, shape=(200, 200, 3)),
    ]
    return write(train=train, val=[boxed(3, CAT)])


@pytest.fixture
def fields():
    put("data/labels.txt", b"soil\ncrop\nweed\n")
    train = [masked(0, stripes(0, 0, 1, 255)), masked(1, stripes(0, 2, 0, 2))]
    return write(train=train, val=[masked(2, stripes(1, 1, 1, 1))], test=[picture(3)])


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (boxed(9, CAT, (1, 10.0, 20.0, 30.0, 90.0)), "box 1 has ymin 10, outside 0 to 1"),
        (boxed(9, (1, 0.0, 0.0, 1.02, 1.0)), "ymax 1.02"),
        (boxed(9, (1, 0.0, 0.75, 1.0, 0.5)), "xmin 0.75 above xmax 0.5"),
        (boxed(9, (1, 0.0, np.nan, 1.0, 0.5)), "xmin nan"),
        (boxed(9, CAT, DOG) | {LABEL: [1]}, "differ in length"),
        (boxed(9, CAT, (3, *DOG[1:])), "in box 1, label 3 is outside the table of 2 classes"),
        (boxed(9, (0, *DOG[1:])), "a label map counts from 1"),
        (boxed(9, CAT) | {TEXT: b"dog"}, "label 1 is 'cat' in the table of classes, and 'dog'"),
    ],
    ids=range(8),
)
def test_a_bad_box_fails_and_the_advice_drops_its_record(record, message):
    put("data/label_map.pbtxt", MAP)
    write(train=[boxed(0, CAT), record, boxed(1, (2, -0.009, 0.0, 1.009, 1.0))])
    report = recordsmith.verify("data", findings="found.csv")
    assert not report.ok
    assert found(report) == [("box", 1)]
    assert message in report.findings[0].message
    assert run("pack", "data", "clean/", "--exclude", "found.csv").code == 0
    assert recordsmith.verify("clean", strict=True, expect_records=2).findings == ()


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (masked(9, image_bytes(stripes(0, 1, 0, 1))[:-20]), "does not decode"),
        (masked(9, stripes(0, 1, 0, 1)[:3]), "the mask is 3×6, and its image 4×6"),
        (masked(9, stripes(0, 7, 255, 2)), "holds 2, 7, outside the table of 2 classes"),
        (masked(9, noise(0, (4, 6, 3))), "colours"),
        (masked(9, b""), "it has no mask, unlike others in train"),
        (picture(9), "it has no mask, unlike others in train"),
    ],
    ids=range(6),
)
def test_a_bad_mask_fails_and_the_advice_drops_its_record(record, message):
    put("data/labels.txt", b"soil\ncrop\n")
    write(train=[masked(0, stripes(0, 0, 1, 255)), record, masked(1, stripes(1, 0, 0, 0))])
    report = recordsmith.verify("data", findings="found.csv")
    assert not report.ok
    assert found(report) == [("mask", 1)]
    assert message in report.findings[0].message
    assert run("pack", "data", "clean/", "--exclude", "found.csv").code == 0
    assert recordsmith.verify("clean", strict=True, expect_records=2).findings == ()


def test_boxes_are_counted_and_measured(pets):
    report = run("verify", pets, "--strict", "--json").json
    assert (report["ok"], report["task"], report["masks"]) == (True, "detection", {})
    assert [row["records"] for row in report["classes"]] == [2, 2]
    assert report["boxes"]["train"] == {
        "boxes": 4,
        "images_without_boxes": 1,
        "most_in_an_image": 3,
        "classes": [
            {"label": 1, "name": "cat", "boxes": 2},
            {"label": 2, "name": "dog", "boxes": 2},
        ],
        "width": {"min": 25, "median": 62.5, "max": 100},
        "height": {"min": 10, "median": 30, "max": 200},
        "small": 2,
        "medium": 1,
        "large": 1,
    }
    assert [row["boxes"] for row in report["boxes"]["val"]["classes"]] == [1, 0]


def test_pixels_are_counted(fields):
    report = run("verify", fields, "--strict", "--json").json
    assert (report["ok"], report["task"], report["boxes"]) == (True, "segmentation", {})
    train, val, test = report["masks"].values()
    assert (train["masks"], train["pixels"], train["ignored"], test["masks"]) == (2, 48, 6, 0)
    assert [row["pixels"] for row in train["classes"]] == [24, 6, 12]
    assert [row["pixels"] for row in val["classes"]] == [0, 24, 0]


@pytest.mark.parametrize(
    ("data", "rows"),
    [
        ("pets", ["1|cat|2|1", "train|4|1|3", "train|25 to 100 (62)|10 to 200 (30)|2|1|1"]),
        ("fields", ["1|crop|6 (12.5%)|24 (100.0%)|0", "train|2|48|6 (12.5%)"]),
    ],
)
def test_every_report_has_the_tables(data, rows, request):
    files = "--markdown", "r.md", "--html", "r.html", "--junit", "r.xml"
    text = run("verify", request.getfixturevalue(data), *files).out
    page = Path("r.html").read_text("utf-8").replace(' class="number"', "")
    page = re.sub('<i class="swatch".*?</i>', "", page)
    for row in rows:
        assert row.replace("|", " ") in words(text)
        assert row.replace("|", " | ") in Path("r.md").read_text("utf-8")
        assert row.replace("|", "</td><td>") in page
    tests = {case.get("name") for case in ElementTree.parse("r.xml").iter("testcase")}
    assert tests & {"box", "mask", "mixed-shapes"} == {"box" if data == "pets" else "mask"}


def test_odd_boxes_are_deep():
    thin, flat = (1, 0.0, 0.5, 1.0, 0.505), (1, 0.5, 0.0, 0.5, 1.0)
    fine = (1, 0.3, 0.7, 0.35, 0.71), CAT, (2, *CAT[1:])  # Two pixels; one object of two classes.
    write(
        train=[boxed(0, *fine), boxed(1, CAT, thin), boxed(2, flat, thin), boxed(3, DOG, CAT, CAT)]
    )
    assert recordsmith.verify("data", strict=True).findings == ()
    report = recordsmith.verify("data", deep=True)
    assert report.ok
    assert [(f.record, f.message) for f in report.findings if f.rule == "odd-box"] == [
        (1, "box 1 is only 1 wide and 40 high, in pixels"),
        (2, "box 0 is empty; 2 of the record's boxes are odd"),
        (3, "box 2 repeats box 1"),
    ]


def test_sizes_order_and_rare_classes_wait_to_be_asked():
    cats = [boxed(n, CAT, shape=(8 + n % 2, 8, 3)) for n in range(30)]
    dogs = [boxed(n, DOG, shape=(8, 8, 3)) for n in range(30, 60)]
    write(train=[*cats, *dogs, boxed(60, (3, *DOG[1:]))], val=[boxed(61, (4, *DOG[1:]))])
    assert recordsmith.verify("data", strict=True).findings == ()
    deep = recordsmith.verify("data", deep=True).findings
    assert [f.message for f in deep if f.rule == "imbalance"] == [
        "class fox has no records in train"
    ]
    quiet = {"mixed-shapes", "imbalance", "unshuffled"}
    assert rules(recordsmith.verify("data", fail_on=[*quiet])) == quiet


def test_copies_conflict_only_if_their_objects_differ():
    moved = (1, 0.25, 0.125, 0.5, 0.3)
    train = [boxed(0, CAT), boxed(0, moved), boxed(1, CAT, moved), boxed(1, CAT), boxed(2, DOG)]
    report = recordsmith.verify(write(train=train, test=[boxed(2)]))
    assert report.finding_counts == {"leakage": 1, "duplicate": 2, "label-conflict": 1}
    assert "as 1 cat and as 2 cat" in report.findings[-1].message


def test_a_class_for_the_whole_image_comes_before_its_boxes():
    loose = (1, 0.0, 0.0, 1.5, 1.0)  # As some of ImageNet's are.
    write(train=[boxed(n, loose) | {"image/class/label": n} for n in (1, 2)])
    report = run("verify", "data", "--strict", "--json").json
    assert (report["ok"], report["task"]) == (True, "classification")
    assert "box" not in report["checked"]


def test_classes_may_be_names_alone():
    put("data/label_map.pbtxt", b"item { id: 7 name: 'dog' } item { id: 9 name: 'cat' }")
    records = boxed(0, CAT, DOG, CAT), boxed(1, (3, *DOG[1:]))
    report = recordsmith.verify(write(train=[without(record, LABEL) for record in records]))
    assert found(report) == [("box", 1)]
    rows = report.to_json()["boxes"]["train"]["classes"]
    assert [tuple(row.values()) for row in rows] == [(7, "dog", 1), (9, "cat", 2), (10, "fox", 1)]


@pytest.mark.parametrize(
    ("first", "names"), [(1, b"cat\ndog"), (0, b"cat\ndog"), (1, b"1:cat\n2:dog")]
)
def test_a_plain_file_of_classes_counts_as_the_boxes_do(first, names):
    put("data/classes.txt", names)
    write(train=[boxed(0, CAT, DOG) | {LABEL: [first, first + 1]}])
    report = recordsmith.verify("data", strict=True)
    assert report.findings == ()
    assert [row[:2] for row in report.classes] == [(first, "cat"), (first + 1, "dog")]


def test_tfds_boxes_count_from_0():
    put("data/objects-label.labels.txt", b"cat\ndog\n")
    records = [
        {"image": picture(n)["image/encoded"], "objects/bbox": [*box[1:]], "objects/label": label}
        for n, (label, box) in enumerate([(1, DOG), (1, (1, 0.5, 0.5, 0.25, 1.0)), (2, CAT)])
    ]
    report = recordsmith.verify(write(train=records))
    assert found(report) == [("box", 1), ("box", 2)]
    assert report.classes[1] == (1, "dog", 1)


def test_a_label_map_of_masks_may_leave_the_background_out():
    put("data/label_map.pbtxt", MAP)
    assert recordsmith.verify(write(train=[masked(0, stripes(0, 1, 2, 255))]), strict=True).ok


def test_a_baseline_shows_lost_boxes_and_shifted_labels(pets):
    assert recordsmith.verify(pets, baseline=pets, strict=True, fail_on=["label-shift"]).ok
    train = [boxed(0, CAT, DOG), boxed(1), boxed(2, DOG, shape=(200, 200, 3))]
    drift = recordsmith.verify(write("fewer", train=train, val=[boxed(3, CAT)]), baseline=pets)
    assert [f.message for f in drift.findings] == ["class cat has 2 boxes; the baseline has 3"]
    write("shifted", train=[boxed(0, CAT) | {LABEL: 2}])
    report = recordsmith.verify("shifted", baseline=pets, fail_on=["label-shift"], ignore=["drift"])
    assert [f.message for f in report.findings] == ["class cat is 2; in the baseline it is 1"]


def test_a_report_from_before_boxes_were_read_is_still_a_baseline(pets):
    report = recordsmith.verify(pets).to_json()
    early = {k: v for k, v in report.items() if k not in ("task", "boxes", "masks")}
    put("early.json", json.dumps(early | {"classes": []}).encode())
    assert recordsmith.verify(pets, baseline="early.json", strict=True).findings == ()


def test_tensorflow_is_asked_about_masks(tf, fields):
    assert recordsmith.verify(fields, tensorflow=True, strict=True).findings == ()
    tiff = masked(1, image_bytes(stripes(0, 1, 0, 1), "TIFF"))
    write("tiff", train=[masked(0, stripes(0, 1, 0, 1)), tiff])
    assert recordsmith.verify("tiff").ok
    assert found(recordsmith.verify("tiff", tensorflow=True)) == [("mask", 1)]


def test_inspect_shows_boxes():
    write(train=[boxed(0, DOG, CAT), boxed(1, (1, 0.5, 0.0, 0.25, 1.0)), boxed(2)])
    shown = run("inspect", "data", "--json").json
    assert shown["classes"] == [{"label": 1, "name": "cat"}, {"label": 2, "name": "dog"}]
    assert shown["samples"][0]["boxes"][1] == {"label": 1, "name": "cat", "box": [*CAT[1:]]}
    assert shown["samples"][2]["boxes"] == []
    assert "record 1: box 0 has ymin 0.5 above ymax 0.25" in shown["notes"][0]
    text = words(run("inspect", "data").out)
    assert "task detection" in text
    assert "1 1 cat 0.2500 0.1250 0.5000 0.2500" in text


def test_inspect_shows_a_mask(fields):
    assert run("inspect", fields, "--split", "train", "--json").json["samples"][0]["mask"] == {
        "shape": [4, 6],
        "classes": [
            {"label": 0, "name": "soil", "pixels": 12},
            {"label": 1, "name": "crop", "pixels": 6},
        ],
        "ignored": 6,
    }
    text = words(run("inspect", fields).out)
    assert f"mask '{MASK}'" in text
    assert "0 soil 12 (50.0%) 1 crop 6 (25.0%) ignored 6 (25.0%)" in text


def test_masks_that_ignore_everything_make_a_split_without_labels():
    write(train=[masked(0, stripes(0, 1, 0, 1))], test=[masked(0, stripes(255, 255, 255, 255))])
    report = recordsmith.verify("data")
    assert report.finding_counts == {"leakage": 1}
    assert report.to_json()["masks"]["test"]["pixels"] == 0
