"""The file of --lock: rebuilding from it, how it is written, and what is refused."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import recordsmith
from recordsmith import DataError
from recordsmith.dataset.known_images import KnownImage, Mention
from recordsmith.packing.updating.labels import Labels
from recordsmith.packing.updating.ledger import KnownImages, Ledger
from recordsmith.packing.updating.lock_file import lock_bytes, parse_lock
from recordsmith.storage.local import LocalStore
from tests.packing.helpers import draw, picture, pictures, without
from tests.released import cases
from tests.support import PROJECT, by_source, image_bytes, put, run, snapshot

LOCK = Path("data.lock")
COMMAND = "pack", "images", "out/", "--split", "val=25%", "--lock", LOCK, "--overwrite"
VERSION_1 = PROJECT / "tests/formats/version-1.lock"


@pytest.fixture
def packed():
    draw("images", range(16))
    assert run(*COMMAND).code == 0
    return pictures("out")


def assert_rebuilds(source="images", **options):
    """A pack from the lock alone gives the bytes of out/, and leaves the lock as it is."""
    before = LOCK.stat()
    shutil.rmtree("fresh", ignore_errors=True)
    recordsmith.pack(source, "fresh/", lock=LOCK, **options)
    assert snapshot("fresh") == snapshot("out")
    assert (LOCK.stat().st_ino, LOCK.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"split": {"val": "25%", "test": 3}, "size": 4, "label_offset": 1},
        {"split": {"val": "25%"}, "no_group_similar": True, "encoding": "original"},
        {"folds": 3, "group_pattern": "([0-9])[.]", "take": "50%"},
        {"split": {"val": 4}, "split_by": "order", "only_classes": "dog"},
    ],
)
def test_each_week_can_be_rebuilt_from_the_images_and_the_lock(options):
    def week(**more):
        recordsmith.pack("images", output="out/", lock=LOCK, overwrite=True, **options | more)
        assert_rebuilds(**options | more)
        assert_rebuilds(**options)

    draw("images", range(30))
    week()
    recordsmith.pack("images", "unlocked/", **options)
    assert [*without(snapshot("unlocked"), "dataset.manifest.json").items()] == [
        *without(snapshot("out"), "dataset.manifest.json").items()
    ]
    draw("images", [*range(30, 50), 1, 1], names=[*range(30, 50), "copy1", "copy2"])
    put("images/ant/0.png", image_bytes(picture(60)))
    week(exclude=put("list.txt", b"dog/3.png\ndog/copy1.png\ncat/4.png\nnone.png"))
    draw("images", [3, 70, 5], names=["renamed3", 2, 3])
    for name in "dog/5.png", "cat/4.png", "dog/7.png":
        Path("images", name).unlink()
    week(exclude="list.txt")


@pytest.mark.parametrize("name", ["table", "zip", "stacks", "cifar10", "idx", "own sizes"])
def test_other_sources_are_rebuilt_too(name):
    cases.write_sources()
    source, *options = cases.PACKS[name].split()
    for output in "out/", "fresh/":
        assert run("pack", source, output, *options, "--lock", LOCK).code == 0
    assert snapshot("fresh") == snapshot("out")


def test_next_weeks_images_add_their_lines_and_change_no_other(packed):
    before = LOCK.read_text().splitlines()
    draw("images", range(24))
    put("images/ant/0.png", image_bytes(picture(60)))
    assert "data.lock: 16 in their old splits, 9 new, 0 gone" in run(*COMMAND).out
    after = LOCK.read_text().splitlines()
    assert pictures("out").items() > packed.items()
    assert [line for line in after if line in before] == before and len(after) == len(before) + 10
    images = [line for line in after if line.startswith("[")]
    assert images == sorted(images) and os.getcwd() not in "".join(after)
    assert recordsmith.Dataset("out").classes == ["cat", "dog", "ant"]


def test_an_image_that_comes_back_is_where_it_was(packed):
    val = [seed for seed, split in packed.items() if split == "val"]
    draw("images", [seed + 100 for seed in val], names=val)
    assert run(*COMMAND).code == 0
    draw("images", val, names=[f"back{seed}" for seed in val])
    assert run(*COMMAND).code == 0
    assert pictures("out").items() > packed.items()


def test_like_fills_a_new_lock_and_must_agree_with_an_old_one():
    draw("images", range(16))
    recordsmith.pack("images", "v1/", split={"val": "25%"}, exclude=put("x.txt", b"cat/0.png"))
    draw("images", range(40))
    for status in "written", "unchanged":
        assert recordsmith.pack("images", "out/", like="v1", lock=LOCK).status == status
    assert pictures("out").items() > pictures("v1").items() and 0 not in pictures("out")
    assert_rebuilds(split={"val": "25%"})
    recordsmith.pack("images", "other/", split={"val": "25%"}, seed=1)
    with pytest.raises(DataError, match="disagrees with --like"):
        recordsmith.pack("images", "v3/", like="other", lock=LOCK)


def test_a_lock_can_be_made_for_a_dataset_that_is_there():
    draw("images", range(16))
    run(*COMMAND[:5])
    assert run(*COMMAND, "--dry-run").code == 0 and not LOCK.exists()
    assert run(*COMMAND[:-1], "--json").json["status"] == "unchanged"
    assert_rebuilds(split={"val": "25%"})


def test_a_lock_with_groups_needs_their_column_for_new_images():
    for count, more in (8, {"group_column": "patient"}), (9, {}):
        draw("images", range(count))
        rows = [f"images/cat/{n}.png,cat,p{n}" for n in range(0, count, 2)]
        put("t.csv", "\n".join(["file,label,patient", *rows]).encode())
        options = [f"--group-column={name}" for name in more.values()]
        outcome = run("pack", "t.csv", *COMMAND[2:], *options)
    assert (outcome.code, "--group-column patient" in outcome.err) == (2, True)
    assert "p0" not in LOCK.read_text()


def test_an_image_comes_back_when_its_mark_is_deleted(packed):
    run(*COMMAND, "--exclude", put("list.txt", b"cat/0.png"))
    LOCK.write_text(LOCK.read_text().replace(',{"excluded":[["list.txt","cat/0.png"]]}', ""))
    run(*COMMAND)
    assert pictures("out") == packed


def test_so_does_one_that_never_had_a_split():
    draw("images", range(16))
    run(*COMMAND, "--only-classes", "dog", "--exclude", put("list.txt", b"cat/0.png"))
    LOCK.write_text(LOCK.read_text().replace(',{"excluded":[["list.txt","cat/0.png"]]}', ""))
    assert run(*COMMAND).code == 0 and len(pictures("out")) == 16


def packed_by(*rows):
    """Pack with these rows of findings, and return the names of the records."""
    findings = put("findings.csv", "\n".join(["rule,source,twin,decision", *rows]).encode())
    assert run(*COMMAND, "--exclude", findings).code == 0
    return by_source("*.tfrecords*", "out").keys()


def test_choosing_the_other_copy_does_not_lose_both(packed):
    shutil.copy("images/cat/0.png", "images/cat/copy.png")
    copies = {"cat/0.png", "cat/copy.png"}
    assert copies & packed_by("duplicate,cat/copy.png,cat/0.png,") == {"cat/0.png"}
    assert copies & packed_by("duplicate,cat/0.png,cat/copy.png,drop") == {"cat/copy.png"}
    assert pictures("out") == packed


def test_keeping_the_heir_of_a_name_does_not_bring_back_its_excluded_picture(packed):
    packed_by("dark,cat/0.png,,drop")
    os.rename("images/cat/0.png", "images/cat/bad.png")
    os.rename("images/cat/2.png", "images/cat/0.png")
    packed_by("dark,cat/0.png,,drop")
    assert "cat/bad.png" not in packed_by("excluded,cat/bad.png,,drop", "blurred,cat/0.png,,keep")
    assert "cat/bad.png" in packed_by("excluded,cat/bad.png,,keep")


def test_a_checkout_on_windows_is_the_same_lock(packed):
    LOCK.write_bytes(b"\xef\xbb\xbf" + LOCK.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert_rebuilds(split={"val": "25%"})


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_any_name_stays_on_its_line():
    names = [
        "a\nb",
        "\r",
        'q"\\',
        "<<<<<<< x",
        "\x1b[2J",
        "\u2028\u202e\ufeff",
        os.fsdecode(b"\xff"),
    ]
    draw("images", range(8), names=[*names, "熊猫"])
    put("images/=======/0.png", image_bytes(picture(9)))
    assert run(*COMMAND).code == 0
    text = LOCK.read_bytes().decode()
    assert text.replace("\n", "").isprintable() and "熊猫" in text
    assert sum(line.startswith("[") for line in text.splitlines()) == 9
    assert_rebuilds(split={"val": "25%"})


@pytest.mark.parametrize(
    ("change", "line", "words"),
    [
        (lambda rows: [*rows[:9], b"<<<<<<< HEAD", *rows[9:]], 10, "conflict"),
        (lambda rows: rows[:12], 12, "cut off"),
        (lambda rows: [*rows[:12], rows[12][:20]], 13, "not valid JSON"),
        (lambda rows: [*rows[:10], rows[8], *rows[10:]], 11, "already on line 9"),
        (lambda rows: [*rows, *rows], 25, "after its end"),
        (lambda rows: [*rows[:7], b'{"class":[1,"eel"]}', *rows[7:]], 8, "the label 1"),
        (lambda rows: [*rows[:9], b'["a","","","tran",""]', *rows[9:]], 10, "'tran'"),
        (lambda rows: [*rows[:9], b'["a","12","","val",""]', *rows[9:]], 10, "not a digest"),
        (lambda rows: [*rows[:9], b'["\xff"]', *rows[9:]], 10, "not UTF-8"),
        (lambda rows: [r.replace(b'"bilinear"', b'"x"') for r in rows], 3, "damaged"),
        (lambda rows: [b"name = 'poetry'"], 1, "not the beginning of a lock"),
        (lambda rows: [], 1, "not the beginning of a lock"),
    ],
)
def test_damage_is_refused_by_line(packed, change, line, words):
    LOCK.write_bytes(b"\n".join(change(LOCK.read_bytes().splitlines())))
    before, outcome = snapshot("."), run(*COMMAND)
    assert outcome.code == 1 and f"data.lock, line {line}: " in outcome.err and words in outcome.err
    assert snapshot(".") == before


def test_keeping_both_sides_of_a_merge_moves_nothing(packed):
    base, sides, splits = LOCK.read_bytes(), [], {}
    for seeds in range(20, 28), range(30, 38):
        LOCK.write_bytes(base)
        draw(f"more{seeds[0]}", seeds)
        run("pack", "images", f"more{seeds[0]}", "-o", *COMMAND[2:])
        sides += [row for row in LOCK.read_bytes().splitlines(True) if row not in base]
        splits |= pictures("out")
    LOCK.write_bytes(base.replace(b'{"end"', b"".join(sides) + b'{"end"'))
    assert run("pack", "images", "more20", "more30", *COMMAND[2:]).code == 0
    assert pictures("out") == splits


@pytest.mark.parametrize(
    ("operation", "name"), [("create", "data.lock"), ("delete", "manifest.json")]
)
def test_an_interrupted_pack_leaves_a_whole_lock_and_a_rerun_finishes(
    packed, monkeypatch, operation, name
):
    def stop(self, path, plain=getattr(LocalStore, operation)):  # noqa: B008
        if path.endswith(name):
            raise KeyboardInterrupt
        return plain(self, path)

    old = LOCK.read_bytes()
    draw("images", range(24))
    recordsmith.pack("images", "b/", split={"val": "25%"}, lock=put("b.lock", old))
    with monkeypatch.context() as patch:
        patch.setattr(LocalStore, operation, stop)
        assert run(*COMMAND).code == 130
    assert LOCK.read_bytes() == (old if name == "data.lock" else Path("b.lock").read_bytes())
    assert run(*COMMAND, "--json").json["resumed_shards"] == 2
    assert (snapshot("out"), LOCK.read_bytes()) == (snapshot("b"), Path("b.lock").read_bytes())


def test_a_failed_pack_leaves_the_old_lock(packed):
    old = LOCK.read_bytes()
    put("images/cat/bad.png", b"<html>")
    assert (run(*COMMAND).code, LOCK.read_bytes()) == (1, old)


def test_a_lock_that_another_pack_changes_meanwhile_is_not_replaced(packed):
    draw("images", range(20))
    theirs = LOCK.read_bytes().replace(b"cat/0.png", b"cat/theirs.png")
    with pytest.raises(DataError, match="changed while"):
        options = {"overwrite": True, "progress": lambda *_: LOCK.write_bytes(theirs)}
        recordsmith.pack("images", "out/", lock=LOCK, **options)
    assert (LOCK.read_bytes(), pictures("out")) == (theirs, packed)


@pytest.mark.parametrize(
    "lock", ["images", "new/dataset.tfrecords", "new/dataset.manifest.json", ""]
)
def test_the_lock_needs_a_name_of_its_own(packed, lock):
    assert run("pack", "images", "new/", "--lock", lock).code == 2


def test_a_lock_of_version_1_keeps_its_meaning():
    """The file was written for pictures 0 to 7, of which 6 was excluded and 7 later deleted."""
    for seed, name in enumerate("hgfedcba"):
        put(f"images/{name}.png", cases.png(cases.pixels(seed)))
    rows = [f"images/{name}.png,{['cat', 'ant'][n % 2]},{n}" for n, name in enumerate("hgfedcba")]
    put("images/new.png", cases.png(cases.pixels(8)))
    put("t.csv", "\n".join(["file,label,patient", *rows, "images/new.png,cat,3"]).encode())
    options = {"split": {"val": "25%"}, "group_column": "patient"}
    result = recordsmith.pack("t.csv", "out/", lock=shutil.copy(VERSION_1, LOCK), **options)
    val = recordsmith.Dataset("out", split="val", features=["source"])
    assert sorted(Path(one[2]["source"]).stem for one in val) == ["e", "new"]
    assert (dict(result.classes), result.left_out) == ({1: "cat", 2: "ant"}, {"excluded": 1})
    content = VERSION_1.read_bytes()
    assert lock_bytes(parse_lock(content, "lock")) == content


def test_a_later_version_is_refused():
    with pytest.raises(DataError, match="Upgrade"):
        parse_lock(b'{"recordsmith_lock":2}\n{"new":1}\n', "lock")


TEXTS = st.text(
    st.characters(exclude_categories=["Cs"]) | st.sampled_from('\udcff"\\\n '), max_size=3
)
DIGESTS = st.integers(0, 2) | st.integers(0, 2**63 - 1)
IMAGES = st.builds(
    KnownImage,
    TEXTS,
    DIGESTS,
    DIGESTS,
    st.sampled_from(["train", "val"]),
    TEXTS,
    st.lists(st.builds(Mention, TEXTS, TEXTS), max_size=2).map(tuple),
    st.booleans(),
    st.just(0),
)


@given(st.lists(IMAGES, min_size=1), st.lists(TEXTS, unique=True), st.lists(DIGESTS.filter(bool)))
def test_a_written_lock_is_read_back(images, names, groups):
    classes, images = dict(enumerate(names)), [*images, images[0]]
    facts = {
        "labels": Labels("classification", classes, classes),
        "groups": dict.fromkeys(groups, images[0].split),
    }
    content = lock_bytes(Ledger(where="", images=KnownImages(images), settings=None, **facts))
    read = parse_lock(content, "lock")
    assert {key: getattr(read, key) for key in facts} == facts
    assert sorted(read.images[n]._replace(repeat=0) for n in range(len(images))) == sorted(images)
    assert len(content.decode().splitlines()) == content.count(b"\n")


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "val", "0" * 16, "\ud800"]),
    lambda inner: (
        st.lists(inner, max_size=6)
        | st.dictionaries(
            st.sampled_from(["class", "group", "settings", "splits", "task", "shares", "excluded"]),
            inner,
            max_size=1,
        )
    ),
)


@given(st.integers(0, 20), JSON)
def test_any_other_line_is_read_or_refused(place, value):
    lines = VERSION_1.read_bytes().splitlines()
    lines[place % len(lines)] = json.dumps(value).encode()
    try:
        assert len(parse_lock(b"\n".join(lines), "lock").images) >= 7
    except DataError as error:
        assert "lock, line " in str(error)
