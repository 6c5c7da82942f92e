"""Files as tools really write them end right, or in a refusal whose advice gets them right."""

import json
import math
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import recordsmith
from recordsmith.sources.formats.coco.outlines import box_of_outline
from tests.sources.boxes.datasets import (
    BOXES,
    coco_document,
    labels,
    packed,
    picture,
    said,
    stored,
    text,
    voc_xml,
    write_coco,
    write_lists,
    write_voc,
    write_yolo,
)
from tests.sources.helpers import advised, doubts, forecast, refusal, targets
from tests.support import image_bytes, put, run

YAML = "train: images/train\nval: images/val\nnames: [dog, cat]\n"


def coco(names, path="in/a.json", key="file_name", **annotation):
    """Write a file in which each image has one cat."""
    cat = {"category_id": 1, "bbox": [4, 4, 8, 8]} | annotation
    document = {
        "images": [{"id": n, key: name} for n, name in enumerate(names)],
        "annotations": [{"id": n, "image_id": n} | cat for n in range(len(names))],
        "categories": [{"id": 1, "name": "cat"}],
    }
    text(path, json.dumps(document))


def only_box():
    ((_, ((_, *corners),)),) = stored("in").values()
    return corners


def voc_object(inner):
    picture("in/a.png")
    text("in/a.xml", f"<annotation><object><name>cat</name>{inner}</object></annotation>")


@pytest.mark.parametrize("first", ["licenses", "categories"])
@pytest.mark.parametrize("source", ["in", "in/a.json"])
def test_anything_may_come_first_in_coco(first, source):
    picture("in/images/d.png")
    document = coco_document("d")
    long = document.pop(first, []) + [{"id": n, "name": f"{n:0200}"} for n in range(10, 400)]
    text("in/a.json", json.dumps({"info": {}, first: long} | document))
    assert stored(source)["d"][1] == BOXES["d"][1]


def test_urls_name_the_images():
    for name in "a", "b", "c d", "e%20f":
        picture(f"in/images/{name}.png")
    ends = "a.png", "b.png?to=x/y", "c%20d.png", "e%20f.png"
    coco([f"https://example.invalid/{end}" for end in ends])
    assert sorted(stored("in")) == ["a", "b", "c d", "e%20f"]


@pytest.mark.parametrize("folders", [("train2017", "val2017"), ("images", "images")])
def test_the_val_of_lvis_has_images_of_two_folders(folders):
    for path in f"{folders[0]}/1", f"{folders[0]}/2", f"{folders[1]}/3":
        picture(f"in/{path}.png")
    for split, paths in ("train", ["train2017/1"]), ("val", ["train2017/2", "val2017/3"]):
        urls = [f"http://example.invalid/{path}.png" for path in paths]
        coco(urls, f"in/lvis_v1_{split}.json", "coco_url")
    assert {k: row[0] for k, row in stored("in").items()} == {"1": "train", "2": "val", "3": "val"}


@pytest.mark.parametrize(
    ("outline", "corners"),
    [
        ({"size": [20, 40], "counts": [205, 5, 15, 5, 570]}, [10, 5, 12, 10]),
        ({"size": [20, 40], "counts": "[6>60g:DeE0^5"}, [10, 3, 31, 17]),  # Written by pycocotools.
        ([[2, 6, 30, 7, 9, 8]], [2, 6, 30, 8]),
        ([2, 6, 30, 7, 9, 8], [2, 6, 30, 8]),
    ],
)
@pytest.mark.parametrize("bbox", [None, [0, 0, 0, 0]])
def test_an_outline_gives_the_box_around_it(outline, corners, bbox):
    picture("in/a.png")
    coco(["a.png"], bbox=bbox, segmentation=outline)
    assert only_box() == corners


@given(arrays(bool, (4, 5)).filter(np.any))
@settings(max_examples=40)
def test_run_lengths_give_the_extent_of_their_mask(mask):
    runs = [len([*run]) for _, run in groupby([False, *mask.T.flat])]
    rows, columns = np.nonzero(mask)
    expected = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
    assert box_of_outline({"size": [4, 5], "counts": [runs[0] - 1, *runs[1:]]}) == expected


@given(st.text("0123:Oo`é", max_size=20) | st.lists(st.integers(-1, 9) | st.none(), max_size=5))
@settings(max_examples=40)
def test_damaged_run_lengths_give_no_box_beyond_their_mask(counts):
    box = box_of_outline({"size": [3, 3], "counts": counts})
    assert all(map(math.isnan, box)) or 0 <= min(box) < max(box) <= 3


def test_rotated_boxes_give_the_box_around_them():
    picture("in/a.png")
    coco(["a.png"], bbox=[5, 8, 30, 4], attributes={"rotation": 90.0})
    assert only_box() == [18, 0, 22, 20]
    assert packed("in")[0]["conversions"] == {"box-clipped": 1}
    Path("in/a.json").unlink()
    voc_object(
        "<bndbox><xmin>12</xmin><ymin>8</ymin><xmax>28</xmax><ymax>12</ymax></bndbox><attributes>"
        "<attribute><name>rotation</name><value>-90</value></attribute></attributes>"
    )
    assert only_box() == [18, 2, 22, 18]
    angle = math.atan2(3, 4)
    voc_object(
        f"<robndbox><cx>20</cx><cy>10</cy><w>10</w><h>5</h><angle>{angle}</angle></robndbox>"
    )
    assert only_box() == [14.5, 5, 25.5, 15]
    assert "rotated boxes are packed as the boxes around them" in said("in")


@pytest.mark.parametrize(
    "write",
    [
        lambda: coco(["a.png"], bbox=[4, 4, 8, 8, 0.5]),
        lambda: coco(["a.png"], angle=30),
        lambda: voc_object("<bndbox><angle>30</angle></bndbox>"),
        lambda: text("in/t.csv", "file,cx,cy,w,h,angle\na.png,9,9,4,4,0\na.png,9,9,4,4,-30"),
        lambda: text("in/a.txt", "0 0.5 0.5 0.2 0.2 30"),
    ],
)
def test_an_angle_of_unknown_meaning_is_refused(write):
    picture("in/a.png")
    write()
    assert "an angle" in refusal("in")


def test_fractions_are_not_taken_for_pixels():
    picture("in/a.png")
    coco(["a.png"], bbox=[0.2, 0.2, 0.3, 0.3], area=0.09)
    assert only_box() == [8, 4, 20, 10]
    assert packed("in")[1]["a"]["image/object/area"] == [pytest.approx(72)]
    Path("in/a.json").unlink()
    text("in/a.xml", voc_xml([("cat", 0.2, 0.2, 0.5, 0.5)]))
    assert only_box() == [8, 4, 20, 10]


@pytest.mark.parametrize("folder", ["images/cam1", "cam1"])
@pytest.mark.parametrize("stated", [["cam2/1", "cam1/2"], ["cam2/1", "cam2/2"]])
def test_coco_takes_no_namesake_from_another_folder(folder, stated):
    picture(f"in/{folder}/1.png"), picture(f"in/{folder}/2.png")
    coco([f"/mnt/x/{path}.png" for path in stated])
    assert "cam2" in refusal("in")


@pytest.mark.parametrize("other", ["cam2", "porch"])
@pytest.mark.parametrize(
    ("name", "content"),
    [("xml", voc_xml([("cat", 1, 1, 5, 5)])), ("txt", "0 0.5 0.5 0.2 0.2")],
    ids=["voc", "yolo"],
)
def test_a_file_of_boxes_takes_no_namesake_from_another_folder(other, name, content):
    picture("in/images/cam1/1.png"), picture("in/images/cam1/2.png")
    text(f"in/labels/{other}/1.{name}", content), text(f"in/labels/cam1/2.{name}", content)
    assert f"{other}/1.{name}  no image has its name" in refusal("in", "--task", "detection")


def test_a_voc_box_may_be_one_pixel_wide():
    picture("in/a.png")
    text("in/a.xml", voc_xml([("cat", 5, 1, 5, 20)]))
    assert only_box() == [4, 1, 5, 20]


def test_deleted_objects_are_no_boxes():
    write_voc()
    text("in/train/c.xml", voc_xml([("oops", 1, 1, 5, 5)], more="<deleted>1</deleted>"))
    text("in/val/d.xml", voc_xml(BOXES["d"][1], more="<deleted>0</deleted>"))
    assert stored("in") == BOXES


@pytest.mark.parametrize("name", ["cat", "train", "traffic_light"])
def test_the_lists_of_each_class_give_the_splits(name):
    write_voc("JPEGImages", "Annotations/{key}.xml")
    write_lists(f"ImageSets/Main/{name}_{{}}.txt", "{}.png -1")
    assert stored("in") == BOXES


@pytest.mark.parametrize("source", ["in", "in/data.yaml"])
def test_the_predictions_of_a_run_are_no_labels(source):
    write_yolo(classes_txt="dog\ncat", **({"data_yaml": YAML} if "yaml" in source else {}))
    Path("in/labels/train/c.txt").unlink()
    for key in "ac":
        text(f"in/runs/detect/predict/labels/{key}.txt", "0 0.3 0.3 0.2 0.2")
    assert stored(source) == BOXES


def test_labels_out_of_place_stop_the_pack():
    write_yolo(data_yaml=YAML)
    Path("in/labels/val").rename("in/old")
    assert "old/d.txt" in (message := doubts())
    assert stored(*advised(message)) == BOXES | {"d": ("val", [])}
    Path("in/old").rename("in/labels/val")
    assert stored("in") == BOXES


@pytest.mark.parametrize("above", ["", "datasets/"])
def test_the_path_of_a_yaml_may_start_at_the_working_folder(above):
    write_yolo()
    Path("datasets").mkdir()
    Path("in").rename(f"{above}set")
    assert stored(text("cfg/my.yaml", f"path: set\n{YAML}")) == BOXES


@pytest.mark.parametrize(
    "form", ["path: {0}\ntrain: {1}\nval: {2}", "train: {0}/{1}\nval: {0}/{2}"]
)
def test_a_yaml_path_may_lead_through_a_folder_named_like_a_split(form):
    write_yolo("images", "labels/{key}.txt")
    text("in/one.txt", "./images/a.png\n./images/b.png\n./images/c.png")
    text("in/two.txt", "./images/d.png")
    Path("dev").mkdir()
    root = Path("in").rename("dev/set").resolve().as_posix()
    content = form.format(root, "one.txt", "two.txt") + "\nnames: [dog, cat]"
    assert stored(text("dev/set/data.yaml", content)) == BOXES


def test_a_yolo_box_that_overshoots_is_clipped_unless_most_do():
    write_yolo(data_yaml=YAML)
    text("in/labels/train/b.txt", "1 0.9 0.5 0.4 0.2\n" * 5)
    text("in/labels/val/d.txt", "")
    assert "5 of 7 boxes reach outside" in doubts()
    text("in/labels/train/b.txt", "1 0.9 0.5 0.4 0.2")
    assert stored("in")["b"] == ("train", [("cat", 28, 8, 40, 12)])
    assert packed("in")[0]["conversions"] == {"box-clipped": 1}


def test_keypoints_that_all_have_visibility_1_are_no_polygon():
    picture("in/images/a.png")
    text("in/labels/a.txt", "0 0.7 0.7 0.2 0.2 0.65 0.65 1 0.75 0.75 1")
    assert only_box() == [24, 12, 32, 16]


def test_keypoints_without_visibilities_need_a_yaml():
    picture("in/images/a.png")
    text("in/labels/a.txt", "0 0.7 0.7 0.2 0.2 0.65 0.65 0.75 0.75")
    assert "'kpt_shape: [2, 2]'" in refusal("in", "--task", "detection")
    text("in/data.yaml", "names: [cat, dog]\nkpt_shape: [2, 2]")
    assert only_box() == [24, 12, 32, 16]
    text("in/data.yaml", "names: [cat, dog]")
    assert only_box() == [8, 4, 30, 15]


def test_label_mapping_gives_the_values_of_masks_their_classes():
    put("in/images/train/a.png", image_bytes(np.zeros((2, 4, 3), np.uint8)))
    put("in/masks/train/a.png", image_bytes(np.array([[0, 1, 7, 2]] * 2, np.uint8)))
    names = "train: images/train\nmasks_dir: masks\nnames: [wall, sky, floor]\n"
    text("in/data.yaml", names + "label_mapping: {-1: ignore_label, 0: ignore_label, 1: 0, 7: 1}")
    source, _, classes = advised(refusal("in/data.yaml"))
    assert targets("in") == targets(source, classes=classes) == [[[255, 0, 1, 2]] * 2]
    assert forecast("in").classes == ((0, "wall"), (1, "sky"), (2, "floor"))
    text("in/data.yaml", names + "label_mapping: {1: 0}")
    assert "no class for these values of the masks: 7" in refusal("in")
    text("in/data.yaml", names + "label_mapping: {7: 3}")
    assert "no class of 'names' for '7'" in refusal("in")


def test_thousands_of_yolo_names_keep_their_numbers():
    write_yolo(data_yaml=f"names: {[f'c{n}' for n in range(3000)]}")
    text("in/labels/train/b.txt", "2999 0.5 0.5 0.2 0.2")
    assert labels("in") == {"c0": 1, "c1": 2, "c2999": 3000}


@pytest.mark.parametrize("source", [["in"], ["in/t.csv"], ["in", "--task", "detection"]])
def test_boxes_without_a_header_ask_for_one(source):
    picture("in/a.png"), picture("in/b.png")
    rows = "a.png, 1, 5, 2, 30, 9\na.png, 2, 6, 3, 20, 8\nb.png, 1, 5, 2, 30, 9\n"
    text("in/t.csv", rows)
    header = "filename,class,xmin,ymin,xmax,ymax"
    assert header in refusal(*source)
    text("in/t.csv", f"{header}\n{rows}")
    assert stored(*source)["a"] == ("train", [("1", 5, 2, 30, 9), ("2", 6, 3, 20, 8)])


@pytest.mark.parametrize("options", [(), ("--dry-run",), ("--on-bad-box", "drop")])
def test_no_advice_drops_every_box(options):
    picture("in/a.png")
    text("in/t.csv", f'fname,bbox\na.png,"{[{"xmin": 2, "ymin": 3, "xmax": 9, "ymax": 8}]}"')
    message = refusal("in", *options)
    assert "misread" in message and "drop" not in message


def test_many_boxes_that_fail_alike_were_misread():
    picture("in/a.png")
    rows = [f"a.png,{n},2,4,9" for n in (1, 2, 3, 7, 8, 9)]  # These are sizes, and no corners.
    text("in/t.csv", "\n".join(["file,xmin,ymin,xmax,ymax", *rows]))
    message = refusal("in")
    assert "3 of 6 boxes" in message and "misread" in message and "drop" not in message
    assert len(stored("in", "--on-bad-box", "drop")["a"][1]) == 3


def test_a_dry_run_holds_the_stated_size_against_the_image():
    write_coco()
    put("in/val2017/d.png", image_bytes(np.zeros((9, 9, 3), np.uint8)))
    assert "is 9 wide and 9 high" in refusal("in", "--dry-run")


def test_a_dataset_without_any_box_is_refused_and_fails_verify():
    write_voc()
    text("in/val/d.xml", voc_xml([]))
    assert "no image has a box" in refusal("in/val")
    assert "no image has a box" in refusal("in/val", "--dry-run")
    recordsmith.pack("in", "out/data", workers=1)
    assert run("verify", "out").code == 0
    put("alone/data.tfrecords", Path("out/data-val.tfrecords").read_bytes())
    outcome = run("verify", "alone")
    assert outcome.code == 1 and "record has a box" in outcome.out
