"""CIFAR, IDX, NumPy arrays, Parquet and WebDataset."""

import gzip
import pickle
import shutil

import numpy as np

from tests.released.cases import pixels
from tests.released.layouts.writing import (
    CLASSES,
    SHAPE,
    arguments,
    class_of,
    lines,
    npz,
    parquet,
    picture,
    webdataset,
)
from tests.support import cifar_bytes, idx_bytes, put

CARVED = (
    "cifar_in_an_archive",
    "idx_gzipped",
    "npz_of_keras",
    "npy_in_numbered_parts",
    "parquet_repository",
    "parquet_with_paths",
    "webdataset_shards",
    "webdataset_json",
)


def _batch(seed, count=9, shape=SHAPE):
    return pixels(seed, (count, *shape))


def _labels(count=9):
    return np.arange(count) % 3


def cifar_in_an_archive():
    for name, count in ("data_batch_1", 6), ("data_batch_2", 3), ("test_batch", 3):
        put(f"in/bin/{name}.bin", cifar_bytes(_batch(name, count, (32, 32, 3)), _labels(count)))
    lines("in/bin/batches.meta.txt", CLASSES)
    shutil.make_archive("cifar", "gztar", "in")
    return arguments("cifar.tar.gz")


def cifar_100_reordered():
    put("in/train.bin", cifar_bytes(_batch(0, 6, (32, 32, 3)), _labels(6) // 2, _labels(6)))
    lines("in/fine_label_names.txt", CLASSES)
    lines("classes.txt", sorted(CLASSES))
    return arguments(classes="classes.txt")


def cifar_pickles_with_names():
    for name, count in ("data_batch_1", 6), ("test_batch", 3):
        batch = {b"data": _batch(name, count, (3072,)), b"labels": _labels(count).tolist()}
        put(f"in/{name}", pickle.dumps(batch, 2))
    put("in/batches.meta", pickle.dumps({b"label_names": [n.encode() for n in CLASSES]}, 2))
    return arguments()


def idx_gzipped():
    for name, count in ("train", 9), ("t10k", 3):
        put(
            f"in/{name}-images-idx3-ubyte.gz", gzip.compress(idx_bytes(_batch(name, count, (4, 6))))
        )
        put(f"in/{name}-labels-idx1-ubyte.gz", gzip.compress(idx_bytes(_labels(count))))
    return arguments()


def idx_file_transposed_and_named():
    idx_gzipped()
    lines("classes.txt", CLASSES)
    return arguments("in/train-images-idx3-ubyte.gz", transpose=True, classes="classes.txt")


def npz_of_keras():
    npz("in.npz", x_train=_batch(0), y_train=_labels(), x_test=_batch(1, 3), y_test=_labels(3))
    return arguments("in.npz")


def npz_of_medmnist():
    arrays = {"class_names": np.array(CLASSES)}
    for split in ("train", "val"):
        arrays[f"{split}_images"] = _batch(split, 3, (6, 6))
        arrays[f"{split}_labels"] = _labels(3)[:, None]
    npz("in.npz", np.savez_compressed, **arrays)
    return arguments("in.npz")


def npz_channels_first_floats_one_hot():
    np.savez("in.npz", _batch(0, 6, (3, 5, 6)) / 255, np.eye(3)[_labels(6)])
    return arguments("in.npz")


def npz_for_each_split_with_flat_rows():
    npz("in/train.npz", data=_batch(0, 6, (64,)), target=[class_of(n) for n in range(6)])
    npz("in/test.npz", data=_batch(1, 2, (64,)))
    return arguments()


def npz_numbers_and_columns():
    split = ["train"] * 4 + ["test"] * 2
    npz("in.npz", X=_batch(0, 6), y=_batch(1, 6, (2,)) / 8, age=np.arange(6), split=split)
    return arguments("in.npz", task="regression", keep_columns="age")


def npz_several_labels():
    npz("in.npz", images=_batch(0, 6), labels=np.arange(6)[:, None] >> np.arange(3) & 1)
    return arguments("in.npz", task="multi-label")


def npy_in_numbered_parts():
    put("in/README.md", b"# Parts")
    for part in (0, 2, 10):
        np.save(f"in/x_{part}.npy", _batch(part, 3))
        np.save(f"in/y_{part}.npy", _labels(3))
    return arguments()


def parquet_repository():
    features = {"label": {"names": CLASSES, "_type": "ClassLabel"}}
    for name, labels in (
        ("train-00000-of-00002", _labels(6)),
        ("train-00001-of-00002", _labels(3)),
        ("extra-00000-of-00001", _labels(2)),
        ("test-00000-of-00001", [-1, -1]),
    ):
        parquet(f"in/data/{name}.parquet", features, label=labels)
    put("in/assets/sample.png", picture(0))
    return arguments()


def parquet_with_paths():
    paths, labels = [f"{n}.png" for n in range(9)], [class_of(n) for n in range(9)]
    parquet(
        "in.parquet", paths=paths, label=labels, split=["train"] * 7 + ["test"] * 2, age=range(9)
    )
    return arguments("in.parquet", keep_columns="age")


def parquet_glob_of_bytes_and_label_lists():
    for split in ("train", "val"):
        files = [picture((split, n)) for n in range(3)]
        parquet(f"in/{split}/0000.parquet", image=files, labels=[["dog", "cat"], [], ["fox"]])
    return arguments("in/*/*.parquet", task="multi-label")


def parquet_with_classes_in_its_paths():
    parquet("in.parquet", paths=[f"{class_of(n)}_{n}.png" for n in range(6)], age=range(6))
    return arguments("in.parquet", label_pattern="^([a-z]+)_")


def parquet_numbers():
    parquet("in.parquet", score=[n / 4 for n in range(6)], stage=["train", "train", "val"] * 2)
    return arguments("in.parquet", task="regression", label_column="score", split_column="stage")


def webdataset_shards():
    for name, count in ("train-000", 6), ("train-001", 3), ("test-000", 3):
        webdataset(f"in/{name}.tar", count, cls=_labels(count))
    return arguments()


def webdataset_braces():
    webdataset_shards()
    lines("classes.txt", CLASSES)
    return arguments("in/train-{000..001}.tar", classes="classes.txt")


def webdataset_json():
    rows = [{"label": class_of(n), "age": n} for n in range(9)]
    webdataset("in.tar.gz", 9, "w:gz", json=rows)
    return arguments("in.tar.gz", keep_columns="age")


def webdataset_text():
    webdataset("in.tar", txt=[class_of(n) for n in range(6)])
    return arguments("in.tar")
