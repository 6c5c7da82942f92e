"""Points out what a source holds beside the reading that was chosen, and how to use it."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from recordsmith.dataset.naming import TRAIN
from recordsmith.options import REGRESSION
from recordsmith.sources.advice import pack_command, pasteable
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.listings import (
    HEAD_BYTES,
    Listing,
    by_split,
    has_box_columns,
    label_tables,
    possible_lists,
)
from recordsmith.sources.detect.lists import labels_in, read_listing
from recordsmith.sources.paths import common_folder
from recordsmith.sources.rows import Rows
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.sources.stages.targets.model import Targets
from recordsmith.text import listed

_ELSEWHERE = "To use it, give it as SOURCE with the folder that they start from as --images"
_JOIN = 'NR == FNR {path[$1] = $2; next} {print path[$1], ($2 == 1 ? "train" : "test")}'


def unused_lists(
    search: Search, listings: Sequence[Listing], used: Collection[str], rows: Rows, targets: Targets
) -> Iterator[str]:
    if rows.lists and not rows.annotated_task:
        chosen = [one for one in listings if one.file.name in rows.lists.files]
        yield from _other_labels(search, chosen, rows, targets)
    if search.file:
        yield from () if rows.lists else _held_out_beside(search, listings, rows)
    elif not rows.annotated_task:
        tables = _tables_above(search, listings, used, rows) if rows.format == "folders" else {}
        yield from tables.values()
        yield from list_hints(search, [o for o in listings if o.file.name not in tables], used)


def _tables_above(
    search: Search, listings: Sequence[Listing], used: Collection[str], rows: Rows
) -> dict[str, str]:
    """Folders such as images_part_1 and images_part_2 look just like classes."""
    named = {one.file for one in listings if one.split}
    for file, columns in search.once(label_tables).items():
        is_above = file.name.count("/") <= common_folder(rows.paths).count("/")
        if (
            is_above
            and file.name not in used
            and file not in named
            and not has_box_columns(columns)
        ):
            what = "labels" if columns.split is None else "labels and splits"
            command = pack_command(search.tree, [(None, file.name)])
            return {
                file.name: f"the {what} are the folders' names. To take them from {file.name}, "
                f"give that as SOURCE: {command}"
            }
    return {}


def _other_labels(
    search: Search, lists: Sequence[Listing], rows: Rows, targets: Targets
) -> Iterator[str]:
    lists, index = [one for one in lists if one.columns.labels], ImageIndex(rows.paths)
    found = (pair for one in lists for pair in labels_in(search, one, index).items())
    pairs = {(cell, targets.labels[number]) for number, cell in found if cell}
    cells, labels = {cell for cell, _ in pairs}, {label for _, label in pairs}
    if len(pairs) > min(len(cells), len(labels)):  # They do not match one to one.
        sources = [(one.split, one.file.name) for one in lists]
        yield (
            f"{listed(name for _, name in sources)} gave only the splits. To take the labels from "
            f"there too: {pack_command(search.tree, sources)}"
        )


def _held_out_beside(search: Search, listings: Sequence[Listing], rows: Rows) -> Iterator[str]:
    held_out = [one for one in listings if one.is_split_table or one.split not in (None, TRAIN)]
    index = ImageIndex(rows.paths)
    if unused := [one.file.name for one in held_out if read_listing(search, one, index).cells]:
        yield (
            f"all of {rows.origins.where} is packed as train, with the images of {listed(unused)}. "
            "To keep those apart, give a table for each split as SPLIT=SOURCE, or add a column "
            "'split'"
        )


def list_hints(
    search: Search, listings: Sequence[Listing], used: Collection[str] = ()
) -> Iterator[str]:
    """Yield a hint for the lists of all the splits together, and one for each other list."""
    listings = [o._replace(split=o.split or TRAIN) if o.file.name in used else o for o in listings]
    unused = [one for one in listings if one.file.name not in used]
    for_splits = [one for one in unused if one.split and one.is_usable]
    groups = by_split(listings).values()
    chosen = [next((one for one in group if one.file.name in used), group[0]) for group in groups]
    if any(one.file.name not in used for one in chosen):
        yield _offer(search, for_splits, chosen)
        unused = [one for one in unused if one not in for_splits]
    for one in unused:
        if one.has_boxes:
            if search.options.task != "auto":  # Or else the claim for its boxes points it out.
                yield f"{_not_used([one])}. A table with a row for each box needs --task detection"
        elif one.images is None:
            yield f"{_not_used([one])}: its paths do not lead to the files. {_ELSEWHERE}"
        elif one.is_split_table:
            yield (
                f"{one.file.name} seems to give splits, but was not used. It must give most images "
                "the word train, val or test, and the source must have labels but no splits"
            )
        else:
            yield _offer(search, [one], [one])
        yield from _splits_by_number(search, one)


def _not_used(listings: Sequence[Listing]) -> str:
    names = listed((one.file.name for one in listings), 4)
    is_one = len(listings) == 1
    return f"{names} {'names images, but was' if is_one else 'name images, but were'} not used"


def _offer(search: Search, unused: Sequence[Listing], chosen: Sequence[Listing]) -> str:
    """The command keeps the options that the user gave for the columns."""
    first, options = chosen[0], search.options
    given = {
        "--task": None if options.task == "auto" else options.task,
        "--path-column": options.path_column,
        "--label-column": options.label_columns,
        "--label-pattern": options.label_pattern,
    }
    needed = max((one.options for one in chosen), key=len)
    flags = {flag: value for flag, value in given.items() if value}
    flags |= zip(needed[::2], needed[1::2], strict=True)
    words = "To use such lists" if first.split else "To use it"
    has_labels = first.columns.labels or first.columns.is_bare or flags.get("--task") == REGRESSION
    is_named = {"--label-column", "--label-pattern"} & flags.keys()
    if not (has_labels or is_named) and first.split in (None, TRAIN):
        words, flags["--label-column"] = "If a column holds labels, name it", "NAME"
    sources = [(one.split, one.file.name) for one in chosen]
    command = pack_command(search.tree, sources, *chain(*flags.items()))
    return f"{_not_used(unused)}. {words}: {command}"


def _splits_by_number(search: Search, index: Listing) -> Iterator[str]:
    """Beside lines such as '7 cat/a.jpg', a file may give each number's split as '7 1'."""
    is_index = index.columns.path == 1 and len(index.columns.names) == 2
    if index.images is None or not is_index or search.inventory is None:
        return
    files = possible_lists(search.inventory)
    files = [f for f in files if re.search("split|train", posixpath.basename(f.name).lower())]
    for file, head in zip(files, search.tree.reader.read(files, HEAD_BYTES), strict=True):
        if re.fullmatch(rb"(\S+ [01]\r?\n)+.*", head):
            paths = [pasteable(search.tree, path) for path in (index.file.name, file.name)]
            images = shlex.quote(pasteable(search.tree, index.images))
            yield (
                f"{file.name} seems to give the splits as 0 and 1, and was not used. If 1 means "
                f"train: {shlex.join(['awk', _JOIN, *paths])} > splits.txt && "
                f"recordsmith pack splits.txt out/ --images {images}"
            )
