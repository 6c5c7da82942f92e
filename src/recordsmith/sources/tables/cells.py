"""Parses what a cell says: nothing, yes or no, a number with a point or comma, or a class."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from recordsmith.text import from_bytes, nfc

Cells = Sequence[str]

NO, YES, MINUS, BLANK, OTHER = range(5)
"""`flag_of` gives each cell in a column of 0 and 1 one of these meanings."""
THOUSANDS = r"[1-9][0-9]{0,2}[.,]000"

_MISSING = ("", "n/a", "#n/a", "nan", "null")
_ZEROS = r"([.,]0+)?(e[-+]?0+)?"
_SPELLINGS = {NO: f"0{_ZEROS}|false|no", YES: f"1{_ZEROS}|true|yes", MINUS: f"-1{_ZEROS}"}
_GROUPS = {".": ", \xa0\u202f'", ",": ". \xa0\u202f'"}
"""For each decimal mark, these signs may separate the thousands."""
_NUMBERS = {
    mark: (
        rf"[-+−]?(([0-9]+|[1-9][0-9]{{0,2}}([{groups}][0-9]{{3}})+)([{mark}][0-9]*)?|[{mark}][0-9]+)"
        r"([eE][-+]?[0-9]+)?"
    )
    for mark, groups in _GROUPS.items()
}
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(groups)})
    for mark, groups in _GROUPS.items()
}


def as_text(value: Any) -> str:
    """Return a typed value as a table would have it."""
    if isinstance(value, bytes | str):
        return (value if isinstance(value, str) else from_bytes(value)).strip()
    if isinstance(value, list | dict | np.ndarray):
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        return json.dumps(plain, ensure_ascii=False, default=as_text)
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def is_missing(cell: str) -> bool:
    """Return whether a cell is what a spreadsheet, pandas or a database writes for no value."""
    return cell.lower() in _MISSING


def is_blank(cell: str) -> bool:
    """Return whether a cell among numbers is missing, which includes R's NA and Python's None."""
    return is_missing(cell) or cell in ("NA", "None")


@lru_cache(maxsize=256)
def flag_of(cell: str) -> int:
    found = (flag for flag, spelling in _SPELLINGS.items() if re.fullmatch(spelling, cell.lower()))
    return BLANK if is_missing(cell) else next(found, OTHER)


def as_boolean(cell: str) -> bool | None:
    return {YES: True, NO: False}.get(flag_of(cell))


def are_only_flags(cells: Iterable[str]) -> bool:
    return OTHER not in map(flag_of, set(cells))


def are_flags(counts: Mapping[str, int]) -> bool:
    """Return whether cells with these counts are 0 and 1, apart from a rare slip."""
    flags = Counter[int]()
    for cell, count in counts.items():
        flags[flag_of(cell)] += count
    good = flags[NO] + flags[YES] + flags[MINUS]
    has_one_slip = flags[OTHER] == 1 and flags.total() > 3
    return good > 0 and (good >= 10 * flags[OTHER] or has_one_slip)


def is_number(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell) for pattern in _NUMBERS.values())


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Return the marks that some cell shows to be decimal: '0,5' does, and '1,234' does not."""
    marks: set[str] = set()
    for cell in cells:
        if ("." in cell and "." not in marks) or ("," in cell and "," not in marks):
            fitting = [mark for mark, pattern in _NUMBERS.items() if re.fullmatch(pattern, cell)]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks


def parse_numbers(cells: Collection[str], elsewhere: Collection[str] = ()) -> dict[str, float]:
    """Parse the unambiguous numbers. `elsewhere` has the decimal marks of the other columns."""
    own = decimal_marks(cells)
    marks = own or set(elsewhere) or {"."}
    numbers = {}
    for cell in cells:
        readings = {
            mark: float(cell.translate(_PLAIN[mark]))
            for mark, pattern in _NUMBERS.items()
            if re.fullmatch(pattern, cell)
        }
        if len(set(readings.values())) > 1:  # Only its own column can show that it has thousands.
            readings = {m: n for m, n in readings.items() if m in marks and (own or m in cell)}
        if len(set(readings.values())) == 1:
            numbers[cell] = readings.popitem()[1]
    return numbers


def class_name(text: str) -> str:
    """Return the text in composed Unicode, with plain spaces for no-break ones."""
    return nfc(text).replace("\xa0", " ")


def tidy_labels(cells: Collection[str]) -> dict[str, str]:
    """Return the class that each cell names, or ''. pandas writes 3 as 3.0 beside gaps."""
    names = {c: class_name(c) for c in cells if c != "-1" and not is_missing(c)}
    has_decimals = _has_three_decimals(names)
    for cell in names:
        whole = re.fullmatch(r"([0-9]+)[.,]0+", cell)
        if whole and (has_decimals or not re.fullmatch(THOUSANDS, cell)):
            names[cell] = whole[1]
    return {cell: names.get(cell, "") for cell in cells}


def _has_three_decimals(labels: Collection[str]) -> bool:
    """Return whether the column shows that '1.000' is one, and not a thousand."""
    endings = {label[-4:] for label in labels}
    return endings == {".000"} or (endings == {",000"} and "0,000" in labels)
