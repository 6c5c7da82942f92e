"""Reads a sample's boxes and cells, and interprets them once all the samples have been seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from recordsmith.errors import DataError
from recordsmith.images.types import Array, BadImage
from recordsmith.options import CLASSIFICATION, REGRESSION
from recordsmith.schema.lists import Lists
from recordsmith.sources.formats.samples.pictures import as_array, kind_of
from recordsmith.sources.objects import Objects, blank_boxes, blank_images
from recordsmith.sources.options import DEFAULT_BOX_FORMAT, SourceOptions
from recordsmith.sources.rows import ClassNames, Numbering, Rows, column_of
from recordsmith.sources.stages.classes import counted_from_one
from recordsmith.sources.tables.cells import class_name

INTEGERS = (int, np.integer)
_PLAIN = (str, int, float, bool, type(None))


class SampleBoxes(NamedTuple):
    values: Array
    """These N×4 numbers are still in the user's `box_format`."""
    labels: Sequence[int | str]


NO_BOXES = SampleBoxes(np.empty((0, 4)), [])


def cell_of(value: Any) -> Any:
    """Return a copy in Python's own types, since the caller may reuse its arrays and lists."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, list | tuple | set | frozenset):
        cells = [*map(cell_of, value)]
        return cells if isinstance(value, list | tuple) else sorted(cells, key=str)
    if isinstance(value, Mapping):
        return {str(key): cell_of(one) for key, one in value.items()}
    if isinstance(value, np.generic) and value.dtype.kind in "biuf":
        return value.item()
    if hasattr(value, "__array__") and (array := as_array(value)) is not None:
        return str(array) if array.dtype.kind in "mM" else cell_of(array.tolist())
    if isinstance(value, int):  # As in an IntEnum.
        return int(value)
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def read_label(key: str, value: Any, task: str) -> Any:
    """Return the cell of `label`, `labels` or `target`. Raises BadImage."""
    if key == "label" and type(value) is str:
        return value
    if key == "label" and isinstance(value, INTEGERS) and 0 <= (number := int(value)) < 2**63:
        return number
    cell = cell_of(value)
    if key == "label" and isinstance(cell, list) and len(cell) == 1 and hasattr(value, "shape"):
        cell = cell[0]  # Keras and MedMNIST keep their labels as N×1.
    parts = cell if isinstance(cell, list) else [cell]
    is_text = isinstance(value, str | bytes | list | tuple | set) or hasattr(value, "__array__")
    if any(isinstance(one, list | dict) or (isinstance(one, str) and not is_text) for one in parts):
        wanted = "a number, or several" if key == "target" else "a class's name or number"
        shape = f" with the shape {tuple(value.shape)}" if hasattr(value, "shape") else ""
        raise BadImage(f"is {kind_of(value)}{shape}, not {wanted}")
    are_classes = key != "target" and task != REGRESSION
    if are_classes and any(type(one) is int and not -1 <= one < 2**63 for one in parts):
        raise BadImage("is no class's number. For amounts, give task='regression'")
    if parts and all(one != one for one in parts):  # `Dataset` gives NaN where there is no target.
        return None
    return [cell] if key == "labels" and type(cell) is int else cell


def read_boxes(value: Any) -> Array:
    """Return a sample's boxes as N×4 floats, or raise BadImage."""
    values = as_array(value)
    if values is None or values.dtype.kind not in "iuf":
        raise BadImage(f"is {kind_of(value)}, not N×4 numbers. Give [] for an image without boxes")
    if values.size and (values.ndim != 2 or values.shape[1] != 4):
        raise BadImage(f"has the shape {values.shape}, not N×4")
    return values.astype(np.float64).reshape(-1, 4)


def read_box_labels(value: Any, count: int) -> list[int | str]:
    """Return a class for each of a sample's `count` boxes, or raise BadImage."""
    cells = [] if value is None else cell_of(value)
    if not isinstance(cells, list) or len(cells) != count:
        raise BadImage(f"must be a list with a class for each of its {count} boxes")
    labels = [int(one) if isinstance(one, float) and one.is_integer() else one for one in cells]
    if not all(
        one.strip() if type(one) is str else type(one) is int and one >= 0 for one in labels
    ):
        raise BadImage("must hold the classes' names, or their numbers from 0")
    return labels


def with_boxes(
    rows: Rows, stated: Sequence[SampleBoxes], names: Mapping[int, str], options: SourceOptions
) -> Rows:
    box_format, counts = options.box_format or DEFAULT_BOX_FORMAT, [len(b.labels) for b in stated]
    values, labels = np.concatenate([b.values for b in stated]), [*chain(*(b[1] for b in stated))]
    in_pixels = not box_format.startswith("rel_")
    _check_scale(values, in_pixels, box_format, rows.origins.where)
    boxes, images = blank_boxes(len(values)), blank_images(len(stated))
    boxes["corners"] = _corners(values, box_format.removeprefix("rel_"))
    boxes["place"] = [place for count in counts for place in range(count)]
    images["in_pixels"], images["where"] = in_pixels, "'boxes', row"
    texts = [class_name(str(names.get(one, one) if type(one) is int else one)) for one in labels]
    if names and (unknown := {*texts} - {*names.values()}):
        raise DataError(f"{rows.origins.where}: its classes have none for the label {min(unknown)}")
    table = counted_from_one(dict(names), {*texts})
    return replace(
        rows,
        objects=Objects.of(images, boxes, counts),
        box_classes=Lists.of_lengths("unset", column_of(texts), counts),
        classes=ClassNames(Numbering.FIXED, table) if names else None,
    )


def _check_scale(values: Array, in_pixels: bool, box_format: str, where: str) -> None:
    """Refuse boxes that seem to be in pixels where `box_format` says fractions, or the reverse."""
    largest = np.nan_to_num(values).max(axis=1)
    if len(values) and (largest.max() <= 1 if in_pixels else (largest > 2).mean() > 0.5):
        raise DataError(
            f"{where}: the boxes reach {largest.max():g}, and box_format '{box_format}' is in "
            f"{'pixels' if in_pixels else 'fractions of the sides'}",
            advice="Name their form, as in box_format='xyxy' or 'xywh' for pixels, and 'rel_xyxy' "
            "for fractions.",
        )


def _corners(values: Array, box_format: str) -> Array:
    """Return ymin, xmin, ymax and xmax."""
    first, second = values[:, :2], values[:, 2:]
    if box_format.startswith("center_"):
        first = first - second / 2
    if box_format.endswith(("wh", "hw")):
        second = first + second
    corners = np.hstack([first, second])
    return corners if box_format.removeprefix("center_")[0] == "y" else corners[:, [1, 0, 3, 2]]


def task_of_floats(cells: Sequence[Any], where: str) -> str | None:
    """Tell whether the second parts of pairs are numbers to predict. None leaves it open."""
    rows = [cell if isinstance(cell, list) else [cell] for cell in cells if cell is not None]
    values = [*chain(*rows)]
    if not values or any(type(value) is not float for value in values):
        return None
    if not all(value.is_integer() for value in values):
        return REGRESSION
    if _are_flags(rows):
        return None
    raise DataError(
        f"{where}: the targets are floats, yet all whole, so they could be classes or amounts",
        advice=f"Give task='{CLASSIFICATION}' or task='{REGRESSION}'.",
    )


def label_cells(cells: list[Any], names: Mapping[int, str]) -> list[Any]:
    """Return the cells as the stages read them: classes by number, and rows of flags as arrays."""
    if list in map(type, cells):
        cells = [cell if cell is None or type(cell) is list else [cell] for cell in cells]
        are_flags = _are_flags([cell for cell in cells if cell is not None])
        return [cell and np.array(cell) for cell in cells] if are_flags else cells
    numbers = {name: number for number, name in names.items()}
    if numbers and all(type(cell) is str and cell in numbers for cell in cells if cell is not None):
        return [numbers.get(cell) for cell in cells]
    return cells


def _are_flags(rows: Sequence[list[Any]]) -> bool:
    """Return whether rows are flags. [0, 1] could be two classes, but not [0, 0] or [0, 1, 1]."""
    if len({*map(len, rows)}) > 1 or not all(value in (0, 1) for row in rows for value in row):
        return False
    return len(rows[0]) > 1 and any(
        type(row[0]) is not int or len({*row}) < len(row) or row == [1, 0] for row in rows
    )
