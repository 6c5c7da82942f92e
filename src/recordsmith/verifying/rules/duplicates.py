"""Checks for records with the same decoded pixels."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import Table
from recordsmith.verifying.findings import Remedy, Violation
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules.leaks import leaks, pairs_of_splits


def between_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for smaller, larger in pairs_of_splits(evidence):
        ones, others = (_by_digest(evidence, _repeated_in(evidence, s)) for s in (smaller, larger))
        twins = {row: others[key] for key in ones.keys() & others.keys() for row in ones[key]}
        yield from leaks("leakage", twins, (smaller, larger), evidence)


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
    rows = evidence.repeated
    return rows[evidence.splits[rows] == evidence.split_names.index(split)]  # type: ignore[no-any-return]


def _repeats(evidence: Evidence, rows: Table) -> Iterator[tuple[int, int]]:
    """Pair each row that repeats earlier pixels with the first row that has them."""
    _, first, inverse = np.unique(evidence.digests[rows], return_index=True, return_inverse=True)
    firsts = rows[first[inverse]]
    return zip(rows[rows != firsts].tolist(), firsts[rows != firsts].tolist(), strict=True)
