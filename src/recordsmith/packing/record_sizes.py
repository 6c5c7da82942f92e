"""Estimates how large the records will be, from samples that are the same in every run."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import BadImage, DecodeOptions
from recordsmith.packing.prescan import spread
from recordsmith.packing.writing.batch import EncodeSettings, ItemBatch
from recordsmith.packing.writing.encoding import annotation_encoders
from recordsmith.schema.guess_shape import ITEM_SIZES
from recordsmith.sources.items import Items
from recordsmith.sources.items.joined import parts_of
from recordsmith.sources.tree.files import Numbers

_RECORD_OVERHEAD = 170
"""A record takes about this many bytes beside its image: frame, features and a usual `source`."""
_SAMPLE_HEADERS = 64
_SAMPLE_ENCODED = 12
_NEAR = 1.25


class RecordSizes(NamedTuple):
    usual: int
    """Shards and batches are cut by this mean of an even sample, so it decides a pack's bytes."""
    each: Numbers
    """Each item's size is estimated as `usual`, unless that sample was not typical."""


def estimate(batch: ItemBatch) -> RecordSizes:
    if batch.encode_settings.is_copy:
        return _of_copies(batch.items)
    sizes = _without_annotations(batch.items, batch.encode_settings)
    if not (batch.objects or batch.mask_values):
        return sizes
    extra = _mean_annotation(batch)
    return RecordSizes(sizes.usual + extra, sizes.each + extra)


def _mean_annotation(batch: ItemBatch) -> int:
    settings, max_pixels = batch.encode_settings.image, batch.encode_settings.max_pixels
    sizes = []
    for number in spread(len(batch.items), _SAMPLE_ENCODED):
        single = batch.take(np.array([number]))
        _, (image,) = single.items.encoded(settings, max_pixels)
        encode = next(annotation_encoders(single))
        if encode and not isinstance(image, BadImage):
            with suppress(BadImage):
                sizes.append(len(encode(image).features))
    return sum(sizes) // max(1, len(sizes))


def _without_annotations(items: Items, encode_settings: EncodeSettings) -> RecordSizes:
    settings, file_sizes = encode_settings.image, items.sizes()
    is_original = settings.encoding == "original" and not (settings.size or settings.shorter_side)
    if is_original and items.take(spread(len(items), _SAMPLE_HEADERS)).is_jpeg_or_png():
        return _even(_RECORD_OVERHEAD + int(file_sizes.mean()), items)

    is_raw = settings.encoding == "raw"
    count = _SAMPLE_HEADERS if is_raw else _SAMPLE_ENCODED
    sample = spread(len(items), count)
    usual = _mean_size(items.take(sample), encode_settings)
    # Encoding more samples is slow, so it needs a sign that the first were not typical.
    is_typical = not is_raw and is_within(_NEAR, file_sizes[sample].mean(), file_sizes.mean())
    if settings.size or items.shape or is_typical or len(items) <= count:
        return _even(usual, items)
    each = _by_file_size(items, encode_settings, count // 4)
    return _even(usual, items) if is_within(_NEAR, usual, each.mean()) else RecordSizes(usual, each)


def _of_copies(items: Items) -> RecordSizes:
    from recordsmith.sources.items.records import RecordItems

    each = np.empty(len(items), np.int64)
    for places, part in parts_of(items):
        assert isinstance(part, RecordItems)
        each[places] = part.lengths
    return RecordSizes(int(each.mean()), each)


def _even(usual: int, items: Items) -> RecordSizes:
    return RecordSizes(usual, np.broadcast_to(np.int64(usual), len(items)))


def is_within(factor: float, one: float, other: float) -> bool:
    return bool(one <= factor * other and other <= factor * one)


def _by_file_size(items: Items, encode_settings: EncodeSettings, count: int) -> Numbers:
    """Estimate sizes from a sample of each band of file sizes, so as to miss no huge file."""
    bands = np.frexp(items.sizes())[1]
    each = np.empty(len(items), np.int64)
    for band in np.flatnonzero(np.bincount(bands)):
        members = np.flatnonzero(bands == band)
        sample = items.take(members[spread(len(members), count)])
        each[members] = _mean_size(sample, encode_settings)
    return each


def _mean_size(sample: Items, encode_settings: EncodeSettings) -> int:
    settings, max_pixels = encode_settings.image, encode_settings.max_pixels
    if settings.encoding == "raw":
        pixel = settings.channels * ITEM_SIZES[settings.dtype]
        sides = (settings.target_size(*size) for size in _sides(sample, encode_settings))
        sizes = [math.prod(size) * pixel for size in sides]
    else:
        singles = (sample.take(np.array([number])) for number in range(len(sample)))
        stored = (next(single.encoded(settings, max_pixels)[1]) for single in singles)
        sizes = [len(one.data) for one in stored if not isinstance(one, BadImage)]
    return _RECORD_OVERHEAD + sum(sizes) // max(1, len(sizes))


def _sides(sample: Items, encode_settings: EncodeSettings) -> list[tuple[int, int]]:
    if known := encode_settings.image.size or sample.shape:
        return [known[:2]]
    sides = []
    for header in filter(None, sample.headers()):
        with suppress(BadImage):
            DecodeOptions(encode_settings.max_pixels).check(header.height, header.width)
            sides.append((header.height, header.width))
    return sides
