"""The HTML report, used as a person uses it."""

import csv
import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.reports.browser import CHROMIUM, Browser
from tests.support import by_source, image_bytes, make_tree, put, run

pytestmark = pytest.mark.skipif(
    not CHROMIUM or os.name != "posix", reason="Chromium is not installed"
)

ODD = 'train/cat/é, "x"; \'<b>&amp;.png'
LEAK, DUPLICATE, CONFLICT = (
    f".group[id$={rule}]" for rule in ("leakage", "duplicate", "label-conflict")
)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def reported():
    """Two leaks, two copies within train of which one has another label, and a blank picture."""
    make_tree("images", {f"{s}/{c}": 4 for s in ("train", "test") for c in ("cat", "=dog")})
    for source, copy in [
        ("test/cat/0.png", ODD),
        ("test/=dog/0.png", "train/=dog/leak.png"),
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


def test_all_ticked_is_the_findings_file_and_packs_to_a_clean_dataset(page):
    page.click(".tick-all")
    assert page.each(".actions button") == ["Untick all 7 shown", "Save 7 ticked"]
    assert put("ticked.csv", saved(page)).read_bytes() == Path("all.csv").read_bytes()
    assert run("pack", "images", "out/", "--exclude", "ticked.csv", "--overwrite").code == 0
    assert run("verify", "out/", "--strict").code == 0


def test_filters_narrow_what_is_shown_and_ticked(page):
    choose(page, split="test")
    assert page.each(".rule") == ["leakage", "constant-image"]
    choose(page, **{"class": "cat", "rule": "leakage"})
    assert page.each(".findings .name") == [ODD, "test/cat/0.png"]
    assert page.each(".findings .facts") == ["traincat8×6", "testcat8×6"]
    page.click(".tick-all")
    assert [row["source"] for row in rows(saved(page))] == [ODD]
    page.click("nav a")
    assert page.each(".status") == ["Showing 7 of 7 cases. 1 record will go. Saved."]


def test_a_swap_leaves_out_the_twin(page):
    page.click(f"{LEAK} .tick")
    page.click(f"{LEAK} .swap")
    assert page.each(f"{LEAK} .fate")[:2] == ["Stays", "Goes"]
    (row,) = rows(put("ticked.csv", saved(page)).read_bytes())
    before = by_source("*.tfrecords*", "out")
    assert [row["twin"], row["source"]] == page.each(f"{LEAK} .name")[:2]
    assert (row["split"], row["file"]) == ("test", "out/dataset-test.tfrecords")
    assert [*by_source("*test.tfrecords", "out")][int(row["record"])] == row["source"]
    run("pack", "images", "new/", "--exclude", "ticked.csv")
    assert before.keys() - by_source("*.tfrecords*", "new").keys() == {row["source"]}


def test_a_record_in_several_cases_shows_that_it_goes_in_each(page):
    page.click(f"{CONFLICT} .tick")
    name = page.each(f"{CONFLICT} .name")[0]
    assert page.each(".goes .name") == [name] * 3
    assert sorted(page.each(".goes .fate")) == ["Goes", *["Goes by another tick"] * 2]


def test_a_click_enlarges_both_twins(page):
    (small, *_) = page.each(".picture", "e.offsetHeight")
    page.click(f"{LEAK} .picture")
    assert page.each("dialog .picture", f"e.offsetHeight > 3 * {small}") == [True, True]
    assert page.each("dialog .name") == page.each(f"{LEAK} .name")[:2]
    page.click("dialog .tick")
    page.click("dialog .next")
    assert page.each(".position") == ["leakage · 2 of 7"]
    page.click("dialog .close")
    assert (page.each("dialog"), page.each(f"{LEAK} .tick", "e.checked")) == ([], [True, False])


def test_a_whole_review_by_keyboard(page):
    for _ in range(20):
        if not page.each(".tick:focus"):
            page.press("Tab")
    page.press(" ", "ArrowRight", "Enter")
    assert page.each(".position") == ["leakage · 2 of 7"]
    page.press("s", " ", "ArrowRight", "Escape")
    assert page.each(f"{DUPLICATE} .tick:focus", "e.checked") == [False]
    page.press("Escape", "Enter")
    names = page.each(f"{LEAK} .name")
    assert [row["source"] for row in rows(page.downloaded())] == [names[0], names[3]]


def test_it_reads_without_javascript_in_a_narrow_window(browser, reported):
    browser.open("r.html", scripts=False, width=360)
    assert browser.each("button, input, select, [role=button], [tabindex]") == []
    assert browser.each(f"{LEAK} .fate") == ["Goes", "Stays"] * 2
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
    assert browser.each(".save") == ["Save 0 ticked", "Save 1 ticked"]
    browser.click("article + article .save")
    assert [row["file"] for row in rows(browser.downloaded())] == ["out/b.tfrecords"]
