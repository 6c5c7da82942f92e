"""Finds the images that must stay in one split, by a column, their names or their looks."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.naming import TRAIN
from recordsmith.errors import DataError
from recordsmith.images.types import Array
from recordsmith.packing import prescan
from recordsmith.packing.options import PackOptions
from recordsmith.packing.writing.batch import EncodeSettings
from recordsmith.similarity.groups import connected_groups
from recordsmith.sources.items.joined import parts_of
from recordsmith.sources.source import Source
from recordsmith.sources.tables.columns import is_group_name, plain_name
from recordsmith.sources.tree.cache import Cache, Cached
from recordsmith.sources.tree.files import Numbers
from recordsmith.text import counted, listed, nfc, printable, to_bytes
from recordsmith.workers import Pool

_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "none", "null")
_LARGE_SHARE = 0.1
_LARGE_COUNT = 10


class Groups(NamedTuple):
    numbers: Numbers
    """Each item has its group's number, counted from 0."""
    warnings: tuple[str, ...]
    chain: Numbers
    """If look-alikes made the largest group, these are its items. Otherwise there are none."""
    cached: Cached | None = None
    """The search for look-alikes has encoded these images already."""

    def described(self) -> str:
        sizes = np.bincount(self.numbers)
        return f"{np.count_nonzero(sizes):,}, the largest of {counted(int(sizes.max()), 'image')}"


def find_groups(
    source: Source,
    options: PackOptions,
    encode_settings: EncodeSettings,
    pool: Pool,
    cache: Cache,
    is_new: Array | None = None,
) -> Groups:
    """Group the items that must share a split. In an update, only new items need a group's name."""
    places, warnings = np.arange(len(source.items)), list[str]()
    twins = prescan.twin_groups(pool, source.items, places)
    numbers = _joined(places, np.column_stack([twins, places]))
    for keys, lack in _keys(source, options):
        numbers = _joined(numbers, np.column_stack([groups_by_key(keys), places]))
        warnings += _without_key(source, keys, lack, is_new)
    if not options.groups_look_alikes:
        return Groups(numbers, tuple(warnings), numbers[:0])
    del places, twins
    from recordsmith.packing.splitting.look_alikes import look_alike_pairs

    pairs, cached = look_alike_pairs(source.items, encode_settings, pool, cache, options.progress)
    joined = _joined(numbers, pairs)
    chain = _largest(joined) if len(_largest(joined)) > len(_largest(numbers)) else numbers[:0]
    return Groups(joined, tuple(warnings), chain, cached)


def _joined(groups: Numbers, pairs: Numbers) -> Numbers:
    """Return the items' groups after joining those of each pair of items."""
    return connected_groups(len(groups), groups[pairs])[groups]


def groups_by_key(keys: Iterable[str | None]) -> Numbers:
    """Return for each item the first that has its key. One whose key is None is alone."""
    seen: dict[str, int] = {}
    firsts = (n if key is None else seen.setdefault(key, n) for n, key in enumerate(keys))
    return np.fromiter(firsts, np.int64)


def group_warnings(source: Source, splits: Mapping[str, Numbers], groups: Groups) -> list[str]:
    numbers = groups.numbers
    return [
        *groups.warnings,
        *_too_large(source, numbers),
        *_in_own_splits(source, splits, numbers),
    ]


def _largest(numbers: Numbers) -> Numbers:
    return np.flatnonzero(numbers == np.bincount(numbers).argmax())


def chain_error(source: Source, groups: Groups, options: PackOptions, outcome: str) -> DataError:
    examples = listed(source.names(groups.chain[prescan.spread(len(groups.chain), 3)]))
    can_go_by_order = options.carved and not (options.group_column or options.group_pattern)
    ways = [
        "--no-group-similar --group-pattern REGEX keeps together the names of one video or scene",
        *(["--split-by order sets the last images aside"] if can_go_by_order else []),
        "--no-group-similar alone splits image by image, so that look-alikes lie on both sides",
    ]
    return DataError(
        f"look-alikes chain {len(groups.chain):,} of the {len(groups.numbers):,} images into one "
        f"group, as the frames of a video do, so {outcome}. Among them are {examples}",
        ways,
        "Add one of these, or choose the images yourself with SPLIT=SOURCE.",
    )


def _keys(source: Source, options: PackOptions) -> Iterator[tuple[list[str | None], str]]:
    """Yield each item's group name for each option, and the wording for items that have none."""
    if (column := options.group_column) and column in source.columns:
        yield cell_keys(source.columns[column]), f"the column {column} is empty for"
    if pattern := options.group_pattern:
        yield captures(pattern, source.names()), "--group-pattern captures nothing in"


def captures(pattern: str, names: Iterable[str]) -> list[str | None]:
    matches = map(re.compile(nfc(pattern)).search, map(nfc, names))
    return [match[1] or None if match else None for match in matches]


def lacks_column(source: Source, column: str) -> Array:
    """Return whether each item is from a SOURCE that has no value at all in the column."""
    lacks = np.ones(len(source.items), bool)
    for places, _ in parts_of(source.items) if column in source.columns else ():
        lacks[places] = not any(source.columns[column][places])
    return lacks


def has_records_without(source: Source, column: str) -> bool:
    return bool(source.records and lacks_column(source, column).any())


def is_same_column(one: str, other: str | None) -> bool:
    return other is not None and plain_name(one) == plain_name(other)


def group_digest(column: str, key: str) -> int:
    """Return the digest that locks and manifests keep, since the value may identify a patient."""
    return prescan.content_hash(to_bytes(f"{plain_name(column)}\0{key}"))


def cell_keys(cells: Iterable[str]) -> list[str | None]:
    return [None if cell.lower() in _NO_VALUE else _group_name(cell) for cell in cells]


def _group_name(cell: str) -> str:
    """Normalise a group's name: 5.0, as pandas writes it, is 5, but 007 is not 7."""
    whole = re.fullmatch(r"(-?[0-9]+)\.0*", cell)
    return whole[1] if whole else nfc(cell)


def _without_key(
    source: Source, keys: Sequence[str | None], lack: str, is_new: Array | None
) -> Iterator[str]:
    lone = np.flatnonzero([key is None for key in keys])
    is_all = len(lone) == len(keys)
    for split, part in source.splits.items():  # A folder of test images has no columns.
        if split != TRAIN and not is_all and np.isin(part, lone).all():
            lone = np.setdiff1d(lone, part)
    if is_new is not None and not is_all:
        lone = lone[is_new[lone]]
    examples = ", ".join(map(printable, source.names(lone[:3])))
    if is_all:
        raise DataError(f"{lack} all the images, such as {examples}; so there are no groups")
    if len(lone):
        yield (
            f"{lack} {counted(len(lone), 'image')}, such as {examples}. "
            "Each is taken as a group of its own, and may land in any split"
        )


def _too_large(source: Source, numbers: Numbers) -> Iterator[str]:
    members = _largest(numbers)
    if len(members) >= _LARGE_COUNT and len(members) > _LARGE_SHARE * len(numbers):
        examples = listed(source.names(members[prescan.spread(len(members), 3)]))
        yield (
            f"one group holds {len(members):,} of the {len(numbers):,} images, such as {examples}. "
            "It stays whole, so check that they do belong together"
        )


def _in_own_splits(
    source: Source, splits: Mapping[str, Numbers], numbers: Numbers
) -> Iterator[str]:
    """Warn of the groups that the source parts, unless an update has put them together again."""
    shared = np.intersect1d(_in_several(source.splits, numbers), _in_several(splits, numbers))
    if len(shared):
        parts = {name: part[numbers[part] == shared[0]] for name, part in source.splits.items()}
        examples = [
            f"{name} in {s}" for s, part in parts.items() for name in source.names(part[:1])
        ]
        yield (
            f"the source's own splits share {counted(len(shared), 'group')}, as with "
            f"{' and '.join(examples[:2])}. They are kept as they are, so they leak"
        )


def _in_several(splits: Mapping[str, Numbers], numbers: Numbers) -> Numbers:
    """Return the groups that lie in more than one of the splits."""
    present = [np.unique(numbers[part]) for part in splits.values()]
    return np.flatnonzero(np.bincount(np.concatenate(present)) > 1)


def leaking_columns(
    source: Source, splits: Mapping[str, Numbers], options: PackOptions
) -> Iterator[str]:
    """Warn if the splits share values of a column that is named like a group, as 'age' is not."""
    for name, cells in () if options.group_column else source.columns.items():
        if not is_group_name(name):
            continue
        numbers = groups_by_key(cell_keys(cells))
        if numbers.any() and (shared := len(_in_several(splits, numbers))):
            instead = " in place of --split-by order" * (options.split_by == "order")
            option = f"--group-column {shlex.quote(name)}{instead}"
            remedy = f"add {option}"
            if len(_in_several(source.splits, numbers)):
                remedy = f"delete the table's split column, and use --split with {option}"
            yield printable(
                f"the splits share {counted(shared, 'value')} of {name}, so scores on them will "
                f"be too good. To prevent that, {remedy}"
            )
            return
