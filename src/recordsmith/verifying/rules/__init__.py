"""The one list of rules. A check is a pure function that yields all the cases in the evidence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from recordsmith.errors import UsageError
from recordsmith.text import listed
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Severity, Violation
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules import drift, duplicates, expectations, labels, records, shards

Check = Callable[[Evidence, VerifyOptions], Iterable[Violation]]


class Rule(NamedTuple):
    name: str
    severity: Severity
    checks: tuple[Check, ...] = ()
    """For what no one record or file shows alone. The rest is noted while they are read."""
    is_about_shards: bool = False
    """A report names every file that breaks it, however many there are."""
    can_be_ignored: bool = True


_RULES = (
    Rule("not-tfrecord", "error", is_about_shards=True, can_be_ignored=False),
    Rule("corrupt", "error", is_about_shards=True, can_be_ignored=False),
    Rule("truncated", "error", is_about_shards=True, can_be_ignored=False),
    Rule("missing-shard", "error", is_about_shards=True),
    Rule("manifest", "error", (shards.against_manifest,), is_about_shards=True),
    Rule("empty", "error", (shards.no_records,), can_be_ignored=False),
    Rule("schema", "error", (records.changing_features, records.odd_shape, labels.missing)),
    Rule("image", "error"),
    Rule("label", "error", (labels.outside_table,)),
    Rule("expectation", "error", (expectations.unmet,)),
    Rule("leakage", "error", (duplicates.between_splits,)),
    Rule("duplicate", "warning", (duplicates.within_splits,)),
    Rule("label-conflict", "warning", (duplicates.with_other_labels,)),
    Rule("constant-image", "warning"),
    Rule("empty-shard", "warning", (shards.empty_shards,)),
    Rule("mixed-shapes", "warning", (records.mixed_shapes,)),
    Rule("imbalance", "warning", (labels.imbalance,)),
    Rule("unshuffled", "warning", (labels.unshuffled,)),
    Rule("drift", "warning", (drift.from_baseline,)),
)
RULES = {rule.name: rule for rule in _RULES}


def judge(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """Every case of every rule that is not ignored, each with the severity that it has here."""
    noted = defaultdict(list)
    for violation in records.noted(evidence):
        noted[violation.rule].append(violation)
    for rule in (rule for rule in _RULES if rule.name not in options.ignored):
        is_failing = options.strict or rule.name in options.failing
        for violations in (noted[rule.name], *(check(evidence, options) for check in rule.checks)):
            for one in violations:
                yield one._replace(
                    severity="error" if is_failing else one.severity or rule.severity
                )


def check_rule_names(options: VerifyOptions) -> None:
    for option, names in (("--ignore", options.ignored), ("--fail-on", options.failing)):
        if unknown := [name for name in names if name not in RULES]:
            raise UsageError(f"{option}: there is no rule '{unknown[0]}', only {listed(RULES, 99)}")
    for name in options.ignored:
        if not RULES[name].can_be_ignored:
            raise UsageError(f"the rule {name} cannot be ignored: such records are lost")
        if name in options.failing:
            raise UsageError(f"the rule {name} is given to both --fail-on and --ignore")
