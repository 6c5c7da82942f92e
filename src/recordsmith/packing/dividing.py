"""Decides which images are packed, and in which split. The order of the steps is the design:

1. Recognise the images that --like or --lock knows.
2. Draw the splits over all images, the excluded ones too, so that an exclusion moves no other.
3. Leave out the excluded images.
4. Take the sample of --take.
"""

import functools
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from recordsmith.dataset.manifest import EXCLUDED, Skipped, groups_by_split
from recordsmith.errors import DataError
from recordsmith.identity import NO_MATCH
from recordsmith.images.types import Array
from recordsmith.packing import prescan
from recordsmith.packing.excluding.exclusions import Exclusions, unreadable_items
from recordsmith.packing.inputs.listing import Listing
from recordsmith.packing.plan import Division
from recordsmith.packing.splitting.groups import find_groups, group_warnings
from recordsmith.packing.splitting.splits import (
    NOT_SAMPLED,
    in_pack_order,
    make_splits,
    missed_sizes,
    not_sampled,
)
from recordsmith.packing.updating.changes import (
    changes_since,
    refuse_disagreement,
    refuse_other_labels,
)
from recordsmith.packing.updating.ledger import ledger_of
from recordsmith.packing.updating.lock_file import lock_bytes
from recordsmith.packing.updating.placing import keep_splits
from recordsmith.packing.updating.recognising import Recognition, recognise
from recordsmith.packing.updating.recording import Recorder
from recordsmith.packing.writing.batch import EncodeSettings
from recordsmith.sources.registry import FORMAT_NAMES
from recordsmith.sources.source import Source
from recordsmith.sources.stages.selecting import OTHER_CLASSES
from recordsmith.sources.tree.cache import Cache
from recordsmith.sources.tree.files import Numbers
from recordsmith.workers import Pool

_SLOW_TO_DECODE_BYTES = 8 << 10
_LABEL_OPTIONS = ("source_format", "rename_class", "match", "join", "label_column", "classes")


def divide(
    listing: Listing, settings_for: Callable[[Source], EncodeSettings], pool: Pool
) -> Division:
    past, unreadable = _recognise(listing, pool)
    exclusions = Exclusions(listing.found, listing.excluded, past)
    source, numbers = listing.source, listing.numbers
    if np.isin(numbers, [*exclusions.items]).all():
        raise DataError(f"no records: --exclude leaves out every image of {listing.where}")
    if len(places := np.flatnonzero(np.isin(numbers, unreadable))):
        source, numbers = source.dropping(places), np.delete(numbers, places)

    division = _with_splits(
        listing, source, past and past.take(numbers), settings_for(source), pool
    )
    split_names = _split_of_each(division.splits, numbers, len(listing.found.items))
    is_kept = ~np.isin(numbers, [*exclusions.items])
    if not is_kept.all():
        division, numbers = _without(division, is_kept), numbers[is_kept]
        division = replace(division, encode_settings=settings_for(division.source))
    division = _with_exclusions_listed(division, listing, exclusions)
    if listing.options.sample:
        division, numbers = _sampled(division, listing, numbers, past)
    if past:
        division = replace(division, changes=changes_since(past, numbers, exclusions))
    if listing.like and past and past.ledger.is_lock:
        _check_against_like(division, listing, numbers, unreadable, pool)

    settings = division.encode_settings
    recorder = Recorder(
        found=listing.found,
        splits=split_names,
        exclusions=exclusions,
        unreadable=unreadable,
        past=past,
        settings=None if settings.is_copy else settings.image,
        options=listing.options,
        pool=pool,
    )
    return _with_history(division, recorder, listing)


def _recognise(listing: Listing, pool: Pool) -> tuple[Recognition | None, list[int]]:
    """Match the items to the lock, or else to --like. Also return those that cannot be read."""
    found, ledger = listing.found, listing.lock.ledger if listing.lock else None
    if listing.like and not ledger:
        ledger = ledger_of(listing.like, listing.like_manifest, pool)
    unreadable = unreadable_items(found, listing.excluded, ledger)
    past = recognise(ledger, found, listing.options, pool, unreadable) if ledger else None
    if past and found.format in FORMAT_NAMES and listing.given.isdisjoint(_LABEL_OPTIONS):
        refuse_other_labels(past, found)
    return past, unreadable


def _with_splits(
    listing: Listing, source: Source, past: Recognition | None, settings: EncodeSettings, pool: Pool
) -> Division:
    options = listing.options
    cache = _cache_for(listing, source)
    search = functools.partial(find_groups, source, options, settings, pool, cache)
    if past:
        has_pattern = "group_pattern" in listing.given
        splits, groups, warnings = keep_splits(
            past, source, options, search, has_own_pattern=has_pattern
        )
    else:
        splits, groups, warnings = source.splits, search() if options.grouping else None, []
        if options.new_splits:
            find_twins = functools.partial(prescan.twin_groups, pool, source.items)
            splits = make_splits(source, options, groups, find_twins)
        if options.new_splits and not options.sample:
            warnings += missed_sizes(splits, options, has_groups=bool(groups))
        if listing.lock:  # A pack from the lock must have the order of the pack that made it.
            splits = in_pack_order(splits, options)
    cached = groups.cached if groups else None
    return Division(source.with_warnings(*warnings), splits, settings, groups, cached=cached)


def _cache_for(listing: Listing, source: Source) -> Cache:
    """Keep encoded images only where this machine will pack them all, and decoding is slow."""
    options, items = listing.options, source.items
    is_reused = not (options.dry_run or options.scheduler or options.sample or listing.is_copy)
    if is_reused and not items.shape and items.sizes().sum() >= _SLOW_TO_DECODE_BYTES * len(items):
        return Cache.for_items(len(items), listing.context.scratch)
    return Cache()


def _split_of_each(splits: dict[str, Numbers], numbers: Numbers, count: int) -> Array:
    names = np.full(count, "", object)
    for name, places in splits.items():
        names[numbers[places]] = name
    return names


def _without(division: Division, is_kept: Array) -> Division:
    groups, renumbered = division.groups, is_kept.cumsum() - 1
    rest = {name: renumbered[part[is_kept[part]]] for name, part in division.splits.items()}
    emptied = [f"all of {name} is left out" for name, part in rest.items() if not len(part)]
    return replace(
        division,
        source=division.source.dropping(np.flatnonzero(~is_kept)).with_warnings(*emptied),
        splits={name: part for name, part in rest.items() if len(part)},
        groups=groups and groups._replace(numbers=groups.numbers[is_kept]),
        cached=None,
    )


def _with_exclusions_listed(
    division: Division, listing: Listing, exclusions: Exclusions
) -> Division:
    """List each excluded image as left out, even one that --only-classes has counted already."""
    source, groups = division.source, division.groups
    numbers, bad = np.array(sorted(exclusions.items), np.int64), exclusions.bad_names()
    names = [*listing.found.names(numbers), *(name for name, _ in source.rejected if name in bad)]
    counts = Counter(source.left_out_counts)
    counts[OTHER_CLASSES] -= int((~np.isin(numbers, listing.numbers)).sum())
    source = replace(
        source,
        rejected=tuple(row for row in source.rejected if row.source not in bad),
        left_out=(*source.left_out, *(Skipped(name, EXCLUDED) for name in names)),
        left_out_counts=dict(+counts),
    )
    about_groups = group_warnings(source, division.splits, groups) if groups else ()
    return replace(division, source=source.with_warnings(*exclusions.warnings, *about_groups))


def _sampled(
    division: Division, listing: Listing, numbers: Numbers, past: Recognition | None
) -> tuple[Division, Numbers]:
    """Apply --take. It prefers the records of --like, but not a lock's, or a rerun would differ."""
    source, options = division.source, listing.options
    assert options.sample
    first = past.rows[numbers] != NO_MATCH if past and not listing.lock else None
    rest = not_sampled(source, division.splits, options.sample, int(options.seed), first)
    source = replace(source, splits=division.splits).without(rest, NOT_SAMPLED, are_named=False)
    return replace(division, source=source, splits=source.splits), np.delete(numbers, rest)


def _check_against_like(
    division: Division, listing: Listing, numbers: Numbers, unreadable: list[int], pool: Pool
) -> None:
    assert listing.like and listing.lock
    ledger = ledger_of(listing.like, listing.like_manifest, pool)
    like = recognise(ledger, listing.found, listing.options, pool, unreadable).take(numbers)
    refuse_disagreement(like, listing.lock.path, division.source, division.splits, listing.labels)


def _with_history(division: Division, recorder: Recorder, listing: Listing) -> Division:
    """Add what the next pack needs to know: the exclusions, the groups and the lock."""
    groups, content = recorder.group_splits(), None
    if listing.lock:
        content = lock_bytes(recorder.ledger(listing.lock.path, listing.labels, groups))
    return replace(
        division,
        exclusions=recorder.excluded_images(),
        group_digests=groups_by_split(groups) if listing.options.group_column else {},
        lock_content=content,
    )
