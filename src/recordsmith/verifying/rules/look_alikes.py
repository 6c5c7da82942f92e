"""Checks for records that show one picture, although their pixels differ."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from recordsmith.images.overview import overviews
from recordsmith.images.types import Array
from recordsmith.similarity.compare import are_alike
from recordsmith.similarity.detail import colour_size_and_detail, sample_pixels
from recordsmith.similarity.fingerprint import Fingerprints, views_of
from recordsmith.similarity.search import look_alikes
from recordsmith.similarity.survivors import keepers
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import NOTHING_TO_REMOVE, Remedy, Violation
from recordsmith.verifying.measures import Measure
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules.copies import (
    leaks,
    pairs_of_splits,
    reason_of_split,
    split_priority,
)
from recordsmith.verifying.rules.quality import is_poor

FINGERPRINT = Measure("fingerprint", overviews, views_of)
DETAIL = Measure("detail", sample_pixels, colour_size_and_detail)
MEASURES = FINGERPRINT, DETAIL


class _Merits(NamedTuple):
    """The merits of each picture. The first field in which two differ decides; the higher stays."""

    is_sound: Array
    """No other rule removes a sound picture.

    An unsound keeper would take its look-alikes with it.
    """
    split_priority: Array
    is_in_colour: Array
    pixels: Array
    fine_detail: Array


class _Search(NamedTuple):
    """The look-alikes of a dataset. Pictures are numbered as in `Evidence.measured`."""

    prints: Fingerprints
    splits: Array
    merits: _Merits
    ranked: Array
    """The pictures are ranked best first. Equal ones count as the one that other rules keep."""
    pairs: Array
    keeper: Array
    """For each picture, this is the one that stays in its place, which may be itself."""


_searches: WeakKeyDictionary[Evidence, _Search] = WeakKeyDictionary()
"""Both rules go by one search, so that neither removes what the other keeps."""


def between_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if len(evidence.split_names) < 2 or not (search := _search(evidence, options)):
        return
    rows = evidence.measured.tolist()
    for splits in pairs_of_splits(evidence):
        twins = _twins(search, *map(evidence.split_names.index, splits))
        firsts = {rows[one]: [rows[others[0]]] for one, others in twins.items()}
        found = leaks("near-leakage", firsts, splits, evidence)
        for violation, (one, others) in zip(found, sorted(twins.items()), strict=True):
            remedy = NOTHING_TO_REMOVE
            if removed := _removed(search, one, others):
                remedy = _remedy(evidence, search.merits, removed, search.keeper[removed[0]])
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
        for one in ones.tolist():
            row, kept = evidence.measured[[one, keeper[one]]].tolist()
            remedy = _remedy(evidence, search.merits, [one], keeper[one])
            message = f"two images in {split} look alike{_labels(evidence, row, kept)}"
            yield Violation("near-duplicate", message, evidence.places(row, kept), remedy=remedy)


def _remedy(evidence: Evidence, merits: _Merits, removed: list[int], keeper: int) -> Remedy:
    """Return the remedy that removes some pictures, with the first merit by which `keeper` wins."""
    kept, *others = evidence.places(*evidence.measured[[keeper, *removed]].tolist())
    reasons = (
        "it breaks no other rule",
        reason_of_split(kept.file.split),
        "it is in colour",
        "it has more pixels",
        "it has more fine detail",
    )
    wins = (
        why
        for why, merit in zip(reasons, merits, strict=True)
        if merit[keeper] > merit[removed].min()
    )
    return Remedy(tuple(others), kept, next(wins, "the copies are equally good"))


def _labels(evidence: Evidence, row: int, twin: int) -> str:
    one, other = int(evidence.labels[row]), int(evidence.labels[twin])
    if one == other or min(one, other) < 0:
        return ""
    return f"; the labels differ: {evidence.target_name(row)} and {evidence.target_name(twin)}"


def _search(evidence: Evidence, options: VerifyOptions) -> _Search | None:
    views, detail = map(evidence.measure, MEASURES)
    if views is None or detail is None:
        return None
    if evidence not in _searches:
        splits, labels = evidence.splits[evidence.measured], evidence.labels[evidence.measured]
        priorities = _priorities(evidence)[splits]
        digests = evidence.digests[evidence.measured]
        stand_ins = _stand_ins(digests, priorities)
        in_conflict = np.isin(stand_ins, stand_ins[(labels >= 0) & (labels != labels[stand_ins])])
        merits = _Merits(~(in_conflict | is_poor(evidence, options)), priorities, *detail.T)
        ranked = _best_first(np.unique(stand_ins), merits, digests)
        prints = Fingerprints(views)
        pairs = stand_ins[look_alikes(prints)]
        pairs = pairs[pairs[:, 0] != pairs[:, 1]]
        keeper = keepers(prints, ranked, pairs)
        _searches[evidence] = _Search(prints, splits, merits, ranked, pairs, keeper)
    return _searches[evidence]


def _priorities(evidence: Evidence) -> Array:
    """Return a number for each split, which is highest for the one whose copies stay."""
    names = evidence.split_names
    ordered = sorted(names, key=lambda name: split_priority(name, evidence))
    return np.array([ordered.index(name) for name in names], np.int32)


def _stand_ins(digests: Array, priorities: Array) -> Array:
    """For each picture, return the one with its pixels that `leakage` and `duplicate` keep."""
    order = np.argsort(-priorities, kind="stable")
    _, firsts, inverse = np.unique(digests[order], return_index=True, return_inverse=True)
    stand_ins = np.empty_like(order)
    stand_ins[order] = order[firsts[inverse]]
    return stand_ins


def _best_first(pictures: Array, merits: _Merits, digests: Array) -> Array:
    """Sort by merit. Digests break ties, so that the order of the records does not matter."""
    keys = [values[pictures] for values in (digests, *reversed(merits))]
    ranked: Array = pictures[np.lexsort(keys)[::-1]]
    return ranked


def _twins(search: _Search, smaller: int, larger: int) -> dict[int, list[int]]:
    """Map pictures of the smaller split to their look-alikes in the larger."""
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
    """Return the pictures that go because of this leak, which all have one keeper."""
    splits, keeper, twin = search.splits, search.keeper, others[0]
    if keeper[one] == twin:
        return [one]
    if given_way := [other for other in others if keeper[other] == one]:
        return given_way
    if any(splits[keeper[n]] != splits[n] for n in (one, twin)):
        return []  # It goes for another leak.
    return [twin if keeper[one] == one else one]
