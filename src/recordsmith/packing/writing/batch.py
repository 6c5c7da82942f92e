"""Defines the batch that a worker encodes: some items, and all that their records will hold."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recordsmith.images.pipeline import EncodedImage
from recordsmith.images.settings import ImageSettings
from recordsmith.options import CLASSIFICATION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import StoredSchema
from recordsmith.sources.items import Items
from recordsmith.sources.objects import Objects
from recordsmith.sources.tree.cache import Cached
from recordsmith.sources.tree.files import Numbers


class EncodeSettings(NamedTuple):
    image: ImageSettings
    max_pixels: int
    max_bytes: int
    schema: StoredSchema = StoredSchema()
    is_copy: bool = False
    """Other people's records are copied whole, and `image` only serves to look at them."""
    one_hot_depth: int | None = None
    """The one-hot labels of copied records are to have this length."""


class EncodedAnnotation(NamedTuple):
    """The boxes or the mask of one image."""

    features: bytes
    boxes: int = 0
    conversions: Sequence[str] = ()
    bad_boxes: Sequence[str] = ()
    """Each says where a bad box is stated, and what is wrong with it."""


AnnotationEncoder = Callable[[EncodedImage], EncodedAnnotation]
"""An encoder moves one image's annotation as its picture was moved, or raises BadImage."""


@dataclass(frozen=True)
class ItemBatch:
    items: Items
    numbers: Numbers
    labels: Numbers
    features: Mapping[str, Lists]
    """This is all that the records hold beside their images and `labels`."""
    encode_settings: EncodeSettings
    objects: Objects | None = None
    mask_values: Lists | None = None
    cached: Cached | None = None
    """This has the images that the search for look-alikes has encoded already."""

    def take(self, places: Numbers) -> "ItemBatch":
        items, numbers, labels = self.items.take(places), self.numbers[places], self.labels[places]
        features = {key: lists.take(places) for key, lists in self.features.items()}
        objects = self.objects and self.objects.take(places)
        values = self.mask_values and self.mask_values.take(places)
        settings, cached = self.encode_settings, self.cached and self.cached.take(places)
        return ItemBatch(items, numbers, labels, features, settings, objects, values, cached)

    def beside_images(self) -> Iterable[tuple[int | None, bytes, bytes]]:
        """Return each record's label, its source's name, and its encoded further features."""
        count, has_label = len(self.items), self.encode_settings.schema.task == CLASSIFICATION
        labels: Sequence[int | None] = self.labels.tolist() if has_label else [None] * count
        encoded = self._encoded.values()
        further = map(b"".join, zip(*encoded, strict=True)) if encoded else [b""] * count
        return zip(labels, self.items.sources(), further, strict=True)

    def further_with(self, number: int, carried: Mapping[str, bytes]) -> bytes:
        """Encode a record's further features, with `carried` ones where the plan has none."""
        return b"".join(
            carried[key]
            if key in carried and lists.is_empty_at(number)
            else self._encoded[key][number]
            for key, lists in self._plain.items()
        )

    @cached_property
    def _encoded(self) -> dict[str, list[bytes]]:
        return {key: lists.encoded(key) for key, lists in self._plain.items()}

    @cached_property
    def _plain(self) -> Mapping[str, Lists]:
        """Return the features that are not encoded as part of the boxes or the mask."""
        own = self.encode_settings.schema.target_kinds if self.objects or self.mask_values else ()
        return {key: lists for key, lists in self.features.items() if key not in own}


def batch_places(sizes: Numbers, most: int, most_bytes: float) -> Iterator[Numbers]:
    """Yield the places of batches that hold up to `most` items and `most_bytes`."""
    for start in range(0, len(sizes), most):
        stop = min(start + most, len(sizes))
        while start < stop:
            count = max(1, int((sizes[start:stop].cumsum() <= most_bytes).sum()))
            yield np.arange(start, start + count)
            start += count
