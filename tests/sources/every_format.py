"""Writes the same small dataset in each format.

Each writer takes a path without an extension, the numbers of the images, and columns as keywords.
It returns the SOURCE. A format that has no columns ignores all but `label`.
"""

import json
import shutil
from pathlib import Path

import numpy as np

from tests.released.cases import pixels
from tests.released.layouts import boxes, masks, writing
from tests.support import cifar_bytes, example, frame, idx_bytes, put


def _rows(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _table(path, columns):
    writing.table(path, ",".join(columns), (row.values() for row in _rows(columns)))
    return path


def _files_beside(stem, numbers):
    boxes.photos(Path(stem).parent / "images", numbers)
    return [f"images/{n}.png" for n in numbers]


def _array(numbers, shape):
    return np.stack([pixels(n, shape) for n in numbers])


def folders(stem, numbers, label, **_):
    writing.images(f"{stem}/{name}/{n}.png" for n, name in zip(numbers, label, strict=True))
    return stem


def archive(stem, numbers, label, **_):
    shutil.make_archive(stem, "zip", folders(stem, numbers, label))
    shutil.rmtree(stem)
    return f"{stem}.zip"


def csv(stem, numbers, **columns):
    return _table(f"{stem}.csv", {"file": _files_beside(stem, numbers), **columns})


def json_lines(stem, numbers, **columns):
    rows = _rows({"file": _files_beside(stem, numbers), **columns})
    writing.lines(f"{stem}.jsonl", map(json.dumps, rows))
    return f"{stem}.jsonl"


def pixel_table(stem, numbers, **columns):
    values = {f"pixel{k}": column for k, column in enumerate(_array(numbers, (64,)).T)}
    return _table(f"{stem}.csv", columns | values)


def box_table(stem, numbers, **columns):
    """Each image has two boxes, since one each would serve classification just as well."""
    columns = {"file": _files_beside(stem, numbers), **columns}
    rows = [(*row.values(), left, 2, 20, 10) for row in _rows(columns) for left in (1, 5)]
    writing.table(f"{stem}.csv", ",".join([*columns, "xmin,ymin,xmax,ymax"]), rows)
    return f"{stem}.csv"


def npz(stem, numbers, **columns):
    writing.npz(f"{stem}.npz", images=_array(numbers, writing.SHAPE), **columns)
    return f"{stem}.npz"


def parquet(stem, numbers, **columns):
    writing.parquet(f"{stem}.parquet", **columns)
    return f"{stem}.parquet"


def webdataset(stem, numbers, **columns):
    writing.webdataset(f"{stem}.tar", len(numbers), json=_rows(columns))
    return f"{stem}.tar"


def webdataset_cls(stem, numbers, label, **_):
    writing.webdataset(f"{stem}.tar", len(numbers), cls=label)
    return f"{stem}.tar"


def cifar(stem, numbers, label, **_):
    put(f"{stem}/batch.bin", cifar_bytes(_array(numbers, (32, 32, 3)), np.array(label)))
    return stem


def idx(stem, numbers, label, **_):
    put(f"{stem}/images-idx3-ubyte", idx_bytes(_array(numbers, (4, 6))))
    put(f"{stem}/labels-idx1-ubyte", idx_bytes(np.array(label)))
    return stem


def records(stem, numbers, label, **_):
    pairs = zip(numbers, label, strict=True)
    payloads = (example({"image/encoded": writing.picture(n), "label": k}) for n, k in pairs)
    put(f"{stem}/shard.tfrecord", frame(*payloads))
    return stem


def coco(stem, numbers, **_):
    _files_beside(stem, numbers)
    boxes.coco(f"{stem}.json", numbers)
    return f"{stem}.json"


def voc(stem, numbers, **_):
    boxes.voc(f"{stem}/images", f"{stem}/Annotations", numbers)
    return stem


def yolo(stem, numbers, **_):
    boxes.yolo(f"{stem}/images", f"{stem}/labels", numbers)
    writing.lines(f"{stem}/classes.txt", boxes.IDS)
    return stem


def mask_pairs(stem, numbers, **_):
    masks.pairs((0, 1), f"{stem}/images/{{}}.png", f"{stem}/masks/{{}}.png", numbers)
    return stem


def write(writer, stem="in", numbers=range(6), **columns):
    """Call the writer. The labels alternate between 0 and 1 unless they are given."""
    return writer(stem, numbers, **{"label": [n % 2 for n in numbers], **columns})
