import json
import re
import shlex
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pytest
import xxhash
from PIL import Image

import recordsmith
from tests.support import by_source, image_bytes, make_tree, noise, put, run, snapshot

FOLDS = ["fold0", "fold1", "fold2"]


def write_table(patient=lambda n: f"{n // 4:03}", split=None):
    """Twenty patients with four images each, of both classes."""
    rows = [f"images/p{n // 4}_{n}.png,{'ab'[n % 4 == 0]},{patient(n)}" for n in range(80)]
    rows = [f"{row},{split(n)}" if split else row for n, row in enumerate(rows)]
    Path("t.csv").write_text("\n".join(["path,label,Patient ID" + ",split" * bool(split), *rows]))


@pytest.fixture
def patients():
    for n in range(80):
        put(f"images/p{n // 4}_{n}.png", image_bytes(noise(n)))
    write_table()


def split_of(folder="out"):
    splits = json.loads(Path(folder, "dataset.manifest.json").read_text())["splits"]
    return {name: s for s in splits for name in by_source(f"dataset-{s}.*", folder)}


def sides(key=lambda name: name.split("_")[0]):
    """How many splits each group lies in."""
    found = defaultdict(set)
    for name, split in split_of().items():
        found[key(name)].add(split)
    return {len(splits) for splits in found.values()}


@pytest.mark.parametrize("option", [{"group_column": "patient_id"}, {"group_pattern": r"p(\d+)_"}])
def test_groups_stay_on_one_side_and_shares_are_met(patients, option):
    result = recordsmith.pack("t.csv", "out/", split={"test": "25%"}, folds=3, **option)
    assert sides() == {1}
    assert Counter(split_of().values()) == dict.fromkeys([*FOLDS, "test"], 20)
    assert result.warnings == ()


def test_the_seed_decides_and_the_workers_and_folds_do_not(patients):
    def pack(folder, **more):
        recordsmith.pack("t.csv", folder, split={"test": 20}, group_column="Patient ID", **more)
        return {name for name, split in split_of(folder).items() if split == "test"}

    assert pack("a/", workers=1) == pack("b/", workers=3) == pack("c/", folds=2)
    assert snapshot("a") == snapshot("b")
    assert pack("d/", seed=1) != pack("a/")


def test_the_groups_of_several_options_join(patients):
    write_table(lambda n: (n + 2) // 4 if n % 8 in (2, 3, 4, 5) else f"alone {n}")
    options = "--group-column", "patient_id", "--group-pattern", r"p(\d+)_"
    outcome = run("pack", "t.csv", "out/", "--folds", 5, *options)
    assert sides(lambda name: int(re.search(r"_(\d+)", name)[1]) // 8) == {1}
    assert re.search("groups +10, the largest of 8 images", outcome.out)


def test_folds_are_stratified_and_leave_a_carved_split_as_it_was():
    make_tree("pets", {"cat": 30, "dog": 15})
    recordsmith.pack("pets", "plain/", split={"test": 9})
    result = recordsmith.pack("pets", "out/", split={"test": 9}, folds=3, shards=6)
    assert by_source("*-test.*", "out").keys() == by_source("*-test.*", "plain").keys()
    counts = Counter((split, name[:3]) for name, split in split_of().items())
    assert [(counts[fold, "cat"], counts[fold, "dog"]) for fold in FOLDS] == [(8, 4)] * 3
    assert [len(result.splits[fold].shards) for fold in FOLDS] == [2, 2, 2]


def test_folds_verify_load_and_come_back_from_unpack():
    make_tree("pets", {"cat": 6, "dog": 6})
    recordsmith.pack("pets", "out/", folds=3)
    assert list(recordsmith.verify("out", strict=True).splits) == FOLDS
    assert len(recordsmith.Dataset("out", split="fold1")) == 4
    recordsmith.unpack("out", "files")
    recordsmith.pack("files", "again/")
    assert {f"{split}/{name}": split for name, split in split_of().items()} == split_of("again")
    recordsmith.pack("pets", "out/", folds=2, overwrite=True)
    assert not list(Path("out").glob("*fold2*"))


def test_images_without_a_group_are_told_of(patients):
    write_table(lambda n: ["", "NA"][n % 2] if n < 4 else n // 4)
    command = "pack", "t.csv", "out/", "--folds", 2, "--dry-run"
    outcome = run(*command, "--group-column", "patient_id")
    assert "empty for 4 images, such as images/p0_0.png" in outcome.err
    assert re.search("groups +23,", outcome.out)
    assert "captures nothing in 40 images" in run(*command, "--group-pattern", r"p(\d)_").err
    outcome = run(*command, "--group-pattern", "(video)")
    assert (outcome.code, "nothing in all the images" in outcome.err) == (1, True)
    outcome = run(*command, "--group-column", "ward")
    assert (outcome.code, "no column 'ward'" in outcome.err) == (1, True)


def test_large_groups_and_missed_sizes_are_told_of(patients):
    write_table(lambda n: max(n, 69))
    command = "pack", "t.csv", "out/", "--group-column", "patient_id", "--dry-run"
    outcome = run(*command, "--split", "val=30%")
    assert "one group holds 70 of the 80 images" in outcome.err
    assert "val has 10 images and not 30%" in outcome.err
    assert "the folds have from 5 to 70 images" in run(*command, "--folds", 3).err
    outcome = run(*command, "--folds", 12)
    assert (outcome.code, "only 11 groups" in outcome.err) == (1, True)


def test_a_group_in_two_of_the_sources_own_splits_is_told_of(patients):
    write_table(split=lambda n: "test" if n > 77 else "train")
    (warning,) = recordsmith.pack("t.csv", "a/").warnings
    assert "share 1 value of Patient ID" in warning and "To prevent that, delete" in warning
    outcome = run("pack", "t.csv", "out/", "--folds", 2, "--group-column", "patient_id")
    assert (
        "1 group, as with images/p19_76.png in train and images/p19_78.png in test" in outcome.err
    )


def test_a_rerun_notices_other_groups(patients):
    command = "pack", "t.csv", "out/", "--folds", 2, "--group-column", "patient_id"
    assert [run(*command, "--json").json["status"] for _ in "12"] == ["written", "unchanged"]
    assert "other options (group-column)" in run(*command[:5]).err
    write_table(lambda n: n % 20)
    assert "other images or groups" in run(*command).err


def test_groups_follow_their_rows_past_excluded_and_missing_ones(patients):
    Path("images/p0_1.png").unlink()
    options = {"exclude": put("x.txt", b"images/p1_4.png"), "on_error": "skip"}
    recordsmith.pack("t.csv", "out/", folds=5, group_column="patient_id", **options)
    assert (sides(), len(split_of())) == ({1}, 78)


def test_a_warning_names_the_column_that_leaks_and_its_advice_works(patients):
    command = "pack", "t.csv", "out/", "--split", "val=20%", "--overwrite"
    advice = re.search(r"add (--group-column .*)", run(*command, "--json").json["warnings"][0])[1]
    assert sides() != {1}
    assert "--group" not in run(*command, *shlex.split(advice)).err
    assert sides() == {1}
    write_table(lambda n: n)
    assert "--group" not in run(*command).err
    assert "may lie in different splits" in run(*command, "--no-group-similar").out
    assert "--group" not in run("pack", "t.csv", "whole/").out


@pytest.mark.parametrize(
    "options",
    [
        "--group-similar",
        "--group-pattern (a) --split val=1 --split-by order",
        "--group-pattern a --folds 2",
        "--group-pattern ( --folds 2",
        "--group-column a --folds 2 --source-format folders",
        "--folds 2 --group-similar --no-group-similar",
        "--folds 1",
        "--folds 2 --split-by order",
        "--folds 2 --split fold1=1",
    ],
)
def test_wrong_usage(options):
    make_tree("pets", {"cat": 3, "dog": 3})
    assert run("pack", "pets", "out/", *options.split()).code == 2


@pytest.mark.parametrize("encoding", ["raw", "jpeg"])
def test_a_picture_and_its_resized_copy_stay_on_one_side(encoding):
    for n in range(20):
        picture = Image.fromarray(noise(n, (8, 8, 3))).resize((96, 96), Image.BICUBIC)
        put(f"pets/{n % 2}/{n}_a.png", image_bytes(np.asarray(picture)))
        put(f"pets/{n % 2}/{n}_b.jpg", image_bytes(np.asarray(picture.resize((70, 70))), "JPEG"))
    put("pets/0/0_0.png", b"<html>")
    options = "--size", 64, "--encoding", encoding, "--folds", 4, "--on-error", "skip"
    outcome = run("pack", "pets", "out/", *options)
    assert sides() == {1}
    assert re.search("groups +21, the largest of 2 images", outcome.out)


def test_a_number_is_one_group_with_or_without_a_point_but_leading_zeros_count(patients):
    write_table(lambda n: f"{n // 4}{'.0' * (n % 2)}")
    command = "pack", "t.csv", "out/", "--folds", 4, "--group-column", "patient_id"
    assert re.search("groups +20,", run(*command).out) and sides() == {1}
    write_table(lambda n: f"{'00' * (n % 2)}{n // 4}")
    assert re.search("groups +40,", run(*command, "--dry-run").out)


@pytest.mark.parametrize("strays", [0, 2])
def test_a_chain_that_spoils_the_split_is_refused_and_each_way_out_works(strays):
    scene = np.asarray(Image.fromarray(noise(0, (8, 12, 3))).resize((192, 128), Image.BICUBIC))
    for n in range(40):
        put(f"frames/a/video{n // 10}_{n:02}.png", image_bytes(scene[:, n : n + 128]))
    for n in range(strays):
        put(f"frames/a/video9_{n}.png", image_bytes(noise(n)))
    command = "pack", "frames", "out/", "--split", "val=25%", "--overwrite"
    refusal = run(*command)
    assert (refusal.code, "look-alikes chain 40 of" in refusal.err) == (1, True)
    ways = re.findall(r"^  ((?:--\S+ (?:order |REGEX )?)+)", refusal.err, re.MULTILINE)
    assert len(ways) == 3
    for way in ways:
        result = run(*command, *way.replace("REGEX", "(video.)").split(), "--json").json
        assert 10 <= result["splits"]["val"]["records"] <= 12


def test_blank_pictures_that_become_equal_stay_on_one_side():
    make_tree("pets", {"cat": 6, "dog": 6})
    for side in (5, 6, 7, 8):
        put(f"pets/cat/blank_{side}.png", image_bytes(np.zeros((side, side, 3), np.uint8)))
    recordsmith.pack("pets", "out/", size=8, folds=4)
    assert sides() == {1}


def test_a_class_in_one_fold_only_is_told_of():
    make_tree("pets", {"cat": 6, "dog": 2, "fox": 1})
    warnings = recordsmith.pack("pets", "out/", folds=3).warnings
    assert warnings == ("these classes lie in one fold only: fox",)


def test_the_stored_digest_of_a_group_never_changes(patients):
    """Old locks and manifests know a patient by it alone."""
    recordsmith.pack("t.csv", "o/", split={"val": "20%"}, group_column="Patient ID", lock="l.lock")
    digest = xxhash.xxh3_64_intdigest(b"patientid\x00007") >> 1
    assert f"{digest:016x}" in Path("l.lock").read_text()
