"""`RandomResizedCrop`, on pictures whose pixels say where they lie."""

import numpy as np
import pytest

from recordsmith import UsageError
from tests.support import image_bytes, noise, put
from tests.tf.helpers import assert_same, columns, load, packed

pytestmark = pytest.mark.tensorflow

SIZE = (16, 12)


def ramps(height, width):
    """Red rises from 0 to 255 downwards, and green to the right."""
    rows, across = np.mgrid[:height, :width] + 0.5
    return np.uint8(np.rint(255 * np.dstack([rows / height, across / width, rows * 0])))


def extents(images):
    """Each crop's share of the height and of the width, which is negative where it is flipped."""
    # The outermost pixels are left out, since a filter treats them differently.
    downwards = (images[:, -2, :, 0] - images[:, 1, :, 0]).mean(1) / (images.shape[1] - 3)
    rightwards = (images[:, :, -2, 1] - images[:, :, 1, 1]).mean(1) / (images.shape[2] - 3)
    return downwards * images.shape[1] / 255, rightwards * images.shape[2] / 255


def pack_copies(sides, format="PNG", **options):
    for number in range(40):
        side = sides[number % len(sides)]
        put(f"images/a/{number}.{format}", image_bytes(ramps(side, side), format, quality=98))
    packed(**options)


@pytest.mark.parametrize(
    ("sides", "format", "encoding"),
    [
        ([64], "PNG", "raw"),
        ([48, 64], "PNG", "raw"),
        ([64], "PNG", "original"),
        ([51, 99, 201], "JPEG", "original"),  # These are decoded at every scale.
    ],
    ids=str,
)
def test_the_imagenet_recipe(sides, format, encoding):
    pack_copies(sides, format, encoding=encoding)
    data = load(augment="imagenet", size=SIZE, batch_size=40, epochs=5, seed=1, drop_remainder=True)
    assert data.element_spec[0].shape == (40, *SIZE, 3)
    epochs = columns(data)[0]
    heights, widths = extents(np.concatenate(epochs))
    areas, aspects = heights * abs(widths), abs(widths) / heights
    assert 0.06 < areas.min() < 0.12 and 0.8 < areas.max() < 1.05
    assert 0.65 < aspects.min() < 0.8 and 1.25 < aspects.max() < 1.5
    assert all(0.3 < (widths[shape] < 0).mean() < 0.7 for shape in (aspects < 1, aspects > 1))
    assert len(set(areas.round(6))) > 150, "images or epochs share their crops"


def test_a_seed_repeats_the_crops_and_later_parts_follow(tf):
    from recordsmith.tf import RandomResizedCrop

    pack_copies([32], "JPEG", encoding="original")
    parts = [RandomResizedCrop(area=(0.2, 0.3), aspect=(1, 1))]
    images = np.array(columns(load(augment=parts, seed=1))[0])
    assert (images.shape, images.dtype) == ((40, 32, 32, 3), np.float32)
    np.testing.assert_allclose(extents(images), 0.5, atol=0.08)
    parts.append(lambda images, seed: 255 - images)
    assert_same(columns(load(augment=parts, seed=1))[0], 255 - images, 1e-4)


def test_as_a_later_part_it_scales_back(tf):
    from recordsmith.tf import Brightness, RandomResizedCrop

    pack_copies([64])
    parts = [Brightness(0), RandomResizedCrop(area=(0.2, 0.3), aspect=(1, 1))]
    ((images, _),) = load(augment=parts, size=32, batch_size=40).as_numpy_iterator()
    assert images.shape == (40, 32, 32, 3)
    np.testing.assert_allclose(extents(images), 0.5, atol=0.08)


def test_fine_detail_of_a_large_jpeg_does_not_alias():
    stripes = np.tile(np.uint8([0, 255]), (400, 200))[..., None]
    put("images/a/0.jpg", image_bytes(stripes, "JPEG", quality=95))
    packed(encoding="original")
    assert np.std(columns(load(augment="imagenet", size=16, epochs=10))[0]) < 10


def test_tiny_pictures_and_strips_are_taken_whole(tf):
    shapes = {"dot": (1, 1, 3), "strip": (2, 300, 3)}
    for name, shape in shapes.items():
        put(f"images/a/{name}.jpg", image_bytes(noise(0, shape), "JPEG"))
    images, _ = packed(encoding="original")
    found = columns(load(augment="imagenet", size=(2, 1), filter="area"))[0]
    assert_same(found, [tf.image.resize(image, (2, 1), "area") for image in images], 1e-2)


def test_what_cannot_go_with_it(tf):
    from recordsmith.tf import RandomResizedCrop

    pack_copies([8, 9])
    with pytest.raises(UsageError, match="need a size"):
        load(augment="imagenet")
    with pytest.raises(UsageError, match="place of central_crop and fit"):
        load(augment="imagenet", size=4, fit="cover")
    for values in [224], [(0, 1)], [(0.5, 2)], [(0.5, 1), (2, 1)], [(0.5, 1), "12"]:
        with pytest.raises(UsageError, match=r"\(least, most\)"):
            RandomResizedCrop(*values)
