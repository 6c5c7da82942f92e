"""Checks that the classes of the baseline have kept their numbers."""

from collections.abc import Iterator

from recordsmith.schema.labels import renumbered
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.options import VerifyOptions

_HOW_TO_NAME = "A manifest names them, or a labels.txt beside the shards"


def from_baseline(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    rows = evidence.baseline["classes"] if evidence.baseline else ()
    before = {row["label"]: row["name"] for row in rows if row["name"] is not None}
    now = {label: name for label, name in evidence.classes.items() if name is not None}
    if reason := _why_incomparable(before, now):
        yield Violation("label-shift", f"the labels cannot be compared: {reason}")
    for name, old, new in renumbered(before, now):
        yield Violation("label-shift", f"class {name} is {new}; in the baseline it is {old}")


def _why_incomparable(before: dict[int, str], now: dict[int, str]) -> str | None:
    """Return why two class tables cannot be compared, since a gate must not pass in that case."""
    if not before or not now:
        return f"the {'dataset' if before else 'baseline'} has no class names. {_HOW_TO_NAME}"
    if set(before.values()).isdisjoint(now.values()):
        return "no class has a name that the baseline has. Check that it is the right baseline"
    return None
