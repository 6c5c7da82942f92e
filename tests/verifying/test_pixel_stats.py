import numpy as np
import pytest

from recordsmith.verifying.pixel_stats import PixelAdder


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("late", [0, 255])
def test_an_extreme_counts_however_late_it_comes(dtype, late):
    images = np.full((3, 300, 301, 3), 100, dtype)
    images[0, 0, :2] = [[0] * 3, [255] * 3]
    images[0, 0, late // 255, 2] = 100
    images[2, -1, -1] = (late * 257 if dtype == np.uint16 else late, 100, late)
    adder = PixelAdder(images)
    for image in images:
        adder.add(image[None])
    sums, white = adder.sums(), np.iinfo(dtype).max
    assert sums.least.tolist() == (images.min(axis=(0, 1, 2)) / white).tolist()
    assert sums.most.tolist() == (images.max(axis=(0, 1, 2)) / white).tolist()
