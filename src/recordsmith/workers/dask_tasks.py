"""Defines the functions that a Dask worker is sent to run.

Two of these make local functions, which Dask sends whole and not by name. So the scheduler needs no
recordsmith, and a worker that lacks it can still say so.
"""

import pickle
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError
from typing import Any

from recordsmith.workers.base import TaskContext, portable

Versions = Mapping[str, str | None]

_REPORT_SECONDS = 0.25


def inspector(versions: Versions) -> Callable[[Sequence[str]], list[str]]:
    """Return a function that says how its worker differs from us, and what it cannot see."""

    def faults_here(paths: Sequence[str]) -> list[str]:
        import importlib.metadata

        def package_fault(name: str, ours: str | None) -> str | None:
            try:
                theirs = importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                return ours and f"lacks {name}"
            if theirs == ours:
                return None
            contrast = f"not {ours}" if ours else "which this machine lacks"
            return f"has {name} {theirs}, {contrast}"

        def path_fault(path: str) -> str | None:
            try:
                is_seen = importlib.import_module("recordsmith.storage").info(path) is not None
            except Exception as error:
                reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
                return f"cannot see {path} ({reason})"
            return None if is_seen else f"cannot see {path}"

        faults = list(filter(None, map(package_fault, versions, versions.values())))
        return faults or list(filter(None, map(path_fault, paths)))

    return faults_here


def launcher(versions: Versions) -> Callable[[bytes], bytes | list[str]]:
    """Return a function that gives the pickled outcome of a task, or else its worker's faults."""
    module, faults_here = __name__, inspector(versions)

    def launch(payload: bytes) -> Any:
        import importlib

        import distributed

        # A worker that joined after the start has not been looked at.
        faults = [f"{distributed.get_worker().address} {fault}" for fault in faults_here(())]
        return faults or importlib.import_module(module).run_task(payload)

    return launch


def run_task(payload: bytes) -> bytes:
    """Run a task, and return its result, progress and error pickled, so Dask never looks inside."""
    import distributed

    work, task, topic, number = pickle.loads(payload)
    worker = distributed.get_worker()
    done, reported = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, reported
        done += amount
        state = worker.state.tasks.get(f"{topic}-{number}")
        if state is None or state.state == "cancelled":
            raise CancelledError  # The client has gone, and Dask cannot stop a thread.
        if time.monotonic() - reported > _REPORT_SECONDS:
            worker.log_event(topic, (number, done))
            reported = time.monotonic()

    try:
        result = work(task, TaskContext(advance))
    except Exception as error:
        return pickle.dumps((None, done, portable(error)))
    return pickle.dumps((result, done, None))
