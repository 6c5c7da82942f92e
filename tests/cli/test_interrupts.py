"""A signal can arrive anywhere, also in code that drops or replaces the exception it causes."""

import textwrap

import pytest

from tests.support import run_python

PROGRAM = """
import signal, time, weakref
from recordsmith.cli.running import command

signal.signal(signal.SIGINT, signal.default_int_handler)

def arrive(*unused):
    signal.raise_signal(signal.{name})

class Plain:
    pass

class Finalized:
    __del__ = arrive

class Faulty:
    def __del__(self):
        raise ValueError("another fault")

def generator():
    try:
        yield
    finally:
        arrive()

@command("")
def work(console):
    try:
{body}
        while True:
            time.sleep(0.01)
    finally:
        # Neither a second signal nor a repeat of the first may cut this short.
        arrive()
        time.sleep(0.2)
        print("tidied")

work()
"""
PLACES = {
    "plain code": "arrive()",
    "__del__": "Finalized()",
    "two finalizers": "Finalized(); Finalized()",
    "a weak reference's callback": "reference = weakref.ref(Plain(), arrive)",
    "an abandoned generator": "next(generator())",
    "a bare except": "try: arrive()\nexcept: pass",
    "a handler that raises another error": "try: arrive()\nexcept: raise RuntimeError('a lock')",
}


def interrupted(body, name="SIGINT"):
    program = PROGRAM.format(name=name, body=textwrap.indent(body, " " * 8))
    return run_python("-c", program)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
@pytest.mark.parametrize("place", PLACES)
def test_the_command_tidies_up_and_ends_wherever_the_signal_arrives(place, name):
    assert interrupted(PLACES[place], name) == (130, "tidied\n", "interrupted\n")


def test_a_finalizers_own_fault_is_still_shown():
    code, _, err = interrupted("Faulty(); arrive()")
    assert code == 130 and "ValueError: another fault" in err
