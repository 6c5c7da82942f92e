"""A dataset that is not, or is no longer, what its manifest says."""

import os
import re
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest

import recordsmith
from recordsmith import DataError, Dataset, storage
from tests.support import (
    cifar_bytes,
    example,
    frame,
    idx_bytes,
    make_tree,
    noise,
    put,
    raw_example,
    rules,
    run,
)
from tests.tf.helpers import OUT, load


@pytest.mark.parametrize("is_ours", [True, False])
def test_an_open_dataset_raises_once_it_is_packed_anew(tree, is_ours):
    def pack(names):
        recordsmith.pack("images", OUT, classes=put("order.txt", names), overwrite=True)
        if not is_ours:
            os.remove("out.manifest.json")

    pack(b"cat\ndog")
    data = Dataset(OUT)
    first = data[0][1]
    pack(b"cat\ndog")  # The same bytes, in a new file.
    assert data[0][1] == first
    pack(b"dog\ncat")
    for read in (lambda: data[0], lambda: next(iter(data))):
        with pytest.raises(DataError, match="has changed since"):
            read()
    assert Dataset(OUT)[0][1] == 1 - first


@pytest.mark.parametrize("place", ["ours", "theirs", "url"])
def test_an_open_load_raises_before_it_gives_a_record_of_a_new_pack(tf, tree, tmp_path, place):
    folder = f"memory://{tmp_path.name}/data/" if place == "url" else "data/"

    def pack(seed):
        recordsmith.pack("images", folder, split={"test": "50%"}, seed=seed, overwrite=True)
        if place == "theirs":
            os.remove("data/dataset.manifest.json")
            for path in Path("data").iterdir():
                path.replace(path.name)

    def sources(data):
        return sorted(features["source"] for *_, features in data.as_numpy_iterator())

    pack(1)
    name = "dataset-train.tfrecords" if place == "theirs" else folder
    train = load(name, features=["source"], shuffle=True)
    first = sources(train)
    pack(1)  # The same bytes, in new files.
    assert sources(train) == first
    pack(2)
    with pytest.raises(tf.errors.OpError, match="has changed since"):
        next(iter(train))
    assert sources(load(name, features=["source"])) != first


def test_a_new_pack_during_an_epoch_of_load_is_an_error(tf):
    put("idx/train-images-idx3-ubyte", idx_bytes(noise(0, (2000, 2, 2))))
    put("idx/train-labels-idx1-ubyte", idx_bytes(np.arange(2000) % 10))
    recordsmith.pack("idx", OUT, workers=1, shards=2)
    old = [label for _, label in Dataset(OUT)]
    batches = load(batch_size=10).as_numpy_iterator()
    given = [*next(batches)[1]]
    recordsmith.pack("idx", OUT, workers=1, shards=2, seed=9, overwrite=True)
    with pytest.raises(tf.errors.InvalidArgumentError, match="has changed since"):
        for _, labels in batches:
            given += [*labels]
    assert given == old[:1000]


def test_load_names_a_changed_shard_among_other_peoples(tf):
    def write(name, labels):
        put(f"data/{name}.tfrecord", frame(*(raw_example(noise(0), n) for n in labels)))

    for name, count in {"a": 70, "b": 0, "c": 128}.items():
        write(name, range(count))
    data = load("data", batch_size=200)
    assert next(iter(data))[1].numpy().tolist() == [*range(70), *range(128)]
    for labels in [*range(127), 0], range(127), range(64), range(129), ():
        write("c", labels)
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"c\.tfrecord has changed since"):
            list(data)


OTHERS = {
    "float32": ((8, 6, 3), {"dtype": "float32"}),
    "another shape": ((4, 4, 3), {}),
    "the same length": ((6, 8, 3), {}),
    "files": ((8, 6, 3), {"encoding": "png"}),
}


@pytest.fixture(params=OTHERS)
def repaired(request, tree):
    shape, options = OTHERS[request.param]
    make_tree("other", {"cat": 6, "dog": 6}, shape)
    recordsmith.pack("images", "a/", shards=2)
    recordsmith.pack("other", "b/", shards=2, **options)
    name = "dataset.tfrecords-00001-of-00002"
    shutil.copy(f"b/{name}", f"a/{name}")
    recordsmith.repair("a", "fixed/")


def test_every_record_is_held_against_the_manifest(repaired):
    report, words = recordsmith.verify("fixed"), "the manifest says|among raw pixels"
    assert (rules(report), report.finding_counts["image"]) == ({"image"}, 6)
    assert re.search(words, report.findings[0].message)
    assert run("unpack", "fixed", "back").code == 1
    with pytest.raises(DataError, match=words):
        Dataset("fixed")[6]


def test_the_tensorflow_loader_does_not_misread_them(tf, repaired):
    with pytest.raises(tf.errors.InvalidArgumentError):
        list(load("fixed", batch_size=6))


@pytest.fixture
def remote(monkeypatch, tmp_path):
    """A URL, and the sizes of the reads from now on."""
    sizes, system = [], type(fsspec.filesystem("memory"))
    cat_file = system.cat_file

    def counting(self, path, *arguments, **options):
        content = cat_file(self, path, *arguments, **options)
        sizes.append(len(content) if path.endswith(".tfrecords") else 0)
        return content

    monkeypatch.setattr(system, "cat_file", counting)
    return f"memory://{tmp_path.name}/{OUT}", sizes


@pytest.mark.parametrize("dali_index", [True, False], ids=["index", "one size"])
def test_a_remote_lookup_downloads_only_its_record(remote, dali_index):
    url, sizes = remote
    count = 12 if dali_index else 10  # From row 10 on, the names are longer.
    images = noise(0, (count, 32, 32, 3))
    put("batch.bin", cifar_bytes(images, np.arange(count) % 10))
    recordsmith.pack("batch.bin", url, shuffle=False, dali_index=dali_index)
    data = Dataset(url)
    sizes.clear()
    np.testing.assert_array_equal(data[7][0], images[7])
    assert 3072 < sum(sizes) < 2 * 3072


def test_sizes_that_only_look_even_give_the_right_records(remote):
    url, _ = remote
    images = noise(0, (3, 4, 4, 3))
    names = b"aa", b"a", b"aaa"
    rows = [{"image": one.tobytes(), "id": name} for one, name in zip(images, names, strict=True)]
    storage.write(url, frame(*map(example, rows)))
    data = Dataset(url, shape=(4, 4, 3))
    np.testing.assert_array_equal([data[n][0] for n in (2, 1, 0)], images[::-1])
