"""Reads a column of text as one class for each image, and refuses what looks like another task."""

import re
from collections import Counter
from collections.abc import Collection

import numpy as np

from recordsmith.dataset.findings_file import unguarded
from recordsmith.errors import DataError
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.context import Context
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.class_files import listed_names
from recordsmith.sources.stages.targets.model import (
    FOR_REGRESSION,
    Targets,
    first_places,
    named_classes,
    several_labels,
)
from recordsmith.sources.tables.cells import THOUSANDS, Cells, tidy_labels

_FRACTION = r"-?[0-9]*\.[0-9]+|-[0-9]+,[0-9]+|-?[0-9]([.,][0-9]+)?[eE][-+][0-9]+"


def one_class_each(column: str, cells: Cells, rows: Rows, context: Context) -> Targets:
    tidy = tidy_labels(set(cells))
    if guards := {cell: name for cell in tidy if (name := unguarded(cell)) != cell}:
        known = listed_names(context)
        tidy |= {cell: name for cell, name in guards.items() if name in known and cell not in known}
    names = [tidy[cell] for cell in cells]
    firsts = {name: row for name, row in first_places(names).items() if name}
    if not context.options.classes:  # Or else the user has said what the classes are.
        _check_classes(firsts, column, rows)
    classes, numbers = named_classes({name: rows.at(row) for name, row in firsts.items()})
    return Targets(np.array([numbers.get(name, UNLABELLED) for name in names], np.int64), classes)


def _check_classes(firsts: dict[str, int], column: str, rows: Rows) -> None:
    are_tags = column.lower() in ("tags", "labels") and _are_combinations(firsts)
    part_counts = Counter(part for label in firsts for part in _parts(label))
    for label, row in firsts.items():
        if re.fullmatch(THOUSANDS, label):
            raise DataError(
                f"{rows.at(row)}: the label {label} could be {label[:-4]}000 or {label[:-4]}",
                advice="Write it in digits alone, or list the classes in --classes FILE.",
            )
        if _is_list(label, firsts, part_counts) or (are_tags and " " in label):
            raise several_labels(rows, row, label, "it is a list")
        if re.fullmatch(_FRACTION, label):
            raise DataError(
                f"{rows.at(row)}: the label {label} is a fraction, not a class",
                advice=f"{FOR_REGRESSION} Otherwise choose another --label-column, or list the "
                "classes in --classes FILE.",
            )


def _are_combinations(labels: Collection[str]) -> bool:
    """Return whether labels combine words, as 'clear road' and 'clear road water' do."""
    lists = {tuple(label.split()) for label in labels}
    shortened = (words[:n] + words[n + 1 :] for words in lists for n in range(len(words)))
    vocabulary = {word for words in lists for word in words}
    return len(vocabulary) < len(lists) and not lists.isdisjoint(shortened)


def _is_list(label: str, labels: Collection[str], part_counts: Counter[str]) -> bool:
    """Return whether a label such as 'cat|dog' is a list: its parts recur elsewhere or
    are numbers.
    """
    words = re.split(r"[\s,]+", label)
    if len(words) > 1 and (all(map(str.isdigit, words)) or all(w in labels for w in words)):
        return True
    parts = _parts(label) if re.search(r"[|;].|^\[.*,.*\]$", label) else set()
    if len(parts) < 2:
        return False
    is_shared = any(part_counts[part] > 1 for part in parts)
    return is_shared or label[0] == "[" or all(map(str.isdigit, parts))


def _parts(label: str) -> set[str]:
    return {part.strip() for part in re.split(r"[|;,\[\]'\"]", label)} - {""}
