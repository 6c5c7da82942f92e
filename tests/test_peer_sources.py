"""pandas, Hugging Face and PyTorch as sources: `make test-peers`."""

import os
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from tests.sources.samples.helpers import packed, plain
from tests.support import by_source, image_bytes, noise, put

os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}

import datasets
import pandas
import torch

FEATURES = datasets.Features(
    {"img": datasets.Image(), "fine_label": datasets.ClassLabel(names=["zebra", "fox", "ant"])}
)


def photos(labels, first=0):
    files = [image_bytes(noise(first + n), "JPEG") for n in range(len(labels))]
    cells = [{"bytes": file, "path": f"{first + n}.jpg"} for n, file in enumerate(files)]
    return datasets.Dataset.from_dict({"img": cells, "fine_label": labels}, FEATURES), files


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_dataset_dict_keeps_its_names_splits_and_bytes(is_streamed):
    (train, files), (test, _) = photos([2, 0]), photos([-1], 9)
    parts = datasets.DatasetDict(train=train.with_format("torch"), test=test)
    if is_streamed:
        parts = datasets.IterableDatasetDict({k: v.to_iterable_dataset() for k, v in parts.items()})
    data = packed(parts, encoding="original")
    assert (data.classes, [label for _, label in data]) == (["zebra", "fox", "ant"], [2, 0])
    assert recordsmith.Dataset("out/", split="test")[0][1] == -1
    stored = b"".join(path.read_bytes() for path in Path("out").glob("*train*"))
    assert all(file in stored for file in files)
    assert {*by_source("*.tfrecords*", "out")} == {"0.jpg", "1.jpg", "9.jpg"}


def test_a_hugging_face_transform_is_applied():
    def small(batch):
        return batch | {"img": [image.resize((2, 3)) for image in batch["img"]]}

    assert packed(photos([1])[0].with_transform(small))[0][0].shape == (3, 2, 3)


def test_hugging_face_paths_and_lists_of_labels(tree):
    names = datasets.Sequence(datasets.ClassLabel(names=["b", "a"]))
    features = datasets.Features({"image": datasets.Image(), "labels": names})
    rows = {"image": ["images/cat/0.png", "images/dog/0.png"], "labels": [[0, 1], [1]]}
    data = packed(datasets.Dataset.from_dict(rows, features))
    assert (data.classes, [hot.tolist() for _, hot in data]) == (["b", "a"], [[1, 1], [0, 1]])
    assert np.array_equal(data[1][0], tree["dog/0.png"])


def test_a_pytorch_subset_keeps_its_classes():
    images = torch.from_numpy(noise(0, (4, 3, 8, 6)))
    whole = torch.utils.data.TensorDataset((images / 255).requires_grad_(), torch.arange(4) % 2)
    whole.classes = ["dog", "cat"]
    part = torch.utils.data.Subset(whole, [3, 0])
    with pytest.raises(recordsmith.DataError, match="channels_first=True"):
        packed(part)
    data = packed(part, channels_first=True, dtype="uint8")
    assert data.classes == ["dog", "cat"]
    assert plain(data) == plain((images[n].permute(1, 2, 0).numpy(), n % 2) for n in (3, 0))


def test_pytorch_boxes_keep_label_0_for_the_background():
    class Scenes(list):
        classes = ("cat", "dog")

    target = {"boxes": torch.tensor([[0.0, 2, 3, 4]]), "labels": torch.tensor([0])}
    data = packed(Scenes([(noise(0), target)]), box_format="xyxy")
    assert (data.classes[1:], data[0][1]["labels"].tolist()) == (["cat", "dog"], [1])
    assert data[0][1]["boxes"].tolist() == [[0.25, 0, 0.5, 0.5]]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"filename": ["images/cat/0.png", "images/dog/1.png"], "breed": ["b", "a"]}, {}),
        ({"id": [0, 1], "label": [1.0, 0.0]}, {"images": "images/cat"}),
        ({"id": [0, 1], "red": [1, 1], "round": [0, 1]}, {"images": "images/cat"}),
        ({"id": [0, 1], "age": [1.5, 20]}, {"images": "images/cat", "task": "regression"}),
        (
            {"path": ["images/cat/0.png"] * 2, "label": ["a", "b"], "xmin": [0, 1], "ymin": [0, 1]}
            | {"xmax": [4, 5], "ymax": [4, 5]},
            {},
        ),
    ],
)
def test_a_data_frame_is_read_as_its_csv_file(tree, columns, options):
    frame = pandas.DataFrame(columns)
    frame.to_csv("labels.csv", index=False)
    theirs = packed("labels.csv", "theirs/", **options)
    Path("labels.csv").unlink()
    ours = packed(frame, **options)
    assert (ours.classes, plain(ours)) == (theirs.classes, plain(theirs))


def test_a_data_frame_with_absolute_paths_in_its_index(tmp_path, monkeypatch):
    path = put("far/a.png", image_bytes(noise(0))).absolute()
    (tmp_path / "here").mkdir()
    monkeypatch.chdir("here")
    frame = pandas.DataFrame({"path": [path], "label": ["x"]}).set_index("path")
    assert plain(packed(frame)) == plain([(noise(0), 0)])


def test_a_data_frame_without_a_header_or_with_masks(tree):
    data = packed(pandas.DataFrame([["images/cat/0.png", "é"]]), text_encoding="gbk")
    assert data.classes == ["é"]
    frame = pandas.DataFrame({"file": ["images/cat/0.png"], "mask": [np.tri(8, 6, dtype=int)]})
    assert plain(packed(frame, "b/")) == plain([(tree["cat/0.png"], np.tri(8, 6, dtype=int))])


def test_a_data_frame_of_arrays():
    ages = pandas.array([30, None], "Int64")
    frame = pandas.DataFrame({"pixels": [noise(0), noise(1)], "label": ["b", "a"], "age": ages})
    assert plain(packed(frame, keep_columns="age")) == plain([(noise(0), 1), (noise(1), 0)])
    data = recordsmith.Dataset("out/", features=["age"], missing={"age": -1})
    assert [item[2]["age"] for item in data] == [30, -1]


def test_hugging_face_boxes_keep_their_class_names():
    rows = {"image": [noise(0)], "boxes": [[[0, 0, 0.5, 0.5]]], "labels": [[1]]}
    names = datasets.Sequence(datasets.ClassLabel(names=["fox", "ant"]))
    data = packed(datasets.Dataset.from_dict(rows).cast_column("labels", names))
    assert (data.classes[1:], data[0][1]["labels"].tolist()) == (["fox", "ant"], [2])


def test_what_load_from_disk_gives_is_packed():
    datasets.DatasetDict(train=photos([2, 0])[0]).save_to_disk("saved")
    with pytest.raises(recordsmith.DataError, match="load_from_disk"):
        packed("saved")
    data = packed(datasets.load_from_disk("saved"))
    assert [data.classes[label] for _, label in data] == ["ant", "zebra"]


def test_concatenated_pytorch_datasets_must_agree_on_their_classes():
    def part(*classes):
        one = torch.utils.data.TensorDataset(torch.from_numpy(noise(0))[None], torch.tensor([1]))
        one.classes = classes
        return one

    loader = torch.utils.data.DataLoader(part("b", "a") + part("b", "a"), batch_size=None)
    assert packed(loader).classes == ["b", "a"]
    source = part("b", "a") + part("b", "c")
    with pytest.raises(recordsmith.UsageError, match="different classes"):
        packed(source, "b/")
    data = packed(((x, part.classes[y]) for part in source.datasets for x, y in part), "b/")
    assert [data.classes[label] for _, label in data] == ["a", "c"]


@pytest.mark.parametrize("column", ["labels", "tags"])
def test_arrays_in_a_data_frame_are_lists_of_labels(tree, column):
    labels = [np.array(["a", "c d"]), np.array(["a"])]  # As `read_parquet` gives lists.
    frame = pandas.DataFrame({"path": ["images/cat/0.png", "images/dog/0.png"], column: labels})
    data = packed(frame.set_index("path", drop=False), task="multi-label")
    assert (data.classes, [hot.tolist() for _, hot in data]) == (["a", "c d"], [[1, 1], [1, 0]])


def test_lists_in_a_data_frame_are_not_text(tree):
    frame = pandas.DataFrame({"path": ["images/cat/0.png"]})
    assert packed(frame.assign(labels=[["a"]])).classes == ["a"]
    assert packed(frame.assign(target=[[0.5, 2.0]]), "b/")[0][1].tolist() == [0.5, 2.0]
