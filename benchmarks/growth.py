"""How time, memory and disk grow from 100,000 small image files to 1,000,000.

make bench-growth ARGS="--counts 100000 1000000"
"""

import argparse
import os
import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path
from statistics import median

from benchmarks.timing import (
    RECORDSMITH,
    compile_recordsmith,
    generated,
    print_header,
    print_row,
    timed,
)

MOST_GROWTH = 1.2
BASE_MEGABYTES, BYTES_A_RECORD = 200, 300


def folder_bytes(folder):
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += os.path.getsize(os.path.join(parent, name))
    return total


def uncache(folder):
    """A small source would stay in the page cache where a large one does not, and so seem quick."""
    if not hasattr(os, "posix_fadvise"):
        return
    os.sync()
    for parent, _, names in os.walk(folder):
        for name in names:
            with open(os.path.join(parent, name), "rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def pack(source, out):
    """The run, and the most disk that it used, over the size of its output."""
    shutil.rmtree(out, ignore_errors=True)
    uncache(source)
    sizes, done = [], threading.Event()

    def watch():
        while not done.wait(0.25):
            sizes.append(folder_bytes(out))

    threading.Thread(target=watch, daemon=True).start()
    run = timed([*RECORDSMITH, "pack", source, f"{out}/", "--quiet"])
    done.set()
    return run, max([*sizes, folder_bytes(out)]) / folder_bytes(out)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    arguments = parser.parse_args()
    compile_recordsmith()
    out, first, misses = arguments.work / "out", {}, []
    print_header(
        "Job", "Records", "Seconds", "µs a record", "Growth", "Peak MB", "Allowed MB", "Peak disk"
    )
    for count in arguments.counts:
        source = generated("tiny_files", arguments.work / f"tiny-{count}", count)
        packs, disks = zip(*(pack(source, out) for _ in range(arguments.runs)), strict=True)
        verify = [*RECORDSMITH, "verify", out, "--quiet", "--strict", "--expect-records", count]
        for job, runs in (("pack", packs), ("verify", [timed(verify) for _ in packs])):
            seconds, peak = median(run.seconds for run in runs), max(run.megabytes for run in runs)
            each = seconds / count * 1e6
            growth, allowed = (
                each / first.setdefault(job, each),
                BASE_MEGABYTES + count * BYTES_A_RECORD / 1e6,
            )
            disk = f"{max(disks):.2f}× the output" if job == "pack" else ""
            print_row(
                job,
                f"{count:,}",
                f"{seconds:.1f}",
                f"{each:.1f}",
                f"{growth:.2f}×",
                f"{peak:.0f}",
                f"{allowed:.0f}",
                disk,
            )
            misses += [f"{job} of {count:,}"] * (growth > MOST_GROWTH or peak > allowed)
    if misses:
        sys.exit(f"over the limits: {', '.join(misses)}")


if __name__ == "__main__":
    main()
