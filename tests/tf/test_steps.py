"""Each deterministic step, against TensorFlow's own operation."""

import numpy as np
import pytest

import recordsmith
from tests.support import frame, image_bytes, noise, put, raw_example
from tests.tf.helpers import OUT, assert_same, columns, load, make_mixed_tree, packed

pytestmark = pytest.mark.tensorflow


@pytest.fixture(params=["one shape", "mixed shapes"])
def images(request):
    """The two take different paths: whole batches with static shapes, or image by image."""
    make_mixed_tree() if request.param == "mixed shapes" else request.getfixturevalue("tree")
    return packed()[0]


@pytest.mark.parametrize("filter", ["bilinear", "nearest", "bicubic", "lanczos", "area"])
def test_resize(tf, images, filter):
    method = "lanczos3" if filter == "lanczos" else filter
    expected = [tf.image.resize(image, (5, 11), method, antialias=True) for image in images]
    assert_same(columns(load(size=(5, 11), filter=filter))[0], expected, 1e-3)


def test_crop_or_pad(tf, images):
    expected = [tf.image.resize_with_crop_or_pad(image, 10, 3) for image in images]
    assert_same(columns(load(size=(10, 3), fit="crop-or-pad"))[0], expected)


def test_contain(tf, images):
    def contained(image):
        scaled = [side * 5 // max(image.shape[:2]) for side in image.shape[:2]]
        resized = tf.image.resize(image, scaled, antialias=True)
        return tf.image.resize_with_crop_or_pad(resized, 5, 5)

    assert_same(columns(load(size=5, fit="contain"))[0], map(contained, images), 1e-3)


def test_cover(tf, images):
    def covered(image):
        scaled = [round(side * 4 / min(image.shape[:2])) for side in image.shape[:2]]
        resized = tf.image.resize(image, scaled, antialias=True)
        return tf.image.resize_with_crop_or_pad(resized, 4, 4)

    assert_same(columns(load(size=4, fit="cover"))[0], map(covered, images), 1e-3)


@pytest.mark.parametrize("fraction", [0.5, 0.7, 1])
def test_central_crop(tf, images, fraction):
    expected = [tf.image.central_crop(image, fraction) for image in images]
    assert_same(columns(load(central_crop=fraction))[0], expected)


def test_the_order_is_crop_resize_normalize_layout(tf, images):
    def expected(image):
        resized = tf.image.resize(tf.image.central_crop(image, 0.6), (3, 5), antialias=True)
        return tf.transpose(tf.image.per_image_standardization(resized), (2, 0, 1))

    data = load(central_crop=0.6, size=(3, 5), normalize="per-image", layout="CHW")
    assert data.element_spec[0].shape == (3, 3, 5)
    assert_same(columns(data)[0], map(expected, images), 1e-5)


def test_per_image_with_constant_and_nearly_constant_images(tf):
    constant = np.full((32, 32, 3), 201, np.uint8)
    nearly = constant.copy()
    nearly[0, 0, 0] += 1
    for number, image in enumerate((constant, constant * 0, nearly, noise(0, constant.shape))):
        put(f"images/a/{number}.png", image_bytes(image))
    expected = [tf.image.per_image_standardization(image) for image in packed()[0]]
    assert_same(columns(load(normalize="per-image"))[0], expected, 1e-3)
    assert_same(columns(recordsmith.Dataset(OUT, normalize="per-image"))[0], expected, 1e-3)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_a_large_constant_image_becomes_zero(dtype):
    put("images/a/0.png", image_bytes(np.full((601, 499, 3), 201, np.uint8)))
    packed(dtype=dtype)
    assert not columns(load(normalize="per-image"))[0][0].any()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
@pytest.mark.parametrize("normalize", ["unit", "per-image", ([0.1, 0.5, 0.9], 0.25)], ids=str)
def test_numpy_and_tensorflow_agree(tree, dtype, normalize):
    packed(dtype=dtype)
    options = {"normalize": normalize, "layout": "CHW"}
    assert_same(columns(load(**options))[0], columns(recordsmith.Dataset(OUT, **options))[0], 1e-5)


@pytest.mark.parametrize("turned", [False, True])
def test_cover_of_a_thin_strip_enlarges_only_its_middle(tf, turned):
    strip = np.zeros((1, 700_000, 3), np.uint8)  # Enlarged whole, it would take 400 GB.
    strip[:, 349_990:350_010] = 10, 20, 30
    put(OUT, frame(raw_example(strip.swapaxes(0, 1) if turned else strip, 0)))
    ((image, _),) = load(size=224, fit="cover")
    np.testing.assert_allclose(image, np.broadcast_to([10, 20, 30], (224, 224, 3)), atol=1e-3)
