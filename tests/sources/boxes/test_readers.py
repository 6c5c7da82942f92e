"""Class ids, flags, what is said, and what is refused."""

import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recordsmith
from recordsmith.errors import DataError
from recordsmith.sources.formats import voc
from recordsmith.sources.formats.coco import json_lists
from tests.sources.boxes.datasets import (
    BOXES,
    IDS,
    coco_document,
    labels,
    packed,
    picture,
    said,
    stored,
    text,
    voc_xml,
    write_coco,
    write_lists,
    write_voc,
    write_yolo,
)
from tests.sources.helpers import forecast, refusal
from tests.support import make_tree, put, run

SPLITS = "train: images/train\nval: images/val\n"
VAL = "in/annotations/instances_val2017.json"


def test_coco_keeps_its_ids_and_the_first_file_decides():
    write_coco()
    text(VAL, json.dumps(coco_document("d", ids={"cat": 1, "dog": 2})))
    assert (labels("in"), stored("in")) == (IDS, BOXES)
    assert "joined by name" in said("in")
    words = Path("out/data.label_map.pbtxt").read_text().split()
    assert " ".join(words) == "item { id: 3 name: 'dog' } item { id: 7 name: 'cat' }"


@pytest.mark.parametrize(
    ("ids", "expected"),
    [({"dog": 0, "cat": 1}, {"dog": 1, "cat": 2}), ({"pets": 0, **IDS}, IDS)],
)
def test_no_box_gets_label_0(ids, expected):
    write_coco()
    assert labels(text("in/val2017/x.json", json.dumps(coco_document("d", ids=ids)))) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("item { id: 9 name: 'cat' }\nitem {\n name: \"dog\"\n id: 4 }", {"cat": 9, "dog": 4}),
        ("dog\nfox\ncat", {"dog": 1, "cat": 3}),
        ("__background__\ndog\ncat", {"dog": 1, "cat": 2}),
        ("1 dog\n2 cat", {"dog": 1, "cat": 2}),
    ],
)
def test_given_classes_fix_the_labels(content, expected):
    write_voc()
    classes = "--classes", text("classes", content)
    assert labels("in", *classes) == expected
    assert labels("in", *classes, "--only-classes", "cat") == {"cat": expected["cat"]}
    assert "does not list these classes: dog" in refusal("in", "--classes", text("c", "cat"))


def test_classes_that_differ_only_in_case_are_a_slip_unless_listed():
    write_voc()
    text("in/train/c.xml", voc_xml([("Dog", 1, 1, 2, 2)]))
    assert "'Dog' in train/c.xml, line 2" in refusal("in")
    assert labels("in", "--classes", text("c", "cat\ndog\nDog")) == {"cat": 1, "dog": 2, "Dog": 3}


def test_a_coco_file_without_annotations_can_be_a_split():
    write_coco()
    document = coco_document("d")
    text(VAL, json.dumps({key: document[key] for key in ("images", "categories")}))
    assert "test=FILE" in refusal(VAL)
    sources = "train=" + VAL.replace("val", "train"), f"test={VAL}"
    assert stored(*sources) == BOXES | {"d": ("test", [])}
    assert "test has no boxes at all" in said(*sources)


def test_yolo_without_names_counts_from_1():
    write_yolo()
    assert labels("in") == {"0": 1, "1": 2}
    assert "--classes" in said("in")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("names.yaml", "train: x\nnames: [dog, cat]"),
        ("names.txt", "dog\ncat"),
        ("names.pbtxt", "item { id: 1 name: 'dog' } item { id: 2 name: 'cat' }"),
    ],
)
def test_given_classes_name_the_numbers_of_yolo(name, content):
    write_yolo()
    assert stored("in", "--classes", text(name, content)) == BOXES


def test_each_folder_of_yolo_labels_may_have_its_own_names():
    write_yolo()
    text("in/labels/train/classes.txt", "dog\ncat")
    text("in/labels/val/classes.txt", "cat\ndog")
    assert [box[0] for box in stored("in")["d"][1]] == ["cat", "dog"]
    assert labels("in") == {"dog": 1, "cat": 2}


def test_yaml_leaves_names_as_they_are_written():
    write_yolo(data_yaml=SPLITS + "names: [no, 007]")
    assert labels("in") == {"no": 1, "007": 2}


def test_source_ids_are_the_files_own_where_those_are_unique():
    write_coco()  # Each file counts from 0.
    assert len({int(r["image/source_id"][0]) for r in packed("in")[1].values()}) == 4
    records = packed("in/annotations/instances_train2017.json")[1]
    assert [records[key]["image/source_id"] for key in "abc"] == [[b"0"], [b"1"], [b"2"]]


def test_flags_and_areas_are_kept_and_outlines_are_not():
    write_coco()
    document = coco_document("d")
    document["annotations"][0] |= {"iscrowd": 1, "area": 12.5, "keypoints": [1, 2, 2]}
    document["annotations"][1] |= {"bbox": [], "segmentation": [[2, 6, 30, 7, 9, 8]]}
    text(VAL, json.dumps(document))
    record = packed("in")[1]["d"]
    assert (record["image/object/is_crowd"], record["image/object/area"]) == ([1, 0], [12.5, 56])
    assert stored("in") == BOXES
    assert "instance masks and keypoints are left out" in said("in")


def test_the_parts_of_a_voc_object_are_no_boxes():
    write_voc()
    part = "<difficult>1</difficult><part><name>head</name><bndbox><xmin>9</xmin></bndbox></part>"
    text("in/val/d.xml", voc_xml(BOXES["d"][1], more=part))
    assert stored("in") == BOXES
    assert packed("in")[1]["d"]["image/object/difficult"] == [1, 1]


@pytest.mark.parametrize(
    ("more", "row", "note"),
    [
        ("", "1 0 0.25 0.25 0 0.1 0.1", "polygons"),
        ("kpt_shape: [1, 2]", "1 0.125 0.125 0.25 0.25 0.9 0.9", "keypoints are left out"),
    ],
)
def test_longer_yolo_rows_give_their_boxes(more, row, note):
    write_yolo(data_yaml=f"{SPLITS}names: [dog, cat]\n{more}")
    text("in/labels/train/b.txt", row)
    assert stored("in") == BOXES
    assert note in said("in")


@pytest.mark.parametrize("write", [write_voc, write_coco])
def test_found_is_written_plus_skipped_plus_left_out(write):
    write("{}")
    picture("in/train/extra.png")
    Path("in/train/b.png").unlink()
    assert "train/b." in refusal("in")
    result, records = packed("in", "--on-error", "skip")
    assert (sorted(records), len(result["skipped"])) == (["a", "c", "d"], 1)
    assert result["left_out"] == {"no-annotation": 1}
    assert "1 image without an annotation: train/extra.png" in said("in", "--on-error", "skip")


def test_in_yolo_an_image_without_labels_is_background():
    write_yolo(classes_txt="dog\ncat")
    Path("in/labels/train/c.txt").unlink()
    picture("in/preview.png")
    assert stored("in") == BOXES
    assert "1 image without a label file as background" in said("in")
    Path("in/images/train/b.png").unlink()
    assert "labels/train/b.txt  no image has its name" in refusal("in", "--overwrite")


def test_lists_that_repeat_miss_and_leave_out_images():
    write_voc("JPEGImages", "Annotations/{key}.xml")
    write_lists("ImageSets/Main/{}.txt")
    text("in/ImageSets/Main/train.txt", "a\nd\ngone\nb")
    result, records = packed("in")
    assert {key: r["split"] for key, r in records.items()} == {
        "a": "train",
        "b": "train",
        "d": "val",
    }
    assert result["left_out"] == {"in-no-split": 1, "also-held-out": 1}
    assert all(words in said("in") for words in ("cannot be found: gone", "each is in val only"))


def test_lonely_classes_and_crowded_images_are_named():
    write_voc()
    text("in/train/c.xml", voc_xml([("ant", 1, 1, 2, 2)] * 100))
    text("in/val/d.xml", voc_xml([("bee", 1, 1, 2, 2)] * 99 + BOXES["d"][1]))
    absent, lonely, crowded = forecast("in").warnings
    assert absent.endswith("in train: bee") and lonely.endswith(": ant")
    assert "more than 100 boxes in 1 image: val/d.png" in crowded


BOMB = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f'<!DOCTYPE a [<!ENTITY e0 "x">{BOMB}]><annotation>&e9;</annotation>', "entities"),
        ('<!DOCTYPE a [<!ENTITY e SYSTEM "a.xml">]><annotation>&e;</annotation>', "entities"),
        ("<annotation>" + "<a>" * 9999 + "</a>" * 9999 + "</annotation>", "nests"),
        ("<annotation>" + " " * 2**23 + "</annotation>", "larger than"),
        ("<annotation>\n<name>a & b</name>", "line 2"),
        ("", "is no XML"),
        ("<annotation>\n<object/></annotation>", "line 2: <name> is missing"),
        (voc_xml([], (80, 40)), "is 40 wide and 20 high, but val/d.xml says 80 and 40"),
    ],
    ids=range(8),
)
def test_bad_xml_is_a_bad_image(content, cause):
    write_voc()
    put("in/val/d.xml", content.encode("utf-16" if "SYSTEM" in content else "utf-8"))
    assert cause in refusal("in")


def test_xml_in_another_encoding_needs_the_option():
    write_voc()
    put("in/val/d.xml", voc_xml([("老虎", 1, 1, 2, 2)]).encode("gbk"))
    assert "--text-encoding" in refusal("in")
    assert "老虎" in labels("in", "--text-encoding", "gbk")


ALIASES = "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ALIASES + "names: *a30", "neither a list of names"),
        ("names: " + "[" * 5000, "nests more than"),
        ("names: [a, b]\n#" + "x" * 2**20, "larger than"),
        ("names: &a [*a]", "is no YAML"),
        ("names: [a, b\nnc: 2", "line 4 is no YAML"),
        ("names: [a, b]\nnc: 3", "nc is 3, but it has 2 names"),
        ("names: [a]", "labels/train/a.txt, line 2: data.yaml has no class 1"),
    ],
    ids=range(7),
)
def test_bad_yaml_is_refused(content, cause):
    write_yolo(data_yaml=SPLITS + content)
    assert cause in refusal("in")


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.png,,1,1,2,2", "line 3: has no class"),
        (",cat,1,1,2,2", "line 3: has no path"),
        ("a.png,cat,1,1,2,2,5", "line 3: has 7 cells"),
        ('a.png,cat,1,1,"1,200",2', "line 3: a comma in a number"),
        ("a.png,cat,1,,2,2", "line 3: the box is not made of four numbers"),
    ],
)
def test_a_bad_row_is_named_by_its_line(row, cause):
    picture("a.png")
    picture("b.png")
    rows = "file,class,xmin,ymin,xmax,ymax", "b.png,cat,1,1,2,2", row, "b.png,cat,3,3,4,4"
    assert cause in refusal(text("t.csv", "\n".join(rows)))


def test_a_column_of_yes_and_no_gives_the_splits():
    picture("a.png")
    picture("b.png")
    text("t.csv", "file,x1,y1,x2,y2,is_valid\na.png,1,1,2,2,False\nb.png,3,3,4,4,True")
    splits = {key: row[0] for key, row in stored("t.csv", "--split-column", "is_valid").items()}
    assert splits == {"a": "train", "b": "val"}


def test_a_kept_column_must_be_one_of_the_image():
    picture("a.png")
    text("t.csv", "file,x1,y1,x2,y2,age,score\na.png,1,1,2,2,30,5\na.png,3,3,4,4,30,6")
    assert "line 3: its 'score' is '6', and '5'" in refusal("t.csv", "--keep-columns", "score")
    assert packed("t.csv", "--keep-columns", "age")[1]["a"]["age"] == [30]


def test_fractions_that_could_be_centres_or_corners_are_refused():
    picture("a.png")
    assert "x_center" in refusal(text("t.csv", "file,x,y,w,h\na.png,.4,.4,.2,.2"))


TEXT = st.lists(st.sampled_from('a"\\],\né猫'), max_size=3).map("".join)
JSON = st.recursive(
    st.none() | st.integers() | st.floats(allow_nan=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=6,
)


@given(
    st.dictionaries(TEXT, JSON | st.lists(JSON, max_size=3), max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([None, 1]),
    st.integers(1, 9),
)
@settings(max_examples=40)
def test_json_read_in_pieces_is_the_json(monkeypatch, document, encoding, indent, chunk):
    monkeypatch.setattr(json_lists, "_CHUNK", chunk)
    content = json.dumps(document, indent=indent, ensure_ascii=False).encode(encoding)
    items = [(key, one) for key, v in document.items() if isinstance(v, list) for one in v]
    assert [*json_lists.list_items(io.BytesIO(content), content[:4], "")] == items
    with pytest.raises(DataError):
        [*json_lists.list_items(io.BytesIO(content[:-2]), content[:4], "")]


ALIKE = st.recursive(
    st.sampled_from([1, '}, {"a', "]"]),
    lambda inner: st.lists(st.fixed_dictionaries({"a": inner}), max_size=4),
)


@given(st.dictionaries(st.sampled_from("abc"), ALIKE), st.integers(1, 99), st.integers(0, 99))
def test_objects_read_in_batches_are_the_json(monkeypatch, document, batch, damage):
    """Nested objects and texts begin like the items, so batches are cut in the wrong places."""
    monkeypatch.setattr(json_lists, "_BATCH", batch)
    whole = json.dumps(document).encode()
    for content in whole, whole[:damage] + whole[damage + 1 :]:
        found = json_lists.list_items(io.BytesIO(content), b"{}  ", "")
        try:
            lists = json.loads(content).items()
        except ValueError:
            with pytest.raises(DataError):
                list(found)
        else:
            items = [(key, one) for key, v in lists if isinstance(v, list) for one in v]
            assert [*found] == items


USUAL_VOC = (
    "<annotation><filename>a.png</filename>\n<object>\n<name>sea lion</name><pose>Left</pose>"
    "<truncated>1</truncated><difficult>0</difficult><bndbox><xmin>3</xmin><ymin>1.5</ymin>"
    "<xmax>3</xmax><ymax>9</ymax></bndbox></object>\r\n<object><name>cat</name><bndbox>"
    "<xmin>1</xmin><ymin>2</ymin><xmax>3</xmax><ymax>4</ymax></bndbox></object></annotation>\n"
)
XML_EDITS = st.tuples(
    st.sampled_from([n for n, sign in enumerate(USUAL_VOC) if sign == "<"]) | st.integers(0, 340),
    st.integers(0, 1),
    st.sampled_from(
        ["", " ", "\n", "\f", "1", "é", "&amp;", "<a>", "<a/>", "<!--", "<!--<object>-->"]
    ),
)


@given(st.lists(XML_EDITS, max_size=2))
@settings(max_examples=300)
def test_matching_usual_voc_objects_gives_what_parsing_them_does(edits):
    content = USUAL_VOC
    for start, removed, added in edits:
        content = content[:start] + added + content[start + removed :]
    quick, slow = voc._Parser(None), voc._Parser(None)
    quick.add_file("a.xml", content.encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(voc, "_USUAL_OBJECT", re.compile(rb"(?!)"))
        slow.add_file("a.xml", content.encode())
    assert repr(vars(quick)) == repr(vars(slow))
    assert edits or len(voc._parsed_in_parts(content.encode(), None)[1]) == 2


def _table():
    write_voc("images", "../unused/{key}")
    text("in/t.csv", "file,class,xmin,ymin,xmax,ymax" + "\na.png,cat,1,2,3,4" * 4)


DAMAGED = {
    VAL: write_coco,
    "in/val/d.xml": write_voc,
    "in/labels/val/d.txt": write_yolo,
    "in/data.yaml": lambda: write_yolo(data_yaml=SPLITS + "nc: 2\nnames: {0: a, 1: b}"),
    "in/t.csv": _table,
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_damaged_file_is_read_or_refused(name):
    DAMAGED[name]()
    sound = Path(name).read_bytes()
    words = st.sampled_from([b"", b"-", b"1e999", b"null", b"[]", b'"', b"\n", b"\xff", b"9" * 30])

    @given(st.integers(0, len(sound)), st.integers(0, 4), words | st.binary(max_size=3))
    @settings(max_examples=25)
    def check(start, length, word):
        put(name, sound[:start] + word + sound[start + length :])
        try:
            result = recordsmith.pack("in", "out/", dry_run=True, on_error="skip")
        except DataError as error:
            assert str(error)
        else:
            assert result.records + len(result.skipped) + sum(result.left_out.values()) >= 4

    check()


def test_boxes_that_annotations_names_are_not_said_to_have_masks():
    make_tree(".", {"plain": 2})
    images = [{"id": n, "file_name": f"{n}.png", "width": 6, "height": 8} for n in range(2)]
    boxes = [{"image_id": n, "category_id": 1, "bbox": [1, 1, 3, 3]} for n in range(2)]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "cat"}]}
    put("boxes.json", json.dumps(document).encode())
    outcome = run("pack", "plain", "out/", "--annotations", "boxes.json")
    assert outcome.code == 0
    assert "masks" not in outcome.out
