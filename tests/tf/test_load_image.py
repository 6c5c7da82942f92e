"""A new file gets the pixels that training saw."""

import gc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import recordsmith
from recordsmith import DataError, UsageError
from tests.support import frame, image_bytes, make_tree, noise, put, raw_example, records
from tests.tf.helpers import OUT, assert_same, columns, load, make_foreign

pytestmark = pytest.mark.tensorflow

FILE = "images/cat/0.png"


@pytest.fixture
def load_image():
    import recordsmith.tf

    return recordsmith.tf.load_image


@pytest.mark.parametrize(
    ("packing", "options"),
    [
        ({}, {}),
        ({"size": 9, "fit": "cover"}, {"normalize": "per-image"}),
        ({"size": 9, "fit": "contain", "background": "black"}, {"normalize": "unit"}),
        ({"size": (7, 9), "channels": 1, "filter": "area"}, {"central_crop": 0.6}),
        ({"shorter_side": 10, "encoding": "jpeg", "quality": 60}, {"size": 6, "fit": "cover"}),
        ({"encoding": "original"}, {"size": 6, "filter": "area", "central_crop": 0.7}),
        ({"encoding": "original", "exif": "ignore"}, {"size": 20, "fit": "crop-or-pad"}),
        ({"dtype": "uint16", "channels": 4}, {"normalize": (0.4, 0.3), "layout": "CHW"}),
        ({"dtype": "float32", "size": 8}, {"size": 5, "filter": "lanczos"}),
    ],
    ids=str,
)
def test_a_packed_file_equals_the_loaders_tensor(load_image, packing, options):
    turned = Image.Exif()
    turned[0x0112] = 6
    put("images/a/large.jpg", image_bytes(noise(0, (160, 120, 3)), "JPEG"))
    put("images/a/turned.jpg", image_bytes(noise(1, (16, 24, 3)), "JPEG", exif=turned))
    put("images/b/clear.png", image_bytes(noise(2, (12, 15, 4))))
    put("images/b/grey.bmp", image_bytes(noise(3, (11, 11, 1)), "BMP"))
    recordsmith.pack("images", OUT, **packing)
    served = [load_image(f"images/{record['source']}", OUT, **options) for record in records()]
    assert_same(served, [image[None] for image in columns(load(**options))[0]])


def test_takes_a_path_bytes_or_an_array_and_needs_only_the_manifest(tf, load_image, tree):
    recordsmith.pack("images", OUT)
    Path(OUT).unlink()
    pixels = tree["cat/0.png"]
    forms = FILE, Path(FILE), Path(FILE).read_bytes(), pixels, tf.constant(pixels)
    assert_same([load_image(form, OUT) for form in forms], [pixels[None]] * 5)
    assert_same(load_image(pixels[..., 0], "out.manifest.json"), [pixels[..., [0, 0, 0]]])


def test_several_files_are_a_batch(load_image, tree):
    recordsmith.pack("images", OUT)
    files = [FILE, Path("images/dog/1.png").read_bytes(), Path("images/cat/2.png")]
    wanted = np.stack([tree[name] for name in ("cat/0.png", "dog/1.png", "cat/2.png")])
    assert_same([load_image(files, OUT), load_image(files[:1], OUT)], [wanted, wanted[:1]])
    files.append(put("wide.png", image_bytes(noise(0, (8, 9, 3)))))
    with pytest.raises(UsageError, match=r"0\.png is 8×6×3 and wide\.png 8×9×3"):
        load_image(files, OUT)
    assert_same(load_image(files, OUT, size=(8, 6))[:3], np.float32(wanted))


def test_stacked_channels(load_image):
    image = noise(0, (8, 6, 2))
    files = [put(f"images/a/1_{c}.png", image_bytes(image[..., n])) for n, c in enumerate("xy")]
    recordsmith.pack("images", OUT, stack_channels=["x", "y"])
    assert_same([load_image(files, OUT), load_image(image, OUT)], [image[None]] * 2)
    with pytest.raises(UsageError, match="x, y"):
        load_image(files[0], OUT)


def test_records_of_other_writers(load_image):
    images = make_foreign("png", mixed=True)
    options = {"size": 5, "normalize": "per-image"}
    assert_same(load_image(image_bytes(images[0]), OUT, **options), columns(load(**options))[0][:1])


def test_records_of_other_writers_without_train(load_image):
    for split in "val", "test":
        put(f"data/{split}.tfrecords", frame(raw_example(noise(0), 0)))
    assert_same(load_image(noise(1), "data"), [noise(1)])


def test_follows_a_dataset_that_is_packed_again(load_image, tree):
    for size in 4, 12:
        recordsmith.pack("images", OUT, size=size, overwrite=True)
        assert load_image(FILE, OUT).shape == (1, size, size, 3)


@pytest.mark.parametrize(
    ("image", "error", "words"),
    [
        ("nowhere.png", UsageError, "nowhere.png does not exist"),
        ("out.manifest.json", DataError, "out.manifest.json: "),
        ([FILE, b""], DataError, "image 1 of the list: "),
        ([], UsageError, "empty list"),
        (b"", DataError, "the image: "),
        (np.zeros((4, 4, 3)), UsageError, "float64"),
        (np.zeros((1, 4, 4, 3), np.uint8), UsageError, "H×W×C"),
        (None, UsageError, "array"),
        ([[0, 1]], UsageError, "array"),
    ],
)
def test_what_is_no_image(load_image, tree, image, error, words):
    recordsmith.pack("images", OUT)
    with pytest.raises(error, match=words):
        load_image(image, OUT)


def test_many_calls_trace_nothing_and_leave_nothing_behind(tf, load_image, monkeypatch):
    make_tree("images", {"a": 1})
    recordsmith.pack("images", OUT, encoding="jpeg")

    def objects_after(heights):
        for height in heights:
            load_image(noise(0, (height, 9, 3)), OUT, size=8, fit="cover", normalize="per-image")
        gc.collect()
        return len(gc.get_objects())

    before = objects_after(range(1, 6))
    monkeypatch.setattr(tf.Graph, "__init__", lambda *_: pytest.fail("a graph was built"))
    assert objects_after(range(10, 70)) - before < 30
