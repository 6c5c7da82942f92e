"""Pure functions from the evidence to violations. A new rule is a function, and a row below."""

from collections.abc import Callable, Iterable, Iterator

from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules import duplicates, expectations, labels, records, shards

_CHECKS: tuple[Callable[[Evidence, VerifyOptions], Iterable[Violation]], ...] = (
    records.problems_met,
    shards.gaps,
    shards.against_manifest,
    shards.emptiness,
    records.changing_features,
    records.channels_first,
    records.mixed_shapes,
    labels.missing_labels,
    labels.labels_outside_table,
    labels.imbalance,
    labels.unshuffled,
    duplicates.same_pixels,
    expectations.unmet,
)


def judge(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    for check in _CHECKS:
        yield from check(evidence, options)
