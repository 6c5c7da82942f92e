"""Chooses the look-alikes that stay."""

import itertools

import numpy as np

from recordsmith.images.types import Array
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.fingerprint import Fingerprints
from recordsmith.similarity.index import TABLES, Index
from recordsmith.similarity.search import in_order


def keepers(fingerprints: Fingerprints, ranked: Array, pairs: Array) -> Array:
    """Return the picture that stays for each: itself, or a better one that it resembles.

    Only those in `ranked` take part, the best first. `pairs` are the look-alikes found so far.
    Among those that stay, a search finds nothing.
    """
    keeper, ranks = np.arange(len(fingerprints)), np.full(len(fingerprints), -1)
    ranks[ranked] = np.arange(len(ranked))
    rows, owners = in_order(fingerprints.views), fingerprints.owners
    rows = rows[ranks[owners[rows]] >= 0]
    if not len(paired := rows[np.isin(owners[rows], pairs)]):
        return keeper
    index = Index(fingerprints)
    # The few that are paired settle quickly. Then all, since those that went can have hidden some.
    for searched in (paired, rows):
        quiet_tables, tables = 0, itertools.cycle(range(TABLES))
        while quiet_tables < TABLES:
            staying = searched[keeper[owners[searched]] == owners[searched]]
            found = index.candidates(index.table(staying, next(tables)))
            quiet_tables += 1
            if len(found := found[are_alike(fingerprints, found)]):
                keeper, quiet_tables = _without_the_worse(fingerprints, keeper, found, ranks), 0
    return keeper


def _without_the_worse(
    fingerprints: Fingerprints, keeper: Array, pairs: Array, ranks: Array
) -> Array:
    """Drop the worse of each pair. A picture follows its keeper only to one that it resembles.

    Pictures come back only where a better one went, so this cannot go round in a circle.
    """
    better, worse = np.take_along_axis(pairs, ranks[pairs].argsort(axis=1), axis=1).T
    direct = keeper.copy()
    direct[worse] = better
    final = direct
    while not np.array_equal(further := final[final], final):
        final = further
    moved = np.flatnonzero(final != direct)
    back = moved[~are_alike(fingerprints, np.column_stack([moved, final[moved]]))]
    final[back] = back
    return final
