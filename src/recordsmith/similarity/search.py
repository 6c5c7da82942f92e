"""Which fingerprints are of one picture."""

import numpy as np

from recordsmith.images.types import Array


def look_alikes(fingerprints: Array) -> Array:
    """M×2 row numbers. They join all look-alikes, though not each with each."""
    distinct, firsts, inverse = np.unique(
        fingerprints, axis=0, return_index=True, return_inverse=True
    )
    rows = np.flatnonzero((firsts[inverse] != np.arange(len(inverse))) & fingerprints.any(axis=1))
    pairs = [np.column_stack([firsts[inverse[rows]], rows])]
    vectors = distinct / np.linalg.norm(distinct, axis=1, keepdims=True).clip(1)
    for number, vector in enumerate(vectors):
        near = np.flatnonzero(vectors[:number] @ vector > 0.9)[:1]
        pairs.append(np.column_stack([firsts[near], firsts[[number] * len(near)]]))
    return np.concatenate(pairs)
