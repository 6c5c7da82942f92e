"""Checks one image's boxes, moves them with its picture, and encodes them as features."""

import math
import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

from recordsmith.images.geometry import Box, Size, Transform
from recordsmith.images.pipeline import EncodedImage
from recordsmith.images.types import BadImage
from recordsmith.packing.writing.batch import AnnotationEncoder, EncodedAnnotation
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import (
    AREA_KEY,
    BOX_KEYS,
    FLAG_KEYS,
    OBJECT_LABEL_KEY,
    OBJECT_TEXT_KEY,
)
from recordsmith.sources.objects import Objects
from recordsmith.tfrecord.wire import feature

CLIPPED, CUT_AWAY, DROPPED = "box-clipped", "box-cropped-away", "bad-box-dropped"
_OVERSHOOT = 0.01
_ROUNDING = 1e-6
_LONGEST_SIDE = 1.5
"""A box that may overshoot is at most so many times as long as its image."""


class StatedBoxes(NamedTuple):
    """Holds the boxes of one image as the source has them. `objects.IMAGE` explains the fields."""

    size: Size
    in_pixels: bool
    is_as_stored: bool
    may_overshoot: bool
    where: str
    boxes: Sequence[tuple[Any, ...]]
    """Each box has its label, its class's name, its corners, its area, its flags and its place."""


class MovedBoxes(NamedTuple):
    """Holds the boxes that a record gets, and tells what became of the others."""

    rows: Sequence[tuple[Any, ...]]
    """Each box has its label, its class's name, its flags, its four corners and its area."""
    conversions: Sequence[str]
    bad_boxes: Sequence[str]

    def outcome(self, features: bytes) -> EncodedAnnotation:
        return EncodedAnnotation(features, len(self.rows), self.conversions, self.bad_boxes)


def box_encoders(objects: Objects, features: Mapping[str, Lists]) -> Iterator[AnnotationEncoder]:
    def encoded(stated: StatedBoxes, image: EncodedImage) -> EncodedAnnotation:
        moved = move_boxes(stated, image.transform)
        return moved.outcome(_features(moved.rows))

    return (partial(encoded, stated) for stated in stated_boxes(objects, features))


def stated_boxes(objects: Objects, features: Mapping[str, Lists]) -> Iterator[StatedBoxes]:
    values, images = objects.boxes.values, objects.images
    labels, texts = (features[key].values.tolist() for key in (OBJECT_LABEL_KEY, OBJECT_TEXT_KEY))
    corners, areas, flags, places = (
        values[field].tolist() for field in ("corners", "area", [*FLAG_KEYS], "place")
    )
    boxes = [*zip(labels, texts, corners, areas, flags, places, strict=True)]
    return map(
        StatedBoxes,
        map(tuple, images["size"].tolist()),
        *(images[name].tolist() for name in StatedBoxes._fields[1:-1]),
        (boxes[start:end] for start, end in pairwise(objects.boxes.bounds.tolist())),
    )


def move_boxes(stated: StatedBoxes, transform: Transform) -> MovedBoxes:
    """Check and move one image's boxes, or raise BadImage if they are for another size."""
    is_upright = _is_upright(stated, transform)
    height, width = transform.upright if is_upright else transform.stored
    down, across = (height, width) if stated.in_pixels else (1, 1)
    is_turned = is_upright != transform.is_turned and transform.orientation != 1
    is_moved, pixels = is_turned or transform.scaled != transform.size, math.prod(transform.size)
    rows, bad, conversions = [], [], []
    for label, text, corners, area, flags, place in stated.boxes:
        top, left, bottom, right = corners
        is_tiny = stated.in_pixels and bottom <= 1 and right <= 1
        whole = top, left, bottom, right = top / down, left / across, bottom / down, right / across
        if is_tiny or not (0 <= top < bottom <= 1 and 0 <= left < right <= 1):
            if fault := _fault(stated, corners, whole, height, width):
                bad.append(f"{stated.where} {place}: the box {fault}")
                conversions.append(DROPPED)
                continue
            if min(whole) < -_ROUNDING or max(whole) > 1 + _ROUNDING:
                conversions.append(CLIPPED)
            whole = top, left, bottom, right = _clipped(whole)
        if is_moved:
            top, left, bottom, right = _clipped(transform.moved(whole, is_upright=is_upright))
        if bottom - top < _ROUNDING or right - left < _ROUNDING:
            conversions.append(CUT_AWAY)
            continue
        # An outline covers the same share of its box as before.
        share = 1 if math.isnan(area) else area / (_area(whole) * height * width)
        area = share * ((bottom - top) * (right - left)) * pixels
        rows.append((label, text, flags, top, left, bottom, right, area))
    return MovedBoxes(rows, conversions, bad)


def _is_upright(stated: StatedBoxes, transform: Transform) -> bool:
    """Return whether the boxes are for the upright picture, as they are if their size fits it."""
    if stated.is_as_stored:
        return False
    if not all(stated.size) or stated.size == transform.upright:
        return True
    if stated.size == transform.stored:
        return False
    (height, width), (stated_height, stated_width) = transform.upright, stated.size
    raise BadImage(
        f"is {width} wide and {height} high, but {stated.where.rpartition(',')[0]} "
        f"says {stated_width} and {stated_height}"
    )


def _fault(stated: StatedBoxes, corners: Box, whole: Box, height: int, width: int) -> str:
    """Say what makes a box unusable, or return ''. `whole` has its corners as fractions."""
    top, left, bottom, right = corners
    span = f"(x {left:g} to {right:g}, y {top:g} to {bottom:g})"
    if stated.in_pixels and bottom <= 1 and right <= 1 and 0 < _area(corners) < 1:
        return f"{span} lies within the first pixel, as fractions would"
    if not math.isfinite(sum(whole)):
        return "is not made of four numbers"
    top, left, bottom, right = whole
    if top > bottom or left > right:
        return f"{span} has a minimum above its maximum"
    if top == bottom or left == right:
        return f"{span} is empty"
    sides = (top, bottom, height), (left, right, width)
    if any(_is_outside(*side, stated.may_overshoot) for side in sides):
        return f"{span} reaches outside the image, which is {width} wide and {height} high"
    return ""


def _is_outside(low: float, high: float, pixels: int, may_overshoot: bool) -> bool:
    """Return whether one side of a box reaches too far beyond a side of so many pixels."""
    if high <= 0 or low >= 1:
        return True
    is_centred = may_overshoot and 0 <= low + high <= 2 and high - low <= _LONGEST_SIDE
    return not is_centred and max(-low, high - 1) > max(_OVERSHOOT, 1 / pixels) + _ROUNDING


def _clipped(box: Box) -> Box:
    top, left, bottom, right = box
    return max(0.0, top), max(0.0, left), min(1.0, bottom), min(1.0, right)


def _area(box: Box) -> float:
    top, left, bottom, right = box
    return (bottom - top) * (right - left)


def _features(rows: Sequence[tuple[Any, ...]]) -> bytes:
    labels, texts, flags, *floats = zip(*rows, strict=True) if rows else [()] * 8
    parts = [feature(OBJECT_LABEL_KEY, "int64", labels), feature(OBJECT_TEXT_KEY, "bytes", texts)]
    pack, openings = _float_layout(len(rows))
    for opening, values in zip(openings, floats, strict=True):
        parts += opening, pack(*values)
    return b"".join(parts) + _flag_features(flags)


@lru_cache(maxsize=256)
def _float_layout(count: int) -> tuple[Callable[..., bytes], list[bytes]]:
    """Return how to pack so many floats, and what goes before them in each list of floats."""
    features = (feature(key, "float", [0] * count) for key in (*BOX_KEYS, AREA_KEY))
    return struct.Struct(f"<{count}f").pack, [one[: len(one) - 4 * count] for one in features]


@lru_cache(maxsize=256)
def _flag_features(flags: Sequence[tuple[int, ...]]) -> bytes:
    """Encode each flag of all the boxes. Few are ever set, so the same lists recur."""
    keys = enumerate(FLAG_KEYS.values())
    return b"".join(feature(key, "int64", [box[n] for box in flags]) for n, key in keys)
