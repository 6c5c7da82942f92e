"""Rules about records with the same decoded pixels."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import NO_DIGEST, Table
from recordsmith.verifying.findings import MOST_FINDINGS, Severity, Violation, first_of
from recordsmith.verifying.options import VerifyOptions


def same_pixels(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    ordered = np.sort(evidence.digests)
    repeated = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != NO_DIGEST)]
    if not len(repeated):
        return
    twins = np.flatnonzero(np.isin(evidence.digests, repeated))
    by_split = {s: twins[evidence.splits[twins] == n] for n, s in enumerate(evidence.split_names)}
    yield from _leakage(evidence, by_split, options)
    for split, rows in by_split.items():
        later, earlier = _repeats(evidence, rows)
        messages = [f"the same pixels twice in {split}"] * MOST_FINDINGS
        yield from _pairs(evidence, "duplicate", messages, later, earlier)
    yield from _label_conflicts(evidence, twins[evidence.labels[twins] >= 0])


def _repeats(evidence: Evidence, rows: Table) -> tuple[Table, Table]:
    """Each row that is not the first with its pixels, and that first one."""
    _, first, inverse = np.unique(evidence.digests[rows], return_index=True, return_inverse=True)
    firsts = rows[first[inverse]]
    return rows[rows != firsts], firsts[rows != firsts]


def _leakage(
    evidence: Evidence, twins: dict[str, Table], options: VerifyOptions
) -> Iterator[Violation]:
    sizes = {split: len(evidence.rows_of(split)) for split in twins}
    for pair in combinations(twins, 2):
        larger, smaller = sorted(pair, key=lambda split: -sizes[split])
        digests, first = np.unique(evidence.digests[twins[larger]], return_index=True)
        leaked = twins[smaller][np.isin(evidence.digests[twins[smaller]], digests)]
        if not len(leaked):
            continue
        others = twins[larger][first[np.searchsorted(digests, evidence.digests[leaked])]]
        limit = options.leakage_limit
        severity: Severity = "error" if len(leaked) > limit.of(sizes[smaller]) else "warning"
        message = (
            f"{len(leaked):,} of {smaller}'s {sizes[smaller]:,} images "
            f"({len(leaked) / sizes[smaller]:.1%}; --max-leakage is {limit}) are also in {larger}"
        )
        messages = [message, *[f"in both {smaller} and {larger}"] * MOST_FINDINGS]
        for violation in _pairs(evidence, "leakage", messages, leaked, others):
            yield violation._replace(severity=severity)


def _label_conflicts(evidence: Evidence, rows: Table) -> Iterator[Violation]:
    later, earlier = _repeats(evidence, rows)
    differs = evidence.labels[later] != evidence.labels[earlier]
    later, earlier = later[differs], earlier[differs]
    names = (
        map(evidence.class_name, evidence.labels[r[:MOST_FINDINGS]].tolist())
        for r in (later, earlier)
    )
    messages = [
        f"the same pixels as {one} and as {other}" for one, other in zip(*names, strict=True)
    ]
    return _pairs(evidence, "label-conflict", messages, later, earlier)


def _pairs(
    evidence: Evidence, rule: str, messages: list[str], rows: Table, others: Table
) -> Iterator[Violation]:
    shown = zip(
        messages, rows[:MOST_FINDINGS].tolist(), others[:MOST_FINDINGS].tolist(), strict=False
    )
    violations = [
        Violation(rule, text, None, (evidence.place(a), evidence.place(b))) for text, a, b in shown
    ]
    yield from first_of(violations, len(rows))
