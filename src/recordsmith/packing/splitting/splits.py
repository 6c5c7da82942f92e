"""Draws the splits of --split, the folds of --folds and the sample of --take."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import xxhash

from recordsmith.dataset.naming import TRAIN, in_split_order, usual_split
from recordsmith.errors import DataError, UsageError
from recordsmith.options import REGRESSION, Amount
from recordsmith.packing.options import PackOptions
from recordsmith.packing.splitting.balancing import NEAR, assign_groups
from recordsmith.packing.splitting.groups import Groups, chain_error
from recordsmith.packing.splitting.rare_labels import spread_labels
from recordsmith.packing.splitting.strata import strata
from recordsmith.schema.lists import Lists
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, listed, nfc, to_bytes

_LONG_CHAIN = 10
_FAR_OFF = 2
"""A split that misses its size by more than this factor is not the split that was asked for."""
NOT_SAMPLED = "not-sampled"


def make_splits(
    source: Source,
    options: PackOptions,
    groups: Groups | None,
    find_twins: Callable[[Numbers], Numbers],
) -> dict[str, Numbers]:
    """Return the source's own splits, with those of --split and --folds made out of train."""
    splits = dict(source.splits)
    if TRAIN not in splits and len(splits) > 1:
        option = "--split carves out of" if options.carved else "--folds divides"
        raise UsageError(
            f"{option} train, and the source has only {listed(splits)}",
            advice="To divide all of it anew, give it as train=SOURCE.",
        )
    train = splits.pop(divided_split(source))
    _check_names(options, list(splits))
    numbers, needed = groups.numbers if groups else None, len(options.carved) + (options.folds or 1)
    if (
        groups
        and len(groups.chain)
        and len(np.unique(groups.numbers[train])) < needed <= len(train)
    ):
        raise chain_error(source, groups, options, f"there are too few groups for {needed} splits")
    splits |= _carve(source, train, options, numbers, find_twins)
    folds = {}
    if names := options.fold_names:
        rest = splits.pop(TRAIN)
        together = find_twins(rest) if numbers is None else numbers[rest]
        ranks = ranks_of(source, rest, int(options.seed))
        owners = _by_group(strata(source)[rest], ranks, together, [1] * len(names), "--folds")
        if lists := _label_lists(source, rest):
            owners = spread_labels(lists, owners, together, ranks, train=None)
        folds = {name: rest[owners == owner] for owner, name in enumerate(names)}
    splits = folds | {name: splits[name] for name in in_split_order(splits)}
    # Whoever asks for --group-similar by name accepts the sizes that come of it.
    if groups and len(groups.chain) >= _LONG_CHAIN and not options.group_similar:
        for name, wanted in wanted_sizes(splits, options).items():
            if not wanted / _FAR_OFF <= len(splits[name]) <= wanted * _FAR_OFF:
                outcome = f"{name} would get {len(splits[name]):,} of them and not {wanted:,}"
                raise chain_error(source, groups, options, outcome)
    return splits


def divided_split(source: Source) -> str:
    """Return the split that --split and --folds divide: train, or else the only one."""
    return TRAIN if TRAIN in source.splits or len(source.splits) > 1 else next(iter(source.splits))


def owners_of(splits: Mapping[str, Numbers], names: Sequence[str], count: int) -> Numbers:
    """Return for each of `count` items the place of its split among the names."""
    owners = np.empty(count, np.int64)
    for name, numbers in splits.items():
        owners[numbers] = names.index(name)
    return owners


def in_pack_order(splits: Mapping[str, Numbers], options: PackOptions) -> dict[str, Numbers]:
    """Return the splits that have items: the folds first, and each in the source's order."""
    names = [*options.fold_names, *in_split_order(splits.keys() - set(options.fold_names))]
    return {name: np.sort(splits[name]) for name in names if len(splits[name])}


def missed_sizes(
    splits: Mapping[str, Numbers], options: PackOptions, *, has_groups: bool
) -> Iterator[str]:
    reason = f"since {'groups' if has_groups else 'identical files'} stay on one side"
    wanted = wanted_sizes(splits, options)
    for name, amount in options.carved.items():
        if abs(len(splits[name]) - wanted[name]) > (NEAR * wanted[name] if has_groups else 0):
            yield f"{name} has {len(splits[name]):,} images and not {amount}, {reason}"
    if folds := [len(splits[name]) for name in options.fold_names]:
        even = sum(folds) / len(folds)
        if max(abs(size - even) for size in folds) > max(1, NEAR * even):
            yield f"the folds have from {min(folds):,} to {max(folds):,} images, {reason}"


def wanted_sizes(splits: Mapping[str, Numbers], options: PackOptions) -> dict[str, int]:
    """Return the size that the options ask for, for each split that they make."""
    total = sum(len(splits.get(name, ())) for name in (TRAIN, *options.new_splits))
    sizes = {name: int(amount.of(total) + 0.5) for name, amount in options.carved.items()}
    rest = total - sum(sizes.values())
    return sizes | {name: round(rest / len(options.fold_names)) for name in options.fold_names}


def _check_names(options: PackOptions, existing: list[str]) -> None:
    for name in options.new_splits:
        for other in existing:
            if (usual_split(other) or other.lower()) == (usual_split(name) or name.lower()):
                option = "--folds" if name in options.fold_names else f"--split {name}"
                raise UsageError(
                    f"{option}: there already is a split {other}",
                    advice=f"To keep that split, leave {option} out. "
                    "To divide all of the source anew, give it as train=SOURCE.",
                )
        existing.append(name)


def _carve(
    source: Source,
    train: Numbers,
    options: PackOptions,
    groups: Numbers | None,
    find_twins: Callable[[Numbers], Numbers],
) -> dict[str, Numbers]:
    """Return the splits of --split, and what is left of train."""
    if not options.carved:
        return {TRAIN: train}
    counts = _counts(options.carved, len(train))
    left = len(train) - sum(counts)
    if options.split_by == "order":
        owners = np.repeat(np.arange(-1, len(counts)), [left, *counts])
    else:
        labels, ranks = strata(source)[train], ranks_of(source, train, int(options.seed))
        together = find_twins(train) if groups is None else groups[train]
        if groups is None:
            owners = _by_class(labels, ranks, together, counts)
        else:
            owners = _by_group(labels, ranks, together, [left, *counts], "--split") - 1
        if lists := _label_lists(source, train):
            owners = spread_labels(lists, owners, together, ranks, train=-1)
    splits = {name: train[owners == n] for n, name in enumerate([TRAIN, *options.carved], -1)}
    if empty := [name for name, numbers in splits.items() if not len(numbers)]:
        raise DataError(
            f"--split leaves {empty[0]} empty, since identical files must stay on one side",
            advice="Remove the copies, or use --split-by order.",
        )
    return splits


def _label_lists(source: Source, numbers: Numbers) -> Lists | None:
    return source.target.take(numbers) if source.target and source.task != REGRESSION else None


def _counts(amounts: Mapping[str, Amount], total: int) -> list[int]:
    counts = []
    for name, amount in amounts.items():
        counts.append(int(amount.of(total) + 0.5))
        if not counts[-1]:
            raise UsageError(f"--split {name}={amount} takes none of {total:,} images")
    if sum(counts) >= total:
        raise UsageError(f"--split asks for {sum(counts):,} images, and train has only {total:,}")
    return counts


def ranks_of(source: Source, numbers: Numbers, seed: int) -> Numbers:
    """Return a seeded hash of each name as its rank, so that adding images moves few old ones."""
    plain = (to_bytes(nfc(name.removeprefix(source.wrapper))) for name in source.names(numbers))
    return np.fromiter((xxhash.xxh3_64_intdigest(name, seed) >> 1 for name in plain), np.int64)


def _by_group(
    labels: Numbers, ranks: Numbers, groups: Numbers, weights: list[int], option: str
) -> Numbers:
    if (count := len(np.unique(groups))) < len(weights):
        raise DataError(
            f"{option} needs a group for each of {len(weights)} splits, "
            f"and {counted(len(groups), 'image')} of train form only {counted(count, 'group')}",
            advice="Ask for fewer splits, or group more finely. Identical files are one group.",
        )
    return assign_groups(labels, groups, ranks, weights)


def _by_class(labels: Numbers, ranks: Numbers, twins: Numbers, counts: list[int]) -> Numbers:
    """Return the number of each item's split, or −1 for train. Identical images move together."""
    by_rank = np.argsort(ranks, kind="stable")
    _, first, group_of, sizes = np.unique(
        twins[by_rank], return_index=True, return_inverse=True, return_counts=True
    )
    classes = np.unique(labels[by_rank][first], return_inverse=True)[1]
    class_sizes = np.bincount(classes, sizes).astype(np.int64)
    queue = np.argsort(first)
    group_owners = np.full(len(sizes), -1)
    for owner, count in enumerate(counts):
        room = quotas(class_sizes, count).tolist()
        free = queue[group_owners[queue] < 0]
        taken = _fill(sizes[free], classes[free], room)
        # Where whole groups cannot meet a class's quota, any class makes up the difference.
        rest = free[~taken]
        extra = _fill(sizes[rest], np.zeros(len(rest), np.int64), [sum(room)])
        group_owners[free[taken]] = group_owners[rest[extra]] = owner
    owners = np.empty(len(labels), np.int64)
    owners[by_rank] = group_owners[group_of]
    return owners


def quotas(sizes: Numbers, count: int) -> Numbers:
    """Return each class's share of `count`, with the largest remainders rounded up."""
    shares, remainders = np.divmod(sizes * count, sizes.sum())
    shares[np.lexsort((-sizes, -remainders))[: count - shares.sum()]] += 1
    return shares


def _fill(sizes: Numbers, bins: Numbers, room: list[int]) -> np.ndarray:
    """Take the groups in order while they fit their bin, using up `room`."""
    taken = np.zeros(len(sizes), bool)
    for number, (size, place) in enumerate(zip(sizes.tolist(), bins.tolist(), strict=True)):
        if size <= room[place]:
            room[place] -= size
            taken[number] = True
    return taken


def not_sampled(
    source: Source, splits: dict[str, Numbers], amount: Amount, seed: int, first: np.ndarray | None
) -> Numbers:
    """Return the items that the sample leaves out. Those in `first` are sampled before others."""
    classes, dropped = strata(source), []
    for numbers in splits.values():
        # The ranks that made the splits would favour those that just missed another split.
        keys = [ranks_of(source, numbers, seed + 1)] + ([] if first is None else [~first[numbers]])
        queue = numbers[np.lexsort((*keys, classes[numbers]))]
        _, starts, sizes = np.unique(classes[queue], return_index=True, return_counts=True)
        count = min(len(numbers), max(1, int(amount.of(len(numbers)) + 0.5)))
        places = np.arange(len(queue)) - np.repeat(starts, sizes)
        dropped.append(queue[places >= np.repeat(_with_every_class(sizes, count), sizes)])
    return np.concatenate(dropped)


def _with_every_class(sizes: Numbers, count: int) -> Numbers:
    """Return each class's quota, with at least one for each class if `count` allows that."""
    shares = quotas(sizes, count)
    for rare in np.flatnonzero(shares == 0) if count >= len(sizes) else ():
        shares[shares.argmax()] -= 1
        shares[rare] = 1
    return shares
