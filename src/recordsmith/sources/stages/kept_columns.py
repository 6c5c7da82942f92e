"""Makes features of the kept columns: int64, float or bytes, by what they hold."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from recordsmith.schema.lists import Lists
from recordsmith.sources.tables.cells import Cells, as_text, is_blank, parse_numbers
from recordsmith.text import to_bytes, unguarded
from recordsmith.tfrecord.example import Kind

_WHOLE = re.compile("0|-?[1-9][0-9]*")
_LIKE_AN_ID = re.compile(r"-?0[0-9]|\+[0-9 ]+$|[0-9]+[eE][0-9]+$")
"""Ids such as 007, a telephone number, or a hash whose only letter is e must stay text."""
_EXACT_IN_FLOAT32 = 2**24


def kept_values(values: Sequence[Any]) -> Lists:
    """Make a feature of typed values or of text. A list stays a list."""
    types = set(map(type, values)) - {type(None)}
    if types and types <= {list, np.ndarray}:
        rows = [() if row is None else row for row in values]
        flat = kept_feature([*map(as_text, chain.from_iterable(rows))])
        if flat.lengths.all():  # A gap would shift the values after it.
            return Lists.of_lengths(flat.kind, flat.values, [*map(len, rows)])
    return kept_feature([*map(as_text, values)])


def kept_feature(cells: Cells) -> Lists:
    """Make a feature of text cells. An empty cell, or 'NaN' or 'NA' among numbers, has no value."""
    present = {cell for cell in set(cells) if not is_blank(cell)}
    if not present or any(map(_LIKE_AN_ID.match, present)):
        return _text_feature(cells)
    if all(map(_WHOLE.fullmatch, present)):
        whole = {cell: int(cell) for cell in present if len(cell) <= 20}
        fits = len(whole) == len(present) and all(-(2**63) <= n < 2**63 for n in whole.values())
        return _feature("int64", cells, whole) if fits else _text_feature(cells)
    numbers = parse_numbers(present)
    fits = len(numbers) == len(present) and _survive_float32(numbers.values())
    return _feature("float", cells, numbers) if fits else _text_feature(cells)


def _text_feature(cells: Cells) -> Lists:
    """Drop the apostrophe by which a spreadsheet keeps '007 or '=A1 as text."""
    return _feature(
        "bytes", cells, {cell: to_bytes(unguarded(cell)) for cell in set(cells) if cell}
    )


def _survive_float32(numbers: Collection[float]) -> bool:
    """Return whether float32 keeps the whole part of every number, as ids and timestamps need."""
    with np.errstate(over="ignore"):
        large = ((n, np.float32(n)) for n in numbers if abs(n) > _EXACT_IN_FLOAT32)
        return all(np.isfinite(stored) and float(str(stored)) == n for n, stored in large)


def _feature(kind: Kind, cells: Cells, values: Mapping[str, object]) -> Lists:
    found = [values[cell] for cell in cells if cell in values]
    return Lists.of_lengths(kind, found, [cell in values for cell in cells])
