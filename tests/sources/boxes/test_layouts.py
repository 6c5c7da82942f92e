"""Every layout gives the same boxes; and a source with a class for each image keeps its task."""

import json
import shutil
from pathlib import Path

import pytest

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
    write_table,
    write_voc,
    write_yolo,
)
from tests.sources.helpers import forecast, refusal

NAMES = "names: [dog, cat]\n"
USUAL = "filename,class,xmin,ymin,xmax,ymax", lambda file, split, *box: (file, *box)


def devkit():
    write_voc("VOC2012/JPEGImages", "VOC2012/Annotations/{key}.xml")
    write_lists("VOC2012/ImageSets/Main/{}.txt")
    write_lists("VOC2012/ImageSets/Main/cat_{}.txt", "{} -1")
    text("in/VOC2012/ImageSets/Main/trainval.txt", "a\nb\nc\nd")
    text("in/VOC2012/ImageSets/Segmentation/val.txt", "a")
    picture("in/VOC2012/SegmentationClass/a.png")


def darknet():
    write_yolo("obj", "obj/{key}.txt", obj_names="dog\ncat\n")
    write_lists("{}_list.txt", "build/darknet/data/obj/{}.png")
    text("in/obj.data", "classes= 2\ntrain = data/train_list.txt\nvalid = data/val_list.txt\n")


def yolo_with_lists():
    write_yolo("images", "labels/{key}.txt", data_yaml="train: train.txt\nval: val.txt\n" + NAMES)
    write_lists("{}.txt", "C:\\Users\\me\\set\\images\\{}.png")


LAYOUTS = {
    "coco": write_coco,
    "coco, Roboflow": lambda: write_coco("{}", "{}/_annotations.coco.json"),
    "coco, images/train": lambda: write_coco("images/{}", "annotations/{}.json"),
    "coco, other machine": lambda: write_coco("images", "{}.json", "D:\\shots\\{}.png"),
    "voc, Roboflow": write_voc,
    "voc, devkit": devkit,
    "voc, folders": lambda: write_voc("{}/images", "{}/xmls/{key}.XML"),
    "voc, flat annotations": lambda: write_voc("images/{}", "annotations/{key}.png.xml"),
    "yolo": lambda: write_yolo(
        set_yaml="path: ../datasets/set\ntrain: images/train\nval: [images/val]\ntest:\n"
        "names:\n  0: dog\n  1: cat\n"
    ),
    "yolo, Roboflow": lambda: write_yolo(
        "{}/images",
        "{}/labels/{key}.txt",
        data_yaml="train: ../train/images\nval: ../val/images\ntest: ../test/images\n" + NAMES,
    ),
    "yolo, lists": yolo_with_lists,
    "yolo, Darknet": darknet,
    "yolo, classes.txt": lambda: write_yolo(classes_txt="\ufeffdog\r\ncat\r\n"),
    "yolo, CVAT": lambda: write_yolo("obj_{}_data", "obj_{}_data/{key}.txt", obj_names="dog\ncat"),
    "csv": lambda: write_table(*USUAL),
    "csv, Roboflow": lambda: write_table(*USUAL, files="{}/_annotations.csv"),
    "csv, no header": lambda: write_table("", lambda f, s, c, *box: (f, *box, c)),
    "csv, any order": lambda: write_table(
        "Y Max,X Max,cell_type,Split,Y Min,X Min,frame",
        lambda f, s, c, x1, y1, x2, y2: (y2, x2, c, s, y1, x1, f),
        "images",
        "boxes.csv",
    ),
    "csv, sizes": lambda: write_table(
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name,width,height",
        lambda f, s, c, x1, y1, x2, y2: (c, x1, y1, x2 - x1, y2 - y1, f, 40, 20),
    ),
    "csv, a list": lambda: write_table(
        "image_id,bbox,name",
        lambda f, s, c, x1, y1, x2, y2: (f, f'"{[x1, y1, x2 - x1, y2 - y1]}"', c),
    ),
    "csv, fractions": lambda: write_table(
        "file,label,x_center,y_center,width,height",
        lambda f, s, c, x, y, r, b: (f, c, (x + r) / 80, (y + b) / 40, (r - x) / 40, (b - y) / 20),
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_boxes_from_a_folder_and_an_archive(layout):
    LAYOUTS[layout]()
    assert stored("in") == BOXES
    shutil.move("in", "my_test_set")
    assert stored(shutil.make_archive("set", "zip", ".", "my_test_set")) == BOXES
    assert forecast("my_test_set").source_format == layout.split(",")[0]


@pytest.mark.parametrize(
    ("layout", "arguments"),
    [
        ("coco", [f"{s}=in/annotations/instances_{s}2017.json" for s in ("train", "val")]),
        ("coco", ["train=in/train2017", "val=in/val2017", "--annotations", "in/annotations"]),
        ("voc, Roboflow", ["train=in/train", "val=in/val"]),
        ("voc, Roboflow", ["in", "--annotations", "in"]),
        ("voc, flat annotations", ["in/images", "--annotations", "in/annotations"]),
        ("voc, flat annotations", ["in/annotations", "--images", "in/images"]),
        (
            "voc, flat annotations",
            ["train=in/images/train", "val=in/images/val", "--annotations", "in/annotations"],
        ),
        ("voc, devkit", ["in", "--annotations", "in/VOC2012/Annotations"]),
        ("yolo", ["in/set.yaml"]),
        ("yolo", ["in", "--annotations", "in/set.yaml"]),
        ("yolo, Roboflow", ["in/data.yaml"]),
        ("yolo, Darknet", ["in/obj.data"]),
        ("yolo, classes.txt", ["in/images", "--annotations=in/labels", "--classes=in/classes.txt"]),
        ("csv", ["train=in/train_labels.csv", "val=in/val_labels.csv"]),
        ("csv, any order", ["in/boxes.csv"]),
        ("csv, any order", ["in/images", "--annotations", "in/boxes.csv"]),
    ],
)
def test_other_ways_to_name_a_source(layout, arguments):
    LAYOUTS[layout]()
    assert stored(*arguments) == BOXES


@pytest.mark.parametrize("root", ["../in", "ABSOLUTE"])
def test_a_yaml_file_may_lie_apart_from_its_dataset(root):
    write_yolo()
    root = root.replace("ABSOLUTE", Path("in").resolve().as_posix())
    text("cfg/set.yaml", f"path: {root}\ntrain: images/train\nval: images/val\n{NAMES}")
    assert stored("cfg/set.yaml") == BOXES


def test_roboflows_paths_lead_to_no_other_dataset():
    LAYOUTS["yolo, Roboflow"]()
    shutil.copytree("in/val", "train")
    assert stored("in/data.yaml") == BOXES


def test_equal_names_in_two_splits_are_told_apart():
    for split, name in ("train", "dog"), ("val", "cat"):
        picture(f"in/{split}/img/1.png")
        text(f"in/{split}/xml/1.xml", voc_xml([(name, 1, 1, 5, 5)]))
    assert stored("in") == {"1": ("val", [("cat", 1, 1, 5, 5)])}
    Path("in/val/img/1.png").unlink()
    assert "val/xml/1.xml  no image has its name" in refusal("in", "--overwrite")


def test_no_annotation_is_lost_in_a_crowded_folder(monkeypatch):
    monkeypatch.setattr("recordsmith.sources.tree.inventory._OTHERS_KEPT", 2)
    write_voc("", "{key}.xml")
    write_lists("{}.txt")
    assert stored("in") == BOXES


def test_every_one_of_many_coco_files_is_read():
    for n in range(25):
        picture(f"in/{n}b.png")
        text(f"in/{n}.json", json.dumps(coco_document("b", f"{n}{{}}.png")))
    assert forecast("in").records == 25


def test_numbers_beside_class_folders_are_not_offered_as_boxes():
    picture("in/cat/a.png")
    picture("in/dog/b.png")
    text("in/attributes.txt", "0 1 0.5 0 1")
    assert forecast("in").warnings == ()


def test_of_two_formats_one_is_read_and_the_other_can_be_chosen():
    write_voc()
    write_table(USUAL[0], lambda file, split, name, *box: (file, name.upper(), *box))
    assert "not read: train_labels.csv" in said("in")
    assert labels("in") == {"cat": 1, "dog": 2}
    assert labels("in", "--source-format", "csv") == {"CAT": 1, "DOG": 2}


def test_two_sets_for_the_same_images_need_a_choice():
    write_coco("images", "{}.json")
    for name in ("train.json", "val.json"):
        Path("in", name).unlink()
    for name in ("first", "second"):
        text(f"in/{name}.json", json.dumps(coco_document("abcd")))
    assert "--annotations" in refusal("in")
    assert len(stored("in", "--annotations", "in/second.json")) == 4


@pytest.mark.parametrize("kind", ["folders", "table"])
def test_a_class_for_each_image_stays_the_task_until_boxes_are_asked_for(kind):
    for name in ("cat", "dog"):
        folder = name if kind == "folders" else "images"
        picture(f"in/{folder}/{name}.png")
        text(f"in/{folder}/{name}.xml", voc_xml([(name, 1, 2, 3, 4)]))
    if kind == "table":
        text("in/labels.csv", "file,label\ncat.png,cat\ndog.png,dog")
    result = forecast("in")
    assert (result.task, len(result.warnings)) == ("classification", 1)
    assert "--task detection" in result.warnings[0]
    assert stored("in", "--task", "detection")["dog"] == ("train", [("dog", 1, 2, 3, 4)])


@pytest.mark.parametrize("source", ["in", "in/labels.csv"])
def test_a_table_with_one_box_for_each_image_needs_a_task(source):
    picture("in/images/cat.png"), picture("in/images/dog.png")
    text("in/labels.csv", "file,x1,y1,x2,y2,label\ncat.png,1,2,3,4,cat\ndog.png,1,2,3,4,dog")
    assert all(f"--task {task}" in refusal(source) for task in ("detection", "classification"))
    assert dict(forecast(source, task="classification").classes) == {0: "cat", 1: "dog"}
    assert stored(source, "--task", "detection")["dog"] == ("train", [("dog", 1, 2, 3, 4)])


def test_pictures_beside_a_dataset_make_no_classes():
    write_yolo("set/images/{}", "set/labels/{}/{key}.txt", classes_txt="dog\ncat")
    picture("in/runs/batch.png")
    assert stored("in") == BOXES


def test_options_and_sources_that_do_not_fit_are_refused():
    write_voc("images", "xml/{key}.xml")
    assert "--images" in refusal("in/xml")
    assert "does not apply" in refusal("in", "--label-column", "pose", code=2)


def test_boxes_that_are_asked_for_and_absent():
    picture("in/a.png")
    picture("in/b.png")
    assert "no boxes were found" in refusal("in", "--task", "detection")
    assert "no boxes were found" in refusal("in", "--annotations", text("x.json", "{}"))


def test_a_split_without_annotations_joins_one_with_them():
    write_voc()
    picture("later/e.png")
    result, _ = packed("in", "test=later")
    assert (result["task"], result["splits"]["test"]["records"]) == ("detection", 1)


@pytest.mark.parametrize("source", [["in"], ["in/images", "--annotations", "in/annotations"]])
def test_masks_near_the_xml_files_are_not_their_images(source):
    write_voc("images", "annotations/xmls/{key}.xml")
    write_lists("annotations/{}.txt", "{} 1 1 1")
    for key in BOXES:
        picture(f"in/annotations/trimaps/{key}.png")
    source = [*source, "--task", "detection"]
    assert not any(b"trimaps" in r["image/filename"][0] for r in packed(*source)[1].values())
    assert stored(*source) == BOXES


def test_keypoints_are_no_polygon_even_without_a_yaml():
    write_yolo(classes_txt="dog\ncat")
    for path in Path("in/labels").glob("*/*"):
        visible = 2 if path.stem == "d" else 1
        path.write_text(path.read_text().replace("\n", f" 0.9 0.1 {visible} 0 0 0\n"))
    assert stored("in") == BOXES
    assert "keypoints are left out" in said("in")


def test_cvats_own_xml_does_not_pass_for_a_class_called_images():
    picture("in/images/a.png"), picture("in/images/b.png")
    text(
        "in/annotations.xml",
        '<annotations><image name="a.png"><box xtl="1"/></image></annotations>',
    )
    assert "annotations.xml holds annotations in CVAT's XML, but no boxes" in refusal("in")


def test_the_classes_of_keras_retinanet_keep_their_order():
    write_table(*USUAL)
    assert labels("in", "--classes", text("c.csv", "cat,1\ndog,0\n")) == {"dog": 1, "cat": 2}


def test_yolo_for_keras_has_a_line_for_each_image():
    lines = {"train": "c.png\r\na.png 4,2,20,10,0 10,5,40,20,1\r\n\r\nb.png 0,0,10,5,1"}
    lines["val"] = "/home/me/d.png 8,4,16,12,0 2,6,30,8,1\n"
    for key, (split, _) in BOXES.items():
        picture(f"in/{split}/{key}.png")
        text(f"in/{split}/_annotations.txt", lines[split])
        text(f"in/{split}/_classes.txt", "dog\ncat")
    assert stored("in") == stored("in", "--source-format", "yolo") == BOXES
    assert labels("in") == {"dog": 1, "cat": 2}
    shutil.rmtree("out")
    text("in/val/_annotations.txt", "d.png 8,4,16,12,2")
    assert "_annotations.txt, line 1: val/_classes.txt has no class 2" in refusal("in")


def test_label_files_that_are_named_like_splits_are_no_lists():
    for name in "train_1", "test_1":
        picture(f"in/images/{name}.png")
        text(f"in/labels/{name}.txt", "0 .5 .5 .2 .2")
    assert packed("in")[0]["records"] == 2
