"""`--findings`, and what the reports tell the user to do."""

import csv
import shutil
from pathlib import Path

import pytest

import recordsmith
from recordsmith.verifying.rules import RULES
from tests.support import example, frame, image_bytes, make_tree, noise, put, raw_example, run


def listed(dataset=".", **options):
    report = recordsmith.verify(dataset, findings="found.csv", **options)
    with open("found.csv", newline="", encoding="utf-8-sig") as file:
        return report, list(csv.DictReader(file))


def packed(*copies):
    make_tree("images", {f"{s}/{c}": 4 for s in ("train", "val", "test") for c in ("cat", "dog")})
    for original, copy in copies:
        shutil.copy(f"images/{original}.png", f"images/{copy}.png")
    recordsmith.pack("images", "out/", shuffle=False)


def pairs(rows, rule):
    return sorted((row["source"][:-4], row["twin"][:-4]) for row in rows if row["rule"] == rule)


def test_a_clean_dataset_gives_only_the_header():
    packed()
    assert listed("out")[1] == []
    assert (
        Path("found.csv").read_text()
        == "rule,severity,split,file,record,source,label,twin,message,decision\n"
    )


def test_in_a_leak_every_copy_in_train_goes_and_val_yields_to_test():
    packed(
        ("test/cat/0", "train/cat/a"), ("test/cat/0", "train/cat/b"), ("test/dog/0", "val/dog/c")
    )
    report, rows = listed("out")
    assert pairs(rows, "leakage") == [
        ("train/cat/a", "test/cat/0"),
        ("train/cat/b", "test/cat/0"),
        ("val/dog/c", "test/dog/0"),
    ]
    assert pairs(rows, "duplicate") == [("train/cat/b", "test/cat/0")]
    assert rows[0] | {"message": ""} == {
        "rule": "leakage",
        "severity": "error",
        "split": "train",
        "file": str(Path("out/dataset-train.tfrecords")),
        "record": "4",
        "source": "train/cat/a.png",
        "label": "cat",
        "twin": "test/cat/0.png",
        "message": "",
        "decision": "",
    }
    first = report.to_json()["findings"][0]
    assert (first["source"], first["twin"]) == ("test/cat/0.png", "train/cat/a.png")


def test_train_yields_even_where_it_is_the_smaller_split():
    put("train.tfrecord", frame(raw_example(noise(0), 0)))
    put("test.tfrecord", frame(*(raw_example(noise(n), 0) for n in (1, 0, 2))))
    (row,) = listed()[1]
    assert (row["source"], row["twin"]) == ("train.tfrecord#0", "test.tfrecord#1")


def test_in_a_label_conflict_all_go():
    packed(
        ("train/cat/0", "train/cat/a"),
        ("train/cat/0", "train/dog/b"),
        ("train/cat/0", "train/dog/c"),
    )
    names = "train/cat/0", "train/cat/a", "train/dog/b", "train/dog/c"
    assert pairs(listed("out")[1], "label-conflict") == [(name, "") for name in names]


def test_every_case_is_listed_where_reports_show_a_few():
    put("a.tfrecord", frame(*(raw_example(noise(n % 3), n % 3) for n in range(2500))))
    report, rows = listed()
    assert [int(row["record"]) for row in rows] == list(range(3, 2500))
    assert (len(report.findings), report.finding_counts) == (20, {"duplicate": 2497})
    assert "2,494 more; --findings FILE lists all" in run("verify").out


def test_a_case_that_no_removal_would_mend_names_no_source():
    sound = [frame(raw_example(noise(n), 0, **({"x": 1} if n else {}))) for n in range(4)]
    put("a.tfrecord", b"".join(sound)[:-3])
    found = [(row["rule"], row["record"], row["source"]) for row in listed()[1]]
    assert found == [("truncated", "3", ""), ("schema", "0", "")]


@pytest.mark.parametrize(
    "name", ["=1+1", "+1", "-a", "@x", " =1", "\t=1", "007", "1/2", "'a", "a;=1"]
)
def test_no_cell_is_run_or_rewritten_by_a_spreadsheet(name):
    record = {"image": image_bytes(noise(0)), "filename": name.encode(), "label": b"=A1"}
    put("a.tfrecord", frame(example(record | {"filename": b"=x"}), example(record)))
    (row,) = listed()[1]
    wanted = {"\t=1": "\\x09=1", "a;=1": "a;=1"}.get(name, f"'{name}")
    assert (row["source"], row["twin"], row["label"]) == (wanted, "'=x", "'=A1")
    assert ";" not in name or '"a;=1"' in Path("found.csv").read_text()


def test_the_findings_never_replace_a_shard():
    packed()
    assert run("verify", "out", "--findings", "out/dataset-test.tfrecords").code == 2


def test_the_findings_replace_only_earlier_findings():
    packed()
    table = put("labels.csv", b"path,label\na.png,cat\n")
    assert run("verify", "out", "--findings", table).code == 2
    assert table.read_bytes() == b"path,label\na.png,cat\n"
    assert [run("verify", "out", "--findings", "found.csv").code for _ in range(2)] == [0, 0]


def test_each_report_says_what_to_do():
    packed(("test/cat/0", "train/cat/a"))
    said = run("verify", "out", "--markdown", "r.md", "--junit", "r.xml").out
    for text in (said, Path("r.md").read_text(), Path("r.xml").read_text()):
        assert RULES["leakage"].advice in text


def test_a_pass_says_what_it_did_not_check_until_the_advice_is_followed():
    for split, numbers in {"train": range(8), "test": range(8, 12)}.items():
        rows = ({"img_raw": noise(n).tobytes(), "label": n % 2} for n in numbers)
        put(f"{split}.tfrecord", frame(*map(example, rows)))
    put("old.json", run("verify", "--json", "--shape", "8x6x3").out.encode())
    remedies = [
        ["--shape", "8x6x3"],
        ["--deep"],
        ["--expect-records", 12],
        ["--baseline", "old.json"],
    ]
    given = []
    for remedy in remedies:
        assert remedy[0] in run("verify", *given).out.partition("Not checked")[2]
        given += remedy
    assert "Not checked" not in run("verify", *given).out
    assert "ignored rule imbalance" in run("verify", *given, "--ignore", "imbalance").out


def test_checked_names_the_rules_that_ran():
    packed()
    plain, deep = (set(recordsmith.verify("out", deep=deep).checked) for deep in (False, True))
    assert ("leakage" in plain, "drift" in plain, "near-leakage" in deep - plain) == (
        True,
        False,
        True,
    )
    chosen = run("verify", "out", "--json", "--fail-on", "near-leakage", "--ignore", "duplicate")
    assert set(chosen.json["checked"]) == plain - {"duplicate"} | {"near-leakage"}


def test_verify_mentions_what_pack_skipped_or_left_out(tree):
    put("images/cat/bad.png", b"<html>")
    recordsmith.pack("images", "out/", on_error="skip", exclude=put("drop.txt", b"dog/1.png\n"))
    said = run("verify", "out").out
    assert "skipped 1 image that it could not read: cat/bad.png" in said
    assert "left out 1 image: dog/1.png" in said


def test_repeating_the_last_two_commands_brings_nothing_back():
    packed(("train/cat/0", "train/cat/a"))
    verify = "verify", "out", "--findings", "found.csv"
    pack = "pack", "images", "out/", "--exclude", "found.csv", "--overwrite"
    assert [run(*command).err for command in (verify, pack, verify, pack)] == [""] * 4
    assert [(row["rule"], row["source"], row["decision"]) for row in listed("out")[1]] == [
        ("excluded", "train/cat/a.png", "drop")
    ]
    assert recordsmith.pack("out", "again/", exclude="found.csv").records == 24


def test_a_name_that_two_records_store_names_neither():
    put("a.tfrecord", frame(*[raw_example(noise(0), 0, filename=b"1.jpg")] * 2))
    (row,) = listed()[1]
    assert (row["source"], row["twin"]) == ("a.tfrecord#1", "a.tfrecord#0")
