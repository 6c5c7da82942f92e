"""Other people's readers: `make test-peers`. Each runs apart, as a user's script would."""

import json
import multiprocessing
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from tests.loading.rectangles import SCENES, corners, drawn, drawn_mask, write_coco, write_masks
from tests.support import PROJECT, SHARED, image_bytes, put, recipe, records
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


def test_the_recipe_for_pytorch_on_several_processes(tree, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    recordsmith.pack("images", "data/", shards=3)
    step = """
import json, os, pathlib
seen = []
def train_step(images, labels):
    seen.append((images * 255).round().int().permute(0, 2, 3, 1).tolist())
    pathlib.Path(os.environ["RANK"] + ".json").write_text(json.dumps(seen))
"""
    put("train.py", (step + recipe("teams.md", "PyTorch on several processes")).encode())
    with socket.create_server(("127.0.0.1", 0)) as unused:
        address = "--master-addr=127.0.0.1", f"--master-port={unused.getsockname()[1]}"
    python("-m", "torch.distributed.run", "--nproc-per-node=2", *address, "train.py")
    first, second = (json.loads(Path(f"{rank}.json").read_text()) for rank in range(2))
    for epoch in range(2):
        assert sorted(first[epoch] + second[epoch]) == sorted(i.tolist() for i in tree.values())
    assert first[0] != first[1]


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


def test_the_recipe_for_boxes_in_pytorch():
    recordsmith.pack(write_coco("coco"), "detection/")
    code = """
((images, targets),) = batches
print(list(images.shape), sorted(target["labels"].tolist() for target in targets))
print({target["boxes"].dtype for target in targets})
"""
    printed = python("-c", recipe("boxes-and-masks.md", "Boxes in PyTorch") + code)
    assert printed == "[4, 3, 320, 320] [[], [1, 2, 3], [2], [3, 1]]\n{torch.float32}\n"


def model_garden(task):
    return json.loads(python(PROJECT / "tests/model_garden.py", task, OUT))


def test_the_model_garden_reads_boxes():
    recordsmith.pack(write_coco("coco"), OUT, shuffle=False)
    found = model_garden("detection")
    assert [one["source_id"] for one in found] == [1, 2, 3, 4]
    for one, scene in zip(found, SCENES, strict=True):
        assert one["image"] == drawn(scene).tolist()
        assert (one["height"], one["width"]) == scene[0]
        assert one["groundtruth_classes"] == [*scene[1]]
        assert one["groundtruth_is_crowd"] == [False] * len(scene[1])
        assert np.ravel(one["groundtruth_boxes"]) == pytest.approx(corners(scene).ravel())
        areas = [(drawn_mask(scene) == label).sum() for label in scene[1]]
        assert one["groundtruth_area"] == pytest.approx(areas)


def test_the_model_garden_reads_masks():
    write_masks("scenes", [SCENES[0], SCENES[3]])
    recordsmith.pack("scenes", OUT, shuffle=False, size=(24, 49), fit="crop-or-pad")
    padded = np.pad(drawn_mask(SCENES[3]), [(6, 6), (16, 17)], constant_values=255)
    for one, mask in zip(
        model_garden("segmentation"), [drawn_mask(SCENES[0]), padded], strict=True
    ):
        assert (one["mask"], one["valid"]) == (mask.tolist(), (mask != 255).tolist())


def test_the_model_garden_reads_imagenet_records():
    for name, channel, format in ("a/red.png", 0, "PNG"), ("b/blue.jpg", 2, "JPEG"):
        pixels = np.tile(np.eye(3, dtype=np.uint8)[channel] * 255, (16, 20, 1))
        put(f"images/{name}", image_bytes(pixels, format))
    recordsmith.pack("images", OUT, schema="imagenet", shuffle=False)
    found = model_garden("classification")
    strongest = [np.mean(one["image"], (0, 1)).argmax() for one in found]
    assert ([one["label"] for one in found], strongest) == ([0, 1], [0, 2])


@pytest.mark.parametrize("public", [None, "coco-nuts", "coco-chess"])
def test_pycocotools_scores_a_round_trip_as_perfect(public):
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    if public and not SHARED.is_dir():
        pytest.skip(f"the public test data is not at {SHARED}")
    source = min((SHARED / "annotated" / public).rglob("*.json")) if public else write_coco("coco")
    recordsmith.pack(source, OUT)
    recordsmith.unpack(OUT, "back")
    truth, back = COCO(source), COCO(*Path("back").glob("*.json"))
    ids = {Path(image["file_name"]).name: number for number, image in truth.imgs.items()}
    detections = [
        {key: box[key] for key in ("bbox", "category_id")}
        | {"image_id": ids[Path(back.imgs[box["image_id"]]["file_name"]).name], "score": 1}
        for box in back.anns.values()
    ]
    truth.dataset.setdefault("info", {})
    for box in truth.dataset["annotations"]:
        box["id"] += 1  # COCOeval takes a match with the id 0, which Roboflow gives, for none.
    truth.createIndex()
    scoring = COCOeval(truth, truth.loadRes(detections), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert (scoring.stats[0], len(back.anns)) == (pytest.approx(1), len(truth.anns))
