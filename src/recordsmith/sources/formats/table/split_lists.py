"""Shares out a source that has its labels, but no splits, by the lists that lie with it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.naming import TRAIN, in_split_order, is_split_name
from recordsmith.errors import DataError
from recordsmith.sources.advice import pack_command
from recordsmith.sources.formats.table.listings import Listing, one_for_each_split
from recordsmith.sources.formats.table.rows import BadRow, Row, read_rows
from recordsmith.sources.formats.table.split_columns import splits_of_rows
from recordsmith.sources.items import FileItems
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.targets.class_names import tidy_labels
from recordsmith.text import counted, listed

_UNLISTED = "images that no list names"
_BY_NUMBER = {"0": TRAIN, "1": "val", "2": "test"}


class Listed(NamedTuple):
    """What a list says of a source."""

    listing: Listing
    rows: dict[int, Row]
    """By the numbers of the items that they name."""
    missing: int
    """How many rows name no item."""

    def labels(self) -> dict[int, str]:
        cells = {number: "".join(row.labels) for number, row in self.rows.items()}
        tidy = tidy_labels({*cells.values()})
        return {number: tidy[cell] for number, cell in cells.items()}


def read_listing(listing: Listing, source: Source, options: SourceOptions) -> Listed:
    """A faulty list names no item, and is pointed out as unused."""
    finder, items = listing.finder, source.items
    if finder is None or not isinstance(items, FileItems):
        return Listed(listing, {}, 0)
    where = finder.tree.shown(listing.file.name)
    try:
        text = options.texts.decode(finder.tree.reader.read([listing.file])[0], where)
        written = [*read_rows(text, listing.columns, (), where)]
    except DataError:
        return Listed(listing, {}, 0)
    numbers = {name: number for number, name in enumerate(items.stack_names or items.files.names)}
    rows, missing = {}, 0
    for row in written:
        try:
            rows[numbers[finder.find(row.path.replace("\\", "/"))[0]]] = row
        except (BadRow, KeyError):
            missing += not row.may_be_comment
    return Listed(listing, rows, missing)


def with_splits(
    source: Source, listings: Sequence[Listing], options: SourceOptions
) -> tuple[Source, list[Listing]]:
    """The source and the lists that were used. They must share out most of it, and not overlap."""
    if options.split or [*source.splits] != [TRAIN]:
        return source, []
    tables = [one for one in listings if one.is_split_table]
    chosen = one_for_each_split(listings) or (tables if len(tables) == 1 else [])
    read = [read_listing(one, source, options) for one in chosen]
    parts, notes = _parts(read)
    rest = np.setdiff1d(np.arange(len(source.items)), [n for part in parts.values() for n in part])
    if sum(map(len, parts.values())) + len(rest) != len(source.items):
        return source, []
    if parts and TRAIN not in parts and _leave_train(read):
        parts[TRAIN], rest = rest.tolist(), rest[:0]
    is_whole = all(parts.values()) and len(rest) * 2 < len(source.items)
    if not (is_whole and TRAIN in parts and len(parts) > 1):
        return source, []
    splits = {name: np.array(sorted(parts[name]), np.int64) for name in in_split_order(parts)}
    passed_over = source.passed_over | ({_UNLISTED: len(rest)} if len(rest) else {})
    parted = replace(source, splits=splits, passed_over=passed_over).dropping(rest)
    parted = parted.with_warnings(*notes, *_differences(source, read))
    return parted.with_detail(f"the splits from {listed(o.file.name for o in chosen)}"), chosen


def _parts(read: Sequence[Listed]) -> tuple[dict[str, list[int]], list[str]]:
    """The items of each split, and what was assumed."""
    if not (read and read[0].listing.is_split_table):
        return {one.listing.split or TRAIN: [*one.rows] for one in read}, []
    listing, rows = read[0].listing, read[0].rows
    parts = defaultdict(list)
    for number, split in zip(rows, splits_of_rows([*rows.values()], listing.columns), strict=True):
        parts[split].append(number)
    # Folds are numbered too, but are of one size.
    if parts.keys() == _BY_NUMBER.keys() and len(parts["0"]) * 2 > len(rows):
        note = f"the splits 0, 1 and 2 in {listing.file.name} are taken as train, val and test"
        return {_BY_NUMBER[name]: part for name, part in parts.items()}, [note]
    return (dict(parts) if all(map(is_split_name, parts)) else {}), []


def _leave_train(read: Sequence[Listed]) -> bool:
    """Whether the lists name only the held-out images, so that all the others are train.

    Bare numbers do not show that: they may be the ids of test images that are absent.
    """
    are_numbers = all(row.path.isdigit() for one in read for row in one.rows.values())
    return not (are_numbers or any(one.missing or one.listing.is_split_table for one in read))


def _differences(source: Source, read: Sequence[Listed]) -> Iterator[str]:
    for listing, _, missing in read:
        if missing:
            yield f"{listing.file.name} names {counted(missing, 'image')} that the source lacks"
    pairs = {(cell, source.labels[n]) for one in read for n, cell in one.labels().items() if cell}
    finder = read[0].listing.finder
    cells, labels = {cell for cell, _ in pairs}, {label for _, label in pairs}
    if finder and len(pairs) > min(len(cells), len(labels)):  # They do not match one to one.
        lists = [(one.listing.split, one.listing.file.name) for one in read]
        yield (
            f"{listed(name for _, name in lists)} gave only the splits. To take the labels from "
            f"there too: {pack_command(finder.tree, lists)}"
        )
