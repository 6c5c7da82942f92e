"""Checks for records with the same pixels, and decides which copy of a leak is to go."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import combinations, groupby

import numpy as np

from recordsmith.dataset.naming import usual_split
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import Table
from recordsmith.verifying.findings import Remedy, Severity, Violation
from recordsmith.verifying.options import VerifyOptions

LEAK_RULES = {"leakage": "also in", "near-leakage": "look-alikes of images in"}
"""Each rule about leaks has its wording for a message."""


def between_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """Yield a violation for each row of a smaller split that has copies in a larger one."""
    for smaller, larger in pairs_of_splits(evidence):
        message = f"in both {smaller} and {larger}"
        smaller_stays = split_priority(smaller, evidence) > split_priority(larger, evidence)
        copies = _by_digest(evidence, _repeated_in(evidence, larger))
        unhandled = dict(copies)
        for row in _repeated_in(evidence, smaller).tolist():
            if (digest := int(evidence.digests[row])) not in copies:
                continue
            place, twin = evidence.places(row, copies[digest][0])
            if smaller_stays:  # All the copies go with the first row that has their pixels.
                going = evidence.places(*unhandled.pop(digest, ()))
                remedy = Remedy(going, place, reason_of_split(smaller))
            else:
                remedy = Remedy((place,), twin, reason_of_split(larger))
            yield Violation("leakage", message, (place, twin), remedy=remedy)


def within_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for split in evidence.split_names:
        message = f"the same pixels twice in {split}"
        for row, first in _repeats(evidence, _repeated_in(evidence, split)):
            copy, kept = evidence.places(row, first)
            remedy = Remedy((copy,), kept, "it is the first record with these pixels")
            yield Violation("duplicate", message, (copy, kept), remedy=remedy)


def with_other_labels(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    labels, rows = evidence.labels, evidence.repeated
    rows = rows[labels[rows] >= 0]
    conflicts = [pair for pair in _repeats(evidence, rows) if labels[pair[0]] != labels[pair[1]]]
    groups = _by_digest(evidence, rows) if conflicts else {}
    for row, first in conflicts:
        one, other = map(evidence.target_name, (row, first))
        # Nobody can tell which label is right, so all the copies go; with their first conflict.
        remedy = Remedy(evidence.places(*groups.pop(int(evidence.digests[row]), ())))
        message = f"the same pixels as {one} and as {other}"
        yield Violation("label-conflict", message, evidence.places(row, first), remedy=remedy)


def _by_digest(evidence: Evidence, rows: Table) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for row, digest in zip(rows.tolist(), evidence.digests[rows].tolist(), strict=True):
        groups[digest].append(row)
    return groups


def _repeated_in(evidence: Evidence, split: str) -> Table:
    is_in_split: Table = evidence.splits[evidence.repeated] == evidence.split_names.index(split)
    return evidence.repeated[is_in_split]


def _repeats(evidence: Evidence, rows: Table) -> Iterator[tuple[int, int]]:
    """Pair each row that repeats earlier pixels with the first row that has them."""
    _, first, inverse = np.unique(evidence.digests[rows], return_index=True, return_inverse=True)
    firsts = rows[first[inverse]]
    return zip(rows[rows != firsts].tolist(), firsts[rows != firsts].tolist(), strict=True)


def pairs_of_splits(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Yield every two splits, the smaller one first."""
    sizes = {split: len(evidence.rows_of(split)) for split in evidence.split_names}
    for first, second in combinations(sizes, 2):
        yield (first, second) if sizes[first] < sizes[second] else (second, first)


def splits_of(leak: Violation) -> tuple[str, str]:
    """Return the smaller split and the larger."""
    return leak.places[0].file.split, leak.places[1].file.split


def against_limit(
    violations: Iterable[Violation], evidence: Evidence, options: VerifyOptions
) -> Iterator[Violation]:
    """Give one rule's leaks their severity. The first in each pair of splits states their share."""
    for (smaller, larger), some in groupby(violations, splits_of):
        first, *others = some
        count, size, limit = 1 + len(others), len(evidence.rows_of(smaller)), options.leakage_limit
        share = (
            f"{count:,} of {smaller}'s {size:,} images ({count / size:.1%}; "
            f"--max-leakage is {limit}) are {LEAK_RULES[first.rule]} {larger}"
        )
        remark = first.message.removeprefix(f"in both {smaller} and {larger}")
        severity: Severity = "error" if count > limit.of(size) else "warning"
        for leak in (first._replace(message=share + remark), *others):
            yield leak._replace(severity=severity)


def reason_of_split(split: str) -> str:
    """Say why the copy in this split stays, and not the one in another."""
    return f"it is in {split}, whose results should stay comparable"


def split_priority(split: str, evidence: Evidence) -> tuple[int, int]:
    """Rank a split. Test stays whole before val, and val before train."""
    usual = {"train": 0, "test": 2}.get(usual_split(split) or "", 1)
    return usual, evidence.split_names.index(split)
