"""Tables that hold the pixels themselves."""

import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.sources.helpers import forecast, pack, refusal
from tests.support import idx_bytes, make_tree, noise, open_source, put

IMAGES, LABELS = noise(0, (3, 8, 8, 1)), [2, 0, 1]
NAMES = ",".join(f"pixel{n}" for n in range(64))
FORMS = {
    "columns": (f"label,{NAMES}", "{label},{commas}"),
    "label last": (f"id,{NAMES},kind", "7,{commas},{label}"),
    "no header": ("", "{label},{commas}"),
    "only a title": ("Digits, small\n", "{label:e},{commas}"),
    "no header, spaces": ("", "{label} {spaces}"),
    "from pandas": (",".join(["", *map(str, range(64)), "y"]), "0,{commas},{label}"),
    "one cell": ("emotion,pixels", "{label},{spaces}"),
    "a list in a cell": ("A title\n\nimage;label", "[{commas}];{label}"),
}


def table(header, form, name="train.csv", images=IMAGES, labels=LABELS, number="{}"):
    rows = [[*map(number.format, image.ravel().tolist())] for image in images]
    lines = [
        form.format(label=label, commas=",".join(row), spaces=" ".join(row))
        for label, row in zip(labels, rows, strict=True)
    ]
    return put(f"in/{name}", "\n".join([header, *lines]).encode())


def read(path, **options):
    source = open_source(path, **options)
    return source.items.images(source.items.contents()).tolist(), source.labels.tolist()


@given(st.sampled_from([*FORMS]), st.integers(0, 99), st.sampled_from(["{}", "{}.0", "{:e}"]))
def test_any_table_of_pixels_reads_back(form, seed, number):
    images = noise(seed, IMAGES.shape)
    assert read(table(*FORMS[form], images=images, number=number)) == (images.tolist(), LABELS)


def test_a_download_with_an_unlabelled_test_table():
    table(*FORMS["columns"])
    table(NAMES, "{commas}", "test.csv")
    put("in/sample_submission.csv", b"ImageId,Label\n1,0\n")
    found = pack("in", "--transpose")[1]
    assert [found[f"train.csv#{n}"]["label"] for n in range(3)] == LABELS
    assert (found["test.csv#1"]["split"], found["test.csv#1"]["label"]) == ("test", -1)
    assert np.array_equal(found["test.csv#1"]["image"], IMAGES[1].swapaxes(0, 1))
    put("in/train-images", idx_bytes(IMAGES)), put("in/train-labels", idx_bytes(np.arange(3)))
    assert forecast("in").source_format == "idx"


def test_a_table_called_holdout_is_test():
    table(*FORMS["columns"], "data.csv"), table(*FORMS["columns"], "holdout.csv")
    assert [*forecast("in").splits] == ["train", "test"]


def test_columns_in_the_order_of_the_alphabet():
    order = sorted(range(64), key=str)
    header = ",".join(f"pixel{n}" for n in order)
    path = table(f"y,{header}", "{label},{commas}", images=IMAGES.reshape(3, 64)[:, order])
    assert read(path) == (IMAGES.tolist(), LABELS)


def test_a_fault_in_the_first_row_makes_it_no_header():
    assert "train.csv#0  has no label" in refusal(table(*FORMS["no header"], labels=["nan", 0, 1]))


def test_splits_from_a_column():
    labels = ["0,Training", "1,PublicTest", "1,PrivateTest"]
    path = table("emotion,Usage,pixels", "{label},{spaces}", labels=labels)
    assert forecast(path).splits.keys() == {"train", "publictest", "privatetest"}


def test_a_last_column_of_labels_without_a_header():
    images = IMAGES.copy()
    images[:, 0, 0] = 0
    path = table("", "{commas},{label}", images=images)
    assert "--label-column 65" in refusal(path)
    assert read(path, label_column="65") == (images.tolist(), LABELS)
    assert read(path, label_column="1")[1] == [0, 0, 0]


def test_colour_whose_order_cannot_be_told():
    path = table("label,pixels", "{label},{spaces}", images=noise(0, (3, 8, 8, 3)))
    assert "whether their channels come first or last" in refusal(path)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (0, 3, 1, 2)])
def test_colour_in_either_order(axes):
    images = np.tile(np.arange(8)[:, None] + [0, 100, 200], (3, 8, 1, 1))
    path = table("label,pixels", "{label},{spaces}", images=images.transpose(axes))
    assert read(path)[0] == images.tolist()


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1" + ",1" * 63, "line 5: has 64 cells, not 65"),
        ("1" + ",1" * 63 + ",256", "line 5: the pixel '256' is not a whole number"),
        ("1" + ",0.5" * 64, "the pixel '0.5'"),
        ("1," + ",1" * 63, "the pixel ''"),
        (",1" * 64, "has no label"),
    ],
)
def test_a_bad_row_of_pixels(row, reason):
    path = table(*FORMS["columns"])
    path.write_text(f"{path.read_text()}\n{row}\n")
    assert reason in refusal(path)
    assert len(pack(path, "--on-error", "skip")[1]) == 3


def test_pixels_that_make_no_square():
    path = table("label,pixels", "{label},{spaces}", images=noise(0, (3, 70)))
    assert "70 values for each image" in refusal(path)


@pytest.mark.parametrize("names", [NAMES.replace("pixel", "f"), ",".join(map(str, range(64)))])
def test_numbers_beside_a_path_are_no_pixels(names):
    make_tree("in", {".": 1})
    path = table(f"file,label,{names}", "0.png,{label},{commas}", images=IMAGES[:1], labels="a")
    assert [*pack(path)[1]] == ["0.png"]


def test_another_machine_spools_the_pixels_again():
    items = open_source(str(table(*FORMS["one cell"]))).items
    os.remove(items.files[0].blob.location)
    items = pickle.loads(pickle.dumps(items))
    assert np.array_equal(items.images(items.contents()), IMAGES)


def test_a_spreadsheets_error_is_no_comment():
    path = table(*FORMS["columns"], labels=[2, "#N/A", 1])
    assert "train.csv#1  has no label" in refusal(path)
