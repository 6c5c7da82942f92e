"""Classes that stand in the files' names: cat.0.jpg, dog.0.jpg."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.errors import DataError
from recordsmith.schema.record import UNLABELLED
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
    return with_classes(source, names, "--label-pattern does not fit its name", options)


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
    lacking = np.array([n for part in labelled for n in part[labels[part] < 0]], np.int64)
    warnings = tuple(dict.fromkeys((*source.warnings, *table.warnings)))
    rest = replace(source, labels=labels, classes=table.classes).without(lacking, reason)
    rejected = (*source.rejected, *(Skipped(name, reason) for name in source.names(lacking)))
    return replace(rest, rejected=rejected, left_out=source.left_out, warnings=warnings)
