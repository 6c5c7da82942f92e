import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageOps

import recordsmith
from tests.drawn_records import (
    SHAPE,
    SIDES,
    detection_example,
    label_map,
    make_coco,
    make_masks,
    segmentation_example,
    stored,
)
from tests.support import (
    example,
    frame,
    image_bytes,
    make_tree,
    noise,
    parse_features,
    put,
    run,
    unframe,
)

CORNERS = [f"image/object/bbox/{side}" for side in SIDES]
LABEL, TEXT = "image/object/class/label", "image/object/class/text"
MASK = "image/segmentation/class/encoded"
CAT, DOG = (0.25, 0.1, 0.75, 0.4), (0.5, 0.6, 0.9, 0.95)


def packed_again(dataset):
    """Unpacks, and follows the advice. Gives the summary."""
    outcome = run("unpack", dataset, "back")
    assert outcome.code == 0, outcome.err
    advice = outcome.out.split("recordsmith pack ")[1]
    again = run("pack", *shlex.split(advice.replace("FOLDER", "back").replace("OUTPUT", "again/")))
    assert again.code == 0, again.err
    return outcome.out


def classes(folder):
    return recordsmith.inspect(folder).classes


def values(content):
    return np.asarray(Image.open(put("mask.png", content)))


@pytest.mark.parametrize(
    "options",
    [[], ["--size", "16", "--fit", "cover"], ["--keep-columns", "site,age"], ["--folds", "2"]],
    ids=" ".join,
)
def test_boxes_pack_again_to_the_same_records(options):
    make_coco()
    assert run("pack", "in", "out/", "--source-format", "coco", *options).code == 0
    assert "The same pixels and labels" in packed_again("out")
    assert stored("again") == stored("out")
    assert classes("again") == {3: "cat", 7: 'dog "é"', 90: "never seen"}


def test_the_json_says_what_the_source_said():
    make_coco()
    recordsmith.pack("in", "out/", source_format="coco")
    recordsmith.unpack("out", "back")
    for split in "train", "val":
        old, new = (json.loads(Path(f, f"{split}.json").read_bytes()) for f in ("in", "back"))
        assert new["categories"] == old["categories"]
        assert {(i["id"], i["file_name"], i["height"], i["width"]) for i in new["images"]} == {
            (i["id"], i["file_name"], *SHAPE[:2]) for i in old["images"]
        }
        boxes = sorted(new["annotations"], key=lambda box: box["image_id"])
        assert len({box["id"] for box in boxes}) == len(boxes)
        for place, (before, after) in enumerate(zip(old["annotations"], boxes, strict=True)):
            assert after["bbox"] == pytest.approx(before["bbox"], abs=1e-5 * (place % 5 > 1))
            assert after["area"] == pytest.approx(before.get("area", np.prod(before["bbox"][2:])))
            for key in "image_id", "category_id", "iscrowd", "difficult", "truncated":
                assert after.get(key, 0) == before[key]


@pytest.mark.parametrize(
    "options", [[], ["--size", "16", "--fit", "contain"], ["--folds", "2"]], ids=" ".join
)
def test_masks_pack_again_to_the_same_records(options):
    make_masks()
    Path("in/val").rename("in/validation")
    assert run("pack", "in", "out/", *options).code == 0
    assert "The same pixels and labels" in packed_again("out")
    before, after = stored("out"), stored("again")
    assert after == before
    assert classes("again") == {0: "background", 4: "café", 9: "12 inch: nail", 11: "never seen"}


@pytest.mark.parametrize(
    ("labels", "names", "table", "expected"),
    [
        ([2, 9], [], {}, {2: "2", 9: "9"}),
        ([2, 9], ["cat", "dog"], {}, {2: "cat", 9: "dog"}),
        ([2, 9], [], {2: "cat", 5: "ant", 9: "dog"}, {2: "cat", 5: "ant", 9: "dog"}),
        ([], ["cat", "dog"], {}, {1: "cat", 2: "dog"}),
        ([], ["cat", "dog"], {4: "cat", 8: "dog"}, {4: "cat", 8: "dog"}),
    ],
)
def test_other_peoples_boxes_come_back(labels, names, table, expected):
    more = {"filename": b"../../a.png", "source_id": b"a.png", "object/difficult": [0, 1]}
    train = [detection_example(noise(n, SHAPE), [CAT, DOG], labels, names, **more) for n in (0, 1)]
    put("theirs/train.tfrecord", frame(*train))
    put("theirs/test.tfrecord", frame(detection_example(noise(2, SHAPE), [])))
    if table:
        put("theirs/label_map.pbtxt", label_map(table))
    assert "The same pixels and labels" in packed_again("theirs")
    before, after = stored("theirs"), stored("again")
    assert (after.keys(), classes("again")) == (before.keys(), expected)
    for image, record in before.items():
        for key in (*CORNERS, "image/object/difficult", "split"):
            assert after[image][key] == record.get(key, [])
        wanted = [min(expected), max(expected)] if record["split"] == "train" else []
        assert after[image][LABEL] == wanted


@pytest.mark.parametrize("orientation", range(2, 9))
def test_annotations_belong_to_the_upright_picture_and_come_back(orientation):
    pixels, exif = np.zeros((16, 32, 3), np.uint8), Image.Exif()
    pixels[2:6, 4:12], exif[0x0112] = 255, orientation
    photo, mask = image_bytes(pixels, "JPEG", exif=exif, quality=95), pixels[..., 0] // 255
    box = (2 / 16, 4 / 32, 6 / 16, 12 / 32)
    put("boxes/train.tfrecord", frame(detection_example(pixels, [box], [1], encoded=photo)))
    put("masks/train.tfrecord", frame(segmentation_example(pixels, mask, encoded=photo)))
    upright = np.asarray(ImageOps.exif_transpose(Image.open(put("a.jpg", photo))))[..., 0] > 128

    packed_again("boxes")
    x, y, width, height = json.loads(Path("back/train.json").read_bytes())["annotations"][0]["bbox"]
    rows, columns = np.nonzero(upright)
    assert (y, x, height, width) == (min(rows), min(columns), len({*rows}), len({*columns}))
    assert [stored("again")[photo][key] for key in CORNERS] == [[side] for side in box]

    Path("back").rename("old-back"), Path("again").rename("old-again")
    packed_again("masks")
    assert np.array_equal(Image.open("back/masks/000000.png"), upright)
    assert np.array_equal(values(stored("again")[photo][MASK][0]), mask)


@pytest.mark.parametrize("task", ["detection", "segmentation"])
def test_splits_of_any_name_come_back(task):
    (make_coco if task == "detection" else make_masks)()
    make_tree("loose", {".": 2})
    put("more/0.png", image_bytes(noise(99)))
    sources = "in", "Hold-Out=loose", "pre_train=more"
    assert run("pack", *sources, "out/", "--task", task).code == 0
    packed_again("out")
    counts = recordsmith.inspect("again").splits
    assert counts == {"train": 4, "val": 1 + (task == "detection"), "Hold-Out": 2, "pre_train": 1}


def test_a_damaged_layout_file_is_named():
    make_masks()
    put("in/recordsmith-layout.json", b'{"splits": {"train/": "../x"}}')
    assert "recordsmith-layout.json is damaged" in run("pack", "in", "out/").err


def test_a_mask_of_one_bit_comes_back_as_two_classes():
    mask = noise(0, SHAPE[:2]) > 99
    put("theirs/train.tfrecord", frame(segmentation_example(noise(0, SHAPE), mask)))
    packed_again("theirs")
    (again,) = stored("again").values()
    assert np.array_equal(values(again[MASK][0]), mask)


def test_the_summary_says_how_the_records_would_differ():
    boxes = [CAT, DOG, (0.5, 0.5, 0.5, 0.7)]
    record = detection_example(noise(0, SHAPE), boxes, [0, 1, 1], ["crane", "crane", "crane"])
    put("theirs/train.tfrecord", frame(record))
    summary = packed_again("theirs")
    for words in "each label is one higher", "pack drops 1 empty box", "'crane (1)'":
        assert words in summary
    (again,) = stored("again").values()
    assert (again[LABEL], again[TEXT]) == ([1, 2], [b"crane", b"crane (1)"])


def test_boxes_as_tfds_stores_them_come_back():
    features = {"image": image_bytes(noise(0, SHAPE)), "objects/bbox": [*CAT, *DOG]}
    features |= {"objects/label": [1, 2], "objects/area": [30, 40], "objects/is_crowd": [1, 0]}
    put("theirs/train.tfrecord", frame(example(features)))
    packed_again("theirs")
    (again,) = stored("again").values()
    assert np.array_equal(np.transpose([again[key] for key in CORNERS]), np.float32([CAT, DOG]))
    assert (again["image/object/area"], again["image/object/is_crowd"]) == ([30, 40], [1, 0])


@pytest.mark.parametrize("table", [{}, {0: "background", 1: "road"}])
@pytest.mark.parametrize("last", [3, 255])
def test_other_peoples_masks_come_back_as_their_numbers(table, last):
    mask = np.uint8(last) * (noise(0, SHAPE[:2]) % 2)
    records = []
    for number, kind in enumerate(["PNG", "JPEG"]):
        picture = Image.fromarray(mask)
        picture.putpalette(noise(number, (256, 3)).tobytes())
        picture.save("palette.png")
        more = {"encoded": image_bytes(noise(number, SHAPE), kind), "filename": b"same"}
        records.append(
            segmentation_example(noise(0, SHAPE), Path("palette.png").read_bytes(), **more)
        )
    put("theirs/train.tfrecord", frame(*records))
    if table:
        put("theirs/label_map.pbtxt", label_map(table))
    packed_again("theirs")
    assert stored("again").keys() == stored("theirs").keys()
    assert all(np.array_equal(values(r[MASK][0]), mask) for r in stored("again").values())
    assert classes("again") == {0: "0"} | table | ({3: "3"} if last == 3 else {})


def test_a_bad_box_is_named_and_its_image_still_comes_out():
    boxes = {b"good": CAT, b"bad": (10, 20, 30, 40)}
    records = (detection_example(noise(0), [box], [1], filename=n) for n, box in boxes.items())
    put("a.tfrecord", frame(*records))
    (warning,) = recordsmith.unpack("a.tfrecord", "back").warnings
    assert warning.startswith("bad.png: box 0 has ymin 10")
    assert Path("back/bad.png").read_bytes() == image_bytes(noise(0))
    document = json.loads(Path("back/train.json").read_bytes())
    assert [image["file_name"] for image in document["images"]] == ["good.png"]


def test_a_bad_mask_is_named_and_comes_out_unchanged():
    small = image_bytes(np.ones((2, 2), np.uint8))
    put("a.tfrecord", frame(segmentation_example(noise(0), small, filename=b"a")))
    result = recordsmith.unpack("a.tfrecord", "back")
    assert result.warnings == ("masks/a.png: the mask is 2×2, and its image 8×6",)
    assert Path("back/masks/a.png").read_bytes() == small


def test_public_detection_records_come_back(shared):
    source = shared / "tfrecords" / "detection"
    packed_again(source)
    payloads = (one for path in source.glob("*record*") for one in unframe(path.read_bytes()))
    before, after = (
        {f["image/encoded"][0]: f for f in map(parse_features, payloads)},
        stored("again"),
    )
    assert after.keys() == before.keys()
    for key in (*CORNERS, LABEL, TEXT):
        assert all(after[image][key] == before[image][key] for image in before)
