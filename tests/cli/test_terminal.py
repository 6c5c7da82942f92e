import os
import re
import shlex
import sys
import threading
import unicodedata
from contextlib import redirect_stderr, redirect_stdout, suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordsmith
from recordsmith.cli import cli
from recordsmith.cli.screen import wrapped
from tests.support import (
    COMMANDS,
    example,
    frame,
    image_bytes,
    make_tree,
    noise,
    put,
    raw_example,
    run,
)

termios = pytest.importorskip("termios", reason="needs a pseudo-terminal")

OUT = "my packed pictures/of the first day"
LONG = "a-class-with-a-long-name-猫猫猫猫"
STYLE = re.compile(r"\x1b\[\d+m")


@pytest.fixture(autouse=True)
def colours_allowed(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "80")


def on_terminal(*arguments, columns=80):
    """What stays on the screen; a progress bar is wiped."""
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, columns))
    chunks = []

    def read():
        with suppress(OSError):
            chunks.extend(iter(lambda: os.read(ours, 1 << 16), b""))

    (reader := threading.Thread(target=read)).start()
    with (
        open(theirs, "w", encoding="utf-8") as screen,
        redirect_stdout(screen),
        redirect_stderr(screen),
        suppress(SystemExit),
    ):
        cli.main(list(map(str, arguments)), "recordsmith")
    reader.join()
    os.close(ours)
    return re.sub(r"(?m)^.*\r", "", b"".join(chunks).decode().replace("\r\n", "\n"))


def cells(line):
    return sum(1 + (unicodedata.east_asian_width(letter) == "W") for letter in STYLE.sub("", line))


@pytest.fixture
def leaky():
    make_tree("images", {f"{s}/{c}": 3 for s in ("train", "val", "test") for c in ("cat", LONG)})
    for split in ("train", "test"):
        put(f"images/{split}/{LONG}/Screen shot at noon.png", image_bytes(noise(1)))
    put("images/val/cat/blank.png", image_bytes(noise(1) * 0))
    recordsmith.pack("images", f"{OUT}/")


@pytest.mark.parametrize(
    "arguments",
    [
        ["pack", "images", f"{OUT}/"],
        ["pack", "images", f"{OUT}/", "--size", 4],
        ["pack", "images", "x/", "--source-format", "none"],
        ["verify", OUT, "--deep"],
        ["inspect", OUT],
        ["diff", OUT, f"{OUT}/dataset-val.tfrecords"],
        ["repair", OUT, f"{OUT}/"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_a_terminal_shows_the_words_of_a_pipe_within_its_width(leaky, arguments):
    piped, shown = run(*arguments), STYLE.sub("", on_terminal(*arguments))
    assert max(map(cells, shown.splitlines())) <= 80
    assert shown.replace(" \\", "").split() == (piped.err + piped.out).split()
    for path in (OUT, f"{LONG}/Screen shot at noon.png"):
        assert shown.count(path) == (piped.err + piped.out).count(path)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_and_names_each_option_once(name):
    text = run(name, "--help").out
    assert max(map(len, text.splitlines())) <= 80
    assert not re.search(r"\w-\n", text)
    options = [p.opts[0] for p in COMMANDS[name].params if p.param_type_name == "option"]
    listed = re.findall(r"(?m)^  (?:-\w, )?(--[a-z-]+)(?=$|  | [A-Z\[/])", text)
    assert sorted(listed) == sorted({*options, "--help"} - {"-h"})


def test_packs_help_begins_with_the_common_options():
    _, first, *others = re.split(r"(?m)^\w[^:\n]*:\n", run("pack", "--help").out)
    assert {"--size", "--encoding", "--split", "--overwrite"} <= set(first.split())
    assert len(others) >= 5


def test_colour_is_for_terminals_that_want_it(leaky, monkeypatch):
    shown = on_terminal("verify", OUT)
    for coloured in ("\x1b[31m\x1b[1merror:", "\x1b[33m\x1b[1mwarning:", "\x1b[31m\x1b[1mFAILED"):
        assert coloured in shown
    assert "\x1b[32m\x1b[1mPASSED" in on_terminal("verify", OUT, "--ignore", "leakage")
    assert "\x1b" not in run("verify", OUT).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert on_terminal("verify", OUT) == STYLE.sub("", shown)
    assert "\x1b" not in on_terminal("verify", "nowhere") + on_terminal("verify", "--nonsense")


def test_names_send_no_escape_codes(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    name = "a\x1b]0;title\x07\x9b2J"
    make_tree(name, {name: 2, "b": 2})
    for arguments in (
        ["pack", name, f"{name}-out/"],
        ["pack", name, "out/", "--fit", name],
        ["verify", f"{name}-out"],
        ["verify", f"{name}-gone", "--debug"],
        ["inspect", f"{name}-out", "--only-classes", name],
        ["unpack", f"{name}-out", f"{name}-back"],
        ["repair", f"{name}-out", f"{name}-fixed/"],
        ["diff", f"{name}-out", f"{name}-fixed"],
        ["diff", "a", "b", name],
    ):
        shown = on_terminal(*arguments)
        assert "title" in shown
        assert not set(shown) & set("\x1b\x07\x9b"), arguments


@pytest.mark.skipif(sys.platform == "win32", reason="its shells continue lines otherwise")
@pytest.mark.parametrize("columns", [50, 80])
def test_an_advised_command_can_be_copied(columns):
    for name in ("cat_1", "cat_2", "dog_1", "dog_2"):
        put(f"{OUT}/{name}.png", image_bytes(noise(len(name))))
    shown = on_terminal("pack", OUT, "out/", columns=columns)
    assert max(map(cells, shown.splitlines())) <= columns
    command = re.search(r"recordsmith (pack (?:.*\\\n)+.*)", shown)[1]
    assert run(*shlex.split(command.replace("\\\n", "")), "--json").json["records"] == 4


@settings(max_examples=60)
@given(st.text("ab-/.'`: 猫", max_size=200), st.integers(10, 80))
def test_wrapping_loses_and_cuts_no_word(line, width):
    assert " ".join(wrapped(line, width)).split() == line.split()


def test_pixel_values_show_only_for_a_record_that_is_asked_for():
    pixels = noise(3, (4, 4, 3)) | 128
    first = " ".join(map(str, pixels.flat[:6]))
    put("raw.tfrecord", frame(raw_example(pixels, 0)))
    sides = {"height": 4, "width": 4, "depth": 3, "label": 0}
    put("list.tfrecord", frame(example({"image": pixels.ravel().tolist(), **sides})))
    for name in ("raw.tfrecord", "list.tfrecord"):
        assert first not in (run("verify", name).out + run("inspect", name).out).replace(",", "")
        assert first in run("inspect", name, "--record", 0).out
