"""Lists every case of a report as a record to remove and the twin to keep."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from recordsmith.dataset.findings_file import KEEP, FindingRow
from recordsmith.dataset.reading import Place
from recordsmith.dataset.samples import records_at
from recordsmith.options.shared import CommandOptions
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.schema import Schema
from recordsmith.schema.targets import Target
from recordsmith.similarity.groups import connected_groups
from recordsmith.text import redacted
from recordsmith.verifying.findings import Remedy, Violation, with_staying_twins
from recordsmith.verifying.report import Report

T = TypeVar("T", bound=Hashable)

COPY_RULES = ("leakage", "near-leakage", "label-conflict", "duplicate", "near-duplicate")
"""These are the rules about copies of a picture, the gravest first."""


class Case(NamedTuple):
    row: FindingRow
    violation: Violation
    remove: Place | None = None
    """This is the record to remove. It is None where no one record is at fault."""
    twin: Place | None = None
    """This is the copy that stays, which no case removes. It is None if every copy goes."""
    reason: str = ""
    """This says why the twin was chosen, as a clause that can follow "It stays because"."""

    @property
    def is_reviewed(self) -> bool:
        return self.row.decision == KEEP

    @property
    def is_about_copies(self) -> bool:
        return self.row.rule in COPY_RULES

    @property
    def partner(self) -> Place:
        """Return the copy that the record was compared with, even if that one goes too."""
        return self.twin or remedy_of(self.violation).keep or self.violation.places[1]


class Sources:
    """The names and labels of some records, which are read again instead of being kept for all."""

    def __init__(
        self,
        places: Iterable[Place],
        schema: Schema,
        options: CommandOptions,
        *,
        with_labels: bool = False,
    ) -> None:
        self._names: dict[Place, str | None] = {}
        self.labels: dict[Place, Target] = {}
        wanted = places if schema.source_key or with_labels else ()
        for place, record in records_at(wanted, schema, options.byte_limit):
            self._names[place] = record.source
            if not isinstance(record.target, RecordFault):
                self.labels[place] = record.target
        self._uses = Counter(self._names.values())

    def stored(self, place: Place) -> str | None:
        return self._names.get(place)

    def name(self, place: Place) -> str:
        """Return a record's stored name, or FILE#N if it has none or shares it with another."""
        stored = self.stored(place)
        return stored if stored and self._uses[stored] == 1 else place.name

    def described(self, place: Place) -> str:
        return self.stored(place) or f"{redacted(place.file.path)} record {place.record}"


def is_intact(violation: Violation) -> bool:
    """Return whether a violation's places hold records that can be read."""
    return violation.rule not in ("corrupt", "truncated")


def cases_of(report: Report, options: CommandOptions) -> list[Case]:
    """Return every case, with the errors first and those that --accept settles last."""
    violations = sorted(report._violations, key=lambda violation: violation.severity != "error")
    remedies = with_staying_twins([*map(remedy_of, violations)])
    decisions = [""] * len(violations) + [KEEP] * len(report._reviewed)
    violations += (v._replace(severity="warning", is_acceptable=True) for v in report._reviewed)
    remedies += map(remedy_of, report._reviewed)
    places = (place for one in remedies for place in (*one.remove, one.keep) if place)
    sources = Sources(places, report._evidence.schema, options, with_labels=True)
    cases = []
    for violation, remedy, decision in zip(violations, remedies, decisions, strict=True):
        common = _row_without_record(violation)._replace(decision=decision)
        if not remedy.remove and len(violation.places) < 2:
            cases.append(Case(common, violation))
        for place in remedy.remove:
            label = report._evidence.in_words(sources.labels.get(place))
            row = about_record(common, place, sources.name(place), label)
            row = row._replace(twin=sources.name(remedy.keep) if remedy.keep else "")
            cases.append(Case(row, violation, place, remedy.keep, remedy.reason))
    return cases


def about_record(row: FindingRow, place: Place, source: str, label: str) -> FindingRow:
    path, record = redacted(place.file.path), str(place.record)
    return row._replace(
        split=place.file.split, file=path, record=record, source=source, label=label
    )


def remedy_of(violation: Violation) -> Remedy:
    places = violation.places if is_intact(violation) else ()
    return violation.remedy or Remedy(places[:1], places[1] if len(places) > 1 else None)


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
