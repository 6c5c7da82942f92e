"""RECORDSMITH_TEST_S3=http://127.0.0.1:PORT runs the S3 tests on that store instead of moto's.

It must accept the keys below, and let them make buckets.
"""

import os

import pytest

from tests.storage.servers import Relay, moto_server, serving

KEYS = {
    "AWS_ACCESS_KEY_ID": "RECORDSMITHTESTKEYID",
    "AWS_SECRET_ACCESS_KEY": "recordsmith-test-secret",
}


@pytest.fixture(scope="session")
def endpoint():
    if given := os.environ.get("RECORDSMITH_TEST_S3"):
        yield given
        return
    pytest.importorskip("moto")
    with moto_server() as url:
        yield url


class Bucket:
    """Looks at the store through boto3, and so without recordsmith or fsspec."""

    def __init__(self, client):
        self.client, self.name = client, f"recordsmith-{os.urandom(6).hex()}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def names(self, prefix=""):
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.name, Prefix=prefix
        )
        keys = [row["Key"] for page in pages for row in page.get("Contents", ())]
        return [key for key in keys if not key.endswith("/")]

    def snapshot(self, folder):
        return {
            key.removeprefix(f"{folder}/"): self.client.get_object(Bucket=self.name, Key=key)[
                "Body"
            ].read()
            for key in self.names(f"{folder}/")
        }

    def unfinished_uploads(self):
        return self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])


@pytest.fixture(scope="session")
def s3_environment(endpoint):
    """Nothing of the developer's own AWS set-up is used."""
    return KEYS | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "FSSPEC_CONFIG_DIR": os.devnull,
        "no_proxy": "127.0.0.1",
    }


@pytest.fixture(scope="session")
def client(s3_environment):
    with pytest.MonkeyPatch.context() as patch:
        use_only(s3_environment, patch)
        return pytest.importorskip("boto3").client("s3")


def use_only(variables, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def bucket(client, s3_environment, monkeypatch):
    pytest.importorskip("s3fs")
    use_only(s3_environment, monkeypatch)
    monkeypatch.setattr("fsspec.spec.apply_config", lambda system, options: options)
    monkeypatch.setattr("fsspec.config.conf", {})
    return Bucket(client)


@pytest.fixture(scope="session")
def running_relay(endpoint):
    server = Relay(endpoint)
    with serving(server) as url:
        yield server, url


@pytest.fixture
def relay(bucket, running_relay, monkeypatch):
    """The store's client does not retry here, so only recordsmith does."""
    server, url = running_relay
    server.fault, server.requests = lambda method, path: None, []
    server.unknown_headers = ()
    options = {"endpoint_url": url, "config_kwargs": {"retries": {"total_max_attempts": 1}}}
    monkeypatch.setattr("fsspec.spec.apply_config", lambda system, given: options | given)
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)
    monkeypatch.setattr("recordsmith.storage.clients.PAUSES", (0, 0))
    return server
