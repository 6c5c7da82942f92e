import json
from pathlib import Path

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

import recordsmith
from recordsmith.dataset.manifest import is_plain_name, parse_manifest
from recordsmith.errors import DataError, RecordsmithError
from tests.support import make_tree, put, run, snapshot

NAME = "out.manifest.json"


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manifest")
    make_tree(folder / "images", {"cat": 2, "dog": 2})
    put(folder / "images/cat/bad.png", b"")
    options = {"shards": 2, "size": 4, "on_error": "skip", "dali_index": True}
    recordsmith.pack(folder / "images", folder / "data/out.tfrecords", **options)
    return snapshot(folder / "data")


def lay_out(packed, manifest):
    for name, content in (packed | {NAME: manifest}).items():
        put(name, content)


def edited(packed, place, value):
    document = part = json.loads(packed[NAME])
    for key in place[:-1]:
        part = part[key]
    if value is ...:
        del part[place[-1]]
    else:
        part[place[-1]] = value
    return json.dumps(document).encode()


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)
    return [(key, *rest) for key in keys for rest in [(), *places_in(value[key])]]


def test_it_reads_back_to_the_same_bytes(packed):
    assert parse_manifest(packed[NAME], NAME).to_bytes() == packed[NAME]


SHARD_NAME = "splits", "train", "shards", 0, "name"


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (("format_version",), 3, "Upgrade recordsmith"),
        (("format_version",), 0, "is damaged"),
        (("splits",), ..., "lacks the key 'splits'"),
        (("records",), 5, "do not add up"),
        (("classes", 1, "label"), 0, "share a label"),
        (("settings", "dtype"), "int4", "is damaged"),
        (SHARD_NAME, "../secret", "outside its folder"),
        (SHARD_NAME, "/secret", "outside its folder"),
        (SHARD_NAME, "..\\secret", "outside its folder"),
        (SHARD_NAME, "out.tfrecords-00001-of-00002", "twice"),
        (("sidecars", 0), "out.index/../../secret", "outside its folder"),
    ],
)
def test_a_bad_manifest_gets_a_clear_error(packed, place, value, message):
    lay_out(packed, edited(packed, place, value))
    outcome = run("verify", "out.tfrecords", "--json")
    assert outcome.code == 1 and message in outcome.out
    with pytest.raises(DataError, match=r"damaged|Upgrade"):
        recordsmith.Dataset("out.tfrecords")


@pytest.mark.parametrize(
    "content", [b"", b"\xff", b"[]", b"[" * 100_000, b"1" * 5000], ids=range(5)
)
def test_what_is_no_manifest_at_all(content):
    with pytest.raises(DataError, match="is damaged"):
        parse_manifest(content, NAME)


def test_a_later_version_is_not_overwritten_unasked(packed, tree):
    lay_out(packed, edited(packed, ("format_version",), 2))
    before = Path(NAME).read_bytes()
    assert run("pack", "images", "out.tfrecords").code == 1
    assert Path(NAME).read_bytes() == before


@pytest.mark.parametrize("name", ["", ".", "a/", "a//b", "a/./b", "a\0", "\ud800", "a/\ud800"])
def test_names_that_no_file_can_have(name):
    assert not is_plain_name(name)


VALUES = st.recursive(
    st.one_of(st.none(), st.booleans(), st.integers(-2, 300), st.floats(), st.text(max_size=5))
    | st.sampled_from([2**63, 10**400, "../a", "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@seed(6)
@settings(max_examples=250)
@given(data=st.data(), value=VALUES | st.just(...))
def test_any_edit_is_taken_or_refused_with_an_error_of_ours(packed, data, value):
    place = data.draw(st.sampled_from(places_in(json.loads(packed[NAME]))))
    content = edited(packed, place, value)
    try:
        manifest = parse_manifest(content, NAME)
    except DataError:
        return
    assert all(map(is_plain_name, manifest.file_names))
    lay_out(packed, content)
    recordsmith.verify(NAME, workers=1)
    try:
        recordsmith.Dataset(NAME)[0]
    except RecordsmithError:
        return
