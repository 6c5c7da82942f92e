"""Packs each layout, and describes the result in the form that `source_pins.json` keeps.

To pin what the code of a checkout gives, for the named cases or else for all:

    PYTHONPATH=CHECKOUT/src python -m tests.released.source_pins [CASE...]
"""

import contextlib
import hashlib
import inspect
import io
import itertools
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import recordsmith
from tests.released.layouts import boxes, containers, folders, masks, several, tables
from tests.sources.masks.helpers import MASK_KEY
from tests.support import parse_features, unframe

PINS = Path(__file__).with_name("source_pins.json")
CARVING = {"split": {"val": "34%"}, "group_similar": False}
NAME_KEYS = ("source", "image/filename", "filename")
TARGET_KEYS = ("label", "labels", "target", "image/class/label", "image/object/class/label")
SUMMARY_KEYS = (
    "source_format",
    "task",
    "records",
    "shape",
    "input_bytes",
    "left_out",
    "conversions",
    "passed_over",
)


def _cases():
    for family in (folders, tables, containers, boxes, masks, several):
        prefix = family.__name__.rpartition(".")[2]
        for name, write in inspect.getmembers(family, inspect.isfunction):
            is_own = write.__module__ == family.__name__ and not name.startswith("_")
            if is_own and not inspect.signature(write).parameters:
                yield f"{prefix}.{name}", (write, {})
        for name in family.CARVED:
            yield f"{prefix}.{name}.carved", (getattr(family, name), CARVING)


CASES = dict(_cases())


def _decoded(value):
    """Replace an image file by what no version of its encoder changes."""
    if not (isinstance(value, bytes) and value.startswith((b"\x89PNG", b"\xff\xd8\xff\xe0"))):
        return value
    with Image.open(io.BytesIO(value)) as image:
        return image.format, image.mode, image.size, image.format == "PNG" and image.tobytes()


def _target(features):
    """Return the labels or numbers, or the values along the middle row of a mask."""
    if MASK_KEY in features:
        mask = np.asarray(Image.open(io.BytesIO(features[MASK_KEY][0])))
        return [value for value, _ in itertools.groupby(mask[len(mask) // 2].tolist())]
    return next((features[key] for key in TARGET_KEYS if key in features), [])


def _record_line(payload):
    """Return the record's name, its target, and a digest of all its features."""
    features = parse_features(payload)
    name = next((features[key][0].decode() for key in NAME_KEYS if key in features), "")
    target = ",".join(f"{value:g}" for value in _target(features))
    content = [(key, [*map(_decoded, values)]) for key, values in sorted(features.items())]
    digest = hashlib.sha256(ascii(content).encode()).hexdigest()[:6]
    return f"{name} [{target}] {digest}"


def _summary(result):
    return {key: result[key] for key in SUMMARY_KEYS} | {
        "classes": [f"{row['label']} {row['name']}" for row in result["classes"]],
        "splits": [f"{name} {split['records']}" for name, split in result["splits"].items()],
        "skipped": [row["source"] for row in result["skipped"]],
        "warnings": len(result["warnings"]),
    }


def describe(case):
    """Write and pack the case in the current folder."""
    write, options = CASES[case]
    result = recordsmith.pack(output="out/data", workers=1, **write(), **options).to_json()
    shards = [Path(shard) for split in result["splits"].values() for shard in split["shards"]]
    return {
        "shards": {path.name: [*map(_record_line, unframe(path.read_bytes()))] for path in shards},
        "summary": _summary(result),
        "digest": json.loads(Path(result["manifest"]).read_bytes())["source"]["digest"],
    }


def _pin(cases):
    pins = json.loads(PINS.read_bytes()) if cases else {}
    for case in cases or CASES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            pins[case] = describe(case)
    rows = (f'"{case}":{json.dumps(pins[case], separators=(",", ":"))}' for case in CASES)
    PINS.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    print(f"Pinned {len(cases or CASES)} cases with {Path(recordsmith.__file__).parent}")


if __name__ == "__main__":
    _pin(sys.argv[1:])
