"""What a release wrote and printed stays as it was. JSON may gain keys, and nothing else."""

import json

import pytest

from tests.released import cases

PINS = json.loads(cases.PINS.read_text())


def assert_holds(pinned, now, where):
    if isinstance(pinned, dict) and isinstance(now, dict):
        assert pinned.keys() <= now.keys(), where
        for key, value in pinned.items():
            assert_holds(value, now[key], f"{where}.{key}")
    elif isinstance(pinned, list) and isinstance(now, list):
        assert len(now) == len(pinned), where
        for number, pair in enumerate(zip(pinned, now, strict=True)):
            assert_holds(*pair, f"{where}[{number}]")
    else:
        assert type(now) is type(pinned), where
        assert now == (pytest.approx(pinned) if isinstance(pinned, float) else pinned), where


@pytest.mark.parametrize("name", cases.PACKS)
def test_pack_writes_the_released_bytes(name):
    """The hashes also hold the shuffle, and which image is in which split."""
    pinned, now = PINS[f"packed {name}"], cases.packed(name)
    assert now["files"] == pinned["files"]
    assert_holds(pinned, now, name)


@pytest.mark.parametrize("name", cases.RECORDS)
def test_inspect_and_verify_say_what_the_release_said(name):
    pinned, now = PINS[f"examined {name}"], cases.examined(name)
    assert_holds(pinned, now, name)
    assert now["verify"]["json"]["finding_counts"] == pinned["verify"]["json"]["finding_counts"]
