"""What people's conversion scripts really write."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import recordsmith
from tests.support import example, frame, image_bytes, noise, put, raw_example, rules, run


def write(path, make, numbers=range(12)):
    put(path, frame(*(example(make(n)) for n in numbers)))


def picture(n):
    """Smooth, and with channels that differ."""
    coarse = Image.fromarray(noise(n, (4, 4, 3)))
    return np.asarray(coarse.resize((16, 16), Image.BICUBIC))


def labelled(n):
    return {"image": image_bytes(noise(n)), "label": n % 2}


@pytest.mark.parametrize("planar", [False, True])
def test_the_guess_says_how_the_channels_lie(planar):
    stored = [picture(n).transpose(2, 0, 1) if planar else picture(n) for n in range(12)]
    write("a.tfrecord", lambda n: {"image": stored[n].tobytes(), "label": n % 2})
    for command in (["inspect"], ["verify"], ["unpack", ".", "back"]):
        outcome = run(*command)
        assert ("16×16×3 uint8 channels-first" in outcome.out + outcome.err) == planar
        assert ("--channels-first" in outcome.out + outcome.err) == planar
    assert (
        run("unpack", ".", "back", "--shape", "16x16x3", *["--channels-first"] * planar).code == 0
    )
    np.testing.assert_array_equal(Image.open("back/1/000003.png"), picture(3))


@pytest.mark.parametrize("option", ["--bgr", "--channels-first"])
def test_options_for_raw_pixels_are_never_ignored(option):
    write("a.tfrecord", labelled)
    outcome = run("verify", option)
    assert (outcome.code, "image files" in outcome.err) == (2, True)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_a_pickle_is_named_and_never_loaded():
    write("a.tfrecord", lambda n: {"image_raw": pickle.dumps([noise(n), Trap()]), "label": n % 2})
    outcomes = run("inspect"), run("verify"), run("unpack", ".", "back", "--shape", "8x6x3")
    assert [(one.code, "pickle" in one.out + one.err) for one in outcomes] == [
        (0, True),
        (0, True),
        (1, True),
    ]
    assert recordsmith.verify(".").to_json()["image"]["could_be"] == []
    with pytest.raises(recordsmith.DataError, match="pickle"):
        recordsmith.Dataset(".")
    assert not Path("sprung").exists()


@pytest.mark.parametrize("word", ["eval", "dev"])
def test_eval_beside_validation_is_a_split_of_its_own(word):
    write("train.tfrecords", labelled, range(10))
    write(f"{word}.tfrecords", labelled, range(13, 19))
    assert list(recordsmith.verify(".").splits) == ["train", "val"]
    write("validation.tfrecords", labelled, range(10, 14))
    report = recordsmith.verify(".")
    sizes = [(name, split.records) for name, split in report.splits.items()]
    assert (sizes, rules(report)) == ([("train", 10), ("val", 4), (word, 6)], {"leakage"})
    assert len(recordsmith.Dataset(".", split="validation")) == 4


@pytest.mark.parametrize("prefix", ["bbox", "thumb", "original"])
@pytest.mark.parametrize("is_file", [False, True])
def test_the_sides_of_something_else_are_not_the_images(prefix, is_file):
    def make(n):
        image = image_bytes(noise(n)) if is_file else noise(n).tobytes()
        return {"image": image, "label": n % 2, f"{prefix}/height": 4 + n, f"{prefix}/width": 4}

    write("a.tfrecord", make)
    report = recordsmith.verify(".", strict=True)
    assert (report.findings, report.shapes) == ((), {(8, 6, 3): 12} if is_file else {})


def test_sides_under_another_prefix_count_where_they_fit():
    write("a.tfrecord", lambda n: {"image": noise(n).tobytes(), "meta/height": 8, "meta/width": 6})
    assert recordsmith.verify(".").shapes == {(8, 6, 3): 12}


def test_an_objects_label_is_not_the_images_class():
    write(
        "a.tfrecord",
        lambda n: {"image": image_bytes(noise(n)), "objects/label": [3] * (1 + n // 11)},
    )
    report = recordsmith.verify(".", strict=True)
    assert (report.findings, report.classes) == ((), ())
    with pytest.raises(recordsmith.DataError, match="'objects/label' is not one class"):
        recordsmith.Dataset(".")


def test_a_competitions_test_split_passes_strictly():
    write("train.tfrecords", lambda n: labelled(n) | {"diagnosis": n % 2, "id": b"%d" % n})
    write("test.tfrecords", lambda n: {"image": labelled(n)["image"], "id": b"x"}, range(20, 24))
    assert recordsmith.verify(".", strict=True).findings == ()
    write("test2.tfrecords", labelled, [30])
    assert recordsmith.verify(".").finding_counts["schema"] >= 4


@pytest.mark.parametrize("classes", [3, 2], ids=["the last is outside", "only the names differ"])
def test_labels_that_count_from_one_are_refused_until_the_file_says_so(classes):
    def make(n):
        return labelled(n) | {"label": 1 + n % classes, "label_name": b"abc"[n % classes :][:1]}

    write("theirs/a.tfrecord", make)
    put("theirs/labels.txt", b"a\nb\nc\n")
    refused = run("unpack", "theirs", "back")
    assert (refused.code, "'1:cat'" in refused.err, Path("back").exists()) == (1, True, False)
    assert recordsmith.verify("theirs").finding_counts["label"] == 12
    with pytest.raises(recordsmith.DataError, match="label 1 is 'b' in the table"):
        recordsmith.Dataset("theirs")
    put("theirs/labels.txt", b"1:a\n2:b\n3:c\n")
    recordsmith.unpack("theirs", "back")
    assert Path("back/a/000000.png").exists()


def test_a_file_that_is_not_the_picture_is_not_called_whole():
    write("a.tfrecord", lambda n: labelled(n) | ({"image": b"<html>403</html>"} if n == 3 else {}))
    said = run("unpack", ".", "back").out
    assert ("whole" in said, "1/000003.bin" in said, "HTML" in said) == (False, True, True)
    (warning,) = run("unpack", ".", "again", "--json").json["warnings"]
    assert warning.startswith("1/000003.bin: ")


def test_snappy_is_unsupported_and_not_corrupt(tf):
    payloads = [raw_example(noise(n), n % 2) for n in range(12)]
    writer = tf.data.experimental.TFRecordWriter("a.tfrecord", "SNAPPY")
    writer.write(tf.data.Dataset.from_tensor_slices(payloads))
    report = recordsmith.verify("a.tfrecord")
    assert rules(report) == {"not-tfrecord", "empty"}
    assert "Snappy, which is not supported" in report.findings[0].message
    assert list(tf.data.TFRecordDataset("a.tfrecord", "SNAPPY").as_numpy_iterator()) == payloads


def test_the_public_cases(shared):
    cases = shared / "cases"
    expected = np.load(cases / "channels-first/expected.npy")
    for name, shape in (("chw", "32x32x3"), ("chw_sized", None)):
        data = recordsmith.Dataset(
            cases / "channels-first" / name, shape=shape, channels_first=True
        )
        np.testing.assert_array_equal([image for image, _ in data], expected)
    assert "channels-first" in run("verify", cases / "channels-first/chw").out
    for name in ("npy", "npy_sized"):
        assert recordsmith.verify(cases / "npy-bytes" / name).shapes == {(32, 32, 3): 6}
    assert "pickle" in run("verify", cases / "npy-bytes/pickle").out
    ct = recordsmith.verify(cases / "int16/ct", dtype="int16")
    assert ct.ok and ct.pixels.min[0] < 0
    cifar = recordsmith.verify(cases / "validation-and-eval/cifar")
    assert [split.records for split in cifar.splits.values()] == [10, 4, 6]
    assert "leakage" in rules(cifar)
    assert run("unpack", cases / "labels-from-1/slim", "back").code == 1


@pytest.mark.parametrize("prefix", ["crop", "surface", "android"])
def test_the_images_own_prefix_is_never_something_else(prefix):
    def make(n):
        features = {"image": noise(n).tobytes(), "label": n % 2, "height": 8, "width": 6}
        return {f"{prefix}/{key}": value for key, value in features.items()}

    write("a.tfrecord", make)
    report = recordsmith.verify(".")
    assert (report.shapes, len(report.classes)) == ({(8, 6, 3): 12}, 2)


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def test_an_array_under_another_name_is_no_image():
    write("a.tfrecord", lambda n: {"mfcc": npy(np.ones((9 + n, 13), "f4")), "label": n % 2})
    report = recordsmith.verify(".", strict=True)
    assert (report.ok, report.to_json()["image"]) == (True, None)


@pytest.mark.parametrize("change", [np.asfortranarray, np.ravel, lambda a: a.astype(">u2")])
def test_an_npy_array_that_is_not_read_is_never_taken_for_raw_values(change):
    write("a.tfrecord", lambda n: {"image": npy(change(noise(n, (32, 32, 3)))), "label": n % 2})
    assert ".npy arrays of a" in run("verify", "--strict").out
    refused = run("unpack", ".", "back", "--shape", "40x40x1", "--dtype", "uint16")
    assert (refused.code, ".npy" in refused.err) == (1, True)


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        ("name date total", ["name", "date", "total"]),
        ("label cat dog", ["cat", "dog"]),
        ("0:cat 1:cats", ["cat", "cats"]),
    ],
)
def test_the_labels_tell_a_header_from_a_first_class(lines, names):
    write("a.tfrecord", lambda n: labelled(n) | {"label": n % len(names)})
    put("classes.txt", lines.replace(" ", "\n").encode())
    report = recordsmith.verify(".", strict=True)
    assert (report.ok, [row.name for row in report.classes]) == (True, names)
