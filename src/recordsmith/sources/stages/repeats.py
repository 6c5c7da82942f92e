"""Deals with an image that several rows name, in one split or in several."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import xxhash

from recordsmith.dataset.naming import TRAIN, usual_split
from recordsmith.errors import DataError
from recordsmith.options import CLASSIFICATION
from recordsmith.sources.context import Context
from recordsmith.sources.items import FileItems
from recordsmith.sources.rows import Rows
from recordsmith.sources.source import Draft
from recordsmith.sources.stages.targets import Targets, several_labels
from recordsmith.sources.tree.files import Numbers, Tree
from recordsmith.sources.tree.inventory import real_folder
from recordsmith.text import counted, listed, to_bytes

HELD_OUT = "also-held-out"
_PRECEDENCE = {TRAIN: 0, "val": 2, "test": 3}
"""The highest split gets an image that several name. Any other split counts as 1."""


def repeated_rows(rows: Rows, targets: Targets) -> dict[int, str]:
    """Return a fault for each row that repeats an image within a split."""
    firsts: dict[tuple[str, str], int] = {}
    faults = {}
    for row, key in enumerate(zip(rows.paths, rows.splits, strict=True)):
        if row not in rows.faults and (first := firsts.setdefault(key, row)) != row:
            faults[row] = (_annotated_twice if rows.objects else _labelled_twice)(
                rows, targets, first, row
            )
    return faults


def _annotated_twice(rows: Rows, targets: Targets, first: int, row: int) -> str:
    assert rows.origins.files is not None
    earlier, later = rows.origins.files[[first, row]]
    if earlier != later:
        raise DataError(
            f"{earlier} and {later} both annotate {rows.paths[row]}",
            advice="Name the file or folder that you mean with --annotations.",
        )
    return f"{later} repeats it for {rows.splits[row]}; it is already in {rows.splits[first]}"


def _labelled_twice(rows: Rows, targets: Targets, first: int, row: int) -> str:
    files = rows.origins.files
    where = rows.place(first) if files is None or files[first] == files[row] else rows.at(first)
    if targets.value(first) == targets.value(row):
        return f"is already on {where}"
    earlier, later = (
        ", ".join(str(rows.columns[name][n]) for name in rows.label_columns) for n in (first, row)
    )
    why = f"{where} gives it '{earlier}' too"
    if targets.task == CLASSIFICATION:
        raise several_labels(rows, row, later, why)
    raise DataError(
        f"{rows.at(row)}: {rows.name(row)} has '{later}', and {why}",
        advice="Keep one row for each image.",
    )


def account_for_shared_files(drafts: Sequence[Draft], context: Context) -> list[Draft]:
    """Settle the files that several splits or sources know of."""
    if len(drafts) == 1 and not (drafts[0].may_repeat and len(drafts[0].source.splits) > 1):
        return [*drafts]
    keys = [_file_keys(draft) for draft in drafts]
    return _in_held_out_splits([*_left_out_once(drafts, np.concatenate(keys))], keys, context)


def _left_out_once(drafts: Sequence[Draft], known: Numbers) -> Iterator[Draft]:
    """Report an image as left out only once, and not at all if another source packs it."""
    for draft in drafts:
        source = draft.source
        if source.left_out and draft.tree and isinstance(source.items, FileItems):
            keys = _hashes(draft.tree, [source.items.hidden + name for name, _ in source.left_out])
            left_out = tuple(compress(source.left_out, ~np.isin(keys, known)))
            source, known = replace(source, left_out=left_out), np.concatenate([known, keys])
        yield draft._replace(source=source)


def _in_held_out_splits(
    drafts: Sequence[Draft], keys: Sequence[Numbers], context: Context
) -> list[Draft]:
    """Leave a file that two splits name in the held-out one, unless they name the same files."""
    splits = {split for draft in drafts for split in draft.source.splits}
    members = {split: _members(split, drafts, keys) for split in sorted(splits, key=_precedence)}
    winners = dict(_winners(members, context))
    result, examples, counts = [], dict[tuple[str, str], str](), Counter[tuple[str, str]]()
    for draft, own in zip(drafts, keys, strict=True):
        source, lost = draft.source, list[int]()
        for split, numbers in source.splits.items() if len(own) else ():
            for winner in winners[split]:
                is_lost = np.isin(own[numbers], members[winner])
                if is_lost.any():
                    examples.setdefault((split, winner), next(source.names(numbers[is_lost][:1])))
                    counts[split, winner] += int(is_lost.sum())
                    lost, numbers = [*lost, *numbers[is_lost].tolist()], numbers[~is_lost]
        if lost:
            left_out = source.left_out_counts | {HELD_OUT: len(lost)}
            source = replace(source.dropping(np.array(lost)), left_out_counts=left_out)
        result.append(draft._replace(source=source))
    for (split, winner), count in counts.items():
        context.warn(
            f"{split} and {winner} both name {counted(count, 'image')}, such as "
            f"{listed([examples[split, winner]])}; each is in {winner} only"
        )
    return result


def more_held_out(one: str, other: str) -> str:
    return min(one, other, key=_precedence)


def _precedence(split: str) -> tuple[int, str]:
    return -_PRECEDENCE.get(usual_split(split) or "", 1), split


def _file_keys(draft: Draft) -> Numbers:
    """Return a hash of where each image's file lies, or nothing if the images are not files."""
    items = draft.source.items
    if draft.tree is None or not isinstance(items, FileItems):
        return np.empty(0, np.int64)
    return _hashes(draft.tree, items.paths)


def _hashes(tree: Tree, paths: Sequence[str]) -> Numbers:
    folder = real_folder(tree.location)
    whole = (posixpath.normpath(folder + p) if ".." in p else folder + p for p in paths)
    hashes = (xxhash.xxh3_64_intdigest(to_bytes(path)) >> 1 for path in whole)
    return np.fromiter(hashes, np.int64, len(paths))


def _members(split: str, drafts: Sequence[Draft], keys: Sequence[Numbers]) -> Numbers:
    parts = [
        own[draft.source.splits[split]]
        for draft, own in zip(drafts, keys, strict=True)
        if len(own) and split in draft.source.splits
    ]
    return np.unique(np.concatenate([np.empty(0, np.int64), *parts]), return_counts=True)[0]


def _winners(members: dict[str, Numbers], context: Context) -> Iterator[tuple[str, list[str]]]:
    """Yield each split with those that take its files. `members` has the highest split first."""
    for place, (split, own) in enumerate(members.items()):
        higher = [*members][:place]
        twins = [other for other in higher if len(own) and np.array_equal(own, members[other])]
        for twin in twins:
            context.warn(
                f"{split} and {twin} name exactly the same {counted(len(own), 'image')}. Both "
                f"keep them, so {twin} is not held out"
            )
        yield split, [other for other in higher if other not in twins]
