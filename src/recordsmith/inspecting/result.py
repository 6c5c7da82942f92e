"""Defines the result of `inspect`."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from recordsmith.dataset.files import DatasetFiles
from recordsmith.dataset.reading import Place
from recordsmith.display import Displayed, short_repr
from recordsmith.inspecting.options import InspectOptions
from recordsmith.schema.feature_stats import FeatureTable
from recordsmith.schema.schema import Schema
from recordsmith.text import Json, counted, redacted

if TYPE_CHECKING:
    from recordsmith.loading.contents import Contents


class FileSummary(NamedTuple):
    path: str
    records: int
    bytes: int
    compression: str
    split: str


@dataclass(frozen=True, kw_only=True, repr=False)
class Inspection(Displayed):
    dataset: str
    records: int
    files: tuple[FileSummary, ...] = ()
    splits: dict[str, int]
    classes: dict[int, str]
    features: dict[str, Json] = field(default_factory=dict)
    samples: tuple[Json, ...] = ()
    notes: tuple[str, ...]
    """A note tells what was noticed in passing. Only `verify` judges the records."""
    code: str | None = None
    _details: Json
    _dataset: DatasetFiles
    _options: InspectOptions = field(compare=False)
    _schema: Schema
    _table: FeatureTable
    _contents: "Contents | None" = None
    """The contents of other people's records are gathered if a reader is to be generated."""
    _places: tuple[Place, ...] = ()

    def __repr__(self) -> str:
        return short_repr(
            f"inspection {self.dataset}",
            counted(self.records, "record"),
            counted(len(self.files), "file"),
            counted(len(self.classes), "class") if self.classes else "",
        )

    def to_json(self) -> Json:
        return {
            "dataset": redacted(self.dataset),
            "records": self.records,
            "files": [file._replace(path=redacted(file.path))._asdict() for file in self.files],
            "splits": {name: {"records": count} for name, count in self.splits.items()},
            "classes": [{"label": label, "name": name} for label, name in self.classes.items()],
            "features": self.features,
            **self._details,
            "samples": list(self.samples),
            "notes": list(self.notes),
            "code": self.code,
        }
