"""Every case of a report, as a record to remove and the twin to keep."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from recordsmith.dataset.findings_file import FindingRow
from recordsmith.dataset.reading import Place
from recordsmith.dataset.samples import records_at
from recordsmith.options.shared import CommandOptions
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.schema import Schema
from recordsmith.schema.targets import Target
from recordsmith.text import redacted
from recordsmith.verifying.findings import Remedy, Violation, with_staying_twins
from recordsmith.verifying.report import Report


class Case(NamedTuple):
    row: FindingRow
    remove: Place | None
    """None where no one record is at fault."""
    twin: Place | None
    """The copy that stays, which no case removes. It is None if every copy goes."""
    reason: str = ""
    """Why the twin was chosen, as a clause that can follow "It stays because"."""


class Sources:
    """Names and labels are read again for the records concerned, and not kept for all."""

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
        """Other writers may store one name in several records; then it names none of them."""
        stored = self.stored(place)
        return stored if stored and self._uses[stored] == 1 else place.name

    def described(self, place: Place) -> str:
        return self.stored(place) or f"{redacted(place.file.path)} record {place.record}"


def is_intact(violation: Violation) -> bool:
    """Whether its places hold records that can be read."""
    return violation.rule not in ("corrupt", "truncated")


def cases_of(report: Report, options: CommandOptions) -> list[Case]:
    """Errors come first."""
    violations = sorted(report._violations, key=lambda violation: violation.severity != "error")
    remedies = with_staying_twins([*map(_remedy, violations)])
    places = (place for one in remedies for place in (*one.remove, one.keep) if place)
    sources = Sources(places, report._evidence.schema, options, with_labels=True)
    cases = []
    for violation, (removed, twin, reason) in zip(violations, remedies, strict=True):
        if not removed and len(violation.places) < 2:
            cases.append(Case(_row_without_record(violation), None, None))
        for place in removed:
            row = _row_without_record(violation)._replace(
                split=place.file.split,
                file=redacted(place.file.path),
                record=str(place.record),
                source=sources.name(place),
                label=report._evidence.in_words(sources.labels.get(place)),
                twin=sources.name(twin) if twin else "",
            )
            cases.append(Case(row, place, twin, reason))
    return cases


def _remedy(violation: Violation) -> Remedy:
    places = violation.places if is_intact(violation) else ()
    return violation.remedy or Remedy(places[:1], places[1] if len(places) > 1 else None)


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
