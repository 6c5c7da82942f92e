import io
import json
import shutil
import tarfile
from collections import Counter
from pathlib import Path

import pytest

from tests.sources.helpers import classes_of, forecast, pack, refusal, targets
from tests.support import image_bytes, noise, put

IMAGES = noise(0, (4, 8, 6, 3))
FILES = [image_bytes(image) for image in IMAGES]


def tar(path, members):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w" if path.endswith(".tar") else "w:gz") as archive:
        for name, content in members:
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def samples(key="{}", files=FILES, **fields):
    for number, file in enumerate(files):
        yield f"{key.format(number)}.png", file
        for field, values in fields.items():
            text = json.dumps(values[number]) if field == "json" else str(values[number])
            yield f"{key.format(number)}.{field}", text.encode()


def names(source, *options):
    return [record["name"] for record in pack(source, "--no-shuffle", *options)[1].values()]


@pytest.mark.parametrize("key", ["{}", "./images/{}", "cat.{}"])
@pytest.mark.parametrize(
    "fields",
    [
        {"cls": ["1\n", "0\r\n", "\ufeff0", "1"], "txt": "wxyz"},
        {"txt": "1001"},
        {"json": [1, 0, 0, 1]},
        {"json": [{"width": 6, "label": n} for n in (1, " 0", 0, 1)], "txt": "wxyz"},
    ],
)
def test_where_the_label_lies(key, fields):
    assert names(tar("in.tar", samples(key, **fields))) == [*"1001"]


def test_shards_by_folder_glob_and_braces():
    labels = {"train-008.tar": "0101", "train-009.tar": "2210", "val-000.tgz": "1120"}
    for number, (name, values) in enumerate(labels.items()):
        tar(f"in/{name}", samples(files=FILES[number:] + FILES[:number], cls=values))
    braces = "in/{train-008.tar,train-009.tar,val-000.tgz}"
    for source in ("in", "in/*", "in/*-?0[089].t*", braces, shutil.make_archive("in", "tar", "in")):
        found = pack(source)[1]
        assert len(found) == 12
        for number, (name, values) in enumerate(labels.items()):
            for row, label in enumerate(values):
                record = found[f"{name}/{row}.png"]
                assert (record["name"], record["split"]) == (label, name.partition("-")[0])
                assert record["image"].tolist() == IMAGES[(row + number) % 4].tolist()
    assert len(pack("in/train-{008..009}.tar")[1]) == 8
    assert "in/train-010.tar is missing" in refusal("in/train-{008..011}.tar", code=2)
    assert "in/*.zip" in refusal("in/*.zip", code=2)
    assert forecast("in/val-000.tgz").splits.keys() == {"val"}


def test_a_path_that_exists_is_no_glob():
    tar("in[1].tar", samples(cls="abab"))
    tar("in1.tar", samples(cls="cdcd"))
    assert names("in[1].tar") == [*"abab"]


def test_splits_within_a_shard_and_an_unpacked_shard():
    tar("in.tar", [*samples("train/{}", cls="abab"), *samples("test/{}")])
    shutil.unpack_archive("in.tar", "unpacked")
    for source in ("in.tar", "unpacked"):
        found = Counter((r["split"], r["name"]) for r in pack(source)[1].values())
        assert found == {("train", "a"): 2, ("train", "b"): 2, ("test", None): 4}


def test_the_walks_limit_on_other_files_loses_no_label(monkeypatch):
    monkeypatch.setattr("recordsmith.sources.tree.inventory._OTHERS_KEPT", 2)
    for number in range(3):
        tar(f"in/{number}.tar", samples(cls="abab"))
    assert names("in") == [*"abab"] * 3


def test_a_tar_of_class_folders_with_other_labels_beside_the_images():
    tar("in.tar", [*samples("cat/{}", cls="0101"), *samples("dog/{}", cls="0101")])
    assert "--source-format webdataset" in refusal("in.tar")
    assert classes_of("in.tar", "--source-format", "folders") == {"cat": 0, "dog": 1}
    assert classes_of("in.tar", "--source-format", "webdataset") == {"0": 0, "1": 1}
    captions = [f"a cat on mat {n}" for n in range(4)]
    for fields in ({"txt": captions}, {"json": [{"w": 6}] * 4}):
        assert classes_of(tar("in.tar", samples("cat/{}", **fields))) == {"cat": 0}
    tar("in.tar", samples("cat/{}", txt=["0 .5 .5 .1 .2"] * 4))  # One folder is only a wrapper.
    assert forecast("in.tar").source_format == "yolo"
    assert classes_of("in.tar", "--task", "classification") == {"cat": 0}


def test_columns_of_the_json():
    rows = [{"kind": "ab"[n % 2], "tags": ["x", "y"][: n % 3], "age": 30 + n} for n in range(4)]
    tar("in.tar", samples(json=rows))
    assert targets("in.tar") == [[0, 0], [1, 0], [1, 1], [0, 0]]
    assert targets("in.tar", label_column="age", task="regression") == [[30], [31], [32], [33]]
    found = pack("in.tar", "--label-column", "kind", "--keep-columns", "age")[1]
    assert (found["3.png"]["name"], found["3.png"]["age"]) == ("b", 33)


def test_captions_are_no_classes_unless_they_are_named():
    captions = [f"a cat on mat {n}" for n in range(4)]
    assert "no labels were found among: txt" in refusal(tar("in.tar", samples(txt=captions)))
    assert names("in.tar", "--label-column", "txt") == captions


def test_samples_with_several_images():
    tar("in.tar", [*samples(cls="abab"), *samples("{}.mask", FILES[::-1])])
    assert "--path-column mask.png" in refusal("in.tar")
    assert pack("in.tar", "--path-column", "png")[1].keys() == {f"{n}.png" for n in range(4)}


def test_bad_samples_are_named():
    more = [("4.cls", b"a"), ("5.png", FILES[0]), ("6.png", FILES[0]), ("6.json", b"{")]
    tar("in.tar", [*samples(cls="abab"), *more, ("0.png", FILES[1]), ("README.txt", b"Hello")])
    outcome, found = pack("in.tar", "--on-error", "skip")
    assert found.keys() == {"1.png", "2.png", "3.png"}
    assert {row["source"]: row["reason"] for row in outcome.json["skipped"]} == {
        "0.png": "its tar file holds several samples under this key",
        "4.cls": "its sample has no image",
        "5.png": "has no label",
        "6.png": "its .json is not JSON",
    }
    assert "6.png: its .json is not JSON" in refusal(tar("in.tar", more[2:]))


@pytest.mark.parametrize("name", ["in/1.tar", "in/1.tar.gz"])
def test_a_damaged_shard(name):
    tar("in/0.tar", samples(cls="abab"))
    content = Path(tar(name, samples(cls="abab"))).read_bytes()
    put(name, content[: len(content) // 2])
    assert f"{name} is damaged or cut" in refusal("in")
    put(name, b"<html>Not found</html>")
    assert f"{name} is an HTML page, not a tar file" in refusal("in")


def test_the_sample_of_webdataset(shared):
    found = pack(shared / "annotated/webdataset-sample/testdata/sample.tgz")[1].values()
    counts = Counter(record["label"] for record in found)
    assert [counts[label] for label in range(10)] == [7, 12, 7, 11, 12, 6, 10, 14, 2, 9]
