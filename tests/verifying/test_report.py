import dataclasses

import pytest

import recordsmith
from tests.support import image_bytes, make_tree, noise, put


@pytest.fixture
def leaky():
    make_tree("images", {"train/cat": 3, "test/cat": 2})
    for name in ("train/cat/same.png", "test/cat/copy.png"):
        put(f"images/{name}", image_bytes(noise(1)))
    recordsmith.pack("images", "out/")
    return "out"


def test_a_finding_has_only_public_fields(leaky):
    (finding,) = recordsmith.verify(leaky).findings
    columns = ["rule", "severity", "message", "file", "record", "offset", "source", "twin"]
    assert list(dataclasses.asdict(finding)) == columns  # As pandas makes its rows.
