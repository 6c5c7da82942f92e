"""Inputs that promise more than the machine has are refused without spending it."""

import gzip
import os
import shutil
import struct
import sys
import tarfile
import tempfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.support import (
    frame,
    idx_bytes,
    image_bytes,
    masked_crc,
    noise,
    put,
    raw_example,
    records,
    run_apart,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")

MEBIBYTE = bytes(1 << 20)


def run_limited(*arguments):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))

    outcome = run_apart(*arguments, "--workers", 2, preexec_fn=limit)
    assert "out of memory" not in outcome.err and "fault in recordsmith" not in outcome.err
    return outcome


def assert_refused(outcome, *words):
    assert outcome.code == 1, outcome
    assert all(word in outcome.out + outcome.err for word in words), outcome


def deflated(head, mebibytes):
    """A deflate stream of `head` and then zeros, which is made without compressing them all."""
    stream = zlib.compressobj(9, wbits=-15)
    start = stream.compress(head) + stream.flush(zlib.Z_FULL_FLUSH)
    zeros = stream.compress(MEBIBYTE) + stream.flush(zlib.Z_FULL_FLUSH)
    return start + zeros * mebibytes + stream.flush()


def endless_gzip(head):
    return gzip.compress(b"")[:10] + deflated(head, 8192)


def header(length):
    packed = struct.pack("<Q", length)
    return packed + masked_crc(packed)


def test_a_tiny_png_that_declares_a_huge_size(tree):
    content = bytearray(image_bytes(noise(0)))
    content[16:24] = struct.pack(">II", 60_000, 60_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    put("images/cat/huge.png", content)
    assert_refused(run_limited("pack", "images", "out"), "cat/huge.png", "--max-pixels")


@pytest.mark.parametrize("length", [2**30 + 1, 2**63])
def test_a_header_that_declares_a_huge_record(length):
    put("a.tfrecords", frame(raw_example(noise(0), 0)) + header(length) + bytes(100))
    assert_refused(run_limited("verify", "a.tfrecords"), "--max-bytes")


def test_a_header_that_declares_more_than_its_file_holds():
    put("a.tfrecords", frame(raw_example(noise(0), 0)) + header(2**30) + bytes(100))
    assert_refused(run_limited("verify", "a.tfrecords"), "truncated")


@pytest.mark.parametrize(
    ("head", "word"),
    [(b"", "not-tfrecord"), (header(2**33), "--max-bytes")],
    ids=["zeros", "record"],
)
def test_a_gzip_shard_that_inflates_without_end(head, word):
    put("a.tfrecords.gz", endless_gzip(head))
    # The search for a next record goes as far as --max-bytes.
    assert_refused(run_limited("verify", "a.tfrecords.gz", "--max-bytes", "32MiB"), word)


def test_a_tar_member_that_inflates_without_end():
    member = tarfile.TarInfo("cat/huge.png")
    member.size = 8000 << 20
    put("images.tar.gz", endless_gzip(member.tobuf()))
    assert_refused(run_limited("pack", "images.tar.gz", "data/out"), "huge.png", "--max-bytes")
    assert not Path("data").exists()


@pytest.mark.parametrize(("declared", "word"), [(2000 << 20, "--max-bytes"), (100, "damaged")])
def test_a_zip_member_that_inflates_without_end(declared, word):
    with zipfile.ZipFile("images.zip", "w") as archive:
        archive.writestr("cat/huge.png", deflated(image_bytes(noise(0)), 2000))
        member = archive.filelist[0]
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, declared
    assert_refused(run_limited("pack", "images.zip", "out"), "huge.png", word)


def test_an_idx_file_that_inflates_without_end():
    put("mnist/train-images-idx3-ubyte.gz", endless_gzip(idx_bytes(noise(0, (2, 4, 4)))))
    put("mnist/train-labels-idx1-ubyte", idx_bytes(np.arange(2)))
    assert_refused(run_limited("pack", "mnist", "out"), "longer than it says")


@pytest.fixture
def quick_folder(tmp_path):
    """In memory where there is room, since a disk takes long to sync 2,000 files."""
    has_room = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 60 << 20
    with tempfile.TemporaryDirectory(dir="/dev/shm" if has_room else tmp_path) as folder:
        yield Path(folder)


def test_far_more_shards_than_open_files(quick_folder):
    put("mnist/train-images-idx3-ubyte", idx_bytes(noise(0, (1000, 4, 4))))
    put("mnist/train-labels-idx1-ubyte", idx_bytes(np.arange(1000) % 10))
    assert run_limited("pack", "mnist", quick_folder, "--shards", 1000).code == 0
    assert len(list(quick_folder.iterdir())) == 1001
    assert run_limited("verify", quick_folder, "--expect-records", 1000).code == 0


@pytest.mark.parametrize(
    ("fit", "filter"),
    [("cover", "bilinear"), ("cover", "lanczos"), ("cover", "area"), ("stretch", "area")],
)
def test_thin_strips(fit, filter):
    for length in (6000, 70_000):
        for shape in ((1, length, 3), (length, 1, 3)):
            put(f"images/a/{shape}.png", image_bytes(np.full(shape, 77, np.uint8)))
    options = "--size", 224, "--fit", fit, "--filter", filter
    assert run_limited("pack", "images", "out", *options).code == 0
    assert [np.unique(record["image"]).tolist() for record in records()] == [[77]] * 4


def test_photographs_that_no_sample_foresees():
    """Their files are no larger than the thumbnails', and they lie in one batch."""
    photograph = image_bytes(np.zeros((3000, 4000), bool))
    thumbnail = image_bytes(noise(0)).ljust(len(photograph), b"\0")
    for number in range(1300):
        put(f"images/a/{number:04}.png", photograph if 1 <= number <= 18 else thumbnail)
    outcome = run_limited("pack", "images", "out.tfrecords.gz", "--no-shuffle", "--json")
    assert (outcome.code, outcome.json["records"]) == (0, 1300)
