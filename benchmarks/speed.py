"""recordsmith against tuned TensorFlow recipes, against the floor of each job, or another commit.

make bench ARGS="--runs 5 --photos FOLDER --cifar FOLDER --only cifar"
make bench ARGS="--against COMMIT --only verifying --rows CIFAR"
"""

import argparse
import math
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import commits
from benchmarks.timing import (
    RECORDSMITH,
    compile_recordsmith,
    generated,
    module,
    print_header,
    print_row,
    timed,
)


class Job(NamedTuple):
    title: str
    ours: list
    peer_title: str
    peer: list
    check: Callable[[dict, dict], str] = lambda ours, theirs: ""
    """Stops the run unless both sides produced the same; says how alike they are."""


class Bench:
    """The jobs, in groups that share an input. The inputs are made when first needed."""

    def __init__(self, work, photos, cifar, old_code=None):
        self.work, self.out = work, work / "out"
        self._photos, self._cifar = photos, cifar
        self._old_code, self._packed = old_code, set()

    def photo_folder(self):
        return self._photos or generated("photos", self.work / "photos")

    def cifar_folder(self):
        return self._cifar or generated("cifar", self.work / "cifar")

    def pack(self, source, *options, name="ours.tfrecords"):
        return [*RECORDSMITH, "pack", source, self.out / name, "--json", *options]

    def packed(self, name, source, *options):
        """Where two commits are compared, the other one packs, so that both can read it."""
        output = self.work / "packed" / f"{name}.tfrecords"
        if name not in self._packed:
            timed([*RECORDSMITH, "pack", source, output, "--overwrite", *options], self._old_code)
            self._packed.add(name)
        return output

    def packed_cifar(self):
        return self.packed("cifar", self.cifar_folder())

    def packed_jpegs(self):
        return self.packed("jpegs", self.photo_folder(), "--encoding", "original")

    def script_written(self):
        theirs = self.work / "packed" / "theirs.tfrecords"
        theirs.parent.mkdir(parents=True, exist_ok=True)
        timed(module("peers", "pack_cifar", self.cifar_folder(), theirs, "new"))
        Path(f"{theirs}.json").unlink()  # A recipe's glob would take it for a shard.
        return theirs

    def against_tfdata(self, title, source, kind, tolerance, *options, gzip=False):
        suffix = ".tfrecords.gz" if gzip else ".tfrecords"
        theirs = self.out / f"theirs{suffix}"
        peer = module("peers", "pack_files", source, theirs, kind, "GZIP" if gzip else "")
        ours = self.pack(source, *options, name=f"ours{suffix}")
        return Job(title, ours, "tf.data", peer, self.same_records(suffix, tolerance))

    def same_records(self, suffix, tolerance):
        def check(ours, theirs):
            command = module(
                "agreement", self.out / f"ours*{suffix}*", self.out / f"theirs{suffix}"
            )
            done = subprocess.run(command, capture_output=True, text=True)
            require(
                done.returncode == 0 and int(done.stdout) <= tolerance, done.stdout + done.stderr
            )
            return f"pixels within {int(done.stdout)}" if int(done.stdout) else "same records"

        return check

    def verify(self, title, output, *options, recipe="verify"):
        ours = [*RECORDSMITH, "verify", output, "--json", "--max-leakage", "100%", *options]
        peer = module("peers", recipe, output.with_name(f"{output.stem}*.tfrecords*"))
        return Job(title, ours, "tf.data", peer, same_statistics)

    def photos(self):
        source, resize = self.photo_folder(), ("--size", 224)
        default, decoding = (
            self.pack(source, *resize, name="default/"),
            module("floors", "decode", source),
        )
        yield self.against_tfdata("pack photographs, `--size 224`", source, "jpeg", 2, *resize)
        yield Job("the same", self.pack(source, *resize), "decoding alone", decoding)
        yield Job(
            "the same, `--shards 1`",
            self.pack(source, *resize, "--shards", 1),
            "our default",
            default,
        )
        original = self.pack(source, "--encoding", "original")
        yield Job("pack photographs, `--encoding original`", original, "decoding alone", decoding)

    def cifar(self):
        source, theirs = self.cifar_folder(), self.out / "theirs.tfrecords"
        ours, same = self.pack(source), self.same_records(".tfrecords", 0)
        usual, refilled = (
            module("peers", "pack_cifar", source, theirs, s) for s in ("new", "refilled")
        )
        yield Job("pack CIFAR", ours, "NumPy, an Example a row", usual, same)
        yield Job("the same", ours, "NumPy, one Example refilled", refilled, same)
        yield Job("the same", ours, "copy and sync", module("floors", "copy", source, theirs))

    def samples(self):
        source, same = self.cifar_folder(), self.same_records(".tfrecords", 0)
        ours = module("peers", "pack_loop_ours", source, self.out / "ours.tfrecords")
        peer = module("peers", "pack_loop", source, self.out / "theirs.tfrecords")
        yield Job("pack CIFAR from a generator", ours, "NumPy, an Example a row", peer, same)

    def arrays(self):
        batches = self.cifar_folder()
        folder = generated(
            "arrays", self.work / f"arrays-{'given' if self._cifar else 'drawn'}", batches
        )
        peer = self.pack(batches, name="theirs.tfrecords")
        for title, name in (
            ("pack CIFAR as `.npz`", "plain"),
            ("the same, compressed", "compressed"),
        ):
            yield Job(
                title,
                self.pack(folder / f"{name}.npz"),
                "our pack of the batches",
                peer,
                same_counts,
            )

    def records(self):
        theirs = self.script_written()
        peer = module("peers", "reshard", theirs, self.out / "theirs")
        ours = self.pack(theirs, "--shards", 8)
        yield Job("reshard CIFAR that a script wrote", ours, "tf.data", peer, same_number)

    def boxes(self):
        tag = "given" if self._photos else "drawn"
        return self.with_boxes("the photographs", self.photo_folder(), f"boxes-{tag}")

    def large_boxes(self):
        """Boxes cost the same on any picture, so their share depends on its size."""
        large = generated("photos", self.work / "photos-480x640", "480x640")
        return self.with_boxes("pictures of 480×640", large, "boxes-480x640")

    def with_boxes(self, title, photos, name):
        folder = generated("boxes", self.work / name, photos)
        peer = self.pack(photos, "--encoding", "original", name="theirs.tfrecords")
        for kind in ("coco", "voc", "yolo", "csv"):
            ours, against = self.pack(folder / kind), "our `--encoding original`"
            yield Job(f"pack {title} with boxes, {kind}", ours, against, peer, same_number)

    def masks(self):
        tag = "given" if self._photos else "drawn"
        folder = generated("masks", self.work / f"masks-{tag}", self.photo_folder())
        for kind, size in ("palette", ()), ("colour", ()), ("colour", ("--size", "224")):
            options = size or ("--encoding", "original")
            title = f"pack photographs with {kind} masks, `{' '.join(options)}`"
            images = folder / kind / "images"
            peer = self.pack(f"test={images}", *options, name="theirs.tfrecords")
            ours = self.pack(folder / kind, *options)
            yield Job(title, ours, "our pack without masks", peer, same_number)

    def grouping(self):
        for title, source, options in (
            ("photographs", self.photo_folder(), ("--size", 224, "--split", "val=10%")),
            ("CIFAR", self.cifar_folder(), ("--split", "val=10%")),
        ):
            peer = self.pack(source, *options, "--no-group-similar", name="theirs.tfrecords")
            ours = self.pack(source, *options, "--group-similar")  # 0.2.0 groups only if asked.
            against = "our `--no-group-similar`"
            yield Job(f"pack {title} with `--split`", ours, against, peer, same_number)

    def coco(self):
        """A file of the real one's size: 118,000 images and 860,000 polygons."""
        folder = generated("large_coco", self.work / "large-coco")
        peer = module("floors", "parse", folder / "instances_train2017.json")
        yield Job(
            "list a COCO file of 461 MB", self.pack(folder, "--dry-run"), "`json.loads`", peer
        )

    def verifying(self):
        photos = self.packed("photos", self.photo_folder(), "--size", 224)
        for title, output in ("the photographs", photos), ("CIFAR", self.packed_cifar()):
            job = self.verify(f"verify {title}", output)
            yield job
            yield Job("the same", job.ours, "SHA-256 alone", module("floors", "sha256", output))
        theirs = self.script_written()
        yield self.verify("verify CIFAR that a script wrote", theirs, "--shape", "32x32x3")
        pngs = self.packed("pngs", self.cifar_folder(), "--encoding", "png")
        yield self.verify("verify CIFAR as PNG files", pngs, recipe="verify_files")
        jpegs = self.packed_jpegs()
        files = self.verify("verify the photographs as JPEG files", jpegs, recipe="verify_files")
        yield files
        decoding = module("floors", "decode", self.photo_folder())
        yield Job("the same", files.ours, "decoding alone", decoding)

    def loading(self):
        output = self.packed_cifar()
        peer = module("peers", "load", output.with_name("cifar-train.tfrecords*"))
        yield Job(
            "an augmented CIFAR epoch",
            module("peers", "load_ours", output),
            "tf.data",
            peer,
            same_epoch,
        )
        jpegs = self.packed_jpegs()
        yield Job(
            'an epoch of the photographs, `augment="imagenet"`',
            module("peers", "load_photos_ours", jpegs),
            "tf.data",
            module("peers", "load_photos", jpegs.with_name("jpegs.tfrecords*")),
            same_labels,
        )

    def deep(self):
        for title, output in (
            ("the JPEG files", self.packed_jpegs()),
            ("CIFAR", self.packed_cifar()),
        ):
            plain = self.verify("", output).ours
            yield Job(f"`verify --deep`, {title}", [*plain, "--deep"], "our plain `verify`", plain)

    def starting(self):
        empty = "starting Python", [sys.executable, "-c", "pass"]
        yield Job("`--help`", [*RECORDSMITH, "--help"], *empty)
        yield Job(
            "`inspect` with a manifest", [*RECORDSMITH, "inspect", self.packed_cifar()], *empty
        )

    def others(self):
        tag = "given" if self._photos or self._cifar else "drawn"
        photos, resize = self.photo_folder(), ("--size", 224)
        pngs = generated("small_pngs", self.work / f"pngs-{tag}", self.cifar_folder())
        large = generated("large_photos", self.work / f"large-{tag}", photos)
        yield self.against_tfdata("pack 50,000 PNG files of 32×32", pngs, "png", 0)
        yield self.against_tfdata(
            "pack 100 JPEGs of 12 megapixels, `--size 224`", large, "large", 2, *resize
        )
        yield self.against_tfdata(
            "pack photographs, `--size 224`, gzip", photos, "jpeg", 2, *resize, gzip=True
        )


_TOLERANCE = 6e-3
"""Of a mean or a deviation. The recipe decodes JPEG with TensorFlow's quick transform,
which is about one level darker."""
GROUPS = (
    "photos",
    "cifar",
    "samples",
    "arrays",
    "records",
    "boxes",
    "large_boxes",
    "masks",
    "grouping",
    "coco",
    "verifying",
    "deep",
    "loading",
    "starting",
    "others",
)


def require(condition, details):
    if not condition:
        sys.exit(f"the two sides disagree: {details}")


def same_statistics(ours, theirs):
    require([row["records"] for row in ours["classes"]] == theirs["counts"], "class counts")
    for key in ("mean", "std"):
        pairs = zip(ours["pixels"][key], theirs[key], strict=True)
        require(all(math.isclose(a, b, abs_tol=_TOLERANCE) for a, b in pairs), key)
    return "same statistics"


def same_labels(ours, theirs):
    require(ours["counts"] == theirs["counts"], "class counts")
    return "same labels"


def same_counts(ours, theirs):
    counts = ([split["records"] for split in side["splits"].values()] for side in (ours, theirs))
    require(next(counts) == next(counts), "records in each split")
    return "same counts"


def same_number(ours, theirs):
    require(ours["records"] == theirs["records"], (ours, theirs))
    return "as many records"


def same_epoch(ours, theirs):
    require(math.isclose(ours["std"], theirs["std"], abs_tol=0.01), "standardization")
    return same_labels(ours, theirs)


def compare(job, out, runs):
    """The two sides take turns, so that both meet the same noise. The first turn only warms up."""
    turns = []
    for _ in range(1 + runs):
        shutil.rmtree(out, ignore_errors=True)
        out.mkdir(parents=True)
        turns.append((timed(job.ours), timed(job.peer)))
    agreement = job.check(*(run.answer for run in turns[-1]))
    ours, theirs = zip(*turns[1:], strict=True)
    our_work, our_whole, their_work, their_whole = (
        median(getattr(run, key) for run in side)
        for side in (ours, theirs)
        for key in ("work", "seconds")
    )
    memory = (f"{max(run.megabytes for run in side):.0f}" for side in (ours, theirs))
    ratios = f"**{their_work / our_work:.2f}×**", f"{their_whole / our_whole:.2f}×"
    times = f"{our_work:.2f}", job.peer_title, f"{their_work:.2f}"
    print_row(job.title, *times, *ratios, " / ".join(memory), agreement)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--photos", type=Path, help="class folders of JPEG files")
    parser.add_argument("--cifar", type=Path, help="a folder of CIFAR-10 binary batches")
    parser.add_argument("--work", type=Path, default=Path("build/bench"))
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=GROUPS)
    parser.add_argument("--rows", default="", help="a regular expression for the jobs' titles")
    parser.add_argument("--against", metavar="COMMIT", help="compare with this commit's code")
    arguments = parser.parse_args()
    compile_recordsmith()
    old_code = arguments.against and commits.code_of(arguments.against, arguments.work)
    bench = Bench(arguments.work, arguments.photos, arguments.cifar, old_code)
    all_jobs = (job for group in arguments.only for job in getattr(bench, group)())
    jobs = (job for job in all_jobs if re.search(arguments.rows, job.title))
    if old_code:
        commits.compare_all(jobs, old_code, bench.out, arguments.runs)
        return
    print_header(
        "Job", "Ours, s", "Against", "Theirs, s", "Ratio", "Whole processes", "Peak MB", "Check"
    )
    for job in jobs:
        compare(job, bench.out, arguments.runs)


if __name__ == "__main__":
    main()
