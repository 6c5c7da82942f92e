import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from recordsmith.sources.tree.files import FolderReader, Tree
from recordsmith.storage import Entry
from tests.sources.helpers import classes_of, doubts, follow, forecast, pack, refusal
from tests.support import image_bytes, make_tree, noise, open_source, put, records, run

CAT, DOG = ("train", "cat"), ("train", "dog")
LAYOUTS = {
    "classes": {"cat": CAT, "dog": DOG},
    "one class": {"cat": CAT},
    "nested": {"cat/2020/a": CAT, "cat": CAT, "dog/x": DOG},
    "wrappers": {"a/b/cat": CAT, "a/b/dog": DOG},
    "spellings": {"Training/cat": CAT, "VALID/dog": ("val", "dog"), "testing/cat": ("test", "cat")},
    "eval": {"w/train/cat": CAT, "w/train/dog": DOG, "w/eval/dog": ("val", "dog")},
    "only train": {"train/cat": CAT, "train/dog": DOG},
    "unlabelled": {"train/cat": CAT, "train/dog": DOG, "test": ("test", None)},
    "unknown": {"train/cat": CAT, "train/dog": DOG, "test/unknown": ("test", None)},
    "doubled": {"seg_train/seg_train/cat": CAT, "seg_test/seg_test/dog": ("test", "dog")},
    "to predict": {
        "x_train/x_train/cat": CAT,
        "x_test/x_test/dog": ("test", "dog"),
        "x_pred/x_pred": ("x_pred", None),
    },
    "wrapped splits": {"train/d/cat": CAT, "train/d/dog": DOG, "val/d/cat": ("val", "cat")},
    "nested in val": {
        "train/cat": CAT,
        "train/dog": DOG,
        "val/cat/a": ("val", "cat"),
        "val/cat/b": ("val", "cat"),
    },
    "tiny imagenet": {
        "train/cat/images": CAT,
        "train/dog/images": DOG,
        "val/images": ("val", None),
    },
    "vehicles": {name: ("train", name) for name in ("bus", "train", "freight_train")},
    "odd names": {name: ("train", name) for name in ("a b", "[x]*?", "猫", "{y}")},
    "unicode forms": {
        "train/cafe\u0301": ("train", "café"),
        "train/dog": DOG,
        "val/café": ("val", "café"),
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    meanings = LAYOUTS[layout]
    images = make_tree("in", dict.fromkeys(meanings, 2))
    _, found = pack("in")
    names = sorted({name for _, name in meanings.values() if name})
    assert found.keys() == images.keys()
    for source, record in found.items():
        split, name = meanings[source.rpartition("/")[0]]
        assert (record["split"], record["label"]) == (split, names.index(name) if name else -1)
        assert np.array_equal(record["image"], images[source])


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        (["."], "These layouts are understood"),
        (["train", "test1"], "no class folders"),
        (["train/Cat", "val/cat"], "'Cat' in train and 'cat' in val"),
        (["train/a", "val/a", "validation/a"], "both the split val"),
        (["train/a", "test/a", "extra/a"], "beside other folders of images (extra)"),
        (["x_train/x_train/a", "x_test/x_test/a", "x_more/x_more"], "of images (x_more)"),
        (["1", "01"], "the same number"),
        (["a", "b", "."], "outside every class folder"),
    ],
)
def test_an_ambiguous_tree_is_refused(folders, message):
    make_tree("in", dict.fromkeys(folders, 1))
    assert message in refusal("in")


def test_a_stray_image_above_the_classes_does_not_make_one_class_of_them():
    make_tree("in", dict.fromkeys(["pets", "pets/cat", "pets/dog"], 1))
    assert [row["name"] for row in follow(doubts())["classes"]] == ["cat", "dog"]


def test_clutter_and_notes_are_counted_and_passed_over(tree):
    for name in [
        "cat/._0.png",
        "__MACOSX/cat/0.png",
        ".ipynb_checkpoints/0.png",
        "dog/@eaDir/0.png",
    ]:
        put(f"images/{name}", image_bytes(noise(0)))
    for name in [".DS_Store", "cat/Thumbs.db", "README", "cat/0.xml", "annotations/0.json"]:
        put(f"images/{name}", b"notes")
    assert pack("images")[1].keys() == tree.keys()
    assert classes_of("images") == {"cat": 0, "dog": 1}
    assert forecast("images").passed_over == {"hidden or system files": 6, "other files": 3}


def test_an_empty_class_keeps_its_label(tree):
    os.mkdir("images/cow")
    assert classes_of("images") == {"cat": 0, "cow": 1, "dog": 2}
    assert "cow" in " ".join(forecast("images").warnings)


def test_an_empty_folder_does_not_make_a_wrapper_a_class():
    make_tree("in", {"pets/cat": 1, "pets/dog": 1})
    os.mkdir("in/logs")
    assert classes_of("in") == {"cat": 0, "dog": 1}


def test_a_folder_without_images_says_what_it_holds():
    put("in/train.zip", b"PK\3\4")
    assert "holds no images (only train.zip)" in refusal("in")


def test_numbered_folders():
    make_tree("in", dict.fromkeys(["0", "1", "2", "10"], 1))
    assert classes_of("in") == {"0": 0, "1": 1, "2": 2, "10": 10}
    assert "--labels index" in " ".join(forecast("in").warnings)
    assert classes_of("in", "--labels", "index") == {"0": 0, "1": 1, "2": 2, "10": 3}


def test_names_that_are_not_utf8():
    try:
        images = make_tree("in", {os.fsdecode(b"caf\xe9"): 1, "dog": 1})
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only Unicode names")
    assert pack("in")[1].keys() == images.keys()


def test_links_are_followed_and_loops_and_dead_ones_named(tree):
    make_tree("elsewhere", {"cow": 1})
    os.symlink("../elsewhere/cow", "images/cow")
    os.symlink("..", "images/cat/up")
    os.symlink("gone.png", "images/dog/dead.png")
    assert "dog/dead.png  a link that leads nowhere" in refusal("images")
    assert pack("images", "--on-error", "skip")[1].keys() == {*tree, "cow/0.png"}
    assert "cat/up is a link that loops" in " ".join(forecast("images").warnings)


@pytest.mark.parametrize("folder", ["images", "images/records/v1", "images/cat"])
def test_an_output_inside_the_source_is_no_input(tree, folder):
    for _ in range(2):
        outcome = run("pack", "images", f"{folder}/out", "--json", "--dali-index", "--overwrite")
        assert [row["name"] for row in outcome.json["classes"]] == ["cat", "dog"]
        assert len(records(folder=folder)) == len(tree)


CLASSES = "dog\ncafé noir\ncat\n"


@pytest.mark.parametrize(
    "content",
    [
        *(CLASSES.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252")),
        *(CLASSES.replace("\n", end).encode() for end in ("\r\n", "\r", ";;\n", "\t\n\n ", "\0\n")),
        CLASSES.replace("é", "e\u0301").encode(),
        CLASSES.replace(" ", "\xa0").encode(),
        f"My pets\n\nClass name\n{CLASSES}".encode(),
        '"dog"\n"café noir"\n"cat"'.encode(),
    ],
)
def test_a_classes_file_however_it_was_saved(content):
    make_tree("in", {"cat": 1, "café noir": 1, "dog": 1})
    classes = classes_of("in", "--classes", put("classes.txt", content))
    assert classes == {"dog": 0, "café noir": 1, "cat": 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"cat\n", "these classes: dog"), (b"cat\ndog\ncat", "line 3"), (b"\n", "names no class")],
)
def test_a_bad_classes_file(tree, content, message):
    assert message in refusal("images", "--classes", put("classes.txt", content))


def put_stack(name, pixels):
    for number, channel in enumerate(["red", "green", "blue", "yellow"]):
        put(f"{name}_{channel}.png", image_bytes(pixels[..., number]))


STACK = ("--stack-channels", "red,green,blue,yellow")


def test_the_fourth_channel_of_a_stack_is_data(tf):
    pixels = noise(0, (20, 30, 4))
    pixels[:10, :, 3] = 0
    put_stack("in/cell/100", pixels)
    assert np.array_equal(pack("in", *STACK)[1]["cell/100"]["image"], pixels)
    small = pack("in", *STACK, "--size", "8")[1]["cell/100"]["image"]
    assert np.abs(small - tf.image.resize(pixels, (8, 8), antialias=True).numpy()).max() <= 1.01


def test_stacks_by_table_and_in_the_order_given():
    pixels = noise(0, (4, 4, 4))
    put_stack("in/train/100", pixels)
    put("in/train.csv", b"Id,Target\n100,0\n")
    _, found = pack("in/train.csv", "--stack-channels", "yellow,red")
    assert np.array_equal(found["train/100"]["image"], pixels[..., [3, 0]])


@pytest.mark.parametrize(
    ("blue", "reason"),
    [
        (None, "no file for channel blue"),
        ((5, 4, 1), "channel blue is 5×4"),
        ((4, 4, 3), "in colour"),
    ],
)
def test_a_stack_with_a_bad_channel_is_a_bad_image(blue, reason):
    put_stack("in/cell/1", noise(0, (4, 4, 4)))
    put_stack("in/cell/2", noise(0, (4, 4, 4)))
    Path("in/cell/2_blue.png").unlink()
    if blue:
        put("in/cell/2_blue.png", image_bytes(noise(0, blue)))
    outcome, found = pack("in", *STACK, "--on-error", "skip")
    (skipped,) = outcome.json["skipped"]
    assert (list(found), skipped["source"]) == (["cell/1"], "cell/2")
    assert reason in skipped["reason"]


@pytest.mark.parametrize("classes", [1, 100])
def test_listing_takes_under_300_bytes_a_file(monkeypatch, classes):
    count = 20_000

    def children(folder):
        if not folder:
            return [Entry(f"n{number:08}", "folder") for number in range(classes)]
        numbers = range(count // classes)
        return [Entry(f"{folder}_{n}.JPEG", "file", 99_000 + n, 2**60 + n) for n in numbers]

    os.mkdir("in")
    tree = Tree("in", FolderReader("in"), children)
    monkeypatch.setattr("recordsmith.sources.context.open_tree", lambda *_: (tree, None))
    open_source("in")  # What it imports must not count.
    tracemalloc.start()
    try:
        source = open_source("in")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(source.items) == count
    assert peak / count < 300


def test_a_folder_of_masks_is_a_class_only_when_asked_for():
    make_tree("in", {"images": 1, "masks": 1})
    warnings = recordsmith.pack("in", "out.tfrecords", source_format="folders").warnings
    assert ["'images'" in warnings[0], "'masks'" in warnings[1]] == [True, True]
