"""Which old record is which new one. Each round pairs some of those that are still free."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array

_ODD = np.uint64(0x9E3779B97F4A7C15)
"""Spreads one column over all 64 bits before the next is added."""
_WHERE = (("target", "split"), ("split",), ("target",), ())
"""Among equal pictures, those that stayed where they were are paired first."""


class Keys(NamedTuple):
    """A value for each record of one dataset."""

    name: Array
    content: Array
    target: Array
    split: Array
    is_position: Array

    def combined(self, columns: Sequence[str], rows: Array | slice = slice(None)) -> Array:
        key = np.zeros(len(self.name[rows]), np.uint64)
        for column in columns:
            key = (key + getattr(self, column)[rows]) * _ODD
        return key


class Matching:
    def __init__(self, old: Keys, new: Keys) -> None:
        self._old, self._new = old, new
        self._partners = np.full(len(old.name), -1)
        self._is_new_free = np.ones(len(new.name), bool)

    @property
    def pairs(self) -> tuple[Array, Array]:
        old = np.flatnonzero(self._partners >= 0)
        return old, self._partners[old]

    @property
    def free(self) -> tuple[Array, Array]:
        return np.flatnonzero(self._partners < 0), np.flatnonzero(self._is_new_free)

    def by_own_name(self) -> None:
        """A position is left for later: one row fewer gives every later picture another."""
        self._by_unique(["name"], with_positions=False)

    def by_content(self) -> None:
        for where in (("name", "target", "split"), *_WHERE):
            self._pair(["content", *where], *self.free)

    def by_any_name(self) -> None:
        """Positions too, and names that are repeated, but not within their class or split."""
        for where in _WHERE:
            self._by_unique(["name", *where], with_positions=True)

    def _by_unique(self, columns: list[str], *, with_positions: bool) -> None:
        def usable(keys: Keys, rows: Array) -> Array:
            _, inverse, counts = np.unique(
                keys.combined(columns), return_inverse=True, return_counts=True
            )
            is_own = (counts == 1)[inverse] & (keys.name != 0)
            is_usable = is_own & (with_positions | ~keys.is_position)
            return rows[is_usable[rows]]  # type: ignore[no-any-return]

        old, new = self.free
        if len(old) and len(new):
            self._pair(columns, usable(self._old, old), usable(self._new, new))

    def _pair(self, columns: list[str], old: Array, new: Array) -> None:
        _, in_old, in_new = np.intersect1d(
            _told_apart(self._old.combined(columns, old)),
            _told_apart(self._new.combined(columns, new)),
            assume_unique=True,
            return_indices=True,
        )
        self._partners[old[in_old]] = new[in_new]
        self._is_new_free[new[in_new]] = False


def _told_apart(keys: Array) -> Array:
    """Each key plus the number of equal ones before it, so that copies pair off one to one."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    keys[order] += (np.arange(len(keys)) - np.searchsorted(ordered, ordered)).astype(np.uint64)
    return keys
