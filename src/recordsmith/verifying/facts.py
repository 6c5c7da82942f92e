"""What reading some records has shown. Facts of blocks merge into those of a file."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from recordsmith.dataset.files import RecordFile
from recordsmith.options import Shape
from recordsmith.schema.feature_stats import FeatureTable
from recordsmith.verifying.findings import MOST_FINDINGS
from recordsmith.verifying.pixel_stats import PixelSums

Table = npt.NDArray[np.int64]
RECORD, OFFSET, LABEL, DIGEST = range(4)
"""The columns of `Facts.rows`."""
NO_LABEL = -(2**63)
NO_DIGEST = 0
_MOST_SIGNATURES = 256

Signature = frozenset[tuple[str, str]]


class Problem(NamedTuple):
    rule: str
    message: str
    record: int | None = None
    offset: int | None = None
    is_warning: bool = False


@dataclass
class Facts:
    tables: list[Table] = field(default_factory=list)
    sums: dict[int, PixelSums] = field(default_factory=dict)
    """By the number of channels."""
    shapes: Counter[Shape] = field(default_factory=Counter)
    dtypes: Counter[str] = field(default_factory=Counter)
    lengths: Counter[int] = field(default_factory=Counter)
    """Of the images whose shape is not known."""
    features: FeatureTable = field(default_factory=FeatureTable)
    signatures: dict[Signature, tuple[int, int]] = field(default_factory=dict)
    """The first record, and its offset, with each combination of features and types."""
    class_names: dict[int, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    problem_counts: Counter[tuple[str, bool]] = field(default_factory=Counter)
    message_counts: Counter[str] = field(default_factory=Counter)

    @property
    def rows(self) -> Table:
        """One for each sound record."""
        if len(self.tables) != 1:
            self.tables = [np.concatenate([np.empty((0, 4), np.int64), *self.tables])]
        return self.tables[0]

    def note(self, problem: Problem) -> None:
        key = problem.rule, problem.is_warning
        self.problem_counts[key] += 1
        if self.problem_counts[key] <= MOST_FINDINGS:
            self.problems.append(problem)
        if self.problem_counts[key] <= MOST_FINDINGS or problem.message in self.message_counts:
            self.message_counts[problem.message] += 1

    def note_signature(self, signature: Signature, place: tuple[int, int]) -> None:
        if len(self.signatures) < _MOST_SIGNATURES:
            self.signatures.setdefault(signature, place)

    def add_sums(self, sums: PixelSums) -> None:
        known = self.sums.get(len(sums.total))
        self.sums[len(sums.total)] = known.plus(sums) if known else sums

    def merge(self, later: "Facts") -> None:
        self.tables += later.tables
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
        if later.problems:
            self._merge_problems(later)

    def _merge_problems(self, later: "Facts") -> None:
        kept = Counter(self.problem_counts)
        for problem in later.problems:
            kept[problem.rule, problem.is_warning] += 1
            if kept[problem.rule, problem.is_warning] <= MOST_FINDINGS:
                self.problems.append(problem)
        self.problem_counts.update(later.problem_counts)
        for message in {problem.message for problem in self.problems}:
            self.message_counts[message] += later.message_counts[message]


class FileFacts(NamedTuple):
    file: RecordFile
    facts: Facts
    compression: str
    sha256: str | None
    is_damaged: bool
