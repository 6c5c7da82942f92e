"""A label column's cells as class names, one for each image."""

import re
from collections.abc import Collection, Sequence

from recordsmith.errors import DataError
from recordsmith.sources.classes import nfc
from recordsmith.sources.formats.table.text import Row

_NO_LABEL = ("", "-1", "n/a", "#n/a", "nan", "null")
_THOUSANDS = r"[1-9][0-9]{0,2}[.,]000"


def tidy_labels(cells: Collection[str]) -> dict[str, str]:
    """The class that each cell names, or ''. pandas writes 3.0 for 3 in a column with gaps."""
    names = {c: nfc(c).replace("\xa0", " ") for c in cells if c.lower() not in _NO_LABEL}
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


def check_labels(rows: Sequence[Row], column_name: str, where: str) -> None:
    first_rows: dict[str, Row] = {}
    for row in rows:
        first_rows.setdefault(row.label, row)
    are_tags = column_name.lower() in ("tags", "labels") and _are_combinations(first_rows)
    by_folded: dict[str, Row] = {}
    for label, row in first_rows.items():
        if re.fullmatch(_THOUSANDS, label):
            raise DataError(
                f"{where}, line {row.line}: the label {label} could be {label[:-4]}000 "
                f"or {label[:-4]}",
                advice="Write it in digits alone, or list the classes in --classes FILE.",
            )
        if _is_list(label, first_rows) or (are_tags and " " in label):
            raise several_labels(where, row, "it is a list")
        if re.fullmatch(r"-?[0-9]*\.[0-9]+", label):
            raise DataError(
                f"{where}, line {row.line}: the label {label} is a fraction, not a class",
                advice="Choose another --label-column, or list the classes in --classes FILE.",
            )
        other = by_folded.setdefault(label.casefold(), row)
        if other is not row and len(label) > 1:  # 'A' beside 'a' is handwriting.
            raise DataError(
                f"{where}, line {row.line}: '{label}' differs only in case from "
                f"'{other.label}' on line {other.line}",
                advice="Spell them alike; or, if they are different, list both in --classes FILE.",
            )


def several_labels(where: str, row: Row, why: str) -> DataError:
    return DataError(
        f"{where}, line {row.line}: {row.path} has several labels ('{row.label}': {why}), "
        "and a record holds one",
        advice="Keep one label an image. If that is a single class's name, give --classes FILE.",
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
