"""The look-alikes among a source's images, judged as `verify --deep` will judge their records."""

from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import xxhash

from recordsmith.images.decode import decode
from recordsmith.images.overview import overviews
from recordsmith.images.pipeline import EncodedImage, leaves_unchanged
from recordsmith.images.types import Array, BadImage, DecodeOptions
from recordsmith.options import Progress
from recordsmith.packing.prescan import NumberedItems, equal_pairs, survey
from recordsmith.packing.writing.batch import EncodeSettings
from recordsmith.progress import step
from recordsmith.schema.stored import ENCODED_FORMATS
from recordsmith.similarity.fingerprint import fingerprints
from recordsmith.similarity.search import look_alikes
from recordsmith.sources.items import Items
from recordsmith.sources.tree.files import Numbers
from recordsmith.workers import Context, Pool

_FILES_AT_ONCE = 32
_ROWS_AT_ONCE = 256


class _Looks(NamedTuple):
    """Of some items, a row for each."""

    numbers: Numbers
    digests: Numbers
    fingerprints: Array


def look_alike_pairs(
    items: Items, encode_settings: EncodeSettings, pool: Pool, progress: Progress
) -> Numbers:
    """M×2 numbers of items. A bad image is in no pair, and is reported when it is packed."""
    work = partial(_of_part, encode_settings)
    with step(progress, "Finding look-alikes", len(items), "images") as advance:
        parts = survey(pool, work, items, np.arange(len(items)), advance)
    if not any(parts):
        return np.empty((0, 2), np.int64)
    looks = _Looks(*map(np.concatenate, zip(*chain(*parts), strict=True)))
    parts.clear()
    # The search passes over blank pictures, but equal pixels in two splits are a leak all the same.
    pairs = [look_alikes(looks.fingerprints), equal_pairs(looks.digests.tolist())]
    return np.take(looks.numbers, np.concatenate(pairs))


def _of_part(settings: EncodeSettings, part: NumberedItems, context: Context) -> list[_Looks]:
    pieces = list(part.pieces(_ROWS_AT_ONCE if part.items.shape else _FILES_AT_ONCE))
    results = context.map(partial(_of_piece, settings), pieces)
    found = []
    for piece, looks in zip(pieces, results, strict=True):
        context.advance(len(piece.items))
        found += [looks] if looks else []
    return found


def _of_piece(encode_settings: EncodeSettings, piece: NumberedItems) -> _Looks | None:
    items, numbers = piece
    settings, max_pixels = encode_settings.image, encode_settings.max_pixels
    if leaves_unchanged(items.shape, settings):
        images = items.images(items.contents())
        return _Looks(numbers, np.array([*map(_digest, images)]), fingerprints(overviews(images)))
    rows = [
        (number, _digest(pixels), overviews(pixels[None])[0])
        for number, image in zip(numbers, items.encoded(settings, max_pixels)[1], strict=True)
        if not isinstance(image, BadImage) and np.isfinite(pixels := _as_read(image)).all()
    ]
    if not rows:
        return None
    numbers, digests, small = map(np.array, zip(*rows, strict=True))
    return _Looks(numbers, digests, fingerprints(small))


def _digest(pixels: Array) -> int:
    return xxhash.xxh3_64_intdigest(pixels.tobytes(), seed=pixels.shape[1]) >> 1


def _as_read(image: EncodedImage) -> Array:
    if image.format in ENCODED_FORMATS:
        return decode(image.data, DecodeOptions(image.shape[0] * image.shape[1])).pixels
    return np.frombuffer(image.data, image.format).reshape(image.shape)
