"""Which of the look-alikes stay."""

import itertools

import numpy as np

from recordsmith.images.types import Array
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.index import TABLES, Index
from recordsmith.similarity.search import in_order


def keepers(fingerprints: Array, ranked: Array, pairs: Array) -> Array:
    """For each row, the one that stays in its place: itself, or a better one that it resembles.

    Only the rows in `ranked` take part, the best first. `pairs` are the look-alikes found so far.
    Among those that stay, a search finds nothing.
    """
    keeper, ranks = np.arange(len(fingerprints)), np.full(len(fingerprints), -1)
    ranks[ranked] = np.arange(len(ranked))
    rows = in_order(fingerprints)
    rows = rows[ranks[rows] >= 0]
    if not len(paired := rows[np.isin(rows, pairs)]):
        return keeper
    index = Index(fingerprints)
    # The few that are paired settle quickly. Then all, since those that went can have hidden some.
    for searched in (paired, rows):
        quiet_tables, tables = 0, itertools.cycle(range(TABLES))
        while quiet_tables < TABLES:
            found = index.candidates(
                index.table(searched[keeper[searched] == searched], next(tables))
            )
            quiet_tables += 1
            if len(found := found[are_alike(fingerprints, found)]):
                keeper, quiet_tables = _without_the_worse(fingerprints, keeper, found, ranks), 0
    return keeper


def _without_the_worse(fingerprints: Array, keeper: Array, pairs: Array, ranks: Array) -> Array:
    """The worse of each pair goes. A row whose keeper goes follows it only to one that it is like.

    Rows come back only where a better one went, so this cannot go round in a circle.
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
