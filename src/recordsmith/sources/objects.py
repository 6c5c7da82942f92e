"""Holds the boxes of a source as its files state them. `Source.target` has their labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from recordsmith.images.types import Array
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import FLAG_KEYS

BOX = np.dtype(
    [
        ("corners", np.float64, 4),  # ymin, xmin, ymax, xmax
        ("area", np.float32),  # In pixels, of the object itself; NaN where that is not stated.
        *((flag, np.int8) for flag in FLAG_KEYS),
        ("place", np.int64),  # Its line or its id.
    ]
)
IMAGE = np.dtype(
    [
        ("id", np.int64),  # −1 for none.
        ("size", np.int64, 2),  # The height and width that are stated; 0 for none.
        ("in_pixels", bool),  # Or else the corners are fractions.
        ("is_as_stored", bool),  # The boxes are known to ignore the file's orientation.
        ("may_overshoot", bool),  # A box whose centre is in the image is clipped to it.
        ("where", object),  # What goes before a box's place in a message: "a.xml, line".
    ]
)


@dataclass(frozen=True)
class Objects:
    images: Array
    """This has an `IMAGE` for each item."""
    boxes: Lists
    """This has a `BOX` for each of an item's labels."""

    @classmethod
    def of(cls, images: Array, boxes: Array, counts: Any) -> "Objects":
        return cls(images, Lists.of_lengths("unset", boxes, counts))

    @classmethod
    def none(cls, count: int) -> "Objects":
        return cls.of(blank_images(count), blank_boxes(0), np.zeros(count))

    @classmethod
    def joined(cls, parts: Sequence["Objects"]) -> "Objects":
        images = np.concatenate([part.images for part in parts])
        return cls(images, Lists.joined([part.boxes for part in parts]))

    def take(self, numbers: Array) -> "Objects":
        return Objects(self.images[numbers], self.boxes.take(numbers))

    def where(self, is_kept: Array) -> "Objects":
        return replace(self, boxes=self.boxes.where(is_kept))

    def contents(self) -> Iterable[bytes]:
        """Yield bytes that identify the boxes, for a digest."""
        yield from (self.images[name].tobytes() for name in ("size", "in_pixels", "is_as_stored"))
        yield self.boxes.values.tobytes()


def blank_images(count: int) -> Array:
    images = np.zeros(count, IMAGE)
    images["id"], images["where"] = -1, ""
    return images


def blank_boxes(count: int) -> Array:
    boxes = np.zeros(count, BOX)
    boxes["area"] = np.nan
    return boxes
