"""What the HTML report holds, and how it keeps to its size."""

import base64
import hashlib
import io
import re
import shlex
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from recordsmith.reports import html
from recordsmith.reports.html import fitting_items
from recordsmith.verifying.rules import RULES
from tests.reports.test_reports import Page
from tests.support import example, frame, image_bytes, make_tree, noise, put, raw_example, run


def report(*arguments):
    run("verify", *arguments, "--html", "r.html")
    return Path("r.html").read_text("utf-8")


def text_of(page):
    return "".join(Page(page).texts)


def pictures_in(page):
    contents = re.findall(r"url\(data:image/\w+;base64,(.*?)\)", page)
    return [Image.open(io.BytesIO(base64.b64decode(content))) for content in contents]


def test_the_policy_allows_the_one_script_and_nothing_else(tree):
    run("pack", "images", "out/")
    page = report("out/")
    (script,) = re.findall(r"<script>(.*?)</script>", page, re.DOTALL)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    (policy,) = (a["content"] for _, a in Page(page).tags if "http-equiv" in a)
    assert {"default-src 'none'", f"script-src 'sha256-{digest}'"} <= set(policy.split("; "))


def test_it_gives_advice_and_says_what_was_not_checked_or_packed(tree):
    shutil.copy("images/cat/0.png", "images/cat/copy.png")
    put("images/cat/bad.png", b"")
    run("pack", "images", "out/", "--on-error", "skip")
    text = text_of(report("out/"))
    for words in (RULES["duplicate"].advice, "Not checked", "Add --baseline", "cat/bad.png"):
        assert words in text


def test_samples_come_from_every_split_and_tiny_ones_are_exact():
    images = make_tree("images", {"train/a": 50, "val/a": 1, "test/a": 2})
    run("pack", "images", "out/")
    page = report("out/")
    names = [a["title"] for _, a in Page(page).tags if a.get("role") == "img" and "title" in a]
    assert {name.split("/")[0] for name in names} == {"train", "val", "test"}
    assert {p.tobytes() for p in pictures_in(page)} == {images[name].tobytes() for name in names}


def test_a_photograph_is_embedded_large_enough_to_enlarge():
    ramp = np.broadcast_to(np.arange(1000)[:, None] // 4, (500, 1000, 3)).astype(np.uint8)
    for name in "ab":
        put(f"images/c/{name}.png", image_bytes(ramp))
    run("pack", "images", "out/")
    assert [picture.size for picture in pictures_in(report("out/"))] == [(800, 400)]


def test_a_record_that_does_not_decode_is_still_a_case():
    sound = [raw_example(noise(n), 0) for n in range(5)]
    put("a.tfrecord", frame(*sound, raw_example(noise(9), 0, image_raw=b"short")))
    page = report()
    assert ("No picture" in page, "a.tfrecord#5" in page) == (True, True)


def test_damage_is_named_by_file_record_and_offset():
    first, second = (frame(raw_example(noise(n), 0)) for n in range(2))
    put("a.tfrecord", first + second[:-1] + bytes([second[-1] ^ 1]) + first)
    assert f"a.tfrecord, record 1 at offset {len(first)}: " in text_of(report())


def test_a_record_that_is_only_an_example_has_a_picture_and_no_tick():
    put("a.tfrecord", frame(raw_example(noise(0), 0, age=3), raw_example(noise(1), 0)))
    (group,) = re.findall(r"<details.*?</details>", report(), re.DOTALL)
    assert ('title="a.tfrecord#1"' in group, "checkbox" in group) == (True, False)


@pytest.mark.parametrize(
    ("side", "name"), [(120, "a"), (4, "<é\x01" * 700)], ids=["noisy pictures", "long names"]
)
def test_the_rules_share_the_room_and_say_what_is_left_out(monkeypatch, side, name):
    monkeypatch.setattr(html, "_MOST_BYTES", 500_000)
    pictures = [noise(n // 2, (side, side, 3)) for n in range(100)]
    pictures += [np.full((side, side, 3), n, np.uint8) for n in range(2)]
    named = (raw_example(p, 0, filename=f"{name}{n}".encode()) for n, p in enumerate(pictures))
    put("a.tfrecord", frame(*named))
    page = report()
    assert 400_000 < len(page.encode()) < 505_000
    groups = {
        re.search('"rule">(.*?)<', one)[1]: one
        for one in re.findall("(?s)<details.*?</details>", page)
    }
    shown = groups["duplicate"].count('class="tick"')
    assert f"room for {shown} of these 50 cases and leaves out {50 - shown}." in page
    assert f"The saved file lacks the {50 - shown} cases" in page
    assert (shown > 0, groups["constant-image"].count('class="tick"')) == (True, 2)


def test_a_table_of_very_many_classes_is_cut_and_says_so():
    put("a.tfrecord", frame(*(raw_example(noise(n, (2, 2, 3)), n) for n in range(2100))))
    page = report()
    assert (page.count('class="bar"'), "leaves out 100 more" in page) == (2000, True)


@given(st.lists(st.lists(st.integers(1, 9), max_size=8), max_size=4), st.integers(0, 99))
def test_sharing_never_overspends_and_wastes_no_room(lists, room):
    taken = fitting_items(lists, room, cost=lambda size: size)
    left = room - sum(map(sum, taken))
    assert left >= 0
    for offered, fitting in zip(lists, taken, strict=True):
        assert sorted(fitting) == sorted(offered) or max(offered) > left


def test_a_long_list_crowds_out_no_short_one():
    assert fitting_items(["aaaaaaaaa", "bb", "ccccccc"], 8) == [[*"aaa"], [*"bb"], [*"ccc"]]


def next_command(page):
    return shlex.split(unescape(re.search("<pre>recordsmith (.*?)</pre>", page)[1]))


def test_the_top_gives_the_verdict_of_the_whole_run_and_says_what_is_wrong(tree):
    run("pack", "images", "out/a.tfrecords")
    make_tree("leaky", {"train/cat": 9, "val/cat": 5})
    shutil.copy("leaky/train/cat/0.png", "leaky/val/cat/copy.png")
    run("pack", "leaky", "out/b.tfrecords")
    top = report("out/").partition("<article")[0]
    assert re.findall("<h1>(.*?)</h1>", top) == ["FAILED: 1 of 2 datasets"]
    assert "17% of val is also in train (1 of 6)." in text_of(top)
    assert next_command(top)[:2] == ["pack", str(Path("out/b.tfrecords"))]


@pytest.mark.parametrize(
    ("records", "tail", "options", "command"),
    [
        ([raw_example(noise(n), 0) for n in range(3)], b"cut", [], "repair"),
        ([raw_example(noise(n, (4 + n, 4, 3)), 0) for n in range(3)], b"", [], "pack"),
        ([raw_example(noise(n), 0) for n in range(3)], b"", ["--expect-records", 9], "inspect"),
        ([raw_example(noise(n), 0) for n in range(3)], b"", [], "verify"),
        ([example({"x": noise(0).tobytes(), "label": 0})] * 2, b"", ["--shape", "8x6x3"], "pack"),
    ],
    ids=["damage", "mixed shapes", "expectation", "clean", "copies"],
)
def test_the_next_command_works(records, tail, options, command):
    put("it's <mine>.tfrecord", frame(*records) + tail)
    arguments = next_command(report(*options, "--findings", "found.csv"))
    shutil.copy("found.csv", "decisions.csv")
    assert (arguments[0], run(*arguments).code) == (command, 0)
    for output in {"clean/", "repacked/", "repaired/"} & {*arguments}:
        assert run("verify", output, "--strict").code == 0


@pytest.mark.parametrize("option", ['split = { val = "25%" }', 'lock = "data.lock"'])
def test_the_next_command_works_in_a_project_that_configures_pack(option):
    make_tree("images", {"cat": 8, "dog": 8})
    shutil.copy("images/cat/0.png", "images/cat/copy.png")
    table = f'[tool.recordsmith.pack]\nsources = ["images"]\noutput = "out/"\n{option}'
    put("pyproject.toml", table.encode())
    run("pack")
    arguments = next_command(report("out/", "--findings", "found.csv"))
    shutil.copy("found.csv", "decisions.csv")
    assert run(*arguments, "--json").json["records"] == 16
    assert run("verify", "clean/", "--strict").code == 0


@pytest.mark.parametrize(("limit", "code"), [("50%", 0), ("0", 1)])
def test_the_gate_of_the_page_has_the_limit_on_leaks(limit, code):
    make_tree("images", {"train/cat": 9, "val/cat": 5})
    shutil.copy("images/train/cat/0.png", "images/val/cat/copy.png")
    run("pack", "images", "out/")
    page = unescape(report("out/", "--max-leakage", limit))
    gate = re.search('"gate": ?"recordsmith (.*?)"', page)[1]
    put("decisions.csv", b"source,decision")
    assert f"--max-leakage {limit}" in gate
    assert run(*shlex.split(gate)).code == code


def test_the_next_command_has_the_limits_of_the_run():
    put("a.tfrecord", frame(raw_example(noise(0), 0)))
    limits = ["--max-bytes", "2GiB", "--max-pixels", "900000000"]
    assert next_command(report(*limits))[:6] == ["verify", "a.tfrecord", *limits]


def test_boxes_that_pack_dropped_are_mentioned():
    put("set/a.png", image_bytes(noise(0, (40, 40, 3))))
    rows = "filename,class,xmin,ymin,xmax,ymax\na.png,cat,2,2,30,30\na.png,cat,9,9,9,20\n"
    run("pack", put("set/boxes.csv", rows.encode()), "out/", "--on-bad-box", "drop")
    top, _, samples = text_of(report("out/")).partition("Samples")
    assert "pack dropped 1 bad box from a.png." in top
    assert "pack dropped 1 bad box" in samples
