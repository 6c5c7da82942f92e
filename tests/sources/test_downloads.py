"""Layouts of public downloads. Each packs rightly, or is refused with advice that works."""

import io
import json
import pickle
import re
import shutil
import zipfile

import numpy as np
import pytest

import recordsmith
from recordsmith.sources.advice import FROM_PYTHON
from tests.released.layouts.writing import images, lines, picture, table, tar
from tests.sources.helpers import advised, classes_of, meanings, pack, refusal, targets, warnings
from tests.support import cifar_bytes, example, frame, noise, put, raw_example, run


def binary_batch(pixels, labels):
    put("in/data_batch_1.bin", cifar_bytes(pixels, labels))


def pickled_batch(pixels, labels):
    rows = pixels.transpose(0, 3, 1, 2).reshape(len(pixels), -1)
    put(
        "in/train_data_batch_1",
        pickle.dumps({"data": rows, "labels": labels, "mean": rows.mean(0)}, 3),
    )


@pytest.mark.parametrize("write", [binary_batch, pickled_batch])
@pytest.mark.parametrize("shape", [(64, 64, 3), (28, 28, 1), (6, 10, 3)])
def test_batches_of_another_size(write, shape):
    pixels, option = noise(0, (5, *shape)), "x".join(map(str, shape))
    write(pixels, [0, 1, 2, 0, 1])
    assert (f"--shape {option}" if shape[0] == shape[1] else "--shape") in refusal("in")
    recordsmith.pack("in", "o/", shape=option, shuffle=False)
    stored, labels = zip(*recordsmith.Dataset("o/"), strict=True)
    assert np.array_equal(stored, pixels) and labels == (0, 1, 2, 0, 1)


def test_shape_is_still_for_records_that_are_named_like_batches():
    put("in/train.bin", frame(*(example({"image": bytes(48), "label": n}) for n in range(2))))
    assert recordsmith.pack("in", "o/", shape="4x4x3").source_format == "records"


@pytest.mark.parametrize(
    "rows",
    [
        ("Name,ClassID", "Give way,0", "No entry,1"),
        ("ClassId,SignName", "0,Give way", "1,No entry"),
    ],
)
def test_a_folder_validate_and_a_table_of_the_classes(rows):
    images(f"in/{split}/{n}/a.png" for split in ("train", "validate") for n in (0, 1))
    lines("in/labels.csv", rows)
    assert not warnings()
    found = meanings("in", "--classes", "in/labels.csv")
    assert found["train/0/a.png"] == ("train", "Give way")
    assert found["validate/1/a.png"] == ("val", "No entry")


@pytest.mark.parametrize("folders", [("batch1/", "batch2/"), ("", ""), ("images/", "images/")])
@pytest.mark.parametrize("source", ["in", "in.zip", "in/train/metadata.parquet"])
def test_metadata_in_parquet(folders, source):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    labels = {f"{folders[n // 2]}{n}.png": ["cat", "dog"][n % 2] for n in range(4)}
    images(f"in/train/{name}" for name in labels)
    content = pa.table({"file_name": [*labels], "label": [*labels.values()]})
    pq.write_table(content, "in/train/metadata.parquet")
    shutil.make_archive("in", "zip", "in")
    found = {name.removeprefix("train/"): one for name, one in meanings(source).items()}
    assert found == {name: ("train", label) for name, label in labels.items()}


@pytest.mark.parametrize("system", [0, 3])
@pytest.mark.parametrize(("encoding", "names"), [("gbk", "猫狗"), ("shift_jis", "表犬")])
def test_the_names_in_a_zip_are_in_the_text_encoding(system, encoding, names):
    class Member(zipfile.ZipInfo):
        def _encodeFilenameFlags(self):
            return self.filename.encode(encoding), self.flag_bits

    with zipfile.ZipFile("a.zip", "w") as archive:
        for name in names:
            member = Member(f"{name}/1.png")
            member.create_system = system
            archive.writestr(member, picture(name))
    assert set(classes_of("a.zip", "--text-encoding", encoding)) == set(names)
    assert "does not fit --text-encoding ascii" in refusal("a.zip", "--text-encoding", "ascii")
    assert "--text-encoding" in run("pack", "a.zip", "o/").err


def samples(*fields):
    members = {f"{n}.{field}": n for n in range(2) for field in fields}
    tar("a.tar", {k: picture(k) if k.endswith("png") else b"%d" % n for k, n in members.items()})


@pytest.mark.parametrize("fields", [("output.cls",), ("input.json", "cls")])
def test_a_key_ends_at_the_first_dot(fields):
    samples("input.png", *fields)
    assert meanings("a.tar") == {"0.input.png": ("train", "0"), "1.input.png": ("train", "1")}


def test_two_images_of_one_key_are_one_sample():
    samples("input.png", "output.png")
    message = refusal("test=a.tar", "--source-format", "webdataset")
    option = re.search("--path-column .*", message)[0].split()
    found = meanings("test=a.tar", "--source-format", "webdataset", *option)
    assert sorted(found) == ["0.input.png", "1.input.png"]


@pytest.mark.parametrize("source", ["in", "train.tar"])
def test_a_tar_for_each_class(source):
    for name in "n01", "n02":
        tar(f"in/{name}.tar", {f"{name}_{n}.JPEG": picture((name, n)) for n in range(2)})
    shutil.make_archive("train", "tar", "in")
    assert "--label-pattern" in refusal(source)
    assert classes_of(source, "--label-pattern", "^(n[0-9]+)_") == {"n01": 0, "n02": 1}


def test_a_regression_passes_over_a_column_of_words():
    images(f"in/images/{n}.png" for n in range(4))
    lines(
        "in/labels.csv", (f"images/{n}.png  {n / 4}  {['matt', 'gloss'][n % 2]}" for n in range(4))
    )
    assert targets("in", task="regression") == [[0], [0.25], [0.5], [0.75]]


def test_batches_above_the_classes_of_which_a_split_lacks_some():
    images(f"in/train/batch{n}/{name}/1.png" for n in (1, 2) for name in ("cat", "dog"))
    images(["in/test/batch1/cat/2.png", "in/test/batch2/dog/2.png"])
    found = meanings(*advised(refusal("in")))
    assert len(found) == 6 and found["test/batch2/dog/2.png"] == ("test", "dog")


def test_a_table_in_a_side_folder():
    images([*(f"in/images/pic{n}.jpg" for n in range(12)), "in/test/new.jpg"])
    rows = [(100 + n // 6, f"pic{n}.jpg", ["calm", "cross", "CALM"][n % 3]) for n in range(12)]
    table("in/data/legend.csv", "rater,image,mood", rows)
    command = advised(refusal("in"))
    merging = re.search("--rename-class .*", refusal(*command))[0].split()
    found = meanings(*command, *merging)
    assert sorted(name.lower() for _, name in found.values()) == ["calm"] * 8 + ["cross"] * 4


def test_the_advice_for_joining_bare_numbers_with_names():
    np.savez("n.npz", x=noise(0, (2, 4, 6, 3)), y=[0, 1])
    recordsmith.pack("n.npz", "numbers/")
    images(["in/cat/1.png", "in/dog/2.png"])
    assert "Give --classes FILE" in run("pack", "numbers", "in", "o/").err
    lines("names.txt", ["ant", "bee", "cat", "dog"])
    recordsmith.pack(["numbers", "in"], "o/", classes="names.txt")
    assert sorted(label for _, label in recordsmith.Dataset("o/")) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("cell", "words"),
    [("9" * 5000, "too large a label"), ("x" * 200_000, "a cell is too long")],
    ids=["number", "text"],
)
def test_a_huge_cell_gets_a_short_message(cell, words):
    images(["0.png", "1.png"]), table("t.csv", "file,label", [("0.png", 1), ("1.png", cell)])
    message = refusal("t.csv")
    assert words in message and len(message) < 200


def test_a_table_of_thousands_of_columns():
    flags = [[(n + row) % 2 for n in range(2000)] for row in (0, 1)]
    images(["0.png", "1.png"])
    header = ",".join(["file", *(f"c{n}x" for n in range(2000))])
    table("t.csv", header, [(f"{row}.png", *flags[row]) for row in (0, 1)])
    assert targets("t.csv") == flags


VIA = json.dumps({"a.png1": {"filename": "a.png", "regions": [{"shape_attributes": {}}]}})
CVAT = '<annotations><version>1.1</version><image name="a.png"><box xtl="1"/></image></annotations>'
CORNERS, BOXES = "2 3 15 20 1", '{"bboxes": [[3, 2, 20, 18]]}'


@pytest.mark.parametrize(
    ("files", "source", "words"),
    [
        ({"via.json": VIA}, "in", "via.json holds annotations in VIA's JSON"),
        ({"via.json": VIA}, "in/via.json", "via.json holds annotations in VIA's JSON"),
        ({"all.xml": CVAT}, "in", "all.xml holds annotations in CVAT's XML"),
        ({"all.xml": CVAT}, "in/all.xml", "all.xml holds annotations in CVAT's XML"),
        ({"gt/a.txt": CORNERS, "gt/b.txt": CORNERS}, "in", "gt/a.txt seem to hold boxes"),
        ({"gt/a.json": BOXES, "gt/b.json": BOXES}, "in", "gt/a.json seem to hold boxes"),
    ],
)
def test_a_form_that_is_not_read_is_named(files, source, words):
    images(["in/images/a.png", "in/images/b.png"])
    for name, text in files.items():
        lines(f"in/{name}", [text])
    message = refusal(source)
    assert words in message and FROM_PYTHON in message and len(message.splitlines()) <= 3


@pytest.mark.parametrize("source", ["in", "in/train", "in/train/data-00000-of-00001.arrow"])
@pytest.mark.parametrize("command", ["pack", "inspect", "verify"])
def test_what_save_to_disk_writes_is_no_damaged_dataset(command, source):
    pa = pytest.importorskip("pyarrow")
    content, stream = pa.table({"label": [0, 1]}), io.BytesIO()
    with pa.ipc.new_stream(stream, content.schema) as writer:
        writer.write_table(content)
    put("in/train/data-00000-of-00001.arrow", stream.getvalue())
    put("in/train/state.json", b"{}"), put("in/dataset_dict.json", b'{"splits": ["train"]}')
    outcome = run(command, source, *(["o/"] if command == "pack" else []))
    assert outcome.code == 1 and not outcome.out
    assert ".arrow is" in outcome.err and "from Python" in outcome.err


def test_verify_names_the_large_features_that_it_did_not_decode():
    more = {"annotation_raw": bytes(768), "depths": [0.5] * 300, "note": b"short"}
    put("a.tfrecords", frame(*(raw_example(noise(n, (24, 32, 3)), n, **more) for n in range(2))))
    assert "What is in 'annotation_raw', 'depths', since" in run("verify", "a.tfrecords").out


def damaged(*paths):
    for path in paths:
        put(path, picture(path)[:40])


def test_a_few_bad_images_may_be_skipped():
    images(f"in/{name}/{n}.png" for name in "ab" for n in range(12))
    damaged(*(f"in/a/{n}.png" for n in range(4)))
    message = refusal("in")
    assert "--on-error skip" in message and "a/3.png" in message
    assert len(pack("in", "--on-error", "skip")[1]) == 20


@pytest.mark.parametrize("listed", [12, 20])
def test_many_that_fail_alike_are_not_to_be_skipped(listed):
    images(f"in/{n}.png" for n in range(listed, 20))
    table("in/t.csv", "file,label", [(f"{n}.png", "ab"[n % 2]) for n in range(20)])
    damaged(*(f"in/{n}.png" for n in range(listed)))
    message = refusal("in/t.csv")
    assert "misread" in message and "skip" not in message
    assert f"and {listed - 3} more" in message and len(message.splitlines()) == 6


@pytest.mark.parametrize("content", [picture(0)[:40], b"<html>"], ids=["cut", "html"])
@pytest.mark.parametrize(("folder", "lost"), [("train/c", "class c"), ("val/a", "split val")])
def test_a_whole_class_or_split_is_not_to_be_skipped(folder, lost, content):
    images(f"in/train/{name}/{n}.png" for name in "ab" for n in range(6))
    put(f"in/{folder}/1.png", content)
    message = refusal("in")
    assert f"nothing is left of the {lost}." in message and "skip" not in message
