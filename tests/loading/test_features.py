"""`features`, in both loaders."""

import numpy as np
import pytest

import recordsmith
from recordsmith import DataError, Dataset, UsageError
from tests.support import example, field, frame, image_bytes, noise, put, raw_example
from tests.tf.helpers import OUT, assert_same, load, packed

NO_INTEGER = -(2**63)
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
    np.testing.assert_equal(by_name(loader(OUT, features=[*EXPECTED])), EXPECTED)


def test_lookups_give_the_same_features_in_numpys_types():
    write_rows()
    data = Dataset(OUT, features=[*EXPECTED])
    np.testing.assert_equal(by_name(data[index % 3] for index in range(3, 6)), EXPECTED)
    types = [getattr(value, "dtype", type(value)) for value in data[1][2].values()]
    assert types == [str, np.int64, np.float32, str, np.int64, np.int64]


def test_batches_of_features(tf):
    write_rows()
    data = load(features=[*EXPECTED], batch_size=3, drop_remainder=True, one_hot=True)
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
    assert by_name(loader(OUT, features=["age"])) == {"age": [NO_INTEGER]}


def test_a_feature_has_one_shape_in_all_splits(loader):
    write_rows("train.tfrecord")
    write_rows("test.tfrecord", [{"xs": 7}])
    found = by_name(loader(".", split="test", features=["xs", "age"]))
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
    np.testing.assert_equal(by_name(loader(OUT, features=[*EXPECTED])), EXPECTED)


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
