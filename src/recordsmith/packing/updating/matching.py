"""Which images of a source an earlier dataset holds."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import BadImage
from recordsmith.packing.prescan import NumberedItems, content_hash, content_hashes, survey
from recordsmith.sources.classes import nfc
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.workers import Context, Pool

NO_MATCH = -1


class Matches(NamedTuple):
    old_items: Numbers
    """The old item for each new one, or NO_MATCH."""
    unchanged: int
    """How many of them have the same image, and not only the same name."""


def matches(old: Source, new: Source, max_pixels: int, pool: Pool) -> Matches:
    """Images count before names, which pass to other images when rows or files are renumbered."""
    numbers = {name: n for n, name in enumerate(_telling_names(old)) if name}
    namesakes = np.fromiter((numbers.get(name, NO_MATCH) for name in _telling_names(new)), np.int64)
    old_hashes = content_hashes(pool, old.items, np.arange(len(old.items)))
    hashes = content_hashes(pool, new.items, np.arange(len(new.items)))
    others, settings = np.flatnonzero(~np.isin(hashes, old_hashes)), old.records[0].origin.settings
    if len(others) and settings:
        hashes[others] = stored_hashes(pool, new, others, settings, max_pixels)

    found = np.where(old_hashes[namesakes] == hashes, namesakes, NO_MATCH)
    _pair_renamed(found, old_hashes, hashes)
    is_edited = (found == NO_MATCH) & ~np.isin(namesakes, found)
    return Matches(np.where(is_edited, namesakes, found), int((found != NO_MATCH).sum()))


def _pair_renamed(found: Numbers, old_hashes: Numbers, hashes: Numbers) -> None:
    """One to one and in order, since identical copies may lie in different splits."""
    waiting: dict[int, list[int]] = defaultdict(list)
    for number in np.setdiff1d(np.arange(len(old_hashes)), found)[::-1].tolist():
        waiting[int(old_hashes[number])].append(number)
    for number in np.flatnonzero(found == NO_MATCH).tolist():
        if copies := waiting.get(int(hashes[number])):
            found[number] = copies.pop()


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
