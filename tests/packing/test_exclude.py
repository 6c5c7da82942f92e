import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from recordsmith.dataset.manifest import load_manifest
from recordsmith.findings_file import FindingRow, findings_file
from recordsmith.packing.excluding.name_list import parse_name_list
from tests.released.cases import write_sources
from tests.support import by_source, image_bytes, make_tree, noise, put, run, snapshot

NAMES = ["007", "7", "=a.png", "a.png", " a.png", "b/a.png", "é, x;y.png", 'q"q.png', "n\nl.png"]


@pytest.fixture
def odd_names():
    """Each name is a class folder's, so that it begins the source."""
    for number, name in enumerate(NAMES):
        put(f"odd/{name}/0.png", image_bytes(noise(number)))
    return {f"{name}/0.png" for name in NAMES}


def findings(*sources, twin="a.png/0.png"):
    rows = [
        FindingRow("duplicate", "warning", source=s, twin=twin, message="x, y") for s in sources
    ]
    return findings_file([*rows, FindingRow("imbalance", "warning", message="no source")])


def saved(content, change=lambda rows: rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    rows = list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))
    csv.writer(text, **dialect).writerows(change(rows))
    return text.getvalue().encode(encoding)


def as_one_cell(content):
    lines = content.decode("utf-8-sig").splitlines()
    return saved(b"", lambda _: [[line] for line in lines], delimiter=";")


SAVINGS = {
    "untouched": lambda c: c,
    "semicolons": lambda c: saved(c, delimiter=";", encoding="cp1252"),
    "tabs": lambda c: saved(c, delimiter="\t", encoding="utf-16"),
    "quoted": lambda c: saved(c, quoting=csv.QUOTE_ALL, lineterminator="\r"),
    "columns moved": lambda c: saved(c, lambda rows: [row[::-1] for row in rows]),
    "source first": lambda c: saved(c, lambda rows: [["Title"], [], *(row[5:] for row in rows)]),
    "source alone": lambda c: saved(c, lambda rows: [row[5:6] for row in rows]),
    "a pasted column": lambda c: saved(c, lambda rows: [row[5:6] for row in rows[1:]]),
    "header sorted down": lambda c: saved(c, sorted),
    "no guards": lambda c: saved(c, lambda rows: [[x.lstrip("'") for x in r] for r in rows]),
    "one cell a line": as_one_cell,
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_saved_findings_file_removes_what_it_names_and_no_more(odd_names, saving):
    named = odd_names - {"7/0.png", "a.png/0.png", "b/a.png/0.png"}
    put("f.csv", SAVINGS[saving](findings(*sorted(named))))
    result = recordsmith.pack("odd", "out", exclude="f.csv")
    assert set(by_source()) == odd_names - named
    assert result.left_out == {"excluded": len(named)}
    assert not [warning for warning in result.warnings if "matching" in warning]


@given(st.lists(st.text('ab7,;|" é', min_size=1).map("x{}".format), unique=True))
def test_written_names_are_read_back(names):
    assert list(parse_name_list(findings(*names), "f.csv").lines) == names


def test_a_number_stays_text():
    for number, name in enumerate(["007", "7", "1e3", "1000"]):
        put(name, image_bytes(noise(number)))
    Path("labels.csv").write_text("path,label\n007,a\n7,a\n1e3,b\n1000,b\n")
    recordsmith.pack("labels.csv", "out", exclude=put("f.csv", findings("007", "1e3")))
    assert set(by_source()) == {"7", "1000"}


def test_a_list_forgives_untidy_names_and_reports_the_rest():
    images = make_tree("pets", {"cat": 4, "café": 2})
    lines = "cat\\0.png\t\r\n\r\n ./cat/1.png \r\ncafe\u0301/0.png\r\n2.png\r\nCAT/3.png\t\r\n"
    outcome = run("pack", "pets", "out", "--exclude", put("list.txt", lines.encode()))
    assert set(images) - set(by_source()) == {"cat/0.png", "cat/1.png", "café/0.png"}
    assert "2 names matching no image: 2.png, CAT/3.png" in outcome.err
    assert "3 of the 6 images found (excluded: 3)" in outcome.out


def test_a_name_that_could_mean_two_images_is_refused_and_the_advice_works():
    make_tree("pets", {"=a": 2, "'=a": 2})
    outcome = run("pack", "pets", "out", "--exclude", put("f.csv", findings("=a/0.png")))
    assert (outcome.code, "line 2" in outcome.err, "could mean" in outcome.err) == (1, True, True)
    files = [put("f.csv", findings()), put("list.txt", b"'=a/0.png")]
    recordsmith.pack("pets", "out", exclude=files)
    assert set(by_source()) == {"=a/0.png", "=a/1.png", "'=a/1.png"}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (findings("cat/0.png").partition(b"\n")[2], "no column is 'source'"),
        (b"twin\ncat/0.png\n", "no column is 'source'"),
        (b"source,Source\ncat/0.png,cat/1.png\n", "two columns"),
        (b'source,note\ncat/0.png,"open\ncat/1.png,x\n', "line 2: a quote"),
        (b"PK\x03\x04\x14\0\0\0\x08\0" + bytes(range(256)), "Save it as CSV"),
    ],
)
def test_a_file_that_cannot_be_understood_is_refused(content, complaint):
    make_tree("pets", {"cat": 2, "dog": 2})
    outcome = run("pack", "pets", "out", "--exclude", put("f.csv", content))
    assert (outcome.code, complaint in outcome.err) == (1, True), outcome.err


@pytest.mark.parametrize("content", [b"", findings_file([]), findings()])
def test_a_file_without_names_changes_no_byte(content):
    make_tree("pets", {"cat": 2, "dog": 2})
    recordsmith.pack("pets", "a/")
    result = recordsmith.pack("pets", "b/", exclude=put("pets/findings.csv", content))
    assert (snapshot("a"), result.warnings) == (snapshot("b"), ())


def test_every_kind_of_source_loses_just_the_named_records():
    write_sources()
    for source in ("splits", "labels.csv", "pets.zip", "pets.tar", "cifar10", "mnist", "stacks"):
        options = {"stack_channels": "a,b" if source == "stacks" else None, "overwrite": True}
        recordsmith.pack(source, "out", **options)
        before = by_source()
        named = sorted(before)[1::3]
        result = recordsmith.pack(source, "out", exclude=put("f.csv", findings(*named)), **options)
        after = by_source()
        assert sorted(before.keys() - after.keys()) == named
        for name, record in after.items():
            assert record["label"] == before[name]["label"]
            assert np.array_equal(record["image"], before[name]["image"])
        assert result.records + result.left_out["excluded"] == len(before)


def test_bad_images_and_whole_classes_can_go_and_all_is_accounted_for():
    make_tree("pets", {"ant": 1, "cat": 2, "dog": 2})
    for name in ("cat/bad.png", "dog/bad.png", "stray.png"):
        put(f"pets/{name}", b"<html>")
    named = ["ant/0.png", "cat/bad.png", "stray.png"]
    put("f.csv", findings(*named))
    result = run("pack", "pets", "out", "--exclude", "f.csv", "--on-error", "skip", "--json").json
    assert (result["records"], len(result["skipped"])) == (4, 1)
    assert (result["left_out"], result["task"]) == ({"excluded": 3}, "classification")
    assert by_source()["dog/0.png"]["label"] == 2
    rows = json.loads(Path("out.manifest.json").read_text())["left_out"]
    assert rows == [{"source": name, "reason": "excluded"} for name in named]
    assert [name for name, _ in load_manifest("out.manifest.json").left_out] == named


def test_a_rerun_tells_another_exclusion_from_the_same():
    make_tree("pets", {"cat": 3, "dog": 3})
    command = "pack", "pets", "out", "--exclude", put("f.csv", findings("cat/0.png"))
    assert [run(*command, "--json").json["status"] for _ in "12"] == ["written", "unchanged"]
    put("f.csv", findings("cat/1.png"))
    assert "other exclusions (cat/0.png, cat/1.png)" in run(*command).err
    assert run(*command[:3]).code == 1


def test_shards_staged_under_another_exclusion_are_not_taken_for_these():
    make_tree("pets", {"cat": 6, "dog": 6})
    put("pets/dog/bad.png", b"<html>")
    options = "--shards", 4, "--no-shuffle", "--exclude", "f.csv"
    put("f.csv", findings("dog/0.png"))
    assert run("pack", "pets", "a/", *options).code == 1
    put("f.csv", findings("dog/1.png", "dog/bad.png"))
    assert run("pack", "pets", "a/", *options, "--json").json["resumed_shards"] == 2
    run("pack", "pets", "b/", *options)
    assert snapshot("a") == snapshot("b")


def test_the_file_is_an_input_and_must_exist_and_leave_something():
    names = make_tree("pets", {"cat": 1, "dog": 1})
    assert run("pack", "pets", "out", "--exclude", "f.csv").code == 2
    put("f.csv", findings(*names))
    assert "leaves out every image" in run("pack", "pets", "out", "--exclude", "f.csv").err
    shutil.copy("f.csv", "out.tfrecords")
    assert run("pack", "pets", "out", "--exclude", "out.tfrecords", "--overwrite").code == 2
    assert Path("out.tfrecords").read_bytes() == findings(*names)


@pytest.mark.parametrize(("fit", "count"), [("stretch", 2), ("contain", 1), ("crop-or-pad", None)])
def test_images_enlarged_more_than_fourfold_are_counted(fit, count):
    for name, shape in {"a/tiny": (4, 4, 3), "a/flat": (7, 40, 3), "b/fourfold": (8, 8, 3)}.items():
        put(f"pets/{name}.png", image_bytes(noise(0, shape)))
    result = recordsmith.pack("pets", "out", size=32, fit=fit)
    assert result.to_json()["conversions"].get("enlarged-over-4x") == count


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_the_encoding_of_a_table_is_not_forced_on_a_unicode_list(encoding):
    make_tree("pets", {"熊猫": 2, "dog": 1})
    put("list.txt", "熊猫/0.png".encode(encoding))
    recordsmith.pack("pets", "out", exclude="list.txt", text_encoding="gbk")
    assert set(by_source()) == {"熊猫/1.png", "dog/0.png"}


def test_a_line_that_was_cut_at_a_semicolon_in_its_message_still_names_its_source():
    rows = [FindingRow("dark", "warning", source=n, message="x; a, b, c, d, e, f") for n in "abc"]
    rows[2] = rows[2]._replace(decision="keep")
    lines = csv.reader(io.StringIO(findings_file(rows).decode()), delimiter=";")
    content = saved(b"", lambda _: lines, delimiter=";")
    assert list(parse_name_list(content, "f.csv").lines) == ["a", "b"]
