"""How Ctrl-C and SIGTERM end a command."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

INTERRUPTED = 130
_TIDY_SECONDS = 10.0


@contextmanager
def signals_interrupt() -> Iterator[None]:
    """A scheduler's SIGTERM ends the command as tidily as Ctrl-C does, and both end it soon."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # Nothing can stop a thread that waits for a dead mount or server. Leaving without the tidying
    # is as safe as being killed.
    deadline = threading.Timer(_TIDY_SECONDS, _leave_at_once)
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        if not received:  # Another would only cut the tidying short.
            received.append(number)
            deadline.start()
            raise KeyboardInterrupt

    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        deadline.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)


def _leave_at_once() -> None:
    click.echo("interrupted", err=True)
    os._exit(INTERRUPTED)
