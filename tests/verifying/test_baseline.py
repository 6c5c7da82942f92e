import re
import shutil
from pathlib import Path

import pytest

import recordsmith
from tests.support import PROJECT, frame, make_tree, noise, put, raw_example, rules, run

GATE = ("--fail-on", "label-shift")


@pytest.fixture
def versions(tree):
    """v1; and two updates with more images and the class ant, of which v2 keeps the labels."""
    recordsmith.pack("images", "v1/")
    make_tree("images", {"ant": 4, "cat": 9})
    put("classes.txt", b"cat\ndog\nant\n")
    recordsmith.pack("images", "v2/", classes="classes.txt")
    recordsmith.pack("images", "shifted/")
    manifest = Path("v1/dataset.manifest.json").read_bytes()
    for name in ("lone/dataset.manifest.json", "lfs/dataset.manifest.json"):
        put(name, manifest)
    put("lfs/dataset.tfrecords", b"version https://git-lfs.github.com/spec/v1\n")
    put("redirected.json", manifest.decode().encode("utf-16"))
    put("report.json", run("verify", "v1", "--json").out.encode())
    put("theirs/a.tfrecord", Path("v1/dataset.tfrecords").read_bytes())
    put("theirs/labels.txt", b"cat\ndog\n")


@pytest.mark.parametrize(
    "baseline",
    [
        "v1",
        "v1/dataset.tfrecords",
        "v1/dataset.manifest.json",
        "lone",
        "lone/dataset.manifest.json",
        "lfs",
        "redirected.json",
        "report.json",
        "theirs",
        "theirs/*.tfrecord",
    ],
)
def test_the_gate_passes_growth_and_fails_a_shift(versions, baseline):
    grown = run("verify", "v2", "--baseline", baseline, *GATE, "--json")
    assert (grown.code, "label-shift" in grown.json["checked"]) == (0, True)
    shifted = recordsmith.verify("shifted", baseline=baseline, fail_on=["label-shift"])
    assert [f.message for f in shifted.findings if f.severity == "error"] == [
        "class cat is 1; in the baseline it is 0",
        "class dog is 2; in the baseline it is 1",
    ]
    assert run("verify", "v2", "--baseline", baseline, "--fail-on", "drift").code == 1


def test_the_recipe(versions):
    page = (PROJECT / "docs/verifying.md").read_text("utf-8")
    (recipe,) = re.findall(r"^recordsmith (.*label-shift)$", page, re.MULTILINE)
    assert run(*recipe.split()).code == 0
    assert run(*recipe.replace("v2", "shifted").split()).code == 1


def test_it_runs_only_when_named(versions):
    report = recordsmith.verify("shifted", baseline="v1", deep=True, junit="result.xml")
    assert (report.ok, "label-shift" in report.checked) == (True, False)
    assert "label-shift" not in Path("result.xml").read_text()


@pytest.mark.parametrize(
    ("dataset", "baseline", "words"),
    [
        ("v1", "nameless", "the baseline has no class names"),
        ("nameless", "v1", "the dataset has no class names"),
        ("v1", "unrelated", "no class has a name that the baseline has"),
    ],
)
def test_it_never_passes_for_lack_of_names(versions, dataset, baseline, words):
    for folder in ("nameless", "unrelated"):
        put(f"{folder}/a.tfrecord", frame(*(raw_example(noise(n), n) for n in range(2))))
    put("unrelated/labels.txt", b"red\ngreen\n")
    outcome = run("verify", dataset, "--baseline", baseline, *GATE)
    assert (outcome.code, words in outcome.out) == (1, True)


@pytest.mark.parametrize("options", [{}, {"encoding": "original"}, {"dtype": "float32", "size": 4}])
def test_a_lone_manifest_tells_what_it_can(tree, options):
    make_tree("images", {"emu": 6}, (5, 5, 3))
    shutil.copy(recordsmith.pack("images", "v1/", **options).manifest, "old.json")
    assert "drift" not in rules(recordsmith.verify("v1", baseline="old.json"))
    assert "Drift in class sizes and pixels" in run("verify", "v1", "--baseline", "old.json").out
    make_tree("images", {"cat": 12})
    recordsmith.pack("images", "v2/", size=3)
    text = run("verify", "v2", "--baseline", "old.json", "--json").out
    assert ("the shape is 3" in text, "24 records; the baseline has 18" in text) == (True, True)


def test_a_damaged_baseline_is_refused(versions):
    shard = Path("theirs/a.tfrecord")
    shard.write_bytes(shard.read_bytes()[:-9])
    outcome = run("verify", "v2", "--baseline", "theirs", *GATE)
    assert (outcome.code, "--baseline theirs is damaged" in outcome.err) == (1, True)
    run("repair", "theirs", "saved/")
    assert run("verify", "v2", "--baseline", "saved", *GATE).code == 0


def test_each_dataset_meets_its_namesake(tree):
    for folder in ("old", "new"):
        recordsmith.pack("images", f"{folder}/a.tfrecords")
        recordsmith.pack("images", f"{folder}/b.tfrecords", size=4)
    assert run("verify", "new", "--baseline", "old", "--fail-on", "drift").code == 0
    recordsmith.pack("images", "c.tfrecords")
    assert run("verify", "c.tfrecords", "--baseline", "old").code == 2
