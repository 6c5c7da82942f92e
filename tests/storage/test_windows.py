"""Windows' ways with files, as fakes."""

import errno
import os
import tomllib

import pytest
from packaging.requirements import Requirement

import recordsmith
from tests.support import PROJECT, put, run


@pytest.fixture
def without_glob_characters(monkeypatch):
    def refusing(function):
        def call(path, *arguments, **options):
            if isinstance(path, str) and set(path) & set("*?"):
                error = OSError(errno.EINVAL, "The filename syntax is incorrect", path)
                error.winerror = 123
                raise error
            return function(path, *arguments, **options)

        return call

    for name in ("stat", "lstat", "listdir"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))


@pytest.fixture
def without_deleting_open_files(monkeypatch):
    psutil, unlink = pytest.importorskip("psutil"), os.unlink

    def refusing(path, **options):
        if os.path.realpath(path) in {file.path for file in psutil.Process().open_files()}:
            raise PermissionError(errno.EACCES, "The file is being used by another process", path)
        unlink(path, **options)

    monkeypatch.setattr(os, "unlink", refusing)


@pytest.mark.parametrize("pattern", ["data/out*", "d?ta/*-of-*", "**/out.tfrecords*", "*"])
def test_globs(tree, without_glob_characters, pattern):
    recordsmith.pack("images", "data/out.tfrecords", shards=2)
    assert run("verify", pattern, "--json").json["records"] == 12
    assert run("verify", "other*").code == run("pack", "ima*", "out").code == 2


def test_the_lock_is_gone_after_success_and_after_failure(tree, without_deleting_open_files):
    assert run("pack", "images", "data/out.tfrecords").code == 0
    put("empty/notes.txt", b"")
    assert run("pack", "empty", "data/other.tfrecords").code != 0
    assert sorted(os.listdir("data")) == ["out.manifest.json", "out.tfrecords"]


@pytest.mark.parametrize(
    ("system", "machine", "has_wheel"),
    [
        *[("linux", "x86_64", True), ("linux", "aarch64", False)],
        *[("win32", "AMD64", True), ("win32", "ARM64", False)],
        *[("darwin", "arm64", True), ("darwin", "x86_64", True), ("freebsd14", "amd64", False)],
    ],
)
def test_the_resizer_is_required_only_where_it_has_a_wheel(system, machine, has_wheel):
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    (line,) = [line for line in project["dependencies"] if line.startswith("cykooz")]
    place = {"sys_platform": system, "platform_machine": machine}
    assert Requirement(line).marker.evaluate(place) == has_wheel
