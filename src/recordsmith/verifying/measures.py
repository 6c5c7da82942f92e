"""Defines measures of pictures, which are taken only if a rule that needs them will run."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array


class Measure(NamedTuple):
    """A measure, taken in two steps so that pictures of mixed sizes can be worked on together."""

    name: str
    shrink: Callable[[Array], Array]
    """This turns N×H×W×C pictures of one form into N rows whose shape and type never change.

    Measures that name the same function share its work.
    """
    finish: Callable[[Array], Array]
    """This turns those rows, for a whole block, into the rows that are kept."""
    only_raw: bool = False
    """If this is set, the measure applies to raw pixels and not to image files."""


class Measurer:
    """Takes some measures of one block's pictures."""

    def __init__(self, measures: Sequence[Measure]) -> None:
        self._measures = measures
        self._shrinks = {measure.shrink for measure in measures}
        self._rows: dict[object, list[Array]] = defaultdict(list)
        self._indexes: list[int] = []

    def add(self, indexes: Sequence[int], images: Array) -> None:
        self._indexes += indexes
        for shrink in self._shrinks:
            self._rows[shrink].append(shrink(images))

    def finish(self) -> tuple[list[int], dict[str, Array]]:
        """Return the pictures' indexes in ascending order, and each measure's rows in
        that order.
        """
        if not self._rows:
            return [], {}
        order = np.argsort(self._indexes)
        rows = {shrink: np.concatenate(parts)[order] for shrink, parts in self._rows.items()}
        return sorted(self._indexes), {m.name: m.finish(rows[m.shrink]) for m in self._measures}
