"""What arrays, Parquet and WebDataset must all do."""

import os
import pickle
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest

import recordsmith
from tests.sources.helpers import follow, forecast, pack, refusal
from tests.sources.test_parquet import write
from tests.sources.test_webdataset import samples, tar
from tests.support import (
    by_source,
    commands_in,
    image_bytes,
    noise,
    open_source,
    run,
    section,
    snapshot,
)


def make_shards(kind, seed=0, labels=(0, 1, 1, 0)):
    """Three shards, each of which must be copied to scratch space. Gives their glob."""
    Path("in").mkdir(exist_ok=True)
    for number in range(3):
        images, path = noise(seed + number, (4, 8, 6, 3)), f"in/part-{number}.{kind}"
        files = [image_bytes(image, "BMP") for image in images]
        if kind == "npz":
            np.savez_compressed(path, x=images / 255, **{"y": labels} if labels else {})
        elif kind == "parquet":
            write(path, image=files, label=labels)
        else:
            tar(path, samples(files=files, **{"cls": labels} if labels else {}))
        os.utime(path, (seed, seed))
    return f"in/*.{kind}"


each_kind = pytest.mark.parametrize("kind", ["npz", "parquet", "tgz"])


@each_kind
def test_another_machine_makes_its_own_copies(kind):
    items = open_source(make_shards(kind)).items
    contents, sent = items.contents(), pickle.dumps(items.take(np.array([9, 2, 5])))
    shutil.rmtree("scratch")
    os.chdir("in")
    assert pickle.loads(sent).contents() == [contents[9], contents[2], contents[5]]


@each_kind
@pytest.mark.parametrize(("seed", "kept"), [(0, 3), (7, 0)])
def test_finished_shards_are_kept_unless_the_source_changed(kind, seed, kept):
    def interrupt(done, total):
        if done == total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        recordsmith.pack(make_shards(kind), "out/", shards=4, workers=1, progress=interrupt)
    source = make_shards(kind, seed) if seed else f"in/*.{kind}"
    assert recordsmith.pack(source, "out/", shards=4, workers=1).resumed_shards == kept
    recordsmith.pack("in", "fresh/", shards=4, workers=3)
    assert snapshot("out") == snapshot("fresh")


@each_kind
def test_a_missing_shard_stops_the_pack_unless_a_glob_names_the_others(kind):
    make_shards(kind)
    for number, new in enumerate([0, 1, 3]):
        os.renames(f"in/part-{number}.{kind}", f"in/test/part-{new:05}-of-00004.{kind}")
    message = refusal("in")
    assert "in lacks 1 shard: test/part-00002-of-00004" in message
    result = follow(message)
    assert result["splits"]["test"]["records"] == 12
    assert "lacks 1 shard" in " ".join(result["warnings"])


@each_kind
def test_in_a_store(kind, tmp_path):
    recordsmith.pack(pattern := make_shards(kind), "local/")
    fsspec.filesystem("memory").put("in", f"/{tmp_path.name}/in", recursive=True)
    recordsmith.pack(f"memory://{tmp_path.name}/{pattern}", "remote/")
    assert snapshot("remote") == snapshot("local")


@each_kind
def test_the_advice_for_images_without_labels_works(kind):
    pattern = make_shards(kind, labels=None)
    assert "put test= before SOURCE" in run("pack", pattern, "out/").err
    found = pack(f"test={pattern}")[1].values()
    assert [(record["split"], record["label"]) for record in found] == [("test", -1)] * 12


@each_kind
def test_shards_that_the_shell_has_expanded(kind):
    pattern = make_shards(kind)
    outcome = run("pack", *sorted(Path().glob(pattern)), "out/", "--json")
    assert outcome.json["splits"]["train"]["records"] == 12
    assert len(by_source("*.tfrecords", "out")) == 12


def test_the_largest_kind_in_a_folder_is_read():
    tar("in/0.tar", samples(cls="0110"))
    write("in/0.parquet", image=None, url=[*"abcd"])
    np.save("in/embeddings.npy", np.zeros((4, 3)))
    assert forecast("in").source_format == "webdataset"
    assert "no column of image files" in refusal("in", "--source-format", "parquet")


def test_the_recipe_of_the_manual():
    np.savez("mnist.npz", x_train=noise(0, (4, 5, 5)), y_train=[0, 1, 1, 0])
    write("beans/data/train-00000-of-00001.parquet", labels=[0, 1, 1, 0])
    for number in range(4):
        tar(f"shards/train-00{number}.tar", samples(cls="0110"))
    commands = commands_in(section("inputs.md", "Arrays, Parquet and WebDataset"))
    outcomes = [run(*command, "--json") for command in commands]
    assert [outcome.json["splits"]["train"]["records"] for outcome in outcomes] == [4, 4, 16]
