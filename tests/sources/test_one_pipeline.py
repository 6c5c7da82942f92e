"""Splits, classes and options follow the same rules in every format."""

import re
from pathlib import Path

import pytest

import recordsmith
from tests.released.layouts import boxes, masks
from tests.released.layouts.writing import images, lines, palette_png, picture
from tests.sources.every_format import (
    archive,
    box_table,
    cifar,
    coco,
    csv,
    folders,
    idx,
    json_lines,
    mask_pairs,
    npz,
    parquet,
    pixel_table,
    records,
    voc,
    webdataset,
    webdataset_cls,
    write,
    yolo,
)
from tests.sources.masks.helpers import MASK_KEY, SIZE, bands, stripes
from tests.support import example, frame, parse_features, put, unframe

CONTAINERS = (npz, parquet, webdataset)
WITH_COLUMNS = (csv, json_lines, pixel_table, *CONTAINERS)
ANNOTATED = (coco, voc, yolo, mask_pairs)
WITHOUT_COLUMNS = (folders, archive, cifar, idx, *ANNOTATED)
EVERY_FORMAT = (*WITH_COLUMNS, box_table, *WITHOUT_COLUMNS, records)
STAGES = ["train"] * 4 + ["test"] * 2


def pack(source, **options):
    return recordsmith.pack(source, "out/", workers=1, shuffle=False, **options)


def stored(result, read):
    """Return what `read` makes of each record's features, by split and in order."""
    return {
        name: [
            read(parse_features(payload))
            for shard in split.shards
            for payload in unframe(Path(shard).read_bytes())
        ]
        for name, split in result.splits.items()
    }


def sizes(result):
    return {name: split.records for name, split in result.splits.items()}


def labels(result):
    return stored(result, lambda features: features["label"][0])


def image_numbers(result):
    def number(features):
        (name,) = features.get("source") or features["image/filename"]
        return int(Path(name.decode()).stem)

    return {name: sorted(numbers) for name, numbers in stored(result, number).items()}


@pytest.mark.parametrize("column", ["usage", "set", "Subset"])
@pytest.mark.parametrize("writer", [*WITH_COLUMNS, box_table])
def test_a_usual_column_gives_the_splits(writer, column):
    assert sizes(pack(write(writer, **{column: STAGES}))) == {"train": 4, "test": 2}


@pytest.mark.parametrize("writer", [*WITH_COLUMNS, box_table])
def test_a_usage_column_that_names_no_split_gives_none(writer):
    assert sizes(pack(write(writer, usage=["indoor", "outdoor"] * 3))) == {"train": 6}


def table_file(stem, numbers, **columns):
    return csv(f"{stem}/labels", numbers, **columns)


def table_in_a_folder(stem, numbers, **columns):
    table_file(stem, numbers, **columns)
    return stem


def write_with_lists(writer, **splits):
    """Write six images, and a list for each split."""
    source = write(writer)
    for name, numbers in splits.items():
        folder = [n % 2 if writer is folders else "images" for n in numbers]
        lines(f"in/{name}.txt", map("{}/{}.png".format, folder, numbers))
    return source


BESIDE_LISTS = (folders, table_file, table_in_a_folder, voc, yolo, mask_pairs)


@pytest.mark.parametrize("others", [{}, {"train": range(4)}], ids=["alone", "with train.txt"])
@pytest.mark.parametrize("writer", BESIDE_LISTS)
def test_a_holdout_list_is_the_test_split(writer, others):
    source = write_with_lists(writer, holdout=(4, 5), **others)
    assert image_numbers(pack(source)) == {"train": [0, 1, 2, 3], "test": [4, 5]}


@pytest.mark.parametrize(("name", "split"), [("test", "test"), ("Valid", "val")])
@pytest.mark.parametrize("writer", EVERY_FORMAT)
def test_a_source_named_for_a_split_is_that_split(writer, name, split):
    sources = [write(writer, "a/train"), write(writer, f"b/{name}", range(6, 10))]
    assert sizes(pack(sources)) == {"train": 6, split: 4}


@pytest.mark.parametrize("writer", EVERY_FORMAT)
def test_a_given_split_overrules_the_name_of_the_source(writer):
    first, second = write(writer, "a/train"), write(writer, "b/test", range(6, 10))
    assert sizes(pack({"train": first, "val": second})) == {"train": 6, "val": 4}


@pytest.mark.parametrize("writer", WITH_COLUMNS)
def test_a_folder_beside_a_file_takes_the_column_options(writer):
    def columns(ages):
        return {"label": [0] * 6, "fixed": [1, 0] * 3, "stage": STAGES, "age": list(ages)}

    file = write(csv, "a/metadata", **columns(range(6)))
    write(writer, "b/metadata", range(6, 12), **columns(range(6, 12)))
    result = pack([file, "b"], label_column="fixed", split_column="stage", keep_columns="age")
    assert stored(result, lambda features: (*features["age"], *features["label"])) == {
        "train": [(0, 1), (1, 0), (2, 1), (3, 0), (6, 1), (7, 0), (8, 1), (9, 0)],
        "test": [(4, 1), (5, 0), (10, 1), (11, 0)],
    }


def write_padded_folders(stem):
    return write(folders, stem, range(4), label=["00000", "00000", "00001", "00001"])


@pytest.mark.parametrize("writer", [folders, *WITH_COLUMNS, cifar, idx, records])
def test_numbered_classes_join_by_number(writer):
    other = write(writer, "b/other", (4, 5), label=[0, 1])
    result = pack({"train": write_padded_folders("a"), "test": other})
    assert labels(result) == {"train": [0, 0, 1, 1], "test": [0, 1]}
    assert [row.label for row in result.classes] == [0, 1]


@pytest.mark.parametrize(("writer", "stem"), [(folders, "in/test"), (csv, "in/test/labels")])
def test_numbered_classes_join_by_number_within_one_source(writer, stem):
    write_padded_folders("in/train")
    write(writer, stem, (4, 5))
    result = pack("in")
    assert labels(result) == {"train": [0, 0, 1, 1], "test": [0, 1]}
    assert [row.label for row in result.classes] == [0, 1]


@pytest.mark.parametrize("writer", [*CONTAINERS, cifar, idx, records])
def test_bare_numbers_join_with_a_warning(writer):
    result = pack([write(writer, "digits"), write(writer, "fashion", range(6, 12))])
    assert labels(result) == {"train": [0, 1] * 6}
    assert any("number" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("paths", "source"),
    [
        (["a/a.tfrecord", "b/b.tfrecord"], None),
        (["in/a.tfrecord", "in/b.tfrecord"], None),
        (["in/a.tfrecord", "in/b.tfrecord"], "in"),
        (["in/train.tfrecord", "in/test.tfrecord"], "in"),
    ],
    ids=["two folders", "files of one folder", "one folder", "splits of one folder"],
)
def test_records_that_name_their_classes_join_by_name(paths, source):
    def record(path, label, name):
        keys = {"image/class/label": label, "image/class/text": name}
        return example({"image/encoded": picture((path, label)), **keys})

    for path, names in zip(paths, ([b"cat", b"dog"], [b"dog", b"fox"]), strict=True):
        put(path, frame(*(record(path, *pair) for pair in enumerate(names))))
    result = pack(source or paths)
    found = stored(result, lambda f: (f.get("label") or f["image/class/label"])[0])
    assert [label for split in found.values() for label in split] == [0, 1, 1, 2]
    assert list(result.classes) == [(0, "cat"), (1, "dog"), (2, "fox")]


def grey(*values):
    return masks.mask(values, 0)


def indexed(*palette):
    return palette_png(stripes(0, 1), palette)


BLACK, ROAD, CAR = masks.BLACK, masks.ROAD, masks.CAR
# The masks of train and val, and the class of each stripe in the two. An ignored stripe is "-".
MASK_VALUES = {
    "255 in val": (grey(0, 1, 255), grey(0, 255), "0 1 -", "0 -"),
    "255 in train": (grey(0, 255), grey(0, 1, 255), "0 -", "0 1 -"),
    "binary": (grey(0, 255), grey(255), "0 1", "1"),
    "gaps": (grey(0, 26), grey(0, 7, 26), "0 26", "0 7 26"),
    "colours": (grey(BLACK, ROAD), grey(CAR, ROAD), "#000000 #804080", "#00008e #804080"),
    "only black in val": (grey(BLACK, ROAD), grey(BLACK), "#000000 #804080", "#000000"),
    "palettes": (indexed(BLACK, ROAD), indexed(ROAD, BLACK), "#000000 #804080", "#804080 #000000"),
}


@pytest.mark.parametrize(
    "source", ["in", {"train": "in/train", "val": "in/val"}], ids=["one source", "two sources"]
)
@pytest.mark.parametrize("case", MASK_VALUES)
def test_the_values_of_masks_are_settled_once(case, source):
    train, val, in_train, in_val = MASK_VALUES[case]
    for split, content in ("train", train), ("val", val):
        images([f"in/{split}/images/{split}.png"], (*SIZE, 3))
        put(f"in/{split}/masks/{split}.png", content)
    result = pack(source)
    names = {255: "-", **dict(result.classes)}
    found = stored(result, lambda f: [names[value] for value in bands({MASK_KEY: f[MASK_KEY][0]})])
    assert found == {"train": [in_train.split()], "val": [in_val.split()]}


def lists_beside(writer):
    return lambda train, val: write_with_lists(writer, train=train, val=val)


def lists_as_sources(train, val):
    write_with_lists(folders, train=train, val=val)
    return {"train": "in/train.txt", "val": "in/val.txt"}


def files_as_sources(writer):
    return lambda train, val: {
        "train": write(writer, "in/all", train),
        "val": write(writer, "in/held", val),
    }


def files_in_a_folder(writer):
    def write_both(train, val):
        write(writer, "in/train", train)
        write(writer, "in/val", val)
        return "in"

    return write_both


def split_column(writer):
    def write_table(train, val):
        splits = ["train"] * len(train) + ["val"] * len(val)
        return write(writer, "in/labels", [*train, *val], split=splits)

    return write_table


def yolo_yaml(train, val):
    boxes.yolo("in/images", "in/labels", range(6))
    for name, numbers in ("a", train), ("b", val):
        lines(f"in/{name}.txt", (f"./images/{n}.png" for n in numbers))
    lines("in/data.yaml", ["train: a.txt", "val: b.txt", "names: [dog, cat]"])
    return "in"


TWO_SPLITS = {
    **{f"lists beside {one.__name__}": lists_beside(one) for one in BESIDE_LISTS},
    "lists as sources": lists_as_sources,
    **{f"{one.__name__} as sources": files_as_sources(one) for one in (csv, box_table, coco)},
    **{f"{one.__name__} in a folder": files_in_a_folder(one) for one in (csv, box_table, coco)},
    **{f"column of {one.__name__}": split_column(one) for one in (csv, box_table)},
    "yolo yaml": yolo_yaml,
}


@pytest.mark.parametrize("layout", TWO_SPLITS)
def test_a_file_that_two_splits_name_is_held_out_and_counted(layout):
    result = pack(TWO_SPLITS[layout](range(6), (3, 4, 5)))
    assert image_numbers(result) == {"train": [0, 1, 2], "val": [3, 4, 5]}
    assert "no-annotation" not in result.left_out
    counts = [*result.left_out.values(), *result.passed_over.values()]
    assert 3 in counts or re.search(r"\b3 (images|files)", " ".join(result.warnings))


@pytest.mark.parametrize("layout", TWO_SPLITS)
def test_splits_that_name_exactly_the_same_files_both_stay(layout):
    result = pack(TWO_SPLITS[layout](range(6), range(6)))
    assert image_numbers(result) == {"train": [*range(6)], "val": [*range(6)]}
    assert any("train" in warning and "val" in warning for warning in result.warnings)


def test_a_yaml_that_gives_one_folder_for_train_and_val_keeps_both():
    boxes.yolo("in/images/train2017", "in/labels/train2017", range(6))
    lines("in/data.yaml", ["train: images/train2017", "val: images/train2017", "names: [dog, cat]"])
    result = pack("in/data.yaml")
    assert image_numbers(result) == {"train": [*range(6)], "val": [*range(6)]}
    assert any("train" in warning and "val" in warning for warning in result.warnings)


@pytest.mark.parametrize("values", [(-1, 1), (-1.0, 1.0)], ids=["whole", "float"])
@pytest.mark.parametrize("writer", [*WITH_COLUMNS, webdataset_cls])
def test_minus_one_and_one_are_two_classes(writer, values):
    result = pack(write(writer, label=[*values] * 3))
    assert labels(result) == {"train": [0, 1] * 3}
    assert [row.label for row in result.classes] == [0, 1]


WITHOUT_FILES = (cifar, idx, pixel_table, *CONTAINERS)
# For each option, a value and the formats to which it does not apply.
MISPLACED = {
    "label_pattern": ("([0-9])", (cifar, idx, coco)),
    "path_column": ("file", (*WITHOUT_COLUMNS, records)),
    "label_column": ("label", (*WITHOUT_COLUMNS, records)),
    "split_column": ("split", (*(one for one in WITHOUT_COLUMNS if one is not coco), records)),
    "keep_columns": ("age", (folders, cifar, idx, voc, yolo, mask_pairs)),
    "images": ("photos", (folders, *WITHOUT_FILES, records)),
    "annotations": ("photos", (cifar, idx, pixel_table, npz, parquet, records)),
    "on_bad_box": ("drop", (folders, csv, *WITHOUT_FILES, mask_pairs)),
    "transpose": (True, (folders, csv, parquet, webdataset, *ANNOTATED, records)),
    "stack_channels": ("red,green", (*WITHOUT_FILES, *ANNOTATED)),
    "labels": ("coarse", (folders, csv, idx, *CONTAINERS, *ANNOTATED, records)),
    "label_key": ("label", (folders, csv, cifar, npz, voc, mask_pairs)),
}


@pytest.mark.parametrize(
    ("option", "writer"),
    [(option, writer) for option, (_, writers) in MISPLACED.items() for writer in writers],
)
def test_an_option_that_does_not_apply_is_refused_by_name(option, writer):
    source = write(writer, "in/data")
    boxes.photos("photos", range(6))
    with pytest.raises(recordsmith.UsageError, match=f"--{option.replace('_', '-')}"):
        pack(source, **{option: MISPLACED[option][0]})
    assert not list(Path("out").glob("*.tfrecords*"))


@pytest.mark.parametrize("option", ["label_pattern", "images", "on_bad_box"])
def test_an_option_that_applies_to_none_of_several_sources_is_refused(option):
    sources = [write(cifar, "a"), write(idx, "b", range(6, 12))]
    boxes.photos("photos", range(6))
    with pytest.raises(recordsmith.UsageError, match=f"--{option.replace('_', '-')}"):
        pack(sources, **{option: MISPLACED[option][0]})
