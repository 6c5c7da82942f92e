"""Weighs the lists that name a source's images, but were not used, against what was read."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from recordsmith.dataset.naming import TRAIN
from recordsmith.sources.advice import pack_command
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.listings import ImageList, by_split
from recordsmith.sources.detect.lists import read_listing
from recordsmith.sources.paths import stem_of
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.sources.stages.splits import splits_of_cells
from recordsmith.sources.stages.targets import Targets, are_one_to_one
from recordsmith.sources.tables.cells import tidy_labels
from recordsmith.sources.vocabulary import is_train_and_val
from recordsmith.text import listed

_ELSEWHERE = "Give it as SOURCE with their folder as --images, or as --join with a --match"


def weigh_lists(
    search: Search,
    listings: Sequence[ImageList],
    used: Collection[str],
    rows: Rows,
    targets: Targets,
) -> None:
    """Raise a doubt if a list would give other labels or splits, and else only point it out."""
    context, index = search.context, ImageIndex(rows.paths)
    for_splits = [one for one in listings if rows.lists and one.file.name in rows.lists.files]
    if any(_gives_other_labels(search, one, index, targets) for one in for_splits):
        sources = [(one.split, one.file.name) for one in for_splits if one.columns.labels]
        context.doubt(
            f"{listed(name for _, name in sources)} gave only the splits. To take the labels from "
            f"there too: {pack_command(search.tree, sources)}"
        )
    unused = [one for one in listings if one.file.name not in used]
    other_splits = [one for one in unused if _gives_other_splits(search, one, index, rows)]
    if search.file or rows.annotated_task:
        if other_splits and not rows.lists:
            names = [one.file.name for one in other_splits]
            source = search.file.name if search.file else ""
            context.doubt_splits(
                f"all of {rows.origins.where} is packed as train, with the images of "
                f"{listed(names)}. To keep those apart: "
                + pack_command(search.tree, [(None, source)], joined=names)
            )
        return
    hints = [*list_hints(search, listings, used)]
    if other_splits:
        context.doubt_splits(*hints)
    if any(_gives_other_labels(search, one, index, targets) for one in unused):
        context.doubt(*hints)
    elif not other_splits:
        context.warn(*hints)


def _gives_other_labels(
    search: Search, one: ImageList, index: ImageIndex, targets: Targets
) -> bool:
    """Return whether a list disagrees with the labels, in every column that could hold them."""
    if targets.target is not None or one.has_boxes or not (one.columns.labels or one.options):
        return False
    if re.search("credit|licen[cs]e|attribution", stem_of(one.file.name).lower()):
        return False
    rows = read_listing(search, one, index).cells
    rows = {number: row for number, row in rows.items() if targets.labels[number] >= 0}
    if one.images is None and not rows:  # It has the images' names, but each fits several.
        return True
    labels = targets.labels[[*rows]].tolist()

    def follows(places: Sequence[int]) -> bool:
        cells = [" ".join(row[place] for place in places) for row in rows.values()]
        tidy = tidy_labels({*cells})
        return are_one_to_one((tidy[c], n) for c, n in zip(cells, labels, strict=True) if tidy[c])

    is_sure = one.columns.labels and not one.columns.doubt and not one.columns.is_guessed
    others = [] if is_sure else [(place,) for place in (*one.columns.labels, *one.columns.unused)]
    tried = [places for places in (one.columns.labels, *others) if places]
    return bool(tried) and not any(map(follows, tried))


def _gives_other_splits(search: Search, one: ImageList, index: ImageIndex, rows: Rows) -> bool:
    place = one.columns.split
    if search.context.split or not (one.split or place is not None):
        return False
    named = read_listing(search, one, index).cells
    if place is not None:
        meanings = splits_of_cells(one.columns.names[place], {row[place] for row in named.values()})
        return not are_one_to_one((meanings[r[place]], rows.splits[n]) for n, r in named.items())
    allowed = {TRAIN, "val"} if is_train_and_val(one.file.name) else {one.split}
    return not set(rows.splits[[*named]].tolist()) <= allowed


def list_hints(
    search: Search, listings: Sequence[ImageList], used: Collection[str] = ()
) -> Iterator[str]:
    """Yield a hint for the lists of all the splits together, and one for each other list."""
    listings = [o._replace(split=o.split or TRAIN) if o.file.name in used else o for o in listings]
    unused = [one for one in listings if one.file.name not in used]
    for_splits = [one for one in unused if one.split and one.is_usable]
    groups = by_split(listings).values()
    chosen = [next((one for one in group if one.file.name in used), group[0]) for group in groups]
    # Bare lists have no labels to offer. They give the splits once the table of labels is SOURCE.
    has_table = any(not one.split and (one.columns.labels or one.options) for one in unused)
    if for_splits and not (has_table and all(one.columns.is_bare for one in for_splits)):
        is_new = any(one.file.name not in used for one in chosen)
        yield _offer(search, for_splits, chosen if is_new else for_splits[:1])
    for one in (one for one in unused if one not in for_splits):
        if one.has_boxes:
            if search.options.task != "auto":  # Or else the claim for its boxes points it out.
                yield f"{_not_used([one])}. A table with a row for each box needs --task detection"
        elif one.images is None:
            yield f"{_not_used([one])}: its paths lead to no files, or to several. {_ELSEWHERE}"
        elif one.is_split_table:
            command = pack_command(search.tree, [(None, "")], joined=[one.file.name])
            yield f"{one.file.name} seems to give splits, but was not used. To use it: {command}"
        else:
            yield _offer(search, [one], [one])


def _not_used(listings: Sequence[ImageList]) -> str:
    names = listed((one.file.name for one in listings), 4)
    is_one = len(listings) == 1
    return f"{names} {'names images, but was' if is_one else 'name images, but were'} not used"


def _offer(search: Search, unused: Sequence[ImageList], chosen: Sequence[ImageList]) -> str:
    """Return a hint with a command that uses the lists, and keeps the user's column options."""
    first, options = chosen[0], search.options
    given = {
        "--task": options.given_task,
        "--path-column": options.path_column,
        "--label-column": options.label_columns,
        "--label-pattern": options.label_pattern,
    }
    needed = max((one.options for one in chosen), key=len)
    flags = {flag: value for flag, value in given.items() if value} | needed
    has_labels = first.columns.labels or first.columns.is_bare or flags.keys() - {"--path-column"}
    if not has_labels and first.split in (None, TRAIN):
        return f"{_not_used(unused)}. If it has labels, give it as SOURCE with --label-column"
    sources = [(one.split or search.context.given_split, one.file.name) for one in chosen]
    command = pack_command(search.tree, sources, *chain(*flags.items()))
    if guessed := needed.get("--label-column"):
        return f"{_not_used(unused)}. If {guessed} is the column of the labels: {command}"
    return f"{_not_used(unused)}. To use {'such lists' if first.split else 'it'}: {command}"
