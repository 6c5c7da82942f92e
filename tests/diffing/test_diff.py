import gzip
import runpy
import shutil
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from recordsmith.diffing import entries
from tests.support import (
    PROJECT,
    cifar_bytes,
    example,
    feature,
    field,
    frame,
    image_bytes,
    make_tree,
    noise,
    put,
    raw_example,
    recipe,
    run,
)

KINDS = ("added", "removed", "relabelled", "moved", "changed", "renumbered")


def cases(*arguments):
    """The names in each kind that occurs."""
    found = run("diff", *arguments, "--json").json
    names = {kind: [c.get("source") or c["name"] for c in found[kind]] for kind in KINDS}
    assert found["counts"] == {kind: len(names[kind]) for kind in KINDS}
    return {kind: some for kind, some in names.items() if some}


def theirs(path, *payloads):
    put(path, frame(*payloads))


@pytest.fixture
def v1():
    tree = make_tree("images", {"train/cat": 6, "train/dog": 6, "test/cat": 2, "test/dog": 2})
    recordsmith.pack("images", "v1/", encoding="png")
    return tree


@pytest.mark.parametrize("encoding", ["raw", "png", "original"])
def test_each_kind(v1, encoding):
    make_tree("images", {"train/ant": 1})
    Path("images/train/cat/0.png").unlink()
    shutil.move("images/train/cat/1.png", "images/train/dog/was-cat.png")
    shutil.move("images/train/cat/2.png", "images/test/cat/2.png")
    shutil.move("images/train/cat/3.png", "images/train/cat/renamed.png")
    put("images/train/cat/4.png", image_bytes(noise(1)))
    recordsmith.pack("images", "v2/", encoding=encoding, shards=2, seed=5, compression="gzip")
    assert cases("v1", "v2") == {
        "added": ["train/ant/0.png"],
        "removed": ["train/cat/0.png"],
        "relabelled": ["train/dog/was-cat.png"],
        "moved": ["test/cat/2.png"],
        "changed": ["train/cat/4.png"],
        "renumbered": ["cat", "dog"],
    }
    found = recordsmith.diff("v1", "v2", fail_on=["moved"])
    ((_, old, new),) = found.relabelled
    assert (old.source, old.target, new.target) == ("train/cat/1.png", "cat", "dog")
    assert (found.ok, found.unchanged, found.renumbered[0]) == (False, 12, ("cat", 0, 1))
    shown = recordsmith.inspect(new.file, record=new.record).samples[0]
    assert shown["features"]["source"] == new.source


@pytest.mark.parametrize(
    ("options", "code"),
    [("", 0), ("--fail-on removed", 0), ("--fail-on moved,added", 1), ("--fail-on typo", 2)],
)
def test_the_exit_code(v1, options, code):
    make_tree("images", {"train/cat": 7})
    recordsmith.pack("images", "v2/")
    outcome = run("diff", "v1", "v2", "--quiet", *options.split())
    assert (outcome.code, outcome.out, "cat/6.png" in outcome.err) == (code, "", code == 1)


def test_only_files_whose_bytes_differ_are_decoded(v1, monkeypatch):
    put("images/train/cat/4.png", image_bytes(noise(1)))
    make_tree("images", {"train/dog": 9})
    shutil.move("images/train/cat/1.png", "images/train/dog/was-cat.png")
    recordsmith.pack("images", "v2/", encoding="png")
    decoded, decode = [], entries.decode_image
    monkeypatch.setattr(entries, "decode_image", lambda *a: decoded.append(a) or decode(*a))
    assert (recordsmith.diff("v1", "v2").counts["changed"], len(decoded)) == (1, 2 + 3)


def test_another_size_takes_one_line(v1):
    recordsmith.pack("images", "v2/", size=4)
    text = run("diff", "v1", "v2").out
    assert "8×6×3 uint8 → 4×4×3 uint8" in text
    assert ".png" not in text
    assert cases("v1", "v2") == {"changed": sorted(v1)}


def test_a_deleted_row_does_not_change_the_later_ones():
    images, labels = noise(0, (9, 32, 32, 3)), np.arange(9)
    put("a/data_batch_1.bin", cifar_bytes(images, labels))
    images[0] //= 2
    put("b/data_batch_1.bin", cifar_bytes(np.delete(images, 3, 0), np.delete(labels, 3)))
    for name in "ab":
        recordsmith.pack(name, f"{name}.tfrecords", source_format="cifar10")
    assert cases("a.tfrecords", "b.tfrecords") == {
        "removed": ["data_batch_1.bin#3"],
        "changed": ["data_batch_1.bin#0"],
    }


def test_images_that_changed_split_under_reused_names_have_moved():
    for version, seeds in ("v1", range(10)), ("v2", range(9, -1, -1)):
        for n, seed in enumerate(seeds):
            split = "train" if n < 6 else "test"
            put(f"{version}_images/{split}/cat/{n}.png", image_bytes(noise(seed)))
        recordsmith.pack(f"{version}_images", f"{version}/")
    assert {kind: len(names) for kind, names in cases("v1", "v2").items()} == {"moved": 8}


def test_sources_in_another_order_make_no_difference():
    for n in range(8):  # Both have the same names, and one picture in common.
        put(f"{'ab'[n // 4]}/cat/{n % 4}.png", image_bytes(noise(0 if n == 4 else n)))
    recordsmith.pack({"train": "a", "test": "b"}, "v1/")
    recordsmith.pack({"test": "b", "train": "a"}, "v2/", encoding="png")
    assert cases("v1", "v2") == {}


ROWS = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1)), min_size=1, max_size=8)


@given(ROWS, ROWS, st.sampled_from([{}, {"filename": b"same.png"}]))
def test_copies_pair_off_with_the_fewest_differences(old, new, name):
    for path, rows in (("a.tfrecord", old), ("b.tfrecord", new)):
        theirs(path, *(raw_example(noise(n), label, **name) for n, label in rows))
    found = recordsmith.diff("a.tfrecord", "b.tfrecord", workers=1)
    same = (Counter(old) & Counter(new)).total()
    alike = (Counter(n for n, _ in old) & Counter(n for n, _ in new)).total()
    counts = found.counts
    assert found.unchanged == same
    assert counts["added"] + counts["changed"] == len(new) - alike
    assert counts["removed"] + counts["changed"] == len(old) - alike
    assert name or (counts["relabelled"], counts["changed"]) == (alike - same, 0)


def test_a_name_that_each_class_repeats():
    for path, seeds in (("a.tfrecord", (0, 1)), ("b.tfrecord", (0, 2))):
        theirs(path, *(raw_example(noise(s), n, filename=b"1.png") for n, s in enumerate(seeds)))
    assert cases("a.tfrecord", "b.tfrecord") == {"changed": ["1.png"]}


def test_theirs_against_ours_with_options_for_theirs_alone(tree):
    recordsmith.pack("images", "ours/", encoding="png")
    rows = [(pixels[..., ::-1].tobytes(), name[:3].encode()) for name, pixels in tree.items()]
    rows[0] = rows[0][0], b"dog"
    payloads = (example({"data": pixels, "kind": label}) for pixels, label in rows)
    put("theirs/a.tfrecord.gz", gzip.compress(frame(*payloads)))
    options = "--image-key data --label-key kind --shape 8x6x3 --bgr"
    assert cases("theirs", "ours", *options.split()) == {"relabelled": ["cat/0.png"]}


def test_without_class_names_or_shapes_numbers_and_values_are_compared(tree):
    recordsmith.pack("images", "ours/", encoding="png")
    rows = [{"image_raw": p.tobytes(), "label": int("dog" in name)} for name, p in tree.items()]
    theirs("a.tfrecord", *map(example, rows))
    text = run("diff", "a.tfrecord", "ours").out
    for words in ("No differences", "no class names", "its shape", "12 records without a name"):
        assert words in text


def test_class_names_in_the_records_and_two_classes_of_one_name():
    def write(path, *labels):
        names = (b"crane", b"crane", b"cat")
        rows = enumerate(zip(labels, names, strict=True))
        text = "image/class/text"
        theirs(path, *(raw_example(noise(n), label, **{text: name}) for n, (label, name) in rows))

    write("a.tfrecord", 0, 1, 2)
    write("b.tfrecord", 1, 0, 3)
    assert cases("a.tfrecord", "b.tfrecord") == {
        "relabelled": ["b.tfrecord#0", "b.tfrecord#1"],
        "renumbered": ["cat"],
    }


@pytest.mark.parametrize(
    ("task", "old", "new", "targets", "words"),
    [
        (
            "multi-label",
            "file,b,c|cat/0.png,1,1|cat/1.png,1,0|cat/2.png,0,0",
            "file,c,a,b|cat/0.png,1,0,1|cat/1.png,0,1,1|cat/2.png,0,0,0",
            [["b"], ["a", "b"]],
            "b → a + b",
        ),
        (
            "regression",
            "file,x,y|cat/0.png,0.1,2|cat/1.png,0.3,4",
            "file,y,x|cat/0.png,2,0.1|cat/1.png,4.5,0.3",
            [{"x": 0.3, "y": 4}, {"x": 0.3, "y": 4.5}],
            "x=0.3 y=4.0 → x=0.3 y=4.5",
        ),
    ],
)
def test_label_lists_and_numbers_go_by_name(tree, task, old, new, targets, words):
    for name, text in (("v1", old), ("v2", new)):
        table = put("images/table.csv", text.replace("|", "\n").encode())
        columns = text.split("|")[0].removeprefix("file,")
        recordsmith.pack(table, f"{name}/", task=task, label_column=columns)
    (case,) = run("diff", "v1", "v2", "--json").json["relabelled"]
    assert [case["old"]["target"], case["new"]["target"]] == targets
    assert words in run("diff", "v1", "v2").out


def test_kept_columns_are_compared_by_value_whatever_their_type(tree):
    for version, ages in ("v1", ["30", "", "50", "60"]), ("v2", ["30", "1", "50.5", "60"]):
        rows = [f"images/cat/{n}.png,a,{age},f" for n, age in enumerate(ages)]
        table = put("t.csv", "\n".join(["file,label,age,sex", *rows]).encode())
        recordsmith.pack(table, f"{version}/", keep_columns="age,sex")
    assert cases("v1", "v2") == {"changed": ["images/cat/1.png", "images/cat/2.png"]}
    text = run("diff", "v1", "v2").out
    assert "2  other age  images" in text and "not compared" not in text
    recordsmith.pack("t.csv", "v3/", keep_columns="age")
    assert "not compared: sex" in run("diff", "v2", "v3").out


def sequence(name, *steps):
    steps = b"".join(field(1, feature(step)) for step in steps)
    return example({"id": name}) + field(2, field(1, field(1, b"tokens") + field(2, steps)))


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            [example({"id": b"a", "x": 1.5, "y": 2}), example({"id": b"b", "x": 2.5, "y": 2})],
            [example({"y": 2, "x": 1.5, "id": b"a"}), example({"id": b"b", "x": 2.5, "y": 3})],
            {"changed": ["b"]},
        ),
        (
            [sequence(b"a", 1, 2), sequence(b"b", 3)],
            [sequence(b"b", 4), sequence(b"a", 1, 2)],
            {"changed": ["b"]},
        ),
        ([b"one", b"two"], [b"two"], {"removed": ["a.tfrecord#0"]}),
    ],
)
def test_records_without_images(old, new, expected):
    theirs("a.tfrecord", *old)
    theirs("b.tfrecord", *new)
    assert cases("a.tfrecord", "b.tfrecord") == expected
    assert "looks like an image" in run("diff", "a.tfrecord", "b.tfrecord").out


def test_unreadable_records_and_further_features_are_noted():
    rows = [{"image": image_bytes(noise(n)), "label": 0, "id": b"%d" % n} for n in range(5)]
    theirs("a.tfrecord", *map(example, rows))
    rows[0]["image"], rows[1]["label"], rows[2]["age"] = rows[0]["image"][:60], [0, 1], 7
    theirs("b.tfrecord", *map(example, rows))
    assert cases("a.tfrecord", "b.tfrecord") == {"changed": ["0"], "relabelled": ["1"]}
    text = run("diff", "a.tfrecord", "b.tfrecord").out
    for words in ("NEW has 1 unreadable image", "NEW has 1 unreadable label", "compared: age"):
        assert words in text


@pytest.mark.parametrize("harm", [lambda b: b[:-9], lambda b: b[:99] + b"?" + b[100:]])
def test_damage_stops_it_and_the_advice_works(v1, harm):
    shutil.copytree("v1", "v2")
    shard = Path("v2/dataset-train.tfrecords")
    shard.write_bytes(harm(shard.read_bytes()))
    outcome = run("diff", "v1", "v2")
    assert (outcome.code, outcome.out, "recordsmith repair" in outcome.err) == (1, "", True)
    run("repair", "v2", "v3/")
    assert {kind: len(some) for kind, some in cases("v1", "v3").items()} == {"removed": 1}


def test_a_shard_of_another_dataset_stops_it(v1):
    recordsmith.pack("images", "v2/", encoding="png", seed=1)
    shutil.copy("v1/dataset-train.tfrecords", "v2")
    with pytest.raises(recordsmith.DataError, match="not the shard that the manifest lists"):
        recordsmith.diff("v1", "v2")


def test_many_cases_fit_a_screen_and_names_stay_text():
    theirs("a.tfrecord", raw_example(noise(0), b"cat"))
    odd = b"\x1b[2J\xff\n%d"
    theirs("b.tfrecord", *(raw_example(noise(n), odd % n, filename=odd % n) for n in range(1, 99)))
    text = run("diff", "a.tfrecord", "b.tfrecord").out
    assert len(text.splitlines()) < 24
    assert "\\x1b[2J\\xff\\x0a" in text
    assert text.replace("\n", "").isprintable()
    assert len(cases("a.tfrecord", "b.tfrecord")["added"]) == 98


def test_worker_processes_find_the_same():
    big = [noise(n, (600, 600, 3)) for n in range(3)]
    theirs("a.tfrecord", *(raw_example(pixels, 0) for pixels in big))
    files = (image_bytes(pixels, compress_level=0) for pixels in big[1:])
    theirs("b.tfrecord", *(example({"image": file, "label": 0}) for file in files))
    assert cases("a.tfrecord", "b.tfrecord", "--workers", 2) == {"removed": ["a.tfrecord#0"]}


def test_the_recipe_prints_what_the_page_shows(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "images"])
    runpy.run_path(str(PROJECT / "examples/draw_images.py"), run_name="__main__")
    recordsmith.pack("images", "v1/")
    shutil.move("images/train/circle/00.jpg", "images/test/square/odd.jpg")
    put("images/train/arrow/00.png", image_bytes(noise(0, (64, 64, 3))))
    recordsmith.pack("images", "v2/")
    outcome = run("diff", "v1/", "v2/")
    assert (outcome.code, outcome.out) == (0, recipe("reworking.md", "Comparing", "console"))
