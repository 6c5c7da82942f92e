import os
import subprocess
import sys
from pathlib import Path

import pytest

import recordsmith
from recordsmith.output.new_folder import filling
from tests.support import put, run, snapshot

# Dies without tidying, as a kill would have it, at the given call of a function of `os`.
DYING = """
import itertools, os, sys, recordsmith
name, point = sys.argv[1], int(sys.argv[2])
plain, calls = getattr(os, name), itertools.count()
setattr(os, name, lambda *a, **k: os._exit(9) if next(calls) == point else plain(*a, **k))
recordsmith.unpack("out.tfrecords", "home/back", workers=1)
"""


@pytest.fixture(autouse=True)
def expected(tree):
    recordsmith.pack("images", "out")
    recordsmith.unpack("out.tfrecords", "fresh")
    return snapshot("fresh")


def die_at(function, point):
    command = [sys.executable, "-c", DYING, function, str(point)]
    assert subprocess.run(command, timeout=60).returncode == 9


@pytest.mark.parametrize(
    ("folder", "function", "point"),
    [("home", "rename", 0), ("home/back", "mkdir", 3), ("home/back", "rename", 1)],
)
def test_a_killed_unpack_can_be_run_again(expected, folder, function, point):
    os.makedirs(folder)
    die_at(function, point)
    assert list(Path("home").rglob(".*"))
    assert run("unpack", "out.tfrecords", "home/back").code == 0
    assert snapshot("home/back") == expected
    assert not list(Path("home").rglob(".*"))


def test_what_the_user_added_after_the_kill_stays():
    os.makedirs("home/back")
    die_at("rename", 1)
    mine = put(next(Path("home/back").glob("[cd]*")) / "mine.png", b"mine")
    assert run("unpack", "out.tfrecords", "home/back").code == 1
    assert mine.read_bytes() == b"mine"


@pytest.mark.parametrize("exists", [False, True])
def test_a_living_unpack_is_not_disturbed(exists):
    os.makedirs("home/back" if exists else "home")
    with filling("home/back") as place:
        put(Path(place, "a.png"), b"a")
        assert "another run" in run("unpack", "out.tfrecords", "home/back").err
    assert snapshot("home") == {"back/a.png": b"a"}
