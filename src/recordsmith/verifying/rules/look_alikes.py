"""Checks for records that show one picture, although their pixels differ."""

import functools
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
from recordsmith.similarity.search import Search
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import NOTHING_TO_REMOVE, Remedy, Violation
from recordsmith.verifying.measures import Measure
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules.copies import pairs_of_splits, reason_of_split, split_priority
from recordsmith.verifying.rules.quality import is_poor

FINGERPRINT = Measure("fingerprint", overviews, views_of)
DETAIL = Measure("detail", sample_pixels, colour_size_and_detail)
MEASURES = FINGERPRINT, DETAIL


class _Merits(NamedTuple):
    """The merits of each picture. The first field in which two differ decides; the higher stays."""

    is_sound: Array
    """No other rule removes a sound picture. An unsound one would take its look-alikes along."""
    split_priority: Array
    is_in_colour: Array
    pixels: Array
    fine_detail: Array


_REASONS = (
    "it breaks no other rule",
    "",  # The wording for a split depends on its name.
    "it is in colour",
    "it has more pixels",
    "it has more fine detail",
    "the copies are equally good",
)
"""These say why a picture stays: one for each merit, and the last where it wins by none."""


class _LookAlikes(NamedTuple):
    """The look-alikes of a dataset. Pictures are numbered as in `Evidence.measured`."""

    prints: Fingerprints
    splits: Array
    merits: _Merits
    ranked: Array
    """The pictures are ranked best first. Equal ones count as the one that other rules keep."""
    pairs: Array
    keeper: Array
    """For each picture, this is the one that stays in its place, which may be itself."""
    keeper_in_split: Array
    """This is `keeper`, unless `near-leakage` does not run. Then each split keeps its own."""


class _Removal(NamedTuple):
    pictures: Sequence[int]
    keeper: int


_searches: WeakKeyDictionary[Evidence, _LookAlikes] = WeakKeyDictionary()
"""Both rules go by one search, so that neither removes what the other keeps."""


def between_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if len(evidence.split_names) < 2 or not (search := _search(evidence, options)):
        return
    for smaller, larger in pairs_of_splits(evidence):
        twins = _twins(search, *map(evidence.split_names.index, (smaller, larger)))
        pairs = np.array([(one, others[0]) for one, others in twins], np.intp).reshape(-1, 2)
        removals = [_removal(search, one, others) for one, others in twins]
        message = f"in both {smaller} and {larger}"
        yield from _violations("near-leakage", message, evidence, search.merits, pairs, removals)


def within_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if not (search := _search(evidence, options)):
        return
    splits, keeper, ranked = search.splits, search.keeper_in_split, np.sort(search.ranked)
    going = ranked[(keeper[ranked] != ranked) & (splits[keeper[ranked]] == splits[ranked])]
    for number, split in enumerate(evidence.split_names):
        pairs = np.column_stack([going, keeper[going]])[splits[going] == number]
        removals = [_Removal([one], kept) for one, kept in pairs.tolist()]
        message = f"two images in {split} look alike"
        yield from _violations("near-duplicate", message, evidence, search.merits, pairs, removals)


def _violations(
    rule: str,
    message: str,
    evidence: Evidence,
    merits: _Merits,
    pairs: Array,
    removals: Sequence[_Removal],
) -> Iterator[Violation]:
    """Yield a violation for each pair of pictures, with its removal as the remedy."""
    place = functools.cache(lambda picture: evidence.place(int(evidence.measured[picture])))
    labels = evidence.labels[evidence.measured[pairs]]
    have_two_labels = (labels[:, 0] != labels[:, 1]) & (labels.min(axis=1) >= 0)
    cases = pairs.tolist(), have_two_labels.tolist(), removals, _winning_merits(merits, removals)
    for pair, has_two_labels, (removed, keeper), merit in zip(*cases, strict=True):
        remedy, remark = NOTHING_TO_REMOVE, ""
        if removed:
            reason = _REASONS[merit] or reason_of_split(place(keeper).file.split)
            remedy = Remedy(tuple(map(place, removed)), place(keeper), reason)
        if has_two_labels:
            names = map(evidence.target_name, evidence.measured[pair].tolist())
            remark = f"; the labels differ: {' and '.join(names)}"
        yield Violation(rule, message + remark, tuple(map(place, pair)), remedy=remedy)


def _winning_merits(merits: _Merits, removals: Sequence[_Removal]) -> list[int]:
    """Return for each removal the first merit in which its keeper beats one of its pictures."""
    owners = np.repeat(np.arange(len(removals)), [len(one.pictures) for one in removals])
    removed = np.array([picture for one in removals for picture in one.pictures], np.intp)
    keepers = np.array([one.keeper for one in removals], np.intp)[owners]
    firsts = np.full(len(removals), len(merits))
    for number, merit in reversed(list(enumerate(merits))):
        firsts[owners[merit[keepers] > merit[removed]]] = number
    return list(firsts.tolist())


def _search(evidence: Evidence, options: VerifyOptions) -> _LookAlikes | None:
    views, detail = map(evidence.measure, MEASURES)
    if views is None or detail is None:
        return None
    if evidence not in _searches:
        _searches[evidence] = _look_alikes(evidence, options, Fingerprints(views), detail)
    return _searches[evidence]


def _look_alikes(
    evidence: Evidence, options: VerifyOptions, prints: Fingerprints, detail: Array
) -> _LookAlikes:
    splits, labels = evidence.splits[evidence.measured], evidence.labels[evidence.measured]
    priorities, digests = _priorities(evidence)[splits], evidence.digests[evidence.measured]
    stand_ins = _stand_ins(digests, priorities)
    in_conflict = np.isin(stand_ins, stand_ins[(labels >= 0) & (labels != labels[stand_ins])])
    merits = _Merits(~(in_conflict | is_poor(evidence, options)), priorities, *detail.T)
    ranked = _best_first(np.flatnonzero(stand_ins == np.arange(len(prints))), merits, digests)

    search = Search(prints, for_keepers=True)
    pairs = stand_ins[search.pairs]
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    keeper = keeper_in_split = search.keepers(ranked, pairs)
    is_asked = options.deep or "near-leakage" in options.failing
    if len(evidence.split_names) > 1 and (not is_asked or "near-leakage" in options.ignored):
        keeper_in_split = keeper.copy()
        for number in range(len(evidence.split_names)):
            own = ranked[splits[ranked] == number]
            keeper_in_split[own] = search.keepers(own, pairs)[own]
    return _LookAlikes(prints, splits, merits, ranked, pairs, keeper, keeper_in_split)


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


def _twins(search: _LookAlikes, smaller: int, larger: int) -> list[tuple[int, list[int]]]:
    """List the pictures of the smaller split that have look-alikes in the larger, with those."""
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
    return [(one, [*twins[one]]) for one in sorted(twins)]


def _removal(search: _LookAlikes, one: int, others: Sequence[int]) -> _Removal:
    """Return the pictures that go because of this leak, which all have one keeper."""
    splits, keeper, twin = search.splits, search.keeper, others[0]
    if keeper[one] == twin:
        return _Removal([one], twin)
    if given_way := [other for other in others if keeper[other] == one]:
        return _Removal(given_way, one)
    if any(splits[keeper[n]] != splits[n] for n in (one, twin)):
        return _Removal([], twin)  # It goes for another leak.
    going = twin if keeper[one] == one else one
    return _Removal([going], int(keeper[going]))
