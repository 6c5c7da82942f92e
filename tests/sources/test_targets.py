"""Several labels, numbers and kept columns, from a table's cells to the records."""

import json
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from recordsmith.errors import DataError
from recordsmith.sources.stages.kept_columns import kept_feature
from tests.sources.helpers import classes_of, forecast, pack, refusal
from tests.support import image_bytes, make_tree, noise, open_source, put, records, run

MULTI, NUMBERS = ("--task", "multi-label"), ("--task", "regression")
A_AND_B = (*NUMBERS, "--label-column", "a,b")


@pytest.fixture(autouse=True)
def images():
    return make_tree("in", {"img": 4})


def table(header, *rows, separator=","):
    lines = [
        f"file{separator}{header}",
        *(f"img/{n}.png{separator}{r}" for n, r in enumerate(rows)),
    ]
    return put("in/labels.csv", "\n".join(lines).encode())


def stored(key, path, *options):
    found = pack(path, *options)[1]
    return [found[name][key] for name in sorted(found)]


def read(values, classes=None, **options):
    """List an .npz file that has these labels."""
    names = {"classes": classes} if classes else {}
    np.savez("a.npz", x_test=np.zeros((len(values), 2, 2), np.uint8), y_test=values, **names)
    return open_source("a.npz", split="test", **options)


@pytest.mark.parametrize(
    "cells",
    [
        ("dog cat", "", "dog"),
        ("dog|cat", "nan", "dog"),
        ("dog; cat;", "", "dog;"),
        ('"dog, cat, dog"', "", "dog"),
        ("\"['dog', 'cat']\"", "[]", "['dog']"),
        ('"[""dog"",""c\\u0061t""]"', "[]", '"[""dog""]"'),
        ("['dog' 'cat']", "[]", "['dog']"),
        ("\"('dog', 'cat')\"", "()", "\"('dog',)\""),
    ],
)
def test_a_list_in_a_cell(cells):
    path = table("tags", *cells)
    assert stored("labels", path, *MULTI) == [[0, 1], [], [1]]
    assert classes_of(path, *MULTI) == {"cat": 0, "dog": 1}


def test_numbers_in_a_list_keep_their_labels():
    assert stored("labels", table("Target", "16 0", "2", "1.0"), *MULTI) == [[0, 16], [2], [1]]
    assert stored("labels", table("y", "[0 1 1]", "[1 0 0]"), *MULTI) == [[1, 2], [0]]


def test_a_column_without_any_label_is_refused():
    assert "no row has any label" in refusal(table("tags", "", "[]"), *MULTI)


def test_names_with_spaces():
    path = table("tags", "No Finding", "Mass|Pleural Thickening")
    assert [*classes_of(path, *MULTI)] == ["Mass", "No Finding", "Pleural Thickening"]
    classes = put("classes.txt", b"polar bear\nseal\nbear\n")
    path = table("tags", "seal polar bear", "bear")
    assert stored("labels", path, *MULTI, "--classes", classes) == [[0, 1], [2]]
    assert "does not list these classes: fox" in refusal(
        table("tags", "fox seal"), *MULTI, "--classes", classes, "--overwrite"
    )


def test_a_list_with_another_separator_does_not_become_a_class():
    path = table("tags", "cat|dog", "cat;dog")
    assert "'cat;dog' looks like a list" in refusal(path, *MULTI)
    classes = put("classes.txt", b"cat\ndog\ncat;dog\n")
    assert stored("labels", path, *MULTI, "--classes", classes) == [[0, 1], [2]]
    result = forecast(table("tags", "coffee|table", "coffee table"), task="multi-label")
    assert "'coffee table' is taken as one class" in " ".join(result.warnings)


def test_minus_one_and_one_in_bytes_are_two_classes():
    assert read(np.array([b"-1", b"1", b"-1"])).labels.tolist() == [0, 1, 0]


def test_a_row_for_each_image_and_label():
    path = put("in/labels.csv", b"file,label\nimg/0,sea lion\nimg/1,cat\nimg/0,cat\n")
    assert "--task multi-label" in refusal(path)
    assert stored("labels", path, *MULTI) == [[0, 1], [0]]


@pytest.mark.parametrize(
    "rows",
    [
        ("1,1", "0,0", "0,1"),
        ("1.0, 1.0", "0.0, 0.0", "0.0, 1.0"),
        ("1.0E+00,1e0", "0.000e+00,0", "0,1"),
        ("True,True", "FALSE,false", "no,Yes"),
        ("1,1", "-1,-1", "-1,1"),
        ("1,1", ",", ",1"),
    ],
)
def test_columns_of_0_and_1_are_recognised(rows):
    path = table("wet box,dry box", *rows)
    assert stored("labels", path) == [[0, 1], [], [1]]
    assert classes_of(path) == {"wet box": 0, "dry box": 1}


def test_one_class_in_every_row_is_classification():
    path = table("dog,cat,note", "0,1,a", "1,0,b")
    assert stored("name", path) == ["cat", "dog"]
    assert stored("labels", path, *MULTI) == [[1], [0]]
    assert stored("label", path, "--classes", put("c.txt", b"cat\nfox\ndog")) == [0, 2]


def test_a_class_may_have_the_usual_name_of_a_label_column():
    path = table("species,rust", "1,1", "0,1")
    assert stored("labels", path, *MULTI) == [[0, 1], [1]]


def test_a_table_that_names_its_labels_wins_over_one_of_flags():
    table("label", "a", "b")
    put("in/facts.csv", b"file,big,old\nimg/0.png,1,1\nimg/1.png,0,1\n")
    assert stored("name", "in") == ["a", "b"]


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (("1,5", "-2,5E-01", "3"), [1.5, -0.25, 3]),
        (("1.5", "2.5e+2", "−.5"), [1.5, 250, -0.5]),
        (("1.234,5", "2.000", "7"), [1234.5, 2000, 7]),
        (("1,234.5", "2,000", "1 000"), [1234.5, 2000, 1000]),
        (("1,250", "0,5", "2"), [1.25, 0.5, 2]),
        (("1.250", "2.500", "2"), [1.25, 2.5, 2]),
    ],
)
def test_numbers_as_they_are_written(cells, numbers):
    path = table("age", *cells, separator=";")
    assert stored("target", path, *NUMBERS) == [[number] for number in numbers]


def test_several_columns_and_a_name_with_a_comma():
    path = table('"size, cm",id,b,c', "1,7,2,3", "4,8,5,6")
    advised = shlex.split(refusal(path, *NUMBERS).partition("For all of them: ")[2])
    assert stored("target", path, *NUMBERS, *advised) == [[1, 2, 3], [4, 5, 6]]
    assert stored("target", path, *NUMBERS, "--label-column", "c,size, cm") == [[3, 1], [6, 4]]
    schema = json.loads(open("out/data.manifest.json").read())["schema"]  # noqa: SIM115
    assert schema["target_names"] == ["c", "size, cm"]
    assert stored("name", path, "--label-column", "size, cm") == ["1", "4"]


@pytest.mark.parametrize(
    ("header", "rows", "given", "task"),
    [
        ("label", ("0.5", "1"), (), "regression"),
        ("label", ('"0,5"', "1"), (), "regression"),
        ("label", ("1E-05", "1"), (), "regression"),
        ("age", ("3", "40"), (), "regression"),
        ("a,b", ("3,7", "40,2"), ("--label-column", "a,b"), "regression"),
        ("label", ("a|b", "a"), (), "multi-label"),
        ("a,b", ("1,1", "0,1"), ("--task", "classification"), "multi-label"),
    ],
)
def test_the_refusal_names_a_task_that_works(header, rows, given, task):
    path = table(header, *rows)
    assert f"--task {task}" in refusal(path, *given)
    assert pack(path, *given, "--task", task)[0].json["task"] == task


@pytest.mark.parametrize(
    ("row", "given", "message"),
    [
        (",", A_AND_B, "line 5: has no number"),
        ("1,", A_AND_B, "line 5: its 'b' is missing"),
        ("NaN,1", A_AND_B, "line 5: its 'a' is missing"),
        ("1,inf", A_AND_B, "line 5: its 'b' is 'inf', which is no finite number"),
        ("1,1e39", A_AND_B, "line 5: its 'b' is 1e+39, which float32 cannot hold"),
        ('1,"1,250"', A_AND_B, "line 5: 1,250 in 'b' could have decimals or thousands"),
        ("1,", (), "line 5: its 'b' is empty"),
        ("1,2", (), "line 5: its 'b' is '2'"),
        ("-1,1", (), "line 5: its 'a' is '-1'"),
        (",", (), "line 5: has no label"),
    ],
)
def test_a_bad_row_is_named(row, given, message):
    assert message in refusal(table("a,b", "1,1", "0,1", "1,0", row), *given)


@pytest.mark.parametrize(("given", "key"), [(MULTI, "labels"), (NUMBERS, "target")])
def test_a_split_without_targets_is_unlabelled(given, key):
    path = table("split,y", "train,2", "test,")
    assert stored(key, path, *given) == [[2], []]
    assert any(line.startswith("test has no") for line in forecast(path, task=given[1]).warnings)


def test_a_table_for_one_split_may_lack_labels_and_kept_columns():
    path = table("age", "3", "4")
    (
        put("in/train.csv", b"file,label,age,sex\nother.png,cat,5,f\n"),
        put("in/other.png", image_bytes(noise(9))),
    )
    recordsmith.pack({"train": "in/train.csv", "test": path}, "out/", keep_columns="age,sex")
    found = [(r.get("label"), r["age"], r["sex"]) for r in records("*test*.tfrecords", "out")]
    assert sorted(found) == [(-1, 3, []), (-1, 4, [])]


@pytest.mark.parametrize(
    ("cells", "kind", "rows"),
    [
        (["3", "", "-4", "NA"], "int64", [[3], [], [-4], []]),
        (["3", "0,5", "nan"], "float", [[3], [0.5], []]),
        (["6.02e+23", "1"], "float", [[np.float32(6.02e23)], [1]]),
        (["007", "12"], "bytes", [[b"007"], [b"12"]]),
        (["NA", "", "é"], "bytes", [[b"NA"], [], ["é".encode()]]),
        ([str(2**63)], "bytes", [[b"9223372036854775808"]]),
        (["123456789.0"], "bytes", [[b"123456789.0"]]),
        (["1493723781.421"], "bytes", [[b"1493723781.421"]]),
        (["12e3", "45"], "bytes", [[b"12e3"], [b"45"]]),
        (["1,250"], "bytes", [[b"1,250"]]),
    ],
)
def test_a_kept_column_goes_by_its_content(cells, kind, rows):
    feature = kept_feature(cells)
    assert (feature.kind, [*feature.rows()]) == (kind, rows)


def test_kept_columns_reach_the_records_and_the_others_are_named():
    path = table("label,Age,sex,site", "a,30,f,x", "b,,m,y")
    assert stored("age", path, "--keep-columns", "age,sex") == [30, []]
    said = run("pack", path, "again", "--keep-columns", "age,sex").out
    assert "age (int64), sex (bytes)" in said
    assert "dropped columns  site" in said
    assert "has no column 'weight'" in refusal(path, "--keep-columns", "weight")


def test_arrays():
    assert read([[2], [1], [0]], ["a", "b", "c"]).labels.tolist() == [2, 1, 0]
    assert read([[2], [-1], [0]]).rejected == (("x_test.npy#1", "has no label"),)
    assert read([[0, 1], [1, 0]]).labels.tolist() == [1, 0]
    assert read([b"dog", b"cat"]).classes == {0: "cat", 1: "dog"}
    assert [*read([[1, 1], [0, 0]]).target.rows()] == [[0, 1], []]
    assert [*read([1, 0], task="multi-label").target.rows()] == [[1], [0]]
    assert [*read([0.5, np.nan], task="regression").target.rows()] == [[0.5]]
    for values in ([0.5, 1], [[3, 4], [5, 6]]):
        with pytest.raises(DataError, match="--task regression"):
            read(values)


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1))
def test_any_number_that_python_prints_reads_back(numbers):
    for mark in ".,":
        cells = [repr(number).replace(".", mark) for number in (*numbers, 0.5)]
        found = read(cells, task="regression")
        assert found.target.values.tolist() == [*numbers, 0.5]


@given(
    st.lists(st.sets(st.text("ab ,|'\"\\é]", min_size=1).map("x{}x".format))).filter(any),
    st.sampled_from([repr, json.dumps]),
)
def test_any_list_that_python_or_json_prints_reads_back(rows, printed):
    cells = [printed(sorted(names)) for names in rows]
    found = read(cells, task="multi-label")
    assert [{found.classes[n] for n in row} for row in found.target.rows()] == rows


def test_published_tables(shared):
    folder = shared / "annotated"
    expected = json.loads((folder / "expected.json").read_text())["numeric-rover"]
    path, columns = str(folder / expected["source"]), [*expected["targets"]]
    source = open_source(path, task="regression", label_column=columns)
    values = source.target.values.reshape(expected["rows"], -1)
    means = {name: facts["mean"] for name, facts in expected["targets"].items()}
    found = dict(zip(source.target_names, values.mean(axis=0, dtype=float), strict=True))
    assert found == pytest.approx(means, abs=1e-4)


def test_the_task_and_kept_columns_are_not_passed_over():
    make_tree("folders", {"a": 1, "b": 1})
    assert "the source is for classification" in refusal("folders", *NUMBERS, code=2)
    path = table("label,age", "a,1")
    assert "column 'sex', only: age" in refusal(f"train={path}", "--keep-columns", "sex", code=2)
    assert stored("labels", "folders", *MULTI) == [[0], [1]]
