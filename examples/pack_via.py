"""Packs VIA's JSON from data/train and data/val.

Each polygon becomes its box. `name` is the attribute that holds the class.
"""

import json
from pathlib import Path

import recordsmith


def via(folder):
    for entry in json.loads(Path(folder, "via_region_data.json").read_bytes()).values():
        regions = entry["regions"]  # VIA 1 writes a dict, and VIA 2 a list.
        regions = list(regions.values()) if isinstance(regions, dict) else regions
        shapes = [region["shape_attributes"] for region in regions]
        points = [(shape["all_points_x"], shape["all_points_y"]) for shape in shapes]
        boxes = [(min(xs), min(ys), max(xs), max(ys)) for xs, ys in points]
        labels = [region["region_attributes"]["name"] for region in regions]
        yield {"image": Path(folder, entry["filename"]), "boxes": boxes, "labels": labels}


recordsmith.pack({"train": via("data/train"), "val": via("data/val")}, "out/", box_format="xyxy")
