"""Resizing against TensorFlow, and each fast path against the plain one."""

import numpy as np
import pytest
from PIL import Image

from recordsmith.images import resize
from recordsmith.images.decode import decode
from recordsmith.images.types import DecodeOptions
from tests.images.helpers import deep_png, distance, exif, opened, pixels_of, saved, stored
from tests.support import image_bytes, noise

METHODS = {"lanczos": "lanczos3"}
SIZES = [(16, 16), (13, 50), (90, 71), (1, 1)]
PIXELS = noise(0, (37, 53, 3))


@pytest.fixture
def photographs(shared):
    return [path.read_bytes() for path in sorted((shared / "flowers").glob("*/*.jpg"))[::20]]


@pytest.mark.parametrize(
    ("filter", "most"),
    [("bilinear", 1.01), ("nearest", 0), ("bicubic", 0.51), ("lanczos", 0.51), ("area", 0.51)],
)
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_filters(tf, filter, most, channels):
    pixels = noise(channels, (37, 53, channels))
    for size in SIZES:
        theirs = tf.image.resize(pixels, size, METHODS.get(filter, filter), antialias=True).numpy()
        options = {"size": size, "filter": filter, "channels": channels}
        assert distance(pixels_of(image_bytes(pixels), **options), theirs.clip(0, 255)) <= most
        floats = pixels_of(image_bytes(pixels), dtype="float32", **options)
        assert distance(floats, theirs / 255) < 1e-4


def test_sixteen_bits_are_resized_whole(tf):
    pixels = noise(0, (37, 53, 3), np.uint16)
    theirs = tf.image.resize(pixels, (9, 20), antialias=True).numpy()
    assert distance(pixels_of(deep_png(pixels), size=(9, 20), dtype="uint16"), theirs) < 1


@pytest.mark.parametrize("size", [*SIZES[:3], (40, 20), (36, 54)])
@pytest.mark.parametrize("fit", ["cover", "contain", "crop-or-pad"])
def test_fits(tf, fit, size):
    scales = size[0] / 37, size[1] / 53
    scale = {"cover": max(scales), "contain": min(scales), "crop-or-pad": 1}[fit]
    sides = [int(side * scale + (0.5 if fit == "cover" else 1e-9)) for side in (37, 53)]
    scaled = tf.image.resize(PIXELS, sides, antialias=True)
    theirs = tf.image.resize_with_crop_or_pad(scaled, *size)
    assert distance(pixels_of(image_bytes(PIXELS), size=size, fit=fit), theirs.numpy()) <= 1.01


@pytest.mark.parametrize(
    ("orientation", "side", "shape"), [(1, 20, (20, 29)), (6, 20, (29, 20)), (1, 100, (37, 53))]
)
def test_shorter_side_only_shrinks(orientation, side, shape):
    content = image_bytes(PIXELS, exif=exif(orientation))
    assert stored(content, shorter_side=side).shape[:2] == shape


def test_the_fast_jpeg_decoder_equals_pillow(photographs):
    for content in photographs:
        assert distance(pixels_of(content), np.asarray(opened(content))) == 0


def test_the_simd_resizer_is_within_one_of_the_plain_one(photographs, monkeypatch):
    pytest.importorskip("cykooz_resizer")
    fast = [pixels_of(content, size=(96, 128)) for content in photographs]
    monkeypatch.setattr(resize, "_simd", lambda: None)
    for content, ours in zip(photographs, fast, strict=True):
        assert distance(ours, pixels_of(content, size=(96, 128))) <= 1


@pytest.mark.parametrize(("side", "factor"), [(64, 8), (128, 4), (224, 2)])
def test_scaled_jpeg_decoding_stays_close_to_full_decoding(photographs, side, factor):
    mosaic = Image.new("RGB", (2003, 1601))  # No multiple of the factor, so a pixel is partial.
    for number in range(9 * 9):
        mosaic.paste(opened(photographs[number % 30]), (number % 9 * 240, number // 9 * 180))
    content = saved(mosaic, "JPEG", quality=90, exif=exif(6))
    assert decode(content, DecodeOptions(least_side=3 * side)).shrunk_from == (1601, 2003, factor)
    plain = opened(content).resize((side, side), Image.Resampling.BILINEAR)
    differences = np.abs(pixels_of(content, size=(side, side)) - np.rot90(plain, -1).astype(int))
    assert differences.max() <= 16
    assert differences.mean() < 1


@pytest.mark.parametrize("filter", ["bilinear", "nearest", "bicubic", "lanczos", "area"])
@pytest.mark.parametrize("shape", [(1, 300, 3), (301, 2, 3)])
def test_a_strip_is_fitted_like_any_picture(tf, monkeypatch, filter, shape):
    monkeypatch.setattr(resize, "_MOST_BYTES", 0)
    pixels, method = noise(0, shape), METHODS.get(filter, filter)
    for orientation, turns in ((1, 0), (3, 2), (6, -1)):
        content, upright = image_bytes(pixels, exif=exif(orientation)), np.rot90(pixels, turns)
        sides = [int(side * 21 / min(shape[:2]) + 0.5) for side in upright.shape[:2]]
        for fit, scaled in (("cover", sides), ("stretch", (21, 21))):
            theirs = tf.image.resize(upright, scaled, method, antialias=True)
            theirs = tf.image.resize_with_crop_or_pad(theirs, 21, 21).numpy().clip(0, 255)
            ours = pixels_of(content, size=(21, 21), fit=fit, filter=filter)
            assert distance(ours, theirs) <= (0 if filter == "nearest" else 1.5)
