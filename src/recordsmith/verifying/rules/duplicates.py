"""Rules about records with the same decoded pixels."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import Table
from recordsmith.verifying.findings import Severity, Violation
from recordsmith.verifying.options import VerifyOptions


def between_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    sizes = {split: len(evidence.rows_of(split)) for split in evidence.split_names}
    limit = options.leakage_limit
    for pair in combinations(sizes, 2):
        larger, smaller = sorted(pair, key=lambda split: -sizes[split])
        rows, others = (_repeated_in(evidence, split) for split in (smaller, larger))
        digests, first = np.unique(evidence.digests[others], return_index=True)
        leaked = rows[np.isin(evidence.digests[rows], digests)]
        twins = others[first[np.searchsorted(digests, evidence.digests[leaked])]]
        severity: Severity = "error" if len(leaked) > limit.of(sizes[smaller]) else "warning"
        message = (
            f"{len(leaked):,} of {smaller}'s {sizes[smaller]:,} images "
            f"({len(leaked) / max(1, sizes[smaller]):.1%}; --max-leakage is {limit}) "
            f"are also in {larger}"
        )
        for row, twin in zip(leaked.tolist(), twins.tolist(), strict=True):
            yield Violation("leakage", message, evidence.places(row, twin), severity=severity)
            message = f"in both {smaller} and {larger}"


def within_splits(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for split in evidence.split_names:
        message = f"the same pixels twice in {split}"
        for row, first in _repeats(evidence, _repeated_in(evidence, split)):
            yield Violation("duplicate", message, evidence.places(row, first))


def with_other_labels(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    labels, rows = evidence.labels, evidence.repeated
    for row, first in _repeats(evidence, rows[labels[rows] >= 0]):
        if labels[row] != labels[first]:
            one, other = (evidence.class_name(int(labels[n])) for n in (row, first))
            message = f"the same pixels as {one} and as {other}"
            yield Violation("label-conflict", message, evidence.places(row, first))


def _repeated_in(evidence: Evidence, split: str) -> Table:
    rows = evidence.repeated
    return rows[evidence.splits[rows] == evidence.split_names.index(split)]  # type: ignore[no-any-return]


def _repeats(evidence: Evidence, rows: Table) -> Iterator[tuple[int, int]]:
    """Each row that is not the first with its pixels, and that first one."""
    _, first, inverse = np.unique(evidence.digests[rows], return_index=True, return_inverse=True)
    firsts = rows[first[inverse]]
    return zip(rows[rows != firsts].tolist(), firsts[rows != firsts].tolist(), strict=True)
