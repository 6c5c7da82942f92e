"""Defines the targets that a source's label columns give, before the classes are numbered."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from recordsmith.errors import DataError
from recordsmith.options import CLASSIFICATION
from recordsmith.schema.lists import Lists
from recordsmith.sources.rows import ClassNames, Numbering, Rows
from recordsmith.sources.tree.files import Numbers

FOR_REGRESSION = "If these are numbers to predict, give --task regression."


@dataclass(frozen=True, eq=False, repr=False)
class Targets:
    """The targets of some rows, as in a `Source` but with classes by their numbers in `classes`."""

    labels: Numbers
    classes: ClassNames = field(default_factory=ClassNames)
    task: str = CLASSIFICATION
    target: Lists | None = None
    target_names: tuple[str, ...] = ()
    faults: Mapping[int, str] = field(default_factory=dict)
    """Each of these rows is a bad image, for the reason given."""

    def value(self, row: int) -> object:
        """Return something that is equal for two rows with the same target."""
        lists = self.target
        return self.labels[row] if lists is None else [*lists.take(np.array([row])).values]


def named_classes(places: Mapping[str, str]) -> tuple[ClassNames, dict[str, int]]:
    """Return classes that have only names, and their numbers. `places` says where each occurs."""
    numbers = {name: number for number, name in enumerate(sorted(places))}
    # Single letters are spared the check of spelling: in handwriting, 'A' and 'a' are two classes.
    apart = [(place, [name]) for name, place in places.items() if len(name) > 1]
    names = dict(enumerate(numbers))
    return ClassNames(Numbering.BY_NAME, names, range(len(names)), apart), numbers


def first_places(names: Sequence[str]) -> dict[str, int]:
    """Return the first row that has each name, in the order of the rows."""
    rows = dict(zip(reversed(names), reversed(range(len(names))), strict=True))
    return dict(sorted(rows.items(), key=lambda pair: pair[1]))


def are_one_to_one(pairs: Iterable[tuple[object, object]]) -> bool:
    """Return whether two labellings group the images alike, given each image's two labels."""
    distinct = set(pairs)
    return len(distinct) == len(dict(distinct)) == len({second for _, second in distinct})


def several_labels(rows: Rows, row: int, label: str, why: str) -> DataError:
    is_decimal = label.replace(",", "", 1).isdigit() and "," in label
    other = (
        FOR_REGRESSION if is_decimal else "If that is a single class's name, give --classes FILE."
    )
    return DataError(
        f"{rows.at(row)}: {rows.name(row)} has several labels ('{label}': {why})",
        advice=f"To keep them all, give --task multi-label. {other}",
    )
