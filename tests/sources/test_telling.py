"""--match, --join, --rename-class and the configuration, with the recipes of docs/inputs.md."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from recordsmith.sources.templates import parse_template
from tests.released.layouts.writing import lines
from tests.sources import every_format as formats
from tests.sources.helpers import forecast, meanings, pack, refusal
from tests.support import image_bytes, noise, page, put, run

PAGE = page("inputs.md")


def pictures(*paths):
    for number, path in enumerate(paths):
        put(path, image_bytes(noise(len(path) * 1000 + number + sum(path.encode()), (16, 16, 3))))


def mask(path, *values):
    put(path, image_bytes(np.repeat(np.uint8(values), 256 // len(values)).reshape(16, 16, 1)))


def recipe(name):
    """Run a recipe, and return its classes and each record's split, target and `features`."""
    words = shlex.split(re.search(rf"^# {name}.*\n(.*)", PAGE, re.M)[1])
    outcome = run(*words[1:], "--json")
    assert outcome.code == 0, outcome.err
    return outcome.json


def contents(result, *features):
    """Return the split, the target and the features of each record, by its file's name."""
    found = {}
    for split in result["splits"]:
        data = recordsmith.Dataset(result["manifest"], split=split, features=["source", *features])
        for _, target, more in data:
            target = np.unique(target) if result["task"] == "segmentation" else np.array(target)
            name = more.pop("source").rpartition("/")[2]
            found[name] = (split, target.tolist(), *more.values())
    return found


def names(result):
    return {row["label"]: row["name"] for row in result["classes"]}


def test_ham10000():
    pictures(*(f"ham/HAM10000_images_part_{1 + n // 8}/ISIC_{n}.jpg" for n in range(16)))
    rows = [f"HAM_{n // 2},ISIC_{n},{['nv', 'mel'][n // 2 % 2]},histo" for n in range(16)]
    lines("ham/HAM10000_metadata.csv", ["lesion_id,image_id,dx,dx_type", *rows])
    result = recipe("HAM10000")
    found = contents(result)
    assert names(result) == {0: "mel", 1: "nv"}
    assert [found[f"ISIC_{n}.jpg"][1] for n in range(16)] == [1, 1, 0, 0] * 4
    assert all(found[f"ISIC_{n}.jpg"] == found[f"ISIC_{n + 1}.jpg"] for n in range(0, 16, 2))
    assert result["splits"]["val"]["records"] == 4


def test_celeba():
    files = [f"00000{n}.jpg" for n in range(5)]
    pictures(*(f"celeba/img_align_celeba/{name}" for name in files))
    flags = [
        f"{name} {1 if n % 2 else -1:2} {1 if n in (0, 1, 4) else -1:2}"
        for n, name in enumerate(files)
    ]
    lines("celeba/list_attr_celeba.txt", [5, "Smiling Bald ", *flags])
    lines("celeba/list_eval_partition.txt", map("{} {}".format, files, "00012"))
    lines("celeba/identity_CelebA.txt", map("{} {}".format, files, "77889"))
    result = recipe("CelebA")
    assert names(result) == {0: "Smiling", 1: "Bald"}
    assert sorted(contents(result, "identity_CelebA").items()) == [
        ("000000.jpg", ("train", [0, 1], 7)),
        ("000001.jpg", ("train", [1, 1], 7)),
        ("000002.jpg", ("train", [0, 0], 8)),
        ("000003.jpg", ("val", [1, 0], 8)),
        ("000004.jpg", ("test", [0, 1], 9)),
    ]


def test_nih():
    pictures(*(f"nih/images_00{1 + n // 2}/images/{n}_0.png" for n in range(3)))
    rows = ["0_0.png,Mass|Hernia,1", "1_0.png,No Finding,2", "2_0.png,Mass,3"]
    lines("nih/Data_Entry_2017.csv", ["Image Index,Finding Labels,Patient ID", *rows])
    result = recipe("NIH")
    assert names(result) == {0: "Hernia", 1: "Mass"}
    assert [row[1] for _, row in sorted(contents(result).items())] == [[1, 1], [0, 0], [0, 1]]


def test_utkface():
    pictures("utk/25_0_1_2017.jpg.chip.jpg", "utk/3_1_2_2016.JPG", "utk/cover.jpg")
    result = recipe("UTKFace")
    assert contents(result, "sex") == {
        "25_0_1_2017.jpg.chip.jpg": ("train", [25], 0),
        "3_1_2_2016.JPG": ("train", [3], 1),
    }
    assert result["left_out"] == {"not-matched": 1}


def test_omniglot():
    pictures(
        *(f"omniglot/{a}/character0{n}/{a}{n}.png" for a in ("Greek", "Latin") for n in (1, 2))
    )
    result = recipe("Omniglot")
    assert {name: names(result)[row[1]] for name, row in contents(result).items()} == {
        f"{a}{n}.png": f"{a}/character0{n}" for a in ("Greek", "Latin") for n in (1, 2)
    }


def drive():
    for split, number in (("training", 21), ("training", 22), ("test", 11)):
        pictures(f"drive/{split}/images/{number}_{split}.tif")
        mask(f"drive/{split}/1st_manual/{number}_manual1.gif", 0, 255)
        mask(f"drive/{split}/mask/{number}_{split}_mask.gif", 255, 255, 255, 0)


def test_drive():
    drive()
    assert contents(recipe("DRIVE")) == {
        "21_training.tif": ("train", [0, 1]),
        "22_training.tif": ("train", [0, 1]),
        "11_test.tif": ("test", [0, 1]),
    }


def mvtec():
    pictures(
        *(f"mvtec/bottle/{path}.png" for path in ("train/good/0", "test/good/1", "test/dent/2"))
    )
    mask("mvtec/bottle/ground_truth/dent/2_mask.png", 0, 255)


def test_mvtec():
    mvtec()
    result = recipe("MVTec")
    assert names(result) == {0: "dent", 1: "good"}
    assert contents(result) == {"0.png": ("train", 1), "1.png": ("test", 1), "2.png": ("test", 0)}


def test_cityscapes():
    for split, values in (("train", (0, 1, 7, 26)), ("val", (4, 8))):
        pictures(f"city/leftImg8bit/{split}/bonn/{split}_1_leftImg8bit.png")
        mask(f"city/gtFine/{split}/bonn/{split}_1_gtFine_labelIds.png", *values)
        mask(f"city/gtFine/{split}/bonn/{split}_1_gtFine_instanceIds.png", 9)
    result = recipe("Cityscapes")
    assert names(result) == {0: "7", 1: "8", 2: "26"}
    assert contents(result) == {
        "train_1_leftImg8bit.png": ("train", [0, 2, 255]),
        "val_1_leftImg8bit.png": ("val", [1, 255]),
    }


PART = st.text("ab.1 é(", min_size=1, max_size=4)


@given(st.lists(PART, min_size=3, max_size=3), st.lists(PART, max_size=2))
def test_a_template_finds_what_was_put_into_it(parts, above):
    template = parse_template("--match", "**/{label}/{label}/x_{id}.jpg")
    path = "/".join([*above, parts[0], parts[1], f"x_{parts[2]}.jpg"])
    assert template.fields(path) == {"label": f"{parts[0]}/{parts[1]}", "id": parts[2]}
    assert template.fields(path + ".bak") is None


@pytest.mark.parametrize("template", ["{label", "{a}{b}/*", "{0..9}/*", ""])
def test_a_faulty_template_is_refused(template):
    pictures("in/a/1.png")
    assert "--match" in refusal("in", "--match", template, code=2)


def test_a_template_that_fits_nothing_shows_a_path():
    pictures("in/a/b/1.png")
    assert "fits no image of in, such as a/b/1.png" in refusal("in", "--match", "{label}/*.png")


@pytest.mark.parametrize("source", ["in", "in.zip"])
def test_folders_give_the_splits_where_no_field_does(source):
    pictures("in/train/b1/test tube/1.png", "in/train/b2/cat/2.png", "in/test/b1/cat/3.png")
    shutil.make_archive("in", "zip", ".", "in")
    assert meanings(source, "--match", "*/*/{label}/*") == {
        "train/b1/test tube/1.png": ("train", "test tube"),
        "train/b2/cat/2.png": ("train", "cat"),
        "test/b1/cat/3.png": ("test", "cat"),
    }


def test_a_template_without_labels_chooses_among_class_folders():
    pictures("in/cat/1.jpg", "in/cat/1.png", "in/dog/2.jpg", "in/thumbs/1.png")
    outcome, found = pack("in", "--match", "**/*.jpg")
    assert (sorted(found), names(outcome.json)) == (
        ["cat/1.jpg", "dog/2.jpg"],
        {0: "cat", 1: "dog"},
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--match */*.png", "class folders"),
        ("--match {label}/*", "image files, labels from 'label'"),
        ("--join t.csv", "image files, labels from 'label'"),
        ("--label-pattern (.)", "image files, classes from the files' names"),
    ],
)
def test_the_summary_says_class_folders_only_if_they_give_the_labels(options, words):
    pictures("in/a/1.png", "in/b/2.png"), lines("t.csv", ["file,label", "1.png,cat", "2.png,dog"])
    assert re.search("source +(.*)", run("pack", "in", "out/", *options.split()).out)[1] == words


NAMED = [formats.folders, formats.archive, formats.csv, formats.webdataset]
ANNOTATED = [formats.coco, formats.voc, formats.yolo, formats.mask_pairs]


@pytest.mark.parametrize("writer", [*NAMED, *ANNOTATED, formats.npz, formats.cifar])
def test_any_source_takes_columns_from_a_table_and_a_template(writer):
    source = formats.write(writer, "in/data")
    files = sorted(pack(source)[1]) if writer not in ANNOTATED else [*map(str, range(6))]
    rows = map("{},{},{}".format, files, ["train"] * 4 + ["test"] * 2, "aabbcc")
    lines("more.csv", ["file,split,site", *rows])
    options = {"join": "more.csv", "match": "**/{name}", "keep_columns": "site,name"}
    result = recordsmith.pack(source, "joined/", **options).to_json()
    data = recordsmith.Dataset("joined/", split="test", features=["site", "name", "source"])
    assert [result["splits"][split]["records"] for split in ("train", "test")] == [4, 2]
    assert [(f["site"], f["source"].endswith(f["name"])) for *_, f in data] == [("c", True)] * 2


@pytest.mark.parametrize("writer", [formats.voc, formats.yolo])
def test_a_template_pairs_files_of_boxes_under_other_names(writer):
    source = formats.write(writer)
    before = recordsmith.pack(source, "before/", shuffle=False).to_json()
    (extension,) = {p.suffix for p in Path(source).glob("*/[0-9].*")} & {".xml", ".txt"}
    for path in [*Path(source).glob(f"*/[0-9]{extension}")]:
        put(f"elsewhere/boxes_of_{path.name}", path.read_bytes()), path.unlink()
    options = {"match": "*/{id}.*", "annotations": "elsewhere/boxes_of_{id}" + extension}
    after = recordsmith.pack(source, "after/", shuffle=False, **options).to_json()
    old, new = (recordsmith.Dataset(one["manifest"]) for one in (before, after))
    assert [t["boxes"].tolist() for _, t in new] == [t["boxes"].tolist() for _, t in old] != []


def test_tables_named_for_splits_give_them():
    pictures("in/1.png", "in/2.png", "in/3.png")
    lines("train.csv", ["id,label", "1,cat", "2,dog"]), lines("test.csv", ["id,label", "3,cat"])
    assert meanings("in", "--join", "train.csv", "--join", "test.csv") == {
        "1.png": ("train", "cat"),
        "2.png": ("train", "dog"),
        "3.png": ("test", "cat"),
    }


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (["file,label", "7.png,a"], "names none of the images"),
        (["file,label", "1.png,a", "1.png,b", "2.png,a"], "lines 2 and 3 both name in/a/1.png"),
        (["file,dx", "1.png,a", "2.png,b"], "none of its columns is used: dx"),
        (["file,label", "1.png,a"], "b/2.png  no table of --join gives it a label"),
        (["file,label", "1.png,", "2.png,"], "but no labels"),
        (["file,split", "1.png,train"], "b/2.png  has no split"),
        (["file,label", "1.png,a,b", "2.png,a"], "line 2 has 3 cells"),
    ],
)
def test_a_joined_table_that_does_not_fit(rows, words):
    pictures("in/a/1.png", "in/b/2.png"), lines("more.csv", rows)
    assert words in refusal("in", "--join", "more.csv")


def test_a_joined_column_may_not_contradict_the_sources_own():
    source = formats.csv("in/t", range(2), label=["a", "b"])
    lines("more.csv", ["file,label", "0.png,a", "1.png,c"])
    assert "its 'label' is 'b', but more.csv gives 'c'" in refusal(source, "--join", "more.csv")


@pytest.mark.parametrize("writer", [*NAMED, formats.npz, formats.parquet])
def test_classes_are_renamed_merged_and_removed(writer):
    source = formats.write(writer, label=["Cat", "kitten", "dog", "blur", "dog", "cat"])
    renames = {"Cat": "cat", "kitten": "cat", "blur": "", "dog": "ape"}
    result = recordsmith.pack(source, "out/", rename_class=renames)
    assert (dict(result.classes), result.left_out) == ({0: "ape", 1: "cat"}, {"removed-class": 1})
    assert sorted(label for _, label in recordsmith.Dataset("out/")) == [0, 0, 1, 1, 1]
    again = recordsmith.pack("out/", "again/", rename_class="ape=zebra")
    assert dict(again.classes) == {0: "zebra", 1: "cat"}
    assert dict(recordsmith.pack(source, "like/", like="out/").classes) == dict(result.classes)


def test_classes_that_are_removed_by_number_and_by_name_are_all_counted():
    source = formats.write(formats.idx, label=[0, 1, 2, 2, 1, 0])
    result = forecast(source, classes=["shirt", "coat"], rename_class=["2=", "coat="])
    assert result.left_out == {"removed-class": 4}


def test_numbers_are_renamed_before_or_after_a_file_names_them():
    source = formats.write(formats.idx, label=[0, 1, 2, 2, 1, 0])
    lines("names.txt", ["shirt", "coat", "bag"])
    recordsmith.pack(source, "a/", classes="names.txt", rename_class="coat=shirt", shuffle=False)
    recordsmith.pack(source, "b/", rename_class=["1=0", "2=1"], shuffle=False)
    assert recordsmith.Dataset("a/").classes == ["shirt", "bag"]
    for output in "a/", "b/":
        assert [label for _, label in recordsmith.Dataset(output)] == [0, 0, 1, 1, 0, 0]


def test_a_removed_class_loses_its_boxes_and_its_images_stay():
    source = formats.write(formats.box_table, label=["cat", "dog"] * 3)
    result = recordsmith.pack(source, "out/", task="detection", rename_class="cat=", shuffle=False)
    assert dict(result.classes) == {1: "dog"}
    assert [t["labels"].tolist() for _, t in recordsmith.Dataset("out/")] == [[], [1, 1]] * 3


def test_an_unknown_class_and_a_slip_get_advice_that_works():
    source = formats.write(formats.csv, label=["dog", "dog.", "CAT", "cat", "cat", "dog"])
    assert "there is no class fox" in refusal(
        source,
        "--rename-class",
        "fox=dog",
        *["--rename-class", "dog.=dog", "--rename-class", "CAT=cat"],
        code=2,
    )
    advice = shlex.split(refusal(source).partition("To merge them: ")[2])
    assert len(pack(source, *advice)[0].json["classes"]) == 2


def configured(folder="."):
    sources = re.findall(r"```toml\n(.*?)```", page("teams.md"), re.S)[-1]
    options = "output = 'data/'\nsize = 224\nsplit = { val = '25%' }\nlock = 'data.lock'"
    put(f"{folder}/pyproject.toml", f"[tool.recordsmith.pack]\n{options}\n{sources}".encode())
    pictures(*(f"{folder}/photos/day{n % 2}/{['cat', 'dog'][n // 4]}/{n}.jpg" for n in range(8)))
    pictures(f"{folder}/holdout/x.jpg"), lines(f"{folder}/holdout.csv", ["file,label", "x.jpg,dog"])


def test_a_bare_pack_follows_the_configuration_and_verify_lets_it_be():
    configured()
    result = run("pack", "--json").json
    assert {name: split["records"] for name, split in result["splits"].items()} == {
        "train": 6,
        "val": 2,
        "test": 1,
    }
    assert (names(result), result["shape"]) == ({0: "cat", 1: "dog"}, [224, 224, 3])
    assert Path("data.lock").exists() and run("verify", "data/").code == 0
    assert run("pack", "--json").json["status"] == "unchanged"


def test_paths_start_from_the_file_and_the_command_line_overrules_it():
    configured("project")
    options = "--config", "project/pyproject.toml", "--shorter-side", 8, "--json"
    assert run("pack", *options).json["shape"] == [8, 8, 3]
    assert Path("project/data/dataset.manifest.json").exists()
    assert "SOURCE or OUTPUT" in run("pack", "other/", *options).err
    result = recordsmith.pack(
        output="mine/", config="project/pyproject.toml", size=4, lock="m.lock"
    )
    assert (result.records, result.shape) == (9, (4, 4, 3))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sise = 3", "pack has no option 'sise'"),
        ("sources = [{path = 'in', size = 3}]", "a source has no option 'size'"),
        ("sources = [{split = 'val'}]", "each source needs a path"),
        ("sources = [{path = 'in', transpose = true}]", "--transpose does not apply"),
        ("sources = ['in']\nlock = 3", "lock takes a path"),
        ("sources = ['in']\noverwrite = 'false'", "--overwrite is True or False"),
        ("size = 3", "SOURCE is missing"),
    ],
)
def test_a_faulty_configuration(text, words):
    pictures("in/a/1.png", "in/b/2.png"), put("pack.toml", text.encode())
    outcome = run("pack", "--config", "pack.toml", "-o", "out/")
    assert (outcome.code, words in outcome.err) == (2, True), outcome.err


def test_a_dry_run_shows_how_the_source_was_read():
    pictures(
        "download/b1/train/cat/1.jpg", "download/b2/train/dog/2.jpg", "download/b2/test/dog/3.jpg"
    )
    lines("download/notes.txt", ["hello"])
    words = shlex.split(re.search("recordsmith (pack download/.*)", PAGE)[1])
    shown = [" ".join(line.split()) for line in run(*words).out.splitlines()]
    for line in (
        "images from 3 files in download/: b1/ (1), b2/ (2)",
        "labels from the field label of --match",
        "splits from the field split of --match",
        "not used notes.txt",
        "0: cat 1 0",
        "1: dog 1 1",
        "test b2/test/dog/3.jpg dog",
    ):
        assert line in shown
    assert not Path("out").exists() and forecast("download", match="**/{label}/*").records == 3


def test_an_update_renames_only_the_new_images():
    pictures(*(f"{top}/{n}/{top}.png" for top in ("a", "b") for n in (1, 2, 3)))
    recordsmith.pack("a", "v1/", rename_class={"1": "0", "2": "1", "3": "2"})
    recordsmith.pack(["v1/", "b"], "v2/", like="v1/")
    assert sorted(label for _, label in recordsmith.Dataset("v2/")) == [0, 0, 1, 1, 2, 2]


def test_an_update_that_forgets_the_table_of_labels_stops():
    pictures("in/a/1.png", "in/b/2.png"), lines("t.csv", ["file,label", "1.png,cat", "2.png,dog"])
    recordsmith.pack("in", "v1/", join="t.csv")
    assert "such as 'a' for 'cat'" in refusal("in", "--like", "v1/")
    assert len(forecast("in", like="v1/", join="t.csv").classes) == 2
    assert len(forecast("in", like="v1/", source_format="folders").classes) == 4


def test_an_inherited_template_does_not_excuse_an_unused_table():
    pictures("in/a/1.png", "in/b/2.png"), lines("t.csv", ["file,dx", "1.png,cat", "2.png,dog"])
    recordsmith.pack("in", "v1/", match="{label}/*")
    assert "none of its columns is used: dx" in refusal("in", "--like", "v1/", "--join", "t.csv")


@pytest.mark.parametrize("folder", ["", "train/"])
def test_a_table_does_not_label_the_namesakes_in_another_source(folder):
    pictures("train/0.png", "train/1.png", "test/0.png")
    lines("train.csv", ["file,label", f"{folder}0.png,cat", f"{folder}1.png,dog"])
    recordsmith.pack(["train", "test"], "out/", join="train.csv")
    assert [label for _, label in recordsmith.Dataset("out/", split="test")] == [-1]
    shutil.copy("train.csv", "all.csv")
    outcome = run("pack", "train", "test", "all/", "--join", "all.csv")
    assert ("several sources have" in outcome.err) == (not folder)


def test_a_table_does_not_label_the_namesakes_that_a_template_chose():
    pictures("in/a/0.png", "in/b/0.png"), lines("t.csv", ["file,label", "a/0.png,cat"])
    assert "names none of the images" in refusal("in", "--match", "b/*", "--join", "t.csv")


def test_lists_of_labels_for_the_splits_and_an_image_in_two():
    pictures("in/1.png", "in/2.png", "in/3.png")
    lines("train.txt", ["1.png cat", "2.png dog"]), lines("val.txt", ["2.png dog", "3.png cat"])
    lines("test.txt", ["3.png cat"])
    joins = [word for name in ("test", "val", "train") for word in ("--join", f"{name}.txt")]
    assert [row for _, row in sorted(meanings("in", *joins).items())] == [
        ("train", "cat"),
        ("val", "dog"),
        ("test", "cat"),
    ]


def test_a_joined_table_changes_only_what_was_asked():
    pictures("in/a/1.png", "in/b/2.png")
    lines("blood_test_results.csv", ["id,photo,category", "2,1.png,x", "1,2.png,y"])
    found = pack("in", "--join", "blood_test_results.csv", "--keep-columns", "category")[1]
    assert [(r["split"], r["name"], r["category"]) for _, r in sorted(found.items())] == [
        ("train", "a", b"x"),
        ("train", "b", b"y"),
    ]


def test_a_misspelt_field_gives_no_wrong_dataset():
    pictures("in/seg_train/cat/1.png", "in/seg_train/dog/2.png", "in/seg_test/cat/3.png")
    assert "none of its columns is used: lable" in refusal("in", "--match", "*/{lable}/*")
    for template in "{split}/{label}/*", "{spilt}/{label}/*":
        assert [*forecast("in", match=template).splits] == ["train", "test"]


def test_one_mask_is_not_given_to_two_images():
    pictures("in/train/img/1.jpg", "in/test/img/1.jpg"), mask("in/train/gt/1.png", 0, 1)
    options = "--match", "{split}/img/{id}.jpg", "--annotations", "train/gt/{id}.png"
    assert "give train/gt/1.png to several images" in refusal("in", *options)


def test_named_numbers_keep_their_order():
    pictures(*(f"in/{n}/1.png" for n in (0, 1, 2, 10)))
    result = forecast("in", rename_class={"0": "none", "2": "few"})
    assert dict(result.classes) == {0: "none", 1: "1", 2: "few", 3: "10"}


def test_the_lock_of_a_configuration_is_not_used_for_other_sources():
    configured(), pictures("other/a/1.png", "other/b/2.png")
    assert "lock is for its own sources" in refusal("other", code=2)


def test_a_template_for_boxes_keeps_the_lists_of_splits():
    source = formats.write(formats.voc)
    lines("in/ImageSets/Main/train.txt", "0123"), lines("in/ImageSets/Main/val.txt", "45")
    result = forecast(source, match="images/{id}.*", annotations="Annotations/{id}.xml")
    assert {name: split.records for name, split in result.splits.items()} == {"train": 4, "val": 2}
