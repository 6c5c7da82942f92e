"""Tells a label table from other files, and chooses among those of a tree."""

import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.formats.cifar.reading import is_binary_batch
from recordsmith.sources.formats.mask_signs import beside_masks
from recordsmith.sources.formats.table import listings
from recordsmith.sources.formats.table.header import find_columns
from recordsmith.sources.formats.table.hints import hints
from recordsmith.sources.formats.table.listings import Listing
from recordsmith.sources.formats.table.loading import Table, load_table
from recordsmith.sources.formats.table.pixels import pixel_table, read_pixel_tables
from recordsmith.sources.formats.table.reading import read_tables
from recordsmith.sources.formats.table.rows import TableColumns
from recordsmith.sources.formats.table.split_lists import read_listing, with_splits
from recordsmith.sources.formats.unread_splits import unread_splits
from recordsmith.sources.source import UNLISTED, Source, SourceOptions
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.walk import LIST_EXTENSIONS, Walk
from recordsmith.storage import Entry
from recordsmith.text import listed


def from_file(tree: Tree, file: Entry, options: SourceOptions) -> Source | None:
    if options.format != "csv" and not _is_table(tree, file):
        return None
    if table := pixel_table(tree, file, options):
        return read_pixel_tables(tree, [table], options)
    labels = load_table(tree, file, options, options.split, is_alone=True)
    return _with_lists_beside(read_tables([labels], options), labels, options)


def _with_lists_beside(source: Source, table: Table, options: SourceOptions) -> Source:
    """A table of all the labels may leave the splits to other files."""
    is_for_all = listings.split_named(table.path) is None and [*source.splits] == [TRAIN]
    if options.split or options.images or not is_for_all:
        return source
    found = listings.listings_beside(table.finder, table.path, source.names(), options)
    # Lists with labels of their own are sources themselves, and the user chose another.
    source, used = with_splits(source, [one for one in found if not one.columns.labels], options)
    held_out = [one for one in found if one.is_split_table or one.split not in (None, TRAIN)]
    if used or not (unused := [o for o in held_out if read_listing(o, source, options).rows]):
        return source
    warning = (
        f"all of {table.where} is packed as train, with the images of "
        f"{listed(posixpath.basename(one.file.name) for one in unused)}. To keep those apart, give "
        "a table for each split as SPLIT=SOURCE, or add a column 'split'"
    )
    return source.with_warnings(warning)


def from_tree(walk: Walk) -> Source | None:
    source = _by_its_tables(walk)
    return source and beside_masks(walk, source)


def _by_its_tables(walk: Walk) -> Source | None:
    files, options = walk.tables(), walk.options
    if options.format == "csv" and (source := pixels_from_tree(walk)):
        return source
    if options.format == "auto":
        files = [*label_tables(walk, files)]
    found = listings.find_listings(walk) if walk.root.has_pictures and not options.images else []
    if len(files) == 1:
        return _read(walk, [load_table(walk.tree, files[0], options, options.split)], files, found)
    if plain := _plain_ones(found, options):
        return from_listings(walk, plain, found)
    if set(files) - {one.file for one in found if one.has_boxes}:
        raise DataError(
            f"{walk.tree.location} holds several label tables: {listed(f.name for f in files)}",
            list(hints(walk, found)),
            advice="Give one as SOURCE, or one for each split as SPLIT=SOURCE.",
        )
    return None


def pixels_from_tree(walk: Walk) -> Source | None:
    """The last resort, since a download may have the same images as IDX files too."""
    tables = [table for f in walk.tables() if (table := pixel_table(walk.tree, f, walk.options))]
    return read_pixel_tables(walk.tree, tables, walk.options) if tables else None


def from_listings(walk: Walk, chosen: Sequence[Listing], found: Sequence[Listing]) -> Source:
    options, files = walk.options, [one.file for one in chosen]
    tables = [load_table(walk.tree, o.file, options, options.split or o.split) for o in chosen]
    source = _read(walk, tables, files, found)
    detail = f"{source.detail} in {listed(file.name for file in files)}"
    return replace(source, detail=detail, warnings=(*_withheld(chosen), *source.warnings))


def _withheld(chosen: Sequence[Listing]) -> Iterator[str]:
    """A competition's test table has every column but the one to predict."""
    columns = {one.split: one.columns for one in chosen}
    if {TRAIN, "test"} <= columns.keys() and (train := columns[TRAIN]).is_guessed:
        others = (name for place, name in enumerate(train.names) if place not in train.used)
        if names := [name for name in others if name and name not in columns["test"].names]:
            yield (
                f"only the table of train has {listed(names)}. If that is what to predict, name it "
                "with --label-column, and for numbers give --task regression"
            )


def label_tables(walk: Walk, files: list[Entry]) -> dict[Entry, TableColumns]:
    """Those of the files that have a path and a label column."""
    texts = listings.read_heads(walk.tree, files, walk.options)
    found = zip(files, (find_columns(text, walk.options) for text in texts), strict=True)
    tables = {file: columns for file, columns in found if columns and _is_label_table(columns)}
    # Beside a table that names its labels, columns of 0 and 1 are further facts.
    return {file: columns for file, columns in tables.items() if not columns.is_guessed} or tables


def _is_label_table(columns: TableColumns) -> bool:
    """Without a header, any table of numbers could be one. Only its images can tell."""
    is_sure = columns.line > 0 or not columns.is_guessed
    return bool(columns.labels) and is_sure and not listings.is_findings(columns)


def _plain_ones(found: Sequence[Listing], options: SourceOptions) -> list[Listing]:
    """A list for each split, or else the only list; and that of train must have labels."""
    usable = [one for one in found if one.is_usable]
    usable = [one for one in usable if not one.is_split_table] or usable
    chosen = listings.one_for_each_split(usable) if len(usable) > 1 else usable
    labelled = [one.split for one in chosen if one.columns.labels]
    is_enough = TRAIN in labelled or labelled == [None] or (options.split and len(chosen) == 1)
    return chosen if is_enough and all(one.is_plain for one in chosen) else []


def _read(
    walk: Walk, tables: Sequence[Table], files: Sequence[Entry], found: Sequence[Listing]
) -> Source:
    options = walk.options
    source = read_tables(tables, options)
    unlisted = walk.root.picture_count - len(source.items) * (len(options.stack_channels) or 1)
    if unlisted > 0 and not options.images:
        source = replace(source, passed_over={UNLISTED: unlisted})
    source, for_splits = with_splits(source, [o for o in found if o.file not in files], options)
    used = [*files, *(one.file for one in for_splits)]
    warnings = (*hints(walk, found, used), *source.warnings, *unread_splits(walk, source))
    return replace(source, warnings=warnings)


def _is_table(tree: Tree, file: Entry) -> bool:
    if file.name.lower().endswith(LIST_EXTENSIONS):
        return True
    head = tree.reader.read([file], HEAD_BYTES)[0]
    is_text = describe(head) == "text" or head[:2] in (b"\xff\xfe", b"\xfe\xff")
    return is_text and not is_binary_batch(file)
