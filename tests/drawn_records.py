"""Records with boxes or masks as other people's scripts write them, made without recordsmith."""

import numpy as np

from tests.support import example, image_bytes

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
