import json
import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.sources.helpers import forecast, pack, refusal, targets
from tests.support import image_bytes, noise, put

IMAGES = noise(0, (4, 8, 6, 3))
FILES = [image_bytes(image) for image in IMAGES]
NAMES = ["zebra", "ant", "cat"]
CLASS_LABEL = {"names": NAMES, "_type": "ClassLabel"}


def write(path="in.parquet", features=None, paths=(None,) * 4, options=(), **columns):
    """With the schema and the metadata that `datasets` gives a file."""
    image_type = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    cells = [{"bytes": file, "path": name} for file, name in zip(FILES, paths, strict=True)]
    columns = {"image": pa.array(cells, image_type), **columns}
    table = pa.table({name: cells for name, cells in columns.items() if cells is not None})
    if features:
        info = {"info": {"features": {"image": {"_type": "Image"}, **features}}}
        table = table.replace_schema_metadata({"huggingface": json.dumps(info)})
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, row_group_size=3, **dict(options))
    return path


def column(source, key, *options):
    return [record[key] for record in pack(source, "--no-shuffle", *options)[1].values()]


def test_a_repository_as_a_folder_a_glob_and_an_archive():
    labels = {
        "train-00000-of-00002": [0, 1, 2, 0],
        "train-00001-of-00002": [2, 2, 1, 0],
        "validation-00000-of-00001": [1, 0, 0, 2],
        "test-00000-of-00001": [-1] * 4,
    }
    for name, values in labels.items():
        write(f"hub/data/{name}.parquet", {"label": CLASS_LABEL}, label=values)
    put("hub/README.md", b"# Animals")
    put("hub/assets/sample.png", FILES[0])
    archives = [shutil.make_archive("hub", kind, ".", "hub") for kind in ("zip", "tar")]
    for source in ("hub", "hub/data/*.parquet", "hub/**/*.parquet", *archives):
        outcome, found = pack(source)
        assert [row["name"] for row in outcome.json["classes"]] == NAMES
        assert len(found) == 16
        for name, record in found.items():
            stem, row = Path(name).stem, int(name[-1])
            assert (record["label"], record["split"][:3]) == (labels[stem][row], stem[:3])
            assert record["image"].tolist() == IMAGES[row].tolist()
    assert column("hub/data/test-00000-of-00001.parquet", "label") == [-1] * 4


@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("default/train/0000 default/train/0001 default/test/0000", {"train": 8, "test": 4}),
        ("part-0 part-1", {"train": 8}),
        ("testdata/a testdata/b", {"train": 8}),
        ("train-00000-of-00001-ab12 extra-00000-of-00001-cd34", {"train": 4, "extra": 4}),
        ("test-00000-of-00001 test_hard-00000-of-00001", {"test": 4, "test_hard": 4}),
    ],
)
def test_splits_by_names_and_folders(names, splits):
    for name in names.split():
        write(f"in/{name}.parquet", label=[0, 1, 0, 1])
    assert {name: split.records for name, split in forecast("in").splits.items()} == splits


def test_shards_that_do_not_belong_together():
    write("in/small/train-00001-of-00002-ab12.parquet", {"label": CLASS_LABEL}, label=[0, 1, 2, 0])
    assert "lacks 1 shard: small/train-00000-of-00002" in refusal("in")
    write("in/small/train-00000-of-00002-cd34.parquet", {"label": CLASS_LABEL}, label=[0, 1, 2, 0])
    write("in/large/train.parquet", label=[0, 1, 2, 0])
    assert "are both for the split train" in refusal("in")
    other = {"label": {**CLASS_LABEL, "names": NAMES[::-1]}}
    write("in/small/test.parquet", other, label=[0, 1, 2, 0])
    assert "name their classes differently" in refusal("in/small")


def test_records_are_named_as_their_files_were_if_that_tells_them_apart():
    write(paths=["a.png", "cat/b.png", "/home/me/c.png", "d.png"], label=[0, 1, 0, 1])
    assert column("in.parquet", "source") == ["a.png", "cat/b.png", "c.png", "d.png"]
    assert column("in.parquet", "name", "--label-pattern", "(.)[.]") == [*"abcd"]
    write(paths=["a.png"] * 4, label=[0, 1, 0, 1])
    assert column("in.parquet", "source") == [f"in.parquet#{n}" for n in range(4)]


def test_plain_columns_and_the_options_that_name_them():
    splits, ages = ["Training", "valid", "train", "test"], [30, 40, 50, 60]
    write(image=None, a=FILES, b=FILES[::-1], kind=list("xyxy"), part=splits, age=ages, n=ages)
    assert "with --path-column" in refusal("in.parquet")
    assert "among: b, kind, part, age, n" in refusal("in.parquet", "--path-column", "a")
    options = "--path-column b --label-column Kind --split-column part --keep-columns age"
    found = pack("in.parquet", *options.split())[1]
    rows = [found[f"in.parquet#{n}"] for n in range(4)]
    assert [row["image"].tolist() for row in rows] == IMAGES[::-1].tolist()
    assert [(row["name"], row["split"], row["age"]) for row in rows] == [
        *zip("xyxy", ("train", "val", "train", "test"), ages, strict=True)
    ]


def test_a_column_called_split_counts_if_it_names_splits():
    parts = {"split": {"names": ["test", "train"], "_type": "ClassLabel"}}
    write(features=parts, label=[0, 1, 2, 1], split=[1, 1, 0, 1])
    assert column("in.parquet", "split") == ["train"] * 3 + ["test"]
    assert column("in.parquet", "name") == [*"0112"]
    assert column(write("val.parquet", label=[0] * 4, split=[1, 1, 0, 1]), "split") == ["val"] * 4


def test_the_class_label_is_found_under_any_name():
    write(features={"animal": CLASS_LABEL}, animal=[2, 0, 1, 0], id=[1, 2, 3, 4])
    assert column("in.parquet", "name") == ["cat", "zebra", "ant", "zebra"]
    write(features={"fine": CLASS_LABEL, "rough": CLASS_LABEL}, fine=[0] * 4, rough=[3] * 4)
    assert "several columns of labels: fine, rough" in refusal("in.parquet")
    assert "only 3 classes have a name" in refusal("in.parquet", "--label-column", "rough")


@pytest.mark.parametrize(
    ("features", "columns"),
    [
        ({"labels": {"feature": CLASS_LABEL, "_type": "List"}}, {"labels": [[2, 0], [], [1], [0]]}),
        ({"labels": [CLASS_LABEL]}, {"labels": [[0, 2, 2], [], [1], [0]]}),
        (None, {"tags": [["a b", "c"], [], ["b"], ["a b"]]}),
        (None, {"labels": [[1.0, 0, 1], [0, 0, 0], [0, 1, 0], [1, 0, 0]]}),
        (None, {"p": [True, False, False, True], "q": [0, 0, 1, 0], "r": [1, 0, 0, 0]}),
    ],
)
def test_several_labels(features, columns):
    write(features=features, **columns)
    assert targets("in.parquet") == [[1, 0, 1], [0, 0, 0], [0, 1, 0], [1, 0, 0]]
    assert "has several labels" in refusal("in.parquet", "--task", "classification")


@pytest.mark.parametrize("cell", [{"category": 1}, [[1, 2]]])
def test_what_is_no_label(cell):
    assert "structures" in refusal(write(label=[cell] * 4))


def test_numbers():
    write(label=[0.5, 0, 2, 3], size=[1, 2, 3, 4], point=[[1, 2]] * 4)
    assert "--task regression" in refusal("in.parquet")
    assert targets("in.parquet", task="regression") == [[0.5], [0], [2], [3]]
    assert targets("in.parquet", task="regression", label_column="size,label")[0] == [1, 0.5]
    assert targets("in.parquet", task="regression", label_column="point") == [[1, 2]] * 4


def test_bad_rows_are_named():
    write(image=[FILES[0], None, FILES[2][:60], FILES[3]], label=[0, 1, 1, None])
    lines = refusal("in.parquet").splitlines()
    for row, why in ((1, "holds no image"), (2, "PNG"), (3, "has no label")):
        assert any(f"in.parquet#{row}" in line and why in line for line in lines)
    assert column("in.parquet", "source", "--on-error", "skip") == ["in.parquet#0"]


def test_files_without_images():
    write(image=None, file=["a.png"] * 4, label=[0, 1, 0, 1])
    assert "no column of image files among: file, label" in refusal("in.parquet")
    cells = pa.array([{"path": "a"}], pa.struct({"bytes": pa.binary(), "path": pa.string()}))
    assert "paths, but not the images" in refusal(write(image=cells, label=[0]))


def test_damage():
    content = Path(write(label=[0, 1, 0, 1], options={"write_page_checksum": True})).read_bytes()
    at = content.index(FILES[1][60:80])
    for damaged in (content[:-20], content[:at] + b"junk" + content[at + 4 :]):
        assert "a.parquet is damaged or cut" in refusal(put("in/a.parquet", damaged).parent)
    put("in/a.parquet", b"version https://git-lfs.github.com/spec/v1\n")
    assert "git lfs pull" in refusal("in")


@pytest.mark.parametrize("has_dictionary", [False, True])
def test_a_row_group_may_not_inflate_past_the_limit(has_dictionary):
    options = {"use_dictionary": has_dictionary, "compression": "zstd", "write_statistics": False}
    write(image=[FILES[0] + bytes(9000)] * 4, label=[0, 1, 0, 1], options=options)
    assert "row group 0 unpacks to" in refusal("in.parquet", "--max-bytes", 20_000)
    assert len(pack("in.parquet", "--max-bytes", 30_000)[1]) == 4


def test_without_pyarrow(monkeypatch):
    write(label=[0, 1, 0, 1])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert "pip install '.[parquet]'" in refusal("in.parquet", code=3)


def test_a_column_of_yes_and_no_gives_the_split_in_its_name():
    write(label=[0, 1, 0, 1], is_valid=[True, False, False, True])
    found = pack("in.parquet", "--split-column", "is_valid")[1]
    splits = [found[f"in.parquet#{row}"]["split"] for row in range(4)]
    assert splits == ["val", "train", "train", "val"]
