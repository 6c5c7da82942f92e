from pathlib import Path

import numpy as np
import pytest

import recordsmith
from recordsmith import UsageError
from tests.support import image_bytes, noise, put

MASK = np.tri(8, 6, dtype=np.uint8)


@pytest.fixture(autouse=True)
def packed():
    put("data/images/a.png", image_bytes(noise(0)))
    put("data/masks/a.png", image_bytes(MASK))
    recordsmith.pack("data", "out/")


def mirrored(image, mask):
    return image[:, ::-1], mask[:, ::-1]


def test_transforms_gets_each_image_with_its_target():
    data = recordsmith.Dataset("out/", transforms=mirrored, features=["source"])
    for image, mask, features in data[0], next(iter(data)):
        assert np.array_equal(image, noise(0)[:, ::-1])
        assert np.array_equal(mask, MASK[:, ::-1])
        assert features["source"].endswith("a.png")


def test_wrong_transforms_are_refused():
    with pytest.raises(UsageError, match="must return"):
        recordsmith.Dataset("out/", transforms=lambda image, mask: image)[0]
    with pytest.raises(UsageError, match="exclude each other"):
        recordsmith.Dataset("out/", transforms=mirrored, transform=abs)


@pytest.mark.parametrize("keyword", ["transform", "transforms"])
def test_the_functions_own_error_arrives_as_it_is(keyword):
    with pytest.raises(FileNotFoundError):
        [*recordsmith.Dataset("out/", **{keyword: lambda *_: Path("gone").read_bytes()})]
