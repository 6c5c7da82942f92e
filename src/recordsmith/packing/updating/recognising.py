"""Finds the images of a ledger among the items of a source."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from xxhash import xxh3_64_intdigest

from recordsmith.dataset.known_images import NO_DIGEST
from recordsmith.errors import UsageError
from recordsmith.identity import NO_MATCH, NO_NAME, Matching, Traits, combined
from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Array, BadImage
from recordsmith.packing.options import PackOptions
from recordsmith.packing.prescan import NumberedItems, content_hash, content_hashes, survey
from recordsmith.packing.splitting.splits import divided_split, owners_of
from recordsmith.packing.updating.ledger import KnownImages, Ledger, class_of_each
from recordsmith.progress import step
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import nfc
from recordsmith.workers import Pool

UNREADABLE = -1
"""This is the digest of an item that cannot be read. It equals no digest of a ledger."""


@dataclass(frozen=True, kw_only=True)
class Recognition:
    """The digests of each item, and the rows of the ledger that it matches, or NO_MATCH."""

    ledger: Ledger
    file_digests: Numbers
    stored_digests: Numbers
    same: Numbers
    """An item has the row of the very same image. No two items have the same row."""
    original: Numbers
    """An item without `same` has a row that it is a copy of, if possible a kept one."""
    namesake: Numbers
    """An item that matches no picture has the row of its name, if that one's picture is gone."""

    def take(self, numbers: Numbers) -> "Recognition":
        """Keep these items, which are in ascending order."""
        if len(numbers) == len(self.same):
            return self
        return replace(
            self,
            file_digests=self.file_digests[numbers],
            stored_digests=self.stored_digests[numbers],
            same=self.same[numbers],
            original=self.original[numbers],
            namesake=self.namesake[numbers],
        )

    @property
    def rows(self) -> Numbers:
        """Return the row of each item, whether its picture is the same or edited."""
        return np.maximum(self.same, self.namesake)

    def lost_rows(self) -> Numbers:
        """Return the kept images of the ledger whose pictures no item has."""
        images = self.ledger.images
        return np.flatnonzero(images.is_kept & ~np.isin(images.stored_digests, self.stored_digests))


def recognise(
    ledger: Ledger, source: Source, options: PackOptions, pool: Pool, unreadable: Iterable[int] = ()
) -> Recognition:
    files, stored = _digests(ledger, source, options, pool, [*unreadable])
    images = _with_todays_digests(ledger.images, files, stored)
    old, new = _traits(images, source)
    order = _by_preference(images, old.name)
    matching = Matching(Traits(*(column[order] for column in old)), new)
    matching.by_content(images.stored_digests[order], stored)
    same = looked_up(order, matching.partners, NO_MATCH)
    matching.by_name(np.flatnonzero(images.is_kept[order]))

    kept_first = order[np.argsort(images.is_excluded[order], kind="stable")]
    original = looked_up(kept_first, _find(stored, images.stored_digests[kept_first]), NO_MATCH)
    original[same != NO_MATCH] = NO_MATCH
    is_unknown = (same == NO_MATCH) & (original == NO_MATCH)
    _pair_exclusions_by_name(images, source, files, is_unknown, same)
    namesake = looked_up(order, matching.partners, NO_MATCH)
    return Recognition(
        ledger=replace(ledger, images=images),
        file_digests=files,
        stored_digests=stored,
        same=same,
        original=original,
        namesake=np.where(is_unknown & (same == NO_MATCH), namesake, NO_MATCH),
    )


def looked_up(column: Array, rows: Numbers, default: int) -> Numbers:
    """Return the value in each of the rows, and `default` for NO_MATCH."""
    return np.append(column, default)[rows]


def _find(wanted: Numbers, among: Numbers) -> Numbers:
    """Return the first place of each wanted value, or NO_MATCH."""
    distinct, firsts = np.unique(among, return_index=True)
    places = np.searchsorted(distinct, wanted)
    is_found = np.append(distinct, NO_DIGEST)[places] == wanted
    return np.where(is_found, looked_up(firsts, places, NO_MATCH), NO_MATCH)


def _digests(
    ledger: Ledger, source: Source, options: PackOptions, pool: Pool, unreadable: list[int]
) -> tuple[Numbers, Numbers]:
    """Return the items' file and stored digests, converting only images that the ledger lacks."""
    images, readable = ledger.images, np.delete(np.arange(len(source.items)), unreadable)
    files = np.full(len(source.items), UNREADABLE)
    files[readable] = content_hashes(pool, source.items, readable)
    # An exclusion in a manifest may have been digested under the settings of an earlier version.
    rows = _find(files, images.file_digests if ledger.is_lock else files[:0])
    stored = np.where(rows == NO_MATCH, files, looked_up(images.stored_digests, rows, NO_DIGEST))
    is_new = (rows == NO_MATCH) & (files != UNREADABLE) & ~np.isin(files, images.stored_digests)
    if is_new.any():
        new = np.flatnonzero(is_new)
        stored[new] = stored_digests(source, new, ledger.settings, options, pool)
    return files, stored


def _with_todays_digests(images: KnownImages, files: Numbers, stored: Numbers) -> KnownImages:
    """Return the images with today's stored digest for each one whose file is in the source."""
    items, renewed = _find(images.file_digests, files), copy.copy(images)
    renewed.stored_digests = np.where(items == NO_MATCH, images.stored_digests, stored[items])
    return renewed


def stored_digests(
    source: Source,
    numbers: Numbers,
    settings: ImageSettings | None,
    options: PackOptions,
    pool: Pool,
) -> Numbers:
    """Digest the items as these settings store them, or as they are if they cannot be stored."""
    if settings is None or (options.stacked and settings.stack_channels != options.stacked):
        return content_hashes(pool, source.items, numbers)
    settings = replace(settings, stack_channels=options.stacked)
    work = partial(_digests_of_piece, settings, options.max_pixels)
    with step(options.progress, "Recognising", len(numbers), "images") as advance:
        digests = survey(pool, work, source.items, numbers, most=32, advance=advance)
        return np.fromiter(chain.from_iterable(digests), np.int64)


def _digests_of_piece(settings: ImageSettings, max_pixels: int, piece: NumberedItems) -> list[int]:
    items = piece.items
    try:
        pairs = zip(*items.encoded(settings, max_pixels), strict=True)
        return [content_hash(old if isinstance(new, BadImage) else new.data) for old, new in pairs]
    except (BadImage, UsageError):  # Such as floats, where the old settings store uint8.
        if len(items) == 1:
            return [*map(content_hash, items.contents())]
        singles = piece.pieces(1)
        return [_digests_of_piece(settings, max_pixels, single)[0] for single in singles]


def _traits(images: KnownImages, source: Source) -> tuple[Traits, Traits]:
    """Return the old and new traits. A carved image counts as being in the split it came from."""
    numbers = {name: number for number, name in enumerate(source.splits)}
    old_splits = images.split_numbers(numbers, default=numbers.get(divided_split(source), NO_MATCH))
    new_splits = owners_of(source.splits, [*numbers], len(source.items))
    return (
        Traits(text_digests(images.names), text_digests(images.labels), old_splits),
        Traits(text_digests(_own_names(source)), text_digests(class_of_each(source)), new_splits),
    )


def text_digests(texts: Iterable[str]) -> Array:
    encoded = (text.encode(errors="surrogatepass") for text in texts)
    return np.fromiter((xxh3_64_intdigest(one) if one else NO_NAME for one in encoded), np.uint64)


def _own_names(source: Source) -> Iterator[str]:
    """Yield each item's name, or '' for a FILE#N, which means nothing after a shuffle."""
    files = {path.rpartition("/")[2] for records in source.records for path in records.paths}
    for name in source.names():
        yield "" if files and name.rpartition("#")[0].rpartition("/")[2] in files else nfc(name)


def _by_preference(images: KnownImages, names: Array) -> Numbers:
    """Order the rows so that, where copies have become fewer, the one that was kept is found.

    Rows of one name and file keep their order, since nothing else tells them apart.
    """
    twins = combined([names, images.file_digests])
    is_unwanted = ~np.isin(twins, twins[~images.is_excluded])
    return np.lexsort((images.repeats, is_unwanted, images.is_gone))


def _pair_exclusions_by_name(
    images: KnownImages, source: Source, files: Numbers, is_unknown: Array, same: Numbers
) -> None:
    """Match excluded images by name where they have no digest, then or now."""
    waiting = {images.names[row]: row for row in np.setdiff1d([*images.excluded_by], same).tolist()}
    numbers = np.flatnonzero(is_unknown & bool(waiting))
    for number, name in zip(numbers.tolist(), map(nfc, source.names(numbers)), strict=True):
        if name in waiting and (
            images.file_digests[waiting[name]] == NO_DIGEST or files[number] == UNREADABLE
        ):
            same[number] = waiting.pop(name)
