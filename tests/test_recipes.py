"""Runs the manual's recipes from its text. Those that need special inputs run with their topic."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

import recordsmith
from tests.support import (
    PROJECT,
    commands_in,
    frame,
    image_bytes,
    make_tree,
    noise,
    page,
    put,
    raw_example,
    recipe,
    run,
    section,
    snapshot,
)


def opening(name):
    return page(name).split("\n## ")[0]


def run_all(text):
    """Run each of our commands in the text, and return what they printed."""
    printed = ""
    for command in commands_in(text):
        outcome = run(*(command[: command.index(">")] if ">" in command else command))
        assert outcome.code == 0, (command, outcome.err)
        printed += outcome.out
        for option in {"--html", "--junit", "--findings", "--preview"} & {*command}:
            assert Path(command[command.index(option) + 1]).stat().st_size
    return printed


def test_every_task_page_opens_with_a_recipe_that_a_test_runs():
    index = (PROJECT / "README.md").read_text("utf-8").split("| Task |")[1].split("\n\n")[0]
    tasks = re.findall(r"\(docs/(.*?)\)", index)
    assert [name for name in tasks if not re.search("```(sh|python)", opening(name))] == []
    assert set(tasks) == {
        *("packing.md", "inputs.md", "tables.md", "boxes-and-masks.md", "verifying.md"),
        *("reworking.md", "teams.md", "training.md", "large-jobs.md"),
        "cleaning.md",  # tests/test_cleaning.py runs it.
        "from-python.md",  # tests/sources/samples/test_recipes.py runs it.
    }


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("packing.md", "2 records in data/out-val.tfrecords"),
        ("inputs.md", "0 cat, 1 dog"),
        ("large-jobs.md", "Already complete"),
    ],
)
def test_a_recipe_for_class_folders(name, expected):
    make_tree("images", {"cat": 10, "dog": 10})
    assert expected in run_all(opening(name))


def test_inspecting_and_verifying():
    make_tree("images", dict.fromkeys("abcdefghij", 2))
    recordsmith.pack("images", "data/")
    assert "PASSED" in run_all(opening("verifying.md"))
    assert "def " in run_all(section("verifying.md", "Inspecting"))


def test_a_table():
    make_tree(".", {"images": 4})
    put("shapes.csv", recipe("tables.md", "Tables, several labels and numbers", "csv").encode())
    run_all(opening("tables.md"))
    classes = [recordsmith.Dataset(name).classes for name in ("shapes", "tags", "sizes")]
    assert classes == [["disc", "star"], ["red", "round"], ["area", "angle"]]


def test_lists_in_a_folder():
    make_tree("download/images", {"cat": 2, "dog": 2})
    train = recipe("tables.md", "Lists in a folder", "text")
    put("download/meta/train.txt", train.encode())
    put("download/meta/test.txt", train.replace("0", "1").encode())
    run_all(section("tables.md", "Lists in a folder"))
    for output in ("found", "named"):
        test = recordsmith.Dataset(output, split="test")
        assert (len(test), test.classes) == (2, ["cat", "dog"])


def test_boxes():
    make_tree(".", {"images": 3})
    put("boxes.csv", recipe("boxes-and-masks.md", "Boxes and masks", "csv").encode())
    run_all(opening("boxes-and-masks.md"))
    labels = (target["labels"].tolist() for _, target in recordsmith.Dataset("detection"))
    assert sorted(labels) == [[], [1, 2], [2]]


def test_updating_and_reworking():
    make_tree("images", {"cat": 12, "dog": 12})
    recordsmith.pack("images", "v1/", split={"val": "25%"})
    recordsmith.pack("images", "old/")
    put("theirs/a.tfrecord", frame(*(raw_example(noise(n // 2), 0) for n in range(1, 4))))
    for n in range(4):
        put(f"images/ant/{n}.png", image_bytes(noise(100 + n)))
        put(f"more_images/{['bee', 'cat'][n % 2]}/more{n}.png", image_bytes(noise(200 + n)))
    assert "24 records unchanged" in run_all(page("reworking.md"))
    assert recordsmith.Dataset("v2").classes == ["cat", "dog", "ant"]
    assert len(recordsmith.Dataset("clean")) == 2


def exit_codes(script):
    """Run each line of a shell block, our own commands in this process."""
    commands = filter(None, (shlex.split(line, comments=True) for line in script.splitlines()))
    return [
        run(*command[1:]).code if command[0] == "recordsmith" else subprocess.call(command)
        for command in commands
    ]


def test_a_team_rebuilds_its_dataset_from_git(monkeypatch):
    update = recipe("teams.md", "Working in a team", "sh")
    rebuild = recipe("teams.md", "Rebuilding in CI", "sh")
    make_tree("mine/images", {"cat": 10, "dog": 10}, (224, 224, 3))
    monkeypatch.chdir("mine")
    put("pyproject.toml", recipe("teams.md", "Working in a team", "toml").encode())
    exit_codes("git init -q")
    assert exit_codes(update) == [0] * 5
    put("images/ant/0.png", image_bytes(noise(99, (224, 224, 3))))
    shutil.copy("images/cat/0.png", "images/cat/copy.png")
    assert exit_codes(update) == [0, 0, 1, 0, 0]
    built = snapshot("data")

    exit_codes("git -c user.name=a -c user.email=a@b -c commit.gpgsign=false commit -qm data")
    exit_codes("git clone -q . ../theirs")
    shutil.copytree("images", "../theirs/images")
    monkeypatch.chdir("../theirs")
    assert exit_codes(rebuild) == [0, 0, 0]
    assert snapshot("data") == built
    assert recordsmith.Dataset("data").classes == ["cat", "dog", "ant"]

    shutil.rmtree("data")  # As DVC does before it runs a stage.
    stage = yaml.safe_load(recipe("teams.md", "DVC", "yaml"))["stages"]["pack"]
    assert exit_codes(stage["cmd"].replace("&&", "\n")) == [0, 0]
    assert snapshot("data") == built

    shutil.rmtree("data")
    shutil.copy("images/dog/0.png", "images/dog/copy.png")
    assert exit_codes(rebuild) == [0, 1, 1]


def test_the_python_api():
    make_tree("images", {"cat": 10, "dog": 10})
    exec(recipe("commands.md", "Python"), scope := {})
    assert (scope["result"].splits["val"].records, scope["report"].ok) == (2, True)


def test_training(tf):
    make_tree("images", {"cat": 4, "dog": 4}, (8, 6, 3))
    recordsmith.pack("images", "out.tfrecords")
    exec(recipe("training.md", "Training"), scope := {})
    assert (scope["images"].shape, scope["image"].shape) == ((8, 64, 64, 3), (8, 6, 3))
