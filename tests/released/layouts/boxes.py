"""COCO, VOC, YOLO and tables of boxes."""

import json
import shutil

from tests.released.layouts.writing import arguments, images, lines, table
from tests.sources.boxes.datasets import HEIGHT, IDS, WIDTH, text, voc_xml, yolo_rows

CARVED = (
    "coco_2017",
    "coco_file_with_images_elsewhere",
    "voc_devkit",
    "voc_annotations_elsewhere",
    "yolo_ultralytics",
    "yolo_roboflow_archive",
    "keras_yolo",
    "table_for_each_split",
)
SPLITS = {"train": range(8), "test": range(8, 11)}
CORNERS = "filename,class,xmin,ymin,xmax,ymax"


def boxes_of(number):
    """Return the class and the corners of each box of an image. Image 2 has none."""
    both = [("dog", number, 2, 20, 10), ("cat", 10, 5, 40 - number, 20)]
    return [] if number == 2 else [both, both[:1], both[1:]][number % 3]


def photos(folder, numbers):
    images((f"{folder}/{n}.png" for n in numbers), (HEIGHT, WIDTH, 3))


def coco(path, numbers, ids=IDS, **more):
    """Write a COCO file. The keywords are further keys of each annotation."""
    boxes = [(n, *box) for n in numbers for box in boxes_of(n)]
    document = {
        "images": [
            {"id": 100 + n, "file_name": f"{n}.png", "width": WIDTH, "height": HEIGHT}
            for n in numbers
        ],
        "annotations": [
            {"id": k, "image_id": 100 + n, "category_id": ids[c], "bbox": [x, y, x2 - x, y2 - y]}
            | more
            for k, (n, c, x, y, x2, y2) in enumerate(boxes)
        ],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }
    text(path, json.dumps(document))


def voc(image_folder, xml_folder, numbers, more=""):
    photos(image_folder, numbers)
    for n in numbers:
        text(f"{xml_folder}/{n}.xml", voc_xml(boxes_of(n), more=more))


def yolo(image_folder, label_folder, numbers):
    photos(image_folder, numbers)
    for n in numbers:
        text(f"{label_folder}/{n}.txt", yolo_rows(boxes_of(n)))


def box_rows(numbers, name="{}.png"):
    """Return rows with the columns of `CORNERS`."""
    return [(name.format(n), *box) for n in numbers for box in boxes_of(n) or [[""] * 5]]


def coco_2017():
    for split, numbers in SPLITS.items():
        photos(f"in/{split}2017", numbers)
        coco(f"in/annotations/instances_{split}2017.json", numbers, iscrowd=1, area=12.5)
        text(f"in/annotations/captions_{split}2017.json", '{"images": [], "annotations": []}')
    return arguments()


def coco_roboflow():
    for split, numbers in SPLITS.items():
        photos(f"in/{split}", numbers)
        coco(f"in/{split}/_annotations.coco.json", numbers, {"pets": 0, "cat": 1, "dog": 2})
    return arguments(size=16, fit="cover")


def coco_file_with_images_elsewhere():
    photos("photos", range(9))
    coco("in/boxes.json", range(8), {"dog": 0, "cat": 1})
    return arguments("in/boxes.json", images="photos")


def coco_files_that_disagree():
    photos("a", range(4))
    coco("a/boxes.json", range(4))
    photos("b", range(4, 7))
    coco("b/boxes.json", range(4, 7), {"cat": 1, "dog": 2})
    return arguments({"train": "a/boxes.json", "val": "b/boxes.json"})


def voc_devkit():
    root = "in/VOCdevkit/VOC2007"
    flags = "<difficult>1</difficult><truncated>1</truncated>"
    voc(f"{root}/JPEGImages", f"{root}/Annotations", range(11), flags)
    for split, numbers in {**SPLITS, "trainval": range(8)}.items():
        lines(f"{root}/ImageSets/Main/{split}.txt", numbers)
    return arguments()


def voc_beside_the_images_with_a_label_map():
    for split, numbers in SPLITS.items():
        voc(f"in/{split}", f"in/{split}", numbers)
    lines("map.pbtxt", ["item { id: 5 name: 'cat' }", "item { id: 2 name: 'dog' }"])
    return arguments(classes="map.pbtxt")


def voc_annotations_elsewhere():
    voc("in", "xml", range(8))
    return arguments(annotations="xml")


def voc_bad_and_clipped_boxes():
    voc("in/images", "in/Annotations", range(6))
    text("in/Annotations/1.xml", voc_xml([("dog", 9, 9, 3, 3), ("cat", 0, 0, 41, 20)]))
    return arguments(on_bad_box="drop")


def voc_beside_an_equal_table():
    voc("in/images", "in/images", range(6))
    table("in/labels.csv", CORNERS, box_rows(range(6)))
    return arguments()


def voc_passed_over_for_classes_in_names():
    voc("in", "in", range(3))
    return arguments(label_pattern="^([0-9])")


def yolo_ultralytics():
    for split, numbers in SPLITS.items():
        yolo(f"in/images/{split}", f"in/labels/{split}", numbers)
    photos("in/images/train", [20])
    lines("in/data.yaml", ["train: images/train", "test: images/test", "names: {0: dog, 1: cat}"])
    return arguments("in/data.yaml")


def yolo_roboflow_archive():
    for split, numbers in SPLITS.items():
        yolo(f"in/{split}/images", f"in/{split}/labels", numbers)
    lines("in/data.yaml", ["train: ../train/images", "test: ../test/images", "names: [dog, cat]"])
    shutil.make_archive("export", "zip", "in")
    return arguments("export.zip")


def yolo_darknet():
    yolo("in/obj", "in/obj", range(6))
    lines("in/obj.names", IDS)
    lines("in/obj.data", ["train = data/a.txt", "valid = data/b.txt", "names = data/obj.names"])
    lines("in/a.txt", (f"data/obj/{n}.png" for n in range(4)))
    lines("in/b.txt", (f"data/obj/{n}.png" for n in range(4, 6)))
    return arguments()


def yolo_polygon_and_one_class():
    yolo("in/images", "in/labels", range(6))
    text("in/labels/1.txt", "1 0.1 0.2 0.5 0.1 0.75 0.5 0.25 0.9\n")
    lines("in/classes.txt", IDS)
    return arguments(only_classes="cat")


def keras_yolo():
    for split, numbers in SPLITS.items():
        photos(f"in/{split}", numbers)
        rows = [
            [f"{n}.png", *(",".join(map(str, [*box, [*IDS].index(c)])) for c, *box in boxes_of(n))]
            for n in numbers
        ]
        table(f"in/{split}/_annotations.txt", "", rows, " ")
        lines(f"in/{split}/_classes.txt", IDS)
    return arguments()


def table_for_each_split():
    for split, numbers in SPLITS.items():
        photos(f"in/{split}", numbers)
        rows = [(*row, WIDTH, HEIGHT) for row in box_rows(numbers)]
        table(f"in/{split}_labels.csv", f"{CORNERS},width,height", rows)
    return arguments()


def table_with_a_split_column_and_a_cell_for_the_box():
    photos("in/images", (0, 1, 3, 4))
    rows = [
        (name, c, f'"[{x}, {y}, {x2 - x}, {y2 - y}]"', "val" if name == "3" else "train")
        for name, c, x, y, x2, y2 in box_rows((0, 1, 3, 4), "{}")
    ]
    table("in/boxes.csv", "image_id,label,bbox,split", rows)
    return arguments("in/boxes.csv")


def table_of_centres_as_fractions():
    photos("in", range(3))
    rows = [(f"{n % 3}.png", n % 2, 0.5, 0.25, 0.125 * (n + 1), 0.5) for n in range(5)]
    table("in/boxes.tsv", "file,class,x_center,y_center,w,h", rows, "\t")
    return arguments("in/boxes.tsv")


def table_without_a_header():
    photos("in/images", range(5))
    rows = [(name, *box, c) for name, c, *box in box_rows(range(5), "images/{}.png")]
    table("in/boxes.csv", "", rows)
    return arguments("in/boxes.csv")
