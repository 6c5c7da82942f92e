"""Times the jobs with this checkout's code and with another commit's, as whole processes."""

import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from benchmarks.timing import RECORDSMITH, compile_recordsmith, print_header, print_row, timed

REPOSITORY = Path(__file__).resolve().parent.parent


def code_of(commit, work):
    """Unpack the commit's `src` folder and return its path. It runs on today's dependencies."""
    name = _git("rev-parse", "--verify", f"{commit}^{{commit}}").decode().strip()
    folder = work.resolve() / "commits" / name
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-x", "-C", folder], input=_git("archive", name, "src"), check=True)
    compile_recordsmith(folder / "src")
    return folder / "src"


def _git(*arguments):
    return subprocess.check_output(["git", "-C", REPOSITORY, *arguments])


def compare_all(jobs, old_code, out, runs):
    print_header(
        *("Job", "Then, s", "Now, s", "Ratio", "CPU then, s", "CPU now, s", "CPU ratio"),
        *("Peak MB", "Now, over our own"),
    )
    previous = None
    for job in jobs:
        if job.ours != previous:  # A job with several peers comes once for each.
            try:
                _compare(job, old_code, out, runs)
            except SystemExit as failure:  # The other commit may lack what the job needs.
                print(failure, file=sys.stderr)
                print_row(job.title, "failed")
        previous = job.ours


def _compare(job, old_code, out, runs):
    """Where the job's peer is a command of ours, that takes turns too."""
    new_code = REPOSITORY / "src"
    sides = [(job.ours, old_code), (job.ours, new_code)]
    if job.peer[: len(RECORDSMITH)] == RECORDSMITH:
        sides.append((job.peer, new_code))
    then, now, *own = _take_turns(sides, out, runs)
    cells = []
    for key in ("seconds", "cpu_seconds"):
        before, after = _median(then, key), _median(now, key)
        cells += f"{before:.2f}", f"{after:.2f}", f"**{before / after:.2f}×**"
    memory = " / ".join(f"{max(run.megabytes for run in side):.0f}" for side in (then, now))
    print_row(job.title, *cells, memory, _cost(now, own[0], job.peer_title) if own else "")


def _take_turns(sides, out, runs):
    """Return each side's runs. Every other round goes backwards, so that no side always leads."""
    results = [[] for _ in sides]
    turns = list(zip(sides, results, strict=True))
    for _ in range(runs):
        for (command, code), result in turns:
            shutil.rmtree(out, ignore_errors=True)
            out.mkdir(parents=True)
            result.append(timed(command, code))
        turns.reverse()
    return results


def _cost(ours, base, title):
    wall, cpu = (_median(ours, key) / _median(base, key) for key in ("seconds", "cpu_seconds"))
    return f"{wall:.2f}× {title} (CPU {cpu:.2f}×)"


def _median(runs, key):
    return median(getattr(run, key) for run in runs)
