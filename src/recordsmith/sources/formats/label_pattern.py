"""Classes that stand in the files' names: cat.0.jpg, dog.0.jpg."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.options import REGRESSION
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.classes import label_table, nfc
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.text import listed

# The text before the first digit and after the last; then the first word and the last.
_USUAL_PATTERNS = (
    r"^(\D+?)[\W_]*\d",
    r"\d[\W_]+([^\W\d_]\D*)\.\w+$",
    r"^([^\W_]+)[\W_]",
    r"[\W_]([^\W_]+)\.\w+$",
)
_TRIED = 5000
_NO_FIT = "--label-pattern does not fit its name"


class Offer(NamedTuple):
    pattern: str
    classes: list[str]


def class_in_name(path: str, pattern: str) -> str:
    """Empty if the pattern does not fit."""
    match = re.search(pattern, nfc(posixpath.basename(path)))
    return (match[1] or "").strip() if match else ""


def offer_pattern(paths: Sequence[str]) -> Offer | None:
    """One that finds a class in every name, and few classes in all."""
    for pattern in _USUAL_PATTERNS:
        some = {class_in_name(path, pattern) for path in paths[:: len(paths) // _TRIED + 1]}
        if "" not in some and 2 <= len(some) <= len(paths) / 2:
            classes = {class_in_name(path, pattern) for path in paths}
            if "" not in classes and len(classes) <= len(paths) / 2:
                return Offer(pattern, sorted(classes))
    return None


def by_pattern(source: Source, pattern: str, options: SourceOptions) -> Source:
    paths = list(source.names())
    names = [class_in_name(path, pattern) for path in paths]
    if not any(names) and not options.split:
        raise DataError(
            f"--label-pattern {pattern} fits none of the files' names: "
            f"{listed(map(posixpath.basename, paths), 3)}",
            advice="It is sought in the name alone, without the folders.",
        )
    source = replace(source, detail="with the classes in the files' names")
    if options.task == REGRESSION:
        return _with_numbers(source, names, paths, options)
    return with_classes(source, names, _NO_FIT, options)


def _with_numbers(
    source: Source, cells: Sequence[str], paths: Sequence[str], options: SourceOptions
) -> Source:
    from recordsmith.sources.targets import RowOrigins, from_cells, unusable_rows

    splits = np.empty(len(cells), object)
    for split, part in source.splits.items():
        splits[part] = split
    found = from_cells({"target": cells}, options, RowOrigins("--label-pattern", images=paths))
    targets, reasons = unusable_rows(found, splits)
    source = replace(source, **targets.source_fields(), detail="with numbers in the files' names")
    return _rejecting(source, {n: reasons[n] if cells[n] else _NO_FIT for n in sorted(reasons)})


def _rejecting(source: Source, reasons: dict[int, str]) -> Source:
    numbers = np.array([*reasons], np.int64)
    rejected = (*source.rejected, *map(Skipped, source.names(numbers), reasons.values()))
    return replace(source.dropping(numbers), rejected=rejected)


def with_classes(
    source: Source, names: Sequence[str], reason: str, options: SourceOptions
) -> Source:
    """Gives each item the class of that name; '' keeps the one it has.

    An item that is left without one is a bad image for that `reason`, unless all its split is.
    """
    old = [source.classes.get(label, "") for label in source.labels.tolist()]
    names = [new or kept for new, kept in zip(names, old, strict=True)]
    by_split = {split: {names[n] for n in part} - {""} for split, part in source.splits.items()}
    table = label_table({"": set(source.classes.values()), **by_split}, options)
    known = {**table.labels, "": UNLABELLED}
    labels = np.array([known[name] for name in names], np.int64)
    labelled = [part for split, part in source.splits.items() if by_split[split]]
    lacking = [n for part in labelled for n in part[labels[part] < 0].tolist()]
    warnings = tuple(dict.fromkeys((*source.warnings, *table.warnings)))
    source = replace(source, labels=labels, classes=table.classes, warnings=warnings)
    return _rejecting(source, dict.fromkeys(lacking, reason))
