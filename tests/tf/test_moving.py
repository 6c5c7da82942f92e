"""After augmentation, the drawn rectangles are still under their boxes and masks."""

import numpy as np
import pytest

from tests.loading.rectangles import (
    SCENES,
    assert_boxes_fit,
    corners,
    deeplab,
    detection,
    mask_in,
    write,
)
from tests.tf.helpers import assert_same, load

pytestmark = pytest.mark.tensorflow

AUGMENTS = {
    "crop and flip": lambda parts: [parts.RandomCrop(9), parts.Flip(), parts.Contrast(1, 1)],
    "imagenet": lambda parts: "imagenet",
    "a later resized crop": lambda parts: [parts.Flip(), parts.RandomResizedCrop((0.3, 1))],
}


def batches(features, augment, **options):
    import recordsmith.tf

    write(map(features, SCENES * 6))
    options |= {"augment": AUGMENTS[augment](recordsmith.tf), "seed": 0, "size": (28, 36)}
    return [*load(batch_size=8, **options).as_numpy_iterator()]


@pytest.mark.parametrize("augment", AUGMENTS)
def test_boxes_move_with_their_images(augment):
    seen = []
    for images, targets in batches(detection, augment):
        for image, boxes, labels in zip(images, targets["boxes"], targets["labels"], strict=True):
            assert_boxes_fit(image, {"boxes": boxes, "labels": labels}, within=1.5)
            assert sorted(labels == -1) == list(labels == -1)
            assert not boxes[labels == -1].any()
            seen += map(tuple, boxes[labels != -1])
    assert 12 < len(set(seen)) <= len(seen) < 36  # They differ, and some were cropped away.


@pytest.mark.parametrize("augment", AUGMENTS)
def test_masks_move_with_their_images(augment):
    found = batches(deeplab, augment, filter="nearest")
    images, masks = (np.concatenate(column) for column in zip(*found, strict=True))
    # A later crop blends the image at the edges of the rectangles, whatever the filter.
    blended = ~np.isin(images.round(), [0, 60, 255]).all(3) & (augment == "a later resized crop")
    assert blended.mean() < 0.1
    assert_same([masks[~blended]], [np.array([*map(mask_in, images)])[~blended]])
    assert {*masks.ravel()} == {0, 1, 2, 3, *[255] * (augment == "crop and flip")}
    assert len({mask.tobytes() for mask in masks}) > 12


def test_a_part_of_ones_own_leaves_the_boxes_alone():
    write([detection(SCENES[0])])
    ((_, target),) = load(augment=lambda images, seed: images[:, :, ::-1])
    assert_same(target["boxes"], corners(SCENES[0]))
