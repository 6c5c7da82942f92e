"""Lists all rules. A check is a pure function that yields all the cases in the evidence."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Literal, NamedTuple

from recordsmith.errors import UsageError
from recordsmith.options import DETECTION, SEGMENTATION
from recordsmith.schema.schema import Schema
from recordsmith.text import listed
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Severity, Violation
from recordsmith.verifying.measures import Measure
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.rules import (
    annotations,
    copies,
    drift,
    expectations,
    labels,
    records,
    shards,
)

Check = Callable[[Evidence, VerifyOptions], Iterable[Violation]]
When = Literal["always", "deep", "asked"]
"""A rule also runs whenever `--fail-on` names it."""


class Rule(NamedTuple):
    name: str
    severity: Severity
    advice: str
    """The advice tells the user what to do about a violation."""
    checks: tuple[Check, ...] = ()
    """Checks find what no single record or file shows. The rest is noted while reading."""
    is_about_shards: bool = False
    """A report names every file that breaks a rule about shards, however many there are."""
    can_be_ignored: bool = True
    is_about_pictures: bool = False
    """Such a rule is deep. It gets its checks and its measures only once it is chosen."""
    measures: tuple[Measure, ...] = ()
    when: When = "always"
    when_annotated: When | None = None
    """Boxes and masks may have their own `when`, since for them more is normal."""
    task: str | None = None
    """A rule with a task applies to that task alone."""

    def runs(self, options: VerifyOptions, schema: Schema) -> bool:
        if self.name in options.ignored or self.task not in (None, schema.task):
            return False
        usual = "deep" if self.is_about_pictures else self.when
        when = (schema.is_annotated and self.when_annotated) or usual
        return when == "always" or (when == "deep" and options.deep) or self.name in options.failing


_REPAIR = "Copy the file again, or save its intact records with `recordsmith repair`."
_LEAVE_OUT = "pack the source images again with --exclude and the file that --findings writes."
_WITHOUT = "To drop these records, pack the dataset with --exclude and the file of --findings."
_POOR_PICTURES = "dark", "overexposed", "blurred", "low-information", "odd-size", "odd-aspect"

_RULES = (
    Rule(
        "not-tfrecord",
        "error",
        "Fetch or convert the real shard, or move this file away from the others.",
        is_about_shards=True,
        can_be_ignored=False,
    ),
    Rule("corrupt", "error", _REPAIR, is_about_shards=True, can_be_ignored=False),
    Rule("truncated", "error", _REPAIR, is_about_shards=True, can_be_ignored=False),
    Rule(
        "missing-shard",
        "error",
        "Restore the file, or make a whole dataset of the rest with `recordsmith repair`.",
        is_about_shards=True,
    ),
    Rule(
        "manifest",
        "error",
        "Restore the files as they were packed, or run the same pack again.",
        (shards.against_manifest,),
        is_about_shards=True,
    ),
    Rule(
        "empty",
        "error",
        "Check the path, and that the writer found its images and annotations, and finished.",
        (shards.no_records, annotations.no_boxes),
        can_be_ignored=False,
    ),
    Rule(
        "schema",
        "error",
        "Write all records alike. If they are misread, give --image-key or --label-key.",
        (records.changing_features, records.odd_shape, labels.missing),
    ),
    Rule(
        "image",
        "error",
        "Write these records again. If they are misread, give --shape and --dtype.",
    ),
    Rule(
        "label",
        "error",
        "Correct the labels, or the file of classes; its lines can be numbered, as in '1:cat'.",
        (labels.outside_table, labels.without_numbers),
    ),
    Rule(
        "box",
        "error",
        "Correct the writer or the label map: corners are shares of the width and the height, "
        f"and each list has a value for each box. {_WITHOUT}",
        task=DETECTION,
    ),
    Rule(
        "mask",
        "error",
        "Store each mask as a PNG of class numbers at its image's size, with 255 to ignore; "
        f"or correct the file of classes. {_WITHOUT}",
        (annotations.without_mask,),
        task=SEGMENTATION,
    ),
    Rule(
        "expectation",
        "error",
        "Find out why the data differs, or change the option.",
        (expectations.unmet,),
    ),
    Rule("leakage", "error", f"To keep each in one split, {_LEAVE_OUT}", (copies.between_splits,)),
    Rule(
        "near-leakage",
        "error",
        f"To keep each in one split, {_LEAVE_OUT} pack keeps them together in the "
        "splits that --split and --folds make.",
        is_about_pictures=True,
    ),
    Rule("duplicate", "warning", f"To keep one of each, {_LEAVE_OUT}", (copies.within_splits,)),
    Rule(
        "near-duplicate",
        "warning",
        "Look at them first, above all where the labels differ. "
        f"To keep the largest or sharpest of each, {_LEAVE_OUT}",
        is_about_pictures=True,
    ),
    Rule(
        "label-conflict",
        "warning",
        f"Remove the copy with the wrong label; or, to drop all, {_LEAVE_OUT}",
        (copies.with_other_labels,),
    ),
    Rule("constant-image", "warning", f"To drop them, {_LEAVE_OUT}"),
    *(
        Rule(
            name,
            "warning",
            f"Look at them first. To drop them, {_LEAVE_OUT}",
            is_about_pictures=True,
        )
        for name in _POOR_PICTURES
    ),
    Rule(
        "scrambled",
        "warning",
        "Read the pixels in the order that they were written in, as the message says.",
        is_about_pictures=True,
    ),
    Rule(
        "odd-box",
        "warning",
        f"Correct these boxes where they were drawn. {_WITHOUT}",
        (annotations.odd_boxes,),
        when="deep",
        task=DETECTION,
    ),
    Rule(
        "empty-shard", "warning", "Write the data again with fewer shards.", (shards.empty_shards,)
    ),
    Rule(
        "mixed-shapes",
        "warning",
        "Pack with --size; or give the loader a size, and --ignore mixed-shapes.",
        (records.mixed_shapes,),
        when_annotated="asked",
    ),
    Rule(
        "imbalance",
        "warning",
        "Add images or remove the class; or train with class weights, and --ignore imbalance.",
        (labels.imbalance,),
        when_annotated="deep",
    ),
    Rule(
        "unshuffled",
        "warning",
        "Write the records in a random order, as pack does without --no-shuffle.",
        (labels.unshuffled,),
        when_annotated="asked",
    ),
    Rule(
        "drift",
        "warning",
        "If the change is meant, make this dataset, or this run's --json, the new baseline.",
        (drift.from_baseline,),
    ),
    Rule(
        "label-shift",
        "error",
        "To keep the old labels, pack again with --like and the earlier dataset, "
        "or with --classes and a file that lists the old classes first.",
        (drift.label_shift,),
        when="asked",
    ),
)
RULES = {rule.name: rule for rule in _RULES}


def chosen_rules(options: VerifyOptions, schema: Schema) -> list[Rule]:
    rules = (rule for rule in _RULES if rule.runs(options, schema))
    return [_with_measures(rule) if rule.is_about_pictures else rule for rule in rules]


def _with_measures(rule: Rule) -> Rule:
    """Complete a rule about pictures, from modules that a plain run need not wait for."""
    from recordsmith.verifying.rules import look_alikes, quality, scrambled

    if rule.name == "near-leakage":
        return rule._replace(checks=(look_alikes.between_splits,), measures=look_alikes.MEASURES)
    if rule.name == "near-duplicate":
        return rule._replace(checks=(look_alikes.within_splits,), measures=look_alikes.MEASURES)
    if rule.name == "scrambled":
        return rule._replace(checks=(scrambled.scrambled,), measures=(scrambled.LAYOUT,))
    check = partial(quality.outliers, rule.name)
    return rule._replace(checks=(check,), measures=(quality.QUALITY,))


def find_violations(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    """Yield every case of every chosen rule, rule by rule."""
    noted = defaultdict(list)
    for violation in records.noted(evidence):
        noted[violation.rule].append(violation)
    for rule in chosen_rules(options, evidence.schema):
        yield from noted[rule.name]
        for check in rule.checks:
            yield from check(evidence, options)


def graded(
    violations: Iterable[Violation], evidence: Evidence, options: VerifyOptions
) -> Iterator[Violation]:
    """Give each violation the severity that it has under these options."""
    for rule, some in groupby(violations, lambda violation: violation.rule):
        is_failing = options.strict or rule in options.failing
        if rule in copies.LEAK_RULES:
            some = copies.against_limit(some, evidence, options)
        for one in some:
            severity = "error" if is_failing else one.severity or RULES[rule].severity
            yield one._replace(severity=severity, is_acceptable=can_be_accepted(one))


def can_be_accepted(violation: Violation) -> bool:
    """Return whether a user may accept a violation: leaks and warnings, but never damage."""
    rule = RULES[violation.rule]
    is_warning = (violation.severity or rule.severity) == "warning"
    return rule.name in copies.LEAK_RULES or (is_warning and not rule.is_about_shards)


def check_rule_names(options: VerifyOptions) -> None:
    for option, names in (("--ignore", options.ignored), ("--fail-on", options.failing)):
        if unknown := [name for name in names if name not in RULES]:
            raise UsageError(f"{option}: there is no rule '{unknown[0]}', only {listed(RULES, 99)}")
    for name in options.ignored:
        if not RULES[name].can_be_ignored:
            raise UsageError(f"the rule {name} cannot be ignored: such records are lost")
        if name in options.failing:
            raise UsageError(f"the rule {name} is given to both --fail-on and --ignore")
