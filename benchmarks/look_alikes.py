"""How the time and memory of `verify --deep` grow with the number of pictures.

make bench-look-alikes ARGS="--counts 10000 100000"
"""

import argparse
import struct
import sys
from pathlib import Path

from benchmarks.timing import (
    RECORDSMITH,
    compile_recordsmith,
    module,
    print_header,
    print_row,
    timed,
)

MOST_GROWTH = 2
BASE_MEGABYTES, BYTES_A_RECORD = 200, 600
DEEP = "--deep", "--max-leakage", "100%"


def verify(dataset, *options):
    return timed([*RECORDSMITH, "verify", dataset, "--json", *options])


def packed(source, *options):
    out = source.with_name(f"{source.name}-packed")
    if not (out / "dataset.manifest.json").exists():
        timed([*RECORDSMITH, "pack", source, f"{out}/", "--quiet", "--overwrite", *options])
    return out


def draw(folder, count, side, channels):
    """An IDX pair of clouds, whose waves weaken with their frequency as a photograph's do."""
    import numpy as np  # Not in the parent, whose size would count towards each child's peak.

    random, waves = np.random.default_rng(0), np.arange(side)
    basis = np.cos(np.pi * np.outer(waves + 0.5, waves) / side)
    strengths = 30 / (1 + np.hypot(waves, waves[:, None]))
    folder.mkdir(parents=True, exist_ok=True)
    labels = random.integers(10, size=count, dtype=np.uint8).tobytes()
    (folder / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels)
    with (folder / "train-images-idx4-ubyte").open("wb") as file:
        file.write(struct.pack(">5I", 0x804, count, side, side, channels))
        for start in range(0, count, 1000):
            spectra = strengths * random.standard_normal((min(1000, count - start), side, side))
            grey = (128 + basis @ spectra @ basis.T).clip(0, 255).astype(np.uint8)
            file.write(grey.repeat(channels).tobytes())


def distinct(work, *shape):
    folder = work / "-".join(map(str, ("distinct", *shape)))
    if not (folder / "train-images-idx4-ubyte").exists():
        timed(module("look_alikes", "--work", folder, "--draw", *shape))
    return packed(folder)


def growth(work, counts):
    print_header("Records", "Seconds", "µs a record", "Growth", "Peak MB", "Allowed MB")
    first = None
    for count in counts:
        run = verify(distinct(work, count, 16, 1), *DEEP)
        each, allowed = run.seconds / count * 1e6, BASE_MEGABYTES + count * BYTES_A_RECORD / 1e6
        first = first or each
        cells = f"{run.seconds:.1f}", f"{each:.0f}", f"{each / first:.2f}×"
        print_row(f"{count:,}", *cells, f"{run.megabytes:.0f}", f"{allowed:.0f}")
        if each > MOST_GROWTH * first or run.megabytes > allowed:
            yield f"{count:,} records"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    parser.add_argument("--draw", type=int, nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.draw:
        draw(arguments.work, *arguments.draw)
        return
    compile_recordsmith()
    if misses := [*growth(arguments.work, arguments.counts)]:
        sys.exit(f"over the limits: {', '.join(misses)}")


if __name__ == "__main__":
    main()
