"""A quick way may only be quicker: the whole report must be the same without it."""

import os
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordsmith
from tests.released.cases import RECORDS
from tests.support import frame, make_tree, noise, put, raw_example, unframe

changes = st.lists(
    st.tuples(st.integers(0, 11), st.integers(0, 400), st.integers(0, 1), st.binary(max_size=1)),
    max_size=4,
)


def assert_same_verdicts(path, payloads, changes):
    payloads = list(map(bytearray, payloads))
    for record, place, removed, added in changes:
        place %= len(payloads[record])
        payloads[record][place : place + removed] = added
    put(path, frame(*map(bytes, payloads)))
    quick = recordsmith.verify(path).to_json()

    def decline_all(block):
        return {None: (list(range(len(block.starts))), [])}

    with (
        patch("recordsmith.tfrecord.columns.cut_records", decline_all),
        patch("recordsmith.images.png._is_bare", lambda data: False),
    ):
        assert recordsmith.verify(path).to_json() == quick


@settings(max_examples=120)
@given(st.sampled_from(sorted(RECORDS)), changes)
def test_other_peoples_records(kind, changes):
    assert_same_verdicts("a.tfrecord", map(RECORDS[kind], range(12)), changes)


@given(st.sampled_from(["raw", "png"]), changes)
def test_our_records(tmp_path, encoding, changes):
    shard, sound = tmp_path / encoding / "dataset.tfrecords", tmp_path / f"{encoding}.sound"
    if not sound.exists():
        make_tree("images", {"cat": 6, "dog": 6}, (3, 2, 3))
        recordsmith.pack("images", f"{encoding}/", encoding=encoding)
        put(sound, shard.read_bytes())
    assert_same_verdicts(shard, unframe(sound.read_bytes()), changes)


def report_and_progress(path, **options):
    progress = []
    report = recordsmith.verify(path, progress=lambda done, _: progress.append(done), **options)
    report = report.to_json()
    parts = report.pop("pixels"), report["splits"]["train"].pop("pixels")
    figures = [part[key] for part in parts if part for key in ("mean", "std", "min", "max")]
    return report, np.array(figures), progress


@settings(max_examples=120)
@given(changes, st.integers(100, 900), st.booleans())
def test_reading_in_ranges(changes, range_bytes, holds_records):
    inner = {"note": frame(b"a record within a record")} if holds_records else {}
    content = bytearray(frame(*(raw_example(noise(n % 9), n % 2, **inner) for n in range(12))))
    for record, place, removed, added in changes:
        place += record * len(content) // 12
        content[place : place + removed] = added
    put("a.tfrecord", content)
    with patch("recordsmith.verifying.scan.BLOCK_BYTES", range_bytes):
        quick, figures, progress = report_and_progress("a.tfrecord", workers=2)
    with patch("recordsmith.verifying.scan.byte_ranges", lambda file, size: []):
        slow, slow_figures, _ = report_and_progress("a.tfrecord")
    assert quick == slow
    assert figures == pytest.approx(slow_figures, abs=1e-12)  # Other blocks round otherwise.
    assert progress == sorted(progress)
    assert progress[-1] == len(content)


@pytest.mark.parametrize("cut", [0, 5])
def test_ranges_number_and_sum_the_records_of_a_large_file(cut):
    images = [noise(n, (200, 200, 3)) for n in range(60)]
    images[55] = images[55] * 0
    content = frame(*(raw_example(image, n % 2) for n, image in enumerate(images)))
    put("a.tfrecord", content[: len(content) - cut])
    report = recordsmith.verify("a.tfrecord", workers=2)
    expected = {"constant-image": 55, **({"truncated": 59} if cut else {})}
    assert {finding.rule: finding.record for finding in report.findings} == expected
    mean = np.mean(images[:59] if cut else images, axis=(0, 1, 2)) / 255
    assert report.to_json()["pixels"]["mean"] == pytest.approx(mean.tolist(), abs=1e-6)


def test_a_file_that_is_replaced_between_two_ranges_gets_no_verdict():
    def write(seed):
        put("new", frame(*(raw_example(noise(seed + n), n % 2) for n in range(12))))
        os.replace("new", "a.tfrecord")

    write(0)
    with (
        patch("recordsmith.verifying.scan.BLOCK_BYTES", 500),
        pytest.raises(recordsmith.DataError, match="changed while it was read"),
    ):
        recordsmith.verify("a.tfrecord", progress=lambda done, _: done and write(done))
