import json
import re
import runpy

import numpy as np
import pytest

import recordsmith
from tests.support import PROJECT, image_bytes, noise, put, recipe

PAGE = "from-python.md"
CORNERS = [0.25, 0.125, 0.75, 0.5]
"""This is x 4 to 16 and y 6 to 18, in a picture that is 32 wide and 24 high."""


def put_image(path):
    put(path, image_bytes(noise(0, (24, 32, 3)), "JPEG" if path.endswith("jpg") else "PNG"))


def assert_one_box(split, name):
    data = recordsmith.Dataset("out/", split=split)
    ((_, target),) = data
    assert (target["boxes"].tolist(), data.classes[target["labels"][0]]) == ([CORNERS], name)


@pytest.mark.parametrize("page", ["README.md", f"docs/{PAGE}"])
def test_the_opening_lines(page):
    blocks = re.findall(r"```python\n(.*?)```", (PROJECT / page).read_text("utf-8"), re.DOTALL)
    frames = [(noise(n), ["cat", "dog"][n % 2], n // 2) for n in range(20)]
    exec(next(block for block in blocks if "my_reader" in block), {"my_reader": lambda: frames})
    assert [image.shape for image, _ in recordsmith.Dataset("out/", split="val")] == [
        (224, 224, 3)
    ] * 2


def test_via():
    shape = {"name": "polygon", "all_points_x": [4, 16, 9], "all_points_y": [7, 6, 18]}
    region = {"shape_attributes": shape, "region_attributes": {"name": "jar"}}
    for split, regions in ("train", {"0": region}), ("val", [region]):
        put_image(f"data/{split}/a.jpg")
        entries = {"a.jpg99": {"filename": "a.jpg", "regions": regions}}
        put(f"data/{split}/via_region_data.json", json.dumps(entries).encode())
    runpy.run_path(str(PROJECT / "examples/pack_via.py"))
    assert_one_box("train", "jar")
    assert_one_box("val", "jar")


def test_cvat():
    put_image("data/images/a.jpg")
    box = '<box label="title" xtl="4.0" ytl="6" xbr="16" ybr="18"/>'
    put(
        "data/annotations.xml",
        f'<annotations><image name="a.jpg">{box}</image></annotations>'.encode(),
    )
    exec(recipe(PAGE, "Other layouts"), {})
    assert_one_box("train", "title")


def test_corners():
    for number, split in enumerate(("train", "test"), 1):
        put_image(f"data/Images/{number}.png")
        put(f"data/Annotations/{number}.txt", b"4 6 16 18 %d\r\n\r\n" % number)
        put(f"data/Names/{split}.txt", b"\xef\xbb\xbf%d\r\n" % number)
    runpy.run_path(str(PROJECT / "examples/pack_corners.py"))
    assert_one_box("train", "1")
    assert_one_box("test", "2")


def test_threshold():
    put_image("data/images/a.jpg")
    put("data/masks/a.png", image_bytes(np.tile(np.arange(0, 256, 8, np.uint8), (24, 1))))
    runpy.run_path(str(PROJECT / "examples/pack_soft_masks.py"))
    data = recordsmith.Dataset("out/")
    assert (data.classes, data[0][1].tolist()) == (
        ["background", "object"],
        [[0] * 16 + [1] * 16] * 24,
    )
