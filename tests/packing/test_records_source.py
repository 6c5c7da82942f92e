"""TFRecords as the source of a pack."""

import gzip
import io
import json
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordsmith
from recordsmith import DataError, UsageError
from tests.support import (
    by_source,
    example,
    frame,
    image_bytes,
    make_tree,
    noise,
    parse_features,
    put,
    raw_example,
    records,
    run,
    snapshot,
    unframe,
)


def payloads(folder, pattern="*.tfrec*"):
    return [
        one for path in sorted(Path(folder).glob(pattern)) for one in unframe(path.read_bytes())
    ]


def names_of(result):
    return dict(result.classes)


def classes_by_source(folder, result):
    return {name: names_of(result)[r["label"]] for name, r in by_source("*.tfrec*", folder).items()}


def theirs(folder="theirs", count=12, first=0, classes=3, **more):
    written = [
        raw_example(noise(first + n), n % classes, number=first + n, **more) for n in range(count)
    ]
    put(f"{folder}/train.tfrecord", frame(*written))
    return written


@pytest.mark.parametrize("encoding", ["raw", "jpeg", "png", "original"])
@pytest.mark.parametrize("name", ["old/", "old/d.tfrecords.gz"])
def test_resharding_our_records_changes_none(tree, encoding, name):
    quality = {"quality": 60} if encoding == "jpeg" else {}
    old = recordsmith.pack("images", name, encoding=encoding, split={"val": 4}, size=5, **quality)
    new = recordsmith.pack(name, "new/", shards=4, seed=1)
    assert [len(split.shards) for split in new.splits.values()] == [4, 2]
    for split in ("train", "val"):
        assert sorted(payloads("new", f"*-{split}.*")) == sorted(payloads("old", f"*-{split}.*"))
    assert payloads("new") != payloads("old")
    assert (new.classes, new.shape, new.source_format) == (old.classes, (5, 5, 3), "records")
    manifests = [json.loads(Path(result.manifest).read_text()) for result in (old, new)]
    assert manifests[0]["settings"] == manifests[1]["settings"]
    assert recordsmith.verify("new").ok
    assert recordsmith.pack(name, "new/", shards=4, seed=1).status == "unchanged"


@pytest.mark.parametrize("wrap", [bytes, gzip.compress, zlib.compress])
def test_other_peoples_records_are_copied_byte_for_byte(wrap):
    written = theirs()
    put("theirs/train.tfrecord", wrap(frame(*written)))
    for number, source in enumerate(["theirs", "theirs/train.tfrecord", "theirs/tr*"]):
        result = recordsmith.pack(source, f"new{number}/", shards=3)
        assert sorted(payloads(f"new{number}")) == sorted(written)
        assert recordsmith.verify(f"new{number}").records == result.records == 12
    assert recordsmith.pack("theirs", "new0/", shards=3).status == "unchanged"
    put("theirs/train.tfrecord", frame(*written[:-1], raw_example(noise(11), 2, number=99)))
    with pytest.raises(DataError, match="other images"):
        recordsmith.pack("theirs", "new0/", shards=3)


@settings(max_examples=15)
@given(st.lists(st.binary(max_size=40), min_size=1, max_size=20), st.integers(1, 4))
def test_any_payloads_survive_resharding(tmp_path_factory, written, shards):
    folder = tmp_path_factory.mktemp("any")
    put(folder / "a.tfrecord", frame(*written))
    recordsmith.pack(folder / "a.tfrecord", f"{folder}/new/", shards=shards)
    assert sorted(payloads(folder / "new")) == sorted(written)


def test_records_without_images_are_merged_split_and_sampled():
    rows = [example({"age": n, "income": n / 2, "label": n % 2}) for n in range(80)]
    put("a/part.tfrecord", frame(*rows[:40]))
    put("b/part.tfrecord", frame(*rows[40:]))
    result = recordsmith.pack(["a", "b"], "all/", split={"val": "25%"})
    assert sorted(payloads("all")) == sorted(rows)
    assert Counter(parse_features(r)["label"][0] for r in payloads("all", "*val*")) == {
        0: 10,
        1: 10,
    }
    assert any("joined by their numbers" in warning for warning in result.warnings)
    assert recordsmith.pack("all", "few/", take="10%").left_out == {"not-sampled": 72}
    assert set(payloads("few", "*val*")) < set(payloads("all", "*val*"))
    with pytest.raises(UsageError, match="no feature looks like an image"):
        recordsmith.pack("all", "small/", size=4)


def test_classes_join_by_name_and_unchanged_images_are_not_encoded_again():
    make_tree("first", {"cat": 3, "dog": 3}, shape=(6, 6, 3))
    for n in range(4):
        put(f"second/{['ant', 'dog'][n % 2]}/b{n}.jpg", image_bytes(noise(n, (6, 6, 3)), "JPEG"))
        put(f"more/{['bee', 'cat'][n % 2]}/c{n}.png", image_bytes(noise(9 + n, (12, 9, 3))))
    recordsmith.pack("first", "a/", encoding="png")
    recordsmith.pack("second", "b/", encoding="original")
    result = recordsmith.pack(["a", "b", "more"], "all/", size=6)
    assert names_of(result) == {0: "cat", 1: "dog", 2: "ant", 3: "bee"}
    found = classes_by_source("all", result)
    assert len(found) == 14 and all(name.startswith(found[name]) for name in found)
    merged = by_source("*.tfrec*", "all")
    for name, record in (by_source("*.tfrec*", "a") | by_source("*.tfrec*", "b")).items():
        assert merged[name]["image_raw"] == record["image_raw"]
    assert {record["image"].shape for record in merged.values()} == {(6, 6, 3)}
    assert (result.source_format, recordsmith.verify("all").ok) == ("several", True)


def test_new_images_get_the_size_of_the_records_that_they_join(tree):
    recordsmith.pack("images", "a/", size=4, fit="cover")
    make_tree("more", {"eel": 2}, shape=(9, 7, 3))
    recordsmith.pack("more", "alone/", size=4, fit="cover")
    assert recordsmith.pack(["a", "more"], "all/").shape == (4, 4, 3)
    merged = by_source("*.tfrec*", "all")
    for name, record in by_source("*.tfrec*", "alone").items():
        assert merged[name]["image_raw"] == record["image_raw"]


@pytest.mark.parametrize("label", [int, float, lambda n: [int(n == k) for k in range(2)]])
def test_merging_other_peoples_records_changes_only_their_labels(label):
    for folder, first, names in (("a", 0, "cat\ndog"), ("b", 10, "dog\neel")):
        rows = [raw_example(noise(first + n), label(n % 2), n=first + n) for n in range(6)]
        put(f"{folder}/train.tfrecord", frame(*rows))
        put(f"{folder}/labels.txt", names.encode())
    assert names_of(recordsmith.pack(["a", "b"], "all/")) == {0: "cat", 1: "dog", 2: "eel"}
    merged = [*map(parse_features, payloads("all"))]
    assert len(merged) == 12
    for features in merged:
        (n,) = features["n"]
        wanted = n % 2 + n // 10
        one_hot = [int(wanted == k) for k in range(3)]
        assert features["label"] == ([wanted] if label in (int, float) else one_hot)
        assert features["image_raw"] == [noise(n).tobytes()] and features["depth"] == [3]


def test_numbers_without_names_cannot_join_named_classes(tree):
    theirs(classes=2)
    outcome = run("pack", "theirs", "images", "all/")
    assert outcome.code == 1 and "numbers without names" in outcome.err
    assert not Path("all").exists()
    put("names.txt", b"dog\ncat\n")
    assert run("pack", "theirs", "images", "all/", "--classes", "names.txt").code == 0
    put("theirs/labels.txt", b"dog\ncat\n")
    assert names_of(recordsmith.pack(["theirs", "images"], "too/")) == {0: "dog", 1: "cat"}
    for folder in ("all", "too"):
        for name, record in by_source("*.tfrec*", folder).items():
            is_cat = int(name.partition("#")[2]) % 2 if "#" in name else name.startswith("cat")
            assert record["label"] == is_cat


def test_unknown_features_pass_through_a_resize():
    theirs(weight=0.5, tags=[b"a", b"b"], **{"image/object/bbox/xmin": [0.25, 0.5]})
    assert recordsmith.pack("theirs", "small/", size=4).shape == (4, 4, 3)
    for features in map(parse_features, payloads("small")):
        (n,) = features["number"]
        assert features["source"] == [b"train.tfrecord#%d" % n] and features["label"] == [n % 3]
        assert (features["weight"], features["tags"]) == ([0.5], [b"a", b"b"])
        assert features["image/object/bbox/xmin"] == [0.25, 0.5] and "depth" not in features
    assert recordsmith.verify("small").ok
    recordsmith.pack("small", "again/", shards=2)
    assert sorted(payloads("again")) == sorted(payloads("small"))


@pytest.mark.parametrize(
    ("feature", "options"),
    [
        ({"image/object/bbox/xmin": [0.25]}, {"size": 4, "fit": "cover"}),
        ({"bbox": [1, 1, 4, 5]}, {"size": 4}),
        ({"keypoints": [3.0, 4.0]}, {"shorter_side": 3}),
        ({"second": image_bytes(noise(0))}, {"size": 4}),
    ],
)
def test_a_resize_that_would_make_a_feature_false_is_refused(feature, options):
    theirs(**feature)
    with pytest.raises(UsageError, match=f"would make the feature '{next(iter(feature))}' false"):
        recordsmith.pack("theirs", "small/", **options)
    assert not Path("small").exists()
    assert recordsmith.pack("theirs", "same/", size="8x6", encoding="png").records == 12


def test_what_the_user_says_of_raw_pixels_stays_with_the_copy():
    written = [example({"blob": noise(n).tobytes(), "y": n % 2}) for n in range(6)]
    put("theirs/a.tfrecord", frame(*written))
    recordsmith.pack("theirs", "new/", shape="8x6x3", image_key="blob", no_shuffle=True)
    assert payloads("new") == written
    np.testing.assert_array_equal(recordsmith.Dataset("new")[4][0], noise(4))


def test_planes_and_bgr_become_our_pixels():
    planes = [noise(n)[..., ::-1].transpose(2, 0, 1).tobytes() for n in range(4)]
    put("a.tfrecord", frame(*(example({"image": one, "label": 0}) for one in planes)))
    with pytest.raises(UsageError, match="--shape"):
        recordsmith.pack("a.tfrecord", "new/", size=4)
    recordsmith.pack("a.tfrecord", "new/", shape="8x6x3", channels_first=True, bgr=True)
    np.testing.assert_array_equal(by_source("*.tfrec*", "new")["a.tfrecord#2"]["image"], noise(2))


@pytest.mark.parametrize("channels", [1, 2, 4, 5])
def test_the_type_and_the_channels_of_raw_records_are_kept(channels):
    images = [noise(n, (8, 6, channels)).astype(np.float32) - 7 for n in range(3)]
    put("a.tfrecord", frame(*(raw_example(one, 0) for one in images)))
    recordsmith.pack("a.tfrecord", "new/", dtype="float32", schema="recordsmith")
    recordsmith.pack("new", "again/", no_shuffle=True)
    found = by_source("*.tfrec*", "again")
    np.testing.assert_array_equal([found[f"a.tfrecord#{n}"]["image"] for n in range(3)], images)


@pytest.mark.parametrize("name", [{}, {"filename": b"same.png"}])
def test_findings_clean_other_peoples_records(name, monkeypatch):
    rows = [raw_example(noise(n), n % 2, **name) for n in [0, 1, 2, 3, 4, 5, 2]]
    rows[4] = raw_example(noise(4), 0, **name).replace(b"height", b"hEight")
    put("theirs/train.tfrecord", frame(*rows))
    assert run("verify", "theirs", "--findings", "findings.csv").code == 1
    monkeypatch.chdir("theirs")
    result = recordsmith.pack(".", "../clean/", exclude="../findings.csv")
    assert (result.left_out, result.warnings) == ({"excluded": 2}, ())
    assert sorted(payloads("../clean")) == sorted(rows[:4] + rows[5:6])


def test_a_place_in_another_dataset_matches_nothing():
    theirs("a")
    theirs("b", first=20)
    put("list.txt", b"b/train.tfrecord#3\n")
    with pytest.raises(DataError, match="no name in"):
        recordsmith.pack("a", "new/", exclude="list.txt")
    recordsmith.pack(["a", "b"], "both/", exclude="list.txt")
    numbers = {parse_features(one)["number"][0] for one in payloads("both")}
    assert numbers == {*range(12), *range(20, 32)} - {23}


@pytest.mark.parametrize("harm", ["flip", "cut", "delete"])
def test_damage_stops_it_and_repair_helps(tree, harm):
    shard = Path(recordsmith.pack("images", "old/", shards=2).splits["train"].shards[0])
    content = shard.read_bytes()
    shard.write_bytes(content[:-9] if harm == "cut" else content[:50] + b"?" + content[51:])
    if harm == "delete":
        shard.unlink()
    outcome = run("pack", "old", "new/")
    assert outcome.code == 1 and "recordsmith repair" in outcome.err and not Path("new").exists()
    saved = recordsmith.repair("old", "saved/").records
    assert recordsmith.pack("saved", "new/").records == saved < 12


def test_records_are_never_replaced_by_their_own_pack(tree):
    recordsmith.pack("images", "old/")
    before = snapshot("old")
    for source in ("old", "old/dataset.tfrecords", "old/*.tfrecords"):
        assert run("pack", source, "old/", "--shards", 2, "--overwrite").code == 2
    assert snapshot("old") == before
    assert recordsmith.pack("old", "old/small.tfrecords", take=4).records == 4
    assert recordsmith.pack("old", "old/small.tfrecords", take=4).status == "unchanged"


def test_the_bytes_do_not_depend_on_the_workers():
    theirs("a", 200)
    put("b/train.tfrecord.gz", gzip.compress(frame(*theirs("c", 100, first=500))))
    for options in ({}, {"size": 4}):
        for workers in (1, 2):
            folder = f"out{len(options)}{workers}/"
            recordsmith.pack(["a", "b"], folder, workers=workers, shards=3, **options)
        assert snapshot(f"out{len(options)}1") == snapshot(f"out{len(options)}2")


def test_a_feature_of_the_records_can_group_them():
    rows = [raw_example(noise(n), n % 2, patient=n // 4) for n in range(40)]
    put("a.tfrecord", frame(*rows))
    recordsmith.pack("a.tfrecord", "new/", split={"val": "20%"}, group_column="patient")
    train, val = (
        {*(parse_features(p)["patient"][0] for p in payloads("new", g))}
        for g in ("*train*", "*val*")
    )
    assert (len(train), len(val), train & val) == (8, 2, set())


def test_only_classes_and_take(tmp_path):
    make_tree("images", {"ant": 10, "cat": 40, "dog": 20, "eel": 1})
    recordsmith.pack("images", "data/", split={"val": "20%"})
    result = recordsmith.pack("data", "tiny/", only_classes="dog,cat", take="25%")
    assert names_of(result) == {0: "cat", 1: "dog"}
    assert result.left_out == {"other-classes": 11, "not-sampled": 45}
    for split, counts in (("train", {0: 8, 1: 4}), ("val", {0: 2, 1: 1})):
        found = records(f"*-{split}.*", "tiny")
        assert Counter(record["label"] for record in found) == counts
        assert {r["source"] for r in found} <= by_source(f"*-{split}.*", "data").keys()
    assert "left out 45 images" in run("verify", "tiny").out
    recordsmith.pack("images", "few/", take=5)
    assert {record["label"] for record in records("*.tfrec*", "few")} == {0, 1, 2, 3}
    put("order.txt", b"dog\nfox\ncat\n")
    fixed = recordsmith.pack("images", "fixed/", only_classes=["cat", "dog"], classes="order.txt")
    assert {name[:3] == one for name, one in classes_by_source("fixed", fixed).items()} == {True}
    assert names_of(fixed) == {0: "dog", 1: "fox", 2: "cat"}
    with pytest.raises(UsageError, match="no class cow"):
        recordsmith.pack("data", "none/", only_classes="cow")


def test_sides_that_repeat_an_arrays_header_give_way_to_ours():
    content = io.BytesIO()
    np.save(content, noise(0))
    put("a.tfrecord", frame(example({"image": content.getvalue(), "height": 8, "width": 6})))
    recordsmith.pack("a.tfrecord", "out/", size=4)
    assert [(one["height"], one["label"]) for one in records("*.tfrec*", "out")] == [(4, -1)]


def test_a_type_that_only_records_have(tree):
    scan = (noise(0, (8, 6, 1)).astype(np.int16) - 100) * 9
    put("a.tfrecord", frame(raw_example(scan, 0)))
    assert "--dtype uint16 or int16" in run("pack", "a.tfrecord", "x/", "--size", 4).err
    assert run("pack", "a.tfrecord", "copy/", "--dtype", "int16").code == 0
    assert run("pack", "copy", "ours/", "--schema", "recordsmith").code == 0
    for folder, dtype in (("copy", np.int16), ("ours", np.float32)):
        np.testing.assert_array_equal(
            recordsmith.Dataset(folder)[0][0], scan.astype(dtype), strict=True
        )
    assert run("pack", "images", "y/", "--dtype", "int16").code == 2


def test_an_interrupted_pack_of_records_keeps_its_finished_shards():
    put("a.tfrecord.gz", gzip.compress(frame(*theirs(count=40))))
    options = {"shards": 4, "workers": 1}

    def interrupt(done, total):
        if done > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        recordsmith.pack("a.tfrecord.gz", "new/", progress=interrupt, **options)
    assert recordsmith.pack("a.tfrecord.gz", "new/", **options).resumed_shards >= 2
    recordsmith.pack("a.tfrecord.gz", "whole/", **options)
    assert snapshot("new") == snapshot("whole")


def test_records_without_images_of_two_layouts_are_refused_for_that():
    put("a/train.tfrecord", frame(example({"x": [1.5], "label": [0]})))
    put("b/train.tfrecord", frame(example({"x": [2.5]})))
    with pytest.raises(UsageError, match="store their labels differently"):
        recordsmith.pack(["a", "b"], "out/")
