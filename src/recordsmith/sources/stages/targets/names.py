"""Reads classes from text: one in each cell, or a list such as 'cat|dog' or "['cat', 'dog']"."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.options import MULTI_LABEL
from recordsmith.schema.lists import Lists
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.context import Context
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.class_files import listed_names
from recordsmith.sources.stages.targets import (
    FOR_REGRESSION,
    Targets,
    first_places,
    named_classes,
    several_labels,
)
from recordsmith.sources.stages.targets.numbers import from_flags
from recordsmith.sources.tables.cells import THOUSANDS, Cells, class_name, is_missing, tidy_labels
from recordsmith.text import unguarded

_FRACTION = r"-?[0-9]*\.[0-9]+|-[0-9]+,[0-9]+|-?[0-9]([.,][0-9]+)?[eE][-+][0-9]+"
_SEPARATORS = "|;,"
"""The first of these in a column separates its lists; names may hold the later ones and spaces."""
_BRACKETS = ("[]", "()", "{}")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


def one_class_each(column: str, cells: Cells, rows: Rows, context: Context) -> Targets:
    tidy = tidy_labels(set(cells))
    if guards := {cell: name for cell in tidy if (name := unguarded(cell)) != cell}:
        known = listed_names(context)
        tidy |= {cell: name for cell, name in guards.items() if name in known and cell not in known}
    names = [tidy[cell] for cell in cells]
    firsts = {name: row for name, row in first_places(names).items() if name}
    if not context.options.classes:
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
    """Return whether a label such as 'cat|dog' has parts that recur elsewhere or are numbers."""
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


def from_list_cells(cells: Cells, rows: Rows, context: Context) -> Targets:
    """Read a list of labels from each cell. An empty cell is an image without any label."""
    distinct = {cell: class_name(cell) for cell in set(cells) if not is_missing(cell)}
    known = listed_names(context)
    plain = [text for text in distinct.values() if text not in known and not _is_bracketed(text)]
    separator = next((mark for mark in _SEPARATORS if any(mark in text for text in plain)), " ")
    lists = {cell: _names_in(text, separator, known) for cell, text in distinct.items()}
    faults = {
        row: f"its list of labels cannot be read: {cell}"
        for row, cell in enumerate(cells)
        if cell in lists and lists[cell] is None
    }
    if plain and not context.options.classes:
        names = {name for some in lists.values() for name in some or ()}
        _check_separator(names - {""}, rows.origins.where, context)
    targets = from_lists([lists.get(cell) or [] for cell in cells], rows, context)
    return replace(targets, faults=faults)


def from_lists(lists: Sequence[Sequence[str]], rows: Rows, context: Context) -> Targets:
    """Read the names of each image's classes."""
    firsts: dict[str, int] = {}
    for row, names in enumerate(lists):
        for name in names:
            firsts.setdefault(name, row)
    tidy = tidy_labels(firsts) | {name: name for name in listed_names(context) if name in firsts}
    if set(tidy.values()) <= {"0", "1"} and len({*map(len, lists)}) == 1 and len(lists[0]) > 2:
        is_set = np.array([[tidy[name] == "1" for name in names] for names in lists])
        return from_flags(is_set, None, rows, MULTI_LABEL)
    places = {tidy[name]: rows.at(row) for name, row in firsts.items() if tidy[name]}
    if not places and context.split in (None, TRAIN):
        advice = "Check --label-column. Images to predict go in as test=SOURCE."
        raise DataError(f"{rows.origins.where}: no row has any label", advice=advice)
    classes, numbers = named_classes(places)
    labels = [sorted({numbers[tidy[name]] for name in names if tidy[name]}) for names in lists]
    return Targets(np.zeros(len(lists), np.int64), classes, MULTI_LABEL, Lists.of("int64", labels))


def _check_separator(names: Collection[str], where: str, context: Context) -> None:
    """Look for lists that were not split, since they have another separator than the rest."""
    for name in sorted(names):
        parts = re.split(rf"[{_SEPARATORS}\s]+", name)
        if len(parts) == 1 or not all(part in names for part in parts):
            continue
        if any(mark in name for mark in _SEPARATORS):
            raise DataError(
                f"{where}: '{name}' looks like a list, but other lists have another separator",
                advice="Use one separator throughout. If it is one class, list the classes in "
                "--classes FILE.",
            )
        # A space often belongs to a name, as in 'coffee table' beside 'coffee' and 'table'.
        context.warn(f"'{name}' is taken as one class, since other lists have another separator")


def _is_bracketed(text: str) -> bool:
    return text[0] == "[" or text[0] + text[-1] in _BRACKETS


def _names_in(text: str, separator: str, known: Collection[str]) -> list[str] | None:
    if text in known:
        return [text]
    if _is_bracketed(text):
        return _bracketed(text[1:-1]) if text[0] + text[-1] in _BRACKETS else None
    if separator == " ":
        return _words(text.split(), known)
    return [name.strip() for name in text.split(separator)]


def _bracketed(inner: str) -> list[str] | None:
    """Parse a list as Python, JSON or NumPy prints it. NumPy puts no commas."""
    if not re.match(r"\s*['\"]", inner):
        names = inner.split("," if "," in inner else None)
        return None if re.search(r"[\[\]]", inner) else [name.strip() for name in names]
    if re.sub(rf"{_QUOTED}|[\s,]", "", inner):
        return None
    with suppress(ValueError, SyntaxError):
        return [*map(_unquoted, re.findall(_QUOTED, inner))]
    return None


def _unquoted(quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    with warnings.catch_warnings(action="ignore"):  # Python warns of an escape that it lacks.
        return str(json.loads(quoted) if quoted[0] == '"' else ast.literal_eval(quoted))


def _words(words: list[str], known: Collection[str]) -> list[str]:
    """Join words into the longest names that --classes knows, such as 'polar bear'."""
    names, start = [], 0
    while known and start < len(words):
        ends = range(min(len(words), start + 16), start, -1)
        end = next((end for end in ends if " ".join(words[start:end]) in known), start + 1)
        names.append(" ".join(words[start:end]))
        start = end
    return names or words
