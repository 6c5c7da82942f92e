"""COCO's JSON: one file, or one for each split."""

import math
import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from recordsmith.errors import DataError
from recordsmith.images.geometry import Box
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.boxes.json_lists import list_items
from recordsmith.sources.formats.boxes.model import (
    NO_BOX,
    Annotation,
    AnnotationSet,
    StatedBox,
    box_around,
    is_set,
    number,
    numbers,
    stated_size,
)
from recordsmith.sources.formats.boxes.places import Places, find_images
from recordsmith.sources.formats.boxes.splits import files_to_read
from recordsmith.sources.formats.table.column_names import is_group_name
from recordsmith.sources.paths import common_folder
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

_USUAL_KEYS = {"id", "file_name", "height", "width", "license", "coco_url", "date_captured"}


@dataclass
class _Document:
    name: str
    images: list[Annotation] = field(default_factory=list)
    by_id: dict[str, Annotation] = field(default_factory=dict)
    categories: dict[str, str] = field(default_factory=dict)
    boxes: dict[str, list[StatedBox]] = field(default_factory=lambda: defaultdict(list))
    """By their image's id. Their names are still their categories' ids."""
    counted_by: str = "annotation id"
    left_out: set[str] = field(default_factory=set)
    has_boxes: bool = False


def read(places: Places, files: list[Entry]) -> AnnotationSet | None:
    # COCO's own download has captions and keypoints for the same images.
    instances = [f for f in files if posixpath.basename(f.name).lower().startswith("instances")]
    chosen = files_to_read(places, instances or files)
    documents = {file: _document(places, file) for file in chosen}
    documents = {file: one for file, one in documents.items() if one.has_boxes or _is_empty(one)}
    may_be_empty = documents and places.options.split  # As in test=image_info_test2017.json.
    if not (may_be_empty or any(one.has_boxes for one in documents.values())):
        return None
    found = AnnotationSet("coco", [file.name for file in documents], places.tree, [])
    roots = []
    for file, document in documents.items():
        found.tree, root = find_images(places, file, document.images)
        roots.append(root)
        _name_twins_apart(document, found.warnings)
        found.annotations += _joined(document)
    found.root = common_folder(roots)
    _number_classes([*documents.values()], found)
    if unread := [file.name for file in files if file not in documents]:
        found.notes.append(f"not read: {listed(unread)} (--annotations names one)")
    if left_out := sorted({what for one in documents.values() for what in one.left_out}):
        found.notes.append(f"{' and '.join(left_out)} are left out")
    return found


def _is_empty(document: _Document) -> bool:
    """Its images are there to be predicted, or show nothing."""
    return bool(document.images) and not document.boxes


def _document(places: Places, file: Entry) -> _Document:
    document, reader, where = _Document(file.name), places.tree.reader, places.tree.shown(file.name)
    positions, split = Counter[str](), places.split_of(file.name)
    asked = {*places.options.columns, *places.options.keep_columns}
    head = reader.read([file], 4)[0]
    with reader.open(file) as stream:
        for key, item in list_items(stream, head, where):
            if key not in ("images", "annotations", "categories"):
                continue
            positions[key] += 1
            if not isinstance(item, dict):
                raise DataError(f"{where}: item {positions[key]} of '{key}' is no JSON object")
            if key == "annotations":
                _add_box(document, item, positions[key])
            elif key == "images":
                _add_image(document, item, split, asked)
            else:
                _add_category(document, item, where)
    return document


def _add_image(document: _Document, item: dict[str, Any], split: str, asked: set[str]) -> None:
    path = item.get("file_name") or posixpath.basename(_text(item.get("coco_url")))
    key = _key(item.get("id"))
    image = Annotation(_text(path), document.name, split)
    image.size = stated_size(item.get("height"), item.get("width"))
    image.id = int(key) if key.isdecimal() and len(key) < 19 else -1
    kept = [k for k in item if k in asked or (k not in _USUAL_KEYS and is_group_name(k))]
    image.cells = {k: _text(item[k]) for k in kept} or None
    if not (key and path):
        image.reject(f"{document.name}: image {len(document.images) + 1} lacks file_name or id")
    if (first := document.by_id.setdefault(key, image)) is not image:
        for one in (first, image):
            one.reject(f"{document.name}: {first.path} and {image.path} both have the id {key}")
    document.images.append(image)


def _add_category(document: _Document, item: dict[str, Any], where: str) -> None:
    key = _key(item.get("id"))
    name = nfc(_text(item.get("name")).strip()) or key
    if document.categories.setdefault(key, name) != name:
        raise DataError(
            f"{where}: the categories '{document.categories[key]}' and '{name}' have one id, {key}"
        )


def _add_box(document: _Document, item: dict[str, Any], position: int) -> None:
    place, bbox = item.get("id"), item.get("bbox")
    if not (isinstance(place, int) and abs(place) < 2**63):
        place, document.counted_by = position, "annotation"
    document.has_boxes |= "bbox" in item or "segmentation" in item
    if item.get("segmentation"):
        document.left_out.add("instance masks")
    if item.get("keypoints"):
        document.left_out.add("keypoints")
    attributes = item.get("attributes")  # CVAT's.
    stated = attributes | item if isinstance(attributes, dict) else item
    if stated.get("rotation") or (isinstance(bbox, list) and len(bbox) == 5):
        document.left_out.add("the angles of rotated boxes")
    area = number(item.get("area", 0))
    box = StatedBox(
        _key(item.get("category_id")),
        _corners(bbox) if bbox else _around(item.get("segmentation")),
        area if 0 < area < 1e30 else math.nan,
        "iscrowd" in item and is_set(item["iscrowd"]),
        "difficult" in stated and is_set(stated["difficult"]),
        "truncated" in stated and is_set(stated["truncated"]),
        place,
    )
    document.boxes[_key(item.get("image_id"))].append(box)


def _corners(bbox: Any) -> Box:
    if not isinstance(bbox, list) or len(bbox) != 4:
        return NO_BOX
    left, top, width, height = numbers(bbox)
    return top, left, top + height, left + width


def _around(polygons: Any) -> Box:
    if not isinstance(polygons, list) or not all(isinstance(one, list) for one in polygons):
        return NO_BOX
    return box_around(numbers([value for polygon in polygons for value in polygon]))


def _key(value: Any) -> str:
    """7, 7.0 and "7" are one id."""
    if isinstance(value, int):
        return str(value)
    return _text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _text(value: Any) -> str:
    """JSON allows lone surrogates, which nothing can store."""
    return "" if value is None else str(value).encode(errors="replace").decode()


def _name_twins_apart(document: _Document, warnings: list[str]) -> None:
    """Roboflow's category 0, which has no boxes, often bears the name of another."""
    if not any(box.name == "0" for boxes in document.boxes.values() for box in boxes):
        twin = document.categories.get("0")
        if [*document.categories.values()].count(twin or "") > 1:
            del document.categories["0"]
    seen = set()
    for key, name in document.categories.items():
        if name in seen:
            document.categories[key] = f"{name} ({key})"
            warnings.append(f"two categories are called '{name}', so one is now '{name} ({key})'")
        seen.add(name)


def _joined(document: _Document) -> Iterator[Annotation]:
    names = document.categories
    while document.boxes:
        key, boxes = document.boxes.popitem()
        where = f"{document.name}, {document.counted_by}"
        if (image := document.by_id.get(key)) is None:
            image = Annotation(f"{document.name}#{key}", document.name, "")
            image.reject(f"{where} {boxes[0].place}: no image has the id {key or 'that it lacks'}")
            yield image
        for box in boxes:
            if box.name in names or (box.name and not names):
                image.boxes.append(StatedBox(names.get(box.name, box.name), *box[1:]))
            else:
                image.reject(f"{where} {box.place}: no category has the id '{box.name}'")
        image.counted_by = document.counted_by
    yield from document.images


def _number_classes(documents: list[_Document], found: AnnotationSet) -> None:
    """The first file's ids hold for all. Label 0 is the background's."""
    rows = [row for document in documents for row in document.categories.items()]
    if not rows or not all(key.removeprefix("-").isdecimal() and len(key) < 10 for key, _ in rows):
        return
    used = {box.name for annotation in found.annotations for box in annotation.boxes}
    shift = 1 - min([1, *(int(key) for key, name in rows if name in used)])
    if shift:
        found.warnings.append(
            f"category {1 - shift} has boxes, but labels begin at 1, so each is its id plus {shift}"
        )
    ids = [(int(key) + shift, name) for key, name in rows]
    free = count(max(label for label, _ in ids) + 1)
    labels: dict[str, int] = {}
    for label, name in ids:
        if label > 0 and name not in labels:
            labels[name] = next(free) if label in found.classes else label
            found.classes[labels[name]] = name
    if moved := {name for label, name in ids if labels.get(name, label) != label}:
        found.warnings.append(
            f"the files give other ids to {counted(len(moved), 'class')} ({listed(sorted(moved))})"
            f"; they are joined by name, with the ids of {documents[0].name}"
        )
    if unused := {name for _, name in ids} - labels.keys():
        found.notes.append(f"the category '{min(unused)}' has no boxes, and is no class")
