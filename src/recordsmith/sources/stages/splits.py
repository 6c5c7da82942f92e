"""Settles the split of each row: by a column, by lists, or by the name of its source."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import (
    TRAIN,
    in_split_order,
    is_split_name,
    split_within,
    splits_of_words,
    usual_split,
)
from recordsmith.sources.context import Context
from recordsmith.sources.rows import Rows, SplitLists, column_of, repeated
from recordsmith.sources.source import IN_NO_SPLIT
from recordsmith.sources.tables.cells import as_boolean, as_text, is_missing
from recordsmith.sources.tables.columns import SPLIT_FLAG_NAME
from recordsmith.text import from_bytes, listed

UNPLACED = ""
"""A row that no list names has this for its split."""


def own_splits(rows: Rows) -> set[str]:
    """Return the splits that hold a sound row."""
    sound = np.delete(rows.splits, [*rows.faults]) if rows.faults else rows.splits
    return set(sound.tolist()) - {UNPLACED}


def by_column(rows: Rows, context: Context) -> Rows:
    """Take the splits from the split column. A row without such a cell keeps its own."""
    if (column := rows.split_column) is None:
        return rows
    values = rows.columns[column].tolist()
    # An image that a joined table of splits does not name must not slip into train.
    needs_cell = column in context.added_columns and set(rows.splits) == {TRAIN}
    cells = {row: as_text(v) for row, v in enumerate(values) if needs_cell or v is not None}
    if column == rows.path_column:
        meanings = {cell: split_in_path(cell) or "" for cell in set(cells.values())}
    else:
        # The words of a torn row must not hide that the others are yes and no.
        sound = {cell for row, cell in cells.items() if row not in rows.faults}
        meanings = splits_of_cells(column, sound)
    splits, faults = rows.splits.copy(), {}
    for row, cell in cells.items():
        split = meanings.get(cell, TRAIN)
        if not is_split_name(split):
            faults[row] = f"'{split}' is no name for a split" if split else "has no split"
        # A file for val that was drawn from train's rows often still says 'train'.
        elif split != TRAIN or context.options.split_column:
            splits[row] = split
    return replace(rows, splits=splits).with_faults({} if context.given_split else faults)


def splits_of_cells(column: str, cells: Collection[str]) -> dict[str, str]:
    """Return the split that each cell means. In 'is_valid', no is train; in 'is_train', test."""
    flag = re.fullmatch(SPLIT_FLAG_NAME, column.lower())
    answers = {cell: as_boolean(cell) for cell in cells if not is_missing(cell)}
    if not flag or None in answers.values():
        words = {cell: unicodedata.normalize("NFKC", cell).lower() for cell in cells}
        usual = splits_of_words([word.rstrip(".").strip() for word in words.values()])
        return {cell: split or words[cell] for cell, split in zip(words, usual, strict=True)}
    named = usual_split(flag["split"]) or TRAIN
    other = "test" if named == TRAIN else TRAIN
    splits = {cell: named if is_yes else other for cell, is_yes in answers.items()}
    return dict.fromkeys(cells, "") | splits


def numbered_splits(cells: Collection[str]) -> dict[str, str] | None:
    """Read 0, 1 and 2 as train, val and test. Folds are numbered too, but are of one size."""
    counts = Counter(cells)
    are_splits = counts.keys() == {"0", "1", "2"} and counts["0"] * 2 > len(cells)
    return {"0": TRAIN, "1": "val", "2": "test"} if are_splits else None


def split_in_path(path: str) -> str | None:
    """Return the split in a path's folders, as in 'data/val/1.jpg', or else as in 'val_1.jpg'."""
    *folders, name = re.split(r"[/\\]", path)
    named = (split for test in (usual_split, split_within) for split in map(test, folders))
    return next(filter(None, named), None) or split_within(name)


def by_lists(rows: Rows, lists: SplitLists, context: Context) -> Rows:
    """Give an image a row for each list that names it. Without a list for train, the rest stay."""
    named = defaultdict(list)
    for split, paths in lists.members.items():
        for path in dict.fromkeys(paths):
            named[path].append(split)
    # A row whose image is missing is a fault, whether or not a list names it.
    needs_list = (rows.items.sizes() > 0) & (TRAIN in lists.members)
    others = np.where(needs_list, UNPLACED, rows.splits)
    splits = [named.get(path) or [other] for path, other in zip(rows.paths, others, strict=True)]
    splits = [some[:1] if row in rows.faults else some for row, some in enumerate(splits)]
    rows = rows.take(np.repeat(np.arange(len(rows)), [*map(len, splits)]))
    rows = replace(rows, splits=column_of([*chain.from_iterable(splits)]), lists=lists)
    context.describe(f"the splits from {listed(lists.files)}")
    context.warn(*lists.warnings)
    is_unplaced = rows.splits == UNPLACED
    names = map(from_bytes, rows.items.take(np.flatnonzero(is_unplaced)).sources())
    rows = replace(rows, left_out=(*rows.left_out, *(Skipped(n, IN_NO_SPLIT) for n in names)))
    # The rows of a table stay for now, so that a class without listed images keeps its label.
    return rows.take(np.flatnonzero(~is_unplaced)) if rows.annotated_task else rows


def as_named(splits: Collection[str], location: str, context: Context) -> str | None:
    """Return the one split that all of a source with these `splits` goes to, if there is one."""
    if context.given_split and len(splits) > 1:
        context.warn(
            f"all of {location} goes to {context.given_split}, though it has the splits "
            f"{listed(in_split_order(splits))}"
        )
    return context.given_split or (context.named_split if {*splits} <= {TRAIN} else None)


def in_one_split(rows: Rows, split: str) -> Rows:
    splits = repeated([split], [len(rows)])
    splits[rows.splits == UNPLACED] = UNPLACED
    return replace(rows, splits=splits)
