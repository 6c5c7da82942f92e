"""Reads one of COCO's JSON files."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import chain, count, groupby, islice
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.images.geometry import Box
from recordsmith.images.types import Array
from recordsmith.sources.annotations import (
    NO_BOX,
    TURNED,
    UNKNOWN_ANGLE,
    Annotation,
    Annotations,
    box_around_turned,
    box_array,
    box_of_size,
    corners_of,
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
from recordsmith.sources.objects import blank_boxes
from recordsmith.sources.rows import column_of
from recordsmith.sources.stages.class_files import told_apart
from recordsmith.sources.tables.columns import is_wanted
from recordsmith.sources.tree.files import Tree
from recordsmith.storage import Entry
from recordsmith.text import nfc

_Item = dict[str, Any]
_AT_ONCE = 256
_BY_ID = "annotation id"
_ANGLES = ("rotation", "angle", "theta")
_MAY_TURN = frozenset({*_ANGLES, "attributes"})
_LEFT_OUT = {"segmentation": "instance masks", "keypoints": "keypoints"}


class Document(NamedTuple):
    file: Entry
    annotations: Annotations
    categories: dict[str, str]
    keys: list[str]
    """The images have these keys, which the user can choose as columns."""
    orphans: list[Skipped]
    left_out: set[str]
    has_boxes: bool
    is_unannotated: bool
    """Its images are there to be predicted, or show nothing."""


def read_document(tree: Tree, file: Entry, split: str, context: Context) -> Document:
    """Read a file, whose lists may come in any order."""
    where, categories = tree.shown(file.name), dict[str, str]()
    images, boxes = _Images(file.name, split, context), _Boxes(where)
    for key, items in _batches(tree, file):
        if key == "annotations":
            boxes.add(items)
        elif key == "images":
            images.add(items)
        else:
            _add_categories(categories, items, where)
    # Roboflow's category 0 has no boxes, and often repeats the name of another.
    if "0" not in boxes.category_ids and [*categories.values()].count(categories.get("0", "")) > 1:
        del categories["0"]
    categories = told_apart(categories, context)
    annotations, orphans = boxes.handed_to(images, categories)
    settle_units(annotations, context)
    context.describe(TURNED if boxes.turned else "")
    is_unannotated = bool(images.all) and not boxes.image_ids
    return Document(
        file,
        annotations,
        categories,
        [*images.keys],
        orphans,
        boxes.left_out,
        boxes.has_any,
        is_unannotated,
    )


def _batches(tree: Tree, file: Entry) -> Iterator[tuple[str, list[_Item]]]:
    """Yield the images, annotations and categories some at a time, with the key of their list."""
    where, head = tree.shown(file.name), tree.reader.read([file], 4)[0]
    with tree.reader.open(file) as stream:
        for key, pairs in groupby(list_items(stream, head, where), itemgetter(0)):
            rest, done = map(itemgetter(1), pairs), 0
            while key in ("images", "annotations", "categories") and (
                items := [*islice(rest, _AT_ONCE)]
            ):
                if not all(are_objects := [isinstance(item, dict) for item in items]):
                    position = done + are_objects.index(False) + 1
                    raise DataError(f"{where}: item {position} of '{key}' is no JSON object")
                done += len(items)
                yield key, items


def _add_categories(categories: dict[str, str], items: list[_Item], where: str) -> None:
    for item in items:
        key = _key(item.get("id"))
        name = nfc(_text(item.get("name")).strip()) or key
        if categories.setdefault(key, name) != name:
            raise DataError(
                f"{where}: the categories '{categories[key]}' and '{name}' have one id, {key}"
            )


class _Images:
    def __init__(self, file: str, split: str, context: Context) -> None:
        self.file, self._split = file, split
        self._is_column = cache(partial(is_wanted, options=context.options))
        self.all: list[Annotation] = []
        self.by_id: dict[str, int] = {}
        self.keys: dict[str, None] = {}

    def add(self, items: list[_Item]) -> None:
        keys = dict.fromkeys(chain.from_iterable(items))
        self.keys |= keys
        columns = [*filter(self._is_column, keys)]
        for item in items:
            key, path = _key(item.get("id")), item.get("file_name") or item.get("coco_url")
            size = stated_size(item.get("height"), item.get("width"))
            image = Annotation(_text(path), self.file, self._split, size)
            image.id = int(key) if key.isdecimal() and len(key) < 19 else -1
            if columns:
                image.cells = {name: _text(item[name]) for name in columns if name in item}
            self.all.append(image)
            if not (key and path):
                image.reject(f"{self.file}: image {len(self.all)} lacks file_name or id")
            if (first := self.all[self.by_id.setdefault(key, len(self.all) - 1)]) is not image:
                for one in first, image:
                    one.reject(f"{self.file}: {first.path} and {image.path} both have the id {key}")


class _Boxes:
    """Collects the boxes as columns. Each id of an image or a category gets a running number."""

    def __init__(self, where: str) -> None:
        self._where, self._counted_by, self._count = where, _BY_ID, 0
        self.image_ids = defaultdict[str, int](count().__next__)
        self.category_ids = defaultdict[str, int](count().__next__)
        self._ids, self._boxes = [np.empty((2, 0), np.int64)], [blank_boxes(0)]
        self.left_out: set[str] = set()
        self.turned: set[str] = set()
        """The images of these ids have rotated boxes."""
        self.has_any = False

    def add(self, items: list[_Item]) -> None:
        keys = set[str]().union(*items)
        self.has_any |= "bbox" in keys or "segmentation" in keys
        self.left_out |= {_LEFT_OUT[key] for key in keys & {*_LEFT_OUT} if any(_column(items, key))}
        images = [self.image_ids[_key(item.get("image_id"))] for item in items]
        categories = [self.category_ids[_key(item.get("category_id"))] for item in items]
        self._ids.append(np.array([images, categories]))
        places = self._places(_column(items, "id"))
        corners = self._corners(items, places)
        areas = np.array(numbers([item.get("area", 0) for item in items]))
        areas[~((areas > 0) & (areas < 1e30))] = np.nan
        stated = [_attributes(item) | item for item in items] if "attributes" in keys else items
        flags = _flags(items, "iscrowd"), _flags(stated, "difficult"), _flags(stated, "truncated")
        self._boxes.append(box_array(corners, places, flags, areas))

    def _places(self, ids: list[Any]) -> list[int]:
        """Return what messages call each box: its id, or its position once any lacks an id."""
        first, self._count = self._count + 1, self._count + len(ids)
        if self._counted_by == _BY_ID and all(isinstance(n, int) and abs(n) < 2**63 for n in ids):
            return ids
        self._counted_by = "annotation"
        return [*range(first, self._count + 1)]

    def _corners(self, items: list[_Item], places: list[int]) -> Array:
        bboxes = _column(items, "bbox")
        fours = (one if isinstance(one, list) and len(one) == 4 else NO_BOX for one in bboxes)
        stated = np.reshape(numbers([*chain.from_iterable(fours)]), (-1, 4))
        corners = corners_of(box_of_size, stated.T)
        is_plain = (stated[:, 2] > 0) & [*map(_MAY_TURN.isdisjoint, items)]
        for row in np.flatnonzero(~is_plain).tolist():
            corners[row] = self._unusual_corners(items[row], places[row])
        return corners

    def _unusual_corners(self, item: _Item, place: int) -> Box:
        """Return the box of an annotation that may be rotated, or have only an outline."""
        bbox = item["bbox"] if isinstance(item.get("bbox"), list) else []
        has_angle = len(bbox) == 5 or any(is_angle(item.get(key)) for key in _ANGLES)
        if (outline := item.get("segmentation")) and (has_angle or len(bbox) != 4 or not any(bbox)):
            box = box_of_outline(outline)
        elif has_angle:
            where = f"{self._where}, {self._counted_by} {place}"
            raise DataError(f"{where}: the box has an angle", advice=UNKNOWN_ANGLE)
        else:
            box = box_of_size(*numbers(bbox)) if len(bbox) == 4 else NO_BOX
        if not is_angle(degrees := _attributes(item).get("rotation")):
            return box
        self.turned.add(_key(item.get("image_id")))
        return box_around_turned(box, number(degrees))

    def handed_to(
        self, images: _Images, categories: dict[str, str]
    ) -> tuple[Annotations, list[Skipped]]:
        """Give the boxes to their images. Each id that no image has becomes a bad image."""
        (image_ids, category_ids), boxes = np.hstack(self._ids), np.concatenate(self._boxes)
        if self._counted_by != _BY_ID:
            boxes["place"] = np.arange(1, len(boxes) + 1)
        image_keys, category_keys = [*self.image_ids], [*self.category_ids]
        names = [categories.get(key, "") if categories else key for key in category_keys]
        owners = np.array([images.by_id.get(key, -1) for key in image_keys], np.int64)[image_ids]
        is_sound = (owners >= 0) & np.array([*map(bool, names)], bool)[category_ids]
        orphans: dict[str, Skipped] = {}
        for row in np.flatnonzero(~is_sound).tolist():
            at, key = (
                f"{images.file}, {self._counted_by} {boxes['place'][row]}",
                image_keys[image_ids[row]],
            )
            if owners[row] < 0:
                why = f"{at}: no image has the id {key}" if key else f"{at} has no image_id"
                orphans.setdefault(key, Skipped(f"{images.file}#{key}", why))
            else:
                category = category_keys[category_ids[row]]
                images.all[owners[row]].reject(f"{at}: no category has the id '{category}'")
        for key in self.image_ids.keys() & images.by_id.keys():
            image = images.all[images.by_id[key]]
            image.counted_by, image.may_overshoot = self._counted_by, key in self.turned
        annotations = Annotations(images.all, owners, column_of(names)[category_ids], boxes)
        return annotations.where(is_sound), [*orphans.values()]


def _column(items: list[_Item], key: str) -> list[Any]:
    return [item.get(key) for item in items]


def _flags(items: list[_Item], key: str) -> list[bool]:
    return [key in item and is_set(item[key]) for item in items]


def _attributes(item: _Item) -> _Item:
    """Return the further keys that CVAT gives an annotation."""
    return found if isinstance(found := item.get("attributes"), dict) else {}


def _key(value: Any) -> str:
    """Return an id as text, so that 7, 7.0 and "7" are the same."""
    if isinstance(value, int):
        return str(value)
    return _text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _text(value: Any) -> str:
    """Return a value as text, without the lone surrogates that JSON allows but UTF-8 does not."""
    return "" if value is None else str(value).encode(errors="replace").decode()
