"""Fuzzes our own parsers with atheris: `python -m tests.fuzz [--seconds N] [TARGET...]`.

A target may raise RecordsmithError and nothing else. An input that breaks this is saved under
build/fuzz; once the parser is fixed, add it to tests/test_fuzz_finds.py.
"""

import argparse
import gzip
import io
import json
import pickle
import subprocess
import sys
import tarfile
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from recordsmith.dataset.manifest import Manifest, Shard, Skipped, Split, parse_manifest
from recordsmith.errors import RecordsmithError
from recordsmith.images.settings import ImageSettings
from recordsmith.schema import writing
from recordsmith.schema.class_file import parse_class_file
from recordsmith.textfile import decode_text
from recordsmith.tfrecord.scanner import Block, Scanner
from tests import support
from tests.tfrecord.helpers import assert_columns_equal_protobuf

CUT = b"|||"
"""Parts one input into several records or files."""


def framing(data):
    """No mutation guesses a checksum, so the first byte can ask for some parts to be framed."""
    mode, parts = data[0] if data else 0, data[1:].split(CUT)
    content = b"".join(support.frame(p) if mode >> n % 4 & 1 else p for n, p in enumerate(parts))
    stored = (content, content, gzip.compress(content), zlib.compress(content))[mode >> 4 & 3]
    for item in Scanner(io.BytesIO(stored).read, len(stored), 1 << 16, 1 << (4 + (mode >> 6) * 4)):
        if isinstance(item, Block):
            for n in range(len(item.starts)):
                framed = item.data[item.starts[n] - 12 : item.ends[n] + 4]
                assert framed == support.frame(item.payload(n))


def examples(data):
    """What the fast path recognises, protobuf reads the same."""
    assert_columns_equal_protobuf(data, data)


def idx(data):
    images, _, labels = data.partition(CUT)
    _read_source({"train-images-idx3-ubyte": images, "train-labels-idx1-ubyte": labels})


def cifar(data):
    """The first byte chooses Python batches, or how binary ones are padded to whole rows."""
    mode, (batch, _, names) = data[0] % 4 if data else 0, data[1:].partition(CUT)
    if mode == 0:
        files = {"data_batch_1": batch.replace(b"PIXELS", bytes(3072)), "batches.meta": names}
    else:
        stride = (1, 3073, 3074)[mode - 1]
        files = {"data_batch_1.bin": batch + bytes(-len(batch) % stride), "batches.meta.txt": names}
    _read_source({name: content for name, content in files.items() if content})


def tar(data):
    _read_source({"a.tar": data}, "/a.tar")


def class_file(data):
    """Each class has a label of its own."""
    rows = parse_class_file(decode_text(data), "classes.txt")
    assert len({row.label for row in rows}) == len(rows)


def _read_source(files, within=""):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            support.put(Path(folder, "source", name), content)
        location, scratch = f"{folder}/source{within}", f"{folder}/scratch"
        source = support.open_source(location, scratch, max_bytes=1 << 20)
        assert len(source.labels) == len(source.items)
        if len(source.items):
            source.items.take(np.array([0, len(source.items) - 1])).contents()


def manifest(data):
    parsed = parse_manifest(data, "out.manifest.json")
    assert parse_manifest(parsed.to_bytes(), "again").to_bytes() == parsed.to_bytes()
    for name in parsed.file_names:
        assert Path("/data", name).resolve().is_relative_to("/data")


def _framing_seeds():
    whole = support.frame(b"one", b"", b"three" * 9)
    contents = (whole, gzip.compress(whole) * 2, zlib.compress(whole), b"a" + CUT + whole + CUT)
    return [bytes([mode]) + content for mode in (0, 5, 0x2F, 0x7A) for content in contents]


def _example_seeds():
    heads = [writing.head_of(n, (2, 1, 3), kind, 5, 6) for n, kind in ((1, "uint8"), (-1, "png"))]
    ours = [writing.framed([(head, b"a.png", b"pixels")])[12:-4] for head in heads]
    return [*ours, support.example({"a": [1, 2], "b": 0.5, "c": [b"x", b""]})]


def _idx_seeds():
    images, labels = support.idx_bytes(np.ones((2, 3, 2))), support.idx_bytes(np.arange(2))
    return [images + CUT + labels, gzip.compress(images) + CUT + gzip.compress(labels)]


def _cifar_seeds():
    batch = {b"data": np.zeros((1, 3072), np.uint8), b"labels": [1]}
    names = pickle.dumps({b"label_names": [b"cat", b"dog"]}, 2)
    pickles = [pickle.dumps(batch, n).replace(bytes(3072), b"PIXELS") for n in (2, 4, 5)]
    binary = [bytes([mode, 1, 1, 7]) + CUT + b"cat\ndog\n" for mode in (1, 2, 3)]
    return binary + [b"\0" + content + CUT + names for content in pickles]


def _tar_seeds():
    parts = [tarfile.TarInfo(name).tobuf() + bytes(1024) for name in ("a/1.png", "b/1.png")]
    return [b"".join(parts), b"".join(map(gzip.compress, parts))]


def _manifest_seeds():
    sound = Manifest(
        classes={0: "cat"},
        splits={"train": Split((Shard("out.tfrecords", 1, 2, "ab"),))},
        extension=".tfrecords",
        compression="none",
        settings=ImageSettings(channels=3, size=(4, 4)),
        conversions={"a": 1},
        skipped=(Skipped("a", "b"),),
        sidecars=("out.index/a.idx",),
    )
    return [json.dumps(sound.to_json(), separators=(",", ":")).encode()]


class Target(NamedTuple):
    parse: Callable[[bytes], None]
    seeds: Callable[[], list[bytes]]

    def attempt(self, data):
        with suppress(RecordsmithError):
            self.parse(data)


TARGETS = {
    "framing": Target(framing, _framing_seeds),
    "example": Target(examples, _example_seeds),
    "idx": Target(idx, _idx_seeds),
    "cifar": Target(cifar, _cifar_seeds),
    "tar": Target(tar, _tar_seeds),
    "class-file": Target(class_file, lambda: [b"class\ncat\ndog", b"0:cat\n1:dog\n"]),
    "manifest": Target(manifest, _manifest_seeds),
}

# atheris runs one target a process, and measures only the modules that are imported after it.
_RUNNER = """
import sys, atheris
with atheris.instrument_imports(include=["recordsmith"]):
    import recordsmith.sources.formats.folders, recordsmith.sources.formats.idx
    import recordsmith.sources.formats.table
    import recordsmith.sources.tree.archives, recordsmith.tfrecord.resync
    from tests.fuzz import TARGETS
attempt = TARGETS[sys.argv.pop(1)].attempt
atheris.Setup(sys.argv, lambda data: attempt(data))
atheris.Fuzz()
"""


def fuzz(name, seconds):
    """Returns whether nothing was found."""
    folder = support.PROJECT / "build" / "fuzz" / name
    for number, seed in enumerate(TARGETS[name].seeds()):
        support.put(folder / "corpus" / f"seed-{number}", seed)
    flags = [f"-max_total_time={seconds}", "-timeout=20", f"-artifact_prefix={folder}/"]
    command = [sys.executable, "-c", _RUNNER, name, *flags, str(folder / "corpus")]
    done = subprocess.run(command, cwd=support.PROJECT, capture_output=True, text=True)
    last_line = done.stderr.splitlines()[-1:]
    print(f"{name}:", *([done.stdout, done.stderr[-2000:]] if done.returncode else last_line))
    return done.returncode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=int, default=120, help="for each target")
    arguments = parser.parse_args()
    if unknown := set(arguments.targets) - set(TARGETS):
        parser.error(f"no such target: {', '.join(sorted(unknown))}")
    outcomes = [fuzz(name, arguments.seconds) for name in arguments.targets or TARGETS]
    sys.exit(0 if all(outcomes) else 1)


if __name__ == "__main__":
    main()
