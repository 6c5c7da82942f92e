import gzip
import hashlib
import json
import os
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import recordsmith
from tests.support import (
    by_source,
    cifar_bytes,
    image_bytes,
    make_tree,
    noise,
    put,
    records,
    run,
    snapshot,
)


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != "images")


def test_every_image_becomes_its_record(tree):
    outcome = run("pack", "images", "out.tfrecords", "--json")
    assert outcome.code == 0
    assert {
        key: outcome.json[key] for key in ("records", "classes", "splits", "skipped", "manifest")
    } == {
        "records": 12,
        "classes": [{"label": 0, "name": "cat"}, {"label": 1, "name": "dog"}],
        "splits": {"train": {"records": 12, "shards": ["out.tfrecords"]}},
        "skipped": [],
        "manifest": "out.manifest.json",
    }
    found = by_source()
    assert found.keys() == tree.keys()
    for source, record in found.items():
        assert (record["label"], record["pixels"]) == (source.startswith("dog"), 144)
        np.testing.assert_array_equal(record["image"], tree[source])


def flowers(shared):
    classes = sorted(path for path in (shared / "flowers").iterdir() if path.is_dir())
    for label, folder in enumerate(classes):
        for path in sorted(folder.iterdir()):
            yield label, np.asarray(Image.open(path).convert("RGB"))


def cifar(shared):
    for path in sorted(
        (shared / "cifar-10-batches-bin").glob("*.bin"), key=lambda p: ("test" not in p.name, p)
    ):
        for row in np.fromfile(path, np.uint8).reshape(-1, 3073):
            yield row[0], row[1:].reshape(3, 32, 32).transpose(1, 2, 0)


def mnist(shared):
    images, labels = (gzip.decompress(p.read_bytes()) for p in sorted((shared / "mnist").iterdir()))
    return zip(labels[8:], np.frombuffer(images[16:], np.uint8).reshape(-1, 784), strict=True)


@pytest.mark.parametrize(
    ("folder", "expected", "compression"),
    [
        ("flowers", flowers, "none"),
        *(("cifar-10-batches-bin", cifar, compression) for compression in ("none", "gzip", "zlib")),
        *(("mnist", mnist, compression) for compression in ("none", "gzip", "zlib")),
    ],
)
def test_tensorflow_reads_public_data_by_three_features(tf, shared, folder, expected, compression):
    assert_tensorflow_reads(tf, shared / folder, compression, expected(shared))


@pytest.mark.parametrize("compression", ["gzip", "zlib"])
def test_tensorflow_reads_large_compressed_records(tf, compression):
    images = make_tree("images", {"a": 6}, (600, 700, 3)).values()
    assert_tensorflow_reads(tf, "images", compression, [(0, image) for image in images])


def assert_tensorflow_reads(tf, source, compression, expected):
    recordsmith.pack(source, "out.tfrecords", compression=compression, shuffle=False)
    number, text = tf.io.FixedLenFeature([], tf.int64), tf.io.FixedLenFeature([], tf.string)

    def parse(serialized):
        record = tf.io.parse_single_example(
            serialized, {"label": number, "pixels": number, "image_raw": text}
        )
        values = tf.io.decode_raw(record["image_raw"], tf.uint8)
        return record["label"], record["pixels"], values, tf.size(values)

    paths = sorted(map(str, Path().glob("out*.tfrecords*")))
    data = tf.data.TFRecordDataset(paths, compression.upper().replace("NONE", "")).map(parse)
    batches = data.padded_batch(50).as_numpy_iterator()  # Record by record takes far longer.
    rows = (row for batch in batches for row in zip(*batch, strict=True))
    for (number, pixels, values, size), (label, image) in zip(rows, expected, strict=True):
        assert (number, pixels, values[:size].tobytes()) == (label, image.size, image.tobytes())


@pytest.mark.parametrize(
    ("output", "options", "expected"),
    [
        ("d/out.tfrecords", {}, ["out.tfrecords"]),
        ("d/out", {}, ["out.tfrecords"]),
        ("d/out.rec", {"shards": 2}, ["out.rec-00000-of-00002", "out.rec-00001-of-00002"]),
        (
            "d/out.tfrecords.gz",
            {"shards": 2},
            [f"out.tfrecords.gz-0000{n}-of-00002" for n in (0, 1)],
        ),
        (
            "d/out.tfrecords",
            {"shards": 2, "split": {"val": 2}},
            [
                "out-train.tfrecords-00000-of-00002",
                "out-train.tfrecords-00001-of-00002",
                "out-val.tfrecords",
            ],
        ),
    ],
)
def test_file_names(tree, output, options, expected):
    recordsmith.pack("images", output, **options)
    assert names("d") == sorted([*expected, "out.manifest.json"])
    assert Path("d", expected[0]).read_bytes().startswith(b"\x1f\x8b") == output.endswith(".gz")


def test_an_output_folder_gets_a_default_name(tree):
    recordsmith.pack("images", "new/deep/")
    assert names("new/deep") == ["dataset.manifest.json", "dataset.tfrecords"]


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"shards": 5}, [3, 3, 2, 2, 2]),
        ({"shards": 50}, [1] * 12),
        ({"shard_size": "1.3kB"}, [4, 4, 4]),
    ],
)
def test_shards_are_even_and_never_empty(tree, options, sizes):
    result = recordsmith.pack("images", "out.tfrecords", **options)
    assert [len(records(path)) for path in result.splits["train"].shards] == sizes


def test_the_manifest_describes_the_files_and_not_the_machine(tree, tmp_path):
    recordsmith.pack(tmp_path / "images", tmp_path / "out.tfrecords", shards=2)
    text = Path("out.manifest.json").read_text()
    assert str(tmp_path) not in text
    for shard in json.loads(text)["splits"]["train"]["shards"]:
        content = Path(shard["name"]).read_bytes()
        assert (shard["records"], shard["size"], shard["sha256"]) == (
            6,
            len(content),
            hashlib.sha256(content).hexdigest(),
        )


@pytest.mark.parametrize("source", ["images", "batch.bin"])
@pytest.mark.parametrize(
    "options",
    [{"shards": 1, "compression": "gzip"}, {"shards": 5, "size": 5, "split": {"val": "10%"}}],
)
def test_bytes_depend_on_neither_workers_nor_place_nor_time(source, options):
    make_tree("one/images", {"a": 300, "b": 300})
    put("one/batch.bin", cifar_bytes(noise(0, (600, 32, 32, 3)), np.arange(600) % 7))
    shutil.copytree("one", "two", copy_function=shutil.copyfile)
    for workers, home in ((1, "one"), (2, "two"), (3, "one")):
        recordsmith.pack(f"{home}/{source}", f"{workers}/out.tfrecords", workers=workers, **options)
    assert snapshot("1") == snapshot("2") == snapshot("3")


def test_the_shuffle_spans_shards_and_follows_the_seed():
    tree = make_tree("images", {"a": 40, "b": 40})
    orders = []
    for options in ({}, {"seed": 1}, {"no_shuffle": True}):
        recordsmith.pack("images", "out.tfrecords", shards=2, overwrite=True, **options)
        orders.append([record["source"] for record in records()])
    assert sorted(orders[0]) == sorted(orders[1]) == orders[2] == sorted(tree)
    assert orders[0] != orders[1]
    assert 12 <= sum(source.startswith("a") for source in orders[0][:40]) <= 28


def test_a_split_by_class_is_exact_stratified_and_stable():
    make_tree("images", {"a": 60, "b": 30, "c": 10})
    recordsmith.pack("images", "out.tfrecords", split={"val": "20%", "test": 10})
    val, test, train = (by_source(f"out-{split}.*") for split in ("val", "test", "train"))
    assert Counter(record["label"] for record in val.values()) == {0: 12, 1: 6, 2: 2}
    assert Counter(record["label"] for record in test.values()) == {0: 6, 1: 3, 2: 1}
    assert len(train | val | test) == len(train) + 30 == 100
    make_tree("images", {"a": 65})
    recordsmith.pack("images", "out.tfrecords", split={"val": "20%", "test": 10}, overwrite=True)
    assert len(val.keys() - by_source("out-val.*").keys()) <= 2


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.integers(3, 25))
def test_identical_files_stay_on_one_side(seed, count):
    for number in range(40):
        put(
            f"images/{'ab'[number % 2]}/{number}.png",
            image_bytes(noise(number % 15 if number < 30 else number)),
        )
    recordsmith.pack("images", "out.tfrecords", split={"val": count}, seed=seed, overwrite=True)
    val, train = ([r["image_raw"] for r in records(f"out-{split}.*")] for split in ("val", "train"))
    assert abs(len(val) - count) <= 1
    assert not set(val) & set(train)


def test_a_split_by_order_takes_the_last_records():
    put("cifar/data_batch_1.bin", cifar_bytes(noise(0, (10, 32, 32, 3)), np.arange(10)))
    put("cifar/test_batch.bin", cifar_bytes(noise(1, (2, 32, 32, 3)), np.arange(2)))
    result = run(
        "pack", "cifar", "out.tfrecords", "--split", "val=3", "--split-by", "order", "--json"
    ).json
    assert {name: split["records"] for name, split in result["splits"].items()} == {
        "train": 7,
        "val": 3,
        "test": 2,
    }
    assert set(by_source("out-val.*")) == {f"data_batch_1.bin#{row}" for row in (7, 8, 9)}


def test_bad_images_stop_the_pack_and_are_then_skipped(tree):
    bad = [put(f"images/cat/bad{number}.jpg", b"<html>") for number in range(30)]
    failed = run("pack", "images", "out.tfrecords")
    assert failed.code == 1
    assert f"cat/{bad[0].name}" in failed.err and "and 27 more" in failed.err
    assert [name for name in names() if not name.startswith(".")] == []
    assert (
        run("pack", "images", "out.tfrecords", "--on-error", "skip", "--max-skipped", "50%").code
        == 1
    )
    result = recordsmith.pack("images", "out.tfrecords", on_error="skip", max_skipped=30)
    assert (result.records, len(result.skipped), result.resumed_shards) == (12, 30, 1)
    assert len(json.loads(Path("out.manifest.json").read_text())["skipped"]) == 30
    assert run("pack", "images", "out.tfrecords").code == 1  # The images are still bad.


@pytest.mark.parametrize("files", [[], ["a/1.jpg", "b/2.jpg"]])
def test_no_records_is_an_error(files):
    Path("images").mkdir()
    for name in files:
        put(f"images/{name}", b"")
    assert run("pack", "images", "out.tfrecords", "--on-error", "skip").code == 1
    assert not list(Path().glob("out*"))


def test_a_rerun_changes_nothing_and_other_work_needs_overwrite(tree):
    recordsmith.pack("images", "d/out.tfrecords", shards=3)
    before, stamp = snapshot("d"), os.stat("d/out.manifest.json").st_mtime_ns
    os.utime("images/cat/0.png")
    again = run("pack", "images", "d/out.tfrecords", "--shards", 3)
    assert (again.code, "Already complete" in again.out) == (0, True)
    other_options = run("pack", "images", "d/out.tfrecords", "--shards", 2)
    put("images/cat/0.png", image_bytes(noise(1)))
    other_images = run("pack", "images", "d/out.tfrecords", "--shards", 3)
    for refused in (other_options, other_images):
        assert (refused.code, "--overwrite" in refused.err) == (1, True)
    assert (snapshot("d"), os.stat("d/out.manifest.json").st_mtime_ns) == (before, stamp)
    put("d/out.txt", b"mine")
    recordsmith.pack("images", "d/out.tfrecords.gz", overwrite=True)
    assert names("d") == ["out.manifest.json", "out.tfrecords.gz", "out.txt"]


def test_somebody_elses_file_is_not_replaced(tree):
    put("out.tfrecords-00000-of-00002", b"theirs")
    assert run("pack", "images", "out.tfrecords").code == 1
    recordsmith.pack("images", "set-val.tfrecords")
    refused = run("pack", "images", "set.tfrecords", "--split", "val=2", "--overwrite")
    assert (refused.code, len(records("set-val.tfrecords"))) == (1, 12)


def test_a_dry_run_writes_nothing_and_foresees_the_result(tree):
    foreseen = recordsmith.pack("images", "d/out.tfrecords", size=40, shards=2, dry_run=True)
    assert names() == []
    real = recordsmith.pack("images", "d/out.tfrecords", size=40, shards=2)
    assert (foreseen.splits, foreseen.classes, foreseen.shape) == (
        real.splits,
        real.classes,
        (40, 40, 3),
    )
    assert foreseen.output_bytes == pytest.approx(real.output_bytes, rel=0.05)


def test_the_summary_names_the_options_that_would_help():
    for number, side in enumerate((100, 120)):
        put(f"images/{number}/a.jpg", image_bytes(np.full((side, side, 3), 9, np.uint8), "JPEG"))
    plain = run("pack", "images", "out.tfrecords").out
    assert all(
        words in plain for words in ("--size", "--encoding original", "100×100×3", "images/s")
    )
    assert "--" not in run("pack", "images", "small.tfrecords", "--size", 8).out


def test_progress_rises_to_the_total(tree):
    calls = []
    recordsmith.pack("images", "out.tfrecords", shards=3, progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert (calls[0], calls[-1]) == ((0, 12), (12, 12))


@pytest.mark.parametrize(
    "options",
    [
        "--size 0",
        "--size 3x",
        "--size 8 --shorter-side 8",
        "--fit cover",
        "--quality 50",
        "--shards 0",
        "--shards 2 --shard-size 1M",
        "--shard-size big",
        "--split val",
        "--split val=0.1",
        "--split val=12",
        "--split val=1%",
        "--split train=2",
        "--split a/b=2",
        "--split val=1 --split valid=1",
        "--workers 0",
        "--background nocolour",
        "--background 1,2,300",
        "--max-skipped 1",
        "--encoding jpeg --channels 4",
        "--encoding png --dtype float32",
        "--dali-index --compression gzip",
        "--labels coarse",
        "--seed -1",
    ],
)
def test_wrong_usage_is_exit_2_and_leaves_nothing(tree, options):
    outcome = run("pack", "images", "d/out.tfrecords", *options.split())
    assert (outcome.code, outcome.out, names()) == (2, "", [])
    assert "--" in outcome.err


@pytest.mark.parametrize(
    "options", [{"background": 5}, {"split": {1: 2}}, {"config": ""}, {"stack_channels": 5}]
)
def test_a_value_of_the_wrong_type_is_wrong_usage(tree, options):
    with pytest.raises(recordsmith.UsageError, match=f"--{next(iter(options))}".replace("_", "-")):
        recordsmith.pack("images", "d/", **options)


def test_a_number_is_no_path_of_annotations(tree):
    with pytest.raises(recordsmith.UsageError, match="path"):
        recordsmith.pack("images", "d/", annotations=5)
