"""A table that gives each image's path, label and perhaps split."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from recordsmith import storage
from recordsmith.dataset.manifest import Skipped
from recordsmith.dataset.naming import TRAIN, in_split_order, is_split_name, usual_split
from recordsmith.dataset.record import UNLABELLED
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.sources.classes import composed, label_table
from recordsmith.sources.items import FileItems
from recordsmith.sources.source import Source, SourceOptions
from recordsmith.sources.stacks import group_stacks, without_extension
from recordsmith.sources.table_text import Columns, Row, read_rows
from recordsmith.sources.tree import Files, Tree
from recordsmith.storage import Entry

_NO_LABEL = ("", "-1", "n/a", "#n/a", "nan", "null")
_ROWS_TRIED = 20


class _BadRow(Exception):
    pass


def read_table(
    text: str, columns: Columns, where: str, tree: Tree, base: str, options: SourceOptions
) -> Source:
    """`base` is the folder in `tree` that the paths start from: '' or 'data/'."""
    rows = [_tidied(row) for row in read_rows(text, columns, where)]
    _refuse_several_labels(rows, columns, where, options)
    labelled = {row.split for row in rows if row.label} | {TRAIN}
    finder = _Finder(tree, options)
    folder = _images_folder(finder, rows, base, where)

    good: list[Row] = []
    files: dict[str, list[Entry]] = {}
    first_rows: dict[str, Row] = {}
    rejected = []
    for row in rows:
        try:
            _check_row(row, is_labelled=row.split in labelled)
            name, found = finder.find(folder, row.path)
            _check_once(first_rows.setdefault(name, row), row, where)
        except _BadRow as complaint:
            source = _without_root(row.path) or posixpath.basename(where)
            rejected.append(Skipped(source, f"line {row.line}: {complaint}"))
        else:
            good.append(row)
            files[name] = found

    # Rows whose file is missing still name a class, so that skipping them shifts no label.
    table = label_table({"": {r.label for r in rows if r.label and not r.complaint}}, options)
    _check_case(rows, where, options)
    labels = {**table.labels, "": UNLABELLED}
    columns_of_files = Files.of([file for found in files.values() for file in found])
    depth = len(options.stack_channels)
    splits = np.array([row.split for row in good], object)
    return Source(
        format="csv",
        items=FileItems(
            tree.reader, columns_of_files, depth or 1, list(files) if depth else None, base
        ),
        labels=np.array([labels[row.label] for row in good], np.int64),
        splits={s: np.flatnonzero(splits == s) for s in in_split_order(set(splits))},
        classes=table.classes,
        input_bytes=int(columns_of_files.facts[:, 0].sum()),
        rejected=tuple(rejected),
        warnings=table.warnings,
    )


def _tidied(row: Row) -> Row:
    label = "" if row.label.lower() in _NO_LABEL else composed(row.label)
    label = re.sub(r"^([0-9]+)[.,]0+$", r"\1", label)  # pandas writes 3.0 in a column with gaps.
    split = TRAIN if row.split is None else usual_split(row.split) or row.split.lower()
    return row._replace(path=row.path.replace("\\", "/"), label=label, split=split)


def _without_root(path: str) -> str:
    """A manifest holds no absolute path."""
    return posixpath.basename(path) if re.match("/|[A-Za-z]:/|.*://", path) else path


def _check_row(row: Row, *, is_labelled: bool) -> None:
    if row.complaint:
        raise _BadRow(f"{row.complaint}; put quotes around a cell that holds the separator")
    if not row.path:
        raise _BadRow("has no path")
    if not is_split_name(row.split or ""):
        raise _BadRow(f"'{row.split}' is no name for a split" if row.split else "has no split")
    if is_labelled and not row.label:
        raise _BadRow("has no label")


def _check_once(first: Row, row: Row, where: str) -> None:
    if first.label != row.label:
        raise _several_labels(where, row, f"line {first.line} gives it '{first.label}' too")
    if first is not row:
        raise _BadRow(f"is already on line {first.line}")


def _check_case(rows: Sequence[Row], where: str, options: SourceOptions) -> None:
    first: dict[str, Row] = {}
    for row in rows:
        other = first.setdefault(row.label.casefold(), row)
        if other.label != row.label and len(row.label) > 1 and not options.classes:
            raise DataError(
                f"{where}, line {row.line}: '{row.label}' differs only in case from "
                f"'{other.label}' on line {other.line}",
                advice="Spell them alike; or, if they are different, list both in --classes FILE.",
            )


def _refuse_several_labels(
    rows: Sequence[Row], columns: Columns, where: str, options: SourceOptions
) -> None:
    if options.classes:  # The user has said what the classes are.
        return
    labels = {row.label: row for row in reversed(rows)}
    words = [word for label in labels for word in label.split()]
    is_tag_list = columns.names[columns.label].lower() in ("tags", "labels")
    is_tag_list &= len(set(words)) < len(labels)  # More combinations than words.
    for label, row in sorted(labels.items(), key=lambda item: item[1].line):
        parts = re.split(r"[\s,]+", label)
        is_list = all(part.isdigit() for part in parts) or all(part in labels for part in parts)
        if re.search(r"[|;].|^\[.*,.*\]$", label) and _splits_into_labels(label, labels):
            raise _several_labels(where, row, "it is a list")
        if len(parts) > 1 and (is_list or is_tag_list):
            raise _several_labels(where, row, "it is a list")
        if re.fullmatch(r"-?[0-9]*\.[0-9]+", label):
            raise DataError(
                f"{where}, line {row.line}: the label {label} is a fraction, not a class",
                advice="Choose another --label-column, or list the classes in --classes FILE.",
            )


def _splits_into_labels(label: str, labels: dict[str, Row]) -> bool:
    """'cat|dog' is a list if its parts turn up elsewhere too, or are numbers."""
    parts = set(re.findall(r"[^|;,\[\]'\" ][^|;,\[\]'\"]*", label))
    others = (other for other in labels if other != label)
    is_shared = any(parts & set(re.split(r"\s*[|;,\[\]'\"]\s*", other)) for other in others)
    return len(parts) > 1 and (is_shared or label[0] == "[" or all(map(str.isdigit, parts)))


def _several_labels(where: str, row: Row, why: str) -> DataError:
    return DataError(
        f"{where}, line {row.line}: {row.path} has several labels ('{row.label}': {why}), "
        "and a record holds one",
        advice="Keep one label an image. If that is a single class's name, give --classes FILE.",
    )


class _Finder:
    """Finds the files that a cell means, listing each folder once."""

    def __init__(self, tree: Tree, options: SourceOptions) -> None:
        self._tree, self._options = tree, options
        self._names_in = cache(self._list)

    def find(self, folder: str, cell: str) -> tuple[str, list[Entry]]:
        """The item's name within the tree, and its files."""
        path = posixpath.normpath(self._relative(cell) if os.path.isabs(cell) else folder + cell)
        parent, _, name = path.rpartition("/")
        names = self._names_in(parent)
        found = names.get(composed(name)) or names.get(composed(without_extension(name)) + "\0")
        if found is None:
            raise _BadRow("no such file" + self._hint(name, names))
        if isinstance(found, str):
            raise _BadRow(found)
        if max(file.size for file in found) > self._options.max_bytes:
            raise _BadRow("is larger than --max-bytes allows")
        return path if self._options.stack_channels else found[0].name, found

    def _hint(self, name: str, names: dict[str, list[Entry] | str]) -> str:
        return " (check its extension)" if composed(without_extension(name)) in names else ""

    def _relative(self, path: str) -> str:
        if self._tree.is_archive or storage.is_url(self._tree.location):
            raise _BadRow("is an absolute path, which cannot lead into an archive or a bucket")
        return os.path.relpath(path, self._tree.location or ".").replace(os.sep, "/")

    def _list(self, folder: str) -> dict[str, list[Entry] | str]:
        """What each name or id stands for; or why it stands for nothing usable."""
        prefix = self._as_stored(folder) + "/" if folder else ""
        entries = [e for e in self._tree.children(prefix[:-1]) if e.kind == "file"]
        files = [entry._replace(name=prefix + entry.name) for entry in sorted(entries)]
        found: dict[str, list[Entry] | str] = {}
        pictures = [file for file in files if has_picture_extension(file.name)]
        if self._options.stack_channels:
            stacks = group_stacks(pictures, self._options.stack_channels)
            outcomes: dict[str, list[Entry] | str] = {**dict(stacks.rejected), **stacks.files}
            for name, stack in outcomes.items():
                key = composed(name.removeprefix(prefix))
                found[key] = found[key + "\0"] = stack  # The second also serves '100.png'.
            return found
        by_id = defaultdict(list)
        for file in pictures:
            by_id[composed(without_extension(file.name).removeprefix(prefix))].append(file)
        for key, alike in by_id.items():
            choices = " and ".join(file.name for file in alike)
            found[key] = alike if len(alike) == 1 else f"could be {choices}; add the extension"
        return found | {composed(file.name.removeprefix(prefix)): [file] for file in files}

    def _as_stored(self, folder: str) -> str:
        """The folder's path in the Unicode form that the tree has."""
        if folder.isascii():
            return folder
        parent, _, name = folder.rpartition("/")
        parent = self._as_stored(parent)
        names = (entry.name for entry in self._tree.children(parent))
        return posixpath.join(
            parent, next((n for n in names if composed(n) == composed(name)), name)
        )


def _images_folder(finder: _Finder, rows: Sequence[Row], base: str, where: str) -> str:
    """Beside the table; failing that, `train/` for `train.csv`, or `images/`."""
    stem = posixpath.splitext(storage.split(where)[1])[0]
    sample = rows[:: max(1, len(rows) // _ROWS_TRIED)]
    for folder in (base, f"{base}{stem}/", f"{base}images/", f"{base}{stem}_images/"):
        if any(_is_found(finder, folder, row) for row in sample):
            return folder
    if rows and not any(_is_found(finder, base, row) for row in rows):
        try:
            finder.find(base, rows[0].path)
        except _BadRow as complaint:
            raise DataError(
                f"{where}: none of its images can be found. Line {rows[0].line}, {rows[0].path}: "
                f"{complaint}",
                advice="Give their folder with --images, or check --path-column.",
            ) from None
    return base


def _is_found(finder: _Finder, folder: str, row: Row) -> bool:
    try:
        return bool(finder.find(folder, row.path))
    except _BadRow:
        return False
