"""Manages the hidden folder beside the output, and turns its files into the dataset.

Until the journal is written, the old dataset is untouched. From then on, replaying the journal any
number of times ends in the new one.
"""

import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple

from recordsmith import storage
from recordsmith.dataset.manifest import Manifest, is_plain_name
from recordsmith.dataset.naming import JOURNAL_NAME, LOCK_NAME, Output
from recordsmith.errors import DataError, MachineError, RecordsmithError
from recordsmith.output.existing import check_disk
from recordsmith.output.inputs import Inputs
from recordsmith.output.staged import RECEIPT_SUFFIX, Staged

_SCRATCH_PREFIX = "scratch-"


class _Journal(NamedTuple):
    manifest: str
    moves: dict[str, str]
    old: list[str]


class Staging:
    def __init__(self, output: Output, inputs: Inputs) -> None:
        self.output, self._inputs = output, inputs
        self.folder = storage.absolute(output.path(output.staging_name))
        self.lock_path = self.path(LOCK_NAME)
        self._store = storage.store_for(self.folder)
        self._confirm_lock: Callable[[], None] = lambda: None

    def path(self, name: str) -> str:
        return storage.join(self.folder, name)

    def scratch(self) -> str | None:
        """Return a name for scratch space on the output's disk, or None if the output is remote."""
        is_local = not storage.is_url(self.folder)
        return self.path(_SCRATCH_PREFIX + os.urandom(4).hex()) if is_local else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        with self._store.lock(self.lock_path) as self._confirm_lock:
            try:
                yield
            except BaseException:
                with suppress(OSError, RecordsmithError):
                    self._tidy_after_failure()
                raise

    def _tidy_after_failure(self) -> None:
        names = self.names()
        if JOURNAL_NAME in names or self.has_receipts():
            self._confirm_lock()
            # Killed workers leave these behind, and the disk may be full.
            self._delete(self.path(name) for name in names if name.endswith(".partial"))
        else:
            self.keep_only()

    def names(self) -> set[str]:
        return {entry.name for entry in self._store.entries(self.folder)}

    def _delete(self, paths: Iterable[str]) -> None:
        self._store.each(self._store.delete, paths)

    def has_receipts(self) -> bool:
        return any(name.endswith(RECEIPT_SUFFIX) for name in self.names())

    def has_journal(self) -> bool:
        return storage.info(self.path(JOURNAL_NAME)) is not None

    def holds(self, file: Staged) -> bool:
        path = self.path(file.name)
        entry = storage.info(path) if is_plain_name(file.name) else None
        if entry is None or entry.size != file.size:
            return False
        # An object store checks what it takes in, and reading it back could cost hours.
        return storage.is_url(path) or storage.sha256(path) == file.sha256

    def keep_only(self, names: Collection[str] = ()) -> None:
        """Delete all staged work but the named files, whether it is finished or not."""
        self._confirm_lock()
        kept = {LOCK_NAME, JOURNAL_NAME, *names}
        stale = [entry for entry in self._store.entries(self.folder) if entry.name not in kept]
        self._delete(self.path(entry.name) for entry in stale if entry.kind != "folder")
        for entry in stale:
            if entry.kind == "folder":
                remove_scratch(self.path(entry.name))

    def check(self, new: Collection[str], old: Collection[str]) -> None:
        """Raise if files could not get the `new` names, or the `old` ones could not be deleted."""
        new = [*new, self.output.manifest_name]
        self._inputs.protect(self.output, sorted({*new, *old}))
        check_disk(self.output, self.folder, new, old)

    def publish(self, manifest: Manifest, moves: Mapping[str, str], old: Collection[str]) -> None:
        """Publish the staged files, which `moves` has by their final names, and delete `old`."""
        self._confirm_lock()
        self.check(moves, old)
        # Once there is a journal, a file that is not staged is taken for one that was moved.
        if not self.names().issuperset(moves.values()):
            raise MachineError(
                f"files vanished from {self.folder}", advice="Run the same command again."
            )
        journal = _Journal(manifest.to_bytes().decode(), dict(moves), sorted(old))
        self._store.sync_folder(self.folder)
        storage.write(self.path(JOURNAL_NAME), json.dumps(journal._asdict()).encode())
        self._store.sync_folder(self.folder)
        self._swap(journal, moves)
        self._close_journal()

    def finish(self) -> bool:
        """Replay the journal, if there is one, and return whether a dataset was published."""
        if not self.has_journal():
            return False
        journal, staged = self._read_journal(), self.names()
        self.check(journal.moves, journal.old)
        waiting = {final: name for final, name in journal.moves.items() if name in staged}
        # The old manifest is the first to go. While it stands, what is not staged was lost.
        # Later, all that is left is published: the manifest then shows up a missing shard.
        is_void = waiting != journal.moves and self._has_other_manifest(journal.manifest)
        if not is_void:
            self._swap(journal, waiting)
        self._close_journal()
        return not is_void

    def _has_other_manifest(self, content: str) -> bool:
        path = self.output.path(self.output.manifest_name)
        return storage.info(path) is not None and storage.read(path) != content.encode()

    def _swap(self, journal: _Journal, waiting: Mapping[str, str]) -> None:
        store, output = self._store, self.output
        # Staged too, so that a full disk stops us here, and a crash leaves no scrap behind.
        storage.write(self.path("manifest"), journal.manifest.encode())
        folders = {storage.split(output.path(final))[0] for final in waiting}
        for folder in folders:
            store.make_folder(folder)

        store.delete(output.path(output.manifest_name))
        store.sync_folder(output.folder)
        # A name that is both old and new, and no longer staged, already holds the new file.
        moved = journal.moves.keys() - waiting.keys()
        self._delete(map(output.path, set(journal.old) - moved))
        store.each(lambda final: store.move(self.path(waiting[final]), output.path(final)), waiting)
        for folder in folders:
            store.sync_folder(folder)
        store.move(self.path("manifest"), output.path(output.manifest_name))
        store.sync_folder(output.folder)
        for folder in {name.rpartition("/")[0] for name in journal.old if "/" in name}:
            store.remove_folder(output.path(folder))

    def _close_journal(self) -> None:
        # The journal goes last, so that a crash here leaves no receipts for files that are gone.
        self.keep_only()
        self._store.delete(self.path(JOURNAL_NAME))

    def _read_journal(self) -> _Journal:
        path = self.path(JOURNAL_NAME)
        with suppress(ValueError, TypeError, AttributeError):
            journal = _Journal(**json.loads(storage.read(path)))
            names = [*journal.moves, *journal.moves.values(), *journal.old]
            if isinstance(journal.manifest, str) and all(map(is_plain_name, names)):
                return journal
        raise DataError(
            f"{path} is damaged",
            advice=f"Rename {self.folder}, and run the same command with --overwrite. Until that "
            "has worked, keep the folder: its .staged files may be the only copy of some shards.",
        )


@contextmanager
def staging_for(output: Output, inputs: Inputs) -> Iterator[Staging]:
    """Open and lock the staging folder, which stays afterwards only if a rerun can use its work."""
    staging = Staging(output, inputs)
    made = _missing_folders(output.folder)
    try:
        with staging.locked():
            yield staging
    finally:
        for folder in (staging.folder, *made):
            storage.store_for(folder).remove_folder(folder)


def _missing_folders(folder: str) -> list[str]:
    missing = []
    while folder and not storage.is_url(folder) and not os.path.lexists(folder):
        missing.append(folder)
        folder = os.path.dirname(folder)
    if folder and not storage.is_url(folder) and not os.path.isdir(folder):
        raise DataError(f"{folder} is in the way: the output needs a folder of that name")
    return missing


def remove_scratch(folder: str) -> None:
    if os.path.isdir(folder):
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
