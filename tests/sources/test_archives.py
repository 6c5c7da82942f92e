import bz2
import gzip
import io
import lzma
import os
import shutil
import struct
import tarfile
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest

from tests.sources.helpers import classes_of, forecast, pack, refusal
from tests.support import cifar_bytes, idx_bytes, image_bytes, make_tree, noise, put, snapshot

PNG = image_bytes(noise(0))


def folders():
    make_tree("data", {"train/cat": 3, "train/café": 2, "val/cat": 1})


def table():
    make_tree("data", {"images": 2})
    put("data/labels.csv", b"id,label\n0,cat\n1,dog\n")


def cifar():
    put("data/data_batch_1.bin", cifar_bytes(noise(0, (3, 32, 32, 3)), [0, 1, 0]))
    put("data/test_batch.bin", cifar_bytes(noise(1, (1, 32, 32, 3)), [1]))
    put("data/batches.meta.txt", b"cat\ndog\n")


def idx():
    put("data/train-images-idx3-ubyte.gz", gzip.compress(idx_bytes(noise(0, (3, 4, 5)))))
    put("data/train-labels-idx1-ubyte", idx_bytes(np.arange(3)))


def make_tar(members):
    """Each is a name, and either content or the type and target of a link."""
    with tarfile.open("a.tar", "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, tuple):
                (member.type, member.linkname), content = content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return Path("a.tar")


def make_zip(members):
    with zipfile.ZipFile("a.zip", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return Path("a.zip")


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("make", [folders, table, cifar, idx])
def test_an_archive_gives_the_bytes_of_its_folder(make, format):
    make()
    pack("data")
    expected = snapshot("out")
    for root, base in [(".", "data"), ("data", ".")]:
        shutil.rmtree("out")
        os.replace(shutil.make_archive("archive", format, root, base), "download")
        pack("download")
        assert snapshot("out") == expected


def test_a_zip_from_macos():
    name = "cafe\u0301".encode()
    stand_in = "x" * len(name)  # zipfile would mark the real name as UTF-8, and macOS does not.
    members = {f"pets/{stand_in}/1.png": PNG, "pets/dog/1.png": PNG, "pets/.DS_Store": b"\0"}
    archive = make_zip(members | {"__MACOSX/pets/dog/._1.png": b"\0\5\x16\7"})
    archive.write_bytes(archive.read_bytes().replace(stand_in.encode(), name))
    assert sorted(record["name"] for record in pack(archive)[1].values()) == ["café", "dog"]


def zip_with_stored_names(members, system=3):
    """Each is a name, as text or as unmarked bytes, and its extra field."""
    stand_ins = {}
    with zipfile.ZipFile("a.zip", "w") as archive:
        for number, (name, extra) in enumerate(members.items()):
            if isinstance(name, bytes):
                stand_in = bytes(byte if byte < 128 else ord("Q") + number for byte in name)
                stand_ins[stand_in], name = name, stand_in.decode()
            member = zipfile.ZipInfo(name)
            member.create_system, member.extra = system, extra
            archive.writestr(member, b"" if name.endswith("/") else PNG)
    content = Path("a.zip").read_bytes()
    for stand_in, name in stand_ins.items():
        content = content.replace(stand_in, name)
    return put("a.zip", content)


def test_a_zip_from_python_3_14():
    names = ["café/".encode("cp437"), "café/1.png", "dog/", "dog/1.png", "über/".encode("cp437")]
    classes = classes_of(zip_with_stored_names(dict.fromkeys(names, b"")))
    assert classes == {"café": 0, "dog": 1, "über": 2}


def test_a_zip_of_latin_1_names_from_unix_keeps_their_bytes():
    archive = zip_with_stored_names(dict.fromkeys([b"caf\xe9/", b"caf\xe9/1.png", "d/1.png"], b""))
    assert forecast(archive).classes == ((0, "caf\udce9"), (1, "d"))


@pytest.mark.parametrize(("is_stale", "name"), [(False, "猫"), (True, "ü")])
def test_a_zip_with_unicode_path_fields(is_stale, name):
    stored = "ü/1.png".encode("cp437")
    field = struct.pack("<BL", 1, zlib.crc32(stored) ^ is_stale) + "猫/1.png".encode()
    extra = struct.pack("<HHB", 0x5455, 1, 0) + struct.pack("<HH", 0x7075, len(field)) + field
    archive = zip_with_stored_names({stored: extra, "dog/1.png": b""}, system=0)
    assert pack(archive)[1].keys() == {f"{name}/1.png", "dog/1.png"}


def test_a_zip_with_backslashes():
    _, found = pack(make_zip({"cat\\1.png": PNG, "dog\\1.png": PNG}))
    assert {source: r["label"] for source, r in found.items()} == {"cat/1.png": 0, "dog/1.png": 1}


def test_links_and_pipes_in_a_tar():
    outside = put("outside.png", PNG).resolve()
    members = {
        "cat/1.png": PNG,
        "dog/soft.png": (tarfile.SYMTYPE, "../cat/1.png"),
        "dog/hard.png": (tarfile.LNKTYPE, "cat/1.png"),
        "dog/loop": (tarfile.SYMTYPE, ".."),
        "dog/outside.png": (tarfile.SYMTYPE, str(outside)),
        "dog/pipe.png": (tarfile.FIFOTYPE, ""),
    }
    outcome, found = pack(make_tar(members), "--on-error", "skip")
    assert found.keys() == {"cat/1.png", "dog/soft.png", "dog/hard.png"}
    assert all(np.array_equal(record["image"], noise(0)) for record in found.values())
    assert [row["source"] for row in outcome.json["skipped"]] == ["dog/outside.png", "dog/pipe.png"]


@pytest.mark.parametrize("make", [make_tar, make_zip])
def test_a_member_that_points_outside_or_is_too_large_is_refused(make):
    assert "points outside" in refusal(make({"cat/1.png": PNG, "../cat/2.png": PNG}))
    assert "cat/1.png unpacks to" in refusal(
        make({"cat/1.png": bytes(9999)}), "--max-bytes", "5000"
    )


@pytest.mark.parametrize(
    ("format", "kept"),
    [("zip", 0.5), ("gztar", 0.5), ("gztar", 0.999), ("tar", 0.2), ("xztar", 0.5)],
)
def test_a_cut_archive_is_never_taken_for_a_smaller_one(tree, format, kept):
    archive = Path(shutil.make_archive("archive", format, "images"))
    os.truncate(archive, int(archive.stat().st_size * kept))
    assert "damaged or cut" in refusal(archive)


def test_a_changed_byte_in_a_gzipped_tar(tree):
    archive = Path(shutil.make_archive("archive", "gztar", "images"))
    content = bytearray(archive.read_bytes())
    content[len(content) // 2] ^= 1
    archive.write_bytes(content)
    assert "damaged or cut" in refusal(archive)


COMPRESSIONS = [bytes, gzip.compress, bz2.compress, lzma.compress]


def tars(*parts):
    return [make_tar(members).read_bytes() for members in parts]


@pytest.mark.parametrize("compress", COMPRESSIONS)
def test_joined_tar_files_are_all_read(compress):
    images = {"cat/1.png": noise(1), "dog/1.png": noise(2, (400, 400, 3)), "cat/2.png": noise(3)}
    parts = tars(*({n: image_bytes(p), "LICENSE": b"same"} for n, p in images.items()))
    for content in (b"".join(map(compress, parts)) + bytes(4), compress(b"".join(parts) + b"\n")):
        _, found = pack(put("joined", content))
        assert found.keys() == images.keys()
        assert all(np.array_equal(found[name]["image"], images[name]) for name in images)


@pytest.mark.parametrize("compress", COMPRESSIONS)
@pytest.mark.parametrize("harm", [lambda part: b"?" + part[1:], lambda part: part[:300]])
def test_a_later_tar_file_that_is_damaged_or_cut(compress, harm):
    first, second = map(compress, tars({"cat/1.png": PNG}, {"dog/1.png": PNG}))
    assert "damaged or cut" in refusal(put("joined", first + harm(second)))


def test_a_tar_joined_to_something_else():
    first, second = tars({"cat/1.png": PNG}, {"dog/1.png": noise(0, (999,)).tobytes()})
    assert "offset 10,240 is no sound tar" in refusal(put("joined", first + gzip.compress(second)))


def test_joined_tar_files_with_two_pictures_of_one_name():
    parts = tars({"cat/1.png": PNG}, {"./cat/1.png": image_bytes(noise(1))})
    assert "two hold a different ./cat/1.png" in refusal(put("joined", b"".join(parts)))


def test_endless_zeros_in_a_compressed_tar_are_refused():
    content = gzip.compress(tars({"cat/1.png": PNG})[0] + bytes(17 << 20), 1)
    assert "goes on after its last member" in refusal(put("zeros", content))


@pytest.mark.parametrize(("format", "kind"), [("zip", zipfile.ZipFile), ("gztar", tarfile.TarFile)])
def test_an_archive_is_parsed_once(tree, monkeypatch, format, kind):
    archive, calls, original = shutil.make_archive("archive", format, "images"), [], kind.__init__
    monkeypatch.setattr(kind, "__init__", lambda *a, **k: calls.append(original(*a, **k)))
    assert pack(archive, "--shards", "6", "--workers", "1")[1].keys() == tree.keys()
    assert len(calls) == 1
