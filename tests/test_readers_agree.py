"""`Dataset`, `tf.load` and the printed reader give what was stored, for every way of storing it."""

import base64
import io
import json

import imagecodecs
import numpy as np
import pytest
from PIL import Image

import recordsmith
from tests.support import example, frame, image_bytes, make_tree, noise, put
from tests.tf.helpers import OUT, PACKINGS, assert_same, columns, load, packed


def npy(array):
    content = io.BytesIO()
    np.save(content, np.ascontiguousarray(array))
    return content.getvalue()


def tensor(array):
    import tensorflow as tf

    return tf.io.serialize_tensor(np.ascontiguousarray(array)).numpy()


def planes(image):
    return image.transpose(2, 0, 1)


def sized(image, value):
    return {"image": value, "height": image.shape[0], "width": image.shape[1]}


def jpeg(image):
    return image_bytes(image, "JPEG")


def pillows(file):
    return np.atleast_3d(np.asarray(Image.open(io.BytesIO(file))))


def same(image):
    return image


def signed(dtype):
    return lambda image: (image.astype(int) - 128).astype(dtype)


FIRST, BGR = {"channels_first": True}, {"bgr": True}
# The features of an image; the options that they need; and the array to expect.
STORED = {
    "raw": (lambda p: sized(p, p.tobytes()), {}, same),
    "shape list": (lambda p: {"image": p.tobytes(), "shape": list(p.shape)}, {}, same),
    "two sides": (
        lambda p: {"image": p[..., 0].tobytes(), "shape": list(p.shape[:2])},
        {},
        lambda p: p[..., :1],
    ),
    "int list": (lambda p: sized(p, p.ravel().tolist()), {}, same),
    "float list": (lambda p: sized(p, (p.ravel() / 4).tolist()), {}, lambda p: np.float32(p / 4)),
    "base64": (lambda p: sized(p, base64.b64encode(p.tobytes())), {}, same),
    "int8": (lambda p: sized(p, signed("i1")(p).tobytes()), {"dtype": "int8"}, signed("i1")),
    "int16": (lambda p: sized(p, signed("i2")(p).tobytes()), {"dtype": "int16"}, signed("i2")),
    "planes": (lambda p: sized(p, planes(p).tobytes()), FIRST, same),
    "planes by their shape": (
        lambda p: {"image": planes(p).tobytes(), "shape": list(planes(p).shape)},
        {},
        same,
    ),
    "four planes": (
        lambda p: {"image": npy(planes(np.dstack([p, p[..., 0]])))},
        {},
        lambda p: np.dstack([p, p[..., 0]]),
    ),
    "planes in a list": (lambda p: sized(p, planes(p).ravel().tolist()), FIRST, same),
    "bgr": (lambda p: sized(p, p[..., ::-1].tobytes()), BGR, same),
    "bgr planes": (lambda p: sized(p, planes(p[..., ::-1]).tobytes()), FIRST | BGR, same),
    "tensor": (lambda p: {"image": tensor(p)}, {}, same),
    "tensor of planes": (lambda p: {"image": tensor(planes(p))}, {}, same),
    "grey tensor": (lambda p: {"image": tensor(p[..., 0])}, {}, lambda p: p[..., :1]),
    "npy": (lambda p: sized(p, npy(p)), {}, same),
    "npy of float planes": (lambda p: {"image": npy(np.float32(planes(p)))}, {}, np.float32),
    "grey npy": (lambda p: {"image": npy(p[..., 0])}, {}, lambda p: p[..., :1]),
    "png": (lambda p: {"image/encoded": image_bytes(p)}, {}, same),
    "grey png": (lambda p: {"image": image_bytes(p[..., :1])}, {}, lambda p: p[..., :1]),
    "png with alpha": (lambda p: {"image": image_bytes(np.dstack([p, p[..., 0]]))}, {}, same),
    "16-bit png": (
        lambda p: {"image": imagecodecs.png_encode(p * np.uint16(251))},
        {},
        lambda p: p * np.uint16(251),
    ),
    "base64 png": (lambda p: {"image": base64.b64encode(image_bytes(p))}, {}, same),
    "jpeg": (lambda p: {"image": jpeg(p)}, {}, lambda p: pillows(jpeg(p))),
    "grey jpeg": (lambda p: {"image": jpeg(p[..., 0])}, {}, lambda p: pillows(jpeg(p[..., 0]))),
}
NAMES = [b"cat", "dög".encode(), b"it's"]
LABELS = {
    "int64": lambda n: n,
    "float": float,
    "text": NAMES.__getitem__,
    "one-hot ints": lambda n: np.eye(3, dtype=int)[n].tolist(),
    "one-hot floats": lambda n: np.eye(3)[n].tolist(),
}


def readings(dataset, split="train", lookups=2, **options):
    scope = {"__name__": "reader"}
    exec(recordsmith.inspect(dataset, code=True, **options).code, scope)
    data = recordsmith.Dataset(dataset, split=split, **options)
    yield columns(data)
    for _ in range(lookups):  # The second lookup of a record takes a quicker way.
        yield columns(data[index] for index in range(len(data)))
    yield columns(load(dataset, split=split, **options))
    yield columns(scope["load"](split))


@pytest.mark.parametrize("mixed", [False, True], ids=["one shape", "mixed shapes"])
@pytest.mark.parametrize("way", STORED)
def test_every_way_of_storing_an_image(tf, way, mixed):
    features, options, expected = STORED[way]
    images = [noise(n, (10 + n * mixed, 6, 3)) for n in range(3)]
    put(OUT, frame(*(example(features(image) | {"label": n}) for n, image in enumerate(images))))
    wanted = list(map(expected, images))
    for found, labels in readings(OUT, **options):
        assert_same(found, wanted)
        assert labels == [0, 1, 2]
    assert recordsmith.verify(OUT, **options).ok


@pytest.mark.parametrize("way", LABELS)
def test_every_way_of_storing_a_label(tf, way):
    image = sized(noise(0), noise(0).tobytes())
    put("train.tfrecord", frame(*(example(image | {"label": LABELS[way](n)}) for n in (2, 1, 2))))
    put("val.tfrecord", frame(example(image | {"label": LABELS[way](0)})))
    put("test.tfrecord", frame(example(image)))
    for split, wanted in {"train": [2, 1, 2], "test": [-1]}.items():
        for _, labels in readings(".", split):
            assert (labels, type(labels[0])) == (wanted, int)


NAN = float("nan")
# The columns of a table; each row's cells; the options of `pack`; and the targets to expect.
TARGETS = {
    "0/1 columns": ("a,b,c", ["1,0,1", "0,0,0", "0,1,0"], {}, [[1, 0, 1], [0, 0, 0], [0, 1, 0]]),
    "lists": (
        "tags",
        ["", "3 0", "1"],
        {"task": "multi-label"},
        [[0] * 4, [1, 0, 0, 1], [0, 1, 0, 0]],
    ),
    "one number": ("age", ["0", "1.5", "-2"], {"task": "regression"}, [[0], [1.5], [-2]]),
    "numbers": ("x,y", ["0,0", "1,.5", "3,4"], {"task": "regression"}, [[0, 0], [1, 0.5], [3, 4]]),
}


@pytest.mark.parametrize("encoding", ["raw", "png"])
@pytest.mark.parametrize("way", TARGETS)
def test_every_kind_of_target(tf, way, encoding):
    header, cells, options, wanted = TARGETS[way]
    make_tree(".", {"photos": 4})
    rows = [f"photos/{n}.png,train,{row}" for n, row in enumerate(cells)]
    unlabelled = "photos/3.png,test," + "," * header.count(",")
    put("table.csv", "\n".join([f"file,split,{header}", *rows, unlabelled]).encode())
    options = options | {"label_column": header, "encoding": encoding, "shuffle": False}
    recordsmith.pack("table.csv", OUT, **options)
    for split, targets in {"train": wanted, "test": [[NAN] * len(wanted[0])]}.items():
        for _, found in readings(OUT, split):
            np.testing.assert_array_equal(found, targets)
    assert recordsmith.Dataset(OUT)[0][1].dtype == np.float32
    batches = load(batch_size=3, drop_remainder=True)
    assert batches.element_spec[1] == tf.TensorSpec([3, len(wanted[0])], tf.float32)
    assert columns(batches)[1] == [wanted]


@pytest.mark.parametrize("way", ["raw", "png", "npy", "base64"])
def test_large_images(tf, way):
    images = [noise(n, (120, 120, 3)) for n in range(2)]
    put(OUT, frame(*(example(STORED[way][0](image)) for image in images)))
    assert_same(columns(recordsmith.Dataset(OUT))[0], images)
    assert_same([recordsmith.Dataset(OUT)[1][0]], images[1:])
    assert recordsmith.unpack(OUT, "back").records == recordsmith.verify(OUT, strict=True).records


def test_text_labels_take_the_numbers_of_their_label_file(tf):
    put(OUT, frame(*(example({"image": image_bytes(noise(0)), "label": name}) for name in NAMES)))
    put("labels.txt", b"\n".join(reversed(NAMES)))
    assert [labels for _, labels in readings(OUT)] == [[2, 1, 0]] * 5


def test_a_text_label_that_its_file_lists_twice(tf):
    put(OUT, frame(example({"image": image_bytes(noise(0)), "label": b"crane"})))
    put("labels.txt", b"crane\ncat\ncrane")
    assert [labels for _, labels in readings(OUT)] == [[2]] * 5


def test_planes_that_a_tfds_folder_declares(tf):
    put(OUT, frame(example({"image": planes(noise(0)).tobytes(), "label": 0})))
    tensor = {"tensor": {"shape": {"dimensions": [3, 8, 6]}, "dtype": "uint8"}}
    put("features.json", json.dumps({"featuresDict": {"features": {"image": tensor}}}).encode())
    for found, _ in readings(OUT):
        assert_same(found, [noise(0)])


@pytest.mark.parametrize("packing", PACKINGS)
def test_every_way_of_packing(tf, tree, packing):
    images, wanted = packed(**PACKINGS[packing])
    for found, labels in readings(OUT, lookups=0 if "compression" in PACKINGS[packing] else 2):
        assert_same(found, images)
        assert labels == wanted
