import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recordsmith.tfrecord.example import parse
from tests.support import example, feature, field, varint

values = st.one_of(
    st.lists(st.integers(-(2**63), 2**63 - 1), min_size=1, max_size=4),
    st.lists(st.floats(width=32, allow_nan=False), min_size=1, max_size=4),
    st.lists(st.binary(max_size=9), min_size=1, max_size=4),
)
KEY, SEVEN = field(1, b"k"), field(2, feature(7))


def of_entries(*entries):
    return field(1, b"".join(field(1, entry) for entry in entries))


def of_list(content, kind=3):
    return of_entries(KEY + field(2, field(kind, content)))


@given(st.dictionaries(st.text(max_size=5), values, max_size=4))
def test_round_trip(features):
    parsed = parse(example(features))
    assert {name: list(f.values) for name, f in parsed.features.items()} == features
    assert (parsed.quirk, parsed.feature_lists) == (None, None)


def tensorflow_agrees(tf, payload, parsed):
    kind, ours = parsed.features.get("k", ("int64", []))
    dtype = {"float": tf.float32, "bytes": tf.string}.get(kind, tf.int64)
    try:
        theirs = tf.io.parse_example([payload], {"k": tf.io.VarLenFeature(dtype)})["k"]
    except tf.errors.InvalidArgumentError:
        return False
    return theirs.values.numpy().tolist() == list(ours)


UNUSUAL = {
    "unpacked ints": of_list(b"\x08\x01\x08\x02"),
    "unpacked floats": of_list(b"\x0d" + struct.pack("<f", 1.5), kind=2),
    "value before key": of_entries(SEVEN + KEY),
    "repeated key": of_entries(KEY + SEVEN, KEY + field(2, feature(8))),
    "two examples joined": of_entries(KEY + SEVEN) + of_entries(field(1, b"j") + SEVEN),
    "no kind": of_entries(KEY + field(2, b"")),
    "empty list": of_list(b""),
    "unknown outer field": of_entries(KEY + SEVEN) + b"\x28\x01",
    "unknown field in Features": field(1, field(1, KEY + SEVEN) + b"\x10\x01"),
    "no value": of_entries(KEY),
    "no key": of_entries(KEY + SEVEN, SEVEN),
    "two chunks": of_list(field(1, b"\x01") + field(1, b"\x02")),
    "packed then unpacked": of_list(field(1, b"\x01") + b"\x08\x02"),
    "unpacked then packed": of_list(b"\x08\x02" + field(1, b"\x01")),
    "two lists": of_entries(KEY + field(2, feature(1) + feature(2))),
}


@pytest.mark.parametrize("case", UNUSUAL)
def test_a_quirk_is_named_exactly_where_tensorflow_disagrees(tf, case):
    parsed = parse(UNUSUAL[case])
    assert (parsed.quirk is None) == tensorflow_agrees(tf, UNUSUAL[case], parsed)


def pieces(parts):
    return st.lists(parts, max_size=3).map(b"".join)


numbers = st.integers(0, 300).map(varint)
lists = pieces(numbers.map(lambda n: b"\x08" + n) | pieces(numbers).map(lambda n: field(1, n)))
features = pieces(lists.map(lambda content: field(3, content)))
entries = pieces(st.just(KEY) | features.map(lambda content: field(2, content)))


@settings(max_examples=400)
@given(st.lists(entries, max_size=2))
def test_nothing_that_tensorflow_misreads_goes_unnamed(tf, entries):
    parsed = parse(of_entries(*entries))
    assert parsed is None or parsed.quirk or tensorflow_agrees(tf, of_entries(*entries), parsed)


def test_sequence_examples(tf):
    message = tf.train.SequenceExample()
    message.context.feature["id"].int64_list.value.append(4)
    message.feature_lists.feature_list["steps"].feature.add().float_list.value.extend([1, 2])
    parsed = parse(message.SerializeToString())
    assert list(parsed.features["id"].values) == [4]
    assert [list(step.values) for step in parsed.feature_lists["steps"]] == [[1, 2]]


@pytest.mark.parametrize(
    "payload", [b"hello", b"hi", b'{"a": 1}', b"\x08\x01", b"\xff\xd8\xff\xe0"]
)
def test_other_payloads(payload):
    assert parse(payload) is None
