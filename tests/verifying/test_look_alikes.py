import csv
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from recordsmith.options.shared import CommandOptions
from recordsmith.verifying.cases import cases_of
from tests.similarity.pictures import EDITS, drawing, pan, photo, saved_again, stamped
from tests.support import example, frame, image_bytes, put, run

QUIET = ("--ignore", "mixed-shapes", "--ignore", "imbalance", "--ignore", "unshuffled")


def packed(images, *options):
    for name, image in images.items():
        put(f"images/{name}.png", image_bytes(np.asarray(image.convert("RGB"))))
    assert run("pack", "images", "out/", "--overwrite", *options).code == 0


def findings(*options):
    run("verify", "out", "--findings", "findings.csv", *QUIET, *(options or ["--deep"]))
    with Path("findings.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def cases(*options):
    rows = findings(*options)
    return sorted((r["rule"], Path(r["source"]).stem, Path(r["twin"]).stem) for r in rows)


@pytest.mark.parametrize("options", [(), ("--encoding", "original"), ("--size", 224)], ids=str)
def test_the_largest_stays(options):
    large = {n: photo(n, 240, 180) for n in range(3)}
    images = {f"cat/large{n}": image for n, image in large.items()}
    packed(images | {f"cat/a{n}": image.reduce(2) for n, image in large.items()}, *options)
    assert cases() == [("near-duplicate", f"a{n}", f"large{n}") for n in range(3)]
    assert run("verify", "out", "--strict", *QUIET).code == 0


def reasons():
    """Return the stems of the record that goes and its twin, with the reason for the twin."""
    report = recordsmith.verify("out", deep=True, findings="findings.csv")
    found = (case for case in cases_of(report, CommandOptions()) if case.twin)
    return {(Path(c.row.source).stem, Path(c.row.twin).stem, c.reason) for c in found}


@pytest.mark.parametrize("options", [(), ("--size", 224), ("--dtype", "float32")], ids=str)
def test_a_picture_in_colour_stays_before_its_grey_edit_even_if_that_is_larger(options):
    grey = {f"cat/grey{n}": photo(n).convert("L").resize((200 + 20 * n, 150)) for n in range(3)}
    packed(grey | {f"cat/colour{n}": photo(n) for n in range(3)}, *options)
    assert reasons() == {(f"grey{n}", f"colour{n}", "it is in colour") for n in range(3)}


def test_each_case_says_why_its_twin_stays():
    train = {"a": photo(0), "b": photo(0), "small": photo(1).reduce(2), "large": photo(1)}
    train |= {"soft": photo(2).reduce(2).resize((200, 150)), "sharp": photo(2)}
    train |= {"exact": photo(3), "near": photo(4)}
    test = {"test/cat/t3": photo(3), "test/cat/t4": photo(4).reduce(2)}
    packed({f"train/cat/{name}": image for name, image in train.items()} | test, "--no-shuffle")
    assert reasons() == {
        ("b", "a", "it is the first record with these pixels"),
        ("small", "large", "it has more pixels"),
        ("soft", "sharp", "it has more fine detail"),
        ("exact", "t3", "it is in test, whose results should stay comparable"),
        ("near", "t4", "it is in test, whose results should stay comparable"),
    }


def test_a_sound_picture_in_train_is_not_given_up_for_a_poor_copy_in_test():
    train = {f"train/cat/{n}": photo(n) for n in range(6)}
    packed(train | {"test/cat/dim": photo(0).point(lambda value: value // 4)})
    assert cases() == [("dark", "dim", ""), ("near-leakage", "dim", "0")]
    assert reasons() == {("dim", "0", "it breaks no other rule")}


def test_a_twin_that_gives_way_itself_is_replaced_by_the_one_that_stays():
    small = photo(0).reduce(2)
    copies = {"train/cat/a": small, "train/cat/b": small, "val/cat/c": small}
    packed(copies | {"test/cat/d": photo(0)}, "--no-shuffle")
    assert {case[1:] for case in cases()} == {("a", "d"), ("b", "d"), ("c", "d")}


def test_no_twin_is_named_where_every_copy_goes():
    dim = photo(0).point(lambda value: value // 4)
    copies = {"cat/a": dim, "cat/b": dim, "cat/c": dim.reduce(2)}
    packed(copies | {f"cat/{n}": photo(n) for n in range(1, 10)})
    assert {case[1:] for case in cases()} == {("a", ""), ("b", ""), ("c", "")}
    assert {case[0] for case in cases()} == {"dark", "duplicate", "near-duplicate"}


def test_pack_keeps_a_stamped_drawing_in_the_split_of_its_original():
    originals = {f"cat/{n}": drawing(n, "teal") for n in range(12)}
    copies = {f"{name}-stamped": stamped(image, (10, 208)) for name, image in originals.items()}
    packed(originals | copies, "--split", "val=50%")
    assert [case[0] for case in cases()] == ["near-duplicate"] * 12


def test_the_message_says_if_the_labels_differ():
    one, other = photo(0), photo(1)
    packed({"cat/a": one, "dog/b": one.reduce(2), "cat/c": other, "cat/d": other.reduce(2)})
    assert {row["source"]: row["message"] for row in findings()} == {
        "dog/b.png": "two images in train look alike; the labels differ: dog and cat",
        "cat/d.png": "two images in train look alike",
    }


@pytest.mark.parametrize("larger", ["train", "test"])
def test_in_a_leak_the_copies_in_train_go_even_if_they_are_larger(larger):
    image = photo(0)
    others = {f"{larger}/cat/{n}": photo(n) for n in range(1, 4)}
    copies = {"train/cat/a": image, "train/cat/b": saved_again(image)}
    packed(others | copies | {"test/cat/small": image.reduce(2)})
    assert cases() == [("near-leakage", "a", "small"), ("near-leakage", "b", "small")]
    assert run("verify", "out", "--deep").code == 1
    assert run("verify", "out", "--deep", "--max-leakage", "100%").code == 0
    (case,) = cases("--fail-on", "near-duplicate")
    assert case[0] == "near-duplicate" and set(case[1:]) == {"a", "b"}


def test_every_look_alike_in_test_counts_as_leaked():
    image = photo(0)
    copies = {f"test/cat/{n}": image.resize((200 - 20 * n, 150)) for n in range(3)}
    packed(copies | {f"train/cat/t{n}": saved_again(photo(n)) for n in range(5)})
    assert cases() == [
        ("near-duplicate", "1", "0"),
        ("near-duplicate", "2", "0"),
        ("near-leakage", "t0", "0"),
    ]
    assert "3 of test's 3 images" in run("verify", "out", "--deep").out


def test_the_same_pixels_are_not_reported_twice():
    one, other = photo(0), photo(1)
    train = {"train/cat/a": one, "train/cat/b": one, "train/cat/c": one.reduce(2)}
    packed(train | {"train/cat/d": other, "test/cat/e": other}, "--no-shuffle")
    assert cases() == [("duplicate", "b", "a"), ("leakage", "d", "e"), ("near-duplicate", "c", "a")]


def test_a_picture_is_not_given_up_for_copies_that_a_label_conflict_removes():
    image = photo(0)
    packed({"cat/a": image, "dog/b": image, "cat/small": image.reduce(2)})
    assert {source for _, source, _ in cases()} == {"a", "b"}


@pytest.mark.parametrize("options", [(), ("--size", 224)], ids=str)
def test_one_round_is_enough_and_every_twin_stays(options):
    splits = ("train", "val", "train", "test", "train")
    frames = [*pan(0, 30, step=4), *(edit(photo(1)) for edit in EDITS.values())]
    packed({f"{splits[n % 5]}/cat/{n}": image for n, image in enumerate(frames)}, *options)
    rows = findings()
    removed = {row["source"] for row in rows}
    assert 25 < len(removed) < len(frames) - 3
    assert not removed & {row["twin"] for row in rows}
    packed({}, *options, "--exclude", "findings.csv")
    assert not [case for case in cases() if case[0].startswith("near-")]


def test_other_peoples_records_with_one_that_does_not_decode():
    files = [b"\x89PNG\r\n\x1a\n", *(image_bytes(np.asarray(photo(n))) for n in (0, 1))]
    files.append(image_bytes(np.asarray(photo(1).reduce(2)), "JPEG"))
    put("out/a.tfrecord", frame(*(example({"image/encoded": f, "label": 0}) for f in files)))
    (row,) = (row for row in findings() if row["rule"] == "near-duplicate")
    assert (row["source"][-2:], row["twin"][-2:]) == ("#3", "#2")
