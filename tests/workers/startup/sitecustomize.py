"""Runs first in every process that a test starts through `tests.workers.processes`."""

import os
import signal
import socket
import sys
import time

GATE = os.environ["TEST_GATE"]


def wait_at_gate(path):
    """A process that opens the file named in the gate file stays there until the gate is gone."""
    if not (isinstance(path, str) and path.endswith(".png")):
        return
    try:
        with open(GATE) as gate:
            if not path.endswith(gate.read()):
                return
    except FileNotFoundError:
        return
    open(f"{GATE}.{os.getpid()}", "w").close()
    while os.path.exists(GATE):
        time.sleep(0.01)


def audit(event, arguments):
    if event == "open":
        wait_at_gate(arguments[0])
    elif event in ("socket.bind", "socket.connect") and arguments[0].family != socket.AF_UNIX:
        assert arguments[1][0] in ("127.0.0.1", "::1"), f"not loopback: {arguments[1]}"


sys.addaudithook(audit)
# A test run that a script put in the background hands down an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
if os.environ.get("TEST_START") == "spawn":
    import multiprocessing

    multiprocessing.set_start_method("spawn")
