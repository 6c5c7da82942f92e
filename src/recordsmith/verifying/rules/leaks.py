"""What the rules about pictures in two splits share: the limit, and which copy is to go."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from recordsmith.dataset.naming import usual_split
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Remedy, Severity, Violation
from recordsmith.verifying.options import VerifyOptions


def pairs_of_splits(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """Yield every two splits, the smaller one first."""
    sizes = {split: len(evidence.rows_of(split)) for split in evidence.split_names}
    for first, second in combinations(sizes, 2):
        yield (first, second) if sizes[first] < sizes[second] else (second, first)


def leaks(
    rule: str,
    relation: str,
    twins: Mapping[int, Sequence[int]],
    splits: tuple[str, str],
    evidence: Evidence,
    options: VerifyOptions,
) -> Iterator[Violation]:
    """Yield a violation for each row of the smaller split that has copies in the larger.

    `twins` lists those copies for each such row, the best first.
    """
    smaller, larger = splits
    size, limit = len(evidence.rows_of(smaller)), options.leakage_limit
    severity: Severity = "error" if len(twins) > limit.of(size) else "warning"
    message = (
        f"{len(twins):,} of {smaller}'s {size:,} images ({len(twins) / max(1, size):.1%}; "
        f"--max-leakage is {limit}) are {relation} {larger}"
    )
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
        yield Violation(rule, message, (place, twin), severity=severity, remedy=remedy)
        message = f"in both {smaller} and {larger}"


def reason_of_split(split: str) -> str:
    """Say why the copy in this split stays, and not the one in another."""
    return f"it is in {split}, whose results should stay comparable"


def split_priority(split: str, evidence: Evidence) -> tuple[int, int]:
    """Test stays whole before val, and val before train, so that results stay comparable."""
    usual = {"train": 0, "test": 2}.get(usual_split(split) or "", 1)
    return usual, evidence.split_names.index(split)
