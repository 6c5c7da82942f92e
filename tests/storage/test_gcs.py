"""The real gcsfs against a mock of Google Cloud Storage on loopback."""

import importlib.util
import sys

import numpy as np
import pytest

import recordsmith
from recordsmith import storage
from tests.storage.gcs_server import BUCKET, CHUNK, CloudStorage
from tests.storage.servers import serving
from tests.support import image_bytes, noise, put, records, run, snapshot

URL = f"gs://{BUCKET}"
OUTPUT = f"{URL}/data/out.tfrecords"
# By default gcsfs asks the metadata service for a token and for its telemetry, and asks for each
# bucket's kind over gRPC. It reads the last of these as it is imported.
NO_CLOUD = {
    "NO_GCE_CHECK": "true",
    "GCSFS_NO_TELEMETRY": "true",
    "GOOGLE_API_USE_CLIENT_CERTIFICATE": "false",
    "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",
}


@pytest.fixture
def cloud(monkeypatch):
    if not importlib.util.find_spec("gcsfs"):
        pytest.skip("gcsfs is not installed")
    server = CloudStorage()
    with serving(server) as url:
        for_workers = {"FSSPEC_GS_TOKEN": "anon", "STORAGE_EMULATOR_HOST": url}
        for name, value in (NO_CLOUD | for_workers).items():
            monkeypatch.setenv(name, value)
        options = {"token": "anon", "endpoint_url": url}
        monkeypatch.setattr("fsspec.config.conf", {"gs": options, "gcs": options})
        importlib.import_module("gcsfs")
        assert sys.modules["gcsfs"].GCSFileSystem is sys.modules["gcsfs.core"].GCSFileSystem
        monkeypatch.setattr("recordsmith.storage.remote._known_buckets", set())
        monkeypatch.setattr("recordsmith.storage.clients.PAUSES", (0, 0))
        yield server


def below(cloud, folder):
    names = (name for name in cloud.objects if name.startswith(folder))
    return {name.removeprefix(folder): cloud.objects[name] for name in names}


def test_pack_into_an_empty_bucket_and_read_it_back(cloud, tree):
    for options in (("--shards", 3, "--dali-index"), ("--shards", 2, "--overwrite")):
        assert run("pack", "images", OUTPUT, *options).code == 0
        run("pack", "images", "local/out.tfrecords", *options)
        assert below(cloud, "data/") == snapshot("local")
    for name in ("", "/data", "/data/out.tfrecords", "/data/*-of-*"):
        assert run("verify", URL + name, "--strict", "--expect-records", 12).code == 0
    assert np.array_equal(recordsmith.Dataset(OUTPUT)[7][0], records(folder="local")[7]["image"])
    assert run("unpack", OUTPUT, f"{URL}/back").code == run("unpack", "local", "back").code == 0
    assert below(cloud, "back/") == snapshot("back")


def test_an_empty_bucket_is_a_folder_and_a_missing_one_is_missing(cloud, tree):
    assert storage.info(URL).kind == "folder"
    outcome = run("pack", "images", f"{URL}-not/out.tfrecords")
    assert outcome.code == 2 and f"{URL}-not does not exist" in outcome.err


def test_a_source_with_odd_objects(cloud, tree):
    put("images/cat/empty.png", b"")
    for name in ("a::b", "a[1]*?", "é +%20", "a#1"):
        put(f"images/dog/{name}.png", image_bytes(noise(1)))
    cloud.objects |= {f"images/{name}": content for name, content in snapshot("images").items()}
    cloud.objects["images/cat/"] = b""  # What the console makes for a folder.
    for source, folder in ((f"{URL}/images", "data"), ("images", "local")):
        assert run("pack", source, f"{folder}/out.tfrecords", "--on-error", "skip").code == 0
    assert snapshot("data") == snapshot("local")


@pytest.mark.parametrize("status", [401, 403])
def test_a_refusal_is_named_and_not_retried(cloud, tree, status):
    cloud.refusal = lambda method, path: status if method == "POST" else None
    outcome = run("pack", "images", OUTPUT)
    assert outcome.code == 3
    assert "does not have access" in outcome.err and "Check the permissions" in outcome.err
    assert [method for method, _ in cloud.requests].count("POST") == 1


def test_a_second_pack_is_refused(cloud, tree):
    with storage.store_for(URL).lock(f"{URL}/data/.out.packing/lock"):
        outcome = run("pack", "images", OUTPUT)
    assert outcome.code == 1 and "another run is already writing" in outcome.err


@pytest.mark.parametrize("size", [(9 << 20) + 1, 16 << 20, (16 << 20) + 5, (16 << 20) + CHUNK + 5])
def test_a_large_file_goes_up_in_chunks(cloud, size):
    content = noise(0, size).tobytes()
    storage.write(f"{URL}/large", content)
    assert cloud.objects == {"large": content} and not cloud.uploads
    cloud.requests.clear()
    assert storage.read(f"{URL}/large", size - 9, 5) == content[-9:-4]
    assert len(cloud.requests) == 1


def test_a_failed_chunk_leaves_no_object_and_no_upload(cloud):
    def refuse_the_last_chunk(method, path):
        return 403 if method == "POST" and any(sent for _, sent in cloud.uploads.values()) else None

    cloud.refusal = refuse_the_last_chunk
    with pytest.raises(PermissionError):
        storage.write(f"{URL}/large", bytes(17 << 20))
    assert not cloud.objects and not cloud.uploads
