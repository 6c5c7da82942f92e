"""Matches the images of an earlier dataset to today's: by content first, and by name second.

`diff`, `pack --like` and `pack --lock` all decide this here. Content comes first because names pass
to other pictures whenever files are renumbered, a row is inserted or sources are reordered.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array

NO_MATCH = -1
NO_NAME = 0
_ODD = np.uint64(0x9E3779B97F4A7C15)
"""Multiplying by this spreads one column over all 64 bits before the next is added."""
_TIE_BREAKERS = (("target", "split"), ("split",), ("target",), ())
"""Among equal pictures or equal names, those that stayed where they were are paired first."""


class Traits(NamedTuple):
    """What tells images apart besides their content, as a number for each image."""

    name: Array
    target: Array
    split: Array

    def columns(self, names: Sequence[str]) -> list[Array]:
        return [getattr(self, name) for name in names]


class Matching:
    """Pairs old and new images one to one. Each call pairs some of those that are still free."""

    def __init__(self, old: Traits, new: Traits) -> None:
        self._old, self._new = old, new
        self._is_old_free = np.ones(len(old.name), bool)
        self.partners = np.full(len(new.name), NO_MATCH)
        """This has the old image of each new one, or NO_MATCH."""

    @property
    def pairs(self) -> tuple[Array, Array]:
        """Return the old and the new image of each pair, in the old order."""
        new = np.flatnonzero(self.partners != NO_MATCH)
        new = new[np.argsort(self.partners[new])]
        return self.partners[new], new

    @property
    def free(self) -> tuple[Array, Array]:
        return np.flatnonzero(self._is_old_free), np.flatnonzero(self.partners == NO_MATCH)

    def by_content(self, old_digests: Array, new_digests: Array) -> None:
        """Pair equal digests. Copies that nothing else tells apart pair off in their order."""
        for where in _TIE_BREAKERS:
            for traits in (("name", *where), where):
                old, new = self.free
                old_keys = combined([old_digests, *self._old.columns(traits)], old)
                new_keys = combined([new_digests, *self._new.columns(traits)], new)
                self._pair(old, old_keys, new, new_keys)

    def by_name(self, old_candidates: Array | None = None) -> None:
        """Pair names that are unique in their dataset, or else in their class or split."""
        all_old, all_new = np.arange(len(self._old.name)), np.arange(len(self._new.name))
        for where in _TIE_BREAKERS:
            free_old, free_new = self.free
            if not (len(free_old) and len(free_new)):
                return
            candidates = all_old if old_candidates is None else old_candidates
            self._pair(
                *_uniquely_named(self._old, where, candidates, free_old),
                *_uniquely_named(self._new, where, all_new, free_new),
            )

    def _pair(self, old: Array, old_keys: Array, new: Array, new_keys: Array) -> None:
        _, in_old, in_new = np.intersect1d(
            old_keys + repeat_numbers(old_keys),
            new_keys + repeat_numbers(new_keys),
            assume_unique=True,
            return_indices=True,
        )
        self.partners[new[in_new]] = old[in_old]
        self._is_old_free[old[in_old]] = False


def repeat_numbers(keys: Array) -> Array:
    """Return for each key the number of equal keys before it."""
    order = np.argsort(keys, kind="stable")
    ordered, numbers = keys[order], np.empty(len(keys), np.uint64)
    numbers[order] = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    return numbers


def combined(columns: Sequence[Array], rows: Array | slice = slice(None)) -> Array:
    """Return a key for each row, which is equal only where all the columns are."""
    keys = np.zeros(len(columns[0][rows]), np.uint64)
    for column in columns:
        keys = (keys + column[rows].astype(np.uint64)) * _ODD
    return keys


def _uniquely_named(
    traits: Traits, where: Sequence[str], rows: Array, free: Array
) -> tuple[Array, Array]:
    """Return the free rows whose name and place no other of `rows` has, and their keys."""
    keys = combined(traits.columns(["name", *where]), rows)
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    is_usable = (counts == 1)[inverse] & (traits.name[rows] != NO_NAME) & np.isin(rows, free)
    return rows[is_usable], keys[is_usable]
