"""Defines the interface of a pool, for the jobs that use it and the tasks that run in it."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from recordsmith.errors import RecordsmithError
from recordsmith.progress import Advance

Task = TypeVar("Task")
Result = TypeVar("Result")


def _ignore(amount: int) -> None:
    pass


@dataclass(frozen=True)
class TaskContext:
    advance: Advance = _ignore
    """This reports progress, and raises if the job has been stopped, so call it often."""
    map: Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]] = map
    """This is an ordered, lazy map. It borrows idle workers if there are too few tasks for all."""


ALONE = TaskContext()


class Pool(Protocol):
    def run(
        self,
        work: Callable[[Task, TaskContext], Result],
        tasks: Iterable[Task],
        count: int,
        advance: Advance = _ignore,
        sizes: Sequence[int] = (),
    ) -> list[Result]:
        """Run `count` tasks, and return their results in order. The first error ends the run.

        Tasks are drawn as workers come free. `work` and the tasks must pickle, and a task may be
        run twice. `sizes` tell how much work each is, where that is known.
        """

    def close(self) -> None: ...


def portable(error: Exception) -> Exception:
    """Return a copy of the error that can be pickled, with the worker's traceback as a note."""
    import traceback

    trace = "".join(traceback.format_exception(error))
    try:
        copy: Exception = pickle.loads(pickle.dumps(error))
    except Exception:
        copy = RuntimeError(repr(error))
    if not isinstance(copy, RecordsmithError):
        copy.add_note(f"In the worker:\n{trace}")
    return copy
