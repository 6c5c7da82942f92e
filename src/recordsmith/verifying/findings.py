"""The rules' names, and what breaking one looks like."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from recordsmith.dataset.fetch import Place
from recordsmith.text import redacted

Severity = Literal["error", "warning"]
Kind = tuple[str, str]
"""A rule and a severity."""

RULES: dict[str, Severity] = {
    "not-tfrecord": "error",
    "corrupt": "error",
    "truncated": "error",
    "missing-shard": "error",
    "manifest": "error",
    "empty": "error",
    "schema": "error",
    "image": "error",
    "label": "error",
    "expectation": "error",
    "leakage": "error",
    "duplicate": "warning",
    "label-conflict": "warning",
    "constant-image": "warning",
    "empty-shard": "warning",
    "mixed-shapes": "warning",
    "imbalance": "warning",
    "unshuffled": "warning",
    "drift": "warning",
}
NEVER_IGNORED = ("not-tfrecord", "corrupt", "truncated", "empty")
ABOUT_SHARDS = ("not-tfrecord", "corrupt", "truncated", "missing-shard", "manifest")
"""Every file that breaks one of these is named, however many there are."""
MOST_FINDINGS = 20
"""For each rule."""


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    file: str | None = None
    record: int | None = None
    offset: int | None = None
    source: str | None = None
    _places: tuple[Place, ...] = field(default=(), repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if key != "_places"}
        return fields | {"file": self.file and redacted(self.file)}


class Violation(NamedTuple):
    """What a rule reports, before the caps and the user's options are applied."""

    rule: str
    message: str
    file: str | None = None
    places: tuple[Place, ...] = ()
    """The record concerned; and for twins, the other one."""
    severity: Severity | None = None
    """Where it is not the rule's usual one."""
    cases: int = 1
    """How many cases this stands for, those that are not listed included."""


def first_of(violations: Sequence[Violation], total: int) -> Iterable[Violation]:
    """The listed few, of which the last also counts all that are not listed."""
    yield from violations[:-1]
    yield from (last._replace(cases=total - len(violations) + 1) for last in violations[-1:])


def capped(
    violations: Iterable[Violation], failing: Iterable[str], ignored: Iterable[str]
) -> tuple[list[Finding], dict[Kind, int]]:
    """The findings to show, errors first, and the full count of each kind."""
    failing, ignored = set(failing), set(ignored)
    findings: list[Finding] = []
    counts, shown = Counter[Kind](), Counter[Kind]()
    named = set()
    for violation in (violation for violation in violations if violation.rule not in ignored):
        rule, place = violation.rule, violation.places[0] if violation.places else None
        severity = "error" if rule in failing else violation.severity or RULES[rule]
        file = place.file.path if place else violation.file
        counts[rule, severity] += violation.cases
        shown[rule, severity] += 1
        if shown[rule, severity] <= MOST_FINDINGS or (rule in ABOUT_SHARDS and file not in named):
            record, offset = place[1:] if place else (None, None)
            findings.append(
                Finding(
                    rule, severity, violation.message, file, record, offset, None, violation.places
                )
            )
            named.add(file)
    order = list(RULES)
    findings.sort(key=lambda finding: (finding.severity != "error", order.index(finding.rule)))
    return findings, {(f.rule, f.severity): counts[f.rule, f.severity] for f in findings}
