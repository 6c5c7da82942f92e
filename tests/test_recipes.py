"""Each task page opens with a recipe. Those that need special inputs are run with their topic."""

import re
from pathlib import Path

import pytest

import recordsmith
from tests.support import make_tree, recipe, run
from tests.test_docs import PAGES, commands_in, page

TESTED_HERE = {
    # What must be packed first, and what the recipe's commands print between them.
    "packing.md": ((), "2 records in data/out-val.tfrecords"),
    "inputs.md": ((), "0 cat, 1 dog"),
    "inspecting.md": (("data/",), "def "),
    "verifying.md": (("data/",), "PASSED"),
    "look-alikes.md": ((), "PASSED"),
    "picture-quality.md": (("out/",), "PASSED"),
    "html-report.md": (("out/",), "PASSED"),
    "diff.md": (("v1/", "v2/"), "No differences"),
    "large-jobs.md": ((), "Already complete"),
    "recovering.md": (("out.tfrecords",), "20 images"),
}
TESTED_ONE_BY_ONE = {
    *("boxes-and-masks.md", "cleaning.md", "clusters.md", "containers.md", "python.md"),
    *("reworking.md", "tables.md", "targets.md", "telling.md", "training.md", "updating.md"),
    "from-python.md",
}
REFERENCE = {
    *("README.md", "architecture.md", "commands.md", "contributing.md", "format.md"),
    "performance.md",
}


def opening(name):
    return page(name).split("\n## ")[0]


def test_every_task_page_opens_with_a_recipe():
    names = {path.name for path in PAGES} - REFERENCE
    assert names == {*TESTED_HERE, *TESTED_ONE_BY_ONE}
    assert [name for name in names if not re.search("```(sh|python)", opening(name))] == []


@pytest.mark.parametrize("name", TESTED_HERE)
def test_the_recipe_runs(name):
    packed, expected = TESTED_HERE[name]
    classes = dict.fromkeys("abcdefghij", 2) if name == "verifying.md" else {"cat": 10, "dog": 10}
    make_tree("images", classes)
    for output in packed:
        recordsmith.pack("images", output)
    printed = ""
    for command in commands_in(opening(name)):
        outcome = run(*(command[: command.index(">")] if ">" in command else command))
        assert outcome.code == 0, (command, outcome.err)
        printed += outcome.out
        for option in {"--html", "--junit", "--findings", "--preview"} & {*command}:
            assert Path(command[command.index(option) + 1]).stat().st_size
    assert expected in printed


def test_the_python_recipe_runs():
    make_tree("images", {"cat": 10, "dog": 10})
    exec(recipe("python.md", "The Python API"), scope := {})
    assert (scope["result"].splits["val"].records, scope["report"].ok) == (2, True)


def test_the_training_recipe_runs(tf):
    make_tree("images", {"cat": 4, "dog": 4}, (8, 6, 3))
    recordsmith.pack("images", "out.tfrecords")
    exec(recipe("training.md", "Training"), scope := {})
    assert (scope["images"].shape, scope["image"].shape) == ((8, 64, 64, 3), (8, 6, 3))
