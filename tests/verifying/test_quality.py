import csv
import functools
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import recordsmith
from tests.similarity.pictures import drawing
from tests.support import example, frame, image_bytes, noise, put, raw_example, run

KINDS = ("dark", "overexposed", "blurred", "low-information", "odd-size", "odd-aspect")
RULES = (*KINDS, "scrambled")


@functools.cache
def scene(seed, height=72, width=96):
    """Sharp discs on a smooth ground, with a little grain."""
    random = np.random.default_rng(seed)
    ground = Image.fromarray(random.integers(0, 220, (4, 5, 3), np.uint8))
    picture = ground.resize((width, height), Image.Resampling.BILINEAR)
    for _ in range(25):
        x, y, side = random.random(3) * (width, height, min(height, width) / 3)
        colour = tuple(random.integers(0, 245, 3).tolist())
        ImageDraw.Draw(picture).ellipse((x, y, x + side, y + side), colour)
    return np.asarray(picture) + random.integers(0, 4, (height, width, 3), np.uint8)


def scenes(count=12, *sides):
    return [scene(seed, *sides) for seed in range(count)]


def blurred(pixels):
    return np.asarray(Image.fromarray(pixels).filter(ImageFilter.GaussianBlur(3)))


def spoiled(kind):
    pixels = scene(100 + KINDS.index(kind))
    return {
        "dark": pixels // 5,
        "overexposed": (pixels * 3.0).clip(0, 255).astype(np.uint8),
        "blurred": blurred(pixels),
        "low-information": noise(0, pixels.shape) // 32 + 140,
        "odd-size": pixels[::6, ::6],
        "odd-aspect": pixels[:14],
    }[kind]


def write(pictures):
    put("data.tfrecord", frame(*(raw_example(pixels, 0) for pixels in pictures)))


def rows(dataset="data.tfrecord", *flags):
    run("verify", dataset, *flags, "--findings", "findings.csv")
    with Path("findings.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row for row in csv.DictReader(file) if row["rule"] in RULES]


def named(pictures, *flags):
    write(pictures)
    found = rows("data.tfrecord", "--dtype", pictures[0].dtype.name, *(flags or ["--deep"]))
    return sorted((int(row["record"]), row["rule"]) for row in found)


def planes(pixels):
    return pixels.transpose(2, 0, 1).reshape(pixels.shape)


def swapped(pixels):
    return pixels.reshape(pixels.shape[1], pixels.shape[0], -1)


FORMS = {
    "uint8": lambda x: x,
    "uint16": lambda x: x * np.uint16(257),
    "12 bits": lambda x: x * np.uint16(16),
    "int16": lambda x: x * np.int16(12) - np.int16(1024),
    "0 to 1": lambda x: x / np.float32(255),
    "0 to 255": lambda x: x.astype(np.float32),
    "-1 to 1": lambda x: (x / 127.5 - 1).astype(np.float16),
    "standardized": lambda x: (x / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225),
    "grey": lambda x: x[..., 1:2],
    "grey and alpha": lambda x: np.dstack([x[..., 1], np.full_like(x[..., 1], 255)]),
    "alpha": lambda x: np.dstack([x, np.full_like(x[..., 1], 255)]),
    "six bands": lambda x: np.dstack([x, x // 2]),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_fault_is_named_once_in_any_type(form):
    pictures = [*map(spoiled, KINDS), *scenes()]
    assert named([*map(FORMS[form], pictures)]) == [*enumerate(KINDS)]


@pytest.mark.parametrize("options", [{}, {"encoding": "original"}, {"dtype": "float32"}])
def test_our_own_records_are_named_by_source(options):
    for name, pixels in [*enumerate(scenes()), *((kind, spoiled(kind)) for kind in KINDS)]:
        put(f"images/a/{name}.jpg", image_bytes(pixels, "JPEG", quality=95))
    recordsmith.pack("images", "out.tfrecords", **options)
    found = {row["source"]: row["rule"] for row in rows("out.tfrecords", "--deep")}
    assert found == {f"a/{kind}.jpg": kind for kind in KINDS}
    assert recordsmith.verify("out.tfrecords", strict=True, ignore="mixed-shapes").ok


@pytest.mark.parametrize("kind", KINDS)
def test_a_rule_works_alone(kind):
    assert named([*map(spoiled, KINDS), *scenes()], "--fail-on", kind) == [
        (KINDS.index(kind), kind)
    ]
    assert not recordsmith.verify("data.tfrecord", fail_on=kind).ok


def test_a_lesser_fault_is_not_hidden_from_the_rule_that_is_asked_for():
    pictures = [blurred(scene(50)) // 4, *scenes()]
    assert named(pictures) == [(0, "dark")]
    assert named(pictures, "--deep", "--fail-on", "blurred") == [(0, "blurred")]
    assert named(pictures, "--deep", "--ignore", "dark") == [(0, "blurred")]


def test_one_colour_is_left_to_constant_image_but_a_small_mark_is_not():
    black, marked = np.zeros((2, 72, 96, 3), np.uint8)
    marked[:] = 255
    marked[30:36, 40:50] = 0
    assert named([black, black + 255, marked, *scenes()]) == [(2, "low-information")]


@pytest.mark.parametrize("kind", KINDS)
def test_what_many_pictures_share_is_not_odd(kind):
    assert named([*[spoiled(kind)] * 5, *scenes(6)]) == []


def test_a_white_backdrop_is_not_overexposure():
    product = np.full((72, 96, 3), 255, np.uint8)
    product[20:50, 36:60] = scene(50)[20:50, 36:60]
    assert named([product, *scenes()]) == []


def studio_shot(rows, columns, channels):
    shot = np.full((72, 96, 3), 255, np.uint8)
    shot[rows, columns] = scene(50)[rows, columns, channels]
    return shot


def sunset():
    y, x = np.indices((72, 96))
    light = 900 * np.exp(-np.hypot((x - 48) / 2, y - 36) / 22)[..., None] * (1, 0.6, 0.2)
    light[52:] *= 0.05
    return (light + noise(0, light.shape) // 64).clip(0, 255).astype(np.uint8)


def comic():
    """Return a white speech bubble before flat colours, which fill the frame."""
    image = Image.new("RGB", (96, 72), "teal")
    ImageDraw.Draw(image).rectangle((0, 40, 96, 72), "brown")
    ImageDraw.Draw(image).ellipse((10, 2, 80, 44), "white", "black")
    return np.asarray(image)


def on_orange(paint):
    paint(ImageDraw.Draw(image := Image.new("RGB", (96, 72), (230, 130, 40))))
    return np.asarray(image)


GOOD = {
    "drawings": lambda: [np.asarray(drawing(n, size=(96, 72))) for n in range(4)],
    "grey portrait": lambda: [studio_shot(slice(25, 72), slice(26, 70), [1, 1, 1])],
    "subject at the side": lambda: [studio_shot(slice(10, 72), slice(0, 50), [0, 1, 2])],
    "sunset": lambda: [sunset()],
    "comic": lambda: [comic()],
    "white thing": lambda: [on_orange(lambda pen: pen.ellipse((20, 10, 76, 62), "white"))],
    "slim subject": lambda: [on_orange(lambda pen: pen.ellipse((38, 20, 58, 50), (150, 90, 60)))],
    "line drawing": lambda: [on_orange(lambda pen: pen.ellipse((25, 15, 70, 55), None, "black"))],
}


@pytest.mark.parametrize("form", ["uint8", "0 to 1"])
@pytest.mark.parametrize("kind", GOOD)
def test_pictures_whose_white_or_plain_ground_is_meant_are_not_named(kind, form):
    pictures = [spoiled("overexposed"), *GOOD[kind](), *scenes()]
    assert named([*map(FORMS[form], pictures)]) == [(0, "overexposed")]


def test_a_photograph_that_is_burnt_all_round_has_no_backdrop():
    washed_out = np.full((72, 96, 3), 255, np.uint8)
    washed_out[10:62, 10:86] = (scene(50)[10:62, 10:86] * (2, 1, 1.5) + (120, 200, 0)).clip(0, 255)
    assert named([washed_out, *scenes()]) == [(0, "overexposed")]


def test_a_thin_stroke_among_other_strokes_is_not_flat():
    strokes = np.zeros((9, 32, 32, 1), np.uint8)
    strokes[0, 8:24, 15] = strokes[1:, 8:24, 15] = strokes[1:, 15, 4:28] = 255
    assert named([*strokes]) == []


def test_a_dim_thing_among_things_on_black_is_not_dark():
    things = [np.pad(x[::2, ::2], ((12, 12), (16, 16), (0, 0))) for x in scenes()]
    assert named([things[0] // 4, *things[1:]]) == []


@pytest.mark.parametrize("count", [4, 5, 7, 12, 40])
def test_excluding_what_was_found_makes_no_new_outliers(count):
    # On a slope of brightness, any limit that moves will name more.
    gains = np.linspace(0.1, 1, count) ** 2
    pictures = [scene(n) * gain for n, gain in enumerate(gains)]
    found = dict(named(pictures))
    assert 0 < len(found) < count
    assert named([pixels for n, pixels in enumerate(pictures) if n not in found]) == []


@pytest.mark.parametrize("shape", [(1, 1, 1), (1, 300, 3), (2, 2, 4), (8, 3000, 1), (9, 8, 3)])
def test_any_shape_can_be_measured(shape):
    assert named([noise(seed, shape) for seed in range(2)]) == []
    assert {*RULES} <= {*recordsmith.verify("data.tfrecord", deep=True).checked}


def test_huge_and_missing_values_do_not_disturb_the_rest():
    pictures = [x / 255 for x in (scene(50), scene(51), spoiled("dark"), *scenes())]
    pictures[0][3, 3], pictures[1] = np.nan, pictures[1] * 1e300
    assert named(pictures) == [(2, "dark")]


@pytest.mark.parametrize(
    ("scramble", "flag"), [(planes, "with --channels-first"), (swapped, "with --shape 72x96x3")]
)
def test_a_few_scrambled_records_are_named(scramble, flag):
    assert named([*scenes(5), scramble(scene(50))]) == [(5, "scrambled")]
    [row] = rows("data.tfrecord", "--fail-on", "scrambled")
    assert flag in row["message"]
    assert row["source"] == "data.tfrecord#5"


@pytest.mark.parametrize(
    ("scramble", "given"),
    [
        (planes, []),
        (swapped, []),
        (lambda x: swapped(planes(x)), []),
        (lambda x: x, ["--channels-first"]),
        (lambda x: swapped(planes(x)), ["--channels-first"]),
    ],
)
def test_a_misread_dataset_loses_no_record_and_the_advice_mends_it(scramble, given):
    pictures = [spoiled("dark"), *scenes(6)]
    write(map(scramble, pictures))
    [row] = rows("data.tfrecord", "--deep", *given)
    assert (row["rule"], row["source"]) == ("scrambled", "")
    flags = [flag for flag in given if f"without {flag}" not in row["message"]]
    flags += " ".join(re.findall(r"with (--shape \S+|--\S+)", row["message"])).split()
    assert [row["rule"] for row in rows("data.tfrecord", "--deep", *flags)] == ["dark"]
    assert run("unpack", "data.tfrecord", "images", *flags).code == 0
    unpacked = {Image.open(path).tobytes() for path in Path("images").rglob("*.png")}
    assert unpacked == {pixels.tobytes() for pixels in pictures}


def test_swapped_sides_of_many_sizes_are_for_the_writer_to_mend():
    write(swapped(scene(n, 60 + n, 96)) for n in range(4))
    [row] = rows("data.tfrecord", "--deep")
    assert "swap the height and width that their writer stores" in row["message"]


def test_a_shape_given_the_wrong_way_round_is_noticed():
    put("data.tfrecord", frame(*(example({"image": x[..., 0].tobytes()}) for x in scenes(3))))
    [row] = rows("data.tfrecord", "--deep", "--shape", "96x72x1", "--dtype", "uint8")
    assert "--shape 72x96x1" in row["message"]


@pytest.mark.parametrize("shape", [(8, 9, 3), (12, 8, 1), (32, 32, 3), (40, 60, 4)])
def test_noise_is_not_scrambled(shape):
    assert named([noise(seed, shape) for seed in range(200)], "--fail-on", "scrambled") == []


def test_stripes_ramps_and_grey_in_colour_are_not_scrambled():
    y, x = np.indices((48, 96, 3))[:2]
    drawn = [y * 5, x * 2, x + y, y // 4 % 2 * 255, x // 4 % 2 * 255, (x // 8 + y // 8) % 2 * 255]
    pictures = [*(one.astype(np.uint8) for one in drawn), scene(0, 48, 96)[..., [1, 1, 1]]]
    assert named(pictures, "--fail-on", "scrambled") == []


def test_our_own_scrambled_records_are_mended_at_their_source():
    def repacked(folder, *flags):
        run("unpack", "data.tfrecord", folder, *flags)
        recordsmith.pack(folder, f"{folder}.tfrecords")
        return rows(f"{folder}.tfrecords", "--deep")

    write(map(planes, scenes(3)))
    [row] = repacked("first")
    assert (row["rule"], row["source"]) == ("scrambled", "")
    assert row["message"].endswith("TFRecords, read those with --channels-first")
    assert repacked("second", "--channels-first") == []
