"""A batch of items to framed records."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
import xxhash

from recordsmith.dataset.manifest import Skipped
from recordsmith.images.pipeline import EncodedImage, leaves_unchanged
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage
from recordsmith.options import CLASSIFICATION, Shape
from recordsmith.packing.boxes import FittedBoxes, annotations, fit_boxes
from recordsmith.schema.lists import Lists
from recordsmith.schema.record import Head, framed, head_of
from recordsmith.schema.stored import StoredSchema
from recordsmith.sources.items import Items
from recordsmith.sources.joined_items import parts_of
from recordsmith.sources.objects import Objects
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import byte_size, from_bytes
from recordsmith.tfrecord.framing import OVERHEAD
from recordsmith.workers import Context

HELD_BYTES = 32 << 20
"""A batch is meant to be far smaller. This much of files or of records ends it early."""


class EncodeSettings(NamedTuple):
    settings: ImageSettings
    max_pixels: int
    max_bytes: int
    schema: StoredSchema = StoredSchema()
    is_copy: bool = False
    """Other people's records are copied whole, and `settings` only serve to look at them."""
    one_hot_depth: int | None = None
    """Of their labels, where that must change."""


@dataclass(frozen=True)
class ItemBatch:
    items: Items
    numbers: Numbers
    labels: Numbers
    features: Mapping[str, Lists]
    """All that the records hold beside their images and `labels`."""
    encode_settings: EncodeSettings
    objects: Objects | None = None
    mask_values: Lists | None = None

    def take(self, places: Numbers) -> "ItemBatch":
        items, numbers, labels = self.items.take(places), self.numbers[places], self.labels[places]
        features = {key: lists.take(places) for key, lists in self.features.items()}
        objects = self.objects and self.objects.take(places)
        values = self.mask_values and self.mask_values.take(places)
        return ItemBatch(items, numbers, labels, features, self.encode_settings, objects, values)

    def beside_images(self) -> Iterable[tuple[int | None, bytes, bytes]]:
        """Each record's label, its source's name, and its further features."""
        count, has_label = len(self.items), self.encode_settings.schema.task == CLASSIFICATION
        labels: Sequence[int | None] = self.labels.tolist() if has_label else [None] * count
        encoded = self._encoded.values()
        further = map(b"".join, zip(*encoded, strict=True)) if encoded else [b""] * count
        return zip(labels, self.items.sources(), further, strict=True)

    def further_with(self, number: int, carried: Mapping[str, bytes]) -> bytes:
        """What a record brings with it fills the features that the plan has no value for."""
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
        """Without the classes of boxes and masks, which are encoded with those."""
        own = self.encode_settings.schema.target_kinds if self.objects or self.mask_values else ()
        return {key: lists for key, lists in self.features.items() if key not in own}


def runs(sizes: Numbers, most: int, most_bytes: float) -> Iterator[Numbers]:
    """The places of `most` items at a time; of fewer where they would pass `most_bytes`."""
    for start in range(0, len(sizes), most):
        stop = min(start + most, len(sizes))
        while start < stop:
            count = max(1, int((sizes[start:stop].cumsum() <= most_bytes).sum()))
            yield np.arange(start, start + count)
            start += count


@dataclass
class EncodeStats:
    """What has become of some items. Adding two gives that of all of them."""

    records: int = 0
    content_sum: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    conversions: Counter[str] = field(default_factory=Counter)
    extremes: list[Shape] = field(default_factory=list)
    """The least and the greatest of each side; empty without records."""
    boxes: int = 0
    bad_boxes: list[Skipped] = field(default_factory=list)
    """They are in no record. Whether that may be is judged when all is written."""

    def add(self, other: "EncodeStats") -> None:
        self.records += other.records
        self.content_sum += other.content_sum
        self.skipped += other.skipped
        self.boxes += other.boxes
        self.bad_boxes += other.bad_boxes
        self.conversions.update(other.conversions)
        self.extremes = _extremes(self.extremes + other.extremes)

    def add_boxes(self, source: str, fitted: FittedBoxes) -> None:
        self.boxes += fitted.kept
        self.conversions.update(fitted.conversions)
        self.bad_boxes += [Skipped(source, fault) for fault in fitted.bad]


def _extremes(shapes: Collection[Shape]) -> list[Shape]:
    sides = list(zip(*shapes, strict=True))
    return [(f(sides[0]), f(sides[1]), f(sides[2])) for f in (min, max)] if shapes else []


class Encoded(NamedTuple):
    data: bytes
    lengths: list[int]
    """Of each record, with its frame."""
    stats: EncodeStats
    rest: ItemBatch | None
    """The items that are still to do, where the records came out far larger than expected."""


def sum_contents(contents: Sequence[bytes], numbers: Numbers) -> int:
    """A sum of hashes, so that it does not depend on how the items are shuffled or shared out."""
    return sum(map(xxhash.xxh3_128_intdigest, contents, numbers.tolist()))


def encode_batch(batch: ItemBatch) -> Encoded:
    settings, max_pixels = batch.encode_settings[:2]
    if batch.encode_settings.is_copy:
        return _copy(batch)
    if batch.items.shape and leaves_unchanged(batch.items.shape, settings):
        return _encode_unchanged(batch, batch.items.shape)
    contents, outcomes = batch.items.encoded(settings, max_pixels)
    stats, records, held = EncodeStats(), [], 0
    boxes = annotations(batch.objects, batch.features) if batch.objects else repeat(None)
    masks = _mask_encoders(batch)
    parts = zip(batch.beside_images(), outcomes, boxes, masks, strict=False)
    for number, ((label, source, further), image, annotation, encode_mask) in enumerate(parts):
        try:
            if isinstance(image, BadImage):
                raise image
            fitted = annotation and fit_boxes(annotation, image.transform)
            further = batch.further_with(number, image.carried) if image.carried else further
            further += fitted.features if fitted else b""
            further += encode_mask(image) if encode_mask else b""
            head = _head(label, image, len(source), len(further), batch.encode_settings)
        except BadImage as error:
            stats.skipped.append(Skipped(from_bytes(source), str(error)))
            continue
        records.append((head, source + further, image.data))
        if image.conversions:
            stats.conversions.update(image.conversions)
        if fitted:
            stats.add_boxes(from_bytes(source), fitted)
        if (held := held + head.length) > HELD_BYTES:
            break
    stats.records, stats.extremes = len(records), _extremes({r[0].shape for r in records})
    done = len(records) + len(stats.skipped)
    stats.content_sum = sum_contents(contents[:done], batch.numbers[:done])
    rest = batch.take(np.arange(done, len(contents))) if done < len(contents) else None
    return Encoded(framed(records), [r[0].length + OVERHEAD for r in records], stats, rest)


def _mask_encoders(batch: ItemBatch) -> Iterable[Callable[[EncodedImage], bytes] | None]:
    if not batch.mask_values:
        return repeat(None)
    from recordsmith.packing.masks import lookups, mask_features

    encode = partial(mask_features, max_pixels=batch.encode_settings.max_pixels)
    return (partial(encode, lookup=one) for one in lookups(batch.mask_values, batch.features))


def _head(
    label: int | None, image: EncodedImage, source: int, further: int, settings: EncodeSettings
) -> Head:
    """`source` and `further` are lengths."""
    lengths = source, len(image.data), further
    head = head_of(label, image.shape, image.format, *lengths, settings.schema.keys_name)
    if head.length > settings.max_bytes:
        size = byte_size(head.length)
        raise BadImage(f"its record would take {size}, more than --max-bytes allows")
    return head


def _encode_unchanged(batch: ItemBatch, shape: Shape) -> Encoded:
    """The pixels stay in one array all the way, which saves a tenth on CIFAR."""
    contents, size = batch.items.contents(), math.prod(shape)
    preset, besides = batch.encode_settings.schema.keys_name, [*batch.beside_images()]
    values = batch.items.images(contents).reshape(-1).data
    images = [values[start : start + size] for start in range(0, len(values), size)]
    heads = [
        head_of(label, shape, "uint8", len(source), size, len(further), preset)
        for label, source, further in besides
    ]
    sources = [source + further for _, source, further in besides]
    stats = EncodeStats(len(heads), sum_contents(contents, batch.numbers), extremes=[shape, shape])
    data = framed(zip(heads, sources, images, strict=True))
    return Encoded(data, [head.length + OVERHEAD for head in heads], stats, None)


def _copy(batch: ItemBatch) -> Encoded:
    """No contents are summed: the listing of records has a hash of each."""
    from recordsmith.sources.formats.records.items import RecordItems

    records, depth = [b""] * len(batch.items), batch.encode_settings.one_hot_depth
    for places, part in parts_of(batch.items):
        assert isinstance(part, RecordItems)
        for place, record in zip(
            places.tolist(), part.copied(batch.labels[places], depth), strict=True
        ):
            records[place] = record
    return Encoded(b"".join(records), [*map(len, records)], EncodeStats(len(records)), None)


def encode_all(batches: Iterable[ItemBatch], context: Context) -> Iterator[Encoded]:
    for encoded in context.map(encode_batch, batches):
        yield encoded
        while encoded.rest:
            encoded = encode_batch(encoded.rest)
            yield encoded
