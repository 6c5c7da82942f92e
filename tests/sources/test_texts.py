import pytest
from hypothesis import given
from hypothesis import strategies as st

from recordsmith.textfile import decode_text
from tests.sources.helpers import classes_of, forecast, pack, refusal
from tests.support import make_tree, put, run

WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
CHINESE = "path,label\nimg/0.png,猫\nimg/1.png,狗\n"
GERMAN = "path,label\nimg/0.png,Käfer\nimg/1.png,Möwe\n"


def table(text, encoding):
    make_tree("in", {"img": 2})
    return put("in/labels.csv", text.encode(encoding))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE])
@pytest.mark.parametrize(
    "text",
    [GERMAN, "BMW\nCitroën\n", "dog\ncafé", "a.png,b\n" * 40_000 + "c.png,café\n", ""],
    ids=["German", "like a BMP", "ends in an accent", "late accent", "empty"],
)
def test_the_documented_encodings(text, encoding):
    assert decode_text(text.encode(encoding)) == text


@given(st.text(st.characters(categories=["L", "N", "P", "S"])))
def test_utf8_is_never_garbled(name):
    assert decode_text(f"cat\n{name}".encode()) == f"cat\n{name}"


@pytest.mark.parametrize(
    ("encoding", "is_named", "is_doubted"),
    [("utf-8", 0, 0), ("utf-8-sig", 0, 0), ("utf-16", 1, 0), ("cp1252", 1, 1)],
)
def test_the_summary_names_what_is_not_utf8(encoding, is_named, is_doubted):
    outcome = run("pack", table(GERMAN, encoding), "out/data")
    assert (f"labels.csv read as {encoding}" in outcome.out) == is_named
    assert ("Windows-1252: 'Käfer'" in outcome.err) == is_doubted


@pytest.mark.parametrize("source", ["in", "in/labels.csv"])
def test_a_gbk_table_is_doubted_and_the_advice_works(source):
    table(CHINESE, "gbk")
    assert "--text-encoding gbk" in " ".join(pack(source)[0].json["warnings"])
    outcome, found = pack(source, "--text-encoding", "gbk")
    assert [found[f"img/{n}.png"]["name"] for n in range(2)] == ["猫", "狗"]
    assert outcome.json["warnings"] == []


def test_a_refusal_names_the_encoding_that_may_be_its_cause():
    make_tree("in", {"猫": 1, "狗": 1})
    classes = put("classes.txt", "猫\n狗\n".encode("gbk"))
    assert "--text-encoding gbk" in refusal("in", "--classes", classes)
    assert classes_of("in", "--classes", classes, "--text-encoding", "gbk") == {"猫": 0, "狗": 1}


def test_a_table_is_found_by_columns_in_the_given_encoding():
    table(CHINESE.replace("label", "类别"), "gbk")
    assert forecast("in", label_column="类别", text_encoding="gbk").records == 2


def test_a_column_that_is_not_used_may_hold_any_bytes():
    path = table("path,label,note\nimg/0.png,a,\x81\nimg/1.png,b,\xe9\n", "latin-1")
    assert classes_of(path) == {"a": 0, "b": 1}


@pytest.mark.parametrize("name", ["klingon", "hex", ""])
def test_a_wrong_name_is_refused_even_without_a_text_file(tree, name):
    assert "--text-encoding takes" in refusal("images", "--text-encoding", name, code=2)


def test_bytes_that_do_not_fit_are_named_by_their_line():
    message = refusal(table(GERMAN, "cp1252"), "--text-encoding", "utf-8")
    assert "labels.csv, line 2: the byte 0xe4 does not fit --text-encoding utf-8" in message
