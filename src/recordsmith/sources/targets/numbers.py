"""Numbers as tables have them, with a decimal point or comma, and the targets that they make."""

import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np

from recordsmith.dataset.findings_file import unguarded
from recordsmith.errors import DataError, UsageError
from recordsmith.images.types import Array
from recordsmith.options import REGRESSION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets.model import Cells, RowOrigins, Targets, is_missing

_GROUPS = {".": ", \xa0\u202f'", ",": ". \xa0\u202f'"}
"""What may part the thousands, by the decimal mark."""
_NUMBERS = {
    mark: re.compile(
        rf"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"([eE][-+]?[0-9]+)?"
    )
    for mark, groups in _GROUPS.items()
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(groups)})
    for mark, groups in _GROUPS.items()
}


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell) for pattern in _NUMBERS.values())


def is_blank(cell: str) -> bool:
    """R writes NA, and Python None. As a class's name either may be meant."""
    return is_missing(cell) or cell in ("NA", "None")


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Those that some cell shows to be one: '0,5' and '1.234,5' do, and '1,234' does not."""
    marks: set[str] = set()
    for cell in cells:
        if ("." in cell and "." not in marks) or ("," in cell and "," not in marks):
            fitting = [mark for mark, pattern in _NUMBERS.items() if pattern.fullmatch(cell)]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks


def parse_numbers(cells: Collection[str], elsewhere: Collection[str] = ()) -> dict[str, float]:
    """The cells that are numbers beyond doubt. `elsewhere` are other columns' decimal marks."""
    own = decimal_marks(cells)
    marks = own or set(elsewhere) or {"."}
    numbers = {}
    for cell in cells:
        readings = {
            mark: float(cell.translate(_PLAIN[mark]))
            for mark, pattern in _NUMBERS.items()
            if pattern.fullmatch(cell)
        }
        if len(set(readings.values())) > 1:  # Only its own column can show that it has thousands.
            readings = {m: n for m, n in readings.items() if m in marks and (own or m in cell)}
        if len(set(readings.values())) == 1:
            numbers[cell] = readings.popitem()[1]
    return numbers


def from_number_cells(
    columns: Mapping[str, Cells], options: SourceOptions, origin: RowOrigins
) -> Targets:
    marks = decimal_marks(cell for cells in columns.values() for cell in cells)
    values, faults = [], dict[int, str]()
    for name, cells in columns.items():
        numbers = parse_numbers(set(cells), marks)
        for row, cell in enumerate(cells):
            if cell in numbers or is_blank(cell):
                continue
            if is_number(cell):
                raise DataError(
                    f"{origin.at(row)}: {cell} in '{name}' could have decimals or thousands",
                    advice="Save the column with a decimal point, and no mark for thousands.",
                )
            faults.setdefault(row, f"its '{name}' is '{cell}', which is no finite number")
        values.append([numbers.get(cell, math.nan) for cell in cells])
    return from_numbers(np.array(values).T, [*map(unguarded, columns)], options, faults)


def from_numbers(
    values: Array, names: Sequence[str], options: SourceOptions, faults: Mapping[int, str] = {}
) -> Targets:
    """From N×K numbers. A row of nothing but NaN lacks its target."""
    if options.classes or options.labels != "auto":
        raise UsageError("--classes and --labels are for classes, and --task regression has none")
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
