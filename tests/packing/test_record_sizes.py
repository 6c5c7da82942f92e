"""Sources in which a few images hold most of the bytes."""

import os

import numpy as np
import pytest

import recordsmith
from recordsmith.packing.writing import encoding, shard
from tests.support import image_bytes, noise, put, records, snapshot


def make_mixed(side, places):
    small, large = image_bytes(noise(0)), image_bytes(noise(1, (side, side, 3)))
    for number in range(640):
        put(f"images/a/{number:03}.png", large if number in places else small)


def sizes_of(result):
    return [os.path.getsize(path) for path in result.splits["train"].shards]


@pytest.mark.parametrize("kind", ["raw", "png"])
@pytest.mark.parametrize("places", [range(631, 639), [0]], ids=["missed", "overrated"])
def test_the_forecast_is_near(kind, places):
    make_mixed(300, places)
    foreseen = recordsmith.pack("images", "out", encoding=kind, dry_run=True).output_bytes
    real = sum(sizes_of(recordsmith.pack("images", "out", encoding=kind, workers=1)))
    assert foreseen == pytest.approx(real, rel=0.1)


@pytest.mark.parametrize("shuffle", [False, True])
def test_shards_are_near_their_size(shuffle):
    make_mixed(300, range(631, 639))
    result = recordsmith.pack("images", "out", shard_size=600_000, shuffle=shuffle, workers=1)
    assert len(sizes_of(result)) == 4 and max(sizes_of(result)) < 900_000
    names = [record["source"] for record in records()]
    assert (sorted(names) if shuffle else names) == [f"a/{n:03}.png" for n in range(640)]


def test_a_plan_that_is_roughly_right_keeps_equal_counts():
    make_mixed(100, range(631, 639))
    recordsmith.pack("images", "out", shard_size=110_000, shuffle=False, workers=1)
    assert [len(records(f"out.tfrecords-0000{n}-of-00002")) for n in (0, 1)] == [320, 320]


@pytest.mark.parametrize("module", [encoding, shard])
def test_a_batch_that_ends_early_changes_nothing(monkeypatch, tree, module):
    put("images/cat/2.png", b"<html>")
    options = {"on_error": "skip", "dali_index": True, "workers": 2}
    recordsmith.pack("images", "whole/out", **options)
    monkeypatch.setattr(module, "HELD_BYTES", 500)
    recordsmith.pack("images", "parts/out", **options)
    assert snapshot("parts") == snapshot("whole")


@pytest.mark.parametrize("options", [{}, {"size": 48}], ids=str)
def test_masks_count_towards_the_size_of_a_shard(options):
    for number in range(16):
        put(f"in/images/{number}.png", image_bytes(np.full((64, 64, 3), number, np.uint8)))
        put(f"in/masks/{number}.png", image_bytes(noise(number, (64, 64, 3))[..., 0] % 16))
    options = {"task": "segmentation", "shard_size": 16_000, "workers": 1, **options}
    foreseen = recordsmith.pack("in", "out", dry_run=True, **options).output_bytes
    sizes = sizes_of(recordsmith.pack("in", "out", **options))
    assert foreseen == pytest.approx(sum(sizes), rel=0.1) and max(sizes) < 1.2 * 16_000
