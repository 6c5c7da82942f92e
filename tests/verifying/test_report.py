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


def test_check_raises_and_names_each_rule_that_failed(leaky):
    with pytest.raises(recordsmith.DataError) as raised:
        recordsmith.verify(leaky, expect_records=3).check()
    title, *cases, _ = str(raised.value).splitlines()
    assert title == "out/dataset.tfrecords failed verification with 2 errors"
    assert {case.split()[0] for case in cases} == {"leakage", "expectation"}
    assert "test/cat/copy.png" in str(raised.value)


def test_check_passes_over_warnings_unless_they_fail(leaky):
    report = recordsmith.verify(leaky, max_leakage=1)
    assert [finding.severity for finding in report.findings] == ["warning"]
    assert report.check() is None
    with pytest.raises(recordsmith.DataError, match="leakage"):
        recordsmith.verify(leaky, max_leakage=1, strict=True).check()
