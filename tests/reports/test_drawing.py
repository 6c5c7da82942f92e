import base64
import colorsys
import io
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

from recordsmith.reports.drawing import mask_overlay
from tests.drawn_records import detection_example, label_map, segmentation_example
from tests.reports.test_reports import Page
from tests.support import frame, image_bytes, put, run

GREY = np.full((40, 80, 3), 128, np.uint8)
SHOWN = (160, 320)
RED = (255, 0, 0)
CAT, DOG = (0.25, 0.1, 0.75, 0.4), (0.5, 0.6, 0.9, 0.95)


def sheet_of(*records):
    """The whole sheet, and the picture of its first record."""
    put("a.tfrecord", frame(*records))
    assert run("inspect", "a.tfrecord", "--preview", "sheet.png").code == 0
    sheet = np.asarray(Image.open("sheet.png"))
    is_picture_row = (sheet[:, 8:328] != sheet[0, 0]).any(2).all(1)
    top = is_picture_row.argmax()
    return sheet, sheet[top : top + SHOWN[0], 8 : 8 + SHOWN[1]]


def report_of(*records):
    """The page, its legend's colours by name, and its pictures."""
    put("a.tfrecord", frame(*records))
    run("verify", "a.tfrecord", "--html", "report.html")
    html = Path("report.html").read_text("utf-8")
    legend = re.findall(
        r'<i class="swatch" style="background: (#\w+)"></i><bdi class="class">(.*?)<', html
    )
    files = map(
        base64.b64decode,
        re.findall(r"(?m)^\.p\w+{background-image:url\(data:image/\w+;base64,(.*?)\)", html),
    )
    pictures = [np.asarray(Image.open(io.BytesIO(file))).astype(int) for file in files]
    return html, {name: ImageColor.getrgb(colour) for colour, name in legend}, pictures


def outline(picture, box):
    """The colours in the middles of its left, right and bottom edges."""
    top, left, bottom, right = (
        round(v * n) for v, n in zip(box, picture.shape[:2] * 2, strict=True)
    )
    y, x = (top + bottom) // 2, (left + right) // 2
    return {tuple(picture[place]) for place in [(y, left), (y, right - 1), (bottom - 1, x)]}


def test_boxes_lie_where_the_record_says_in_the_colours_of_the_legend():
    record = detection_example(GREY, [CAT, DOG], [1, 7], ["cat", "dog"])
    (_, picture), (_, legend, (embedded,)) = sheet_of(record), report_of(record)
    assert legend["cat"] != legend["dog"]
    for box, name in (CAT, "cat"), (DOG, "dog"):
        assert outline(picture, box) == {legend[name]}
        assert np.abs(np.array([*outline(embedded, box)]) - legend[name]).max() < 60
    assert (picture[42:118, 34:126] == 128).all()
    assert (picture[:, 130:190] == 128).all()


def test_a_box_bears_the_name_that_the_label_map_gives_it():
    _, stated = sheet_of(detection_example(GREY, [CAT], [3], ["cat"]))
    _, bare = sheet_of(detection_example(GREY, [CAT], [3]))
    put("label_map.pbtxt", label_map({3: "cat"}))
    _, mapped = sheet_of(detection_example(GREY, [CAT], [3]))
    assert np.array_equal(mapped, stated)
    assert not np.array_equal(mapped[:40], bare[:40])
    assert np.array_equal(mapped[40:], bare[40:])


@pytest.mark.parametrize(
    ("bad", "seen"),
    [((0.9, 0.6, 0.5, 0.95), DOG), ((0.5, 0.6, 1.3, float("inf")), (0.5, 0.6, 1, 1))],
)
def test_a_bad_box_is_red_beside_the_sound_ones(bad, seen):
    _, picture = sheet_of(detection_example(GREY, [CAT, bad], [1, 2]))
    assert outline(picture, seen) == {RED}
    assert outline(picture, CAT).isdisjoint({RED, (128, 128, 128)})


@pytest.mark.parametrize(
    ("boxes", "labels", "fault"),
    [
        ([CAT, (10, 20, 30, 40)], [1, 2], "are these pixels?"),
        ([CAT, (float("nan"), 0, 1, 1)], [1, 2], "box 1 has ymin nan"),
        ([CAT, DOG], [1], "the lists differ in length"),
        ([CAT, DOG], [1, -5], "negative label -5"),
    ],
)
def test_a_record_with_a_bad_box_is_still_shown(boxes, labels, fault):
    record = detection_example(GREY, boxes, labels)
    html, legend, pictures = report_of(record)
    assert fault in html
    assert pictures
    assert outline(sheet_of(record)[1], CAT) == {legend["1"]}


@pytest.mark.parametrize("classes", [{"labels": [1, 7]}, {"names": ["cat", "yak"]}])
def test_a_box_outside_the_label_map_is_red(classes):
    record = detection_example(GREY, [CAT, DOG], **classes)
    assert RED not in outline(sheet_of(record)[1], DOG)
    put("label_map.pbtxt", label_map({1: "cat", 2: "dog"}))
    (_, picture), (_, legend, _) = sheet_of(record), report_of(record)
    assert (outline(picture, CAT), outline(picture, DOG)) == ({legend["cat"]}, {RED})
    assert [name.endswith(" (no class)") for name in legend if legend[name] == RED] == [True]


def test_a_mask_tints_each_region_in_the_colour_of_its_class():
    put("label_map.pbtxt", label_map({0: "background", 1: "road", 2: "car"}))
    mask = np.repeat(np.array([[0, 1, 1, 2, 255]], np.uint8), 40, 0).repeat(16, 1)
    record = segmentation_example(GREY, mask)
    (sheet, picture), (html, legend, _) = sheet_of(record), report_of(record)
    assert len({*legend.values()}) == 4
    assert "road</bdi> 40%" in html
    for name, x in ("background", 32), ("road", 128), ("car", 224), ("ignored", 288):
        assert np.abs(picture[80, x] - (np.array(legend[name]) + 128) / 2).max() <= 0.5
        assert (sheet[:80] == legend[name]).all(2).sum() > 100


@pytest.mark.parametrize(
    ("mask", "fault", "names"),
    [
        (np.ones((5, 5), np.uint8), "the mask is 5×5, and its image 40×80", ["1"]),
        (b"junk", "the mask does not decode", []),
        (image_bytes(GREY * np.uint8([1, 0, 0])), "the mask holds colours", []),
    ],
    ids=["size", "junk", "colours"],
)
def test_a_record_with_a_bad_mask_is_still_shown(mask, fault, names):
    record = segmentation_example(GREY, mask)
    html, legend, pictures = report_of(record)
    assert (fault in html, [*legend], len(pictures)) == (True, names, 1)
    assert (sheet_of(record)[1] == 128).all() == (not names)


def test_a_class_name_stays_text():
    name = '<script>猫"</i>'
    html, _, _ = report_of(detection_example(GREY, [CAT], [1], [name]))
    page = Page(html)
    assert name in page.texts
    assert [tag for tag, _ in page.tags].count("script") == 1


def test_the_sheet_shows_both_ends_of_a_file_name():
    names = ["a/x" + "m" * 900 + "1.png", "b/x" + "m" * 900 + "1.png"]
    names += ["y" + "m" * 900 + "1.png", "x" + "m" * 900 + "2.png"]
    records = (detection_example(GREY, [CAT], [1], filename=name.encode()) for name in names)
    first, *others = (sheet_of(record)[0] for record in records)
    assert [np.array_equal(first, other) for other in others] == [True, False, False]


def test_a_class_that_names_a_colour_is_drawn_in_it_and_no_other_class_is():
    names = ["tailored", "blue_cone", "cone", "Red", "YellowCone", "white-king", "white-queen"]
    legend = mask_overlay(np.arange(7, dtype=np.uint8)[None], dict(enumerate(names))).legend
    colours = {entry.name: ImageColor.getrgb(entry.colour) for entry in legend}
    hues = {name: 360 * colorsys.rgb_to_hsv(*rgb)[0] for name, rgb in colours.items()}
    assert 200 < hues["blue_cone"] < 250 and 45 < hues["YellowCone"] < 65 and hues["Red"] > 345
    assert min(*colours["white-king"], *colours["white-queen"]) > 180
    assert (colours["tailored"], len({*colours.values(), (255, 0, 0)})) == ((0, 0, 0), 8)
