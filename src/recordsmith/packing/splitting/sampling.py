"""Draws a seeded, stratified sample of each split for --take."""

import numpy as np

from recordsmith.options import Amount
from recordsmith.packing.splitting.splits import quotas, ranks_of
from recordsmith.packing.splitting.strata import strata
from recordsmith.sources.source import Source
from recordsmith.sources.tree.files import Numbers

NOT_SAMPLED = "not-sampled"


def not_sampled(
    source: Source, splits: dict[str, Numbers], amount: Amount, seed: int, first: np.ndarray | None
) -> Numbers:
    """Return the items that the sample leaves out. Those in `first` are sampled before others."""
    classes, dropped = strata(source), []
    for numbers in splits.values():
        # The ranks that made the splits would favour those that just missed another split.
        keys = [ranks_of(source, numbers, seed + 1)] + ([] if first is None else [~first[numbers]])
        queue = numbers[np.lexsort((*keys, classes[numbers]))]
        _, starts, sizes = np.unique(classes[queue], return_index=True, return_counts=True)
        count = min(len(numbers), max(1, int(amount.of(len(numbers)) + 0.5)))
        places = np.arange(len(queue)) - np.repeat(starts, sizes)
        dropped.append(queue[places >= np.repeat(_with_every_class(sizes, count), sizes)])
    return np.concatenate(dropped)


def _with_every_class(sizes: Numbers, count: int) -> Numbers:
    """Return each class's quota, with at least one for each class if `count` allows that."""
    shares = quotas(sizes, count)
    for rare in np.flatnonzero(shares == 0) if count >= len(sizes) else ():
        shares[shares.argmax()] -= 1
        shares[rare] = 1
    return shares
