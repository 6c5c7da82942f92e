"""Reads what the plan must learn from the images themselves: colour, shape and sameness."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import numpy as np
import xxhash

from recordsmith.images.settings import ImageSettings
from recordsmith.images.types import Header
from recordsmith.packing.writing.batch import batch_places
from recordsmith.packing.writing.encoding import sum_contents
from recordsmith.progress import Advance
from recordsmith.sources.items import Items
from recordsmith.sources.tree.files import Numbers
from recordsmith.workers import ALONE, Pool, TaskContext

T = TypeVar("T")

_TASK_ITEMS = 2048
_READ_BYTES = 4 << 20


class NumberedItems(NamedTuple):
    items: Items
    numbers: Numbers

    def pieces(self, most: int = 256, most_bytes: float = _READ_BYTES) -> Iterator["NumberedItems"]:
        for places in batch_places(self.items.sizes(), most, most_bytes):
            yield NumberedItems(self.items.take(places), self.numbers[places])


def survey(
    pool: Pool,
    work: Callable[[NumberedItems, TaskContext], T],
    items: Items,
    numbers: Numbers,
    advance: Advance = ALONE.advance,
) -> list[T]:
    chunks = [numbers[n : n + _TASK_ITEMS] for n in range(0, len(numbers), _TASK_ITEMS)]
    return pool.run(
        work, (NumberedItems(items.take(chunk), chunk) for chunk in chunks), len(chunks), advance
    )


def spread(total: int, count: int) -> Numbers:
    """Return at most `count` of the numbers under `total`, at even steps."""
    return np.arange(min(count, total)) * total // min(count, total)


def stored_channels(pool: Pool, items: Items) -> int:
    """Return the channels of bare pixels; for files, 1 if all readable ones are grey, or else 3."""
    if items.shape:
        return items.shape[2]  # A fourth channel here is data.
    sample = spread(len(items), 4)
    if _has_colour(NumberedItems(items.take(sample), sample), ALONE):
        return 3
    return 3 if any(survey(pool, _has_colour, items, np.arange(len(items)))) else 1


def _has_colour(part: NumberedItems, context: TaskContext) -> bool:
    return any(not header.is_grey for header in _all_headers(part, context))


def _all_headers(part: NumberedItems, context: TaskContext) -> Iterator[Header]:
    for piece in part.pieces(64, math.inf):
        context.advance(0)
        yield from piece.items.headers()


def has_one_size(pool: Pool, items: Items, settings: ImageSettings) -> bool:
    """Return whether all records will have one height and width, judging by the files' headers."""
    if settings.size or items.shape:
        return True
    headers = set().union(*survey(pool, _distinct_headers, items, np.arange(len(items))))
    return len({settings.target_size(*one.upright_size(settings.exif)) for one in headers}) <= 1


def _distinct_headers(part: NumberedItems, context: TaskContext) -> set[Header]:
    return set(_all_headers(part, context))


def twin_groups(pool: Pool, items: Items, numbers: Numbers) -> Numbers:
    """Return for each item a number that it shares only with items of identical content."""
    _, size_group, counts = np.unique(
        items.sizes()[numbers], return_inverse=True, return_counts=True
    )
    suspects = np.flatnonzero(counts[size_group] > 1)  # The others need not be read.
    groups = np.arange(len(numbers))
    if len(suspects):
        hashes = content_hashes(pool, items, numbers[suspects])
        _, first, inverse = np.unique(hashes, return_index=True, return_inverse=True)
        groups[suspects] = suspects[first[inverse]]
    return groups


def equal_pairs(keys: Iterable[Hashable]) -> Numbers:
    """Pair each item with the first that has its key. An item whose key is None is in no pair."""
    seen: dict[Hashable, int] = {}
    firsts = np.fromiter(
        (n if key is None else seen.setdefault(key, n) for n, key in enumerate(keys)), np.int64
    )
    later = np.flatnonzero(firsts != np.arange(len(firsts)))
    return np.column_stack([firsts[later], later])


def equal_number_pairs(numbers: Numbers) -> Numbers:
    """Do as `equal_pairs` does, without the 100 bytes for each item that a dict takes."""
    _, firsts, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    later = np.flatnonzero(firsts[inverse] != np.arange(len(numbers)))
    return np.column_stack([firsts[inverse[later]], later])


def content_hash(content: bytes) -> int:
    return xxhash.xxh3_64_intdigest(content) >> 1


def content_hashes(pool: Pool, items: Items, numbers: Numbers | None = None) -> Numbers:
    numbers = np.arange(len(items)) if numbers is None else numbers
    return np.concatenate([numbers[:0], *survey(pool, _content_hashes, items, numbers)])


def _content_hashes(part: NumberedItems, context: TaskContext) -> Numbers:
    hashes: list[int] = []
    for piece in part.pieces():
        context.advance(0)
        hashes += map(content_hash, piece.items.contents())
    return np.array(hashes, np.int64)


def content_sum(pool: Pool, items: Items) -> int:
    """Return the sum of content hashes that a pack of these items would get, without decoding."""
    return sum(survey(pool, _part_sum, items, np.arange(len(items))))


def _part_sum(part: NumberedItems, context: TaskContext) -> int:
    total = 0
    for piece in part.pieces():
        context.advance(0)
        total += sum_contents(piece.items.contents(), piece.numbers)
    return total
