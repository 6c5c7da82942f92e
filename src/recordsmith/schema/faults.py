"""Defines the fault of an unusable record, which readers return so that they can go on."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


class RecordFault(Exception):
    """The fault of a record that is intact but unusable. `rule` is the rule that it breaks."""

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(message)
        self.rule = rule


def attempt(read: Callable[..., T], *arguments: Any) -> T | RecordFault:
    try:
        return read(*arguments)
    except RecordFault as fault:
        return RecordFault(fault.rule, str(fault))  # Its traceback would keep the pixels alive.


def attempt_each(read: Callable[[Any], T], values: Sequence[Hashable]) -> list[T | RecordFault]:
    """Return `read(value)` or its fault for each value, reading each distinct value once."""
    if values.count(values[0]) == len(values):
        return [attempt(read, values[0])] * len(values)
    results = {value: attempt(read, value) for value in set(values)}
    return [*map(results.__getitem__, values)]
