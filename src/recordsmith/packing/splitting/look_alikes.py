"""Finds the look-alikes among a source's images, as `verify --deep` would among its records."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import xxhash

from recordsmith.images.decode import decode
from recordsmith.images.overview import overviews
from recordsmith.images.pipeline import EncodedImage, leaves_unchanged
from recordsmith.images.types import Array, BadImage, DecodeOptions
from recordsmith.options import Progress
from recordsmith.packing.prescan import NumberedItems, first_equal_numbers, survey
from recordsmith.packing.writing.batch import EncodeSettings
from recordsmith.packing.writing.reusing import to_cached
from recordsmith.progress import step
from recordsmith.schema.stored import ENCODED_FORMATS
from recordsmith.similarity.fingerprint import SPECTRUM, Fingerprints, views_of
from recordsmith.similarity.search import Search
from recordsmith.sources.items import Items
from recordsmith.sources.tree.cache import NOWHERE, Cache, Cached
from recordsmith.sources.tree.files import Numbers
from recordsmith.workers import Pool

_FILES_AT_ONCE = 32
_ROWS_AT_ONCE = 256
_NO_PLACES = np.empty((0, len(NOWHERE)), np.int64)


class _Pictures(NamedTuple):
    """Some items, with the digest and the one or two views of each one's picture."""

    numbers: Numbers
    digests: Numbers
    views: Array
    places: Numbers
    """This says where the cache has each encoded image. It is empty without a cache."""


def look_alike_pairs(
    items: Items, encode_settings: EncodeSettings, pool: Pool, cache: Cache, progress: Progress
) -> tuple[Numbers, Cached | None]:
    """Return M×2 numbers of items, and the encoded images that went into the cache.

    A bad image is in no pair, and is reported on packing.
    """
    work = partial(_pictures_of, encode_settings, cache)
    most = _ROWS_AT_ONCE if items.shape else _FILES_AT_ONCE
    with step(progress, "Finding look-alikes", len(items), "images") as advance:
        pieces = survey(pool, work, items, most=most, advance=advance)
        pictures = _joined(filter(None, pieces), len(items))
    # The search passes over blank pictures, but equal pixels in two splits are a leak all the same.
    firsts = first_equal_numbers(pictures.digests)
    later = np.flatnonzero(firsts != np.arange(len(firsts)))
    equal = np.column_stack([firsts[later], later])
    numbers, views, cached = pictures.numbers, pictures.views, _cached(pictures, cache, len(items))
    del pictures, firsts  # The search is the peak of a pack's memory.
    return numbers[np.concatenate([Search(Fingerprints(views)).pairs, equal])], cached


def _cached(pictures: _Pictures, cache: Cache, count: int) -> Cached | None:
    if not pictures.places.any():
        return None
    places = np.full((count, len(NOWHERE)), NOWHERE)
    places[pictures.numbers] = pictures.places
    return Cached(cache, places)


def _joined(pieces: Iterable[_Pictures], most: int) -> _Pictures:
    """Fill one table as the pieces come, since joining them at the end takes twice the memory."""
    numbers, digests = np.empty(most, np.int64), np.empty(most, np.int64)
    views = np.empty((2 * most, SPECTRUM.stop), np.int8)  # Rows that stay unused take no memory.
    table = _Pictures(numbers, digests, views, np.empty((most, len(NOWHERE)), np.int64))
    counts = [0] * len(table)
    for piece in pieces:
        for n, values in enumerate(piece):
            table[n][counts[n] : counts[n] + len(values)] = values
            counts[n] += len(values)
    return _Pictures(*(column[:count] for column, count in zip(table, counts, strict=True)))


def _pictures_of(
    encode_settings: EncodeSettings, cache: Cache, piece: NumberedItems
) -> _Pictures | None:
    items, numbers = piece
    settings, max_pixels = encode_settings.image, encode_settings.max_pixels
    if leaves_unchanged(items.shape, settings):
        images = items.images(items.contents())
        digests = np.array([*map(_digest, images)])
        return _Pictures(numbers, digests, views_of(overviews(images)), _NO_PLACES)
    rows, places = [], []
    with cache.writing() as keep:
        for number, content, image in zip(
            numbers, *items.encoded(settings, max_pixels), strict=True
        ):
            if isinstance(image, BadImage) or not _is_finite(pixels := _as_read(image)):
                continue
            rows.append((number, _digest(pixels), overviews(pixels[None])[0]))
            if cache.most_bytes:
                places.append(keep(to_cached(content, image)))
    if not rows:
        return None
    numbers, digests, small = map(np.array, zip(*rows, strict=True))
    return _Pictures(numbers, digests, views_of(small), np.array(places) if places else _NO_PLACES)


def _is_finite(pixels: Array) -> bool:
    return pixels.dtype.kind != "f" or bool(np.isfinite(pixels).all())


def _digest(pixels: Array) -> int:
    return xxhash.xxh3_64_intdigest(np.ascontiguousarray(pixels).data, seed=pixels.shape[1]) >> 1


def _as_read(image: EncodedImage) -> Array:
    if image.format in ENCODED_FORMATS:
        return decode(image.data, DecodeOptions(image.shape[0] * image.shape[1])).pixels
    return np.frombuffer(image.data, image.format).reshape(image.shape)
