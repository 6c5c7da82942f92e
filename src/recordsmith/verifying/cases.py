"""Lists every case of a report as a record to remove and the twin to keep."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from recordsmith.dataset.reading import Place
from recordsmith.findings_file import KEEP, FindingRow
from recordsmith.options.shared import CommandOptions
from recordsmith.similarity.groups import connected_groups
from recordsmith.text import redacted
from recordsmith.verifying.findings import (
    NOTHING_TO_REMOVE,
    RecordNames,
    Remedy,
    Violation,
    remedy_of,
)
from recordsmith.verifying.report import Report

T = TypeVar("T", bound=Hashable)

COPY_RULES = ("leakage", "near-leakage", "label-conflict", "duplicate", "near-duplicate")
"""The gravest of the rules about copies of a picture comes first."""


class Case(NamedTuple):
    row: FindingRow
    violation: Violation
    remove: Place | None = None
    """`remove` is None where no single record is at fault."""
    twin: Place | None = None
    """The twin is the copy that stays, which no case removes. It is None if every copy goes."""
    reason: str = ""
    """The reason says why the twin was chosen, as in `Remedy`."""

    @property
    def is_reviewed(self) -> bool:
        return self.row.is_kept

    @property
    def is_about_copies(self) -> bool:
        return self.row.rule in COPY_RULES

    @property
    def partner(self) -> Place:
        """Return the copy that the record was compared with, even if that one goes too."""
        return self.twin or remedy_of(self.violation).keep or self.violation.places[1]


def cases_of(report: Report, options: CommandOptions) -> list[Case]:
    """Return every case, with the errors first and those that --accept settles last."""
    violations = sorted(report._violations, key=lambda violation: violation.severity != "error")
    remedies = _with_staying_twins([*map(remedy_of, violations)])
    decisions = [""] * len(violations) + [KEEP] * len(report._reviewed)
    violations += (v._replace(severity="warning", is_acceptable=True) for v in report._reviewed)
    remedies += map(remedy_of, report._reviewed)
    places = (place for one in remedies for place in (*one.remove, one.keep) if place)
    names = RecordNames(places, report._evidence.schema, options, with_labels=True)
    cases = []
    for violation, remedy, decision in zip(violations, remedies, decisions, strict=True):
        common = _row_without_record(violation)._replace(decision=decision)
        if not remedy.remove and len(violation.places) < 2:
            cases.append(Case(common, violation))
        for place in remedy.remove:
            label = report._evidence.in_words(names.labels.get(place))
            row = about_record(common, place, names.name(place), label)
            row = row._replace(twin=names.name(remedy.keep) if remedy.keep else "")
            cases.append(Case(row, violation, place, remedy.keep, remedy.reason))
    return cases


def about_record(row: FindingRow, place: Place, source: str, label: str) -> FindingRow:
    path, record = redacted(place.file.path), str(place.record)
    return row._replace(
        split=place.file.split, file=path, record=record, source=source, label=label
    )


def _with_staying_twins(remedies: Sequence[Remedy]) -> list[Remedy]:
    """Make each remedy keep a record that no other removes, or none if every copy goes.

    One rule can remove what another keeps, as when the first of two duplicates is also a leak.
    All rules prefer copies in the same order, so following them comes to an end.
    """
    removed = {place for remedy in remedies for place in remedy.remove}
    replaced_by = {place: remedy for remedy in remedies if remedy.keep for place in remedy.remove}
    settled = []
    for remedy in remedies:
        last = remedy
        while last.keep is not None and last.keep in removed:
            last = replaced_by.get(last.keep, NOTHING_TO_REMOVE)
        settled.append(last._replace(remove=remedy.remove))
    return settled


def distinct_rows(cases: Iterable[Case]) -> list[FindingRow]:
    """Return the cases' rows, with only one for a copy that leaks into several splits."""
    rows: dict[FindingRow, FindingRow] = {}
    for case in cases:
        key = case.row._replace(severity="", message="") if case.is_about_copies else case.row
        rows.setdefault(key, case.row)
    return [*rows.values()]


def cases_of_one_picture(cases: Sequence[Case]) -> list[list[Case]]:
    """Put together the cases about the copies of one picture, and leave each other case alone."""
    pictures = joined((case.remove, case.partner) for case in cases if case.is_about_copies)
    groups = defaultdict(list)
    for number, case in enumerate(cases, len(pictures)):
        groups[pictures[case.remove] if case.is_about_copies else number].append(case)
    return [*groups.values()]


def joined(pairs: Iterable[tuple[T, T]]) -> dict[T, int]:
    """Return a number for each item, which it shares with all that a chain of pairs joins to it."""
    numbers: dict[T, int] = {}
    ends = [numbers.setdefault(item, len(numbers)) for pair in pairs for item in pair]
    return dict(zip(numbers, connected_groups(len(numbers), np.array(ends)).tolist(), strict=True))


def _row_without_record(violation: Violation) -> FindingRow:
    place = violation.places[0] if violation.places else None
    return FindingRow(
        rule=violation.rule,
        severity=violation.severity or "error",
        split=place.file.split if place else "",
        file=redacted(violation.path or ""),
        record=str(place.record) if place else "",
        message=redacted(violation.message),
    )
