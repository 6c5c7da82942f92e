"""Packs boxes from text files in data/.

Each image has a file with lines of `x1 y1 x2 y2 class`, and each split a list of its images.
"""

from pathlib import Path

import recordsmith


def corners(split):
    for name in Path(f"data/Names/{split}.txt").read_text("utf-8-sig").split():
        lines = Path(f"data/Annotations/{name}.txt").read_text("utf-8-sig").splitlines()
        rows = [line.split() for line in lines if line.strip()]
        boxes = [[float(cell) for cell in row[:4]] for row in rows]
        labels = [row[4] for row in rows]
        yield {"image": f"data/Images/{name}.png", "boxes": boxes, "labels": labels}


recordsmith.pack({"train": corners("train"), "test": corners("test")}, "out/", box_format="xyxy")
