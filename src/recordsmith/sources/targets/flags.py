"""A column of 0 and 1 for each class."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.options import CLASSIFICATION, MULTI_LABEL
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.classes import LabelTable, label_table
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets.class_names import several_labels
from recordsmith.sources.targets.model import (
    Cells,
    RowOrigins,
    Targets,
    class_name,
    is_missing,
)

_NO, _YES, _MINUS, _BLANK, _OTHER = range(5)
_ZEROS = r"([.,]0+)?(e[-+]?0+)?"
_SPELLINGS = {_NO: f"0{_ZEROS}|false|no", _YES: f"1{_ZEROS}|true|yes", _MINUS: f"-1{_ZEROS}"}


def _flag(cell: str) -> int:
    found = (flag for flag, spelling in _SPELLINGS.items() if re.fullmatch(spelling, cell.lower()))
    return _BLANK if is_missing(cell) else next(found, _OTHER)


def as_boolean(cell: str) -> bool | None:
    """None for a cell that says neither yes nor no."""
    return {_YES: True, _NO: False}.get(_flag(cell))


def are_flags(counts: Mapping[str, int]) -> bool:
    """From how often each cell occurs. A slip must not hide a class: its row is refused."""
    flags = Counter[int]()
    for cell, count in counts.items():
        flags[_flag(cell)] += count
    good = flags[_NO] + flags[_YES] + flags[_MINUS]
    return good > 0 and (not flags[_OTHER] or good >= 10 * flags[_OTHER] or _has_one_slip(counts))


def are_only_flags(cells: Cells) -> bool:
    return _OTHER not in map(_flag, set(cells))


def _has_one_slip(counts: Mapping[str, int]) -> bool:
    odd = [cell for cell in counts if _flag(cell) == _OTHER]
    return len(odd) == 1 and counts[odd[0]] == 1 and sum(counts.values()) > 3


def from_flag_cells(
    columns: Mapping[str, Cells], options: SourceOptions, origin: RowOrigins
) -> Targets:
    """'No' is written as 0; where a table has no 0, as −1; where it has neither, as nothing."""
    meaning = {cell: _flag(cell) for cells in columns.values() for cell in set(cells)}
    flags = np.array([[meaning[cell] for cell in cells] for cells in columns.values()], np.int8).T
    no = next((flag for flag in (_NO, _MINUS) if flag in meaning.values()), _BLANK)
    is_blank = (flags == _BLANK).all(axis=1) & (no != _BLANK)
    is_odd = (flags != no) & (flags != _YES) & ~is_blank[:, None]
    names, faults = [*columns], {}
    for row in np.flatnonzero(is_odd.any(axis=1)).tolist():
        name = names[is_odd[row].argmax()]
        cell = columns[name][row]
        faults[row] = f"its '{name}' is {repr(cell) if cell else 'empty'}, and neither 0 nor 1"
    lacking = is_blank | is_odd.any(axis=1)
    return replace(from_flags(flags == _YES, names, options, origin, lacking), faults=faults)


def from_flags(
    is_set: Array,
    names: Sequence[str] | None,
    options: SourceOptions,
    origin: RowOrigins,
    lacking: Array | None = None,
) -> Targets:
    """From N×K booleans. `lacking` marks the rows that say nothing."""
    lacking = np.zeros(len(is_set), bool) if lacking is None else lacking
    is_set = is_set & ~lacking[:, None]
    table, labels = _table(names, is_set.shape[1], options, origin)
    counts = is_set.sum(axis=1)
    is_one_hot = is_set.shape[1] > 1 and (counts[~lacking] == 1).all()
    if options.task == CLASSIFICATION and counts.max(initial=0) > 1:
        row = int((counts > 1).argmax())
        found = ", ".join(table.classes[label] for label in labels[is_set[row]].tolist())
        raise several_labels(origin, row, found, "each has a 1")
    if options.task == CLASSIFICATION or (options.task != MULTI_LABEL and is_one_hot):
        return Targets(np.where(counts, labels[is_set.argmax(axis=1)], UNLABELLED), table)
    order = np.argsort(labels)
    lists = Lists.of_lengths("int64", labels[order][np.nonzero(is_set[:, order])[1]], counts)
    return Targets(np.where(lacking, UNLABELLED, 0), table, MULTI_LABEL, lists)


def _table(
    names: Collection[str] | None, count: int, options: SourceOptions, origin: RowOrigins
) -> tuple[LabelTable, Array]:
    """The classes, in the order of their columns unless --classes has another, and their labels."""
    if names is None:
        return _unnamed_table(count, options, origin), np.arange(count)
    names = [class_name(name) for name in names]
    table = label_table({"": names}, options)
    if not options.classes and not all(map(str.isdigit, names)):
        table = LabelTable(dict(enumerate(names)))
    labels = table.labels
    return table, np.array([labels[name] for name in names], np.int64)


def _unnamed_table(count: int, options: SourceOptions, origin: RowOrigins) -> LabelTable:
    if not options.classes:
        return LabelTable({label: str(label) for label in range(count)})
    classes = label_table({}, options).classes
    if [*classes] != [*range(count)]:
        raise DataError(
            f"{origin.file} has {count} columns of labels, and {options.classes} has "
            f"{len(classes)} names",
            advice="Write one name for each column, in their order.",
        )
    return LabelTable(classes)
