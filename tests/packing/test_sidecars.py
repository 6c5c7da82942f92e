"""The files for other readers: TFDS metadata and DALI indexes."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import recordsmith
from recordsmith import DataError, UsageError
from tests.drawn_records import SHAPE, make_coco, make_masks, stored
from tests.support import (
    image_bytes,
    make_tree,
    noise,
    put,
    records,
    rules,
    run,
    snapshot,
    unframe,
)
from tests.tf.helpers import OUT, PACKINGS, assert_same, columns, make_mixed_tree


@pytest.fixture
def builder(tf):
    """`tfds.builder_from_directory`, kept from probing Google Cloud."""
    tfds = pytest.importorskip("tensorflow_datasets")
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    return tfds.builder_from_directory


def assert_reads(built, split, stored):
    import tensorflow_datasets as tfds

    in_order = tfds.ReadConfig(interleave_cycle_length=1)
    images, labels = columns(built.as_dataset(split, as_supervised=True, read_config=in_order))
    assert_same(images, [record["image"] for record in stored])
    assert labels == [record["label"] for record in stored]
    assert built.info.splits[split].num_examples == len(stored)


@pytest.mark.parametrize("packing", ["raw", "shards", "grey", "uint16", "float32", "png-rgba"])
def test_tfds_reads_the_folder_wherever_it_is_moved(builder, tree, packing):
    recordsmith.pack("images", f"first/{OUT}", tfds=True, **PACKINGS[packing])
    os.rename("first", "data")
    built = builder("data")
    assert built.info.features["label"].names == ["cat", "dog"]
    assert_reads(built, "train", records(folder="data"))
    assert recordsmith.verify("data").ok


def test_tfds_reads_splits_of_mixed_image_files(builder):
    make_mixed_tree()
    # Black, since TFDS decodes JPEG with the inexact transform.
    put("images/wide/photo.jpg", image_bytes(np.zeros((9, 5, 3), np.uint8), "JPEG"))
    options = "--tfds", "--encoding", "original", "--shards", 2, "--split", "hold-out=1"
    assert run("pack", "images", f"data/{OUT}", *options).code == 0
    built = builder("data")
    for split in "train", "hold-out":
        assert_reads(built, split, records(f"out-{split}.*", "data"))
    assert len(list(built.as_dataset("train[1:3]"))) == 2


@pytest.mark.parametrize(
    "output", ["d/My Set (v1.2)+.tfrecord", "d/2024", "d/花", "d/a__b*[1]_.rec", "a [1]/out", "d/"]
)
@pytest.mark.parametrize("shards", [1, 2])
def test_tfds_reads_odd_file_names(builder, tree, output, shards):
    recordsmith.pack("images", output, tfds=True, shards=shards)
    folder = os.path.dirname(output)
    assert_reads(builder(folder), "train", records("*.*rec*", folder))


@pytest.mark.parametrize(
    ("folders", "names"),
    [
        (["0", "3"], ["0", "1", "2", "3"]),
        (["sea lion", "é"], ["sea lion", "é"]),
        (["no\xa0break", "全\u3000角"], ["no\xa0break", "全\u3000角"]),
    ],
)
def test_tfds_knows_the_class_names(builder, folders, names):
    make_tree("images", dict.fromkeys(folders, 1))
    recordsmith.pack("images", "data/", tfds=True)
    assert builder("data").info.features["label"].names == names


def test_tfds_reads_boxes(builder):
    make_coco()
    recordsmith.pack("in", "data/", source_format="coco", tfds=True)
    built, key = builder("data"), "image/object/class/label"
    assert [built.info.features[key].names[label] for label in (3, 7)] == ["cat", 'dog "é"']
    records = [record for record in stored("data").values() if record["split"] == "train"]
    examples = built.as_dataset("train").as_numpy_iterator()
    pairs = built.as_dataset("train", as_supervised=True).as_numpy_iterator()
    for example, (image, target), record in zip(examples, pairs, records, strict=True):
        for name in filter(lambda name: name.startswith("image/object/"), record):
            assert example[name].tolist() == record[name]
        assert (image.shape, target["labels"].tolist()) == (SHAPE, record[key])
        assert target["xmax"].tolist() == record["image/object/bbox/xmax"]


def test_tfds_reads_masks(builder):
    make_masks()
    recordsmith.pack("in", "data/", tfds=True)
    ((image, mask),) = builder("data").as_dataset("val", as_supervised=True)
    assert np.array_equal(image, Image.open("in/val/images/4.png"))
    assert np.array_equal(mask[..., 0], Image.open("in/val/masks/4.png"))


def test_tfds_reads_a_split_without_labels(builder):
    make_tree("images", {"train/a": 2, "train/b": 2, "test": 2})
    recordsmith.pack("images", f"data/{OUT}", tfds=True)
    assert_reads(builder("data"), "test", records("out-test.*", "data"))


@pytest.mark.parametrize(
    ("output", "options", "folder", "words"),
    [
        (OUT, {"compression": "zlib"}, "eel", "compress"),
        (f"{OUT}.gz", {}, "eel", "compress"),
        (OUT, {"split": {"all": 2}}, "eel", "all"),
        (OUT, {"split": {"a.b": 2}}, "eel", "a.b"),
        ("{SPLIT}.tfrecords", {}, "eel", "name"),
        (OUT, {}, "eel ", "class name"),
        (OUT, {}, "e\nel", "class name"),
    ],
)
def test_what_tfds_cannot_read_is_refused_before_any_work(tree, output, options, folder, words):
    make_tree("images", {folder: 2})
    for dry_run in True, False:
        with pytest.raises(UsageError, match=words):
            recordsmith.pack("images", f"data/{output}", tfds=True, dry_run=dry_run, **options)
    assert not snapshot("data")


def test_raw_images_of_mixed_sizes_are_refused_before_any_work():
    make_mixed_tree()
    outcome = run("pack", "images", "data/", "--tfds", "--dry-run")
    assert outcome.code == 2
    assert "different sizes" in outcome.err and "--size" in outcome.err


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_sizes_are_compared_as_exif_turns_them(tree, format):
    turned = Image.Exif()
    turned[0x0112] = 6
    put("images/cat/turned", image_bytes(noise(0), format, exif=turned))
    with pytest.raises(UsageError, match="different sizes"):
        recordsmith.pack("images", "data/", tfds=True, dry_run=True)
    put("images/cat/turned", image_bytes(noise(0, (6, 8, 3)), format, exif=turned))
    assert recordsmith.pack("images", "data/", tfds=True).shape == (8, 6, 3)


def test_a_split_that_skipping_empties_is_refused():
    make_tree("images", {"train/a": 2})
    put("images/test/a/cut.png", image_bytes(noise(0))[:60])
    with pytest.raises(DataError, match="test"):
        recordsmith.pack("images", "data/", tfds=True, on_error="skip")


def test_a_folder_holds_the_tfds_metadata_of_one_dataset(tree):
    recordsmith.pack("images", "data/one", tfds=True)
    before = snapshot("data")
    with pytest.raises(recordsmith.RecordsmithError, match=r"dataset_info\.json"):
        recordsmith.pack("images", "data/two", tfds=True, size=4)
    assert snapshot("data") == before


def test_a_dali_index_has_each_records_offset_and_framed_length():
    make_mixed_tree()
    assert run("pack", "images", OUT, "--dali-index", "--shards", 2, "--split", "val=1").code == 0
    shards = list(Path().glob("out-*"))
    assert len(shards) == len(os.listdir("out.index")) == 3
    for shard in shards:
        lengths = [len(payload) + 16 for payload in unframe(shard.read_bytes())]
        lines = [f"{sum(lengths[:n])} {length}\n" for n, length in enumerate(lengths)]
        assert Path(f"out.index/{shard}.idx").read_text() == "".join(lines)


def test_a_dali_index_needs_plain_shards(tree):
    with pytest.raises(UsageError, match="DALI"):
        recordsmith.pack("images", f"{OUT}.gz", dali_index=True)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda lines: lines[:-1],
        lambda lines: lines + lines[-1:],
        lambda lines: [b"1" + lines[0], *lines[1:]],
        lambda lines: [b"\xff not an index"],
    ],
    ids=["short", "long", "offset", "garbage"],
)
def test_verify_catches_a_wrong_index(tree, spoil):
    recordsmith.pack("images", OUT, dali_index=True)
    assert recordsmith.verify(OUT).ok
    index = Path(f"out.index/{OUT}.idx")
    index.write_bytes(b"".join(spoil(index.read_bytes().splitlines(keepends=True))))
    report = recordsmith.verify(OUT)
    assert rules(report, "error")
    assert any(index.name in f"{one.file} {one.message}" for one in report.findings)
