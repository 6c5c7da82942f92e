"""What every kind of input is turned into, and the options that steer that."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import in_split_order
from recordsmith.options import MAX_BYTES
from recordsmith.sources.items import Items
from recordsmith.sources.texts import Texts
from recordsmith.sources.tree.files import Numbers


@dataclass(frozen=True, kw_only=True)
class SourceOptions:
    scratch: str
    format: str = "auto"
    classes: str | None = None
    labels: str = "auto"
    stack_channels: tuple[str, ...] = ()
    path_column: str | None = None
    label_column: str | None = None
    split_column: str | None = None
    images: str | None = None
    text_encoding: str | None = None
    max_bytes: int = MAX_BYTES
    output_folder: str | None = None
    """Absolute, so that an output inside the source is not taken for input."""
    is_output: Callable[[str], bool] = lambda name: False

    @cached_property
    def texts(self) -> Texts:
        """Every text file that gives paths, labels or names is decoded here."""
        return Texts(self.text_encoding)


@dataclass(frozen=True, kw_only=True)
class Source:
    format: str
    items: Items
    labels: Numbers
    splits: dict[str, Numbers]
    """The items of each split, in the source's own order."""
    classes: dict[int, str]
    input_bytes: int
    rejected: tuple[Skipped, ...] = ()
    """Images that are already known to be bad; they are not among the items."""
    passed_over: dict[str, int] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    detail: str = ""
    """What else the summary should say of how the source was read."""
    wrapper: str = ""
    """The folders above the dataset proper, which must not sway a split."""


def splits_of_runs(runs: list[tuple[str, int]]) -> dict[str, Numbers]:
    """From the split and the length of each run of items."""
    names = in_split_order({name for name, count in runs if count})
    ranks = [names.index(name) if count else 0 for name, count in runs]
    column = np.repeat(np.array(ranks, np.int32), [count for _, count in runs])
    return {name: np.flatnonzero(column == rank) for rank, name in enumerate(names)}
