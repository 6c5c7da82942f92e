"""Boxes and masks from both loaders. Expected values are drawn, or found in the loaded pixels."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import recordsmith
from recordsmith import DataError, Dataset, UsageError
from tests.loading.rectangles import (
    MASK,
    SCENES,
    assert_boxes_fit,
    corners,
    deeplab,
    detection,
    drawn,
    drawn_mask,
    mask_in,
    write,
    write_coco,
)
from tests.support import image_bytes, put
from tests.tf.helpers import OUT, assert_same, load

NAMES = b"red", b"green", b"blue"
LABELS = [[1, 2, 3], [3, 1], [], [2]]
MASKS = [drawn_mask(scene).astype(np.int64) for scene in SCENES]
FITS = ["stretch", "cover", "contain", "crop-or-pad"]


def both(dataset=OUT, **options):
    """The items of `Dataset`, in order and by index, and those of `load`."""
    data = pickle.loads(pickle.dumps(Dataset(dataset, **options)))
    loaded = [*load(dataset, **options).as_numpy_iterator()]
    return [*data], [data[n] for n in range(len(data))], loaded


def tfds(scene):
    lists = {"objects/bbox": corners(scene).ravel().tolist(), "objects/label": [*scene[1]]}
    return {"image": image_bytes(drawn(scene)), **(lists if scene[1] else {})}


@pytest.mark.parametrize(
    ("make", "labels", "classes"),
    [
        (lambda: recordsmith.pack(write_coco("c"), OUT, shuffle=False), LABELS, "red green blue"),
        (lambda: write(detection(s, names=NAMES) for s in SCENES), LABELS, "red green blue"),
        (lambda: write(map(tfds, SCENES)), LABELS, "1 2 3"),
        (
            lambda: write(detection(s, labels=False, names=NAMES) for s in SCENES),
            [[3, 2, 1], [1, 3], [], [2]],
            "blue green red",
        ),
        (
            lambda: write(detection(s, labels=False) for s in SCENES),
            [[1] * 3, [1] * 2, [], [1]],
            "1",
        ),
    ],
    ids=["ours", "object detection", "tfds", "only names", "no classes"],
)
def test_every_way_of_storing_boxes(tf, make, labels, classes):
    make()
    for items in both():
        assert_same([target["boxes"] for _, target in items], map(corners, SCENES), 1e-6)
        assert_same([target["labels"] for _, target in items], map(np.int64, labels))
    assert Dataset(OUT).classes == ["0", *classes.split()]


def test_names_take_the_numbers_of_a_label_map_or_else_of_all_splits(tf):
    write([detection(SCENES[0], labels=False, names=NAMES)], "train.record")
    write([detection(SCENES[3], labels=False, names=NAMES)], "val.record")
    assert Dataset(".", split="val")[0][1]["labels"].tolist() == [2]
    reported = {one["name"]: one["label"] for one in recordsmith.verify(".").to_json()["classes"]}
    assert reported == {"blue": 1, "green": 2, "red": 3}
    items = (b"item { id: %d name: '%s' }" % pair for pair in zip((7, 4, 9), NAMES, strict=True))
    put("label_map.pbtxt", b"\n".join(items))
    for items in both(".", split=["val", "train"]):
        assert [target["labels"].tolist() for _, target in items] == [[4], [7, 4, 9]]


def test_a_label_map_that_contradicts_the_names_of_the_boxes_is_refused():
    write([detection(SCENES[3], names=NAMES)])
    put("label_map.pbtxt", b"item { id: 1 name: 'green' } item { id: 2 name: 'red' }")
    with pytest.raises(DataError, match="label 2 is 'red'"):
        Dataset(OUT)


def with_palette(mask, **options):
    picture, text, content = Image.fromarray(mask), PngImagePlugin.PngInfo(), io.BytesIO()
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 128, 128, 0])
    text.add_text("note", "IDAT")
    picture.save(content, "PNG", pnginfo=text, **options)
    return content.getvalue()


def test_every_way_of_storing_a_mask(tf):
    mask = drawn_mask(SCENES[0])
    files = [
        image_bytes(mask),
        with_palette(mask),
        with_palette(mask, bits=8, transparency=0),
        image_bytes(np.dstack([mask] * 3)),
        image_bytes(np.dstack([mask, 255 - mask])),
        image_bytes(mask, "BMP"),
        image_bytes(mask * np.uint16(300)),
        image_bytes(mask > 1),
    ]
    write([*(deeplab(SCENES[0], file) for file in files), deeplab(SCENES[0], b"")])
    for items in both():
        wanted = [*[MASKS[0]] * 6, MASKS[0] * 300, MASKS[0] // 2, np.full_like(MASKS[0], 255)]
        assert_same([target for _, target in items], wanted)


def test_masks_beside_raw_pixels_of_one_shape(tf):
    write([{"image": drawn(SCENES[0]).tobytes(), MASK: image_bytes(drawn_mask(SCENES[0]))}] * 2)
    batches = load(shape=(24, 49, 3), batch_size=2, drop_remainder=True)
    assert batches.element_spec[1] == tf.TensorSpec([2, 24, 49], tf.int64)
    assert_same(next(iter(batches)), [[drawn(SCENES[0])] * 2, [MASKS[0]] * 2])


@pytest.mark.parametrize("fit", FITS)
def test_boxes_stay_on_their_rectangles_through_every_fit(tf, fit):
    write(map(detection, SCENES))
    ours, _, theirs = both(size=(26, 21), fit=fit)
    for image, target in *ours, *theirs:
        assert_boxes_fit(image, target)
    for key in "boxes", "labels":
        assert_same([t[key] for _, t in ours], [t[key] for _, t in theirs], 1e-6)
    kept = [[2, 3], [1], [], [2]] if fit in ("cover", "crop-or-pad") else LABELS
    assert [target["labels"].tolist() for _, target in ours] == kept


@pytest.mark.parametrize("fit", ["cover", "contain"])
def test_masks_stay_on_their_rectangles_when_cropped_or_padded(tf, fit):
    write(map(deeplab, SCENES))
    options = {"size": (26, 21), "fit": fit}
    wanted = [mask_in(image) for image, _ in Dataset(OUT, filter="nearest", **options)]
    assert (255 in np.array(wanted)) == (fit == "contain")
    for items in both(filter="bicubic", layout="CHW", normalize="unit", **options):
        assert_same([mask for _, mask in items], wanted)


def test_a_box_that_only_touches_the_crop_is_dropped_and_an_empty_one_inside_is_kept(tf):
    write([detection(((7, 21), {1: (0, 0, 7, 7), 2: (2, 7, 2, 7), 3: (0, 14, 7, 21)}))])
    for ((_, target),) in both(size=7, fit="cover"):
        assert target["labels"].tolist() == [2]


def test_what_a_central_crop_cuts_off_does_not_come_back_in_the_padding(tf):
    write(map(detection, SCENES))
    for image, target in load(central_crop=0.5, size=32, fit="crop-or-pad"):
        assert_boxes_fit(image, target, within=0)


def test_batches_are_padded_and_keep_their_features(tf):
    recordsmith.pack(write_coco("coco"), OUT, shuffle=False, size=8)
    crowds = "image/object/is_crowd"
    batches = load(batch_size=2, drop_remainder=True, features=["source", crowds])
    assert len(batches) == 2
    assert batches.element_spec[1] == {
        "boxes": tf.TensorSpec([2, None, 4], tf.float32),
        "labels": tf.TensorSpec([2, None], tf.int64),
    }
    (_, first, features), (_, second, _) = batches.cache()
    assert first["labels"].numpy().tolist() == [[1, 2, 3], [3, 1, -1]]
    assert second["labels"].numpy().tolist() == [[-1], [2]]
    assert_same(first["boxes"][1], np.pad(corners(SCENES[1]), [(0, 1), (0, 0)]), 1e-6)
    assert features["source"].numpy().tolist() == [b"1.png", b"2.png"]
    assert features[crowds].to_list() == [[0] * 3, [0] * 2]
    assert [len(f[crowds]) for *_, f in Dataset(OUT, features=[crowds])] == [3, 2, 0, 1]
    for loader in Dataset, load:
        with pytest.raises(UsageError, match="a crop drops some boxes"):
            loader(OUT, features=[crowds], size=4, fit="cover")


def test_a_batch_without_any_box_is_padded_to_one(tf):
    in_corner = (8, 8), {1: (0, 0, 1, 1)}
    recordsmith.pack(write_coco("coco", [SCENES[2], in_corner]), OUT, shuffle=False, size=8)
    padding = {"boxes": [[0, 0, 0, 0]], "labels": [-1]}

    def first(**options):
        _, targets = next(load(**options).as_numpy_iterator())
        return {name: rows.tolist() for name, rows in targets.items()}

    assert first(batch_size=1) == {name: [rows] for name, rows in padding.items()}
    cropped = first(batch_size=2, central_crop=0.5)
    assert cropped == {name: [rows, rows] for name, rows in padding.items()}
    assert first() == {"boxes": [], "labels": []}


def test_class_weights_count_boxes_and_pixels():
    write(map(detection, [*SCENES, SCENES[3]]))
    assert Dataset(OUT).class_weights == pytest.approx({0: 1, 1: 7 / 6, 2: 7 / 9, 3: 7 / 6})
    write([deeplab(((2, 3), {}), image_bytes(np.uint8([[0, 0, 0], [1, 255, 255]])))], "m/train.rec")
    write([deeplab(SCENES[3])], "m/val.rec")
    data = Dataset(["m/train.rec", "m/val.rec"])
    assert (data.classes, data.class_weights) == (["0", "1", "2"], {0: 2 / 3, 1: 2, 2: 1})


def test_one_hot_is_refused(tf):
    write(map(detection, SCENES))
    with pytest.raises(UsageError, match="holds boxes or masks"):
        load(one_hot=True)


BAD_BOXES = [
    {"image/object/bbox/xmin": [float("nan")]},
    {"image/object/bbox/xmax": [14.0]},
    {"image/object/bbox/ymin": [0.9]},
    {"image/object/class/label": [2, 2]},
    {"image/object/class/label": [4]},
]


def test_a_bad_box_stops_both_loaders(tf, monkeypatch):
    # So that a bad box reaches the graph, as it does from a dataset with a manifest.
    monkeypatch.setattr("recordsmith.tf.records._require_same", lambda *_: tf.no_op())
    put("label_map.pbtxt", b"item { id: 2 name: 'green' }")
    write([detection(SCENES[3])] * 2)
    opened_before = load()
    for fault in BAD_BOXES:
        write([detection(SCENES[3]), detection(SCENES[3]) | fault])
        with pytest.raises(tf.errors.InvalidArgumentError, match="recordsmith verify"):
            list(opened_before)
        for loader in Dataset, load:
            with pytest.raises(DataError, match="record 1"):
                loader(OUT)


def test_a_bad_mask_stops_both_loaders(tf):
    put("labels.txt", b"1:red\n2:green")  # The background need not be listed.
    for mask, words in [
        (image_bytes(drawn_mask(SCENES[0])), "its image"),
        (image_bytes(drawn(SCENES[3])), "holds colours"),
        (image_bytes(drawn_mask(SCENES[3]) * 2), "not a class"),
        (with_palette(drawn_mask(SCENES[3]))[:50], "does not decode|Invalid PNG"),
    ]:
        write([deeplab(SCENES[3]), deeplab(SCENES[3], mask)])
        with pytest.raises(DataError, match=f"record 1.*({words})"):
            list(Dataset(OUT))
        with pytest.raises(tf.errors.InvalidArgumentError, match=words):
            list(load(size=8))
