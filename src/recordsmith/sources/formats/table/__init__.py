"""Reads label tables and lists, which give each image's path, labels, and perhaps split."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.images.identify import HEAD_BYTES, describe, has_picture_extension
from recordsmith.options import DETECTION, REGRESSION
from recordsmith.sources.advice import pack_command
from recordsmith.sources.context import Context
from recordsmith.sources.detect.box_columns import find_box_columns, has_one_class_each
from recordsmith.sources.detect.claims import Claim, Rank, Search, names_of, refusal
from recordsmith.sources.detect.columns import ColumnHints, find_columns, no_columns
from recordsmith.sources.detect.folders import find_layout
from recordsmith.sources.detect.listings import (
    ImageList,
    find_listings,
    label_tables,
    one_for_each_split,
    read_heads,
    top_tables,
)
from recordsmith.sources.detect.lists import labels_in
from recordsmith.sources.detect.masks import has_masks
from recordsmith.sources.formats.table.reading import LabelTable, read
from recordsmith.sources.paths import stem_of
from recordsmith.sources.registry import LISTS, is_parquet
from recordsmith.sources.rows import ImagePlace, Rows
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.sources.tables.cells import is_number
from recordsmith.sources.tables.table import first_rows
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.vocabulary import is_submission
from recordsmith.sources.weighing.unused_lists import list_hints
from recordsmith.storage import Entry
from recordsmith.text import listed
from recordsmith.textfile import decode_text

_Files = Sequence[tuple[Entry, str | None]]
"""Each file comes with the split that its rows are in, or None if its name does not count."""


def claims(search: Search) -> Iterator[Claim]:
    if search.file:
        yield from _of_one_file(search, search.file)
    elif search.has_pictures or search.options.images or not search.is_auto:
        yield from _of_a_tree(search)


def _of_one_file(search: Search, file: Entry) -> Iterator[Claim]:
    if is_parquet(file.name):
        if file.name.lower().endswith(LISTS) and read_heads(search, [file])[0]:
            yield _claim(search, Rank.OTHER_TABLE, [(file, None)])
        return
    if file.name.lower().endswith(LISTS) or not search.is_auto:
        yield _for_one_box_each(search, file) or _claim(search, Rank.OTHER_TABLE, [(file, None)])
        return
    head = search.tree.reader.read([file], HEAD_BYTES)[0]
    if describe(head) == "text" or head[:2] in (b"\xff\xfe", b"\xfe\xff"):
        yield _claim(search, Rank.ONE_FOLDER, [(file, None)])  # A pale image begins like text.


def _of_a_tree(search: Search) -> Iterator[Claim]:
    assert search.inventory
    listings = [] if search.options.images else search.once(find_listings)
    if overruling := _overruling_folders(search, listings):
        yield _claim(search, Rank.BEYOND_DOUBT, [(one.file, one.split) for one in overruling])
        return
    files = [*search.once(label_tables)] if search.is_auto else top_tables(search.inventory)
    rank = Rank.LABEL_TABLE if _give_classes(search, files, listings) else Rank.OTHER_TABLE
    if len(files) == 1:
        if not _names_masks(search, files[0]):
            yield _for_one_box_each(search, files[0]) or _claim(search, rank, [(files[0], None)])
    elif chosen := _plain_lists(listings, search.context):
        if not _names_masks(search, chosen[0].file):
            yield _claim(search, rank, [(one.file, one.split) for one in chosen])
    elif set(files) - {one.file for one in listings if one.has_boxes}:
        error = DataError(
            f"{search.tree.location} holds several label tables: {listed(f.name for f in files)}",
            list(list_hints(search, listings)),
            advice="Give one as SOURCE, or one for each split as SPLIT=SOURCE.",
        )
        yield refusal(rank, error)


def _claim(search: Search, rank: Rank, files: _Files) -> Claim:
    return Claim(rank, partial(_read, search, files), names_of(file for file, _ in files))


def _has_boxes(search: Search, file: Entry) -> bool:
    return find_box_columns(read_heads(search, [file])[0], search.options) is not None


def _for_one_box_each(search: Search, file: Entry) -> Claim | None:
    """Claim a table in which each image has one box and one class, which serves two tasks."""
    options, where = search.options, search.tree.shown(file.name)
    if options.task == DETECTION or not _has_boxes(search, file):
        return None
    text = decode_text(search.tree.reader.read([file])[0], options.text_encoding)
    if not has_one_class_each(text, where, options):
        return None
    if options.given_task or options.label_pattern:
        return _claim(search, Rank.LABEL_TABLE, [(file, None)])
    error = DataError(
        f"{where} gives each image one box and one class, so it can be read in more than one way",
        advice="To pack the boxes, give --task detection. To pack only the classes, give --task "
        "classification.",
    )
    return refusal(Rank.LABEL_TABLE, error)


def _give_classes(search: Search, files: list[Entry], listings: Sequence[ImageList]) -> bool:
    """Return whether these tables give the images classes so plainly that they go before boxes."""
    plain = [file for file in files if not _has_boxes(search, file)]
    # A header such as 'id,class' is that of a label table, until its ids name no images.
    name_images = any(one.file in plain and one.images is not None for one in listings)
    return bool(plain and search.options.images) or name_images


def _plain_lists(listings: Sequence[ImageList], context: Context) -> list[ImageList]:
    """Return a list for each split, or else the only list. That of train must have labels."""
    usable = [one for one in listings if one.is_usable]
    usable = [one for one in usable if not one.is_split_table] or usable
    chosen = one_for_each_split(usable) if len(usable) > 1 else usable
    labelled = [one.split for one in chosen if one.columns.labels]
    is_enough = TRAIN in labelled or labelled == [None] or (context.split and len(chosen) == 1)
    return chosen if is_enough and all(one.is_plain for one in chosen) else []


def _names_masks(search: Search, file: Entry) -> bool:
    """Return whether what stands in place of the labels is the paths of masks."""
    if not (search.is_auto and search.options.task == "auto" and search.once(has_masks)):
        return False
    (text,) = read_heads(search, [file])
    columns = find_columns(text, ColumnHints.of(search.context, labels_optional=True))
    if columns is None:
        return False
    cells = [row[n] for row in first_rows(text, columns) for n in columns.labels if n < len(row)]
    return bool(cells) and all(map(has_picture_extension, cells))


def _overruling_folders(search: Search, listings: Sequence[ImageList]) -> list[ImageList]:
    """Return the tables that lie with the images, and show that their folders are mere batches."""
    metadata = [one for one in listings if stem_of(one.file.name).lower() == "metadata"]
    tables, layout = one_for_each_split(listings) or metadata[:1], None
    with suppress(DataError):
        layout = search.once(find_layout) if tables and search.is_auto else None
    if layout is None:
        return []
    for one in tables:
        is_with_images = one in metadata or one.file.name.count("/") > layout.top.path.count("/")
        names = [one.columns.names[place].lower() for place in one.columns.labels]
        if not (one.is_plain and is_with_images and names in (["label"], ["labels"], ["class"])):
            return []
    folders = {path: group.name for group in layout.groups for path in group.node.picture_names()}
    index = ImageIndex([*folders])
    found = (pair for one in tables for pair in labels_in(search, one, index).items())
    pairs = {(label, folders[index.paths[number]]) for number, label in found}
    labels, classes = {label for label, _ in pairs}, {folder for _, folder in pairs}
    cut_across = len(pairs) > max(len(labels), len(classes))
    return tables if cut_across and labels.isdisjoint(folders.values()) else []


def _read(search: Search, files: _Files, context: Context) -> Rows:
    tables = [_table(search, file, split, context) for file, split in files]
    images = context.given_images()
    own = ImagePlace(search.tree, None if search.file else search.tree, search.inventory)
    rows = read(tables, ImagePlace(search.tree, images) if images else own, context)
    used = [tables[0].columns.names[place] for place in tables[0].columns.used]
    where = f" in {listed(t.file.name for t in tables)}" if files[0][1] or len(files) > 1 else ""
    context.describe(f"{'columns' if len(used) > 1 else 'column'} {listed(used)}{where}")
    context.doubt(*_only_in_train(search.tree, tables))
    return rows


def _table(search: Search, file: Entry, split: str | None, context: Context) -> LabelTable:
    """Find the columns in the whole text, since the first lines may not show them."""
    where = search.tree.shown(file.name)
    is_held_out = (context.split or split) not in (None, TRAIN)
    hints = ColumnHints.of(context, labels_optional=is_held_out)
    what = describe(search.tree.reader.read([file], HEAD_BYTES)[0])
    if what not in (None, "text") and find_columns(read_heads(search, [file])[0], hints) is None:
        raise DataError(f"{where} is {what}, not a label table")
    text = context.text(search.tree, file)
    if (columns := find_columns(text, hints)) is None:
        raise no_columns(text, where, hints)
    by_pattern, is_bare = hints.has_labels_elsewhere and not hints.labels, columns.is_bare
    if columns.labels and is_submission(file.name) and is_held_out:
        context.warn(f"the labels in {file.name} are taken as placeholders, and not stored")
        columns = columns._replace(labels=())
    elif by_pattern:
        columns = columns._replace(labels=())
    elif columns.doubt:
        context.warn(f"{file.name} {columns.doubt}")
    return LabelTable(file, where, split, text, columns, is_bare and not by_pattern)


def _only_in_train(tree: Tree, tables: Sequence[LabelTable]) -> Iterator[str]:
    """Yield a hint for each column that only train's table has, as a competition's target is."""
    by_split = {table.split: table for table in tables}
    if {TRAIN, "test"} <= by_split.keys() and (train := by_split[TRAIN].columns).is_guessed:
        shared, rows = (
            {"", *by_split["test"].columns.names},
            first_rows(by_split[TRAIN].text, train),
        )
        sources = [(table.split, table.file.name) for table in tables]
        for place in (place for place in train.unused if train.names[place] not in shared):
            are_numbers = all(is_number(row[place]) for row in rows if len(row) > place)
            task = ["--task", REGRESSION] if are_numbers else []
            command = pack_command(tree, sources, "--label-column", train.names[place], *task)
            yield f"only the table of train has {train.names[place]}. To predict it: {command}"
