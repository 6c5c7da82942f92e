"""A batch of items to framed records."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash

from recordsmith.dataset.manifest import Skipped
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage
from recordsmith.options import Shape
from recordsmith.schema.record import framed, head_of
from recordsmith.sources.items import Items
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import byte_size, from_bytes
from recordsmith.tfrecord.framing import OVERHEAD


class EncodeSettings(NamedTuple):
    settings: ImageSettings
    max_pixels: int
    max_bytes: int


class ItemBatch(NamedTuple):
    items: Items
    numbers: Numbers
    labels: Numbers
    encode_settings: EncodeSettings


@dataclass
class EncodeStats:
    """What has become of some items. Adding two gives that of all of them."""

    records: int = 0
    content_sum: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    conversions: Counter[str] = field(default_factory=Counter)
    extremes: list[Shape] = field(default_factory=list)
    """The least and the greatest of each side; empty without records."""

    def add(self, other: "EncodeStats") -> None:
        self.records += other.records
        self.content_sum += other.content_sum
        self.skipped += other.skipped
        self.conversions.update(other.conversions)
        self.extremes = _extremes(self.extremes + other.extremes)


def _extremes(shapes: Collection[Shape]) -> list[Shape]:
    sides = list(zip(*shapes, strict=True))
    return [(f(sides[0]), f(sides[1]), f(sides[2])) for f in (min, max)] if shapes else []


class Encoded(NamedTuple):
    data: bytes
    lengths: list[int]
    """Of each record, with its frame."""
    stats: EncodeStats


def sum_contents(contents: Sequence[bytes], numbers: Numbers) -> int:
    """A sum of hashes, so that it does not depend on how the items are shuffled or shared out."""
    return sum(map(xxhash.xxh3_128_intdigest, contents, numbers.tolist()))


def encode_batch(batch: ItemBatch) -> Encoded:
    settings, max_pixels, max_bytes = batch.encode_settings
    contents, outcomes = batch.items.encoded(settings, max_pixels)
    stats, records = EncodeStats(), []
    for label, source, one in zip(
        batch.labels.tolist(), batch.items.sources(), outcomes, strict=True
    ):
        if isinstance(one, BadImage):
            stats.skipped.append(Skipped(from_bytes(source), str(one)))
            continue
        data, format, shape, conversions = one
        head = head_of(label, shape, format, len(source), len(data))
        if head.length > max_bytes:
            reason = f"its record would take {byte_size(head.length)}, more than --max-bytes allows"
            stats.skipped.append(Skipped(from_bytes(source), reason))
            continue
        records.append((head, source, data))
        if conversions:
            stats.conversions.update(conversions)
    stats.records, stats.extremes = len(records), _extremes({r[0].shape for r in records})
    stats.content_sum = sum_contents(contents, batch.numbers)
    return Encoded(framed(records), [r[0].length + OVERHEAD for r in records], stats)
