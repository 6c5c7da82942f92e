"""One table's file to its rows, and to the place of their images."""

import posixpath
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError, UsageError
from recordsmith.images.identify import HEAD_BYTES, describe
from recordsmith.sources.formats.folders.names import is_no_class
from recordsmith.sources.formats.label_pattern import class_in_name
from recordsmith.sources.formats.table.column_names import kept_columns
from recordsmith.sources.formats.table.finder import Finder
from recordsmith.sources.formats.table.header import find_columns, no_columns, other_columns
from recordsmith.sources.formats.table.places import locate
from recordsmith.sources.formats.table.rows import (
    BadRow,
    Row,
    TableColumns,
    read_rows,
)
from recordsmith.sources.formats.table.split_columns import (
    merged_splits,
    splits_of_rows,
    unused_splits,
)
from recordsmith.sources.paths import common_folder, folder_of
from recordsmith.sources.source import SourceOptions
from recordsmith.sources.tree.files import Tree, folder_tree
from recordsmith.sources.tree.opening import open_tree
from recordsmith.sources.walk import is_submission
from recordsmith.storage import Entry
from recordsmith.text import from_os_name, listed


class Table(NamedTuple):
    where: str
    rows: list[Row]
    label_names: list[str]
    other_names: list[str]
    """Of each row's `others`."""
    dropped: list[str]
    finder: Finder
    path: str
    """Its own, in the finder's tree."""
    root: str
    """The folder in the finder's tree that holds both the table and its images."""
    detail: str
    warnings: list[str]


def load_table(
    tree: Tree, file: Entry, options: SourceOptions, split: str | None, *, is_alone: bool = False
) -> Table:
    """`is_alone`: the file is the SOURCE, and `tree` is merely its folder."""
    where, content = tree.shown(file.name), tree.reader.read([file])[0]
    text = options.texts.decode(content, where)
    own = replace(options, split=split)
    if (columns := find_columns(text, own)) is None:
        if (what := describe(content[:HEAD_BYTES])) not in (None, "text"):
            options.texts.doubts.clear()  # No encoding would help.
            raise DataError(f"{where} is {what}, not a label table")
        raise no_columns(text, where, options)
    is_bare = columns.is_bare
    pattern = None if options.label_column else options.label_pattern
    warnings = [f"{file.name} {columns.doubt}"] if columns.doubt and not pattern else []
    if columns.labels and is_submission(file.name) and split not in (None, TRAIN):
        warnings = [f"the labels in {file.name} are taken as placeholders, and not stored"]
        columns = columns._replace(labels=())
    columns = columns._replace(labels=()) if pattern else columns

    kept = kept_columns(columns.names, own)
    others = other_columns(columns, (*options.columns, *kept), where)
    written = list(read_rows(text, columns, others.values(), where))
    splits = [split] * len(written) if split else splits_of_rows(written, columns)
    rows = [
        row._replace(path=row.path.replace("\\", "/"), split=name)
        for row, name in zip(written, splits, strict=True)
    ]
    if split is None and columns.split is None:
        warnings += unused_splits(text, columns, rows)
    finder, base = _find_images(_places(tree, file, options, is_alone), rows, where, own)
    root = common_folder([base, finder.folder])
    table = Table(
        where=where,
        rows=[row for row in rows if not row.may_be_comment or finder.has(row.path)],
        label_names=[columns.names[place] for place in columns.labels],
        other_names=list(others),
        dropped=_dropped(columns, [others[name] for name in kept]),
        finder=finder,
        path=base + posixpath.basename(file.name),
        root=root,
        detail=_detail(columns, finder, base, root),
        warnings=[*warnings, *merged_splits(written)],
    )
    if pattern:
        names = [class_in_name(path, pattern) for path in _paths(table)]
        return _labelled(table, names, "the files' names") if any(names) or not split else table
    if is_bare and any(names := _folder_classes(_paths(table), finder.folder, base)):
        return _labelled(table, names, "the folders' names")
    if not (columns.labels or split):
        raise DataError(
            f"{where} names images, but no labels",
            advice="Give --label-pattern if their names hold the class. To pack them without "
            f"labels, name their split: test={where}",
        )
    return table


def _detail(columns: TableColumns, finder: Finder, base: str, root: str) -> str:
    """The columns that are used; and where the images lie, unless within the table's folder."""
    used = [columns.names[place] for place in columns.used]
    detail = f"{'columns' if len(used) > 1 else 'column'} {listed(used)}"
    if root == base and not finder.is_spread:
        return detail
    folder = posixpath.relpath(finder.folder or ".", base or ".")
    return f"{detail}, images in {'the folders below it' if folder == '.' else folder + '/'}"


def _dropped(columns: TableColumns, kept: Sequence[int]) -> list[str]:
    stored = {*columns.used, *kept}
    return [name for place, name in enumerate(columns.names) if name and place not in stored]


def _places(
    tree: Tree, file: Entry, options: SourceOptions, is_alone: bool
) -> Iterator[tuple[Tree, str]]:
    """Each tree that may hold the images, and the table's path in it."""
    if options.images:
        images, lone = open_tree(options.images, options.scratch, options.max_bytes, "--images")
        if lone:
            raise UsageError(f"--images {options.images} is neither a folder nor an archive")
        yield images, posixpath.basename(file.name)
        return
    yield from trees_around(tree, file) if is_alone else [(tree, file.name)]


def trees_around(tree: Tree, file: Entry) -> Iterator[tuple[Tree, str]]:
    """The folder of a lone file and the one above, each with the file's path in it."""
    yield tree, file.name
    above, name = storage.split(storage.absolute(tree.location).rstrip("/"))
    if name and not above.endswith("://"):
        yield folder_tree(above), f"{from_os_name(name)}/{file.name}"


def _find_images(
    places: Iterator[tuple[Tree, str]], rows: Sequence[Row], where: str, options: SourceOptions
) -> tuple[Finder, str]:
    """And the table's own folder, in the finder's tree."""
    rows = [row for row in rows if not row.may_be_comment] or rows
    paths = [row.path for row in rows]
    tree, table = next(places)
    base = folder_of(table)
    finder = Finder(tree, options).starting_at(base)
    if found := locate(finder, paths, table, options.split):
        return found, base
    if not rows or any(map(finder.has, paths)):
        return finder, base
    with suppress(PermissionError):  # The folder above was not asked for.
        for tree, table in places:
            if found := locate(Finder(tree, options), paths, table, options.split):
                return found, folder_of(table)
    raise DataError(
        f"{where}: none of its images can be found. Line {rows[0].line}, {paths[0]}: "
        f"{finder.complaint(paths[0])}",
        advice="Give their folder with --images, or check --path-column.",
    )


def _paths(table: Table) -> Iterator[str]:
    """Each row's file; a missing one still names a class, so that skipping it shifts no label."""
    for row in table.rows:
        try:
            yield table.finder.find(row.path)[0]
        except BadRow:
            yield table.finder.folder + row.path


def _folder_classes(paths: Iterator[str], start: str, base: str) -> list[str]:
    """The innermost folders that mean something: 'cat' in 'train/cat/images/1.jpg'."""
    folders = [path.removeprefix(start).split("/")[:-1] for path in paths]
    classes = {name for name in {*chain(*folders)} if name and not is_no_class(name)}
    meant = [[name for name in parts if name in classes] for parts in folders]
    if len({len(parts) for parts in meant} - {0}) > 1:  # 'c/church/indoor' beside 'b/bar'.
        return ["/".join(parts) for parts in meant]
    for level in range(1, max(map(len, folders), default=0) + 1):
        names = [parts[-level] if len(parts) >= level else "" for parts in folders]
        distinct = set(names) - {""}
        # A lone folder beside the list is only where the images are kept.
        if not all(map(is_no_class, distinct)) and (len(distinct) > 1 or start != base):
            return names
    return []


def _labelled(table: Table, names: Sequence[str], origin: str) -> Table:
    rows = [row._replace(labels=(name,)) for row, name in zip(table.rows, names, strict=True)]
    return table._replace(
        rows=rows, label_names=["class"], detail=f"{table.detail}, classes from {origin}"
    )
