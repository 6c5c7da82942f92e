"""Other people's readers: `make test-peers`. Each runs apart, as a user's script would."""

import multiprocessing
import re
import subprocess
import sys

import numpy as np
import pytest

import recordsmith
from tests.support import PROJECT, records
from tests.tf.helpers import OUT, assert_same, make_mixed_tree, packed

STARTS = sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()})


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True, timeout=180)


@pytest.mark.parametrize("start", STARTS)
def test_a_pytorch_data_loader_with_workers(tree, start):
    images, labels = packed(shards=3)
    code = f"""
import numpy, torch, recordsmith
data = recordsmith.Dataset({OUT!r}, layout="CHW", normalize="unit")
loader = torch.utils.data.DataLoader(data, 5, num_workers=2, multiprocessing_context={start!r})
images, labels = map(torch.cat, zip(*loader))
numpy.save("images.npy", images.numpy())
print(labels.tolist(), labels.dtype)
"""
    assert python("-c", code) == f"{labels} torch.int64\n"
    assert_same(np.load("images.npy"), np.float32(images).transpose(0, 3, 1, 2) / 255)


def test_the_pytorch_example(tree):
    printed = python(PROJECT / "examples" / "train_pytorch.py", "images", OUT, "2")
    assert re.fullmatch(r"(epoch \d: \d+ of 12 right\n){2}", printed)


def test_the_tfrecord_package_seeks_by_the_index():
    make_mixed_tree()
    recordsmith.pack("images", OUT, dali_index=True)
    code = f"""
from tfrecord.reader import tfrecord_loader
for record in tfrecord_loader({OUT!r}, "out.index/{OUT}.idx", shard=(1, 2)):
    print(record["label"][0], bytes(record["image_raw"]).hex())
"""
    expected = [f"{record['label']} {record['image_raw'].hex()}" for record in records()[2:]]
    assert python("-c", code).splitlines() == expected
