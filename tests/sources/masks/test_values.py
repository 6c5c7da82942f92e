"""What the numbers and colours of masks stand for."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import recordsmith
from recordsmith.errors import DataError
from recordsmith.sources.advice import FROM_PYTHON
from recordsmith.sources.stages.masks.legend import parse_legend
from tests.sources.helpers import refusal
from tests.sources.masks.helpers import MASK_KEY, dataset, pack, packed, pair, stripes, with_palette
from tests.support import PROJECT, image_bytes, noise, put, run

BLACK, RED, BLUE, WHITE = (0, 0, 0), (200, 0, 0), (0, 0, 200), (255, 255, 255)
TWO = {0: "0", 1: "1"}


def saved(image):
    image.save("mask.png")
    return Path("mask.png").read_bytes()


def test_grey_numbers_stay_and_255_is_no_class():
    file = image_bytes(stripes(0, 2, 255))
    dataset(file, stripes(1))
    assert packed() == ({0: "0", 1: "1", 2: "2"}, [[0, 2, 255], [1]])
    assert pack("in")[1]["images/0.png"][MASK_KEY] == file


@pytest.mark.parametrize(
    "make",
    [
        lambda: stripes(0, 255),
        lambda: stripes(BLACK, WHITE),
        lambda: saved(Image.fromarray(stripes(0, 1).astype(bool))),
        lambda: image_bytes(stripes(0, 1).astype(np.uint16) * 65535),
        lambda: image_bytes(stripes(0, 255), "GIF"),
        lambda: image_bytes(stripes(0, 255), "BMP"),
        lambda: image_bytes(stripes(0, 1).astype(np.float32), "TIFF"),
        lambda: with_palette(stripes(1, 0), [WHITE, BLACK]),
        lambda: stripes((9, 9, 9, 0), (*WHITE, 255)),
    ],
)
def test_black_and_white_are_two_classes(make):
    dataset(make())
    assert packed() == (TWO, [[0, 1]])


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF"])
def test_the_numbers_of_one_palette_are_the_classes(format):
    palette = [BLACK, RED, BLUE, *[WHITE] * 253]
    dataset(*(with_palette(one, palette, format) for one in (stripes(0, 2, 255), stripes(1, 0))))
    assert packed()[1] == [[0, 2, 255], [1, 0]]


def test_where_palettes_differ_the_colours_are_the_classes():
    palettes = [RED, BLUE], [BLUE, RED]
    dataset(*(with_palette(stripes(0, 1), one) for one in palettes))
    assert packed() == ({0: "#0000c8", 1: "#c80000"}, [[1, 0], [0, 1]])


def test_a_legend_names_and_orders_colours():
    dataset(stripes(RED, BLUE), with_palette(stripes(0, 1), [BLACK, RED]))
    assert packed() == ({0: "#000000", 1: "#0000c8", 2: "#c80000"}, [[2, 1], [0, 2]])
    put("legend.txt", b"roof,#c80000\nsea,#0000c8\nroof,#000000\n")
    assert packed("in", "--classes", "legend.txt") == ({0: "roof", 1: "sea"}, [[0, 1], [0]])


@pytest.mark.parametrize(
    "text",
    [
        "open sea,#0000c8\nroof,#C80000",
        "name,r,g,b\r\nopen sea,0,0,200\r\n\r\nroof,200,0,0",
        "Our colours\nR;G;B;Class\n0;0;200;open sea\n200;0;0;roof\n;;;",
        'class,colour\nopen sea,"(0, 0, 200)"\nroof,"(200, 0, 0)"',
        "name,r,g,b\nopen sea,0.0,0.0,200.0\nroof,200.0,0.0,0.0",
        "open sea,#0000c8,checked\nroof,#c80000,new",
        "0 0 200\topen sea\n200 0 0\troof",
        "# label:color_rgb:parts:actions\nopen sea:0,0,200::\nroof:200,0,0::",
        json.dumps({"open sea": [0, 0, 200], "roof": [200, 0, 0]}),
        json.dumps({"#0000C8": "open sea", "#C80000": "roof"}),
        '{"classes": [{"title": "open sea", "color": "#0000C8"}, '
        '{"title": "roof", "color": "#C80000"}]}',
    ],
)
def test_the_forms_of_a_legend(text):
    rows = [(row.name, row.colour) for row in parse_legend(text, "legend")]
    assert rows == [("open sea", 0x0000C8), ("roof", 0xC80000)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sea,#0000c8\nroof,#c800", "line 2: 'roof,#c800' lacks a name or a colour"),
        ("name,r,g,b\nsea,0,0,300", "line 2: 'sea' has no number, and no colour"),
        ("sea,#0000c8\nroof,0,0,200", "#0000c8 to both 'sea' and 'roof'"),
        ('{"sea": [0, 0', "not valid JSON"),
    ],
)
def test_a_bad_legend_names_its_fault(text, words):
    with pytest.raises(DataError, match=words):
        parse_legend(text, "legend")


def test_roboflows_export():
    for split in "train", "valid":
        pair(f"{split}/a.jpg", f"{split}/a_mask.png", stripes(1, 0))
        put(f"in/{split}/_classes.csv", b"Pixel Value, Class\n0, background\n1, road\n")
    assert packed() == ({0: "background", 1: "road"}, [[1, 0], [1, 0]])


def test_a_legend_beside_the_masks_that_does_not_fit_them_is_not_used():
    dataset(stripes(RED, BLUE))
    put("in/class_dict.csv", b"name,r,g,b\nsea,1,2,3\nroof,200,0,0\n")
    outcome = pack("in")[0].json
    assert [row["name"] for row in outcome["classes"]] == ["#0000c8", "#c80000"]
    assert "class_dict.csv does not list these colours" in outcome["warnings"][0]
    assert "#0000c8" in refusal("in", "--classes", "in/class_dict.csv")


def test_stray_colours_outside_the_legend_are_ignored_aloud():
    mask = stripes(RED, BLUE)
    mask[0, 0] = BLACK
    dataset(mask)
    put("legend.txt", b"roof,#c80000\nsea,#0000c8\n")
    assert packed("in", "--classes", "legend.txt")[1] == [[255, 0, 1]]
    assert "1 pixel of colours" in pack("in", "--classes", "legend.txt")[0].json["warnings"][0]


@pytest.mark.parametrize(
    ("values", "text", "options", "classes", "stored"),
    [
        ((0, 255), "sky\nroad", (), {0: "sky", 1: "road"}, [0, 1]),
        ((1, 0), "sky\nroad", (), {0: "sky", 1: "road"}, [1, 0]),
        ((0, 128, 255), "0,a\n128,b\n255,c", (), {0: "a", 1: "b", 2: "c"}, [0, 1, 2]),
        ((0, 255), "0,a\n255,void", (), {0: "a"}, [0, 255]),
        ((7, 26), "7,road\n26,car", (), {7: "road", 26: "car"}, [7, 26]),
        ((7, 26), "7,road\n26,car", ("--labels", "index"), {0: "road", 1: "car"}, [0, 1]),
    ],
)
def test_a_file_names_numbers(values, text, options, classes, stored):
    dataset(stripes(*values))
    put("names.txt", text.encode())
    assert packed("in", "--classes", "names.txt", *options) == (classes, [stored])


def test_a_number_without_a_name_is_refused_with_its_mask():
    dataset(stripes(0, 1), stripes(0, 5))
    put("names.txt", b"0,sky\n1,road")
    assert "5 is in masks/1.png" in refusal("in", "--classes", "names.txt")


def test_numbers_beyond_a_byte_can_be_counted_from_0():
    dataset(image_bytes(stripes(0, 3).astype(np.uint16) * 100))
    assert "--labels index" in refusal("in", code=2)
    assert packed("in", "--labels", "index") == ({0: "0", 1: "300"}, [[0, 1]])


def test_jpeg_masks_are_refused():
    pair("images/a.png", "masks/a.jpg", image_bytes(stripes(0, 255), "JPEG"))
    assert "masks/a.jpg: is a JPEG" in refusal("in", "--on-error", "skip")


def test_blended_masks_and_photographs_are_refused():
    ramp = np.r_[[0] * 30, 10:200:19, [255] * 30].astype(np.uint8)
    for mask in np.stack([ramp] * 8), noise(1, (30, 30)):
        pair("images/a.png", "masks/a.png", mask, mask.shape)
        assert "as in masks/a.png. They are probably anti-aliased" in refusal("in")
    assert FROM_PYTHON in refusal("in")


def test_a_damaged_mask_is_a_bad_image():
    dataset(None, with_palette(stripes(0, 1), [RED, BLUE])[:-30])
    (skipped,) = pack("in", "--on-error", "skip")[0].json["skipped"]
    assert skipped["source"] == "images/1.png"
    assert skipped["reason"].startswith("its mask masks/1.png: PNG")


def test_a_name_may_begin_with_a_number():
    rows = parse_legend("3 storeys,#0000c8\nroof,#c80000", "legend")
    assert [row.name for row in rows] == ["3 storeys", "roof"]


@pytest.mark.parametrize(("name", "white"), [("road", 2), ("ignore", 255)])
def test_white_among_visible_greys_needs_a_legend(name, white):
    dataset(stripes(0, 128, 255))
    assert "255 could be a class" in refusal("in")
    put("legend.txt", f"0,sky\n128,sea\n255,{name}".encode())
    assert packed("in", "--classes", "legend.txt", "--labels", "index")[1] == [[0, 1, white]]


def test_white_among_the_numbers_of_many_classes_is_ignored_aloud():
    dataset(stripes(0, 7, 128, 255))
    assert "the value 255 is ignored" in pack("in")[0].json["warnings"][0]


def test_a_legend_in_the_source_may_lack_only_stray_colours():
    mask = np.zeros((8, 12, 3), np.uint8)
    mask[:, :5], mask[:, 5:], mask[0, 11] = RED, BLUE, (9, 9, 9)
    dataset(mask)
    put("in/class_dict.csv", b"name,r,g,b\nroof,200,0,0\nsea,0,0,200\n")
    assert "1 pixel of colours" in pack("in")[0].json["warnings"][0]
    mask[5, :5] = BLACK
    dataset(mask)
    assert "does not list these colours of the masks: #000000\n" in refusal("in", "--overwrite")
    assert packed("in", "--classes", "in/class_dict.csv")[1] == [[0, 1, 255]]


@given(st.text('ab#0123456789,;:{}[]" \t\n', max_size=40) | st.text(max_size=20))
def test_any_text_is_a_legend_or_an_error(text):
    try:
        rows = parse_legend(text, "legend")
    except DataError as error:
        assert "legend" in str(error)
    else:
        assert all(row.name and (row.number, row.colour) != (None, None) for row in rows)


def test_the_recipe_runs():
    text = (PROJECT / "docs/boxes-and-masks.md").read_text("utf-8").split("\n## Masks\n")[1]
    legend, command = re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)[:2]
    put("legend.txt", legend.encode())
    dataset(stripes((0, 0, 142), BLACK, (128, 64, 128)))
    Path("in").rename("scenes")
    assert run(*command.split()[1:]).code == 0
    data = recordsmith.Dataset("segmentation/")
    assert data.classes == ["background", "road", "car"]
    assert data[0][1][::128, ::100].tolist() == [[255] * 3, [2, 0, 1]]


def one_bit(format):
    if format == "palette":
        return with_palette(stripes(1, 0), [WHITE, BLACK])
    return image_bytes(stripes(0, 1).astype(bool), format)


@pytest.mark.parametrize("format", ["PNG", "TIFF", "BMP", "palette"])
@pytest.mark.parametrize(
    ("others", "stored"), [((0, 1), [0, 1]), ((0, 2), [0, 2]), ((0, 255), [0, 1])]
)
def test_a_mask_of_one_bit_among_grey_ones(format, others, stored):
    dataset(one_bit(format), stripes(*others))
    assert packed()[1] == [[0, 1], stored]


def test_a_mask_of_one_bit_is_refused_where_white_could_be_either():
    dataset(one_bit("PNG"), stripes(0, 1, 255))
    assert "masks/0.png has one bit for each pixel" in refusal("in")


@pytest.mark.parametrize(("others", "stored"), [((0, 1, 100), [0, 100]), ((0, 1), [0, 1])])
def test_a_grey_palette_means_what_the_grey_masks_hold(others, stored):
    dataset(with_palette(stripes(0, 1), [BLACK, (100, 100, 100)]), stripes(*others))
    assert packed()[1] == [stored, [*others]]


def test_numbers_in_the_red_channel():
    dataset(stripes(*((n, 0, 0) for n in (0, 1, 7, 10))))
    assert packed()[1] == [[0, 1, 7, 10]]
    put("legend.txt", b"0,none\n1,building\n7,road\n10,car\n")
    assert packed("in", "--classes", "legend.txt")[0][7] == "road"
    put("legend.txt", b"a,#0a0000\nb,#070000\nc,#010000\nd,#000000\n")
    assert packed("in", "--classes", "legend.txt")[1] == [[3, 2, 1, 0]]


@pytest.mark.parametrize(
    ("values", "text", "classes", "stored"),
    [
        ((0, 1, 2), "0,ignore\n1,road\n2,car", {1: "road", 2: "car"}, [255, 1, 2]),
        ((BLACK, RED), "ignore,#000000\nroof,#c80000", {0: "roof"}, [255, 0]),
        ((0, 1), "0,void\n1,road", {0: "void", 1: "road"}, [0, 1]),
    ],
)
def test_a_legend_can_ignore_any_value(values, text, classes, stored):
    dataset(stripes(*values))
    put("legend.txt", text.encode())
    assert packed("in", "--classes", "legend.txt") == (classes, [stored])


@pytest.mark.parametrize(
    ("values", "text", "stored"),
    [
        ((0, 7, 26), "0,sky\n7,road\n26,car", [255, 7, 26]),
        ((0, 7, 26), "7,road\n26,car", [255, 7, 26]),
        ((BLACK, RED, BLUE), "sky,#000000\nroad,#c80000\ncar,#0000c8", [255, 1, 2]),
        ((BLACK, RED, BLUE), "road,#c80000\ncar,#0000c8", [255, 0, 1]),
    ],
)
def test_only_classes_chooses_from_a_legend(values, text, stored):
    dataset(stripes(*values))
    put("legend.txt", text.encode())
    classes, masks = packed("in", "--classes", "legend.txt", "--only-classes", "road,car")
    assert masks == [stored] and [classes[label] for label in stored[1:]] == ["road", "car"]
