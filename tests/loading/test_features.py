"""`features`, in both loaders."""

import numpy as np
import pytest

import recordsmith
from recordsmith import DataError, Dataset, UsageError
from tests.support import example, field, frame, image_bytes, noise, put, raw_example
from tests.tf.helpers import OUT, assert_same, load, packed

NO_INTEGER = -7
MISSING = {"age": NO_INTEGER}
ROWS = [
    {"file_name": "é.png".encode(), "age": 0, "bmi": 0.5, "sex": b"f", "xs": [1, 2], "at": [3, 4]},
    {"file_name": b"b.png", "xs": 7, "at": [5, 6]},
    {"file_name": b"c.png", "age": 2**60 + 1, "bmi": 0.0, "sex": b"m", "at": [7, 8]},
]
EXPECTED = {
    "source": ["é.png", "b.png", "c.png"],
    "age": [0, NO_INTEGER, 2**60 + 1],
    "bmi": [0.5, np.nan, 0],
    "sex": ["f", "", "m"],
    "xs": [[1, 2], [7], []],
    "at": [[3, 4], [5, 6], [7, 8]],
}


def plain(value):
    value = value.to_list() if hasattr(value, "to_list") else np.asarray(value).tolist()
    if isinstance(value, list):
        return [plain(one) for one in value]
    return value.decode() if isinstance(value, bytes) else value


def by_name(items):
    rows = [features for _, _, features in items]
    return {name: [plain(row[name]) for row in rows] for name in rows[0]}


def write_rows(path=OUT, rows=ROWS):
    put(path, frame(*(raw_example(noise(n), n, **row) for n, row in enumerate(rows))))


def test_other_peoples_features(loader):
    write_rows()
    np.testing.assert_equal(by_name(loader(OUT, features=[*EXPECTED], missing=MISSING)), EXPECTED)


def test_lookups_give_the_same_features_in_numpys_types():
    write_rows()
    data = Dataset(OUT, features=[*EXPECTED], missing=MISSING)
    np.testing.assert_equal(by_name(data[index % 3] for index in range(3, 6)), EXPECTED)
    types = [getattr(value, "dtype", type(value)) for value in data[1][2].values()]
    assert types == [str, np.int64, np.float32, str, np.int64, np.int64]


def test_batches_of_features(tf):
    write_rows()
    data = load(
        features=[*EXPECTED], missing=MISSING, batch_size=3, drop_remainder=True, one_hot=True
    )
    np.testing.assert_equal(by_name(data), {name: [rows] for name, rows in EXPECTED.items()})
    specs = data.element_spec[2]
    assert (specs["age"], specs["at"]) == (
        tf.TensorSpec([3], "int64"),
        tf.TensorSpec([3, 2], "int64"),
    )
    assert isinstance(specs["xs"], tf.RaggedTensorSpec)
    assert by_name(load(features=["xs"]).batch(3)) == {"xs": [EXPECTED["xs"]]}


def test_an_empty_list_is_missing_too(loader):
    empty = field(1, field(1, field(1, b"age") + field(2, field(3, b""))))
    image = example({"image": image_bytes(noise(0))})
    put(OUT, frame(field(1, image[3:] + empty[2:])))
    assert by_name(loader(OUT, features=["age"], missing=MISSING)) == {"age": [NO_INTEGER]}
    with pytest.raises(DataError, match="'age' has no value"):
        list(loader(OUT, features=["age"]))


@pytest.fixture
def ages(tree):
    """Packs a kept column that is empty for the second record of train, and full in test."""
    rows = ["cat/0.png,a,train,30", "cat/1.png,b,train,", "dog/0.png,a,test,50"]
    put("images/table.csv", "\n".join(["file,label,split,age", *rows]).encode())
    recordsmith.pack("images/table.csv", OUT, keep_columns=["age"], shuffle=False)


def test_a_missing_integer_is_an_error_until_its_advice_is_followed(loader, ages):
    with pytest.raises(DataError, match=r"record 1 .*'age' has no value\n.*missing={'age': -1}"):
        list(loader(OUT, features=["age"]))
    for value in -1, 0, np.int8(5), -(2**63):
        data = loader(OUT, features=["age"], missing={"age": value})
        assert by_name(data) == {"age": [30, value]}
    assert by_name(loader(OUT, split="test", features=["age"])) == {"age": [50]}


def test_a_lookup_raises_only_for_the_record_that_lacks_its_integer(ages):
    data = Dataset(OUT, features=["age"])
    assert data[0][2] == {"age": 30}
    with pytest.raises(DataError, match="'age' has no value"):
        data[1]


def test_load_reads_no_record_ahead_where_none_can_lack_an_integer(tf, ages, monkeypatch):
    monkeypatch.delattr(recordsmith.storage, "open_file")
    data = load(features=["age", "height"], missing={"age": 0}, batch_size=2)
    assert by_name(data) == {"age": [[30, 0]], "height": [[8, 8]]}


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        (-1, "takes a dict"),
        ({"Age": -1}, "not among the features"),
        *(({"age": value}, "whole number") for value in (None, np.nan, 1.5, "1", True, 2**63)),
        ({"bmi": 0}, "holds float values"),
        ({"sex": 0}, "holds bytes values"),
        ({"xs": 0}, "holds lists"),
    ],
    ids=str,
)
def test_a_wrong_stand_in_is_refused(missing, words):
    write_rows()
    with pytest.raises(UsageError, match=f"missing.*{words}"):
        Dataset(OUT, features=[*EXPECTED], missing=missing)


def test_a_feature_has_one_shape_in_all_splits(loader):
    write_rows("train.tfrecord")
    write_rows("test.tfrecord", [{"xs": 7}])
    found = by_name(loader(".", split="test", features=["xs", "age"], missing=MISSING))
    assert found == {"xs": [[7]], "age": [NO_INTEGER]}


@pytest.mark.parametrize("encoding", ["raw", "png"])
def test_sources_stay_with_their_images(tf, tree, encoding):
    from recordsmith.tf import Flip

    packed(encoding=encoding, shards=3)
    data = load(features=["source"], batch_size=4, shuffle=True, augment=Flip()).cache()
    strategy, seen = tf.distribute.OneDeviceStrategy("/cpu:0"), []
    for images, labels, features in strategy.experimental_distribute_dataset(data):
        names = plain(features["source"])
        assert_same(np.sort(images, 2), np.sort(np.float32([tree[name] for name in names]), 2))
        assert plain(labels) == [name.startswith("dog") for name in names]
        seen += names
    assert sorted(seen) == sorted(tree)


def test_our_own_features_need_no_pass_over_the_records(tree, monkeypatch):
    packed(shuffle=False)
    with monkeypatch.context() as patch:
        patch.delattr(recordsmith.storage, "open_file")
        data = Dataset(OUT, features=["source", "height"])
        with pytest.raises(UsageError, match=r"no feature 'id', only channels, .*source"):
            Dataset(OUT, features=["id"])
    assert data[0][2] == {"source": "cat/0.png", "height": 8}


def test_features_that_pack_passed_through(loader):
    write_rows("old.tfrecord")
    recordsmith.pack("old.tfrecord", OUT, size=4, shuffle=False)
    np.testing.assert_equal(by_name(loader(OUT, features=[*EXPECTED], missing=MISSING)), EXPECTED)


def test_source_under_the_imagenet_keys(loader, tree):
    recordsmith.pack("images", OUT, schema="imagenet", label_offset=1)
    found = {plain(f["source"]): int(label) for _, label, f in loader(OUT, features=["source"])}
    assert found == {name: 1 + name.startswith("dog") for name in tree}


def test_features_that_cannot_be_given():
    write_rows(rows=[{"n": 1}, {"n": b"x"}])
    with pytest.raises(UsageError, match=r"no feature 'source', only depth, .*label, n, width"):
        Dataset(OUT, features=["source"])
    with pytest.raises(DataError, match="'n' changes type between bytes and int64"):
        Dataset(OUT, features=["n"])


def test_a_label_that_is_no_class_comes_as_a_feature():
    put(OUT, frame(example({"image": image_bytes(noise(0)), "label": [0.5, 2.5]})))
    with pytest.raises(DataError, match=r"features=\['label'\]"):
        Dataset(OUT)
    assert by_name(Dataset(OUT, features=["label"])) == {"label": [[0.5, 2.5]]}
