"""Label lists, numbers and kept columns, through every command that reads them."""

import csv
import json
import shlex
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from tests.support import (
    by_source,
    example,
    frame,
    image_bytes,
    noise,
    parse_record,
    put,
    records,
    rules,
    run,
    unframe,
)

OUT = "data/out.tfrecords"
TAGS = ["cat", "cat|dog", "", "dog", "dog|fox", "fox", "cat|fox", "cat|dog|fox"]
LISTS = [[0], [0, 1], [], [1], [1, 2], [2], [0, 2], [0, 1, 2]]
NUMBERS = [[0.5, -1], [2, 0], [0.25, 8], [-3, 1], [7, 1], [1, 2], [0, 3], [4, 4]]
COLUMNS = {
    "split": ["train"] * 6 + ["val"] * 2,
    "tags": TAGS,
    "kind": ["b", "a"] * 4,
    "x": [x for x, _ in NUMBERS],
    "y": [y for _, y in NUMBERS],
    "age": [30, "", 41, 5, 6, 7, 8, -9],
    "weight": [0.1, 2.5, 3, 1e-7, 5, 6, 7, 8],
    "site": ["007", "=1+1", "", "é;x", 'say "a,\nb"', "'x", "-", "12"],
}
TASKS = {
    "multi-label": {"label_column": "tags"},
    "regression": {"label_column": "x,y"},
    "classification": {"label_column": "kind"},
}


def packed(task, columns=COLUMNS, seeds=None, **options):
    count = len(next(iter(columns.values())))
    for number, seed in enumerate(seeds or range(count)):
        put(f"in/{number}.png", image_bytes(noise(seed)))
    with open("in/table.csv", "w", newline="", encoding="utf-8") as file:
        rows = zip((f"{n}.png" for n in range(count)), *columns.values(), strict=True)
        csv.writer(file).writerows([["file", *columns], *rows])
    options = {"task": task, "shuffle": False, **TASKS[task], **options}
    return recordsmith.pack("in/table.csv", OUT, **options)


def with_test_split():
    extra = {"split": "test", "age": 1, "weight": 1}
    return {name: [*cells, extra.get(name, "")] for name, cells in COLUMNS.items()}


def rewrite_first_record(**changes):
    """A value of None removes the feature."""
    path = Path("data/out-train.tfrecords")
    first, *rest = unframe(path.read_bytes())
    record = parse_record(first) | {"source": b"0.png", "format": b"uint8", "image": None}
    features = {key: value for key, value in (record | changes).items() if value is not None}
    path.write_bytes(frame(example(features), *rest))


def messages(rule, **options):
    return [f.message for f in recordsmith.verify(OUT, **options).findings if f.rule == rule]


@pytest.mark.parametrize("task", TASKS)
def test_sound_data_passes_strictly(task):
    packed(task, with_test_split(), keep_columns="age,weight,site")
    assert recordsmith.verify(OUT, strict=True, deep=True).findings == ()
    assert recordsmith.inspect(OUT).to_json()["task"] == task


def test_each_label_is_counted():
    packed("multi-label", with_test_split())
    report = recordsmith.verify(OUT, expect_classes=3, min_per_class=2, markdown="r.md")
    assert report.ok
    assert [row.records for row in report.classes] == [4, 4, 4]
    assert [row.records for row in report.splits["train"].classes] == [2, 3, 2]
    assert report.to_json()["labels_per_record"] == {"train": [1, 3, 2], "val": [0, 0, 1, 1]}
    assert "| val | 0 | 0 | 1 | 1 |" in Path("r.md").read_text()
    assert len(messages("expectation", expect_classes=8, min_per_class=3)) == 3


def test_markdown_counts_the_rows_that_it_cuts_from_a_table():
    names = [f"x{n}" for n in range(153)]
    packed("regression", dict.fromkeys(names, (0.5, 2)), label_column=",".join(names))
    recordsmith.verify(OUT, markdown="r.md")
    text = Path("r.md").read_text()
    assert ("| x149 |" in text, "| x150 |" in text) == (True, False)
    assert "\nAnd 3 more rows.\n" in text


def test_each_number_is_described():
    packed("regression", with_test_split())
    outcome = run("verify", OUT, "--html", "r.html")
    assert Path("r.html").read_text().count('aria-label="x"') == 1
    targets = recordsmith.verify(OUT).to_json()["targets"]
    for target, values in zip(targets, np.array(NUMBERS).T, strict=True):
        assert f"{values[:6].std():.5g}" in outcome.out
        assert target["histogram"] == np.histogram(values, 20)[0].tolist()
        assert (target["min"], target["max"]) == (values.min(), values.max())
        assert target["splits"]["val"]["mean"] == values[6:].mean()
        assert [*target["splits"]] == ["train", "val"]


@pytest.mark.parametrize(
    ("task", "changes", "rule", "message"),
    [
        ("multi-label", {"labels": [0, 3]}, "label", "label 3 is outside the table of 3 classes"),
        ("multi-label", {"labels": [-1]}, "label", "the negative label -1"),
        ("multi-label", {"labels": [0.5]}, "schema", "changes type from int64 to float"),
        ("multi-label", {"labels": None}, "schema", "'labels' is missing"),
        ("regression", {"target": [1.0, np.nan]}, "label", "the target 'y' is nan"),
        ("regression", {"target": [np.inf, 1.0]}, "label", "the target 'x' is inf"),
        ("regression", {"target": [1.0]}, "schema", "has 1 value, not 2"),
        ("regression", {"target": None}, "schema", "'target' is missing"),
        ("regression", {"age": None}, "schema", "'age' is missing"),
        ("regression", {"age": b"old"}, "schema", "'age' is bytes, and the manifest says int64"),
        ("classification", {"age": [1, 2]}, "schema", "'age' has several values"),
    ],
)
def test_a_broken_record_is_found_once(task, changes, rule, message):
    packed(task, keep_columns="age")
    rewrite_first_record(**changes)
    (finding,) = recordsmith.verify(OUT, ignore=["manifest", "imbalance"]).findings
    assert (finding.rule, finding.record) == (rule, 0)
    assert message in finding.message


def test_numbers_drift_from_a_baseline():
    packed("regression")
    Path("data").rename("old")
    assert packed("regression", COLUMNS | {"x": [10 * x for x in COLUMNS["x"]]}, label_column="y,x")
    assert messages("drift", baseline="old")[:2] == [
        "the targets are y, x; in the baseline they are x, y",
        "the mean of 'x' is 14.688; in the baseline it is 1.4688",
    ]


def test_a_split_that_should_have_numbers():
    packed("regression", with_test_split())
    path = Path("data/out.manifest.json")
    path.write_text(path.read_text().replace('"labelled": false', '"labelled": true'))
    assert messages("label") == ["the target has no number, unlike others in test"]


@pytest.mark.parametrize(
    ("task", "names"),
    [("multi-label", ["cat", "cat + dog"]), ("regression", ["x 0.5, y -1", "x 2, y 0"])],
)
def test_the_same_picture_with_other_targets(task, names):
    packed(task, seeds=[0, 0, *range(2, 8)])
    assert len(messages("label-conflict", findings="found.csv")) == 1
    with open("found.csv", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["rule"] == "label-conflict"]
    assert [row["label"] for row in rows] == names


@pytest.mark.parametrize("task", ["multi-label", "regression"])
def test_order_and_imbalance(task):
    columns = {"tags": ["a"] * 30 + ["a|b"] * 28 + ["c"] * 2, "x": [1] * 60, "y": range(60)}
    packed(task, columns)
    rare = {"imbalance"} if task == "multi-label" else set()
    assert rules(recordsmith.verify(OUT)) == {"unshuffled"} | rare
    packed(task, columns, shuffle=True, overwrite=True)
    assert rules(recordsmith.verify(OUT)) == rare


@pytest.mark.parametrize("task", ["multi-label", "regression"])
def test_repair_keeps_the_schema(task):
    packed(task, keep_columns="age")
    path = Path("data/out-train.tfrecords")
    path.write_bytes(path.read_bytes()[:-5])
    assert recordsmith.repair(OUT, "fixed/out.tfrecords").records == 7
    old, new = (json.loads(Path(f, "out.manifest.json").read_text()) for f in ("data", "fixed"))
    assert new["schema"] == old["schema"]
    assert recordsmith.verify("fixed").ok


def test_a_preview_names_the_targets(monkeypatch):
    from PIL import ImageDraw

    packed("multi-label")
    drawn = []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda _, at, text, *rest: drawn.append(text))
    recordsmith.inspect(OUT, preview="sheet.png")
    assert drawn[:9:3] == ["cat", "cat + dog", "no label"]
    assert drawn[1:9:3] == ["0.png", "1.png", "2.png"]


def packed_again():
    """The records by file name, before and after following unpack's advice."""
    advice = run("unpack", OUT, "back").out.partition("come back with: recordsmith ")[2]
    command = shlex.split(advice.replace("FOLDER", "back").replace("OUTPUT", "again/out.tfrecords"))
    outcome = run(*command)
    assert outcome.code == 0, outcome.err
    sides = []
    for folder in ("data", "again"):
        manifest = json.loads(Path(folder, "out.manifest.json").read_text())
        found = {
            Path(record.pop("source")).name: record | {"image": None, "split": name}
            for name, split in manifest["splits"].items()
            for record in records(split["shards"][0]["name"], folder)
        }
        sides.append((manifest["schema"], manifest["classes"], found))
    return sides


@pytest.mark.parametrize("task", TASKS)
def test_what_is_unpacked_packs_to_the_same_records(task):
    packed(task, with_test_split(), keep_columns="age,weight,site,split")
    before, after = packed_again()
    assert before == after
    assert before[2]["1.png"]["site"] == b"=1+1"
    with open("back/labels.csv", newline="", encoding="utf-8-sig") as file:
        assert [row["site"] for row in csv.DictReader(file)][:2] == ["'007", "'=1+1"]


def test_imagenet_records_need_no_table():
    packed("classification", schema="imagenet")
    recordsmith.unpack(OUT, "back")
    assert sorted(path.name for path in Path("back").iterdir()) == ["train", "val"]


@pytest.mark.parametrize(
    ("task", "columns", "label_column"),
    [
        ("classification", {"kind": ["=a", "-", "b c"]}, "kind"),
        ("classification", {"kind": ["7", "0", "30"]}, "kind"),
        ("multi-label", {"tags": ["16 0", "3", ""]}, "tags"),
        ("multi-label", {"nan": [1, 1, 0], '@a "b"|c': [1, 0, 0], "unused": [0, 0, 0]}, None),
        ("regression", {"=x, y": [1, 2, 3], "label": [1e20, 0.1, -1e-9]}, "=x, y,label"),
    ],
)
def test_odd_names_come_back(task, columns, label_column):
    packed(task, columns | {"n": "abc"}, label_column=label_column, keep_columns="n")
    before, after = packed_again()
    assert before == after
    with open("back/labels.csv", newline="") as file:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)


@pytest.mark.parametrize("task", ["multi-label", "regression"])
def test_the_generated_reader(tf, task):
    packed(task, with_test_split(), keep_columns="age")
    names = {"__name__": "reader"}
    exec(recordsmith.inspect(OUT, code=True).code, names)
    found = [t for s in ("train", "val", "test") for _, t in names["load"](s).as_numpy_iterator()]
    hot = [[float(label in row) for label in range(3)] for row in LISTS] + [[np.nan] * 3]
    np.testing.assert_equal(found, hot if task == "multi-label" else [*NUMBERS, [np.nan] * 2])


@pytest.mark.parametrize(
    ("task", "key", "columns"),
    [
        ("multi-label", "labels", with_test_split()),
        ("regression", "target", with_test_split()),
        ("regression", "target", COLUMNS),
    ],
)
def test_tfds_reads_them(tf, task, key, columns):
    tfds = pytest.importorskip("tensorflow_datasets")
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    packed(task, columns, keep_columns="age,weight,site", tfds=True)
    built, stored = tfds.builder_from_directory("data"), by_source(folder="data")
    assert built.info.supervised_keys == ("image_raw", key)
    if task == "multi-label":
        assert built.info.features[key].names == ["cat", "dog", "fox"]
    found = [*built.as_dataset("all").as_numpy_iterator()]
    assert len(found) == len(stored)
    for one in found:
        (record,) = (r for r in stored.values() if np.array_equal(r["image"], one["image_raw"]))
        assert (one[key].tolist(), one["weight"]) == (record[key], record["weight"])
        for name in ("age", "site"):
            assert one[name].tolist() == ([] if record[name] == [] else [record[name]])
