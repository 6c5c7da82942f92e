"""Pure functions from the evidence to breaches. A new rule is a function, and a row below."""

from collections.abc import Callable, Iterable, Iterator

from recordsmith.examining.evidence import Evidence
from recordsmith.examining.findings import Breach
from recordsmith.examining.options import VerifyOptions
from recordsmith.examining.rules import classes, expectations, records, shards, twins

_CHECKS: tuple[Callable[[Evidence, VerifyOptions], Iterable[Breach]], ...] = (
    records.problems_met,
    shards.gaps,
    shards.against_manifest,
    shards.emptiness,
    records.changing_features,
    records.channels_first,
    records.mixed_shapes,
    classes.missing_labels,
    classes.labels_outside_table,
    classes.imbalance,
    classes.unshuffled,
    twins.same_pixels,
    expectations.unmet,
)


def judge(evidence: Evidence, options: VerifyOptions) -> Iterator[Breach]:
    for check in _CHECKS:
        yield from check(evidence, options)
