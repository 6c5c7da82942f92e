"""Brings each label of a multi-label source into every split that it can reach.

A share of a rare label rounds to nothing, and a label that comes only beside rarer ones has no
stratum. So groups of equal size change places, which keeps the sizes of the splits.
"""

from collections import Counter, defaultdict, deque

import numpy as np

from recordsmith.schema.lists import Lists
from recordsmith.sources.tree.files import Numbers

_TRIES = 50
"""At most this many groups are tried for a move, and this many partners for each."""


def spread_labels(
    lists: Lists, owners: Numbers, groups: Numbers, ranks: Numbers, train: int | None
) -> Numbers:
    """Return each item's part after the swaps. The part `train` has the first claim on a label."""
    by_rank = np.argsort(ranks, kind="stable")
    parts = _Parts(lists.take(by_rank), owners[by_rank], groups[by_rank], train)
    numbers = np.unique(owners).tolist()
    for label in sorted(parts.holders, key=lambda label: (len(parts.holders[label]), label)):
        for part in numbers:
            if not parts.counts[part, label]:
                parts.bring(label, part)
    return np.array([parts.owner[group] for group in groups.tolist()], np.int64)


class _Parts:
    def __init__(self, lists: Lists, owners: Numbers, groups: Numbers, train: int | None) -> None:
        self._train = train
        self.owner: dict[int, int] = dict(zip(groups.tolist(), owners.tolist(), strict=True))
        self._sizes = Counter(groups.tolist())
        self._labels: dict[int, set[int]] = defaultdict(set)
        for group, label in zip(groups[lists.owners].tolist(), lists.values.tolist(), strict=True):
            self._labels[group].add(label)
        self.holders: dict[int, list[int]] = defaultdict(list)
        """Each label has a list of the groups that hold it."""
        self.counts = Counter[tuple[int, int]]()
        """The groups are counted by part and label."""
        self._members: dict[tuple[int, int], deque[int]] = defaultdict(deque)
        for group, part in self.owner.items():
            self._members[part, self._sizes[group]].append(group)
            for label in self._labels[group]:
                self.holders[label].append(group)
                self.counts[part, label] += 1

    def bring(self, label: int, part: int) -> None:
        """Swap a group with the label into `part`, from the part that has most such groups."""
        holders = sorted(self.holders[label], key=lambda g: -self.counts[self.owner[g], label])
        for group in holders[:_TRIES]:
            partners = self._members[part, self._sizes[group]]
            for _ in range(min(_TRIES, len(partners))):
                partner = partners[0]
                partners.rotate(-1)
                if self._can_leave(group, partner) and self._can_leave(partner, group):
                    old = self.owner[group]
                    self._move(group, part)
                    self._move(partner, old)
                    return

    def _can_leave(self, group: int, partner: int) -> bool:
        """Return whether a swap costs the group's part no label, except one that train lacks."""
        old, new = self.owner[group], self.owner[partner]
        leaving = self._labels[group] - self._labels[partner]
        is_claimed = new == self._train
        return all(
            self.counts[old, n] > 1 or (is_claimed and not self.counts[new, n]) for n in leaving
        )

    def _move(self, group: int, part: int) -> None:
        old, size = self.owner[group], self._sizes[group]
        self._members[old, size].remove(group)
        self._members[part, size].append(group)
        self.owner[group] = part
        for label in self._labels[group]:
            self.counts[old, label] -= 1
            self.counts[part, label] += 1
