"""Proposes the pairs that are worth comparing, in time that grows with the number of pictures.

Each of several hash tables puts a view in the bucket of the random patterns that it is most
like. Look-alikes meet in a bucket of some table. All products are of whole numbers, and so exact.
"""

import functools
import hashlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array
from recordsmith.similarity.dct import MIRRORS
from recordsmith.similarity.fingerprint import Fingerprints, spectra_of

TABLES = 20
_SIDE = 8
"""Pairs are proposed by this many of the lowest frequencies along each side."""
_HASHED_SIDE = 6
"""Views are hashed by fewer frequencies still, which a crop hardly changes."""
_LENGTH = 200
_LEAST_COSINE = 0.7
_MOST_IN_BUCKET = 128
"""A fuller bucket is cut into pieces, or a crowd of similar pictures would take quadratic time."""
_BATCH = 1024
_HASHED = _HASHED_SIDE**2
_WAVE_ORDER = np.argsort(np.indices((_SIDE, _SIDE)).max(axis=0), axis=None, kind="stable")
"""A vector has its longest waves first, so that hashing can leave the others out."""


def _flattened(squares: Array) -> Array:
    return squares.reshape(-1, _SIDE**2).take(_WAVE_ORDER, axis=1)


_SIGNS = _flattened(MIRRORS[:, :_SIDE, :_SIDE])


class Table(NamedTuple):
    """The rows of some views, in the order of their buckets."""

    rows: Array
    orientations: Array
    buckets: Array


class Index:
    def __init__(self, fingerprints: Fingerprints) -> None:
        views, self._owners = fingerprints.views, fingerprints.owners
        vectors = np.empty((len(views), 2, _SIDE, _SIDE), np.int8)
        for start in range(0, len(views), _BATCH):
            coarse = spectra_of(views[start : start + _BATCH])[:, :_SIDE, :_SIDE]
            lengths = np.sqrt(np.square(coarse).sum(axis=(1, 2), keepdims=True)).clip(1)
            coarse = np.rint(coarse / lengths * _LENGTH).clip(-127, 127)
            vectors[start : start + _BATCH] = np.stack([coarse, coarse.mT], axis=1)
        self._vectors = _flattened(vectors)
        """Each view has two vectors: one as it is, and one transposed."""

    def tables(self, rows: Array) -> Iterator[Table]:
        """Yield the tables. Each is made on another core while the one before it is searched."""
        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(self.table, rows, 0)
            for number in range(1, TABLES):
                table, coming = coming.result(), thread.submit(self.table, rows, number)
                yield table
            yield coming.result()

    def table(self, rows: Array, number: int) -> Table:
        keys, orientations = np.empty(len(rows), np.int64), np.empty(len(rows), np.uint8)
        for start in range(0, len(rows), _BATCH):
            part = slice(start, start + _BATCH)
            keys[part], orientations[part] = self._hashed(rows[part], number)
        order = np.argsort(keys, kind="stable")
        buckets = (keys[order] >> 32).astype(np.int16)
        return Table(rows[order], orientations[order], buckets)

    def candidates(self, table: Table, groups: Array | None = None) -> Array:
        """Pair each view's picture with that of the nearest view before it in its bucket.

        Pictures of its own group are passed over, since they would hide the others.
        """
        rows, orientations, keys = table
        pairs = [np.empty((0, 2), np.intp)]
        for places, is_member in _buckets(keys):
            members = self._owners[rows[places]]
            vectors = self._oriented(rows[places], orientations[places])
            # Without the copy, NumPy makes one triangle and then mirrors it, which is slower.
            products = vectors @ vectors.copy().mT
            is_allowed = np.tri(places.shape[1], k=-1, dtype=bool)
            if groups is not None:
                is_allowed = is_allowed & (groups[members][:, None] != groups[members][..., None])
            products *= is_allowed
            nearest = products.argmax(axis=2)
            best = np.take_along_axis(products, nearest[..., None], axis=2)[..., 0]
            is_near = is_member & (best >= _LEAST_COSINE * _LENGTH**2)
            earlier = np.take_along_axis(members, nearest, axis=1)
            is_near &= earlier != members
            pairs.append(np.column_stack([earlier[is_near], members[is_near]]))
        return np.concatenate(pairs)

    def _hashed(self, rows: Array, table: int) -> tuple[Array, Array]:
        """Return keys and orientations. A key's upper half is the bucket; its lower half sorts it.

        The first pattern is chosen together with an orientation, so all eight share a bucket.
        """
        turnable, fixed, sorting = _patterns(table)
        scores = self._vectors.take(2 * rows, axis=0).astype(np.float32)[:, :_HASHED] @ turnable
        first, orientations = np.divmod(scores.argmax(axis=1), 2 * len(_SIGNS))
        vectors = self._oriented(rows, orientations)[:, :_HASHED]
        buckets = first * fixed.shape[1] + (vectors @ fixed).argmax(axis=1)
        scores = vectors @ sorting
        signs = np.packbits(scores > 0).astype(np.int64)
        return buckets << 32 | signs << 24 | abs(scores[:, 0]).astype(np.int64), orientations

    def _oriented(self, rows: Array, orientations: Array) -> Array:
        transposed, mirrors = np.divmod(orientations, len(_SIGNS))
        vectors = self._vectors.take(2 * rows + transposed, axis=0)
        result: Array = (vectors * _SIGNS.take(mirrors, axis=0)).astype(np.float32)
        return result


@functools.cache
def _patterns(table: int) -> list[Array]:
    """Return patterns as columns: 32 in eight orientations each, 64 more, and 8 to sort a bucket.

    They come from a hash function, since NumPy's random numbers can change with its version.
    """
    noise = hashlib.shake_128(bytes([table])).digest((32 + 64 + 8) * _SIDE**2)
    patterns = np.frombuffer(noise, np.int8).reshape(-1, _SIDE, _SIDE) + 0.5
    patterns[:, _HASHED_SIDE:] = patterns[:, :, _HASHED_SIDE:] = patterns[:, 0, 0] = 0
    patterns = np.rint(patterns / np.linalg.norm(patterns, axis=(1, 2), keepdims=True) * _LENGTH)
    turnable, fixed, sorting = np.split(patterns, [32, 32 + 64])
    mirrored = turnable[:, None] * MIRRORS[:, :_SIDE, :_SIDE]
    turnable = np.concatenate([mirrored, mirrored.mT], axis=1)
    return [
        _flattened(p)[:, :_HASHED].T.astype(np.float32, "C") for p in (turnable, fixed, sorting)
    ]


def _buckets(numbers: Array) -> Iterator[tuple[Array, Array]]:
    """Turn sorted bucket numbers into batches of places, a padded row for each bucket or piece."""
    firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
    depths = np.arange(len(numbers)) - firsts.repeat(np.diff(firsts, append=len(numbers)))
    starts = np.flatnonzero(depths % _MOST_IN_BUCKET == 0)
    sizes, width = np.diff(starts, append=len(numbers)), 2
    while width <= _MOST_IN_BUCKET:
        chosen, steps = np.flatnonzero((width // 2 < sizes) & (sizes <= width)), np.arange(width)
        for start in range(0, len(chosen), _BATCH // width):
            batch = chosen[start : start + _BATCH // width, None]
            yield starts[batch] + np.minimum(steps, sizes[batch] - 1), steps < sizes[batch]
        width *= 2
