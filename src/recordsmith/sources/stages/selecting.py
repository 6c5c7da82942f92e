"""Applies --only-classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recordsmith.errors import UsageError
from recordsmith.options import REGRESSION
from recordsmith.sources.source import Source
from recordsmith.sources.stages.classes import not_listed
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import listed, nfc

OTHER_CLASSES = "other-classes"


def only_classes(source: Source, names: Sequence[str]) -> tuple[Source, Numbers]:
    """Leave out the other classes, and also return the items that stay. Labels do not change."""
    table, wanted = source.class_table(), set(map(nfc, names))
    if source.task == REGRESSION or not table:
        raise UsageError("--only-classes: the source has no classes")
    if unknown := wanted - set(table.values()):
        raise UsageError(
            f"--only-classes: there is no class {listed(sorted(unknown))}",
            advice=f"The source has {listed(table.values(), 20)}.",
        )
    kept = {label: name for label, name in table.items() if name in wanted}
    others = [*table.keys() - kept.keys()]
    if source.target is None:
        has_one = np.isin(source.labels, [*kept])
    else:
        source = source.without_labels(others, OTHER_CLASSES)
        assert source.target is not None
        has_one = source.target.lengths > 0
    rest = source.without(np.flatnonzero(~has_one), OTHER_CLASSES, are_named=False)
    return replace(rest, classes=kept), np.flatnonzero(has_one)


def with_given_classes(source: Source, given: dict[int, str], path: str) -> Source:
    """Give the classes that remain the labels of --classes."""
    if unknown := {*source.classes.values()} - {*given.values()}:
        raise not_listed(path, unknown)
    return source.renumbered(given)


def numbered_anew(source: Source) -> Source:
    """Close the gaps that the other classes have left."""
    labels = {old: new for new, old in enumerate(sorted(source.classes), source.first_label)}
    return source.relabelled(labels, {new: source.classes[old] for old, new in labels.items()})
