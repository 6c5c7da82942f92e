"""Runs tasks on the workers of a Dask cluster."""

import logging
import os
import pickle
import queue
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from recordsmith.errors import MachineError, RecordsmithError, UsageError, missing_extra
from recordsmith.progress import Advance
from recordsmith.version import installed_versions
from recordsmith.workers.base import ALONE, Result, Task, TaskContext
from recordsmith.workers.dask_tasks import inspector, launcher

try:
    import distributed
except ImportError as error:
    raise missing_extra("dask", "--scheduler") from error

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 60
_LEAST_QUEUED = 64
_CONNECTION_LOST = "the connection to the Dask cluster was lost"
_RERUN = "Run the same command again; finished work is kept."


class ClusterPool:
    def __init__(
        self, address: str, paths: Sequence[str], packages: Sequence[str], scratch: str | None
    ) -> None:
        self._scratch, self._versions = scratch, installed_versions(("recordsmith", *packages))
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # Our errors say it.
        try:
            self._client = distributed.Client(
                address, timeout=CONNECT_SECONDS, set_as_default=False
            )
        except ValueError as error:
            raise UsageError(f"--scheduler {address}: {error}") from error
        except OSError as error:
            raise MachineError(
                f"no Dask scheduler answers at {address}", advice="Check the address and the port."
            ) from error
        try:
            with self._connected():
                self._check_workers(paths)
        except BaseException:
            self.close()
            raise

    def run(
        self,
        work: Callable[[Task, TaskContext], Result],
        tasks: Iterable[Task],
        count: int,
        advance: Advance = ALONE.advance,
        sizes: Sequence[int] = (),
    ) -> list[Result]:
        with self._connected():
            results = self._run(work, tasks, advance)
        return [results[number] for number in range(count)]

    def _run(
        self, work: Callable[[Task, TaskContext], Result], tasks: Iterable[Task], advance: Advance
    ) -> dict[int, Result]:
        topic = f"recordsmith-{os.urandom(8).hex()}"
        meter, launch = _Meter(advance), launcher(self._versions)
        self._client.subscribe_topic(topic, lambda event: meter.reach(*event[1]))
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        running: dict[Any, int] = {}
        results: dict[int, Result] = {}

        def collect() -> None:
            future = self._next(ended)
            number = running.pop(future)
            results[number], amount = self._outcome(future)
            meter.reach(number, amount)

        for number, task in enumerate(tasks):
            payload = pickle.dumps((work, task, topic, number))
            future = self._client.submit(launch, payload, key=f"{topic}-{number}", pure=False)
            running[future] = number
            future.add_done_callback(ended.put)
            while self._is_busy_with(len(running)):
                collect()
        while running:
            collect()
        return results

    def _is_busy_with(self, tasks: int) -> bool:
        """Return whether this many tasks keep the cluster busy. More would only fill its memory."""
        return tasks >= _LEAST_QUEUED and tasks >= 4 * sum(self._client.nthreads().values())

    def close(self) -> None:
        if self._scratch and self._client.status == "running":
            with suppress(OSError):
                self._client.run(
                    shutil.rmtree,
                    self._scratch,
                    True,
                    on_error="ignore",
                    callback_timeout=CONNECT_SECONDS,  # A frozen worker would never answer.
                )
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)

    @contextmanager
    def _connected(self) -> Iterator[None]:
        """Turn Dask's many errors for a scheduler that has gone into one of ours."""
        try:
            yield
        except Exception as error:
            is_gone = self._client.status != "running" and not isinstance(error, RecordsmithError)
            if is_gone or isinstance(error, distributed.comm.CommClosedError):
                raise MachineError(_CONNECTION_LOST, advice=_RERUN) from error
            raise

    def _outcome(self, future: Any) -> tuple[Any, int]:
        answer = self._fetch(future)
        if isinstance(answer, list):
            _require_ready(answer)
        result, amount, error = pickle.loads(answer)
        if error:
            raise error
        return result, amount

    def _fetch(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=CONNECT_SECONDS)
            except TimeoutError:  # Its worker died with the result, so it is being run again.
                self._await_a_worker()
            except (distributed.KilledWorker, CancelledError) as error:
                self._await_a_worker()
                raise MachineError(f"the cluster lost a task: {error}", advice=_RERUN) from error

    def _next(self, ended: queue.SimpleQueue[Any]) -> Any:
        while True:
            with suppress(queue.Empty):
                return ended.get(timeout=1)
            self._await_a_worker()

    def _await_a_worker(self) -> None:
        deadline = time.monotonic() + NO_WORKERS_SECONDS
        while True:
            if self._client.status != "running":
                raise MachineError(_CONNECTION_LOST, advice=_RERUN)
            if self._client.nthreads():
                return
            if time.monotonic() > deadline:
                raise MachineError(
                    f"the cluster has had no worker for {NO_WORKERS_SECONDS} seconds",
                    advice=f"Start some with `dask worker`. {_RERUN}",
                )
            time.sleep(0.5)

    def _check_workers(self, paths: Sequence[str]) -> None:
        # A cluster that scales from zero starts a worker only for a task that waits.
        demand = self._client.submit(int, pure=False)
        self._await_a_worker()
        demand.release()
        _require_ready(self._other_pythons())  # They could not even load the inspector.
        found = self._client.run(inspector(self._versions), paths)
        _require_ready([f"{worker} {fault}" for worker in sorted(found) for fault in found[worker]])

    def _other_pythons(self) -> list[str]:
        ours = "{}.{}".format(*sys.version_info)
        workers = self._client.get_versions()["workers"]
        theirs = {
            name: ".".join(about["host"]["python"].split(".")[:2])
            for name, about in workers.items()
        }
        return [
            f"{name} has Python {v}, not {ours}" for name, v in sorted(theirs.items()) if v != ours
        ]


class _Meter:
    """A meter of each task's furthest progress, so that a task that runs twice counts once."""

    def __init__(self, advance: Advance) -> None:
        self._advance = advance
        self._reached: dict[int, int] = {}
        self._lock = threading.Lock()

    def reach(self, number: int, amount: int) -> None:
        with self._lock:
            step = amount - self._reached.get(number, 0)
            if step > 0:
                self._reached[number] = amount
                self._advance(step)


def _require_ready(faults: Sequence[str]) -> None:
    if faults:
        raise MachineError(
            "the cluster is not ready for this job",
            faults,
            "Give every worker the same packages as here, and the same paths or URLs.",
        )
