"""Ends a command tidily on Ctrl-C and SIGTERM."""

import _thread
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import contextmanager

import click

from recordsmith.errors import RecordsmithError

INTERRUPTED = 130
_TIDY_SECONDS = 10.0
_REPEAT_SECONDS = 0.02


class _Interrupt(KeyboardInterrupt):
    """An interrupt that allows a weak reference, which the built-in exception does not."""


class _Handler:
    """Keeps one interrupt on its way, from the first signal until the command has ended.

    The exception is raised in whatever code is running. A finalizer or a bare `except` drops it,
    and then it is raised again.
    """

    def __init__(self) -> None:
        self.has_signal = False
        self._raised: weakref.WeakSet[_Interrupt] = weakref.WeakSet()
        self._has_ended = False
        self._lock = threading.Lock()

    def __call__(self, number: int, frame: object) -> None:
        if not self._raised:  # Another would only cut the tidying short.
            raise self._interrupt(number)

    def end(self) -> None:
        with self._lock:  # No repeat may reach the handler that comes after this one.
            self._has_ended = True

    def _interrupt(self, number: int) -> _Interrupt:
        interrupt = _Interrupt()
        self._raised.add(interrupt)
        if not self.has_signal:
            self.has_signal = True
            threading.Thread(target=self._insist, args=(number,), daemon=True).start()
        return interrupt

    def _insist(self, number: int) -> None:
        deadline = time.monotonic() + _TIDY_SECONDS
        while time.monotonic() < deadline:
            time.sleep(_REPEAT_SECONDS)
            with self._lock:
                if self._has_ended:
                    return
                _thread.interrupt_main(signal.Signals(number))
        # Nothing can stop a thread that waits for a dead mount or server. Leaving without the
        # tidying is as safe as being killed.
        click.echo("interrupted", err=True)
        os._exit(INTERRUPTED)


@contextmanager
def signals_interrupt() -> Iterator[None]:
    """Make SIGTERM end the command as tidily as Ctrl-C does, and make both end it soon."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = _Handler()
    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in heeded}
    try:
        with _dropped_interrupts_unreported():
            yield
    except Exception as error:
        # Code that is cut off at any line, such as a lock's, can fail with an error of its own.
        if handler.has_signal and not isinstance(error, RecordsmithError):
            raise KeyboardInterrupt from error
        raise
    finally:
        handler.end()
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def _dropped_interrupts_unreported() -> Iterator[None]:
    """Silence the traceback that Python prints when a finalizer drops one of our interrupts."""
    report = sys.unraisablehook

    def report_others(dropped: "sys.UnraisableHookArgs") -> None:
        if dropped.exc_type is not _Interrupt:
            report(dropped)

    sys.unraisablehook = report_others
    try:
        yield
    finally:
        sys.unraisablehook = report
