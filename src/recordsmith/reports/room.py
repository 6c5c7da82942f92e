"""Shares the limited room of a page among lists, so that a long one crowds out no other."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")


def shared_out(
    lists: Sequence[Sequence[T]],
    room: int,
    cost: Callable[[T], int] = lambda item: 1,
    attachments: Callable[[T], Iterable[str]] = lambda item: (),
) -> list[list[T]]:
    """Return the items of each list that fit. The list that has had the least room goes next.

    An attachment costs its length, and only once, however many items have it.
    """
    attached: set[str] = set()
    taken: list[list[T]] = [[] for _ in lists]
    turns = [(0, number, 0) for number, items in enumerate(lists) if items]
    while turns and room > 0:
        spent, number, position = heapq.heappop(turns)
        item = lists[number][position]
        fresh = set(attachments(item)) - attached
        if (size := cost(item) + sum(map(len, fresh))) <= room:
            attached |= fresh
            taken[number].append(item)
            room, spent = room - size, spent + size
        if position + 1 < len(lists[number]):
            heapq.heappush(turns, (spent, number, position + 1))
    return taken
