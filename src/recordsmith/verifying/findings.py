"""Defines a violation, as a rule reports it, and a finding, as the user sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from recordsmith.dataset.reading import Place
from recordsmith.text import Json, redacted

Severity = Literal["error", "warning"]


class Remedy(NamedTuple):
    remove: tuple[Place, ...]
    keep: Place | None = None
    reason: str = ""
    """This says why `keep` was chosen, as a clause that can follow "It stays because"."""


NOTHING_TO_REMOVE = Remedy(())
"""This is the remedy of a violation whose place is only an example."""


def with_staying_twins(remedies: Sequence[Remedy]) -> list[Remedy]:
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


class Violation(NamedTuple):
    rule: str
    message: str
    places: tuple[Place, ...] = ()
    """These are the record concerned and, for twins, the other one."""
    file: str | None = None
    """This is set if the violation concerns a file and no one record."""
    severity: Severity | None = None
    """This is set if the severity is not the rule's usual one."""
    remedy: Remedy | None = None
    """This is set unless the remedy is to remove the first of `places` and keep the second."""
    is_acceptable: bool = False
    """This says whether --accept could settle it. This is set along with the final severity."""

    @property
    def path(self) -> str | None:
        return self.places[0].file.path if self.places else self.file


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
    """This is the source of the other record, where two are concerned."""

    def to_json(self) -> Json:
        return vars(self) | {"file": self.file and redacted(self.file)}


def where(finding: Finding) -> str:
    parts = [redacted(finding.file)] if finding.file else []
    if finding.record is not None:
        parts.append(f"record {finding.record} at offset {finding.offset}")
    is_named = finding.source and not finding.twin
    return ", ".join(parts) + (f" ({finding.source})" if is_named else "")


def in_a_line(finding: Finding) -> str:
    """Return a finding as one line, with its place unless the message names both twins already."""
    place = "" if finding.twin else where(finding)
    return f"{place}: {finding.message}" if place else finding.message
