"""Carving splits out of train, and shuffling."""

from collections.abc import Callable, Mapping

import numpy as np
import xxhash

from recordsmith.dataset.naming import TRAIN, in_split_order, usual_split
from recordsmith.errors import DataError, UsageError
from recordsmith.options import Amount
from recordsmith.sources.classes import nfc
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import from_bytes, listed, to_bytes

_NAMES_AT_ONCE = 65536


def shuffled(numbers: Numbers, seed: int) -> Numbers:
    """Sorts by SplitMix64 of each position; NumPy's own shuffle may change between releases."""
    keys = np.arange(len(numbers), dtype=np.uint64) + np.uint64(xxhash.xxh3_64_intdigest(b"", seed))
    keys *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return numbers[np.argsort(keys)]


def carve(
    source: Source,
    amounts: Mapping[str, Amount],
    seed: int,
    find_twins: Callable[[Numbers], Numbers] | None,
) -> dict[str, Numbers]:
    """All the splits. With `find_twins` they are carved by class, and otherwise by order."""
    if not amounts:
        return source.splits
    splits = dict(source.splits)
    if TRAIN not in splits and len(splits) > 1:
        raise UsageError(f"--split carves out of train, and the source has only {listed(splits)}")
    train = splits.pop(TRAIN if TRAIN in splits else next(iter(splits)))
    counts = _counts(amounts, len(train), list(splits))
    if find_twins is None:
        owners = np.repeat(np.arange(-1, len(counts)), [len(train) - sum(counts), *counts])
    else:
        owners = _by_class(
            source.labels[train], _ranks(source, train, seed), find_twins(train), counts
        )
    for owner, name in enumerate([TRAIN, *amounts], -1):
        splits[name] = train[owners == owner]
        if not len(splits[name]):
            raise DataError(
                f"--split leaves {name} empty, since identical files must stay on one side",
                advice="Remove the copies, or use --split-by order.",
            )
    return {name: splits[name] for name in in_split_order(splits)}


def _counts(amounts: Mapping[str, Amount], total: int, existing: list[str]) -> list[int]:
    counts = []
    for name, amount in amounts.items():
        for other in existing:
            if (usual_split(other) or other.lower()) == (usual_split(name) or name.lower()):
                raise UsageError(f"--split {name}: there already is a split {other}")
        existing.append(name)
        counts.append(int(amount.of(total) + 0.5))
        if not counts[-1]:
            raise UsageError(f"--split {name}={amount} takes none of {total:,} images")
    if sum(counts) >= total:
        raise UsageError(f"--split asks for {sum(counts):,} images, and train has only {total:,}")
    return counts


def _ranks(source: Source, numbers: Numbers, seed: int) -> Numbers:
    """A seeded hash of each name, so that adding images moves few of the old ones."""
    ranks = np.empty(len(numbers), np.int64)
    for start in range(0, len(numbers), _NAMES_AT_ONCE):
        names = source.items.take(numbers[start : start + _NAMES_AT_ONCE]).sources()
        plain = (to_bytes(nfc(from_bytes(name).removeprefix(source.wrapper))) for name in names)
        ranks[start : start + len(names)] = [xxhash.xxh3_64_intdigest(n, seed) >> 1 for n in plain]
    return ranks


def _by_class(labels: Numbers, ranks: Numbers, twins: Numbers, counts: list[int]) -> Numbers:
    """The number of the split that takes each item; −1 for train. Twins move as one group."""
    by_rank = np.argsort(ranks, kind="stable")
    _, first, group_of, sizes = np.unique(
        twins[by_rank], return_index=True, return_inverse=True, return_counts=True
    )
    classes = np.unique(labels[by_rank][first], return_inverse=True)[1]
    class_sizes = np.bincount(classes, sizes).astype(np.int64)
    queue = np.argsort(first)
    group_owners = np.full(len(sizes), -1)
    for owner, count in enumerate(counts):
        room = _quotas(class_sizes, count).tolist()
        free = queue[group_owners[queue] < 0]
        taken = _fill(sizes[free], classes[free], room)
        # Where whole groups cannot meet a class's quota, any class makes up the difference.
        rest = free[~taken]
        extra = _fill(sizes[rest], np.zeros(len(rest), np.int64), [sum(room)])
        group_owners[free[taken]] = group_owners[rest[extra]] = owner
    owners = np.empty(len(labels), np.int64)
    owners[by_rank] = group_owners[group_of]
    return owners


def _quotas(sizes: Numbers, count: int) -> Numbers:
    """Each class's share of `count`; the largest remainders are rounded up."""
    quotas, remainders = np.divmod(sizes * count, sizes.sum())
    quotas[np.lexsort((-sizes, -remainders))[: count - quotas.sum()]] += 1
    return quotas


def _fill(sizes: Numbers, bins: Numbers, room: list[int]) -> np.ndarray:
    """Take the groups in order while they fit their bin, using up `room`."""
    taken = np.zeros(len(sizes), bool)
    for number, (size, place) in enumerate(zip(sizes.tolist(), bins.tolist(), strict=True)):
        if size <= room[place]:
            room[place] -= size
            taken[number] = True
    return taken
