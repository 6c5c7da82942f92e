"""Reads what the plan must learn from the images themselves: colour, shape and sameness."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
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
_ROUND_ITEMS = 64 * _TASK_ITEMS
"""The results of only this many items are held at once."""
_READ_BYTES = 4 << 20


class NumberedItems(NamedTuple):
    items: Items
    numbers: Numbers

    def pieces(self, most: int, most_bytes: float = _READ_BYTES) -> Iterator["NumberedItems"]:
        for places in batch_places(self.items.sizes(), most, most_bytes):
            yield NumberedItems(self.items.take(places), self.numbers[places])


def survey(
    pool: Pool,
    work: Callable[[NumberedItems], T],
    items: Items,
    numbers: Numbers | None = None,
    *,
    most: int = 256,
    most_bytes: float = _READ_BYTES,
    advance: Advance = ALONE.advance,
) -> Iterator[T]:
    """Yield what `work` makes of these items, or of all, which the workers give it in pieces."""
    numbers = np.arange(len(items)) if numbers is None else numbers
    task = partial(_each_piece, work, most, most_bytes)
    for some in chunks_of(numbers, _ROUND_ITEMS):
        chunks = chunks_of(some, _TASK_ITEMS)
        parts = (NumberedItems(items.take(chunk), chunk) for chunk in chunks)
        yield from chain.from_iterable(pool.run(task, parts, len(chunks), advance))


def chunks_of(numbers: Numbers, size: int) -> list[Numbers]:
    return [numbers[start : start + size] for start in range(0, len(numbers), size)]


def _each_piece(
    work: Callable[[NumberedItems], T],
    most: int,
    most_bytes: float,
    part: NumberedItems,
    context: TaskContext,
) -> list[T]:
    pieces, results = list(part.pieces(most, most_bytes)), []
    for piece, result in zip(pieces, context.map(work, pieces), strict=True):
        context.advance(len(piece.numbers))
        results.append(result)
    return results


def spread(total: int, count: int) -> Numbers:
    """Return at most `count` of the numbers under `total`, at even steps."""
    return np.arange(min(count, total)) * total // min(count, total)


def stored_channels(pool: Pool, items: Items) -> int:
    """Return the channels of bare pixels; for files, 1 if all readable ones are grey, or else 3."""
    if items.shape:
        return items.shape[2]  # A fourth channel here is data.
    headers = chain(items.take(spread(len(items), 4)).headers(), _all_headers(pool, items))
    return 1 if all(header.is_grey for header in headers if header) else 3


def has_one_size(pool: Pool, items: Items, settings: ImageSettings) -> bool:
    """Return whether all records will have one height and width, judging by the files' headers."""
    if settings.size or items.shape:
        return True
    sizes = {header.upright_size(settings.exif) for header in _all_headers(pool, items)}
    return len({settings.target_size(*size) for size in sizes}) <= 1


def _all_headers(pool: Pool, items: Items) -> Iterator[Header]:
    for headers in survey(pool, _distinct_headers, items, most=64, most_bytes=math.inf):
        yield from headers


def _distinct_headers(piece: NumberedItems) -> set[Header]:
    return set(filter(None, piece.items.headers()))


def twin_groups(pool: Pool, items: Items, numbers: Numbers) -> Numbers:
    """Return for each of these items the place of the first one with identical content."""
    same_size = first_equal_numbers(items.sizes()[numbers])
    suspects = np.flatnonzero(np.bincount(same_size)[same_size] > 1)  # The others need no reading.
    groups = np.arange(len(numbers))
    groups[suspects] = suspects[first_equal_numbers(content_hashes(pool, items, numbers[suspects]))]
    return groups


def first_equal_numbers(numbers: Numbers) -> Numbers:
    """Return for each number the place where it first occurs."""
    _, firsts, inverse = np.unique(numbers, return_index=True, return_inverse=True)
    return firsts[inverse]


def content_hash(content: bytes) -> int:
    return xxhash.xxh3_64_intdigest(content) >> 1


def content_hashes(pool: Pool, items: Items, numbers: Numbers | None = None) -> Numbers:
    hashes = survey(pool, _content_hashes, items, numbers)
    return np.fromiter(chain.from_iterable(hashes), np.int64)


def _content_hashes(piece: NumberedItems) -> list[int]:
    return [*map(content_hash, piece.items.contents())]


def content_sum(pool: Pool, items: Items) -> int:
    """Return the sum of content hashes that a pack of these items would get, without decoding."""
    return sum(survey(pool, _content_sum, items))


def _content_sum(piece: NumberedItems) -> int:
    return sum_contents(piece.items.contents(), piece.numbers)
