"""Checks one image's boxes, moves them with its picture, and encodes them as features."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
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
_NO_NUMBERS = "is not made of four numbers"
_SPECK = "lies within the first pixel, as fractions would"
_LONGEST_SIDE = 1.5
"""A box that may overshoot is at most so many times as long as its image."""


class StatedBoxes(NamedTuple):
    """The boxes of one image, as the source has them. See `objects.IMAGE` and `objects.BOX`."""

    size: Size
    in_pixels: bool
    is_as_stored: bool
    may_overshoot: bool
    where: str
    labels: Sequence[int]
    texts: Sequence[bytes]
    boxes: Sequence[tuple[Any, ...]]
    """Each box has its corners, its area, its flags and its place."""


def box_encoders(objects: Objects, features: Mapping[str, Lists]) -> Iterator[AnnotationEncoder]:
    def encoded(stated: StatedBoxes, image: EncodedImage) -> EncodedAnnotation:
        return encode_boxes(stated, image.transform)

    return (partial(encoded, stated) for stated in stated_boxes(objects, features))


def stated_boxes(objects: Objects, features: Mapping[str, Lists]) -> Iterator[StatedBoxes]:
    values, images = objects.boxes.values, objects.images
    columns = (values[name].tolist() for name in ("corners", "area", *FLAG_KEYS, "place"))
    boxes = [*zip(*columns, strict=True)]
    return map(
        StatedBoxes,
        map(tuple, images["size"].tolist()),
        *(
            images[name].tolist()
            for name in ("in_pixels", "is_as_stored", "may_overshoot", "where")
        ),
        features[OBJECT_LABEL_KEY].rows(),
        features[OBJECT_TEXT_KEY].rows(),
        (boxes[start:end] for start, end in pairwise(objects.boxes.bounds.tolist())),
    )


def encode_boxes(stated: StatedBoxes, transform: Transform) -> EncodedAnnotation:
    """Encode one image's boxes. Raise BadImage if they are for a picture of another size."""
    is_upright = _is_upright(stated, transform)
    height, width = transform.upright if is_upright else transform.stored
    conversions: Counter[str] = Counter()
    rows, bad = [], []
    down, across = (height, width) if stated.in_pixels else (1, 1)
    pixels = math.prod(transform.size)
    boxes = zip(stated.labels, stated.texts, stated.boxes, strict=True)
    for label, text, (corners, area, *flags, place) in boxes:
        top, left, bottom, right = corners
        whole = top / down, left / across, bottom / down, right / across
        is_speck = stated.in_pixels and bottom <= 1 and right <= 1 and 0 < _area(corners) < 1
        if is_speck or not (0 <= whole[0] < whole[2] <= 1 and 0 <= whole[1] < whole[3] <= 1):
            if fault := _SPECK if is_speck else _fault(whole, height, width, stated.may_overshoot):
                span = f" (x {left:g} to {right:g}, y {top:g} to {bottom:g})"
                shown = "" if fault == _NO_NUMBERS else span
                bad.append(f"{stated.where} {place}: the box{shown} {fault}")
                conversions[DROPPED] += 1
                continue
            if min(whole) < -_ROUNDING or max(whole) > 1 + _ROUNDING:
                conversions[CLIPPED] += 1
            whole = _clipped(whole)
        seen = transform.moved(whole, is_upright=is_upright)
        seen = seen if seen is whole else _clipped(seen)
        top, left, bottom, right = seen
        if bottom - top < _ROUNDING or right - left < _ROUNDING:
            conversions[CUT_AWAY] += 1
            continue
        # An outline covers the same share of its box as before.
        share = 1 if math.isnan(area) else area / (_area(whole) * height * width)
        rows.append((label, text, *seen, share * _area(seen) * pixels, *flags))
    return EncodedAnnotation(_features(rows), len(rows), conversions, bad)


def _is_upright(stated: StatedBoxes, transform: Transform) -> bool:
    """Return whether the boxes belong to the upright picture, as they do unless their
    size differs.
    """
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


def _fault(box: Box, height: int, width: int, may_overshoot: bool) -> str | None:
    top, left, bottom, right = box
    if not math.isfinite(top + left + bottom + right):
        return _NO_NUMBERS
    if top > bottom or left > right:
        return "has a minimum above its maximum"
    if top == bottom or left == right:
        return "is empty"
    is_outside = min(bottom, right) <= 0 or max(top, left) >= 1
    for low, high, side in (top, bottom, height), (left, right, width):
        is_centred = may_overshoot and 0 <= low + high <= 2 and high - low <= _LONGEST_SIDE
        is_outside |= not is_centred and max(-low, high - 1) > max(_OVERSHOOT, 1 / side) + _ROUNDING
    if is_outside:
        return f"reaches outside the image, which is {width} wide and {height} high"
    return None


def _clipped(box: Box) -> Box:
    top, left, bottom, right = box
    return max(0.0, top), max(0.0, left), min(1.0, bottom), min(1.0, right)


def _area(box: Box) -> float:
    top, left, bottom, right = box
    return (bottom - top) * (right - left)


_COLUMNS = (
    (OBJECT_LABEL_KEY, "int64"),
    (OBJECT_TEXT_KEY, "bytes"),
    *((key, "float") for key in (*BOX_KEYS, AREA_KEY)),
    *((key, "int64") for key in FLAG_KEYS.values()),
)


def _features(rows: Sequence[tuple[Any, ...]]) -> bytes:
    columns = zip(*rows, strict=True) if rows else [()] * len(_COLUMNS)
    return b"".join(feature(*key, values) for key, values in zip(_COLUMNS, columns, strict=True))
