"""Splits and folds keep the shares of label lists and of numbers."""

import numpy as np
import pytest

import recordsmith
from tests.support import make_tree, put, records, run

COUNT = 600


def packed(targets, key, **options):
    """The stored targets of each split."""
    images = np.random.default_rng(1).integers(0, 256, (len(targets), 5, 5, 3), np.uint8)
    np.savez("in.npz", x_train=images, y_train=targets)
    result = recordsmith.pack("in.npz", "out/", workers=1, overwrite=True, **options)
    return result, {s: [r[key] for r in records(f"*-{s}.*", "out")] for s in result.splits}


def long_tail():
    """Labels 0 to 3 are common; 4 to 13 have five images each, and 14 to 23 one."""
    random = np.random.default_rng(0)
    flags = random.random((COUNT, 24)) < [0.6, 0.3, 0.2, 0.1, *[0] * 20]
    for label in range(4, 24):
        flags[random.choice(COUNT, 5 if label < 14 else 1, replace=False), label] = True
    return flags


def counts(lists):
    return np.bincount([label for row in lists for label in row], minlength=24)


@pytest.mark.parametrize("seed", range(3))
def test_rare_labels_reach_every_split_and_common_ones_keep_their_shares(seed):
    flags = long_tail()
    result, splits = packed(flags, "labels", split={"val": "10%", "test": "10%"}, seed=seed)
    assert ([*map(len, splits.values())], result.warnings) == ([480, 60, 60], ())
    assert counts(splits["train"]).all()
    for name in ("val", "test"):
        assert counts(splits[name])[:14].all()
        assert np.abs(counts(splits[name]) - flags.sum(axis=0) / 10)[:4].max() <= 4


def test_rare_labels_reach_every_fold():
    result, splits = packed(long_tail(), "labels", folds=5)
    each = np.array([*map(counts, splits.values())])
    assert each[:, :14].all()
    assert each[:, 14:].sum(axis=1).max() < 10
    assert result.warnings == ("these classes lie in one fold only: 14, 15, 16, 17, 18 and 5 more",)


def test_groups_stay_whole_while_labels_spread():
    make_tree("in", {"img": 40})
    rows = [f"img/{n},{'a b' if n < 4 else 'a'},{n // 2}\n" for n in range(40)]
    put("in/labels.csv", "".join(["file,tags,patient\n", *rows]).encode())
    options = {"task": "multi-label", "group_column": "patient", "keep_columns": "patient"}
    recordsmith.pack("in/labels.csv", "out/", split={"val": 4}, **options)
    val = records("*-val.*", "out")
    assert sorted(record["labels"] for record in val) == [[0], [0], [0, 1], [0, 1]]
    assert len({record["patient"] for record in val}) == 2


def test_each_fold_has_its_share_of_each_quarter_of_the_numbers():
    numbers = np.random.default_rng(0).lognormal(size=COUNT).astype(np.float32)
    for fold in packed(numbers, "target", task="regression", folds=5)[1].values():
        quarters, _ = np.histogram(fold, np.quantile(numbers, np.linspace(0, 1, 5)))
        assert np.abs(quarters - 30).max() <= 3


def test_rounding_favours_no_end_of_the_range():
    val = packed(np.arange(640.0), "target", task="regression", split={"val": 56})[1]["val"]
    assert np.histogram(val, 4, (0, 640))[0].tolist() == pytest.approx([14] * 4, abs=1)


def test_every_column_counts_though_most_of_its_numbers_are_equal():
    random = np.random.default_rng(0)
    numbers = np.column_stack([np.ones(COUNT), random.random(COUNT), np.arange(COUNT) < 60])
    for seed in range(3):
        val = packed(numbers, "target", task="regression", split={"val": 100}, seed=seed)[1]["val"]
        assert abs(sum(row[2] for row in val) - 10) <= 1


def test_a_kept_column_is_not_taken_for_a_group():
    make_tree("in", {"img": 4})
    put("in/labels.csv", b"file,y,age\nimg/0,a,1\nimg/1,a,1\nimg/2,a,1\nimg/3,a,1\n")
    said = run("pack", "in/labels.csv", "out/", "--keep-columns", "age", "--split", "val=2").out
    assert "Packed" in said
    assert "--group-column age" not in said
