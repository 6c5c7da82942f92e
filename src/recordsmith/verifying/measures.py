"""Defines measures of pictures, which are taken only if a rule that needs them will run."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.images.types import Array

_BATCH = 512
"""Measures are finished for this many pictures at once, which keeps their arrays small."""


class Measure(NamedTuple):
    """A measure, taken in two steps so that pictures of mixed sizes can be worked on together."""

    name: str
    shrink: Callable[[Array], Array]
    """This turns N×H×W×C pictures of one form into N rows whose shape and type never change.

    Measures that name the same function share its work.
    """
    finish: Callable[[Array], Array]
    """This turns those rows into the rows that are kept."""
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
        """Return the pictures' indexes in ascending order, and each measure's rows for them."""
        if not self._rows:
            return [], {}
        rows = {shrink: _joined(parts) for shrink, parts in self._rows.items()}
        if (indexes := sorted(self._indexes)) != self._indexes:
            order = np.argsort(self._indexes)
            rows = {shrink: values[order] for shrink, values in rows.items()}
        return indexes, {m.name: _finished(m, rows[m.shrink]) for m in self._measures}


def _finished(measure: Measure, rows: Array) -> Array:
    starts = range(0, len(rows), _BATCH)
    return _joined([measure.finish(rows[start : start + _BATCH]) for start in starts])


def _joined(parts: list[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)
