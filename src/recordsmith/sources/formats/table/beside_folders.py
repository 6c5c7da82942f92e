"""What the lists in a tree of class folders add to it: splits, missing labels, or true ones."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.schema.record import UNLABELLED
from recordsmith.sources.advice import pack_command
from recordsmith.sources.formats.file_names import with_classes
from recordsmith.sources.formats.table.hints import hints
from recordsmith.sources.formats.table.listings import (
    Listing,
    by_split,
    find_listings,
    one_for_each_split,
)
from recordsmith.sources.formats.table.loading import load_table
from recordsmith.sources.formats.table.rows import BadRow
from recordsmith.sources.formats.table.search import from_listings, label_tables
from recordsmith.sources.source import Source
from recordsmith.sources.targets.class_names import tidy_labels
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import counted, listed

_UNLISTED = "images that no list names"

_Labels = dict[int, str]
"""The label cell of each item that a list names, by the item's number."""


def with_lists(walk: Walk, source: Source, top: str) -> Source:
    """`top` is the folder that holds the splits or classes."""
    listings = find_listings(walk)
    if true := _true_tables(walk, source, top, listings):
        return from_listings(walk, true, listings)
    used: list[Entry] = []
    for split, group in by_split(listings).items():
        if len(group) == 1 and (labelled := _with_labels(walk, source, top, split, group[0])):
            source, used = labelled, [*used, group[0].file]
    if parted := _with_splits(walk, source, top, chosen := one_for_each_split(listings)):
        source, used = parted, [one.file for one in chosen]
    # Folders such as images_part_1 and images_part_2 look just like classes.
    above = [f for f in walk.tables() if f.name.count("/") <= top.count("/") and f not in used]
    named = {one.file for one in listings if one.split}
    tables = [file for file in label_tables(walk, above)[:1] if file not in named]
    warnings = [
        f"the labels are the folders' names. To take them from {file.name}, give that as SOURCE: "
        + pack_command(walk.tree, [(None, file.name)])
        for file in tables
    ]
    warnings += hints(walk, [one for one in listings if one.file not in tables], used)
    return replace(source, warnings=(*warnings, *source.warnings))


def _true_tables(
    walk: Walk, source: Source, top: str, listings: Sequence[Listing]
) -> list[Listing]:
    """Tables that lie with the images, and show that their folders are mere batches."""
    metadata = [one for one in listings if _name(one).startswith("metadata.")]
    tables = one_for_each_split(listings) or metadata[:1]
    for one in tables:
        is_with_images = one in metadata or one.file.name.count("/") > top.count("/")
        names = [one.columns.names[place].lower() for place in one.columns.labels]
        if not (one.is_plain and is_with_images and names in (["label"], ["labels"], ["class"])):
            return []
    pairs = {
        (label, int(source.labels[number]))
        for one in tables
        for number, label in _read(walk, source, top, one)[0].items()
    }
    labels, folders = {label for label, _ in pairs}, {folder for _, folder in pairs}
    cut_across = len(pairs) > max(len(labels), len(folders))
    return tables if cut_across and labels.isdisjoint(source.classes.values()) else []


def _with_labels(walk: Walk, source: Source, top: str, split: str, one: Listing) -> Source | None:
    """For a split without class folders, if its list has the classes of the others."""
    part = source.splits.get(split)
    if part is None or (source.labels[part] != UNLABELLED).any() or len(one.columns.labels) != 1:
        return None
    cells, _ = _read(walk, source, top, one)
    known = {_plain(name): name for name in source.classes.values()}
    found = {_plain(cell) for cell in cells.values() if cell}
    is_same = len(found & known.keys()) * 2 > len(found)
    if one.columns.doubt or not is_same or len(cells) * 2 <= len(part):
        return None
    names = [""] * len(source.items)
    for number in part.tolist():
        names[number] = known.get(_plain(cell := cells.get(number, "")), cell)
    source = with_classes(source, names, f"{one.file.name} gives it no label", walk.options)
    return _with_detail(source, f"the labels of {split} from {one.file.name}")


def _with_splits(walk: Walk, source: Source, top: str, chosen: Sequence[Listing]) -> Source | None:
    """Where the tree has no splits of its own, and the lists share out most of it."""
    splits = [one.split or TRAIN for one in chosen]
    if walk.options.split or [*source.splits] != [TRAIN] or TRAIN not in splits or len(splits) < 2:
        return None
    read = [_read(walk, source, top, one) for one in chosen]
    parts = [np.array(sorted(cells), np.int64) for cells, _ in read]
    unlisted = np.setdiff1d(np.arange(len(source.items)), np.concatenate(parts))
    is_shared_out = sum(map(len, parts)) + len(unlisted) == len(source.items)
    if not (is_shared_out and all(map(len, parts)) and len(unlisted) * 2 < len(source.items)):
        return None
    files = listed(one.file.name for one in chosen)
    warnings = [
        f"{one.file.name} names {counted(missing, 'image')} that the folders lack"
        for one, (_, missing) in zip(chosen, read, strict=True)
        if missing
    ]
    pairs = {(cell, source.labels[n]) for cells, _ in read for n, cell in cells.items() if cell}
    if len(pairs) > min(len({pair[side] for pair in pairs}) for side in (0, 1)):
        command = pack_command(walk.tree, [(one.split, one.file.name) for one in chosen])
        warnings.append(f"the labels are the folders' names. To take those in {files}: {command}")
    rest = replace(source, splits=dict(zip(splits, parts, strict=True))).without(unlisted, "")
    rest = replace(
        rest,
        left_out=source.left_out,
        passed_over=source.passed_over | ({_UNLISTED: len(unlisted)} if len(unlisted) else {}),
        warnings=(*source.warnings, *warnings),
    )
    return _with_detail(rest, f"the splits from {files}")


def _read(walk: Walk, source: Source, top: str, one: Listing) -> tuple[_Labels, int]:
    """And the count of the rows that name no item. A faulty list names none, and is pointed out."""
    try:
        table = load_table(walk.tree, one.file, walk.options, "test")  # It may lack labels.
    except DataError:
        return {}, 0
    hidden = top if walk.tree.is_archive else ""
    numbers = {hidden + name: number for number, name in enumerate(source.names())}
    tidy = tidy_labels({"".join(row.labels) for row in table.rows})
    cells, missing = {}, 0
    for row in table.rows:
        try:
            cells[numbers[table.finder.find(row.path)[0]]] = tidy["".join(row.labels)]
        except (BadRow, KeyError):
            missing += 1
    return cells if one.columns.labels else dict.fromkeys(cells, ""), missing


def _with_detail(source: Source, detail: str) -> Source:
    return replace(source, detail=", ".join(filter(None, [source.detail, detail])))


def _plain(name: str) -> str:
    """The folder 00012 is the class 12."""
    return name.lstrip("0") or "0" if name.isdigit() else name


def _name(listing: Listing) -> str:
    return posixpath.basename(listing.file.name).lower()
