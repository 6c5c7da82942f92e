"""Defines the result of `verify`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from recordsmith.display import Displayed, short_repr
from recordsmith.errors import DataError
from recordsmith.options import Shape
from recordsmith.text import Json, counted, redacted
from recordsmith.verifying.evidence import Evidence
from recordsmith.verifying.findings import Finding, Severity, Violation
from recordsmith.verifying.options import VerifyOptions
from recordsmith.verifying.pixel_stats import PixelStatistics

if TYPE_CHECKING:
    from recordsmith.findings_file import FindingRow

_SHAPES_LISTED = 20


class ClassCount(NamedTuple):
    label: int
    name: str | None
    records: int


class SplitReport(NamedTuple):
    records: int
    classes: tuple[ClassCount, ...]
    pixels: PixelStatistics | None


@dataclass(frozen=True, kw_only=True, repr=False)
class Report(Displayed):
    dataset: str
    records: int
    classes: tuple[ClassCount, ...]
    pixels: PixelStatistics | None
    splits: dict[str, SplitReport]
    shapes: dict[Shape, int]
    """Each shape has its number of records, and the commonest comes first."""
    findings: tuple[Finding, ...] = ()
    checked: tuple[str, ...] = ()
    """A rule is checked if it ran."""
    _options: VerifyOptions = field(compare=False)
    _violations: Sequence[Violation] = field(default=(), compare=False)
    """The violations are held only if a report file is to list them all."""
    _reviewed: Sequence[Violation] = field(default=(), compare=False)
    """A violation is reviewed if --accept settles it. It is then no finding."""
    _accepted: Sequence["FindingRow"] = field(default=(), compare=False)
    """The accepted rows are all those in the files of --accept."""
    _shown: Sequence[Violation] = field(default=(), compare=False)
    """Each finding was made of the violation that has the same position here."""
    _counts: dict[tuple[str, Severity], int] = field(default_factory=dict)
    _details: Json
    _evidence: Evidence = field(compare=False)

    def __repr__(self) -> str:
        return short_repr(
            f"report {self.dataset}",
            "PASSED" if self.ok else "FAILED",
            counted(self.records, "record"),
            *self._totals,
        )

    @property
    def _totals(self) -> list[str]:
        """Return phrases such as '2 errors', '1 warning' and '3 reviewed'."""
        totals = Counter[str]()
        for (_, severity), count in self._counts.items():
            totals[severity] += count
        reviewed = [f"{len(self._reviewed):,} reviewed"] if self._reviewed else []
        return [*(counted(count, severity) for severity, count in totals.items()), *reviewed]

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def finding_counts(self) -> dict[str, int]:
        """Return the number of all cases of each rule; `findings` lists only the first few."""
        counts = Counter[str]()
        for (rule, _), count in self._counts.items():
            counts[rule] += count
        return dict(counts)

    def check(self) -> None:
        """Raise `DataError`, which names each rule that failed, unless the report is ok."""
        if self.ok:
            return
        counts = {rule: n for (rule, severity), n in self._counts.items() if severity == "error"}
        firsts = {f.rule: f for f in reversed(self.findings) if f.severity == "error"}
        raise DataError(
            f"{self.dataset} failed verification with {counted(sum(counts.values()), 'error')}",
            [f"{rule} ({count:,}): {firsts[rule]._line}" for rule, count in counts.items()],
            'The report\'s findings tell more, and verify(..., findings="findings.csv") lists all.',
        )

    def to_json(self) -> Json:
        shapes = list(self.shapes.items())[:_SHAPES_LISTED]
        return {
            "ok": self.ok,
            "dataset": redacted(self.dataset),
            **_counts_json(self.records, self.classes, self.pixels),
            "splits": {name: _counts_json(*split) for name, split in self.splits.items()},
            "shapes": [{"shape": list(shape), "records": count} for shape, count in shapes],
            **self._details,
            "findings": [finding.to_json() for finding in self.findings],
            "finding_counts": self.finding_counts,
            "checked": list(self.checked),
        }


def _counts_json(
    records: int, classes: tuple[ClassCount, ...], pixels: PixelStatistics | None
) -> Json:
    return {
        "records": records,
        "classes": [row._asdict() for row in classes],
        "pixels": pixels and {key: list(values) for key, values in pixels._asdict().items()},
    }
