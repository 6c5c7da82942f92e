"""The keys that slim, the Model Garden and DALI's examples read."""

from pathlib import Path

import numpy as np
import pytest

import recordsmith
from tests.support import image_bytes, noise, parse_features, put, run, unframe

FILES = {
    "cat/colour.jpg": image_bytes(noise(0, (16, 24, 3)), "JPEG"),
    "cat/grey.jpg": image_bytes(noise(1, (16, 24, 1)), "JPEG"),
    "dog/drawn.png": image_bytes(
        np.full((16, 24, 3), 90, np.uint8) + np.arange(24, dtype=np.uint8)[:, None]
    ),
}


@pytest.fixture
def packed():
    for name, content in FILES.items():
        put(f"images/{name}", content)
    options = "--schema", "imagenet", "--label-offset", 1, "--no-shuffle"
    assert run("pack", "images", "out.tfrecords", *options).code == 0
    return unframe(Path("out.tfrecords").read_bytes())


def test_every_image_is_a_colour_jpeg_and_one_that_was_is_kept(packed):
    found = [*map(parse_features, packed)]
    assert [
        one.pop("image/encoded")[0] == file for one, file in zip(found, FILES.values(), strict=True)
    ] == [True, False, False]
    assert found[2] == {
        "image/class/label": [2],
        "image/class/text": [b"dog"],
        "image/filename": [b"dog/drawn.png"],
        "image/format": [b"jpeg"],
        "image/colorspace": [b"RGB"],
        "image/height": [16],
        "image/width": [24],
        "image/channels": [3],
    }


def test_our_commands_read_it_back(packed):
    assert recordsmith.verify("out.tfrecords", strict=True).ok
    assert recordsmith.inspect("out.tfrecords").classes == {1: "cat", 2: "dog"}
    assert [label for _, label in recordsmith.Dataset("out.tfrecords")] == [1, 1, 2]
    recordsmith.unpack("out.tfrecords", "back")
    assert next(Path("back").rglob("colour.jpg")).read_bytes() == FILES["cat/colour.jpg"]
    recordsmith.pack("out.tfrecords", "again.tfrecords", no_shuffle=True)
    assert unframe(Path("again.tfrecords").read_bytes()) == packed
    recordsmith.pack("out.tfrecords", "ours.tfrecords", schema="recordsmith", label_offset=0)
    ours = {
        one["source"][0]: one
        for one in map(parse_features, unframe(Path("ours.tfrecords").read_bytes()))
    }
    assert ours[b"cat/colour.jpg"]["image_raw"] == [FILES["cat/colour.jpg"]]
    assert ours[b"dog/drawn.png"]["label"] == [1]


def test_tensorflow_and_the_loader_read_it(tf, packed):
    import recordsmith.tf

    keys = {
        "image/encoded": tf.io.FixedLenFeature((), tf.string),
        "image/class/label": tf.io.FixedLenFeature((), tf.int64),
    }
    parsed = tf.io.parse_example(packed, keys)
    assert all(
        tf.io.extract_jpeg_shape(one).numpy().tolist() == [16, 24, 3]
        for one in parsed["image/encoded"]
    )
    wanted = [
        tf.io.decode_jpeg(one, dct_method="INTEGER_ACCURATE") for one in parsed["image/encoded"]
    ]
    ((images, labels),) = recordsmith.tf.load("out.tfrecords", batch_size=3).as_numpy_iterator()
    np.testing.assert_array_equal(images, wanted)
    assert labels.tolist() == parsed["image/class/label"].numpy().tolist() == [1, 1, 2]
    assert recordsmith.verify("out.tfrecords", tensorflow=True).ok


@pytest.mark.parametrize(
    "options", [("--schema", "imagenet", "--encoding", "png"), ("--label-offset", -1)]
)
def test_what_cannot_be_written_is_refused(tree, options):
    assert run("pack", "images", "out/", *options).code == 2
