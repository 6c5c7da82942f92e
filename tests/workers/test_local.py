import os
import subprocess
import sys
import threading

import psutil
import pytest

from recordsmith.errors import DataError, MachineError
from recordsmith.workers import open_pool
from tests.support import snapshot
from tests.workers.processes import make_many


def double(number):
    return 2 * number


def doubled_sum(count, context):
    context.advance(count)
    return sum(context.map(double, range(count)))


def where(_, context):
    return os.getpid()


def fail(how, context):
    if how == "ours":
        raise DataError("bad", ["a.png"], "Fix it.")
    if how == "unpicklable":
        raise ValueError(threading.Lock())
    if how == "die":
        os._exit(9)
    while True:
        context.advance(0)


@pytest.mark.parametrize("processes", [False, True])
def test_results_keep_their_order_however_many_tasks_there_are(processes):
    with open_pool(2, processes=processes) as pool:
        for count in (0, 1, 2, 7):
            steps, tasks = [], range(10, 10 + count)
            assert pool.run(doubled_sum, tasks, count, steps.append) == [n * (n - 1) for n in tasks]
            assert sorted(steps) == list(tasks)


@pytest.mark.parametrize(("sizes", "here"), [([5, 1], [True, False]), ([3, 2], [False, False])])
def test_a_task_far_larger_than_the_others_is_shared_out_from_here(sizes, here):
    with open_pool(2, processes=True) as pool:
        assert [pid == os.getpid() for pid in pool.run(where, sizes, 2, sizes=sizes)] == here


@pytest.mark.parametrize(
    ("processes", "how", "kind", "message"),
    [
        (False, "ours", DataError, "bad\n  a.png\nFix it."),
        (True, "ours", DataError, "bad\n  a.png\nFix it."),
        (True, "unpicklable", RuntimeError, "ValueError"),
        (True, "die", MachineError, "died"),
    ],
)
def test_the_first_error_stops_a_task_that_would_never_end(processes, how, kind, message):
    before = set(psutil.Process().children())
    with pytest.raises(kind, match=message), open_pool(2, processes=processes) as pool:
        pool.run(fail, ["endless", how], 2)
    assert set(psutil.Process().children()) <= before


def test_spawned_workers_need_no_main_guard_and_write_the_same_bytes(tmp_path):
    make_many("images")
    script = tmp_path / "script.py"
    script.write_text(
        "import multiprocessing, recordsmith\n"
        "multiprocessing.set_start_method('spawn')\n"
        "print('started')\n"
        "for workers in (1, 2):\n"
        "    recordsmith.pack('images', f'{workers}/out', shards=3, workers=workers)\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True) == "started\n"
    assert snapshot("1") == snapshot("2")
