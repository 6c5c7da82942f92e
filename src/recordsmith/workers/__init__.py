"""Runs tasks in threads, in worker processes, or on a Dask cluster."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from recordsmith.workers.base import ALONE, Pool, TaskContext
from recordsmith.workers.local import LocalPool, results_in_order
from recordsmith.workers.process import keep_freed_memory

__all__ = [
    "ALONE",
    "FEW_BYTES",
    "Pool",
    "TaskContext",
    "keeping_cores",
    "open_pool",
    "results_in_order",
    "usable_cores",
]

FEW_BYTES = 4 << 20
"""Threads can read this many bytes of records before worker processes would have started."""


@contextmanager
def open_pool(
    workers: int | None,
    *,
    processes: bool,
    scheduler: str | None = None,
    paths: Sequence[str] = (),
    packages: Sequence[str] = (),
    scratch: str | None = None,
) -> Iterator[Pool]:
    """Open a pool whose workers all end with the `with` block.

    `processes` is false for jobs too small to repay their start. A cluster's workers must see all
    `paths`, and have our versions of `packages`; their `scratch` folder is removed at the end.
    """
    pool: Pool
    if scheduler:
        from recordsmith.workers.cluster import ClusterPool

        pool = ClusterPool(scheduler, paths, packages, scratch)
    else:
        count = workers or usable_cores()
        processes &= count > 1
        keep_freed_memory()
        pool = LocalPool(count, processes=processes, spare=processes and workers is None)
    with closing(pool):
        yield pool


@contextmanager
def keeping_cores() -> Iterator[None]:
    """Import a library that links OpenMP, and go on running on all cores.

    Where OMP_PROC_BIND or OMP_PLACES is set, as on many clusters, loading it binds the thread, and
    so every worker, to one core.
    """
    cores = os.sched_getaffinity(0) if sys.platform == "linux" else None
    yield
    if sys.platform == "linux" and cores and cores != os.sched_getaffinity(0):
        os.sched_setaffinity(0, cores)


def usable_cores() -> int:
    """Return how many cores this process may run on, within a container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    try:
        with open("/sys/fs/cgroup/cpu.max") as file:
            quota, period = map(int, file.read().split())
    except (OSError, ValueError):
        return cores or 1
    return min(cores or 1, -(-quota // period))
