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

from recordsmith.images.overview import batches
from recordsmith.images.types import Array
from recordsmith.similarity.dct import MIRRORS
from recordsmith.similarity.fingerprint import Fingerprints, spectra_of
from recordsmith.workers import results_in_order

TABLES = 20
_TABLES_AHEAD = 4
"""This many tables are made in advance, since the first take far longer to search than to make."""
_SIDE = 8
"""Pairs are proposed by this many of the lowest frequencies along each side."""
_HASHED_SIDE = 6
"""Views are hashed by fewer frequencies still, which a crop hardly changes."""
_LENGTH = 200
_LEAST_COSINE = 0.7
_MOST_IN_BUCKET = 128
"""A fuller bucket is cut into pieces, or a crowd of similar pictures would take quadratic time."""
_BATCH = 4096
_STRIP = 32
"""A bucket is compared in strips of this many views, each with only the views up to its end."""
_ROW_BITS = 28
_HASHED = _HASHED_SIDE**2
_WAVE_ORDER = np.argsort(np.indices((_SIDE, _SIDE)).max(axis=0), axis=None, kind="stable")
"""A vector has its longest waves first, so that hashing can leave the others out."""


def _flattened(squares: Array) -> Array:
    return squares.reshape(-1, _SIDE**2).take(_WAVE_ORDER, axis=1)


_SIGNS = _flattened(MIRRORS[:, :_SIDE, :_SIDE])
_ORIENTATIONS = 2 * len(_SIGNS)
_IS_EARLIER = np.tri(_MOST_IN_BUCKET, k=-1, dtype=bool)


class Table(NamedTuple):
    """The rows of some views, in the order of their buckets."""

    rows: Array
    orientations: Array
    buckets: Array


class Index:
    def __init__(self, fingerprints: Fingerprints, *, is_reused: bool) -> None:
        views, self._owners = fingerprints.views, fingerprints.owners
        self._vectors = np.empty((2, len(views), _SIDE**2), np.int8)
        """Each view has a vector as it is and one transposed, since transposing is slow."""
        for part in batches(len(views), _BATCH):
            coarse = spectra_of(views[part])[:, :_SIDE, :_SIDE]
            lengths = np.sqrt(np.square(coarse).sum(axis=(1, 2), keepdims=True)).clip(1)
            squares = np.rint(coarse / lengths * _LENGTH).clip(-127, 127).astype(np.int8)
            self._vectors[:, part] = _flattened(squares), _flattened(squares.mT)
        self._is_reused = is_reused
        self._hashes: dict[int, Array] = {}
        """An index that is reused keeps each table's hashes, for 40 bytes a view in all."""

    def tables(self, rows: Array) -> Iterator[Table]:
        """Yield the tables. They are made on another core while earlier ones are searched."""
        thread = ThreadPoolExecutor(1)
        try:
            coming = (thread.submit(self.table, rows, number) for number in range(TABLES))
            yield from results_in_order(coming, 1 + _TABLES_AHEAD)
        finally:
            thread.shutdown(cancel_futures=True)  # Or Ctrl-C would wait for all that are ahead.

    def table(self, rows: Array, number: int) -> Table:
        buckets, orientations = np.divmod(self._hashed(number).take(rows), _ORIENTATIONS)
        keys, sorting = buckets.astype(np.int64) << 24, _patterns(number).sorting
        for part in batches(len(rows), _BATCH):
            scores = self._oriented(rows[part], orientations[part])[:, :_HASHED] @ sorting
            signs = np.packbits(scores > 0).astype(np.int64)
            keys[part] |= signs << 16 | abs(scores[:, 0]).astype(np.int64)
        # This is a stable argsort, which NumPy's own makes several times as slowly.
        keys <<= _ROW_BITS
        keys |= np.arange(len(rows))
        keys.sort()
        order = np.mod(keys, 1 << _ROW_BITS, out=keys)
        return Table(rows[order], orientations[order], buckets[order])

    def in_buckets_of(self, others: Array, rows: Array, number: int) -> Array:
        """Return those of the rows that share a bucket of this table with one of the others."""
        buckets = self._hashed(number) // _ORIENTATIONS
        sharing: Array = rows[np.isin(buckets[rows], buckets[others], kind="table")]
        return sharing

    def candidates(self, table: Table, groups: Array | None = None) -> Array:
        """Pair each view's picture with that of the nearest view before it in its bucket.

        Pictures of its own group are passed over, since they would hide the others.
        """
        owners = self._owners[table.rows]
        group_of = owners if groups is None else groups[owners]
        pairs = [np.empty((0, 2), np.intp)]
        for places, is_member in _buckets(table.buckets, group_of):
            vectors = self._oriented(table.rows[places], table.orientations[places])
            nearest = _nearest_earlier(vectors, None if groups is None else group_of[places])
            bucket, later = np.nonzero(is_member & (nearest >= 0))
            earlier = nearest[bucket, later]
            pairs.append(np.column_stack([places[bucket, earlier], places[bucket, later]]))
        found: Array = owners[np.concatenate(pairs)]
        return found.compress(found[:, 0] != found[:, 1], axis=0)

    def _hashed(self, number: int) -> Array:
        """Return each view's bucket in a table, times eight, plus its orientation there.

        The first pattern is chosen together with an orientation, so all eight share a bucket.
        """
        if number in self._hashes:
            return self._hashes[number]
        (turnable, fixed, _), rows = _patterns(number), np.arange(len(self._owners), dtype=np.int32)
        hashes = np.empty(len(rows), np.int16)
        for part in batches(len(rows), _BATCH // 4):
            scores = self._vectors[0, part].astype(np.float32)[:, :_HASHED] @ turnable
            first, orientations = np.divmod(scores.argmax(axis=1), _ORIENTATIONS)
            second = (self._oriented(rows[part], orientations)[:, :_HASHED] @ fixed).argmax(axis=1)
            hashes[part] = (first * fixed.shape[1] + second) * _ORIENTATIONS + orientations
        if self._is_reused:
            self._hashes[number] = hashes
        return hashes

    def _oriented(self, rows: Array, orientations: Array) -> Array:
        is_transposed, mirrors = np.divmod(orientations, len(_SIGNS))
        places = np.where(is_transposed, rows + len(self._owners), rows)
        vectors: Array = self._vectors.reshape(-1, _SIDE**2).take(places, axis=0)
        vectors *= _SIGNS.take(mirrors, axis=0)
        return vectors.astype(np.float32)


def _nearest_earlier(vectors: Array, groups: Array | None) -> Array:
    """Return for each vector in each bucket the nearest before it, or −1 if none is near."""
    nearest = np.empty(vectors.shape[:2], np.intp)
    for rows in batches(vectors.shape[1], _STRIP):
        # Without the copy, NumPy makes one triangle and then mirrors it, which is slower.
        products = vectors[:, rows].copy() @ vectors[:, : rows.stop].mT
        is_allowed = _IS_EARLIER[rows][: products.shape[1], : products.shape[2]]
        if groups is not None:
            is_allowed = is_allowed & (groups[:, rows, None] != groups[:, None, : rows.stop])
        products *= is_allowed
        flat = products.reshape(-1, products.shape[2])
        best = flat.argmax(axis=1)
        is_near = flat[np.arange(len(flat)), best] >= _LEAST_COSINE * _LENGTH**2
        nearest[:, rows] = np.where(is_near, best, -1).reshape(len(vectors), -1)
    return nearest


class _Patterns(NamedTuple):
    """The random patterns of one table, as columns."""

    turnable: Array
    """There are 32 of these, in eight orientations each."""
    fixed: Array
    sorting: Array
    """These sort the views within a bucket."""


@functools.cache
def _patterns(table: int) -> _Patterns:
    # A hash function gives the noise, since NumPy's random numbers can change with its version.
    noise = hashlib.shake_128(bytes([table])).digest((32 + 64 + 8) * _SIDE**2)
    patterns = np.frombuffer(noise, np.int8).reshape(-1, _SIDE, _SIDE) + 0.5
    patterns[:, _HASHED_SIDE:] = patterns[:, :, _HASHED_SIDE:] = patterns[:, 0, 0] = 0
    patterns = np.rint(patterns / np.linalg.norm(patterns, axis=(1, 2), keepdims=True) * _LENGTH)
    turnable, fixed, sorting = np.split(patterns, [32, 32 + 64])
    mirrored = turnable[:, None] * MIRRORS[:, :_SIDE, :_SIDE]
    turnable = np.concatenate([mirrored, mirrored.mT], axis=1)
    columns = (_flattened(some)[:, :_HASHED].T for some in (turnable, fixed, sorting))
    return _Patterns(*(some.astype(np.float32, "C") for some in columns))


def _buckets(numbers: Array, groups: Array) -> Iterator[tuple[Array, Array]]:
    """Turn sorted bucket numbers into batches of places, a padded row for each bucket or piece.

    One that holds a single group has nothing to pair, and is left out.
    """
    firsts = np.flatnonzero(np.diff(numbers, prepend=-1))
    depths = np.arange(len(numbers)) - firsts.repeat(np.diff(firsts, append=len(numbers)))
    starts = np.flatnonzero(depths % _MOST_IN_BUCKET == 0)
    sizes, width = np.diff(starts, append=len(numbers)), 2
    is_mixed = np.minimum.reduceat(groups, starts) != np.maximum.reduceat(groups, starts)
    while width <= _MOST_IN_BUCKET:
        chosen = np.flatnonzero(is_mixed & (width // 2 < sizes) & (sizes <= width))
        for part in batches(len(chosen), _BATCH // width):
            batch, steps = chosen[part, None], np.arange(width)
            yield starts[batch] + np.minimum(steps, sizes[batch] - 1), steps < sizes[batch]
        width *= 2
