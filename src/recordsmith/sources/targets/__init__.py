"""What an image is to predict: a class, several labels, or numbers.

A reader gets its `Targets` from `from_cells` if it has text, and from `values.from_values` if its
values have types. It rejects the rows that `unusable_rows` names, takes the rest, and hands
`source_fields()` to its `Source`.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import MULTI_LABEL, REGRESSION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.classes import relabelled
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets.class_names import one_class_each
from recordsmith.sources.targets.flags import are_flags, are_only_flags, from_flag_cells, from_flags
from recordsmith.sources.targets.label_lists import from_list_cells
from recordsmith.sources.targets.model import FOR_REGRESSION, Cells, RowOrigins, Targets
from recordsmith.sources.targets.numbers import from_number_cells, from_numbers
from recordsmith.text import from_bytes, listed

__all__ = ["RowOrigins", "Targets", "from_array", "from_cells", "unusable_rows"]

_LIST_NAMES = ("label", "labels", "tags", "class", "classes", "target")
"""A lone column of 0 and 1 under such a name holds two classes, and is not one itself."""


def from_cells(columns: Mapping[str, Cells], options: SourceOptions, origin: RowOrigins) -> Targets:
    """From one or more label columns, by their names."""
    if options.task == REGRESSION:
        return from_number_cells(columns, options, origin)
    (name, cells), *more = columns.items()
    if not more and options.task != MULTI_LABEL:
        return one_class_each(name, cells, options, origin)
    if not more and (name.lower() in _LIST_NAMES or not are_only_flags(cells)):
        return from_list_cells(cells, options, origin)
    others = [
        name for name, cells in columns.items() if any(cells) and not are_flags(Counter(cells))
    ]
    if others and options.task != MULTI_LABEL:
        raise _not_flags(f"{origin.file}: {listed(others)}")
    return from_flag_cells(columns, options, origin)


def from_array(
    values: Array, options: SourceOptions, origin: RowOrigins, names: Sequence[str] | None = None
) -> Targets:
    """From N or N×K values. `names` are the file's own, of its classes or its K columns."""
    if values.ndim not in (1, 2) or not values.size or values.dtype.kind not in "biufSU":
        raise DataError(f"{origin.file}: {values.dtype} of shape {values.shape} holds no labels")
    values = values.reshape(len(values), -1)
    width = values.shape[1]
    columns = names or (["target"] if width == 1 else [f"target{n}" for n in range(width)])
    if values.dtype.kind in "SU":
        text = from_bytes if values.dtype.kind == "S" else str
        cells = ([*map(text, column)] for column in values.T.tolist())
        return from_cells(dict(zip(columns, cells, strict=False)), options, origin)
    if options.task == REGRESSION:
        return from_numbers(values, columns[:width], options)
    if width == 1:
        targets = _from_labels(values[:, 0], names, options, origin)
        return as_label_lists(targets) if options.task == MULTI_LABEL else targets
    if not np.isin(values, (0, 1)).all():
        raise _not_flags(f"{origin.file}: the {width} columns of labels")
    return from_flags(values == 1, names, options, origin)


def _from_labels(
    values: Array, names: Sequence[str] | None, options: SourceOptions, origin: RowOrigins
) -> Targets:
    with np.errstate(invalid="ignore"):
        labels = values.astype(np.int64)
    if (is_odd := (labels != values) | (labels < UNLABELLED)).any():
        row = int(is_odd.argmax())
        raise DataError(
            f"{origin.at(row)}: the label {values[row]} is no class",
            advice=FOR_REGRESSION,
        )
    known = labels != UNLABELLED
    own = dict(enumerate(names or ()))
    labels[known], table = relabelled(labels[known], own, options, origin.file)
    return Targets(labels, table)


def as_label_lists(targets: Targets) -> Targets:
    """One class for each image, as a list of one."""
    known = targets.labels != UNLABELLED
    lists = Lists.of_lengths("int64", targets.labels[known], known)
    return replace(targets, labels=np.where(known, 0, UNLABELLED), task=MULTI_LABEL, target=lists)


def _not_flags(columns: str) -> DataError:
    return DataError(
        f"{columns}: several columns of labels must hold only 0 and 1",
        advice=FOR_REGRESSION,
    )


def unusable_rows(targets: Targets, splits: Array) -> tuple[Targets, dict[int, str]]:
    """The targets, and why some rows cannot be used. `splits` has the split of each row.

    A row may lack its target only if all the rows of its split do, and that is not train.
    """
    has_target = targets.labels != UNLABELLED
    if targets.target is not None and targets.task == MULTI_LABEL:
        has_target = targets.target.lengths > 0
    is_labelled = np.isin(splits, [TRAIN, *set(splits[has_target].tolist())])
    lacking = np.flatnonzero(is_labelled & (targets.labels == UNLABELLED)).tolist()
    reason = "has no number" if targets.task == REGRESSION else "has no label"
    labels = np.where(is_labelled, targets.labels, UNLABELLED)
    return replace(targets, labels=labels), dict.fromkeys(lacking, reason) | targets.faults
