"""Columns whose values have types of their own, as in arrays, Parquet and JSON."""

import json
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np

from recordsmith.errors import DataError
from recordsmith.options import CLASSIFICATION, MULTI_LABEL, REGRESSION
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets import from_array, from_cells
from recordsmith.sources.targets.class_names import several_labels
from recordsmith.sources.targets.kept import kept_feature
from recordsmith.sources.targets.label_lists import from_lists
from recordsmith.sources.targets.model import RowOrigins, Targets
from recordsmith.text import from_bytes

_NUMBERS = {bool, int, float}
_LISTS = {list, np.ndarray}


def as_text(value: Any) -> str:
    """As a table would have it."""
    if isinstance(value, bytes | str):
        return (value if isinstance(value, str) else from_bytes(value)).strip()
    if isinstance(value, list | dict | np.ndarray):
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        return json.dumps(plain, ensure_ascii=False, default=as_text)
    return "" if value is None else str(int(value) if isinstance(value, bool) else value)


def kept_values(values: Sequence[Any]) -> Lists:
    """A list stays a list."""
    if not _types(values) or not _types(values) <= _LISTS:
        return kept_feature([*map(as_text, values)])
    rows = [() if row is None else row for row in values]
    flat = kept_feature([*map(as_text, chain.from_iterable(rows))])
    if (flat.lengths == 0).any():  # A gap would shift the values after it.
        return kept_feature([*map(as_text, values)])
    return Lists.of_lengths(flat.kind, flat.values, [*map(len, rows)])


def from_values(
    columns: Mapping[str, Sequence[Any]],
    class_names: Sequence[str] | None,
    options: SourceOptions,
    where: str,
    name_of: Callable[[int], str],
) -> Targets:
    """None is a value that is missing. `class_names` are the file's own, of its numbers."""
    count = len(next(iter(columns.values())))
    is_present = np.any([[value is not None for value in c] for c in columns.values()], axis=0)
    rows = np.flatnonzero(is_present)
    if not len(rows):
        return Targets.none(count)

    class ByName(RowOrigins):
        def place(self, row: int) -> str:
            return name_of(int(rows[row]))

    present = {name: [*compress(column, is_present)] for name, column in columns.items()}
    targets = _from_present(present, _distinct(class_names), options, ByName(where))
    labels, lengths = np.full(count, UNLABELLED), np.zeros(count, np.int64)
    labels[rows] = targets.labels
    if (lists := targets.target) is not None:
        lengths[rows] = lists.lengths
        lists = Lists.of_lengths(lists.kind, lists.values, lengths)
    faults = {int(rows[row]): why for row, why in targets.faults.items()}
    return replace(targets, labels=labels, target=lists, faults=faults)


def _types(values: Sequence[Any]) -> set[type]:
    return set(map(type, values)) - {type(None)}


def _distinct(names: Sequence[str] | None) -> list[str] | None:
    """A name must tell its label, and ImageNet has two classes called 'crane'."""
    counts = Counter(names or ())
    return [n if counts[n] == 1 else f"{n} ({k})" for k, n in enumerate(names or ())] or None


def _from_present(
    columns: Mapping[str, list[Any]],
    class_names: list[str] | None,
    options: SourceOptions,
    origin: RowOrigins,
) -> Targets:
    (name, values), *more = columns.items()
    if dict in _types(values) or (np.ndarray in _types(values) and len(_types(values)) > 1):
        what = "structures" if dict in _types(values) else "both single values and rows"
        raise DataError(f"{origin.file}: '{name}' holds {what}, and so no labels")
    if not more and _types(values) <= _NUMBERS:
        numbers = np.array(values)
        if options.task == REGRESSION:
            return from_array(numbers, options, origin, [name])
        labels = np.where(numbers != numbers, UNLABELLED, numbers)  # NaN differs from itself.
        return from_array(labels, options, origin, class_names)
    if not more and _types(values) <= _LISTS:
        return _from_rows(values, class_names, options, origin)
    return from_cells({n: [*map(as_text, c)] for n, c in columns.items()}, options, origin)


def _from_rows(
    rows: list[Any], class_names: list[str] | None, options: SourceOptions, origin: RowOrigins
) -> Targets:
    """Each is a row of a matrix, or the list of an image's classes."""
    is_array = isinstance(rows[0], np.ndarray)
    types = set() if is_array else {type(value) for row in rows for value in row}
    if types & {list, dict}:
        raise DataError(f"{origin.file}: its labels are lists of lists or of structures")
    if is_array or options.task == REGRESSION or types & {float, bool}:
        if odd := [n for n, row in enumerate(rows) if len(row) != len(rows[0])]:
            lengths = f"{len(rows[odd[0]])} values, and {origin.place(0)} has {len(rows[0])}"
            raise DataError(f"{origin.at(odd[0])} has {lengths}")
        if not types <= {*_NUMBERS, type(None)}:
            raise DataError(f"{origin.file}: its lists of numbers hold text")
        matrix = np.array(rows, None if is_array else np.float64)
        fits = options.task != REGRESSION and len(class_names or ()) == len(rows[0])
        return from_array(matrix, options, origin, class_names if fits else None)
    if options.task == CLASSIFICATION:
        if several := [n for n, row in enumerate(rows) if len(row) > 1]:
            raise several_labels(origin, several[0], as_text(rows[several[0]]), "it is a list")
        firsts = [row[0] if row else UNLABELLED for row in rows]
        return _from_present({"label": firsts}, class_names, options, origin)
    if class_names is None or not types <= {int}:
        return from_lists([[*map(as_text, row)] for row in rows], options, origin)
    return _from_label_lists(rows, class_names, options, origin)


def _from_label_lists(
    rows: list[list[int]], class_names: list[str], options: SourceOptions, origin: RowOrigins
) -> Targets:
    """A list of nothing but −1 lacks its labels, whereas an empty one has none."""
    # A −1 is added, since an array without any value is refused.
    stored = np.array([*(n for row in rows for n in row if n >= 0), UNLABELLED])
    flat = from_array(stored, replace(options, task=CLASSIFICATION), origin, class_names)
    labels = iter(flat.labels.tolist())
    lists = [sorted({next(labels) for n in row if n >= 0}) for row in rows]
    is_known = [bool(found or not row) for found, row in zip(lists, rows, strict=True)]
    return Targets(
        np.where(is_known, 0, UNLABELLED), flat.table, MULTI_LABEL, Lists.of("int64", lists)
    )
