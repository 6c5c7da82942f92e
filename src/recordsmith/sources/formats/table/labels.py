"""Refuses a label column that is not one class for each image."""

import re
from collections.abc import Collection, Sequence

from recordsmith.errors import DataError
from recordsmith.sources.formats.table.text import Row


def check_labels(rows: Sequence[Row], column_name: str, where: str) -> None:
    first_rows: dict[str, Row] = {}
    for row in rows:
        first_rows.setdefault(row.label, row)
    are_tags = column_name.lower() in ("tags", "labels") and _are_combinations(first_rows)
    by_folded: dict[str, Row] = {}
    for label, row in first_rows.items():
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
