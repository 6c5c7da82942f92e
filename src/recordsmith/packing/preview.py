"""Builds what --dry-run shows beyond the summary, so that a user can check the reading."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from recordsmith.options import REGRESSION
from recordsmith.packing.plan import Plan
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import listed

_EXAMPLES = 3


class Preview(NamedTuple):
    provenance: tuple[tuple[str, str], ...]
    counts: dict[str, Counter[int]]
    """For each split, this counts the images or boxes of each label."""
    examples: list[tuple[str, str, str]]
    """Each has an image's split, its name and its target."""


def preview(plan: Plan) -> Preview:
    source, splits = plan.source, plan.splits
    counts = {split: Counter(_labels(source, numbers)) for split, numbers in splits.items()}
    examples = [row for split in splits for row in _examples(source, split, splits[split])]
    return Preview(source.provenance, {} if source.task == REGRESSION else counts, examples)


def _labels(source: Source, numbers: Numbers) -> list[int]:
    values = source.labels[numbers] if source.target is None else source.target.take(numbers).values
    return [*values.tolist()]


def _examples(source: Source, split: str, numbers: Numbers) -> Iterator[tuple[str, str, str]]:
    """Take the first, the last and those evenly between, which are likely of different classes."""
    places = np.linspace(0, len(numbers) - 1, min(_EXAMPLES, len(numbers))).astype(int)
    chosen = np.sort(numbers)[places]
    for place, name in enumerate(source.names(chosen)):
        values = _labels(source, chosen[place : place + 1])
        if source.labels[chosen[place]] < 0:
            yield split, name, "no label"
        elif source.task == REGRESSION:
            yield split, name, listed((f"{value:g}" for value in values), 6)
        else:
            yield split, name, listed((source.classes.get(n, n) for n in values), 6) or "none"
