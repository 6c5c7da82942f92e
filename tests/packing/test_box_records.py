"""Detection records as a source, ours and other people's."""

import io
import json
import os

import numpy as np
import pytest
from PIL import Image

import recordsmith
from tests.support import (
    example,
    frame,
    image_bytes,
    noise,
    parse_features,
    put,
    run,
    snapshot,
    unframe,
)

SIDES = ("ymin", "xmin", "ymax", "xmax")
TURNED = Image.Exif()
TURNED[274] = 6


def coco(folder, names, first_id=5):
    """Two images of 20×40, with a box of each class; and one without."""
    images = [{"id": first_id + n, "file_name": f"{folder}{n}.jpg"} for n in range(3)]
    for image in images:
        put(f"{folder}/{image['file_name']}", image_bytes(noise(image["id"], (20, 40, 3)), "JPEG"))
    boxes = [
        {"id": 9 * n + k, "image_id": first_id + n, "category_id": 2 * k + 1, "iscrowd": k}
        | {"bbox": [12 * k + 1.3, 2, 9, 11 + n], "area": 41.7}
        for n in range(2)
        for k in range(len(names))
    ]
    categories = [{"id": 2 * k + 1, "name": name} for k, name in enumerate(names)]
    document = {"images": images, "annotations": boxes, "categories": categories}
    put(f"{folder}/instances.json", json.dumps(document).encode())
    recordsmith.pack(folder, f"{folder}-packed/")
    return f"{folder}-packed/"


def features(folder):
    shards = (content for name, content in snapshot(folder).items() if ".tfrecords" in name)
    rows = (parse_features(payload) for content in shards for payload in unframe(content))
    return {row["image/filename"][0].decode(): row for row in rows}


def corners(row):
    return np.transpose([row[f"image/object/bbox/{side}"] for side in SIDES])


def theirs(boxes, **more):
    file = image_bytes(noise(0, (20, 40, 3)), "JPEG", exif=TURNED)
    sides = {f"image/object/bbox/{side}": [box[n] for box in boxes] for n, side in enumerate(SIDES)}
    record = {"image/encoded": file, "image/filename": b"a.jpg", **sides}
    put("theirs/a.record", frame(example(record | {f"image/object/{k}": more[k] for k in more})))


def test_resharding_changes_no_record():
    old = coco("a", ["cat", "dog"])
    recordsmith.pack(old, "new/", shards=2, seed=3)
    assert features("new") == features(old)
    assert snapshot("new")["dataset.label_map.pbtxt"] == snapshot(old)["dataset.label_map.pbtxt"]


@pytest.mark.parametrize("fit", ["stretch", "cover", "contain"])
def test_a_resize_moves_the_boxes_as_it_does_from_the_files(fit):
    recordsmith.pack(coco("a", ["cat", "dog"]), "new/", size=16, fit=fit)
    recordsmith.pack("a", "direct/", size=16, fit=fit)
    for name, row in features("direct").items():
        np.testing.assert_allclose(corners(features("new")[name]), corners(row), atol=1e-6)
    assert len(features("new")["a0.jpg"]["image/object/class/label"]) == 2


def test_classes_join_by_name_and_ids_stay_unique():
    recordsmith.pack([coco("a", ["cat", "dog"]), coco("b", ["ant", "cat"])], "new/")
    rows = features("new")
    assert rows["a0.jpg"]["image/object/class/label"] == [1, 3]
    assert rows["b0.jpg"]["image/object/class/label"] == [4, 1]
    assert len({row["image/source_id"][0] for row in rows.values()}) == 6


def test_only_classes_keeps_their_boxes():
    recordsmith.pack(coco("a", ["cat", "dog"]), "new/", only_classes="dog")
    row = features("new")["a1.jpg"]
    assert (row["image/object/class/text"], row["image/object/is_crowd"]) == ([b"dog"], [1])


@pytest.mark.parametrize(
    "classes",
    [
        {"class/text": [b"dog", b"cat"]},
        {"class/text": [b"dog", b"cat"], "class/label": [1, 0]},
        {"class/text": [b"dog", b"cat"], "class/label": [2, 1]},
    ],
    ids=["names", "from-0", "from-1"],
)
def test_other_peoples_boxes_move_when_asked(classes):
    theirs([(0.25, 0.25, 0.75, 0.5), (0.0, 0.0, 0.5, 0.125)], view=[b"left", b"right"], **classes)
    options = "theirs", "new/", "--size", 20, "--fit", "cover"
    assert "--task detection" in run("pack", *options).err
    outcome = run("pack", *options, "--task", "detection")
    assert "image/object/view" in outcome.err
    row = features("new")["a.jpg"]
    assert corners(row).tolist() == [[0.25, 0, 0.75, 0.5]]
    assert (row["image/object/class/label"], row["image/object/class/text"]) == ([2], [b"dog"])
    assert "image/object/view" not in row
    assert Image.open(io.BytesIO(row["image/encoded"][0])).getexif().get(274, 1) == 1


def test_an_empty_box_is_named_by_its_record():
    theirs([(0.1, 0.1, 0.2, 0.2), (0.5, 0.5, 0.5, 0.75)], **{"class/label": [1, 1]})
    outcome = run("pack", "theirs", "new/", "--task", "detection")
    assert (outcome.code, "a.record, record 0, box 1" in outcome.err) == (1, True)
    assert run("pack", "theirs", "new/", "--task", "detection", "--on-bad-box", "drop").code == 0
    assert len(corners(features("new")["a.jpg"])) == 1


def test_records_that_are_copied_whole_keep_their_label_map():
    theirs([(0.1, 0.1, 0.2, 0.2)], **{"class/label": [7]})
    put("theirs/label_map.pbtxt", b"item { id: 7 name: 'cat' }")
    recordsmith.pack("theirs", "new/")
    files = snapshot("new")
    assert files["dataset.tfrecords"] == snapshot("theirs")["a.record"]
    assert files["dataset.label_map.pbtxt"].split() == b"item { id: 7 name: 'cat' }".split()
    assert recordsmith.verify("new", strict=True).ok


def test_copied_records_merge_only_where_their_labels_agree():
    for folder, label, name in ("a", 1, b"cat"), ("b", 2, b"dog"), ("c", 1, b"ant"):
        theirs([(0.1, 0.1, 0.2, 0.2)], **{"class/label": [label], "class/text": [name]})
        os.rename("theirs", folder)
    assert dict(recordsmith.pack(["a", "b"], "ab/").classes) == {1: "cat", 2: "dog"}
    refused = run("pack", "a", "c", "ac/")
    assert (refused.code, "--task detection" in refused.err) == (1, True)
    assert dict(recordsmith.pack(["a", "c"], "ac/", task="detection").classes) == {
        1: "cat",
        2: "ant",
    }


def test_boxes_that_would_lose_their_meaning_are_pointed_out():
    theirs([(0.1, 0.1, 0.2, 0.2)], **{"class/label": [1]})
    for options in ["--encoding", "png"], ["--tfds"]:
        assert "--task detection" in run("pack", "theirs", "new/", "--dry-run", *options).err
        outcome = run("pack", "theirs", "new/", "--dry-run", *options, "--task", "detection")
        assert (outcome.code, outcome.err) == (0, "")
