import json
import shutil
from pathlib import Path

import pytest

import recordsmith
from tests.support import frame, image_bytes, make_tree, noise, put, raw_example, run, snapshot


@pytest.fixture
def packed(tree):
    """With one warning, a duplicate."""
    shutil.copy("images/cat/0.png", "images/cat/again.png")
    recordsmith.pack("images", "out.tfrecords")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("", 0),
        ("--expect-records 13 --expect-classes 2 --expect-shape 8x6x3 --min-per-class 6", 0),
        ("--expect-records 12", 1),
        ("--expect-classes 3", 1),
        ("--expect-shape 6x8x3", 1),
        ("--min-per-class 7", 1),
        ("--strict", 1),
        ("--fail-on duplicate", 1),
        ("--fail-on imbalance", 0),
        ("--strict --ignore duplicate", 0),
        ("--expect-records 1 --ignore expectation", 0),
        *(
            (f"--ignore {rule}", 2)
            for rule in ("not-tfrecord", "corrupt", "truncated", "empty", "typo")
        ),
        ("--fail-on typo", 2),
        ("--fail-on drift --ignore drift", 2),
        ("--expect-shape 8x6", 2),
        ("--max-leakage lots", 2),
        ("--baseline none.json", 2),
        ("--baseline out.manifest.json --fail-on drift", 0),
        ("--baseline images", 2),
        ("--baseline images/cat/0.png", 2),
        ("--fail-on drift", 0),
        ("--fail-on label-shift", 2),
        ("--config none.toml", 2),
        ("--image-key none", 2),
    ],
)
def test_options_decide_the_exit_code(packed, options, code):
    assert run("verify", "out.tfrecords", *options.split()).code == code


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        ("[tool.recordsmith.verify]\nstrict = true", "", 1),
        ("[tool.recordsmith.verify]\nstrict = true", "--no-strict", 0),
        ("[tool.recordsmith.verify]\nstrict = true\nignore = ['duplicate']", "--ignore drift", 0),
        ("[tool.recordsmith.verify]\nignore = ['duplicate']", "--fail-on duplicate", 1),
        ("[tool.recordsmith.verify]\nexpect-records = 1", "--expect-records 13", 0),
        ("[tool.recordsmith.verify]\nexpect_shape = [8, 6, 1]", "", 1),
        ("[tool.other]\nstrict = true", "", 0),
        ("[verify]\nstrict = true", "", 2),
        ("[verify]\ncolour = true", "", 0),
        ("[tool.recordsmith.verify]\nstrikt = true", "", 2),
        ("[tool.recordsmith.verfy]\nstrict = true", "", 2),
        ("[tool.recordsmith.verify]\nstrict = 'no'", "", 2),
        ("[tool.recordsmith.verify]\nfail-on = ['typo']", "", 2),
        ("[tool.recordsmith.verify]\nfail-on = 3", "", 2),
        ("[tool.recordsmith.verify]\nexpect-records = 'many'", "", 2),
        ("[tool.recordsmith.verify\n", "", 2),
    ],
)
def test_configuration_in_pyproject(packed, text, options, code):
    put("pyproject.toml", text.encode())
    outcome = run("verify", "out.tfrecords", *options.split())
    assert (outcome.code, "pyproject.toml" in outcome.err) == (code, code == 2)


@pytest.mark.parametrize("table", ["", "[verify]", "[tool.recordsmith.verify]"])
def test_a_configuration_file_of_its_own(packed, table):
    put("ci/gate.toml", f"{table}\nstrict = true\njunit = 'result.xml'".encode())
    assert run("verify", "out.tfrecords", "--config", "ci/gate.toml").code == 1
    assert Path("ci/result.xml").is_file()
    assert not recordsmith.verify("out.tfrecords", config="ci/gate.toml").ok


def darken(tree):
    for name, pixels in tree.items():
        put(f"images/{name}", image_bytes(pixels // 2))


@pytest.mark.parametrize(
    ("change", "options", "expected"),
    [
        (lambda tree: None, {"seed": 1, "shards": 2}, []),
        (lambda tree: make_tree("images", {"cat": 31}), {}, []),
        (lambda tree: make_tree("images", {"cat": 35}), {}, ["class cat has 35"]),
        (lambda tree: make_tree("images", {"ant": 4}), {}, ["lacks: ant", "cat from 0 to 1"]),
        (lambda tree: shutil.rmtree("images/dog"), {}, ["gone: dog", "has 30 records"]),
        (darken, {}, ["pixel mean", "pixel std"]),
        (lambda tree: None, {"dtype": "float32"}, ["dtype is float32"]),
        (lambda tree: None, {"size": (8, 7), "filter": "nearest"}, ["shape is 8×7×3"]),
    ],
)
def test_drift_from_a_baseline(change, options, expected):
    tree = make_tree("images", {"cat": 30, "dog": 30})
    recordsmith.pack("images", "out.tfrecords")
    put("before.json", run("verify", "out.tfrecords", "--json").out.encode())
    change(tree)
    recordsmith.pack("images", "new.tfrecords", **options)
    findings = recordsmith.verify("new.tfrecords", baseline="before.json").findings
    assert recordsmith.verify("new.tfrecords", baseline="out.tfrecords").findings == findings
    assert [(f.rule, f.severity) for f in findings] == [("drift", "warning")] * len(expected)
    assert all(words in finding.message for words, finding in zip(expected, findings, strict=True))


def test_each_dataset_meets_its_own_line_of_a_baseline(tree):
    recordsmith.pack("images", "d/a.tfrecords")
    recordsmith.pack("images", "d/b.tfrecords", size=4)
    put(
        "before.json", run("verify", "d", "--json").out.encode("utf-16")
    )  # As PowerShell redirects.
    lines = run("verify", "d", "--json", "--baseline", "before.json").out.splitlines()
    assert [json.loads(line)["findings"] for line in lines] == [[], []]


def test_a_keyword_overrules_the_configuration_also_with_its_default_value(packed):
    put("gate.toml", b"strict = true")
    assert recordsmith.verify("out.tfrecords", config="gate.toml", strict=False).ok


def test_two_classes_of_one_name_are_no_drift():
    put(
        "a.tfrecord", frame(*(raw_example(noise(n), label) for n, label in enumerate([0, 1, 2, 2])))
    )
    put("labels.txt", b"crane\ncat\ncrane\n")
    put("before.json", run("verify", "--json").out.encode())
    assert recordsmith.verify(".", baseline="before.json").findings == ()


@pytest.mark.parametrize("target", ["out.tfrecords", "out.manifest.json", "images"])
@pytest.mark.parametrize("command", ["verify --html", "verify --junit", "inspect --preview"])
def test_a_report_never_replaces_data(packed, command, target):
    before = snapshot(".")
    assert (run(*command.split(), target, "out.tfrecords").code, snapshot(".")) == (2, before)
