import csv
import io
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recordsmith import storage
from tests.sources.helpers import classes_of, forecast, pack, refusal
from tests.support import make_tree, open_source, put

TABLE = "path,label,split\nimg/0.png,dog,train\nimg/1.png,café noir,train\nimg/2.png,dog,val\n"
MEANING = {"img/0.png": (1, "train"), "img/1.png": (0, "train"), "img/2.png": (1, "val")}
FORMS = {
    **{name: TABLE.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "cp1252")},
    "a mark before cp1252": b"\xef\xbb\xbf" + TABLE.encode("cp1252"),
    "crlf": TABLE.replace("\n", "\r\n"),
    "cr": TABLE.replace("\n", "\r"),
    "semicolons": "sep=;\n" + TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "blank rows": TABLE.replace("\n", "\n\n,,\n"),
    "padded": TABLE.replace(",", " , ").replace("dog", "dog\0", 1),
    "title": "Pets, by kind\n\n" + TABLE,
    "joined files": TABLE.replace("\nimg/2", "\n\ufeffpath,label,split\nimg/2"),
    "backslashes": TABLE.replace("img/", ".\\img\\"),
    "ids": TABLE.replace(".png", ""),
    "other names": TABLE.replace("path,label,split", "File Name,Class,Data set"),
    "split spellings": TABLE.replace("train", "Training").replace("val", "VALID"),
    "decomposed": TABLE.replace("é ", "e\u0301\xa0"),
    "notes": TABLE.replace("split", "split,note").replace("train", 'train,"a,\nb" ', 1),
    "pandas index": "".join(f"{n or ''},{row}\n" for n, row in enumerate(TABLE.splitlines())),
}


@pytest.fixture
def images():
    return make_tree("in", {"img": 3})


def table(text, name="labels.csv"):
    return put(f"in/{name}", text if isinstance(text, bytes) else text.encode())


def meaning(found):
    return {source: (record["label"], record["split"]) for source, record in found.items()}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_however_it_was_saved(images, form):
    _, found = pack(table(FORMS[form]))
    assert meaning(found) == MEANING
    assert found["img/1.png"]["name"] == "café noir"
    assert all(np.array_equal(found[name]["image"], images[name]) for name in images)


def test_columns_by_option(images):
    path = table(TABLE.replace("path,label,split", "a,b,c"))
    assert "for labels: a, b, c" in refusal(path)
    options = ("--path-column", "a", "--label-column", "b", "--split-column", "c")
    assert meaning(pack(path, *options)[1]) == MEANING


def test_absolute_paths_and_images_elsewhere(images):
    assert meaning(pack(table(TABLE.replace("img/", f"{os.getcwd()}/in/img/")))[1]) == MEANING
    apart = put("labels.csv", TABLE.encode())
    for place in ("in", shutil.make_archive("archive", "zip", "in")):
        assert meaning(pack(apart, "--images", place)[1]) == MEANING


@pytest.mark.parametrize(
    ("name", "folder"),
    [("train.csv", "train_images"), ("labels.csv", "train"), ("trainLabels.csv", "train/train")],
)
def test_a_kaggle_download(name, folder):
    make_tree("in", {folder: 2, folder.replace("train", "test"): 3})
    table("id,label\n0,dog\n1,cat\n", name)
    table("id,label\n0,cat\n1,cat\n2,cat\n", "sample_submission.csv")
    table("id\n0\n1\n2\n", "test.csv")
    expected = {f"{folder}/0.png": (1, "train"), f"{folder}/1.png": (0, "train")}
    assert meaning(pack("in")[1]) == meaning(pack(f"in/{name}")[1]) == expected
    assert forecast("in").passed_over == {"images that the table does not list": 3}


def test_the_ids_of_one_split_are_not_sought_in_another():
    make_tree("in", {"train": 1})
    assert "none of its images" in refusal(table("id,label\n0,dog\n", "test.csv"))


def test_a_table_beside_class_folders_is_pointed_out():
    make_tree("in", {"part_1": 1, "part_2": 1})
    table("path,label\npart_1/0.png,cat\n")
    assert "recordsmith pack in/labels.csv out/" in " ".join(forecast("in").warnings)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("img/0.png 5\nimg/1.png 0\n", [(5, "train"), (0, "train")]),
        ("file,label,split\nimg/0,1.0,train\nimg/1,,test\n", [(1, "train"), (-1, "test")]),
        ("file,label,dataset\nimg/0,b,clinic\nimg/1,a,web\n", [(1, "train"), (0, "train")]),
        ("file,label,split\nimg/0,b,train\nimg/1,a,holdout\n", [(1, "train"), (0, "holdout")]),
    ],
)
def test_labels_and_splits(images, text, expected):
    path = table(text)
    assert meaning(pack(path)[1]) == dict(zip(images, expected, strict=False))
    assert forecast(path).passed_over == {"images that the table does not list": 1}


@pytest.mark.parametrize(
    ("words", "splits"),
    [
        ("Dev eval", {"val": 1, "eval": 1}),
        ("valid dev", {"val": 1, "dev": 1}),
        ("val validation", {"val": 2}),
        ("eval eval", {"val": 2}),
    ],
)
def test_dev_and_eval_stay_apart_from_another_split_for_validation(images, words, splits):
    path = table("file,label,split\nimg/0,a,train\nimg/1,a,{}\nimg/2,a,{}\n".format(*words.split()))
    counts = {name: split.records for name, split in forecast(path).splits.items()}
    assert counts == {"train": 1, **splits}


def test_names_of_several_words_are_not_lists():
    cards = [f"{rank} of {suit}" for rank in ("ace", "two", "ten") for suit in ("a", "b", "c")]
    make_tree("in", {"images": len(cards)})
    rows = "".join(f"{number},{card}\n" for number, card in enumerate(cards))
    assert list(classes_of(table("id,labels\n" + rows))) == sorted(cards)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("img/9.png,cat", "line 4: no such file"),
        ("img/2.jpg,cat", "line 4: no such file (check its extension)"),
        ("img/2.png,", "line 4: has no label"),
        (",cat", "line 4: has no path"),
        ("img/2.png,cat,tabby,old", "line 4: has 4 cells"),
        ("img/0.png,cat", "line 4: is already on line 2"),
        ("img/0.png,dog", "line 4: img/0.png has several labels"),
        ("img/2.png,cat dog", "line 4: img/2.png has several labels"),
        ("img/2.png,cat|cow", "line 4: img/2.png has several labels"),
        ("img/2.png,16 0", "line 4: img/2.png has several labels"),
        ("img/2.png,Cat", "line 4 differ only in case"),
        ("img/2.png,0.75", "line 4: the label 0.75 is a fraction"),
        ('img/2.png,"big\ncat"', "line 4: its path or label holds a line break"),
        ('img/2.png,"cat\nimg/3.png,dog', "line 4: a quote is opened"),
        ('img/2.png,cat,"big\nimg/3.png,dog', "line 4: a quote is opened"),
        ('img/2.png,cat,"big\nimg/3.png,dog,"small"', "line 4: a quote is opened"),
    ],
)
def test_a_bad_row_is_named_by_its_line(images, row, message):
    assert message in refusal(table(f"path,label,note\nimg/0.png,cat\nimg/1.png,dog\n{row}\n"))


def labelled(*labels):
    return table("id,label\n" + "".join(f'img/{n},"{label}"\n' for n, label in enumerate(labels)))


@pytest.mark.parametrize("labels", [("10", "10,000"), ("10", "10.000"), ("10,000", "5,000")])
def test_thousands_are_not_taken_for_decimals(images, labels):
    assert "000 could be 10000 or 10" in refusal(labelled(*labels))
    classes = put("classes.txt", "\n".join(labels).encode())
    assert classes_of(labelled(*labels), "--classes", classes) == {labels[0]: 0, labels[1]: 1}


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (("10", "10000"), [10, 10000]),
        (("1", "1.0", "2,00"), [1, 2]),
        (("1.000", "2.000"), [1, 2]),
        (("0,000", "1,000"), [0, 1]),
    ],
)
def test_whole_numbers_with_decimals(images, labels, numbers):
    assert classes_of(labelled(*labels)) == {str(number): number for number in numbers}


def test_an_id_that_fits_two_files_is_refused(images):
    shutil.copy("in/img/0.png", "in/img/0.jpg")
    assert "could be img/0.jpg and img/0.png" in refusal(table("id,label\nimg/0,a\nimg/1,a\n"))


def test_a_skipped_row_shifts_no_label(images):
    _, found = pack(table("id,label\nimg/9,ant\nimg/0,bee\n"), "--on-error", "skip")
    assert meaning(found) == {"img/0.png": (1, "train")}


def test_folders_with_chinese_names_are_not_sought_one_by_one(monkeypatch):
    images = make_tree("in", {f"图/猫{number}": 1 for number in range(30)})
    path = table("path,label\n" + "".join(f"{name},a\n" for name in images))
    listings, entries = [], storage.entries
    monkeypatch.setattr(storage, "entries", lambda at: listings.append(at) or entries(at))
    assert len(open_source(path).items) == 30
    below = [folder for folder in listings if folder != "in"]
    assert len(below) == len(set(below)) == 31


@given(
    st.lists(st.text("abé€'\"", min_size=1, max_size=4), min_size=3, max_size=3),
    st.text('ab,;\t\n" ', max_size=8),
    st.permutations(range(3)),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_any_table_from_the_csv_module_reads_back(
    images, labels, note, order, separator, quoting, encoding
):
    rows = [("path", "label", "note"), *zip(images, labels, [note] * 3, strict=True)]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([row[column] for column in order] for row in rows)
    path = table(text.getvalue().encode(encoding))
    source = open_source(path)
    assert [source.classes[label] for label in source.labels.tolist()] == labels
    assert source.items.sources() == [name.encode() for name in images]
