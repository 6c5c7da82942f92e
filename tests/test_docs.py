import inspect
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import recordsmith
from recordsmith.cli import cli
from recordsmith.verifying.rules import RULES
from tests.support import (
    COMMANDS,
    PROJECT,
    frame,
    image_bytes,
    make_tree,
    noise,
    put,
    raw_example,
    run,
)

README = PROJECT / "README.md"
PAGES = [README, *sorted((PROJECT / "docs").glob("*.md"))]


def page(name):
    return (PROJECT / "docs" / name).read_text("utf-8")


def commands_in(text):
    lines = re.findall(r"^(?:\$ | +- (?:run: )?)?(recordsmith [a-z]+ .*)$", text, re.MULTILINE)
    return [shlex.split(line, comments=True)[1:] for line in lines]


@pytest.fixture
def images(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["", "images"])
    runpy.run_path(str(PROJECT / "examples/draw_images.py"), run_name="__main__")


def test_the_readmes_commands_run_and_print_what_it_shows(images):
    text = README.read_text("utf-8")
    outcomes = [run(*command) for command in commands_in(text)]
    assert len(outcomes) >= 3
    assert {outcome.code for outcome in outcomes} == {0}
    # Speeds differ from run to run, and statistics with the JPEG encoder.
    printed = {re.sub(r"[\d.,]+", "", line) for o in outcomes for line in o.out.splitlines()}
    for line in re.search(r"```console\n(.*?)```", text, re.DOTALL)[1].splitlines():
        assert line.startswith(("$", "…")) or re.sub(r"[\d.,]+", "", line) in printed


def test_the_readmes_pack_says_what_to_do_where_a_folder_has_its_own_val():
    make_tree("images", {"train/cat": 4, "train/dog": 4, "val/cat": 1, "val/dog": 1})
    command = commands_in(README.read_text("utf-8"))[0]
    assert "leave --split val out" in run(*command).err
    assert run(*command[: command.index("--split")]).code == 0


def test_the_readmes_training_snippet_runs(images, tf):
    text, scope = README.read_text("utf-8"), {}
    assert run(*commands_in(text)[0]).code == 0
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], scope)
    assert len(scope["model"].history.history["val_accuracy"]) == 20


@pytest.mark.parametrize("name", ["github-actions.yml", "gitlab-ci.yml"])
def test_the_ci_examples_gate_a_dataset(images, name):
    text = (PROJECT / "examples" / name).read_text()
    (command,) = commands_in(text)
    recordsmith.pack("images", "data/")
    steps = [
        "git init -q -b main && git remote add origin . && git add data",
        "git -c user.name=a -c user.email=a@b -c commit.gpgsign=false commit -qm data",
        *re.findall(r"- (?:run: )?(git .*)", text),
    ]
    branches = dict.fromkeys(("GITHUB_BASE_REF", "CI_DEFAULT_BRANCH"), "main")
    environment = {"PATH": os.environ["PATH"], **branches}
    subprocess.run(" && ".join(steps), shell=True, check=True, env=environment)

    make_tree("images", {"train/arrow": 9, "test/arrow": 2}, (64, 64, 3))
    recordsmith.pack("images", "data/", overwrite=True)
    assert (run(*command).code, "label-shift" in Path("report.html").read_text()) == (1, True)
    put("classes.txt", b"circle\nsquare\ntriangle\narrow\n")
    grown = recordsmith.pack("images", "data/", classes="classes.txt", overwrite=True)
    assert run(*command).code == 0
    shard = grown.splits["test"].shards[0]
    Path(shard).unlink()
    assert (run(*command).code, "missing-shard" in Path("report.html").read_text()) == (1, True)


def test_the_recipe_for_lists_runs():
    text = page("tables.md")
    make_tree("download/images", {"cat": 2, "dog": 2})
    train = re.search(r"```text\n(.*?)```", text, re.DOTALL)[1]
    put("download/meta/train.txt", train.encode())
    put("download/meta/test.txt", train.replace("0", "1").encode())
    for command in commands_in(text)[:2]:
        assert run(*command).code == 0
        test = recordsmith.Dataset(command[-1], split="test")
        assert (len(test), test.classes) == (2, ["cat", "dog"])


def test_the_recipe_for_targets_runs():
    text = page("targets.md")
    make_tree(".", {"images": 4})
    put("shapes.csv", re.search(r"```csv\n(.*?)```", text, re.DOTALL)[1].encode())
    assert [run(*command).code for command in commands_in(text)] == [0] * 4
    assert recordsmith.Dataset("tags").classes == ["red", "round"]


def test_the_recipe_for_boxes_runs():
    text = page("boxes-and-masks.md").split("\n## ")[0]
    make_tree(".", {"images": 3})
    put("boxes.csv", re.search(r"```csv\n(.*?)```", text, re.DOTALL)[1].encode())
    assert {run(*command).code for command in commands_in(text)} == {0}
    labels = (target["labels"].tolist() for _, target in recordsmith.Dataset("detection"))
    assert sorted(labels) == [[], [1, 2], [2]]


def test_the_pages_name_every_option_and_no_other():
    parameters = [p for command in (cli, *COMMANDS.values()) for p in command.params]
    options = {
        name for p in parameters for name in (*p.opts, *p.secondary_opts) if name[:2] == "--"
    }
    assert set(re.findall(r"`(--[a-z-]+)", page("commands.md"))) == options | {"--help"}


def test_the_table_of_rules_has_every_rule_with_its_severity():
    rows = re.findall(r"^\| `([a-z-]+)` \| (error|warning)", page("verifying.md"), re.MULTILINE)
    assert dict(rows) == {name: rule.severity for name, rule in RULES.items()}


def test_the_pages_name_the_whole_python_api(tf):
    import recordsmith.tf

    for name in (*recordsmith.__all__, *recordsmith.tf.__all__):
        assert re.search(rf"[`.]{name}\b", page("python.md")), name
    for loader in (recordsmith.Dataset, recordsmith.tf.load, recordsmith.tf.load_image):
        for name in list(inspect.signature(loader).parameters)[1:]:
            assert re.search(rf"\b{name}\b", page("training.md")), name


def test_the_architecture_page_matches_the_tree():
    layers = page("architecture.md").split("## The layers")[1].split("##")[0]
    named = {
        name
        for row in re.findall(r"^\| (`.*?) \|", layers, re.M)
        for name in re.findall(r"\w+", row)
    }
    source = PROJECT / "src/recordsmith"
    modules = [*source.glob("[a-z]*.py"), *(path.parent for path in source.glob("*/__init__.py"))]
    assert named == {path.stem for path in modules}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(path):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")
    ):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
    assert path == README or f"(docs/{path.name})" in README.read_text("utf-8")


@pytest.mark.parametrize("name", ["updating.md", "reworking.md"])
def test_the_recipes_run(name):
    make_tree("images", {"cat": 12, "dog": 12})
    recordsmith.pack("images", "v1/", split={"val": "25%"})
    recordsmith.pack("images", "old/")
    put("theirs/a.tfrecord", frame(*(raw_example(noise(n // 2), 0) for n in range(1, 4))))
    for n in range(4):
        put(f"images/ant/{n}.png", image_bytes(noise(100 + n)))
        put(f"more_images/{['bee', 'cat'][n % 2]}/more{n}.png", image_bytes(noise(200 + n)))
    commands = commands_in(page(name))
    assert len(commands) >= 6
    for command in commands:
        outcome = run(*command)
        assert outcome.code == 0, (command, outcome.err)
