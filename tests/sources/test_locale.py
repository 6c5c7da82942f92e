import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support import (
    example,
    frame,
    idx_bytes,
    image_bytes,
    make_tree,
    noise,
    put,
    run,
    run_apart,
    snapshot,
)

C_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def folders():
    make_tree("图", {"猫": 2, "cafe\u0301": 2, "dog": 2})
    put("classes.txt", "猫\ndog\ncafé\n".encode())
    return "图", "--classes", "classes.txt", "--split", "val=50%"


def table():
    make_tree("图", {"表/猫": 2, "表/café": 1})
    rows = "路径,类别\n猫/0,猫\n猫/1.png,猫\ncafe\u0301/0.png,狗\n"
    return put("图/表.csv", rows.encode()), "--path-column", "路径", "--label-column", "类别"


def absolute_paths():
    make_tree("图", {"猫": 1})
    return (put("图/a.csv", f"path,label\n{os.getcwd()}/图/猫/0.png,猫\n".encode()),)


def idx():
    put("图/字-labels-idx1-ubyte", idx_bytes(np.arange(3)))
    return (put("图/字-images-idx3-ubyte", idx_bytes(noise(0, (3, 4, 5)))),)


@pytest.mark.parametrize("make", [folders, table, absolute_paths, idx])
def test_the_c_locale_gives_the_bytes_of_utf8(make):
    source, *options = make()
    assert run("pack", source, "out/data", *options).code == 0
    expected = snapshot("out")
    shutil.rmtree("out")
    outcome = run_apart("pack", source, "out/data", *options, env=os.environ | C_LOCALE)
    assert outcome.code == 0, outcome.err
    assert snapshot("out") == expected


def test_verify_finds_a_key_in_the_c_locale():
    put("a.tfrecord", frame(example({"图": image_bytes(noise(0))})))
    outcome = run_apart("verify", "a.tfrecord", "--image-key", "图", env=os.environ | C_LOCALE)
    assert outcome.code == 0, outcome.err


def test_a_name_can_be_written_in_the_c_locale():
    code = "import os, recordsmith.text as text; os.mkdir(text.to_os_name('\\u732b'))"
    subprocess.run([sys.executable, "-c", code], env=os.environ | C_LOCALE, check=True)
    assert Path("猫").is_dir()
