"""The least that a job could take: python -m benchmarks.floors JOB SOURCE [OUTPUT]"""

import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import simplejpeg


def decode(source):
    """Reading and decoding alone, on all cores."""

    def decode_all(paths):
        for path in paths:
            simplejpeg.decode_jpeg(path.read_bytes())

    paths, cores = sorted(Path(source).glob("*/*")), os.cpu_count()
    with ThreadPoolExecutor(cores) as threads:
        list(threads.map(decode_all, (paths[core::cores] for core in range(cores))))


def copy(source, output):
    with open(output, "wb") as target:
        for path in Path(source).glob("*.bin"):
            with path.open("rb") as batch:
                shutil.copyfileobj(batch, target, 1 << 20)
        target.flush()
        os.fsync(target.fileno())


if __name__ == "__main__":
    started = time.perf_counter()
    {"decode": decode, "copy": copy}[sys.argv[1]](*sys.argv[2:])
    print(json.dumps({"work_s": time.perf_counter() - started}))
