"""Every storage operation of a pack fails in turn: as an error, and as the last thing it does."""

import errno
import itertools
import shutil
from contextlib import contextmanager
from pathlib import Path

import fsspec
import pytest

import recordsmith
from recordsmith.errors import MachineError, UsageError
from recordsmith.storage import remote
from recordsmith.storage.local import LocalStore
from tests.support import make_tree, put, snapshot

OPERATIONS = (
    *("info", "entries", "open", "read", "move", "delete"),
    *("make_folder", "sync_folder", "free_bytes", "lock"),
)


class Disk:
    store, output = LocalStore, "data/out.tfrecords"

    def files(self):
        return snapshot("data")

    def restore(self, files):
        shutil.rmtree("data", ignore_errors=True)
        for name, content in files.items():
            put(Path("data", name), content)


class Bucket:
    """As in any object store, a move is a copy and a deletion, and the lock is a lease."""

    store, output = remote.RemoteStore, "memory://faults/out.tfrecords"

    def __init__(self):
        self._system = fsspec.filesystem("memory")

    def files(self):
        names = self._system.find("/faults")
        return {name.removeprefix("/faults/"): self._system.cat_file(name) for name in names}

    def restore(self, files):
        if self._system.exists("/faults"):
            self._system.rm("/faults", recursive=True)
        for name, content in files.items():
            self._system.pipe_file(f"/faults/{name}", content)


@contextmanager
def before_each_operation(store, hook):
    """Writing a file counts three times: before, with its bytes written, and once it is there."""

    def hooked(operation):
        def call(self, path, *arguments):
            hook(path)
            return operation(self, path, *arguments)

        return call

    @contextmanager
    def create(self, path, plain=store.create):
        hook(path)
        with plain(self, path) as file:
            yield file
            hook(path)
        hook(path)

    with pytest.MonkeyPatch.context() as patch:
        for name in OPERATIONS:
            patch.setattr(store, name, hooked(getattr(store, name)))
        patch.setattr(store, "create", create)
        yield


def visible(files):
    return {name: content for name, content in files.items() if not name.startswith(".")}


class Scenario:
    def __init__(self, place, old_shards, new_shards, with_index):
        self.place = place
        self._options = {"workers": 1, "channels": 3, "size": 4, "dali_index": with_index}
        make_tree("images", {"cat": 4, "dog": 4})
        self.old = self._packed(shards=old_shards, seed=1) if old_shards else {}
        # Were a read error taken for a bad image, skipping would let it through.
        self._options |= {"shards": new_shards, "overwrite": bool(old_shards), "on_error": "skip"}
        self.new = self._packed()
        place.restore(self.old)

    def _packed(self, **options):
        self.place.restore({})
        self.pack(**options)
        return self.place.files()

    def pack(self, **options):
        return recordsmith.pack("images", self.place.output, **self._options, **options)

    def state(self):
        files = self.place.files()
        if ".out.packing/journal.json" in files:
            report = recordsmith.verify(self.place.output, workers=1)
            assert not report.ok
            assert any("run the same command again" in f.message for f in report.findings)
            return "marked"
        assert visible(files) in (self.old, self.new), "a mix of two datasets"
        if not visible(files):
            assert not self._passes()
        return "new" if visible(files) == self.new else "old"

    def _passes(self):
        try:
            return recordsmith.verify(self.place.output, workers=1).ok
        except UsageError:
            return False

    def finish(self):
        self.pack()
        assert self.place.files() == self.new


@pytest.fixture(
    params=[
        pytest.param((Disk, 0, 3, True), id="first pack"),
        pytest.param((Disk, 8, 4, False), id="8 by 4"),
        pytest.param((Disk, 4, 8, False), id="4 by 8"),
        pytest.param((Disk, 4, 4, False), id="4 by 4"),
        pytest.param((Bucket, 0, 2, False), id="first pack in a bucket"),
        pytest.param((Bucket, 2, 2, True), id="2 by 2 in a bucket"),
    ]
)
def scenario(request, monkeypatch):
    monkeypatch.setattr(remote, "_CALLS_AT_ONCE", 1)  # So each run has the same order.
    place, *shape = request.param
    scenario = Scenario(place(), *shape)
    yield scenario
    scenario.place.restore({})


def failure_at(point):
    """Gives the hook, and a list that is empty until the hook has struck."""
    numbers, struck = itertools.count(), []

    def hook(path):
        if next(numbers) == point:
            struck.append(path)
            raise OSError(errno.ENOSPC, "No space left on device", path)

    return hook, struck


def test_an_error_in_any_operation(scenario, record_property):
    states = set()
    for point in itertools.count():
        scenario.place.restore(scenario.old)
        hook, struck = failure_at(point)
        with before_each_operation(scenario.place.store, hook):
            try:
                scenario.pack()
            except MachineError as error:
                assert "Free some space" in str(error)
            else:
                assert all(path.endswith("/lock") for path in struck)  # A lease left over expires.
        if not struck:
            break
        states.add(scenario.state())
        scenario.finish()
    assert states >= {"old", "marked"}
    record_property("points", point)


def test_sudden_death_at_any_operation(scenario, record_property):
    """What lies in the store as an operation begins is what death at that moment would leave."""
    remains = []
    with before_each_operation(
        scenario.place.store, lambda _: remains.append(scenario.place.files())
    ):
        scenario.pack()
    remains.append(scenario.place.files())
    states = []
    for files, _ in itertools.groupby(remains):
        scenario.place.restore(files)
        states.append(scenario.state())
        scenario.finish()
    assert [state for state, _ in itertools.groupby(states)] == ["old", "marked", "new"]
    record_property("points", len(remains))


def test_a_second_death_while_the_journal_is_replayed():
    scenario, first, second = Scenario(Disk(), 2, 2, False), [], []
    with before_each_operation(LocalStore, lambda _: first.append(snapshot("data"))):
        scenario.pack()
    names = ("out.tfrecords-00000-of-00002", "out.tfrecords-00001-of-00002")
    scenario.place.restore(next(f for f in first[::-1] if names[0] in f and names[1] not in f))
    with before_each_operation(LocalStore, lambda _: second.append(snapshot("data"))):
        assert scenario.pack().resumed_shards == 2
    for files, _ in itertools.groupby(second):
        scenario.place.restore(files)
        assert scenario.state() in ("marked", "new")
        scenario.finish()
