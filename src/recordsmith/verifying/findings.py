"""What breaking a rule looks like: as a rule reports it, and as the user is told."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from recordsmith.dataset.reading import Place
from recordsmith.text import redacted

Severity = Literal["error", "warning"]


class Remedy(NamedTuple):
    remove: tuple[Place, ...]
    keep: Place | None = None


NOTHING_TO_REMOVE = Remedy(())
"""For a violation whose place is only an example."""


class Violation(NamedTuple):
    rule: str
    message: str
    places: tuple[Place, ...] = ()
    """The record concerned; and for twins, the other one."""
    file: str | None = None
    """Where no one record is concerned."""
    severity: Severity | None = None
    """Where it is not the rule's usual one."""
    remedy: Remedy | None = None
    """Where it is not simply to remove the first of `places`, and keep the second."""

    @property
    def path(self) -> str | None:
        return self.places[0].file.path if self.places else self.file


@dataclass(frozen=True)
class Finding:
    rule: str
    severity: Severity
    message: str
    file: str | None = None
    record: int | None = None
    offset: int | None = None
    source: str | None = None
    twin: str | None = None
    """The source of the other record, where two are concerned."""
    _places: tuple[Place, ...] = field(default=(), repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        fields = {key: value for key, value in vars(self).items() if key != "_places"}
        return fields | {"file": self.file and redacted(self.file)}
