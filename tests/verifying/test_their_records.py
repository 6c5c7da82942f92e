import base64
import gzip
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from tests.support import (
    example,
    feature,
    field,
    frame,
    image_bytes,
    noise,
    put,
    raw_example,
    rules,
    run,
)

IMAGES = noise(0, (20, 8, 6, 3))
SIDES = {"height": 8, "width": 6}


def write(make, count=20, path="a.tfrecord"):
    return put(path, frame(*(example(make(n)) for n in range(count))))


def messages(report):
    return " ".join(finding.message for finding in report.findings)


def our_facts(feature):
    return f"{feature['kind']}_list", feature["present"], feature["values"], feature["bytes"]


def their_facts(feature):
    sizes = feature["values_min_max"], feature.get("byte_length_min_max")
    return feature["kinds"][0], feature["present"], *sizes


def test_public_records_are_described_as_tensorflow_describes_them(shared):
    expected = json.loads((shared / "tfrecords/expected.json").read_text())["files"]
    for name, facts in expected.items():
        path = shared / "tfrecords" / name
        found, report = run("inspect", path, "--json").json, run("verify", path, "--json").json
        for ours in (found, report):
            assert (ours["records"], ours["files"][0]["compression"]) == (
                facts["records"],
                facts["compression"].lower(),
            )
            for group in ("features", "feature_lists"):
                assert {k: our_facts(v) for k, v in ours[group].items()} == {
                    k: their_facts(v) for k, v in facts.get(group, {}).items()
                }
        assert found["payload"] == (facts["proto"] or "Example")
        assert report["ok"] == (facts["records"] > 0 and "empty-images" not in name), name


def test_a_tfds_folder_gives_names_and_shape(shared):
    report = recordsmith.verify(shared / "tfds/raw")
    assert ([row.name for row in report.classes], report.shapes) == (
        ["cat", "dog", "fox"],
        {(4, 6, 3): 5},
    )


LAYOUTS = {
    "depth": lambda p: {"image_raw": p.tobytes(), **SIDES, "depth": 3},
    "channels follow": lambda p: {"img_raw": p.tobytes(), **SIDES, "pixels": 48},
    "shape feature": lambda p: {"image": p.tobytes(), "shape": [8, 6, 3], "pixels": 144},
    "imagenet": lambda p: {"image/encoded": image_bytes(p), "image/height": 8, "image/width": 6},
    "file in image_raw": lambda p: {"image_raw": image_bytes(p), **SIDES, "depth": 3},
    "file under any name": lambda p: {"photo": image_bytes(p, "BMP")},
    "raw under any name": lambda p: {"x": p.tobytes(), **SIDES, "channels": 3},
    "floats": lambda p: {"image": (p / 255).ravel().tolist(), **SIDES},
    "prefixed": lambda p: {"train/image": p.tobytes(), "train/height": 8, "train/width": 6},
    "base64 file": lambda p: {"image": base64.b64encode(image_bytes(p))},
    "beside a mask": lambda p: {"annotation": image_bytes(p[..., :1]), "photo": image_bytes(p)},
    "integers": lambda p: {"image": p.ravel().tolist(), **SIDES},
    "base64": lambda p: {
        "image": base64.b64encode(p.tobytes()),
        "image_height": 8,
        "image_width": 6,
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("key", "labels"),
    [
        ("label", [0, 1]),
        ("image/class/label", [0, 1]),
        ("class", [b"a", b"b"]),
        ("label", [0.0, 1.0]),
        ("label", [[1, 0], [0, 1]]),
    ],
)
def test_images_and_labels_are_found(layout, key, labels):
    write(lambda n: LAYOUTS[layout](IMAGES[n]) | {key: labels[n % 4 == 0]})
    report = recordsmith.verify("a.tfrecord", strict=True)
    assert (report.findings, report.shapes) == ((), {(8, 6, 3): 20})
    assert [(row.label, row.records) for row in report.classes] == [(0, 15), (1, 5)]
    assert report.pixels.mean == pytest.approx(IMAGES.mean(axis=(0, 1, 2)) / 255)


def reader_splits(dataset, **options):
    scope = {"__name__": "reader"}
    exec(recordsmith.inspect(dataset, code=True, **options).code, scope)
    return [scope["load"](split) for split in scope["FILES"]]


def reader_output(tf, dataset, **options):
    return [element for split in reader_splits(dataset, **options) for element in split]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_printed_reader_gives_the_images(tf, layout):
    write(
        lambda n: LAYOUTS[layout](IMAGES[n]) | {"label": n, 'it\'s\n"é"': 1},
        path='it\'s "é"\n.tfrecord',
    )
    for number, (image, label) in enumerate(reader_output(tf, ".")):
        np.testing.assert_allclose(
            image.numpy() * (255 if layout == "floats" else 1), IMAGES[number], atol=1e-3
        )
        assert label == number
    assert number == 19


def test_the_printed_reader_runs_on_all_public_records(tf, shared):
    expected = json.loads((shared / "tfrecords/expected.json").read_text())["files"]
    for name, facts in expected.items():
        # In batches, since record by record takes far longer.
        splits = (split.ragged_batch(500) for split in reader_splits(shared / "tfrecords" / name))
        counts = [tf.nest.flatten(batch)[0].shape[0] for split in splits for batch in split]
        assert sum(counts) == facts["records"], name


@pytest.mark.parametrize(
    "options", [{}, {"encoding": "png", "compression": "gzip"}, {"dtype": "float32"}]
)
def test_the_printed_reader_reads_our_records(tf, tree, options):
    recordsmith.pack("images", "out.tfrecords", shuffle=False, shards=2, **options)
    images = np.stack([image for image, _ in reader_output(tf, "out.tfrecords")])
    np.testing.assert_allclose(
        images * (255 if "dtype" in options else 1), list(tree.values()), atol=1e-3
    )


def test_an_unknown_shape_is_a_guess_until_it_is_given():
    images = np.random.default_rng(0).random((4, 120, 120, 1), np.float32)
    write(lambda n: {"label": n % 2, "image_raw": images[n].tobytes()}, 4)
    unknown = run("verify", "a.tfrecord")
    assert (unknown.code, "not stored" in unknown.out, "120×120×1 float32" in unknown.out) == (
        0,
        True,
        True,
    )
    assert recordsmith.verify("a.tfrecord").pixels is None
    assert not recordsmith.verify("a.tfrecord", expect_shape="120x120x1").ok
    wrong = recordsmith.verify("a.tfrecord", shape="120x120x1")
    assert (wrong.ok, "4 times the bytes" in messages(wrong), "float32?" in messages(wrong)) == (
        False,
        True,
        True,
    )
    right = recordsmith.verify("a.tfrecord", shape=(120, 120, 1), dtype="float32", strict=True)
    assert (right.ok, right.pixels.std) == (True, pytest.approx([images.std()]))


def test_rgba_among_rgb_is_explained():
    write(lambda n: {"label": n % 2, "img_raw": noise(n, (64, 64, 4 if n < 3 else 3)).tobytes()})
    assert "12,288 bytes: 64×64×3 uint8, or 32×32×3 float32" in run("verify", "a.tfrecord").out
    assert (
        messages(recordsmith.verify("a.tfrecord"))
        == "3 of 20 records are a third longer: RGBA among RGB?"
    )
    shaped = recordsmith.verify("a.tfrecord", shape="64x64x3")
    assert (shaped.finding_counts, "RGBA among RGB? (3 of 20" in messages(shaped)) == (
        {"image": 3},
        True,
    )


ODD_RECORDS = {
    "image missing": ({"image_raw": None}, "schema", "error"),
    "image of another type": ({"image_raw": 5}, "schema", "error"),
    "label missing": ({"label": None}, "schema", "error"),
    "label of another type": ({"label": b"1"}, "schema", "error"),
    "two labels": ({"label": [0, 1]}, "schema", "error"),
    "height missing": ({"height": None}, "schema", "error"),
    "other feature of another type": ({"weight": 1}, "schema", "error"),
    "other feature missing": ({"weight": None}, "schema", "warning"),
    "other feature NaN": ({"weight": float("nan")}, "schema", "warning"),
    "negative label": ({"label": -1}, "label", "error"),
    "wrong pixels": ({"pixels": 50}, "image", "error"),
    "file among raw": ({"image_raw": image_bytes(IMAGES[0])}, "image", "error"),
}


@pytest.mark.parametrize("case", ODD_RECORDS)
@pytest.mark.parametrize("place", [0, 11])
def test_one_odd_record_is_the_finding(case, place):
    change, rule, severity = ODD_RECORDS[case]

    def make(n):
        features = LAYOUTS["depth"](IMAGES[n]) | {"label": n % 2, "weight": 0.5, "pixels": 48}
        return {
            k: v for k, v in (features | (change if n == place else {})).items() if v is not None
        }

    write(make)
    findings = recordsmith.verify("a.tfrecord").findings
    assert ({f.rule for f in findings}, findings[0].severity) == ({rule}, severity)
    assert findings[0].record in (place, None)


@pytest.mark.parametrize("shape", [None, "2x8x1"])
def test_nan_in_an_image(shape):
    write(
        lambda n: {"image": [float("nan") if n == 2 else 0.5] + [float(n)] * 15, "label": n % 2}, 4
    )
    outcome = run("verify", "a.tfrecord", "--json", *(["--shape", shape] if shape else []))
    assert [(f["rule"], f["record"]) for f in outcome.json["findings"]] == [("image", 2)]


@pytest.mark.parametrize("harm", [lambda c: c[:400], lambda c: c[:-2], lambda c: b""])
def test_an_image_file_that_tensorflow_would_refuse(harm):
    files = [image_bytes(noise(n, (32, 32, 3)), "JPEG") for n in range(4)]
    write(lambda n: {"image": harm(files[n]) if n == 1 else files[n]}, 4)
    assert [(f.rule, f.record) for f in recordsmith.verify("a.tfrecord").findings] == [("image", 1)]


def test_labels_that_count_from_one():
    write(lambda n: LAYOUTS["depth"](IMAGES[n]) | {"label": 1 + n % 2})
    put("labels.txt", b"cat\ndog\n")
    report = recordsmith.verify("a.tfrecord")
    assert (report.finding_counts["label"], "count from 1" in messages(report)) == (10, True)


@pytest.mark.parametrize(
    ("payloads", "kind"),
    [
        ([b"plain text", b'{"a": 1}'], "other"),
        ([example({"y": -n, "x": 0.5}) for n in range(3)], "Example"),
    ],
)
def test_sound_records_without_images_pass(payloads, kind):
    put("a.tfrecord", frame(*payloads))
    report = run("verify", "a.tfrecord", "--strict", "--json").json
    assert (report["ok"], report["records"], report["payload"], report["pixels"]) == (
        True,
        len(payloads),
        kind,
        None,
    )
    assert run("inspect", "a.tfrecord").code == 0


CHUNKED = field(1, field(1, field(1, b"k") + field(2, field(3, field(1, b"\x01") * 2))))
KEYLESS = field(1, field(1, field(2, feature(1))))


@pytest.mark.parametrize("odd", [b"not an example", CHUNKED, KEYLESS])
def test_a_record_that_tensorflow_would_not_take(odd):
    put("a.tfrecord", frame(example({"k": 1}), example({"k": 2}), odd))
    first = recordsmith.verify("a.tfrecord").findings[0]
    assert (first.rule, first.severity, first.record) == ("schema", "error", 2)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 9\n",
            "Git LFS pointer",
        ),
        (b"<!DOCTYPE html><html>Sign in</html>", "HTML page"),
        (image_bytes(IMAGES[0]), "an image (PNG)"),
        (b"hello", "text"),
    ],
)
def test_another_file_is_called_what_it_is(content, words):
    put("train.tfrecord", content)
    first = recordsmith.verify(".").findings[0]
    assert (first.rule, words in first.message) == ("not-tfrecord", True)
    inspected = run("inspect", "train.tfrecord")
    assert (inspected.code, words in inspected.err) == (1, True)


def test_nothing_never_passes_but_one_empty_shard_only_warns():
    assert (run("verify").code, run("inspect").code) == (1, 1)
    put("a.tfrecord", b"")
    put("b.tfrecord", gzip.compress(b""))
    assert rules(recordsmith.verify("."), "error") == {"empty"}
    put("c.tfrecord", frame(raw_example(IMAGES[0], 0)))
    report = recordsmith.verify(".")
    assert (report.ok, report.finding_counts) == (True, {"empty-shard": 2})


def test_findings_are_capped_and_counted():
    sound = [frame(raw_example(noise(n % 50), 0)) for n in range(200)]
    put(
        "a.tfrecord",
        b"".join(record[:-1] + b"?" if n >= 140 else record for n, record in enumerate(sound)),
    )
    expected = sum(record[-1:] != b"?" for record in sound[140:])
    report = recordsmith.verify("a.tfrecord")
    assert report.finding_counts == {"corrupt": expected, "duplicate": 150 - expected}
    assert len(report.findings) == 40


def test_tensorflow_has_the_last_word(tf, tree):
    recordsmith.pack("images", "ours/out.tfrecords.gz", encoding="jpeg")
    assert recordsmith.verify("ours", tensorflow=True).findings == ()
    write(lambda n: {"image": image_bytes(IMAGES[n], "TIFF" if n == 7 else "PNG")})
    assert recordsmith.verify("a.tfrecord").ok
    (finding,) = recordsmith.verify("a.tfrecord", tensorflow=True).findings
    assert (finding.rule, finding.record, "TensorFlow" in finding.message) == ("image", 7, True)


def test_tensorflow_agrees_on_all_public_records(tf, shared):
    for folder in filter(Path.is_dir, (shared / "tfrecords").iterdir()):
        assert recordsmith.verify(folder, tensorflow=True).ok == ("empty-images" not in folder.name)


def test_serialized_tensors_and_one_hot_labels_in_every_reader(tf):
    import recordsmith.tf

    images, labels = IMAGES.astype(np.float32), np.arange(20) % 3
    hot = np.eye(3)[labels].tolist()
    write(lambda n: {"image": tf.io.serialize_tensor(images[n]).numpy(), "label": hot[n]})
    assert recordsmith.verify(".", tensorflow=True, strict=True).shapes == {(8, 6, 3): 20}
    np.testing.assert_array_equal([image for image, _ in reader_output(tf, ".")], images)
    for reader in (recordsmith.Dataset("."), recordsmith.tf.load(".").as_numpy_iterator()):
        found, found_labels = zip(*reader, strict=True)
        np.testing.assert_array_equal(found, images)
        np.testing.assert_array_equal(found_labels, labels)


@pytest.mark.parametrize(
    "label", [lambda n: [1, 2][: 1 + n % 2], lambda n: n / 7, lambda n: bytes(8)]
)
def test_a_label_that_is_no_class_is_never_dropped_silently(label):
    write(lambda n: LAYOUTS["depth"](IMAGES[n]) | {"label": label(n)})
    outcome = run("verify")
    assert (outcome.code, "'label' is not one class" in outcome.out) == (0, True)
    assert "could not" in run("unpack", ".", "back").out
    with pytest.raises(recordsmith.DataError, match="not one class"):
        recordsmith.Dataset(".")


def test_faults_do_not_pass_by_being_the_majority():
    write(lambda n: {"image/encoded": b"<html>403 Forbidden</html>", "label": n % 2})
    assert recordsmith.verify(".").finding_counts["image"] == 20
    put("a.tfrecord", frame(*[b"garbage"] * 5, *(raw_example(image, 0) for image in IMAGES[:4])))
    assert rules(recordsmith.verify("."), "error") == {"schema"}


def test_a_shape_that_fits_nothing_is_not_ignored():
    write(lambda n: {"x": IMAGES[n].tobytes()})
    assert [run("verify", "--shape", shape).code for shape in ("8x6x3", "99x6x3")] == [0, 2]


def test_no_reader_is_printed_that_would_not_run():
    write(lambda n: LAYOUTS["depth"](IMAGES[n].astype(np.int64)))
    refused = run("inspect", "--code")
    assert (refused.code, "--dtype float64 or int64" in refused.err) == (1, True)
    assert run("inspect", "--code", "--dtype", "int64").code == 0


def test_channels_first_sides_get_a_warning_whose_advice_works():
    planes = IMAGES.transpose(0, 3, 1, 2)
    write(lambda n: {"image": planes[n].tobytes(), "height": 3, "width": 8, "depth": 6})
    assert "channels-first" in messages(recordsmith.verify("."))
    advised = messages(recordsmith.verify(".")).rpartition("give ")[2].split()
    report = run("verify", "--strict", "--json", *advised).json
    assert report["ok"]
    assert report["pixels"]["mean"] == pytest.approx(IMAGES.mean(axis=(0, 1, 2)) / 255)


def test_grey_among_colour_counts_as_colour():
    images = [IMAGES[0, ..., :1], IMAGES[1, ..., :1], IMAGES[2]]
    write(lambda n: {"image": image_bytes(images[n])}, 3)
    expected = np.mean(np.broadcast_arrays(*images), axis=(0, 1, 2)) / 255
    assert recordsmith.verify(".").pixels.mean == pytest.approx(expected)


def test_values_too_large_for_statistics():
    write(
        lambda n: {"image_raw": np.arange(n, n + 16.0).tobytes()[:-8] + np.float64(1e300).tobytes()}
    )
    options = "--shape", "4x4x1", "--dtype", "float64", "--html", "r.html", "--json"
    assert run("verify", *options).json["pixels"] is None


def test_errors_and_warnings_of_one_rule_are_counted_apart():
    write(lambda n: {"kind": 1.0 if n == 3 else 1, "name": b"x"} | ({"rare": 1} if n else {}))
    assert run("verify").out.endswith("FAILED: 1 error, 1 warning\n")


def test_an_archive_of_shards_is_called_an_archive():
    with tarfile.open("all.tgz", "w:gz") as archive:
        archive.add(write(lambda n: {"x": n}))
    first = recordsmith.verify("all.tgz").findings[0]
    assert (first.rule, "unpack it" in first.message) == ("not-tfrecord", True)


@pytest.mark.parametrize("start", [b"<", b"{", b" <"])
def test_raw_pixels_that_begin_like_a_page_are_pixels(start):
    write(lambda n: {"img_raw": start + (IMAGES[n] | 128).tobytes()[len(start) :]})
    assert recordsmith.verify(".", shape="8x6x3").shapes == {(8, 6, 3): 20}
