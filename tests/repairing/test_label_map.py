"""`repair` on records of boxes."""

from pathlib import Path

import recordsmith
from tests.support import put, run
from tests.verifying.annotated import CAT, DOG, MAP, boxed, write


def test_the_label_map_and_bad_boxes_are_copied():
    original = b"item { id: 1 name: '/m/01yrx' display_name: 'cat' }"
    put("data/label_map.pbtxt", original)
    shard = Path(
        write(train=[boxed(0, CAT), boxed(1, (*CAT[:4], 9.0)), boxed(2, CAT)]), "train.record"
    )
    shard.write_bytes(shard.read_bytes()[:-9])
    assert "bad box or mask was copied" in run("repair", "data", "fixed/a.record").out
    result = recordsmith.repair("fixed", "again/b.record")
    assert (result.records, result.shards) == (2, ("again/b.record",))
    assert Path("again/b.label_map.pbtxt").read_bytes() == original
    assert recordsmith.verify("again").finding_counts == {"box": 1}
    assert run("repair", "data", "again/b.record", "--overwrite").code == 0


def test_the_label_maps_of_several_splits_become_one():
    cat, dog = MAP.splitlines()
    put("data/train/label_map.pbtxt", cat)
    put("data/test/label_map.pbtxt", dog)
    write("data/train", train=[boxed(0, CAT)])
    write("data/test", test=[boxed(1, DOG)])
    recordsmith.repair("data", "fixed/a.record")
    assert Path("fixed/a.label_map.pbtxt").read_bytes().split() == MAP.split()
