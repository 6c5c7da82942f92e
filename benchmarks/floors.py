"""The least that a job could take: python -m benchmarks.floors JOB SOURCE [OUTPUT]"""

import hashlib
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


def sha256(output):
    """Reading and hashing a dataset's shards, on all cores."""

    def digest(path):
        with path.open("rb") as file:
            hashlib.file_digest(file, "sha256")

    with ThreadPoolExecutor(os.cpu_count()) as threads:
        list(threads.map(digest, Path(output).parent.glob(f"{Path(output).stem}*.tfrecords*")))


def parse(path):
    json.loads(Path(path).read_bytes())


if __name__ == "__main__":
    started = time.perf_counter()
    {"decode": decode, "copy": copy, "sha256": sha256, "parse": parse}[sys.argv[1]](*sys.argv[2:])
    print(json.dumps({"work_s": time.perf_counter() - started}))
