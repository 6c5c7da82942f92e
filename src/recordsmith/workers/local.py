"""Runs tasks on this machine, and keeps every core busy however few the tasks are."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from functools import partial
from queue import SimpleQueue
from typing import Any

from recordsmith.progress import Advance
from recordsmith.workers.base import ALONE, Result, Task, TaskContext
from recordsmith.workers.process import WorkerProcess, start_workers

_UNEVEN = 1.3
"""A task may exceed a core's fair share by this factor, since sharing it out costs too."""


class _Stopped(Exception):
    """Unwinds a task whose job has already failed or been interrupted."""


class LocalPool:
    """A pool that gives whole tasks to its workers for as long as there is one for each core.

    The remainder, and any far larger than the others, run here instead, and share their batches out
    through `TaskContext.map`.
    """

    def __init__(self, cores: int, *, processes: bool, spare: bool = False) -> None:
        """Start the workers.

        A `spare` one fills the time that the others spend waiting for the disk.
        """
        self._cores = cores
        self._workers = workers = cores + spare
        self._processes = start_workers(workers) if processes else []
        self._idle: SimpleQueue[WorkerProcess] = SimpleQueue()
        for process in self._processes:
            self._idle.put(process)
        self._callers = ThreadPoolExecutor(workers)
        self._sharers = ThreadPoolExecutor(workers)
        self._stopped = threading.Event()

    def run(
        self,
        work: Callable[[Task, TaskContext], Result],
        tasks: Iterable[Task],
        count: int,
        advance: Advance = ALONE.advance,
        sizes: Sequence[int] = (),
    ) -> list[Result]:
        advance = partial(self._advance, advance)
        shared = self._to_share(count, sizes)
        sharing = TaskContext(
            advance, partial(self._map, 1 + 2 * self._workers // max(1, len(shared)))
        )
        futures: list[Future[Result]] = []
        running: set[Future[Result]] = set()
        for number, task in enumerate(tasks):
            if number in shared:
                futures.append(self._sharers.submit(work, task, sharing))
            else:
                futures.append(self._callers.submit(self._call, work, task, advance))
            running = _wait_until(self._workers, running | {futures[-1]})
        _wait_until(0, running)
        return [future.result() for future in futures]

    def close(self) -> None:
        self._stopped.set()
        for process in self._processes:
            process.kill()
        self._callers.shutdown(cancel_futures=True)
        self._sharers.shutdown(cancel_futures=True)
        for process in self._processes:
            process.close()

    def _to_share(self, count: int, sizes: Sequence[int]) -> set[int]:
        """Return the numbers of the tasks that would still run when other cores are idle."""
        remainder = count % self._workers if count % self._workers < self._cores else 0
        most = _UNEVEN * sum(sizes) / self._cores
        large = (number for number, size in enumerate(sizes) if size > most)
        return {*range(count - remainder, count), *large}

    def _advance(self, advance: Advance, amount: int) -> None:
        if self._stopped.is_set():
            raise _Stopped
        advance(amount)

    def _call(self, work: Callable[[Any, TaskContext], Any], task: Any, advance: Advance) -> Any:
        if not self._processes:
            return work(task, TaskContext(advance))
        process = self._idle.get()
        try:
            return process.call(work, task, advance)
        finally:
            self._idle.put(process)

    def _map(
        self, window: int, function: Callable[[Any], Any], items: Iterable[Any]
    ) -> Iterator[Any]:
        work = partial(_apply, function)
        futures = (self._callers.submit(self._call, work, item, ALONE.advance) for item in items)
        yield from results_in_order(futures, window)


def results_in_order(futures: Iterator[Future[Result]], window: int) -> Iterator[Result]:
    """Yield the results of futures in their order, and draw at most `window` of them ahead."""
    pending: deque[Future[Result]] = deque()
    for future in futures:
        pending.append(future)
        if len(pending) >= window:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _apply(function: Callable[[Any], Any], item: Any, context: TaskContext) -> Any:
    return function(item)


def _wait_until(most: int, running: set[Future[Result]]) -> set[Future[Result]]:
    while len(running) > most:
        # The time limit lets Ctrl-C through on Windows.
        done, running = wait(running, timeout=0.5, return_when=FIRST_COMPLETED)
        for future in done:
            future.result()
    return running
