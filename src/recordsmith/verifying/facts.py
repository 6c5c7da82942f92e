"""Holds what reading some records has shown. The facts of blocks merge into those of a file."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
import numpy.typing as npt
import xxhash

from recordsmith.dataset.files import RecordFile
from recordsmith.dataset.reading import Place
from recordsmith.images.types import Array
from recordsmith.options import Shape
from recordsmith.schema.feature_stats import FeatureTable
from recordsmith.schema.lists import Lists
from recordsmith.text import to_bytes
from recordsmith.verifying.findings import Violation
from recordsmith.verifying.pixel_stats import PixelSums

T = TypeVar("T")
Table = npt.NDArray[np.int64]
COLUMNS = 5
RECORD, OFFSET, LABEL, DIGEST, IS_MEASURED = range(COLUMNS)
"""These are the columns of `Facts.rows`."""
NO_LABEL = -(2**63)
NO_DIGEST = 0
BOX = np.dtype([("height", "f4"), ("width", "f4"), ("first", "i4")])
"""A box has its sides in pixels, NaN without a picture, and the number of its first equal."""
_MOST_SIGNATURES = 256

Signature = frozenset[tuple[str, str]]


@dataclass
class Facts:
    tables: list[Table] = field(default_factory=list)
    sums: dict[int, PixelSums] = field(default_factory=dict)
    """The sums are kept apart by the number of channels."""
    shapes: Counter[Shape] = field(default_factory=Counter)
    dtypes: Counter[str] = field(default_factory=Counter)
    lengths: Counter[int] = field(default_factory=Counter)
    """This counts the lengths of the images whose shape is not known."""
    features: FeatureTable = field(default_factory=FeatureTable)
    signatures: dict[Signature, Place] = field(default_factory=dict)
    """This has the first record with each combination of features and types."""
    measures: dict[str, list[Array]] = field(default_factory=dict)
    """For each measure's name, this has a row for each record that `IS_MEASURED`."""
    targets: list[Lists] = field(default_factory=list)
    """Each block's targets are here if they are more than a class. `LABEL` is 0 if there is one.

    For boxes and masks these are the classes, and `LABEL` stands in for them; it is 0 without any.
    """
    boxes: list[Lists] = field(default_factory=list)
    """For each block, this has a `BOX` for each of its boxes."""
    mask_pixels: Counter[int] = field(default_factory=Counter)
    class_names: dict[int, str] = field(default_factory=dict)
    violations: list[Violation] = field(default_factory=list)
    """These are the violations that one record, or the file's bytes, show alone."""

    @property
    def rows(self) -> Table:
        """Return a table with a row for each sound record."""
        if len(self.tables) != 1:
            self.tables = [np.concatenate([np.empty((0, COLUMNS), np.int64), *self.tables])]
        return self.tables[0]

    def note_signature(self, signature: Signature, place: Place) -> None:
        if len(self.signatures) < _MOST_SIGNATURES:
            self.signatures.setdefault(signature, place)

    def add_sums(self, sums: PixelSums) -> None:
        known = self.sums.get(len(sums.total))
        self.sums[len(sums.total)] = known.plus(sums) if known else sums

    def join_measures(self) -> None:
        """Join each measure's arrays, since many small ones fragment the memory."""
        self.measures = {name: [np.concatenate(parts)] for name, parts in self.measures.items()}

    def renumber(self, first: int) -> None:
        """Number the records from `first`, where they were numbered from 0."""

        def moved(place: Place) -> Place:
            return place._replace(record=first + place.record)

        self.rows[:, RECORD] += first
        self.signatures = {signature: moved(place) for signature, place in self.signatures.items()}
        self.violations = [v._replace(places=(*map(moved, v.places),)) for v in self.violations]

    def merge(self, later: "Facts") -> None:
        self.tables += later.tables
        self.targets += later.targets
        self.boxes += later.boxes
        self.mask_pixels.update(later.mask_pixels)
        for sums in later.sums.values():
            self.add_sums(sums)
        self.shapes.update(later.shapes)
        self.dtypes.update(later.dtypes)
        self.lengths.update(later.lengths)
        self.features.merge(later.features)
        for signature, place in later.signatures.items():
            self.note_signature(signature, place)
        for label, name in later.class_names.items():
            self.class_names.setdefault(label, name)
        for name, parts in later.measures.items():
            self.measures.setdefault(name, []).extend(parts)
        self.violations += later.violations


class FileFacts(NamedTuple):
    file: RecordFile
    facts: Facts
    compression: str
    sha256: str | None
    is_damaged: bool


def stand_in(text: str) -> int:
    """Return a provisional label for a class's name, which is the same in every worker."""
    return xxhash.xxh3_64_intdigest(to_bytes(text)) >> 1


def grouped(keys: Sequence[T], values: Sequence[Any]) -> dict[T, Sequence[Any]]:
    """Group the values by their keys, quickly if all the keys are equal."""
    if keys.count(keys[0]) == len(keys):
        return {keys[0]: values}
    groups: dict[T, Any] = defaultdict(list)
    for key, value in zip(keys, values, strict=True):
        groups[key].append(value)
    return groups
