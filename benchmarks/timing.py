"""Running one process, and measuring it. Imports nothing large: a child starts at our own size."""

import compileall
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

RECORDSMITH = [sys.executable, "-m", "recordsmith"]


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    """User and system time, with that of the workers."""
    megabytes: float
    """The peak of the largest process."""
    answer: dict

    @property
    def work(self):
        """Without the imports, where the job says how long that was."""
        return self.answer.get("work_s", self.seconds)


def module(name, *arguments):
    return [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]


def timed(command, code=None):
    """`code` is a folder from which to import recordsmith, in place of the installed one."""
    environment = {**os.environ, "PYTHONPATH": str(code)} if code else None
    os.sync()  # An earlier job's unwritten data must not be charged to this one.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=environment
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        text = output.read()
        if process.returncode:
            sys.exit(f"{command} failed:\n{(text[-2000:] + errors.read()).decode()}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    answer = json.loads(text) if text.startswith(b"{") else {}
    return Run(seconds, usage.ru_utime + usage.ru_stime, megabytes, answer)


def generated(kind, folder, *arguments):
    if not folder.exists():
        print(f"making {folder}", file=sys.stderr)
        subprocess.run(module("inputs", kind, folder, *arguments), check=True)
    return folder


def compile_recordsmith(code=None):
    """An installed package has its byte code; a checkout may not."""
    folder = code or Path(importlib.util.find_spec("recordsmith").origin).parent
    compileall.compile_dir(folder, quiet=1)


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles):
    print_row(*titles)
    print("|---" * len(titles) + "|")
