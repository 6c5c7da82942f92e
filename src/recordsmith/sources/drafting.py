"""Leads the rows of one source through the steps that give them their splits and targets."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.sources.choosing import Choice, title_of
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.roles import with_roles
from recordsmith.sources.provenance import provenance, provenance_of_rows
from recordsmith.sources.registry import LISTS, SAMPLES, Format
from recordsmith.sources.rows import Rows
from recordsmith.sources.source import Draft
from recordsmith.sources.stages import splits
from recordsmith.sources.stages.finishing import finish, with_label_list
from recordsmith.sources.stages.targets import Targets
from recordsmith.sources.stages.targets.columns import read_targets
from recordsmith.sources.tables.columns import named_place
from recordsmith.sources.vocabulary import split_named
from recordsmith.sources.weighing import weigh
from recordsmith.sources.weighing.unused_splits import refuse_unused_split_column
from recordsmith.text import listed

if TYPE_CHECKING:
    from recordsmith.sources.detect.listings import ImageList

_Facts = Iterable[tuple[str, str]]


def draft_of(location: str, search: Search, choice: Choice) -> Draft:
    """Draft the rows that were read from files, with what the lists beside them add."""
    assert isinstance(choice.result, Rows)
    context, read = search.context, choice.claim.files
    rows = _with_columns_applied(location, choice.result, context)
    texts_read, lists = [*context.notes.texts_read], _lists_beside(search, rows)
    rows = _with_split_lists(search, [one for one in lists if one.file.name not in read], rows)
    targets = read_targets(rows, context)
    used = [*read, *(rows.lists.files if rows.lists else ())]
    if lists and rows.format == "folders" and rows.classes and targets.target is None:
        from recordsmith.sources.detect.lists import find_label_lists

        for found in [*find_label_lists(search, lists, rows, targets)]:
            targets = with_label_list(targets, rows, found, context)
            used.append(found.file)
    _refuse_unused_columns(location, rows, context)
    weigh(search, choice, lists, used, rows, targets)
    rows = _in_named_split(location, rows, context)
    facts = provenance(search, rows, read, [*used, *texts_read]) if context.explains else ()
    return _finished(location, choice.format, rows, targets, facts, context)


def draft_of_rows(name: str, format: Format, rows: Rows, context: Context) -> Draft:
    """Draft rows that came from Python. No files lie with them that could add or disagree."""
    rows = _with_columns_applied(name, rows, context)
    targets = read_targets(rows, context)
    _refuse_unused_columns(name, rows, context)
    own = "the samples" if format is SAMPLES else "the DataFrame"
    facts = provenance_of_rows(context, rows, own) if context.explains else ()
    return _finished(name, format, _in_named_split(name, rows, context), targets, facts, context)


def _in_named_split(location: str, rows: Rows, context: Context) -> Rows:
    split = splits.as_named(splits.own_splits(rows), location, context)
    return splits.in_one_split(rows, split) if split else rows


def _finished(
    location: str, format: Format, rows: Rows, targets: Targets, facts: _Facts, context: Context
) -> Draft:
    joined = [(table, rows.joined_rows[table.where]) for table in context.joined]
    draft = finish(location, rows, targets, context)
    source = replace(draft.source, detail=title_of(format, rows), provenance=tuple(facts))
    return draft._replace(source=source, joined=joined)


def _with_columns_applied(location: str, rows: Rows, context: Context) -> Rows:
    if context.options.match or context.joined:
        from recordsmith.sources.stages.added_columns import with_added_columns

        rows = with_added_columns(rows, location, context)
    return splits.by_column(with_roles(rows, context), context)


def _with_split_lists(search: Search, listings: "list[ImageList]", rows: Rows) -> Rows:
    lists, context = rows.lists, search.context
    if listings and not (lists or context.given_split) and splits.own_splits(rows) == {TRAIN}:
        from recordsmith.sources.detect.lists import find_split_lists

        # Lists with labels of their own are sources themselves, and the user chose another.
        listings = [one for one in listings if not (search.file and one.columns.labels)]
        lists = find_split_lists(search, listings, rows)
    return splits.by_lists(rows, lists, context) if lists else rows


def _lists_beside(search: Search, rows: Rows) -> "list[ImageList]":
    """Return the lists that lie with the source and name its images, if they may add to it."""
    options, file = search.options, search.file
    if (
        rows.tree is None
        or options.images
        or options.source_format == "folders"
        or (options.match and rows.split_column)
    ):
        return []
    if rows.annotated_task and (file or rows.lists or splits.own_splits(rows) != {TRAIN}):
        return []
    if not any(one.name.lower().endswith(LISTS) for one in search.files) and not file:
        return []
    from recordsmith.sources.detect.listings import find_listings, listings_beside

    if file is None:
        return search.once(find_listings)
    # A table of all the labels may leave the splits to other files.
    is_for_all = not (search.context.split or split_named(file.name))
    is_whole = is_for_all and splits.own_splits(rows) == {TRAIN}
    return listings_beside(search, rows.paths) if is_whole else []


def _refuse_unused_columns(location: str, rows: Rows, context: Context) -> None:
    """Refuse a --join or --match whose columns are all unused, and an unused column of splits."""
    options = context.options
    used = {*rows.label_columns, rows.split_column}
    origins = {
        f"--join {t.where}": [*t.columns]
        for t in context.joined
        if rows.joined_rows[t.where] and not t.split
    }
    template = None if "match" in context.inherited else options.template
    if template and template.names and not options.annotation_template:
        origins[f"--match {options.match}"] = [*dict.fromkeys(template.names)]
    for origin, names in origins.items():
        is_asked = any(named_place(names, name) is not None for name in options.further_columns)
        if used.isdisjoint(names) and not (is_asked or context.split):
            raise DataError(
                f"{origin}: none of its columns is used: {listed(names, 12)}",
                advice="Name one with --label-column, --split-column, --group-column or "
                "--keep-columns.",
            )
    refuse_unused_split_column(location, rows, context)
