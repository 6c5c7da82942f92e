"""Chooses how to read the label columns, by the task and by the types of their cells."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import CLASSIFICATION, DETECTION, MULTI_LABEL, REGRESSION, SEGMENTATION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.context import Context
from recordsmith.sources.rows import ClassNames, Rows
from recordsmith.sources.stages.targets import (
    FOR_REGRESSION,
    Targets,
    first_places,
    named_classes,
    several_labels,
)
from recordsmith.sources.stages.targets.names import from_list_cells, from_lists, one_class_each
from recordsmith.sources.stages.targets.numbers import (
    from_flag_cells,
    from_flags,
    from_number_cells,
    from_numbers,
)
from recordsmith.sources.tables.cells import (
    MINUS,
    YES,
    Cells,
    are_flags,
    are_only_flags,
    as_text,
    flag_of,
)
from recordsmith.text import listed

_NUMBERS = {bool, int, float}
_LISTS = {list, np.ndarray}
_LIST_NAMES = ("label", "labels", "tags", "class", "classes", "target")
"""A single column of 0 and 1 under such a name holds labels, so its name is no class."""


def read_targets(rows: Rows, context: Context) -> Targets:
    if rows.box_classes is not None:
        return _from_boxes(rows, rows.box_classes)
    if rows.masks is not None:  # Their values are settled later, for all sources at once.
        return Targets(np.zeros(len(rows), np.int64), task=SEGMENTATION)
    _refuse_unnamed_numbers(rows, context)
    columns = [rows.columns[name] for name in rows.label_columns]
    if rows.classes and len(columns) == 1 and columns[0].dtype != object:
        return _with_classes(columns[0], rows.classes)
    is_present = np.zeros(len(rows), bool)
    for column in columns:
        is_present |= np.array([value is not None for value in column], bool)
    if is_present.all() and columns and len(rows):
        return _from_present(rows, context)
    if not is_present.any():
        return Targets(np.full(len(rows), UNLABELLED))
    present = np.flatnonzero(is_present)
    return _spread(_from_present(rows.take(present), context), present, len(rows))


def _refuse_unnamed_numbers(rows: Rows, context: Context) -> None:
    """Refuse to predict several columns unasked, since some may be facts such as the width."""
    names, options = rows.label_columns, context.options
    # The numbers in a sample's target have a column each, and are all meant.
    are_one_target = rows.format == "samples" and set(names).isdisjoint(rows.label_candidates)
    if (
        options.task == REGRESSION
        and len(names) > 1
        and not (options.label_column or are_one_target)
    ):
        every = shlex.quote(",".join(names))
        raise DataError(
            f"{rows.origins.where} has several columns of numbers: {listed(names, 12)}",
            advice=f"Name those to predict. For all of them: --label-column {every}",
        )


def _from_boxes(rows: Rows, boxes: Lists) -> Targets:
    names = boxes.values.tolist()
    if rows.classes:
        classes = rows.classes
        numbers = {name: number for number, name in classes.names.items()}
        classes = classes._replace(used=sorted(numbers[name] for name in set(names)))
    else:
        assert rows.objects
        owners, objects = boxes.owners, rows.objects
        places = {
            name: f"{objects.images['where'][owners[box]]} {objects.boxes.values['place'][box]}"
            for name, box in first_places(names).items()
        }
        classes, numbers = named_classes(places)
    target = Lists("int64", np.array([numbers[name] for name in names], np.int64), boxes.bounds)
    return Targets(np.zeros(len(rows), np.int64), classes, DETECTION, target)


def _with_classes(labels: Array, classes: ClassNames) -> Targets:
    """Return the targets of these labels. A class listed as used keeps its label without images."""
    # Without counts, `unique` imports masked arrays, which takes longer than the work.
    present = np.unique(labels[labels != UNLABELLED], return_counts=True)[0]
    return Targets(labels, classes._replace(used=classes.used or present.tolist()))


def _spread(targets: Targets, present: Array, count: int) -> Targets:
    """Return the targets of all `count` rows, of which only those that are `present` have one."""
    labels, lengths = np.full(count, UNLABELLED), np.zeros(count, np.int64)
    labels[present] = targets.labels
    if (lists := targets.target) is not None:
        lengths[present] = lists.lengths
        lists = Lists.of_lengths(lists.kind, lists.values, lengths)
    faults = {int(present[row]): why for row, why in targets.faults.items()}
    return replace(targets, labels=labels, target=lists, faults=faults)


def _from_present(rows: Rows, context: Context) -> Targets:
    columns = {name: rows.columns[name].tolist() for name in rows.label_columns}
    (name, values), *more = columns.items()
    types = set(map(type, values)) - {type(None)}
    if dict in types or (np.ndarray in types and len(types) > 1):
        what = "structures" if dict in types else "both single values and rows"
        raise DataError(
            f"{rows.origins.where}: '{name}' holds {what}, and so no labels",
            advice="Name another column with --label-column.",
        )
    if not more and types <= _LISTS:
        return _from_rows(values, rows, context)
    is_regression = context.options.task == REGRESSION
    if not (more or is_regression or rows.classes):
        columns[name] = values = _without_minus_one(values)
    if not more and types <= _NUMBERS:
        if is_regression:
            return from_numbers(np.array(values)[:, None], [name])
        return _from_labels(np.array(values), rows)
    return _from_cells({n: [*map(as_text, c)] for n, c in columns.items()}, rows, context)


def _without_minus_one(values: list[Any]) -> list[Any]:
    """Turn −1 into 0 in a column of only −1 and 1, as in a table of attributes."""
    flags = {value: flag_of(as_text(value)) for value in set(values)}
    if {*flags.values()} != {MINUS, YES}:
        return values
    return [0 if flags[value] == MINUS else value for value in values]


def _from_cells(columns: Mapping[str, Cells], rows: Rows, context: Context) -> Targets:
    task = context.options.task
    if task == REGRESSION:
        return from_number_cells(columns, rows)
    (name, cells), *more = columns.items()
    if not more and task != MULTI_LABEL:
        return one_class_each(name, cells, rows, context)
    if not more and (name.lower() in _LIST_NAMES or not are_only_flags(cells)):
        return from_list_cells(cells, rows, context)
    others = [
        name for name, cells in columns.items() if any(cells) and not are_flags(Counter(cells))
    ]
    if others and task != MULTI_LABEL:
        raise _not_flags(f"{rows.origins.where}: {listed(others)}")
    return from_flag_cells(columns, rows, task)


def _from_labels(values: Array, rows: Rows) -> Targets:
    values = np.where(values != values, UNLABELLED, values)  # NaN differs from itself.
    with np.errstate(invalid="ignore"):
        labels = values.astype(np.int64)
    if (is_odd := (labels != values) | (labels < UNLABELLED)).any():
        row = int(is_odd.argmax())
        message = f"{rows.at(row)}: the label {values[row]} is no class"
        raise DataError(message, advice=FOR_REGRESSION)
    return _with_classes(labels, rows.classes or ClassNames())


def _from_rows(values: list[Any], rows: Rows, context: Context) -> Targets:
    """Read targets from values that are each a row of a matrix, or a list of classes."""
    task, is_array = context.options.task, isinstance(values[0], np.ndarray)
    types = set() if is_array else {type(one) for row in values for one in row}
    if types & {list, dict}:
        raise DataError(f"{rows.origins.where}: its labels are lists of lists or of structures")
    if is_array or task == REGRESSION or types & {float, bool}:
        if odd := [n for n, row in enumerate(values) if len(row) != len(values[0])]:
            lengths = f"{len(values[odd[0]])} values, and {rows.place(0)} has {len(values[0])}"
            raise DataError(f"{rows.at(odd[0])} has {lengths}")
        if not types <= {*_NUMBERS, type(None)}:
            raise DataError(f"{rows.origins.where}: its lists of numbers hold text")
        return _from_matrix(np.array(values, None if is_array else np.float64), rows, context)
    if task == CLASSIFICATION:
        if several := [n for n, row in enumerate(values) if len(row) > 1]:
            raise several_labels(rows, several[0], as_text(values[several[0]]), "it is a list")
        firsts = rows.with_labels("label", [row[0] if row else None for row in values])
        return read_targets(replace(firsts, classes=rows.classes), context)
    if rows.classes is None or not types <= {int}:
        return from_lists([[*map(as_text, row)] for row in values], rows, context)
    return _from_label_lists(values, rows.classes)


def _from_matrix(values: Array, rows: Rows, context: Context) -> Targets:
    task, where, width = context.options.task, rows.origins.where, values.shape[1]
    if not width or values.dtype.kind not in "biufSU":
        raise DataError(f"{where}: {values.dtype} of shape {values.shape} holds no labels")
    own = [*rows.classes.names.values()] if rows.classes else []
    names = own if task != REGRESSION and len(own) == width else None
    columns = names or (["target"] if width == 1 else [f"target{n}" for n in range(width)])
    if values.dtype.kind in "SU":
        cells = ([*map(as_text, column)] for column in values.T.tolist())
        return _from_cells(dict(zip(columns, cells, strict=True)), rows, context)
    if task == REGRESSION:
        return from_numbers(values, columns)
    if width == 1:
        return _from_labels(values[:, 0], rows)
    if not np.isin(values, (0, 1)).all():
        raise _not_flags(f"{where}: the {width} columns of labels")
    return from_flags(values == 1, names, rows, task)


def _from_label_lists(values: Sequence[list[int]], classes: ClassNames) -> Targets:
    """Read lists of labels. A list of only −1 is unlabelled, whereas an empty one has no class."""
    lists = Lists.of("int64", [sorted({n for n in row if n >= 0}) for row in values])
    is_known = (lists.lengths > 0) | np.array([not row for row in values])
    classes = classes._replace(used=sorted(set(lists.values.tolist())))
    return Targets(np.where(is_known, 0, UNLABELLED), classes, MULTI_LABEL, lists)


def _not_flags(columns: str) -> DataError:
    message = f"{columns}: several columns of labels must hold only 0 and 1"
    return DataError(message, advice=FOR_REGRESSION)
