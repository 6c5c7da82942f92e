"""Starts a worker process, and talks to it through pipes.

`multiprocessing` would import the user's script again in each worker wherever it spawns, and its
workers live on when their parent is killed. These do neither.
"""

import functools
import gc
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any, NoReturn

from recordsmith.errors import MachineError
from recordsmith.progress import Advance
from recordsmith.workers.base import TaskContext, portable

_PIPE_BYTES = 1 << 20


class WorkerProcess:
    def __init__(
        self, pid: int, requests: IO[bytes], replies: IO[bytes], wait: Callable[[], object]
    ) -> None:
        self.pid, self.requests, self.replies, self._wait = pid, requests, replies, wait
        if sys.platform == "linux":
            import fcntl

            for pipe in (requests, replies):
                with suppress(OSError):  # A wider pipe is only faster.
                    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    def call(self, work: Callable[[Any, TaskContext], Any], task: Any, advance: Advance) -> Any:
        with suppress(BrokenPipeError):  # The read below reports it.
            _send(self.requests, (work, task))
        while True:
            try:
                kind, value = pickle.load(self.replies)
            except (EOFError, pickle.UnpicklingError) as error:
                raise MachineError(
                    f"worker process {self.pid} died, perhaps for lack of memory",
                    advice="Run the same command again; if it recurs, use fewer --workers.",
                ) from error
            if kind == "result":
                return value
            if kind == "error":
                raise value
            advance(value)

    def kill(self) -> None:
        with suppress(OSError):
            os.kill(self.pid, getattr(signal, "SIGKILL", signal.SIGTERM))

    def close(self) -> None:
        for release in (self.requests.close, self.replies.close, self._wait):
            with suppress(OSError):
                release()


def start_workers(count: int) -> list[WorkerProcess]:
    workers: list[WorkerProcess] = []
    try:
        for _ in range(count):
            workers.append(_fork(workers) if _can_fork() else _spawn())
    except BaseException:
        for worker in workers:
            worker.kill()
            worker.close()
        raise
    return workers


def _can_fork() -> bool:
    """Return whether forking is safe, which it is only while no other thread could hold a lock."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and multiprocessing.get_start_method(allow_none=True) not in (None, "fork"):
        return False
    try:
        return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False


def _fork(siblings: list[WorkerProcess]) -> WorkerProcess:
    request_out, request_in = os.pipe()
    reply_out, reply_in = os.pipe()
    pid = os.fork()
    if pid == 0:
        try:
            gc.freeze()  # A collection would touch, and so copy, the pages of the parent's objects.
            # A worker learns of its parent's death from its pipe, so nobody else may hold it open.
            inherited = [pipe.fileno() for s in siblings for pipe in (s.requests, s.replies)]
            for descriptor in (request_in, reply_out, *inherited):
                os.close(descriptor)
            _serve(os.fdopen(request_out, "rb"), os.fdopen(reply_in, "wb"))
        finally:
            os._exit(1)
    os.close(request_out)
    os.close(reply_in)
    requests, replies = os.fdopen(request_in, "wb"), os.fdopen(reply_out, "rb")
    return WorkerProcess(pid, requests, replies, lambda: os.waitpid(pid, 0))


def _spawn() -> WorkerProcess:
    import subprocess

    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(os.path.abspath(folder) for folder in sys.path),
        "OPENBLAS_NUM_THREADS": "1",
    }
    # Where fsspec was configured in code, the workers need the same endpoints and keys.
    stores = dict(sys.modules["fsspec.config"].conf) if "fsspec.config" in sys.modules else {}
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"import {__name__} as worker; worker.main()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,  # Ctrl-C is for the parent, also while this one still starts.
    )
    assert process.stdin and process.stdout
    _send(process.stdin, stores)
    return WorkerProcess(process.pid, process.stdin, process.stdout, process.wait)


@functools.cache
def keep_freed_memory() -> None:
    """Stop glibc from returning each batch's buffers to the system, only to fault them in again.

    Freeing one large block raises its thresholds to that size. The block is never touched,
    but a second one would come from the heap and be zeroed, so this happens once in a process.
    """
    bytes(30 << 20)


def main() -> NoReturn:
    keep_freed_memory()
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A stray print must not land among the replies.
    if stores := pickle.load(sys.stdin.buffer):
        import fsspec.config

        fsspec.config.conf.update(stores)
    _serve(sys.stdin.buffer, replies)


def _serve(requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    context = TaskContext(lambda amount: _send(replies, ("advance", amount)))
    try:
        while True:
            work, task = inbox.get()
            try:
                reply = "result", work(task, context)
            except Exception as error:
                reply = "error", portable(error)
            _send(replies, reply)
    finally:
        os._exit(1)


def _listen(requests: IO[bytes], inbox: SimpleQueue[Any]) -> NoReturn:
    """Take in requests, and end the process the moment that the parent is gone."""
    try:
        while True:
            inbox.put(pickle.load(requests))
    finally:
        os._exit(0)


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()
