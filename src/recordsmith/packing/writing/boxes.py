"""The boxes of one image: checked, moved with its picture, and encoded as features."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from recordsmith.images.geometry import Box, Size, Transform
from recordsmith.images.types import BadImage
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


class Annotation(NamedTuple):
    """Of one image."""

    size: Size
    in_pixels: bool
    is_as_stored: bool
    where: str
    labels: Sequence[int]
    texts: Sequence[bytes]
    boxes: Sequence[tuple[Any, ...]]
    """The corners, the area, the flags and the place of each."""


class FittedBoxes(NamedTuple):
    features: bytes
    kept: int
    conversions: Counter[str]
    bad: list[str]
    """Where each bad box is stated, and what is wrong with it."""


def annotations(objects: Objects, features: Mapping[str, Lists]) -> Iterator[Annotation]:
    values, images = objects.boxes.values, objects.images
    columns = (values[name].tolist() for name in ("corners", "area", *FLAG_KEYS, "place"))
    boxes, bounds = [*zip(*columns, strict=True)], objects.boxes.bounds.tolist()
    return map(
        Annotation,
        map(tuple, images["size"].tolist()),
        *(images[name].tolist() for name in ("in_pixels", "is_as_stored", "where")),
        features[OBJECT_LABEL_KEY].rows(),
        features[OBJECT_TEXT_KEY].rows(),
        map(boxes.__getitem__, map(slice, bounds, bounds[1:])),
    )


def fit_boxes(annotation: Annotation, transform: Transform) -> FittedBoxes:
    """Raises BadImage if the boxes were drawn on a picture of another size."""
    is_upright = _is_upright(annotation, transform)
    height, width = transform.upright if is_upright else transform.stored
    conversions: Counter[str] = Counter()
    rows, bad = [], []
    down, across = (height, width) if annotation.in_pixels else (1, 1)
    pixels = math.prod(transform.size)
    stated = zip(annotation.labels, annotation.texts, annotation.boxes, strict=True)
    for label, text, (corners, area, *flags, place) in stated:
        top, left, bottom, right = corners
        whole = top / down, left / across, bottom / down, right / across
        if not (0 <= whole[0] < whole[2] <= 1 and 0 <= whole[1] < whole[3] <= 1):
            if fault := _fault(whole, height, width):
                shown = f" (x {left:g} to {right:g}, y {top:g} to {bottom:g})"
                bad.append(
                    f"{annotation.where} {place}: the box{shown * (fault != _NO_NUMBERS)} {fault}"
                )
                conversions[DROPPED] += 1
                continue
            if min(whole) < -_ROUNDING or max(whole) > 1 + _ROUNDING:
                conversions[CLIPPED] += 1
            whole = _clipped(whole)
        seen = transform.moved(whole, is_upright=is_upright)
        seen = seen if seen is whole else _clipped(seen)
        if seen[2] - seen[0] < _ROUNDING or seen[3] - seen[1] < _ROUNDING:
            conversions[CUT_AWAY] += 1
            continue
        # An outline covers the same share of its box as before.
        share = 1 if math.isnan(area) else area / (_area(whole) * height * width)
        rows.append((label, text, *seen, share * _area(seen) * pixels, *flags))
    return FittedBoxes(_features(rows), len(rows), conversions, bad)


def _is_upright(annotation: Annotation, transform: Transform) -> bool:
    stated = annotation.size
    if annotation.is_as_stored or not all(stated) or stated == transform.upright:
        return not annotation.is_as_stored
    if stated != transform.stored:
        height, width = transform.upright
        raise BadImage(
            f"is {width} wide and {height} high, but {annotation.where.rpartition(',')[0]} "
            f"says {stated[1]} and {stated[0]}"
        )
    return False


def _fault(box: Box, height: int, width: int) -> str | None:
    top, left, bottom, right = box
    if not math.isfinite(top + left + bottom + right):
        return _NO_NUMBERS
    if top > bottom or left > right:
        return "has a minimum above its maximum"
    if top == bottom or left == right:
        return "is empty"
    is_outside = min(bottom, right) <= 0 or max(top, left) >= 1
    for low, high, side in (top, bottom, height), (left, right, width):
        is_outside |= max(-low, high - 1) > max(_OVERSHOOT, 1 / side) + _ROUNDING
    return (
        f"reaches outside the image, which is {width} wide and {height} high"
        if is_outside
        else None
    )


def _clipped(box: Box) -> Box:
    top, left, bottom, right = box
    return max(0.0, top), max(0.0, left), min(1.0, bottom), min(1.0, right)


def _area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


_COLUMNS = (
    (OBJECT_LABEL_KEY, "int64"),
    (OBJECT_TEXT_KEY, "bytes"),
    *((key, "float") for key in (*BOX_KEYS, AREA_KEY)),
    *((key, "int64") for key in FLAG_KEYS.values()),
)


def _features(rows: Sequence[tuple[Any, ...]]) -> bytes:
    columns = zip(*rows, strict=True) if rows else [()] * len(_COLUMNS)
    return b"".join(feature(*key, values) for key, values in zip(_COLUMNS, columns, strict=True))
