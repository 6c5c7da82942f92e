"""Keeps each old image in its split, and finds a split for each new one."""

import re
import shlex
from collections.abc import Callable, Iterator

import numpy as np

from recordsmith.dataset.naming import TRAIN, in_split_order
from recordsmith.errors import DataError, UsageError
from recordsmith.identity import NO_MATCH
from recordsmith.images.types import Array
from recordsmith.packing.options import PackOptions
from recordsmith.packing.splitting import groups as grouping
from recordsmith.packing.splitting.balancing import NEAR
from recordsmith.packing.splitting.groups import Groups
from recordsmith.packing.splitting.splits import (
    divided_split,
    in_pack_order,
    owners_of,
    ranks_of,
    wanted_sizes,
)
from recordsmith.packing.splitting.strata import strata
from recordsmith.packing.updating.ledger import Ledger
from recordsmith.packing.updating.recognising import Recognition, looked_up
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, listed

_NEW_SPLITS = (
    "To draw new splits with the old labels, give the dataset's manifest as --classes, "
    "without --like and with a new --lock or none."
)
_FREE = -1
"""This is the owner of an item that has no split yet. Any other owner is a split's index."""


def keep_splits(
    past: Recognition,
    source: Source,
    options: PackOptions,
    find_groups: Callable[[Array], Groups],
    *,
    has_own_pattern: bool,
) -> tuple[dict[str, Numbers], Groups | None, list[str]]:
    """Return the splits, the groups if any new image needed them, and warnings.

    An item's `owner` is the number of its split. The strongest evidence decides it first: its own
    picture, the source's own split, a copy, its group, its name, and last the shares.
    With `has_own_pattern`, the user has given a --group-pattern, which can stand in for a column.
    """
    ledger = past.ledger
    _check_folds(ledger, options)
    names = [*dict.fromkeys([*ledger.splits, *source.splits, *options.new_splits, TRAIN])]
    old = ledger.images.split_numbers({name: n for n, name in enumerate(names)}, default=_FREE)
    own, divided = owners_of(source.splits, names, len(source.items)), divided_split(source)
    # Only the source's train is divided; its other splits are what the user made them.
    is_divided = (own == names.index(divided)) & (divided == TRAIN or bool(options.new_splits))
    owners = looked_up(old, past.same, _FREE)
    owners = np.where((owners == _FREE) & ~is_divided, own, owners)
    owners = np.where(owners == _FREE, looked_up(old, past.original, _FREE), owners)

    groups, warnings = None, [*_warn_if_all_are_new(past)]
    if (is_new := owners == _FREE).any():
        by_name = looked_up(old, past.namesake, _FREE)
        if not has_own_pattern:
            _require_groups(ledger, source, options, is_new & (by_name == _FREE))
        for keys, remembered in _named_groups(past, source, options, names):
            owners = _with_named_groups(owners, keys, remembered, by_name)
        groups = find_groups(is_new)
        owners = _with_their_groups(owners, groups.numbers, by_name)
        owners = np.where(owners == _FREE, by_name, owners)
        owners = _with_their_groups(owners, groups.numbers, by_name)
        if not options.new_splits and (owners == _FREE).any():
            warnings += _warn_of_missing_shares(ledger, source)
        owners = _shared_out(source, owners, groups.numbers, names, options)
        warnings += _warn_of_parted_groups(
            source, owners, groups.numbers, is_new & (by_name == _FREE)
        )
        warnings += _warn_of_forgotten_groups(past, options)
    elif options.grouping and (past.same == NO_MATCH).any():
        groups = find_groups(is_new)  # They only serve to tell whether the source's splits leak.

    splits = {name: np.flatnonzero(owners == number) for number, name in enumerate(names)}
    _check_shares(ledger, splits, options)
    made = [
        n for n, name in enumerate(names) if name in options.new_splits or name not in source.splits
    ]
    was_carved = is_divided & np.isin(owners, made)
    warnings += _warn_of_other_splits(
        ledger, source, (past.rows != NO_MATCH) & (owners != own) & ~was_carved
    )
    return in_pack_order(splits, options), groups if options.grouping else None, warnings


def _check_folds(ledger: Ledger, options: PackOptions) -> None:
    old_folds = {name for name in ledger.splits if re.fullmatch(r"fold\d+", name)}
    if options.folds and set(options.fold_names) != old_folds:
        raise UsageError(
            f"--folds {options.folds} would move images, and {ledger.option} keeps them in "
            f"{listed(ledger.splits)}",
            advice=_NEW_SPLITS,
        )


def _check_shares(ledger: Ledger, splits: dict[str, Numbers], options: PackOptions) -> None:
    """Refuse an amount of --split that is new, and that the new images cannot bring about."""
    wanted = wanted_sizes(splits, options)
    for name, amount in options.shares.items():
        size = len(splits[name])
        is_met = size and abs(size - wanted[name]) <= max(1, NEAR * wanted[name])
        if amount != ledger.shares.get(name) and not is_met:
            raise UsageError(
                f"--split {name}={amount} asks for {counted(wanted[name], 'image')}, and {name} "
                f"would have {size:,}, since {ledger.option} {ledger.where} moves no old image",
                advice=_NEW_SPLITS,
            )


def _require_groups(ledger: Ledger, source: Source, options: PackOptions, is_new: Array) -> None:
    """Stop where a new image could belong to an old group without our being able to tell."""
    column = options.group_column
    if not is_new.any():
        return
    if column is None:
        if ledger.is_lock and ledger.group_column:
            raise UsageError(
                f"{ledger.where} keeps the groups of the column {ledger.group_column} together, "
                "and the groups of the new images are not known",
                advice=f"Give --group-column {shlex.quote(ledger.group_column)}, or a "
                "--group-pattern in its place.",
            )
        return
    if len(unknown := np.flatnonzero(is_new & grouping.lacks_column(source, column))):
        raise DataError(
            f"the column {column} groups the images, and the source of "
            f"{counted(len(unknown), 'new image')} does not have it: "
            f"{listed(source.names(unknown), 3)}",
            advice=f"List them in a table with the column {column}, or give a --group-pattern in "
            "its place.",
        )
    if not _knows_groups(ledger, column) and grouping.has_records_without(source, column):
        raise DataError(
            f"{ledger.where} does not record the {column} of its images, so a new image could be "
            "parted from its group",
            advice="Give the old images' table as SOURCE in place of their records.",
        )


def _knows_groups(ledger: Ledger, column: str) -> bool:
    return grouping.is_same_column(column, ledger.group_column)


def _named_groups(
    past: Recognition, source: Source, options: PackOptions, names: list[str]
) -> Iterator[tuple[list[str | None], dict[str | None, int]]]:
    """Yield for each option the items' group names, and the owners that the ledger has for them."""
    ledger, numbers = past.ledger, {name: number for number, name in enumerate(names)}
    if (column := options.group_column) and column in source.columns:
        keys = grouping.cell_keys(source.columns[column])
        splits = {
            key: ledger.groups.get(grouping.group_digest(column, key)) for key in {*keys} if key
        }
        yield keys, {key: numbers[split] for key, split in splits.items() if split in numbers}
    if pattern := options.group_pattern:
        old = zip(
            grouping.captures(pattern, ledger.images.names), ledger.images.splits, strict=True
        )
        keys = grouping.captures(pattern, source.names())
        yield keys, {key: numbers[split] for key, split in old if key and split}


def _with_named_groups(
    owners: Numbers, keys: list[str | None], remembered: dict[str | None, int], by_name: Numbers
) -> Numbers:
    """Give free items their group's split: by its old images, or the ledger, or its old names."""
    groups = grouping.groups_by_key(keys)
    owners = _with_their_groups(owners, groups, by_name)
    owners = np.where(owners == _FREE, [remembered.get(key, _FREE) for key in keys], owners)
    return np.where(owners == _FREE, _commonest(by_name, groups)[groups], owners)


def _with_their_groups(owners: Numbers, groups: Numbers, by_name: Numbers) -> Numbers:
    """Give free items their group's commonest split.

    Where a group lies in several splits already, an edited image stays in its own.
    """
    width = max(owners.max(), by_name.max()) + 2
    can_stay = (by_name != _FREE) & np.isin(groups * width + by_name, groups * width + owners)
    sides = np.where(can_stay, by_name, _commonest(owners, groups)[groups])
    return np.where(owners == _FREE, sides, owners)


def _commonest(owners: Numbers, groups: Numbers) -> Numbers:
    """Return for each group the owner of most of its members, or _FREE if none has one."""
    is_placed, width = owners != _FREE, max(1, owners.max() + 1)
    cells, counts = np.unique(groups[is_placed] * width + owners[is_placed], return_counts=True)
    held, sides = np.divmod(cells[np.argsort(-counts, kind="stable")], width)
    held, firsts = np.unique(held, return_index=True)
    commonest = np.full(groups.max() + 1, _FREE)
    commonest[held] = sides[firsts]
    return commonest


def _warn_if_all_are_new(past: Recognition) -> Iterator[str]:
    if (past.rows == NO_MATCH).all():
        yield (
            f"{past.ledger.where} holds none of these images, by name or by content, so all "
            "count as new"
        )


def _warn_of_other_splits(ledger: Ledger, source: Source, is_contested: Array) -> Iterator[str]:
    if len(contested := np.flatnonzero(is_contested)):
        yield (
            f"the source puts {counted(len(contested), 'image')} in another split than "
            f"{ledger.where} does, such as {listed(source.names(contested[:3]))}. "
            f"{ledger.option} moves none of them"
        )


def _warn_of_parted_groups(
    source: Source, owners: Numbers, groups: Numbers, is_new: Array
) -> Iterator[str]:
    parted = groups[owners != _commonest(owners, groups)[groups]]
    if len(torn := np.flatnonzero(is_new & np.isin(groups, parted))):
        yield (
            f"{counted(len(torn), 'new image')} cannot be kept apart from every other split, since "
            f"old images of the same group lie in several: {listed(source.names(torn), 3)}"
        )


def _warn_of_forgotten_groups(past: Recognition, options: PackOptions) -> Iterator[str]:
    column = options.group_column
    if column and not _knows_groups(past.ledger, column):
        gone = np.setdiff1d(np.flatnonzero(past.ledger.images.is_kept), past.rows)
        if len(gone):
            yield (
                f"{past.ledger.where} does not record the {column} of its "
                f"{counted(len(gone), 'image')} that the source no longer has, so new images of "
                "their groups may lie in other splits than they did"
            )


def _warn_of_missing_shares(ledger: Ledger, source: Source) -> Iterator[str]:
    # Where files lie in splits of their own, the user has chosen the side of the new ones.
    chosen = {TRAIN} if source.records else set(source.splits)
    if others := [name for name in ledger.splits if name not in chosen]:
        yield (
            f"new images go to train and not to {listed(in_split_order(others))}, since neither "
            "--split nor --folds says how to divide them. Give one of these"
        )


def _shared_out(
    source: Source, owners: Numbers, groups: Numbers, names: list[str], options: PackOptions
) -> Numbers:
    """Share out the images that nothing ties to a split, so that each split nears its size."""
    shares = _shares(options, names, owners)
    if options.split_by == "order":
        owners = _from_the_end(owners, shares, [names.index(name) for name in options.carved])
    return _by_class(source, owners, groups, shares, int(options.seed))


def _from_the_end(owners: Numbers, shares: dict[int, float], carved: list[int]) -> Numbers:
    """Fill up the carved splits from the last new images, as --split-by order does."""
    owners, total = owners.copy(), np.isin(owners, [_FREE, *shares]).sum()
    for owner in reversed(carved):
        lacking = max(0, round(shares[owner] * total) - (owners == owner).sum())
        owners[np.flatnonzero(owners == _FREE)[::-1][:lacking]] = owner
    return owners


def _shares(options: PackOptions, names: list[str], owners: Numbers) -> dict[int, float]:
    """Return the share of each split that is made out of train, by the split's number."""
    rest = [names.index(name) for name in options.fold_names or [TRAIN]]
    carved = {names.index(name): amount for name, amount in options.carved.items()}
    total = int(np.isin(owners, [_FREE, *rest, *carved]).sum())
    shares = {owner: amount.of(total) / max(1, total) for owner, amount in carved.items()}
    return dict.fromkeys(rest, max(0, 1 - sum(shares.values())) / len(rest)) | shares


def _by_class(
    source: Source, owners: Numbers, groups: Numbers, shares: dict[int, float], seed: int
) -> Numbers:
    """Give each free group to the split that most lacks its class, among those with room."""
    free, parts = np.flatnonzero(owners == _FREE), [*shares]
    if len(parts) == 1 or not len(free):
        return np.where(owners == _FREE, parts[0], owners)
    classes = np.unique(strata(source), return_inverse=True)[1]

    def counts(is_counted: np.ndarray) -> Numbers:
        return np.bincount(classes[is_counted], minlength=classes.max() + 1)

    totals = counts(np.isin(owners, [_FREE, *parts]))
    lacking = np.array([shares[part] * totals - counts(owners == part) for part in parts])
    room, lacks = lacking.sum(axis=1).tolist(), lacking.T.tolist()
    queue = free[np.argsort(ranks_of(source, free, seed), kind="stable")]
    members: dict[int, list[int]] = {}
    for group, own in zip(groups[queue].tolist(), classes[queue].tolist(), strict=True):
        members.setdefault(group, []).append(own)
    sides, weights = np.empty(groups.max() + 1, np.int64), [shares[part] for part in parts]
    for group, own_classes in sorted(members.items(), key=lambda row: -len(row[1])):
        size, lack = len(own_classes), lacks[own_classes[0]]
        roomy = [n for n in range(len(parts)) if room[n] >= size / 2 and weights[n]]
        # Divided by its share, so that a small split gets its turn before the last groups.
        needs = {n: (lack[n] - size / 2) / weights[n] for n in roomy} or dict(enumerate(room))
        chosen = max(needs, key=needs.__getitem__)
        sides[group], room[chosen] = parts[chosen], room[chosen] - size
        for own in own_classes:
            lacks[own][chosen] -= 1
    return np.where(owners == _FREE, sides[groups], owners)
