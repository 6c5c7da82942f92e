"""Guesses the label columns from their cells, where no name tells."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from recordsmith.options import CLASSIFICATION, MULTI_LABEL, REGRESSION
from recordsmith.sources.targets.flags import are_flags
from recordsmith.sources.targets.numbers import is_blank, is_number

_NO_TARGET = (
    r"|unnamed.*|index|idx|nr|no|(k|cv)?fold|.*[\W_]id|id|is[\W_]?(train|val|valid|test)\w*"
)
"""Of a column that numbers the rows or parts them, whatever it holds."""


def guess_label_columns(
    names: Sequence[str], rows: Iterable[Sequence[str]], taken: Collection[int], task: str
) -> tuple[int, ...]:
    """The places of the columns of numbers for a regression, and else of those of 0 and 1."""
    counts = {
        place: Counter[str]()
        for place, name in enumerate(names)
        if place not in taken and not re.fullmatch(_NO_TARGET, name.lower())
    }
    for cells in rows:
        for place, counter in counts.items():
            counter[cells[place] if place < len(cells) else ""] += 1
    numbers = [place for place, counter in counts.items() if _are_numbers(counter)]
    if task == REGRESSION:
        return tuple(numbers)
    flags = [place for place, counter in counts.items() if are_flags(counter)]
    if task in (CLASSIFICATION, MULTI_LABEL) or len(counts) == 1:
        return tuple(flags)
    # Unasked, they must be what the table is about, and not a few facts beside its numbers.
    return tuple(flags) if len(flags) > max(1, len({*numbers} - {*flags})) else ()


def _are_numbers(counts: Counter[str]) -> bool:
    """Mostly; so that a slip does not hide a column, but is refused with its row."""
    present = {cell: count for cell, count in counts.items() if not is_blank(cell)}
    # Accountants write −3 as (3) or 3-.
    numbers = (count for cell, count in present.items() if is_number(cell.strip("()").rstrip("-")))
    return 2 * sum(numbers) > sum(present.values())
