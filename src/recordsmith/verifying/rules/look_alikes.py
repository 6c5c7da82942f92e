"""Rules about records that show one picture, though their pixels differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from recordsmith.images.overview import overviews
from recordsmith.images.types import Array
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.detail import runs_of_pixels, sizes_and_detail
from recordsmith.similarity.fingerprint import fingerprints
from recordsmith.similarity.search import look_alikes
from recordsmith.similarity.thinning import keepers
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import NOTHING_TO_REMOVE, Remedy, Violation
from recordsmith.verifying.measures import Measure
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules.leaks import leaks, pairs_of_splits, split_priority
from recordsmith.verifying.rules.quality import is_poor

FINGERPRINT = Measure("fingerprint", overviews, fingerprints)
DETAIL = Measure("detail", runs_of_pixels, sizes_and_detail)
MEASURES = FINGERPRINT, DETAIL


class _Search(NamedTuple):
    """Its numbers count the pictures that were measured, and not all rows."""

    prints: Array
    splits: Array
    ranked: Array
    """The best first. Of those with the same pixels, only the one that the other rules keep."""
    pairs: Array
    keeper: Array


_searches: WeakKeyDictionary[Evidence, _Search] = WeakKeyDictionary()
"""Both rules go by one search, so that neither removes what the other keeps."""


def between_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if len(evidence.split_names) < 2 or not (search := _search(evidence, options)):
        return
    rows = evidence.measured.tolist()
    for splits in pairs_of_splits(evidence):
        twins = _twins(search, *map(evidence.split_names.index, splits))
        firsts = {rows[one]: [rows[others[0]]] for one, others in twins.items()}
        found = leaks("near-leakage", "look-alikes of images in", firsts, splits, evidence, options)
        for violation, (one, others) in zip(found, sorted(twins.items()), strict=True):
            remedy = NOTHING_TO_REMOVE
            if removed := _removed(search, one, others):
                kept = evidence.place(rows[search.keeper[removed[0]]])
                remedy = Remedy(evidence.places(*(rows[n] for n in removed)), kept)
            message = violation.message + _labels(evidence, rows[one], rows[others[0]])
            yield violation._replace(message=message, remedy=remedy)


def within_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if not (search := _search(evidence, options)):
        return
    is_asked = options.deep or "near-leakage" in options.failing
    minds_leaks = is_asked and "near-leakage" not in options.ignored
    for number, split in enumerate(evidence.split_names):
        ranked, keeper = search.ranked[search.splits[search.ranked] == number], search.keeper
        if not minds_leaks and len(evidence.split_names) > 1:  # Then each split keeps its own.
            keeper = keepers(search.prints, ranked, search.pairs)
        ones = np.sort(
            ranked[(keeper[ranked] != ranked) & (search.splits[keeper[ranked]] == number)]
        )
        for row, kept in evidence.measured[np.column_stack([ones, keeper[ones]])].tolist():
            message = f"two images in {split} look alike{_labels(evidence, row, kept)}"
            yield Violation("near-duplicate", message, evidence.places(row, kept))


def _labels(evidence: Evidence, row: int, twin: int) -> str:
    one, other = int(evidence.labels[row]), int(evidence.labels[twin])
    if one == other or min(one, other) < 0:
        return ""
    return f"; the labels differ: {evidence.target_name(row)} and {evidence.target_name(twin)}"


def _search(evidence: Evidence, options: VerifyOptions) -> _Search | None:
    prints, detail = map(evidence.measure, MEASURES)
    if prints is None or detail is None:
        return None
    if evidence not in _searches:
        ranked, stand_ins = _ranked(evidence, detail, is_poor(evidence, options))
        pairs = stand_ins[look_alikes(prints)]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        splits = evidence.splits[evidence.measured]
        _searches[evidence] = _Search(prints, splits, ranked, pairs, keepers(prints, ranked, pairs))
    return _searches[evidence]


def _ranked(evidence: Evidence, detail: Array, poor: Array) -> tuple[Array, Array]:
    """`_Search.ranked`; and for each picture, that one of them which has its pixels."""
    rows, names = evidence.measured, evidence.split_names
    by_priority = sorted(names, key=lambda name: split_priority(name, evidence), reverse=True)
    splits = np.array([by_priority.index(name) for name in names])[evidence.splits[rows]]
    digests, labels = evidence.digests[rows], evidence.labels[rows]
    order = np.lexsort((splits, digests))
    firsts = np.flatnonzero(np.r_[True, digests[order][1:] != digests[order][:-1]])
    ones, stand_ins = order[firsts], np.empty_like(order)
    stand_ins[order] = ones.repeat(np.diff(firsts, append=len(order)))
    # Poor pictures go, as do all copies in a label conflict; so a look-alike should rather stay.
    in_conflict = np.isin(ones, stand_ins[(labels >= 0) & (labels != labels[stand_ins])])
    pixels, sharpness = detail[ones].T
    keys = -sharpness, -pixels, in_conflict | poor[ones], splits[ones]
    return ones[np.lexsort(keys)], stand_ins


def _twins(search: _Search, smaller: int, larger: int) -> dict[int, list[int]]:
    """For pictures of the smaller split, their look-alikes in the larger."""
    splits, keeper = search.splits, search.keeper
    ones, others = (search.ranked[splits[search.ranked] == split] for split in (smaller, larger))
    # Two that give way to one keeper were not compared yet, and count as a leak too.
    best = np.full(len(keeper), -1)
    best[keeper[others[::-1]]] = others[::-1]
    siblings = np.column_stack([ones, best[keeper[ones]]])
    siblings = siblings[(siblings[:, 1] >= 0) & (keeper[ones] != ones)]
    siblings = siblings[are_alike(search.prints, siblings)]
    removed = np.column_stack([search.ranked, keeper[search.ranked]])
    twins: dict[int, dict[int, None]] = defaultdict(dict)
    for pairs in (removed, removed[:, ::-1], siblings, search.pairs, search.pairs[:, ::-1]):
        for one, other in pairs[(splits[pairs] == (smaller, larger)).all(axis=1)].tolist():
            twins[one][other] = None
    return {one: [*found] for one, found in twins.items()}


def _removed(search: _Search, one: int, others: Sequence[int]) -> list[int]:
    """Those that go for this leak, which all have one keeper."""
    splits, keeper, twin = search.splits, search.keeper, others[0]
    if keeper[one] == twin:
        return [one]
    if given_way := [other for other in others if keeper[other] == one]:
        return given_way
    if any(splits[keeper[n]] != splits[n] for n in (one, twin)):
        return []  # It goes for another leak.
    return [twin if keeper[one] == one else one]
