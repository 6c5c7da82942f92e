"""Finds the pictures that look alike, and chooses those of them that stay."""

import numpy as np

from recordsmith.images.types import Array
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.fingerprint import SPECTRUM, Fingerprints
from recordsmith.similarity.groups import connected_groups
from recordsmith.similarity.index import TABLES, Index

_BATCH = 1 << 14


class Search:
    """The look-alikes among some pictures."""

    def __init__(self, fingerprints: Fingerprints, *, for_keepers: bool = False) -> None:
        """`for_keepers` spends some memory to make `keepers` quick."""
        self._fingerprints, self._index = fingerprints, Index(fingerprints, is_reused=for_keepers)
        views = np.ascontiguousarray(fingerprints.views)
        self._rows = np.argsort(views.view(f"V{views.shape[1]}")[:, 0], kind="stable").astype(
            np.int32
        )
        """The views are sorted by their bytes, so that their first order decides nothing."""
        self._is_blank = ~np.any(views[:, SPECTRUM], axis=1)
        self._unlike = np.zeros(2 * len(fingerprints) + 1, np.int64)
        """This caches pairs that were found to differ, since many tables propose the same ones."""
        self.pairs = self._pairs()
        """These M×2 numbers of pictures, about one pair a copy, join all the look-alikes.

        Another order of the pictures gives the same pairs, except that equal views can swap.
        """

    def keepers(self, ranked: Array, pairs: Array) -> Array:
        """Return the picture that stays for each: itself, or a better one that it resembles.

        Only those in `ranked` take part, the best first. `pairs` are this search's, with one
        picture for all that have the same pixels. Among those that stay, a search finds nothing.
        """
        count, owners = len(self._fingerprints), self._fingerprints.owners
        keeper, ranks = np.arange(count), np.full(count, -1)
        ranks[ranked] = np.arange(len(ranked))
        rows = self._rows[ranks[owners[self._rows]] >= 0]
        if not len(paired := rows[np.isin(owners[rows], pairs)]):
            return keeper
        # The few that are paired settle quickly. Then come all, since those that went hid some.
        keeper = self._thinned(keeper, ranks, paired, ranks >= 0)
        is_changed = ranks < 0
        is_changed[self.pairs] = is_changed[owners[self._is_blank]] = True
        return self._thinned(keeper, ranks, rows, is_changed)

    def _pairs(self) -> Array:
        count = len(self._fingerprints)
        rows, equal = _distinct(self._fingerprints.views, self._rows[~self._is_blank[self._rows]])
        found, groups = [self._fingerprints.owners[equal]], np.arange(count, dtype=np.int32)
        for table in self._index.tables(rows):
            if len(pairs := self._alike(self._index.candidates(table, groups))):
                found.append(pairs)
                groups = connected_groups(count, groups[pairs])[groups].astype(np.int32)
        # Two pictures can meet through both of their views.
        keys = np.sort(np.sort(np.concatenate(found)) @ np.array([count, 1], np.int64))
        return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], count))

    def _thinned(self, keeper: Array, ranks: Array, rows: Array, is_changed: Array) -> Array:
        """Drop the worse of each pair among these views, until no table has a pair.

        A bucket is searched again only if one of its pictures has come, gone or been paired.
        """
        owners, pictures = self._fingerprints.owners, np.arange(len(keeper))
        step, due_until = 0, is_changed * TABLES
        while len(changed := np.flatnonzero(due_until[owners] > step)):
            stays, number = keeper == pictures, step % TABLES
            searched = self._index.in_buckets_of(changed, rows[stays[owners[rows]]], number)
            found = self._alike(self._index.candidates(self._index.table(searched, number)))
            step += 1
            if len(found):
                keeper = self._without_the_worse(keeper, found, ranks)
                due_until[found] = due_until[stays != (keeper == pictures)] = step + TABLES
        return keeper

    def _alike(self, pairs: Array) -> Array:
        """Return those of the pairs that look alike."""
        keys = pairs @ np.array([len(self._fingerprints), 1], np.int64)
        slots = keys % len(self._unlike)
        is_alike = self._unlike[slots] != keys
        is_alike[is_alike] = are_alike(self._fingerprints, pairs[is_alike])
        self._unlike[slots[~is_alike]] = keys[~is_alike]
        alike: Array = pairs[is_alike]
        return alike

    def _without_the_worse(self, keeper: Array, pairs: Array, ranks: Array) -> Array:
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
        back = moved[~are_alike(self._fingerprints, np.column_stack([moved, final[moved]]))]
        final[back] = back
        return final


def _distinct(views: Array, order: Array) -> tuple[Array, Array]:
    """Return the first of each run of equal views, and its pairs with the rest."""
    is_first = np.ones(len(order), bool)
    for start in range(1, len(order), _BATCH):
        batch = views[order[start - 1 : start + _BATCH]]
        is_first[start : start + _BATCH] = (batch[1:] != batch[:-1]).any(axis=1)
    firsts = order[is_first]
    return firsts, np.column_stack([firsts[is_first.cumsum() - 1], order])[~is_first]
