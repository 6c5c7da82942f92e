"""Each example runs as it is, on small data."""

import csv
import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import recordsmith
from tests.loading.rectangles import SCENES, write_coco, write_masks
from tests.support import (
    PROJECT,
    cifar_bytes,
    idx_bytes,
    image_bytes,
    make_tree,
    noise,
    put,
    recipe,
    records,
    run,
)


def rows_of(path):
    return [*csv.reader(Path(path).read_text("utf-8").splitlines())]


@pytest.fixture
def run_example(monkeypatch, capsys):
    """In this process, so that TensorFlow starts only once. Gives the lines printed."""

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(PROJECT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out.splitlines()

    return run


@pytest.mark.tensorflow
def test_plain_tensorflow(run_example, tree):
    recordsmith.pack("images", "out.tfrecords", shards=3)
    assert run_example("read_with_tensorflow.py", "out.tfrecords*") == [
        f"label {record['label']}, shape (8, 6, 3), mean {record['image'].mean():.2f}"
        for record in records()[:5]
    ]


@pytest.mark.tensorflow
def test_cifar10(run_example):
    for seed, name in enumerate([*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]):
        put(f"cifar/{name}.bin", cifar_bytes(noise(seed, (20, 32, 32, 3)), np.arange(20) % 10))
    lines = run_example("train_cifar10.py", "cifar", "out.tfrecords", "1")
    assert re.fullmatch(r"test accuracy [01]\.\d+", lines[-1])
    assert [len(records(f"out-{split}.*")) for split in ("train", "val", "test")] == [90, 10, 20]


@pytest.mark.tensorflow
def test_fashion_mnist(run_example):
    for seed, split in enumerate(("train", "t10k")):
        put(f"idx/{split}-images-idx3-ubyte", idx_bytes(noise(seed, (20, 28, 28))))
        put(f"idx/{split}-labels-idx1-ubyte", idx_bytes(np.arange(20) % 10))
    lines = run_example("train_fashion_mnist.py", "idx", "out.tfrecords", "1")
    assert re.fullmatch(r"test accuracy [01]\.\d+", lines[-1])


@pytest.mark.tensorflow
def test_folders_to_prediction(run_example, tree):
    lines = run_example("train_and_predict.py", "images", "out.tfrecords", "images/cat/0.png", "1")
    assert re.fullmatch(r"images/cat/0.png: (cat|dog) \(\d+%\)", lines[-1])


@pytest.mark.tensorflow
def test_the_recipes_for_photographs_and_folds():
    import recordsmith.tf

    make_tree("photos", {"cat": 5, "dog": 15})
    scope = {"recordsmith": recordsmith}
    exec(recipe("training.md", "Photographs"), scope)
    shapes = [images.shape for name in ("train", "val") for images, _ in scope[name]]
    assert shapes == [(18, 224, 224, 3), (2, 224, 224, 3)]
    recordsmith.pack("photos", "out.tfrecords", folds=5, overwrite=True)
    exec(recipe("training.md", "Targets"), scope)
    assert scope["weights"] == {0: 2, 1: 2 / 3}


@pytest.mark.tensorflow
def test_the_recipe_for_predictions():
    import recordsmith.tf

    images = make_tree("images", {"train/a": 1, "test/a,é": 3})
    recordsmith.pack("images", "out.tfrecords")
    model = SimpleNamespace(predict_on_batch=lambda batch: batch.numpy()[:, 0, 0])
    exec(
        recipe("training.md", "Features"), {"recordsmith": recordsmith, "csv": csv, "model": model}
    )
    expected = [[name, str(image[0, 0].argmax())] for name, image in images.items()]
    assert sorted(rows_of("predictions.csv")) == expected[1:]


@pytest.mark.tensorflow
def test_a_kaggle_competition_from_its_table_to_a_submission(run_example):
    make_tree(".", {"train_images": 20})
    for number in range(3):
        put(f"test_images/00{number}x.png", image_bytes(noise(number)))
    rows = [f"{n},p{n // 2},{30 + n if n else ''},{'fm'[n % 2]},{n % 2}\n" for n in range(20)]
    put("train.csv", "".join(["image_name,patient_id,age,sex,target\n", *rows]).encode())
    script = (PROJECT / "examples/kaggle_submission.py").read_text("utf-8")
    command = re.search("^recordsmith (pack .*?)^python", script, re.M | re.S)[1]
    outcome = run(*command.replace("\\", "").split())
    assert outcome.code == 0, outcome.err
    run_example("kaggle_submission.py", "out/", "submission.csv", "1")
    header, *found = rows_of("submission.csv")
    assert header == ["image_name", "target"]
    assert sorted(name for name, _ in found) == ["000x", "001x", "002x"]
    assert all(0 < float(chance) < 1 for _, chance in found)


@pytest.mark.tensorflow
def test_segmentation(run_example):
    write_masks("scenes")
    lines = run_example("train_segmentation.py", "scenes", "out.tfrecords", "1")
    assert 0 < float(re.search(r"loss: (\S+)", lines[-2])[1]) < 10
    assert re.fullmatch(r"mean IoU in the last epoch [01]\.\d+", lines[-1])


@pytest.mark.tensorflow
def test_boxes_for_keras(run_example):
    write_coco("coco", [SCENES[3]])
    # 12×16 is enlarged 20 times, and gets 40 rows of padding above.
    assert run_example("boxes_for_keras.py", "coco", "out.tfrecords") == [
        "images (1, 320, 320, 3), boxes (1, 1, 4), labels (1, 1)",
        "image 0: green at [100, 80, 220, 280]",
    ]


@pytest.mark.tensorflow
def test_the_recipe_for_boxes():
    recordsmith.pack(write_coco("coco"), "detection/")
    scope = {}
    exec(recipe("boxes-and-masks.md", "Training"), scope)
    assert sorted(scope["labels"].numpy().ravel()) == [-1] * 6 + [1, 1, 2, 2, 3, 3]
    assert scope["boxes"].shape == (4, 3, 4)
