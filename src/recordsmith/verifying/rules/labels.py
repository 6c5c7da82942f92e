"""Rules about labels."""

import math
from collections.abc import Iterator

import numpy as np

from recordsmith.schema.record import UNLABELLED
from recordsmith.text import counted
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.facts import NO_LABEL, Table
from recordsmith.verifying.findings import MOST_FINDINGS, Violation, first_of
from recordsmith.verifying.options import VerifyOptions

_IMBALANCE = 10
_DEVIATIONS = 4


def missing_labels(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    key = evidence.schema.label_key
    for split in evidence.split_names if key else ():
        rows = evidence.rows_of(split)
        missing = rows[evidence.labels[rows] == NO_LABEL]
        if len(missing) == len(rows) > 0 and split == "test" != evidence.train:
            message = f"test has no feature '{key}', as in a competition"
            yield Violation("schema", message, None, (evidence.place(missing[0]),), "warning")
        elif len(missing):
            # A record that could not be read at all has been reported as that.
            reported = {
                (f.file, p.offset)
                for f in evidence.files
                for p in f.facts.problems
                if p.rule == "schema"
            }
            places = [evidence.place(row) for row in missing[:MOST_FINDINGS].tolist()]
            fresh = [place for place in places if (place.file, place.offset) not in reported]
            violations = [
                Violation("schema", f"the label feature '{key}' is missing", None, (p,))
                for p in fresh
            ]
            yield from first_of(violations, len(missing) if fresh == places else len(fresh))


def labels_outside_table(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    labels, table = evidence.labels, evidence.table
    if not table and not evidence.schema.image_key:  # Tabular data often has -1 and +1.
        return
    is_outside = ~np.isin(labels, list(table)) if table else labels < 0
    is_outside &= labels != NO_LABEL
    for rank, split in enumerate(evidence.split_names):
        if evidence.is_unlabelled(split):
            is_outside &= (evidence.splits != rank) | (labels != UNLABELLED)
    rows = np.flatnonzero(is_outside)
    known = f"the table of {counted(len(table), 'class')}" if table else "the labels from 0 up"
    is_shifted = (
        table and len(rows) and set(labels[rows].tolist()) == {len(table)} and 0 not in labels
    )
    hint = "; no record has 0, so do these labels count from 1?" if is_shifted else ""
    violations = [
        Violation(
            "label",
            f"label {_shown(evidence, labels[row])} is outside {known}{hint}",
            None,
            (evidence.place(row),),
        )
        for row in rows[:MOST_FINDINGS].tolist()
    ]
    yield from first_of(violations, len(rows))


def _shown(evidence: Evidence, label: int) -> str:
    return f"'{evidence.class_name(label)}'" if evidence.schema.label_is_text else str(label)


def imbalance(evidence: Evidence, options: VerifyOptions) -> Iterator[Violation]:
    train = evidence.train
    counts = evidence.class_counts[train] if train else None
    if not counts or evidence.dataset.is_part:
        return
    largest, most = counts.most_common(1)[0]
    for label in evidence.table or evidence.classes:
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
    labels = evidence.labels[evidence.rows_of(evidence.train)]
    labels = labels[labels >= 0]
    changes = int(np.count_nonzero(labels[1:] != labels[:-1]))
    expected, deviation = _changes_by_chance(labels)
    if changes < expected / 2 and expected - changes > _DEVIATIONS * deviation:
        yield Violation(
            "unshuffled",
            f"{evidence.train} is in class order: the label changes {counted(changes, 'time')} "
            f"from one record to the next, where a shuffle gives about {expected:,.0f}",
        )


def _changes_by_chance(labels: Table) -> tuple[float, float]:
    """Their mean and deviation over all orders: the Wald-Wolfowitz runs test for k classes."""
    total = len(labels)
    if total < 2:
        return 0, 0
    sizes = np.unique(labels, return_counts=True)[1].astype(np.float64)
    squares, cubes = float((sizes**2).sum()), float((sizes**3).sum())
    variance = squares * (squares + total * (total + 1)) - 2 * total * cubes - total**3
    return total - squares / total, math.sqrt(max(0, variance) / (total**2 * (total - 1)))
