import dataclasses
import inspect
import os
import re
import subprocess
import sys

import pytest

import recordsmith
from tests.support import COMMAND, COMMANDS, make_tree, put, run, run_apart, run_python

HEAVY = ("numpy", "PIL", "fsspec", "tqdm", "tensorflow", "jinja2", "google.protobuf")


def imported_by(*arguments):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], *arguments],
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()} & set(HEAVY)


def test_commands_import_only_what_they_use(tree):
    assert imported_by("--help") == imported_by("pack", "--help") == set()
    assert imported_by("pack", "images", "out.tfrecords") == {"numpy"}
    assert imported_by("verify", "out.tfrecords") == {"numpy"}
    assert imported_by("inspect", "out.tfrecords") == set()


def test_version():
    assert run_apart("--version").out == f"recordsmith {recordsmith.__version__}\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_examples_and_the_common_options(name):
    assert COMMANDS[name].help.partition("\n")[0] in run("--help").out
    text = run(name, "--help").out
    assert all(
        words in text
        for words in ("--json", "--quiet", "--debug", f"Examples:\n    recordsmith {name}")
    )


def test_the_short_help_of_pack_fits_one_screen_and_points_to_the_full_help(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    short, full = run("pack", "-h"), run("pack", "--help")
    lines = short.out.splitlines()
    assert (short.code, len(lines) <= 24, max(map(len, lines)) <= 80) == (0, True, True)
    assert all(flag in short.out for flag in ("--size", "--split", "--overwrite", "pack --help"))
    assert "--shards" not in short.out
    options = [p for p in COMMANDS["pack"].params if p.param_type_name == "option"]
    assert all(p.opts[0] in full.out for p in options if not p.hidden)
    assert run("verify", "-h").out == run("verify", "--help").out


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_a_keyword_in_python(name):
    given = [p for p in COMMANDS[name].params if p.expose_value]
    options = {p.name for p in given if p.param_type_name == "option"}
    parameters = inspect.signature(getattr(recordsmith, name)).parameters.values()
    keywords = {p.name for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert options - {"as_json", "quiet", "debug", "output"} == keywords - {
        "progress",
        "shuffle",
        "box_format",
    }


def test_results_are_frozen_and_errors_share_a_root(tree):
    with pytest.raises(dataclasses.FrozenInstanceError):
        recordsmith.pack("images", "out.tfrecords").records = 0
    with pytest.raises(recordsmith.RecordsmithError):
        recordsmith.pack("nowhere", "out.tfrecords")
    with pytest.raises(TypeError, match="sise"):
        recordsmith.pack("images", "out.tfrecords", sise=8)


@pytest.mark.parametrize(
    ("function", "switch"), [("verify", "strict"), ("verify", "deep"), ("inspect", "code")]
)
def test_the_text_false_does_not_turn_a_switch_on(function, switch):
    with pytest.raises(recordsmith.UsageError, match=f"--{switch} is True or False"):
        getattr(recordsmith, function)(".", **{switch: "false"})


def test_quiet_says_only_what_went_wrong(tree):
    assert run("pack", "images", "out.tfrecords", "-q") == run("verify", "-q") == (0, "", "")
    failed = run("verify", "-q", "--expect-records", 1)
    assert (failed.code, failed.out, "--expect-records" in failed.err) == (1, "", True)


def test_a_traceback_needs_debug():
    plain, debugged = (run_apart("pack", "nowhere", "out", *more) for more in ([], ["--debug"]))
    assert plain == (2, "", "error: SOURCE nowhere does not exist\n")
    assert (debugged.code, "Traceback" in debugged.err) == (2, True)


def test_a_missing_extra_is_named(tree):
    recordsmith.pack("images", "out.tfrecords")
    script = (
        "import sys; sys.modules['tensorflow'] = None; from recordsmith.cli import main; main()"
    )
    done = run_python("-c", script, "verify", "--tensorflow")
    assert (done.code, "[tensorflow]" in done.err) == (3, True)


def test_a_terminal_that_knows_only_ascii():
    make_tree("images", {"é": 1, "猫": 1})
    environment = os.environ | {"PYTHONIOENCODING": "latin-1"}
    for arguments in (["pack", "images", "out"], ["verify"], ["inspect"]):
        outcome = run_apart(*arguments, env=environment, encoding="latin-1")
        assert (outcome.code, "\\u732b" in outcome.out) == (0, True)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_progress_shows_on_a_terminal_only(tree):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run(
        [*COMMAND, "pack", "images", "a"], stdout=subprocess.DEVNULL, stderr=theirs, check=True
    )
    os.write(theirs, b"end")
    assert re.search(rb"Packing: .*0/12", os.read(ours, 10_000))
    assert run_apart("pack", "images", "b").err == ""


def test_a_script_needs_no_main_guard_where_workers_are_spawned():
    make_tree("images", {"a": 150, "b": 150})
    lines = ["import multiprocessing, recordsmith", "multiprocessing.set_start_method('spawn')"]
    put(
        "script.py",
        "\n".join([*lines, "print(recordsmith.pack('images', 'out', workers=2).records)"]).encode(),
    )
    assert subprocess.check_output([sys.executable, "script.py"], text=True) == "300\n"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ver", "plain,verify"),
        ("pack --fit cov", "plain,cover"),
        ("verify --ignore dup", "plain,duplicate"),
        ("pack im", "file,im"),
    ],
)
def test_shell_completion(line, expected):
    variables = {"_RECORDSMITH_COMPLETE": "bash_complete", "COMP_WORDS": f"recordsmith {line}"}
    outcome = run_apart(env=os.environ | variables | {"COMP_CWORD": str(len(line.split()))})
    assert outcome.out.split() == [expected]
