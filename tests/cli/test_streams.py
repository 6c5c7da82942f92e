"""Printing into a pipe that nobody reads, and in an encoding that lacks our signs."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import recordsmith
from recordsmith.cli import streams
from tests.support import COMMAND, PROJECT, make_tree, records, run_apart


def into_closed_pipe(*arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        return subprocess.run([*COMMAND, *arguments], stdout=pipe, stderr=pipe).returncode


@pytest.mark.parametrize(("expected", "code"), [("12", 0), ("13", 1)])
def test_verify_writes_its_reports_and_keeps_its_verdict(tree, expected, code):
    recordsmith.pack("images", "out.tfrecords")
    reports = ["--junit", "r.xml", "--markdown", "r.md"]
    reports += ["--html", "/dev/stdout"] * os.path.exists("/dev/stdout")
    assert into_closed_pipe("verify", "--expect-records", expected, *reports) == code
    assert len(list(ElementTree.parse("r.xml").iter("failure"))) == code
    assert "out.tfrecords" in Path("r.md").read_text(encoding="utf-8")


def test_other_commands_keep_their_exit_codes(tree):
    assert into_closed_pipe("pack", "images", "out.tfrecords") == 0
    assert len(records()) == 12
    assert into_closed_pipe("inspect", "--code") == into_closed_pipe("--help") == 0
    assert into_closed_pipe("verify", "nowhere") == into_closed_pipe("verify", "--nonsense") == 2


@pytest.mark.parametrize(("platform", "is_dropped"), [("win32", True), ("linux", False)])
def test_an_invalid_argument_is_a_closed_pipe_on_windows_only(monkeypatch, platform, is_dropped):
    class Refusing(io.FileIO):
        def write(self, data):
            raise OSError(errno.EINVAL, "Invalid argument")

    class Pipe(streams._Pipe, Refusing):
        pass

    with Pipe(os.devnull, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        if is_dropped:
            assert pipe.write(b"abc") == 3
        else:
            with pytest.raises(OSError):
                pipe.write(b"abc")


@pytest.mark.parametrize(("encoding", "shape"), [("cp1252", "8×6×3"), ("cp437", "8x6x3")])
def test_redirected_output_has_no_escapes_for_our_own_signs(encoding, shape):
    make_tree("images", {f"class{n}": 1 + n % 2 for n in range(60)})
    recordsmith.pack("images", "out.tfrecords")
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    text = run_apart("verify", env=environment, encoding=encoding).out
    assert shape in text and "\\" not in text
    assert ("####" if encoding == "cp1252" else "████") in text


def test_every_sign_in_the_terminal_reports_has_a_plain_form():
    source = PROJECT / "src" / "recordsmith"
    reports = "terminal", "summaries", "differences", "wording", "tables", "layout"
    names = ["text.py", *(f"reports/{name}.py" for name in reports)]
    signs = {sign for name in names for sign in (source / name).read_text(encoding="utf-8")}
    assert {sign for sign in signs if not sign.isascii()} <= streams._PLAIN_SIGNS.keys()
