"""Tells what the lists that lie with a source add to it: splits, or the labels of one split."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from recordsmith.dataset.naming import TRAIN, in_split_order, is_split_name, usual_split
from recordsmith.errors import DataError
from recordsmith.images.identify import has_picture_extension
from recordsmith.schema.stored import UNLABELLED
from recordsmith.sources.context import Context
from recordsmith.sources.detect.claims import Search
from recordsmith.sources.detect.listings import ImageList, by_split
from recordsmith.sources.paths import folder_of, stem_of
from recordsmith.sources.rows import Rows, SplitLists
from recordsmith.sources.stages.finishing import LabelList
from recordsmith.sources.stages.matching import ImageIndex
from recordsmith.sources.stages.splits import numbered_splits, splits_of_cells
from recordsmith.sources.stages.targets import Targets
from recordsmith.sources.tables.cells import tidy_labels
from recordsmith.sources.tables.lines import COMMENT
from recordsmith.sources.tables.table import table_rows
from recordsmith.sources.tree.files import Tree
from recordsmith.sources.vocabulary import is_train_and_val, split_named
from recordsmith.storage import Entry
from recordsmith.text import counted, listed


class Listed(NamedTuple):
    """What one list says of the images in an index."""

    file: str
    cells: dict[int, list[str]]
    """This gives the row that names each image, by the image's number in the index."""
    missing: list[str]
    """These lines name no image."""


def read_listing(search: Search, listing: ImageList, index: ImageIndex) -> Listed:
    """Match a list's rows to the images. A faulty list matches none, and so counts as unused."""
    file, columns = listing.file, listing.columns
    try:
        rows = [*table_rows(search.context.text(search.tree, file), columns, file.name)]
    except DataError:
        return Listed(file.name, {}, [])
    paths = [row.cells[columns.path] for row in rows]
    pairs = [*zip(index.listed(paths, folder_of(file.name), listing.split), rows, strict=True)]
    cells = {number: row.cells for number, row in pairs if number is not None}
    missing = [r.cells[columns.path] for n, r in pairs if n is None and not r.may_be_comment]
    return Listed(file.name, cells, missing)


def labels_in(search: Search, listing: ImageList, index: ImageIndex) -> dict[int, str]:
    """Return the label that a list gives each image, by its number in the index."""
    rows, places = read_listing(search, listing, index).cells, listing.columns.labels
    cells = {number: "".join(row[place] for place in places) for number, row in rows.items()}
    tidy = tidy_labels({*cells.values()})
    return {number: tidy[cell] for number, cell in cells.items()}


def read_lines(tree: Tree, file: Entry, index: ImageIndex, context: Context) -> Listed:
    """Read a list in which each line is a path or an id, which a mask or labels may follow."""
    lines = [line for line in map(str.strip, context.text(tree, file).splitlines()) if line]
    firsts = [re.split(r"[\s,]+", line)[0] for line in lines]
    # A name may hold blanks, so the whole line goes first, unless it is several paths.
    whole = [f if has_picture_extension(f) else line for f, line in zip(firsts, lines, strict=True)]
    folder, split = folder_of(file.name), split_named(file.name)
    numbers = index.listed(whole, folder, split)
    if None in numbers and firsts != whole:
        pairs = zip(numbers, index.listed(firsts, folder, split), strict=True)
        numbers = [second if first is None else first for first, second in pairs]
    found = [*zip(numbers, lines, strict=True)]
    missing = [line for number, line in found if number is None and not line.startswith(COMMENT)]
    return Listed(file.name, {n: [line] for n, line in found if n is not None}, missing)


def missing_warnings(lists: Iterable[Listed]) -> Iterator[str]:
    for file, cells, missing in lists:
        if missing and cells:
            count, examples = counted(len(missing), "image"), listed(missing, 3)
            yield f"{file} names {count} that cannot be found: {examples}"


def standard_lists(
    tree: Tree, files: Iterable[Entry], voc_folder: str, index: ImageIndex, context: Context
) -> SplitLists | None:
    """Read train.txt and its like, which belong to VOC's, YOLO's and masks' layouts.

    VOC has lists for each task, and `voc_folder` is that of ours within ImageSets.
    """
    texts = [file for file in files if file.name.lower().endswith(".txt")]
    ours = [file for file in texts if f"imagesets/{voc_folder}/" in file.name.lower()]
    plain = [file for file in ours if _is_plainly_named(file.name)] or [
        f for f in texts if _is_plainly_named(f.name) and not re.search("(?i)imagesets/.*/", f.name)
    ]
    # Some tools write only the lists of each class. VOC has a class 'train', so a train_val.txt.
    by_class = [file for file in ours if _is_plainly_named(_without_class(file.name))]
    is_by_class = len(by_class) > len(plain) and all(stem_of(f.name) == "train_val" for f in plain)
    chosen = by_class if is_by_class else plain
    read = [one for file in chosen if (one := read_lines(tree, file, index, context)).cells]
    named = [one._replace(file=_without_class(one.file)) for one in read] if is_by_class else read
    return _split_lists(read, _members(named), index) if read else None


def _without_class(path: str) -> str:
    """Return 'val.txt' for 'cat_val.txt'."""
    return path.rpartition("_")[2]


def _is_plainly_named(path: str) -> bool:
    stem = stem_of(path).lower()
    return bool(usual_split(stem) or re.fullmatch(r"train[\W_]?val|h[eo]ld[\W_]?out", stem))


def _members(lists: Sequence[Listed]) -> dict[str, list[int]]:
    """Return each split's images. A list for train and val together adds only what others lack."""
    members = defaultdict[str, list[int]](list)
    for one in lists:
        members["" if is_train_and_val(one.file) else split_named(one.file) or TRAIN] += one.cells
    both, named = members.pop("", []), {n for numbers in members.values() for n in numbers}
    rest = "val" if members[TRAIN] and not members["val"] else TRAIN
    members[rest] += [number for number in both if number not in named]
    return {split: members[split] for split in in_split_order(members) if members[split]}


def _split_lists(
    lists: Sequence[Listed], members: dict[str, list[int]], index: ImageIndex, *warnings: str
) -> SplitLists:
    paths = {split: [index.paths[n] for n in numbers] for split, numbers in members.items()}
    return SplitLists(
        tuple(one.file for one in lists), paths, (*warnings, *missing_warnings(lists))
    )


def find_split_lists(
    search: Search, listings: Sequence[ImageList], rows: Rows
) -> SplitLists | None:
    """Return the lists that share out most of a source which has no splits of its own."""
    index = ImageIndex(rows.paths)
    groups = by_split([one for one in listings if split_named(one.file.name)]).values()
    chosen = [o for g in groups for o in [o for o in g if _is_plainly_named(o.file.name)] or g]
    tables = [one for one in listings if one.is_split_table]
    if not chosen or chosen[0].is_split_table:
        return _from_split_table(search, tables[0], index) if len(tables) == 1 else None
    read = [read_listing(search, one, index) for one in chosen]
    members = _members(read)
    named = {number for numbers in members.values() for number in numbers}
    overlap = sum(len(set(numbers)) for numbers in members.values()) > len(named)
    # With several lists for a split, an overlap shows that they are folds.
    if not all(one.cells for one in read) or (overlap and len(chosen) > len(groups)):
        return None
    if TRAIN in members:
        is_whole = len(members) > 1 and 2 * len(named) > len(rows)
    else:
        is_whole = len(named) < len(rows) and _name_only_these(chosen, read)
    return _split_lists(read, members, index) if is_whole else None


def _name_only_these(listings: Sequence[ImageList], read: Sequence[Listed]) -> bool:
    """Return whether the lists surely name the source's held-out images, so that the rest is train.

    Bare numbers do not show that: they may be the ids of test images that are absent.
    """
    pairs = zip(listings, read, strict=True)
    paths = (row[listing.columns.path] for listing, one in pairs for row in one.cells.values())
    return not (any(one.missing for one in read) or all(map(str.isdigit, paths)))


def _from_split_table(search: Search, listing: ImageList, index: ImageIndex) -> SplitLists | None:
    read, place = read_listing(search, listing, index), listing.columns.split
    assert place is not None
    cells = {number: row[place] for number, row in read.cells.items()}
    numbered = numbered_splits(cells.values())
    meanings = numbered or splits_of_cells(listing.columns.names[place], set(cells.values()))
    members = defaultdict(list)
    for number, cell in cells.items():
        members[meanings[cell]].append(number)
    warnings = [f"the splits 0, 1 and 2 in {read.file} are taken as train, val and test"]
    is_whole = TRAIN in members and len(members) > 1 and 2 * len(cells) > len(index.paths)
    if not (is_whole and all(map(is_split_name, members))):
        return None
    return _split_lists([read], members, index, *(warnings if numbered else ()))


def find_label_lists(
    search: Search, listings: Sequence[ImageList], rows: Rows, targets: Targets
) -> Iterator[LabelList]:
    """Yield the list of each split without labels, if it has the classes of the other splits."""
    known = {_plain(name): name for name in targets.classes.names.values()}
    for split, (listing, *others) in by_split(listings).items():
        is_own, columns = rows.splits == split, listing.columns
        is_unlabelled = is_own.any() and (targets.labels[is_own] == UNLABELLED).all()
        if others or not is_unlabelled or len(columns.labels) != 1 or columns.doubt:
            continue
        cells = labels_in(search, listing, ImageIndex(rows.paths))
        found = {_plain(cell) for cell in cells.values() if cell}
        if len(found & known.keys()) * 2 > len(found) and len(cells) * 2 > is_own.sum():
            names = {n: known.get(_plain(c), c) for n, c in cells.items() if c and is_own[n]}
            yield LabelList(listing.file.name, split, names)


def _plain(name: str) -> str:
    """Strip a number's leading zeros, so that the folder 00012 is the class 12."""
    return (name.lstrip("0") or "0") if name.isdigit() else name
