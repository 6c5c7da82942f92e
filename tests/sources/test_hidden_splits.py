"""However a download marks its test set, that never lands in train without a word."""

import re
import shutil

import pytest

from tests.sources.helpers import meanings, warnings, write
from tests.support import make_tree


def splits(*arguments):
    return [split for _, (split, _) in sorted(meanings(*arguments).items())]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["file,label,mode", "test/0.png,a,Test", "train/0.png,b,Train"], ["test", "train"]),
        (["file,label,is_valid", "train/0.png,a,True", "train/1.png,b,False"], ["true", "false"]),
        (["file,label", "test/0.png,a", "train/0.png,b"], ["test", "train"]),
        (["test_0.png a", "train_0.png b"], ["test", "train"]),
    ],
)
def test_a_table_whose_splits_have_no_usual_column(lines, expected):
    make_tree("in", {"train": 2, "test": 1})
    for split in ("train", "test"):
        shutil.copy(f"in/{split}/0.png", f"in/{split}_0.png")
    option = re.search(r"--split-column \S+", warnings(write("all.csv", *lines)))[0]
    assert splits("in/all.csv", *option.split()) == expected
    assert warnings("in/all.csv", split_column=option.split()[1]).count("--split-column") == 0


def test_a_train_among_vehicles_is_no_split():
    make_tree("in", {"train": 1, "bus": 1})
    assert (
        warnings(write("a.csv", "file,label,kind", "train/0.png,a,train", "bus/0.png,b,bus")) == ""
    )
