"""Updating a dataset with --like, and what --overwrite says and refuses."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import recordsmith
from recordsmith import DataError, UsageError
from recordsmith.output.staging import Staging
from tests.support import (
    by_source,
    example,
    frame,
    image_bytes,
    make_tree,
    noise,
    put,
    raw_example,
    run,
    snapshot,
)

SPLITS = {"val": "20%", "test": "10%"}


def places(folder):
    """The split and the label of each source name."""
    manifest = json.loads(next(Path(folder).glob("*.manifest.json")).read_text())
    return {
        name: (split, record["label"])
        for split, row in manifest["splits"].items()
        for shard in row["shards"]
        for name, record in by_source(shard["name"], folder).items()
    }


def add(folder, count, first=1000):
    for n in range(first, first + count):
        put(f"images/{folder}/new{n}.png", image_bytes(noise(n)))


@pytest.fixture
def v1():
    make_tree("images", {"cat": 30, "dog": 30})
    recordsmith.pack("images", "v1/", size=4, fit="cover", split=SPLITS, seed=5, compression="gzip")
    return places("v1")


@pytest.mark.parametrize("output", ["v2/", "v1/"])
def test_no_label_and_no_image_moves_and_new_ones_fill_the_shares(v1, output):
    add("ant", 20)
    add("dog", 20, 2000)
    result = recordsmith.pack("images", output, like="v1", overwrite=True)
    new = places(output)
    assert v1.items() <= new.items()
    assert dict(result.classes) == {0: "cat", 1: "dog", 2: "ant"}
    assert Counter(new.values()) == {
        (split, label): round(share * count)
        for split, share in (("train", 0.7), ("val", 0.2), ("test", 0.1))
        for label, count in enumerate([30, 50, 20])
    }
    manifest = json.loads(Path(result.manifest).read_text())
    assert (result.shape, manifest["settings"]["fit"]) == ((4, 4, 3), "cover")
    assert (manifest["compression"], manifest["arrangement"]["seed"]) == ("gzip", 5)
    assert result.warnings == ()
    assert recordsmith.pack("images", output, like="v1").status == "unchanged"


def test_the_same_images_give_the_same_shards(v1):
    recordsmith.pack("images", "v2/", like="v1")
    shards = [{k: v for k, v in snapshot(f).items() if "tfrec" in k} for f in ("v1", "v2")]
    assert shards[0] == shards[1]


def test_an_option_given_anew_wins_and_a_lost_class_keeps_its_label(v1):
    shutil.rmtree("images/cat")
    add("ant", 3)
    result = recordsmith.pack("images", "v2/", like="v1", shorter_side=3, seed=9, encoding="png")
    assert (result.shape, dict(result.classes)) == ((4, 3, 3), {0: "cat", 1: "dog", 2: "ant"})
    assert {k: v for k, v in v1.items() if "dog" in k}.items() <= places("v2").items()


def test_a_renamed_or_relabelled_image_keeps_its_split(v1):
    for name in v1:
        Path("images", name).rename(f"images/cat/{name.replace('/', '-')}")
    recordsmith.pack("images", "v2/", like="v1", size=2)
    assert places("v2") == {f"cat/{n.replace('/', '-')}": (s, 0) for n, (s, _) in v1.items()}


def test_names_that_pass_to_other_images_move_none():
    def splits_by_image(folder):
        return {
            record["image_raw"]: split
            for split in ("train", "val")
            for record in by_source(f"dataset-{split}.tfrecords", folder).values()
        }

    images = np.array([noise(n) for n in range(40)])
    for version, first in ("v1", 10), ("v2", 0):
        np.savez(f"{version}.npz", x=images[first:], y=np.arange(first, 40) % 2)
        for n, image in enumerate(images[first:]):
            put(f"{version}/{'ab'[n % 2]}/{n}.png", image_bytes(image))
    for old, new in ("v1.npz", "v2.npz"), ("v1", "v2"):
        recordsmith.pack(old, "old/", size=4, split={"val": "50%"}, overwrite=True)
        recordsmith.pack(new, "new/", like="old", overwrite=True)
        assert splits_by_image("old").items() < splits_by_image("new").items()


def test_an_edited_image_keeps_its_split(v1):
    for n, name in enumerate(v1):
        put(f"images/{name}", image_bytes(noise(5000 + n)))
    recordsmith.pack("images", "v2/", like="v1", seed=1)
    assert places("v2") == v1


def test_nameless_copies_in_two_splits_stay_in_both():
    records = [raw_example(noise(n), 0) for n in range(6)]
    put("theirs/train.tfrecord", frame(*records))
    put("theirs/test.tfrecord", frame(*records[:2]))
    result = recordsmith.pack("theirs", "v2/", like="theirs")
    assert {name: one.records for name, one in result.splits.items()} == {"train": 6, "test": 2}


def test_new_members_join_the_side_of_their_group():
    for patient in range(20):
        add(f"{'ab'[patient % 2]}/p{patient}", 2, 10 * patient)
    recordsmith.pack("images", "v1/", folds=3, split={"test": "20%"}, group_pattern="/(p[0-9]+)/")
    for patient in range(30):
        add(f"{'ab'[patient % 2]}/p{patient}", 2, 10 * patient + 5)
    recordsmith.pack("images", "v2/", like="v1")
    new = places("v2")
    assert places("v1").items() <= new.items()
    sides = {(name.split("/")[1], split) for name, (split, _) in new.items()}
    assert len(sides) == 30
    sizes = Counter(split for split, _ in new.values())
    assert abs(sizes.pop("test") - 20) <= 2 and all(abs(n - 80 / 3) <= 3 for n in sizes.values())
    with pytest.raises(UsageError, match="--folds 4 would move images"):
        recordsmith.pack("images", "v3/", like="v1", folds=4)


def test_a_repack_that_draws_the_splits_anew_says_so(tree):
    def warns(**options):
        options = {"split": {"val": "25%"}, "overwrite": True} | options
        warnings = recordsmith.pack("images", output="out/", **options).warnings
        return any("draws val anew" in warning for warning in warnings)

    add("cat", 8)
    put("list.txt", b"cat/1.png\n")
    assert not warns() and not warns() and not warns(exclude="list.txt") and not warns()
    add("cat", 4, 2000)
    assert warns(dry_run=True) and not warns(like="out")
    Path("images/cat/1.png").rename("images/cat/renamed.png")
    assert warns() and warns(seed=1)


def test_a_look_alike_and_a_copy_join_their_original():
    def picture(n, side):
        return np.asarray(Image.fromarray(noise(n, (8, 8, 3))).resize((side, side), Image.BICUBIC))

    for n in range(40):
        put(f"images/{'ab'[n % 2]}/{n}.png", image_bytes(picture(n, 64)))
    recordsmith.pack("images", "v1/", size=32, split={"val": "50%"})
    for n in range(12):
        put(f"images/{'ab'[n % 2]}/{n}.jpg", image_bytes(picture(n, 48), "JPEG"))
        shutil.copy(f"images/{'ab'[n % 2]}/{n + 20}.png", f"images/{'ab'[n % 2]}/{n + 20}.2.png")
    recordsmith.pack("images", "v2/", like="v1", group_similar=True)
    assert len({(name.split(".")[0], split) for name, (split, _) in places("v2").items()}) == 40


def test_the_old_records_can_stand_in_for_the_old_images(v1):
    shutil.rmtree("images")
    add("ant", 10)
    result = recordsmith.pack(["v1", "images"], "v2/", like="v1")
    assert v1.items() <= places("v2").items()
    assert {name: split.records for name, split in result.splits.items()} == {
        "train": 49,
        "val": 14,
        "test": 7,
    }


def test_the_sources_own_splits_stay_and_a_moved_image_is_reported():
    make_tree("images", {"train/cat": 3, "train/dog": 3, "test/cat": 2, "test/dog": 2})
    recordsmith.pack("images", "v1/")
    Path("images/test/cat/0.png").rename("images/train/cat/moved.png")
    add("test/dog", 1)
    add("train/dog", 1, 2000)
    result = recordsmith.pack("images", "v2/", like="v1")
    new = places("v2")
    assert (new["train/cat/moved.png"][0], new["test/dog/new1000.png"][0]) == ("test", "test")
    assert ["train/cat/moved.png" in warning for warning in result.warnings] == [True]


def test_what_was_excluded_stays_out_and_the_offset_is_added_once(tree):
    put("list.txt", b"cat/1.png\n")
    recordsmith.pack("images", "v1/", exclude="list.txt", label_offset=1)
    add("ant", 1)
    result = recordsmith.pack("images", "v2/", like="v1")
    assert (result.left_out, dict(result.classes)) == (
        {"excluded": 1},
        {1: "cat", 2: "dog", 3: "ant"},
    )
    assert places("v1").items() <= places("v2").items()
    assert recordsmith.pack("v2", "v3/").classes == result.classes


def test_an_update_in_place_that_dies_while_publishing_is_finished(v1, monkeypatch):
    add("ant", 10)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):

        def die(staging, *arguments):
            Path("v1/dataset.manifest.json").unlink()
            raise KeyboardInterrupt

        patch.setattr(Staging, "_swap", die)
        recordsmith.pack("images", "v1/", like="v1/", overwrite=True)
    assert recordsmith.pack("images", "v1/", like="v1/", overwrite=True).records == 70
    assert v1.items() <= places("v1").items()


def test_a_manifest_gives_classes_and_cannot_give_more_than_its_options(v1):
    manifest = Path("v1/dataset.manifest.json")
    document = json.loads(manifest.read_text())
    document["arrangement"]["overwrite"] = True
    manifest.write_text(json.dumps(document))
    shutil.rmtree("images/cat")
    with pytest.raises(DataError, match="already holds"):
        recordsmith.pack("images", "v1/", like="v1")
    put("lone/dataset.manifest.json", manifest.read_bytes())
    outcome = run("pack", "images", "v2/", "--like", "lone")
    assert outcome.code == 1 and "--classes lone/dataset.manifest.json" in outcome.err
    recordsmith.pack("images", "v2/", classes="lone/dataset.manifest.json")
    assert {label for _, label in places("v2").values()} == {1}


def test_overwrite_warns_of_moved_labels_and_the_gate_tells_the_updates_apart(v1):
    shutil.copytree("v1", "data")
    add("ant", 10)
    for dry_run in (["--dry-run"], []):
        outcome = run("pack", "images", "data/", "--size", 4, "--overwrite", *dry_run)
        assert "cat from 0 to 1, dog from 1 to 2" in outcome.err and "--like" in outcome.err
    gate = ("--baseline", "v1", "--fail-on", "label-shift")
    assert run("verify", "data", *gate).code == 1
    assert run("pack", "images", "data/", "--like", "v1", "--overwrite").code == 0
    assert run("verify", "data", *gate).code == 0
    assert run("diff", "v1", "data", "--fail-on", "moved", "--fail-on", "renumbered").code == 0


@pytest.mark.parametrize("names", ["new{}", "{}"])
def test_an_update_in_place_from_only_the_new_images_is_refused(v1, names):
    for n in range(60):
        put(f"more/{['cat', 'dog'][n % 2]}/{names.format(n // 2)}.png", image_bytes(noise(900 + n)))
    slip, before = ("--like", "v1/", "--overwrite"), snapshot("v1")
    for dry_run in [], ["--dry-run"]:
        outcome = run("pack", "more", "v1/", *slip, *dry_run)
        assert outcome.code == 2 and "Add a new OUTPUT" in outcome.err
    assert snapshot("v1") == before
    assert run("pack", "more", "v1/", "v2/", *slip).code == 0
    assert v1.items() <= places("v2").items() and len(places("v2")) == 120
    assert run("pack", "images", "v1/", *slip, "--only-classes", "cat", "--take", 9).code == 0


def test_a_merge_without_its_output_does_not_cost_the_later_version(v1):
    add("ant", 1)
    recordsmith.pack("images", "v2/", like="v1")
    with pytest.raises(UsageError, match="OUTPUT forgotten"):
        recordsmith.pack("v1", "v2/", overwrite=True)
    assert len(places("v2")) == 61


def test_old_records_are_not_sampled_again():
    make_tree("all", {"cat": 10, "dog": 10})
    recordsmith.pack("all", "v1/", take="50%")
    add("dog", 2)
    recordsmith.pack(["v1", "images"], "v2/", like="v1")
    assert places("v1").items() <= places("v2").items() and len(places("v2")) == 12


def test_old_records_are_not_transposed_again():
    for name, first in ("old", 0), ("more", 4):
        np.savez(name, x=[noise(first + n) for n in range(4)], y=[0, 1, 0, 1])
    recordsmith.pack("old.npz", "v1/", transpose=True)
    recordsmith.pack(["v1", "more.npz"], "v2/", like="v1")
    stored = {record["image_raw"] for record in by_source("dataset.tfrecords", "v2").values()}
    assert stored == {noise(n).swapaxes(0, 1).tobytes() for n in range(8)}


def test_an_excluded_place_does_not_take_the_record_that_lies_there_now():
    put("theirs/dataset.tfrecords", frame(*(raw_example(noise(n), 0) for n in range(6))))
    put("list.txt", b"dataset.tfrecords#2\n")
    assert recordsmith.pack("theirs", "v1/", exclude="list.txt").records == 5
    assert recordsmith.pack("v1", "v2/", like="v1").records == 5
    assert recordsmith.pack("theirs", "v3/", like="v1").records == 5


def test_the_options_of_a_table_do_not_stop_its_records_unless_given_anew():
    add("cat", 8)
    rows = [f"images/cat/new{1000 + n}.png,{'ab'[n % 2]},{n},p{n // 2}\n" for n in range(8)]
    put("t.csv", "".join(["file,label,age,patient\n", *rows]).encode())
    recordsmith.pack("t.csv", "v1/", keep_columns="age", group_column="patient", folds=2)
    recordsmith.pack("v1", "v2/", like="v1")
    assert places("v2") == places("v1")
    ages = {
        name: np.ravel(one["age"]).tolist() for name, one in by_source("*.tfrecords", "v2").items()
    }
    assert ages == {f"images/cat/new{1000 + n}.png": [n] for n in range(8)}
    for option in (
        ("--group-column", "patient"),
        ("--label-column", "age"),
        ("--split-column", "age"),
        ("--label-pattern", "(.)"),
        ("--images", "images"),
        ("--transpose",),
    ):
        outcome = run("pack", "v1", "v3/", "--like", "v1", *option)
        assert outcome.code == 2 and option[0] in outcome.err


def test_a_manifest_as_classes_keeps_labels_that_had_an_offset(tree):
    recordsmith.pack("images", "v1/", label_offset=1)
    recordsmith.pack("images", "v2/", classes="v1/dataset.manifest.json")
    assert places("v2") == places("v1")
    result = recordsmith.pack("images", "v3/", classes="v1/dataset.manifest.json", label_offset=0)
    assert dict(result.classes) == {0: "cat", 1: "dog"}


def test_a_split_that_only_sounds_like_a_fold_is_none(tree):
    recordsmith.pack("images", "v1/", folds=2, split={"unfolded": 2})
    recordsmith.pack("images", "v2/", like="v1")
    assert places("v2") == places("v1")


def test_shares_that_no_manifest_tells_can_be_given(v1):
    recordsmith.pack("v1", "resharded/", shards=2)
    add("ant", 10)
    (warning,) = recordsmith.pack("images", "v2/", like="resharded").warnings
    assert "go to train and not to val, test" in warning
    result = recordsmith.pack("images", "v3/", like="resharded", split={"val": "20%"})
    assert result.warnings == () and v1.items() <= places("v3").items()
    assert {split for name, (split, _) in places("v3").items() if "ant" in name} == {"train", "val"}


def test_the_summary_counts_the_old_images_that_a_sample_drops():
    make_tree("images", {"cat": 10, "dog": 10})
    recordsmith.pack("images", "v1/", take=6)
    add("ant", 10)
    outcome = run("pack", "images", "v2/", "--like", "v1")
    assert len(places("v1").keys() & places("v2").keys()) == 4
    assert "4 in their old splits, 2 new, 2 gone" in outcome.out


def test_the_reading_options_reach_an_earlier_dataset_without_a_manifest():
    def written(names):
        return frame(
            *(example({"a": [image_bytes(noise(n))], "b": [name]}) for n, name in enumerate(names))
        )

    put("old/train.tfrecord", written([b"cat", b"dog"]))
    put("new/train.tfrecord", written([b"cat", b"dog", b"ant"]))
    result = recordsmith.pack("new", "v2/", like="old", label_key="b")
    assert dict(result.classes) == {0: "cat", 1: "dog", 2: "ant"}
