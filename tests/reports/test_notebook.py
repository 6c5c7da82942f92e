import base64
import io
import pickle
import shutil
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image

import recordsmith
from tests.support import example, frame, image_bytes, make_tree, noise, put

NAME = "<script>a&\"b'$"


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.text, self.pictures = set(), "", []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            content = base64.b64decode(dict(attributes)["src"].partition(",")[2])
            pixels = np.asarray(Image.open(io.BytesIO(content)))
            self.pictures.append((dict(attributes)["alt"], pixels))

    def handle_data(self, data):
        self.text += data

    @property
    def sources(self):
        return [source for source, _ in self.pictures]


@pytest.fixture
def images():
    return make_tree("images", {f"{s}/{c}": 6 for s in ("train", "test") for c in (NAME, "dog")})


@pytest.fixture
def results(images):
    packed = recordsmith.pack("images", "data/out.tfrecords.gz")
    recordsmith.pack("images", "less/", take=4)
    return [
        packed,
        recordsmith.inspect("data"),
        recordsmith.verify("data"),
        recordsmith.diff("data", "less"),
        recordsmith.unpack("data", "back"),
        recordsmith.repair("data", "fixed/"),
        recordsmith.Dataset("data", transform=np.negative),
    ]


def test_each_view_shows_a_few_true_pictures_and_names_as_text(images, results):
    for result in results:
        page = Page(result)
        assert 2 <= len(page.pictures) <= 8, result
        for source, pixels in page.pictures:
            np.testing.assert_array_equal(pixels, images[source])
        assert (NAME in page.text, "script" in page.tags) == (True, False)


def test_each_repr_is_one_short_line(results):
    assert [*map(repr, results)] == [
        "<recordsmith pack data/out.manifest.json: written, 24 records, 2 classes>",
        "<recordsmith inspection data/out.tfrecords.gz: 24 records, 2 files, 2 classes>",
        "<recordsmith report data/out.tfrecords.gz: PASSED, 24 records>",
        "<recordsmith diff data/out.tfrecords.gz to less/dataset.tfrecords: 16 removed, "
        "8 unchanged>",
        "<recordsmith unpack back: 24 images>",
        "<recordsmith repair fixed/dataset.manifest.json: 24 records, 0 lost>",
        "<recordsmith.Dataset 'train': 12 records>",
    ]


def test_a_view_outlives_its_files_and_its_process(results):
    for folder in ("data", "less", "fixed"):
        shutil.rmtree(folder)
    for result in results:
        page = Page(pickle.loads(pickle.dumps(result)))
        assert (page.pictures, "24" in page.text or "12 records" in page.text) == ([], True)


def test_a_report_shows_a_leak_beside_its_twin_until_the_data_changes(images):
    twins = ["test/dog/copy.png", "train/dog/same.png"]
    for name in twins:
        put(f"images/{name}", image_bytes(noise(1)))
    recordsmith.pack("images", "data/")
    report = recordsmith.verify("data")
    page = Page(report)
    assert "FAILED: 1 error" in page.text
    assert sorted(page.sources) == twins
    assert repr(report).endswith("FAILED, 26 records, 1 error>")
    for name in twins:
        shutil.move(f"images/{name}", f"images/{name[:-5]}2.png")
    recordsmith.pack("images", "data/", overwrite=True)
    assert len(Page(report).sources) == 8  # Mere samples.


def test_an_inspection_shows_the_chosen_records(images):
    recordsmith.pack("images", "data/")
    page = Page(recordsmith.inspect("data", split="test", only_classes="dog", limit=5))
    assert [source[:9] for source in page.sources] == ["test/dog/"] * 5


def test_views_of_what_has_no_pictures(images):
    assert "Would pack 24" in Page(recordsmith.pack("images", "data/", dry_run=True)).text
    put("numbers.tfrecord", frame(example({"age": 3}))[:-1] + b"x" + frame(example({"age": 4})))
    assert "age (int64)" in Page(recordsmith.inspect("numbers.tfrecord")).text
    assert "error: corrupt" in Page(recordsmith.verify("numbers.tfrecord")).text
