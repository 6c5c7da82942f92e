"""Which picture is whose mask, and in which split."""

import re
import shutil

import pytest

from tests.sources.helpers import classes_of, refusal
from tests.sources.masks.helpers import bands, dataset, pack, packed, pair, stripes
from tests.support import image_bytes, make_tree, noise, put, run

LAYOUTS = [
    ("images/{n}.jpg", "masks/{n}.png"),
    ("JPEGImages/{n}.jpg", "SegmentationClass/{n}.png"),
    ("images/{n}.jpg", "annotations/trimaps/{n}.png"),
    ("images/{n}.jpg", "masks/{n}.jpg.png"),
    ("ct/lung_a{n}.png", "masks/lung_a{n}.png"),
    ("Original/{n}.png", "Ground Truth/{n}.png"),
    ("PNGImages/Ped{n}.png", "PedMasks/Ped{n}_mask.png"),
    ("images/img_{n}.png", "masks/mask_{n}.png"),
    ("image/image{n}.png", "label/label{n}.png"),
    ("Task1_Input/ISIC_{n}.jpg", "Task1_GroundTruth/ISIC_{n}_segmentation.png"),
    ("Tile {n}/images/part.jpg", "Tile {n}/masks/part.png"),
    ("{n}.jpg", "{n}_mask.png"),
    ("{n}.jpg", "{n}_seg.png"),
    ("CameraRGB/f{n}.png", "CameraSeg/f{n}.png"),
    ("case_{n}/slice.png", "case_{n}/slice_mask.png"),
    ("case_{n}/image.png", "case_{n}/mask.png"),
    ("{s}/{n}.jpg", "{s}/{n}_mask.png"),
    ("{s}/{n}_sat.jpg", "{s}/{n}_mask.png"),
    ("{s}/images/a.jpg", "{s}/masks/a_mask.png"),
    ("images/{s}/a.jpg", "annotations/{s}/a.png"),
    ("{s}/a{n}.png", "{s}_labels/a{n}_L.png"),
    ("{s}/a{n}.png", "{s}annot/a{n}.png"),
    ("{s}_images/a.png", "{s}_masks/a.png"),
    ("img_dir/{s}/a.png", "ann_dir/{s}/a.png"),
    ("{s}/images/{n}_training.png", "{s}/mask/{n}_training_mask.png"),
    ("leftImg8bit/{s}/ulm/u_{n}_leftImg8bit.png", "gtFine/{s}/ulm/u_{n}_gtFine_labelIds.png"),
]


@pytest.mark.parametrize(("image", "mask"), LAYOUTS)
def test_each_image_gets_its_own_mask_and_split(image, mask):
    wanted = {}
    for n, split in enumerate(["train", "val", "test"], 1):
        name = image.format(n=n, s=split)
        pair(name, mask.format(n=n, s=split), stripes(n, *{0, 1, 2, 3} - {n}))
        wanted[name] = (split if "{s}" in image else "train", [n, *{0, 1, 2, 3} - {n}])
    outcome, found = pack("in")
    assert {name: (r["split"], bands(r)) for name, r in found.items()} == wanted
    assert (outcome.json["task"], outcome.json["source_format"]) == ("segmentation", "masks")
    assert outcome.json["warnings"] == []


def test_an_archive_gives_the_same_records():
    dataset(stripes(0, 1), stripes(2, 0))
    assert pack(shutil.make_archive("set", "zip", ".", "in"))[1] == pack("in")[1]


def splits(*arguments):
    return {name: record["split"] for name, record in pack(*arguments)[1].items()}


def test_vocs_lists_give_the_splits_and_its_instances_are_left_out():
    for name in "abc":
        pair(f"JPEGImages/{name}.jpg", f"SegmentationClass/{name}.png")
        put(f"in/SegmentationObject/{name}.png", image_bytes(stripes(0, 7)))
        pair(f"SegmentationClassVisualization/{name}.jpg", None)
    pair("JPEGImages/d.jpg", None)
    for name, text in {"train": "\ufeffa\r\n", "val": "b\n\n", "trainval": "a\nb\n"}.items():
        put(f"in/ImageSets/Segmentation/{name}.txt", text.encode())
    put("in/ImageSets/Main/train.txt", b"b\nd\n")
    outcome, found = pack("in", "--task", "segmentation")
    assert {n: (r["split"], bands(r)) for n, r in found.items()} == {
        "JPEGImages/a.jpg": ("train", [0, 1]),
        "JPEGImages/b.jpg": ("val", [0, 1]),
    }
    assert outcome.json["left_out"] == {"in-no-split": 1, "no-annotation": 1}
    assert outcome.json["passed_over"]["other masks"] == 6
    assert "instances in SegmentationObject are not packed" in outcome.json["warnings"][0]


@pytest.mark.parametrize(
    ("lists", "wanted"),
    [
        ({"trainval": "0\n1", "test": "2"}, ["train", "train", "test"]),
        ({"val": "/x/images/1.png /x/masks/1.png"}, ["train", "val", "train"]),
    ],
)
def test_other_lists_give_the_splits(lists, wanted):
    dataset(None, None, None)
    for name, text in lists.items():
        put(f"in/splits/{name}.txt", text.encode())
    assert [split for _, split in sorted(splits("in").items())] == wanted


def test_an_image_in_two_lists_is_held_out_aloud():
    dataset(None, None, None)
    put("in/train.txt", b"0\n1\n"), put("in/val.txt", b"1\n2\n")
    outcome, found = pack("in", "--task", "segmentation")
    assert [found[name]["split"] for name in sorted(found)] == ["train", "val", "val"]
    assert "train and val both name 1 image" in outcome.json["warnings"][0]


def test_each_year_of_voc_has_its_own_lists():
    for year, held_out in (2007, "test"), (2012, "val"):
        for name, split in ("a", "train"), ("b", held_out):
            pair(f"VOC{year}/JPEGImages/{name}.jpg", f"VOC{year}/SegmentationClass/{name}.png")
            put(f"in/VOC{year}/ImageSets/Segmentation/{split}.txt", name.encode())
    found = splits("in", "--task", "segmentation")
    assert [found[name] for name in sorted(found)] == ["train", "test", "train", "val"]


def test_lists_may_lie_with_the_masks():
    for name, split in ("a", "trainval"), ("b", "test"):
        pair(f"images/{name}.jpg", f"annotations/trimaps/{name}.png")
        put(f"in/annotations/{split}.txt", f"{name} 1 1 1".encode())
    assert splits("in/images", "--annotations", "in/annotations") == {
        "a.jpg": "train",
        "b.jpg": "test",
    }


def test_names_that_repeat_in_folders_of_the_same_name():
    for n, kind in enumerate(["crack", "hole"], 1):
        pair(f"test/{kind}/000.png", f"ground_truth/{kind}/000_mask.png", stripes(0, n))
    assert packed()[1] == [[0, 1], [0, 2]]


def test_an_image_without_a_mask_is_left_out_aloud():
    pair("train/images/a.png", "train/masks/a.png")
    pair("train/images/b.png", None), pair("test/images/c.png", None)
    outcome, found = pack("in", "--task", "segmentation")
    assert ([*found], outcome.json["left_out"]) == (["train/images/a.png"], {"no-annotation": 2})
    assert outcome.json["warnings"] == [
        "left out 2 images without a mask: train/images/b.png, test/images/c.png"
    ]


def test_a_mask_without_an_image_is_a_fault():
    dataset(None)
    put("in/masks/lost.png", image_bytes(stripes(0, 1)))
    assert re.search(r"masks/lost.png +is a mask that no one image fits", refusal("in"))
    assert len(pack("in", "--on-error", "skip")[0].json["skipped"]) == 1


@pytest.mark.parametrize(
    "masks", [("masks/a/{}.png", "masks/b/{}.png"), ("gt/{}_color.png", "gt/{}_labelIds.png")]
)
def test_the_advice_on_several_sets_chooses_one(masks):
    for name in "xy":
        for value, mask in enumerate(masks, 1):
            pair(f"images/{name}.png", mask.format(name), stripes(0, value))
    advised = re.search("--annotations '(.*)'", refusal("in"))[1]
    assert packed("in", "--annotations", advised)[1] == [[0, 2], [0, 2]]


def test_masks_that_lie_elsewhere():
    pair("photos/a.png", "drawn/a.png", stripes(1, 0))
    assert "no masks were found" in refusal("in", "--source-format", "masks")
    for source in "in", "in/photos":
        assert packed(source, "--annotations", "in/drawn")[1] == [[1, 0]]
    archive = shutil.make_archive("drawn", "zip", "in", "drawn")
    assert packed("in/photos", "--annotations", archive)[1] == [[1, 0]]


def test_one_folder_of_masks_serves_a_source_for_each_split():
    pair("one/a.png", "masks/train/a.png", stripes(0, 1))
    pair("two/a.png", "masks/val/a.png", stripes(2, 0))
    _, found = pack("train=in/one", "val=in/two", "--annotations", "in/masks")
    assert {r["split"]: bands(r) for r in found.values()} == {"train": [0, 1], "val": [2, 0]}


def test_names_that_never_match_are_shown():
    pair("images/a.png", "masks/b.png")
    assert "images: images/a.png\n  masks: masks/b.png" in refusal("in")


def test_photographs_named_like_masks_stay_in_their_classes():
    make_tree("in", {"bare": 1, "covered": 1})
    put("in/covered/0_mask.png", image_bytes(noise(5)))
    assert classes_of("in") == {"bare": 0, "covered": 1}


def test_masks_are_no_class():
    dataset(None)
    assert "masks are not a class" in refusal("in", "--task", "classification")
    assert classes_of("in", "--source-format", "folders") == {"images": 0, "masks": 1}


def test_a_table_of_labels_beside_masks_needs_the_task():
    dataset(None, stripes(1, 0))
    put("in/labels.csv", b"image,label\nimages/0.png,ill\nimages/1.png,well\n")
    assert "most images have a mask" in refusal("in")
    summary = run("pack", "in", "classes/", "--task", "classification").out
    assert "0 ill, 1 well" in summary
    assert packed("in", "--task", "segmentation") == ({0: "0", 1: "1"}, [[0, 1], [1, 0]])


def test_the_paths_of_masks_in_a_list_are_no_classes():
    dataset(None, None)
    for number, split in enumerate(["train", "val"]):
        put(f"in/{split}.txt", f"images/{number}.png masks/{number}.png\n".encode())
    assert splits("in") == {"images/0.png": "train", "images/1.png": "val"}


def test_an_image_with_a_second_mask_is_not_packed_with_its_first():
    for name in "abc":
        pair(f"{name}.png", f"{name}_mask.png")
    pair("a.png", "a_mask_1.png")
    assert re.search("a.png +has several masks: a_mask.png, a_mask_1.png", refusal("in"))


def test_a_class_that_only_one_split_has_is_named():
    for split, value in ("train", 1), ("val", 2):
        pair(f"{split}/a.png", f"{split}/a_mask.png", stripes(0, value))
    assert pack("in")[0].json["warnings"] == [
        "these classes keep a label but have no images in train: 2",
        "only train has these classes, so no other split scores them: 1",
    ]


def cityscapes():
    for split in "train", "val":
        name = f"{split}/ulm/{split[0]}_0"
        pair(f"leftImg8bit/{name}_leftImg8bit.png", f"gtFine/{name}_gtFine_labelIds.png")
        put(f"in/gtFine/{name}_gtFine_color.png", image_bytes(stripes(5, 6)))


@pytest.mark.parametrize("masks", ["in/gtFine", "gt.zip"])
def test_the_advice_chooses_among_masks_that_lie_elsewhere(masks):
    cityscapes()
    shutil.make_archive("gt", "zip", "in", "gtFine")
    said = refusal("in/leftImg8bit", "--annotations", masks)
    glob = re.search("--annotations '(.*)'", said)[1]
    assert packed("in/leftImg8bit", "--annotations", glob)[1] == [[0, 1]] * 2


def test_a_glob_may_start_at_the_source():
    cityscapes()
    assert packed("in", "--annotations", "*_labelIds.png")[1] == [[0, 1]] * 2


@pytest.mark.parametrize("names", [("p1/a.png", "p1/a_mask.png"), ("images/a.png", "masks/a.png")])
def test_a_dataset_that_is_called_segmentation_is_no_folder_of_masks(names):
    for top in "scans", "mri-segmentation/scans":
        pair(*(f"{top}/{name}" for name in names))
    found = splits("in", "--task", "segmentation")
    assert sorted(found) == [f"mri-segmentation/scans/{names[0]}", f"scans/{names[0]}"]
