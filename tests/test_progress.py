import re
import threading

import pytest

import recordsmith
from tests.support import run_python


def finished_steps(capsys):
    return list(dict.fromkeys(re.findall(r"\r([A-Z][a-z -]+): 100%", capsys.readouterr().err)))


def test_each_bar_names_its_step_and_ends_full(tree, capsys):
    recordsmith.pack("images", "a/", split={"val": 3}, group_similar=True, progress=True)
    assert finished_steps(capsys) == ["Finding look-alikes", "Packing"]
    recordsmith.pack("images", "b/", encoding="png", progress=False)
    assert capsys.readouterr() == ("", "")
    recordsmith.verify("a", baseline="b", progress=True)
    assert finished_steps(capsys) == ["Reading the baseline", "Verifying"]
    recordsmith.diff("a", "b", progress=True)
    assert finished_steps(capsys) == ["Reading both", "Comparing pixels"]
    recordsmith.inspect("a", progress=True)
    recordsmith.unpack("a", "back", progress=True)
    recordsmith.repair("a", "fixed/", progress=True)
    assert finished_steps(capsys) == ["Inspecting", "Unpacking", "Repairing"]


def test_a_bar_leaves_no_thread_and_tqdm_as_it_was(tree):
    import tqdm

    before = set(threading.enumerate())
    recordsmith.pack("images", "a/", progress=True)
    assert set(threading.enumerate()) <= before
    assert tqdm.tqdm.monitor_interval > 0


def test_a_script_can_still_choose_its_start_method_after_a_bar(tree):
    script = (
        "import multiprocessing, recordsmith\n"
        "recordsmith.pack('images', 'a/', progress=True)\n"
        "print(multiprocessing.get_start_method(allow_none=True))"
    )
    done = run_python("-c", script)
    assert done.out == "None\n", done.err


def test_progress_of_another_kind_is_refused(tree):
    with pytest.raises(recordsmith.UsageError, match="progress is True, or a function"):
        recordsmith.pack("images", "a/", progress="bar")
