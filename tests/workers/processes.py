"""Real processes, held at a known point so that a test need never guess at timing."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from tests.support import COMMAND, Outcome, make_tree

PATIENCE = 120
# With these, no image is opened before its shard is written, and LAST is in the fourth shard.
IN_ORDER = ("--shards", 4, "--no-shuffle", "--size", 4, "--channels", 3)
LAST = "dog/99.png"


def make_many(root):
    """Enough images for `pack` to start worker processes."""
    make_tree(root, {"cat": 160, "dog": 100}, (4, 4, 3))
    return root


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def receipts(folder="data"):
    return list(Path(folder).glob(".*.packing/*.receipt"))


class Gate:
    def __init__(self, folder):
        self._path = Path(folder, "gate").absolute()

    def environment(self, **more):
        startup = str(Path(__file__).with_name("startup"))
        path = os.pathsep.join(filter(None, [startup, os.environ.get("PYTHONPATH")]))
        return os.environ | {"PYTHONPATH": path, "TEST_GATE": str(self._path), **more}

    def close(self, image=LAST):
        for mark in self._marks():
            mark.unlink()
        self._path.write_text(image)

    def open(self):
        self._path.unlink(missing_ok=True)

    def waiting_process(self):
        return psutil.Process(int(wait_for(self._marks)[0].suffix[1:]))

    def _marks(self):
        return list(self._path.parent.glob("gate.*"))


@contextmanager
def started(command, environment, **options):
    """The process and its children are gone afterwards, also if the test fails."""
    process = subprocess.Popen(list(map(str, command)), env=environment, text=True, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            for member in (*children_of(process), process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.communicate()


def started_pack(gate, *arguments, **variables):
    return started(
        [*COMMAND, "pack", *arguments],
        gate.environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )


def outcome_of(process):
    out, err = process.communicate(timeout=PATIENCE)
    return Outcome(process.returncode, out, err)


def children_of(process):
    return psutil.Process(process.pid).children(recursive=True)
