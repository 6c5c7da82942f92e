"""Shares out the new images that nothing ties to a split, so that each split nears its size."""

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.packing.options import PackOptions
from recordsmith.packing.splitting.splits import ranks_of
from recordsmith.packing.splitting.strata import strata
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers

FREE = -1
"""This is the owner of an item that has no split yet. Any other owner is a split's index."""


def filled(
    source: Source, owners: Numbers, groups: Numbers, names: list[str], options: PackOptions
) -> Numbers:
    shares = _shares(options, names, owners)
    if options.split_by == "order":
        owners = _from_the_end(owners, shares, [names.index(name) for name in options.carved])
    return _by_class(source, owners, groups, shares, int(options.seed))


def _from_the_end(owners: Numbers, shares: dict[int, float], carved: list[int]) -> Numbers:
    """Fill up the carved splits from the last new images, as --split-by order does."""
    owners, total = owners.copy(), np.isin(owners, [FREE, *shares]).sum()
    for owner in reversed(carved):
        lacking = max(0, round(shares[owner] * total) - (owners == owner).sum())
        owners[np.flatnonzero(owners == FREE)[::-1][:lacking]] = owner
    return owners


def _shares(options: PackOptions, names: list[str], owners: Numbers) -> dict[int, float]:
    """Return the share of each split that is made out of train, by the split's number."""
    rest = [names.index(name) for name in options.fold_names or [TRAIN]]
    carved = {names.index(name): amount for name, amount in options.carved.items()}
    total = int(np.isin(owners, [FREE, *rest, *carved]).sum())
    shares = {owner: amount.of(total) / max(1, total) for owner, amount in carved.items()}
    return dict.fromkeys(rest, max(0, 1 - sum(shares.values())) / len(rest)) | shares


def _by_class(
    source: Source, owners: Numbers, groups: Numbers, shares: dict[int, float], seed: int
) -> Numbers:
    """Give each free group to the split that most lacks its class, among those with room."""
    free, parts = np.flatnonzero(owners == FREE), [*shares]
    if len(parts) == 1 or not len(free):
        return np.where(owners == FREE, parts[0], owners)
    classes = np.unique(strata(source), return_inverse=True)[1]

    def counts(is_counted: np.ndarray) -> Numbers:
        return np.bincount(classes[is_counted], minlength=classes.max() + 1)

    totals = counts(np.isin(owners, [FREE, *parts]))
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
    return np.where(owners == FREE, sides[groups], owners)
