"""The HTML report, used as a person uses it."""

import base64
import csv
import io
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.reports.browser import CHROMIUM, Browser
from tests.support import by_source, image_bytes, make_tree, noise, put, run

pytestmark = pytest.mark.skipif(
    not CHROMIUM or os.name != "posix", reason="Chromium is not installed"
)

ODD = 'train/cat/é, "x"; \'<b>&amp;.png'
LEAK, DUPLICATE, CONFLICT, BLANK = (
    f".group[id$={rule}]" for rule in ("leakage", "duplicate", "label-conflict", "constant-image")
)
TRIPLE, PAIR = f"{LEAK} .crowd", f"{LEAK} .card:not(.crowd)"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def reported():
    """Two leaks, of which one has three copies; two pairs in train; and a blank picture."""
    make_tree("images", {f"{s}/{c}": 4 for s in ("train", "val", "test") for c in ("cat", "=dog")})
    for source, copy in [
        ("test/cat/0.png", ODD),
        ("test/cat/0.png", "train/cat/third.png"),
        ("val/=dog/0.png", "train/=dog/leak.png"),
        ("train/cat/1.png", "train/cat/copy.png"),
        ("train/cat/2.png", "train/=dog/wrong.png"),
    ]:
        shutil.copy(f"images/{source}", f"images/{copy}")
    put("images/test/cat/blank.png", image_bytes(np.zeros((8, 6, 3), np.uint8)))
    run("pack", "images", "out/")
    run("verify", "out/", "--html", "r.html", "--findings", "all.csv")


@pytest.fixture
def page(browser, reported):
    browser.open("r.html")
    yield browser
    browser.value("localStorage.clear()")
    assert browser.complaints == []
    requests = [e for e in browser.events if e.get("method") == "Network.requestWillBeSent"]
    assert {e["params"]["request"]["url"].split(":")[0] for e in requests} <= {"file", "data"}


def rows(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


def saved(page):
    page.click(".save")
    return page.downloaded()


def choose(page, **choices):
    for name, value in choices.items():
        page.value(f"document.querySelector('select[name={name}]').focus()")
        options = page.each(f"select[name={name}]", "[...e.options].map(o => o.value)")[0]
        page.press(*["ArrowDown"] * options.index(value))


def packed_without(content):
    """Return the images that the file keeps out of a pack of the source images."""
    put("decisions.csv", content)
    assert run("pack", "images", "out/", "--exclude", "decisions.csv", "--overwrite").code == 0
    everything = {path.relative_to("images").as_posix() for path in Path("images").rglob("*.png")}
    return everything - by_source("*.tfrecords*", "out").keys()


def let_stay(page, card, name):
    page.click(f"{card} .stay[value='{page.each(f'{card} .name').index(name)}']")


def next_command(page):
    return shlex.split(page.each(".step pre")[0])[1:]


def test_ticking_all_and_running_the_next_command_gives_a_clean_dataset(page):
    page.click(".tick-all")
    content = put("decisions.csv", saved(page)).read_bytes()
    proposed = {row["source"] for row in rows(Path("all.csv").read_bytes())}
    assert {(row["source"], row["decision"]) for row in rows(content)} == {
        (source, "drop") for source in proposed
    }
    assert run(*next_command(page)).code == 0
    assert run("verify", "clean/", "--strict").code == 0
    assert packed_without(content) == proposed


def test_keeping_all_turns_the_next_command_into_a_gate_that_passes(page):
    page.click(".keep-rest")
    put("decisions.csv", saved(page))
    assert run(*next_command(page), "--strict").out.endswith("PASSED: 7 reviewed\n")


def test_a_review_is_saved_reloaded_resumed_and_carried_into_the_next_round(page):
    let_stay(page, TRIPLE, "train/cat/third.png")
    page.click(f"{TRIPLE} .tick")
    let_stay(page, CONFLICT, "train/cat/2.png")  # It is not ticked yet.
    saved(page)
    page.reload()
    page.click(f"{CONFLICT} .tick")
    page.click(f"{BLANK} .keep")
    first = {ODD, "test/cat/0.png", "train/=dog/wrong.png"}
    put("half.csv", saved(page))

    page.forget()
    assert page.each(".tick:checked") == []
    page.upload("[type=file]", "half.csv")
    assert set(page.each(".findings .goes .name")) == first
    page.click(f"{DUPLICATE} .keep")
    assert packed_without(saved(page)) == first

    gate = "verify", "out/", "--strict", "--accept", "decisions.csv", "--html", "r.html"
    assert run(*gate, "--json").json["finding_counts"] == {"leakage": 1}
    page.open("r.html")
    page.click(f"{LEAK} .tick")
    assert packed_without(saved(page)) == {*first, "train/=dog/leak.png"}
    assert run(*gate).out.endswith("PASSED: 2 reviewed\n")

    page.open("r.html")
    page.click("[id$=reviewed] summary")
    page.click("[id$=reviewed] .card:not(.twins) .tick")
    assert packed_without(saved(page)) == {*first, "train/=dog/leak.png", "test/cat/blank.png"}


def test_a_second_round_without_accept_still_saves_the_first_rounds_exclusions(page):
    page.click(f"{TRIPLE} .tick")
    first = packed_without(saved(page))
    run("verify", "out/", "--html", "r.html")
    page.open("r.html")
    page.click(f"{BLANK} .tick")
    assert packed_without(saved(page)) == {*first, "test/cat/blank.png"}


@pytest.mark.parametrize("twin", ["val/gone.png", ""])
def test_a_picture_that_was_kept_beside_another_copy_is_undecided(page, twin):
    old = f"rule,source,twin,decision\nleakage,train/=dog/leak.png,{twin},keep\n"
    run("verify", "out/", "--accept", put("old.csv", old.encode()), "--html", "r.html")
    page.open("r.html")
    assert page.each(".kept") == []
    page.click(f"{PAIR} .tick")
    assert packed_without(saved(page)) == {"train/=dog/leak.png"}


def test_keeping_a_leak_accepts_it_though_both_copies_have_another_fault(page):
    shutil.copy("images/test/cat/blank.png", "images/train/cat/blank.png")
    run("pack", "images", "out/", "--overwrite")
    run("verify", "out/", "--html", "r.html")
    page.open("r.html")
    page.click(f"{LEAK} .card:has([title='train/cat/blank.png']) .keep")
    assert len(page.each(".kept")) == 1
    gate = "verify", "out/", "--accept", put("decisions.csv", saved(page)), "--json"
    assert run(*gate).json["finding_counts"]["leakage"] == 2


def test_tick_all_spares_what_is_kept_and_can_be_undone_even_after_a_reload(page):
    page.click(f"{PAIR} .tick")
    page.click(f"{BLANK} .keep")
    before = saved(page)
    page.click(".tick-all")
    assert page.each(".findings .tick", "e.checked") == [True] * 4 + [False]
    page.reload()
    page.click(".undo")
    assert saved(page) == before


def test_the_page_claims_only_to_have_handed_the_file_over(page):
    page.click(f"{PAIR} .tick")
    page.reload()
    assert page.each(".status")[0].endswith("1 record will go. Not saved yet.")
    saved(page)
    assert "Handed to the browser as decisions.csv" in page.each(".status")[0]
    assert "saved" not in page.each(".status")[0].lower()
    page.value("Storage.prototype.setItem = () => { throw new Error() }")
    page.click(f"{PAIR} .tick")
    assert "cannot remember" in page.each(".status")[0]


def test_a_full_storage_gives_up_saved_reviews_and_no_others(page):
    page.value("""{
        localStorage["recordsmith:saved"] = JSON.stringify({isUnsaved: false, x: "x".repeat(1e5)});
        localStorage["recordsmith:unsaved"] = JSON.stringify({isUnsaved: true});
        for (let n = 1 << 23; n; n >>= 1) try { localStorage[n] = "x".repeat(n) } catch {}
    }""")
    page.click(f"{PAIR} .tick")
    page.reload()
    assert page.each(f"{PAIR} .tick", "e.checked") == [True]
    assert page.value("['saved', 'unsaved'].map(n => `recordsmith:${n}` in localStorage)") == [
        False,
        True,
    ]


@pytest.mark.parametrize(("separator", "encoding"), [(";", "utf-8-sig"), ("\t", "utf-16")])
def test_a_spreadsheets_file_replaces_whole_cases_and_keeps_its_notes(page, separator, encoding):
    page.click(f"{TRIPLE} .tick")
    lines = [["My review"], [], ["Rule", "Source", "Twin", "Decision", "Note"]]
    lines += [
        ["leakage", name, ODD, " Drop", "=1"] for name in ("test/cat/0.png", "train/cat/third.png")
    ]
    with open("edited.csv", "w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=separator).writerows(lines)
    page.upload("[type=file]", "edited.csv")
    content = saved(page)
    assert [row["Note"] for row in rows(content)] == ["'=1"] * 2
    assert packed_without(content) == {"test/cat/0.png", "train/cat/third.png"}


def test_a_file_with_an_unknown_decision_is_not_loaded(page):
    page.upload("[type=file]", put("x.csv", b"rule,source,decision\ndark,a.png,kept\n"))
    assert "x.csv was not loaded: the decision in row 2 is 'kept'" in page.each(".status")[0]
    assert rows(saved(page)) == []


def test_filters_narrow_what_is_shown_and_ticked(page):
    choose(page, pair="train and val")
    assert page.each(".findings .name") == ["val/=dog/0.png", "train/=dog/leak.png"]
    page.click(".tick-all")
    assert [row["source"] for row in rows(saved(page))] == ["train/=dog/leak.png"]
    page.click("nav a")
    choose(page, split="test")
    assert page.each(".rule") == ["leakage", "constant-image"]
    choose(page, **{"class": "cat", "rule": "duplicate"})
    assert set(page.each(".findings .name")) == {"test/cat/0.png", ODD, "train/cat/third.png"}
    assert "proposed because it is in test" in page.each(".message")[0]


def test_a_sample_can_be_ticked_and_its_cases_then_say_that_it_goes(page):
    page.click(".samples .card:has([title='test/cat/0.png']) .tick")
    assert page.each(f"{TRIPLE} .fate")[0] == "Goes by another tick"
    assert packed_without(saved(page)) == {"test/cat/0.png"}


def test_a_click_enlarges_all_copies(page):
    (small, *_) = page.each(".picture", "e.offsetHeight")
    page.click(f"{TRIPLE} .picture")
    assert page.each("dialog .picture", f"e.offsetHeight > 3 * {small}") == [True] * 3
    assert page.each("dialog .name") == page.each(f"{TRIPLE} .name")
    page.click("dialog .tick")
    page.click("dialog .next")
    page.click("dialog .close")
    assert (page.each("dialog"), page.each(f"{TRIPLE} .tick", "e.checked")) == ([], [True])
    assert page.each(f"{PAIR} .tick", "e.checked") == [False]


@pytest.mark.parametrize("part", [".picture", ".stay", ".keep", ".tick"])
def test_space_ticks_wherever_the_focus_is(page, part):
    page.value(f"document.querySelector('{PAIR} {part}').focus()")
    page.press(" ")
    assert page.each(".findings .goes .name") == ["train/=dog/leak.png"]


def test_a_whole_review_by_keyboard(page):
    for _ in range(30):
        if not page.each(".tick:focus"):
            page.press("Tab")
    page.press(" ", "ArrowRight", "Enter")
    assert page.each(".position") == ["leakage · 2 of 5"]
    page.press("s", " ", "ArrowRight", "Escape", "Escape", "Enter")
    assert len(rows(page.downloaded())) == 3
    page.press("Escape", "k", "ArrowRight", " ", "z")
    assert page.each(f"{DUPLICATE} .keep", "e.ariaPressed") == ["true"]
    assert packed_without(saved(page)) == {
        "train/=dog/leak.png",
        "test/cat/0.png",
        "train/cat/third.png",
    }


def test_the_case_and_its_tick_stay_in_view_in_a_small_window(page):
    page.open("r.html", width=640, height=360)
    is_on_top = (
        "(b => e.contains(document.elementFromPoint(b.x + b.width / 2, b.y + b.height / 2)))"
        "(e.getBoundingClientRect())"
    )
    page.click(".tick")
    for key in ["ArrowRight"] * 4 + ["ArrowLeft"] * 4 + ["Enter", "ArrowRight", "Escape"]:
        page.press(key)
        page.settle()
        seen = page.each(".card:focus-within :is(.picture, .tick)", is_on_top)
        assert (len(seen) > 1, all(seen)) == (True, True), key


def test_the_overlay_can_be_switched_off(browser):
    put("voc/a.png", image_bytes(noise(0, (40, 40, 3))))
    put("voc/boxes.csv", b"filename,class,xmin,ymin,xmax,ymax\na.png,red,2,2,30,30\n")
    run("pack", "voc/boxes.csv", "out/")
    run("verify", "out/", "--html", "r.html")
    browser.open("r.html")
    browser.click(".toolbar .overlay")
    (uri,) = browser.each(".picture", "getComputedStyle(e).backgroundImage")
    plain = Image.open(io.BytesIO(base64.b64decode(uri.split(",")[1][:-2])))
    assert np.array_equal(plain, noise(0, (40, 40, 3)))
    in_legend, in_table = browser.each(".swatch", "e.style.backgroundColor")
    assert in_legend == in_table == "rgb(214, 40, 57)"


def test_it_reads_without_javascript_in_a_narrow_window(browser, reported):
    browser.open("r.html", scripts=False, width=360)
    assert browser.each("button, input, select, [role=button], [tabindex]") == []
    assert browser.each(f"{TRIPLE} .fate") == ["Stays", "Goes", "Goes"]
    assert ODD in browser.each(".name")
    assert set(browser.each(".picture", "getComputedStyle(e).backgroundImage.slice(0, 10)")) == {
        'url("data:'
    }
    assert browser.each("html", "e.scrollWidth - e.clientWidth") == [0]


def test_each_dataset_has_its_own_ticks(browser):
    for name in "ab":
        make_tree(name, {name: 2})
        shutil.copy(f"{name}/{name}/0.png", f"{name}/{name}/copy.png")
        run("pack", name, f"out/{name}.tfrecords")
    run("verify", "out/", "--html", "r.html")
    browser.open("r.html")
    browser.click("article + article .tick-all")
    assert browser.each(".tick-all") == ["Tick all 1", "Untick all 1"]
    browser.click("article + article .save")
    assert [row["file"] for row in rows(browser.downloaded())] == ["out/b.tfrecords"]
