"""Each part gives what TensorFlow's own operation would, with a draw of its own for each image."""

import itertools

import numpy as np
import pytest

from recordsmith import UsageError
from tests.support import noise
from tests.tf.helpers import assert_same, columns, load, packed

pytestmark = pytest.mark.tensorflow

BATCH = noise(0, (400, 8, 6, 3)).astype(np.float32)
SEED = (1, 2)


@pytest.fixture
def parts():
    import recordsmith.tf

    return recordsmith.tf


def augmented(**options):
    return columns(load(batch_size=12, **options))[0]


@pytest.mark.parametrize("padding", [0, 1, 2])
def test_crop_takes_every_window_of_the_padded_image(parts, padding):
    padded = np.pad(BATCH, [(0, 0), (padding, padding), (padding, padding), (0, 0)])
    cropped = parts.RandomCrop(padding)(BATCH, SEED).numpy()
    corners = itertools.product(range(2 * padding + 1), repeat=2)
    matches = [(padded[:, y : y + 8, x : x + 6] == cropped).all((1, 2, 3)) for y, x in corners]
    assert np.any(matches, 0).all(), "an image is no window"
    assert np.any(matches, 1).all(), "a window is never drawn"


def test_flip_mirrors_about_half(parts):
    flipped = parts.Flip()(BATCH, SEED).numpy()
    kept, mirrored = ((flipped == one).all((1, 2, 3)) for one in (BATCH, BATCH[:, :, ::-1]))
    assert (kept ^ mirrored).all()
    assert 0.4 < mirrored.mean() < 0.6


def test_brightness(tf, parts):
    result = parts.Brightness()(BATCH, SEED).numpy()
    deltas = (result - BATCH).mean((1, 2, 3))
    assert_same(result, map(tf.image.adjust_brightness, BATCH, deltas), 1e-3)
    assert np.allclose(np.quantile(deltas, [0, 0.5, 1]), [-63, 0, 63], atol=[2, 9, 2])


def test_contrast(tf, parts):
    result = parts.Contrast()(BATCH, SEED).numpy()
    factors = result[..., 0].std((1, 2)) / BATCH[..., 0].std((1, 2))
    assert_same(result, map(tf.image.adjust_contrast, BATCH, factors), 1e-3)
    assert np.allclose(np.quantile(factors, [0, 0.5, 1]), [0.2, 1, 1.8], atol=[0.03, 0.1, 0.03])


def test_cifar_is_its_four_parts_and_comes_before_normalizing(tf, parts, tree):
    packed()
    four = [parts.RandomCrop(4), parts.Flip(), parts.Brightness(63), parts.Contrast(0.2, 1.8)]
    expected = map(tf.image.per_image_standardization, augmented(augment=four, seed=3))
    assert_same(augmented(augment="cifar", seed=3, normalize="per-image"), expected, 1e-4)


def test_draws_are_new_each_epoch_and_repeat_by_seed(tree):
    packed()

    def three_epochs(seed):
        data = load(augment="cifar", seed=seed, batch_size=12, epochs=2)
        return [batch.tobytes() for batch in (*columns(data)[0], columns(data)[0][0])]

    epochs = three_epochs(0)
    assert epochs == three_epochs(0)
    assert len({*epochs, *three_epochs(1)}) == 6


def test_two_parts_of_a_kind_draw_apart(parts, tree):
    images, _ = packed()
    assert not np.array_equal(augmented(augment=[parts.Flip()] * 2, seed=0)[0], images)


@pytest.mark.parametrize(("dtype", "white"), [("uint8", 255), ("uint16", 65535), ("float32", 1)])
def test_parts_see_0_to_255_whatever_is_stored(parts, tree, dtype, white):
    images = np.float32(packed(dtype=dtype)[0])
    (inverted,) = augmented(augment=[parts.RandomCrop(0), lambda images, seed: 255 - images])
    assert_same(inverted, white - images, white * 1e-6)
    (moved,) = augmented(augment=[parts.RandomCrop(0), parts.Flip()])
    assert_same(np.sort(moved, 2), np.sort(images, 2))


@pytest.mark.parametrize("form", ["function", "object", "subclass"])
def test_a_users_part_may_branch_on_a_tensor(tf, parts, tree, form):
    def invert_if_bright(images, seed):
        if tf.reduce_max(images) > 100:
            images = 255 - images
        return images

    class Invert(parts.Flip if form == "subclass" else object):
        def __call__(self, images, seed):
            return invert_if_bright(images, seed)

    images, _ = packed()
    part = invert_if_bright if form == "function" else Invert()
    assert_same(augmented(augment=part)[0], 255 - np.float32(images))


def test_a_users_part_may_change_the_shape_and_call_keras_and_ours(tf, parts, tree):
    packed()
    crop = tf.keras.layers.RandomCrop(4, 5)
    own = [lambda images, seed: parts.Flip()(crop(images, training=True), seed), parts.Contrast()]
    assert augmented(augment=own)[0].shape == (12, 4, 5, 3)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("RandomCrop", [-1]),
        ("RandomCrop", [None]),
        ("Brightness", [-1]),
        ("Brightness", ["much"]),
        ("Contrast", [2, 1]),
        ("Contrast", [0, np.inf]),
    ],
)
def test_wrong_values(parts, name, values):
    with pytest.raises(UsageError):
        getattr(parts, name)(*values)


def test_what_is_no_part(tf, parts, tree):
    packed()
    for wrong in parts.Flip, tf.image.flip_up_down, tf.keras.layers.RandomFlip():
        with pytest.raises(UsageError, match=r"\(images, seed\)"):
            load(augment=[wrong])
