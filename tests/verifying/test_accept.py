"""One file of decisions for `pack --exclude` and `verify --accept`, round after round."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from recordsmith.findings_file import FindingRow, findings_file
from recordsmith.packing.excluding.name_list import parse_name_list
from tests.packing.test_exclude import SAVINGS
from tests.support import by_source, frame, image_bytes, make_tree, noise, put, raw_example, run
from tests.test_cleaning import scene

ROUND = "verify", "out", "--strict", "--accept", "d.csv", "--findings", "d.csv"
BLANK = image_bytes(np.zeros((8, 6, 3), np.uint8))


@pytest.fixture
def images():
    make_tree("images", {f"{s}/{c}": 4 for s in ("train", "val", "test") for c in ("cat", "dog")})


def copy(original, *names):
    for name in names:
        shutil.copy(f"images/{original}.png", f"images/{name}.png")


def pack(*options):
    excluded = ["--exclude", "d.csv"] * Path("d.csv").exists()
    outcome = run("pack", "images", "out/", "--overwrite", *excluded, *options)
    assert outcome.code == 0, outcome.err
    return outcome


def packed():
    return set(by_source("*.tfrecords*", "out"))


def rows():
    with open("d.csv", newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def edit(change):
    changed = [row | change(row) for row in rows()]
    with open("d.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, changed[0])
        writer.writeheader()
        writer.writerows(changed)


def keep(*parts):
    edit(lambda row: {"decision": "keep"} if any(p in row["source"] for p in parts) else {})


def counts(**options):
    return recordsmith.verify("out", accept="d.csv", **options).finding_counts


def test_one_file_serves_pack_and_the_gate_for_several_rounds(images):
    copy("test/cat/0", "train/cat/leak")
    put("images/train/cat/blank.png", BLANK)
    pack()
    assert run(*ROUND).code == 1
    keep("blank")
    edit(lambda row: {"Who": "Zoë"})
    pack()
    assert run(*ROUND).out.endswith("PASSED: 1 reviewed\n")

    copy("val/dog/0", "train/dog/later")
    pack()
    assert run(*ROUND).code == 1
    pack()
    assert run(*ROUND).code == 0
    assert {name for name in packed() if not name[-5].isdigit()} == {"train/cat/blank.png"}
    assert [(row["source"], row["decision"], row["Who"]) for row in rows()] == [
        ("train/cat/leak.png", "", "Zoë"),
        ("train/cat/blank.png", "keep", "Zoë"),
        ("train/dog/later.png", "", ""),
    ]


@pytest.mark.parametrize("seed", range(4))
def test_keeping_every_row_passes_and_keeping_some_settles_in_a_few_rounds(seed):
    chance = np.random.default_rng(seed)
    for number in range(36):
        picture = scene(number if number < 12 else int(chance.integers(5)))
        split = ("train", "val", "test")[number % 3]
        label = "ab"[number % 2 if number < 12 else int(chance.random() < 0.2)]
        side = int(chance.choice([64, 96]))
        put(
            f"images/{split}/{label}/{number}.png",
            image_bytes(np.asarray(picture.resize((side, side)))),
        )
    gate = *ROUND, "--deep", "--ignore", "imbalance,unshuffled", "--workers", 1
    pack("--size", 64)
    assert run(*gate).code == 1
    keep("png")
    assert run(*gate).code == 0

    edit(lambda row: {"decision": "keep" if int(row["source"].split("/")[2][:-4]) % 4 else "drop"})
    for _ in range(3):
        pack("--size", 64)
        if run(*gate).code == 0:
            break
        edit(lambda row: {"decision": row["decision"] or "keep"})
    assert run(*gate).code == 0


def test_kept_leaks_do_not_count_towards_the_limit(images):
    copy("test/cat/0", "train/cat/a")
    copy("test/cat/1", "train/cat/b")
    pack()
    run(*ROUND)
    keep("cat/a")
    report = recordsmith.verify("out", accept=[Path("d.csv")], max_leakage=1)
    assert (report.ok, report.finding_counts) == (True, {"leakage": 1})
    assert report.findings[0].message.startswith("1 of test's 8 images (12.5%")


def test_a_decision_covers_neither_another_rule_nor_another_copy(images):
    copy("train/cat/0", "train/cat/a")
    pack()
    run(*ROUND)
    keep("png")
    assert counts() == {}
    copy("train/cat/0", "test/cat/b")
    pack()
    assert counts() == {"leakage": 1}


def test_keeping_one_side_of_a_label_conflict_accepts_no_later_leak(images):
    copy("val/dog/0", "train/cat/a")
    pack()
    run(*ROUND)
    keep("png")
    assert (counts(), {row["twin"] for row in rows()}) == ({}, {""})
    edit(lambda row: {"decision": "drop"} if row["source"] == "val/dog/0.png" else {})
    copy("train/cat/a", "test/cat/b")
    pack()
    assert (run(*ROUND).code, counts()) == (1, {"leakage": 1})
    keep("cat/a")
    assert run(*ROUND).code == 0


def test_a_new_picture_under_a_kept_name_is_not_accepted_as_a_leak(images):
    put("d.csv", b"source,decision\ntrain/cat/0.png,keep\n")
    copy("test/cat/0", "train/cat/0")
    pack()
    assert counts() == {"leakage": 1}
    put("d.csv", b"source,decision\ntrain/cat/0.png,keep\ntest/cat/0.png,keep\n")
    assert counts() == {}


def test_a_swap_that_is_not_packed_yet_gets_no_row_that_drops_the_other_copy(images):
    copy("test/cat/0", "train/cat/a")
    pack()
    run(*ROUND)
    edit(lambda row: {"source": row["twin"], "twin": row["source"], "decision": "drop"})
    run(*ROUND)
    assert [row["source"] for row in rows()] == ["test/cat/0.png"]


def test_a_warning_about_the_whole_dataset_is_kept_until_its_message_changes():
    make_tree("images", {"cat": 21, "dog": 1})
    pack()
    run(*ROUND)
    keep("")
    assert counts() == {}
    put("images/cat/more.png", image_bytes(noise(999)))
    pack()
    assert counts() == {"imbalance": 1}


def test_damage_and_errors_in_records_cannot_be_accepted():
    sound = [raw_example(noise(n), 0) for n in range(5)]
    put("out/a.tfrecord", frame(*sound, raw_example(noise(9), 0, image_raw=b"short")) + b"cut")
    run(*ROUND)
    keep("")
    assert counts() == {"truncated": 1, "image": 1}
    assert run(*ROUND).out.count("cannot be accepted") == 2
    assert len(rows()) == 2


def test_a_warning_of_a_rule_for_errors_is_not_said_to_be_beyond_acceptance():
    for count in (3, 4):
        others = (raw_example(noise(n), 0) for n in range(1, count))
        put("out/a.tfrecord", frame(raw_example(noise(0), 0, age=3), *others))
        said = run(*ROUND).out
        assert ("'age' is missing" in said, "cannot be accepted" in said) == (True, False)
        keep("")


def test_records_without_names_are_accepted_by_their_places():
    put("out/a.tfrecord", frame(*[raw_example(noise(0), 0)] * 3))
    run(*ROUND)
    keep("#2")
    assert counts() == {"duplicate": 1}


def test_the_configuration_names_files_from_its_own_folder_and_the_command_adds_to_them(images):
    put("images/train/cat/blank.png", BLANK)
    copy("train/dog/0", "train/dog/a")
    pack()
    put("ci/a.csv", b"source,decision\ntrain/cat/blank.png,keep\n")
    put("b.csv", b"source,decision\ntrain/dog/a.png,keep\ntrain/dog/0.png,keep\n")
    gate = "verify", "out", "--config", put("ci/gate.toml", b'strict = true\naccept = "a.csv"')
    assert run(*gate).out.endswith("FAILED: 1 error, 1 reviewed\n")
    assert run(*gate, "--accept", "b.csv").out.endswith("PASSED: 2 reviewed\n")


def test_findings_do_not_erase_decisions_and_the_advice_works(images):
    put("images/train/cat/blank.png", BLANK)
    pack()
    run(*ROUND)
    keep("blank")
    refused = run("verify", "out", "--findings", "d.csv")
    assert (refused.code, "Add --accept d.csv" in refused.err) == (2, True)
    assert (run(*ROUND).code, rows()[0]["decision"]) == (0, "keep")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"source,decision\na.png,kept\n", "line 2: the decision is 'kept'"),
        (b"source,decisions\na.png,keep\n", "line 2: keep is outside the column 'decision'"),
        (b"source,decision,Decision\n", "two columns are called 'decision'"),
    ],
)
def test_what_may_have_been_meant_as_keep_stops_both_commands(tree, content, words):
    pack()
    put("d.csv", content)
    for outcome in (run(*ROUND[:-2]), run("pack", "images", "new/", "--exclude", "d.csv")):
        assert (outcome.code, words in outcome.err) == (1, True)


def test_accept_refuses_a_missing_file_and_a_plain_list(tree):
    pack()
    assert "--accept x.csv does not exist" in run("verify", "out", "--accept", "x.csv").err
    assert "no findings file" in run("verify", "out", "--accept", put("x.csv", b"a.png\n")).err
    assert run("verify", "out", "--accept", put("empty.csv", b"")).code == 0


@pytest.mark.parametrize("saving", sorted(SAVINGS.keys() - {"source alone", "a pasted column"}))
def test_decisions_survive_a_spreadsheet(saving):
    for label in ("=é", "b"):
        put(f"images/{label}/0.png", image_bytes(noise(len(label))))
        put(f"images/{label}/blank.png", image_bytes(np.full((8, 6, 3), len(label), np.uint8)))
    pack()
    run(*ROUND)
    edit(lambda row: {"decision": " Keep" if "é" in row["source"] else "DROP"})
    put("d.csv", SAVINGS[saving](Path("d.csv").read_bytes()))
    pack()
    assert (packed(), counts()) == ({"=é/0.png", "=é/blank.png", "b/0.png"}, {})


@given(
    st.dictionaries(st.text('ab7,;|" é').map("x{}".format), st.sampled_from(["", "drop", "keep"]))
)
def test_pack_takes_every_row_but_those_with_keep(decisions):
    written = [FindingRow("dark", "warning", source=s, decision=d) for s, d in decisions.items()]
    names = parse_name_list(findings_file(written), "d.csv")
    assert [*names.lines] == [name for name, decision in decisions.items() if decision != "keep"]


def test_an_image_goes_with_a_warning_unless_all_its_rows_say_keep(tree):
    put("d.csv", b"source,decision\ncat/0.png,keep\ncat/0.png,\n")
    assert "says keep for cat/0.png in some rows" in pack().err
    assert "cat/0.png" not in packed()


def test_changing_a_row_to_keep_takes_its_exclusion_out_of_the_lock(tree):
    for decision in ("drop", "keep"):
        put("d.csv", f"source,decision\ncat/0.png,{decision}\n".encode())
        pack("--lock", "data.lock")
        assert ("cat/0.png" in packed()) == (decision == "keep")
    assert "excluded" not in Path("data.lock").read_text()


def test_under_a_lock_an_earlier_exclusion_does_not_hit_the_new_bearer_of_its_name(tree):
    pack("--lock", "data.lock", "--exclude", put("old.txt", b"cat/0.png\n"))
    run(*ROUND)
    put("images/cat/0.png", image_bytes(noise(999)))
    pack("--lock", "data.lock")
    assert "cat/0.png" in packed()
