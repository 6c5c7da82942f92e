"""The look-alikes among a source's images, judged as `verify --deep` will judge their records."""

from functools import partial

import numpy as np

from recordsmith.images.decode import decode
from recordsmith.images.overview import overviews
from recordsmith.images.pipeline import EncodedImage, leaves_unchanged
from recordsmith.images.types import Array, BadImage, DecodeOptions
from recordsmith.options import Progress
from recordsmith.packing.encoding import EncodeSettings
from recordsmith.packing.prescan import NumberedItems, survey
from recordsmith.schema.record import ENCODED_FORMATS
from recordsmith.similarity.fingerprint import fingerprints
from recordsmith.similarity.search import look_alikes
from recordsmith.sources.items import Items
from recordsmith.sources.tree.files import Numbers
from recordsmith.workers import Context, Pool, ProgressCounter

_Rows = tuple[Numbers, Array]
"""The numbers of some items, and a row for each."""
_FILES_AT_ONCE = 32
_ROWS_AT_ONCE = 256


def look_alike_pairs(
    items: Items, encode_settings: EncodeSettings, pool: Pool, progress: Progress | None
) -> Numbers:
    """M×2 numbers of items. A bad image is in no pair, and is reported when it is packed."""
    work, counter = partial(_of_part, encode_settings), ProgressCounter(progress, len(items))
    parts = survey(pool, work, items, np.arange(len(items)), counter.advance)
    if not any(parts):
        return np.empty((0, 2), np.int64)
    numbers, rows = map(np.concatenate, zip(*(r for part in parts for r in part), strict=True))
    parts.clear()
    pairs: Numbers = numbers[look_alikes(rows)]
    return pairs


def _of_part(encode_settings: EncodeSettings, part: NumberedItems, context: Context) -> list[_Rows]:
    pieces = list(part.pieces(_ROWS_AT_ONCE if part.items.shape else _FILES_AT_ONCE))
    results = context.map(partial(_of_piece, encode_settings), pieces)
    found = []
    for piece, rows in zip(pieces, results, strict=True):
        context.advance(len(piece.items))
        found += [rows] if rows else []
    return found


def _of_piece(encode_settings: EncodeSettings, piece: NumberedItems) -> _Rows | None:
    (items, numbers), (settings, max_pixels, _) = piece, encode_settings
    if leaves_unchanged(items.shape, settings):
        return numbers, fingerprints(overviews(items.images(items.contents())))
    small = {}
    for number, image in zip(numbers, items.encoded(settings, max_pixels)[1], strict=True):
        if not isinstance(image, BadImage) and np.isfinite(pixels := _as_read(image)).all():
            small[number] = overviews(pixels[None])[0]
    return (np.array([*small]), fingerprints(np.array([*small.values()]))) if small else None


def _as_read(image: EncodedImage) -> Array:
    if image.format in ENCODED_FORMATS:
        return decode(image.data, DecodeOptions(image.shape[0] * image.shape[1])).pixels
    return np.frombuffer(image.data, image.format).reshape(image.shape)
