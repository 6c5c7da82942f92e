"""Locks an object store, which has no locks, by an object that its holder keeps rewriting."""

import json
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from recordsmith.storage.base import Store, busy, lost

RENEW_SECONDS = 5.0
EXPIRY_SECONDS = 30.0

_held_here: set[str] = set()


class Lease:
    def __init__(self, url: str, store: Store, put: Callable[[bytes, str], None]) -> None:
        """`put(content, mode)` writes the object; mode 'create' fails if it is there."""
        self._url, self._store, self._put = url, store, put
        self._token = os.urandom(8).hex()
        self._released = threading.Event()

    @contextmanager
    def held(self) -> Iterator[Callable[[], None]]:
        _held_here.add(self._token)
        renewer = threading.Thread(target=self._renew, daemon=True)
        try:
            self._acquire()
            renewer.start()
            yield self._confirm
        finally:
            self._released.set()
            _held_here.discard(self._token)
            if renewer.ident is not None:
                renewer.join()
                with suppress(OSError):  # One left behind expires.
                    if self._is_ours():
                        self._store.delete(self._url)

    def _acquire(self) -> None:
        # Looking first also serves stores that ignore a conditional write.
        holder = self._holder()
        if holder:
            if self._is_alive(holder):
                raise busy(self._url)
            self._store.delete(self._url)
        with suppress(FileExistsError):
            self._put(self._content(), "create")
        if not self._is_ours():
            raise busy(self._url)

    def _confirm(self) -> None:
        """Raise if the lease is no longer ours, as after the machine was suspended."""
        if not self._is_ours():
            raise lost(self._url)

    def _is_ours(self) -> bool:
        return self._holder().get("token") == self._token

    def _is_alive(self, holder: dict[str, object]) -> bool:
        if holder.get("machine") == _machine() and isinstance(pid := holder.get("pid"), int):
            if pid == os.getpid():
                return holder.get("token") in _held_here
            if not _process_exists(pid):
                return False
        # Watching for a renewal needs no agreement between two machines' clocks.
        deadline = time.monotonic() + EXPIRY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(RENEW_SECONDS / 5)
            if (now := self._holder()) != holder:
                return bool(now)
        return False

    def _renew(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(OSError):
                if not self._is_ours():
                    return
                self._put(self._content(), "overwrite")

    def _content(self) -> bytes:
        mark = {"machine": _machine(), "pid": os.getpid(), "token": self._token, "at": time.time()}
        return json.dumps(mark).encode()

    def _holder(self) -> dict[str, object]:
        try:
            return {"token": "unreadable", **json.loads(self._store.read(self._url))}
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError):
            return {"token": "unreadable"}


def _machine() -> str:
    """Return the host name and the PID namespace, since containers may share a host name."""
    try:
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()


def _process_exists(pid: int) -> bool:
    if sys.platform == "win32":  # There, signal 0 is Ctrl-C.
        return True
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True
