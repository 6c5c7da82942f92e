"""Holds what the rules about leaks between splits share: the limit, and which copy is to go."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, groupby

from recordsmith.dataset.naming import usual_split
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Remedy, Severity, Violation
from recordsmith.verifying.options import VerifyOptions

LEAK_RULES = {"leakage": "also in", "near-leakage": "look-alikes of images in"}
"""Each rule about leaks has its wording for a message."""


def pairs_of_splits(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Yield every two splits, the smaller one first."""
    sizes = {split: len(evidence.rows_of(split)) for split in evidence.split_names}
    for first, second in combinations(sizes, 2):
        yield (first, second) if sizes[first] < sizes[second] else (second, first)


def leaks(
    rule: str, twins: Mapping[int, Sequence[int]], splits: tuple[str, str], evidence: Evidence
) -> Iterator[Violation]:
    """Yield a violation for each row of the smaller split that has copies in the larger.

    `twins` lists those copies for each such row, the best first.
    """
    smaller, larger = splits
    smaller_stays = split_priority(smaller, evidence) > split_priority(larger, evidence)
    removed: set[int] = set()
    for row, others in sorted(twins.items()):
        place, twin = evidence.places(row, others[0])
        # Rows with the same pixels share one list, which is gone through once.
        fresh = () if id(others) in removed else others
        removed.add(id(others))
        if smaller_stays:
            remedy = Remedy(evidence.places(*fresh), place, reason_of_split(smaller))
        else:
            remedy = Remedy((place,), twin, reason_of_split(larger))
        yield Violation(rule, f"in both {smaller} and {larger}", (place, twin), remedy=remedy)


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
    """Rank a split: test stays whole before val, and val before train, to keep results
    comparable.
    """
    usual = {"train": 0, "test": 2}.get(usual_split(split) or "", 1)
    return usual, evidence.split_names.index(split)
