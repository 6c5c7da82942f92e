"""The hidden folder beside the output, and how its files become the dataset.

Until the journal is written, the old dataset is untouched. From then on, replaying the journal
any number of times ends in the new one.
"""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from recordsmith import storage
from recordsmith.dataset.manifest import Manifest, is_plain_name
from recordsmith.dataset.naming import JOURNAL_NAME, Output
from recordsmith.errors import DataError
from recordsmith.packing.shard import RECEIPT_SUFFIX, Receipt, Staged

_LOCK_NAME = "lock"
_SCRATCH_PREFIX = "scratch-"


class Staging:
    def __init__(self, output: Output) -> None:
        self.output = output
        self.folder = storage.absolute(output.path(output.staging_name))
        self.lock_path = self.path(_LOCK_NAME)
        self._store = storage.store_for(self.folder)

    def path(self, name: str) -> str:
        return storage.join(self.folder, name)

    def scratch(self) -> str | None:
        """A name for local scratch space on the output's disk; the next run clears it too."""
        is_local = not storage.is_url(self.folder)
        return self.path(_SCRATCH_PREFIX + os.urandom(4).hex()) if is_local else None

    def receipt_ids(self) -> set[str]:
        names = (entry.name for entry in self._store.entries(self.folder))
        return {
            name.removesuffix(RECEIPT_SUFFIX) for name in names if name.endswith(RECEIPT_SUFFIX)
        }

    def sound_receipt(self, task_id: str) -> Receipt | None:
        try:
            receipt = Receipt.from_bytes(storage.read(self.path(task_id + RECEIPT_SUFFIX)))
            return receipt if all(map(self._holds, filter(None, receipt[:2]))) else None
        except (ValueError, TypeError, KeyError):
            return None

    def _holds(self, file: Staged) -> bool:
        path = self.path(file.name)
        entry = storage.info(path) if is_plain_name(file.name) else None
        if entry is None or entry.size != file.size:
            return False
        # An object store checks what it takes in, and reading it back could cost hours.
        return storage.is_url(path) or storage.sha256(path) == file.sha256

    def keep_only(self, receipts: Mapping[str, Receipt], scratch: str = "") -> None:
        """Delete all other work, finished or not."""
        kept = {_LOCK_NAME, JOURNAL_NAME, os.path.basename(scratch)}
        for task_id, (shard, index, _) in receipts.items():
            kept |= {task_id + RECEIPT_SUFFIX, shard.name, index.name if index else ""}
        for entry in self._store.entries(self.folder):
            if entry.name in kept:
                continue
            if entry.kind == "folder":
                remove_scratch(self.path(entry.name))
            else:
                self._store.delete(self.path(entry.name))

    def publish(self, manifest: Manifest, moves: Mapping[str, str], old: Collection[str]) -> None:
        """`moves` gives the staged name for each final one; `old` are the files that must go."""
        journal = {"manifest": manifest.to_bytes().decode(), "moves": moves, "old": sorted(old)}
        self._store.sync_folder(self.folder)
        storage.write(self.path(JOURNAL_NAME), json.dumps(journal).encode())
        self._store.sync_folder(self.folder)
        if not self.finish():
            raise DataError(f"files vanished from {self.folder}", advice="Run the command again.")

    def finish(self) -> bool:
        """Replay the journal, if there is one. Returns whether a dataset was published."""
        if storage.info(self.path(JOURNAL_NAME)) is None:
            return False
        manifest, moves, old = self._read_journal()
        output, store = self.output, self._store
        staged = {entry.name for entry in store.entries(self.folder)}
        waiting = {final: name for final, name in moves.items() if name in staged}
        is_whole = all(storage.info(output.path(final)) for final in moves.keys() - waiting.keys())

        store.delete(output.path(output.manifest_name))
        store.sync_folder(output.folder)
        for name in {*old, *([] if is_whole else moves)}:
            # A name that is both old and new, and no longer staged, already holds the new file.
            if name not in moves or name in waiting or not is_whole:
                store.delete(output.path(name))
        if is_whole:
            self._move_in(waiting)
            self._write_manifest(manifest)
        for folder in {name.rpartition("/")[0] for name in old if "/" in name}:
            store.remove_folder(output.path(folder))
        store.delete(self.path(JOURNAL_NAME))
        return is_whole

    def _move_in(self, waiting: Mapping[str, str]) -> None:
        folders = {storage.split(self.output.path(final))[0] for final in waiting}
        for folder in folders:
            self._store.make_folder(folder)
        for final, name in waiting.items():
            self._store.move(self.path(name), self.output.path(final))
        for folder in folders:
            self._store.sync_folder(folder)

    def _write_manifest(self, content: str) -> None:
        # By way of the staging folder, so that a crash leaves no scrap beside the dataset.
        storage.write(self.path("manifest"), content.encode())
        self._store.move(self.path("manifest"), self.output.path(self.output.manifest_name))
        self._store.sync_folder(self.output.folder)

    def _read_journal(self) -> tuple[str, dict[str, str], list[str]]:
        path = self.path(JOURNAL_NAME)
        with suppress(ValueError, TypeError, KeyError):
            journal = json.loads(storage.read(path))
            manifest, moves, old = str(journal["manifest"]), dict(journal["moves"]), journal["old"]
            if all(map(is_plain_name, [*moves, *moves.values(), *old])):
                return manifest, moves, list(old)
        raise DataError(
            f"{path} is damaged", advice=f"Delete {self.folder}, and pack with --overwrite."
        )


@contextmanager
def staging_for(output: Output) -> Iterator[Staging]:
    """Holds the lock. The folder stays afterwards only if it has work that a rerun can use."""
    staging = Staging(output)
    store = storage.store_for(staging.folder)
    made = _missing_folders(output.folder)
    try:
        with store.lock(staging.lock_path):
            try:
                yield staging
            except BaseException:
                with suppress(OSError):
                    _tidy_after_failure(staging)
                raise
    finally:
        for folder in (staging.folder, *made):
            store.remove_folder(folder)


def _tidy_after_failure(staging: Staging) -> None:
    entries = storage.entries(staging.folder)
    if not any(e.name == JOURNAL_NAME or e.name.endswith(RECEIPT_SUFFIX) for e in entries):
        staging.keep_only({})
    for entry in entries:
        if entry.name.endswith(".partial"):  # Of a worker that was killed; the disk may be full.
            storage.store_for(staging.folder).delete(staging.path(entry.name))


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
