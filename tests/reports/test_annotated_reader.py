"""The reader that `inspect --code` prints, for boxes and masks."""

import io

import numpy as np
import pytest
from PIL import Image

import recordsmith
from tests.drawn_records import (
    SIDES,
    detection_example,
    label_map,
    make_coco,
    make_masks,
    segmentation_example,
    stored,
)
from tests.support import example, frame, image_bytes, noise, put

pytestmark = pytest.mark.usefixtures("tf")

CAT, DOG = (0.25, 0.1, 0.75, 0.4), (0.5, -0.005, 1.005, 0.95)
CLIPPED = np.float32([CAT, (0.5, 0, 1, 0.95)])


def read(dataset, split="train"):
    scope = {"__name__": "reader"}
    exec(recordsmith.inspect(dataset, code=True).code, scope)
    return [*scope["load"](split).as_numpy_iterator()]


def opened(content):
    return np.asarray(Image.open(io.BytesIO(content)))


def train_records():
    return [record for record in stored("out").values() if record["split"] == "train"]


def test_our_boxes():
    make_coco()
    recordsmith.pack("in", "out/", source_format="coco")
    records = train_records()
    assert {len(record["image/object/class/label"]) for record in records} == {0, 5}
    for (image, target), record in zip(read("out"), records, strict=True):
        corners = np.transpose([record[f"image/object/bbox/{side}"] for side in SIDES])
        assert np.array_equal(image, opened(record["image/encoded"][0]))
        assert np.array_equal(target["boxes"], corners)
        assert target["labels"].tolist() == record["image/object/class/label"]


def test_our_masks():
    make_masks()
    recordsmith.pack("in", "out/")
    for (image, mask), record in zip(read("out"), train_records(), strict=True):
        name = record["image/filename"][0].decode()
        assert np.array_equal(image, Image.open(f"in/{name}"))
        assert np.array_equal(mask, Image.open(f"in/{name.replace('images', 'masks')}"))


@pytest.mark.parametrize(
    ("labels", "names", "expected"),
    [([7, 2], ["a", "b"], [7, 2]), ([], ["b'\n", "a"], [9, 4]), ([], [], [1, 1])],
)
def test_other_peoples_boxes(labels, names, expected):
    record = detection_example(noise(0), [CAT, DOG], labels, names)
    put("train.tfrecord", frame(record, detection_example(noise(1), [])))
    if names and not labels:
        put("label_map.pbtxt", label_map({4: "a", 9: r"b\'\n"}))
    (image, target), (_, empty) = read(".")
    assert np.array_equal(image, noise(0))
    assert np.array_equal(target["boxes"], CLIPPED)
    assert (target["labels"].tolist(), target["labels"].dtype) == (expected, np.int64)
    assert (empty["boxes"].shape, empty["labels"].shape) == ((0, 4), (0,))


def test_one_box_in_each_record_is_still_a_list_and_names_get_the_loaders_numbers():
    put("train.tfrecord", frame(*(detection_example(noise(0), [CAT], [], [n]) for n in "ba")))
    for (_, ours), (_, loaded) in zip(read("."), recordsmith.Dataset("."), strict=True):
        assert np.array_equal(ours["boxes"], CLIPPED[:1])
        assert np.array_equal(ours["labels"], loaded["labels"])


def test_boxes_as_tfds_stores_them():
    features = {
        "image": image_bytes(noise(0)),
        "objects/bbox": [*CAT, *DOG],
        "objects/label": [0, 3],
    }
    put("train.tfrecord", frame(example(features)))
    ((_, target),) = read(".")
    assert np.array_equal(target["boxes"], CLIPPED)
    assert target["labels"].tolist() == [0, 3]


def test_other_peoples_masks_of_every_kind():
    numbers = noise(0, (8, 6)) % 4
    files = [image_bytes(numbers), image_bytes(numbers.astype(np.uint16) * 300)]
    files.append(image_bytes(np.dstack([numbers] * 3)))
    for bits in 2, 8:
        picture, content = Image.fromarray(numbers), io.BytesIO()
        picture.putpalette(noise(1, (2**bits, 3)).tobytes())
        picture.save(content, "PNG", bits=bits, transparency=0)
        files.append(content.getvalue())
    files.append(image_bytes(numbers > 1))
    put("train.tfrecord", frame(*(segmentation_example(noise(0), f) for f in [*files, None])))
    expected = [numbers, numbers.astype(int) * 300, numbers, numbers, numbers, numbers > 1]
    expected.append(np.full((8, 6), 255))
    assert np.array_equal([mask for _, mask in read(".")], expected)
