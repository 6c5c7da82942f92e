"""Decides which of a source's columns give its labels and its splits."""

import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.options import CLASSIFICATION, MULTI_LABEL, REGRESSION
from recordsmith.sources.context import Context
from recordsmith.sources.options import SourceOptions
from recordsmith.sources.rows import Rows
from recordsmith.sources.tables.cells import are_flags, as_text, is_blank, is_number
from recordsmith.sources.tables.columns import (
    PLAIN_SPLIT_NAMES,
    column_place,
    find_column,
    is_group_name,
    is_wanted,
    label_places,
    named_place,
    plain_name,
)
from recordsmith.text import from_bytes, listed, nfc

_NO_TARGET = (
    r"|unnamed.*|index|idx|nr|no|(k|cv)?fold|.*[\W_]id|id|is[\W_]?(train|val|valid|test)\w*"
)
"""A column of such a name numbers or divides the rows, and so is never a target."""


def with_roles(rows: Rows, context: Context) -> Rows:
    """Choose the label and split columns: the user's, the format's, or those with usual names."""
    rows = replace(rows, split_column=_split_column(rows, context))
    if rows.annotated_task:
        return rows
    options = context.options
    has_own_column = options.label_column and rows.column_names is not None
    if options.label_pattern and not has_own_column:
        return _labelled_by_pattern(rows, options.label_pattern, context)
    if rows.column_names is None:
        return rows
    labels = rows.label_columns or _label_columns(rows, rows.column_names, context)
    is_said = labels == rows.label_columns and (rows.path_column or rows.format == "folders")
    if labels and not is_said:
        context.describe(f"labels from '{listed(labels)}'")
    return replace(rows, label_columns=labels)


def _split_column(rows: Rows, context: Context) -> str | None:
    options = context.options
    if options.split_column and rows.column_names is not None:
        if rows.split_column and named_place(rows.column_names, options.split_column) is None:
            return rows.split_column  # A table without a header gave it by number.
        return find_column(rows.column_names, options.split_column, rows.origins.where)
    names = [*rows.columns]
    usual = column_place(names, "split")
    name = rows.split_column or (None if usual is None else names[usual])
    if name is None or name in rows.label_columns:
        return None
    is_usual = any(map(usual_split, {*map(as_text, rows.columns[name])}))
    if name in context.added_columns and plain_name(name) in PLAIN_SPLIT_NAMES:
        return name
    if len(set(rows.splits)) > 1:  # A column such as 'dataset' may say where the rows came from.
        return name if is_usual and plain_name(name) in PLAIN_SPLIT_NAMES else None
    return name if is_usual or rows.split_column else None


def _label_columns(rows: Rows, names: Sequence[str], context: Context) -> tuple[str, ...]:
    given, loaded = context.options, [name for name in rows.columns if name != rows.path_column]
    if context.has_added_labels:
        return tuple(name for name in context.added_labels if name in loaded)
    if places := label_places(loaded, given.label_columns):
        return tuple(loaded[place] for place in places)
    if given.label_columns:
        for name in given.label_columns.split(",") if context.split in (None, TRAIN) else ():
            find_column(names, name, rows.origins.where)
        return ()
    candidates = [name for name in rows.label_candidates if not _has_other_use(name, rows, given)]
    columns = ([*map(as_text, rows.columns[name])] for name in candidates)
    places = guess_label_columns(candidates, zip(*columns, strict=True), (), given.task)
    return tuple(candidates[place] for place in places)


def _has_other_use(name: str, rows: Rows, options: SourceOptions) -> bool:
    is_asked = any(named_place([name], one) is not None for one in options.further_columns)
    return is_asked or name == rows.split_column or is_group_name(name)


def columns_to_load(names: Sequence[str], options: SourceOptions) -> list[str]:
    """Return the columns that `with_roles` or a later step could choose by their names."""
    labels = set(label_places(names, options.label_columns))
    return [name for n, name in enumerate(names) if n in labels or is_wanted(name, options)]


def marked_labels(
    names: Sequence[str], marked: Sequence[str], where: str, options: SourceOptions
) -> tuple[str, ...]:
    """Choose among the columns that a format marks as labels. A usual name settles a tie."""
    if options.label_column or not marked:
        return ()
    usual = [names[place] for place in label_places(names, None) if names[place] in marked]
    if len(marked) > 1 and not usual:
        raise DataError(
            f"{where} has several columns of labels: {listed(marked, 12)}",
            advice="Choose one with --label-column.",
        )
    return ((usual or marked)[0],)


def class_in_name(path: str, pattern: str) -> str:
    """Return the pattern's first capture in the file's name, or '' if it does not fit."""
    match = re.search(pattern, nfc(posixpath.basename(path)))
    return (match[1] or "").strip() if match else ""


def _labelled_by_pattern(rows: Rows, pattern: str, context: Context) -> Rows:
    paths = [*map(from_bytes, rows.items.sources())]
    cells = [class_in_name(path, pattern) for path in paths]
    if not any(cells) and not context.labels_optional:
        raise DataError(
            f"--label-pattern {pattern} fits none of the files' names: "
            f"{listed(map(posixpath.basename, paths), 3)}",
            advice="It is sought in the name alone, without the folders.",
        )
    what = "numbers" if context.options.task == REGRESSION else "classes"
    context.describe(f"{what} from the files' names")
    rows = rows.with_labels("target", [cell or None for cell in cells])
    return replace(rows, why_unlabelled="--label-pattern does not fit its name")


def guess_label_columns(
    names: Sequence[str], rows: Iterable[Sequence[str]], taken: Collection[int], task: str
) -> tuple[int, ...]:
    """Return the places of the columns of numbers for a regression, or else of 0 and 1."""
    counts = {
        place: Counter[str]()
        for place, name in enumerate(names)
        if place not in taken and not re.fullmatch(_NO_TARGET, name.lower())
    }
    for cells in rows:
        for place, counter in counts.items():
            counter[cells[place] if place < len(cells) else ""] += 1
    numbers = [place for place, counter in counts.items() if _are_numbers(counter)]
    if task == REGRESSION:
        return tuple(numbers)
    flags = [place for place, counter in counts.items() if are_flags(counter)]
    if task in (CLASSIFICATION, MULTI_LABEL) or len(counts) == 1:
        return tuple(flags)
    # Unasked, they must be what the table is about, and not a few facts beside its numbers.
    return tuple(flags) if len(flags) > max(1, len({*numbers} - {*flags})) else ()


def _are_numbers(counts: Counter[str]) -> bool:
    """Return whether most cells are numbers, so that one slip does not hide a column."""
    present = {cell: count for cell, count in counts.items() if not is_blank(cell)}
    # Accountants write −3 as (3) or 3-.
    numbers = (count for cell, count in present.items() if is_number(cell.strip("()").rstrip("-")))
    return 2 * sum(numbers) > sum(present.values())
