"""Names the lists that were not used, with the command that would use them."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from recordsmith.dataset.naming import TRAIN
from recordsmith.options import REGRESSION
from recordsmith.sources.advice import pack_command, pasteable
from recordsmith.sources.formats.table.listings import HEAD_BYTES, Listing, by_split
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import listed

_ELSEWHERE = "To use it, give it as SOURCE with the folder that they start from as --images"
_JOIN = 'NR == FNR {path[$1] = $2; next} {print path[$1], ($2 == 1 ? "train" : "test")}'


def hints(walk: Walk, listings: Sequence[Listing], used: Collection[Entry] = ()) -> Iterator[str]:
    """One for the lists of all the splits together, and one for each other list."""
    listings = [
        one._replace(split=one.split or TRAIN) if one.file in used else one for one in listings
    ]
    splits = by_split(listings)
    for_splits = [one for one in listings if one.split and one.is_usable and one.file not in used]
    chosen = [next((o for o in group if o.file in used), group[0]) for group in splits.values()]
    if any(one.file not in used for one in chosen):
        yield _offer(walk, for_splits, chosen)
        for_splits = []
    for one in listings:
        if one.file in used or (one.split and one.is_usable and one not in for_splits):
            continue
        if one.has_boxes:
            if not walk.options.offers:
                yield f"{_not_used([one])}. A table with a row for each box needs --task detection"
        elif one.finder is None:
            yield f"{_not_used([one])}: its paths do not lead to the files. {_ELSEWHERE}"
        elif one.is_split_table:
            yield _unclear_splits(one)
        else:
            yield _offer(walk, [one], [one])
        yield from _splits_by_number(walk, one)


def _unclear_splits(listing: Listing) -> str:
    return (
        f"{listing.file.name} seems to give splits, but was not used. It must give most images "
        "one of the words train, val and test, and the source must have labels but no splits"
    )


def _not_used(listings: Sequence[Listing]) -> str:
    names = listed((one.file.name for one in listings), 4)
    is_one = len(listings) == 1
    return f"{names} {'names images, but was' if is_one else 'name images, but were'} not used"


def _offer(walk: Walk, unused: Sequence[Listing], chosen: Sequence[Listing]) -> str:
    """With the options that the user gave for the columns, which still hold."""
    first, options = chosen[0], walk.options
    given = {
        "--task": None if options.task == "auto" else options.task,
        "--path-column": options.path_column,
        "--label-column": options.label_column,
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
    return (
        f"{_not_used(unused)}. {words}: {pack_command(walk.tree, sources, *chain(*flags.items()))}"
    )


def _splits_by_number(walk: Walk, index: Listing) -> Iterator[str]:
    """Beside lines such as '7 cat/a.jpg', a file may give each number's split as '7 1'."""
    if not (index.finder and index.columns.path == 1 and len(index.columns.names) == 2):
        return
    files = [
        f for f in walk.texts() if re.search("split|train", posixpath.basename(f.name).lower())
    ]
    for file, head in zip(files, walk.tree.reader.read(files, HEAD_BYTES), strict=True):
        if re.fullmatch(rb"(\S+ [01]\r?\n)+.*", head):
            paths = [pasteable(walk.tree, path) for path in (index.file.name, file.name)]
            images = shlex.quote(pasteable(walk.tree, index.finder.folder))
            yield (
                f"{file.name} seems to give the splits as 0 and 1, and was not used. If 1 means "
                f"train: {shlex.join(['awk', _JOIN, *paths])} > splits.txt && "
                f"recordsmith pack splits.txt out/ --images {images}"
            )
