"""One small set of boxes, written in each format, and read back without recordsmith."""

import json
import zlib
from pathlib import Path

from tests.support import image_bytes, noise, parse_features, put, run, unframe

WIDTH, HEIGHT = 40, 20
# The split and the boxes of each image: class, xmin, ymin, xmax, ymax.
BOXES = {
    "a": ("train", [("dog", 4, 2, 20, 10), ("cat", 10, 5, 40, 20)]),
    "b": ("train", [("cat", 0, 0, 10, 5)]),
    "c": ("train", []),
    "d": ("val", [("dog", 8, 4, 16, 12), ("cat", 2, 6, 30, 8)]),
}
IDS = {"dog": 3, "cat": 7}


def text(path, content):
    return put(path, content.encode())


def picture(path):
    put(path, image_bytes(noise(zlib.crc32(Path(path).stem.encode()), (HEIGHT, WIDTH, 3))))


def voc_xml(boxes, size=(WIDTH, HEIGHT), more=""):
    objects = "".join(
        f"\n<object><name>{name}</name>{more}<bndbox><ymax>{y2}</ymax><xmin>{x1}</xmin>"
        f"<xmax>{x2}</xmax><ymin>{y1}</ymin></bndbox></object>"
        for name, x1, y1, x2, y2 in boxes
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>old name.jpg</filename>{sides}{objects}</annotation>"


def yolo_rows(boxes):
    return "".join(
        f"{[*IDS].index(name)} {(x1 + x2) / 2 / WIDTH} {(y1 + y2) / 2 / HEIGHT} "
        f"{(x2 - x1) / WIDTH} {(y2 - y1) / HEIGHT}\n"
        for name, x1, y1, x2, y2 in boxes
    )


def _write(images, files, form):
    for key, (split, boxes) in BOXES.items():
        picture(f"in/{images.format(split)}/{key}.png")
        text(f"in/{files.format(split, key=key)}", form(boxes))


def write_voc(images="{}", files="{}/{key}.xml"):
    _write(images, files, voc_xml)


def write_yolo(images="images/{}", files="labels/{}/{key}.txt", **others):
    _write(images, files, yolo_rows)
    for name, content in others.items():
        text("in/" + ".".join(name.rsplit("_", 1)), content)


def write_lists(path, line="{}"):
    for split in ("train", "val"):
        lines = (line.format(key) + "\r\n" for key in BOXES if BOXES[key][0] == split)
        text(f"in/{path.format(split)}", "".join(lines))


def coco_document(keys, name="{}.png", ids=IDS):
    boxes = [(n, box) for n, key in enumerate(keys) for box in BOXES[key][1]]
    return {
        "annotations": [
            {"id": 50 + k, "image_id": n, "category_id": ids[c], "bbox": [x, y, x2 - x, y2 - y]}
            for k, (n, (c, x, y, x2, y2)) in enumerate(boxes)
        ],
        "images": [
            {"id": n, "file_name": name.format(key), "width": WIDTH, "height": HEIGHT}
            for n, key in enumerate(keys)
        ],
        "categories": [{"id": number, "name": name} for name, number in ids.items()],
    }


def write_coco(images="{}2017", files="annotations/instances_{}2017.json", name="{}.png"):
    for split, keys in ("train", "abc"), ("val", "d"):
        for key in keys:
            picture(f"in/{images.format(split)}/{key}.png")
        text(f"in/{files.format(split)}", json.dumps(coco_document(keys, name)))


def write_table(header, row, images="{}", files="{}_labels.csv"):
    """`row` takes a box's file, split, class, xmin, ymin, xmax and ymax."""
    tables = {}
    for key, (split, boxes) in BOXES.items():
        picture(f"in/{images.format(split)}/{key}.png")
        rows = [row(f"{key}.png", split, *box) for box in boxes]
        some = row(f"{key}.png", split, "cat", 1, 1, 2, 2)
        rows = rows or [[cell if cell in (f"{key}.png", split) else "" for cell in some]]
        tables.setdefault(files.format(split), [header]).extend(",".join(map(str, r)) for r in rows)
    for name, lines in tables.items():
        text(f"in/{name}", "\n".join(lines))


def packed(*arguments):
    """The JSON, and each record's features with its `split`, by the stem of its file."""
    outcome = run("pack", *arguments, "out/data", "--overwrite", "--json", "--workers", 1)
    assert outcome.code == 0, outcome.err
    return outcome.json, {
        Path(features["image/filename"][0].decode()).stem: features | {"split": split}
        for split, facts in outcome.json["splits"].items()
        for shard in facts["shards"]
        for features in map(parse_features, unframe(Path(shard).read_bytes()))
    }


def boxes_of(record):
    """As in `BOXES`."""
    sides = dict.fromkeys(("xmin", "ymin", "xmax", "ymax"), record["image/width"][0])
    sides |= dict.fromkeys(("ymin", "ymax"), record["image/height"][0])
    corners = (
        [round(value * side, 3) for value in record[f"image/object/bbox/{key}"]]
        for key, side in sides.items()
    )
    return [*zip(map(bytes.decode, record["image/object/class/text"]), *corners, strict=True)]


def stored(*arguments):
    return {key: (r["split"], boxes_of(r)) for key, r in packed(*arguments)[1].items()}


def labels(*arguments):
    """As the records have them."""
    columns = (
        zip(r["image/object/class/text"], r["image/object/class/label"], strict=True)
        for r in packed(*arguments)[1].values()
    )
    return {name.decode(): label for column in columns for name, label in column}


def said(*arguments):
    """The summary and the warnings."""
    outcome = run("pack", *arguments, "out/data", "--overwrite", "--workers", 1)
    assert outcome.code == 0, outcome.err
    return outcome.out + outcome.err
