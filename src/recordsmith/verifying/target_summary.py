"""What a report says of label lists and of numbers, as JSON."""

from collections.abc import Iterator

import numpy as np

from recordsmith.images.types import Array
from recordsmith.schema.schema import LabelListField, NumbersField
from recordsmith.text import Json
from recordsmith.verifying.evidence import Evidence

_BINS = 20


def targets_json(evidence: Evidence) -> Json:
    field = evidence.schema.target
    return {
        "labels_per_record": dict(_lengths(evidence)) if isinstance(field, LabelListField) else {},
        "targets": [*_numbers(evidence, field)] if isinstance(field, NumbersField) else [],
    }


def _lengths(evidence: Evidence) -> Iterator[tuple[str, list[int]]]:
    """For each split that has labels, how many records have none, one, two, and so on."""
    for split in evidence.split_names:
        rows = evidence.rows_of(split)
        rows = rows[evidence.labels[rows] >= 0]
        if len(rows) and evidence.targets is not None:
            yield split, np.bincount(evidence.targets.lengths[rows]).tolist()


def _numbers(evidence: Evidence, field: NumbersField) -> Iterator[Json]:
    by_split = {split: evidence.numbers_of(split) for split in evidence.split_names}
    by_split = {split: numbers for split, numbers in by_split.items() if len(numbers)}
    for column, name in enumerate(field.names if by_split else ()):
        parts = {split: numbers[:, column] for split, numbers in by_split.items()}
        values = np.concatenate([*parts.values()])
        splits = {split: _statistics(part, values) for split, part in parts.items()}
        yield {"name": name, **_statistics(values, values), "splits": splits}


def _statistics(values: Array, whole: Array) -> Json:
    """The bins are equal steps from the least of the `whole` to its most."""
    bins = (values - whole.min()) / (np.ptp(whole) or 1) * _BINS
    return {
        "records": len(values),
        "min": float(values.min()),
        "max": float(values.max()),
        "mean": float(values.mean()),
        "std": float(values.std()),
        "histogram": np.bincount(
            bins.astype(np.intp).clip(max=_BINS - 1), minlength=_BINS
        ).tolist(),
    }
