import shutil
from pathlib import Path

import pytest

import recordsmith
from tests.support import run


@pytest.fixture
def deployed(tree):
    Path("model").mkdir()
    shutil.copy(recordsmith.pack("images", "data/", split={"val": 4}).manifest, "model")


@pytest.mark.parametrize("name", ["model", "model/dataset.manifest.json"])
def test_inspect_gives_what_it_says_and_verify_fails(deployed, name):
    found = recordsmith.inspect(name)
    assert (found.classes, found.splits) == ({0: "cat", 1: "dog"}, {"train": 8, "val": 4})
    assert run("inspect", name, "--json").json["shape"] == [8, 6, 3]
    outcome = run("inspect", name)
    assert outcome.code == 0
    for words in ("0 cat, 1 dog", "8×6×3", "train 8, val 4", "shards are absent"):
        assert words in outcome.out
    outcome = run("verify", name)
    assert (outcome.code, "missing-shard" in outcome.out) == (1, True)


@pytest.mark.parametrize("option", ["--record 0", "--preview sheet.png", "--code"])
def test_what_needs_records_is_refused(deployed, option):
    outcome = run("inspect", "model", *option.split())
    assert (outcome.code, "shards are absent" in outcome.err) == (1, True)
