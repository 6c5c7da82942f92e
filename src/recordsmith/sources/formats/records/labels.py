"""Finds the classes of a dataset of records in what lies beside them, or in the records."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from recordsmith.dataset.files import DatasetFiles
from recordsmith.schema.labels import ClassTable, Label
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.tree.files import Numbers


def classes_of(
    dataset: DatasetFiles, labels: Sequence[Label], stated: Collection[tuple[Label, str | None]]
) -> dict[int, str]:
    """Return the classes, or none for bare numbers. `stated` has the names in the records."""
    table = ClassTable(dataset.classes)
    if texts := {label for label in set(labels) if isinstance(label, str)}:
        return dict(sorted((label, name) for name, label in table.numbers(texts).items()))
    pairs = sorted((n, name or "") for n, name in stated if isinstance(n, int) and n >= 0)
    has_one_name_each = pairs and all(name for _, name in pairs) and len(dict(pairs)) == len(pairs)
    # The records win over a label file that contradicts them, as by counting from 0.
    is_contradicted = any(table.complaint(label, name) for label, name in pairs)
    return (
        dict(pairs) if has_one_name_each and (is_contradicted or not table.names) else table.names
    )


def agreeing_runs(stated: Sequence[Collection[tuple[Label, str | None]]]) -> Iterator[slice]:
    """Divide files into runs in which a label has one name, given the pairs that each states."""
    tables = [{pair for pair in pairs if isinstance(pair[0], int) and pair[1]} for pairs in stated]
    start, run = 0, set[tuple[Label, str | None]]()
    # Where a single file contradicts itself, the feature is no name of the class.
    if all(len(dict(table)) == len(table) for table in tables):
        for number, table in enumerate(tables):
            if len(dict(run := run | table)) < len(run):
                yield slice(start, number)
                start, run = number, table
    yield slice(start, None)


def numbered(labels: Sequence[Label], classes: dict[int, str]) -> Numbers:
    numbers: dict[Label, int] = {name: label for label, name in classes.items()}
    numbers |= {label: label for label in set(labels) if isinstance(label, int)}
    numbers[None] = UNLABELLED
    return np.fromiter(map(numbers.__getitem__, labels), np.int64, len(labels))
