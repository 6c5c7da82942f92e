"""Checks the labels: that each is a class, and how they are spread and ordered."""

import math
from collections.abc import Iterator

import numpy as np

from recordsmith.schema.schema import NumbersField
from recordsmith.schema.stored import UNLABELLED
from recordsmith.text import counted
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import NO_LABEL, Table
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.options import VerifyOptions

_IMBALANCE = 10
_DEVIATIONS = 4


def missing(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if not (field := evidence.schema.target) or evidence.schema.is_annotated:
        return
    is_missing = evidence.labels == NO_LABEL
    if evidence.test_lacks_labels:
        is_missing[evidence.rows_of("test")] = False
    # A record that could not be read at all has been reported as that.
    rules = ("schema",) if evidence.schema.label else ("schema", "label")
    reported = {one.places for one in evidence.noted if one.rule in rules}
    for row in np.flatnonzero(is_missing).tolist():
        if (places := (evidence.place(row),)) not in reported:
            yield Violation("schema", f"the label feature '{field.key}' is missing", places)


def outside_table(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    labels, table = evidence.labels, evidence.table.names
    if not evidence.schema.label:  # A list is held against the table as it is read.
        return
    if not table and not evidence.schema.image:  # Tabular data often has -1 and +1.
        return
    is_outside = ~np.isin(labels, list(table)) if table else labels < 0
    is_outside &= labels != NO_LABEL
    for rank, split in enumerate(evidence.split_names):
        if evidence.is_unlabelled(split):
            is_outside &= (evidence.splits != rank) | (labels != UNLABELLED)
    rows = np.flatnonzero(is_outside)
    known = f"the table of {counted(len(table), 'class')}" if table else "the labels from 0 up"
    is_shifted = table and set(labels[rows].tolist()) == {len(table)} and 0 not in labels
    hint = "; no record has 0, so do these labels count from 1?" if is_shifted else ""
    for row, label in zip(rows.tolist(), labels[rows].tolist(), strict=True):
        shown = f"'{evidence.class_name(label)}'" if evidence.schema.has_text_labels else label
        yield Violation("label", f"label {shown} is outside {known}{hint}", (evidence.place(row),))


def without_numbers(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if isinstance(evidence.schema.target, NumbersField):
        for split, place in evidence.without_target():
            message = f"the target has no number, unlike others in {split}"
            yield Violation("label", message, (place,))


def imbalance(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    train = evidence.train
    counts = evidence.class_counts[train] if train else None
    if not counts or evidence.dataset.is_part:
        return
    largest, most = counts.most_common(1)[0]
    labels = [*(evidence.table.names or evidence.classes)]
    if evidence.schema.is_annotated and "imbalance" not in options.failing:
        # Some objects are always rare. A class that is tested and never trained is still a fault.
        found = evidence.class_counts.values()
        labels = [n for n in labels if not counts[n] and any(other[n] for other in found)]
    for label in labels:
        name = evidence.class_name(label)
        if not counts[label]:
            yield Violation("imbalance", f"class {name} has no records in {train}")
        elif counts[label] * _IMBALANCE <= most:
            yield Violation(
                "imbalance",
                f"class {name} has {counted(counts[label], 'record')} in {train}, "
                f"and {evidence.class_name(largest)} has {most:,}",
            )


def unshuffled(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    if evidence.train is None:
        return
    for order, change, labels in _sequences(evidence, evidence.train):
        changes = int(np.count_nonzero(labels[1:] != labels[:-1]))
        expected, deviation = _changes_by_chance(labels)
        if changes < expected / 2 and expected - changes > _DEVIATIONS * deviation:
            yield Violation(
                "unshuffled",
                f"{evidence.train} {order}: {change} {counted(changes, 'time')} "
                f"from one record to the next, where a shuffle gives about {expected:,.0f}",
            )
            return


def _sequences(evidence: Evidence, split: str) -> Iterator[tuple[str, str, Table]]:
    """Yield the sequences that change often in a shuffled split, each with its wording."""
    if not isinstance(field := evidence.schema.target, NumbersField):
        labels = evidence.labels[evidence.rows_of(split)]
        yield "is in class order", "the label changes", labels[labels >= 0]
    elif len(numbers := evidence.numbers_of(split)):
        for name, values in zip(field.names, numbers.T, strict=True):
            median = np.median(values)
            sides = values > median if values.max() > median else values >= median
            yield f"is in the order of '{name}'", "it crosses its median", sides


def _changes_by_chance(labels: Table) -> tuple[float, float]:
    """Return the mean and deviation of the number of label changes in a random order.

    This is the Wald-Wolfowitz runs test for k classes.
    """
    total = len(labels)
    if total < 2:
        return 0, 0
    sizes = np.unique(labels, return_counts=True)[1].astype(np.float64)
    squares, cubes = float((sizes**2).sum()), float((sizes**3).sum())
    variance = squares * (squares + total * (total + 1)) - 2 * total * cubes - total**3
    return total - squares / total, math.sqrt(max(0, variance) / (total**2 * (total - 1)))
