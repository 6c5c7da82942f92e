"""A quick way may only be quicker: the whole report must be the same without it."""

from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

import recordsmith
from tests.released.cases import RECORDS
from tests.support import frame, make_tree, put, unframe

changes = st.lists(
    st.tuples(st.integers(0, 11), st.integers(0, 400), st.integers(0, 1), st.binary(max_size=1)),
    max_size=4,
)


def assert_same_verdicts(path, payloads, changes):
    payloads = list(map(bytearray, payloads))
    for record, place, removed, added in changes:
        place %= len(payloads[record])
        payloads[record][place : place + removed] = added
    put(path, frame(*map(bytes, payloads)))
    quick = recordsmith.verify(path).to_json()

    def decline_all(block):
        return {None: (list(range(len(block.starts))), [])}

    with (
        patch("recordsmith.tfrecord.columns.cut_records", decline_all),
        patch("recordsmith.images.png._is_bare", lambda data: False),
    ):
        assert recordsmith.verify(path).to_json() == quick


@settings(max_examples=120)
@given(st.sampled_from(sorted(RECORDS)), changes)
def test_other_peoples_records(kind, changes):
    assert_same_verdicts("a.tfrecord", map(RECORDS[kind], range(12)), changes)


@given(st.sampled_from(["raw", "png"]), changes)
def test_our_records(tmp_path, encoding, changes):
    shard, sound = tmp_path / encoding / "dataset.tfrecords", tmp_path / f"{encoding}.sound"
    if not sound.exists():
        make_tree("images", {"cat": 6, "dog": 6}, (3, 2, 3))
        recordsmith.pack("images", f"{encoding}/", encoding=encoding)
        put(sound, shard.read_bytes())
    assert_same_verdicts(shard, unframe(sound.read_bytes()), changes)
