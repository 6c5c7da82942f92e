import csv
from pathlib import Path

import numpy as np
import pytest

from tests.similarity.pictures import EDITS, pan, photo, saved_again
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
    rows = [row for row in findings() if row["rule"].startswith("near-")]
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
