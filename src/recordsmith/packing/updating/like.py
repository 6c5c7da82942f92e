"""--like: the labels of an earlier dataset, and the split of each image that it holds."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from recordsmith.dataset.naming import TRAIN, in_split_order
from recordsmith.errors import UsageError
from recordsmith.packing.options import PackOptions
from recordsmith.packing.splitting.splits import ranks_of
from recordsmith.packing.splitting.strata import strata
from recordsmith.packing.updating.matching import NO_MATCH, matches
from recordsmith.schema.labels import renumbered
from recordsmith.sources.classes import check_spelling
from recordsmith.sources.joined_classes import extended, has_bare_numbers, has_words, unjoinable
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, listed
from recordsmith.workers import Pool

_FREE = -1
"""Stands for the split of an item that has none yet. An item's `owner` is its split's number."""


def with_labels_of(like: Source, source: Source, *, are_given: bool) -> Source:
    """`are_given`: --classes has fixed them already, and must not move one."""
    name, old = like.records[0].origin.name, like.class_table()
    if like.task != source.task and len(source.present_labels()) + len(source.target_names):
        raise UsageError(f"--like {name} is for {like.task}, and the source for {source.task}")
    if are_given:
        if moved := renumbered(old, source.classes):
            raise UsageError(f"--classes would move labels of --like {name}: {listed(moved)}")
        return source
    new = source.class_table()
    if has_bare_numbers(source) and has_words(old):
        raise unjoinable("the source", name, old)
    if has_bare_numbers(like) and has_words(new):
        raise unjoinable(name, "the source", new)
    check_spelling({name: [*old.values()], "the source": [*new.values()]})
    if all(text == str(label) for label, text in [*old.items(), *new.items()]):
        return replace(source, classes=dict(sorted((like.classes | source.classes).items())))
    return source.renumbered(extended(old, set(new.values())))


@dataclass(frozen=True)
class Update:
    """How the items of a pack stand to the dataset of --like."""

    is_old: np.ndarray
    unchanged: int
    """How many of the old have the very same image."""
    old_count: int
    """Of the earlier dataset."""
    warnings: tuple[str, ...]

    @property
    def remark(self) -> str:
        staying = int(self.is_old.sum())
        new, gone = len(self.is_old) - staying, self.old_count - staying
        return f"{staying:,} stay in their splits, {new:,} are new, {gone:,} are gone"

    def without(self, numbers: Numbers) -> "Update":
        return replace(self, is_old=np.delete(self.is_old, numbers))


def keep_splits(
    like: Source,
    source: Source,
    options: PackOptions,
    find_groups: Callable[[], Numbers],
    pool: Pool,
) -> tuple[dict[str, Numbers], Update]:
    """An old image stays where it was, a new one joins its group, and the rest fill the shares."""
    _check_folds(like, options)
    names = [*dict.fromkeys([*like.splits, *source.splits, *options.new_splits, TRAIN])]
    matched = matches(like, source, options.max_pixels, pool)
    is_old = matched.old_items != NO_MATCH
    owners = np.where(is_old, _split_numbers(like, names)[matched.old_items], _FREE)
    own = _split_numbers(source, names)
    # Only the source's train is divided; its other splits are what the user made them.
    divided = TRAIN if TRAIN in source.splits or len(source.splits) > 1 else min(source.splits)
    is_divided = own == names.index(divided)
    if not options.new_splits and divided != TRAIN:
        is_divided[:] = False
    owners = np.where(is_old | is_divided, owners, own)
    if (owners == _FREE).any():
        groups = find_groups()
        owners = _with_their_groups(owners, groups)
        shares = _shares(options, names, owners)
        owners = _filled(source, owners, groups, shares, int(options.seed))

    splits = {name: np.flatnonzero(owners == number) for number, name in enumerate(names)}
    order = [*options.fold_names, *in_split_order(set(names) - set(options.fold_names))]
    made = [names.index(n) for n in names if n in options.new_splits or n not in source.splits]
    was_carved = is_divided & np.isin(owners, made)
    contested = np.flatnonzero(is_old & (owners != own) & ~was_carved)
    warnings = [*_warnings(like, source, is_old, contested)]
    if not options.new_splits and (is_divided & ~is_old).any():
        warnings += _without_shares(like, source)
    kept = {name: splits[name] for name in order if len(splits[name])}
    return kept, Update(is_old, matched.unchanged, len(like.items), tuple(warnings))


def _check_folds(like: Source, options: PackOptions) -> None:
    old_folds = {name for name in like.splits if re.fullmatch(r"fold\d+", name)}
    if options.folds and set(options.fold_names) != old_folds:
        raise UsageError(
            f"--folds {options.folds} would move images, and --like keeps them in "
            f"{listed(like.splits)}",
            advice="To keep only the labels, give its manifest as --classes in place of --like.",
        )


def _split_numbers(source: Source, names: list[str]) -> Numbers:
    owners = np.empty(len(source.items), np.int64)
    for name, numbers in source.splits.items():
        owners[numbers] = names.index(name)
    return owners


def _with_their_groups(owners: Numbers, groups: Numbers) -> Numbers:
    """Where a group lies in several splits already, its new members go where most of it is."""
    is_placed = owners != _FREE
    is_wanted = is_placed & np.isin(groups, groups[~is_placed])
    counts = Counter(zip(groups[is_wanted].tolist(), owners[is_wanted].tolist(), strict=True))
    sides = np.full(groups.max() + 1, _FREE)
    # The last to be set wins: the largest count, and then the first split.
    for group, owner in sorted(counts, key=lambda pair: (counts[pair], -pair[1])):
        sides[group] = owner
    return np.where(is_placed, owners, sides[groups])


def _shares(options: PackOptions, names: list[str], owners: Numbers) -> dict[int, float]:
    """Of the splits that are made out of train, by their numbers."""
    rest = [names.index(name) for name in options.fold_names or [TRAIN]]
    carved = {names.index(name): amount for name, amount in options.carved.items()}
    total = int(np.isin(owners, [_FREE, *rest, *carved]).sum())
    shares = {owner: amount.of(total) / max(1, total) for owner, amount in carved.items()}
    return dict.fromkeys(rest, max(0, 1 - sum(shares.values())) / len(rest)) | shares


def _filled(
    source: Source, owners: Numbers, groups: Numbers, shares: dict[int, float], seed: int
) -> Numbers:
    """Each free group goes to the split that lacks most of its class, among those with room."""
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


def _warnings(
    like: Source, source: Source, is_old: np.ndarray, contested: Numbers
) -> Iterator[str]:
    name = like.records[0].origin.name
    if not is_old.any():
        yield f"{name} holds none of these images, by name or by content, so all count as new"
    if len(contested):
        yield (
            f"the source puts {counted(len(contested), 'image')} in another split than {name} "
            f"does, such as {listed(source.names(contested[:3]))}. --like moves none of them"
        )


def _without_shares(like: Source, source: Source) -> Iterator[str]:
    """As after resharding, or with other people's records: no manifest tells the shares."""
    # Where files lie in splits of their own, the user has chosen the side of the new ones.
    chosen = {TRAIN} if source.records else set(source.splits)
    if others := [name for name in like.splits if name not in chosen]:
        yield (
            f"new images go to train and not to {listed(others)}, since "
            f"{like.records[0].origin.name} was not packed with --split or --folds. "
            "Give one of them to divide the new images"
        )
