"""Encodes a batch of items as framed records."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np
import xxhash

from recordsmith.dataset.manifest import Skipped
from recordsmith.images.pipeline import EncodedImage, leaves_unchanged
from recordsmith.images.types import BadImage
from recordsmith.options import Shape
from recordsmith.packing.writing.batch import AnnotationEncoder, EncodeSettings, ItemBatch
from recordsmith.packing.writing.reusing import encoded_images
from recordsmith.packing.writing.stats import EncodeStats, extremes_of
from recordsmith.schema.writing import Head, framed, head_of
from recordsmith.sources.items.joined import parts_of
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import byte_size, from_bytes
from recordsmith.tfrecord.framing import OVERHEAD
from recordsmith.workers import TaskContext

HELD_BYTES = 32 << 20
"""A batch ends early at this many bytes of files or records, though it should be far smaller."""


class Encoded(NamedTuple):
    data: bytes
    lengths: list[int]
    """These are the lengths of the records with their frames."""
    stats: EncodeStats
    rest: ItemBatch | None
    """These items are still to do, because the records came out far larger than expected."""


def sum_contents(contents: Sequence[bytes], numbers: Numbers) -> int:
    """Return a sum of hashes, which does not depend on how the items are shuffled or shared out."""
    return sum(map(xxhash.xxh3_128_intdigest, contents, numbers.tolist()))


def encode_batch(batch: ItemBatch) -> Encoded:
    if batch.encode_settings.is_copy:
        return _copy(batch)
    if batch.items.shape and leaves_unchanged(batch.items.shape, batch.encode_settings.image):
        return _encode_unchanged(batch, batch.items.shape)
    contents, outcomes = encoded_images(batch)
    stats, records, held = EncodeStats(), [], 0
    parts = zip(batch.beside_images(), outcomes, annotation_encoders(batch), strict=False)
    for number, ((label, source, further), image, encode_annotation) in enumerate(parts):
        try:
            if isinstance(image, BadImage):
                raise image
            further = batch.further_with(number, image.carried) if image.carried else further
            if annotation := encode_annotation and encode_annotation(image):
                further += annotation.features
            head = _head(label, image, len(source), len(further), batch.encode_settings)
        except BadImage as error:
            stats.skipped.append(Skipped(from_bytes(source), str(error)))
            continue
        records.append((head, source + further, image.data))
        if image.conversions:
            stats.conversions.update(image.conversions)
        if annotation:
            stats.add_annotation(from_bytes(source), annotation)
        if (held := held + head.length) > HELD_BYTES:
            break
    heads = [head for head, _, _ in records]
    stats.records, stats.extremes = len(heads), extremes_of({head.shape for head in heads})
    done = len(records) + len(stats.skipped)
    stats.content_sum = sum_contents(contents[:done], batch.numbers[:done])
    rest = batch.take(np.arange(done, len(contents))) if done < len(contents) else None
    return Encoded(framed(records), [head.length + OVERHEAD for head in heads], stats, rest)


def annotation_encoders(batch: ItemBatch) -> Iterator[AnnotationEncoder | None]:
    """Return an encoder for each item's boxes or mask, or None for each in other tasks."""
    if batch.objects:
        from recordsmith.packing.writing.boxes import box_encoders

        return box_encoders(batch.objects, batch.features)
    if batch.mask_values:
        from recordsmith.packing.writing.masks import mask_encoders

        return mask_encoders(batch.mask_values, batch.features, batch.encode_settings.max_pixels)
    return repeat(None)


def _head(
    label: int | None, image: EncodedImage, source: int, further: int, settings: EncodeSettings
) -> Head:
    """Return a record's head, or raise BadImage if too large.

    `source` and `further` are lengths.
    """
    lengths = source, len(image.data), further
    head = head_of(label, image.shape, image.format, *lengths, settings.schema.keys_name)
    if head.length > settings.max_bytes:
        size = byte_size(head.length)
        raise BadImage(f"its record would take {size}, more than --max-bytes allows")
    return head


def _encode_unchanged(batch: ItemBatch, shape: Shape) -> Encoded:
    """Encode pixels that need no conversion from one array, which saves a tenth on CIFAR."""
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
    """Copy a batch of records whole. Their listing has a hash of each, so none is summed here."""
    from recordsmith.sources.items.records import RecordItems

    records, depth = [b""] * len(batch.items), batch.encode_settings.one_hot_depth
    for places, part in parts_of(batch.items):
        assert isinstance(part, RecordItems)
        copies = part.copied(batch.labels[places], depth)
        for place, record in zip(places.tolist(), copies, strict=True):
            records[place] = record
    return Encoded(b"".join(records), [*map(len, records)], EncodeStats(len(records)), None)


def encode_all(batches: Iterable[ItemBatch], context: TaskContext) -> Iterator[Encoded]:
    for encoded in context.map(encode_batch, batches):
        yield encoded
        while encoded.rest:
            encoded = encode_batch(encoded.rest)
            yield encoded
