import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import recordsmith
from tests.support import (
    example,
    frame,
    image_bytes,
    make_tree,
    noise,
    put,
    raw_example,
    records,
    run,
    snapshot,
)


def contents(folder):
    """Each split's labels and pixels, in no order."""
    return {
        path.name: sorted(
            (r["label"], r["image"].shape, r["image"].tobytes()) for r in records(path.name, folder)
        )
        for path in Path(folder).glob("*.tfrecords")
    }


def test_folders_come_back_as_they_were():
    images = make_tree("images", {"train/a": 2, "train/b": 2, "test/a": 1})
    recordsmith.pack("images", "out.tfrecords")
    assert run("unpack", "out.tfrecords", "back", "--json").json["records"] == 5
    assert snapshot("back").keys() == images.keys()
    for name, pixels in images.items():
        np.testing.assert_array_equal(Image.open(f"back/{name}"), pixels)


def test_stored_files_come_back_byte_for_byte():
    for number in range(2):
        put(f"images/{number}/a.jpg", image_bytes(noise(number), "JPEG"))
    recordsmith.pack("images", "out.tfrecords", encoding="original")
    Path("back").mkdir()
    recordsmith.unpack("out.tfrecords", "back")
    assert snapshot("back") == snapshot("images")


@pytest.mark.parametrize(
    ("counts", "options", "again"),
    [
        ({"a": 3, "b": 3}, {"dtype": "uint16", "size": 5}, {"dtype": "uint16"}),
        ({"a": 3, "b": 3}, {"dtype": "float32"}, {"dtype": "float32"}),
        (
            {"a": 3, "b": 3},
            {"dtype": "float32", "channels": 4},
            {"dtype": "float32", "channels": 4},
        ),
        ({"a": 3, "b": 3}, {"dtype": "float32", "channels": 1}, {"dtype": "float32"}),
        ({"a": 3, "b": 3}, {"channels": 1}, {}),
        ({"a": 3, "b": 3}, {"classes": "classes.txt"}, {}),
        ({"a": 3, "b": 3}, {"split": {"holdout": 2}}, {}),
        ({"0": 1, "2": 1, "10": 1}, {}, {}),
        ({"0": 1, "2": 1, "10": 1}, {"labels": "index"}, {}),
        ({"train/a": 2, "train/b": 2, "test": 2}, {}, {}),
        ({"train/train": 2, "train/test": 2}, {}, {}),
        ({"A": 1, "a": 1, "b:c": 1, "con": 1}, {}, {}),
        ({"only": 2}, {}, {}),
    ],
)
def test_packing_again_gives_the_same_pixels_and_labels(counts, options, again):
    make_tree("images", counts)
    put("classes.txt", b"b\nunused\na\n")
    first = recordsmith.pack("images", "one/out.tfrecords", **options)
    advice = run("unpack", "one", "back").out
    assert all(f"--{key} {value}" in advice for key, value in again.items())
    second = recordsmith.pack("back", "two/out.tfrecords", **again)
    assert (contents("two"), second.classes) == (contents("one"), first.classes)


@pytest.mark.parametrize(
    ("folder", "options"),
    [
        ("cifar-png", {}),
        ("jpeg-in-image-raw", {}),
        ("base64-pixels", {}),
        ("raw-without-shape", {"shape": "64x64x3"}),
        ("mnist-float-list", {"shape": "28x28x1"}),
    ],
)
def test_public_records_survive_the_round_trip(shared, folder, options):
    source = shared / "tfrecords" / folder
    recordsmith.unpack(source, "back", **options)
    recordsmith.pack("back", "out.tfrecords", dtype="float32" if "float" in folder else "uint8")
    original = sorted(
        (label, image.tobytes()) for image, label in recordsmith.Dataset(source, **options)
    )
    assert sorted((r["label"], r["image_raw"]) for r in records()) == original


odd_names = st.sampled_from(
    [
        b"../../x",
        b"/etc/x",
        b"..",
        b".",
        b"",
        b"C:\\x",
        b"a\0b",
        b"x.png",
        b"X.PNG",
        b"x-2",
        b"\xff",
        b".hidden",
        b"n" * 400,
        b"Thumbs.db",
    ]
)


@settings(max_examples=25)
@given(st.lists(st.tuples(odd_names, odd_names), min_size=1, max_size=8))
def test_no_name_leads_outside_or_over_another_file(tmp_path_factory, names):
    home = tmp_path_factory.mktemp("home")
    payloads = [
        raw_example(
            noise(n), b"c" + label.replace(b"\0", b"")[:150] if n % 2 else b"..", filename=name
        )
        for n, (label, name) in enumerate(names)
    ]
    put(home / "a.tfrecord", frame(*payloads))
    recordsmith.unpack(home / "a.tfrecord", home / "deep/back")
    written = [name for name in snapshot(home) if name.endswith(".png")]
    assert len({name.casefold() for name in written}) == len(names)
    assert all(name.startswith("deep/back/") and name.count("/") == 3 for name in written)
    assert recordsmith.pack(home / "deep/back", home / "out.tfrecords").records == len(names)


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (frame(raw_example(noise(0), 0), raw_example(noise(1), 1))[:-9], 1, "repair"),
        (frame(example({"img_raw": bytes(48), "label": 0})), 2, "4×4×3 uint8"),
        (frame(example({"x": 1})), 1, "--image-key"),
        (b"", 1, "no "),
    ],
    ids=["cut", "no shape", "no image", "empty"],
)
def test_a_failed_unpack_leaves_nothing(content, code, words):
    put("a.tfrecord", content)
    outcome = run("unpack", "a.tfrecord", "back")
    assert (outcome.code, words in outcome.err, os.listdir()) == (code, True, ["a.tfrecord"])


@pytest.mark.parametrize(
    ("classes", "kept"), [(["photos", "labels"], None), (["labels.csv", "classes.txt"], "age")]
)
def test_classes_with_telling_names_come_back_by_the_advised_command(classes, kept):
    samples = [
        {"image": noise(n) // 100, "label": name, "source": f"{name}/0.png", "age": n}
        for n, name in enumerate(classes)
    ]
    recordsmith.pack(samples, "out/", keep_columns=kept)
    advice = run("unpack", "out", "FOLDER").out.rpartition("come back with: recordsmith")[2]
    assert run(*advice.replace("OUTPUT", "again/").split()).code == 0
    assert recordsmith.diff("out", "again").unchanged == 2


def test_a_folder_with_files_is_refused(tree):
    recordsmith.pack("images", "out.tfrecords")
    before = snapshot("images")
    assert (run("unpack", "out.tfrecords", "images").code, snapshot("images")) == (1, before)


def test_a_shard_from_another_pack_is_refused(tree):
    recordsmith.pack("images", "d/")
    recordsmith.pack("images", "other/", classes=put("classes.txt", b"dog\ncat"))
    os.replace("other/dataset.tfrecords", "d/dataset.tfrecords")
    assert (run("unpack", "d", "back").code, Path("back").exists()) == (1, False)


def test_a_stored_file_that_does_not_decode_comes_out_as_it_is():
    files = [image_bytes(noise(0), "JPEG"), image_bytes(noise(1), "JPEG")[:-30]]
    put("a.tfrecord", frame(*(example({"image": file, "label": 0}) for file in files)))
    assert "could not" in run("unpack", "a.tfrecord", "back").out
    assert sorted(snapshot("back/0").values()) == sorted(files)


def test_text_labels_keep_the_numbers_of_their_label_file():
    put("a.tfrecord", frame(raw_example(noise(0), b"cat"), raw_example(noise(1), b"dog")))
    put("labels.txt", b"1 cat\n2 dog\n")
    recordsmith.unpack("a.tfrecord", "back")
    assert recordsmith.pack("back", "out/").classes == ((1, "cat"), (2, "dog"))
