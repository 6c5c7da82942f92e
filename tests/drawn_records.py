"""Sources and other people's records with boxes or masks, made and read without recordsmith."""

import json
from pathlib import Path

import numpy as np

from tests.support import example, image_bytes, noise, parse_features, put, unframe

SHAPE = (21, 37, 3)
SIDES = ("ymin", "xmin", "ymax", "xmax")


def detection_example(pixels, boxes, labels=(), names=(), **more):
    """The Object Detection API's. An empty list is left out; `more` are keys under image/."""
    features = {f"object/bbox/{s}": [float(box[n]) for box in boxes] for n, s in enumerate(SIDES)}
    features |= {"object/class/label": [*labels], "object/class/text": [n.encode() for n in names]}
    return _example(pixels, features | more)


def segmentation_example(pixels, mask, **more):
    """DeepLab's. `mask` is an array or a file's content."""
    content = image_bytes(mask) if isinstance(mask, np.ndarray) else mask
    return _example(pixels, {"segmentation/class/encoded": content or []} | more)


def _example(pixels, features):
    height, width = pixels.shape[:2]
    features = {"encoded": image_bytes(pixels), "height": height, "width": width} | features
    return example({f"image/{key}": value for key, value in features.items() if value != []})


def label_map(classes):
    items = (f"item {{ id: {label} name: '{name}' }}\n" for label, name in classes.items())
    return "".join(items).encode()


def make_coco():
    random = np.random.default_rng(0)
    names = {3: "cat", 7: 'dog "é"', 90: "never seen"}
    for split, ids in {"train": [5, 9, 12, 40], "val": [41, 77]}.items():
        images, boxes = [], []
        for number in ids:
            name = f"{split}/{number % 2}/{number % 10}.{'JPEG' if number % 2 else 'png'}"
            put(f"in/{name}", image_bytes(noise(number, SHAPE), name.split(".")[1].upper()))
            images.append({"id": number, "file_name": name, "site": f"s{number}", "age": 0.1})
            for place in range(5 * (number != 12)):
                bbox = np.round(random.uniform(1, 10, 4), 2 * place).tolist()
                flags = {"iscrowd": place % 2, "difficult": place == 2, "truncated": place > 2}
                box = {"image_id": number, "category_id": (3, 7)[place % 2], "bbox": bbox}
                boxes.append(box | flags | ({"area": random.uniform(1, 9)} if place else {}))
        categories = [{"id": label, "name": name} for label, name in names.items()]
        document = {"images": images, "annotations": boxes, "categories": categories}
        put(f"in/{split}.json", json.dumps(document).encode())


def make_masks():
    for number, split in enumerate(["train"] * 4 + ["val"]):
        mask = np.array([0, 4, 9, 255], np.uint8)[noise(number, SHAPE[:2]) % 4]
        put(f"in/{split}/images/{number}.png", image_bytes(noise(number, SHAPE)))
        put(f"in/{split}/masks/{number}.png", image_bytes(mask))
    put("in/classes.txt", "0,background\n4,café\n9,12 inch: nail\n11,never seen\n".encode())


def stored(folder):
    """Each record's features and split, by its image."""
    found = {}
    for path in Path(folder).glob("*.tfrecord*"):
        for features in map(parse_features, unframe(path.read_bytes())):
            found[features["image/encoded"][0]] = features | {"split": path.stem.split("-")[-1]}
    assert found
    return found
