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


@dataclass(frozen=True, kw_only=True)
class Inspection(Displayed):
    dataset: str
    records: int
    files: tuple[FileSummary, ...]
    splits: dict[str, int]
    classes: dict[int, str]
    features: dict[str, Json]
    samples: tuple[Json, ...]
    notes: tuple[str, ...]
    """These tell what was noticed in passing. Only `verify` judges the records."""
    code: str | None = None
    _details: Json = field(repr=False)
    _options: InspectOptions = field(repr=False, compare=False)
    _schema: Schema = field(repr=False)
    _table: FeatureTable = field(repr=False)
    _contents: "Contents | None" = field(repr=False)
    """A generated reader must suit these. It is None if none is wanted or there is a manifest."""
    _places: tuple[Place, ...] = field(repr=False)
    _dataset: DatasetFiles = field(repr=False)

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
