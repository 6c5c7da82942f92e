"""Other people's records of boxes and of masks."""

import numpy as np

from tests.support import example, frame, image_bytes, noise, put

HEIGHT, WIDTH = 40, 200
MAP = b"item { id: 1 name: 'cat' }\nitem { id: 2 name: 'dog' }\n"
NAMES = {1: b"cat", 2: b"dog"}
SIDES = ("ymin", "xmin", "ymax", "xmax")
LABEL, TEXT = "image/object/class/label", "image/object/class/text"
MASK = "image/segmentation/class/encoded"
CAT, DOG = (1, 0.25, 0.125, 0.5, 0.25), (2, 0.0, 0.5, 1.0, 1.0)
"""A label and the corners. In pixels, the cat is 10 high and 25 wide, and the dog 40 and 100."""


def picture(seed, shape=(HEIGHT, WIDTH, 3)):
    return {"image/encoded": image_bytes(noise(seed, shape)), "image/filename": b"%d.png" % seed}


def boxed(seed, *boxes, shape=(HEIGHT, WIDTH, 3)):
    """Without boxes, their features are left out."""
    if not boxes:
        return picture(seed, shape)
    labels, *sides = map(list, zip(*boxes, strict=True))
    corners = {f"image/object/bbox/{s}": v for s, v in zip(SIDES, sides, strict=True)}
    texts = [NAMES.get(label, b"fox") for label in labels]
    return picture(seed, shape) | corners | {LABEL: labels, TEXT: texts}


def stripes(*values):
    """A mask of 4×6 with a row of each value."""
    return np.array(values, np.uint8).repeat(6).reshape(4, 6, 1)


def masked(seed, mask):
    content = mask if isinstance(mask, bytes) else image_bytes(mask)
    return picture(seed, (4, 6, 3)) | {MASK: content}


def without(features, key):
    return {name: value for name, value in features.items() if name != key}


def write(folder="data", **splits):
    for split, records in splits.items():
        put(f"{folder}/{split}.record", frame(*map(example, records)))
    return folder
