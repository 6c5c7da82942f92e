import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordsmith
from tests.sources.helpers import forecast, pack, refusal, targets
from tests.support import noise, put, run

IMAGES, LABELS = noise(0, (6, 5, 7, 3)), np.array([2, 0, 1, 1, 0, 2])
TRAIN, TEST = (IMAGES[:4], LABELS[:4]), (IMAGES[4:], LABELS[4:])
SPLITS = ["train"] * 4 + ["test"] * 2


def packed(source, *options):
    """The images, labels and splits, in the source's order."""
    found = list(pack(source, "--no-shuffle", *options)[1].values())
    return np.array([r["image"] for r in found]), *(
        [record[key] for record in found] for key in ("label", "split")
    )


def saved(**arrays):
    np.savez("in.npz", **{"x": IMAGES, "y": LABELS} | arrays)
    return "in.npz"


def assert_whole(source, *options):
    images, labels, splits = packed(source, *options)
    assert (images.tolist(), labels, splits) == (IMAGES.tolist(), LABELS.tolist(), SPLITS)


@pytest.mark.parametrize(
    "keys",
    [
        "x_train y_train x_test y_test",
        "train_images train_labels test_images test_labels",
        "Xtrain Ytrain Xtest Ytest",
        "trainX trainY testX testY",
        "train_data train_targets test_data test_targets",
    ],
)
def test_the_usual_names(keys):
    arrays = dict(zip(keys.split(), (*TRAIN, *TEST), strict=True))
    np.savez("stored.npz", **arrays)
    np.savez_compressed("deflated.npz", **arrays)
    Path("loose").mkdir()
    for key, array in arrays.items():
        np.save(f"loose/{key}", array)
    for source in ("stored.npz", "deflated.npz", "loose"):
        assert_whole(source)


def test_files_named_for_their_splits_and_roles():
    for folder in ("roles", "splits", "folders/train", "folders/test"):
        Path(folder).mkdir(parents=True)
    for split, (images, labels) in {"train": TRAIN, "test": TEST}.items():
        np.savez(f"roles/k49-{split}-imgs.npz", images)
        np.savez(f"roles/k49-{split}-labels.npz", labels)
        np.savez(f"splits/{split}.npz", images, labels)
        np.save(f"folders/{split}/images.npy", images)
        np.save(f"folders/{split}/labels.npy", labels)
    with zipfile.ZipFile("download.zip", "w") as archive:
        for split in ("train", "test"):
            archive.write(f"splits/{split}.npz")
    for source in ("roles", "splits", "folders", "download.zip", "splits/*.npz"):
        assert_whole(source)
    for source in ("splits/test.npz", "folders/test/images.npy"):
        assert packed(source)[0].tolist() == TEST[0].tolist()
    assert "holds labels, and no images" in refusal("folders/test/labels.npy")
    assert forecast("splits/test.npz").splits.keys() == {"test"}


def test_numbered_parts_keep_their_own_labels():
    for number, (images, labels) in enumerate((TRAIN, TEST)):
        np.save(f"x_{number}.npy", images)
        np.save(f"y_{number}.npy", labels)
    images, labels, _ = packed(".")
    assert (images.tolist(), labels) == (IMAGES.tolist(), LABELS.tolist())


@settings(max_examples=30)
@given(
    st.sampled_from([1, 3, 4]),
    st.sampled_from(["|u1", "<i8", ">i2", "<u2", "<f2", ">f4", "<f8"]),
    st.sampled_from("CF"),
    st.booleans(),
    st.booleans(),
)
def test_every_layout_gives_the_same_pixels(channels, dtype, order, is_first, is_scaled):
    images = noise(1, (6, 5, 7, channels))
    stored = images.transpose(0, 3, 1, 2) if is_first else images
    stored = stored / 255 if is_scaled and "f" in dtype else stored
    assert packed(saved(x=stored.astype(dtype, order)))[0].tolist() == images.tolist()


def test_arrays_of_several_blocks(monkeypatch):
    monkeypatch.setattr("recordsmith.sources.formats.arrays.pixels._BLOCK_VALUES", 250)
    monkeypatch.setattr("recordsmith.sources.formats.arrays.pixels._GATHERED_BYTES", 1100)
    for order in "CF":
        assert packed(saved(x=IMAGES.astype("i2", order)))[0].tolist() == IMAGES.tolist()


def test_grey_images_flat_rows_and_transposing():
    grey = noise(2, (6, 4, 4))
    for stored in (grey, grey.reshape(6, -1)):
        assert packed(saved(x=stored))[0][..., 0].tolist() == grey.tolist()
    assert packed(saved(x=grey > 99))[0][..., 0].tolist() == ((grey > 99) * 255).tolist()
    assert packed(saved(), "--transpose")[0].tolist() == IMAGES.swapaxes(1, 2).tolist()

    slope = np.add.outer(np.arange(8) * 9, np.arange(8) * 5)[None, ..., None]
    smooth = (slope + noise(3, (6, 1, 1, 3)) // 2).astype(np.uint8)
    for stored in (smooth, smooth.transpose(0, 3, 1, 2)):
        assert packed(saved(x=stored.reshape(6, -1)))[0].tolist() == smooth.tolist()
    assert "nothing tells whether" in refusal(saved(x=noise(4, (6, 3 * 16 * 16))))


@pytest.mark.parametrize(
    ("images", "dtype"),
    [
        (IMAGES / 256, "float32"),
        (IMAGES.astype(np.int16) - 100, "float32"),
        (IMAGES * np.uint16(16), "uint16"),
        (IMAGES * 16.0, "uint16"),
    ],
)
def test_values_that_uint8_would_lose_need_their_dtype(images, dtype):
    assert f"Keep them with --dtype {dtype}." in refusal(saved(x=images))
    assert packed("in.npz", "--dtype", dtype)[0].tolist() == images.tolist()


@pytest.mark.parametrize(
    "labels", [LABELS[:, None], LABELS[None], LABELS * 1.0, np.eye(3)[LABELS], LABELS.astype("S1")]
)
def test_ways_to_store_a_class(labels):
    assert packed(saved(y=labels))[1] == LABELS.tolist()


def test_names_of_classes():
    names = np.array(["zebra", "ant", "été"])
    put("classes.txt", "\n".join(names).encode())
    for arrays, options in [
        ({"y": names[LABELS]}, ()),
        ({"class_names": names}, ()),
        ({}, ("--classes", "classes.txt")),
    ]:
        found = pack(saved(**arrays), "--no-shuffle", *options)[1].values()
        assert [record["name"] for record in found] == names[LABELS].tolist()


def test_several_labels_and_numbers():
    flags = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]] * 2, np.uint8)
    assert targets(saved(y=flags)) == flags.tolist()
    numbers = np.arange(12).reshape(6, 2) / 4
    for stored in (numbers, numbers[:, :1]):
        assert "--task regression" in refusal(saved(y=stored))
        assert targets("in.npz", task="regression") == stored.tolist()


def test_further_arrays_are_columns():
    saved(
        data=IMAGES.reshape(6, -1),
        age=np.arange(6) + 30,
        patient=np.array(list("aabbcc")),
        coarse_labels=LABELS // 2,
    )
    options = "--label-column coarse_labels --keep-columns age --group-column patient --folds 3"
    found = pack("in.npz", *options.split())[1]
    rows = [found[f"x.npy#{n}"] for n in range(6)]
    assert [(r["age"], r["label"]) for r in rows] == [(30 + n, LABELS[n] // 2) for n in range(6)]
    assert all(rows[n]["split"] == rows[n + 1]["split"] for n in (0, 2, 4))


def test_only_a_split_other_than_train_may_lack_labels():
    np.savez("in.npz", x_train=TRAIN[0], y_train=TRAIN[1], x_test=TEST[0])
    assert packed("in.npz")[1] == [*TRAIN[1], -1, -1]
    np.save("alone.npy", IMAGES)
    assert "holds images, but no labels" in refusal("alone.npy")
    np.save("alone.npy", IMAGES[0])
    assert "is one picture" in refusal("alone.npy")


class Trap:
    def __reduce__(self):
        return Path("sprung").touch, ()


@pytest.mark.parametrize("key", ["x", "y"])
def test_a_pickle_is_named_and_not_loaded(key):
    assert f"{key}.npy is a pickle" in refusal(saved(**{key: np.array([Trap()] * 6)}))
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"y": LABELS[:5]}, "y.npy holds 5 int64, and x.npy holds 6 images"),
        ({"y": IMAGES[..., 0]}, "Each image needs one value"),
        ({"y": LABELS - 3}, "x.npy#1: the label -3 is no class"),
        ({"y": LABELS + 0j}, "neither numbers nor text"),
        ({"x": noise(0, (6, 5, 5, 5))}, "6×5×5×5 uint8, which are no images"),
        ({"x": noise(0, (6, 10))}, "which are no images"),
        ({"x": IMAGES[:0]}, "and no images"),
        ({"x": IMAGES * np.nan}, "holds NaN"),
        ({"images": IMAGES}, "nothing tells which"),
        ({"x_test": IMAGES}, "tells no split"),
    ],
)
def test_refusals(arrays, message):
    assert message in refusal(saved(**arrays))


def test_splits_must_agree():
    np.savez("in.npz", x_train=IMAGES, y_train=LABELS, x_test=IMAGES / 255)
    assert "different scales" in refusal("in.npz")
    np.savez("in.npz", x_train=IMAGES, y_train=LABELS, x_test=IMAGES[:, 1:])
    assert "images differ" in refusal("in.npz")
    np.savez("in.npz", x_train=IMAGES, y_train=LABELS, x_test=IMAGES, y_test=np.eye(3)[LABELS])
    assert "both single values and rows" in refusal("in.npz")
    np.savez("in.npz", *TRAIN, *TEST)
    assert "Save them as x_train" in refusal("in.npz")


def test_the_limits_hold_before_anything_is_inflated():
    arrays = {"x": np.zeros((60, 20, 20), np.uint8), "y": np.arange(60) % 2}
    np.savez_compressed("deflated.npz", **arrays)
    assert "x.npy unpacks to 23.6 KiB" in refusal("deflated.npz", "--max-bytes", 9000)
    assert "--max-pixels allows 399" in refusal("deflated.npz", "--max-pixels", 399)
    assert len(pack(saved(**arrays), "--max-bytes", 9000)[1]) == 60


@given(st.booleans(), st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_refused_or_harmless(is_deflated, place, is_cut):
    file = io.BytesIO()
    (np.savez_compressed if is_deflated else np.savez)(file, x=IMAGES, y=LABELS)
    content, at = file.getvalue(), int(place * file.tell())
    rest = b"" if is_cut else bytes([content[at] ^ 0x55]) + content[at + 1 :]
    put("in.npz", content[:at] + rest)
    if run("pack", "in.npz", "out/data", "--overwrite").code != 1:
        images, labels, _ = packed("in.npz")
        assert (images.tolist(), labels) == (IMAGES.tolist(), LABELS.tolist())


def test_a_cut_array():
    np.save("x.npy", IMAGES)
    np.save("y.npy", LABELS)
    content = Path("x.npy").read_bytes()
    for size, message in ((-1, "x.npy is cut"), (40, "cut or damaged header"), (0, "empty file")):
        put("x.npy", content[:size])
        assert message in refusal(".")


def test_medmnist(shared):
    path = shared / "annotated/npz-pneumoniamnist/pneumoniamnist.npz"
    recordsmith.pack(path, "out/", shuffle=False)
    with np.load(path) as arrays:
        for split in ("train", "val", "test"):
            images, labels = zip(*recordsmith.Dataset("out/", split=split), strict=True)
            assert np.array_equal(np.array(images)[..., 0], arrays[f"{split}_images"])
            assert np.array_equal(labels, arrays[f"{split}_labels"][:, 0])
