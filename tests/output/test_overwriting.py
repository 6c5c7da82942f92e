"""What --overwrite must leave alone, and what must refuse a pack before anything is deleted."""

import gzip
import json
import os
import shutil
import sys
from pathlib import Path

import fsspec
import pytest

import recordsmith
from recordsmith.errors import DataError, MachineError, UsageError
from recordsmith.storage.local import LocalStore
from tests.support import cifar_bytes, frame, image_bytes, noise, put, records, run, snapshot

pytestmark = pytest.mark.usefixtures("tree")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs links and short names")
TAR = b"cat/0.png".ljust(257, b"\0") + b"ustar"


def refused(*arguments):
    """The outcome of a command that must change no file, though it may overwrite."""
    before = snapshot(".")
    outcome = run(*arguments, "--overwrite")
    assert snapshot(".") == before
    assert outcome.code and "--overwrite" not in outcome.err
    return outcome


def interrupt_publishing(monkeypatch, operation, **options):
    def stop(self, *paths, plain=getattr(LocalStore, operation)):  # noqa: B008
        if Path(paths[-1]).name.startswith("out.") and ".packing" not in paths[-1]:
            raise KeyboardInterrupt
        plain(self, *paths)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalStore, operation, stop)
        recordsmith.pack("images", "d/out", overwrite=True, **options)
    assert Path("d/.out.packing/journal.json").exists()


@posix_only
@pytest.mark.parametrize(
    "command",
    [
        "labels.csv photos.zip --images photos.zip",
        "labels.csv photos.zip --images photos.zip --dry-run",
        "labels.csv here/labels.csv --images photos.zip",
        "images names.txt --classes names.txt",
        "here/photos.zip photos.zip",
        "link.zip photos.zip",
        "photos.zip here/photos.zip",
    ],
)
def test_an_input_is_never_the_output(command):
    shutil.make_archive("photos", "zip", "images")
    put("labels.csv", b"path,label\ncat/0.png,cat\ndog/0.png,dog\n")
    put("names.txt", b"cat\ndog\n")
    Path("here").symlink_to(".")
    Path("link.zip").symlink_to("photos.zip")
    outcome = refused("pack", *command.split())
    assert (outcome.code, "its own input" in outcome.err) == (2, True)


@pytest.mark.parametrize("more", [[], ["--tfds"]])
def test_a_file_of_the_old_dataset_can_be_an_input(more):
    arguments = "pack", "images", "d/out", "--classes", "d/label.labels.txt"
    recordsmith.pack("images", "d/out", tfds=True)
    assert run(*arguments, "--tfds").code == 0
    assert refused(*arguments, *more).code == 2


def test_finishing_an_earlier_pack_spares_an_input_too(monkeypatch):
    recordsmith.pack("images", "d/out", tfds=True)
    interrupt_publishing(monkeypatch, "delete")
    assert refused("pack", "images", "d/out", "--classes", "d/label.labels.txt").code == 2


def test_an_input_in_the_staging_folder():
    put("d/.out.packing/0.staged", frame(b"the only copy"))
    shutil.copytree("images", "d/.out.packing/images")
    assert refused("repair", "d/.out.packing/0.staged", "d/out").code == 2
    assert refused("pack", "d/.out.packing/images", "d/out").code == 2


@posix_only
@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize("name", ["out.tfrecords", "out.tfrecords-00001-of-00002"])
def test_repair_knows_an_original_behind_a_link(link, name):
    link(put(name, frame(b"a", b"b")[:-1]), "link.tfrecords")
    assert refused("repair", "link.tfrecords", "out.tfrecords").code == 2


def test_an_object_is_known_by_any_spelling():
    memory = fsspec.filesystem("memory")
    memory.pipe_file("/spelling/a.tfrecords", frame(b"a"))
    with pytest.raises(UsageError, match="its own input"):
        recordsmith.repair(
            "memory://spelling/a.tfrecords", "memory:///spelling/a.tfrecords", overwrite=True
        )
    memory.rm("/spelling", recursive=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", b"x = 1\n"),
        ("weights.bin", bytes(range(256))),
        ("photos.tar.gz", gzip.compress(TAR)),
        ("images/cat/0.png", image_bytes(noise(0))),
        ("out.tfrecords", b"PK\x03\x04"),
    ],
    ids=["text", "binary", "tar", "an image of the source", "zip"],
)
def test_a_file_that_is_no_shard_is_not_replaced(name, content):
    put(name, content)
    assert refused("pack", "images", name).code == 1


def test_a_batch_within_the_source_is_not_replaced():
    for name in ("data_batch_1.bin", "test_batch.bin"):
        put(f"cifar/{name}", cifar_bytes(noise(0, (2, 32, 32, 3)), [0, 1]))
    assert refused("pack", "cifar", "cifar/test_batch.bin").code == 1


@pytest.mark.parametrize("more", [[], ["--overwrite"]])
def test_files_that_are_only_named_like_shards_stay(more):
    put("notes-train.txt", b"mine")
    put("images/cat/a-train.png", image_bytes(noise(0)))
    assert run("pack", "images", "notes.txt", *more).code == 0
    assert run("pack", "images", "images/cat/a.png", *more).code == 0
    assert len(records("a.png", "images/cat")) == len(records("notes.txt")) == 13
    assert Path("notes-train.txt").read_bytes() == b"mine"


@pytest.mark.parametrize(
    "name", ["out-test.tfrecords", "out.manifest.json", "features.json", "label.labels.txt"]
)
def test_somebody_elses_file_under_one_of_our_names(name):
    put(name, b'{"name": "mine"}')
    assert refused("pack", "images", "out", "--tfds").code == 1


def test_a_file_that_has_taken_a_listed_shards_place():
    recordsmith.pack("images", "out.zip")
    shutil.make_archive("out", "zip", "images")
    assert refused("pack", "images", "out.zip").code == 1


def test_a_file_that_arrives_during_the_pack():
    with pytest.raises(DataError, match="in the way"):
        recordsmith.pack("images", "out", progress=lambda *_: put("out.tfrecords", frame(b"a")))
    assert Path("out.tfrecords").read_bytes() == frame(b"a")


@pytest.mark.parametrize(
    "content",
    [b"", frame(b"a"), gzip.compress(frame(b"a")), gzip.compress(b""), bytes(20) + frame(b"a")],
    ids=["empty", "plain", "gzip", "empty gzip", "damaged"],
)
def test_shards_without_a_manifest_are_replaced(content):
    put("d/out-test.tfrecords", content)
    assert "--overwrite" in run("pack", "images", "d/out").err
    assert run("pack", "images", "d/out", "--overwrite").code == 0
    assert sorted(snapshot("d")) == ["out.manifest.json", "out.tfrecords"]


def test_a_dataset_with_a_damaged_manifest_is_replaced():
    recordsmith.pack("images", "d/out", tfds=True)
    before = snapshot("d")
    put("d/out.manifest.json", b"[]")
    recordsmith.pack("images", "d/out", tfds=True, overwrite=True)
    assert snapshot("d") == before


def test_a_neighbour_with_a_damaged_manifest_keeps_its_shards():
    recordsmith.pack("images", "set-val")
    put("set-val.manifest.json", b"{")
    recordsmith.pack("images", "set", overwrite=True)
    assert len(records("set-val.tfrecords")) == 12


def test_an_edited_manifest_cannot_have_notes_deleted():
    recordsmith.pack("images", "out")
    manifest = json.loads(Path("out.manifest.json").read_text())
    manifest["sidecars"] = [put("notes.txt", b"mine").name]
    put("out.manifest.json", json.dumps(manifest).encode())
    recordsmith.pack("images", "out", overwrite=True)
    assert Path("notes.txt").exists()


@posix_only
@pytest.mark.parametrize(
    ("length", "more"),
    [(235, ["--shards", 2]), (240, ["--split", "val=2"]), (228, ["--shards", 2, "--dali-index"])],
)
def test_a_name_that_grows_too_long(length, more):
    output = f"d/{'x' * length}.tfrecords"
    assert run("pack", "images", output).code == 0
    outcome = refused("pack", "images", output, *more)
    assert "shorter" in outcome.err
    assert run("verify", output, "--strict").code == 0


@posix_only
def test_repair_refuses_a_long_name_in_time():
    output = f"d/{'x' * 235}.tfrecords"
    recordsmith.pack("images", output)
    recordsmith.pack("images", "two/out", shards=2)
    assert "shorter" in refused("repair", "two", output).err


@posix_only
@pytest.mark.parametrize("kind", ["dead link", "folder"])
def test_an_obstacle_to_an_index(kind):
    recordsmith.pack("images", "d/out")
    if kind == "folder":
        put("d/out.index/out.tfrecords.idx/file", b"")
    else:
        Path("d/out.index").symlink_to("nowhere")
    assert refused("pack", "images", "d/out", "--dali-index").code == 1


def test_an_index_folder_that_cannot_be_written(monkeypatch):
    recordsmith.pack("images", "d/out", dali_index=True)
    monkeypatch.setattr(os, "access", lambda path, mode: not path.endswith("out.index"))
    assert refused("pack", "images", "d/out").code == 3


def test_a_disk_that_is_too_full_for_the_manifest(monkeypatch):
    def create(self, path, plain=LocalStore.create):
        if Path(path).name == "manifest":
            raise OSError(28, "No space left on device")
        return plain(self, path)

    recordsmith.pack("images", "d/out")
    before = snapshot("d")
    monkeypatch.setattr(LocalStore, "create", create)
    with pytest.raises(MachineError):
        recordsmith.pack("images", "d/out", size=4, overwrite=True)
    assert snapshot("d").items() >= before.items()


@pytest.mark.parametrize("shards", [1, 2])
def test_a_journal_whose_files_are_gone_spares_the_old_dataset(monkeypatch, shards):
    recordsmith.pack("images", "d/out")
    before = snapshot("d")
    interrupt_publishing(monkeypatch, "delete", size=4, shards=shards)
    next(Path("d/.out.packing").glob("*.staged")).unlink()
    assert recordsmith.pack("images", "d/out").status == "unchanged"
    assert snapshot("d") == before


def test_the_advice_on_a_damaged_journal_loses_nothing(monkeypatch):
    interrupt_publishing(monkeypatch, "move")
    put("d/.out.packing/journal.json", b"{")
    advice = run("pack", "images", "d/out").err
    assert "Rename" in advice and "Delete" not in advice
    os.rename("d/.out.packing", "kept")
    assert run("pack", "images", "d/out", "--overwrite").code == 0
    assert len(records(folder="d")) == len(records("*.staged", "kept")) == 12


def test_our_tfds_files_are_replaced_when_the_rest_is_gone():
    recordsmith.pack("images", "d/out", tfds=True)
    before = snapshot("d")
    for path in list(Path("d").glob("out*")):
        path.unlink()
    recordsmith.pack("images", "d/out", tfds=True, overwrite=True)
    assert snapshot("d") == before


def test_one_lost_shard_does_not_cost_the_others(monkeypatch):
    interrupt_publishing(monkeypatch, "move", shards=3)
    next(Path("d/.out.packing").glob("*.staged")).unlink()
    assert run("pack", "images", "d/out", "--size", 4).code == 1
    assert len(records(folder="d")) == 8
    assert not recordsmith.verify("d").ok
    assert recordsmith.pack("images", "d/out", shards=3).status == "written"
    assert recordsmith.verify("d").ok
