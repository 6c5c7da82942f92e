"""Defines what `pack` returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from recordsmith.dataset.manifest import Skipped
from recordsmith.display import Displayed, short_repr
from recordsmith.options import OpenShape
from recordsmith.text import counted, redacted

if TYPE_CHECKING:
    from recordsmith.packing.dry_run import Preview


class ClassName(NamedTuple):
    label: int
    name: str


class PackedSplit(NamedTuple):
    records: int
    shards: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class PackResult(Displayed):
    status: Literal["written", "unchanged", "dry-run"]
    records: int
    classes: tuple[ClassName, ...]
    splits: dict[str, PackedSplit]
    skipped: tuple[Skipped, ...]
    manifest: str
    source_format: str
    shape: OpenShape
    input_bytes: int
    output_bytes: int
    """In a dry run this is an estimate, before compression."""
    task: str = "classification"
    left_out: dict[str, int] = field(default_factory=dict)
    """The images that were left out are counted by reason."""
    conversions: dict[str, int] = field(default_factory=dict)
    passed_over: dict[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    resumed_shards: int = 0
    seconds: float = 0.0
    _remarks: dict[str, str] = field(default_factory=dict, repr=False)
    """The summary adds these words to its rows."""
    _preview: "Preview | None" = field(default=None, repr=False)

    def __repr__(self) -> str:
        return short_repr(
            f"pack {self.manifest}",
            self.status,
            counted(self.records, "record"),
            counted(len(self.classes), "class") if self.classes else "",
            f"{len(self.skipped):,} skipped" if self.skipped else "",
            counted(len(self.warnings), "warning") if self.warnings else "",
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "records": self.records,
            "classes": [row._asdict() for row in self.classes],
            "splits": {
                name: {"records": split.records, "shards": list(map(redacted, split.shards))}
                for name, split in self.splits.items()
            },
            "skipped": [row._asdict() for row in self.skipped],
            "left_out": self.left_out,
            "task": self.task,
            "manifest": redacted(self.manifest),
            "source_format": self.source_format,
            "shape": list(self.shape),
            "input_bytes": self.input_bytes,
            "output_bytes": self.output_bytes,
            "conversions": self.conversions,
            "passed_over": self.passed_over,
            "warnings": list(self.warnings),
            "resumed_shards": self.resumed_shards,
            "seconds": round(self.seconds, 3),
        }
