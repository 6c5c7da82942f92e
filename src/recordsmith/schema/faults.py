"""A record that cannot be used. Readers give its fault as a value, so the others can go on."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class RecordFault(Exception):
    """A record that is intact and yet unusable. `rule` is the one of `verify` that it breaks."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule


def attempt(read: Callable[..., T], *arguments: Any) -> T | RecordFault:
    try:
        return read(*arguments)
    except RecordFault as fault:
        return RecordFault(fault.rule, str(fault))  # Its traceback would keep the pixels alive.


def attempt_each(read: Callable[[Any], T], values: Sequence[Hashable]) -> list[T | RecordFault]:
    """`read(value)` for each value. Most records repeat a few, which are read once."""
    if values.count(values[0]) == len(values):
        return [attempt(read, values[0])] * len(values)
    results = {value: attempt(read, value) for value in set(values)}
    return [*map(results.__getitem__, values)]
