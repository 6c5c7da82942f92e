"""Makes a `Source` of images with named values, as in arrays, Parquet, shards and pixel tables."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.formats.label_pattern import class_in_name
from recordsmith.sources.formats.table.column_names import (
    is_group_name,
    kept_columns,
    label_places,
    named_place,
)
from recordsmith.sources.formats.table.label_columns import guess_label_columns
from recordsmith.sources.formats.table.split_columns import (
    is_named_for_splits,
    split_fault,
    splits_of_cells,
    unused_column,
)
from recordsmith.sources.items import Items
from recordsmith.sources.source import Source, SourceOptions, splits_of_column
from recordsmith.sources.targets import Targets, unusable_rows
from recordsmith.sources.targets.values import as_text, from_values, kept_values
from recordsmith.text import from_bytes, listed


class ChosenColumns(NamedTuple):
    labels: tuple[str, ...]
    split: str | None
    others: dict[str, str]
    """Those to keep or to group by, under the names that the user gave."""
    candidates: tuple[str, ...] = ()
    """Where no name tells the labels, the values of these may."""

    @property
    def all(self) -> list[str]:
        names = *self.labels, self.split, *self.others.values(), *self.candidates
        return [name for name in dict.fromkeys(names) if name is not None]


@dataclass(frozen=True, kw_only=True)
class Samples:
    format: str
    where: str
    items: Items
    splits: Sequence[str]
    """Of each item, unless a column tells."""
    names: Sequence[str]
    """Of all the columns beside the images."""
    columns: ChosenColumns
    cells: dict[str, list[Any]]
    """Of the chosen columns: a value or a list for each item, or None."""
    class_names: Sequence[str] | None = None
    faults: dict[int, str] = field(default_factory=dict)
    """Why each of these items cannot be used."""
    input_bytes: int
    note: str = ""
    warnings: tuple[str, ...] = ()

    def name_of(self, row: int) -> str:
        return from_bytes(self.items.take(np.array([row])).sources()[0])


def find_column(names: Sequence[str], given: str, where: str) -> str:
    """Case and separators need not match."""
    place = named_place(names, given)
    if place is None:
        raise DataError(f"{where} has no column '{given}', only: {listed(names, 12) or 'images'}")
    return names[place]


def choose_columns(
    names: Sequence[str], likely: Sequence[str], where: str, options: SourceOptions
) -> ChosenColumns:
    """`likely` are those that the format itself marks as labels."""
    places = label_places(names, options)
    labels = tuple(names[place] for place in places)
    if options.label_column and not labels:
        labels = tuple(find_column(names, n, where) for n in options.label_column.split(","))
    elif not options.label_column and likely and not {*labels} & {*likely}:
        if len(likely) > 1:
            raise DataError(
                f"{where} has several columns of labels: {listed(likely, 12)}",
                advice="Choose one with --label-column.",
            )
        labels = (likely[0],)
    split = next((name for name in names if name.lower() == "split"), None)
    if options.split_column:
        split = find_column(names, options.split_column, where)
    others = {name: name for name in names if is_group_name(name) and name not in labels}
    for name in (*options.columns, *kept_columns(names, options)):
        others[name] = find_column(names, name, where)
    return ChosenColumns(labels, None if options.split else split, others)


def may_be_chosen(name: str, options: SourceOptions) -> bool:
    """For a reader that meets the values before it knows all the names."""
    given = *(options.label_column or "").split(","), options.split_column or "split"
    given += *options.columns, *options.keep_columns
    is_given = any(named_place([name], one) is not None for one in given if one)
    return is_given or is_group_name(name) or bool(label_places([name], options))


def source_of(samples: Samples, options: SourceOptions) -> Source:
    labels = samples.columns.labels or _guessed_labels(samples, options)
    if options.label_pattern:
        labels = ()
    splits, split_faults = _splits(samples, options)
    targets, faults = unusable_rows(_targets(samples, labels, options), splits)
    if (targets.labels == UNLABELLED).all() and not targets.faults:
        if faults and not options.split:
            raise _no_labels(samples, labels, options)
        faults = {}
    faults |= split_faults | samples.faults

    rows = np.delete(np.arange(len(splits)), [*faults])
    splits, others = splits[rows], samples.columns.others
    cells = {key: [samples.cells[name][n] for n in rows] for key, name in others.items()}
    kept = [name for name in options.keep_columns if name in others]
    stored = {*labels, samples.columns.split, *(others[name] for name in kept)}
    dropped = tuple(name for name in samples.names if name not in stored)
    is_unsplit = not options.split and {*splits} == {TRAIN}
    doubts = [unused_column(name) for name in dropped if is_unsplit and is_named_for_splits(name)]
    label_note = f"labels from '{listed(labels)}'" if labels else ""
    return Source(
        format=samples.format,
        items=samples.items.take(rows) if faults else samples.items,
        **targets.take(rows).source_fields(),
        splits=splits_of_column(splits),
        input_bytes=samples.input_bytes,
        features={name: kept_values(cells[name]) for name in kept},
        columns={key: np.array([*map(as_text, column)], object) for key, column in cells.items()},
        dropped_columns=dropped,
        rejected=tuple(Skipped(samples.name_of(row), faults[row]) for row in sorted(faults)),
        warnings=(*samples.warnings, *doubts, *targets.table.warnings),
    ).with_detail(samples.note, label_note)


def _guessed_labels(samples: Samples, options: SourceOptions) -> tuple[str, ...]:
    names = samples.columns.candidates
    rows = ([*map(as_text, row)] for row in zip(*(samples.cells[n] for n in names), strict=True))
    return tuple(names[place] for place in guess_label_columns(names, rows, (), options.task))


def _targets(samples: Samples, labels: Sequence[str], options: SourceOptions) -> Targets:
    if pattern := options.label_pattern:
        names = [class_in_name(from_bytes(name), pattern) for name in samples.items.sources()]
        return from_values({"class": names}, None, options, samples.where, samples.name_of)
    if not labels:
        return Targets.none(len(samples.items))
    columns = {name: samples.cells[name] for name in labels}
    return from_values(columns, samples.class_names, options, samples.where, samples.name_of)


def _splits(samples: Samples, options: SourceOptions) -> tuple[Array, dict[int, str]]:
    """Each item's split, and why some items have none."""
    if column := samples.columns.split:
        cells = [*map(as_text, samples.cells[column])]
        meanings = splits_of_cells(column, set(cells))
        if options.split_column or any(map(usual_split, meanings.values())):
            splits = [meanings[cell] for cell in cells]
            faults = {row: why for row, split in enumerate(splits) if (why := split_fault(split))}
            return np.array(splits, object), faults
    return np.array(samples.splits, object), {}


def _no_labels(samples: Samples, labels: Sequence[str], options: SourceOptions) -> DataError:
    if pattern := options.label_pattern:
        return DataError(f"--label-pattern {pattern} fits no name, such as {samples.name_of(0)}")
    unlabelled = "To pack the images without labels, put test= before SOURCE."
    if labels or not samples.names:
        causes = [f"{samples.name_of(row)}: {why}" for row, why in [*samples.faults.items()][:5]]
        return DataError(f"{samples.where} holds images, but no labels", causes, unlabelled)
    return DataError(
        f"{samples.where}: no labels were found among: {listed(samples.names, 12)}",
        advice=f"Name them with --label-column, and --task if they are no classes. {unlabelled}",
    )
