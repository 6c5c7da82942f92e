import re
import shutil
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

import recordsmith
from tests.support import example, frame, image_bytes, make_tree, noise, put, raw_example, run

NAMES = ["<script>alert(1)", "a|b", "*x* [y](z) `c` \\", "\"&amp;' onload=x"]
CONTROLS = "\x1b[2J\n\u202e"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture
def hostile():
    """Odd class names, each of which is in a leak."""
    make_tree("images", {f"train/{name}": 2 for name in [*NAMES, CONTROLS]})
    shutil.copytree("images/train", "images/test")
    return run("pack", "images", "out.tfrecords")


def test_the_terminal_gets_no_control_characters(hostile):
    put("images/train/a|b/\x1b[31m.jpg", b"")
    for outcome in (
        hostile,
        run("verify"),
        run("inspect", "--limit", 20),
        run("pack", "images", "new/"),
    ):
        text = outcome.out + outcome.err
        assert "\\x1b[" in text
        assert text.replace("\n", "").isprintable()


def test_html_is_one_file_in_which_text_stays_text(hostile):
    assert run("verify", "--html", "report/r.html").code == 1
    html = Path("report/r.html").read_text()
    page = Page(html)
    assert set(NAMES) <= set(page.texts)
    assert [tag for tag, _ in page.tags if tag in ("script", "link", "iframe")] == ["script"]
    assert not any("onload" in attributes or "src" in attributes for _, attributes in page.tags)
    assert all(attributes.get("href", "#").startswith("#") for _, attributes in page.tags)
    pictures = [a for _, a in page.tags if "picture" in a.get("class", "").split()]
    assert len(pictures) == 2 * 10 + 20  # Both images of each leak, and the samples.
    sources = re.findall(r"url\((.*?)\)", html)
    assert len(sources) == 10  # Each is embedded once.
    assert all(source.startswith("data:image/") for source in sources)
    assert (html.count("<polyline"), "FAILED" in html, "http:" in html.lower()) == (6, True, False)


def test_markdown_renders_to_the_same_text(hostile):
    run("verify", "--markdown", "r.md")
    page = Page(MarkdownIt("commonmark").enable("table").render(Path("r.md").read_text()))
    assert set(NAMES) <= set(page.texts)
    assert {tag for tag, _ in page.tags} == {"h2", "p", "table", "thead", "tbody", "tr", "th", "td"}


@pytest.mark.parametrize(
    ("options", "failures"),
    [
        ("", ["leakage"]),
        ("--max-leakage 100%", []),
        ("--max-leakage 100% --strict", ["leakage"]),
        ("--expect-records 1", ["expectation", "leakage"]),
    ],
)
def test_junit_fails_exactly_where_the_run_does(hostile, options, failures):
    code = run("verify", "--junit", "r.xml", *options.split()).code
    root = ElementTree.parse("r.xml").getroot()
    assert [
        case.get("name") for case in root.iter("testcase") if case.find("failure") is not None
    ] == failures
    assert (code, root.get("failures")) == (bool(failures), str(len(failures)))
    assert all(name in "".join(root.itertext()) for name in NAMES)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"<html>no shard</html>",
        frame(b"text"),
        frame(example({"img_raw": bytes(48), "label": 1})),
        frame(example({"image": [1e30] * 16, "height": 4, "width": 4})),
    ],
    ids=["empty", "html", "text", "no shape", "constant floats"],
)
def test_every_report_copes_with_odd_data(content):
    put("a.tfrecord", content)
    verdict = run(
        "verify", "--html", "r.html", "--junit", "r.xml", "--markdown", "r.md"
    ).out.splitlines()[-1]
    assert verdict in Path("r.html").read_text()
    assert verdict in Path("r.md").read_text()
    assert (b"<failure" in Path("r.xml").read_bytes()) == verdict.startswith("FAILED")


def test_a_thousand_classes_fit_two_screens():
    labels = [*range(1000), *[7] * 30]
    put("a.tfrecord", frame(*(raw_example(noise(n), label) for n, label in enumerate(labels))))
    lines = run("verify").out.splitlines()
    assert len(lines) < 60
    assert any(re.fullmatch(r" +7 +31  █{30}", line) for line in lines)
    assert "warning: imbalance (999)" in lines


def test_the_contact_sheet_shows_each_image_in_order():
    colours = [(255, 0, 0), (0, 255, 0), (0, 0, 255)]
    for number, colour in enumerate(colours):
        put(f"images/c{number}/a.png", image_bytes(np.full((9, 9, 3), colour, np.uint8)))
    recordsmith.pack("images", "out.tfrecords", shuffle=False, dtype="uint16")
    assert run("inspect", "--preview", "sheet.png").code == 0
    with Image.open("sheet.png") as sheet:
        assert [sheet.getpixel((sheet.width * n // 6, 60)) for n in (1, 3, 5)] == colours


def test_a_contact_sheet_needs_images():
    put("a.tfrecord", frame(example({"x": 1})))
    assert (run("inspect", "--preview", "sheet.png").code, Path("sheet.png").exists()) == (1, False)
