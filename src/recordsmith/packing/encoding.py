"""A batch of items to framed records."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import xxhash

from recordsmith.dataset.manifest import Skipped
from recordsmith.images.pipeline import EncodedImage, store_files, store_picture
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage, DecodedImage
from recordsmith.options import Shape
from recordsmith.schema.record import framed, head_of
from recordsmith.sources.items import Items, RowItems
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import byte_size, from_bytes
from recordsmith.tfrecord.framing import OVERHEAD


class EncodeSettings(NamedTuple):
    settings: ImageSettings
    max_pixels: int
    max_bytes: int

    def leaves_unchanged(self, items: Items) -> bool:
        settings = self.settings
        return (
            isinstance(items, RowItems)
            and (settings.encoding, settings.dtype) == ("raw", "uint8")
            and (*settings.target_size(*items.shape[:2]), settings.channels) == items.shape
        )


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


def _extremes(shapes: Sequence[Shape]) -> list[Shape]:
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
    if isinstance(batch.items, RowItems) and batch.encode_settings.leaves_unchanged(batch.items):
        return _encode_rows(batch, batch.items)
    contents, outcomes = store_each(batch.items, batch.encode_settings)
    stats = EncodeStats(content_sum=sum_contents(contents, batch.numbers))
    records = []
    for label, source, one in zip(
        batch.labels.tolist(), batch.items.sources(), outcomes, strict=True
    ):
        if isinstance(one, BadImage):
            stats.skipped.append(Skipped(from_bytes(source), str(one)))
            continue
        head = head_of(label, one.shape, one.format, len(source), len(one.data))
        if head.length > batch.encode_settings.max_bytes:
            reason = f"its record would take {byte_size(head.length)}, more than --max-bytes allows"
            stats.skipped.append(Skipped(from_bytes(source), reason))
            continue
        records.append((head, source, one.data))
        if one.conversions:
            stats.conversions.update(one.conversions)
    stats.records, stats.extremes = len(records), _extremes([r[0].shape for r in records])
    return Encoded(framed(records), [r[0].length + OVERHEAD for r in records], stats)


def _encode_rows(batch: ItemBatch, items: RowItems) -> Encoded:
    """The pixels stay in one array all the way."""
    contents, sources, shape = items.contents(), items.sources(), items.shape
    size = len(contents[0])
    values = items.images(contents).reshape(-1).data
    images = [values[start : start + size] for start in range(0, len(values), size)]
    heads = [
        head_of(label, shape, "uint8", len(source), size)
        for label, source in zip(batch.labels.tolist(), sources, strict=True)
    ]
    stats = EncodeStats(len(heads), sum_contents(contents, batch.numbers), extremes=[shape, shape])
    data = framed(zip(heads, sources, images, strict=True))
    return Encoded(data, [head.length + OVERHEAD for head in heads], stats)


def store_each(
    items: Items, encode_settings: EncodeSettings
) -> tuple[list[bytes], list[EncodedImage | BadImage]]:
    """Each item's content, and what it becomes. An I/O error is raised, and never a bad image."""
    if isinstance(items, RowItems):
        contents = items.contents()
        pictures = (DecodedImage(image, has_alpha=False) for image in items.images(contents))
        return contents, [store_picture(picture, encode_settings.settings) for picture in pictures]
    groups = items.read()
    outcomes: list[EncodedImage | BadImage] = []
    for files in groups:
        try:
            outcomes.append(
                store_files(files, encode_settings.settings, encode_settings.max_pixels)
            )
        except BadImage as error:
            outcomes.append(BadImage(str(error)))  # Its traceback would keep the pixels alive.
    return [b"".join(files) for files in groups], outcomes
