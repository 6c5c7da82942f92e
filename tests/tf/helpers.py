"""Datasets of each kind that the loaders take, and what they should give."""

import base64

import imagecodecs
import numpy as np

import recordsmith
from tests.support import example, frame, image_bytes, make_tree, noise, put, records

OUT = "out.tfrecords"

PACKINGS = {
    "raw": {},
    "shards": {"shards": 5},
    "gzip": {"compression": "gzip", "shards": 2},
    "zlib": {"compression": "zlib"},
    "grey": {"channels": 1},
    "rgba": {"channels": 4},
    "uint16": {"dtype": "uint16"},
    "float32": {"dtype": "float32"},
    "png": {"encoding": "png"},
    "png-rgba": {"encoding": "png", "channels": 4},
    "jpeg": {"encoding": "jpeg"},
    "jpeg-grey": {"encoding": "jpeg", "channels": 1},
    "original": {"encoding": "original"},
}


def packed(**options):
    """Packs the folder `images`. Gives the images and the labels as the shards hold them."""
    recordsmith.pack("images", OUT, **options)
    stored = records()
    return [record["image"] for record in stored], [record["label"] for record in stored]


def make_mixed_tree():
    make_tree("images", {"tall": 2}, (13, 6, 3))
    make_tree("images", {"wide": 2}, (7, 18, 3))


def make_numbered(count, **options):
    """Packs `count` images, each with a label of its own."""
    make_tree("images", dict.fromkeys(map(str, range(count)), 1), (2, 2, 1))
    return packed(**options)[1]


def _sides(image):
    return {"height": image.shape[0], "width": image.shape[1]}


_IMAGE_FEATURES = {
    "raw": lambda image: {"image_raw": image.tobytes(), "depth": 3, **_sides(image)},
    "shape-feature": lambda image: {"image": image.tobytes(), "shape": list(image.shape)},
    "int-list": lambda image: {"image": image.ravel().tolist(), **_sides(image)},
    "float-list": lambda image: {"image": (image.ravel() * 1.0).tolist(), **_sides(image)},
    "png": lambda image: {"image/encoded": image_bytes(image)},
    "png-alpha": lambda image: {"image": image_bytes(np.dstack([image, image[..., 0]]))},
    "png-16": lambda image: {"image": imagecodecs.png_encode(image * np.uint16(257))},
    "base64": lambda image: {"image": base64.b64encode(image.tobytes()), **_sides(image)},
    "base64-png": lambda image: {"image": base64.b64encode(image_bytes(image))},
}
FOREIGN_FORMS = list(_IMAGE_FEATURES)


def make_foreign(form, *, mixed):
    """Writes OUT as another tool would, labelled 0 to 3. Gives the images."""
    images = [noise(seed, (8 + seed * mixed, 6, 3)) for seed in range(4)]
    features = ({**_IMAGE_FEATURES[form](image), "label": n} for n, image in enumerate(images))
    put(OUT, frame(*map(example, features)))
    if form == "png-16":
        return [image * np.uint16(257) for image in images]
    return [image.astype(np.float32) for image in images] if form == "float-list" else images


def load(dataset=OUT, **options):
    import recordsmith.tf

    return recordsmith.tf.load(dataset, **options)


def columns(pairs):
    """The images and the labels of either loader, as two lists."""
    pairs = [(np.asarray(image), np.asarray(label).tolist()) for image, label in pairs]
    return [image for image, _ in pairs], [label for _, label in pairs]


def assert_same(actual, expected, atol=0.0):
    """Equal in number, shape and type, and in value within `atol`."""
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_allclose(np.asarray(one), np.asarray(other), 0, atol, strict=True)
