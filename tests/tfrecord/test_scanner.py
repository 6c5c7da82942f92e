import gzip
import io
import struct
import zlib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recordsmith.tfrecord import scanner as scanner_module
from recordsmith.tfrecord.scanner import Block, Damage, Scanner
from tests.support import frame, masked_crc, noise, put

PACKERS = {"none": bytes, "gzip": gzip.compress, "zlib": zlib.compress}
payload_lists = st.lists(st.binary(max_size=60), min_size=1, max_size=6)


def scan(content, **options):
    scanner = Scanner(io.BytesIO(content).read, len(content), **options)
    items = list(scanner)
    blocks = [item for item in items if isinstance(item, Block)]
    payloads = [block.payload(n) for block in blocks for n in range(len(block.starts))]
    return payloads, [item for item in items if isinstance(item, Damage)], scanner.compression


def tensorflow_reads(tf, content, compression="GZIP"):
    path = str(put("shard", content))
    return list(tf.data.TFRecordDataset(path, compression).as_numpy_iterator())


@given(payload_lists, st.sampled_from(list(PACKERS)), st.integers(1, 200))
def test_sound_files_give_their_payloads(payloads, compression, block_bytes):
    content = PACKERS[compression](frame(*payloads))
    assert scan(content, block_bytes=block_bytes) == (payloads, [], compression)


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_reads_what_tensorflow_writes(tf, compression):
    payloads = [b"", b"x", noise(0, (3_000_000,)).tobytes(), b"last"]
    with tf.io.TFRecordWriter("shard", compression) as writer:
        for payload in payloads:
            writer.write(payload)
    assert scan(Path("shard").read_bytes()) == (payloads, [], compression.lower() or "none")


@pytest.mark.parametrize("length", [0x088B1F, 0x9C78])
def test_a_plain_shard_may_begin_like_a_compressed_one(length):
    assert scan(frame(bytes(length))) == ([bytes(length)], [], "none")


def test_every_flipped_bit_costs_exactly_its_record():
    payloads = [b"first", b"", b"the third record", b"last"]
    content = frame(*payloads)
    owners = [n for n, payload in enumerate(payloads) for _ in range(len(payload) + 16)]
    for bit in range(8 * len(content)):
        damaged = bytearray(content)
        damaged[bit // 8] ^= 1 << bit % 8
        found, damage, _ = scan(bytes(damaged))
        record = owners[bit // 8]
        assert found == payloads[:record] + payloads[record + 1 :]
        assert [(d.kind, d.record, d.offset) for d in damage] == [
            ("corrupt", record, owners.index(record))
        ]


@given(payload_lists, st.sampled_from(["gzip", "zlib"]), st.data())
def test_no_flip_in_a_compressed_file_changes_records_silently(payloads, compression, data):
    content = bytearray(PACKERS[compression](frame(*payloads)))
    content[data.draw(st.integers(0, len(content) - 1))] ^= 1 << data.draw(st.integers(0, 7))
    found, damage, _ = scan(bytes(content))
    assert damage or found == payloads  # Such as a flip in gzip's time stamp.


@given(payload_lists, st.sampled_from(list(PACKERS)), st.data())
def test_every_cut_is_found_unless_it_lies_between_plain_records(payloads, compression, data):
    content = PACKERS[compression](frame(*payloads))
    cut = content[: data.draw(st.integers(1, len(content) - 1))]
    found, damage, _ = scan(cut)
    assert found == payloads[: len(found)]
    assert bool(damage) == (cut != frame(*found))


@pytest.mark.parametrize("stray", range(1, 14))
@pytest.mark.parametrize("compression", PACKERS)
def test_stray_bytes_at_the_end(stray, compression):
    found, damage, _ = scan(PACKERS[compression](frame(b"a", b"b")) + bytes(stray))
    assert found == [b"a", b"b"]
    assert [d.kind for d in damage] in (["truncated"], ["corrupt"])


def test_gzip_without_its_trailer():
    found, damage, _ = scan(gzip.compress(frame(b"a", b"b"))[:-8])
    assert (found, [d.kind for d in damage]) == ([b"a", b"b"], ["truncated"])


def test_records_before_damage_in_a_stream_are_saved():
    payloads = [noise(n, (1000,)).tobytes() for n in range(20)]
    content = bytearray(gzip.compress(frame(*payloads)))
    content[-6] ^= 1
    found, damage, _ = scan(bytes(content))
    assert (found, [d.kind for d in damage]) == (payloads, ["corrupt"])


def _member_ending_at(end):
    """A gzip member of exactly `end` bytes."""
    for size in range(end - 120, end):
        member = gzip.compress(frame(noise(0, (size,)).tobytes()), 0)
        if len(member) == end:
            return member
    raise AssertionError(end)


JOINED = {
    "two members": lambda: [gzip.compress(frame(b"a", b"b")), gzip.compress(frame(b"c"))],
    "empty member": lambda: [gzip.compress(part) for part in (frame(b"a"), b"", frame(b"c"))],
    "empty first": lambda: [gzip.compress(part) for part in (b"", frame(b"c"))],
    "spilt trailer": lambda: [_member_ending_at((1 << 18) + 4), gzip.compress(frame(b"c"))],
    "no spill": lambda: [_member_ending_at((1 << 18) + 400), gzip.compress(frame(b"c"))],
}


@pytest.mark.parametrize("case", JOINED)
def test_joined_gzip_members_are_an_error_exactly_where_tensorflow_reads_short(tf, case):
    content = b"".join(JOINED[case]())
    found, damage, _ = scan(content)
    assert frame(*found) == gzip.decompress(content)
    is_short = tensorflow_reads(tf, content) != found
    assert (
        "corrupt" in {d.kind for d in damage} if is_short else {d.kind for d in damage} == {"risky"}
    )


def test_joined_zlib_streams_are_corrupt_and_still_read():
    found, damage, _ = scan(zlib.compress(frame(b"a")) + zlib.compress(frame(b"b")))
    assert (found, [d.kind for d in damage]) == ([b"a", b"b"], ["corrupt"])


@pytest.mark.parametrize(
    "edit",
    [lambda c: c[:40] + c[45:], lambda c: c[:40] + b"12345" + c[40:], lambda c: c[:40] + c[116:]],
)
def test_lost_or_added_bytes_cost_only_their_record(edit):
    found, damage, _ = scan(edit(frame(b"a" * 100, b"b" * 10, b"c" * 10)))
    assert (found, len(damage)) == ([b"b" * 10, b"c" * 10], 1)


def test_a_long_hole_is_crossed():
    content = frame(b"a") + bytes(3_000_000) + noise(0, (2_000_000,)).tobytes() + frame(b"b")
    found, (damage,), _ = scan(content)
    assert (found, damage.offset, damage.lost_bytes) == ([b"a", b"b"], 17, 5_000_000)


def test_headers_that_all_lie_cost_linear_work(monkeypatch):
    length = struct.pack("<Q", 50_001)
    content = (length + masked_crc(length)) * 20_000
    checked = []
    real = scanner_module.google_crc32c.value
    monkeypatch.setattr(
        scanner_module.google_crc32c, "value", lambda d: checked.append(len(d)) or real(d)
    )
    assert scan(content)[0] == []
    assert sum(checked) < 10 * len(content)


@pytest.mark.parametrize(
    "content", [b"<html>hello world</html>", b"x = 1\n" * 9, gzip.compress(b"a,b,c\n" * 9, mtime=0)]
)
def test_other_files_are_not_tfrecords(content):
    assert [d.kind for d in scan(content)[1]] == ["not-tfrecord"]
