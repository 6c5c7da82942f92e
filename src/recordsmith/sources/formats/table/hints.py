"""Names the lists that were not used, with the command that would use them."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator, Sequence

from recordsmith.dataset.naming import TRAIN
from recordsmith.sources.advice import pack_command, pasteable
from recordsmith.sources.formats.table.listings import HEAD_BYTES, Listing, by_split
from recordsmith.sources.walk import Walk
from recordsmith.storage import Entry
from recordsmith.text import listed

_JOIN = 'NR == FNR {path[$1] = $2; next} {print path[$1], ($2 == 1 ? "train" : "test")}'


def hints(walk: Walk, listings: Sequence[Listing], used: Collection[Entry] = ()) -> Iterator[str]:
    listings = [
        one._replace(split=one.split or TRAIN) if one.file in used else one for one in listings
    ]
    splits = by_split(listings)
    for_splits = [one for one in listings if one.split and one.is_usable and one.file not in used]
    chosen = [next((o for o in group if o.file in used), group[0]) for group in splits.values()]
    if any(one.file not in used for one in chosen):
        yield f"{_not_used(for_splits)}. To use such lists: {_command(walk, chosen)}"
        for_splits = []
    for one in listings:
        if one.file in used or (one.split and one.is_usable and one not in for_splits):
            continue
        if one.has_boxes:
            if not walk.options.offers:
                yield f"{_not_used([one])}. A table with a row for each box needs --task detection"
        elif one.finder is None:
            yield f"{_not_used([one])}: its paths do not lead to the files. Correct them to use it"
        elif one.is_split_table:
            yield _unclear_splits(one)
        elif one.columns.labels or one.options or one.columns.is_bare:
            yield f"{_not_used([one])}. To use it: {_command(walk, [one])}"
        else:
            command = _command(walk, [one._replace(options=("--label-column", "NAME"))])
            yield f"{_not_used([one])}. If a column holds labels, name it: {command}"
        yield from _splits_by_number(walk, one)


def _unclear_splits(listing: Listing) -> str:
    return (
        f"{listing.file.name} seems to give splits, but was not used. That takes the words train, "
        "val and test for most of the images, and a source with labels and no splits of its own"
    )


def _not_used(listings: Sequence[Listing]) -> str:
    names = listed((one.file.name for one in listings), 4)
    is_one = len(listings) == 1
    return f"{names} {'names images, but was' if is_one else 'name images, but were'} not used"


def _command(walk: Walk, listings: Sequence[Listing]) -> str:
    sources = [(one.split, one.file.name) for one in listings]
    return pack_command(walk.tree, sources, *max((one.options for one in listings), key=len))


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
