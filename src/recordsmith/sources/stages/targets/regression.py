"""Reads columns as numbers to predict."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from recordsmith.dataset.findings_file import unguarded
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import REGRESSION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.targets.model import Targets
from recordsmith.sources.tables.cells import (
    Cells,
    decimal_marks,
    is_blank,
    is_number,
    parse_numbers,
)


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
