import numpy as np
import pytest
from PIL import Image

import recordsmith
from recordsmith import DataError, UsageError
from tests.sources.samples.helpers import packed, pairs, plain, skipped
from tests.support import image_bytes, noise, put

IMAGE = noise(0, (20, 40, 3))
MASKS = [np.repeat([[0, 1, 255], [2, 2, 0]][n], 16).reshape(8, 6) for n in range(2)]
BOXES = {
    "xyxy": [4, 5, 20, 15],
    "yxyx": [5, 4, 15, 20],
    "xywh": [4, 5, 16, 10],
    "center_xywh": [12, 10, 16, 10],
    "center_yxhw": [10, 12, 10, 16],
    "rel_xyxy": [0.1, 0.25, 0.5, 0.75],
    "rel_xywh": [0.1, 0.25, 0.4, 0.5],
    "rel_center_xywh": [0.3, 0.5, 0.4, 0.5],
    None: [0.25, 0.1, 0.75, 0.5],
}
TASKS = {
    "classification": ([{"label": "dog"}, {"label": "cat"}], {}),
    "numbers with gaps": ([{"label": 7}, {"label": 2}], {}),
    "multi-label": ([{"labels": ["a", "b"]}, {"labels": []}], {}),
    "one label each": ([{"labels": ["a"]}, {"labels": ["b"]}], {}),
    "regression": (
        [{"a": 1, "b": 0}, {"a": 0, "b": 1}],
        {"task": "regression", "label_column": "a,b"},
    ),
    "fractions": ([{"target": 1.234}, {"target": -1e-7}], {}),
    "detection": (
        [{"boxes": [BOXES[None]], "labels": ["b"]}, {"boxes": []}],
        {"classes": ["a", "b"]},
    ),
    "segmentation": ([{"mask": mask} for mask in MASKS], {"classes": ["sky", "road", "car"]}),
    "one class and ignored": ([{"mask": MASKS[0] // 255 * 255}], {"classes": "legend.txt"}),
    "uint16": ([{"label": 0}], {"dtype": "uint16"}),
    "float32": ([{"label": 0}], {"dtype": "float32"}),
    "four channels": ([{"mask": MASKS[0]}], {"channels": 4}),
}


@pytest.mark.parametrize("name", TASKS)
def test_a_dataset_packs_to_itself(name, tmp_path):
    (tmp_path / "legend.txt").write_text("0,sky\n1,road\n255,ignored\n")
    targets, options = TASKS[name]
    first = packed([{"image": noise(n), **one} for n, one in enumerate(targets)], **options)
    again = packed(first, "again/")
    assert (again.classes, plain(again)) == (first.classes, plain(first))


@pytest.mark.parametrize(
    ("targets", "task", "expected"),
    [
        ([np.int64(1), np.array([0])], "classification", [1, 0]),
        ([np.float32([0, 1]), np.float32([1, 0])], "classification", [1, 0]),
        ([np.float32([1, 1]), np.float32([1, 0])], "multi-label", [[1, 1], [1, 0]]),
        ([[0, 1, 1], [0, 0, 1]], "multi-label", [[0, 1, 1], [0, 0, 1]]),
        ([[0, 2], 1], "multi-label", [[1, 0, 1], [0, 1, 0]]),
        ([0.5, 2.0], "regression", [[0.5], [2]]),
        ([{"target": [3, 4]}, {"target": np.array([5, 6])}], "regression", [[3, 4], [5, 6]]),
        (MASKS, "segmentation", [mask.tolist() for mask in MASKS]),
    ],
)
def test_the_second_part_of_a_pair_tells_the_task(targets, task, expected):
    samples = [(noise(n), target) for n, target in enumerate(targets)]
    assert recordsmith.pack(samples, "out/", shuffle=False).task == task
    assert [np.asarray(target).tolist() for _, target in recordsmith.Dataset("out/")] == expected


def test_a_pairs_mask_may_be_a_file():
    content = image_bytes(MASKS[1].astype(np.uint8))
    path = put("mask.png", content)
    data = packed([(noise(0), mask) for mask in (content, path, str(path), Image.open(path))])
    assert [mask.tolist() for _, mask in data] == [MASKS[1].tolist()] * 4


def test_whole_floats_could_be_either_task():
    samples = [(noise(0), 0.0), (noise(1), 1.0)]
    with pytest.raises(DataError, match="task='classification' or task='regression'"):
        packed(samples)
    assert packed(samples, task="classification")[1][1] == 1
    assert packed(samples, "b/", task="regression")[1][1].tolist() == [1]


@pytest.mark.parametrize("box_format", BOXES)
def test_each_box_format(box_format):
    sample = {"image": IMAGE, "boxes": np.array([BOXES[box_format]]), "labels": [1]}
    data = packed([sample], box_format=box_format, classes=["cat", "dog"])
    assert np.allclose(data[0][1]["boxes"], [BOXES[None]])
    assert data.classes[data[0][1]["labels"][0]] == "dog"


def test_boxes_in_the_other_unit_are_refused():
    for values, box_format in (BOXES["xyxy"], None), (BOXES["rel_xyxy"], "xyxy"):
        with pytest.raises(DataError, match="Name their form"):
            packed([(IMAGE, {"boxes": [values], "labels": [1]})], box_format=box_format)
    with pytest.raises(UsageError, match="box_format is for samples with 'boxes'"):
        packed(pairs(), box_format="xyxy")


def test_bad_boxes_and_masks_are_named():
    good = {"image": IMAGE, "boxes": [BOXES[None]], "labels": ["cat"]}
    bad = [good | {"boxes": [1, 2, 3]}, good | {"labels": []}, {"image": IMAGE}]
    assert skipped([good, *bad]) == {
        "#1": "sample 1: its 'boxes' has the shape (3,), not N×4",
        "#2": "sample 2: its 'labels' must be a list with a class for each of its 1 boxes",
        "#3": "sample 3 has no 'boxes', as others do",
    }
    with pytest.raises(DataError, match=r"#1 +'boxes', row 0: .* is empty"):
        packed([good, good | {"boxes": [[0, 0, 0, 0]]}], "b/")
    reasons = skipped([(noise(0), m) for m in (MASKS[0], MASKS[0] / 2, MASKS[0].T)], overwrite=True)
    assert "its 'mask' holds float64 from 0 to 127.5, not class numbers" in reasons["#1"]
    assert "is 6 wide and 8 high, but its mask #2 is 8 and 6" in reasons["#2"]


def test_classes_may_be_a_list(tree):
    assert packed("images", classes=["dog", "1 bird", "cat"]).classes == ["dog", "1 bird", "cat"]
    data = packed([(noise(0), 1)], "b/", classes=("name", "date"))
    assert (data.classes, data[0][1]) == (["name", "date"], 1)
    assert packed(pairs(), "d/", classes=np.array(["dog", "cat"])).classes == ["dog", "cat"]
    with pytest.raises(DataError, match="`classes` does not list these classes: dog"):
        packed(pairs(), "c/", classes=["cat"])
    for wrong in ["cat", "cat"], [], [1, 2], {"cat": 1}:
        with pytest.raises(UsageError, match="a list of different names"):
            packed(pairs(), "c/", classes=wrong)


def test_an_indexed_object_keeps_its_classes():
    class Pets:
        classes = ("dog", "fox", "cat")

        def __len__(self):
            return 2

        def __getitem__(self, index):
            return noise(index), 2 - 2 * index  # It never raises IndexError.

    data = packed(Pets(), rename_class={"dog": "hound"})
    assert [data.classes[label] for _, label in data] == ["cat", "hound"]


def test_columns_give_groups_splits_and_features():
    samples = (
        {
            "image": image,
            "label": name,
            "camera": np.int64(n // 4),
            "split": "test" if n > 19 else None,
        }
        for n, (image, name) in enumerate(pairs(24))
    )
    recordsmith.pack(
        samples, "out/", split={"val": 4}, group_column="camera", keep_columns="camera"
    )
    train, val, test = (
        [item[2]["camera"] for item in recordsmith.Dataset("out/", split=name, features=["camera"])]
        for name in ("train", "val", "test")
    )
    assert (len(train), len(val), len({*val}), test) == (16, 4, 1, [5] * 4)
    assert not {*train} & {*val}


def test_numbers_are_places_in_a_list_of_classes_named_by_digits():
    names = sorted(map(str, range(11)))  # As torchvision orders the folders 0 to 10.
    data = packed([(noise(n), n) for n in range(11)], classes=names)
    assert [data.classes[label] for _, label in data] == names
    assert packed([(noise(0), "2")], "b/", classes=names)[0][1] == 3
    data = packed([(noise(0), {"boxes": [[0, 0, 1, 1]], "labels": [2]})], "c/", classes=names)
    assert data.classes[data[0][1]["labels"][0]] == "10"
