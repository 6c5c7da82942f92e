"""Leads the rows of one source through the steps that give them their splits and targets."""

from collections.abc import Collection
from typing import TYPE_CHECKING

from recordsmith.dataset.naming import TRAIN
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.roles import with_roles
from recordsmith.sources.detect.unused_splits import unused_splits
from recordsmith.sources.registry import LISTS
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages import splits
from recordsmith.sources.stages.draft import Draft
from recordsmith.sources.stages.finishing import finish, with_label_list
from recordsmith.sources.stages.targets.columns import read_targets
from recordsmith.sources.stages.targets.model import Targets
from recordsmith.sources.vocabulary import split_named

if TYPE_CHECKING:
    from recordsmith.sources.detect.listings import Listing


def draft_of(location: str, search: Search, rows: Rows, read: Collection[str]) -> Draft:
    """`read` names the files that the rows came from."""
    context = search.context
    rows = splits.by_column(with_roles(rows, context), context)
    listings = _listings(search, rows)
    lists = rows.lists
    if listings and not (lists or context.given_split) and splits.own_splits(rows) == {TRAIN}:
        from recordsmith.sources.detect.lists import find_split_lists

        others = [one for one in listings if one.file.name not in read]
        # Lists with labels of their own are sources themselves, and the user chose another.
        others = [one for one in others if not (search.file and one.columns.labels)]
        lists = find_split_lists(search, others, rows)
    if lists:
        rows = splits.by_lists(rows, lists, context)
    own = splits.own_splits(rows)
    targets = read_targets(rows, context)
    if listings:
        targets = _with_lists(search, listings, rows, targets, read)
    if split := splits.as_named(own, location, context):
        rows = splits.in_one_split(rows, split)
    elif own == {TRAIN}:
        context.warn(*unused_splits(search, rows))
    return finish(location, rows, targets, context)


def _listings(search: Search, rows: Rows) -> "list[Listing]":
    """Return the lists that lie with the source and name its images, if they may add to it."""
    options, file = search.options, search.file
    if rows.tree is None or options.images or options.source_format == "folders":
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


def _with_lists(
    search: Search, listings: "list[Listing]", rows: Rows, targets: Targets, read: Collection[str]
) -> Targets:
    """Label the splits that only a list labels, and point out the lists that remain unused."""
    from recordsmith.sources.detect.lists import find_label_lists
    from recordsmith.sources.detect.unused_lists import unused_lists

    used = [*read, *(rows.lists.files if rows.lists else ())]
    if rows.format == "folders" and targets.target is None:
        for found in [*find_label_lists(search, listings, rows, targets)]:
            targets = with_label_list(targets, rows, found, search.context)
            used.append(found.file)
    search.context.warn(*unused_lists(search, listings, used, rows, targets))
    return targets
