import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from recordsmith.schema.class_file import parse_class_file
from tests.sources.helpers import forecast
from tests.support import cifar_bytes, frame, idx_bytes, make_tree, noise, put, raw_example

PETS = {0: "dog", 1: "cat"}


def as_classes_of_folders(text, classes):
    make_tree("in", dict.fromkeys(classes.values(), 1))
    return dict(forecast("in", classes=put("classes.txt", text)).classes)


def as_names_for_idx(text, classes):
    put("in/a-images-idx3-ubyte", idx_bytes(noise(0, (len(classes), 4, 5))))
    put("in/a-labels-idx1-ubyte", idx_bytes(np.array(list(classes))))
    return dict(forecast("in", classes=put("classes.txt", text)).classes)


def as_cifar_names(text, classes):
    put("in/a.bin", cifar_bytes(noise(0, (len(classes), 32, 32, 3)), list(classes)))
    put("in/batches.meta.txt", text)
    return dict(forecast("in").classes)


def beside_shards(text, classes):
    put("in/a.tfrecord", frame(*(raw_example(noise(label), label) for label in classes)))
    put("in/classes.txt", text)
    return recordsmith.inspect("in").classes


@pytest.mark.parametrize(
    "read", [as_classes_of_folders, as_names_for_idx, as_cifar_names, beside_shards]
)
@pytest.mark.parametrize(
    ("text", "classes"),
    [
        ("class\ndog\ncat\n", PETS),
        ("label\ndog\ncat\n", PETS),
        ('My pets\n\nClass name;\n"dog";\ncat;\n', PETS),
        ("1:cat\n0:dog\n", PETS),
        ('id,name\n0,"dog"\n1,cat\n', PETS),
        ("1 dog\n2 cat\n", {1: "dog", 2: "cat"}),
        ("dog 0\ncat 1\n", PETS),
        ('name,id\n"cat",1\ndog,0\n', PETS),
        ("grade 0\ngrade 1\n", {0: "grade 0", 1: "grade 1"}),
        ("Apollo 1\nGemini 2\n", {0: "Apollo 1", 1: "Gemini 2"}),
        ("1 star\n2 stars\n", {0: "1 star", 1: "2 stars"}),
        ("10 cents\n1 euro\n", {0: "10 cents", 1: "1 euro"}),
    ],
)
def test_a_class_file_means_the_same_everywhere(read, text, classes):
    assert read(text.encode(), classes) == classes


@pytest.mark.parametrize("read", [as_classes_of_folders, as_cifar_names, beside_shards])
def test_a_class_called_name_is_no_header(read):
    classes = {0: "date", 1: "name", 2: "total"}
    assert read(b"date\nname\ntotal", classes) == classes


@pytest.mark.parametrize("read", [as_classes_of_folders, as_cifar_names])
@pytest.mark.parametrize("names", [("1 poor", "2 good"), ("label", "logo")])
def test_the_source_settles_doubtful_lines(read, names):
    assert read("\n".join(names).encode(), dict(enumerate(names))) == dict(enumerate(names))


@pytest.mark.parametrize("names", [("1 star", "2 stars"), ("1 poor", "2 good"), ("class", "x,")])
def test_our_own_label_file_comes_back_as_it_was_written(names):
    make_tree("in", dict.fromkeys(names, 1))
    recordsmith.pack("in", "out/data", tfds=True)
    with open("out/label.labels.txt", "rb") as file:
        put("theirs/label.labels.txt", file.read())
    put("theirs/a.tfrecord", frame(raw_example(noise(0), 0)))
    assert recordsmith.inspect("theirs").classes == dict(enumerate(names))


@given(st.lists(st.text("ab1 :", max_size=6).map(str.strip).filter(bool), min_size=1, unique=True))
def test_known_names_come_back_in_their_order(names):
    rows = parse_class_file("class\r\n" + "\r\n".join(names), "classes.txt", known=names)
    assert rows == [(label + 2, label, name) for label, name in enumerate(names)]


@pytest.mark.parametrize("read", [as_classes_of_folders, as_names_for_idx, as_cifar_names])
def test_numbers_after_the_names_count_from_one_where_the_source_does(read):
    assert read(b"dog 1\ncat 2\n", {1: "dog", 2: "cat"}) == {1: "dog", 2: "cat"}


def test_folders_whose_names_end_in_numbers_keep_them():
    classes = {0: "dog 1", 1: "cat 0"}
    assert as_classes_of_folders(b"dog 1\ncat 0\n", classes) == classes
