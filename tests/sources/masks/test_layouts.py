"""Which picture is whose mask, and in which split."""

import shutil

import pytest

from tests.sources.masks.helpers import bands, dataset, pack, pair, stripes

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
