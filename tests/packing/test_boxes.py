"""Boxes stay on their objects, and the options of `pack` hold for them."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

import recordsmith
from recordsmith.images.png import framed_chunk
from tests.sources.boxes.datasets import (
    BOXES,
    boxes_of,
    coco_document,
    labels,
    packed,
    picture,
    stored,
    text,
    voc_xml,
    write_coco,
    write_table,
    write_voc,
    write_yolo,
)
from tests.sources.helpers import forecast, refusal
from tests.support import image_bytes, noise, put, run, snapshot

RECTANGLES = {"red": (26, 6, 44, 18), "green": (6, 22, 36, 40), "blue": (0, 0, 8, 8)}


def extent(image, name):
    """Of the pixels that have this colour: xmin, ymin, xmax, ymax."""
    rows, columns = np.nonzero(np.asarray(image)[..., [*RECTANGLES].index(name)] > 127)
    return (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1) if len(rows) else None


def draw(orientation, *, is_upright):
    pixels, exif = np.zeros((48, 80, 3), np.uint8), Image.Exif()
    for channel, (left, top, right, bottom) in enumerate(RECTANGLES.values()):
        pixels[top:bottom, left:right, channel] = 255
    exif[0x0112] = orientation
    content = image_bytes(pixels, "JPEG", exif=exif, quality=95, subsampling=0)
    name = f"in/{orientation}{is_upright}"
    put(f"{name}.jpg", content)
    seen = Image.open(io.BytesIO(content))
    seen = ImageOps.exif_transpose(seen) if is_upright else seen
    text(f"{name}.xml", voc_xml([(one, *extent(seen, one)) for one in RECTANGLES], seen.size))


@pytest.mark.parametrize(
    "options",
    [
        (),
        ("--exif", "ignore"),
        ("--encoding", "png"),
        *(
            ("--size", "36x44", "--fit", fit)
            for fit in ("stretch", "cover", "contain", "crop-or-pad")
        ),
        ("--size", "61x100", "--fit", "crop-or-pad"),
        ("--size", 100, "--fit", "contain"),
    ],
    ids=str,
)
def test_rectangles_are_found_under_their_boxes(options):
    for orientation in range(1, 9):
        draw(orientation, is_upright=True)
    for orientation in range(5, 9):  # Only then does the stated size show which was annotated.
        draw(orientation, is_upright=False)
    result, records = packed("in", *options)
    cut_away = 0
    for record in records.values():
        image = Image.open(io.BytesIO(record["image/encoded"][0]))
        boxes = {name: corners for name, *corners in boxes_of(record)}
        for name in RECTANGLES:
            found = extent(image, name)
            assert boxes.get(name) == (found and pytest.approx(found, abs=1)), name
            cut_away += found is None
    assert len(records) == 12
    assert result["conversions"].get("box-cropped-away", 0) == cut_away


@pytest.mark.parametrize(
    ("box", "fault"),
    [
        ((0, 5, 0, 9), "is empty"),
        ((0.1, 0.1, 0.5, 0.5), "lies within the first pixel"),
        ((9, 5, 5, 9), "has a minimum above its maximum"),
        ((5, 5, 42, 9), "reaches outside the image"),
        ((5, 5, "inf", 9), "is not made of four numbers"),
    ],
)
def test_a_bad_box_fails_the_pack_or_is_dropped(box, fault):
    write_voc()
    text("in/val/d.xml", voc_xml([*BOXES["d"][1], ("cat", *box)]))
    message = refusal("in")
    assert "val/d.xml, line 4: the box" in message and fault in message
    assert "--on-bad-box drop" in message and fault in refusal("in", "--dry-run")
    assert not [*Path("out").glob("data*")]
    assert forecast("in", on_bad_box="drop").records == 4
    assert stored("in", "--on-bad-box", "drop") == BOXES


@given(st.integers(1, 150), st.integers(0, 99))
@settings(max_examples=25)
def test_protobuf_reads_back_any_number_of_boxes(count, seed):
    random = np.random.default_rng(seed)
    starts, lengths = random.integers(0, 20, (count, 2)), random.integers(2, 21, (count, 2))
    corners = np.hstack([starts, starts + lengths]).tolist()
    boxes = [(f"class{n % 140}", *box) for n, box in enumerate(corners)]
    put("in/a.png", image_bytes(noise(0, (39, 39, 3))))
    lines = (",".join(map(str, ("in/a.png", *box))) for box in boxes)
    text("boxes.csv", "\n".join(["file,class,xmin,ymin,xmax,ymax", *lines]))
    assert stored("boxes.csv") == {"a": ("train", boxes)}


def test_a_dry_run_sees_that_a_crop_leaves_no_box():
    put("in/a.png", image_bytes(noise(0, (20, 60, 3))))
    text("in/boxes.csv", "file,class,xmin,ymin,xmax,ymax\na.png,cat,0,0,9,9\na.png,dog,52,2,58,9")
    for options in (), ("--dry-run",):
        assert "no image has a box" in refusal("in", "--size", "10", "--fit", "cover", *options)
    assert forecast("in", size=10, fit="contain").records == 1


def test_a_dry_run_holds_each_image_to_its_own_size_after_one_that_has_no_header():
    for folder, widths in ("one", (30, 40, 50)), ("two", (60, 70)):
        for width in widths:
            put(f"{folder}/{width}.png", image_bytes(noise(width, (20, width, 3))))
            text(f"{folder}/{width}.xml", voc_xml([("cat", 1, 1, 9, 9)], (width, 20)))
    put("one/40.png", Path("one/40.png").read_bytes()[:20])
    text("two/70.xml", voc_xml([("cat", 1, 1, 9, 9)], (71, 20)))
    outcome = run("pack", "one", "two", "out/data", "--dry-run")
    assert outcome.code == 1
    assert re.findall(r"\d+\.png", outcome.err) == ["40.png", "70.png"]
    assert "70.png  is 70 wide and 20 high" in outcome.err


def test_a_dry_run_tells_what_the_pack_would_skip_and_drop():
    write_voc()
    for name, content in ("text", b"no image"), ("cut", image_bytes(noise(0, (9, 9, 3)))[:-40]):
        put(f"in/val/{name}.png", content)
        text(f"in/val/{name}.xml", voc_xml([("cat", 1, 1, 99, 5)], (9, 9)))
    text("in/val/d.xml", voc_xml([*BOXES["d"][1], ("cat", 5, 5, 42, 9)]))
    options = {"on_error": "skip", "on_bad_box": "drop"}
    foreseen, real = forecast("in", **options), recordsmith.pack("in", "packed/", **options)
    assert [row.source for row in foreseen.skipped] == ["val/cut.png", "val/text.png"]
    assert foreseen.skipped == real.skipped
    assert foreseen.conversions == {"bad-box-dropped": 1}
    assert [split.records for split in foreseen.splits.values()] == [3, 1]


def test_a_dry_run_sees_an_orientation_that_follows_the_pixels():
    file, exif = image_bytes(noise(0, (200, 300, 3))), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    put("in/a.png", file[:-12] + framed_chunk(b"eXIf", exif.tobytes()[6:]) + file[-12:])
    text("in/a.xml", voc_xml([("cat", 1, 1, 9, 290)], (200, 300)))
    text("t.csv", "file,class,xmin,ymin,xmax,ymax\nin/a.png,cat,1,1,9,290\nin/a.png,cat,1,1,9,9")
    assert forecast("in").records == recordsmith.pack("in", "packed/").records == 1
    assert forecast("t.csv").records == 1
    put("in/a.png", file)
    assert "is 300 wide and 200 high" in refusal("in", "--dry-run")


def test_a_bad_box_is_named_by_its_id_or_its_line():
    write_coco()
    document = coco_document("d")
    document["annotations"][1]["bbox"][2] = 0
    text("in/annotations/instances_val2017.json", json.dumps(document))
    assert "instances_val2017.json, annotation id 51: the box" in refusal("in")
    del document["annotations"][0]["id"]
    text("in/annotations/instances_val2017.json", json.dumps(document))
    assert "instances_val2017.json, annotation 2: the box" in refusal("in")
    write_yolo()
    text("in/labels/val/d.txt", "\n0 .5 .5 .1 .1\n0 1.1 .5 .4 .1")
    assert "labels/val/d.txt, line 3: the box" in refusal("in", "--source-format", "yolo")


def test_a_pixel_too_far_is_clipped_and_counted():
    write_voc()
    text("in/train/b.xml", voc_xml([("cat", -1, 0, 10, 5)]))
    assert stored("in") == BOXES
    assert packed("in")[0]["conversions"] == {"box-clipped": 1}


def many():
    """Each image's box tells its number."""
    for n in range(20):
        picture(f"in/clip{n // 4}_{n}.png")
        text(f"in/clip{n // 4}_{n}.xml", voc_xml([(["cat", "dog"][n % 2], n, 1, n + 2, 3)]))
    text("names.txt", "clip0_0.png\nclip0_1.png")


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        (("--split", "val=20%"), {"train": 16, "val": 4}),
        (("--folds", 2), {"fold0": 10, "fold1": 10}),
        (("--take", 6), {"train": 6}),
        (("--exclude", "names.txt"), {"train": 18}),
        (("--only-classes", "dog"), {"train": 10}),
    ],
)
def test_each_image_keeps_its_own_boxes(options, sizes):
    many()
    result, records = packed("in", *options)
    assert {name: split["records"] for name, split in result["splits"].items()} == sizes
    assert result["records"] + sum(result["left_out"].values()) == 20
    for key, record in records.items():
        n = int(key.split("_")[1])
        assert boxes_of(record) == [(["cat", "dog"][n % 2], n, 1, n + 2, 3)]


def test_groups_stay_on_one_side():
    many()
    found = stored("in", "--split", "val=20%", "--group-pattern", r"(clip\d)")
    assert len({(key[:5], split) for key, (split, _) in found.items()}) == 5
    assert [split for split, _ in found.values()].count("val") == 4


def test_only_classes_drops_the_other_boxes_and_counts_from_1():
    write_voc()
    assert labels("in", "--only-classes", "dog") == {"dog": 1}
    assert stored("in", "--only-classes", "dog")["a"] == ("train", BOXES["a"][1][:1])


def test_like_keeps_labels_and_splits():
    many()
    before = stored("in", "--split", "val=20%", "--seed", 5)
    Path("out").rename("old")
    picture("in/new.png")
    text("in/new.xml", voc_xml([("ant", 1, 1, 2, 2)]))
    assert stored("in", "--like", "old").items() > before.items()
    assert labels("in", "--like", "old") == {"cat": 1, "dog": 2, "ant": 3}


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_resumed_pack_has_the_boxes_as_they_are_now(is_edited):
    def stop(done, total):
        if done == total:
            raise KeyboardInterrupt

    many()
    options = {"shards": 4, "shuffle": False, "workers": 1}
    with pytest.raises(KeyboardInterrupt):
        recordsmith.pack("in", "resumed/", progress=stop, **options)
    if is_edited:
        text("in/clip0_0.xml", voc_xml([("cat", 7, 7, 9, 9)]))
    for output in ("resumed/", "fresh/"):
        recordsmith.pack("in", output, **options)
    assert snapshot("resumed") == snapshot("fresh")


@pytest.mark.parametrize("form", ["yolo", "table"])
@pytest.mark.parametrize("order", [("train", "val"), ("val", "train")])
def test_a_source_of_only_background_is_labelled(monkeypatch, form, order):
    monkeypatch.setitem(BOXES, "d", ("val", []))
    if form == "yolo":
        write_yolo("{}/images", "{}/labels/{key}.txt")
        text("in/train/classes.txt", "cat\ndog\n")
    else:
        write_table("filename,class,xmin,ymin,xmax,ymax", lambda file, split, *box: [file, *box])
    path = "in/{}" if form == "yolo" else "in/{}_labels.csv"
    result = recordsmith.pack({split: path.format(split) for split in order}, "out", workers=1)
    assert result.classes == ((1, "cat"), (2, "dog"))
    assert result.warnings == ("val has no boxes at all, so its images count as background",)
    both = recordsmith.Dataset("out", split=["train", "val"])
    assert len(both) == 4 and both[3][1]["boxes"].shape == (0, 4)
