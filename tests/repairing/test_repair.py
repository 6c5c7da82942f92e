import gzip
import itertools
from pathlib import Path

import pytest

import recordsmith
from recordsmith.storage.local import LocalStore
from tests.support import frame, make_tree, noise, put, raw_example, run, snapshot, unframe

PAYLOADS = [raw_example(noise(number), number % 2) for number in range(6)]


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def payloads_in(paths):
    return [payload for path in paths for payload in unframe(Path(path).read_bytes())]


def test_every_intact_record_of_our_dataset_is_saved():
    make_tree("images", {"train/a": 8, "train/b": 8, "test/a": 2, "test/b": 2})
    shards = recordsmith.pack("images", "d/out.tfrecords", shards=4).splits["train"].shards
    first, second, third, fourth = (payloads_in([path]) for path in shards)
    put(shards[0], flipped(frame(*first), len(frame(first[0])) + 30))
    put(shards[1], frame(*second)[:-5])
    put(shards[2], frame(*third[:2]))
    Path(shards[3]).unlink()
    before = snapshot("d")

    outcome = run("repair", "d/out.tfrecords", "fixed/out.tfrecords", "--json")
    result = outcome.json
    assert (outcome.code, result["records"], result["lost"], result["lost_is_exact"]) == (
        0,
        12,
        4 + len(fourth),
        True,
    )
    assert {(loss["file"], loss["record"]) for loss in result["damage"]} == set(
        zip(shards, (1, 3, None, None), strict=True)
    )
    assert payloads_in(result["shards"][:3]) == [first[0], *first[2:], *second[:3], *third[:2]]
    assert snapshot("d") == before
    report = recordsmith.verify("fixed")
    assert (report.ok, [row.name for row in report.classes], report.splits["test"].records) == (
        True,
        ["a", "b"],
        4,
    )
    assert len(recordsmith.Dataset("fixed")) == 8


def test_a_pack_like_the_repaired_dataset_restores_the_original(tree):
    options = "--split", "val=25%", "--label-offset", 1, "--exclude", put("no.txt", b"cat/0.png")
    assert run("pack", "images", "old/", *options).code == 0
    whole, shard = snapshot("old"), Path("old/dataset-train.tfrecords")
    shard.write_bytes(shard.read_bytes()[:-5])
    assert recordsmith.repair("old", "fixed/").lost == 1
    assert run("pack", "images", "fixed/", *options).code == 1  # It is not taken for finished.
    assert run("pack", "images", "new/", "--like", "fixed").code == 0
    for name in "dataset-train.tfrecords", "dataset-val.tfrecords":
        assert sorted(payloads_in([f"new/{name}"])) == sorted(unframe(whole[name]))


@pytest.mark.parametrize(
    ("content", "kept", "lost"),
    [
        (flipped(frame(*PAYLOADS), 2), PAYLOADS[1:], 1),
        (flipped(frame(*PAYLOADS), 40), PAYLOADS[1:], 1),
        (gzip.compress(frame(*PAYLOADS))[:-8], PAYLOADS, 0),
        (gzip.compress(frame(*PAYLOADS), 0)[:-50], PAYLOADS[:5], 1),
        (
            b"".join(gzip.compress(frame(*part)) for part in (PAYLOADS[:3], [], PAYLOADS[3:])),
            PAYLOADS,
            0,
        ),
        (frame(*PAYLOADS), PAYLOADS, 0),
    ],
    ids=["header", "data", "no trailer", "cut gzip", "joined gzip", "sound"],
)
@pytest.mark.parametrize(
    ("output", "compression"), [("new.tfrecords", ""), ("new.tfrecords.gz", "GZIP")]
)
def test_tensorflow_reads_their_repaired_records_to_the_end(
    tf, content, kept, lost, output, compression
):
    put("theirs/a.tfrecord", content)
    result = recordsmith.repair("theirs", output)
    assert list(tf.data.TFRecordDataset(output, compression).as_numpy_iterator()) == kept
    assert (result.records, result.lost, recordsmith.verify(output).ok) == (len(kept), lost, True)


@pytest.mark.parametrize(
    "output", ["a.tfrecord", "./a.tfrecord", "link/a.tfrecord", "a.tfrecord.gz"]
)
def test_the_originals_are_never_the_output(output):
    put("a.tfrecord", frame(*PAYLOADS)[:-1])
    Path("link").symlink_to(".")
    assert run("repair", "a.tfrecord", output, "--overwrite").code == 2
    assert Path("a.tfrecord").read_bytes() == frame(*PAYLOADS)[:-1]


def test_an_earlier_output_needs_overwrite():
    put("a.tfrecord", frame(*PAYLOADS)[:-1])
    codes = [
        run("repair", "a.tfrecord", "b.tfrecords", *more).code for more in ([], [], ["--overwrite"])
    ]
    assert codes == [0, 1, 0]


def test_nothing_intact_is_an_error():
    put("a.tfrecord", b"<html>Not found</html>")
    outcome = run("repair", "a.tfrecord", "fixed/")
    assert (outcome.code, "HTML page" in outcome.err, list(snapshot("."))) == (
        1,
        True,
        ["a.tfrecord"],
    )


@pytest.mark.parametrize(("hole", "is_exact"), [(3, True), (500, False)])
def test_the_loss_is_called_exact_only_where_it_is(hole, is_exact):
    content = frame(*PAYLOADS)
    put("a.tfrecord", content[:50] + bytes(hole) + content[50 + hole :])
    result = recordsmith.repair("a.tfrecord", "b.tfrecords", max_bytes=300)
    assert (result.lost, result.lost_is_exact, result.records) == (
        1,
        is_exact,
        5 if is_exact else 3,
    )


def test_a_damaged_manifest_hides_no_missing_shard(tree):
    shards = recordsmith.pack("images", "d/", shards=3).splits["train"].shards
    Path(shards[1]).unlink()
    put("d/dataset.manifest.json", b"{")
    result = recordsmith.repair("d", "fixed/")
    assert (result.records, result.lost, result.lost_is_exact) == (8, 1, False)


def interrupt(monkeypatch, command, *arguments, moves=0):
    def move(self, old, new, plain=LocalStore.move):
        if next(calls) == moves:
            raise KeyboardInterrupt
        plain(self, old, new)

    calls = itertools.count()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(LocalStore, "move", move)
        command(*arguments)


@pytest.mark.parametrize("moves", [0, 1, 2])
@pytest.mark.parametrize("output", ["fixed/new.tfrecords", "d/new.tfrecords.gz"])
def test_the_rerun_that_finishes_a_repair_reports_it(monkeypatch, moves, output):
    put("d/a.tfrecord", frame(*PAYLOADS[:3])[:-1])
    put("d/b.tfrecord", frame(*PAYLOADS[3:]))
    interrupt(monkeypatch, recordsmith.repair, "d", output, moves=moves)
    outcome = run("repair", "d", output, "--json")
    assert (outcome.code, outcome.json["records"], outcome.json["lost"]) == (0, 5, 1)
    assert payloads_in(outcome.json["shards"]) == PAYLOADS[:2] + PAYLOADS[3:]
    assert recordsmith.verify(output).ok


def test_somebody_elses_interrupted_work_is_not_taken_for_the_repair(monkeypatch, tree):
    put("a.tfrecord", frame(*PAYLOADS))
    interrupt(monkeypatch, recordsmith.pack, "images", "d/out")
    assert run("repair", "a.tfrecord", "d/out").code == 1
    assert len(recordsmith.Dataset("d")) == 12
