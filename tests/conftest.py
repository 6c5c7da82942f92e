import functools
import gc
import importlib.metadata
import importlib.util
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import SHARED, make_tree

# Tests reach loopback only, and these libraries would otherwise look for a cloud.
os.environ |= {"NO_GCE_CHECK": "true", "AWS_EC2_METADATA_DISABLED": "true"}
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

collect_ignore = ["test_peers.py", "test_peer_sources.py"]  # `make test-peers` names them.

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--spawn", action="store_true", help="start workers as macOS and Windows do")


def pytest_configure(config):
    gc.set_threshold(50_000)  # As the command does.
    if config.getoption("--spawn"):
        import multiprocessing

        multiprocessing.set_start_method("spawn", force=True)


def pytest_collection_modifyitems(items):
    for item in items:
        if "tf" in item.fixturenames:
            item.add_marker(pytest.mark.tensorflow)
        if item.get_closest_marker("tensorflow") and not importlib.util.find_spec("tensorflow"):
            item.add_marker(pytest.mark.skip(reason="TensorFlow is not installed"))


@pytest.fixture(scope="session")
def tf():
    import tensorflow

    gc.freeze()  # Or every full collection would walk through all of TensorFlow.
    return tensorflow


@pytest.fixture(scope="session")
def shared():
    """Public datasets that are not part of the project."""
    if not SHARED.is_dir():
        pytest.skip(f"the public test data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session", autouse=True)
def without_fixed_costs():
    """Thousands of tiny packs would each wait for the disk, and look up the codecs' versions."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", os.fstat)  # It too refuses a closed descriptor.
        patch.setattr(importlib.metadata, "version", functools.cache(importlib.metadata.version))
        yield


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def tree(tmp_path):
    """images/{cat,dog}/0..5.png; gives each file's pixels by its relative name."""
    return make_tree(tmp_path / "images", {"cat": 6, "dog": 6})
