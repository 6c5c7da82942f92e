import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import recordsmith
from recordsmith.verifying.pixel_stats import PixelAdder, constant_images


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


@given(
    st.sampled_from(["uint8", "uint16", "float32"]),
    st.sampled_from([1, 2, 3, 4, 5, 13]),
    st.lists(st.tuples(st.integers(1, 400), st.integers(1, 400)), min_size=1, max_size=3),
    st.sampled_from([(0, 256), (3, 200), (255, 256)]),
)
def test_sums_are_those_of_plain_numpy(dtype, channels, sizes, bounds):
    random = np.random.default_rng(0)
    images = [random.integers(*bounds, (1, *size, channels)).astype(dtype) for size in sizes]
    adder = PixelAdder(images[0])
    for image in images:
        adder.add(image)
    sums, white = adder.sums(), {"uint8": 255, "uint16": 65535, "float32": 1}[dtype]
    pixels = np.concatenate([image.reshape(-1, channels) for image in images]).astype(np.int64)
    assert sums.pixels == len(pixels)
    assert sums.total.tolist() == (pixels.sum(axis=0) / white).tolist()
    assert sums.squares.tolist() == ((pixels**2).sum(axis=0) / white**2).tolist()
    assert sums.least.tolist() == (pixels.min(axis=0) / white).tolist()
    assert sums.most.tolist() == (pixels.max(axis=0) / white).tolist()


@given(
    st.tuples(st.integers(1, 4), st.integers(1, 9), st.integers(2, 9), st.integers(1, 4)),
    st.lists(st.integers(0, 2000), max_size=3),
)
def test_one_other_value_anywhere_clears_an_image_of_being_constant(shape, places):
    images = np.zeros(shape, np.uint8) + np.arange(shape[3], dtype=np.uint8)
    images.put(places, 9, mode="wrap")
    expected = [n for n, image in enumerate(images) if (image == image[0, 0]).all()]
    assert constant_images(images) == expected


@given(arrays(np.uint8, (4, 3, 2), elements=st.sampled_from([0, 1, 254, 255]), fill=st.nothing()))
def test_blocks_may_skip_their_extremes_once_all_are_known(blocks):
    total = None
    for block in blocks:
        adder = PixelAdder(block, spans_all=total is not None and total.spans_all)
        adder.add(block)
        total = adder.sums() if total is None else total.plus(adder.sums())
    assert total.least.tolist() == (blocks.min(axis=(0, 1)) / 255).tolist()
    assert total.most.tolist() == (blocks.max(axis=(0, 1)) / 255).tolist()


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("first_blue", [(0, 255), (1, 255), (0, 254)])
def test_extremes_hold_across_the_blocks_of_a_file(workers, first_blue):
    images = np.full((100, 200, 200, 3), 100, np.uint8)
    images[0, 0, :2] = [[0, 0, first_blue[0]], [255, 255, first_blue[1]]]
    images[-1, 0, 0, 2] = 0
    np.savez("images.npz", images=images, labels=np.arange(100) % 2)
    recordsmith.pack("images.npz", "out.tfrecords", shuffle=False, workers=1)
    pixels = recordsmith.verify("out.tfrecords", workers=workers).to_json()["pixels"]
    assert pixels["min"] == [0, 0, 0]
    assert pixels["max"] == [1, 1, first_blue[1] / 255]


@pytest.mark.skipif(sys.platform != "linux", reason="only there does numkong link OpenMP")
def test_a_setting_for_openmp_takes_no_core_away():
    code = "import os, recordsmith.verifying.pixel_stats; print(len(os.sched_getaffinity(0)))"
    environment = os.environ | {"OMP_PROC_BIND": "true"}
    cores = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert int(cores) == len(os.sched_getaffinity(0))
