"""Reads targets from numbers: values to predict, or a column of 0 and 1 for each class."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import CLASSIFICATION, MULTI_LABEL, REGRESSION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.rows import ClassNames, Numbering, Rows
from recordsmith.sources.stages.targets import Targets, several_labels
from recordsmith.sources.tables.cells import (
    BLANK,
    MINUS,
    NO,
    YES,
    Cells,
    class_name,
    decimal_marks,
    flag_of,
    is_blank,
    is_number,
    parse_numbers,
)
from recordsmith.text import unguarded


def from_number_cells(columns: Mapping[str, Cells], rows: Rows) -> Targets:
    marks = decimal_marks(cell for cells in columns.values() for cell in cells)
    values, faults = [], dict[int, str]()
    for name, cells in columns.items():
        numbers = parse_numbers(set(cells), marks)
        for row, cell in enumerate(cells):
            if cell in numbers or is_blank(cell):
                continue
            if is_number(cell):
                raise DataError(
                    f"{rows.at(row)}: {cell} in '{name}' could have decimals or thousands",
                    advice="Save the column with a decimal point, and no mark for thousands.",
                )
            faults.setdefault(row, f"its '{name}' is '{cell}', which is no finite number")
        values.append([numbers.get(cell, math.nan) for cell in cells])
    return from_numbers(np.array(values).T, [*map(unguarded, columns)], faults)


def from_numbers(values: Array, names: Sequence[str], faults: Mapping[int, str] = {}) -> Targets:
    """Read N×K numbers. A row of nothing but NaN lacks its target."""
    with np.errstate(over="ignore"):
        stored = values.astype(np.float32)
    is_whole = np.isfinite(stored).all(axis=1)
    own = {}
    for row in np.flatnonzero(~is_whole & ~np.isnan(stored).all(axis=1)).tolist():
        column = int(np.isfinite(stored[row]).argmin())
        value = float(values[row, column])
        why = "missing" if math.isnan(value) else f"{value:g}, which float32 cannot hold"
        own[row] = f"its '{names[column]}' is {why}"
    lists = Lists.of_lengths("float", stored[is_whole].ravel(), is_whole * len(names))
    return Targets(
        np.where(is_whole, 0, UNLABELLED),
        task=REGRESSION,
        target=lists,
        target_names=tuple(names),
        faults={**own, **faults},
    )


def from_flag_cells(columns: Mapping[str, Cells], rows: Rows, task: str) -> Targets:
    """Read columns of flags. 'No' is 0, or −1 in a table without 0, or else an empty cell."""
    meaning = {cell: flag_of(cell) for cells in columns.values() for cell in set(cells)}
    flags = np.array([[meaning[cell] for cell in cells] for cells in columns.values()], np.int8).T
    no = next((flag for flag in (NO, MINUS) if flag in meaning.values()), BLANK)
    is_blank = (flags == BLANK).all(axis=1) & (no != BLANK)
    is_odd = (flags != no) & (flags != YES) & ~is_blank[:, None]
    names, faults = [*columns], {}
    for row in np.flatnonzero(is_odd.any(axis=1)).tolist():
        name = names[is_odd[row].argmax()]
        cell = columns[name][row]
        faults[row] = f"its '{name}' is {repr(cell) if cell else 'empty'}, and neither 0 nor 1"
    lacking = is_blank | is_odd.any(axis=1)
    return replace(from_flags(flags == YES, names, rows, task, lacking), faults=faults)


def from_flags(
    is_set: Array, names: Sequence[str] | None, rows: Rows, task: str, lacking: Array | None = None
) -> Targets:
    """Read N×K booleans. `lacking` marks the rows that say nothing."""
    lacking = np.zeros(len(is_set), bool) if lacking is None else lacking
    is_set = is_set & ~lacking[:, None]
    classes, counts = _classes(names, is_set.shape[1]), is_set.sum(axis=1)
    is_one_hot = is_set.shape[1] > 1 and (counts[~lacking] == 1).all()
    if task == CLASSIFICATION and counts.max(initial=0) > 1:
        row = int((counts > 1).argmax())
        found = (classes.names.get(n, str(n)) for n in np.flatnonzero(is_set[row]).tolist())
        raise several_labels(rows, row, ", ".join(found), "each has a 1")
    if task == CLASSIFICATION or (task != MULTI_LABEL and is_one_hot):
        return Targets(np.where(counts, is_set.argmax(axis=1), UNLABELLED), classes)
    lists = Lists.of_lengths("int64", np.nonzero(is_set)[1], counts)
    return Targets(np.where(lacking, UNLABELLED, 0), classes, MULTI_LABEL, lists)


def _classes(names: Sequence[str] | None, count: int) -> ClassNames:
    if names is None:
        return ClassNames(Numbering.STORED, {}, range(count))
    numbering = Numbering.BY_NAME if all(map(str.isdigit, names)) else Numbering.IN_ORDER
    return ClassNames(numbering, dict(enumerate(map(class_name, names))), range(count))
