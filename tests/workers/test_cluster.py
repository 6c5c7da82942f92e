"""A real scheduler and real worker processes, started as the manual does, on loopback."""

import json
import signal
import socket
import subprocess
import sys
import tarfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

import recordsmith
from recordsmith.errors import MachineError
from recordsmith.workers import open_pool
from tests.similarity.pictures import photo
from tests.sources.boxes.datasets import write_voc
from tests.sources.masks.helpers import dataset, stripes
from tests.sources.test_containers import each_kind, make_shards
from tests.support import commands_in, image_bytes, make_tree, put, run, section, snapshot
from tests.workers.processes import (
    IN_ORDER,
    PATIENCE,
    Gate,
    make_many,
    outcome_of,
    receipts,
    started,
    started_pack,
    wait_for,
)

distributed = pytest.importorskip("distributed")

OUTPUT = "data/out.tfrecords"
ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class Cluster:
    def __init__(self, folder, stack):
        self.gate, self._folder, self._stack = Gate(folder), folder, stack
        self._file = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", 0)
        self.address = wait_for(self._announced)
        self.client = distributed.Client(self.address, set_as_default=False, timeout=PATIENCE)
        stack.callback(self.client.close)

    def _start(self, *arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--scheduler-file", self._file]
        environment = self.gate.environment(DASK_TEMPORARY_DIRECTORY=str(self._folder))
        return self._stack.enter_context(
            started(
                [*command, *ON_LOOPBACK], environment, cwd=self._folder, stderr=subprocess.DEVNULL
            )
        )

    def _announced(self):
        try:
            return json.loads(self._file.read_text())["address"]
        except (FileNotFoundError, ValueError):
            return None

    @property
    def workers(self):
        return sorted(self.client.nthreads())

    def grow_to(self, count):
        for _ in range(count - len(self.workers)):
            self._start("worker", "--nthreads", 1, "--no-nanny")
        wait_for(lambda: len(self.workers) == count)

    @contextmanager
    def worker_with(self, package, version):
        """One worker has another version installed, or with None, none at all."""

        def pretend(package, version):
            from importlib import metadata

            def found(name):
                if name == package and version is None:
                    raise metadata.PackageNotFoundError(name)
                return version if name == package else metadata.distribution(name).version

            metadata.version = found

        worker = self.workers[0]
        self.client.run(pretend, package, version, workers=[worker])
        try:
            yield worker
        finally:
            self.client.run(pretend, None, None, workers=[worker])


@pytest.fixture(scope="module")
def running_cluster(tmp_path_factory):
    with ExitStack() as stack:
        yield Cluster(tmp_path_factory.mktemp("cluster"), stack)


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr("recordsmith.workers.cluster.CONNECT_SECONDS", PATIENCE)


@pytest.fixture
def cluster(running_cluster):
    running_cluster.grow_to(2)
    yield running_cluster
    running_cluster.gate.open()


def test_the_recipe_of_the_manual(cluster):
    make_tree("images", {"cat": 4, "dog": 4})
    commands = commands_in(section("large-jobs.md", "Clusters"))
    assert [run(*command[:-1], cluster.address).code for command in commands] == [0, 0]
    assert len(list(Path("out").glob("*-of-00008"))) == 8


def undisturbed(*arguments):
    assert run("pack", *arguments[:1], "local/out.tfrecords", *arguments[1:]).code == 0
    return snapshot("local")


@pytest.mark.parametrize(
    "arguments",
    [
        ("images", "--shards", 70, "--dali-index"),
        ("images.tar.gz", "--shards", 3, "--split", "val=20%", "--compression", "gzip"),
    ],
    ids=["folders", "archive"],
)
def test_the_bytes_are_those_of_a_local_run(cluster, arguments):
    make_tree("images", {"cat": 40, "dog": 40})
    with tarfile.open("images.tar.gz", "w:gz") as archive:
        archive.add("images")
    source, *options = arguments
    assert run("pack", source, OUTPUT, *options, "--scheduler", cluster.address).code == 0
    assert snapshot("data") == undisturbed(*arguments)


@pytest.mark.parametrize("options", [("--shards", 3), ("--size", 4, "--like", "old")])
def test_records_give_the_bytes_of_a_local_run(cluster, tree, options):
    recordsmith.pack("images", "old/", compression="gzip", split={"val": 4})
    make_tree("more", {"ant": 9}, shape=(5, 7, 3))
    assert run("pack", "old", "more", OUTPUT, *options, "--scheduler", cluster.address).code == 0
    assert run("pack", "old", "more", "local/out.tfrecords", *options).code == 0
    assert snapshot("data") == snapshot("local")


def test_masks_give_the_bytes_of_a_local_run(cluster):
    dataset(*(stripes(0, n) for n in range(4)))
    options = "--shards", 2, "--size", 6
    assert run("pack", "in", OUTPUT, *options, "--scheduler", cluster.address).code == 0
    assert snapshot("data") == undisturbed("in", *options)


@each_kind
def test_containers_give_the_bytes_of_a_local_run(cluster, kind):
    arguments = make_shards(kind), OUTPUT, "--shards", 3
    assert run("pack", *arguments, "--scheduler", cluster.address).code == 0
    assert snapshot("data") == undisturbed(arguments[0], *arguments[2:])


def test_boxes_give_the_bytes_of_a_local_run(cluster):
    write_voc()
    assert run("pack", "in", OUTPUT, "--size", 8, "--scheduler", cluster.address).code == 0
    assert snapshot("data") == undisturbed("in", "--size", 8)


def test_errors_and_findings_are_those_of_a_local_run(cluster, tree):
    put("images/cat/0.png", b"<html>")
    there = run("pack", "images", OUTPUT, "--scheduler", cluster.address)
    assert there == run("pack", "images", "local/out.tfrecords") and there.code == 1

    run("pack", "images", OUTPUT, "--shards", 3, "--on-error", "skip")
    shard = Path("data/out.tfrecords-00001-of-00003")
    shard.write_bytes(shard.read_bytes()[:-9])
    there = run("verify", OUTPUT, "--json", "--scheduler", cluster.address)
    assert there == run("verify", OUTPUT, "--json") and there.code == 1


def test_the_look_alikes_are_those_of_a_local_run(cluster):
    for number in range(6):
        for split, image in (("train", photo(number)), ("test", photo(number * 2).reduce(2))):
            put(f"images/{split}/cat/{number}.png", image_bytes(np.asarray(image)))
    assert run("pack", "images", "out/", "--shards", 2).code == 0
    there = run("verify", "out", "--deep", "--json", "--scheduler", cluster.address)
    assert there == run("verify", "out", "--deep", "--json")
    assert "3 of test's 6 images" in there.out


def test_a_read_error_on_a_worker_names_its_file(cluster, tree):
    def remove(done, total):
        Path("images/dog/5.png").unlink(missing_ok=True)

    with pytest.raises(MachineError, match=r"5\.png: No such file"):
        recordsmith.pack("images", OUTPUT, scheduler=cluster.address, progress=remove)


def test_progress_rises_to_the_total(cluster, tree):
    seen = []
    recordsmith.pack(
        "images", OUTPUT, shards=4, scheduler=cluster.address, progress=lambda *s: seen.append(s)
    )
    assert seen == [(done, 12) for done in (0, 3, 6, 9, 12)]


def test_the_client_opens_no_image(cluster, tree, monkeypatch):
    monkeypatch.setattr(
        "recordsmith.storage.local.LocalStore.read_many", lambda s, paths, size: 1 / 0
    )
    monkeypatch.setattr("recordsmith.storage.local.LocalStore.open", lambda s, path: 1 / 0)
    assert recordsmith.pack("images", OUTPUT, size=4, channels=3, scheduler=cluster.address).records


@pytest.mark.parametrize(
    ("package", "version", "fault"),
    [("recordsmith", None, "lacks recordsmith"), ("pillow", "0.1", "has pillow 0.1, not ")],
)
def test_an_unfit_worker_is_named_before_work_starts(cluster, tree, package, version, fault):
    with cluster.worker_with(package, version) as worker:
        outcome = run("pack", "images", OUTPUT, "--scheduler", cluster.address)
    assert outcome.code == 3
    assert f"{worker} {fault}" in outcome.err and outcome.err.count("tcp://") == 1
    assert not Path("data").exists()


def test_a_worker_that_cannot_see_the_output_is_named(cluster, tree):
    outcome = run("pack", "images", "memory://mine/out.tfrecords", "--scheduler", cluster.address)
    assert outcome.code == 3
    assert all(f"{worker} cannot see memory://mine/" in outcome.err for worker in cluster.workers)


def test_a_worker_that_was_not_there_at_the_start_is_checked_too(cluster):
    with (
        open_pool(None, processes=False, scheduler=cluster.address, packages=["pillow"]) as pool,
        cluster.worker_with("pillow", "0.1"),
        pytest.raises(MachineError, match=r"has pillow 0\.1"),
    ):
        pool.run(slice, range(20), 20)


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_an_interrupted_client_leaves_work_that_a_local_run_resumes(cluster):
    make_many("images")
    cluster.gate.close()
    arguments = "images", OUTPUT, *IN_ORDER
    with started_pack(cluster.gate, *arguments, "--scheduler", cluster.address) as process:
        cluster.gate.waiting_process()
        wait_for(receipts)
        process.send_signal(signal.SIGINT)
        assert outcome_of(process) == (130, "", "interrupted\n")
    cluster.gate.open()
    wait_for(
        lambda: (
            not any(cluster.client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
        )
    )
    assert 0 < run("pack", *arguments, "--json").json["resumed_shards"] < 4
    assert snapshot("data") == undisturbed("images", *IN_ORDER)


def test_a_killed_worker_costs_nothing(cluster):
    make_many("images")
    cluster.gate.close()
    arguments = "images", OUTPUT, *IN_ORDER, "--scheduler", cluster.address
    with started_pack(cluster.gate, *arguments) as process:
        cluster.gate.waiting_process().kill()
        wait_for(lambda: len(cluster.workers) == 1)
        cluster.gate.open()
        outcome = outcome_of(process)
    assert (outcome.code, outcome.err) == (0, "")
    assert snapshot("data") == undisturbed("images", *IN_ORDER)


def test_a_cluster_that_scales_from_zero(tmp_path):
    make_many("images")
    with ExitStack() as stack:
        cluster = Cluster(tmp_path, stack)

        def wanted():
            """What Dask's `Adaptive` asks, to know how many workers to start."""
            return cluster.client.sync(cluster.client.scheduler.adaptive_target)

        assert wanted() == 0
        arguments = "images", OUTPUT, *IN_ORDER, "--scheduler", cluster.address
        with started_pack(cluster.gate, *arguments) as process:
            wait_for(lambda: wanted() or process.poll() is not None)
            cluster.grow_to(wanted())
            outcome = outcome_of(process)
    assert (outcome.code, outcome.err) == (0, "")
    assert snapshot("data") == undisturbed("images", *IN_ORDER)


def test_no_workers_and_then_no_scheduler(tmp_path, monkeypatch):
    make_many("images")
    with ExitStack() as stack:
        cluster = Cluster(tmp_path, stack)
        arguments = "images", OUTPUT, *IN_ORDER, "--scheduler", cluster.address
        monkeypatch.setattr("recordsmith.workers.cluster.NO_WORKERS_SECONDS", 0)
        outcome = run("pack", *arguments)
        assert outcome.code == 3 and "no worker" in outcome.err

        cluster.grow_to(1)
        cluster.client.close()
        cluster.gate.close()
        with started_pack(cluster.gate, *arguments) as process:
            cluster.gate.waiting_process()
            cluster.scheduler.kill()
            outcome = outcome_of(process)
    assert outcome.code == 3
    assert outcome.err.startswith("error: the connection to the Dask cluster was lost")


def test_a_wrong_address(tree, monkeypatch):
    monkeypatch.setattr("recordsmith.workers.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        outcome = run("pack", "images", OUTPUT, "--scheduler", "{}:{}".format(*deaf.getsockname()))
    assert outcome.code == 3 and "no Dask scheduler answers" in outcome.err
    assert run("pack", "images", OUTPUT, "--scheduler", "nonsense://127.0.0.1").code == 2


def test_samples_from_python_give_the_same_bytes(cluster):
    make_tree("images", {"cat": 1})
    samples = [*((photo(n), n % 2) for n in range(8)), ("images/cat/0.png", 0)]
    recordsmith.pack(samples, "local/", shards=3, size=16)
    recordsmith.pack(iter(samples), "data/", shards=3, size=16, scheduler=cluster.address)
    assert snapshot("data") == snapshot("local")
