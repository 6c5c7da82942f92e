"""The columns of --keep-columns as features: int64, float or bytes, by what they hold."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from recordsmith.dataset.findings_file import unguarded
from recordsmith.schema.lists import Lists
from recordsmith.sources.targets.model import Cells
from recordsmith.sources.targets.numbers import is_blank, parse_numbers
from recordsmith.text import to_bytes
from recordsmith.tfrecord.example import Kind

_WHOLE = re.compile("0|-?[1-9][0-9]*")
_LIKE_AN_ID = re.compile(r"-?0[0-9]|\+[0-9 ]+$|[0-9]+[eE][0-9]+$")
"""007, a telephone number, and a hash whose only letter is an e."""
_EXACT_IN_FLOAT32 = 2**24


def kept_feature(cells: Cells) -> Lists:
    """An empty cell is an empty list. So is 'NaN' or 'NA' among numbers."""
    present = {cell for cell in set(cells) if not is_blank(cell)}
    if not present or any(map(_LIKE_AN_ID.match, present)):
        return text_feature(cells)
    if all(map(_WHOLE.fullmatch, present)):
        whole = {cell: int(cell) for cell in present if len(cell) <= 20}
        fits = len(whole) == len(present) and all(-(2**63) <= n < 2**63 for n in whole.values())
        return _feature("int64", cells, whole) if fits else text_feature(cells)
    numbers = parse_numbers(present)
    fits = len(numbers) == len(present) and _survive_float32(numbers.values())
    return _feature("float", cells, numbers) if fits else text_feature(cells)


def text_feature(cells: Cells) -> Lists:
    """Without the apostrophe by which a spreadsheet keeps '007 or '=A1 as text."""
    return _feature(
        "bytes", cells, {cell: to_bytes(unguarded(cell)) for cell in set(cells) if cell}
    )


def _survive_float32(numbers: Collection[float]) -> bool:
    """A measurement may lose its last decimals; an id or a timestamp must not lose its units."""
    with np.errstate(over="ignore"):
        large = ((n, np.float32(n)) for n in numbers if abs(n) > _EXACT_IN_FLOAT32)
        return all(np.isfinite(stored) and float(str(stored)) == n for n, stored in large)


def _feature(kind: Kind, cells: Cells, values: Mapping[str, object]) -> Lists:
    found = [values[cell] for cell in cells if cell in values]
    return Lists.of_lengths(kind, found, [cell in values for cell in cells])
