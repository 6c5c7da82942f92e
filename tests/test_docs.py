import inspect
import os
import re
import runpy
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
    commands_in,
    make_tree,
    page,
    put,
    run,
)

README = PROJECT / "README.md"
PAGES = sorted((PROJECT / "docs").glob("*.md"))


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


def test_the_pages_name_every_option_and_no_other():
    parameters = [p for command in (cli, *COMMANDS.values()) for p in command.params]
    options = {
        name for p in parameters for name in (*p.opts, *p.secondary_opts) if name[:2] == "--"
    }
    assert set(re.findall(r"`(--[a-z-]+)", page("commands.md"))) == options | {"--help"}


def test_the_table_of_rules_has_every_rule_with_its_severity():
    rows = re.findall(r"^\| (`.*`) \| (error|warning)", page("verifying.md"), re.MULTILINE)
    listed = {name.strip("`"): severity for names, severity in rows for name in names.split(", ")}
    assert listed == {name: rule.severity for name, rule in RULES.items()}


def test_the_pages_name_the_whole_python_api(tf):
    import recordsmith.tf

    for name in (*recordsmith.__all__, *recordsmith.tf.__all__):
        assert re.search(rf"[`.]{name}\b", page("commands.md") + page("training.md")), name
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


def assert_exists(path, anchor):
    assert path.exists(), path
    if anchor:
        text = re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)
        titles = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles], path


def test_every_link_leads_somewhere():
    for path in (*PAGES, *PROJECT.glob("*.md"), *PROJECT.glob("[a-z]*/README.md")):
        links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text("utf-8"))
        for target, anchor in links:
            assert_exists(path.parent / target if target else path, anchor)


def test_every_page_that_the_code_names_exists():
    for folder in ("src", "tests", "examples", "benchmarks"):
        for path in (PROJECT / folder).rglob("*"):
            if path.suffix in (".py", ".html", ".js", ".yml"):
                named = re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", path.read_text("utf-8"))
                for name, anchor in named:
                    assert_exists(PROJECT / name, anchor)


def test_the_readme_lists_every_page():
    index = README.read_text("utf-8").split("## The manual")[1]
    assert sorted(re.findall(r"\(docs/(.*?)\)", index)) == [path.name for path in PAGES]


def test_the_manual_stays_short():
    assert len(PAGES) <= 16
    assert sum(len(path.read_text("utf-8").split()) for path in PAGES) <= 22_000
