"""Writes images with a COCO JSON for each split, which `pack` reads back to the same boxes."""

import json
import math
import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from recordsmith.dataset.files import DatasetFiles
from recordsmith.images.geometry import Box, Size, oriented_box
from recordsmith.images.identify import has_picture_extension
from recordsmith.schema.boxes import Boxes
from recordsmith.schema.labels import ClassTable
from recordsmith.schema.schema import Schema
from recordsmith.schema.stored import SOURCE_ID_KEY
from recordsmith.text import Json, counted, from_bytes, listed
from recordsmith.tfrecord.columns import Row
from recordsmith.unpacking.file_names import safe_name
from recordsmith.unpacking.folder import FolderWriter
from recordsmith.unpacking.image_files import ImageFile
from recordsmith.unpacking.table import survives_repacking

_OWN_KEYS = ("id", "file_name", "height", "width")
_FLAGS = {"is_crowd": "iscrowd", "difficult": "difficult", "truncated": "truncated"}
_LARGEST_ID = 999_999_999
_THINNEST = 1e-6
"""`pack` keeps no thinner box."""


class _Image(NamedTuple):
    path: str
    size: Size
    features: dict[str, Row]
    classes: tuple[int | str, ...]
    boxes: list[str]
    """Each box is JSON text without its ids and opening brace, since dicts take far more room."""


class CocoWriter(FolderWriter):
    def __init__(self, dataset: DatasetFiles, schema: Schema, place: str) -> None:
        super().__init__(dataset, schema, place)
        self._images: dict[str, list[_Image]] = defaultdict(list)
        self._stated: dict[int | str, str] = {}
        """Each class that has a box is here with the first name that a record gives it."""
        self._empty_boxes = 0

    def _add(self, split: str, image: ImageFile) -> str:
        path = self._names.claim(*self._stem_and_extension(split, image))
        self._write(path, image.content)
        boxes, images = image.target, self._images[split]
        if isinstance(boxes, Boxes) and image.size:
            for one, name in zip(boxes.classes, boxes.names or boxes.classes, strict=True):
                self._stated.setdefault(one, str(name))
            self._empty_boxes += sum(map(_is_empty, boxes.corners))
            size = image.size[::-1] if image.orientation >= 5 else image.size
            features = dict(zip(self._schema.stored.features, image.features, strict=True))
            texts = [json.dumps(box)[1:] for box in _annotations(boxes, size, image.orientation)]
            images.append(_Image(path, size, features, boxes.classes, texts))
        return path

    def _stem_and_extension(self, split: str, image: ImageFile) -> tuple[str, str]:
        """Return where an image goes. Our own get their old paths, which `pack` names them by."""
        if not self._schema.is_ours:
            return self._in_split_folder(split, image.stem), image.extension
        *folders, name = re.split(r"[/\\]", image.source or "")
        stem = "/".join([*map(_folder_name, filter(None, folders)), image.stem])
        extension = posixpath.splitext(name)[1]
        is_right = extension.lower().replace("jpeg", "jpg") == image.extension
        return stem, extension if is_right else image.extension

    def finish(self) -> None:
        labels, classes = self._labels()
        everything = [image for images in self._images.values() for image in images]
        ids, kept = iter(_ids(everything)), self._kept_keys(everything)
        categories = [{"id": label, "name": name} for label, name in classes.items()]
        first_box = 1
        for split, images in self._images.items():
            numbered = [*zip(images, ids, strict=False)]
            lists = {
                "categories": map(json.dumps, categories),
                "images": (json.dumps(_image_entry(*pair, kept)) for pair in numbered),
                "annotations": _box_entries(numbered, labels, first_box),
            }
            self._write(f"{split}.json", _document(lists))
            first_box += sum(len(image.boxes) for image in images)
        self.companions["boxes"] = listed(f"{split}.json" for split in self._images)
        self._declare_layout(".json")
        self._advise(kept)

    def _labels(self) -> tuple[dict[int | str, int], dict[int, str]]:
        """Return the label of each class that has a box, and the name of each label."""
        texts = (one for one in self._stated if isinstance(one, str))
        table = ClassTable(self._classes)
        numbers = table.numbers(texts, self._schema.first_label)
        labels = {one: numbers[one] if isinstance(one, str) else one for one in self._stated}
        classes = {labels[one]: name for one, name in self._stated.items()} | self._classes
        named = ((one, name) for one, name in self._stated.items() if one in self._classes)
        if clash := next(filter(None, (table.complaint(*pair) for pair in named)), None):
            self.differences.append(f"the classes have the table's names, though {clash}")
        if 0 in labels.values():
            self.differences.append("each label is one higher, since labels of boxes begin at 1")
        if max(classes, default=0) > _LARGEST_ID:
            self.differences.append("the classes count from 1, since their labels are so large")
        return labels, self._written_names(classes)

    def _kept_keys(self, images: list[_Image]) -> list[str]:
        kept, lost = list[str](), list[str]()
        for key, kind in self._schema.stored.features.items():
            rows = [image.features[key] for image in images]
            if key == SOURCE_ID_KEY or not any(rows):
                continue
            cells = [str(_value(row)) if row else "" for row in rows]
            is_kept = key not in _OWN_KEYS and survives_repacking(key, kind, rows, cells)
            (kept if is_kept else lost).append(key)
        self._note_unwritten(lost)
        return kept

    def _advise(self, kept: list[str]) -> None:
        # Without this, images whose folders are named like classes would be packed as such.
        self._pack_options.add("--source-format coco")
        self._is_repackable &= bool(self._stated)
        if kept:
            self._pack_options.add(f"--keep-columns {shlex.quote(','.join(kept))}")
        if self._empty_boxes:
            self._pack_options.add("--on-bad-box drop")
            self.differences.append(f"pack drops {counted(self._empty_boxes, 'empty box')}")


def _folder_name(name: str) -> str:
    """Return a safe name for a folder, which cannot clash with that of an image or JSON file."""
    name = safe_name(name)
    return f"{name}_" if has_picture_extension(name) or name.lower().endswith(".json") else name


def _is_empty(box: Box) -> bool:
    return any(min(high, 1) - max(low, 0) < _THINNEST for low, high in (box[::2], box[1::2]))


def _annotations(boxes: Boxes, size: Size, orientation: int) -> Iterator[Json]:
    """Yield the COCO entry of each box, in the upright picture as `pack` expects."""
    for number, box in enumerate(boxes.corners):
        top, left, bottom, right = oriented_box(box, orientation)
        (x, width), (y, height) = _span(left, right, size[1]), _span(top, bottom, size[0])
        area = boxes.area[number] if boxes.area else None
        is_stated = isinstance(area, int | float) and 0 < area < math.inf
        entry = {
            "bbox": [x, y, width, height],
            "area": _value((area,)) if is_stated else width * height,
            "iscrowd": 0,
        }
        for name, key in _FLAGS.items():
            if (flags := getattr(boxes, name)) and flags[number] in (1, b"1"):
                entry[key] = 1
        yield entry


def _span(low: float, high: float, side: int) -> tuple[float, float]:
    """Return start and length in pixels, with the fewest decimals that give these float32 again."""
    for decimals in (0, 1, 2, 3, 4, 6):
        start = round(low * side, decimals)
        length = round(high * side - start, decimals)
        again = np.array([start / side, (start + length) / side], np.float32)
        if again.tolist() == [low, high]:
            return start, length
    return low * side, (high - low) * side


def _value(row: Row) -> Any:
    """Return a feature's first value for JSON, with no more digits than float32 needs."""
    if isinstance(value := row[0], bytes):
        return from_bytes(value)
    return float(str(np.float32(value))) if isinstance(value, float) else value


def _ids(images: list[_Image]) -> list[int]:
    """Return the stored ids if they are distinct numbers, and otherwise count from 1."""
    rows = (image.features.get(SOURCE_ID_KEY) or (b"",) for image in images)
    ids = [int(row[0]) for row in rows if re.fullmatch(b"[0-9]{1,18}", row[0])]
    return ids if len(set(ids)) == len(images) else [*range(1, len(images) + 1)]


def _image_entry(image: _Image, number: int, kept: list[str]) -> Json:
    own = dict(zip(_OWN_KEYS, (number, image.path, *image.size), strict=True))
    return own | {key: _value(image.features[key]) for key in kept if image.features[key]}


def _box_entries(
    images: list[tuple[_Image, int]], labels: dict[int | str, int], first: int
) -> Iterator[str]:
    boxes = (
        (image_id, labels[one], rest)
        for image, image_id in images
        for one, rest in zip(image.classes, image.boxes, strict=True)
    )
    for number, (image_id, label, rest) in enumerate(boxes, first):
        yield f'{{"id": {number}, "image_id": {image_id}, "category_id": {label}, {rest}'


def _document(lists: dict[str, Iterator[str]]) -> bytes:
    """Return COCO JSON with one entry a line, and the `info` that some pycocotools need."""
    parts = (f'"{key}": [\n' + ",\n".join(entries) + "\n]" for key, entries in lists.items())
    return ('{"info": {},\n' + ",\n".join(parts) + "}\n").encode()
