"""Finds the strata, within which splits, folds and samples keep their shares."""

import math

import numpy as np

from recordsmith.images.types import Array
from recordsmith.options import REGRESSION
from recordsmith.schema.lists import Lists
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers

_COMMON = 20
"""A combination of labels with fewer images is too rare to be a stratum of its own."""
_MOST_HALVINGS = 6


def strata(source: Source) -> Numbers:
    """Return each item's stratum. For targets other than one class, strata differ by split."""
    if source.target is None:
        return source.labels
    found = source.labels.copy()
    for numbers in source.splits.values():
        numbers = numbers[found[numbers] >= 0]
        found[numbers] = _strata_of(source.target.take(numbers), source) if len(numbers) else 0
    return found


def _strata_of(target: Lists, source: Source) -> Numbers:
    if source.task == REGRESSION:
        return _by_quantile(target.values.reshape(-1, len(source.target_names)))
    return _by_rarest_label(target)


def _by_rarest_label(lists: Lists) -> Numbers:
    """Return a stratum for each item: its combination of labels if common, or its rarest label."""
    _, labels, counts = np.unique(lists.values, return_inverse=True, return_counts=True)
    rarity = np.argsort(np.argsort(counts, kind="stable"))
    rarest = np.full(len(lists), len(counts))
    np.minimum.at(rarest, lists.owners, rarity[labels])
    combinations = lists.ranks()
    is_common = np.bincount(combinations)[combinations] >= _COMMON
    return np.where(is_common, len(counts) + 1 + combinations, rarest)


def _by_quantile(numbers: Array) -> Numbers:
    """Return bins that come of halving each bin at its median, by each column in turn.

    The first halving gives the lowest bit. Ties in rounding go to the first strata, which so lie
    all over the range, and not at its low end.
    """
    bins = np.zeros(len(numbers), np.int64)
    numbers = numbers[:, (numbers != numbers[0]).any(axis=0)]
    for step in range(_MOST_HALVINGS if numbers.size else 0):
        for rows in [np.flatnonzero(bins == one) for one in np.unique(bins)]:
            if len(rows) >= 2 * math.sqrt(len(numbers)):  # Each bin adds a rounding error.
                bins[rows] += _upper_half(np.roll(numbers[rows], -step, axis=1)) << step
    return bins


def _upper_half(numbers: Array) -> Array:
    """Return which rows are above the median of the first column that varies. Ties stay whole."""
    values = numbers[:, (numbers != numbers[0]).any(axis=0).argmax()]
    median = np.sort(values)[len(values) // 2]
    halves: list[Array] = [values >= median, values > median]
    return min(halves, key=lambda half: abs(2 * int(half.sum()) - len(values)))
