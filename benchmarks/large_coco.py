"""Lists a COCO file of the real one's size, and fails beyond a minute or a gigabyte.

make bench-large-coco
"""

import sys
from pathlib import Path

from benchmarks.timing import RECORDSMITH, generated, print_header, print_row, timed

MOST_SECONDS, MOST_MEGABYTES = 60, 1000


def main():
    work = Path(sys.argv[1] if sys.argv[1:] else "build/bench")
    folder = generated("large_coco", work / "large-coco")
    run = timed(
        [*RECORDSMITH, "pack", folder, f"{work}/out/", "--dry-run", "--overwrite", "--json"]
    )
    size = (folder / "instances_train2017.json").stat().st_size / 1e6
    print_header("Images", "JSON, MB", "Seconds", "Peak MB")
    print_row(
        f"{run.answer['records']:,}", *(f"{n:.0f}" for n in (size, run.seconds, run.megabytes))
    )
    if run.seconds > MOST_SECONDS or run.megabytes > MOST_MEGABYTES:
        sys.exit(f"more than {MOST_SECONDS} s or {MOST_MEGABYTES} MB")


if __name__ == "__main__":
    main()
