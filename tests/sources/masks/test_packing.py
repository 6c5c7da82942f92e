"""Masks follow their pictures, and the options of any other source."""

import io
import threading

import numpy as np
import pytest
from PIL import Image, ImageOps

import recordsmith
from recordsmith.options import FITS
from tests.sources.helpers import refusal
from tests.sources.masks.helpers import (
    MASK_KEY,
    bands,
    dataset,
    pack,
    packed,
    pair,
    stored_mask,
    stripes,
    with_palette,
)
from tests.support import example, frame, image_bytes, noise, put, run

RED, BLUE = (200, 0, 0), (0, 0, 200)


def turned_file(pixels, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return image_bytes(pixels, exif=exif)


def upright(pixels, orientation):
    file = io.BytesIO(turned_file(pixels, orientation))
    return np.asarray(ImageOps.exif_transpose(Image.open(file)))


def fitted_by_pillow(mask, fit):
    """To 36×36, from 12×6 or 6×12; or to 8×8 for crop-or-pad."""
    image, nearest = Image.fromarray(mask), Image.Resampling.NEAREST
    if fit == "stretch":
        return image.resize((36, 36), nearest)
    if fit == "cover":
        return ImageOps.fit(image, (36, 36), nearest)
    if fit == "contain":
        return ImageOps.pad(image, (36, 36), nearest, color=255)
    canvas = Image.new("L", (8, 8), 255)
    canvas.paste(image, ((8 - image.width) // 2, (8 - image.height) // 2))
    return canvas


def every_orientation():
    """Each mask is a fortieth of its picture, so that the two can be compared."""
    pixels = noise(3, (6, 12)) % 5 + 1
    for orientation in range(1, 9):
        put(f"in/images/{orientation}.png", turned_file(pixels * 40, orientation))
        put(f"in/masks/{orientation}.png", image_bytes(upright(pixels, orientation)))
    return pixels


@pytest.mark.parametrize("exif", ["apply", "ignore"])
@pytest.mark.parametrize("fit", FITS)
def test_a_mask_follows_every_orientation_and_fit(fit, exif):
    pixels, size = every_orientation(), 8 if fit == "crop-or-pad" else 36
    _, found = pack("in", "--size", size, "--fit", fit, "--filter", "nearest", "--exif", exif)
    for orientation in range(1, 9):
        record = found[f"images/{orientation}.png"]
        before = upright(pixels, orientation) if exif == "apply" else pixels
        mask, image = stored_mask(record), Image.open(io.BytesIO(record["image/encoded"]))
        assert np.array_equal(mask, fitted_by_pillow(before, fit))
        assert np.array_equal(np.where(mask == 255, 0, mask * 40), image)


def test_a_mask_shrinks_by_nearest_neighbour_whatever_the_filter():
    mask = noise(4, (12, 18)) % 2 * 4
    pair("images/a.jpg", "masks/a.png", mask, mask.shape)
    record = pack("in", "--shorter-side", 4)[1]["images/a.jpg"]
    assert np.array_equal(stored_mask(record), mask[1::3, 1::3])
    assert (record["image/format"], record["image/segmentation/class/format"]) == (b"jpeg", b"png")


def test_a_mask_of_the_stored_size_is_turned_with_its_picture():
    mask = noise(5, (6, 12)) % 3
    put("in/images/a.png", turned_file(noise(1, (6, 12, 3)), 6))
    put("in/masks/a.png", image_bytes(mask))
    assert np.array_equal(stored_mask(pack("in")[1]["images/a.png"]), upright(mask, 6))


def test_a_mask_of_another_size_is_a_bad_image():
    dataset(None, stripes(0, 1, size=(6, 6)))
    assert "is 12 wide and 8 high, but its mask masks/1.png is 6 and 6" in refusal("in")


@pytest.mark.parametrize(("small", "size"), [((4, 6), (12, 18)), ((5, 3), (15, 10))])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_smaller_mask_of_the_same_proportions_is_enlarged(small, size, orientation):
    mask = noise(6, small) % 3
    put("in/images/a.png", turned_file(noise(1, (*size, 3)), orientation))
    put("in/masks/a.png", image_bytes(upright(mask, orientation)))
    expected = upright(
        np.asarray(Image.fromarray(mask).resize(size[::-1], Image.NEAREST)), orientation
    )
    assert np.array_equal(stored_mask(pack("in")[1]["images/a.png"]), expected)


def test_options_choose_and_divide_as_for_any_source():
    dataset(*(stripes(0, 1 + n % 2) for n in range(12)))
    put("bad.txt", b"images/0.png\nimages/1.png\n")
    outcome, found = pack("in", "--exclude", "bad.txt", "--take", 6, "--split", "val=2")
    assert (len(found), outcome.json["left_out"]["excluded"]) == (8, 2)
    assert all(bands(r) == [0, 1 + int(name[7:-4]) % 2] for name, r in found.items())
    assert sorted(bands(r) for r in found.values() if r["split"] == "val") == [[0, 1], [0, 2]]
    assert packed("in", "--only-classes", "2") == ({0: "2"}, [[255, 0]] * 6)


def test_sources_are_joined_by_their_classes_and_one_may_lack_masks():
    pair("a/images/1.png", "a/masks/1.png", stripes(RED))
    pair("b/images/2.png", "b/masks/2.png", stripes(BLUE, RED))
    pair("c/3.png", None)
    outcome, found = pack("train=in/a", "val=in/b", "test=in/c")
    assert [row["name"] for row in outcome.json["classes"]] == ["#0000c8", "#c80000"]
    masks = {record["split"]: bands(record) for record in found.values()}
    assert masks == {"train": [1], "val": [0, 1], "test": [255]}
    assert "no images in train: #0000c8" in outcome.json["warnings"][0]
    assert "test has no masks" in outcome.json["warnings"][1]


def test_an_update_keeps_labels_and_splits():
    dataset(*[stripes(RED)] * 4)
    recordsmith.pack("in", "old/", split={"val": 2}, size=4)
    old = pack("old")[1]
    pair("images/new.png", "masks/new.png", stripes(BLUE, RED))
    found = pack("in", "--like", "old")[1]
    assert bands(found.pop("images/new.png")) == [1, 0]
    assert found == old


def test_a_changed_mask_is_no_unchanged_source():
    dataset(stripes(0, 1))
    assert [recordsmith.pack("in", "out/").status for _ in "12"] == ["written", "unchanged"]
    dataset(stripes(1, 0))
    assert run("pack", "in", "out/").code != 0


def test_records_are_resharded_whole_and_resized_with_their_masks():
    every_orientation()
    recordsmith.pack("in", "old/", exif="ignore")
    assert pack("old", "--shards", 3)[1] == pack("in", "--exif", "ignore")[1]
    resize = "--size", 9, "--fit", "contain"
    assert pack("old", *resize)[1] == pack("in", "--exif", "ignore", *resize)[1]


def test_merged_records_get_one_table_of_classes():
    for name, colours in ("a", [RED]), ("b", [BLUE, RED]):
        pair(f"{name}/images/{name}.png", f"{name}/masks/{name}.png", stripes(*colours))
        recordsmith.pack(f"in/{name}", f"{name}/")
    assert packed("a", "b") == ({0: "#c80000", 1: "#0000c8"}, [[0], [1, 0]])
    put("bad.txt", b"images/a.png")
    assert packed("a", "b", "--exclude", "bad.txt")[1] == [[1, 0]]


def test_other_peoples_masks_are_copied_or_moved_when_asked():
    features = {
        "image/encoded": image_bytes(noise(1, (8, 12, 3)), "JPEG"),
        "image/filename": b"a",
        "image/format": b"jpeg",
        "image/height": 8,
        "image/width": 12,
        MASK_KEY: with_palette(stripes(0, 2, 255), [RED, BLUE] * 128),
        "image/segmentation/class/format": b"png",
    }
    put("theirs.tfrecord", frame(example(features)))
    assert pack("theirs.tfrecord")[1]["a"][MASK_KEY] == features[MASK_KEY]
    assert "--task segmentation" in refusal("theirs.tfrecord", "--size", 3, "--overwrite", code=2)
    record = pack("theirs.tfrecord", "--size", 3, "--task", "segmentation")[1]["a"]
    assert stored_mask(record).tolist() == [[0, 2, 255]] * 3


def test_a_resumed_pack_writes_a_changed_mask_anew():
    dataset(None, None, stripes(0, 1, size=(6, 6)))
    assert run("pack", "in", "out/data", "--shards", 3).code == 1
    put("in/masks/0.png", image_bytes(stripes(1, 0)))
    outcome = run("pack", "in", "out/data", "--shards", 3, "--on-error", "skip")
    assert "kept 2 finished shards" in outcome.out
    firsts = sorted(mask[0, 0] for _, mask in recordsmith.Dataset("out/"))
    assert firsts == [0, 1]


def test_the_first_pass_keeps_to_the_workers_and_tells_its_progress():
    dataset(*[None] * 40)
    calls = []

    def progress(done, total):
        calls.append((done, total, threading.get_ident()))

    recordsmith.pack("in", "out/", workers=1, progress=progress)
    assert [call[:2] for call in calls[:4]] == [(0, 40), (16, 40), (32, 40), (40, 40)]
    assert len({thread for *_, thread in calls[1:4]}) == 1
    assert [done for done, *_ in calls].count(0) == 2
