"""What the lists in a tree of class folders add to it: splits, missing labels, or all labels."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.advice import pack_command
from recordsmith.sources.formats.label_pattern import with_classes
from recordsmith.sources.formats.table.hints import hints
from recordsmith.sources.formats.table.listings import (
    Listing,
    by_split,
    find_listings,
    has_box_columns,
    one_for_each_split,
)
from recordsmith.sources.formats.table.rows import TableColumns
from recordsmith.sources.formats.table.search import from_listings, label_tables
from recordsmith.sources.formats.table.split_lists import read_listing, with_splits
from recordsmith.sources.source import Source
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry


def with_lists(walk: Walk, source: Source, top: str) -> Source:
    """`top` is the folder that holds the splits or classes."""
    listings = find_listings(walk)
    if tables_of_labels := _overruling_tables(walk, source, top, listings):
        return from_listings(walk, tables_of_labels, listings)
    used: list[Entry] = []
    for split, group in by_split(listings).items():
        if len(group) == 1 and (labelled := _with_labels(walk, source, split, group[0])):
            source, used = labelled, [*used, group[0].file]
    source, for_splits = with_splits(source, listings, walk.options)
    used += [one.file for one in for_splits]
    # Folders such as images_part_1 and images_part_2 look just like classes.
    above = [f for f in walk.tables() if f.name.count("/") <= top.count("/") and f not in used]
    named = {one.file for one in listings if one.split}
    found = label_tables(walk, above)
    tables = [file for file in found if file not in named and not has_box_columns(found[file])][:1]
    warnings = [_offer(walk, file, found[file]) for file in tables]
    warnings += hints(walk, [one for one in listings if one.file not in tables], used)
    return replace(source, warnings=(*warnings, *source.warnings))


def _offer(walk: Walk, file: Entry, columns: TableColumns) -> str:
    what = "labels" if columns.split is None else "labels and splits"
    return (
        f"the {what} are the folders' names. To take them from {file.name}, give that as SOURCE: "
        + pack_command(walk.tree, [(None, file.name)])
    )


def _overruling_tables(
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
        for number, label in read_listing(one, source, walk.options).labels().items()
    }
    labels, folders = {label for label, _ in pairs}, {folder for _, folder in pairs}
    cut_across = len(pairs) > max(len(labels), len(folders))
    return tables if cut_across and labels.isdisjoint(source.classes.values()) else []


def _with_labels(walk: Walk, source: Source, split: str, one: Listing) -> Source | None:
    """For a split without class folders, if its list has the classes of the others."""
    part = source.splits.get(split)
    if part is None or (source.labels[part] != UNLABELLED).any() or len(one.columns.labels) != 1:
        return None
    cells = read_listing(one, source, walk.options).labels()
    known = {_plain(name): name for name in source.classes.values()}
    found = {_plain(cell) for cell in cells.values() if cell}
    is_same = len(found & known.keys()) * 2 > len(found)
    if one.columns.doubt or not is_same or len(cells) * 2 <= len(part):
        return None
    names = [""] * len(source.items)
    for number in part.tolist():
        cell = cells.get(number, "")
        names[number] = known.get(_plain(cell), cell)
    source = with_classes(source, names, f"{one.file.name} gives it no label", walk.options)
    return source.with_detail(f"the labels of {split} from {one.file.name}")


def _plain(name: str) -> str:
    """The folder 00012 is the class 12."""
    return (name.lstrip("0") or "0") if name.isdigit() else name


def _name(listing: Listing) -> str:
    return posixpath.basename(listing.file.name).lower()
