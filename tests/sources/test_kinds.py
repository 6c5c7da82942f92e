import shutil

import numpy as np
import pytest

from recordsmith.sources.registry import SOURCE_FORMATS
from tests.sources.helpers import forecast, refusal
from tests.support import cifar_bytes, idx_bytes, make_tree, noise, put


def test_the_order_in_which_kinds_are_tried():
    make_tree("in", {"a": 1, "b": 1})
    put("in/labels.csv", b"path,label\na/0.png,cat\n")
    put("in/x-images-idx3-ubyte", idx_bytes(noise(0, (2, 4, 5))))
    put("in/x-labels-idx1-ubyte", idx_bytes(np.arange(2)))
    batch = put("in/batch.bin", cifar_bytes(noise(0, (2, 32, 32, 3)), [0, 1]))
    for name in ("folders", "csv", "idx", "cifar10"):
        assert forecast("in", source_format=name).source_format == name
    assert forecast("in").source_format == "folders"
    shutil.rmtree("in/b")
    assert forecast("in").source_format == "csv"
    (batch.parent / "labels.csv").unlink()
    assert forecast("in").source_format == "idx"
    for file in batch.parent.glob("x-*"):
        file.unlink()
    assert forecast("in").source_format == "folders"
    shutil.rmtree("in/a")
    assert forecast("in").source_format == "cifar10"


@pytest.mark.parametrize("name", SOURCE_FORMATS[1:])
def test_each_format_can_be_asked_for(name):
    put("in/notes.md", b"nothing")
    assert f"nothing in it fits --source-format {name}" in refusal("in", "--source-format", name)
