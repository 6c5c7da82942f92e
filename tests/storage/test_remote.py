"""What holds for any fsspec file system, and for plain web servers."""

import os
import socket
import sys
import tarfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from recordsmith import storage
from recordsmith.errors import DataError, MachineError
from recordsmith.storage import clients, lease
from tests.storage.servers import serving
from tests.support import by_source, cifar_bytes, noise, put, run, snapshot


@pytest.fixture
def pauses(monkeypatch):
    """Records the pauses between attempts, in place of making them."""
    made = []
    clock = SimpleNamespace(sleep=made.append, monotonic=lambda: sum(made))
    monkeypatch.setattr(clients, "time", clock)
    return made


def test_pauses_grow_and_end(pauses):
    def call():
        raise RuntimeError("connection lost")

    with pytest.raises(OSError, match="connection lost"):
        clients.retried("s3://b/k", call)
    assert len(pauses) == len(clients.PAUSES) and pauses == sorted(pauses)


def test_slow_attempts_are_made_only_twice(pauses):
    def call():
        pauses.append(700)
        raise TimeoutError

    with pytest.raises(OSError, match="TimeoutError"):
        clients.retried("s3://b/k", call)
    assert pauses.count(700) == 2


def test_a_store_that_cannot_copy_renames(monkeypatch, tree):
    from fsspec.implementations.memory import MemoryFileSystem

    def cp_file(self, old, new):
        raise NotImplementedError

    def mv(self, old, new):
        self.store[new] = self.store.pop(old)

    monkeypatch.setattr(MemoryFileSystem, "cp_file", cp_file)
    monkeypatch.setattr(MemoryFileSystem, "mv", mv)
    assert run("pack", "images", "memory://renamed/out.tfrecords").code == 0
    assert run("verify", "memory://renamed").code == 0


def test_a_missing_extra_is_named(monkeypatch):
    def url_to_fs(url):
        raise ImportError

    monkeypatch.setattr("fsspec.core.url_to_fs", url_to_fs)
    for protocol, extra in (("s3", "s3"), ("gs", "gcs")):
        outcome = run("verify", f"{protocol}://bucket/out.tfrecords")
        assert outcome.code == 3 and f"'.[{extra}]'" in outcome.err


def test_the_extra_for_web_servers_is_named(monkeypatch):
    def filesystem(protocol, **options):
        raise ImportError

    monkeypatch.setattr("fsspec.filesystem", filesystem)
    outcome = run("verify", "http://127.0.0.1/out.tfrecords")
    assert outcome.code == 3 and "'.[http]'" in outcome.err


def test_an_unknown_protocol_is_wrong_usage():
    assert run("verify", "nonsense://bucket/out.tfrecords").code == 2


class TestLease:
    @pytest.fixture
    def url(self, monkeypatch):
        monkeypatch.setattr(lease, "RENEW_SECONDS", 0.01)
        return f"memory://{os.urandom(8).hex()}/lock"

    @pytest.mark.parametrize(
        "content", [b'{"machine": "far", "token": "t"}', b"{}", b"[]", b"\xff"]
    )
    def test_one_that_nobody_renews_expires(self, url, monkeypatch, content):
        monkeypatch.setattr(lease, "EXPIRY_SECONDS", 0.01)
        storage.write(url, content)
        with storage.store_for(url).lock(url) as confirm:
            confirm()
        assert storage.info(url) is None

    def test_one_that_another_machine_renews_is_respected(self, url, monkeypatch):
        with storage.store_for(url).lock(url):
            monkeypatch.setattr(lease, "_machine", lambda: os.urandom(8).hex())
            with pytest.raises(DataError, match="another run"), storage.store_for(url).lock(url):
                pass

    def test_one_that_was_taken_over_is_neither_used_nor_deleted(self, url, monkeypatch):
        monkeypatch.setattr(lease, "RENEW_SECONDS", 600)
        with storage.store_for(url).lock(url) as confirm:
            storage.write(url, b'{"token": "theirs"}')
            with pytest.raises(MachineError, match="no longer holds"):
                confirm()
        assert storage.info(url)


class Files(BaseHTTPRequestHandler):
    """Serves the working folder by ranges, and /503/... with that status."""

    def do_GET(self):
        name = self.path[1:].partition("?")[0]
        if not Path(name).is_file():
            self.send_error(int(name[:3]) if name[:3].isdigit() else 404)
            return
        first, last = self.headers.get("Range", "bytes=0-")[6:].split("-")
        content = Path(name).read_bytes()[int(first) : int(last or sys.maxsize) + 1]
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


@pytest.mark.usefixtures("pauses")
class TestWebServer:
    @pytest.fixture
    def site(self):
        pytest.importorskip("aiohttp")
        with serving(ThreadingHTTPServer(("127.0.0.1", 0), Files)) as url:
            yield url

    def test_an_archive_behind_a_signed_url(self, site, tree):
        with tarfile.open("images.tar", "w") as archive:
            archive.add("images")
        outcome = run("pack", f"{site}/images.tar?signature=hunter2", "data/out.tfrecords")
        run("pack", "images.tar", "local/out.tfrecords")
        assert snapshot("data") == snapshot("local")
        assert "hunter2" not in outcome.out + outcome.err

    def test_a_signature_stays_out_of_the_records(self, site):
        put("batch.bin", cifar_bytes(noise(0, (2, 32, 32, 3)), [0, 1]))
        run("pack", f"{site}/batch.bin?signature=hunter2", "out.tfrecords")
        assert set(by_source()) == {"batch.bin#0", "batch.bin#1"}

    def test_a_manifest_leads_to_its_shards(self, site, tree):
        run("pack", "images", "data/out.tfrecords", "--shards", 2)
        report = run("verify", f"{site}/data/out.manifest.json", "--json").json
        assert (report["ok"], report["records"]) == (True, 12)

    @pytest.mark.parametrize(("status", "code"), [(404, 2), (403, 3), (503, 3)])
    def test_only_a_missing_file_is_called_missing(self, site, status, code):
        url = site.replace("://", "://me:hunter2@") + f"/{status}/images.tar?signature=hunter2"
        outcome = run("pack", url, "out.tfrecords", "--debug")
        assert outcome.code == code
        assert "hunter2" not in outcome.err

    def test_a_server_that_is_down_is_the_fault_of_the_machine(self, site):
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            assert run("pack", "http://{}:{}/a.tar".format(*deaf.getsockname()), "out").code == 3
