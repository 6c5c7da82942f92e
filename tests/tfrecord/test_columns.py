from itertools import permutations

from hypothesis import given, settings
from hypothesis import strategies as st

from recordsmith.tfrecord.columns import parse_block
from recordsmith.tfrecord.templates import cut_records
from tests.support import example
from tests.tfrecord.helpers import assert_columns_equal_protobuf, block_of
from tests.tfrecord.test_example import UNUSUAL, values

examples = st.dictionaries(st.sampled_from(["a", "b", "é", "a\x12"]), values, max_size=3).map(
    example
)


@settings(max_examples=200)
@given(st.lists(examples, min_size=1, max_size=6))
def test_records_of_any_mix_equal_protobuf(payloads):
    assert_columns_equal_protobuf(*payloads, *payloads)


@settings(max_examples=600)
@given(examples, st.data())
def test_a_changed_byte_never_fools_the_template_of_the_sound_record(sound, data):
    changed = bytearray(sound)
    place = data.draw(st.integers(0, len(sound) - 1))
    changed[place : place + data.draw(st.integers(0, 1))] = data.draw(st.binary(max_size=1))
    assert_columns_equal_protobuf(sound, bytes(changed), sound)


def test_every_flipped_bit():
    sound = example({"n": [-1, 300], "label": 7, "x": 0.5, "image": b"pixels"})
    assert None not in cut_records(block_of(sound))
    for bit in range(8 * len(sound)):
        changed = (int.from_bytes(sound) ^ 1 << bit).to_bytes(len(sound))
        assert_columns_equal_protobuf(sound, changed)


def test_records_whose_keys_come_in_any_order_are_one_group():
    payloads = [example(dict.fromkeys(keys, n)) for n, keys in enumerate(permutations("abcd"))]
    (columns,) = parse_block(block_of(*payloads))
    assert columns.rows("c", "int64") == [(n,) for n in range(24)]


def test_long_values():
    payloads = [
        example({"a": [n] * 40_000, "b": bytes([n]) * 40_000, "c": [0.5] * 9000}) for n in range(3)
    ]
    assert_columns_equal_protobuf(*payloads)


def test_unusual_layouts():
    assert_columns_equal_protobuf(b"", *UNUSUAL.values())
