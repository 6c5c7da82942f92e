"""Assigns whole groups to parts, so that each part comes near its share of every class.

Each class is first cut in the order of a seeded rank, so that a few more or fewer images move few
groups. Then groups move and change places while that lowers a chi-square distance. No sum here goes
through BLAS, whose rounding differs between machines.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from recordsmith.images.types import Array
from recordsmith.sources.tree.files import Numbers

NEAR = 0.1
"""A part that is off its size by more than this share of it is worth a warning."""

_ROUNDS = 300
"""All parts share this many rounds, since each round looks at each part."""
_LEAST_ROUNDS = 8
_MOVES_A_ROUND = 4096
_SWAPPERS = 48
"""In each part, this many of the largest groups may be swapped, and as many others."""
_PARTNERS = 10
"""Among many folds, each swaps with only this many of the next."""
_FEW_GROUPS = 200
_TRIES = 12
_NO_GAIN = 1e-12


def assign_groups(
    labels: Numbers, groups: Numbers, ranks: Numbers, weights: Sequence[int]
) -> Numbers:
    """Return the part of each item. There must be a group for each part, and none stays empty."""
    by_rank = np.argsort(ranks, kind="stable")
    _, firsts, groups = np.unique(groups[by_rank], return_index=True, return_inverse=True)
    groups = np.argsort(np.argsort(firsts))[groups]  # Numbered in the order of their ranks.
    classes = np.unique(labels[by_rank], return_inverse=True)[1]
    shares = np.array(weights) / sum(weights)
    tie_breakers = ranks[by_rank][np.sort(firsts)].astype(np.uint64)

    tries = []
    for _ in range(_TRIES if len(tie_breakers) <= _FEW_GROUPS else 1):
        tries.append(_Assignment(classes, groups, shares, tie_breakers))
        tries[-1].improve()
        if tries[-1].is_near():
            break
        tie_breakers = tie_breakers * np.uint64(0x9E3779B97F4A7C15)
    owners = np.empty(len(labels), np.int64)
    owners[by_rank] = min(tries, key=_Assignment.distance).owners[groups]
    return owners


class _Assignment:
    """An assignment of groups to parts, which is improved step by step.

    A cell is the items of one class in one group. One extra class stands for all the items.
    """

    def __init__(
        self, classes: Numbers, groups: Numbers, shares: Array, tie_breakers: Array
    ) -> None:
        self._shares, self._sizes = shares, np.bincount(groups)
        self._totals = np.append(np.bincount(classes), len(classes))
        width = len(self._totals)
        keys = np.concatenate([groups * width + classes, groups * width + width - 1])
        cells, self._counts = np.unique(keys, return_counts=True)
        self._groups, self._classes = np.divmod(cells, width)
        self._starts = np.searchsorted(self._groups, np.arange(len(self._sizes) + 1))
        self._weights = 1 / self._totals

        self.owners = self._first_cut(tie_breakers)
        self._members = np.bincount(self.owners, minlength=len(shares))
        self._excess = -np.outer(shares, self._totals)
        np.add.at(self._excess, (self.owners[self._groups], self._classes), self._counts)

    def _first_cut(self, tie_breakers: Array) -> Numbers:
        """Return a first part for each group, by cutting each class in a seeded order.

        A group counts with its commonest class. If it spans a cut, its tie-breaker decides.
        """
        by_count = np.lexsort((-self._counts, self._groups))
        main = self._classes[by_count[self._starts[:-1]]]
        order = np.lexsort((tie_breakers, main))
        sizes, main = self._sizes[order], main[order]
        before = sizes.cumsum() - sizes
        before -= before[np.searchsorted(main, main)]
        within = sizes * (tie_breakers[order] % 1021) / 1021
        places = (before + within) / np.bincount(main, sizes)[main]
        owners = np.empty(len(order), np.int64)
        owners[order] = np.searchsorted(self._shares.cumsum()[:-1], places, side="right")
        return owners

    def improve(self) -> None:
        for part in np.flatnonzero(self._members == 0).tolist():
            spare = np.flatnonzero(self._members[self.owners] > 1)
            self._move(int(spare[self._changes_of_all(part)[spare].argmin()]), part)
        # The classes are evened out first. In the end the sizes outweigh all their roundings.
        for weight in (1e-3, max(4, len(self._totals))):
            self._weights[-1] = weight / self._totals[-1]
            for _ in range(max(_LEAST_ROUNDS, _ROUNDS // len(self._shares))):
                if not (self._make_moves() or self._make_swaps()):
                    break

    def distance(self) -> float:
        return float((self._excess**2 * self._weights / self._shares[:, None]).sum())

    def is_near(self) -> bool:
        allowed = np.maximum(1, NEAR / 2 * self._shares * self._totals[-1])
        return bool((np.abs(self._excess[:, -1]) <= allowed).all())

    def _changes(self, cells: slice | Numbers, old: Numbers | int, new: Numbers | int) -> Array:
        """Return what each cell would add to the distance by going from one part to another."""
        classes, counts = self._classes[cells], self._counts[cells]
        arriving = (counts + 2 * self._excess[new, classes]) / self._shares[new]
        leaving = (counts - 2 * self._excess[old, classes]) / self._shares[old]
        changes: Array = self._weights[classes] * counts * (arriving + leaving)
        return changes

    def _changes_of_all(self, part: int) -> Array:
        changes = self._changes(slice(None), self.owners[self._groups], part)
        return np.where(self.owners == part, np.inf, np.bincount(self._groups, changes))

    def _change(self, group: int, part: int) -> float:
        return float(self._changes(self._cells(group), int(self.owners[group]), part).sum())

    def _cells(self, group: int) -> slice:
        return slice(self._starts[group], self._starts[group + 1])

    def _cells_of(self, groups: Numbers) -> tuple[Numbers, Numbers]:
        """Return the cells of some groups, and for each cell the index of its group in `groups`."""
        lengths = self._starts[groups + 1] - self._starts[groups]
        places = np.repeat(np.arange(len(groups)), lengths)
        shifts = self._starts[groups + 1] - lengths.cumsum()
        return np.arange(len(places)) + shifts[places], places

    def _move(self, group: int, part: int) -> None:
        cells = self._cells(group)
        for owner, sign in ((self.owners[group], -1), (part, 1)):
            self._excess[owner, self._classes[cells]] += sign * self._counts[cells]
            self._members[owner] += sign
        self.owners[group] = part

    def _make_moves(self) -> bool:
        has_moved = False
        for part in range(len(self._shares)):
            changes = self._changes_of_all(part)
            hopeful = np.flatnonzero(changes < -_NO_GAIN)[:_MOVES_A_ROUND]
            for group in hopeful[np.argsort(changes[hopeful], kind="stable")].tolist():
                if self._members[self.owners[group]] > 1 and self._change(group, part) < -_NO_GAIN:
                    self._move(group, part)
                    has_moved = True
        return has_moved

    def _make_swaps(self) -> bool:
        """Make the best swap for disjoint pairs of parts, and return whether there was any."""
        swappers = {part: self._swappers(part) for part in range(len(self._shares))}
        for one, other in combinations(range(len(self._shares)), 2):
            if one in swappers and other in swappers and other - one <= _PARTNERS:
                ours, theirs = swappers[one], swappers[other]
                changes = self._changes_of_swaps(ours, theirs)
                if changes.min() < -_NO_GAIN:
                    row, column = divmod(int(changes.argmin()), len(theirs))
                    self._move(ours[row], other)
                    self._move(theirs[column], one)
                    del swappers[one], swappers[other]
        return len(swappers) < len(self._shares)

    def _swappers(self, part: int) -> Numbers:
        members = np.flatnonzero(self.owners == part)
        largest = members[np.argsort(-self._sizes[members], kind="stable")[:_SWAPPERS]]
        return np.union1d(largest, members[:_SWAPPERS])

    def _changes_of_swaps(self, ours: Numbers, theirs: Numbers) -> Array:
        """Return what each swap of one of `ours` with one of `theirs` would add to the distance."""
        one, other = self.owners[ours[0]], self.owners[theirs[0]]
        (cells, rows), (their_cells, columns) = self._cells_of(ours), self._cells_of(theirs)
        going = np.bincount(rows, self._changes(cells, one, other))
        coming = np.bincount(columns, self._changes(their_cells, other, one))
        common = np.empty((len(ours), len(theirs)))
        classes, counts = self._classes[their_cells], self._counts[their_cells]
        for row, own in enumerate(map(self._cells, ours)):
            held = np.zeros(len(self._totals))
            held[self._classes[own]] = self._counts[own]
            common[row] = np.bincount(columns, held[classes] * counts * self._weights[classes])
        scale = 2 / self._shares[one] + 2 / self._shares[other]
        changes: Array = going[:, None] + coming - scale * common
        return changes
