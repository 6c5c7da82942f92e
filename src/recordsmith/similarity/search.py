"""Finds the pictures that look alike."""

import numpy as np

from recordsmith.images.types import Array
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.fingerprint import SPECTRUM, Fingerprints
from recordsmith.similarity.groups import connected_groups
from recordsmith.similarity.index import Index

_BATCH = 1 << 14


def look_alikes(fingerprints: Fingerprints) -> Array:
    """Return M×2 numbers of pictures, about one pair a copy, which join all the look-alikes.

    Another order of the pictures gives the same pairs, except that equal views can change places.
    """
    index = Index(fingerprints)
    rows, equal = _distinct(fingerprints.views)
    found, groups = [fingerprints.owners[equal]], np.arange(len(fingerprints), dtype=np.int32)
    for table in index.tables(rows):
        pairs = index.candidates(table, groups)
        if len(pairs := pairs[are_alike(fingerprints, pairs)]):
            found.append(pairs)
            groups = connected_groups(len(groups), groups[pairs])[groups].astype(np.int32)
    # Two pictures can meet through both of their views.
    return np.unique(np.sort(np.concatenate(found)), axis=0).astype(np.intp)


def in_order(views: Array) -> Array:
    """Sort the rows by their bytes, so that nothing hangs on the order in which they came."""
    as_bytes = np.ascontiguousarray(views).view(f"V{views.shape[1]}")[:, 0]
    return np.argsort(as_bytes, kind="stable")


def _distinct(views: Array) -> tuple[Array, Array]:
    """Return the first row of each kind, and its pairs with equal rows. Blanks are in neither."""
    order = in_order(views)
    order = order[np.any(views[:, SPECTRUM], axis=1).take(order)]
    is_first = np.ones(len(order), bool)
    for start in range(1, len(order), _BATCH):
        batch = views[order[start - 1 : start + _BATCH]]
        is_first[start : start + _BATCH] = (batch[1:] != batch[:-1]).any(axis=1)
    firsts = order[is_first]
    return firsts, np.column_stack([firsts[is_first.cumsum() - 1], order])[~is_first]
