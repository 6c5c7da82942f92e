"""Reads several labels from one cell: 'cat dog', 'cat|dog' or "['cat', 'dog']"."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.options import MULTI_LABEL
from recordsmith.schema.lists import Lists
from recordsmith.sources.context import Context
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.class_files import listed_names
from recordsmith.sources.stages.targets.flags import from_flags
from recordsmith.sources.stages.targets.model import Targets, named_classes
from recordsmith.sources.tables.cells import Cells, class_name, is_missing, tidy_labels

_SEPARATORS = "|;,"
"""The first of these in a column separates its lists; names may hold the later ones and spaces."""
_BRACKETS = ("[]", "()", "{}")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""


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
    if not context.options.classes:
        context.warn(*_unparted(places))
    classes, numbers = named_classes(places)
    labels = [sorted({numbers[tidy[name]] for name in names if tidy[name]}) for names in lists]
    return Targets(np.zeros(len(lists), np.int64), classes, MULTI_LABEL, Lists.of("int64", labels))


def _unparted(names: Collection[str]) -> Iterator[str]:
    for name in names:
        parts = re.split(rf"[{_SEPARATORS}\s]+", name)
        if len(parts) > 1 and all(part in names for part in parts):
            yield f"'{name}' is taken as one class, since other lists have another separator"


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
