import gzip
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from tests.support import (
    by_source,
    example,
    frame,
    image_bytes,
    make_tree,
    noise,
    put,
    rules,
    run,
    unframe,
)

SHARDS = [Path(f"d/out.tfrecords-0000{number}-of-00003") for number in range(3)]
FASHION = Path("/usr/share/datasets/fashion-mnist")


@pytest.fixture
def packed(tree):
    recordsmith.pack("images", "d/out.tfrecords", shards=3)


@pytest.mark.parametrize(
    "options",
    [{}, {"encoding": "png"}, {"dtype": "uint16"}, {"dtype": "float32"}, {"compression": "zlib"}],
)
def test_statistics_equal_numpys(options):
    images = make_tree("images", {"train/a": 5, "train/b": 4}, (200, 333, 3))
    images |= make_tree("images", {"test/a": 2}, (7, 5, 3))
    recordsmith.pack("images", "out.tfrecords", **options)
    report = run("verify", "out.tfrecords", "--json").json
    for part, prefix in (
        (report, ""),
        (report["splits"]["train"], "train"),
        (report["splits"]["test"], "test"),
    ):
        values = (
            np.concatenate(
                [v.reshape(-1, 3) for name, v in images.items() if name.startswith(prefix)]
            )
            / 255
        )
        for key in ("mean", "std", "min", "max"):
            assert part["pixels"][key] == pytest.approx(getattr(values, key)(axis=0), abs=1e-7)
    assert report["classes"] == [
        {"label": 0, "name": "a", "records": 7},
        {"label": 1, "name": "b", "records": 4},
    ]
    assert [row["records"] for row in report["splits"]["test"]["classes"]] == [2, 0]
    assert report["shapes"] == [
        {"shape": [200, 333, 3], "records": 9},
        {"shape": [7, 5, 3], "records": 2},
    ]


def test_mnist_has_its_published_statistics(shared):
    recordsmith.pack(shared / "mnist", "out.tfrecords")
    pixels = recordsmith.verify("out.tfrecords").pixels
    assert (round(*pixels.mean, 4), round(*pixels.std, 4)) == (0.1325, 0.3105)
    assert recordsmith.inspect("out.tfrecords").samples[0]["features"]["pixels"] == 784


@pytest.mark.skipif(not FASHION.is_dir(), reason="needs Debian's dataset-fashion-mnist")
def test_fashion_mnist_has_its_published_statistics_and_raises_no_alarm():
    recordsmith.pack(FASHION, "out.tfrecords")
    report = recordsmith.verify("out.tfrecords", strict=True)
    train, test = report.splits.values()
    assert (report.findings, train.records, test.records) == ((), 60_000, 10_000)
    assert (round(*train.pixels.mean, 4), round(*train.pixels.std, 4)) == (0.2860, 0.3530)


@pytest.mark.parametrize("options", [{"seed": 0}, {"seed": 1}, {"seed": 2}, {"shuffle": False}])
def test_ten_sound_images_pass_strictly(options):
    make_tree("images", {"a": 5, "b": 5})
    recordsmith.pack("images", "out.tfrecords", **options)
    assert recordsmith.verify("out.tfrecords", strict=True).findings == ()


def test_the_report_does_not_depend_on_the_workers():
    make_tree("images", {"a": 20, "b": 20}, (300, 300, 3))
    recordsmith.pack("images", "out.tfrecords", shards=3)
    reports = [recordsmith.verify("out.tfrecords", workers=n).to_json() for n in (1, 2, 4)]
    assert reports[0] == reports[1] == reports[2]


@pytest.mark.parametrize("compression", ["none", "gzip"])
@given(data=st.data())
def test_no_flipped_bit_and_no_cut_passes(tree, compression, data):
    recordsmith.pack("images", "out.tfrecords", compression=compression, overwrite=True)
    content = bytearray(Path("out.tfrecords").read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= 1 << data.draw(st.integers(0, 7))
    put("out.tfrecords", data.draw(st.sampled_from([content, content[:place]])))
    assert not recordsmith.verify("out.tfrecords").ok


def test_every_damaged_shard_is_named_with_record_and_offset():
    make_tree("images", {"a": 45, "b": 45})
    expected = []
    for path in recordsmith.pack("images", "out.tfrecords", shards=30).splits["train"].shards:
        content = bytearray(Path(path).read_bytes())
        offset = len(frame(unframe(bytes(content))[0]))
        content[offset + 50] ^= 1
        put(path, content)
        expected.append((path, 1, offset))
    report = recordsmith.verify("out.tfrecords")
    assert [
        (f.file, f.record, f.offset) for f in report.findings if f.rule == "corrupt"
    ] == expected
    assert report.records == 60
    outcome = run("verify", "out.tfrecords")
    assert outcome.code == 1
    assert all(
        f"{path}, record 1 at offset {offset}" in outcome.out for path, _, offset in expected
    )


def cut_between_records():
    put(SHARDS[0], frame(*unframe(SHARDS[0].read_bytes())[:-1]))


def swapped():
    first, second = (path.read_bytes() for path in SHARDS[:2])
    put(SHARDS[0], second)
    put(SHARDS[1], first)


def stale():
    recordsmith.pack("images", "other/out.tfrecords", shards=3, seed=5)
    shutil.copy(Path("other", SHARDS[0].name), SHARDS[0])


@pytest.mark.parametrize(
    ("harm", "rule", "words"),
    [
        (cut_between_records, "manifest", "has 3 records; the manifest says 4"),
        (swapped, "manifest", "what the manifest lists as out.tfrecords-00001"),
        (stale, "manifest", "SHA-256"),
        (
            lambda: shutil.copy(SHARDS[0], "d/out.tfrecords-00003-of-00004"),
            "manifest",
            "does not list",
        ),
        (lambda: shutil.copy(SHARDS[0], "d/out.tfrecords"), "manifest", "does not list"),
        (lambda: put(SHARDS[0], gzip.compress(SHARDS[0].read_bytes())), "manifest", "bytes"),
        (SHARDS[1].unlink, "missing-shard", "missing"),
        (lambda: put("d/out.manifest.json", b'{"format_version": 1, "rec'), "manifest", "damaged"),
    ],
)
def test_the_manifest_catches_what_checksums_cannot(packed, harm, rule, words):
    harm()
    for dataset in ("d", "d/out.tfrecords", "d/out.tfrecords*"):
        report = recordsmith.verify(dataset)
        assert rules(report, "error") == {rule}
        assert words in report.findings[0].message


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"label": 2}, "label"),
        ({"label": -1}, "label"),
        ({"pixels": 48}, "image"),
        ({"height": 9}, "image"),
        ({"image_raw": b"short"}, "image"),
        ({"format": b"float32"}, "image"),
        ({"label": 1.0}, "schema"),
        ({"label": None}, "schema"),
        ({"width": None}, "schema"),
    ],
)
def test_a_record_is_held_against_itself(packed, change, rule):
    features = {
        "label": 1,
        "pixels": 144,
        "height": 8,
        "width": 6,
        "channels": 3,
        "format": b"uint8",
    }
    features |= {"source": b"odd.png", "image_raw": noise(0).tobytes()} | change
    odd = example({key: value for key, value in features.items() if value is not None})
    put(SHARDS[0], frame(*unframe(SHARDS[0].read_bytes())[:3], odd))
    (finding,) = recordsmith.verify("d", ignore=["manifest"]).findings
    assert (finding.rule, finding.file, finding.record) == (rule, str(SHARDS[0]), 3)


def test_twins_are_found_by_pixels_and_named_by_source():
    images = make_tree("images", {"train/a": 30, "train/b": 30, "test/a": 10, "test/b": 10})
    for name, twin in (
        ("test/a/leak", "train/a/0"),
        ("train/a/copy", "train/a/1"),
        ("train/b/other", "train/a/2"),
    ):
        put(f"images/{name}.bmp", image_bytes(images[f"{twin}.png"], "BMP"))
    recordsmith.pack("images", "out.tfrecords", encoding="original")
    report = recordsmith.verify("out.tfrecords")
    assert report.finding_counts == {"leakage": 1, "duplicate": 2, "label-conflict": 1}
    leak, conflict = report.findings[0], report.findings[-1]
    assert (leak.severity, leak.source, "train/a/0.png" in leak.message) == (
        "error",
        "test/a/leak.bmp",
        True,
    )
    assert all(name in conflict.message for name in ("train/b/other.bmp", "train/a/2.png"))
    assert list(by_source("out-test.*"))[leak.record] == leak.source
    for limit, ok in (("5%", True), ("4%", False), (1, True), (0, False)):
        assert recordsmith.verify("out.tfrecords", max_leakage=limit).ok == ok


def test_an_unlabelled_test_split_is_fine():
    make_tree("images", {"train/a": 3, "train/b": 3, "test": 4})
    recordsmith.pack("images", "out.tfrecords")
    assert recordsmith.verify("out.tfrecords", strict=True).findings == ()


@pytest.mark.parametrize(
    ("counts", "options", "expected"),
    [
        ({"a": 20, "b": 2}, {}, {"imbalance"}),
        ({"a": 19, "b": 2}, {}, set()),
        ({"train/a": 3, "train/b": 3, "test/c": 1}, {}, {"imbalance"}),
        ({"0": 3, "5": 3}, {}, set()),
        ({"a": 15, "b": 15}, {"shuffle": False}, {"unshuffled"}),
        ({"a": 30}, {"shuffle": False}, set()),
    ],
)
def test_class_rules(counts, options, expected):
    make_tree("images", counts)
    recordsmith.pack("images", "out.tfrecords", **options)
    report = recordsmith.verify("out.tfrecords")
    assert (rules(report), report.ok) == (expected, True)


def test_a_constant_image_is_one_colour_all_over(tree):
    red = np.full((8, 6, 3), (200, 0, 0), np.uint8)
    put("images/cat/red.png", image_bytes(red))
    red[3, 4, 2] = 1
    put("images/cat/nearly.png", image_bytes(red))
    recordsmith.pack("images", "out.tfrecords")
    (finding,) = recordsmith.verify("out.tfrecords").findings
    assert (finding.rule, finding.source) == ("constant-image", "cat/red.png")


def test_inspect_reads_only_the_records_that_it_shows(packed):
    for path in SHARDS[1:]:
        put(path, bytes(path.stat().st_size))
    found = run("inspect", "d", "--json", "--limit", 2).json
    assert (found["records"], found["notes"], len(found["samples"])) == (12, [], 2)
    file = [found["files"][1][key] for key in ("path", "records", "bytes", "compression")]
    assert file == [str(SHARDS[1]), 4, SHARDS[1].stat().st_size, "none"]
    assert {name: facts["kind"] for name, facts in found["features"].items()} == {
        **dict.fromkeys(["label", "pixels", "height", "width", "channels"], "int64"),
        **dict.fromkeys(["image_raw", "format", "source"], "bytes"),
    }


def test_inspect_shows_any_record(packed):
    sources = list(by_source(folder="d"))
    for number in (0, 3, 4, 11):
        (sample,) = recordsmith.inspect("d", record=number).samples
        assert sample["features"]["source"] == sources[number]
    assert len(recordsmith.inspect("d", record=2, limit=7).samples) == 7
    assert run("inspect", "d", "--record", 12).code == 2
