"""What a source's label columns come to, and how its rows are named in a refusal."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from recordsmith.options import CLASSIFICATION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.classes import LabelTable, nfc
from recordsmith.sources.tree.files import Numbers

Cells = Sequence[str]
"""One column's text, row by row."""
FOR_REGRESSION = "If these are numbers to predict, give --task regression."
_MISSING = ("", "n/a", "#n/a", "nan", "null")


def is_missing(cell: str) -> bool:
    """Whether it is what a spreadsheet, pandas or a database writes for no value."""
    return cell.lower() in _MISSING


def class_name(text: str) -> str:
    """Composed, and with plain spaces for a spreadsheet's no-break ones."""
    return nfc(text).replace("\xa0", " ")


class RowOrigins(NamedTuple):
    """Where each row stands, for messages."""

    file: str
    lines: Sequence[int] = ()
    """Of each row, where the file is text."""
    images: Sequence[str] = ()
    files: Sequence[str] = ()
    """Of each row, where several tables are read as one."""

    def place(self, row: int) -> str:
        return f"line {self.lines[row]}" if self.lines else f"row {row}"

    def at(self, row: int) -> str:
        return f"{self.files[row] if self.files else self.file}, {self.place(row)}"

    def image(self, row: int) -> str:
        return self.images[row] if self.images else "the image"


@dataclass(frozen=True)
class Targets:
    """The fields mean what those of a `Source` do."""

    labels: Numbers
    table: LabelTable = field(default_factory=lambda: LabelTable({}))
    task: str = CLASSIFICATION
    target: Lists | None = None
    target_names: tuple[str, ...] = ()
    faults: dict[int, str] = field(default_factory=dict)
    """Why each of these rows cannot be used. The reader must reject them."""

    @classmethod
    def none(cls, count: int) -> "Targets":
        return cls(np.full(count, UNLABELLED))

    def take(self, rows: Numbers) -> "Targets":
        target = None if self.target is None else self.target.take(rows)
        return replace(self, labels=self.labels[rows], target=target, faults={})

    def value(self, row: int) -> object:
        """Equal for two rows that have the same target."""
        lists = self.target
        return self.labels[row] if lists is None else [*lists.take(np.array([row])).values]

    def source_fields(self) -> dict[str, Any]:
        """Keywords for a `Source`. The warnings are in `table`."""
        return {
            "labels": self.labels,
            "classes": self.table.classes,
            "task": self.task,
            "target": self.target,
            "target_names": self.target_names,
        }
