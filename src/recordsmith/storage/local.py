"""Stores files on this machine's own file systems."""

import errno
import io
import os
import stat
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, BinaryIO

from recordsmith.storage.base import Entry, R, T, busy, lost

_NOTHING_THERE = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)
_WINDOWS_INVALID_NAME = 123
_SYNC_BYTES = 16 << 20


class LocalStore:
    def info(self, path: str) -> Entry | None:
        return _describe(os.path.basename(path), path or ".")

    def entries(self, folder: str) -> list[Entry]:
        try:
            names = os.listdir(folder or ".")
        except OSError as error:
            if not _is_absence(error):
                raise
            return []
        prefix = os.path.join(folder, "")
        return [entry for name in names if (entry := _describe(name, prefix + name))]

    def open(self, path: str) -> BinaryIO:
        return open(path, "rb")

    def read(self, path: str, start: int = 0, size: int | None = None) -> bytes:
        try:
            with io.FileIO(path) as file:
                if start:
                    file.seek(start)
                data = file.readall() if size is None else file.read(size)
                while size and len(data) < size and (more := file.read(size - len(data))):
                    data += more  # One call may give less than there is.
                return data
        except OSError as error:
            error.filename = path  # A failed read does not name its file.
            raise

    def read_many(self, paths: Sequence[str], size: int | None = None) -> list[bytes]:
        return [self.read(path, 0, size) for path in paths]

    def each(self, operation: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return list(map(operation, items))

    @contextmanager
    def create(self, path: str) -> Iterator[BinaryIO]:
        partial = os.path.join(os.path.dirname(path), f".{os.urandom(8).hex()}.partial")
        try:
            with _EagerFile(partial, "x") as raw, io.BufferedWriter(raw) as file:
                yield file
                file.flush()
                raw.sync()
            os.replace(partial, path)
        except BaseException as error:
            if isinstance(error, OSError) and error.filename in (None, partial):
                error.filename = path
            with suppress(OSError):
                os.unlink(partial)
            raise

    def move(self, old: str, new: str) -> None:
        os.replace(old, new)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(path)

    def make_folder(self, folder: str) -> None:
        os.makedirs(folder or ".", exist_ok=True)

    def remove_folder(self, folder: str) -> None:
        with suppress(OSError):
            os.rmdir(folder)

    def sync_folder(self, folder: str) -> None:
        if sys.platform == "win32":
            return
        descriptor = os.open(folder or ".", os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some network mounts cannot.
                raise
        finally:
            os.close(descriptor)

    def free_bytes(self, folder: str) -> int | None:
        import shutil

        usage = shutil.disk_usage(folder or ".")
        return usage.free if usage.total else None  # A mounted bucket reports no size at all.

    @contextmanager
    def lock(self, path: str) -> Iterator[Callable[[], None]]:
        def confirm() -> None:
            if not _is_at(descriptor, path):  # Somebody deleted it, so another run can hold one.
                raise lost(path)

        descriptor = _acquire(path)
        _held_locks.add(descriptor)
        try:
            yield confirm
        finally:
            _held_locks.discard(descriptor)
            _release(descriptor, path)


def _is_absence(error: OSError) -> bool:
    """Return whether an error means no such file. On Windows that includes an invalid name."""
    return error.errno in _NOTHING_THERE or getattr(error, "winerror", 0) == _WINDOWS_INVALID_NAME


def _describe(name: str, path: str) -> Entry | None:
    try:
        status = os.stat(path)
    except OSError as error:
        if not _is_absence(error):
            raise
        return Entry(name, "dead link") if os.path.islink(path) else None
    if stat.S_ISREG(status.st_mode):
        # The change time also moves when a tool puts the old modification time back.
        return Entry(name, "file", status.st_size, hash((status.st_mtime_ns, status.st_ctime_ns)))
    if stat.S_ISDIR(status.st_mode):
        return Entry(name, "folder", 0, status.st_ino and hash((status.st_dev, status.st_ino)))
    return Entry(name, "special file")


class _EagerFile(io.FileIO):
    """A file that syncs in the background as it grows, so the last sync has little to wait for."""

    _unsynced = 0
    _syncer: threading.Thread | None = None
    _failure: OSError | None = None

    def write(self, data: Any, /) -> int:
        count = super().write(data)
        self._unsynced += count
        if self._unsynced >= _SYNC_BYTES and not (self._syncer and self._syncer.is_alive()):
            self._unsynced = 0
            self._syncer = threading.Thread(target=self._sync_quietly)
            self._syncer.start()
        return count

    def sync(self) -> None:
        os.fsync(self.fileno())
        self._join()
        if self._failure:  # The system reports a failed write-back only once.
            raise self._failure

    def close(self) -> None:
        self._join()
        super().close()

    def _join(self) -> None:
        if self._syncer:
            self._syncer.join()

    def _sync_quietly(self) -> None:
        try:
            os.fsync(self.fileno())
        except OSError as error:
            self._failure = error


def _acquire(path: str) -> int:
    """Lock the file; the system lets go when this process dies, however it dies."""
    while True:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        if not _try_lock(descriptor):
            os.close(descriptor)
            raise busy(path)
        # The last holder may have removed the file between our opening and our locking.
        if _is_at(descriptor, path):
            return descriptor
        os.close(descriptor)


def _release(descriptor: int, path: str) -> None:
    """Delete the lock file while it is still locked, so that it cannot be another run's by then."""
    is_refused = False
    try:
        if _is_at(descriptor, path):
            os.unlink(path)
    except OSError as error:
        is_refused = isinstance(error, PermissionError)
    os.close(descriptor)
    if is_refused:  # Windows deletes no open file, and so none that another run has taken.
        with suppress(OSError):
            os.unlink(path)


def _is_at(descriptor: int, path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), os.stat(path))
    except FileNotFoundError:
        return False


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error means a file system without locks, which must stay usable.
        return error.errno not in (errno.EAGAIN, errno.EACCES)
    return True


_held_locks: set[int] = set()


def _drop_inherited_locks() -> None:
    """Close the locks in a forked worker, which must not hold them after its parent has gone."""
    while _held_locks:
        os.close(_held_locks.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_drop_inherited_locks)
