from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import recordsmith
from recordsmith import DataError, UsageError
from tests.sources.samples.helpers import packed, pairs, plain, skipped
from tests.support import image_bytes, noise, put

FORMS = {
    "path": lambda path: path,
    "text": str,
    "bytes": Path.read_bytes,
    "pillow": Image.open,
    "array": lambda path: np.asarray(Image.open(path)),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_pictures_give_what_their_folder_gives(tree, form):
    samples = ((FORMS[form](p), p.parent.name) for p in sorted(Path("images").glob("*/*")))
    ours, theirs = packed(samples, size=5), packed("images", "theirs/", size=5)
    assert (ours.classes, plain(ours)) == (["cat", "dog"], plain(theirs))


@pytest.mark.parametrize("exif", ["apply", "ignore"])
@pytest.mark.parametrize("has_masks", [False, True])
def test_pil_images_are_turned_and_blended_as_their_files_are(exif, has_masks):
    turned = Image.Exif()
    turned[0x112] = 6
    Image.fromarray(noise(0, (8, 8, 3))).save("0.png", exif=turned)
    Image.fromarray(noise(1, (8, 8, 4))).save("1.png")
    Image.fromarray(noise(2, (8, 8, 3))).quantize(9).save("2.png")
    Image.fromarray(noise(3, (8, 8), np.uint16)).save("3.png")
    paths, target = sorted(Path().glob("*.png")), np.eye(8, dtype=int) if has_masks else 0
    ours = packed([(Image.open(path), target) for path in paths], exif=exif)
    assert plain(ours) == plain(packed([(path, target) for path in paths], "files/", exif=exif))


@settings(max_examples=20)
@given(st.integers(1, 14), st.sampled_from(["uint8", "uint16", "float32"]), st.booleans())
def test_any_number_of_channels_comes_back(channels, dtype, has_one_size):
    shapes = [(16, 16 if has_one_size else 15 + n, channels) for n in range(3)]
    images = [noise(n, shape).astype(dtype) for n, shape in enumerate(shapes)]
    planes = [(image.transpose(2, 0, 1), 0) for image in images]
    data = packed(planes, dtype=dtype, channels_first=True, overwrite=True)
    assert plain(data) == plain((image, 0) for image in images)


def test_thirteen_bands_are_resized_split_and_verified():
    images = [np.full((20, 20 + n, 13), np.arange(13) + n, np.uint8) for n in range(4)]
    data = packed([(image, 0) for image in images], size=16)
    assert plain(data) == plain((image[:16, :16], 0) for image in images)
    assert recordsmith.verify("out/").ok
    result = recordsmith.pack(pairs(8, (16, 16, 13)), "split/", split={"val": 2})
    assert result.splits["val"].records == 2


def test_bands_do_not_mix_with_colours(tree):
    assert skipped([*pairs(2, (9, 9, 5)), *pairs(1)]) == {
        "#2": "sample 2: its 'image' is not like most, which have 5 channels"
    }
    with pytest.raises(UsageError, match="5 channels cannot be brought"):
        packed(pairs(2, (9, 9, 5)), "b/", channels=3)
    with pytest.raises(DataError, match="have 5 channels, and others do not"):
        packed({"train": "images", "val": pairs(2, (9, 9, 5))}, "b/")


@pytest.mark.parametrize(
    "shape", [(3, 32, 32), (1, 28, 20), (13, 64, 64), (13, 64, 48), (32, 28, 28)]
)
def test_channels_first_must_be_said(shape):
    with pytest.raises(DataError, match=r"sample 0: its 'image' .* Give channels_first=True"):
        packed(pairs(2, shape))
    assert packed(pairs(2, shape), channels_first=True)[0][0].shape == (*shape[1:], shape[0])
    with pytest.raises(DataError, match="Leave out channels_first"):
        packed(pairs(2), "b/", channels_first=True)


@pytest.mark.parametrize("shape", [(13, 16, 20), (13, 20, 16), (40, 9, 12)])
def test_an_unclear_order_of_the_axes_is_refused(shape):
    with pytest.raises(DataError, match=f"could have {shape[0]} channels or {shape[2]}"):
        packed(pairs(2, shape))
    image = noise(0, shape)
    assert np.array_equal(packed([(image.transpose(2, 0, 1), 0)], channels_first=True)[0][0], image)


@pytest.mark.parametrize("other", [(14, 16, 20), (13, 13, 20)])
def test_one_clear_shape_settles_the_order_for_all(other):
    data = packed([*pairs(1, (13, 16, 20)), *pairs(1, other)])
    assert [image.shape for image, _ in data] == [(13, 16, 20), other]


def test_floats_and_wide_integers_are_never_cut_unasked():
    levels = noise(0)
    with pytest.raises(DataError, match="dtype='float32'"):
        packed([(levels / 255, 0)])
    with pytest.raises(DataError, match="dtype='float32'"):
        packed([(levels / 300, 0)], dtype="uint8")
    with pytest.raises(DataError, match="dtype='uint16'"):
        packed([(levels * np.uint16(40), 0)])
    with pytest.raises(DataError, match="NaN"):
        packed([(levels * np.nan, 0)], dtype="float32")
    data = packed([(levels / 255, 0), (levels.tolist(), 0)], dtype="uint8")
    assert plain(data) == plain([(levels, 0)] * 2)


def test_bgr_and_transpose_apply_to_arrays():
    image, _ = packed([(noise(0), 0)], bgr=True, transpose=True)[0]
    assert np.array_equal(image, noise(0)[..., ::-1].swapaxes(0, 1))


def test_a_buffer_that_is_refilled_gives_each_of_its_states():
    def frames():
        frame, target = np.zeros((4, 4), np.uint8), np.zeros(2)
        for n in range(3):
            frame[:], target[:] = n, n
            yield {"image": frame, "target": target}

    assert [(i.max(), t.max()) for i, t in packed(frames())] == [(0, 0), (1, 1), (2, 2)]


def test_paths_are_not_copied_and_name_their_records():
    path = put("photos/a.png", image_bytes(noise(0, (200, 200, 3))))
    spooled = []

    def measure(done, total):
        spooled.extend(one.stat().st_size for one in Path("out").glob(".*/scratch*/*"))

    samples = iter([("a.png", 0), (path.absolute(), 1), {"image": noise(1), "label": 0}])
    packed(samples, images="photos", progress=measure)
    assert 0 < max(spooled) < 1000 < path.stat().st_size
    names = [item[2]["source"] for item in recordsmith.Dataset("out/", features=["source"])]
    assert names == ["a.png", "photos/a.png", "#2"]


def test_each_bad_sample_is_named_with_its_key():
    cut = image_bytes(noise(0, (60, 60, 3)))[:200]
    bad = [
        ((None, 0), "sample 2: its 'image' is None, not an H×W or H×W×C array"),
        ({"img": 1, "label": 0}, "sample 3 has no 'image', only: img, label"),
        (("gone.png", 0), "sample 4: its 'image' is the path 'gone.png', and no such file"),
        ((np.zeros((2, 4, 4, 3)), 0), "sample 5: its 'image' has the shape (2, 4, 4, 3)"),
        ((noise(0), object()), "sample 6: its 'label' is of type object, not a class's name"),
        ((noise(0), -7), "sample 7: its 'label' is no class's number"),
        (7, "sample 8 is of type int, not a pair"),
        ((Image.open(put("cut.png", cut)), 0), "sample 9: its 'image' is a PIL image that cannot"),
        ((cut, 0), "PNG"),
        ((noise(0), None), "has no label"),
        (("A" * 9000, 0), "no such file"),
    ]
    samples = [*pairs(2), *(sample for sample, _ in bad)]
    with pytest.raises(DataError, match="11 of 13 images"):
        packed(samples)
    reasons = skipped(samples)
    for number, (_, expected) in enumerate(bad, 2):
        assert expected in reasons.get(f"#{number}", reasons["gone.png"])
    assert len(recordsmith.Dataset("out/")) == 2
    bad[7][0][0].close()


def test_transpose_applies_to_pil_images_and_is_never_ignored():
    mask = np.tri(8, 6, dtype=np.uint8)
    pair = Image.fromarray(noise(0)), Image.fromarray(mask).convert("P")
    assert plain(packed([pair], transpose=True)) == plain(
        [(noise(0).swapaxes(0, 1), mask.T.astype(int))]
    )
    with pytest.raises(DataError, match="its 'image' is a file, and transpose"):
        packed([(image_bytes(noise(0)), 0)], "b/", transpose=True)
    with pytest.raises(DataError, match="its 'boxes' would not move"):
        packed([(noise(0), {"boxes": [[0, 0, 1, 0.5]], "labels": [1]})], "b/", transpose=True)


def test_two_bands_cannot_have_a_mask():
    with pytest.raises(DataError, match="sample 0: its 'image' has a mask, so it goes into a PNG"):
        packed([(noise(0, (8, 6, 2)), np.tri(8, 6))])
