"""Finds the box around one of COCO's outlines: polygons, or a mask in run lengths."""

from itertools import accumulate
from typing import Any, TypeGuard

from recordsmith.images.geometry import Box
from recordsmith.sources.annotations import NO_BOX, box_around, numbers

_MOST_BITS = 60


def box_of_outline(outline: Any) -> Box:
    if isinstance(outline, dict):
        return _around_runs(outline.get("size"), outline.get("counts"))
    if not isinstance(outline, list):
        return NO_BOX
    polygons = outline if all(isinstance(one, list) for one in outline) else [outline]
    return box_around(numbers([value for polygon in polygons for value in polygon]))


def _around_runs(size: Any, counts: Any) -> Box:
    """Return the box around a mask's runs, which go down each column and begin with background."""
    runs = _unpacked(counts) if isinstance(counts, str) else counts
    if not (_are_counts(size) and _are_counts(runs)):
        return NO_BOX
    if len(size) != 2 or sum(runs) != size[0] * size[1]:
        return NO_BOX
    height, ends, points = size[0], [*accumulate(runs)], list[float]()
    for start, end in zip(ends[::2], ends[1::2], strict=False):
        if start < end:
            (left, top), (right, bottom) = divmod(start, height), divmod(end - 1, height)
            if left < right:  # The run leaves at the bottom, and comes back at the top.
                top, bottom = 0, height - 1
            points += left, top, right + 1, bottom + 1
    return box_around(points)


def _are_counts(values: Any) -> TypeGuard[list[int]]:
    return isinstance(values, list) and all(
        isinstance(value, int) and 0 <= value < 2**_MOST_BITS for value in values
    )


def _unpacked(text: str) -> list[int] | None:
    """Read runs that are written with five bits in each letter, the lowest first.

    A sixth bit says that more follow. From the fourth run on, the number is the signed difference
    from the last run of the same kind.
    """
    runs, value, bits = list[int](), 0, 0
    for letter in text:
        has_more, digit = divmod(ord(letter) - ord("0"), 32)
        if has_more not in (0, 1) or bits > _MOST_BITS:
            return None
        value, bits = value + (digit << bits), bits + 5
        if not has_more:
            signed = value - (1 << bits) if digit >= 16 else value
            runs.append(signed + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs
