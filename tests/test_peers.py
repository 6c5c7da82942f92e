"""Other people's readers: `make test-peers`. Each runs apart, as a user's script would."""

import json
import multiprocessing
import re
import subprocess
import sys

import numpy as np
import pytest

import recordsmith
from tests.support import PROJECT, recipe, records
from tests.tf.helpers import OUT, assert_same, make_mixed_tree, packed

LABEL_LISTS = PROJECT / "tests/formats/v2/labels.manifest.json"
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


def test_pytorch_collates_features_and_label_lists():
    code = f"""
import torch, recordsmith
data = recordsmith.Dataset({str(LABEL_LISTS)!r}, features=["height"], transform=torch.from_numpy)
((images, targets, features),) = torch.utils.data.DataLoader(data, 4)
print(images.dtype, targets.dtype, targets.int().tolist(), features["height"].tolist())
"""
    hot = [[1, 0], [1, 1], [0, 0], [0, 1]]
    assert python("-c", code) == f"torch.uint8 torch.float32 {hot} [2, 2, 2, 2]\n"


def test_the_recipe_for_grain(tree):
    _, labels = packed(shards=3)
    step = """
def train_step(state, images, labels):
    assert (images.shape, images.dtype) == ((4, 64, 64, 3), "float32")
    return state + labels.tolist()
state = []
"""
    seen = json.loads(python("-c", step + recipe("training.md", "Grain and JAX") + "print(state)"))
    assert sorted(seen) == sorted(labels * 3)
    assert seen != labels * 3


def test_grain_in_worker_processes_and_from_a_saved_state(tree):
    packed(shards=3)
    code = f"""
import json, grain, recordsmith
from absl import flags
flags.FLAGS.mark_as_parsed()
source = recordsmith.Dataset({OUT!r}, features=["source"])
items = grain.MapDataset.source(source).shuffle(seed=0)[1::2].to_iter_dataset()
items = items.mp_prefetch(grain.MultiprocessingOptions(num_workers=2))
first, second = iter(items), iter(items)
seen = [next(first), next(first)]
second.set_state(first.get_state())
print(json.dumps({{f["source"]: image.tolist() for image, _, f in [*seen, *second]}}))
"""
    seen = json.loads(python("-c", code))
    assert len(seen) == 6
    assert seen == {name: tree[name].tolist() for name in seen}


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
