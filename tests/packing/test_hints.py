import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import image_bytes, put, run


@pytest.fixture(autouse=True)
def photographs():
    for number in range(2):
        slope = np.add.outer(np.arange(120), np.arange(100 + 20 * number)).astype(np.uint8)
        put(f"images/cat/{number}.jpg", image_bytes(np.dstack([slope, slope // 2, slope]), "JPEG"))


@pytest.mark.parametrize(
    ("options", "advised"),
    [
        ("", ["--encoding original"]),
        ("--size 96", ["--encoding jpeg", "--encoding png"]),
        ("--shorter-side 90", ["--encoding jpeg", "--encoding png"]),
        ("--channels 1", ["--encoding jpeg", "--encoding png"]),
        ("--size 96 --channels 4", ["--encoding png"]),
        ("--dtype uint16", ["--encoding png"]),
        ("--dtype float32", ["--compression gzip"]),
    ],
)
def test_the_size_hint_fits_the_options_and_works(options, advised):
    hint = run("pack", "images", "raw/", *options.split()).out.splitlines()[-1]
    assert re.findall(r"--\w+ \w+", hint) == advised
    for advice in advised:
        result = run("pack", "images", "small/", *f"{options} {advice} --overwrite --json".split())
        assert "re-encoded" not in result.json["conversions"]
        assert result.json["output_bytes"] < Path("raw/dataset.tfrecords").stat().st_size / 2


def test_the_shape_hint_does_not_add_size_to_shorter_side():
    out = run("pack", "images", "a/", "--shorter-side", 110).out
    assert "give --size 224 in place of --shorter-side" in out
