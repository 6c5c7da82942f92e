"""Which images of a source an earlier dataset holds."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import numpy as np

from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage
from recordsmith.packing.prescan import NumberedItems, content_hash, content_hashes, survey
from recordsmith.sources.classes import nfc
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.workers import Context, Pool

NO_MATCH = -1


def matches(old: Source, new: Source, max_pixels: int, pool: Pool) -> Numbers:
    """The old item for each new one: by its name, or by its image where it has been renamed."""
    numbers = {name: n for n, name in enumerate(_telling_names(old)) if name}
    found = np.fromiter((numbers.get(name, NO_MATCH) for name in _telling_names(new)), np.int64)
    lost = np.setdiff1d(np.arange(len(old.items)), found)
    unknown = np.flatnonzero(found == NO_MATCH)
    if len(lost) and len(unknown):
        by_hash = dict(zip(content_hashes(pool, old.items, lost).tolist(), lost, strict=True))
        hashes = content_hashes(pool, new.items, unknown)
        found[unknown] = [by_hash.get(one, NO_MATCH) for one in hashes.tolist()]
        unknown, settings = np.flatnonzero(found == NO_MATCH), old.records[0].origin.settings
        if len(unknown) and settings:
            hashes = stored_hashes(pool, new, unknown, settings, max_pixels)
            found[unknown] = [by_hash.get(one, NO_MATCH) for one in hashes.tolist()]
    return found


def _telling_names(source: Source) -> Iterator[str]:
    """Empty for a name that several items have, and for a record's place, which a shuffle moves."""
    names = [*map(nfc, source.names())]
    uses = Counter(names)
    files = {path.rpartition("/")[2] for records in source.records for path in records.paths}
    for name in names:
        is_place = files and name.rpartition("#")[0].rpartition("/")[2] in files
        yield "" if uses[name] > 1 or is_place else name


def stored_hashes(
    pool: Pool, source: Source, numbers: Numbers, settings: ImageSettings, max_pixels: int
) -> Numbers:
    """Of the images as these settings store them; −1 for a bad one."""
    work = partial(_stored_hashes, settings, max_pixels)
    return np.concatenate(survey(pool, work, source.items, numbers))


def _stored_hashes(
    settings: ImageSettings, max_pixels: int, part: NumberedItems, context: Context
) -> Numbers:
    hashes: list[int] = []
    for some in context.map(partial(_of_piece, settings, max_pixels), part.pieces(32)):
        context.advance(0)
        hashes += some
    return np.array(hashes, np.int64)


def _of_piece(settings: ImageSettings, max_pixels: int, piece: NumberedItems) -> list[int]:
    images = piece.items.encoded(settings, max_pixels)[1]
    return [-1 if isinstance(one, BadImage) else content_hash(one.data) for one in images]
