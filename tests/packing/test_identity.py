"""What --like and --lock both promise: splits, groups and exclusions follow the picture."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import recordsmith
from recordsmith import DataError, UsageError
from recordsmith.storage.local import LocalStore
from tests.packing.helpers import draw, picture, pictures, without
from tests.support import image_bytes, noise, put, run

SPLIT = {"test": "25%"}


class Versions:
    """Packs v1, v2 and so on, each following the one before it."""

    def __init__(self, way):
        self._way, self._options, self.count = way, {}, 0

    @property
    def last(self):
        return f"v{self.count}"

    def pack(self, source, **options):
        """A lock needs the first pack's options again, which --like finds in the manifest."""
        if self._way == "lock":
            following = self._options | {"lock": "data.lock"}
        else:
            following = {"like": self.last} if self.count else {}
        result = recordsmith.pack(source, f"v{self.count + 1}/", **following | options)
        self._options = self._options if self.count else without(options, "exclude")
        self.count += 1
        self.warnings = result.warnings
        return pictures(self.last)


@pytest.fixture(params=["like", "lock"])
def versions(request):
    return Versions(request.param)


def table(path, patients):
    """`patients` has the patient of each picture."""
    for seed in patients:
        put(f"images/{seed}.png", image_bytes(picture(seed)))
    rows = [f"images/{seed}.png,{'ab'[seed % 2]},{patient}" for seed, patient in patients.items()]
    return put(path, "\n".join(["file,label,patient", *rows]).encode())


def as_released(folder):
    """Take from a manifest what 0.2.0 did not write."""
    path = Path(folder, "dataset.manifest.json")
    path.write_text(json.dumps(without(json.loads(path.read_text()), "exclusions", "groups")))


@pytest.mark.parametrize(
    "options",
    [
        {"split": {"val": "20%", "test": 7}},
        {"split": {"val": "20%"}, "no_group_similar": True},
        {"split": {"val": "20%"}, "split_by": "order"},
        {"folds": 3},
        {"folds": 3, "split": SPLIT, "group_column": "patient"},
    ],
)
def test_excluding_an_image_moves_no_other(options):
    table("t.csv", {seed: seed // 3 for seed in range(60)})
    whole = recordsmith.pack("t.csv", "all/", **options)
    put("list.txt", "\n".join(f"images/{seed}.png" for seed in range(0, 60, 7)).encode())
    result = recordsmith.pack("t.csv", "fewer/", exclude="list.txt", **options)
    assert pictures("fewer") == without(pictures("all"), *range(0, 60, 7))
    assert len(result.warnings) == len(whole.warnings)
    assert all("values of patient" in warning for warning in result.warnings)


def test_excluding_a_new_image_moves_no_other_new_one(versions):
    draw("images", range(20))
    versions.pack("images", split=SPLIT, exclude=put("old.txt", b"cat/0.png"))
    draw("images", range(60))
    like = {"lock": shutil.copy("data.lock", "b.lock")} if Path("data.lock").exists() else {}
    recordsmith.pack("images", "all/", split=SPLIT, like="v1", **like)
    fewer = versions.pack("images", exclude=put("new.txt", b"cat/30.png\ndog/31.png\ndog/33.png"))
    assert fewer == without(pictures("all"), 30, 31, 33)


def test_an_exclusion_follows_renames_and_spares_the_heir_of_its_name(versions):
    draw("images", range(8))
    first = versions.pack("images", split=SPLIT, exclude=put("list.txt", b"cat/0.png"))
    shutil.rmtree("images")
    draw("images", range(8), names=[2, 3, 4, 5, 6, 7, 0, 1])
    assert versions.pack("images") == first and 0 not in first
    assert versions.pack("images", exclude="list.txt") == first
    assert "list them in another file" in versions.warnings[0]
    assert versions.pack("images", exclude=put("more.txt", b"cat/0.png")) == without(first, 6)


def test_an_exclusion_follows_a_new_first_source_and_outlasts_an_absence(versions):
    draw("b", range(6))
    draw("a", range(10, 16), names=range(6))
    versions.pack("b", exclude=put("list.txt", b"dog/1.png"))
    everything = {*range(6), *range(10, 16)}
    assert versions.pack(["a", "b"]).keys() == everything - {1}
    assert versions.pack("a").keys() == set(range(10, 16))
    draw("b", [1], names=["again"])
    assert versions.pack(["b", "a"]).keys() == everything - {1}


def test_an_exclusion_follows_an_inserted_row_when_its_file_is_given_again(versions):
    options = {"exclude": put("list.txt", b"x.npy#5")}
    for seeds in range(10), [20, *range(10)], [21, 22, 20, *range(10)]:
        np.savez("d.npz", x=[*map(picture, seeds)], y=np.array(seeds) % 2)
        assert versions.pack("d.npz", **options).keys() == {*seeds} - {5}


def test_findings_on_the_last_pack_mean_its_pictures(versions):
    np.savez("d.npz", x=[*map(picture, [0, 1, 2, 3, 2])], y=[0, 1, 0, 1, 1])
    versions.pack("d.npz")
    recordsmith.verify("v1", findings="f.csv")  # Picture 2 has two labels.
    np.savez("d.npz", x=[*map(picture, [9, 0, 1, 2, 3, 2])], y=[1, 0, 1, 0, 1, 1])
    assert versions.pack("d.npz", exclude="f.csv").keys() == {0, 1, 3, 9}


def test_findings_on_a_trial_of_the_update_mean_todays_pictures():
    np.savez("d.npz", x=[*map(picture, range(5))], y=[0, 1, 0, 1, 0])
    recordsmith.pack("d.npz", "v1/")
    np.savez("d.npz", x=[*map(picture, [3, 0, 1, 2, 3, 4])], y=[0, 0, 1, 0, 1, 0])
    recordsmith.pack("d.npz", "trial/", like="v1")
    recordsmith.verify("trial", findings="f.csv")
    recordsmith.pack("d.npz", "v2/", like="v1", exclude="f.csv")
    assert pictures("v2").keys() == {0, 1, 2, 4}


def test_of_two_copies_the_kept_one_stays_whatever_becomes_of_the_other(versions):
    draw("images", [0, 1, 0], names=["b", "c", "a"])
    versions.pack("images", exclude=put("list.txt", b"cat/a.png"))
    for renamed, old in ("y", "a"), ("z", "b"):
        Path(f"images/cat/{old}.png").rename(f"images/cat/{renamed}.png")
    assert versions.pack("images").keys() == {0, 1}
    assert len(recordsmith.Dataset(versions.last)) == 2
    shutil.rmtree("images/cat")
    draw("images", [0], names=["last"])
    assert versions.pack("images").keys() == {0, 1}


def test_an_exclusion_whose_file_is_deleted_never_takes_the_copy_that_was_kept(versions):
    draw("images", [0, 1, 0], names=["b", "c", "a"])
    versions.pack("images", exclude=put("list.txt", b"cat/a.png"))
    Path("images/cat/a.png").unlink()
    for _ in range(2):
        versions.pack("images", size=4)
        assert len(recordsmith.Dataset(versions.last)) == 2


def test_a_picture_that_was_saved_again_and_renamed_is_the_same(versions):
    draw("images", range(20))
    first = versions.pack("images", split=SPLIT, exclude=put("list.txt", b"cat/0.png"))
    shutil.rmtree("images")
    for seed in range(20):
        put(f"images/{['cat', 'dog'][seed % 2]}/x{seed}.bmp", image_bytes(picture(seed), "BMP"))
    assert versions.pack("images") == first


def test_images_that_the_old_options_cannot_store_are_new(versions):
    np.savez("bytes.npz", x=[*map(picture, range(4))], y=[0, 1] * 2)
    np.savez("floats.npz", x=[picture(n) / 7 for n in range(4)], y=[0, 1] * 2)
    versions.pack("bytes.npz", split=SPLIT)
    versions.pack(["bytes.npz", "floats.npz"], dtype="float32")
    assert len(recordsmith.Dataset("v2", split="test")) == 2
    assert ["joined by their numbers" in warning for warning in versions.warnings] == [True]


def test_an_excluded_file_may_be_bad_or_unreadable(versions, monkeypatch):
    def read_many(self, paths, size=None, plain=LocalStore.read_many):
        if any(path.endswith("0.png") for path in paths):
            raise PermissionError(13, "Permission denied")
        return plain(self, paths, size)

    draw("images", range(8))
    put("images/cat/bad.png", b"<html>")
    put("images/stray.png", image_bytes(noise(0)))
    monkeypatch.setattr(LocalStore, "read_many", read_many)
    first = versions.pack(
        "images", split=SPLIT, exclude=put("list.txt", b"cat/0.png\ncat/bad.png\nstray.png")
    )
    assert versions.pack("images") == first and len(first) == 7
    monkeypatch.setattr(LocalStore, "read_many", read_many.__defaults__[1])
    assert versions.pack("images") == first


def test_an_exclusion_in_a_class_that_is_left_out_is_remembered(versions):
    draw("images", range(8))
    versions.pack("images", only_classes="dog", exclude=put("list.txt", b"cat/0.png"))
    assert json.loads(Path("v1/dataset.manifest.json").read_text())["left_out_counts"] == {
        "other-classes": 3
    }
    assert versions.pack("images", only_classes="cat,dog").keys() == set(range(1, 8))


def test_the_exclusions_of_an_older_release_go_by_name_but_spare_known_pictures():
    draw("images", range(6))
    recordsmith.pack("images", "v1/", exclude=put("list.txt", b"cat/0.png"))
    as_released("v1")
    recordsmith.pack("images", "v2/", like="v1")
    draw("images", [0, 2], names=[2, 0])
    result = recordsmith.pack("images", "v3/", like="v1")
    assert 2 in pictures("v3") and "other pictures by the names cat/0.png" in result.warnings[0]
    recordsmith.pack("images", "v4/", like="v2")
    assert pictures("v2").keys() == pictures("v4").keys() == set(range(1, 6))


@pytest.mark.parametrize("options", [{}, {"size": 6, "no_group_similar": True}])
def test_a_copy_beside_the_old_records_goes_to_its_originals_split(versions, options):
    draw("images", range(24))
    versions.pack("images", split=SPLIT, **options)
    test = [
        one[2]["source"] for one in recordsmith.Dataset("v1", split="test", features=["source"])
    ]
    for name in test:
        put(f"more/{name.replace('/', '/again')}", Path("images", name).read_bytes())
    versions.pack(["v1", "more"], **without(options, "size"))
    assert len(recordsmith.Dataset("v2", split="test")) == 2 * len(test) == 12


def test_a_look_alike_beside_the_old_records_goes_to_its_originals_split(versions):
    def smooth(seed, side):
        return np.asarray(Image.fromarray(picture(seed)).resize((side, side), Image.BICUBIC))

    for seed in range(16):
        put(f"images/cat/{seed}.png", image_bytes(smooth(seed, 64)))
        put(f"more/cat/{seed}.jpg", image_bytes(smooth(seed, 48), "JPEG"))
    versions.pack("images", size=32, split=SPLIT)
    versions.pack(["v1", "more"])
    test = recordsmith.Dataset("v2", split="test", features=["source"])
    assert (len(test), len({Path(one[2]["source"]).stem for one in test})) == (8, 4)


def test_a_copy_under_the_name_of_a_deleted_image_goes_with_its_picture(versions):
    draw("images", range(0, 24, 2))
    first = versions.pack("images", split=SPLIT)
    tested, trained = (next(n for n in first if first[n] == split) for split in ("test", "train"))
    draw("images", [tested], names=[trained])
    assert versions.pack("images") == without(first, trained)


@pytest.mark.parametrize("old", [["v1"], ["old.csv"], []], ids=["records", "table", "gone"])
def test_a_patients_new_image_goes_to_the_patients_split(versions, old):
    table("old.csv", {seed: seed // 2 for seed in range(40)})
    first = versions.pack("old.csv", split=SPLIT, group_column="patient")
    versions.pack(old or "v1")
    table("new.csv", {40 + patient: f"{patient}.0" for patient in range(20)})
    second = versions.pack([*old, "new.csv"])
    assert [second[40 + n] for n in range(20)] == [first[2 * n] for n in range(20)]


def test_an_old_patient_whom_the_source_puts_in_another_split_is_told_of(versions):
    versions.pack(table("t.csv", {n: n for n in range(8)}), split=SPLIT, group_column="patient")
    versions.pack(["t.csv", f"holdout={table('more.csv', {20: 0})}"])
    assert any("own splits share 1 group" in warning for warning in versions.warnings)


def test_copies_that_joined_their_split_are_not_said_to_leak(versions):
    draw("images", range(16))
    first = versions.pack("images", split=SPLIT)
    draw("more", range(17))
    assert first.items() <= versions.pack(["v1", "more"]).items()
    assert not any("leak" in warning for warning in versions.warnings)


def test_a_patient_outweighs_a_reused_name(versions):
    first = versions.pack(
        table("t.csv", {n: n for n in range(20)}), folds=4, group_column="patient"
    )
    table("t.csv", {n: 0 if n < 10 else "new" for n in range(20)})
    for n in range(1, 20):
        put(f"images/{n}.png", image_bytes(picture(100 + n)))
    second = versions.pack("t.csv")
    assert {second[100 + n] for n in range(1, 10)} == {first[0]}
    assert len({second[100 + n] for n in range(10, 20)}) == 1


def test_a_pattern_finds_the_split_of_a_video_whose_old_frames_are_gone(versions):
    draw("old", range(20), names=[f"video{n // 2}_{n}" for n in range(20)])
    first = versions.pack("old", folds=3, group_pattern="(video[0-9]+)_")
    draw("new", range(20, 30), names=[f"video{n}_x" for n in range(10)])
    second = versions.pack("new")
    assert [second[20 + n] for n in range(10)] == [first[2 * n] for n in range(10)]


def test_new_images_without_the_group_column_stop_the_pack_and_the_advice_works(versions):
    table("t.csv", {seed: seed // 2 for seed in range(16)})
    first = versions.pack("t.csv", split=SPLIT, group_column="patient")
    put("more/a/p9_new.png", image_bytes(picture(90)))
    with pytest.raises(DataError, match=r"does not have it: a/p9_new\.png"):
        versions.pack(["v1", "more"])
    assert versions.pack(["v1", "more"], group_pattern="(p[0-9]+)_").items() > first.items()


def test_records_whose_groups_were_never_kept_stop_the_pack_and_the_advice_works():
    table("old.csv", {seed: seed // 2 for seed in range(16)})
    recordsmith.pack("old.csv", "v1/", split=SPLIT, group_column="patient")
    as_released("v1")
    table("new.csv", {20 + patient: patient for patient in range(8)})
    recordsmith.pack(["v1", f"test={table('test.csv', {99: 99})}"], "v2/", like="v1")
    for old in "v1", "v2":
        with pytest.raises(DataError, match="does not record the patient"):
            recordsmith.pack([old, "new.csv"], "v3/", like=old)
    recordsmith.pack(["old.csv", "new.csv"], "v3/", like="v1")
    splits = pictures("v3")
    assert all(splits[20 + n] == splits[2 * n] for n in range(8))


def test_a_split_that_cannot_be_honoured_is_refused(versions):
    draw("images", range(20))
    first = versions.pack("images", split={"val": "20%"})
    for split in {"test": "20%"}, {"val": "50%"}:
        with pytest.raises(UsageError, match="moves no old image"):
            versions.pack("images", split=split)
    draw("images", range(40))
    second = versions.pack("images", split={"val": "50%"})
    assert second.items() > first.items() and [*second.values()].count("val") == 20
    for seed in (seed for seed, split in second.items() if split == "val" and seed % 2):
        Path(f"images/dog/{seed}.png").unlink()
    assert versions.pack("images", split={"val": "50%"}).items() < second.items()


def test_new_images_fill_a_split_by_order_from_their_end(versions):
    np.savez("d.npz", x=[*map(picture, range(8))], y=[0, 1] * 4)
    versions.pack("d.npz", split=SPLIT, split_by="order")
    np.savez("d.npz", x=[*map(picture, range(20))], y=[0, 1] * 10)
    splits = versions.pack("d.npz")
    assert sorted(seed for seed in splits if splits[seed] == "test") == [6, 7, 17, 18, 19]


def test_a_list_in_which_no_name_matches_stops_the_pack():
    draw("images", range(4))
    lists = put("good.txt", b"cat/0.png"), put("wrong.txt", b"images/dog/1.png\n3.png")
    outcome = run("pack", "images", "out/", *(f"--exclude={path}" for path in lists))
    assert (outcome.code, "no name in wrong.txt" in outcome.err) == (1, True)
    assert not Path("out").exists()


class TestLegend:
    @pytest.fixture(autouse=True)
    def v1(self):
        self.draw("old", 0, [(128, 64, 128), (0, 0, 142)])
        put("legend.txt", b"background,#000000\r\nroad,#804080\r\ncar,0,0,142\r\nbus,#003c64\r\n")
        recordsmith.pack("old", "v1/", classes="legend.txt")
        self.draw("new", 2, [(0, 60, 100), (128, 64, 128)])

    @staticmethod
    def draw(folder, first, colours):
        mask = np.zeros((24, 24, 3), np.uint8)
        mask[:8], mask[8:16] = colours
        for seed in first, first + 1:
            put(f"{folder}/images/{seed}.png", image_bytes(noise(seed, (24, 24, 3))))
            put(f"{folder}/masks/{seed}.png", image_bytes(mask))

    @staticmethod
    def labels(folder):
        dataset = recordsmith.Dataset(folder)
        assert dataset.classes == ["background", "road", "car", "bus"]
        return sorted(mask[::8, 0].tolist() for _, mask in dataset)

    @pytest.mark.parametrize("old", ["old", "v2"])
    def test_it_is_kept_from_version_to_version(self, old):
        Path("legend.txt").unlink()
        recordsmith.pack("v1", "v2/", like="v1")
        recordsmith.pack([old, "new"], "v3/", like="v2")
        assert self.labels("v3") == [[1, 2, 0]] * 2 + [[3, 1, 0]] * 2

    @pytest.mark.parametrize("old", ["old", "v1"])
    def test_one_that_was_not_kept_is_asked_for(self, old):
        path = Path("v1/dataset.manifest.json")
        path.write_text(json.dumps(without(json.loads(path.read_text()), "legend")))
        with pytest.raises(DataError, match="Give the legend"):
            recordsmith.pack([old, "new"], "v2/", like="v1")
        recordsmith.pack([old, "new"], "v2/", like="v1", classes="legend.txt")
        assert self.labels("v2") == [[1, 2, 0]] * 2 + [[3, 1, 0]] * 2
