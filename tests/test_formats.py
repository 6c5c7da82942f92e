"""Datasets that earlier releases wrote must open whole. Never rewrite the folders in formats/."""

import json
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from recordsmith.dataset.manifest import FORMAT_VERSION
from tests.support import make_tree

FORMATS = Path(__file__).parent / "formats"
MANIFESTS = sorted(FORMATS.glob("v1/*.manifest.json"))
LABELS = {"train": [0, 0, 1, 1], "test": [-1]}
each_dataset = pytest.mark.parametrize(
    "manifest", MANIFESTS, ids=lambda p: f"{p.parent.name}/{p.name}"
)


def expected_images(split):
    ramps = (np.arange(5 * 18) * 7 % 256).reshape(5, 2, 3, 3)
    return ramps[:4] if split == "train" else ramps[4:]


def test_every_version_is_kept():
    kept = {path.parent.name for path in FORMATS.glob("*/*.manifest.json")}
    assert kept == {f"v{n + 1}" for n in range(FORMAT_VERSION)}


@each_dataset
def test_it_opens_whole(manifest):
    assert recordsmith.verify(manifest, strict=True, expect_records=5).findings == ()
    assert recordsmith.inspect(manifest).classes == {0: "cat", 1: "dog"}
    assert recordsmith.unpack(manifest, "back").splits == {"train": 4, "test": 1}
    for split, labels in LABELS.items():
        images, found = zip(*recordsmith.Dataset(manifest, split=split), strict=True)
        assert list(found) == labels
        np.testing.assert_array_equal(images, expected_images(split))


@each_dataset
def test_the_loader_reads_it(tf, manifest):
    import recordsmith.tf

    ((images, labels),) = recordsmith.tf.load(manifest, batch_size=4).as_numpy_iterator()
    assert labels.tolist() == LABELS["train"]
    np.testing.assert_array_equal(images, expected_images("train"))


TARGETS = {
    "labels": (["cat", "dog"], [(1, 0), (1, 1), (0, 0), (0, 1)]),
    "numbers": (["x", "y"], [(0.5, -1), (2, 0), (0.25, 8), (-3, 1)]),
}


@pytest.mark.parametrize("name", TARGETS)
def test_version_2_opens_whole(name):
    manifest = FORMATS / "v2" / f"{name}.manifest.json"
    assert recordsmith.verify(manifest, strict=True, expect_records=5).findings == ()
    assert recordsmith.unpack(manifest, "back").splits == {"train": 4, "test": 1}
    data = recordsmith.Dataset(manifest, split="train")
    images, targets = zip(*data, strict=True)
    assert (data.classes, [*map(tuple, targets)]) == TARGETS[name]
    np.testing.assert_array_equal(images, expected_images("train"))


def test_version_2_keeps_columns():
    manifest = FORMATS / "v2" / "labels.manifest.json"
    kept = recordsmith.Dataset(manifest, split="train", features=["age", "site"])[0][2]
    assert kept == {"age": 30, "site": "007"}


@pytest.mark.parametrize("name", TARGETS)
def test_the_loader_reads_version_2(tf, name):
    import recordsmith.tf

    batches = recordsmith.tf.load(FORMATS / "v2" / f"{name}.manifest.json", batch_size=4)
    ((_, targets),) = batches.as_numpy_iterator()
    np.testing.assert_array_equal(targets, TARGETS[name][1])


BOXES = [
    ([[0, 0, 0.5, 1], [0.25, 0.25, 1, 0.75]], [1, 3]),
    ([[0, 0, 1, 0.5]], [3]),
    ([], []),
    ([[0.5, 0.5, 1, 1]], [1]),
]
MASKS = [[[0, 1, 255], [n % 2, n // 2, 0]] for n in range(4)]


@pytest.mark.parametrize(
    ("name", "classes"), [("boxes", {1: "cat", 3: "dog"}), ("masks", {0: "cat", 1: "dog"})]
)
def test_boxes_and_masks_open_whole(name, classes):
    manifest = FORMATS / "v2" / f"{name}.manifest.json"
    assert recordsmith.verify(manifest, strict=True, expect_records=5).findings == ()
    assert recordsmith.inspect(manifest).classes == classes
    assert recordsmith.unpack(manifest, "back").splits == {"train": 4, "test": 1}
    images, targets = zip(*recordsmith.Dataset(manifest, split="train"), strict=True)
    np.testing.assert_array_equal(images, expected_images("train"))
    if name == "boxes":
        assert [(t["boxes"].tolist(), t["labels"].tolist()) for t in targets] == BOXES
    else:
        np.testing.assert_array_equal(targets, MASKS)


def test_the_loader_reads_boxes_and_masks(tf):
    import recordsmith.tf

    def targets(name):
        batches = recordsmith.tf.load(FORMATS / "v2" / f"{name}.manifest.json", batch_size=4)
        return next(batches.as_numpy_iterator())[1]

    np.testing.assert_array_equal(targets("masks"), MASKS)
    padded = targets("boxes")
    rows = zip(padded["boxes"], padded["labels"], strict=True)
    assert [(boxes[n >= 0].tolist(), n[n >= 0].tolist()) for boxes, n in rows] == BOXES


def with_keys_of(old, new):
    is_fixed = isinstance(old, dict) and old.keys() <= new.keys()
    return {key: with_keys_of(old[key], new[key]) for key in old} if is_fixed and old else new


@pytest.mark.parametrize("name", ["v1/png", "v2/numbers"])
def test_a_rerun_finds_a_dataset_unchanged_whose_manifest_has_only_the_older_keys(name):
    """The pins of tests/released hold the digests and the shards to what the release wrote."""
    make_tree("in", {"train/cat": 2, "test/cat": 1})
    manifest = Path(recordsmith.pack("in", "out/").manifest)
    old = json.loads((FORMATS / f"{name}.manifest.json").read_text())
    cut = with_keys_of(old, json.loads(manifest.read_text()))
    assert "left_out" not in cut and "folds" not in cut["arrangement"]
    manifest.write_text(json.dumps(cut | {"format_version": old["format_version"]}))
    assert recordsmith.pack("in", "out/").status == "unchanged"
