import errno
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

import recordsmith
from recordsmith.errors import DataError, MachineError
from recordsmith.storage.local import LocalStore
from tests.support import image_bytes, noise, put, run, run_apart, snapshot
from tests.workers.processes import (
    IN_ORDER,
    Gate,
    children_of,
    has_ended,
    make_many,
    outcome_of,
    receipts,
    started,
    started_pack,
    wait_for,
)

OUTPUT = "data/out.tfrecords"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and limits")


def pack(output=OUTPUT, **options):
    options = {"shards": 4, "shuffle": False, "workers": 1, **options}
    return recordsmith.pack("images", output, **options)


def interrupt(**options):
    """Leaves three of the tree's four shards finished."""

    def progress(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pack(progress=progress, **options)
    assert len(receipts()) == 3


def assert_as_undisturbed(**options):
    pack("fresh/out.tfrecords", **options)
    assert snapshot("data") == snapshot("fresh")
    assert not Path("data/.out.packing").exists()


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """The source, and what an undisturbed pack makes of it."""
    folder = tmp_path_factory.mktemp("many")
    run("pack", make_many(folder / "images"), folder / OUTPUT, *IN_ORDER, "--workers", 1)
    return folder / "images", snapshot(folder / "data")


@posix_only
@pytest.mark.parametrize("start", ["fork", "spawn"])
@pytest.mark.parametrize(
    ("victim", "name", "code", "message"),
    [
        ("command", "SIGKILL", -9, ""),
        ("group", "SIGINT", 130, "interrupted"),
        ("command", "SIGTERM", 130, "interrupted"),
        ("worker", "SIGKILL", 3, "error: worker process"),
    ],
)
def test_a_real_kill(many, start, victim, name, code, message):
    (source, expected), gate = many, Gate(".")
    arguments = source, OUTPUT, *IN_ORDER
    gate.close()
    with started_pack(gate, *arguments, "--workers", 2, TEST_START=start) as process:
        worker, workers = gate.waiting_process(), children_of(process)
        assert len(workers) == 2 and worker in workers
        wait_for(lambda: len(receipts()) == 3)
        pid = {"command": process.pid, "group": -process.pid, "worker": worker.pid}[victim]
        os.kill(pid, getattr(signal, name))
        outcome = outcome_of(process)
        wait_for(lambda: all(map(has_ended, workers)))
    assert outcome.code == code
    assert outcome.err.startswith(message) and "Traceback" not in outcome.err
    assert run("verify", OUTPUT).code == 1
    assert run("pack", *arguments, "--workers", 1, "--json").json["resumed_shards"] == 3
    assert snapshot("data") == expected


@posix_only
def test_an_interrupt_ends_a_read_that_never_returns(many):
    (source, expected), gate = many, Gate(".")
    hasty = "from recordsmith.cli import interrupts, main; interrupts._TIDY_SECONDS = 0.1; main()"
    arguments = "pack", source, OUTPUT, *IN_ORDER, "--workers", 1
    gate.close()
    with started([sys.executable, "-c", hasty, *arguments], gate.environment()) as process:
        assert gate.waiting_process().pid == process.pid
        process.terminate()
        assert outcome_of(process).code == 130
    assert run(*arguments).code == 0
    assert snapshot("data") == expected


def test_a_second_pack_is_refused_and_disturbs_nothing(many):
    (source, expected), gate = many, Gate(".")
    gate.close()
    with started_pack(gate, source, OUTPUT, *IN_ORDER, "--workers", 2) as process:
        gate.waiting_process()
        for output in (OUTPUT, "data/../data/out.tfrecords.gz"):
            second = run("pack", source, output, "--overwrite")
            assert second.code == 1 and "another run is already writing" in second.err
        gate.open()
        assert outcome_of(process).code == 0
    assert snapshot("data") == expected


@pytest.mark.usefixtures("tree")
class TestRerun:
    def test_it_says_how_many_shards_it_kept(self):
        interrupt()
        outcome = run("pack", "images", OUTPUT, "--shards", 4, "--no-shuffle")
        assert "kept 3 finished shards" in outcome.out
        assert_as_undisturbed()

    def test_progress_starts_from_the_kept_work(self):
        interrupt()
        seen = []
        pack(progress=lambda *step: seen.append(step))
        assert seen == [(9, 12), (12, 12)]

    @pytest.mark.parametrize(
        "option",
        [
            {"size": 4},
            {"shuffle": True},
            {"shards": 2},
            {"channels": 1},
            {"encoding": "png"},
            {"compression": "gzip"},
            {"dali_index": True},
        ],
        ids=str,
    )
    def test_a_changed_option_keeps_nothing(self, option):
        interrupt()
        assert pack(**option).resumed_shards == 0
        assert_as_undisturbed(**option)

    def test_a_changed_file_is_noticed_though_its_size_and_date_are_not(self):
        path = Path("images/cat/0.png")
        put(path, image_bytes(noise(1), compress_level=0))
        interrupt()
        before = path.stat()

        def rewrite():
            put(path, image_bytes(noise(2), compress_level=0))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
            return path.stat().st_ctime_ns != before.st_ctime_ns

        wait_for(rewrite)
        assert path.stat().st_size == before.st_size
        assert pack().resumed_shards == 2
        assert_as_undisturbed()

    def test_a_new_class_changes_the_labels(self):
        interrupt()
        put("images/ant/0.png", image_bytes(noise(1)))
        assert pack().resumed_shards == 0
        assert_as_undisturbed()

    @pytest.mark.parametrize("damage", ["flip", "cut", "delete", b"", b"[]", b"[1, 2, {}]"])
    def test_damaged_work_is_done_again(self, damage):
        interrupt()
        receipt = receipts()[0]
        staged = receipt.with_name(json.loads(receipt.read_text())[0][0])
        content = staged.read_bytes()
        if damage == "delete":
            staged.unlink()
        elif isinstance(damage, bytes):
            receipt.write_bytes(damage)
        else:
            staged.write_bytes(content[::-1] if damage == "flip" else content[:-1])
        assert pack().resumed_shards == 2
        assert_as_undisturbed()

    def test_skipping_keeps_the_work_of_the_run_that_failed(self):
        put("images/cat/0.png", b"<html>")
        with pytest.raises(DataError, match="nothing was published"):
            pack()
        assert pack(on_error="skip").resumed_shards == 4
        assert_as_undisturbed(on_error="skip")

    def test_a_complete_output_is_left_alone_or_mended(self):
        pack()
        assert pack().status == "unchanged"
        put("data/out.tfrecords-00001-of-00004", b"")
        assert pack().status == "written"
        assert_as_undisturbed()

    @pytest.mark.parametrize(
        ("option", "low", "higher"),
        [("max_pixels", 100, 200), ("max_bytes", 1000, 2000), ("max_bytes", 10_000, 20_000)],
        ids=["pixels", "file", "record"],
    )
    def test_a_higher_limit_lets_a_skipped_image_in(self, option, low, higher):
        put("images/cat/big.png", image_bytes(noise(0, (1, 1000, 3)).repeat(30, axis=0)))
        assert len(pack(on_error="skip", **{option: low}).skipped) == 1
        assert pack(on_error="skip", **{option: low}).status == "unchanged"
        assert pack(on_error="skip", **{option: higher}).status == "unchanged"
        with pytest.raises(DataError, match=r"skipped cat/big\.png(?s:.*)--overwrite"):
            pack(on_error="skip")
        assert pack(overwrite=True).records == 13
        assert_as_undisturbed()

    def test_a_complete_output_of_other_images_or_options_is_refused(self):
        pack()
        before = snapshot("data")
        with pytest.raises(DataError, match=r"other options \(size\)"):
            pack(size=4)
        put("images/cat/0.png", image_bytes(noise(1)))
        with pytest.raises(DataError, match="other images"):
            pack()
        assert snapshot("data") == before


@pytest.mark.usefixtures("tree")
class TestPublishing:
    @pytest.mark.parametrize(
        ("pattern", "message"), [("*.staged", "vanished"), ("lock", "no longer holds")]
    )
    def test_meddling_with_the_staging_folder_spares_the_old_dataset(self, pattern, message):
        pack()
        before = snapshot("data")

        def meddle(done, total):
            if done == total:
                next(Path("data/.out.packing").glob(pattern)).unlink()

        with pytest.raises(MachineError, match=message):
            pack(size=4, overwrite=True, progress=meddle)
        assert snapshot("data").items() >= before.items()
        pack(size=4, overwrite=True)
        assert_as_undisturbed(size=4)

    def test_a_copied_manifest_does_not_cost_the_original_its_shards(self):
        pack()
        shutil.copy("data/out.manifest.json", "data/copy.manifest.json")
        pack("data/copy.tfrecords", overwrite=True)
        assert recordsmith.verify(OUTPUT).ok

    def test_an_edited_manifest_cannot_have_other_folders_emptied(self):
        pack("out.tfrecords")
        manifest = json.loads(Path("out.manifest.json").read_text())
        manifest["sidecars"] = ["images", "images/cat/0.png"]
        Path("out.manifest.json").write_text(json.dumps(manifest))
        pack("out.tfrecords", overwrite=True)
        assert Path("images/cat/0.png").exists()

    @pytest.mark.parametrize("obstacle", ["out.index", "out.tfrecords-00001-of-00004/file"])
    def test_an_obstacle_is_refused_before_the_old_dataset_goes(self, obstacle):
        pack(shards=1)
        put(f"data/{obstacle}", b"")
        before = snapshot("data")
        with pytest.raises(DataError, match="Choose another OUTPUT"):
            pack(dali_index=True, overwrite=True)
        assert snapshot("data") == before

    @pytest.mark.parametrize(
        "journal",
        [
            "",
            "[]",
            '{"manifest": "", "moves": [], "old": []}',
            '{"manifest": "", "moves": {}, "old": ["../images/cat/0.png"]}',
        ],
    )
    def test_a_damaged_journal_is_not_obeyed(self, journal):
        put("data/.out.packing/journal.json", journal.encode())
        with pytest.raises(DataError, match=r"journal\.json is damaged"):
            pack()
        assert Path("images/cat/0.png").exists()

    @posix_only
    @pytest.mark.parametrize("stem", ["a::b", "a[1]", "a b", "é"])
    def test_odd_names_can_be_published(self, stem):
        pack(f"data/{stem}.tfrecords", dali_index=True)
        assert recordsmith.verify("data").ok


@pytest.mark.usefixtures("tree")
class TestMachineFaults:
    def test_a_pack_that_cannot_fit_is_refused_with_its_size(self, monkeypatch):
        monkeypatch.setattr(LocalStore, "free_bytes", lambda self, folder: 1 << 20)
        outcome = run("pack", "images", OUTPUT, "--size", 1024)
        assert outcome.code == 3
        assert "needs about 36.0 MiB, and the disk has 1.0 MiB free" in outcome.err
        assert not Path("data").exists()

    def test_kept_shards_need_no_more_space(self, monkeypatch):
        interrupt(size=64)
        monkeypatch.setattr(LocalStore, "free_bytes", lambda self, folder: 40_000)
        assert pack(size=64).resumed_shards == 3

    @posix_only
    def test_a_write_that_the_system_refuses_leaves_nothing(self):
        import resource

        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

        outcome = run_apart("pack", "images", OUTPUT, "--size", 64, preexec_fn=limit)
        assert outcome.code == 3 and "File too large" in outcome.err
        assert not Path("data").exists()

    @pytest.mark.parametrize("code", [errno.EIO, errno.EACCES, errno.ENOENT])
    def test_a_read_error_is_never_a_skip(self, monkeypatch, code):
        def read(self, path, *span, plain=LocalStore.read):
            if path.endswith("5.png"):
                raise OSError(code, os.strerror(code), path)
            return plain(self, path, *span)

        monkeypatch.setattr(LocalStore, "read", read)
        outcome = run("pack", "images", OUTPUT, *IN_ORDER, "--on-error", "skip")
        assert outcome.code == 3 and "5.png" in outcome.err
        assert not Path("data/out.manifest.json").exists()
