"""Defines a violation, as a rule reports it, and a finding, as the user sees it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from recordsmith.dataset.reading import Place
from recordsmith.dataset.samples import records_at
from recordsmith.options.shared import CommandOptions
from recordsmith.schema.faults import RecordFault
from recordsmith.schema.schema import Schema
from recordsmith.schema.targets import Target
from recordsmith.text import Json, redacted

Severity = Literal["error", "warning"]


class Remedy(NamedTuple):
    remove: tuple[Place, ...]
    keep: Place | None = None
    reason: str = ""
    """The reason says why `keep` was chosen, as a clause that can follow "It stays because"."""


NOTHING_TO_REMOVE = Remedy(())
"""A violation has this remedy if its place is only an example."""


class Violation(NamedTuple):
    rule: str
    message: str
    places: tuple[Place, ...] = ()
    """The first place is the record concerned. A second one is its twin."""
    file: str | None = None
    """The file is set if the violation concerns no single record."""
    severity: Severity | None = None
    """The severity is set if it is not the rule's usual one."""
    remedy: Remedy | None = None
    """By default, the remedy is to remove the first of `places` and keep the second."""
    is_acceptable: bool = False
    """Grading sets this if --accept could settle the violation."""

    @property
    def path(self) -> str | None:
        return self.places[0].file.path if self.places else self.file

    @property
    def readable_places(self) -> tuple[Place, ...]:
        return () if self.rule in ("corrupt", "truncated") else self.places


def remedy_of(violation: Violation) -> Remedy:
    places = violation.readable_places
    return violation.remedy or Remedy(places[:1], places[1] if len(places) > 1 else None)


class RecordNames:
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


@dataclass(frozen=True)
class Finding:
    """One case of a broken rule. Every field is public, and a column in a `pandas.DataFrame`."""

    rule: str
    severity: Severity
    message: str
    file: str | None = None
    record: int | None = None
    offset: int | None = None
    source: str | None = None
    twin: str | None = None
    """The twin is the source of the other record, where two are concerned."""

    def to_json(self) -> Json:
        return vars(self) | {"file": self.file and redacted(self.file)}

    @property
    def _where(self) -> str:
        parts = [redacted(self.file)] if self.file else []
        if self.record is not None:
            parts.append(f"record {self.record} at offset {self.offset}")
        is_named = self.source and not self.twin
        return ", ".join(parts) + (f" ({self.source})" if is_named else "")

    @property
    def _line(self) -> str:
        """Return the message after its place, unless the message names both twins already."""
        place = "" if self.twin else self._where
        return f"{place}: {self.message}" if place else self.message
