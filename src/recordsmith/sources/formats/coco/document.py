"""Reads one of COCO's JSON files."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.images.geometry import Box
from recordsmith.sources.annotations import (
    NO_BOX,
    TURNED,
    UNKNOWN_ANGLE,
    Annotation,
    StatedBox,
    box_around_turned,
    is_angle,
    is_set,
    number,
    numbers,
    settle_units,
    stated_size,
)
from recordsmith.sources.context import Context
from recordsmith.sources.formats.coco.json_lists import list_items
from recordsmith.sources.formats.coco.outlines import box_of_outline
from recordsmith.sources.stages.class_files import told_apart
from recordsmith.sources.tables.columns import is_wanted
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import nfc

_ANGLES = ("rotation", "angle", "theta")


@dataclass
class Document:
    """Collects what one file says, whose lists may come in any order."""

    file: Entry
    images: list[Annotation] = field(default_factory=list)
    by_id: dict[str, Annotation] = field(default_factory=dict)
    keys: dict[str, None] = field(default_factory=dict)
    """The images have these keys, which the user can choose as columns."""
    categories: dict[str, str] = field(default_factory=dict)
    boxes: dict[str, list[StatedBox]] = field(default_factory=lambda: defaultdict(list))
    """These boxes wait for the image of their id. Their names are still their categories' ids."""
    orphans: list[Skipped] = field(default_factory=list)
    counted_by: str = "annotation id"
    left_out: set[str] = field(default_factory=set)
    turned: set[str] = field(default_factory=set)
    """The images of these ids have rotated boxes."""
    has_boxes: bool = False
    is_unannotated: bool = False
    """Its images are there to be predicted, or show nothing."""


def read_document(tree: Tree, file: Entry, split: str, context: Context) -> Document:
    document, where, positions = Document(file), tree.shown(file.name), Counter[str]()
    is_kept = cache(partial(is_wanted, options=context.options))
    head = tree.reader.read([file], 4)[0]
    with tree.reader.open(file) as stream:
        for key, item in list_items(stream, head, where):
            if key not in ("images", "annotations", "categories"):
                continue
            positions[key] += 1
            if not isinstance(item, dict):
                raise DataError(f"{where}: item {positions[key]} of '{key}' is no JSON object")
            if key == "annotations":
                _add_box(document, item, positions[key], where)
            elif key == "images":
                _add_image(document, item, split, is_kept)
            else:
                _add_category(document, item, where)
    document.is_unannotated = bool(document.images) and not document.boxes
    _name_twins_apart(document, context)
    _hand_out_boxes(document)
    settle_units(document.images, context)
    context.describe(TURNED if document.turned else "")
    return document


def _add_image(
    document: Document, item: dict[str, Any], split: str, is_kept: Callable[[str], bool]
) -> None:
    path = item.get("file_name") or item.get("coco_url")
    key, name = _key(item.get("id")), document.file.name
    image = Annotation(_text(path), name, split)
    image.size = stated_size(item.get("height"), item.get("width"))
    image.id = int(key) if key.isdecimal() and len(key) < 19 else -1
    image.cells = {column: _text(item[column]) for column in filter(is_kept, item)} or None
    document.keys |= dict.fromkeys(item)
    if not (key and path):
        image.reject(f"{name}: image {len(document.images) + 1} lacks file_name or id")
    if (first := document.by_id.setdefault(key, image)) is not image:
        for one in (first, image):
            one.reject(f"{name}: {first.path} and {image.path} both have the id {key}")
    document.images.append(image)


def _add_category(document: Document, item: dict[str, Any], where: str) -> None:
    key = _key(item.get("id"))
    name = nfc(_text(item.get("name")).strip()) or key
    if document.categories.setdefault(key, name) != name:
        raise DataError(
            f"{where}: the categories '{document.categories[key]}' and '{name}' have one id, {key}"
        )


def _add_box(document: Document, item: dict[str, Any], position: int, where: str) -> None:
    place, image = item.get("id"), _key(item.get("image_id"))
    if not (isinstance(place, int) and abs(place) < 2**63):
        place, document.counted_by = position, "annotation"
    document.has_boxes |= "bbox" in item or "segmentation" in item
    if item.get("segmentation"):
        document.left_out.add("instance masks")
    if item.get("keypoints"):
        document.left_out.add("keypoints")
    attributes = item.get("attributes")  # CVAT's.
    stated = attributes | item if isinstance(attributes, dict) else item
    if (corners := _corners(item)) is None:
        raise DataError(
            f"{where}, {document.counted_by} {place}: the box has an angle", advice=UNKNOWN_ANGLE
        )
    if isinstance(attributes, dict) and is_angle(attributes.get("rotation")):
        corners = box_around_turned(corners, number(attributes["rotation"]))
        document.turned.add(image)
    area = number(item.get("area", 0))
    box = StatedBox(
        _key(item.get("category_id")),
        corners,
        area if 0 < area < 1e30 else math.nan,
        "iscrowd" in item and is_set(item["iscrowd"]),
        "difficult" in stated and is_set(stated["difficult"]),
        "truncated" in stated and is_set(stated["truncated"]),
        place,
    )
    document.boxes[image].append(box)


def _corners(item: dict[str, Any]) -> Box | None:
    """Return an annotation's box, or None if it is rotated in an unknown way and has no outline."""
    bbox = item["bbox"] if isinstance(item.get("bbox"), list) else []
    has_angle = len(bbox) == 5 or any(is_angle(item[key]) for key in _ANGLES if key in item)
    if (outline := item.get("segmentation")) and (has_angle or len(bbox) != 4 or not any(bbox)):
        return box_of_outline(outline)
    if has_angle:
        return None
    if len(bbox) != 4:
        return NO_BOX
    left, top, width, height = numbers(bbox)
    return top, left, top + height, left + width


def _key(value: Any) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are the same."""
    if isinstance(value, int):
        return str(value)
    return _text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _text(value: Any) -> str:
    """Return a value as text, without the lone surrogates that JSON allows and nothing
    can store.
    """
    return "" if value is None else str(value).encode(errors="replace").decode()


def _name_twins_apart(document: Document, context: Context) -> None:
    """Make the categories' names distinct, dropping Roboflow's unused category 0 if it
    repeats one.
    """
    if not any(box.name == "0" for boxes in document.boxes.values() for box in boxes):
        twin = document.categories.get("0")
        if [*document.categories.values()].count(twin or "") > 1:
            del document.categories["0"]
    document.categories = told_apart(document.categories, context)


def _hand_out_boxes(document: Document) -> None:
    names, where = document.categories, f"{document.file.name}, {document.counted_by}"
    while document.boxes:
        key, boxes = document.boxes.popitem()
        if (image := document.by_id.get(key)) is None:
            why = f"{where} {boxes[0].place}: no image has the id {key or 'that it lacks'}"
            document.orphans.append(Skipped(f"{document.file.name}#{key}", why))
            continue
        for box in boxes:
            if box.name in names or (box.name and not names):
                image.boxes.append(StatedBox(names.get(box.name, box.name), *box[1:]))
            else:
                image.reject(f"{where} {box.place}: no category has the id '{box.name}'")
        image.counted_by, image.may_overshoot = document.counted_by, key in document.turned
