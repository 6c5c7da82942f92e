"""Lists without a header, JSON Lines, and the lists that lie in a tree."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from tests.sources.helpers import (
    advised,
    classes_of,
    doubts,
    follow,
    forecast,
    meanings,
    pack,
    refusal,
    targets,
    warnings,
    write,
)
from tests.support import make_tree, open_source, put, run


def read(path, **options):
    """Each item's class, by its source."""
    source = open_source(path, **options)
    assert not source.rejected
    return dict(zip(source.names(), map(source.classes.get, source.labels.tolist()), strict=True))


FORMS = {
    "spaces": "a b/0.png   {}\na b/1.png\t {}",
    "comments": "# Each image has a label\n#a b/9.png x\na b/0.png {}\n# more\na b/1.png {}",
    "boxes after the label": "a b/0.png\t{}\t0\t2\na b/1.png\t{}\t1\t2",
    "title": "sep=;\nMy pets\n\na b/0.png;{}\na b/1.png;{}",
    "label first": "{},a b/0.png\n{},a b/1.png",
    "numbered": "1\t{}\ta b/0.png\n2\t{}\ta b/1.png",
    "ids": "0 {}\n1 {}",
    "leading slash": "/a b/0.png {}\n/a b/1.png {}",
    "header between spaces": 'file  label\n"a b/0.png" {}\n"a b/1.png" {}',
    "header and comments": "path,label\n# cats, then dogs\na b/0.png,{}\na b/1.png,{}",
    "paths under any name": "Scan,label\na b/0.png,{}\na b/1.png,{}",
    "paths under no name": ",label\na b/0.png,{}\na b/1.png,{}",
    "row names": '"label"\n"a b/0.png",{}\n"a b/1.png",{}',
    "json lines": '{{"file": "a b/0.png", "label": "{}"}}\n\n{{"label": "{}", "file": "a b/1"}}',
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("labels", [("cat", "dog"), ("cat", "big dog 2")])
def test_a_list_however_it_was_written(form, labels):
    make_tree("in", {"a b": 2})
    path = write("list.txt", FORMS[form].format(*labels))
    assert read(path) == {"a b/0.png": labels[0], "a b/1.png": labels[1]}


def test_a_file_whose_name_begins_like_a_comment():
    make_tree("in", {"#1": 2})
    assert len(read(write("list.csv", "path,label", "#1/0.png,a", "#1/1.png,b"))) == 2


def test_columns_without_a_header_go_by_number():
    make_tree("in", {"images": 2})
    path = write("list.txt", "0.png 1 7 train", "1.png 0 5 test")
    assert meanings(path) == {"images/0.png": ("train", "1"), "images/1.png": ("test", "0")}
    assert "column 2 of 4. --label-column 3" in warnings(path)
    assert read(path, label_column="3") == {"images/0.png": "7", "images/1.png": "5"}
    assert "1 (0.png), 2 (1)" in refusal(path, "--path-column", "0.png", "--label-column", "1")


def test_flags_without_a_header():
    make_tree("in", {"images": 2})
    assert [*read(write("list.txt", "0.png 0 0 1", "1.png 1 0 0")).values()] == ["2", "0"]


def test_flags_under_a_count_and_a_header_without_the_paths():
    make_tree("in", {"images": 2})
    path = write("list.txt", "2", "Bald Smiling Young ", "0.png -1  1  1", "1.png  1 -1 -1")
    assert targets(path) == [[0, 1, 1], [1, 0, 0]]
    assert [*classes_of(path)] == ["Bald", "Smiling", "Young"]
    assert "no column 'Old', only: path, Bald" in refusal(path, "--label-column", "Young,Old")


def test_a_name_that_a_comma_tore_apart_is_no_label():
    make_tree("in", {"images": 1})
    path = write("a.csv", "file,finding,spacing[x,y]", "0.png,a,3,2")
    assert "--label-column" in refusal(path)


def test_json_that_is_not_json_lines():
    make_tree("in", {".": 1})
    row = '{"file": "0.png", "label": 1}'
    assert "line 2 is no JSON object" in refusal(write("a.jsonl", row, row[:-1]))
    assert "not JSON Lines" in refusal(write("a.json", "[", row, "]"))


@given(
    st.lists(st.text('abé€"\\, #', min_size=1, max_size=4), min_size=2, max_size=2), st.booleans()
)
def test_any_json_lines_read_back(labels, is_ascii):
    make_tree("in", {".": 2})
    rows = [{"file": f"{n}.png", "label": f"x{label}x{n}"} for n, label in enumerate(labels)]
    path = write("a.jsonl", *(json.dumps(row, ensure_ascii=is_ascii) for row in rows))
    assert read(path) == {row["file"]: row["label"] for row in rows}


@pytest.mark.parametrize("name", ["test.csv", "sample_submission.csv"])
def test_a_named_split_may_lack_labels(name):
    make_tree("in", {"train_images": 2, "test_images": 2})
    path = write(name, "id,age" if name == "test.csv" else "id,label", "0,0.5", "1,0.5")
    assert read(path, split="test") == {"test_images/0.png": None, "test_images/1.png": None}


def test_a_bare_list_is_labelled_by_its_folders_or_not_at_all():
    make_tree("in", {"images/cat": 1, "images/dog": 1, "more": 1})
    path = write("meta/a.txt", "cat/0", "dog/0")
    assert read(path) == {"images/cat/0.png": "cat", "images/dog/0.png": "dog"}
    assert read(write("b.txt", "more/0.png"), split="test") == {"more/0.png": None}
    assert "names images, but no labels" in refusal("in/b.txt")


def test_images_beside_the_lists_folder_and_not_its_masks():
    make_tree("in", {"images": 2, "annotations/trimaps": 2})
    path = write("annotations/trainval.txt", "0 1 1", "1 2 1")
    assert read(path) == {"images/0.png": "1", "images/1.png": "2"}
    assert read(path, label_pattern=r"(\d)\.png") == {"images/0.png": "0", "images/1.png": "1"}


def test_images_that_are_spread_over_folders():
    make_tree("in", {"part_1": 1, "part_2": 3})
    shutil.move("in/part_2/0.png", "in/part_2/3.png")
    write("meta.csv", "photo,dx", "0,a", "1,b", "2,a", "3,b")
    found = meanings(*advised(doubts()))
    assert (found["part_1/0.png"], found["part_2/1.png"]) == (("train", "a"), ("train", "b"))
    make_tree("in", {"part_3": 1})
    assert "could be in part_1/ or in part_3/" in refusal(*advised(doubts()), "--overwrite")


SHARED_OUT = {
    "images/cat/0.png": ("train", "cat"),
    "images/dog/0.png": ("train", "dog"),
    "images/cat/1.png": ("test", "cat"),
    "images/dog/1.png": ("test", "dog"),
}


@pytest.mark.parametrize("form", ["{}/{}", "images/{}/{}.png {}"])
@pytest.mark.parametrize("train", ["meta/train.txt", "trainval.txt"])
def test_lists_named_for_splits_share_out_class_folders(form, train):
    make_tree("in", {"images/cat": 3, "images/dog": 2})
    for n, name in enumerate([train, "meta/test.txt"]):
        write(name, form.format("cat", n, 1), form.format("dog", n, 0))
    assert meanings("in") == SHARED_OUT
    assert warnings() == "left out 1 image that no split lists: images/cat/2.png"


@pytest.mark.parametrize(
    "lists",
    [
        {"train1.txt": 0, "test1.txt": 1, "train2.txt": 1, "test2.txt": 0},
        {"train.txt": 0, "test.txt": 0},
    ],
    ids=["folds", "overlapping"],
)
def test_lists_whose_meaning_is_not_plain_are_pointed_out(lists):
    make_tree("in", {"images/cat": 2, "images/dog": 2})
    for name, n in lists.items():
        write(f"labels/{name}", f"cat/{n}.png", f"dog/{n}.png")
    assert all(name in doubts() for name in lists)
    result = follow(doubts())
    assert result["splits"]["test"]["records"] == 2
    assert [row["name"] for row in result["classes"]] == ["cat", "dog"]


@pytest.mark.parametrize("name", ["train_test_split.txt", "train_split.txt", "is_train.txt"])
def test_splits_that_go_by_the_numbers_of_an_index(name):
    make_tree("in", {"images/cat": 2, "images/dog": 2})
    paths = [path.removeprefix("images/") for path in SHARED_OUT]
    write("images.txt", *(f"{n} {path}" for n, path in enumerate(paths, 1)))
    write(name, "1 1", "2 1", "3 0", "4 0")
    assert "write their images' paths to train.txt and test.txt" in doubts()
    write("train.txt", *paths[:2]), write("test.txt", *paths[2:])
    assert meanings("in") == SHARED_OUT


@pytest.mark.parametrize("folder", ["meta/a/b", "images/cat"])
def test_lists_are_found_among_many_captions(folder):
    names = [*make_tree("in", {"images/cat": 101, "images/dog": 60, "images/fox": 60})]
    for name in names:
        write(name.replace(".png", ".txt"), "a pet")
    write(f"{folder}/train.txt", *names[1:]), write(f"{folder}/test.txt", names[0])
    assert [split.records for split in forecast("in").splits.values()] == [220, 1]


def test_a_table_for_each_split():
    make_tree("in", {"train": 2, "valid": 2})
    write("train/_classes.csv", "filename, cat, dog", "0.png, 1, 0", "1.png, 0, 1")
    write("valid/_classes.csv", "filename, fox, cat", "0.png, 1, 0", "1.png, 0, 1", "2.png, 0, 1")
    assert "valid/2.png  line 4: no such file" in refusal("in")
    found = meanings(shutil.make_archive("a", "tar", ".", "in"), "--on-error", "skip")
    assert found == {
        "train/0.png": ("train", "cat"),
        "train/1.png": ("train", "dog"),
        "valid/0.png": ("val", "fox"),
        "valid/1.png": ("val", "cat"),
    }


@pytest.mark.parametrize(
    ("column", "labels", "classes"),
    [
        ("label", "xyxy", "xy"),
        ("label", "xxyy", "ab"),
        ("label", "wxyz", None),
        ("tags", "xyxy", None),
    ],
)
def test_metadata_wins_where_it_cuts_across_the_folders(column, labels, classes):
    names = [name[6:] for name in make_tree("in", {"train/a": 2, "train/b": 2})]
    write(
        "train/metadata.csv", f"file_name,{column}", *map(",".join, zip(names, labels, strict=True))
    )
    if classes:
        assert "".join(sorted(set(read("in").values()))) == classes
    assert ("train/metadata.csv" in (warnings() if classes else doubts())) == (classes != "xy")


@pytest.mark.parametrize(("labels", "expected"), [(("dog", "cat"), "dog"), (("1", "0"), None)])
def test_a_list_labels_a_split_without_class_folders(labels, expected):
    make_tree("in", {"train/cat": 1, "train/dog": 1, "val/images": 2})
    write("val/notes.txt", *(f"{n}.png\t{label}" for n, label in enumerate(labels)))
    assert meanings("in")["val/images/0.png"] == ("val", expected)
    assert ("val/notes.txt" in warnings()) == (expected is None)


def test_a_list_of_test_ids_is_pointed_out():
    make_tree("in", {"train": 2, "test": 2})
    write("train.csv", "id,label", "0,a", "1,b")
    write("test.csv", "id", "0", "1")
    assert [split["records"] for split in follow(warnings())["splits"].values()] == [2, 2]


def test_lists_of_labels_beside_masks_are_offered():
    make_tree("in", {"images": 5, "annotations/trimaps": 5})
    write("annotations/trainval.txt", "0 1 1 1", "1 2 1 2")
    write("annotations/test.txt", "2 1 1 1", "3 2 1 2")
    result = follow(refusal("in", "--task", "classification"))
    assert [split["records"] for split in result["splits"].values()] == [2, 2]
    assert result["passed_over"] == {"images that the table does not list": 1}


def test_a_list_whose_paths_lead_nowhere_is_pointed_out():
    make_tree("in", {"cat": 1, "dog": 2})
    write("all.txt", "/home/x/cat/0.png 0", "/home/x/dog/1.png 1")
    assert "all.txt names images, but was not used: its paths" in warnings()


def test_notes_and_class_files_are_no_lists(tree):
    put("images/classes.txt", b"0 cat\n1 dog\n")
    put("images/README.txt", b"See cat/0.png\n" * 20)
    assert pack("images")[0].err == ""


def test_a_table_that_lacks_only_a_name_for_its_labels():
    make_tree("in", {"images": 1})
    message = refusal(write("a.csv", "file,dx", "0.png,a"))
    assert "no column has a usual name for labels: file, dx" in message


@pytest.mark.parametrize(
    ("lines", "task"),
    [
        (["file,angle,speed", "0.png,0,1.5", "1.png,0,2.5"], "regression"),
        (["file,findings,size", "0.png,a|b,0.5", "1.png,b,0.5"], "multi-label"),
    ],
)
def test_the_offer_of_a_table_names_its_task(lines, task):
    make_tree("in", {"images": 2})
    write("log.csv", *lines)
    assert follow(refusal("in"))["task"] == task


def test_the_offer_of_label_lists_beside_batches_names_their_task():
    make_tree("in", {"part_1": 1, "part_2": 1})
    write("meta/a.csv", "file,label", "part_1/0.png,a|b", "part_2/0.png,b")
    assert follow(warnings())["task"] == "multi-label"


def test_an_offer_keeps_the_columns_that_were_asked_for():
    make_tree("in", {"train": 2, "test": 2})
    write("train.csv", "id,eyes,face,score", "0,0,1,30", "1,1,1,40")
    write("test.csv", "id,eyes,face", "0,0,1", "1,1,0")
    assert follow(doubts())["task"] == "regression"
    result = follow(warnings(task="regression", label_column="score"))
    assert (result["task"], [*result["splits"]]) == ("regression", ["train", "test"])
    assert {t.item() for _, t in recordsmith.Dataset("advised/", split="train")} == {30, 40}


def test_captions_are_not_offered_as_labels():
    make_tree("in", {"train": 4})
    write("train/metadata.csv", "file_name,text", *(f"{n}.png,caption {n}" for n in range(4)))
    assert "If it has labels, give it as SOURCE with --label-column" in refusal("in")


@pytest.mark.parametrize("start", ["in/", "../input/in/", "/home/x/in/", "C:\\data\\in\\"])
def test_paths_that_pass_through_the_folder_of_their_table(start):
    make_tree("in", {"images": 2})
    path = write("a.csv", "file,label", f"{start}images/0.png,a", f"{start}images/1.png,b")
    assert [*read("in").values()] == [*read(path).values()] == ["a", "b"]


def test_paths_with_folders_are_sought_in_every_folder_beside_their_lists():
    make_tree("in", {"scenes/cat": 2, "scenes/dog": 2})
    for n, split in enumerate(("Training", "Testing")):
        write(f"parts/{split}_01.txt", f"/cat/{n}.png", f"/dog/{n}.png")
    assert meanings("in") == {k.replace("images", "scenes"): v for k, v in SHARED_OUT.items()}


def test_classes_of_several_depths_are_not_merged_by_their_last_folder():
    folders = ["b/bar", "c/church/indoor", "p/pool/indoor"]
    assert [*read(write("a.txt", *make_tree("in", dict.fromkeys(folders, 1)))).values()] == folders


def test_a_label_column_of_minus_one_and_one_has_two_classes():
    make_tree("in", {"images": 2})
    path = write("a.csv", "file,bald,young", "0.png,-1,1", "1.png,1,1")
    assert [*read(path, label_column="bald").values()] == ["0", "1"]


@pytest.mark.parametrize(("first", "classes"), [(0, "dog\ncat"), (1, "1 dog\n2 cat")])
def test_a_class_file_names_the_numbers_of_a_list(first, classes):
    make_tree("in", {"pets/cat": 1, "pets/dog": 1, "more": 2})
    write("val.txt", f"more/0.png {first}", f"more/1.png {first + 1}")
    sources = ["train=in/pets", "val=in/val.txt"]
    assert "--classes FILE" in run("pack", *sources, "out/").err
    outcome = run("pack", *sources, "out/", "--classes", write("names.txt", classes))
    assert outcome.code == 0, outcome.err
    assert read("in/val.txt", classes="in/names.txt") == {"more/0.png": "dog", "more/1.png": "cat"}


def test_numbers_from_one_are_not_named_from_zero():
    make_tree("in", {"images": 2})
    path = write("a.txt", "0.png 1", "1.png 2")
    assert "holds label 2, but only 2" in refusal(path, "--classes", write("names", "dog", "cat"))


def test_a_lone_folder_for_all_the_images_is_no_class_in_silence():
    make_tree("in", {"img_aligned": 2})
    assert "'img_aligned' is taken as a class" in warnings()
    write("identity.txt", "0.png a", "1.png b")
    write("pose.txt", "0.png up", "1.png down")
    assert [row["name"] for row in follow(refusal("in"))["classes"]] == ["a", "b"]


def test_a_column_whose_name_ends_in_label():
    make_tree("in", {"images": 2})
    path = write("a.csv", "file,Finding Label,new,old", "0.png,a,0,1", "1.png,b,1,0")
    assert [*read(path).values()] == ["a", "b"]
    path = write("a.csv", "file,no_label,new", "0.png,0,1", "1.png,1,0")
    assert [*read(path).values()] == ["new", "no_label"]


def test_a_folder_of_test_images_needs_no_groups():
    make_tree("in", {"train": 4, "test": 2})
    write("train.csv", "id,label,patient", "0,a,1", "1,b,1", "2,a,2", "3,b,")
    sources = ["train=in/train.csv", "test=in/test", "out/"]
    outcome = run("pack", *sources, "--folds", "2", "--group-column", "patient")
    assert "patient is empty for 1 image, such as train/3.png." in outcome.err


@pytest.mark.parametrize("form", ["({})", "{}-"])
def test_an_accountants_negatives_do_not_hide_a_target(form):
    make_tree("in", {"images": 2})
    path = write("a.csv", "file,area,angle", *(f"{n}.png,1,{form.format(n + 3)}" for n in (0, 1)))
    assert "columns of numbers: area, angle" in refusal(path, "--task", "regression")
    message = refusal(path, "--task", "regression", "--label-column", "area,angle")
    assert f"its 'angle' is '{form.format(3)}'" in message
