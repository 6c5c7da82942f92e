"""A column's cells as class names, one for each image."""

import re
from collections.abc import Collection, Mapping

import numpy as np

from recordsmith.dataset.findings_file import unguarded
from recordsmith.errors import DataError
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.classes import LabelTable, label_table, listed_names, relabelled
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.targets.model import (
    FOR_REGRESSION,
    Cells,
    RowOrigins,
    Targets,
    class_name,
    is_missing,
)

_THOUSANDS = r"[1-9][0-9]{0,2}[.,]000"
_FRACTION = r"-?[0-9]*\.[0-9]+|-[0-9]+,[0-9]+|-?[0-9]([.,][0-9]+)?[eE][-+][0-9]+"


def one_class_each(
    column: str, cells: Cells, options: SourceOptions, origin: RowOrigins
) -> Targets:
    tidy = tidy_labels(set(cells))
    if tidy.keys() == {"-1", "1"}:  # No and yes, as in a table of attributes.
        tidy["-1"] = "0"
    if guards := {cell: name for cell in tidy if (name := unguarded(cell)) != cell}:
        known = listed_names(options)
        tidy |= {cell: name for cell, name in guards.items() if name in known and cell not in known}
    names = [tidy[cell] for cell in cells]
    if not options.classes:  # Or else the user has said what the classes are.
        _check_classes(names, column, origin)
    table, labels = _labels(sorted({*names} - {""}), options, origin)
    return Targets(np.array([labels.get(name, UNLABELLED) for name in names], np.int64), table)


def _labels(
    names: list[str], options: SourceOptions, origin: RowOrigins
) -> tuple[LabelTable, dict[str, int]]:
    """A class file of words names a table's numbers, as it does those of arrays."""
    are_numbers = all(re.fullmatch("0|[1-9][0-9]{0,8}", name) for name in names)
    words = listed_names(options) if names and are_numbers else set()
    if words and not any(map(str.isdigit, words)):
        labels, table = relabelled(np.array(names, np.int64), None, options, origin.file)
        return table, dict(zip(names, labels.tolist(), strict=True))
    table = label_table({"": names}, options)
    return table, table.labels


def tidy_labels(cells: Collection[str]) -> dict[str, str]:
    """The class that each cell names, or ''. pandas writes 3.0 for 3 in a column with gaps."""
    names = {c: class_name(c) for c in cells if c != "-1" and not is_missing(c)}
    has_decimals = _has_three_decimals(names)
    for cell in names:
        whole = re.fullmatch(r"([0-9]+)[.,]0+", cell)
        if whole and (has_decimals or not re.fullmatch(_THOUSANDS, cell)):
            names[cell] = whole[1]
    return {cell: names.get(cell, "") for cell in cells}


def _has_three_decimals(labels: Collection[str]) -> bool:
    """Whether the column shows that '1.000' is one, and not a thousand."""
    endings = {label[-4:] for label in labels}
    return endings == {".000"} or (endings == {",000"} and "0,000" in labels)


def _check_classes(names: Cells, column: str, origin: RowOrigins) -> None:
    first_rows: dict[str, int] = {}
    for row, name in enumerate(names):
        first_rows.setdefault(name, row)
    are_tags = column.lower() in ("tags", "labels") and _are_combinations(first_rows)
    for label, row in first_rows.items():
        if re.fullmatch(_THOUSANDS, label):
            raise DataError(
                f"{origin.at(row)}: the label {label} could be {label[:-4]}000 or {label[:-4]}",
                advice="Write it in digits alone, or list the classes in --classes FILE.",
            )
        if _is_list(label, first_rows) or (are_tags and " " in label):
            raise several_labels(origin, row, label, "it is a list")
        if re.fullmatch(_FRACTION, label):
            raise DataError(
                f"{origin.at(row)}: the label {label} is a fraction, not a class",
                advice=f"{FOR_REGRESSION} Otherwise choose another --label-column, or list the "
                "classes in --classes FILE.",
            )
    check_case(first_rows, origin)


def check_case(first_rows: Mapping[str, int], origin: RowOrigins) -> None:
    by_folded: dict[str, str] = {}
    for label, row in first_rows.items():
        other = by_folded.setdefault(label.casefold(), label)
        if other != label and len(label) > 1:  # 'A' beside 'a' is handwriting.
            raise DataError(
                f"{origin.at(row)}: '{label}' differs only in case from "
                f"'{other}' on {origin.place(first_rows[other])}",
                advice="Spell them alike; or, if they are different, list both in --classes FILE.",
            )


def several_labels(origin: RowOrigins, row: int, label: str, why: str) -> DataError:
    is_decimal = re.fullmatch("[0-9]+,[0-9]+", label)
    other = (
        FOR_REGRESSION if is_decimal else "If that is a single class's name, give --classes FILE."
    )
    return DataError(
        f"{origin.at(row)}: {origin.image(row)} has several labels ('{label}': {why})",
        advice=f"To keep them all, give --task multi-label. {other}",
    )


def _are_combinations(labels: Collection[str]) -> bool:
    """'clear road' beside 'clear road water' are; 'ace of clubs' beside 'ace of spades' are not."""
    lists = {tuple(label.split()) for label in labels if label}
    shortened = (words[:n] + words[n + 1 :] for words in lists for n in range(len(words)))
    vocabulary = {word for words in lists for word in words}
    return len(vocabulary) < len(lists) and not lists.isdisjoint(shortened)


def _is_list(label: str, labels: Collection[str]) -> bool:
    """'cat dog' and 'cat|dog' are lists if their parts turn up elsewhere too, or are numbers."""
    words = re.split(r"[\s,]+", label)
    if len(words) > 1 and (all(map(str.isdigit, words)) or all(w in labels for w in words)):
        return True
    parts = _parts(label) if re.search(r"[|;].|^\[.*,.*\]$", label) else set()
    if len(parts) < 2:
        return False
    is_shared = any(parts & _parts(other) for other in labels if other != label)
    return is_shared or label[0] == "[" or all(map(str.isdigit, parts))


def _parts(label: str) -> set[str]:
    return {part.strip() for part in re.split(r"[|;,\[\]'\"]", label)} - {""}
