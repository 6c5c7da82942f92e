"""Reports how far a step has come, to the caller's function or as a bar."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Literal

from recordsmith.options import Progress

Advance = Callable[[int], None]
Unit = Literal["bytes", "images"]
_DRAWING = threading.RLock()


@contextmanager
def step(
    progress: Progress, name: str, total: int, unit: Unit = "bytes", done: int = 0
) -> Iterator[Advance]:
    """Give a function that many threads may call with the amount that they have just finished."""
    if progress is True:
        with _bar(name, total, unit, done) as bar:
            yield _counter(lambda now, _: bar.update(now - bar.n), total, done)
    elif progress:
        yield _counter(progress, total, done)
    else:
        yield lambda amount: None


def _counter(tell: Callable[[int, int], None], total: int, done: int) -> Advance:
    lock = threading.Lock()

    def advance(amount: int) -> None:
        nonlocal done
        with lock:
            done += amount
            tell(done, total)

    advance(0)
    return advance


def _bar(name: str, total: int, unit: Unit, done: int) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Without ipywidgets a notebook gets text, which is fine.
        from tqdm.autonotebook import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # Its thread would keep the workers from being forked.

    # tqdm's own lock would fix multiprocessing's start method, and can start a process.
    Bar.set_lock(_DRAWING)
    return Bar(
        desc=name,
        total=total,
        initial=done,
        unit="B" if unit == "bytes" else f" {unit}",
        unit_scale=unit == "bytes",
        unit_divisor=1024,
        miniters=1,
        leave=not sys.stderr.isatty(),  # On a terminal it makes way for the result.
    )
