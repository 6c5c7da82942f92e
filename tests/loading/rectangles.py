"""Pictures with rectangles in known places, as other tools store them, and finding those again."""

import json

import numpy as np

from tests.support import example, frame, image_bytes, put
from tests.tf.helpers import OUT

SIDES = "ymin", "xmin", "ymax", "xmax"
MASK = "image/segmentation/class/encoded"
GROUND = 60
"""The grey around the rectangles, which tells the picture from black padding."""
# Height and width; then top, left, bottom and right in pixels by label. 1 is red, 2 green, 3 blue.
SCENES = [
    ((24, 49), {1: (2, 1, 10, 8), 2: (6, 10, 20, 27), 3: (12, 30, 24, 49)}),
    ((41, 20), {3: (0, 0, 7, 9), 1: (15, 5, 27, 17)}),
    ((30, 30), {}),
    ((12, 16), {2: (3, 4, 9, 14)}),
]


def drawn_mask(scene):
    sides, rectangles = scene
    mask = np.zeros(sides, np.uint8)
    for label, (top, left, bottom, right) in rectangles.items():
        mask[top:bottom, left:right] = label
    return mask


def drawn(scene):
    return np.where(drawn_mask(scene)[..., None] == [1, 2, 3], 255, GROUND).astype(np.uint8)


def corners(scene):
    sides, rectangles = scene
    return np.float32([*rectangles.values()]).reshape(-1, 4) / np.float32(sides * 2)


def detection(scene, *, labels=True, names=()):
    """The Object Detection API's features. `names` are those of the labels from 1."""
    lists = {f"bbox/{side}": corners(scene)[:, n].tolist() for n, side in enumerate(SIDES)}
    lists["class/label"] = [*scene[1]] * labels
    lists["class/text"] = [names[label - 1] for label in scene[1] if names]
    stored = {f"image/object/{key}": values for key, values in lists.items() if values}
    return {"image/encoded": image_bytes(drawn(scene)), **stored}


def deeplab(scene, mask=None):
    mask = image_bytes(drawn_mask(scene)) if mask is None else mask
    return {"image/encoded": image_bytes(drawn(scene)), MASK: mask}


def write(features, path=OUT):
    put(path, frame(*map(example, features)))


def write_coco(folder, scenes=SCENES, format="PNG"):
    images, annotations = [], []
    for number, scene in enumerate(scenes, 1):
        (height, width), name = scene[0], f"{number}.{format.lower()}"
        put(f"{folder}/{name}", image_bytes(drawn(scene), format))
        images.append({"id": number, "file_name": name, "height": height, "width": width})
        for label, (top, left, bottom, right) in scene[1].items():
            box = [left, top, right - left, bottom - top]
            own = {"id": len(annotations) + 1, "image_id": number, "category_id": label}
            annotations.append(own | {"bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    categories = [{"id": n, "name": name} for n, name in enumerate(["red", "green", "blue"], 1)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    return put(f"{folder}/annotations.json", json.dumps(content).encode())


def write_masks(folder, scenes=SCENES):
    for number, scene in enumerate(scenes, 1):
        put(f"{folder}/images/{number}.png", image_bytes(drawn(scene)))
        put(f"{folder}/masks/{number}.png", image_bytes(drawn_mask(scene)))


def mask_in(image):
    """The class that each pixel shows, and 255 where it is padding."""
    image = np.asarray(image)
    shown = np.where(image.max(2) > (255 + GROUND) / 2, image.argmax(2) + 1, 0)
    return np.where(image.max(2) < GROUND / 2, 255, shown)


def assert_boxes_fit(image, target, within=1.0):
    """Each rectangle in the image has its box, and each box its rectangle, give or take pixels."""
    shown = mask_in(image)
    boxes = np.asarray(target["boxes"]) * (shown.shape * 2)
    found = dict(zip(np.asarray(target["labels"]).tolist(), boxes, strict=True))
    found.pop(-1, None)
    for label in {1, 2, 3} & {*shown.ravel()}:
        rows, columns = np.nonzero(shown == label)
        seen = rows.min(), columns.min(), rows.max() + 1, columns.max() + 1
        np.testing.assert_allclose(found.pop(label), seen, 0, within + 1e-3)
    for box in found.values():  # Too thin to show.
        assert 0 < min(box[2:] - box[:2]) < within
