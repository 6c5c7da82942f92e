"""`recordsmith.Dataset`."""

import multiprocessing
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import imagecodecs
import numpy as np
import pytest

import recordsmith
from recordsmith import DataError, Dataset, MachineError, UsageError, storage
from tests.support import example, frame, make_tree, noise, put, raw_example, unframe
from tests.tf.helpers import (
    FOREIGN_FORMS,
    OUT,
    PACKINGS,
    assert_same,
    columns,
    make_foreign,
    make_numbered,
    packed,
)


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120)


def flip_a_bit(position):
    content = bytearray(Path(OUT).read_bytes())
    content[position] ^= 1
    put(OUT, content)


@pytest.mark.parametrize("packing", PACKINGS)
def test_length_iteration_and_indexing(tree, packing):
    images, labels = packed(**PACKINGS[packing])
    data = Dataset(OUT)
    assert (len(data), data.classes, columns(data)[1]) == (12, ["cat", "dog"], labels)
    assert_same(columns(data)[0], images)
    if "compression" in PACKINGS[packing]:
        with pytest.raises(UsageError, match=f"{packing} stream.*\nIterate"):
            data[0]
    else:
        assert_same([data[index][0] for index in np.arange(-12, 12)], images * 2)


@pytest.mark.parametrize(
    ("index", "error"), [(12, IndexError), (-13, IndexError), (1.0, TypeError)]
)
def test_wrong_indexes_fail_as_in_a_list(tree, index, error):
    packed()
    with pytest.raises(error):
        Dataset(OUT)[index]


def test_a_lookup_reads_only_its_record(monkeypatch):
    labels = make_numbered(50)
    data, read, sizes = Dataset(OUT), storage.read, []
    data[0]
    monkeypatch.delattr(storage, "open_file")
    monkeypatch.setattr(storage, "read", lambda *place: sizes.append(place[2]) or read(*place))
    assert data[49][1] == labels[49]
    assert sizes == [len(unframe(Path(OUT).read_bytes())[49]) + 16]


def test_splits_and_gaps_in_the_labels():
    make_tree("images", {"train/0": 2, "train/3": 1, "valid/3": 1})
    recordsmith.pack("images", OUT)
    assert (len(Dataset(OUT)), Dataset(OUT).classes) == (3, ["0", "1", "2", "3"])
    assert Dataset(OUT, split="val")[0][1] == Dataset(OUT, split="validation")[0][1] == 3
    assert repr(Dataset(OUT)) == "<recordsmith.Dataset 'train': 3 records>"


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_to_tensor_and_normalize(tree, dtype):
    packed(dtype=dtype, shuffle=False)
    unit = np.float32(tree["cat/0.png"]).transpose(2, 0, 1) / 255
    mean, std = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
    expected = {
        "unit": unit,
        "per-image": (unit - unit.mean()) / unit.std(),
        (tuple(mean), tuple(std)): (unit - mean[:, None, None]) / std[:, None, None],
    }
    images = [Dataset(OUT, layout="CHW", normalize=how)[0][0] for how in expected]
    assert_same(images, expected.values(), 1e-6)


def test_the_statistics_of_verify_standardize_the_split(tree):
    packed()
    pixels = recordsmith.verify(OUT).to_json()["splits"]["train"]["pixels"]
    images, _ = columns(Dataset(OUT, normalize=(pixels["mean"], pixels["std"])))
    assert np.allclose(np.mean(images, (0, 1, 2)), 0, atol=1e-3)
    assert np.allclose(np.std(images, (0, 1, 2)), 1, atol=1e-3)


@pytest.mark.parametrize("layout", ["HWC", "CHW"])
def test_images_are_the_callers_own(tree, layout):
    packed()
    image, label = Dataset(OUT, layout=layout)[0]
    assert (image.flags.writeable, image.flags.c_contiguous, type(label)) == (True, True, int)


@pytest.mark.parametrize("normalize", ["01", 1, (0, 0), (0, np.inf), ([0, 0], [1, 1]), (0, 1, 2)])
def test_wrong_normalize(tree, normalize):
    packed()
    with pytest.raises(UsageError, match="normalize"):
        Dataset(OUT, normalize=normalize)


@pytest.mark.parametrize("form", FOREIGN_FORMS)
def test_records_of_other_writers(form):
    images = make_foreign(form, mixed=True)
    data = Dataset(OUT)
    assert_same([data[index][0] for index in range(4)], images)
    assert (columns(data)[1], data.classes) == ([0, 1, 2, 3], ["0", "1", "2", "3"])


def test_files_of_other_writers_get_one_depth_and_one_number_of_channels():
    colour, grey = noise(0), noise(1, (8, 6, 1), np.uint16)
    put(OUT, frame(*(example({"image": imagecodecs.png_encode(one)}) for one in (colour, grey))))
    assert_same(columns(Dataset(OUT))[0], [colour, np.uint8(grey >> 8).repeat(3, 2)])


@pytest.mark.parametrize(
    ("payloads", "words"),
    [
        ([], "no records"),
        ([raw_example(noise(0), 0), raw_example(noise(0, (8, 6, 1)), 0)], "mixes raw images"),
        ([*[raw_example(noise(0), 0)] * 2, example({"label": 0})], "record 2 .* is missing"),
        ([raw_example(noise(0), 5)], "label 5 is outside"),
    ],
    ids=["empty", "channels", "image", "label"],
)
def test_unusable_records_are_refused_at_once(payloads, words):
    put(OUT, frame(*payloads))
    put("labels.txt", b"cat\ndog\n")
    with pytest.raises(DataError, match=words):
        Dataset(OUT)


def test_a_bad_checksum_names_its_record_and_spares_the_others(tree):
    _, labels = packed()
    flip_a_bit(-10)
    data = Dataset(OUT)
    assert data[10][1] == labels[10]
    for read in (lambda: data[11], lambda: list(data)):
        with pytest.raises(DataError, match=r"record 11 at offset \d+: .*checksum"):
            read()


def test_a_bad_header(tree):
    packed()
    flip_a_bit(3)
    with pytest.raises(DataError, match=r"record 0 at offset 0: .*header"):
        Dataset(OUT)[5]


def test_a_missing_shard(tree):
    packed(shards=2)
    data = Dataset(OUT)
    os.remove(f"{OUT}-00001-of-00002")
    with pytest.raises(DataError, match="00001-of-00002"):
        Dataset(OUT)
    with pytest.raises(MachineError, match="00001-of-00002"):
        data[-1]


def test_pickles_and_works_from_another_folder(tree):
    images, _ = packed(shards=2)
    data = Dataset(OUT)
    data[0]
    os.chdir("images")
    copy = pickle.loads(pickle.dumps(data))
    assert_same([copy[index][0] for index in range(12)], images)


def test_threads(tree):
    images, _ = packed(shards=3, encoding="png")
    with ThreadPoolExecutor(8) as pool:
        read = pool.map(Dataset(OUT).__getitem__, [*range(12)] * 20)
    assert_same(columns(read)[0], images * 20)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forks_and_needs_no_tensorflow():
    labels = make_numbered(20, shards=2)
    printed = python(f"""
import multiprocessing, sys, recordsmith
data = recordsmith.Dataset({OUT!r})
data[0]
def label(index):
    return data[index][1]
with multiprocessing.get_context("fork").Pool(3) as pool:
    print(pool.map(label, [*range(20)] * 5, 1), "tensorflow" in sys.modules)
""")
    assert printed == f"{labels * 5} False\n"


def test_another_splits_images_do_not_matter():
    put("train.tfrecord", frame(example({"image": noise(0).tobytes(), "label": 0})))
    put("val.tfrecord", frame(example({"image": bytes(48), "label": 1})))
    data = Dataset(".", shape=(8, 6, 3))
    assert (len(data), data.classes) == (1, ["0", "1"])
