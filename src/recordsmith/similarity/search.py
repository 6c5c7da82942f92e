"""Which fingerprints are of one picture."""

import numpy as np

from recordsmith.images.types import Array
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.fingerprint import SPECTRUM
from recordsmith.similarity.groups import connected_groups
from recordsmith.similarity.index import Index

_BATCH = 1 << 14


def look_alikes(fingerprints: Array) -> Array:
    """M×2 row numbers, about one for each copy: they join all look-alikes, but not each with each.

    Another order of the rows gives the same pairs, but that equal fingerprints can change places.
    """
    index = Index(fingerprints)
    rows, equal = _distinct(fingerprints)
    found, groups = [equal], np.arange(len(fingerprints), dtype=np.int32)
    for table in index.tables(rows):
        pairs = index.candidates(table, groups)
        if len(pairs := pairs[are_alike(fingerprints, pairs)]):
            found.append(pairs)
            groups = connected_groups(len(groups), groups[pairs])[groups].astype(np.int32)
    return np.concatenate(found)


def in_order(fingerprints: Array) -> Array:
    """The rows by their bytes, so that nothing hangs on the order in which they came."""
    as_bytes = np.ascontiguousarray(fingerprints).view(f"V{fingerprints.shape[1]}")[:, 0]
    return np.argsort(as_bytes, kind="stable")


def _distinct(fingerprints: Array) -> tuple[Array, Array]:
    """The first row with each fingerprint, and its pairs with the others. Blanks are in neither."""
    order = in_order(fingerprints)
    order = order[np.any(fingerprints[:, SPECTRUM], axis=1).take(order)]
    is_first = np.ones(len(order), bool)
    for start in range(1, len(order), _BATCH):
        batch = fingerprints[order[start - 1 : start + _BATCH]]
        is_first[start : start + _BATCH] = (batch[1:] != batch[:-1]).any(axis=1)
    firsts = order[is_first]
    return firsts, np.column_stack([firsts[is_first.cumsum() - 1], order])[~is_first]
