"""A pool whose workers are a Dask cluster's."""

import logging
import os
import pickle
import queue
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import Any

from recordsmith.errors import MachineError, UsageError, missing_extra
from recordsmith.workers.base import ALONE, Advance, Context, Result, Task

try:
    import distributed
except ImportError as error:
    raise missing_extra("dask", "--scheduler") from error

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 60
_REPORT_SECONDS = 0.25
_RERUN = "Run the same command again; finished work is kept."


class ClusterPool:
    def __init__(
        self, address: str, paths: Sequence[str], packages: Sequence[str], scratch: str | None
    ) -> None:
        self._scratch = scratch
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
            self._check_workers(paths, packages)
        except BaseException:
            self.close()
            raise

    def run(
        self,
        work: Callable[[Task, Context], Result],
        tasks: Iterable[Task],
        count: int,
        advance: Advance = ALONE.advance,
    ) -> list[Result]:
        topic = f"recordsmith-{os.urandom(8).hex()}"
        meter = _Meter(advance)
        self._client.subscribe_topic(topic, lambda event: meter.reach(*event[1]))
        ended: queue.SimpleQueue[Any] = queue.SimpleQueue()
        running: dict[Any, int] = {}
        results: dict[int, Result] = {}

        def collect() -> None:
            future = self._next(ended)
            number = running.pop(future)
            results[number], amount = _outcome(future)
            meter.reach(number, amount)

        # Enough to keep the workers fed, without the whole plan in the scheduler's memory.
        window = max(64, 4 * sum(self._client.nthreads().values()))
        for number, task in enumerate(tasks):
            payload = pickle.dumps((work, task, topic, number))
            future = self._client.submit(_launcher(), payload, key=f"{topic}-{number}", pure=False)
            running[future] = number
            future.add_done_callback(ended.put)
            while len(running) >= window:
                collect()
        while running:
            collect()
        return [results[number] for number in range(count)]

    def close(self) -> None:
        if self._scratch and self._client.status == "running":
            with suppress(OSError):
                self._client.run(shutil.rmtree, self._scratch, True, on_error="ignore")
        with suppress(OSError):
            self._client.close(timeout=CONNECT_SECONDS)

    def _next(self, ended: queue.SimpleQueue[Any]) -> Any:
        while True:
            with suppress(queue.Empty):
                return ended.get(timeout=1)
            self._await_a_worker()

    def _await_a_worker(self) -> None:
        deadline = time.monotonic() + NO_WORKERS_SECONDS
        while True:
            if self._client.status != "running":
                raise MachineError("the Dask scheduler has gone", advice=_RERUN)
            if self._client.nthreads():
                return
            if time.monotonic() > deadline:
                raise MachineError(
                    f"the cluster has had no worker for {NO_WORKERS_SECONDS} seconds",
                    advice=f"Start some with `dask worker`. {_RERUN}",
                )
            time.sleep(0.5)

    def _check_workers(self, paths: Sequence[str], packages: Sequence[str]) -> None:
        self._await_a_worker()
        survey = _surveyor()
        ours, _ = survey((), packages)
        faults = []
        for worker, (versions, unseen) in sorted(self._client.run(survey, paths, packages).items()):
            faults += [
                f"{worker} has {name} {versions[name]}, not {ours[name]}"
                if versions[name]
                else f"{worker} lacks {name}"
                for name in ours
                if versions[name] != ours[name]
            ]
            faults += [f"{worker} cannot see {path}" for path in unseen]
        if faults:
            raise MachineError(
                "the cluster is not ready for this job",
                faults,
                "Give every worker the same packages as here, and the same paths or URLs.",
            )


class _Meter:
    """Progress as each task's furthest point, so a task that runs twice counts once."""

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


def _outcome(future: Any) -> Any:
    try:
        result, amount, error = pickle.loads(future.result())
    except (distributed.KilledWorker, CancelledError) as lost:
        raise MachineError(f"the cluster lost a task: {lost}", advice=_RERUN) from lost
    if error:
        raise error
    return result, amount


# The next two make local functions, which Dask sends whole and not by name. So the scheduler needs
# no recordsmith, and a worker that lacks it can still say so.


def _launcher() -> Callable[[bytes], bytes]:
    module = __name__

    def launch(payload: bytes) -> Any:
        import importlib

        return importlib.import_module(module).run_task(payload)

    return launch


def _surveyor() -> Callable[[Sequence[str], Sequence[str]], Any]:
    def survey(paths: Sequence[str], packages: Sequence[str]) -> Any:
        import importlib.metadata

        def version(package: str) -> str | None:
            try:
                return importlib.metadata.version(package)
            except importlib.metadata.PackageNotFoundError:
                return None

        def is_seen(path: str) -> bool:
            try:
                return importlib.import_module("recordsmith.storage").info(path) is not None
            except Exception:
                return False

        versions = {package: version(package) for package in ("recordsmith", *packages)}
        return versions, [path for path in paths if versions["recordsmith"] and not is_seen(path)]

    return survey


def run_task(payload: bytes) -> bytes:
    work, task, topic, number = pickle.loads(payload)
    worker = distributed.get_worker()
    done, reported = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, reported
        done += amount
        if time.monotonic() - reported > _REPORT_SECONDS:
            state = worker.state.tasks.get(f"{topic}-{number}")
            if state is None or state.state == "cancelled":
                raise CancelledError  # The client has gone, and Dask cannot stop a thread.
            worker.log_event(topic, (number, done))
            reported = time.monotonic()

    try:
        result = work(task, Context(advance))
    except Exception as error:
        return pickle.dumps((None, done, error))
    return pickle.dumps((result, done, None))
